//! Root causes that need nothing of a real kubelet.
#![cfg(test)]

use ashore_diagnosis::{Glance, Question, glance, investigate};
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

/// `logs` are by the name of the pod, and after a space that of the log.
fn snapshot(objects: Vec<Value>, logs: &[(&str, &str)]) -> Snapshot {
    let mut snapshot = Snapshot::default();
    (snapshot.is_final, snapshot.keeps_authors) = (true, true);
    let rbac = "rbac.authorization.k8s.io";
    for (group, kind) in [("", "Pod"), ("", "Service"), ("", "Node"), ("apps", "DaemonSet"), (rbac, "Role")] {
        snapshot.access.insert(Scope::all(GroupKind::new(group, kind), ""), Access::Read);
    }
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    snapshot.insert(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": status}));
    snapshot.access.insert(Scope::all(GroupKind::new("networking.k8s.io", "NetworkPolicy"), ""), Access::Read);
    for object in objects {
        snapshot.insert(object);
    }
    for (pod, text) in logs {
        let (pod, name) = pod.split_once(' ').unwrap_or((pod, "app"));
        snapshot.logs.entry(pod.into()).or_default().insert(name.into(), LogText::new((*text).into()));
    }
    snapshot
}

fn why(objects: Vec<Value>, logs: &[(&str, &str)]) -> Vec<Finding> {
    let (snapshot, rules) = (snapshot(objects, logs), HealthRules::default());
    let view = View::new(&snapshot, &rules, NOW);
    let mut targets = top_level(&snapshot);
    targets.retain(|target| target.key.namespace == "shop");
    let unwell = targets.iter().filter(|target| assess(&view, target, Depth::Health).health > Health::Neutral);
    let own = |target| assess(&view, target, Depth::Everything).into_findings(target, Depth::Everything);
    let findings: Vec<_> = unwell.flat_map(own).collect();
    let subjects: Vec<_> = targets.iter().map(|target| target.key.clone()).collect();
    investigate(&view, &Question::Namespace("shop".into()), &subjects, &findings).findings
}

fn status(objects: Vec<Value>, logs: &[(&str, &str)]) -> Glance {
    let (snapshot, rules) = (snapshot(objects, logs), HealthRules::default());
    let (view, targets) = (View::new(&snapshot, &rules, NOW), top_level(&snapshot));
    glance(&view, &Vec::from_iter(targets.iter().map(|target| (target, assess(&view, target, Depth::Health)))))
}

/// A real program's log from `tests/logs`, without its times.
fn recorded(name: &str) -> String {
    let text = std::fs::read_to_string(format!("{}/../../tests/logs/{name}.log", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().flat_map(|line| [line.split_once(' ').unwrap().1, "\n"]).collect()
}

/// The servers that the recorded programs called, at the addresses that they had.
fn servers() -> Vec<Value> {
    let server = |(name, port, address)| {
        let spec = json!({"selector": {"app": name}, "clusterIP": address, "ports": [{"port": port}]});
        [object("v1", "Service", name, spec), ready(name, json!([]))]
    };
    [("db", 5432, "10.96.0.5"), ("cache", 6379, "10.96.0.6"), ("api", 8000, "10.96.0.7")]
        .into_iter()
        .flat_map(server)
        .collect()
}

fn from_a_secret() -> Value {
    json!([{"name": "DSN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "dsn"}}}])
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
    is_first(&found, Code::CrashLoop, "the error mentions env DB_NAME");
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
        let (objects, logs) =
            (vec![service("broker"), broker, web], [("web", "AMQPConnectionError: Connection refused")]);
        let found = why(objects.clone(), &logs);
        assert_eq!(status(objects, &logs).recovered.is_empty(), found.iter().any(Finding::is_error), "status agrees");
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

#[test]
fn failing_requests_lead_to_the_server_that_sent_the_error() {
    for (log, code, words) in [
        (
            "psycopg2-too-many-clients",
            Code::Exhausted,
            "Pod/db has no connections left; they are likely held by Pod/reports",
        ),
        ("psycopg2-missing-table", Code::RequestsFail, "the migration that creates it in Pod/db"),
        ("psycopg2-wrong-password", Code::LoginRefused, "key dsn of Secret login"),
        ("redis-py-no-password", Code::LoginRefused, "Authentication required"),
        ("redis-py-out-of-memory", Code::Exhausted, "Pod/cache is at its maxmemory"),
        ("redis-py-max-clients", Code::Exhausted, "Pod/cache has no connections left"),
        ("redis-py-read-only", Code::AnswersWithErrors, "Pod/cache is read-only"),
        ("redis-py-protected-mode", Code::AnswersWithErrors, "Pod/cache is in protected mode"),
        ("flask-one-route", Code::RequestsFail, "KeyError: 'total'"),
        ("gunicorn-worker-killed", Code::OutOfMemory, "lost 3 workers"),
    ] {
        let objects = [servers(), vec![ready("web", from_a_secret()), ready("reports", from_a_secret())]].concat();
        let logs = [("web", &*recorded(log))];
        let found = why(objects.clone(), &logs);
        is_first(&found, code, words);
        assert!(found[0].is_error() && found[1..].iter().all(|other| other.caused_by.is_some()), "{found:#?}");
        assert_eq!(status(objects, &logs).failing.len(), 1, "{log}");
    }
}

#[test]
fn noise_is_no_finding() {
    for (pod, log) in [
        ("api", "flask-few-percent"),
        ("api", "flask-burst-over"),
        ("api", "flask-no-access-log"),
        ("api", "nginx-not-found"),
        ("db", "postgres-missing-table"),
        ("db", "postgres-too-many-clients"),
    ] {
        let logs = [(pod, &*recorded(log))];
        assert_eq!(why(servers(), &logs), [], "{log}");
        assert_eq!(status(servers(), &logs).failing, [], "{log}");
    }
}

#[test]
fn a_proxy_that_passes_errors_on_is_an_effect() {
    let passed_on = recorded("nginx-not-found") + &"10.0.0.1 - - \"GET /cart HTTP/1.1\" 500 265\n".repeat(9);
    let objects = [servers(), vec![ready("a-proxy", url("http://api:8000"))]].concat();
    for (log, code) in [("flask-one-route", Code::RequestsFail), ("flask-no-access-log", Code::AnswersWithErrors)] {
        let found = why(objects.clone(), &[("a-proxy", &passed_on), ("api", &recorded(log))]);
        is_first(&found, code, "KeyError: 'total'");
        assert!(found[0].is_error() && found[0].effects.len() == 1, "{found:#?}");
    }
}

#[test]
fn a_deploys_own_finding_gets_its_cause_and_no_twin() {
    let objects = [servers(), vec![ready("web", from_a_secret())]].concat();
    let key = GroupKind::new("", "Pod").named("shop", "web");
    let given =
        [Finding { container: Some("app".into()), ..Finding::new(Code::RequestsFail, "worse", "undo").on(&key) }];
    // One failure is too few for `why` alone.
    let once = "redis.exceptions.ResponseError: OOM command not allowed when used memory > 'maxmemory'.".to_owned();
    for (log, codes) in [
        (recorded("psycopg2-too-many-clients"), &[Code::Exhausted, Code::RequestsFail][..]),
        (recorded("gunicorn-worker-killed"), &[Code::OutOfMemory, Code::RequestsFail]),
        (recorded("psycopg2-missing-table"), &[Code::RequestsFail]),
        (once, &[Code::Exhausted, Code::RequestsFail]),
    ] {
        let (snapshot, rules) = (snapshot(objects.clone(), &[("web", &log)]), HealthRules::default());
        let found =
            investigate(&View::new(&snapshot, &rules, NOW), &Question::Findings, std::slice::from_ref(&key), &given);
        assert_eq!(Vec::from_iter(found.findings.iter().map(|finding| finding.code)), codes);
        assert_eq!(found.findings.last().unwrap().cause, "worse");
    }
}

#[test]
fn a_policy_that_blocks_a_failing_call_is_an_error_unless_the_call_leaves_the_cluster() {
    let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53, "protocol": "UDP"}]}]});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "closed", spec);
    let mut objects = [servers(), vec![ready("web", from_a_secret()), policy]].concat();
    objects[1]["status"]["podIP"] = "10.244.0.9".into();
    for (address, severity) in [
        ("10.96.0.5:5432", Severity::Error),
        ("10.244.0.9:5432", Severity::Error),
        ("stats.example.com:443", Severity::Warning),
    ] {
        let found = why(objects.clone(), &[("web", &format!("ERROR dial tcp {address}: i/o timeout"))]);
        assert_eq!((found[0].code, found[0].severity), (Code::NetworkPolicy, severity), "{address}");
    }
}

