//! Pods that the API server would not let a controller create.

use std::sync::LazyLock;

use ashore_report::{Code, Ends, FieldPath, Finding, ObjectKey, text};
use regex::Regex;
use serde_json::Value;

use super::{Workload, pattern, says};
use crate::{
    Depth, Lookup, View, WorkloadKind,
    model::{Conditions, Json, Quantity, kind},
    template_path,
};

static QUOTA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"exceeded quota: ([^,]+), requested: (\S+), used: (\S+), limited: (\S+)"));
static CONTAINER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\(containers? "([^"]+)""#));
static INVALID_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"is invalid: \[?(spec\.\S+):"));

/// Why `creator` could not make a pod, from its condition or, for the kinds that have none, its events.
pub(crate) fn diagnose(workload: &Workload, creator: &Value) -> Option<Finding> {
    let said = match ObjectKey::of(creator).and_then(|key| WorkloadKind::of(&key.kind)) {
        Some(kind) if kind.reports_refusals_as_events => {
            let writes = creator["metadata"]["managedFields"].items().iter();
            let changed = writes
                .filter(|entry| entry["fieldsV1"]["f:spec"].is_object())
                .filter_map(|entry| entry["time"].time())
                .max();
            let events = workload.view.events(&workload.key.namespace, creator.uid());
            // Within one second there is no telling which came last, and a controller that is refused soon says so again.
            let tries =
                events.into_iter().filter(|event| matches!(event.reason.as_str(), "FailedCreate" | "SuccessfulCreate"));
            let last = tries.max_by_key(|event| (event.time(), event.is_warning()))?;
            Some(last).filter(|last| last.is_warning() && last.time() >= changed)?.text().to_owned()
        }
        _ => creator.condition("ReplicaFailure").filter(|failure| failure.is_true())?.message,
    };
    explain(workload, &said)
}

/// The finding for a server's refusal of a pod made from the template of `object`, unless it has been cured.
pub fn refusal<'a>(view: &'a View<'a>, key: &'a ObjectKey, object: &'a Value, message: &str) -> Option<Finding> {
    explain(&Workload { view, key, object, depth: Depth::Causes }, message)
}

fn explain(workload: &Workload, said: &str) -> Option<Finding> {
    let key = workload.key;
    let finding = |code, field: &str, cause: String, fix: &str| {
        Finding::new(code, cause, fix).at(workload.field(&FieldPath::parse(field)))
    };
    // The controller tries again, and these pass by themselves.
    let is_passing = says(said, &["the object has been modified", "status unknown for quota"]);
    let found = if is_passing && !workload.is_thorough() {
        return None;
    } else if says(said, &["error looking up service account"]) {
        account_missing(workload, true)?
    } else if let Some(parts) = QUOTA.captures(said) {
        let (_, [quota, requested, used, limited]) = parts.extract();
        quota_exceeded(workload, quota, [requested, used, limited])?
    } else if says(said, &["failed quota"]) {
        let cause = format!("a quota requires requests or limits that the pods of {key} do not set");
        finding(Code::QuotaExceeded, "containers[0].resources", cause, "set those that the message above lists")
    } else if says(said, &["failed calling webhook"]) {
        let fix = "repair the webhook's Service and pods; until then the cluster admits no pod that it covers";
        finding(
            Code::WebhookUnavailable,
            "",
            format!("an admission webhook that must see the pods of {key} does not answer"),
            fix,
        )
    } else if says(said, &["violates podsecurity"]) {
        let field = CONTAINER.captures(said).map_or(String::new(), |found| container_field(workload, &found[1]));
        let cause = format!("the Pod Security level of namespace {} does not allow the pods of {key}", key.namespace);
        finding(
            Code::AdmissionDenied,
            &field,
            cause,
            "change what the message above lists, or relax the namespace's pod-security label",
        )
    } else if let Some(field) = INVALID_FIELD.captures(said).filter(|_| !says(said, &["denied"])) {
        let cause = format!("the template of {key} does not make a valid pod");
        finding(
            Code::InvalidManifest,
            &field[1]["spec.".len()..],
            cause,
            "correct the field that the message above names",
        )
    } else if says(said, &["security context constraint"]) {
        // The right to use one comes from a binding, which takes a moment to count.
        let cause = format!("no security context constraint that its account may use allows the pods of {key}");
        let fix = "change the pod to meet one named above, or let its ServiceAccount use one that fits";
        finding(Code::AdmissionDenied, "", cause, fix).ending(Ends::AfterGrace)
    } else if says(said, &["denied", "usage per", "ratio per"]) {
        finding(
            Code::AdmissionDenied,
            "",
            format!("a policy refuses the pods of {key}"),
            "change the pod to meet the policy named above",
        )
    } else {
        let field = ["priorityClass", "runtimeClass"].into_iter().find(|class| says(said, &[&class.to_lowercase()]));
        let field = field.map(|class| format!("{class}Name")).unwrap_or_default();
        finding(
            Code::PodNotCreated,
            &field,
            format!("the pods of {key} cannot be created"),
            "correct what the message above names",
        )
    };
    Some(found.quoting([said]))
}

