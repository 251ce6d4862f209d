use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use http::Method;
use serde_json::Value;

use crate::{Resource, Selection};

const JSON: &str = "application/json";

/// How long to keep asking a server that has answered before: enough for it to restart.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub enum Patch {
    Apply,
    Merge,
    Json,
}

/// A request that can be sent more than once.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) accept: Cow<'static, str>,
    pub(crate) content_type: &'static str,
    pub(crate) body: Bytes,
    pub(crate) patience: Duration,
    pub(crate) is_retried: bool,
    /// The WebSocket protocol to switch to.
    pub(crate) upgrade: Option<&'static str>,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        let (accept, content_type) = ("application/json, */*".into(), JSON);
        Self {
            method: Method::GET,
            path: path.into(),
            accept,
            content_type,
            body: Bytes::new(),
            patience: PATIENCE,
            is_retried: true,
            upgrade: None,
        }
    }

    pub fn list(resource: &Resource, selection: &Selection) -> Self {
        Self::get(resource.collection_path(&selection.namespace))
            .query("labelSelector", &selection.labels)
            .query("fieldSelector", &selection.fields)
    }

    fn with_body(method: Method, path: String, body: &Value) -> Self {
        Self { method, body: body.to_string().into(), ..Self::get(path) }
    }

    pub fn post(path: String, body: &Value) -> Self {
        Self::with_body(Method::POST, path, body)
    }

    pub fn put(path: String, body: &Value) -> Self {
        Self::with_body(Method::PUT, path, body)
    }

    pub fn delete(path: String, options: &Value) -> Self {
        Self::with_body(Method::DELETE, path, options)
    }

    pub fn patch(path: String, patch: Patch, body: &Value) -> Self {
        let content_type = match patch {
            Patch::Apply => "application/apply-patch+yaml",
            Patch::Merge => "application/merge-patch+json",
            Patch::Json => "application/json-patch+json",
        };
        Self { content_type, body: yaml_safe_json(body).into(), method: Method::PATCH, ..Self::get(path) }
    }

    /// Adds a parameter, unless its value is empty.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.path.push(if self.path.contains('?') { '&' } else { '?' });
            self.path.extend([name, "="].into_iter().chain(form_urlencoded::byte_serialize(value.as_bytes())));
        }
        self
    }

    pub fn dry_run(self) -> Self {
        self.query("dryRun", "All")
    }

    /// Asks for a list with only each object's metadata.
    pub fn metadata_only(self) -> Self {
        Self {
            accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json".into(),
            ..self
        }
    }

    /// Asks for only the metadata of the one object in the answer.
    pub fn own_metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json".into(), ..self }
    }

    pub fn accepting(self, types: &str) -> Self {
        Self { accept: types.to_owned().into(), ..self }
    }

    /// Gives up after `patience`, retries included.
    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// For a caller that tries again by itself.
    pub fn once(self) -> Self {
        Self { is_retried: false, ..self }
    }
}

/// The server reads an apply patch as YAML, which refuses or folds some characters that JSON lets stand.
fn yaml_safe_json(body: &Value) -> String {
    let json = body.to_string();
    let unsafe_in_yaml =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(unsafe_in_yaml) {
        return json;
    }
    json.chars().map(|c| if unsafe_in_yaml(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
