use serde::Serialize;
use serde_json::Value;

/// One field that a plan adds, changes or removes. An empty path is the whole object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldChange {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// The field manager whose edit this change undoes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drifted_by: Option<String>,
}