#[test]
fn requests_that_failed_until_their_callee_was_up_are_over() {
    let codes = |up: i64| {
        let mut objects = [servers(), vec![ready("web", from_a_secret())]].concat();
        objects[1]["status"]["conditions"][0]["lastTransitionTime"] = json!(NOW - SignedDuration::from_secs(up));
        let time = NOW - SignedDuration::from_secs(60);
        let log: String = recorded("psycopg2-refused").lines().map(|line| format!("{time} {line}\n")).collect();
        why(objects, &[("web", &log)]).iter().filter(|found| found.is_error()).count()
    };
    assert_eq!((codes(50), codes(500)), (0, 1));
}

#[test]
fn a_crash_that_is_over_does_not_hide_requests_that_fail_now() {
    let ago = |seconds| json!(NOW - SignedDuration::from_secs(seconds));
    let mut web = ready("web", from_a_secret());
    web["status"]["containerStatuses"][0] = json!({
        "name": "app", "ready": true, "restartCount": 1, "state": {"running": {"startedAt": ago(60)}},
        "lastState": {"terminated": {"exitCode": 1, "startedAt": ago(72), "finishedAt": ago(70)}},
    });
    let objects = [servers(), vec![web]].concat();
    let logs = [("web", "FATAL not yet"), ("web app/running", &recorded("redis-py-out-of-memory"))];
    is_first(&why(objects.clone(), &logs), Code::Exhausted, "maxmemory");
    assert_eq!(status(objects, &logs).failing.len(), 1);
}

