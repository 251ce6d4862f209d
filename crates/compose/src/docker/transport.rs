//! HTTP to a Docker engine: by a socket of this machine, or else by the command line, which knows TLS and contexts.

use std::{
    io,
    path::PathBuf,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use ashore_system::{
    Program,
    socket::{self, Stream},
};
use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::{
    Request, Response, Uri,
    body::{Body, Incoming},
};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connected, Connection},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower::BoxError;

/// Over SSH an idle connection holds one of a few sessions, for which another may be waiting.
const MOST_IDLE: usize = 2;
const LONGEST_IDLE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) enum Route {
    Socket(PathBuf),
    /// `docker system dial-stdio`
    Program(Box<Program>),
}

#[derive(Clone)]
pub(super) struct Transport(Client<Route, UnsyncBoxBody<Bytes, BoxError>>);

impl Transport {
    pub fn new(route: Route) -> Self {
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(LONGEST_IDLE).pool_max_idle_per_host(MOST_IDLE);
        Self(client.build(route))
    }

    pub fn send<B>(&self, request: Request<B>) -> BoxFuture<'static, io::Result<Response<Incoming>>>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let sent = self.0.request(request.map(|body| body.map_err(Into::into).boxed_unsync()));
        sent.map(|answer| answer.map_err(io::Error::other)).boxed()
    }
}

impl tower::Service<Uri> for Route {
    type Response = TokioIo<Link>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<TokioIo<Link>>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let route = self.clone();
        Box::pin(async move {
            let stream = match route {
                Self::Socket(path) => socket::connect(&path).await?,
                Self::Program(dial) => socket::carried_by(*dial),
            };
            Ok(TokioIo::new(Link(stream)))
        })
    }
}

/// hyper's pool takes only a type of one's own.
pub(super) struct Link(Box<dyn Stream>);

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
