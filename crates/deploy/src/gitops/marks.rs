//! The annotations of other tools that forbid a write or a delete, or allow a replacement.

use ashore_engine::DeleteReason;
use ashore_health::gitops::AppKind;
use serde_json::Value;

use crate::fields::{self, Manager};

const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const FLUX_SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
pub(crate) const FLUX_SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";
const FLUX_NO_PRUNE: (&str, &str) = ("kustomize.toolkit.fluxcd.io/prune", "disabled");
const HELM_KEEP: (&str, &str) = ("helm.sh/resource-policy", "keep");
/// Flux neither writes nor deletes an object that has one of these, in its manifest or on the cluster.
const FLUX_EXCLUSIONS: [(&str, &str); 2] =
    [("kustomize.toolkit.fluxcd.io/reconcile", "disabled"), (FLUX_SSA, "Ignore")];

/// Flux reads its keys from labels too.
fn says(object: &Value, key: &str, value: &str) -> bool {
    let written = ["annotations", "labels"].into_iter().filter_map(|map| object["metadata"][map][key].as_str());
    written.flat_map(|list| list.split(',')).any(|own| own.trim().eq_ignore_ascii_case(value))
}

/// The first of `marks` that `object` has, as it is written.
fn first_of<'a>(object: &Value, marks: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let (key, value) = marks.into_iter().find(|(key, value)| says(object, key, value))?;
    Some(if value.is_empty() { key.into() } else { format!("{key}: {value}") })
}

/// The mark by which a manifest asks not to be written at all.
pub(crate) fn forbids_writing(body: &Value) -> Option<String> {
    first_of(body, FLUX_EXCLUSIONS.into_iter().chain([("kapp.k14s.io/noop", ""), ("kapp.k14s.io/exists", "")]))
}

/// The mark by which a manifest asks to be created, and then left alone.
pub(crate) fn forbids_updating(body: &Value) -> Option<String> {
    first_of(body, [(FLUX_SSA, "IfNotPresent"), ("kapp.k14s.io/update-strategy", "skip")])
}

/// The mark that someone has put on `live` to keep deploys off it. One that Ashore wrote goes when it leaves the source.
///
/// Flux reads `IfNotPresent` from the manifest, which a Kustomization may patch. So that counts if Flux has written it.
pub(crate) fn suspension(live: &Value) -> Option<String> {
    let is_set_by = |manager: &str, key: &str| {
        let mut sets = fields::entries(live).iter().filter(|entry| entry["manager"] == manager);
        let has_it =
            |set: &Value| ["f:annotations", "f:labels"].iter().any(|map| set[map][format!("f:{key}")].is_object());
        sets.any(|entry| has_it(&entry["fieldsV1"]["f:metadata"]))
    };
    let of_flux = Some((FLUX_SSA, "IfNotPresent")).filter(|_| is_set_by("kustomize-controller", FLUX_SSA));
    first_of(
        live,
        FLUX_EXCLUSIONS.into_iter().chain(of_flux).filter(|(key, _)| !is_set_by(Manager::Ashore.name(), key)),
    )
}

/// Whether the fields that other tools have added to the object are to stay.
pub(crate) fn keeps_added_fields(body: &Value, live: &Value) -> bool {
    [body, live].iter().any(|object| says(object, FLUX_SSA, "Merge"))
}

/// Whether Flux has written `live`, and would fill in the variables of `body`.
pub(crate) fn is_substituted_by_flux(body: &Value, live: &Value) -> bool {
    let is_of_flux = live["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"].is_string()
        || fields::entries(live).iter().any(|it| it["manager"] == "kustomize-controller" && it["operation"] == "Apply");
    is_of_flux && !says(body, FLUX_SUBSTITUTE, "disabled")
}

/// Whether the object's CRD may be missing until the deploy is under way.
pub(crate) fn allows_a_missing_kind(body: &Value) -> bool {
    says(body, ARGO_OPTIONS, "SkipDryRunOnMissingResource=true")
}

/// The mark that keeps `object` from this kind of delete.
pub(crate) fn guard(object: &Value, reason: DeleteReason) -> Option<String> {
    let of_argo = match reason {
        DeleteReason::Pruning => ["Prune=false", "Prune=confirm"],
        DeleteReason::Deleting | DeleteReason::Last => ["Delete=false", "Delete=confirm"],
    };
    let others = [FLUX_NO_PRUNE, ("kapp.k14s.io/delete-strategy", "orphan")];
    first_of(object, of_argo.map(|option| (ARGO_OPTIONS, option)).into_iter().chain(others).chain(FLUX_EXCLUSIONS))
}

