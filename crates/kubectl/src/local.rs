//! The kubectls on the PATH.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use ashore_system::Program;
use futures::future::join_all;
use serde_json::Value;

use crate::{cache::PROGRAM, memory::Memory, version::Version};

/// Set while a kubectl is asked for its version. A copy of Ashore, or a script that calls it, then fails and is passed over.
pub(crate) const ASKING: &str = "ASHORE_KUBECTL_ASKING";

pub(crate) async fn on_path(memory: &mut Memory) -> Vec<(Version, PathBuf)> {
    let mut seen: BTreeSet<_> = env::current_exe().and_then(|own| own.canonicalize()).into_iter().collect();
    // A relative entry would run whatever lies in the current folder.
    let folders: Vec<_> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect();
    let programs = folders
        .iter()
        .map(|folder| folder.join(PROGRAM))
        .filter(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)));
    let identified = programs.filter_map(|path| {
        let file = path.metadata().ok()?;
        Some((format!("{} {} {:?}", path.display(), file.len(), file.modified().ok()?), path))
    });
    let look = async |(identity, path): (String, PathBuf)| match memory.recall(&identity) {
        Some(known) => (None, known, path),
        None => (Some(identity), ask(&path).await, path),
    };
    let mut found = Vec::new();
    for (identity, version, path) in join_all(identified.map(look)).await {
        if let Some(identity) = identity {
            memory.learn(identity, version);
        }
        found.extend(version.map(|version| (version, path)));
    }
    found
}

async fn ask(path: &Path) -> Option<Version> {
    let kubectl = Program::new(path)
        .args(["version", "--client", "--output=json"])
        .env(ASKING, "1")
        .within(Duration::from_secs(10));
    let answer: Value = serde_json::from_slice(&kubectl.output().await.ok()?).ok()?;
    Version::parse(answer["clientVersion"]["gitVersion"].as_str()?)
}
