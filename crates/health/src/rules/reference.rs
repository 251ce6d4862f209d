//! A Secret or ConfigMap that a pod reads, or a key of one, is missing.

use ashore_report::{Code, FieldPath, Finding, text};
use serde_json::Value;

use super::{ContainerCase, PodCase, Workload, says};
use crate::{
    Lookup,
    model::kind,
    references::{Reference, User, references},
};

/// Whether the kubelet's message is that an object or a key is missing.
pub(super) fn is_about_a_reference(message: &str) -> bool {
    says(message, &["couldn't find key", "references non-existent"])
        || (says(message, &["secret \"", "secrets \"", "configmap \"", "configmaps \""])
            && message.contains("\" not found"))
}

pub(super) fn variable_source_missing(container: &ContainerCase) -> Option<Finding> {
    let said = container.waiting(&["CreateContainerConfigError"]).filter(|said| is_about_a_reference(said))?;
    let all = references(&container.case.pod.spec);
    let mut own = all.iter().filter(|reference| reference.user == User::Container(&container.spec.name));
    Some(own.find_map(|reference| check(container.case.workload, reference, said))?.quoting([said]))
}

pub(super) fn volume_source_missing(case: &PodCase) -> Option<Finding> {
    if !case.is_being_set_up() {
        return None;
    }
    let all = references(&case.pod.spec);
    let mut complaints =
        case.events().filter(|event| event.reason == "FailedMount" && is_about_a_reference(&event.message));
    let mounted = || all.iter().filter(|reference| matches!(reference.user, User::Volume(_)));
    let by_event = complaints.find_map(|event| {
        let named = |reference: &&Reference| matches!(reference.user, User::Volume(name) if event.message.contains(&format!("volume \"{name}\"")));
        Some(mounted().filter(named).find_map(|reference| check(case.workload, reference, &event.message))?.quoting([event.to_string()]))
    });
    // Events expire, or may not be readable. The objects themselves tell as much.
    by_event.or_else(|| {
        (case.age().as_secs() >= 5).then(|| mounted().find_map(|reference| check(case.workload, reference, "")))?
    })
}

/// What is missing for `reference`. The cluster decides where it can be read, so a cure is seen at once; else the kubelet's word.
pub(crate) fn check(workload: &Workload, reference: &Reference, kubelet_said: &str) -> Option<Finding> {
    if reference.optional {
        return None;
    }
    let (Reference { kind, name, .. }, namespace) = (reference, &workload.key.namespace);
    let missing_key = |(key, field): &(&str, FieldPath), fix: String| {
        (Finding::new(Code::MissingKey, format!("{kind} {name} has no key \"{key}\""), fix), field.clone())
    };
    let (finding, field) = match workload.view.object(&reference.key(namespace)) {
        Lookup::Found(object) => {
            let maps = ["data", "binaryData", "stringData"].map(|map| object[map].as_object());
            let present: Vec<_> = maps.into_iter().flatten().flat_map(|map| map.keys()).map(String::as_str).collect();
            let missing = reference.keys.iter().find(|(key, _)| !present.contains(key))?;
            let guess = text::did_you_mean(missing.0, present.iter().copied());
            missing_key(
                missing,
                format!("add the key, or use one that the {kind} has: {}{guess}", text::list(&present)),
            )
        }
        Lookup::Unknown if !says(kubelet_said, &[&format!("{} \"{name}\" not found", kind.to_lowercase())]) => {
            let named = |key| {
                kubelet_said.contains(&format!("key {key} in {kind} {namespace}/{name}"))
                    || kubelet_said.trim_end_matches(']').ends_with(&format!("key: {key}"))
            };
            missing_key(
                reference.keys.iter().find(|(key, _)| named(key))?,
                format!("add the key to the {kind}, or correct its name"),
            )
        }
        Lookup::Absent | Lookup::Unknown => {
            let code = if *kind == "Secret" { Code::MissingSecret } else { Code::MissingConfigMap };
            let guess = text::did_you_mean(name, workload.view.names(kind::core(kind), namespace));
            let cause = format!("{kind} {name} does not exist in namespace {namespace}");
            let fix = if is_an_early_hook(workload.object) {
                format!(
                    "this hook runs before the app's other objects are written, so make the {kind} a hook that runs \
                     earlier still, or correct the name{guess}"
                )
            } else {
                format!("create it, add it to the deploy, or correct the name{guess}")
            };
            (Finding::new(code, cause, fix), reference.name_field.clone())
        }
    };
    let container = if let User::Container(name) = reference.user { Some(name.to_owned()) } else { None };
    Some(Finding { container, ..finding.at(workload.field(&field)) })
}

fn is_an_early_hook(object: &Value) -> bool {
    let events = crate::gitops::hook_events(object).unwrap_or_default();
    ["PreSync", "pre-install", "pre-upgrade"].iter().any(|event| events.contains(event))
}
