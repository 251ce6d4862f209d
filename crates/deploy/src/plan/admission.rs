//! Whether admission would take the pods that a plan is about to make.

use ashore_cluster::{CONCURRENCY, Request, Resource};
use ashore_health::{PodOwnership, Snapshot, View, WorkloadKind, is_custom, model::Json, pods_wanted, template_path};
use ashore_report::{Action, Code, FieldPath, Finding, GroupKind};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::step::{Step, StepState};
use crate::{Preflight, context::Context};

/// The kinds that must exist before a pod is admitted, each with the field of the pod that names one.
const NEEDED_TO_ADMIT: [(&str, &str); 3] = [
    ("ServiceAccount", "serviceAccountName"),
    ("PriorityClass", "priorityClassName"),
    ("RuntimeClass", "runtimeClassName"),
];

/// Whether the pods of `step` are admitted only once `other` exists.
pub(crate) fn has_pods_that_need(step: &Step, other: &ashore_report::ObjectKey) -> bool {
    let template = template_path(&step.key().kind).and_then(|path| path.get(step.object.body()));
    let names_it = |template: &Value| {
        NEEDED_TO_ADMIT.iter().any(|(kind, field)| other.kind.kind == *kind && template["spec"][field] == other.name)
    };
    template.is_some_and(names_it)
}

/// Dry-runs a pod from each template that is about to make some. Only a refusal by admission counts here:
/// anything else, the deploy itself or a moment's wait may cure.
pub(super) async fn refused_pods(
    context: &Context<'_>,
    steps: &mut [Step],
    unwritten: &[ashore_report::ObjectKey],
) -> Vec<Finding> {
    let Context { session, options, .. } = context;
    let is_pending = |step: &Step| step.is_to_be_written();
    // OpenShift, and any policy that asks the authorizer, admits a pod by what its account is bound to.
    let sets_policy = |kind: &GroupKind| {
        matches!(
            kind.parts(),
            ("", "Namespace" | "LimitRange") | ("admissionregistration.k8s.io" | "rbac.authorization.k8s.io", _)
        ) || is_custom(kind)
    };
    let skips = options.preflight == Preflight::Skip
        || context.engine.is_rollback()
        || options.policy.tolerate.contains(&Code::AdmissionDenied);
    if skips {
        return Vec::new();
    }
    let own = steps.iter().filter(|step| is_pending(step)).map(Step::key);
    let pending: Vec<_> = own.chain(unwritten).cloned().collect();
    let policy_may_change = pending.iter().any(|key| sets_policy(&key.kind));
    let makes_pods = |step: &&mut Step| {
        let is_new = step.rolls || matches!(step.state, StepState::Due(Action::Created));
        is_new && !step.pod_checked && !step.key().is("", "Pod") && pods_wanted(step.key(), step.object.body()) > 0
    };
    let check = async |step: &mut Step| {
        step.pod_checked = true;
        let (key, body) = (step.key(), step.object.body());
        let mut pod = pod_from(step)?;
        let mut is_altered = policy_may_change;
        for (kind, field) in NEEDED_TO_ADMIT {
            if pending.iter().any(|other| other.kind.kind == kind && pod["spec"][field] == other.name) {
                is_altered |= FieldPath::parse("spec").key(field).remove(&mut pod).is_some();
            }
        }
        let error = session
            .cluster
            .send(&Request::post(Resource::pods().collection_path(&key.namespace), &pod).dry_run())
            .await
            .err()?;
        let said = &error.status().filter(|status| !status.is_permission())?.message;
        let relabelled = pending.iter().any(|other| other.is("", "Namespace") && other.name == key.namespace);
        let is_certain = if said.contains("violates PodSecurity") { !relabelled } else { !is_altered };
        let snapshot = Snapshot::default();
        let finding =
            ashore_health::refusal(&View::new(&snapshot, &session.rules, session.cluster.now()), key, body, said)?;
        (finding.code == Code::AdmissionDenied && is_certain).then(|| step.object.manifest.locate(finding))
    };
    let refusals: Vec<_> =
        stream::iter(steps.iter_mut().filter(makes_pods).map(check)).buffer_unordered(CONCURRENCY).collect().await;
    refusals.into_iter().flatten().collect()
}

/// A pod as its controller would make it. Policies that forbid pods without an owner look at the owner's kind.
fn pod_from(step: &Step) -> Option<Value> {
    let (key, body) = (step.key(), step.object.body());
    let template = template_path(&key.kind)?.get(body)?;
    let (api_version, kind) = match WorkloadKind::of(&key.kind)?.ownership {
        PodOwnership::ThroughReplicaSets => ("apps/v1", "ReplicaSet"),
        PodOwnership::ThroughJobs => ("batch/v1", "Job"),
        PodOwnership::Direct | PodOwnership::IsThePod => {
            (step.object.resource.api_version.as_str(), key.kind.kind.as_str())
        }
    };
    let mut spec = template["spec"].as_object()?.clone();
    let claims = body["spec"]["volumeClaimTemplates"].items().iter();
    let claims =
        claims.map(|claim| json!({"name": claim.name(), "persistentVolumeClaim": {"claimName": claim.name()}}));
    spec.insert("volumes".into(), template["spec"]["volumes"].items().iter().cloned().chain(claims).collect());
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": key.name, "controller": true, "uid": "00000000-0000-0000-0000-000000000000"});
    let metadata = json!({
        "generateName": format!("{}-", key.name),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
        "ownerReferences": [owner],
    });
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}
