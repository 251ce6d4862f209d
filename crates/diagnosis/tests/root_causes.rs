//! Root causes that need nothing of a real kubelet.
#![cfg(test)]

use ashore_diagnosis::{Question, investigate};
use ashore_health::{Access, Depth, HealthRules, LogText, Scope, Snapshot, View, assess, top_level};
use ashore_report::{Code, Finding, GroupKind, Health, Severity};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "uid": name, "labels": {"app": name}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"selector": {"app": name}, "ports": [{"port": 80}]}))
}

fn ready(name: &str, env: Value) -> Value {
    let mut pod = object("v1", "Pod", name, json!({"nodeName": "a", "containers": [{"name": "app", "env": env}]}));
    pod["status"] = json!({
        "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"name": "app", "ready": true, "state": {"running": {}}}],
    });
    pod
}

fn crashing(name: &str, env: Value) -> Value {
    let mut pod = ready(name, env);
    pod["status"] = json!({"phase": "Running", "containerStatuses": [{
        "name": "app", "restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
    }]});
    pod
}

fn url(value: &str) -> Value {
    json!([{"name": "API_URL", "value": value}])
}

/// `logs` are by the name of the pod.
fn why(objects: Vec<Value>, logs: &[(&str, &str)]) -> Vec<Finding> {
    let mut snapshot = Snapshot::default();
    snapshot.is_final = true;
    let rbac = "rbac.authorization.k8s.io";
    for (group, kind) in [("", "Pod"), ("", "Service"), ("", "Node"), ("apps", "DaemonSet"), (rbac, "Role")] {
        snapshot.access.insert(Scope::all(GroupKind::new(group, kind), ""), Access::Read);
    }
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    snapshot.insert(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": status}));
    for object in objects {
        snapshot.insert(object);
    }
    for (pod, text) in logs {
        snapshot.logs.entry((*pod).into()).or_default().insert("app".into(), LogText::new((*text).into()));
    }
    let rules = HealthRules::default();
    let view = View::new(&snapshot, &rules, NOW);
    let mut targets = top_level(&snapshot);
    targets.retain(|target| target.key.namespace == "shop");
    let unwell = targets.iter().filter(|target| assess(&view, target, Depth::Health).health > Health::Neutral);
    let own = |target| assess(&view, target, Depth::Everything).into_findings(target, Depth::Everything);
    let findings: Vec<_> = unwell.flat_map(own).collect();
    let subjects: Vec<_> = targets.iter().map(|target| target.key.clone()).collect();
    investigate(&view, &Question::Namespace("shop".into()), &subjects, &findings).findings
}

#[track_caller]
fn is_first(findings: &[Finding], code: Code, words: &str) {
    let says_it = |found: &Finding| {
        [&found.cause, &found.fix].into_iter().chain(&found.evidence).any(|text| text.contains(words))
    };
    assert!(findings.first().is_some_and(|first| first.code == code && says_it(first)), "{findings:#?}");
}

#[test]
fn an_error_leads_to_the_setting_that_it_quotes() {
    let env = json!([{"name": "DB_NAME", "value": "ordrs"}, {"name": "DB_USER", "value": "shop"}]);
    let found = why(vec![crashing("web", env)], &[("web", "FATAL: database \"ordrs\" does not exist")]);
    is_first(&found, Code::CrashLoop, "the error speaks of env DB_NAME");
}

#[test]
fn a_call_in_the_clear_to_a_tls_port() {
    let objects = vec![service("api"), ready("api", json!([])), crashing("web", url("http://api"))];
    let found = why(objects, &[("web", "FATAL 400: Client sent an HTTP request to an HTTPS server.")]);
    is_first(&found, Code::WrongPort, "takes only TLS");
}

#[test]
fn a_host_in_a_secret_is_guessed_only_from_a_complaint_about_the_network() {
    let env = json!([{"name": "DSN", "valueFrom": {"secretKeyRef": {"name": "db-login", "key": "dsn"}}}]);
    let objects = || vec![service("db"), crashing("web", env.clone())];
    let found = why(objects(), &[("web", "FATAL could not connect to the database")]);
    is_first(&found, Code::SelectorMatchesNothing, "Service/db");
    assert_eq!(found[0].effects.len(), 1);
    assert!(why(objects(), &[("web", "FATAL bad licence")]).iter().all(|found| found.effects.is_empty()));
}

#[test]
fn a_daemon_set_on_no_node_is_a_fault_for_its_callers() {
    let template = json!({"metadata": {"labels": {"app": "agent"}}, "spec": {"nodeSelector": {"pool": "old"}}});
    let set = object("apps/v1", "DaemonSet", "agent", json!({"template": template}));
    let objects = || vec![set.clone(), service("agent"), ready("web", url("http://agent"))];
    is_first(
        &why(objects(), &[("web", "ERROR dial tcp agent:80: connection refused")]),
        Code::NoMatchingNode,
        "pool=old",
    );
    assert!(why(objects(), &[]).is_empty());
}

#[test]
fn two_ingresses_may_share_a_path_only_on_purpose() {
    let ingress = |name: &str| {
        let path = json!({"path": "/", "backend": {"service": {"name": name, "port": {"number": 80}}}});
        object(
            "networking.k8s.io/v1",
            "Ingress",
            name,
            json!({"rules": [{"host": "a.example", "http": {"paths": [path]}}]}),
        )
    };
    let with = |second: Value| {
        let rest = ["new", "old"].into_iter().flat_map(|name| [service(name), ready(name, json!([]))]);
        why(rest.chain([ingress("new"), second]).collect(), &[])
    };
    is_first(&with(ingress("old")), Code::RouteConflict, "a.example/");
    let mut canary = ingress("old");
    canary["metadata"]["annotations"] = json!({"nginx.ingress.kubernetes.io/canary": "true"});
    assert!(with(canary).is_empty());
}

#[test]
fn a_denial_names_the_binding_whose_role_is_missing() {
    let mut binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "web", Value::Null);
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "default"}]);
    binding["roleRef"] = json!({"kind": "Role", "name": "reader"});
    let denial = r#"FATAL User "system:serviceaccount:shop:default" cannot list resource "pods" in API group "" in the namespace "shop""#;
    let found = why(vec![binding, crashing("web", json!([]))], &[("web", denial)]);
    is_first(&found, Code::MissingPermission, "Role/reader, which does not exist");
}

