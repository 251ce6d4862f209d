//! What a real cluster does to a good rollout, and the dev cluster cannot be made to.
#![cfg(test)]

use ashore_health::{Access, Depth, HealthRules, Scope, Snapshot, Target, View, Written, assess, model::kind};
use ashore_report::{Code, Ends, Health, ObjectKey};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn ago(seconds: i64) -> Value {
    json!(NOW - SignedDuration::from_secs(seconds))
}

fn pod(age: i64, status: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": format!("web-{age}"), "namespace": "shop", "uid": age.to_string(), "creationTimestamp": ago(age),
                     "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "set", "controller": true}]},
        "spec": {"nodeName": "a", "containers": [{"name": "app"}]},
        "status": status,
    })
}

fn serving(age: i64) -> Value {
    pod(age, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}))
}

/// A pod that ended two seconds after it was made.
fn lost(age: i64, reason: &str, message: &str) -> Value {
    let conditions = json!([{"type": "Ready", "status": "False", "lastTransitionTime": ago(age - 2)}]);
    pod(age, json!({"phase": "Failed", "reason": reason, "message": message, "conditions": conditions}))
}

fn waiting(reason: &str, message: &str) -> Value {
    let state = json!({"waiting": {"reason": reason, "message": message}});
    pod(3, json!({"phase": "Pending", "containerStatuses": [{"name": "app", "state": state}]}))
}

/// The health and the findings of a ReplicaSet that still lacks a pod.
fn judged(pods: Vec<Value>, conditions: Value) -> (Health, Vec<(Code, Ends)>) {
    let set = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "namespace": "shop", "uid": "set"},
        "spec": {"replicas": 2}, "status": {"conditions": conditions},
    });
    let (target, mut snapshot) = (Target::new(ObjectKey::of(&set).unwrap(), "apps/v1"), Snapshot::default());
    snapshot.access.insert(Scope::all(kind::core("Pod"), "shop"), Access::Read);
    for object in pods.into_iter().chain([set]) {
        snapshot.insert(object);
    }
    let assessment = assess(&View::new(&snapshot, &HealthRules::default(), NOW), &target, Depth::Causes);
    (assessment.health, assessment.diagnoses.iter().map(|found| (found.finding.code, found.finding.ends)).collect())
}

#[test]
fn losses_count_once_a_replacement_is_lost_too() {
    let evicted = |age| lost(age, "Evicted", "The node was low on resource: memory.");
    let shut_out = |age| lost(age, "NodeShutdown", "Pod was rejected as the node is shutting down.");
    let preempted = |age| lost(age, "Preempting", "Preempted in order to admit critical pod");
    for (about, pods, is_a_fault) in [
        ("one eviction", vec![evicted(60), serving(50)], false),
        ("two at once", vec![evicted(60), evicted(61), serving(50)], false),
        ("its replacement too", vec![evicted(60), evicted(40), serving(30)], true),
        ("an hour ago", vec![evicted(3700), evicted(3600), serving(30)], false),
        ("a node that shuts down", vec![shut_out(60), shut_out(50), shut_out(40), serving(30)], false),
        ("preemptions", vec![preempted(60), preempted(40), serving(30)], false),
    ] {
        let expected = Vec::from_iter(is_a_fault.then_some((Code::Evicted, Ends::AfterGrace)));
        assert_eq!(judged(pods, json!([])).1, expected, "{about}");
    }
}

#[test]
fn a_slow_runtime_is_waited_for() {
    for (reason, message) in [
        ("CreateContainerError", "context deadline exceeded"),
        (
            "CreateContainerError",
            r#"failed to reserve container name "app_web": name "app_web" is reserved for "1a2b""#,
        ),
        ("CreateContainerError", "error reserving ctr name k8s_app_web for id 1a2b: name is reserved"),
        ("CreateContainerConfigError", "failed to sync secret cache: timed out waiting for the condition"),
    ] {
        let expected = (Health::Progressing, vec![(Code::RuntimeSlow, Ends::AtTimeout)]);
        assert_eq!(judged(vec![waiting(reason, message)], json!([])), expected, "{message}");
    }
    let broken = waiting("CreateContainerError", "failed to generate spec: no command specified");
    assert_eq!(judged(vec![broken], json!([])), (Health::Unhealthy, vec![(Code::ContainerConfig, Ends::AfterGrace)]));
}

