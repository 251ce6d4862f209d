//! The Docker engine that a run is pointed at.

use std::{
    cell::RefCell,
    collections::HashMap,
    rc::{Rc, Weak},
    time::Duration,
};

use ashore_report::{Failure, Finding, Reporter};
use ashore_syntax::Json;
use ashore_system::{Program, Stop};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::docker::{
    client::{Docker, Socket},
    error::unreachable,
    lock::{LockGuard, LockTarget},
    ssh::SharedSsh,
};

const EXPLANATION: Duration = Duration::from_secs(2);

/// It is reached when it is first needed.
#[derive(Default)]
pub struct Host {
    pub(crate) docker: Docker,
    names: OnceCell<Names>,
    reached: OnceCell<Reached>,
    /// A lone project and its record have one lock.
    locks: RefCell<HashMap<String, Weak<LockGuard>>>,
}

#[derive(Default)]
pub(crate) struct Names {
    context: String,
    pub endpoint: String,
}

impl Names {
    /// Of the current docker context, or of a named one, whatever `DOCKER_HOST` says.
    pub async fn of_context(name: Option<&str>) -> Option<Self> {
        let show = Program::new("docker").env("DOCKER_HOST", "").args(["context", "inspect"]).args(name);
        let shown: Value = show.text().await.ok()?.parse().ok()?;
        Some(Self {
            context: shown[0]["Name"].text().into(),
            endpoint: shown[0]["Endpoints"]["docker"]["Host"].text().into(),
        })
    }
}

struct Reached {
    id: String,
    memory_bytes: u64,
    _ssh: Option<SharedSsh>,
}

impl Host {
    /// `host` is written as `DOCKER_HOST` is, and stands in for that.
    pub fn at(host: &str) -> Result<Self, &'static str> {
        let address = ["ssh://", "tcp://", "unix://", "npipe://"].iter().find_map(|scheme| host.strip_prefix(scheme));
        if address.is_none_or(|address| {
            address.is_empty() || address.starts_with('-') || address.contains(char::is_whitespace)
        }) {
            return Err("write ssh://USER@HOST, tcp://HOST:PORT or unix:///PATH");
        }
        Ok(Self { docker: Docker::at(host), ..Self::default() })
    }

    /// The same program, for one that may call docker.
    pub fn point(&self, program: Program) -> Program {
        self.docker.point(program)
    }

    async fn names(&self) -> &Names {
        let find = async || {
            if let Some(host) =
                self.docker.host.clone().or(std::env::var("DOCKER_HOST").ok()).filter(|host| !host.is_empty())
            {
                return Names { context: host.clone(), endpoint: host };
            }
            Names::of_context(None).await.unwrap_or_default()
        };
        self.names.get_or_init(find).await
    }

    /// `DOCKER_HOST`, or else the name of the docker context.
    pub async fn context(&self) -> &str {
        &self.names().await.context
    }

    /// Whether the paths of its bind mounts are those of this machine.
    pub(crate) async fn is_local(&self) -> bool {
        !self.is_over_ssh().await && !self.names().await.endpoint.starts_with("tcp://")
    }

    pub(crate) async fn is_over_ssh(&self) -> bool {
        self.names().await.endpoint.starts_with("ssh://")
    }

    /// Fails unless the engine answers. Returns what tells it from any other.
    pub async fn reach(&self, stop: &Stop) -> Result<&str, Failure> {
        let ask = async || {
            let Names { context, endpoint } = self.names().await;
            let unreached = |reason: String| {
                let cause = format!("cannot reach the Docker engine of context {context}");
                Failure::from(Finding { cause, ..unreachable(reason.lines().map(str::to_owned).collect()) })
            };
            let ssh = SharedSsh::open(endpoint).await.map_err(|error| unreached(error.reason()))?;
            match (&ssh, endpoint.strip_prefix("unix://")) {
                (Some(ssh), _) => self.docker.connect_through(Socket::Tunnel(ssh.socket.clone())),
                (None, Some(path)) => self.docker.connect_through(Socket::Own(path.into())),
                (None, None) => {}
            }
            if let Err(error) = self.docker.api().await {
                // Only the command line knows what is wrong with a certificate or a context.
                let said = self.docker.command(["version"]).within(EXPLANATION).output().await.err();
                return Err(unreached(
                    said.filter(|own| !own.said().is_empty()).map_or(error.to_string(), |own| own.reason()),
                ));
            }
            // A proxy in front of the socket may forbid it, and the engine is then taken to be the same.
            let info = self.docker.get("/info").await.unwrap_or_default();
            Ok(Reached { id: info["ID"].text().to_owned(), memory_bytes: info["MemTotal"].count(), _ssh: ssh })
        };
        stop.or(self.reached.get_or_try_init(ask)).await.map(|reached| reached.id.as_str())
    }

    /// Zero until it has been reached, and where it does not say.
    pub(crate) fn memory_bytes(&self) -> u64 {
        self.reached.get().map_or(0, |reached| reached.memory_bytes)
    }

    /// Whether this is known not to be the engine that `recorded` names.
    pub(crate) async fn is_other_than(&self, recorded: Option<&str>, stop: &Stop) -> Result<bool, Failure> {
        let own = self.reach(stop).await?;
        Ok(recorded.is_some_and(|recorded| !recorded.is_empty() && !own.is_empty() && recorded != own))
    }

    /// Waits for the lock, unless this run has it already.
    pub(crate) async fn lock(
        &self,
        what: &LockTarget,
        max_wait: Duration,
        reporter: &Reporter,
    ) -> Result<Rc<LockGuard>, Failure> {
        let known = self.locks.borrow().get(&what.to_string()).and_then(Weak::upgrade);
        if let Some(guard) = known {
            return Ok(guard);
        }
        let guard = Rc::new(what.take(&self.docker, max_wait, reporter).await?);
        self.locks.borrow_mut().insert(what.to_string(), Rc::downgrade(&guard));
        Ok(guard)
    }

    /// Whether another run has the lock now.
    pub(crate) async fn is_locked(&self, what: &LockTarget) -> bool {
        let is_own = self.locks.borrow().get(&what.to_string()).is_some_and(|guard| guard.strong_count() > 0);
        !is_own && what.is_taken(&self.docker).await
    }
}
