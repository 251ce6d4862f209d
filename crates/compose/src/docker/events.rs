//! Docker's stream of events, which says when a project is worth another look, and how a container ended.

use std::{
    cell::OnceCell,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use ashore_system::{Pipes, Program};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::docker::{
    cli::Docker,
    container::Container,
    exit::{ContainerExit, ContainerExits},
};

/// The stream may begin after an event, or have died, so no wait rests on it for longer than this.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Events come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(100);
const STREAM_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Events {
    stream: Program,
    notify: Arc<Notify>,
    exits: Arc<Mutex<ContainerExits>>,
    listener: OnceCell<JoinSet<()>>,
}

impl Events {
    pub fn of(docker: &Docker, project: &str) -> Self {
        let kinds = ["start", "oom", "die", "destroy", "health_status", "pause"].map(|kind| format!("event={kind}"));
        let own = [format!("label=com.docker.compose.project={project}"), "type=container".into()];
        let stream =
            docker.command(["events", "--since=2s", "--format={{json .}}"]).each("--filter", own.iter().chain(&kinds));
        Self {
            stream: stream.within(STREAM_TIMEOUT),
            notify: Arc::default(),
            exits: Arc::default(),
            listener: OnceCell::new(),
        }
    }

    /// Opens the stream, unless it is open.
    pub fn listen(&self) {
        self.listener.get_or_init(|| {
            let stream = self.stream.clone();
            let notify = self.notify.clone();
            let exits = self.exits.clone();
            let listen = |pipes: Pipes| async move {
                let mut lines = BufReader::new(pipes).lines();
                while let Some(event) = lines.next_line().await? {
                    exits.lock().unwrap_or_else(PoisonError::into_inner).note(&event);
                    notify.notify_one();
                }
                Ok(())
            };
            JoinSet::from_iter([async move { drop(stream.converse(listen).await) }])
        });
    }

    /// Returns when a container has started, ended or changed its health, and after `most` at the latest.
    pub async fn next(&self, most: Duration) {
        self.listen();
        if timeout(most.min(MAX_POLL_INTERVAL), self.notify.notified()).await.is_ok() {
            sleep(DEBOUNCE).await;
        }
    }

    pub fn exit_of(&self, container: &Container) -> Option<ContainerExit> {
        self.exits.lock().unwrap_or_else(PoisonError::into_inner).of(container)
    }
}
