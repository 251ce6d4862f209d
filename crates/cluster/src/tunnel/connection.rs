//! One TCP connection, carried over a link.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream},
    net::TcpStream,
    sync::{mpsc::Receiver, watch},
    time::timeout,
};

use super::{
    dialect::{Heard, Number, Said},
    link::Link,
};

/// A runtime that is told that the client has finished sending cuts the reply off. So it is not told,
/// and the reply is awaited for as long as more comes.
const LAST_REPLY: Duration = Duration::from_secs(30);
const CHUNK: usize = 64 << 10;

#[derive(Debug)]
pub struct Broken {
    pub cause: String,
    /// All that the client has sent, if the pod has seen none of it and another may be tried.
    pub unseen: Option<Vec<u8>>,
}

/// The near end of a connection.
pub trait Client {
    fn halves(&mut self) -> (impl AsyncRead + Unpin + Send, impl AsyncWrite + Unpin + Send);

    /// Has its end look like a break.
    fn reset(&self) {}
}

impl Client for TcpStream {
    fn halves(&mut self) -> (impl AsyncRead + Unpin + Send, impl AsyncWrite + Unpin + Send) {
        self.split()
    }

    fn reset(&self) {
        drop(self.set_zero_linger());
    }
}

impl Client for DuplexStream {
    fn halves(&mut self) -> (impl AsyncRead + Unpin + Send, impl AsyncWrite + Unpin + Send) {
        tokio::io::split(self)
    }
}

enum End {
    /// By the client or by the pod.
    Closed,
    Complaint(String),
    LinkBroke,
}

/// Calls `release` once the link can serve another connection, if it can.
pub(super) async fn carry(
    link: &Link,
    patience: Duration,
    client: &mut impl Client,
    first: Vec<u8>,
    release: impl FnOnce(),
) -> Result<(), Broken> {
    let unopened = |first| Broken { cause: "the node did not take the connection".into(), unseen: Some(first) };
    let Ok(Some((number, mut inbox))) = timeout(patience, link.connect()).await else { return Err(unopened(first)) };
    let mut release = Some(release);
    // Nothing is sent before this, so that a link that has died loses no request.
    let outcome = match timeout(patience, opening(&mut inbox)).await {
        Ok(Some(early)) => {
            let inbox = stream::iter(early).chain(stream::poll_fn(|context| inbox.poll_recv(context)));
            exchange(link, number, inbox, client, first, &mut release).await
        }
        _ => Err(unopened(first)),
    };
    link.disconnect(number);
    if let Some(release) = release.filter(|_| outcome.is_ok()) {
        release();
    }
    outcome
}

/// Waits for both halves, since a node can have one stuck. Returns what came sooner, if anything did:
/// a node may use one half, and even finish it, before it says that it has the other.
async fn opening(inbox: &mut Receiver<Heard>) -> Option<Option<Heard>> {
    for _ in 0..2 {
        match inbox.recv().await? {
            Heard::HalfOpened => {}
            Heard::Reset => return None,
            early => return Some(Some(early)),
        }
    }
    Some(None)
}

