//! TCP connections to ports of pods, over WebSockets.
//! kube's port-forward opens one for each connection, drops the reply to a client that has finished sending,
//! and sends no pings.

mod connection;
mod dialect;
mod http;
mod link;
mod spdy;

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

pub use self::http::NoAnswer;
use ashore_report::ObjectKey;
pub use connection::{Broken, Client};
use link::{Link, OPENING};

use crate::{Cluster, Error};

/// A link that was lying idle may have died in silence, and another is quickly made.
const REUSING: Duration = Duration::from_secs(2);

/// Keeps links for the next connection, as HTTP clients do. The protocol has no flow control, and one slow
/// reader would hold up the rest, so a link takes the next only when its last connection looks finished.
pub struct Tunnels {
    cluster: Cluster,
    spare: Mutex<Vec<Link>>,
}

impl Tunnels {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, spare: Mutex::default() }
    }

    /// Makes a link ahead of its first connection.
    pub async fn prepare(&self, pod: &ObjectKey, port: u16) -> Result<(), Error> {
        self.keep(&Link::open(&self.cluster, pod, port).await?);
        Ok(())
    }

    /// Sends `first`, and then carries both ways until the connection ends.
    pub async fn carry(
        &self,
        pod: &ObjectKey,
        port: u16,
        client: &mut impl Client,
        mut first: Vec<u8>,
    ) -> Result<(), Broken> {
        if let Some(link) = self.take(pod, port) {
            match connection::carry(&link, REUSING, client, first, || self.keep(&link)).await {
                // The pod may have been replaced by one of the same name.
                Err(Broken { unseen: Some(unseen), .. }) => first = unseen,
                outcome => return outcome,
            }
            self.spare().retain(|link| !link.leads_to(pod, port));
        }
        match Link::open(&self.cluster, pod, port).await {
            Ok(link) => connection::carry(&link, OPENING, client, first, || self.keep(&link)).await,
            Err(error) => Err(Broken { cause: error.to_string(), unseen: Some(first) }),
        }
    }

    fn keep(&self, link: &Link) {
        self.spare().extend(link.takes_another().then(|| link.clone()));
    }

    fn take(&self, pod: &ObjectKey, port: u16) -> Option<Link> {
        let mut spare = self.spare();
        let latest = spare.iter().rposition(|link| link.leads_to(pod, port))?;
        Some(spare.remove(latest))
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Link>> {
        let mut spare = self.spare.lock();
        spare.retain(Link::takes_another);
        spare
    }
}
