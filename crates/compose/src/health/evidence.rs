//! Reading from the engine what a rule has asked for.

use std::io::Read;

use ashore_health::LogRequest;
use ashore_syntax::log::{LONG_TAIL, TAIL, needs_a_longer_tail};
use serde_json::{Map, Value};

use crate::{
    client::ProjectClient,
    docker::{
        container::{Container, ContainerState},
        log_stream::LogRange,
    },
};

/// A larger mount holds more than settings.
const LARGEST_MOUNT: usize = 512 << 10;

/// Each line with its time. A read that fails becomes a note.
pub(super) async fn log(client: ProjectClient<'_>, container: &Container, request: &LogRequest) -> String {
    // The engine keeps one log for all the runs of a container.
    let is_down = container.is_stopped() || container.state() == ContainerState::Restarting;
    let is_of_this_run = request.running || is_down;
    let tail = async |lines: usize| {
        let range =
            LogRange { since: container.started().filter(|_| is_of_this_run), tail: Some(lines), follow: false };
        let lines = client.docker.read_log(container.id(), range, lines).await.unwrap_or_else(|error| {
            client.reporter.note(format!("the log of {} could not be read: {error}", container.name()));
            Vec::new()
        });
        let own = lines.iter().filter(|(time, _)| is_of_this_run || Some(*time) < container.started());
        own.map(|(time, line)| format!("{time:.9} {line}\n")).collect::<String>()
    };
    let text = tail(TAIL).await;
    if needs_a_longer_tail(&text) { tail(LONG_TAIL).await } else { text }
}

/// The file at `path`, or the entries of the folder there, by their names. `None` if they cannot all be read.
pub(super) async fn files(client: ProjectClient<'_>, container: &Container, path: &str) -> Option<Map<String, Value>> {
    let archive = client.docker.download(container.id(), path, LARGEST_MOUNT).await.ok()??;
    let mut files = Map::new();
    for entry in tar::Archive::new(archive.as_slice()).entries().ok()? {
        let mut entry = entry.ok()?;
        let path = entry.path().ok()?.into_owned();
        if !entry.header().entry_type().is_dir() {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).ok()?;
            files.insert(path.file_name()?.to_string_lossy().into(), String::from_utf8_lossy(&bytes).into());
        }
    }
    Some(files)
}
