//! The dry run of an object whose managed fields have to be rewritten before it is applied.

use std::collections::BTreeSet;

use ashore_cluster::{Error, Patch, Request};
use serde_json::{Value, json};

use super::Checker;
use crate::{diff, ownership};

impl Checker<'_> {
    /// A dry run cannot change managed fields first, so the result is worked out here and the server checks and defaults that.
    pub(super) async fn dry_run_handover(
        &mut self,
        live: &Value,
        applied: Option<Value>,
        managed: &[Value],
    ) -> Result<Value, Error> {
        let body = self.body(Some(live));
        let mut next = applied.clone().unwrap_or_else(|| {
            let mut merged = live.clone();
            diff::overlay(&mut merged, &body);
            merged
        });
        ownership::remove_dropped(&mut next, &body, managed, self.step.object.manager());
        // Many kinds refuse an update with no resourceVersion, and the one that was read may be stale by now.
        let mut operations = replacements("/metadata", &live["metadata"], &next["metadata"], &["resourceVersion"]);
        operations.extend(replacements("", live, &next, &["metadata", "status"]));
        let request = Request::patch(self.step.object.path(), Patch::Json, &operations.into())
            .query("fieldManager", self.step.object.manager().name())
            .query("fieldValidation", if self.step.object.is_lenient { "" } else { "Strict" })
            .dry_run();
        let mut answer: Value = self.context.session.cluster.send(&request).await?.json()?;
        if let (Some(metadata), Some(applied)) = (answer.get_mut("metadata").and_then(Value::as_object_mut), applied) {
            metadata.insert("managedFields".into(), applied["metadata"]["managedFields"].clone());
        }
        Ok(answer)
    }
}

/// The JSON patch that gives the map at `path` the fields of `next`.
fn replacements(path: &str, live: &Value, next: &Value, untouched: &[&str]) -> Vec<Value> {
    let names: BTreeSet<_> = live.as_object().into_iter().chain(next.as_object()).flat_map(|map| map.keys()).collect();
    let operation = |name: &String| {
        let path = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
        match next.get(name) {
            Some(value) => json!({"op": "add", "path": path, "value": value}),
            None => json!({"op": "remove", "path": path}),
        }
    };
    names.into_iter().filter(|name| !untouched.contains(&name.as_str())).map(operation).collect()
}
