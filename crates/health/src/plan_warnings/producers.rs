//! What is absent now, and may well be made by another object of the deploy.

use ashore_report::ObjectKey;
use serde_json::Value;

use crate::{
    Reference, View, WorkloadKind, is_custom,
    model::{Json, Labels},
    pod_spec,
};

/// A Job's command names its kind and its name, as `kubectl create secret generic tls` and `--secret-name=tls` do.
pub(super) fn a_job_makes(view: &View, namespace: &str, wanted: &Reference) -> bool {
    let needs_it = |key: &ObjectKey, job: &Value| {
        let is_it = |own: &Reference| own.key(&key.namespace) == wanted.key(namespace);
        pod_spec(key, job).is_some_and(|spec| crate::references(&spec).iter().any(is_it))
    };
    let names_it = |container: &Value| {
        let parts = container["command"].items().iter().chain(container["args"].items());
        let line = parts.map(Json::text).collect::<Vec<_>>().join(" ").to_lowercase();
        let mut words = line.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter));
        line.contains(&wanted.kind.to_lowercase()) && words.any(|word| word == wanted.name)
    };
    beside(view, namespace).filter(|(key, job)| key.is("batch", "Job") && !needs_it(key, job)).any(|(_, job)| {
        let spec = &job["spec"]["template"]["spec"];
        spec["initContainers"].items().iter().chain(spec["containers"].items()).any(names_it)
    })
}

/// Operators label their pods with the name of the custom resource. A label that a workload has is explained by that.
/// A Rollout counts as an operator's resource, since its controller adds labels to those of its template.
pub(super) fn an_operator_makes_pods(view: &View, namespace: &str, selector: &Labels) -> bool {
    let is_on_a_workload = |label: &str, value: &str| {
        let mut templates = beside(view, namespace)
            .filter_map(|(key, object)| WorkloadKind::built_in(&key.kind)?.template_path().get(object));
        templates.any(|template| template["metadata"]["labels"][label] == value)
    };
    selector.iter().any(|(label, value)| {
        beside(view, namespace).any(|(key, _)| key.name == *value && is_custom(&key.kind))
            && !is_on_a_workload(label, value)
    })
}

fn beside<'a>(view: &'a View, namespace: &'a str) -> impl Iterator<Item = (&'a ObjectKey, &'a Value)> {
    view.snapshot.objects.iter().filter(move |(key, _)| key.namespace == namespace)
}
