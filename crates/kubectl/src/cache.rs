use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
    time::SystemTime,
};

use ashore_report::Failure;

use crate::version::Version;

pub(crate) const PROGRAM: &str = if cfg!(windows) { "kubectl.exe" } else { "kubectl" };
const DEFAULT_MIB: u64 = 300;
/// Its time is that of the last use. The program's own cannot be set while it runs.
const USED: &str = "used";

/// Each version has a folder of its own, under one for the system and the processor.
pub struct Cache {
    pub root: PathBuf,
}

/// As Go, and so the download site, names them.
pub(crate) fn platform() -> (&'static str, &'static str) {
    let arch = match env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    (if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS }, arch)
}

impl Cache {
    pub fn locate() -> Result<Self, Failure> {
        Ok(Self { root: ashore_system::cache_folder()? })
    }

    pub fn folder(&self) -> PathBuf {
        let (system, arch) = platform();
        self.root.join("kubectl").join(format!("{system}-{arch}"))
    }

    pub fn versions_file(&self) -> PathBuf {
        self.folder().join("versions.json")
    }

    pub(crate) fn programs(&self) -> Vec<(Version, PathBuf)> {
        let entries = self.folder().read_dir().into_iter().flatten().flatten();
        let all = entries
            .filter_map(|entry| Some((Version::parse(entry.file_name().to_str()?)?, entry.path().join(PROGRAM))));
        all.filter(|(_, path)| path.is_file()).collect()
    }

    pub(crate) fn mark_used(&self, program: &Path) {
        if program.starts_with(self.folder()) {
            // A cache that is read-only still serves.
            let _ = File::create(program.with_file_name(USED)).and_then(|file| file.set_modified(SystemTime::now()));
        }
    }

    /// Removes the least recently used beyond the cache's size, but never `kept`.
    pub(crate) fn evict(&self, kept: &Path) {
        let most = env::var("ASHORE_CACHE_MIB")
            .ok()
            .and_then(|size| size.parse().ok())
            .unwrap_or(DEFAULT_MIB)
            .saturating_mul(1 << 20);
        let mut programs: Vec<_> = self.programs().into_iter().map(|(_, path)| path).collect();
        programs.sort_by_cached_key(|path| {
            std::cmp::Reverse((
                path == kept,
                path.with_file_name(USED).metadata().and_then(|used| used.modified()).ok(),
            ))
        });
        let mut size = 0;
        for path in programs {
            size += path.metadata().map_or(0, |file| file.len());
            if size > most && path != kept {
                let _ = path.parent().map(std::fs::remove_dir_all);
            }
        }
    }
}
