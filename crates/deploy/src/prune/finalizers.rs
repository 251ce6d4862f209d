//! Custom resources whose controllers delete something more when they go, such as a cloud database.

use ashore_health::{is_custom, model::Json};
use ashore_report::{ObjectKey, text};
use serde_json::Value;

/// On the live object, it gives the consent that `--allow-delete` does.
pub(super) const ALLOW_DELETE: &str = "ashore.dev/allow-delete";

/// Finalizers that only undo what the resource set up, and lose nothing that deploying it again would not bring back.
/// Each comes with the API group that it is harmless in, or an empty one for all.
const HARMLESS: [(&str, &str); 19] = [
    ("", "foregroundDeletion"),
    ("", "orphan"),
    ("", "finalizer.keda.sh"),
    ("", "finalizer.flagger.app"),
    ("", "finalizer.acme.cert-manager.io"),
    ("", "acme.cert-manager.io/finalizer"),
    ("", "externalsecrets.external-secrets.io/externalsecret-cleanup"),
    ("", "gateway-exists-finalizer.gateway.networking.k8s.io"),
    ("", "elbv2.k8s.aws/resources"),
    ("", "opentelemetrycollector.opentelemetry.io/finalizer"),
    ("", "monitoring.coreos.com/status-cleanup"),
    ("", "operator.grafana.com/finalizer"),
    ("", "routes.serving.knative.dev"),
    ("", "ingresses.networking.internal.knative.dev"),
    ("", "domainmappings.serving.knative.dev"),
    ("", "chains.tekton.dev/taskrun"),
    ("source.toolkit.fluxcd.io", "finalizers.fluxcd.io"),
    ("notification.toolkit.fluxcd.io", "finalizers.fluxcd.io"),
    ("image.toolkit.fluxcd.io", "finalizers.fluxcd.io"),
];

/// Annotations by which a resource tells its controller to leave what it stands for.
const ORPHANING_ANNOTATIONS: [(&str, &str); 5] = [
    ("services.k8s.aws/deletion-policy", "retain"),
    ("cnrm.cloud.google.com/deletion-policy", "abandon"),
    ("serviceoperator.azure.com/reconcile-policy", "detach-on-delete"),
    ("serviceoperator.azure.com/reconcile-policy", "skip"),
    ("strimzi.io/managed", "false"),
];

pub(super) fn is_allowed(live: &Value) -> bool {
    live["metadata"]["annotations"][ALLOW_DELETE] == "true"
}

/// What deleting `live` may take along that Ashore cannot see, in words that follow "may delete".
pub(super) fn unseen_loss(key: &ObjectKey, live: &Value) -> Option<String> {
    let is_going_anyway = live["metadata"]["deletionTimestamp"].is_string();
    if !is_custom(&key.kind) || is_going_anyway || orphans(key, live) {
        return None;
    }
    // It has no finalizer of its own, and owns Applications that have.
    if key.is("argoproj.io", "ApplicationSet") {
        return Some("its Applications, and all that they have deployed".into());
    }
    let is_harmless =
        |name: &str| HARMLESS.iter().any(|(group, known)| *known == name && ["", &key.kind.group].contains(group));
    let finalizers = live["metadata"]["finalizers"].items().iter().map(Json::text);
    let harmful: Vec<_> = finalizers.filter(|name| !is_harmless(name)).collect();
    (!harmful.is_empty()).then(|| format!("what it manages, through the finalizer {}", text::list(harmful)))
}

/// Whether the resource says that what it stands for is to stay.
fn orphans(key: &ObjectKey, live: &Value) -> bool {
    let (spec, annotations) = (&live["spec"], &live["metadata"]["annotations"]);
    let says = |field: &str, words: &[&str]| words.iter().any(|word| spec[field].text().eq_ignore_ascii_case(word));
    match key.kind.parts() {
        ("argoproj.io", "ApplicationSet") => {
            let adds_a_finalizer = !spec["template"]["metadata"]["finalizers"].items().is_empty();
            spec["syncPolicy"]["preserveResourcesOnDeletion"] == true && !adds_a_finalizer
        }
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => {
            let mirrors_prune = says("deletionPolicy", &["", "MirrorPrune"]);
            spec["suspend"] == true || says("deletionPolicy", &["Orphan"]) || (mirrors_prune && spec["prune"] == false)
        }
        ("helm.toolkit.fluxcd.io", "HelmRelease") => spec["suspend"] == true,
        ("postgresql.cnpg.io", "Database") => says("databaseReclaimPolicy", &["retain"]),
        // In Crossplane, a management policy that names Delete overrules the deletion policy.
        _ if spec["managementPolicies"].items().contains(&"Delete".into()) => false,
        _ if spec["managementPolicies"].as_array().is_some_and(|all| !all.is_empty() && !all.contains(&"*".into())) => {
            true
        }
        _ => {
            says("deletionPolicy", &["Orphan", "Retain", "Abandon"])
                || ORPHANING_ANNOTATIONS.iter().any(|(name, value)| annotations[name] == *value)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_is_harmless_only_by_its_finalizer_or_by_its_own_word() {
        let (crossplane, flux) = ("finalizer.managedresource.crossplane.io", "finalizers.fluxcd.io");
        let (database, kustomization) = ("rds.aws.upbound.io Instance", "kustomize.toolkit.fluxcd.io Kustomization");
        let (preserving, set) =
            (json!({"syncPolicy": {"preserveResourcesOnDeletion": true}}), "argoproj.io ApplicationSet");
        for (kind, finalizer, spec, is_risky) in [
            (database, crossplane, json!({"deletionPolicy": "Delete", "managementPolicies": ["*"]}), true),
            (database, crossplane, json!({"deletionPolicy": "Orphan", "managementPolicies": ["*"]}), false),
            (
                database,
                crossplane,
                json!({"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Delete"]}),
                true,
            ),
            (database, crossplane, json!({"deletionPolicy": "Delete", "managementPolicies": ["Observe"]}), false),
            (database, "", json!({}), false),
            ("never.seen.example Thing", "never.seen.example/clean-up", json!({}), true),
            ("keda.sh ScaledObject", "finalizer.keda.sh", json!({}), false),
            ("keda.sh ScaledObject", "finalizer.keda.sh other.example/x", json!({}), true),
            ("argoproj.io Application", "resources-finalizer.argocd.argoproj.io", json!({}), true),
            ("argoproj.io Application", "", json!({}), false),
            (set, "", json!({}), true),
            (set, "", preserving, false),
            (kustomization, flux, json!({"prune": true}), true),
            (kustomization, flux, json!({"prune": false}), false),
            (kustomization, flux, json!({"prune": false, "deletionPolicy": "Delete"}), true),
            ("helm.toolkit.fluxcd.io HelmRelease", flux, json!({}), true),
            ("source.toolkit.fluxcd.io GitRepository", flux, json!({}), false),
            (" Service", "service.kubernetes.io/load-balancer-cleanup", json!({}), false),
        ] {
            let (group, kind) = kind.split_once(' ').unwrap();
            let live = json!({"metadata": {"finalizers": Vec::from_iter(finalizer.split_whitespace())}, "spec": spec});
            let key = ashore_report::GroupKind::new(group, kind).named("", "x");
            assert_eq!(unseen_loss(&key, &live).is_some(), is_risky, "{kind} {live}");
        }
    }
}
