//! Nodes that die, evict, or are yet to come.

use crate::support::{lab::*, node::Node};

#[test]
#[ignore = "scripts/test --all"]
fn a_daemonset_is_done_when_every_live_node_has_it() {
    let lab = Lab::new();
    let (live, doomed) = (Node::join(&lab), Node::join(&lab));
    let agent = |name: &str, tag: &str, tolerations: &str| {
        let placement = format!("nodeSelector: {}, tolerations: [{tolerations}], terminationGrace", live.selector());
        workload("DaemonSet", name, tag, "updateStrategy: {rollingUpdate: {maxUnavailable: 2}}", PROBE)
            .replace("terminationGrace", &placement)
    };
    // The selector keeps the second off the nodes of other tests.
    let app = |tag| agent("plain", tag, &live.toleration()) + &agent("anywhere", tag, "{operator: Exists}");
    lab.apply(&app("v1"), "").ok().warns(&[]);
    doomed.die();
    let run = lab.apply(&app("v2"), "--timeout 90s").ok().warns(&["node-lost"]).says(&doomed.name);
    assert_eq!(run.object("DaemonSet/anywhere")["message"], "1/1 ready; 1 node down");
    lab.ashore("why daemonset/anywhere --json").fails(1, "node-lost");
    lab.apply(&app("foreign"), "").fails(1, "wrong-platform");
}

#[test]
#[ignore = "scripts/test --all"]
fn one_eviction_does_not_fail_a_rollout() {
    let lab = Lab::new();
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: memory}, \
                 spec: {storageClassName: lab, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n";
    let container = format!(
        "{PROBE}, resources: {{limits: {{ephemeral-storage: 1Mi}}}}, volumeMounts: [{{name: memory, mountPath: /memory}}], \
         command: [sh, -c, 'mkdir /memory/once || exec serve; head -c 4000000 /dev/zero >/tmp/big; sleep 3600']"
    );
    let volume = "volumes: [{name: memory, persistentVolumeClaim: {claimName: memory}}], terminationGrace";
    let web =
        workload("Deployment", "web", "v1", "minReadySeconds: 15", &container).replace("terminationGrace", volume);
    lab.apply(&(web + claim), "--grace 2s --timeout 3m").ok().warns(&[]);
    assert_eq!(lab.kubectl("get pods -o jsonpath={.items[*].status.reason}"), "Evicted");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_job_whose_pod_was_drained_says_so() {
    let lab = Lab::new();
    lab.write("app.yaml", &job("work", "sleep 3600", ""));
    let mut deploy = lab.start("apply app.yaml --json");
    eventually("it runs", || lab.kubectl("get pods -o jsonpath={.items[*].status.phase}") == "Running");
    let pod = lab.kubectl("get pods -o jsonpath={.items[0].metadata.name}");
    lab.write(
        "eviction.json",
        &format!(r#"{{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{pod}"}}}}"#),
    );
    lab.kubectl(&format!("create --raw /api/v1/namespaces/$NS/pods/{pod}/eviction -f eviction.json"));
    deploy.finish().fails(1, "job-failed").says("stopped from outside");
}

/// Starts a deploy whose pod no node will take, and has an autoscaler answer it with this event.
fn answered(lab: &Lab, reason: &str, message: &str, flags: &str) -> crate::support::Running {
    let placement = "nodeSelector: {lab/only: $NS}, tolerations: [{key: lab/only, value: $NS}], terminationGrace";
    lab.write("app.yaml", &web("v1").replace("terminationGrace", placement));
    let mut deploy = lab.start(&format!("apply app.yaml --json --timeout 1h {flags}"));
    deploy.until("no-matching-node");
    let pod = &lab.get("pods")["items"][0]["metadata"];
    let about = format!("{{kind: Pod, namespace: $NS, name: {}, uid: {}}}", pod["name"], pod["uid"]);
    lab.kubectl_apply(&format!("{{apiVersion: v1, kind: Event, metadata: {{name: e}}, involvedObject: {about}, reason: {reason}, message: \"{message}\"}}"), "");
    deploy
}

#[test]
#[ignore = "scripts/test --all"]
fn a_node_that_is_coming_is_waited_for() {
    for (reason, message) in [
        ("TriggeredScaleUp", "pod triggered scale-up: [{pool 0->1 (max: 3)}]"),
        ("Nominated", "Pod should schedule on: nodeclaim/a"),
    ] {
        let lab = Lab::new();
        let mut deploy = answered(&lab, reason, message, "--fail-on no-matching-node --grace 20s");
        deploy.until("cleared[no-matching-node]");
        let _node = Node::join(&lab);
        deploy.finish().ok().warns(&[]);
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_node_that_cannot_come_is_not() {
    for (reason, message) in [
        ("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached"),
        ("FailedScheduling", "Failed to schedule pod, incompatible with nodepool default"),
    ] {
        let lab = Lab::new();
        answered(&lab, reason, message, "--grace 2s").finish().fails(1, "no-matching-node").says(message);
    }
}
