//! Whether a deploy writes an object at all, by the marks of Helm, Argo CD, Flux and kapp.

use ashore_report::ObjectKey;
use serde_json::Value;

use super::{
    marks,
    sync::{HELM_HOOK, HOOK, Hook, Turn},
};
use crate::hooks::model::runs;

/// Each exception has the mark that asks for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum WritePolicy {
    #[default]
    Always,
    IfAbsent(String),
    Never(String),
}

impl WritePolicy {
    /// For an object that is in no Helm release. Argo CD reads Helm's hook only where it finds none of its own.
    pub fn of_manifest(body: &Value, follows_argocd: bool) -> Self {
        let of_argo = argo_hook_for_another_time(body);
        let has_argo_hook = body["metadata"]["annotations"][HOOK].is_string();
        let of_helm = helm_hook_for_another_time(body).filter(|_| !(follows_argocd && has_argo_hook));
        match (of_argo.or(of_helm).or_else(|| marks::forbids_writing(body)), marks::forbids_updating(body)) {
            (Some(mark), _) => Self::Never(mark),
            (None, Some(mark)) => Self::IfAbsent(mark),
            (None, None) => Self::Always,
        }
    }

    /// A release needs all that Helm would create. Charts use Argo CD's `Skip` for just that.
    pub fn in_release(key: &ObjectKey, body: &Value) -> Self {
        let argo_hook = body["metadata"]["annotations"][HOOK].as_str().and_then(|phases| Hook::parse(phases).ok());
        let of_argo = argo_hook_for_another_time(body).filter(|_| argo_hook.is_some_and(|it| it.turn == Turn::Dormant));
        match (of_argo.or_else(|| helm_hook_for_another_time(body)), marks::forbids_writing(body)) {
            (Some(mark), _) if runs(key) => Self::Never(mark),
            (_, mark) => mark.or_else(|| marks::forbids_updating(body)).map_or(Self::Always, Self::IfAbsent),
        }
    }

    pub fn is_never(&self) -> bool {
        matches!(self, Self::Never(_))
    }
}

/// A misspelt phase counts too, since Argo CD would not write that object either.
fn argo_hook_for_another_time(body: &Value) -> Option<String> {
    let phases = body["metadata"]["annotations"][HOOK].as_str()?;
    let is_for_a_deploy = phases.split(',').any(|phase| Hook::parse(phase).is_ok_and(Hook::is_for_a_deploy));
    (!is_for_a_deploy).then(|| format!("{HOOK}: {phases}"))
}

fn helm_hook_for_another_time(body: &Value) -> Option<String> {
    let events = body["metadata"]["annotations"][HELM_HOOK].as_str()?;
    (!Hook::from_helm(events)?.is_for_a_deploy()).then(|| format!("{HELM_HOOK}: {events}"))
}

#[cfg(test)]
mod tests {
    use ashore_report::GroupKind;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_mark_decides_with_the_flag_without_it_and_in_a_release() {
        const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
        let name = |policy| match policy {
            WritePolicy::Always => "always",
            WritePolicy::IfAbsent(_) => "once",
            WritePolicy::Never(_) => "never",
        };
        for (annotations, expected) in [
            (json!({}), ["always"; 3]),
            (json!({HELM_HOOK: "pre-delete"}), ["never"; 3]),
            (json!({HELM_HOOK: "Post-Delete, pre-rollback,post-rollback"}), ["never"; 3]),
            (json!({HELM_HOOK: "test"}), ["never"; 3]),
            (json!({HELM_HOOK: "test-success"}), ["never"; 3]),
            (json!({HELM_HOOK: "test-failure"}), ["never"; 3]),
            (json!({HELM_HOOK: "pre-upgrade,pre-rollback"}), ["always"; 3]),
            (json!({HELM_HOOK: "crd-install"}), ["always"; 3]),
            (json!({HOOK: "PreDelete"}), ["never"; 3]),
            (json!({HOOK: "SyncFail"}), ["never"; 3]),
            (json!({HOOK: "PostSync,SyncFail"}), ["always"; 3]),
            (json!({HOOK: "Skip"}), ["never", "never", "always"]),
            (json!({HOOK: "predelete"}), ["never", "never", "always"]),
            (json!({HOOK: "Skip", HELM_HOOK: "pre-install"}), ["never", "never", "always"]),
            (json!({HOOK: "PostSync", HELM_HOOK: "test"}), ["always", "never", "never"]),
            (json!({SSA: "IfNotPresent"}), ["once"; 3]),
            (json!({SSA: "Ignore"}), ["never", "never", "once"]),
            (json!({SSA: "Merge"}), ["always"; 3]),
            (json!({"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}), ["never", "never", "once"]),
            (json!({"kapp.k14s.io/update-strategy": "skip"}), ["once"; 3]),
            (json!({"kapp.k14s.io/exists": ""}), ["never", "never", "once"]),
        ] {
            let body = json!({"metadata": {"annotations": annotations}});
            let found = [
                WritePolicy::of_manifest(&body, true),
                WritePolicy::of_manifest(&body, false),
                WritePolicy::in_release(&GroupKind::new("batch", "Job").named("a", "a"), &body),
            ];
            assert_eq!(found.map(name), expected, "{annotations}");
        }
    }
}
