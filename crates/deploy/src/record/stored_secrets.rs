//! What was secret in the deploys of a namespace, for a command that quotes its objects or their logs.

use std::collections::BTreeSet;

use ashore_cluster::{Request, Resource, Selection};
use ashore_health::{WORKLOADS, model::kind};
use ashore_observe::Session;
use ashore_report::GroupKind;
use futures::future::join_all;
use serde_json::Value;

use super::Secrets;
use crate::{AppId, app::NAMESPACE_LABEL};

/// Has the reporter mask the secrets of each app that has objects in `namespace`. An empty one stands for all.
pub async fn register_stored_secrets(session: &Session, namespace: &str) {
    let of_other_homes = async {
        let homes = other_homes(session, namespace).await;
        join_all(homes.iter().map(|home| of_apps(session, home))).await;
    };
    tokio::join!(of_apps(session, namespace), of_other_homes);
}

async fn of_apps(session: &Session, namespace: &str) {
    for (secrets, head) in Secrets::heads(&session.cluster, namespace).await.unwrap_or_default() {
        if let Ok((record, ..)) = secrets.open(&head).await {
            session.reporter.register_stored_secrets(record.secrets());
        }
    }
}

/// The namespaces of the apps that have their records elsewhere, and workloads or ConfigMaps here.
async fn other_homes(session: &Session, namespace: &str) -> BTreeSet<String> {
    if namespace.is_empty() {
        return BTreeSet::new();
    }
    let selection =
        Selection::namespace(namespace).labelled(format!("{NAMESPACE_LABEL},{NAMESPACE_LABEL}!={namespace}"));
    let kinds = WORKLOADS.map(|(group, kind)| GroupKind::new(group, kind)).into_iter().chain([kind::core("ConfigMap")]);
    let list = async |resource: Resource| {
        let (request, mut objects) = (Request::list(&resource, &selection).metadata_only(), Vec::<Value>::new());
        // What cannot be listed cannot be shown either.
        let _ = session.cluster.each_page(request, |page| objects.extend(page)).await;
        objects
    };
    let objects = join_all(kinds.filter_map(|kind| Resource::built_in(&kind)).map(list)).await.concat();
    objects.iter().filter_map(AppId::of).map(|app| app.namespace).collect()
}
