//! Chooses, downloads and caches a kubectl that suits the server.
//!
//! Internal to Ashore.

mod arguments;
mod cache;
mod download;
mod local;
mod memory;
mod server;
mod version;

use std::{ffi::OsString, path::PathBuf};

use ashore_report::{Code, Failure, Reporter};
pub use cache::Cache;

use crate::{arguments::Arguments, memory::Memory, version::Version};

/// For when there is neither a server to ask nor a kubectl to use.
const DEFAULT: Version = Version { major: 1, minor: 34, patch: 3 };

/// The kubectl to run with `arguments`. `progress` is told of a download: what, the bytes so far, and the total.
pub async fn resolve(
    arguments: &[OsString],
    reporter: &Reporter,
    progress: &dyn Fn(&str, u64, Option<u64>),
) -> Result<PathBuf, Failure> {
    if std::env::var_os(local::ASKING).is_some() {
        return Err(Failure::new(Code::MissingProgram, "this kubectl is Ashore itself", "it is passed over"));
    }
    let cache = Cache::locate();
    let mut memory = Memory::read(cache.as_ref().ok());
    let server = server::version(&Arguments::read(arguments), &mut memory, reporter).await;
    let mut candidates = cache.as_ref().map(Cache::programs).unwrap_or_default();
    if !candidates.iter().any(|(version, _)| server.is_some_and(|server| version.distance(server) == Some(0))) {
        candidates.extend(local::on_path(&mut memory).await);
    }
    memory.save();
    let distance =
        |version: &Version| server.map_or(Some(0), |server| version.distance(server).filter(|minors| *minors <= 1));
    let suitable = candidates
        .into_iter()
        .filter_map(|(version, path)| Some((distance(&version)?, std::cmp::Reverse(version), path)));
    match suitable.min() {
        Some((.., path)) => {
            cache.iter().for_each(|cache| cache.mark_used(&path));
            Ok(path)
        }
        None => download::install(&cache?, server.unwrap_or(DEFAULT), progress).await,
    }
}
