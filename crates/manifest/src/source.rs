use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_report::Finding;

use crate::{Depth, SourceFile, folder};

/// Somewhere that manifests come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Stdin,
    File(PathBuf),
    Folder(PathBuf, Depth),
    Url(String),
    Kustomization(PathBuf),
}

impl Source {
    /// Tells what `path` is, as `kubectl -f` does. `depth` applies if it is a folder.
    pub fn recognise(path: PathBuf, depth: Depth) -> Self {
        match path.to_str() {
            Some("-") => Self::Stdin,
            Some(url) if url.starts_with("https://") || url.starts_with("http://") => Self::Url(url.into()),
            _ if path.is_dir() => Self::Folder(path, depth),
            _ => Self::File(path),
        }
    }

    /// The files that can be had with no download and no other program.
    pub fn files(&self) -> Vec<Result<Arc<SourceFile>, Box<Finding>>> {
        match self {
            Self::Stdin => {
                ashore_system::sources::note_other("standard input");
                vec![SourceFile::read("<stdin>", std::io::stdin().lock())]
            }
            Self::File(path) | Self::Kustomization(path) => vec![SourceFile::open(path)],
            Self::Url(url) => vec![SourceFile::open(Path::new(url))],
            Self::Folder(path, depth) => match folder::manifest_files(path, *depth) {
                Ok(paths) => paths.iter().map(|path| SourceFile::open(path)).collect(),
                Err(fault) => vec![Err(fault)],
            },
        }
    }
}
