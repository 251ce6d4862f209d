//! A file or a folder as a tar archive, with a hash of what is in it.

use std::{fs::Metadata, io::Read, path::Path};

use ashore_engine::Hasher;
use ashore_manifest::fence;
use serde_json::json;
use tar::{Builder, Header, HeaderMode};
use walkdir::WalkDir;

/// A folder with more holds data or code, and not settings.
pub(crate) const MOST_ENTRIES: usize = 500;
pub(crate) const MOST_BYTES: u64 = 4 << 20;
const LONGEST_TEXT: usize = 64 << 10;
/// The name of the file or the folder, in the archive and in its volume.
pub(super) const ROOT: &str = "content";
/// Of a mode, what decides whether a program can run a file or read it. The rest differs with each machine's umask.
const TELLING_BITS: u32 = 0o104;
const READ_BY_ALL: u32 = 0o004;

pub(super) struct Archive {
    pub bytes: Vec<u8>,
    pub hash: String,
    pub is_a_folder: bool,
    /// With the folder itself.
    pub entries: usize,
    /// Where it is one short text.
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum NoArchive {
    #[error("it is not on this machine")]
    Absent,
    #[error("it has more than {MOST_ENTRIES} entries or {} MiB", MOST_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Unreadable(String),
}

impl From<std::io::Error> for NoArchive {
    fn from(error: std::io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

struct Packer {
    builder: Builder<Vec<u8>>,
    hasher: Hasher,
    entries: usize,
}

impl Packer {
    fn new() -> Self {
        Self { builder: Builder::new(Vec::new()), hasher: Hasher::default(), entries: 0 }
    }

    fn add(&mut self, mut header: Header, name: &Path, bytes: &[u8], link: Option<&Path>) -> std::io::Result<()> {
        self.hasher.add(&json!([
            name.to_string_lossy(),
            header.mode()? & TELLING_BITS,
            header.entry_type().as_byte(),
            bytes.len()
        ]));
        // Then its owner and its group decide who can read it.
        if header.mode()? & READ_BY_ALL == 0 {
            self.hasher.add(&json!([header.mode()?, header.uid()?, header.gid()?]));
        }
        self.entries += 1;
        self.hasher.add_bytes(link.map_or(bytes, |link| link.as_os_str().as_encoded_bytes()));
        header.set_size(bytes.len() as u64);
        match link {
            Some(link) => self.builder.append_link(&mut header, name, link),
            None => self.builder.append_data(&mut header, name, bytes),
        }
    }

    fn finish(self, is_a_folder: bool, text: Option<String>) -> Result<Archive, NoArchive> {
        Ok(Archive {
            bytes: self.builder.into_inner()?,
            hash: self.hasher.finish(),
            is_a_folder,
            entries: self.entries,
            text,
        })
    }
}

fn header_of(metadata: &Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_metadata_in_mode(metadata, HeaderMode::Complete);
    header
}

impl Archive {
    /// Owners, modes and links stay as they are, as they would in a bind mount.
    pub fn of_path(root: &Path) -> Result<Self, NoArchive> {
        fence::check(root).map_err(|finding| NoArchive::Unreadable(finding.cause))?;
        let root = root.canonicalize().ok().filter(|root| root.is_file() || root.is_dir()).ok_or(NoArchive::Absent)?;
        let (mut packer, mut bytes_left, mut text) = (Packer::new(), MOST_BYTES, None);
        let walk = WalkDir::new(&root).sort_by_file_name().into_iter();
        for (entry, count) in walk.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != ".git").zip(0..) {
            if count > MOST_ENTRIES {
                return Err(NoArchive::TooLarge);
            }
            let entry = entry.map_err(std::io::Error::from)?;
            let (path, kind, mut bytes) = (entry.path(), entry.file_type(), Vec::new());
            let name: std::path::PathBuf =
                Path::new(ROOT).iter().chain(path.strip_prefix(&root).unwrap_or(path)).collect();
            let link = if kind.is_symlink() { Some(path.read_link()?) } else { None };
            if kind.is_file() {
                std::fs::File::open(path)?.take(bytes_left + 1).read_to_end(&mut bytes)?;
                bytes_left = bytes_left.checked_sub(bytes.len() as u64).ok_or(NoArchive::TooLarge)?;
            } else if !kind.is_dir() && link.is_none() {
                return Err(NoArchive::Unreadable(format!("{} is a socket or a device", path.display())));
            }
            packer.add(header_of(&path.symlink_metadata()?), &name, &bytes, link.as_deref())?;
            if entry.depth() == 0 && kind.is_file() && bytes.len() <= LONGEST_TEXT {
                text = String::from_utf8(bytes).ok();
            }
        }
        packer.finish(root.is_dir(), text)
    }

    /// As Compose writes the value of a variable.
    pub fn of_value(value: &str) -> Result<Self, NoArchive> {
        let (mut packer, mut header) = (Packer::new(), Header::new_gnu());
        header.set_mode(0o444);
        packer.add(header, Path::new(ROOT), value.as_bytes(), None)?;
        packer.finish(false, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_goes_by_names_and_contents_and_not_by_the_place_or_the_time() {
        let hash = |files: &[(&str, &str)]| {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                std::fs::write(folder.path().join(name), text).unwrap();
            }
            Archive::of_path(folder.path()).map(|archive| archive.hash)
        };
        assert_eq!(hash(&[("a", "1"), ("b", "2")]), hash(&[("b", "2"), ("a", "1"), (".git", "x")]));
        assert_ne!(hash(&[("a", "1"), ("b", "2")]), hash(&[("a", "12"), ("b", "")]));
        assert_ne!(hash(&[("a", "1")]), hash(&[("b", "1")]));
        assert_eq!(hash(&[("a", &"x".repeat(MOST_BYTES as usize + 1))]), Err(NoArchive::TooLarge));
        assert_eq!(Archive::of_path("/absent".as_ref()).err(), Some(NoArchive::Absent));
    }
}
