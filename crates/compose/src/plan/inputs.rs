//! What a container reads that Compose's own hash leaves out: configs, secrets and bind mounts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use ashore_report::SecretOrigin;
use ashore_syntax::Json;
use futures::future::join_all;
use jiff::Timestamp;
use walkdir::WalkDir;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    files::{GivenFile, MOST_BYTES, MOST_ENTRIES, Origin, store},
    images::build_context,
    project::{
        grants::{self, CopiedFile, Grant},
        service::{Service, unescaped},
        snapshot::{Hashes, Snapshot},
    },
};

/// In a mount that the container may write to, any other file may be of its own making.
const SETTINGS: [&str; 9] = ["conf", "cfg", "cnf", "ini", "yml", "yaml", "toml", "properties", "env"];

/// How a service's inputs stand against its running containers.
#[derive(Default)]
pub(crate) struct Inputs {
    pub changed: Vec<ChangedInput>,
    /// The bind mounts that have changed since the containers started, by their paths on this machine.
    pub stale: Vec<String>,
    pub hashes: Hashes,
    /// Where a file has been edited under its containers, the copy of what they started with, by its path in them.
    pub earlier_copies: BTreeMap<String, String>,
}

/// A config, a secret or a copy that the service gets anew.
pub(crate) struct ChangedInput {
    pub title: String,
    /// The IDs of those that have the old one.
    containers: Vec<String>,
    /// Before and after, where they are known and are no secret.
    pub texts: Option<(String, String)>,
}

impl Inputs {
    pub fn outdates(&self, container: &Container) -> bool {
        self.changed.iter().any(|input| input.containers.iter().any(|id| id == container.id()))
    }

    fn add(&mut self, title: &str, containers: Vec<String>, texts: Option<(String, String)>) {
        if !containers.is_empty() {
            self.changed.push(ChangedInput { title: title.into(), containers, texts });
        }
    }
}

pub(crate) struct InputComparer<'a> {
    pub client: ProjectClient<'a>,
    /// The project as the record last had it.
    pub earlier: &'a Snapshot,
    /// The copies that the engine has.
    pub stored: &'a BTreeSet<String>,
    /// Bind mounts can be compared only on an engine of this machine.
    pub is_local: bool,
}

impl InputComparer<'_> {
    pub async fn compare(&self, service: &Service, containers: &[Container]) -> Inputs {
        let (project, mut inputs) = (self.client.project, Inputs::default());
        let started: Vec<_> = containers.iter().filter(|container| container.has_run()).collect();
        let files = GivenFile::all_of(project, service);
        let mut by_copy = Vec::new();
        for file in &files {
            let wanted = project.mounted_copy(service, file);
            let has_another = |own: &&&Container| {
                own.volume_at(&file.target).filter(|name| store::is_a_copy(&project.name, name)) != wanted
            };
            let behind: Vec<_> = started.iter().filter(has_another).map(|own| own.id().to_owned()).collect();
            if wanted.is_some() || !behind.is_empty() {
                by_copy.push(&file.target);
            }
            inputs.add(&file.title, behind, self.texts(service, file));
        }
        for grant in grants::of_service(project, service).filter(|grant| !by_copy.contains(&&grant.target)) {
            if let Some(path) = grant.definition["file"].as_str() {
                let behind = self.behind(service, &started, path, &|_| true, &mut inputs.hashes);
                let texts =
                    files.iter().find(|file| file.target == grant.target).and_then(|file| self.texts(service, file));
                inputs.add(&grant.title, behind, texts);
            } else {
                self.compare_value(&grant, &started, &mut inputs).await;
            }
        }
        for mount in service.config["volumes"].items().iter().filter(|mount| mount["type"] == "bind") {
            let (path, counts) =
                (mount["source"].text(), |path: &Path| mount["read_only"] == true || is_a_setting(path));
            if by_copy.iter().all(|target| mount["target"] != **target)
                && !self.behind(service, &started, path, &counts, &mut inputs.hashes).is_empty()
            {
                inputs.stale.push(path.into());
            }
        }
        for file in
            files.iter().filter(|file| !by_copy.contains(&&file.target) && matches!(file.origin, Origin::Path(_)))
        {
            let is_edited =
                inputs.stale.contains(&file.id()) || inputs.changed.iter().any(|own| own.title == file.title);
            if let Some(copy) =
                self.earlier.copy_of(service, file).filter(|copy| is_edited && self.stored.contains(&copy.volume))
            {
                inputs.earlier_copies.insert(file.target.clone(), copy.volume.clone());
            }
        }
        inputs
    }

    fn texts(&self, service: &Service, file: &GivenFile) -> Option<(String, String)> {
        let now = self.client.project.copies.get(&service.name)?.get(&file.id())?;
        self.earlier.copy_of(service, file)?.text.clone().zip(now.text.clone())
    }

    /// The IDs of those that started before the files at `path` were changed.
    /// A checkout touches files that it does not change, and a restart by hand leaves the record behind. So both must agree.
    fn behind(
        &self,
        service: &Service,
        started: &[&Container],
        path: &str,
        counts: &dyn Fn(&Path) -> bool,
        hashes: &mut Hashes,
    ) -> Vec<String> {
        let Some((hash, edited)) = self.is_local.then(|| hash_files(Path::new(path), counts)).flatten() else {
            return Vec::new();
        };
        let is_as_recorded = self.earlier.mounted.get(&service.name).and_then(|hashes| hashes.get(path)) == Some(&hash);
        hashes.insert(path.into(), hash);
        let older = started.iter().filter(|container| !is_as_recorded && container.started() < Some(edited));
        older.map(|container| container.id().to_owned()).collect()
    }

    /// For a config or a secret that Compose has copied into the containers.
    async fn compare_value(&self, grant: &Grant<'_>, started: &[&Container], inputs: &mut Inputs) {
        let written = grant.definition["content"].as_str().map(unescaped);
        let of_a_variable = || grants::variable(self.client.project, grant.definition["environment"].as_str()?);
        let Some(text) = written.clone().or_else(of_a_variable) else { return };
        let read = async |container: &&Container| {
            let copied = CopiedFile::read(self.client.docker, container, &grant.target).await?;
            let before = String::from_utf8_lossy(&copied.bytes).into_owned();
            if grant.is_secret {
                self.client.reporter.register_secret(before.trim(), SecretOrigin::Marked);
            }
            (before != text).then(|| (container.id().to_owned(), before))
        };
        let (behind, mut before): (Vec<_>, Vec<_>) =
            join_all(started.iter().map(read)).await.into_iter().flatten().unzip();
        let is_public = |text: &String| {
            let private = [&self.earlier.private, &self.client.project.private];
            !grant.is_secret && private.into_iter().flatten().all(|value| !text.contains(value))
        };
        inputs.add(&grant.title, behind, before.pop().filter(is_public).zip(written.filter(is_public)));
    }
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
