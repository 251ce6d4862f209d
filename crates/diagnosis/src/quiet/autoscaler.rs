use std::time::Duration;

use ashore_health::{
    Lookup, View,
    kinds::autoscaler::{kind, target},
    model::{Conditions, Json, PodSpec, since},
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use serde_json::Value;

use crate::Case;

/// New pods have no metrics for a while.
const WARM_UP: Duration = Duration::from_secs(180);

pub(super) fn check(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    for (key, scaler) in view.held(kind(), namespace) {
        if let Some(finding) = cannot_work(view, key, scaler).or_else(|| says_it_cannot(view, key, scaler)) {
            case.report(finding, &[key, &target(key, scaler)]);
        }
    }
}

fn stuck(key: &ObjectKey, field: &str, why: &str, fix: String) -> Finding {
    Finding::new(Code::AutoscalerStuck, format!("{key} {why}"), fix).on(key).at(FieldPath::parse(field))
}

/// What its spec alone shows.
pub(crate) fn cannot_work(view: &View, key: &ObjectKey, scaler: &Value) -> Option<Finding> {
    let scaled = target(key, scaler);
    let workload = match view.object(&scaled) {
        Lookup::Found(workload) if workload["spec"]["replicas"] != 0 => workload,
        Lookup::Absent => {
            let guess = text::did_you_mean(&scaled.name, view.names(scaled.kind.clone(), &key.namespace));
            let why = format!("scales {scaled}, which does not exist");
            return Some(stuck(key, "spec.scaleTargetRef", &why, format!("correct scaleTargetRef{guess}")));
        }
        _ => return None,
    };
    let autoscalers = view.held(kind(), &key.namespace);
    if let Some((other, _)) = autoscalers.iter().find(|(other, own)| *other < key && target(other, own) == scaled) {
        let why = format!("and {other} both scale {scaled}, so neither does");
        return Some(stuck(key, "spec.scaleTargetRef", &why, "keep one, with the metrics of both".into()));
    }
    let spec: PodSpec = workload["spec"]["template"]["spec"].typed();
    let metrics =
        scaler["spec"]["metrics"].items().iter().flat_map(|metric| [&metric["resource"], &metric["containerResource"]]);
    let shares = metrics.filter(|metric| metric["target"]["type"] == "Utilization");
    let shares = shares.map(|metric| (metric["name"].text(), metric["container"].as_str()));
    let by_default = scaler["spec"]["metrics"].is_null().then_some(("cpu", None));
    shares.chain(by_default).filter(|_| spec.resources.is_none()).find_map(|(resource, only)| {
        let lacks = |container: &&ashore_health::model::Container| {
            only.is_none_or(|name| name == container.name) && !container.requests().contains_key(resource)
        };
        let container = spec.servers().find(lacks)?;
        let ranges = view.held(ashore_health::model::kind::core("LimitRange"), &key.namespace);
        let mut limits = ranges.iter().flat_map(|(_, range)| range["spec"]["limits"].items());
        let has_a_default =
            limits.any(|limit| ["default", "defaultRequest"].iter().any(|map| !limit[map][resource].is_null()));
        let why = format!(
            "scales by a share of the {resource} request, and container {} of {scaled} has none",
            container.name
        );
        (!has_a_default)
            .then(|| stuck(key, "spec.metrics", &why, format!("set resources.requests.{resource} on that container")))
    })
}

fn says_it_cannot(view: &View, key: &ObjectKey, scaler: &Value) -> Option<Finding> {
    let scaled = target(key, scaler);
    if view.object(&scaled).found().is_some_and(|workload| workload["spec"]["replicas"] == 0) {
        return None;
    }
    let failing = ["AbleToScale", "ScalingActive"]
        .iter()
        .filter_map(|kind| scaler.condition(kind))
        .find(|found| found.is_false());
    if let Some(condition) = failing.filter(|condition| condition.reason != "ScalingDisabled") {
        let is_unserved = ashore_syntax::says(
            &condition.message,
            &[
                "could not find the requested resource",
                "unable to handle the request",
                "no custom metrics api",
                "no known available metric versions",
            ],
        );
        let (why, fix) = match is_unserved {
            true => (
                "cannot scale: the metrics API does not answer",
                "install or repair metrics-server, or the adapter of this metric",
            ),
            false => ("cannot scale", "correct what its condition reports"),
        };
        let is_lasting =
            is_unserved || !condition.reason.contains("Metric") || since(condition.since, view.now) >= WARM_UP;
        return is_lasting.then(|| stuck(key, "spec.metrics", why, fix.into()).quoting([condition.to_string()]));
    }
    let limited = scaler
        .condition("ScalingLimited")
        .filter(|limited| limited.is_true() && limited.reason == "TooManyReplicas")?;
    let why = format!("needs more pods of {scaled} than its maxReplicas of {}", scaler["spec"]["maxReplicas"]);
    Some(
        stuck(key, "spec.maxReplicas", &why, "raise maxReplicas, or find why the load is high".into())
            .quoting([limited.to_string()]),
    )
}
