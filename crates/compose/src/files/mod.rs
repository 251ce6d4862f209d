//! The files that services get from this machine, and the copies of them on the engine.
//!
//! A copy is a volume that is named after its content. A remote host mounts it in the place of the file, and so does a
//! rollback once the file has been edited.

mod archive;
pub(crate) mod choose;
pub(crate) mod mount;
pub(crate) mod store;

use std::path::{Path, PathBuf};

pub(crate) use archive::{MOST_BYTES, MOST_ENTRIES};
use ashore_syntax::Json;

use crate::project::{
    Project,
    grants::{self, Grant},
    service::{Service, unescaped, written_paths},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Config,
    Secret,
    /// A read-only bind mount from the project's folder.
    Mount,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Path(PathBuf),
    Variable(String),
}

/// A file or a folder that a service gets, and that can be copied.
#[derive(Clone, Debug)]
pub(crate) struct GivenFile {
    pub kind: Kind,
    pub origin: Origin,
    /// `config nginx`, or its path from the project's folder.
    pub title: String,
    /// Its path in the container.
    pub target: String,
}

impl GivenFile {
    /// What its copy is recorded under.
    pub fn id(&self) -> String {
        match &self.origin {
            Origin::Path(path) => path.display().to_string(),
            Origin::Variable(name) => format!("${name}"),
        }
    }

    pub fn all_of(project: &Project, service: &Service) -> Vec<Self> {
        let granted =
            grants::of_service(project, service).filter_map(|Grant { title, is_secret, target, definition }| {
                let origin = match (definition["file"].as_str(), definition["environment"].as_str()) {
                    (Some(path), _) => Origin::Path(unescaped(path).into()),
                    (_, Some(name)) if !is_secret => Origin::Variable(name.into()),
                    _ => return None,
                };
                Some(Self { kind: if is_secret { Kind::Secret } else { Kind::Config }, origin, title, target })
            });
        let mounted = service.config["volumes"].items().iter().filter_map(|mount| {
            let path = PathBuf::from(unescaped(mount["source"].text()));
            let is_read_only = mount["type"] == "bind" && mount["read_only"] == true && !is_written_to(project, &path);
            let title = title_of(project, &path).filter(|_| is_read_only)?;
            Some(Self { kind: Kind::Mount, origin: Origin::Path(path), title, target: mount["target"].text().into() })
        });
        granted.chain(mounted).collect()
    }
}

/// `None` outside the project's folder.
pub(crate) fn title_of(project: &Project, path: &Path) -> Option<String> {
    let folder = project.directory();
    let within = path.strip_prefix(&folder).ok().filter(|_| Path::new(&folder).parent().is_some())?;
    Some(Path::new(".").join(within).display().to_string())
}

/// What one service reads, another may write, as with the certificates of a proxy.
fn is_written_to(project: &Project, path: &Path) -> bool {
    let mut written = written_paths(&project.config).chain(project.written_paths.iter().cloned());
    written.any(|other| other.starts_with(path) || path.starts_with(other))
}
