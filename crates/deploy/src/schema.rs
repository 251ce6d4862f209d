use std::time::Duration;

use ashore_cluster::{Cluster, Request, Resource};
use ashore_health::model::Json;
use ashore_report::{FieldPath, Segment, text};
use serde_json::Value;

/// `; did you mean "readinessProbe"?` for a field that the kind does not have. It is only a hint, so it may come up empty.
pub(crate) async fn nearest_field(cluster: &Cluster, resource: &Resource, field: &FieldPath) -> Option<String> {
    let (Segment::Key(wrong), parents) = field.0.split_last()? else { return None };
    let request = Request::get(format!("/openapi/v3{}", resource.version_path())).within(Duration::from_secs(3));
    let document: Value = cluster.send(&request).await.ok()?.json().ok()?;
    let schemas = document["components"]["schemas"].as_object()?;
    let is_the_kind = |schema: &&Value| {
        schema["x-kubernetes-group-version-kind"].items().iter().any(|found| found["kind"] == resource.kind.kind)
    };
    let mut schema = schemas.values().find(is_the_kind)?;
    for segment in parents {
        schema = match segment {
            Segment::Key(key) => &schema["properties"][key],
            _ => &schema["items"],
        };
        if let Some(reference) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            schema = schemas.get(reference.rsplit('/').next()?)?;
        }
    }
    Some(text::did_you_mean(wrong, schema["properties"].as_object()?.keys().map(String::as_str)))
}
