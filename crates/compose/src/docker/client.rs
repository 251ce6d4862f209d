//! One Docker engine. Ashore reads it by its API, and changes a project by the commands that `plan` shows.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use ashore_report::text;
use ashore_system::Program;
use futures::TryFutureExt;
use http_body_util::BodyExt;
use hyper::{Method, Request, header};
use serde_json::Value;
use tokio::{sync::OnceCell, time::timeout};

use crate::docker::{
    error::EngineError,
    transport::{Route, Transport},
};

/// A busy engine holds every question about a container for seconds while it takes that container down.
pub(crate) const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// Each request has a deadline of its own.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
const ORIGIN: &str = "http://docker";

/// Clones share their connections.
#[derive(Clone, Default)]
pub(crate) struct Docker {
    /// In place of `DOCKER_HOST` and the docker context.
    pub host: Option<String>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    socket: OnceLock<Socket>,
    transport: OnceLock<Transport>,
    api: OnceCell<bollard::Docker>,
}

/// A socket of this machine that leads to the engine.
pub(crate) enum Socket {
    Own(PathBuf),
    /// It lasts only for this run, and commands go through it too.
    Tunnel(PathBuf),
}

impl Docker {
    pub fn at(host: &str) -> Self {
        Self { host: Some(host.into()), ..Self::default() }
    }

    /// Before the first request.
    pub fn connect_through(&self, socket: Socket) {
        self.shared.socket.get_or_init(|| socket);
    }

    pub fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Program {
        self.point(Program::new("docker").args(arguments).within(COMMAND_TIMEOUT))
    }

    pub fn point(&self, mut program: Program) -> Program {
        if let Some(host) = &self.host {
            program = program.env("DOCKER_HOST", host);
        }
        if let Some(Socket::Tunnel(path)) = self.shared.socket.get() {
            program = program.secret_env("DOCKER_HOST", format!("unix://{}", path.display()));
        }
        program
    }

    fn transport(&self) -> &Transport {
        self.shared.transport.get_or_init(|| {
            Transport::new(match self.shared.socket.get() {
                Some(Socket::Own(path) | Socket::Tunnel(path)) => Route::Socket(path.clone()),
                None => {
                    Route::Program(self.command(["system", "dial-stdio"]).within(CONNECTION_LIFETIME).detached().into())
                }
            })
        })
    }

    /// The client for the version of the API that the engine has.
    pub async fn api(&self) -> Result<&bollard::Docker, EngineError> {
        let connect = async || {
            let transport = self.transport().clone();
            let send = move |request| transport.send(request).map_err(Into::into);
            let patience = CONNECTION_LIFETIME.as_secs();
            let api = bollard::Docker::connect_with_custom_transport(
                send,
                Some(ORIGIN),
                patience,
                bollard::API_DEFAULT_VERSION,
            )?;
            within(CONNECT_TIMEOUT, api.negotiate_version()).await
        };
        self.shared.api.get_or_try_init(connect).await
    }

    /// One request, for as long as a command may take.
    pub async fn ask<'a, T, Answer>(
        &'a self,
        request: impl FnOnce(&'a bollard::Docker) -> Answer,
    ) -> Result<T, EngineError>
    where
        Answer: Future<Output = Result<T, bollard::errors::Error>>,
    {
        within(COMMAND_TIMEOUT, request(self.api().await?)).await
    }

    /// For a container or an image, which is kept as JSON so that fields which bollard does not know survive.
    pub async fn get(&self, path: &str) -> Result<Value, EngineError> {
        within(COMMAND_TIMEOUT, self.exchange(Method::GET, path, String::new())).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, EngineError> {
        within(COMMAND_TIMEOUT, self.exchange(Method::POST, path, body.to_string())).await
    }

    async fn exchange(&self, method: Method, path: &str, body: String) -> Result<Value, EngineError> {
        let request = Request::builder().method(method).uri(format!("{ORIGIN}{path}"));
        let request = request.header(header::CONTENT_TYPE, "application/json").body(body);
        let request =
            request.map_err(|error| EngineError::Refused { status: 400, message: format!("{path}: {error}") })?;
        let (head, body) =
            self.transport().send(request).await.map_err(|error| EngineError::lost(&error))?.into_parts();
        let body = body.collect().await.map_err(|error| EngineError::lost(&error))?.to_bytes();
        let answer = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_slice::<Value>(&body) };
        if head.status.is_success() {
            return answer.map_err(|error| EngineError::Unreadable(error.to_string()));
        }
        let message = answer.ok().and_then(|answer| answer["message"].as_str().map(str::to_owned));
        let message = message.unwrap_or_else(|| format!("the engine answered {}", head.status));
        Err(EngineError::Refused { status: head.status.as_u16(), message })
    }
}

pub(crate) async fn within<T>(
    patience: Duration,
    answer: impl Future<Output = Result<T, impl Into<EngineError>>>,
) -> Result<T, EngineError> {
    match timeout(patience, answer).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => Err(EngineError::Unreachable(format!("it gave no answer in {}", text::duration(patience)))),
    }
}
