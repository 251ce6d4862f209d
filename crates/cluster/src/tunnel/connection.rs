//! One TCP connection, carried over a link.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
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
/// A client that finishes after an answer has most likely gone.
const AFTER_AN_ANSWER: Duration = Duration::from_secs(2);
const CHUNK: usize = 64 << 10;

#[derive(Debug)]
pub struct Broken {
    pub cause: String,
    /// All that the client has sent, if the pod has seen none of it and another may be tried.
    pub unseen: Option<Vec<u8>>,
}

/// Calls `release` once the link can serve another connection, if it can.
pub(super) async fn carry(
    link: &Link,
    patience: Duration,
    client: &mut TcpStream,
    first: Vec<u8>,
    release: impl FnOnce(),
) -> Result<(), Broken> {
    let unopened = |first| Broken { cause: "the node did not take the connection".into(), unseen: Some(first) };
    let Ok(Some((number, mut inbox))) = timeout(patience, link.connect()).await else { return Err(unopened(first)) };
    let mut release = Some(release);
    // Nothing is sent before this, so that a link that has died loses no request.
    let outcome = match timeout(patience, inbox.recv()).await {
        Ok(Some(Heard::Opened)) => exchange(link, number, inbox, client, first, &mut release).await,
        _ => Err(unopened(first)),
    };
    link.disconnect(number).await;
    if let Some(release) = release.filter(|_| outcome.is_ok()) {
        release();
    }
    outcome
}

async fn exchange(
    link: &Link,
    number: Number,
    mut inbox: Receiver<Heard>,
    client: &mut TcpStream,
    first: Vec<u8>,
    release: &mut Option<impl FnOnce()>,
) -> Result<(), Broken> {
    let (mut from_client, mut to_client) = client.split();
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
        let mut patience = LAST_REPLY;
        if let Some(release) = release.take_if(|_| pod_spoke_last.load(Relaxed)) {
            release();
            patience = AFTER_AN_ANSWER;
        }
        is_delivering.mark_unchanged();
        while timeout(patience, is_delivering.changed()).await.is_ok() || *is_delivering.borrow() {
            patience = LAST_REPLY;
        }
    };
    let downward = async {
        loop {
            match inbox.recv().await? {
                Heard::Data(data) => {
                    has_answered = true;
                    pod_spoke_last.store(true, Relaxed);
                    delivering.send_replace(true);
                    to_client.write_all(&data).await.ok()?;
                    delivering.send_replace(false);
                }
                Heard::Complaint(cause) => return Some(cause),
                Heard::Ended => return None,
                Heard::Opened => {}
            }
        }
    };
    let complaint = tokio::select! {
        () = upward => None,
        complaint = downward => complaint,
    };
    let Some(cause) = complaint.filter(|_| !has_answered) else { return Ok(()) };
    let never_connected = ["refused", "sandbox", "network namespace", "not running", "not found"]
        .iter()
        .any(|words| cause.contains(words));
    Err(Broken { unseen: sent.filter(|_| never_connected), cause })
}
