//! Finds out whether a pod takes connections on its own address, as those through a Service come.

use std::time::Duration;

use ashore_cluster::{Request, Resource, Tunnels};
use ashore_diagnosis::Dialled;
use ashore_report::ObjectKey;

use crate::Session;

/// Where a firewall keeps the API server from the pods, no answer comes.
const PATIENCE: Duration = Duration::from_millis(700);

pub async fn dial(session: &Session, pod: &ObjectKey, port: u16) -> Dialled {
    // As a TLS handshake, it is no request to a program that speaks plain HTTP.
    let path = format!("{}/https:{}:{port}/proxy/", Resource::pods().collection_path(&pod.namespace), pod.name);
    let error = match session.cluster.send(&Request::get(path).within(PATIENCE).once()).await {
        Ok(_) => return Dialled::Open,
        Err(error) => error,
    };
    let said = error.status().filter(|status| !status.is_permission()).map_or("", |status| &status.message);
    if !said.contains("connection refused") {
        let has_connected = ashore_syntax::says(said, &["tls", "https client", "eof", "reset by peer"]);
        return if has_connected { Dialled::Open } else { Dialled::Unknown };
    }
    let tunnels = Tunnels::new(session.cluster.clone());
    let is_on_localhost = tunnels.prepare(pod, port).await.is_ok() && tunnels.connects(pod, port).await;
    if is_on_localhost { Dialled::LocalhostOnly } else { Dialled::Refused }
}
