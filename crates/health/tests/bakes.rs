//! What a bake makes of a workload's pods, second by second.
#![cfg(test)]

use ashore_health::{
    Access, BakeJudge, HealthRules, Judge, Policy, Scope, Snapshot, Target, Verdict, View, model::kind,
};
use ashore_report::{Code, Finding, ObjectKey};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const BEGAN: Timestamp = Timestamp::constant(1_800_000_000, 0);
/// The second at which something happens to the pod, and the one at which the bake's time is up.
const EVENT: i64 = 20;
const END: i64 = 60;

fn at(second: i64) -> Timestamp {
    BEGAN + SignedDuration::from_secs(second)
}

fn pod(uid: &str, is_ready: bool) -> Value {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let state = json!({"running": {"startedAt": at(-600)}});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "web-0", "namespace": "shop", "uid": uid, "creationTimestamp": at(-600),
                     "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "set", "controller": true}]},
        "spec": {"nodeName": "a", "containers": [{"name": "app", "readinessProbe": {"tcpSocket": {"port": 80}}}]},
        "status": {"phase": "Running", "conditions": [ready],
                   "containerStatuses": [{"name": "app", "ready": is_ready, "started": true, "state": state}]},
    })
}

fn serving() -> Value {
    pod("first", true)
}

/// It is Ready again, after its container ended at `second`.
fn restarted(second: i64, reason: &str, code: u8) -> Value {
    let mut pod = serving();
    let status = &mut pod["status"]["containerStatuses"][0];
    status["restartCount"] = 1.into();
    status["lastState"] = json!({"terminated": {"reason": reason, "exitCode": code, "finishedAt": at(second)}});
    pod
}

/// `script` gives the one pod of a ReplicaSet, or none if that is scaled to zero. Returns the second of the verdict, and its error.
fn outcome(policy: Policy, script: impl Fn(i64) -> Option<Value>) -> (i64, Option<Finding>) {
    let (mut judge, rules) = (BakeJudge::new(policy, BEGAN), HealthRules::default());
    let verdict = |second| {
        let pod = script(second);
        let (all, ready) =
            (pod.iter().count(), pod.iter().filter(|pod| pod["status"]["conditions"][0]["status"] == "True").count());
        let set = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "namespace": "shop", "uid": "set"},
            "spec": {"replicas": all}, "status": {"replicas": all, "readyReplicas": ready, "availableReplicas": ready},
        });
        let (target, mut snapshot) = (Target::new(ObjectKey::of(&set).unwrap(), "apps/v1"), Snapshot::default());
        snapshot.access.insert(Scope::all(kind::core("Pod"), "shop"), Access::Read);
        for object in pod.into_iter().chain([set]) {
            snapshot.insert(object);
        }
        if second == END {
            judge.close(at(second));
        }
        let assessment = judge.assess(&View::new(&snapshot, &rules, at(second)), &target);
        match judge.judge(&mut [(&target, assessment)], at(second)) {
            Verdict::Waiting(_) => None,
            Verdict::Passed { .. } => Some((second, None)),
            Verdict::Failed(findings) => Some((second, Some(findings[0].clone()))),
        }
    };
    (0..1000).find_map(verdict).unwrap()
}

fn bake(policy: Policy, script: impl Fn(i64) -> Option<Value>) -> (i64, Option<Code>) {
    let (second, error) = outcome(policy, script);
    (second, error.map(|error| error.code))
}

/// The pod serves, is `during` for two seconds, and `after` from then on.
fn disturbed(policy: Policy, during: Option<Value>, after: Option<Value>) -> (i64, Option<Code>) {
    bake(policy, |second| match second - EVENT {
        ..0 => Some(serving()),
        0..2 => during.clone(),
        _ => after.clone(),
    })
}

#[test]
fn harm_fails_a_bake_at_once_though_the_pod_recovers() {
    for (about, during, code) in [
        ("a crash", restarted(EVENT, "Error", 1), Code::CrashLoop),
        ("a kill at its limit", restarted(EVENT, "OOMKilled", 137), Code::OutOfMemory),
        ("lost readiness", pod("first", false), Code::ReadinessProbe),
    ] {
        assert_eq!(disturbed(Policy::default(), Some(during), Some(serving())), (EVENT, Some(code)), "{about}");
    }
}

#[test]
fn a_port_is_not_blamed_before_the_node_has_said_how_the_probe_fails() {
    let error = outcome(Policy::default(), |second| Some(pod("first", second < EVENT))).1.unwrap();
    assert!(error.fix.starts_with("check that the program listens on port 80"), "{}", error.fix);
}

#[test]
fn what_says_nothing_of_the_revision_is_no_harm() {
    let (mut drained, mut preempted) = (pod("first", false), pod("first", false));
    drained["metadata"]["deletionTimestamp"] = json!(at(EVENT));
    let disruption = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    preempted["status"]["conditions"].as_array_mut().unwrap().push(disruption);
    for (about, during) in [
        ("nothing", Some(serving())),
        ("a drain", Some(drained)),
        ("a preemption", Some(preempted)),
        ("a new pod of the same name that is starting", Some(pod("second", false))),
        ("a short while at zero", None),
    ] {
        assert_eq!(disturbed(Policy::default(), during, Some(pod("second", true))), (END, None), "{about}");
    }
}

#[test]
fn a_crash_counts_from_when_the_bake_began_and_not_from_when_it_was_seen() {
    for (ended, verdict) in [(-600, (END, None)), (3, (5, Some(Code::CrashLoop)))] {
        let script = |second| Some(if second < 5 { pod("first", false) } else { restarted(ended, "Error", 1) });
        assert_eq!(bake(Policy::default(), script), verdict, "it ended at {ended}");
    }
}

#[test]
fn a_bake_that_ends_at_zero_has_proven_nothing() {
    assert_eq!(disturbed(Policy::default(), None, None), (END, Some(Code::ScaledToZero)));
    assert_eq!(bake(Policy::default(), |_| None), (END, None));
}

#[test]
fn a_tolerated_cause_passes_and_no_other() {
    let policy = || Policy { tolerate: vec![Code::ReadinessProbe], ..Policy::default() };
    assert_eq!(disturbed(policy(), Some(pod("first", false)), Some(serving())), (END, None));
    // A container that is killed ends before the node reports the pod as unready.
    for ended in [EVENT - 1, EVENT + 2] {
        let verdict = disturbed(policy(), Some(pod("first", false)), Some(restarted(ended, "Error", 1)));
        assert_eq!(verdict, (EVENT + 2, Some(Code::CrashLoop)), "it ended at {ended}");
    }
}
