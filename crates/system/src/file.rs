use std::{io::Write, path::Path};

use ashore_report::Failure;

/// Writes a file that only its owner may read, whole or not at all.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    let write = || {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| {
        Failure::usage(format!("{} cannot be written: {error}", path.display()), "choose another path")
    })
}
