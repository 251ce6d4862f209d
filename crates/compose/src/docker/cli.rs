//! The Docker engine, through its command line, which knows every way to reach one: ssh, TLS and contexts.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use ashore_report::{Code, Failure, Finding};
use ashore_system::{Program, ProgramError};
use http_body_util::BodyExt;
use hyper::{Request, StatusCode, body::Bytes, client::conn::http1, header};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{docker::container::Container, project::warnings::NOT_SET};

/// Someone may remove a container between the list and the look at it.
const INSPECT_ATTEMPTS: usize = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// A busy engine holds every question about a container for seconds while it takes that container down.
pub(crate) const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// Which engine the commands go to. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Docker {
    /// In place of `DOCKER_HOST` and the docker context.
    pub host: Option<String>,
    /// A way to the same engine that is this run's own.
    tunnel: Arc<Mutex<Option<String>>>,
}

/// The finding for a docker command that failed. A lost engine is the cause, whatever was being done.
pub(crate) fn explain(error: &ProgramError, what: &str) -> Finding {
    // Compose says so too of the requests that it drops once another has been refused.
    let is_cut_off = !error.said().contains("Error response from daemon")
        && ["connect to the Docker daemon", "connect to the docker API", "error during connect"]
            .iter()
            .any(|words| error.said().contains(words));
    let mut finding = error.finding(what);
    finding.evidence.retain(|line| !line.contains(NOT_SET));
    if is_cut_off { unreachable(finding.evidence) } else { finding }
}

pub(crate) fn unreachable(evidence: Vec<String>) -> Finding {
    let fix = "check DOCKER_HOST or the docker context, that the engine runs, and that you may use its socket";
    Finding::new(Code::Unreachable, "cannot reach the Docker engine", fix).quoting(evidence)
}

impl Docker {
    pub fn at(host: &str) -> Self {
        Self { host: Some(host.into()), ..Self::default() }
    }

    pub fn connect_through(&self, address: &str) {
        *self.tunnel.lock().unwrap_or_else(PoisonError::into_inner) = Some(address.into());
    }

    pub fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Program {
        self.point(Program::new("docker").args(arguments).within(COMMAND_TIMEOUT))
    }

    pub fn point(&self, mut program: Program) -> Program {
        if let Some(host) = &self.host {
            program = program.env("DOCKER_HOST", host);
        }
        if let Some(address) = self.tunnel.lock().unwrap_or_else(PoisonError::into_inner).clone() {
            program = program.secret_env("DOCKER_HOST", address);
        }
        program
    }

    /// One request of the engine's own API, for what the command line has no verb for.
    pub async fn request(&self, method: &str, path: &str, body: &str) -> Result<Value, String> {
        let (status, answer) = self.ask(method, path, body).await?;
        if status.is_success() {
            return Ok(answer);
        }
        Err(answer["message"].as_str().map_or_else(|| format!("the engine answered {status}"), str::to_owned))
    }

