//! Local ports that lead to whichever pod is ready.

use std::{net::Ipv4Addr, str::FromStr, sync::Arc, time::Duration};

use ashore_cluster::Tunnels;
use ashore_observe::Session;
use ashore_report::{Event, Failure};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout_at},
};

use crate::backends::{Backends, Pods, Port};

/// How long a connection waits for a pod to be ready.
const PATIENCE: Duration = Duration::from_secs(10);
const PODS_TRIED: usize = 3;

/// `REMOTE` or `LOCAL:REMOTE`, where REMOTE is a number or a name.
#[derive(Clone, Debug)]
pub struct PortChoice {
    /// Zero for any that is free.
    local: u16,
    remote: String,
}

impl FromStr for PortChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (local, remote) = text.split_once(':').unwrap_or(("", text));
        let local = if local.is_empty() { Some(0) } else { local.parse().ok() };
        local
            .filter(|_| !remote.is_empty())
            .map(|local| Self { local, remote: remote.into() })
            .ok_or("write 80, http or 8080:80")
    }
}

/// It serves until it is dropped.
pub struct Forward {
    /// One for each port.
    pub urls: Vec<String>,
    tasks: JoinSet<Failure>,
}

#[derive(Clone)]
struct Route {
    session: Session,
    backends: Arc<Backends>,
    tunnels: Arc<Tunnels>,
    pods: watch::Receiver<Pods>,
    port: Port,
}

impl Forward {
    /// Returns once a pod is there to take connections, and the account is known to be allowed to make them.
    pub async fn open(
        session: &Session,
        namespace: &str,
        target: &str,
        choices: &[PortChoice],
    ) -> Result<Self, Failure> {
        let backends = Arc::new(Backends::find(session, namespace, target).await?);
        let mut ports = choices
            .iter()
            .map(|choice| Ok((choice.local, backends.port(Some(&choice.remote))?)))
            .collect::<Result<Vec<_>, Failure>>()?;
        if ports.is_empty() {
            ports.push((0, backends.port(None)?));
        }
        let (sender, pods) = watch::channel(None);
        let mut forward = Self { urls: Vec::new(), tasks: JoinSet::new() };
        let (own_session, own_backends) = (session.clone(), backends.clone());
        forward.tasks.spawn(async move { own_backends.follow(&own_session, &sender).await });
        for (local, port) in ports {
            let cannot = |error| {
                Failure::usage(
                    format!("cannot listen on port {local}: {error}"),
                    "choose another, or leave it out to get a free one",
                )
            };
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local)).await.map_err(cannot)?;
            forward.urls.push(format!("{}://{}", port.scheme(), listener.local_addr().map_err(cannot)?));
            let tunnels = Arc::new(Tunnels::new(session.cluster.clone()));
            let route =
                Route { session: session.clone(), backends: backends.clone(), tunnels, pods: pods.clone(), port };
            tokio::select! {
                biased;
                failure = forward.broken() => return Err(failure),
                checked = route.check() => checked?,
            }
            forward.tasks.spawn(route.serve(listener));
        }
        Ok(forward)
    }

    /// Returns when the pods can no longer be followed.
    pub async fn broken(&mut self) -> Failure {
        loop {
            match self.tasks.join_next().await {
                Some(Ok(failure)) => return failure,
                Some(Err(_)) => {}
                None => std::future::pending().await,
            }
        }
    }
}

impl Route {
    async fn check(&self) -> Result<(), Failure> {
        let Some((pod, port)) = self.choose(&[]).await else {
            // Where the watch has failed, its own error is about to be reported.
            sleep(Duration::from_millis(50)).await;
            return Err(self.backends.has_none().into());
        };
        match self.tunnels.prepare(&pod, port).await {
            Err(error) if error.is_connection() || error.has_code(403) => {
                Err(error.failure(&format!("forward to {pod}")))
            }
            _ => Ok(()),
        }
    }

    async fn serve(self, listener: TcpListener) -> Failure {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((client, _)) => _ = connections.spawn(self.clone().connect(client)),
                // Out of file descriptors, most likely, until some connection ends.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }

    /// A pod may go between being chosen and being reached. Another is tried while none has seen the request.
    async fn connect(self, mut client: TcpStream) {
        let _ = client.set_nodelay(true);
        let (mut tried, mut unseen, mut cause) = (Vec::new(), Vec::new(), self.backends.has_none().cause);
        while tried.len() < PODS_TRIED
            && let Some((pod, port)) = self.choose(&tried).await
        {
            tried.push(pod.name.clone());
            let Err(broken) = self.tunnels.carry(&pod, port, &mut client, unseen).await else { return };
            cause = broken.cause;
            let Some(again) = broken.unseen else { break };
            unseen = again;
        }
        self.session.reporter.emit(Event::Output {
            origin: self.backends.key.to_string(),
            line: format!("a connection failed: {cause}"),
        });
    }

    /// Waits only while no pod at all is ready.
    async fn choose(&self, tried: &[String]) -> Option<(ashore_report::ObjectKey, u16)> {
        let (mut pods, ready) = (self.pods.clone(), |pods: &Pods| self.backends.ready(pods, &self.port));
        let found =
            timeout_at(Instant::now() + PATIENCE, pods.wait_for(|pods| !ready(pods).is_empty())).await.ok()?.ok()?;
        fastrand::choice(ready(&found).into_iter().filter(|(pod, _)| !tried.contains(&pod.name)).collect::<Vec<_>>())
    }
}
