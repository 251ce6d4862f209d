//! One WebSocket to a port of a pod, and the task that serves it.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use ashore_report::ObjectKey;
use futures::{FutureExt, Sink, SinkExt, Stream, StreamExt};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{
        Notify,
        mpsc::{Receiver, Sender, channel},
        watch,
    },
    time::{Instant, sleep, timeout},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, protocol::Role},
};

use super::dialect::{Decoder, Dialect, Encoder, Heard, Number, OFFERED, Said};
use crate::{Cluster, Error, Request, Resource, connect::Lane};

pub(super) const OPENING: Duration = Duration::from_secs(10);
/// Keeps load balancers from closing a quiet link.
const PING: Duration = Duration::from_secs(10);
const KEPT_IDLE: Duration = Duration::from_secs(90);
/// Some runtimes remember every stream until the link is closed.
const MOST_CONNECTIONS: Number = 1000;
const QUEUED: usize = 8;

/// Clones share the WebSocket, which closes with the last of them.
#[derive(Clone)]
pub(super) struct Link {
    shared: Arc<Shared>,
    to_pod: Sender<(Number, Said)>,
    _wanted: watch::Receiver<()>,
}

struct Shared {
    pod: ObjectKey,
    port: u16,
    dialect: Dialect,
    next: AtomicU32,
    listeners: Mutex<HashMap<Number, Sender<Heard>>>,
    /// Nothing is read until then, since a link of channels connects at once.
    has_listener: Notify,
    /// Since a ping was last due.
    has_heard: AtomicBool,
}

impl Link {
    pub async fn open(cluster: &Cluster, pod: &ObjectKey, port: u16) -> Result<Self, Error> {
        let request = Request::get(Resource::pods().path(pod) + "/portforward").query("ports", &port.to_string());
        let request = Request { upgrade: Some(OFFERED), ..request };
        let response = cluster.open(&request, Lane::Streams, Instant::now() + OPENING).await?;
        let dialect =
            Dialect::named(response.headers().get(SEC_WEBSOCKET_PROTOCOL).map_or(b"", |name| name.as_bytes()));
        let upgraded = timeout(OPENING, hyper::upgrade::on(response)).await.map_err(|_| cluster.silent(OPENING))?;
        let upgraded = upgraded.map_err(|_| Error::Garbled("it did not switch to a WebSocket".into()))?;
        let (sink, stream) = WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Client, None).await.split();

        let (next, listeners, has_listener, has_heard) = Default::default();
        let shared = Arc::new(Shared { pod: pod.clone(), port, dialect, next, listeners, has_listener, has_heard });
        let ((to_pod, mut outbox), (encoder, decoder)) = (channel(QUEUED), dialect.codec(port));
        let (wanted, _wanted) = watch::channel(());
        let link = Self { shared: shared.clone(), to_pod, _wanted };
        tokio::spawn(async move {
            let writing = async {
                // A pod that has closed may still have an answer or an error on its way.
                if shared.write(&mut outbox, encoder, sink).await.is_none() {
                    while outbox.recv().await.is_some() {}
                }
            };
            tokio::select! {
                () = writing => {}
                () = shared.read(stream, decoder) => {}
                // A node that has stopped reading would hold the last write up for good.
                () = wanted.closed().then(|()| sleep(OPENING)) => {}
            }
            outbox.close();
            shared.listeners().clear();
        });
        Ok(link)
    }

    pub fn leads_to(&self, pod: &ObjectKey, port: u16) -> bool {
        self.shared.pod == *pod && self.shared.port == port
    }

    pub fn takes_another(&self) -> bool {
        let has_room = self.shared.dialect == Dialect::Streams && self.shared.next.load(Relaxed) < MOST_CONNECTIONS;
        has_room && !self.to_pod.is_closed()
    }

    /// It serves the connections that it has, and takes no other.
    pub fn retire(&self) {
        self.shared.next.fetch_max(MOST_CONNECTIONS, Relaxed);
    }

    /// Asks for a connection, unless the link has ended.
    pub async fn connect(&self) -> Option<(Number, Receiver<Heard>)> {
        let (number, (listener, inbox)) = (self.shared.next.fetch_add(1, Relaxed), channel(QUEUED));
        self.shared.listeners().insert(number, listener);
        self.shared.has_listener.notify_one();
        self.say(number, Said::Open).await.map(|()| (number, inbox))
    }

    /// Nothing, if the link has ended.
    pub async fn say(&self, number: Number, said: Said) -> Option<()> {
        self.to_pod.send((number, said)).await.ok()
    }

    pub fn disconnect(&self, number: Number) {
        self.shared.listeners().remove(&number);
        if self.to_pod.try_send((number, Said::Close)).is_err() {
            self.retire();
        }
    }
}

impl Shared {
    /// Until the link is no longer wanted. Nothing, if it breaks first.
    async fn write(
        &self,
        outbox: &mut Receiver<(Number, Said)>,
        mut encoder: Encoder,
        mut sink: impl Sink<Message> + Unpin,
    ) -> Option<()> {
        let mut last_used = Instant::now();
        loop {
            let message = match timeout(PING, outbox.recv()).await {
                Ok(Some((number, said))) => {
                    last_used = Instant::now();
                    encoder.encode(number, said).ok()?
                }
                // Such a link ends with its connection. A ping after that draws a reset, which loses what is on its way.
                Err(_)
                    if self.dialect == Dialect::Channels
                        && (self.has_heard.swap(false, Relaxed) || self.is_held_up()) =>
                {
                    None
                }
                Err(_) if last_used.elapsed() < KEPT_IDLE || !self.listeners().is_empty() => Some(encoder.ping()),
                Ok(None) | Err(_) => return Some(()),
            };
            if let Some(message) = message {
                sink.send(message).await.ok()?;
            }
        }
    }

    async fn read(&self, mut stream: impl Stream<Item = tungstenite::Result<Message>> + Unpin, mut decoder: Decoder) {
        self.has_listener.notified().await;
        while let Some(Ok(message)) = stream.next().await {
            for (number, heard) in decoder.decode(message) {
                self.has_heard.store(true, Relaxed);
                let listener = self.listeners().get(&number).cloned();
                if let Some(listener) = listener {
                    let _ = listener.send(heard).await;
                }
            }
        }
    }

    /// By a client that reads slowly.
    fn is_held_up(&self) -> bool {
        self.listeners().values().any(|listener| listener.capacity() == 0)
    }

    fn listeners(&self) -> MutexGuard<'_, HashMap<Number, Sender<Heard>>> {
        self.listeners.lock()
    }
}