#[test]
fn a_rejected_file_is_an_error_until_it_is_edited() {
    let errors = |edited: i64| {
        let mut proxy = ready("edge", json!([]));
        proxy["spec"]["volumes"] = json!([{"name": "routes", "configMap": {"name": "routes"}}]);
        proxy["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "routes", "mountPath": "/routes"}]);
        let mut routes = object("v1", "ConfigMap", "routes", Value::Null);
        routes["data"] = json!({"routes.yaml": "service: apii"});
        let time = NOW - SignedDuration::from_secs(edited);
        routes["metadata"]["managedFields"] =
            json!([{"manager": "a", "time": time, "fieldsV1": {"f:data": {"f:routes.yaml": {}}}}]);
        let time = NOW - SignedDuration::from_hours(1);
        let log: String = recorded("traefik-unknown-service").lines().map(|line| format!("{time} {line}\n")).collect();
        why(vec![proxy, routes], &[("edge", &log)]).into_iter().filter(Finding::is_error).collect::<Vec<_>>()
    };
    is_first(&errors(7200), Code::InvalidConfiguration, "correct key routes.yaml of ConfigMap routes");
    assert_eq!(errors(60), []);
}

#[test]
fn a_members_name_is_not_taken_for_a_host() {
    let workload = |kind, name: &str, env: Value| {
        let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "env": env}]}});
        object("apps/v1", kind, name, json!({"serviceName": "search-hl", "template": pod}))
    };
    let cases = [("search-0", "search-hl", false), ("search-0:9300", "search-hl", true), ("search-0", "", true)];
    for (master, seeds, is_warned) in cases {
        let env = json!([{"name": "MASTER_HOSTS", "value": master}, {"name": "SEEDS", "value": seeds}]);
        let objects = vec![workload("StatefulSet", "search", json!([])), workload("Deployment", "web", env)];
        let (snapshot, rules) = (snapshot([objects, vec![service("search-hl")]].concat(), &[]), HealthRules::default());
        let changed = [GroupKind::new("apps", "Deployment").named("shop", "web")].into();
        let warnings = ashore_diagnosis::plan_warnings(&View::new(&snapshot, &rules, NOW), &changed);
        assert_eq!(warnings.iter().any(|found| found.code == Code::UnknownHost), is_warned, "{master} {seeds}");
    }
}