fn pod_spec<'a>(workload: &Workload<'a>) -> &'a Value {
    template_path(&workload.key.kind).and_then(|path| path.key("spec").get(workload.object)).unwrap_or(&Value::Null)
}

fn container_field(workload: &Workload, name: &str) -> String {
    let is_init = pod_spec(workload)["initContainers"].items().iter().any(|container| container["name"] == name);
    format!("{}[name={name}].securityContext", if is_init { "initContainers" } else { "containers" })
}

/// A namespace gets its `default` account a moment after it is made, so that one is never blamed unseen.
pub(crate) fn account_missing(workload: &Workload, server_says_so: bool) -> Option<Finding> {
    let spec = pod_spec(workload);
    let name = [&spec["serviceAccountName"], &spec["serviceAccount"]]
        .into_iter()
        .find_map(|name| name.as_str().filter(|name| !name.is_empty()));
    let name = name.filter(|name| *name != "default")?;
    let (view, namespace) = (workload.view, &workload.key.namespace);
    match view.object(&kind::core("ServiceAccount").named(namespace, name)) {
        Lookup::Absent => {}
        Lookup::Unknown if server_says_so => {}
        _ => return None,
    }
    let guess = text::did_you_mean(name, view.names(kind::core("ServiceAccount"), namespace));
    let cause = format!("ServiceAccount {name} does not exist in namespace {namespace}, so no pod can be made");
    let finding = Finding::new(Code::MissingServiceAccount, cause, format!("create it, or correct the name{guess}"));
    Some(finding.at(workload.field(&FieldPath::parse("serviceAccountName"))))
}

fn quota_exceeded(workload: &Workload, name: &str, [requested, used, limited]: [&str; 3]) -> Option<Finding> {
    let quota = workload.view.object(&kind::core("ResourceQuota").named(&workload.key.namespace, name)).found();
    let still_over = |quota: &Value| {
        requested.split(',').filter_map(|pair| pair.split_once('=')).any(|(resource, amount)| {
            let [used, hard] = ["used", "hard"].map(|field| Quantity::from(&quota["status"][field][resource]).amount());
            !quota["status"]["hard"][resource].is_null()
                && Quantity::exceeds(used + Quantity(amount.into()).amount(), hard)
        })
    };
    let cause = format!("quota {name} has no room for another pod of {}", workload.key);
    let fix = format!(
        "a pod needs {requested}, and {used} of {limited} is in use; raise the quota, or lower the requests, limits or replicas"
    );
    let field = if requested.starts_with("pods=") {
        FieldPath::parse("spec.replicas")
    } else {
        workload.field(&FieldPath::parse("containers[0].resources"))
    };
    quota.is_none_or(still_over).then(|| Finding::new(Code::QuotaExceeded, cause, fix).at(field))
}
