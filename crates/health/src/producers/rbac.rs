//! What a pod's service account may do, as far as the roles and bindings at hand say.

use ashore_report::{GroupKind, ObjectKey};
use serde_json::Value;

use crate::{
    model::{Json, PodSpec},
    producers::evidence::Objects,
};

const GROUP: &str = "rbac.authorization.k8s.io";

/// The rules that hold in `namespace` for a pod in `home`. An empty `namespace` is the whole cluster.
pub(super) fn rules_of<'a>(objects: &Objects<'a>, home: &str, pod: &PodSpec, namespace: &str) -> Vec<&'a Value> {
    let roles = bound_roles(objects, home, pod, namespace);
    let bound = objects.iter().filter(|(key, _)| roles.contains(key));
    bound.flat_map(|(_, role)| role["rules"].items()).collect()
}

/// That role comes with the cluster, so its rules are not at hand.
pub(super) fn is_cluster_admin(objects: &Objects, home: &str, pod: &PodSpec) -> bool {
    bound_roles(objects, home, pod, "").iter().any(|role| role.name == "cluster-admin")
}

pub(super) fn lists(rule: &Value, field: &str, wanted: &str) -> bool {
    rule[field].items().iter().any(|listed| listed == wanted || listed == "*")
}

fn bound_roles(objects: &Objects, home: &str, pod: &PodSpec, namespace: &str) -> Vec<ObjectKey> {
    let account = if pod.service_account_name.is_empty() { "default" } else { &pod.service_account_name };
    let mut roles = Vec::new();
    for (key, binding) in objects {
        let applies =
            key.is(GROUP, "ClusterRoleBinding") || (key.is(GROUP, "RoleBinding") && key.namespace == namespace);
        let is_the_account = |subject: &Value| {
            subject["kind"] == "ServiceAccount"
                && subject["name"] == account
                && subject["namespace"].as_str().unwrap_or(&key.namespace) == home
        };
        if applies && binding["subjects"].items().iter().any(is_the_account) {
            let (kind, name) = (binding["roleRef"]["kind"].text(), binding["roleRef"]["name"].text());
            roles.push(GroupKind::new(GROUP, kind).named(if kind == "Role" { &key.namespace } else { "" }, name));
        }
    }
    roles
}
