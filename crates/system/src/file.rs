use std::{io::Write, path::Path};

use ashore_report::Failure;

use crate::platform;

/// Writes a file that only its owner may read, whole or not at all.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    write(path, contents, |_| Ok(()))
}

/// The same for a program. Two may do it at once.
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