#[test]
fn a_wait_beneath_a_known_cause_does_not_say_that_none_is_known() {
    let mut pod = object(
        "v1",
        "Pod",
        "web",
        json!({"nodeName": "a", "initContainers": [{"name": "app", "env": url("http://api")}]}),
    );
    pod["status"] = json!({"phase": "Pending", "initContainerStatuses": [{"name": "app", "state": {"running": {}}}]});
    let found = why(vec![service("api"), crashing("api", json!([])), pod], &[("web", "waiting for api")]);
    assert_eq!(found[0].effects[0].symptom.as_deref(), Some("init container app is still running"));
}

#[test]
fn a_crash_that_is_over_is_no_error() {
    let ago = |seconds| json!(NOW - SignedDuration::from_secs(seconds));
    let severities = |broker_up: i64, lasted: i64, restarts: u32| {
        let (mut web, mut broker) = (ready("web", url("http://broker")), ready("broker", json!([])));
        broker["status"]["conditions"][0]["lastTransitionTime"] = ago(broker_up);
        let exit = json!({"exitCode": 1, "startedAt": ago(70 + lasted), "finishedAt": ago(70)});
        web["status"]["containerStatuses"][0] = json!({
            "name": "app", "ready": true, "restartCount": restarts,
            "state": {"running": {"startedAt": ago(60)}}, "lastState": {"terminated": exit},
        });
        let found = why(vec![service("broker"), broker, web], &[("web", "AMQPConnectionError: Connection refused")]);
        found.iter().map(|finding| finding.severity).collect::<Vec<_>>()
    };
    assert_eq!(severities(65, 2, 5), [], "it waited for the broker");
    assert_eq!(severities(900, 2, 1), [Severity::Warning], "nothing explains it");
    assert_eq!(severities(900, 2, 9), [Severity::Error], "it has crashed often");
    assert_eq!(severities(65, 50, 1), [Severity::Error], "it has lasted this long before");
}

#[test]
fn a_missing_file_is_looked_for_in_the_volumes_of_the_other_containers() {
    let mut pod = crashing("web", json!([]));
    pod["spec"]["volumes"] = json!([{"name": "made"}, {"name": "scratch"}]);
    pod["spec"]["initContainers"] =
        json!([{"name": "render", "volumeMounts": [{"name": "made", "mountPath": "/conf"}]}]);
    pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/conf"}]);
    let found = why(vec![pod], &[("web", "Error: ENOENT: no such file or directory, open '/conf/app.conf'")]);
    is_first(&found, Code::CrashLoop, "init container render has volume made at /conf");
}

#[test]
fn a_claim_for_one_pod_is_traced_to_the_pod_that_has_it() {
    let mut claim = object("v1", "PersistentVolumeClaim", "data", json!({"accessModes": ["ReadWriteOncePod"]}));
    claim["status"] = json!({"phase": "Bound"});
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let (mut first, mut second) = (ready("db", json!([])), object("v1", "Pod", "backup", json!({"volumes": volumes})));
    first["spec"]["volumes"] = volumes;
    let said = "1 node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode.";
    let verdict = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": said});
    second["status"] = json!({"phase": "Pending", "conditions": [verdict]});
    is_first(&why(vec![claim, first, second], &[]), Code::VolumeShared, "Pod/backup and Pod/db share claim data");
}