#[test]
fn a_refusal_that_passes_by_itself_does_not_end_a_deploy() {
    let refused =
        |message: &str| judged(Vec::new(), json!([{"type": "ReplicaFailure", "status": "True", "message": message}])).1;
    assert_eq!(refused(r#"Operation cannot be fulfilled on resourcequotas "q": the object has been modified"#), []);
    assert_eq!(
        refused("unable to validate against any security context constraint"),
        [(Code::AdmissionDenied, Ends::AfterGrace)]
    );
}

/// The health, in a deploy, of the first of `objects`.
fn health_once_written(objects: Vec<Value>) -> Health {
    let key = ObjectKey::of(&objects[0]).unwrap();
    let target = Target { written: Some(Written::of(&key, &objects[0])), has_status: true, ..Target::new(key, "v1") };
    let mut snapshot = Snapshot::default();
    for kind in [kind::core("Pod"), kind::apps("ReplicaSet")] {
        snapshot.access.insert(Scope::all(kind, "shop"), Access::Read);
    }
    for object in objects {
        snapshot.insert(object);
    }
    assess(&View::new(&snapshot, &HealthRules::default(), NOW), &target, Depth::Causes).health
}

#[test]
fn a_replica_set_whose_pods_have_another_image_is_not_called_healthy() {
    for (image, health) in [("app:v1", Health::Healthy), ("app:missing", Health::Neutral)] {
        let set = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "namespace": "shop", "uid": "set"},
            "spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}},
            "status": {"replicas": 1, "availableReplicas": 1},
        });
        let mut pod = serving(60);
        pod["spec"]["containers"][0]["image"] = "app:v1".into();
        assert_eq!(health_once_written(vec![set, pod]), health, "{image}");
    }
}

#[test]
fn a_canary_is_not_judged_by_a_phase_that_is_older_than_the_revision() {
    for (phase, revision_age, health) in [
        ("Succeeded", 900, Health::Healthy),
        ("Succeeded", 5, Health::Progressing),
        ("Failed", 900, Health::Degraded),
        ("Failed", 5, Health::Progressing),
    ] {
        let canary = json!({
            "apiVersion": "flagger.app/v1beta1", "kind": "Canary", "metadata": {"name": "web", "namespace": "shop"},
            "spec": {"targetRef": {"kind": "Deployment", "name": "web"}},
            "status": {"phase": phase, "lastTransitionTime": ago(600)},
        });
        let deployment =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}});
        let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": true});
        let set = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {"name": "web-1", "namespace": "shop", "creationTimestamp": ago(revision_age), "ownerReferences": [owner]},
        });
        assert_eq!(health_once_written(vec![canary, deployment, set]), health, "{phase} {revision_age}");
    }
}

#[test]
fn a_normal_start_draws_no_warning() {
    let warns = |age: i64, said: &str| {
        let running = json!({"name": "app", "state": {"running": {"startedAt": ago(age)}}});
        let mut starting = pod(age, json!({"phase": "Running", "containerStatuses": [running]}));
        starting["spec"]["containers"][0]["readinessProbe"] = json!({"httpGet": {"port": 80}, "periodSeconds": 1});
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": "shop", "uid": "e"},
            "involvedObject": {"uid": age.to_string(), "fieldPath": "spec.containers{app}"},
            "reason": "Unhealthy", "message": format!("Readiness probe failed: {said}"),
        });
        judged(vec![starting, event], json!([])).1 == [(Code::ReadinessProbe, Ends::AtTimeout)]
    };
    assert_eq!([warns(5, "connection refused"), warns(5, "statuscode: 503")], [false, false]);
    assert_eq!([warns(15, "connection refused"), warns(5, "statuscode: 404")], [true, true]);
}
