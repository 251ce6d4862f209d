use ashore_cluster::{Resource, Selection};
use ashore_health::model::Json;
use ashore_report::{Code, Failure, text};
use serde_json::Value;

use crate::Session;

/// Whether a namespace is known to be absent. An account that may not read it can only be working in one that exists.
pub async fn is_absent(session: &Session, name: &str) -> Result<bool, Failure> {
    match session.cluster.get::<Value>(&Resource::namespaces(), &Resource::namespaces().key("", name)).await {
        Ok(found) => Ok(found.is_none()),
        Err(error) if error.has_code(403) => Ok(false),
        Err(error) => Err(error.failure(&format!("read namespace {name}"))),
    }
}

/// For a command that has found nothing, which would otherwise pass a slip of the finger for good news.
pub async fn must_exist(session: &Session, name: &str) -> Result<(), Failure> {
    if name.is_empty() || !is_absent(session, name).await? {
        return Ok(());
    }
    let guess = did_you_mean(session, name).await;
    Err(Failure::new(Code::NotFound, format!("there is no namespace {name}"), format!("check -n and --context{guess}")))
}

/// As [`text::did_you_mean`], among the cluster's namespaces.
pub async fn did_you_mean(session: &Session, name: &str) -> String {
    let others = session.cluster.list(&Resource::namespaces(), &Selection::default()).await.unwrap_or_default();
    text::did_you_mean(name, others.iter().map(Json::name))
}
