//! Flux's Kustomizations and HelmReleases.

mod envsubst;
pub(crate) mod helm_release;
pub(crate) mod kustomization;
pub(crate) mod source;

use ashore_manifest::Manifest;
use ashore_report::ObjectKey;
use ashore_syntax::Json;
use serde_json::Value;

use crate::known::key_of_data;

/// The ConfigMaps and Secrets of its variables or its values.
pub(crate) fn data_references(definition: &Manifest) -> Vec<ObjectKey> {
    let spec = &definition.body["spec"];
    let all = spec["postBuild"]["substituteFrom"].items().iter().chain(spec["valuesFrom"].items());
    all.map(|reference| key_of_data(reference, &definition.key.namespace)).collect()
}

/// The apps that it waits for, which are of its own kind.
pub(crate) fn dependencies(key: &ObjectKey, app: &Value) -> Vec<ObjectKey> {
    let named = |own: &Value| key.kind.named(own["namespace"].as_str().unwrap_or(&key.namespace), own["name"].text());
    app["spec"]["dependsOn"].items().iter().map(named).collect()
}
