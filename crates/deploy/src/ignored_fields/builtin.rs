//! The fields that well-known controllers are meant to fill in or rewrite.

use ashore_health::model::Json;
use serde_json::Value;

/// How to tell that a field is a controller's.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    /// The field's very name says so.
    Named,
    /// A controller has set it, and the object asks for that.
    Invited(fn(&Value) -> bool),
    /// A controller has set it, and the manifest has only a placeholder there.
    Placeholder,
    /// A manager with one of these words in its name has set it.
    SetBy(&'static [&'static str]),
    /// It is the manifest's, but a controller adds the items that pass this test to the list at this path within it.
    Extended(&'static str, fn(item: &Value, list: &[Value]) -> bool),
}

const WEBHOOKS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const WORKLOADS: &[&str] = &["Deployment", "StatefulSet", "DaemonSet", "DeploymentConfig"];
const ROUTES: &[&str] = &["HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute"];
/// Argo Rollouts, its Gateway API plugin, and Flagger.
const PROGRESSIVE_DELIVERY: Sign = Sign::SetBy(&["rollouts", "gatewayapi", "flagger"]);

pub(super) const CUSTOMS: &[(&[&str], &str, Sign)] = &[
    (&["ClusterRole"], "rules", Sign::Invited(|role| role["aggregationRule"].is_object())),
    (WEBHOOKS, "webhooks[*].clientConfig.caBundle", Sign::Invited(asks_for_a_ca)),
    (WEBHOOKS, "webhooks[*].clientConfig.caBundle", Sign::Placeholder),
    (WEBHOOKS, "webhooks[*].rules", Sign::Placeholder),
    (WEBHOOKS, "webhooks[*].failurePolicy", Sign::SetBy(&["pilot-discovery"])),
    (WEBHOOKS, "webhooks[*].namespaceSelector", Sign::Extended("matchExpressions", is_an_exemption)),
    (&["CustomResourceDefinition"], "spec.conversion.webhook.clientConfig.caBundle", Sign::Invited(asks_for_a_ca)),
    (&["CustomResourceDefinition"], "spec.conversion.webhook.clientConfig.caBundle", Sign::Placeholder),
    (&["APIService"], "spec.caBundle", Sign::Invited(asks_for_a_ca)),
    (&["APIService"], "spec.caBundle", Sign::Placeholder),
    (&["Secret", "ConfigMap"], "data.*", Sign::Placeholder),
    (&["Endpoints"], "subsets", Sign::Placeholder),
    (&["PersistentVolumeClaim"], "spec.volumeName", Sign::Placeholder),
    (&["PersistentVolume"], "spec.claimRef", Sign::SetBy(&["kube-controller-manager", "kube-scheduler"])),
    (&["Route"], "spec.host", Sign::Placeholder),
    (
        &["ServiceAccount"],
        "imagePullSecrets",
        Sign::Extended("", |secret, _| secret["name"].text().contains("-dockercfg-")),
    ),
    (WORKLOADS, "spec.template.spec.containers[*].image", Sign::Invited(has_image_triggers)),
    (WORKLOADS, "spec.template.spec.initContainers[*].image", Sign::Invited(has_image_triggers)),
    (WORKLOADS, "spec.replicas", PROGRESSIVE_DELIVERY),
    (&["Service"], "spec.selector.rollouts-pod-template-hash", Sign::Named),
    (&["Service"], "spec.selector", Sign::SetBy(&["flagger"])),
    (&["DestinationRule"], "spec.subsets[*].labels.rollouts-pod-template-hash", Sign::Named),
    (&["VirtualService"], "spec.*[*].route[*].weight", PROGRESSIVE_DELIVERY),
    (ROUTES, "spec.rules[*].backendRefs[*].weight", PROGRESSIVE_DELIVERY),
    (&["TraefikService"], "spec.weighted.services[*].weight", PROGRESSIVE_DELIVERY),
    (&["Ingress"], "metadata.annotations.*", Sign::SetBy(&["rollouts"])),
];

/// As cert-manager and OpenShift's service CA are asked.
fn asks_for_a_ca(object: &Value) -> bool {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    annotations.any(|name| name.contains("/inject-ca") || name.ends_with("/inject-apiserver-ca"))
}

fn has_image_triggers(object: &Value) -> bool {
    object["metadata"]["annotations"]["image.openshift.io/triggers"].is_string()
        || object["spec"]["triggers"].items().iter().any(|trigger| trigger["imageChangeParams"]["automatic"] == true)
}

/// AKS and Knative keep webhooks away from their own namespaces. Outside AKS, `control-plane` is an ordinary label.
fn is_an_exemption(expression: &Value, all: &[Value]) -> bool {
    const AKS: &str = "kubernetes.azure.com/managedby";
    match expression["key"].text() {
        "control-plane" => all.iter().any(|other| other["key"] == AKS),
        key => matches!(key, AKS | "webhooks.knative.dev/exclude"),
    }
}
