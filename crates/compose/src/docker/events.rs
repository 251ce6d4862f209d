//! Docker's stream of events, which says when a project is worth another look, and how a container ended.

use std::{cell::OnceCell, collections::HashMap, sync::Arc, time::Duration};

use bollard::{models::EventMessage, query_parameters::EventsOptions};
use futures::{Stream, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::docker::{
    client::{Docker, EVIDENCE_TIMEOUT, within},
    container::Container,
    error::EngineError,
    exit::{ContainerExit, ContainerExits},
    objects::filters,
};

/// The stream may begin after an event, or have died, so no wait rests on it for longer than this.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Events come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(30);
/// The stream begins this much earlier, for what happens while it opens.
const OVERLAP: SignedDuration = SignedDuration::from_secs(2);

fn as_the_api_takes_it(time: Timestamp) -> String {
    format!("{}.{:09}", time.as_second(), time.subsec_nanosecond())
}

impl Docker {
    async fn events(
        &self,
        since: Timestamp,
        until: Option<Timestamp>,
        wanted: Vec<(&str, String)>,
    ) -> Result<impl Stream<Item = Result<EventMessage, EngineError>> + use<>, EngineError> {
        let (since, until) = (Some(as_the_api_takes_it(since)), until.map(as_the_api_takes_it));
        Ok(self.api().await?.events(Some(EventsOptions { since, until, filters: filters(wanted) })).map_err(Into::into))
    }

    /// What the engine still knows of a container's past. It keeps its last 256 events, which a few healthchecks fill in seconds.
    pub async fn past_events(
        &self,
        container: &Container,
        since: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<EventMessage>, EngineError> {
        let events = self.events(since, Some(until), vec![("container", container.id().into())]).await?;
        within(EVIDENCE_TIMEOUT, events.try_collect()).await
    }
}

/// One for each service, and under `None` one for the whole project.
#[derive(Default)]
struct Notifiers(Mutex<HashMap<Option<String>, Arc<Notify>>>);

impl Notifiers {
    fn of(&self, service: Option<&str>) -> Arc<Notify> {
        self.0.lock().entry(service.map(str::to_owned)).or_default().clone()
    }
}

pub(crate) struct Events {
    docker: Docker,
    project: String,
    notifiers: Arc<Notifiers>,
    exits: Arc<Mutex<ContainerExits>>,
    listener: OnceCell<JoinSet<()>>,
}

impl Events {
    pub fn of(docker: &Docker, project: &str) -> Self {
        Self {
            docker: docker.clone(),
            project: project.into(),
            notifiers: Arc::default(),
            exits: Arc::default(),
            listener: OnceCell::new(),
        }
    }

    /// Opens the stream, unless it is open.
    pub fn listen(&self) {
        self.listener.get_or_init(|| {
            let (docker, notifiers, exits) = (self.docker.clone(), self.notifiers.clone(), self.exits.clone());
            let kinds = ["start", "oom", "die", "destroy", "health_status", "pause"].map(|kind| ("event", kind.into()));
            let own = [("label", format!("com.docker.compose.project={}", self.project)), ("type", "container".into())];
            let since = Timestamp::now().saturating_sub(OVERLAP).unwrap_or_default();
            let listen = async move {
                let mut events =
                    std::pin::pin!(docker.events(since, None, own.into_iter().chain(kinds).collect()).await?);
                while let Some(event) = events.try_next().await? {
                    let labels = event.actor.as_ref().and_then(|actor| actor.attributes.as_ref());
                    let of_service =
                        notifiers.of(labels.and_then(|all| all.get("com.docker.compose.service")).map(String::as_str));
                    exits.lock().note(event);
                    of_service.notify_one();
                    notifiers.of(None).notify_one();
                }
                Ok::<_, EngineError>(())
            };
            JoinSet::from_iter([async move { drop(listen.await) }])
        });
    }

    /// Returns when a container, of one `service` or of any, has started, ended or changed its health, and after `most` at the latest.
    pub async fn next(&self, service: Option<&str>, most: Duration) {
        self.listen();
        if timeout(most.min(MAX_POLL_INTERVAL), self.notifiers.of(service).notified()).await.is_ok() {
            sleep(DEBOUNCE).await;
        }
    }

    pub fn exit_of(&self, container: &Container) -> Option<ContainerExit> {
        self.exits.lock().of(container)
    }
}
