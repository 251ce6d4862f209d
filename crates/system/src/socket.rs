//! Local sockets, and connections that a run of a program carries, as in inetd.

use std::{io, path::Path, sync::Arc};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
    task::JoinSet,
};

use crate::{
    Pipes, Program,
    platform::{self, Listener},
};

const BUFFER: usize = 64 << 10;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub async fn connect(path: &Path) -> io::Result<Box<dyn Stream>> {
    Ok(Box::new(platform::connect(path).await?))
}

/// A connection to the standard input and output of `carrier`, which ends with it.
pub fn carried_by(carrier: Program) -> Box<dyn Stream> {
    let (near, mut far) = tokio::io::duplex(BUFFER);
    tokio::spawn(async move { carrier.converse(|pipes| async move { carry(&mut far, pipes).await }).await });
    Box::new(near)
}

/// It listens until it is dropped.
pub struct ServedSocket {
    _task: JoinSet<()>,
}

impl ServedSocket {
    /// Connections beyond `most` wait for their turn.
    pub fn at(path: &Path, carrier: Program, most: usize) -> io::Result<Self> {
        let (listener, turns, mut task) = (Listener::bind(path)?, Arc::new(Semaphore::new(most)), JoinSet::new());
        task.spawn(async move {
            let mut carried = JoinSet::new();
            while let (Ok(turn), Ok(mut client)) = (turns.clone().acquire_owned().await, listener.accept().await) {
                let carrier = carrier.clone();
                carried.spawn(async move {
                    // The client sees that its connection has ended, and says so.
                    drop(carrier.converse(|pipes| async move { carry(&mut client, pipes).await }).await);
                    drop(turn);
                });
                while carried.try_join_next().is_some() {}
            }
        });
        Ok(Self { _task: task })
    }
}

async fn carry(client: &mut (impl AsyncRead + AsyncWrite + Unpin), pipes: Pipes) -> io::Result<()> {
    let ((mut heard, mut said), (mut stdout, mut stdin)) = (tokio::io::split(client), pipes.into_inner());
    // A pipe has no shutdown, so it is closed by being dropped.
    let up = async move { tokio::io::copy(&mut heard, &mut stdin).await };
    let down = tokio::io::copy(&mut stdout, &mut said);
    tokio::pin!(down);
    tokio::select! {
        ended = &mut down => ended.map(drop),
        sent = up => if sent.is_ok() { down.await.map(drop) } else { Ok(()) },
    }
}