/// The mark for which the controller of this kind of app leaves `object` when it would delete it.
pub(crate) fn guard_for(kind: AppKind, object: &Value, reason: DeleteReason) -> Option<String> {
    match kind {
        AppKind::HelmRelease => first_of(object, [HELM_KEEP]),
        AppKind::Kustomization => first_of(object, [FLUX_NO_PRUNE].into_iter().chain(FLUX_EXCLUSIONS)),
        AppKind::Application | AppKind::ApplicationSet => {
            let of_helm = first_of(object, [HELM_KEEP]).filter(|_| reason != DeleteReason::Pruning);
            guard(object, reason).filter(|mark| mark.starts_with(ARGO_OPTIONS)).or(of_helm)
        }
    }
}

/// What makes the controller of this kind of app leave an object for good.
pub(crate) fn sparing_annotation(kind: AppKind) -> &'static str {
    match kind {
        AppKind::HelmRelease => "helm.sh/resource-policy: keep",
        AppKind::Kustomization => "kustomize.toolkit.fluxcd.io/prune: disabled",
        AppKind::Application | AppKind::ApplicationSet => "argocd.argoproj.io/sync-options: Prune=false,Delete=false",
    }
}

/// Each of these has its own tool delete an object that cannot be changed in place.
pub(crate) fn allows_replacing(object: &Value) -> bool {
    [
        (ARGO_OPTIONS, "Force=true"),
        ("kustomize.toolkit.fluxcd.io/force", "enabled"),
        ("kapp.k14s.io/update-strategy", "fallback-on-replace"),
        ("kapp.k14s.io/update-strategy", "always-replace"),
    ]
    .into_iter()
    .any(|(key, value)| says(object, key, value))
}

/// Often this only gets a large object past the limit on annotations, so it takes `--argocd` to count.
pub(crate) fn asks_to_replace(object: &Value) -> bool {
    says(object, ARGO_OPTIONS, "Replace=true")
}

/// Whether Flux has been told to leave `live` as it finds it.
pub(crate) fn is_spared_by_flux(live: &Value) -> bool {
    let others = [(FLUX_SSA, "IfNotPresent"), ("helm.toolkit.fluxcd.io/driftDetection", "disabled")];
    first_of(live, FLUX_EXCLUSIONS.into_iter().chain(others)).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mark_on_the_live_object_counts_by_who_put_it_there() {
        for (value, manager, holds) in [
            ("Ignore", "kubectl-annotate", true),
            ("Ignore", "ashore", false),
            ("IfNotPresent", "kustomize-controller", true),
            ("IfNotPresent", "kubectl-annotate", false),
            ("Merge", "kustomize-controller", false),
        ] {
            let set = json!({"f:metadata": {"f:annotations": {format!("f:{FLUX_SSA}"): {}}}});
            let managed = json!([{"manager": manager, "fieldsV1": set}]);
            let live = json!({"metadata": {"annotations": {FLUX_SSA: value}, "managedFields": managed}});
            assert_eq!(suspension(&live).is_some(), holds, "{value} by {manager}");
        }
    }

    #[test]
    fn each_guard_holds_against_the_deletes_that_its_own_tool_means() {
        for (map, key, value, from_pruning, from_deleting) in [
            ("annotations", ARGO_OPTIONS, "Prune=false", true, false),
            ("annotations", ARGO_OPTIONS, "ServerSideApply=true, Delete=false", false, true),
            ("annotations", ARGO_OPTIONS, "Prune=confirm,Delete=confirm", true, true),
            ("annotations", ARGO_OPTIONS, "PruneLast=true,Prune=true", false, false),
            ("labels", "kustomize.toolkit.fluxcd.io/prune", "Disabled", true, true),
            ("annotations", "kustomize.toolkit.fluxcd.io/prune", "enabled", false, false),
            ("annotations", FLUX_SSA, "Ignore", true, true),
            ("annotations", FLUX_SSA, "IfNotPresent", false, false),
            ("annotations", "kapp.k14s.io/delete-strategy", "orphan", true, true),
            ("annotations", "kapp.k14s.io/delete-strategy", "", false, false),
        ] {
            let object = json!({"metadata": {map: {key: value}}});
            let holds = [DeleteReason::Pruning, DeleteReason::Deleting].map(|reason| guard(&object, reason).is_some());
            assert_eq!(holds, [from_pruning, from_deleting], "{object}");
        }
    }
}