    pub async fn ask(&self, method: &str, path: &str, body: &str) -> Result<(StatusCode, Value), String> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, "docker")
            .header(header::CONTENT_TYPE, "application/json")
            .body(body.to_owned())
            .map_err(|error| format!("{path} cannot be asked of the engine: {error}"))?;
        let dial = self.command(["system", "dial-stdio"]).within(CONNECT_TIMEOUT * 3);
        let (status, body) = dial
            .converse(async |pipes| exchange(pipes, request).await.map_err(io::Error::other))
            .await
            .map_err(|error| error.reason())?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    pub async fn image(&self, reference: &str) -> Result<Option<Value>, Failure> {
        match self.command(["image", "inspect", "--", reference]).output().await {
            Ok(json) => Ok(serde_json::from_slice::<Vec<Value>>(&json).unwrap_or_default().pop()),
            Err(error) if error.said().to_lowercase().contains("no such image") => Ok(None),
            Err(error) => Err(explain(&error, &format!("look at image {reference}")).into()),
        }
    }

    /// Those of a project, or of one of its services, that have `label`. Running or not, oldest first.
    pub async fn containers(
        &self,
        project: &str,
        label: &str,
        service: Option<&str>,
    ) -> Result<Vec<Container>, Failure> {
        let own = [("project", project)].into_iter().chain(service.map(|name| ("service", name)));
        let labels = own.map(|(key, value)| format!("com.docker.compose.{key}={value}")).chain([label.into()]);
        self.containers_where(labels.map(|own| format!("label={own}"))).await
    }

    /// The same for any filters of `docker ps`.
    pub async fn containers_where(&self, filters: impl Iterator<Item = String>) -> Result<Vec<Container>, Failure> {
        let list = self.command(["ps", "--all", "--quiet"]).each("--filter", filters);
        let look = async || match list.text().await?.trim() {
            "" => Ok(Vec::new()),
            ids => self.command(["container", "inspect"]).args(ids.lines()).output().await,
        };
        let mut answer = look().await;
        for _ in 1..INSPECT_ATTEMPTS {
            if answer.as_ref().is_err_and(|error| error.said().contains("No such")) {
                answer = look().await;
            }
        }
        let json = answer.map_err(|error| explain(&error, "list the project's containers"))?;
        let mut containers: Vec<_> =
            serde_json::from_slice::<Vec<Value>>(&json).unwrap_or_default().into_iter().map(Container).collect();
        containers.sort_by_key(|container| container.created());
        Ok(containers)
    }

    /// Such as `linux/amd64`.
    pub async fn platform(&self) -> Result<String, ProgramError> {
        let version = self.command(["version", "--format={{.Server.Os}}/{{.Server.Arch}}"]).within(CONNECT_TIMEOUT);
        Ok(version.text().await?.trim().into())
    }

    /// The names of the volumes with this label.
    pub async fn volumes(&self, label: &str) -> Result<Vec<String>, ProgramError> {
        let names =
            self.command(["volume", "ls", "--quiet"]).each("--filter", [format!("label={label}")]).text().await?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// Makes an empty volume, and returns the labels that it has. Those are another's if the name was taken.
    /// The command line would show them to every user of this machine.
    pub async fn create_volume(&self, name: &str, labels: &Value) -> Result<Value, String> {
        let body = serde_json::json!({"Name": name, "Labels": labels}).to_string();
        Ok(self.request("POST", "/volumes/create", &body).await?["Labels"].clone())
    }

    pub async fn remove_volumes(&self, names: &[String]) -> Result<(), ProgramError> {
        if !names.is_empty() {
            self.command(["volume", "rm", "--force", "--"]).args(names).detached().output().await?;
        }
        Ok(())
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<String>,
) -> hyper::Result<(StatusCode, Bytes)> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // The connection ends once the sender is dropped, and hands a fault of its own to the answer.
    let ask = async move {
        let (head, body) = sender.send_request(request).await?.into_parts();
        Ok((head.status, body.collect().await?.to_bytes()))
    };
    tokio::join!(ask, connection).0
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    /// Posts `body` to an engine that reads all of it, sends `reply` and hangs up.
    async fn post(body: &str, reply: &str) -> hyper::Result<(StatusCode, Bytes)> {
        let (near, mut far) = duplex(4096);
        let engine = async move {
            let mut heard = Vec::new();
            while !heard.ends_with(body.as_bytes()) {
                assert_ne!(far.read_buf(&mut heard).await.unwrap(), 0);
            }
            far.write_all(reply.as_bytes()).await.unwrap();
        };
        tokio::join!(exchange(near, Request::post("/volumes/create").body(body.into()).unwrap()), engine).0
    }

    #[tokio::test]
    async fn a_long_request_is_sent_whole_and_an_answer_in_pieces_is_joined() {
        let reply = "HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[1\r\n3\r\n,2]\r\n0\r\n\r\n";
        let answer = post(&("x".repeat(900_000) + "end"), reply).await.unwrap();
        assert_eq!(answer, (StatusCode::CREATED, Bytes::from("[1,2]")));
    }

    #[tokio::test]
    async fn an_answer_that_is_cut_short_is_an_error() {
        for reply in ["", "HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n{\"Volumes\": ["] {
            assert!(post("{}", reply).await.is_err(), "{reply}");
        }
    }
}
