//! What a container reads that Compose's own hash leaves out: configs, secrets and bind mounts.

use std::path::Path;

use ashore_report::SecretOrigin;
use ashore_syntax::Json;
use futures::future::join_all;
use jiff::Timestamp;
use walkdir::WalkDir;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    images::build_context,
    project::{
        grants::{self, CopiedFile, Grant},
        service::{Service, unescaped},
        snapshot::Hashes,
    },
};

/// A folder with more holds data or code, and not settings.
const MOST_ENTRIES: usize = 500;
const MOST_BYTES: u64 = 4 << 20;
/// In a mount that the container may write to, any other file may be of its own making.
const SETTINGS: [&str; 9] = ["conf", "cfg", "cnf", "ini", "yml", "yaml", "toml", "properties", "env"];

/// How a service's inputs stand against its running containers.
#[derive(Default)]
pub(crate) struct Inputs {
    /// The configs and secrets that have changed, in words, each with the containers that have the old one.
    pub changed: Vec<(String, Vec<String>)>,
    /// The bind mounts that have changed since the containers started, by their paths on this machine.
    pub stale: Vec<String>,
    pub hashes: Hashes,
}

impl Inputs {
    pub fn outdates(&self, container: &Container) -> bool {
        self.changed.iter().any(|(_, ids)| ids.iter().any(|id| id == container.id()))
    }
}

/// `recorded` has the hashes from when the service last started, where those are known.
/// Files are compared only if the engine `is_local`.
pub(crate) async fn compare(
    client: ProjectClient<'_>,
    is_local: bool,
    service: &Service,
    containers: &[Container],
    recorded: Option<&Hashes>,
) -> Inputs {
    let mut inputs = Inputs::default();
    let started: Vec<_> = containers.iter().filter(|container| container.has_run()).collect();
    // A checkout touches files that it does not change, and a restart by hand leaves the record behind. So both must agree.
    let mut behind = |path: &str, counts: &dyn Fn(&Path) -> bool| {
        let Some((hash, edited)) = hash_files(Path::new(path), counts).filter(|_| is_local) else { return Vec::new() };
        let is_as_recorded = recorded.and_then(|hashes| hashes.get(path)) == Some(&hash);
        inputs.hashes.insert(path.into(), hash);
        let older = started.iter().filter(|container| !is_as_recorded && container.started() < Some(edited));
        older.map(|container| container.id().to_owned()).collect()
    };
    let mut changed = Vec::new();
    let mut stale = Vec::new();
    for Grant { title, target, definition, is_secret } in grants::of_service(client.project, service) {
        let text = definition["content"]
            .as_str()
            .map(unescaped)
            .or_else(|| grants::variable(client.project, definition["environment"].as_str()?));
        let ids = match (definition["file"].as_str(), text) {
            (Some(path), _) => behind(path, &|_| true),
            (None, Some(text)) => {
                let differs = async |container: &&Container| {
                    let copied = CopiedFile::read(client.docker, container, &target).await?;
                    if is_secret {
                        client
                            .reporter
                            .register_secret(String::from_utf8_lossy(&copied.bytes).trim(), SecretOrigin::Marked);
                    }
                    (copied.bytes != text.as_bytes()).then(|| container.id().to_owned())
                };
                join_all(started.iter().map(differs)).await.into_iter().flatten().collect()
            }
            (None, None) => Vec::new(),
        };
        if !ids.is_empty() {
            changed.push((title, ids));
        }
    }
    for mount in service.config["volumes"].items().iter().filter(|mount| mount["type"] == "bind") {
        let ids = behind(mount["source"].text(), &|path| mount["read_only"] == true || is_a_setting(path));
        if !ids.is_empty() {
            stale.push(mount["source"].text().to_owned());
        }
    }
    Inputs { changed, stale, ..inputs }
}

pub(crate) fn is_a_setting(path: &Path) -> bool {
    path.extension().is_some_and(|own| SETTINGS.iter().any(|known| own == *known))
}

/// A hash of the files at `root` that `count`, and when the last of them was edited. `None` if there are none, or too many.
pub(crate) fn hash_files(root: &Path, counts: &dyn Fn(&Path) -> bool) -> Option<(String, Timestamp)> {
    // Those of the system, such as /proc and /var/log, change by themselves.
    let is_the_systems = root.parent().is_none()
        || ["/proc", "/sys", "/dev", "/run", "/var/run", "/var/log"].iter().any(|own| root.starts_with(own));
    let entries: Vec<_> =
        WalkDir::new(root).into_iter().take(if is_the_systems { 0 } else { MOST_ENTRIES + 1 }).flatten().collect();
    let files = entries.iter().filter(|entry| counts(entry.path())).filter_map(|entry| entry.path().metadata().ok());
    let files: Vec<_> = files.filter(|file| file.is_file()).collect();
    let is_small = entries.len() <= MOST_ENTRIES && files.iter().map(|file| file.len()).sum::<u64>() <= MOST_BYTES;
    let edited = files.iter().filter_map(|file| file.modified().ok()).max().filter(|_| is_small)?;
    Some((build_context::of_files(root, |path| !counts(path), false)?, edited.try_into().ok()?))
}
