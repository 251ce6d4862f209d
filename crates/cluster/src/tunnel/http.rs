//! One HTTP request to a port of a pod. It arrives on the pod's loopback, whatever the network policies say.

use std::time::Duration;

use ashore_report::ObjectKey;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::{io::DuplexStream, time::timeout};

use super::{Broken, Tunnels};

const BUFFER: usize = 64 << 10;

#[derive(Debug)]
pub enum NoAnswer {
    Refused,
    Other(String),
}

impl From<Broken> for NoAnswer {
    fn from(broken: Broken) -> Self {
        if broken.cause.contains("refused") { Self::Refused } else { Self::Other(broken.cause) }
    }
}

impl Tunnels {
    /// The status, and at most `most` bytes of the body.
    pub async fn request(
        &self,
        pod: &ObjectKey,
        port: u16,
        request: http::Request<String>,
        most: usize,
    ) -> Result<(u16, Vec<u8>), NoAnswer> {
        let (near, mut far) = tokio::io::duplex(BUFFER);
        let carried = async move { self.carry(pod, port, &mut far, Vec::new()).await };
        let asked = ask(near, request.map(|body| Full::new(Bytes::from(body))), most);
        tokio::pin!(carried, asked);
        let answer = tokio::select! {
            answer = &mut asked => {
                // The link is freed for the next request once it has seen this one end.
                drop(timeout(Duration::ZERO, carried).await);
                answer
            }
            carried = &mut carried => {
                carried?;
                asked.await
            }
        };
        answer.map_err(|error| NoAnswer::Other(error.to_string()))
    }

    /// Whether a connection is taken. Nothing is sent on it. A node tells only of a refusal, so one that is taken costs all of `patience`.
    pub async fn connects(&self, pod: &ObjectKey, port: u16, patience: Duration) -> bool {
        let (_near, mut far) = tokio::io::duplex(BUFFER);
        let carried = timeout(patience, self.carry(pod, port, &mut far, Vec::new())).await;
        !matches!(carried.map(|carried| carried.map_err(NoAnswer::from)), Ok(Err(NoAnswer::Refused)))
    }
}

async fn ask(stream: DuplexStream, request: http::Request<Full<Bytes>>, most: usize) -> hyper::Result<(u16, Vec<u8>)> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let exchange = async {
        let (head, mut body) = sender.send_request(request).await?.into_parts();
        let mut bytes = Vec::new();
        while bytes.len() < most
            && let Some(frame) = body.frame().await
        {
            bytes.extend(frame?.into_data().unwrap_or_default());
        }
        Ok((head.status.as_u16(), bytes))
    };
    tokio::pin!(exchange);
    tokio::select! {
        answer = &mut exchange => answer,
        _ = connection => exchange.await,
    }
}
