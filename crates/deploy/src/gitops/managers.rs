//! The field managers of other deploy tools, and which of their fields pass to Ashore with an object.

use std::collections::BTreeSet;

use ashore_health::model::Json;
use ashore_report::{FieldPath, Segment};
use serde_json::Value;

use crate::fields;

const TOOLS: [&str; 11] = [
    "argocd-controller",
    "argocd-application-controller",
    "kustomize-controller",
    "helm-controller",
    "Terraform",
    "HashiCorp",
    "kapp",
    "kluctl",
    "tanka",
    "timoni",
    "pulumi-resource-kubernetes",
];
/// These have a version or a random suffix in their names.
const TOOL_PREFIXES: [&str; 2] = ["terraform-provider-", "pulumi-kubernetes"];

const OTHER_MANIFEST_WRITERS: [&str; 5] = ["ashore", "helm", "kubectl", "kubectl-client-side-apply", "kubectl-create"];

/// The labels and annotations by which a tool knows its objects. A later deploy still warns of that tool by them.
const TRACKING_PREFIXES: [&str; 7] = [
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/installation-id",
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "kapp.k14s.io/app",
    "kapp.k14s.io/association",
];

/// `next` with the marks by which a controller knows `live`. It adds them to whatever it applies.
pub(crate) fn with_tracking_of(live: &Value, next: &Value) -> Value {
    let others = ["meta.helm.sh/release-", "app.kubernetes.io/managed-by", "app.kubernetes.io/instance"];
    let mut marked = next.clone();
    for map in ["labels", "annotations"] {
        for (name, value) in live["metadata"][map].as_object().into_iter().flatten() {
            let is_set_anyway = TRACKING_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
            let is_a_default =
                others.iter().any(|prefix| name.starts_with(prefix)) && next["metadata"][map][name].is_null();
            if is_set_anyway || is_a_default {
                marked["metadata"][map][name] = value.clone();
            }
        }
    }
    marked
}

pub(crate) fn is_a_deploy_tool(manager: &str) -> bool {
    TOOLS.contains(&manager) || TOOL_PREFIXES.iter().any(|prefix| manager.starts_with(prefix))
}

/// Whether a tool's entry stands for the object that `body` describes, and not for a patch to it.
///
/// Terraform and Pulumi add single labels, keys or variables to the objects of others, under their usual names and by
/// server-side apply. Such a patch has few of the manifest's fields, and what it added must stay.
pub(crate) fn has_written_the_object(entry: &Value, live: &Value, body: &Value) -> bool {
    if entry["operation"] != "Apply" {
        return true;
    }
    let writes_manifests = |other: &&Value| {
        let name = other["manager"].text();
        other["subresource"].is_null() && (is_a_deploy_tool(name) || OTHER_MANIFEST_WRITERS.contains(&name))
    };
    let others: Vec<_> = fields::entries(live).iter().filter(writes_manifests).filter(|it| *it != entry).collect();
    let declared = |entry: &Value| -> BTreeSet<FieldPath> {
        fields::leaves(&entry["fieldsV1"]).into_iter().filter(|leaf| leaf.get(body).is_some()).collect()
    };
    let (own, mut all) = (declared(entry), declared(entry));
    all.extend(others.iter().flat_map(|other| declared(other)));
    let is_metadata = |leaf: &FieldPath| matches!(leaf.0.first(), Some(Segment::Key(name)) if name == "metadata");
    if all.iter().all(is_metadata) {
        all.retain(|leaf| !leaf.to_string().contains("ashore.dev/"));
    } else {
        all.retain(|leaf| !is_metadata(leaf));
    }
    let shared = all.intersection(&own).count();
    others.is_empty() || (shared > 0 && shared * 2 >= all.len())
}

/// The fields of a tool's entry that came from a manifest. The rest stay the tool's.
pub(crate) fn manifest_fields(entry: &Value, body: &Value) -> Value {
    let is_argo = entry["manager"].text().starts_with("argocd-");
    let stays = |field: &FieldPath| {
        let names: Vec<_> =
            field.0.iter().map(|step| if let Segment::Key(name) = step { name.as_str() } else { "" }).collect();
        match names.as_slice() {
            // These tools are also the controllers of kinds of their own.
            ["status" | "operation"] | ["metadata", "finalizers" | "ownerReferences"] => true,
            ["metadata", "labels", "app.kubernetes.io/instance"] if is_argo => field.get(body).is_none(),
            ["metadata", _, name] if TRACKING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => true,
            // A placeholder keeps its live value only as long as another manager owns that.
            _ => fields::is_placeholder(field, body),
        }
    };
    fields::without(&entry["fieldsV1"], &stays)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(manager: &str, operation: &str, keys: &[&str]) -> Value {
        let keys: Value = keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect();
        json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": keys}})
    }

    #[test]
    fn a_patch_to_anothers_object_is_told_from_the_whole_object() {
        let body = json!({"data": {"a": "1", "b": "1", "c": "1"}});
        let ours = || Some(entry("ashore", "Apply", &["a", "b", "c"]));
        for (tool, other, is_whole) in [
            (entry("Terraform", "Apply", &["gone"]), None, true),
            (entry("Terraform", "Apply", &["a", "b", "gone"]), ours(), true),
            (entry("Terraform", "Apply", &["gone"]), Some(entry("kubectl-edit", "Update", &["a"])), true),
            (entry("argocd-controller", "Update", &["gone"]), ours(), true),
            (entry("Terraform", "Apply", &["added"]), ours(), false),
            (entry("Terraform", "Apply", &["a", "added"]), ours(), false),
            (entry("pulumi-kubernetes-1f", "Apply", &["added"]), Some(entry("kubectl-create", "Update", &[])), false),
        ] {
            let live =
                json!({"metadata": {"managedFields": other.into_iter().chain([tool.clone()]).collect::<Value>()}});
            assert_eq!(has_written_the_object(&tool, &live, &body), is_whole, "{live}");
        }
    }

    #[test]
    fn tracking_labels_finalizers_and_the_values_of_placeholders_stay_the_tools() {
        let labels = json!({"f:kustomize.toolkit.fluxcd.io/namespace": {}, "f:team": {}});
        let set = json!({
            "f:metadata": {"f:labels": labels, "f:finalizers": {"v:\"a\"": {}}},
            "f:data": {"f:token": {}, "f:gone": {}},
        });
        let entry = json!({"manager": "kustomize-controller", "fieldsV1": set});
        assert_eq!(
            manifest_fields(&entry, &json!({"data": {"token": ""}})),
            json!({"f:metadata": {"f:labels": {"f:team": {}}}, "f:data": {"f:gone": {}}})
        );
    }
}
