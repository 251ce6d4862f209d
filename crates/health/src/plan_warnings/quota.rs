use ashore_report::{Code, Finding, ObjectKey};
use serde_json::Value;

use crate::{
    View,
    model::{Amounts, Json, Quantity, kind},
    pod_spec, pods_wanted,
};

/// A workload as it is now, if it exists, and as it would be.
pub struct Resize<'a> {
    pub key: &'a ObjectKey,
    pub before: Option<&'a Value>,
    pub after: &'a Value,
}

/// The quotas that would be over their cap once every rollout had finished, each blamed on the workload that grows most.
pub fn quota_warnings(view: &View, namespace: &str, workloads: &[Resize]) -> Vec<Finding> {
    let growth: Vec<_> = workloads
        .iter()
        .map(|workload| (workload.key, usage(workload.key, Some(workload.after)), usage(workload.key, workload.before)))
        .collect();
    if growth.iter().all(|(_, after, before)| after == before) {
        return Vec::new();
    }
    // A scoped quota counts only some pods.
    let quotas = view.all(kind::core("ResourceQuota"), namespace).unwrap_or_default();
    let unscoped = quotas
        .into_iter()
        .filter(|quota| quota["spec"]["scopes"].is_null() && quota["spec"]["scopeSelector"].is_null());
    let over = |quota: &Value| {
        quota["spec"]["hard"].as_object()?.iter().find_map(|(resource, hard)| {
            let counted = if matches!(resource.as_str(), "cpu" | "memory") {
                format!("requests.{resource}")
            } else {
                resource.replace("count/", "")
            };
            let amount = |amounts: &Amounts| amounts.get(&counted).copied().unwrap_or_default();
            let each = || growth.iter().map(|(key, after, before)| (*key, amount(after) - amount(before)));
            let (more, used) = (
                each().map(|(_, more)| more).sum::<f64>(),
                Quantity::from(&quota["status"]["used"][resource]).amount(),
            );
            let hard = Quantity::from(hard);
            let (key, _) = each()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .filter(|_| more > 0.0 && Quantity::exceeds(used + more, hard.amount()))?;
            let show = |amount| Quantity::show(resource, amount);
            let cause = format!("quota {} has no room for the pods of {key}", quota.name());
            let fix = format!(
                "the deploy adds {} {resource}, and {} of {} is in use; raise the quota, or lower the requests, limits or replicas",
                show(more),
                show(used),
                hard.0
            );
            Some(
                Finding::new(Code::QuotaExceeded, cause, fix)
                    .on(key)
                    .at(ashore_report::FieldPath::parse("spec.replicas")),
            )
        })
    };
    unscoped.filter_map(over).collect()
}

/// What the pods of a workload count for, under the names that quotas use.
fn usage(key: &ObjectKey, object: Option<&Value>) -> Amounts {
    let Some((object, spec)) = object.and_then(|object| Some((object, pod_spec(key, object)?))) else {
        return Amounts::new();
    };
    let pods = if key.is("batch", "CronJob") { 0.0 } else { pods_wanted(key, object) as f64 };
    let named = |prefix: &'static str, amounts: Amounts| {
        amounts.into_iter().map(move |(name, amount)| (format!("{prefix}.{name}"), amount))
    };
    let each = named("requests", spec.requests()).chain(named("limits", spec.limits()));
    each.chain([("pods".into(), 1.0)])
        .map(|(name, amount)| (name, amount * pods))
        .filter(|(_, amount)| *amount > 0.0)
        .collect()
}
