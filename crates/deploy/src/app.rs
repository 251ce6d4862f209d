use std::{fmt, time::Duration};

use ashore_cluster::{Request, Resource};
use ashore_health::model::Json;
use ashore_observe::Session;
use ashore_report::{Action, Event, Failure, ObjectReport};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const NAME_LABEL: &str = "ashore.dev/app";
pub(crate) const NAMESPACE_LABEL: &str = "ashore.dev/app-namespace";
pub(crate) const PREVIEW_LABEL: &str = "ashore.dev/preview";
pub(crate) const EXPIRES_ANNOTATION: &str = "ashore.dev/expires";

/// An app that is deployed as a preview.
#[derive(Clone)]
pub struct PreviewApp {
    pub name: String,
    pub namespace: String,
    pub lifetime: Duration,
}

/// An app: its name, and the namespace that holds its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppId {
    pub name: String,
    pub namespace: String,
}

impl AppId {
    /// The name goes into labels and into the names of the record's Secrets.
    pub fn check_name(name: &str) -> Result<String, &'static str> {
        let plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        let valid = plain && (1..=63).contains(&name.len()) && !name.starts_with('-') && !name.ends_with('-');
        if valid { Ok(name.into()) } else { Err("use up to 63 lower-case letters, digits and inner dashes") }
    }

    /// The app that `object` says it belongs to.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let labels = &object["metadata"]["labels"];
        Some(Self { name: labels[NAME_LABEL].as_str()?.into(), namespace: labels[NAMESPACE_LABEL].text().into() })
    }

    /// Selects its objects.
    pub fn selector(&self) -> String {
        format!("{NAME_LABEL}={},{NAMESPACE_LABEL}={}", self.name, self.namespace)
    }

    /// The name of the record's first Secret, and of the lock.
    pub(crate) fn object_name(&self) -> String {
        format!("ashore.{}", self.name)
    }
}

impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "app {} in namespace {}", self.name, self.namespace)
    }
}

/// Makes a namespace that no manifest declares. No record lists it, and so it is never pruned.
pub(crate) async fn create_namespace(
    session: &Session,
    name: &str,
    preview: Option<&PreviewApp>,
) -> Result<(), Failure> {
    let mut body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    if let Some(preview) = preview.filter(|preview| preview.namespace == name) {
        let expires = session.cluster.now().checked_add(preview.lifetime).unwrap_or(jiff::Timestamp::MAX);
        body["metadata"]["labels"] = json!({NAME_LABEL: preview.name, NAMESPACE_LABEL: name, PREVIEW_LABEL: "true"});
        body["metadata"]["annotations"] = json!({EXPIRES_ANNOTATION: format!("{expires:.0}")});
    }
    match session.cluster.send(&Request::post(Resource::namespaces().collection_path(""), &body)).await {
        Ok(_) => {
            let report = ObjectReport::new(&Resource::namespaces().key("", name), "v1");
            session.reporter.emit(Event::Acted(ObjectReport {
                action: Some(Action::Created),
                health: ashore_report::Health::Neutral,
                ..report
            }));
            Ok(())
        }
        Err(error) if error.has_code(409) => Ok(()),
        Err(error) => Err(error.failure(&format!("create namespace {name}"))),
    }
}
