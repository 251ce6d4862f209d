use ashore_report::{GroupKind, ObjectKey};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Json, Labels};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: u64,
    pub labels: Labels,
    pub owner_references: Box<[Owner]>,
    pub finalizers: Vec<String>,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
}

impl Meta {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller).or(self.owner_references.first())
    }

    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub controller: bool,
    pub uid: String,
}

impl Owner {
    pub fn key(&self, namespace: &str) -> ObjectKey {
        GroupKind::from_api_version(&self.api_version, &self.kind).named(namespace, &self.name)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Value")]
pub struct Condition {
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub since: Option<Timestamp>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }
}

impl From<&Value> for Condition {
    fn from(condition: &Value) -> Self {
        let text = |field: &str| condition[field].text().to_owned();
        let since = condition["lastTransitionTime"].time();
        Self { kind: text("type"), status: text("status"), reason: text("reason"), message: text("message"), since }
    }
}

impl From<Value> for Condition {
    fn from(condition: Value) -> Self {
        Self::from(&condition)
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "condition {}={}", self.kind, self.status)?;
        [&self.reason, &self.message]
            .into_iter()
            .filter(|text| !text.is_empty())
            .try_for_each(|text| write!(f, ": {text}"))
    }
}

pub trait Conditions {
    fn condition(&self, kind: &str) -> Option<Condition>;
}

impl Conditions for Value {
    fn condition(&self, kind: &str) -> Option<Condition> {
        self["status"]["conditions"].items().iter().find(|condition| condition["type"] == kind).map(Condition::from)
    }
}
