//! Finds out whether a pod takes connections on its own address, as those through a Service come.

use std::time::Duration;

use ashore_cluster::{Request, Resource, Tunnels};
use ashore_diagnosis::Dialled;
use ashore_report::ObjectKey;

use crate::Session;

/// Where a firewall keeps the API server from the pods, no answer comes.
const PATIENCE: Duration = Duration::from_millis(700);

/// A busy node may take this long to say that nothing listens.
const REFUSAL: Duration = Duration::from_secs(5);

pub async fn dial(session: &Session, pod: &ObjectKey, port: u16) -> Dialled {
    let first = at_its_own_address(session, pod, port).await;
    let tunnels = Tunnels::new(session.cluster.clone());
    if first != Dialled::Refused
        || tunnels.prepare(pod, port).await.is_err()
        || !tunnels.connects(pod, port, REFUSAL).await
    {
        return first;
    }
    // It may have begun to listen only just now.
    match at_its_own_address(session, pod, port).await {
        Dialled::Refused => Dialled::LocalhostOnly,
        second => second,
    }
}

async fn at_its_own_address(session: &Session, pod: &ObjectKey, port: u16) -> Dialled {
    // As a TLS handshake, it is no request to a program that speaks plain HTTP.
    let path = format!("{}/https:{}:{port}/proxy/", Resource::pods().collection_path(&pod.namespace), pod.name);
    let error = match session.cluster.send(&Request::get(path).within(PATIENCE).once()).await {
        Ok(_) => return Dialled::Open,
        Err(error) => error,
    };
    let said = error.status().filter(|status| !status.is_permission()).map_or("", |status| &status.message);
    if said.contains("connection refused") {
        Dialled::Refused
    } else if ashore_syntax::says(said, &["tls", "https client", "eof", "reset by peer"]) {
        Dialled::Open
    } else {
        Dialled::Unknown
    }
}
