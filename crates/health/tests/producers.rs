//! What is taken to create something that is absent.
#![cfg(test)]

use ashore_health::{
    Evidence::{self, Declared, Likely, Possible},
    Missing, Producers,
};
use ashore_report::{GroupKind, ObjectKey};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let namespace = if kind.starts_with("Cluster") { "" } else { "shop" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn workload(api_version: &str, kind: &str, command: &str, reads: &str) -> Value {
    let container = json!({"name": "app", "command": [command], "envFrom": [{"secretRef": {"name": reads}}]});
    let pod = json!({"serviceAccountName": "setup", "containers": [container]});
    object(api_version, kind, "it", json!({"template": {"spec": pod}}))
}

fn job(command: &str) -> Value {
    workload("batch/v1", "Job", command, "own")
}

fn deployment(reads: &str) -> Value {
    workload("apps/v1", "Deployment", "serve", reads)
}

/// `objects`, with a role of this kind that is bound to `account`.
fn granted(mut objects: Vec<Value>, kind: &str, account: &str, rules: Value) -> Vec<Value> {
    let mut role = object(RBAC, kind, "role", Value::Null);
    role["rules"] = rules;
    let mut binding = object(RBAC, &format!("{kind}Binding"), "binding", Value::Null);
    binding["roleRef"] = json!({"kind": kind, "name": "role"});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": account, "namespace": "shop"}]);
    objects.extend([role, binding]);
    objects
}

fn best(objects: &[Value], missing: Missing) -> Option<Evidence> {
    let keys: Vec<_> = objects.iter().map(|object| ObjectKey::of(object).unwrap()).collect();
    Producers::among(keys.iter().zip(objects)).of(missing).iter().map(|producer| producer.evidence).max()
}

#[test]
fn what_creates_a_secret() {
    let create = json!({"resources": ["secrets"], "verbs": ["create"]});
    let get = |name: &str| json!({"resources": ["secrets"], "verbs": ["get"], "resourceNames": [name]});
    let certificate = |secret: &str| object("cert-manager.io/v1", "Certificate", "web", json!({"secretName": secret}));
    let setup = |rules| granted(vec![job("setup")], "Role", "setup", rules);
    let mut ingress = object("networking.k8s.io/v1", "Ingress", "web", json!({"tls": [{"secretName": "web-tls"}]}));
    let plain_ingress = ingress.clone();
    ingress["metadata"]["annotations"] = json!({"cert-manager.io/issuer": "ca"});
    let makes_another = vec![job("certgen --secret-name=hook"), deployment("hook")];
    let cases = [
        ("named in a command", vec![job("kubectl create secret tls web-tls")], Some(Likely)),
        ("a Job with no rights", vec![job("setup")], None),
        ("a Job that reads it", vec![workload("batch/v1", "Job", "check-secret web-tls", "web-tls")], None),
        ("may create any", setup(json!([create])), Some(Likely)),
        ("may create, and get it", setup(json!([create, get("web-tls")])), Some(Likely)),
        ("may create, and get another", setup(json!([create, get("other")])), None),
        ("may only get it", setup(json!([get("web-tls")])), None),
        ("may do anything", setup(json!([{"resources": ["*"], "verbs": ["*"]}])), None),
        ("another account may", granted(vec![job("setup")], "Role", "other", json!([create])), None),
        ("its command names another", granted(makes_another, "Role", "setup", json!([create])), None),
        ("declared", vec![certificate("web-tls")], Some(Declared)),
        ("another is declared", vec![certificate("other")], Some(Possible)),
        ("named after a resource", vec![object("a.io/v1", "Site", "web", json!({}))], Some(Likely)),
        ("named in a resource", vec![object("a.io/v1", "Site", "a", json!({"to": ["web-tls"]}))], Some(Likely)),
        ("any resource", vec![object("a.io/v1", "Site", "a", json!({}))], Some(Possible)),
        ("a Rollout that reads it", vec![workload("argoproj.io/v1alpha1", "Rollout", "serve", "web-tls")], None),
        ("an Ingress with an issuer", vec![ingress], Some(Likely)),
        ("an Ingress with none", vec![plain_ingress], None),
    ];
    let secret = GroupKind::new("", "Secret").named("shop", "web-tls");
    for (name, objects, expected) in cases {
        assert_eq!(best(&objects, Missing::Object(&secret)), expected, "{name}");
    }
}

#[test]
fn what_creates_a_crd() {
    let defining = |kind: &str| json!({"group": "a.io", "names": {"kind": kind}});
    let crd = |kind| object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "it", defining(kind));
    let operator = |role, verb: &str| {
        let rules = json!([{"apiGroups": ["*"], "resources": ["customresourcedefinitions"], "verbs": [verb]}]);
        granted(vec![deployment("own")], role, "setup", rules)
    };
    let cases = [
        ("its CRD", vec![crd("Site")], Some(Declared)),
        ("another CRD", vec![crd("Page")], None),
        ("a workload", vec![deployment("own")], None),
        ("any resource", vec![object("a.io/v1", "Page", "it", json!({}))], None),
        ("an operator that may create CRDs", operator("ClusterRole", "create"), Some(Likely)),
        ("one that may read them", operator("ClusterRole", "get"), None),
        ("a Role cannot allow it", operator("Role", "create"), None),
        ("a package", vec![object("pkg.crossplane.io/v1", "Provider", "it", json!({}))], Some(Likely)),
        ("a definition", vec![object("b.io/v1", "Composite", "it", defining("Site"))], Some(Likely)),
    ];
    for (name, objects, expected) in cases {
        assert_eq!(best(&objects, Missing::Kind(&GroupKind::new("a.io", "Site"))), expected, "{name}");
    }
    assert_eq!(best(&operator("ClusterRole", "create"), Missing::Kind(&GroupKind::new("apps", "Deploymnt"))), None);
}
