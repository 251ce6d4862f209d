use std::{path::PathBuf, sync::Arc};

use ashore_report::{Failure, Finding};

use crate::{Manifests, SourceFile, folder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    TopLevel,
    Recursive,
}

/// Somewhere that manifests come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Stdin,
    File(PathBuf),
    Folder(PathBuf, Depth),
}

impl Source {
    /// Tells what `path` is. `depth` applies if it is a folder.
    pub fn recognise(path: PathBuf, depth: Depth) -> Self {
        if path.as_os_str() == "-" {
            Self::Stdin
        } else if path.is_dir() {
            Self::Folder(path, depth)
        } else {
            Self::File(path)
        }
    }

    /// Reads every source. All their faults are reported together.
    pub fn load_all(sources: &[Self]) -> Result<Manifests, Failure> {
        let mut manifests = Manifests::default();
        let mut faults = Vec::new();
        for file in sources.iter().flat_map(Self::files) {
            match file {
                Ok(file) => faults.extend(manifests.read(&file)),
                Err(fault) => faults.push(*fault),
            }
        }
        faults.extend(crate::duplicates(manifests.objects.iter().map(|manifest| (manifest.key.clone(), manifest))));
        if faults.is_empty() { Ok(manifests) } else { Err(Failure::bad_input(faults)) }
    }

    pub fn files(&self) -> Vec<Result<Arc<SourceFile>, Box<Finding>>> {
        match self {
            Self::Stdin => vec![SourceFile::read("<stdin>", std::io::stdin().lock())],
            Self::File(path) => vec![SourceFile::open(path)],
            Self::Folder(path, depth) => match folder::manifest_files(path, *depth) {
                Ok(paths) => paths.iter().map(|path| SourceFile::open(path)).collect(),
                Err(fault) => vec![Err(fault)],
            },
        }
    }
}
