//! An autoscaler's minimum is a number of replicas that the deploy has asked for, like any other.

use ashore_report::{GroupKind, Health, ObjectKey};
use serde_json::Value;

use super::Subject;
use crate::{
    Assessment, Lookup, Stage, Target, View, WAIT_ANNOTATION, WorkloadKind,
    model::{Conditions, Json},
};

pub fn kind() -> GroupKind {
    GroupKind::new("autoscaling", "HorizontalPodAutoscaler")
}

/// The workload that an autoscaler scales.
pub fn target(key: &ObjectKey, scaler: &Value) -> ObjectKey {
    let reference = &scaler["spec"]["scaleTargetRef"];
    let api_version = reference["apiVersion"].as_str().unwrap_or("apps/v1");
    let kind = reference["kind"].as_str().unwrap_or("Deployment");
    GroupKind::from_api_version(api_version, kind).named(&key.namespace, reference["name"].text())
}

/// KEDA, which scales to zero, makes a HorizontalPodAutoscaler too.
pub(super) fn scales(view: &View, workload: &ObjectKey) -> bool {
    view.held(kind(), &workload.namespace).into_iter().any(|(key, scaler)| target(key, scaler) == *workload)
}

fn minimum(key: &ObjectKey, scaler: &Value) -> u64 {
    match key.kind.parts() {
        ("autoscaling", "HorizontalPodAutoscaler") => scaler["spec"]["minReplicas"].count(),
        // KEDA hands it on to a HorizontalPodAutoscaler of its own.
        ("keda.sh", "ScaledObject") if scaler["status"]["hpaName"].is_string() => {
            scaler["spec"]["minReplicaCount"].count()
        }
        _ => 0,
    }
}

/// Whether it is about to add replicas, whatever the load. A workload at zero is not autoscaled.
pub(super) fn is_below_its_minimum(key: &ObjectKey, scaler: &Value) -> bool {
    minimum(key, scaler) > scaler["status"]["currentReplicas"].count().max(1)
}

/// In a deploy, holds back an autoscaler that is otherwise done until its workload has reached its minimum.
pub(super) fn await_minimum(subject: Subject, own: Assessment) -> Assessment {
    let Subject { view, target: scaler, object, depth } = subject;
    let least = minimum(&scaler.key, object);
    let is_paused = object.condition("Paused").is_some_and(|paused| paused.is_true());
    if scaler.written.is_none() || own.stage != Stage::Done || least <= 1 || is_paused {
        return own;
    }
    let key = target(&scaler.key, object);
    let Lookup::Found(workload) = view.object(&key) else { return own };
    // A custom resource may keep its count anywhere.
    let Some(replicas @ 1..) = workload["spec"]["replicas"].as_u64() else { return own };
    let is_exempt = workload["metadata"]["annotations"][WAIT_ANNOTATION] == "false";
    if is_exempt || WorkloadKind::built_in(&key.kind).is_none() {
        return own;
    }
    if replicas < least {
        let blocked = object.condition("AbleToScale").filter(|able| able.is_false());
        let mut message = format!("has yet to scale {key} from {replicas} to its minimum of {least}");
        if let Some(condition) = blocked {
            message += &format!(" ({condition})");
        }
        return Assessment::underway(Health::Progressing, message);
    }
    if workload["status"]["availableReplicas"].count() >= least {
        return own;
    }
    let scaled = Target::new(key.clone(), workload["apiVersion"].text());
    let of_workload = super::assess(view, &scaled, depth);
    Assessment { message: format!("{key}: {}", of_workload.message), pods: None, awaits: Some(key), ..of_workload }
}
