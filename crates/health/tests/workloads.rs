//! The table of workload kinds.
#![cfg(test)]

use ashore_health::{
    Depth, HealthRules, PodOwnership, Restart, Snapshot, Stage, Target, View, WORKLOADS, WorkloadKind, Written, assess,
    is_custom, pod_spec, pods_wanted, references, template_path, top_level,
};
use ashore_report::{GroupKind, ObjectKey};
use jiff::Timestamp;
use serde_json::{Value, json};

fn kinds(holds: impl Fn(&WorkloadKind) -> bool) -> String {
    WorkloadKind::all().filter(|workload| holds(workload)).map(|workload| workload.kind).collect::<Vec<_>>().join(" ")
}

fn row(kind: &str) -> &'static WorkloadKind {
    WorkloadKind::all().find(|workload| workload.kind == kind).unwrap()
}

fn object(kind: &str, spec: Value) -> (ObjectKey, Value) {
    let metadata = json!({"name": "web", "namespace": "shop", "uid": kind, "generation": 1});
    let object = json!({"apiVersion": row(kind).api_version(), "kind": kind, "metadata": metadata, "spec": spec});
    (ObjectKey::of(&object).unwrap(), object)
}

fn template(image: &str) -> Value {
    json!({"spec": {"containers": [{"name": "app", "image": image, "envFrom": [{"secretRef": {"name": "db"}}]}]}})
}

#[test]
fn each_trait_has_its_kinds() {
    assert_eq!(kinds(|it| it.rolls_pods), "Deployment StatefulSet DaemonSet Rollout");
    assert_eq!(kinds(|it| it.has_replicas), "Deployment ReplicaSet StatefulSet ReplicationController Rollout");
    assert_eq!(kinds(|it| it.runs_to_completion), "Job CronJob");
    assert_eq!(kinds(|it| it.ownership == PodOwnership::ThroughReplicaSets), "Deployment Rollout");
    assert_eq!(kinds(|it| it.ownership == PodOwnership::ThroughJobs), "CronJob");
    assert_eq!(kinds(|it| it.restart == Some(Restart::TemplateAnnotation)), "Deployment StatefulSet DaemonSet");
    assert_eq!(kinds(|it| it.restart == Some(Restart::RestartAt)), "Rollout");
    assert_eq!(kinds(|it| !it.is_built_in()), "Rollout");
    assert_eq!(kinds(|it| is_custom(&it.group_kind())), "Rollout");
    assert_eq!(WORKLOADS.map(|(_, kind)| kind).join(" "), "Deployment ReplicaSet StatefulSet DaemonSet Job CronJob");
}

#[test]
fn a_kind_is_known_by_its_group_too() {
    assert!(template_path(&GroupKind::new("apps.kruise.io", "StatefulSet")).is_none());
    assert!(template_path(&GroupKind::new("rollouts.kruise.io", "Rollout")).is_none());
}

#[test]
fn the_pods_of_each_kind_are_read_from_its_template() {
    let pod = template("a:1");
    let cases = [
        ("Pod", pod["spec"].clone(), 1),
        ("Deployment", json!({"template": pod, "replicas": 3}), 3),
        ("Deployment", json!({"template": pod, "paused": true}), 0),
        ("ReplicaSet", json!({"template": pod}), 1),
        ("ReplicationController", json!({"template": pod, "replicas": 2}), 2),
        ("StatefulSet", json!({"template": pod, "replicas": 0}), 0),
        ("DaemonSet", json!({"template": pod}), 1),
        ("Job", json!({"template": pod, "parallelism": 5, "completions": 2}), 2),
        ("CronJob", json!({"jobTemplate": {"spec": {"template": pod}}}), 1),
        ("Rollout", json!({"template": pod, "replicas": 4}), 4),
    ];
    for (kind, spec, wanted) in cases {
        let (key, object) = object(kind, spec);
        assert_eq!(pods_wanted(&key, &object), wanted, "{kind}");
        assert_eq!(references(&pod_spec(&key, &object).unwrap())[0].name, "db", "{kind}");
    }
}

#[test]
fn a_rollout_that_refers_to_a_workload_has_no_template() {
    let (key, rollout) = object("Rollout", json!({"replicas": 2, "workloadRef": {"kind": "Deployment", "name": "a"}}));
    assert!(pod_spec(&key, &rollout).is_none());
    assert_eq!((pods_wanted(&key, &rollout), row("Rollout").selector(&rollout)), (2, None));
}

#[test]
fn selectors_come_in_one_form() {
    let selector = json!({"matchLabels": {"app": "web"}});
    let cases = [
        ("Deployment", &selector, Some(&selector)),
        ("Rollout", &selector, Some(&selector)),
        ("ReplicationController", &selector["matchLabels"], Some(&selector)),
        ("Job", &Value::Null, None),
        ("CronJob", &selector, None),
    ];
    for (kind, written, expected) in cases {
        assert_eq!(row(kind).selector(&json!({"spec": {"selector": written}})).as_ref(), expected, "{kind}");
    }
}

#[test]
fn a_rollout_is_judged_by_its_rule_alone() {
    let (key, mut rollout) = object("Rollout", json!({"template": template("a:1")}));
    let target = Target { written: Some(Written::of(&key, &rollout)), ..Target::new(key, "argoproj.io/v1alpha1") };
    rollout["metadata"]["generation"] = json!(2);
    rollout["spec"] = json!({"template": template("a:2"), "replicas": 0});
    rollout["status"] = json!({"phase": "Healthy", "observedGeneration": "2"});
    let (mut snapshot, rules) = (Snapshot::default(), HealthRules::default());
    snapshot.insert(rollout);
    let view = View::new(&snapshot, &rules, Timestamp::UNIX_EPOCH);
    let assessment = assess(&view, &target, Depth::Causes);
    assert!(assessment.stage == Stage::Done && assessment.halt.is_none());
    assert!(view.into_wants().is_empty());
}

#[test]
fn the_pods_of_a_rollout_are_diagnosed_under_their_replica_set() {
    let (_, mut set) = object("ReplicaSet", json!({"replicas": 1}));
    set["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "controller": true}]);
    let mut snapshot = Snapshot::default();
    snapshot.insert(set);
    snapshot.insert(object("Rollout", json!({})).1);
    assert_eq!(top_level(&snapshot).len(), 2);
}
