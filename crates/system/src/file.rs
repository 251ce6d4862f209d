use std::{io::Write, path::Path};

use ashore_report::Failure;

use crate::platform;

const IN_ANOTHER_PLACE: &str = "set TMPDIR to a folder that you may write to";

/// Writes a file that only its owner may read, whole or not at all.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    write(path, contents, |_| Ok(()))
}

/// The same at `path` within `folder`, with the folders that lead there.
pub fn write_within(folder: &Path, path: &str, contents: &[u8]) -> Result<(), Failure> {
    let path = folder.join(path);
    // If this fails, so does the write.
    let _ = path.parent().map(std::fs::create_dir_all);
    write_private(&path, contents)
}

/// A temporary folder that only this user may enter.
pub fn private_folder() -> Result<tempfile::TempDir, Failure> {
    let folder = tempfile::tempdir().and_then(|folder| platform::make_private(folder.path()).map(|()| folder));
    let folder = folder.inspect(|folder| crate::sources::note_scratch(folder.path()));
    folder.map_err(|error| Failure::usage(format!("no temporary folder can be made: {error}"), IN_ANOTHER_PLACE))
}

/// A secret for a child program that takes only a path. It is gone once it is dropped.
pub struct SecretFile {
    path: std::path::PathBuf,
    _file: std::fs::File,
    _name: Option<tempfile::TempPath>,
}

impl SecretFile {
    /// Where the system allows it, the file is in memory and in no folder, so that not even a kill leaves it behind.
    pub fn new(contents: &[u8]) -> Result<Self, Failure> {
        let write = || {
            let (mut file, path, name) = match platform::file_in_memory() {
                Some((file, path)) => (file, path, None),
                None => {
                    let (file, name) = tempfile::NamedTempFile::new()?.into_parts();
                    (file, name.to_path_buf(), Some(name))
                }
            };
            file.write_all(contents)?;
            Ok(Self { path, _file: file, _name: name })
        };
        write().map_err(|error: std::io::Error| {
            Failure::usage(format!("no temporary file can be written: {error}"), IN_ANOTHER_PLACE)
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Makes `link` another name for the file or folder at `target`.
pub fn link(target: &Path, link: &Path) -> Result<(), Failure> {
    platform::link(target, link)
        .map_err(|error| Failure::usage(format!("{} cannot be made: {error}", link.display()), IN_ANOTHER_PLACE))
}

/// Makes another name for this program, and returns it.
pub fn link_program(name: &Path) -> Result<std::path::PathBuf, Failure> {
    let name = name.with_extension(std::env::consts::EXE_EXTENSION);
    link(&std::env::current_exe().unwrap_or_default(), &name).map(|()| name)
}

/// The same as [`write_private`] for a program. Two may do it at once.
pub fn write_executable(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    write(path, contents, |file| platform::make_executable(file).and_then(|()| file.sync_all()))
}

fn write(path: &Path, contents: &[u8], finish: fn(&std::fs::File) -> std::io::Result<()>) -> Result<(), Failure> {
    let write = || {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        finish(file.as_file())?;
        // A program cannot be started while it is open for writing.
        file.into_temp_path().persist(path).map_err(|error| error.error)
    };
    write().map_err(|error| {
        Failure::usage(format!("{} cannot be written: {error}", path.display()), "choose another path")
    })
}