async fn exchange(
    link: &Link,
    number: Number,
    mut inbox: impl Stream<Item = Heard> + Unpin,
    client: &mut impl Client,
    first: Vec<u8>,
    release: &mut Option<impl FnOnce()>,
) -> Result<(), Broken> {
    let (mut from_client, mut to_client) = client.halves();
    let (mut sent, mut has_answered, pod_spoke_last) = (Some(first.clone()), false, AtomicBool::new(false));
    let (delivering, mut is_delivering) = watch::channel(false);
    let upward = async {
        let (mut buffer, mut next) = (vec![0; CHUNK], Bytes::from(first));
        while next.is_empty() || link.say(number, Said::Data(next)).await.is_some() {
            let Ok(length) = from_client.read(&mut buffer).await else { return };
            if length == 0 {
                break;
            }
            pod_spoke_last.store(false, Relaxed);
            sent.take_if(|all| all.len() > CHUNK);
            sent.iter_mut().for_each(|all| all.extend_from_slice(&buffer[..length]));
            next = Bytes::copy_from_slice(&buffer[..length]);
        }
        // A client that finishes after an answer has most likely gone.
        let looks_finished = pod_spoke_last.load(Relaxed) && !*is_delivering.borrow_and_update();
        if let Some(release) = release.take_if(|_| looks_finished) {
            release();
        }
        while timeout(LAST_REPLY, is_delivering.changed()).await.is_ok() || *is_delivering.borrow() {
            if looks_finished {
                link.retire();
            }
        }
    };
    let downward = async {
        let mut open_halves = 2;
        while open_halves > 0 {
            let Some(heard) = inbox.next().await else { return End::LinkBroke };
            match heard {
                Heard::Data(data) => {
                    has_answered = true;
                    pod_spoke_last.store(true, Relaxed);
                    delivering.send_replace(true);
                    let Ok(()) = to_client.write_all(&data).await else { break };
                    delivering.send_replace(false);
                }
                Heard::Complaint(cause) => return End::Complaint(cause),
                Heard::HalfFinished => open_halves -= 1,
                Heard::Reset => break,
                Heard::HalfOpened => {}
            }
        }
        End::Closed
    };
    let end = tokio::select! {
        () = upward => End::Closed,
        end = downward => end,
    };
    drop((from_client, to_client));
    match end {
        End::Complaint(cause) if !has_answered => {
            Err(Broken { unseen: sent.filter(|_| never_connected(&cause)), cause })
        }
        End::Closed | End::Complaint(_) => Ok(()),
        End::LinkBroke => {
            // The client gets a reset, since an orderly end would pass part of a reply off as the whole.
            client.reset();
            let client_has_gone = release.is_none();
            if client_has_gone {
                Ok(())
            } else {
                Err(Broken { cause: "the connection to the pod was lost".into(), unseen: None })
            }
        }
    }
}

/// By the runtime's own words. It names the network namespace whatever went wrong.
fn never_connected(complaint: &str) -> bool {
    let says = |words: &[&str]| words.iter().any(|words| complaint.contains(words));
    says(&["refused", "failed to connect", "failed to dial", "sandbox", "is closed", "not running", "not found"])
        && !says(&["reset by peer", "broken pipe"])
}

#[cfg(test)]
mod tests {
    use super::{Heard::*, *};

    #[tokio::test]
    async fn a_connection_is_open_once_both_halves_are_or_one_is_used() {
        for (wire, outcome) in [
            (vec![HalfOpened, HalfOpened, Data("hi".into())], Some(None)),
            (vec![HalfOpened, Data("hi".into()), HalfOpened], Some(Some(Data("hi".into())))),
            (vec![HalfOpened, Complaint("no".into()), HalfOpened], Some(Some(Complaint("no".into())))),
            (vec![HalfOpened, HalfFinished, HalfOpened, Complaint("no".into())], Some(Some(HalfFinished))),
            (vec![HalfOpened, Reset], None),
            (vec![HalfOpened], None),
        ] {
            let (case, (link, mut inbox)) = (format!("{wire:?}"), tokio::sync::mpsc::channel(wire.len()));
            wire.into_iter().for_each(move |heard| link.try_send(heard).unwrap());
            assert_eq!(opening(&mut inbox).await, outcome, "{case}");
        }
    }

    #[test]
    fn only_a_request_that_no_pod_has_seen_is_sent_again() {
        for (complaint, is_unseen) in [
            ("in network namespace \"/run/netns/a\": dial tcp4 127.0.0.1:81: connect: connection refused", true),
            ("network namespace for sandbox \"a\" is closed", true),
            ("failed to find sandbox \"a\" in store: not found", true),
            ("in network namespace \"/run/netns/a\": read tcp4: read: connection reset by peer", false),
            ("in network namespace \"/run/netns/a\" of sandbox a: write tcp4: write: broken pipe", false),
            ("in network namespace \"/run/netns/a\": context canceled", false),
        ] {
            assert_eq!(never_connected(complaint), is_unseen, "{complaint}");
        }
    }
}
