//! A controller that keeps an object as its own repository has it, and so undoes what a deploy writes.

use std::collections::BTreeMap;

use ashore_health::gitops::{self, AppKind, is_automated};
use ashore_observe::Session;
use ashore_report::{Action, Code, FieldPath, Finding, ObjectKey, text};
use futures::future::join_all;
use serde_json::Value;

use super::marks;
use crate::plan::{Plan, Step};

/// The app that would put `live` back.
fn keeper(key: &ObjectKey, live: &Value) -> Option<ObjectKey> {
    gitops::keeper(key, live)
        .filter(|app| AppKind::of(app).is_some_and(AppKind::is_of_argo) || !marks::is_spared_by_flux(live))
}

/// When it undoes a write, if it does. `own` is absent where it cannot be seen, as from another cluster than Argo CD's.
fn when(keeper: &ObjectKey, own: Option<&Value>) -> Option<&'static str> {
    let Some(spec) = own.map(|own| &own["spec"]) else { return Some("at its next sync") };
    let automated = &spec["syncPolicy"]["automated"];
    match keeper.kind.kind.as_str() {
        "Application" if !own.is_some_and(is_automated) => None,
        "Application" if automated["selfHeal"] == true => Some("at once"),
        "Application" => Some("at its next commit"),
        _ if spec["suspend"] == true => None,
        "HelmRelease" if spec["driftDetection"]["mode"] != "enabled" => Some("at its next upgrade"),
        _ => Some("at its next interval"),
    }
}

pub async fn warnings(session: &Session, plan: &Plan) -> Vec<Finding> {
    let mut kept = BTreeMap::<_, Vec<&Step>>::new();
    // A label that is added is left alone: each controller restores only the fields that its own manifest has.
    let is_overwritten = |step: &&Step| {
        matches!(step.action(), Some(Action::Updated | Action::Replaced))
            && !step.object.manager().is_a_controller()
            && step.changes.iter().any(|change| change.before.is_some())
    };
    for step in plan.steps.iter().filter(is_overwritten) {
        if let Some(keeper) = step.live().and_then(|live| keeper(step.key(), &live)) {
            kept.entry(keeper).or_default().push(step);
        }
    }
    let warning = async |(keeper, steps): (&ObjectKey, &Vec<&Step>)| {
        let is_argo = keeper.kind.group == "argoproj.io";
        let own = match session.cluster.find_kind(&keeper.kind).await {
            Ok(Some(resource)) => session.cluster.get::<Value>(&resource, keeper).await,
            found => found.map(|_| None),
        };
        // Flux runs in the cluster that it keeps, but for rare set-ups, so its labels outlive it.
        if !is_argo && matches!(own, Ok(None)) {
            return None;
        }
        let (when, names) = (when(keeper, own.ok().flatten().as_ref())?, steps.iter().map(|step| step.key()));
        let tool = if is_argo { "Argo CD" } else { "Flux" };
        let cause = format!(
            "{tool} manages {} through {keeper}, and will undo this change {when}",
            text::list_at_most(3, names)
        );
        let pause = if is_argo { "turn off its automated sync" } else { "suspend it" };
        let fix = format!("make the change in the repository of {keeper}, or {pause} first");
        let finding = Finding::new(Code::GitOpsConflict, cause, fix).at(FieldPath::parse("metadata.name"));
        Some(steps.first()?.object.manifest.locate(finding))
    };
    join_all(kept.iter().map(warning)).await.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use ashore_report::GroupKind;
    use serde_json::json;

    use super::*;

    const TRACKING: &str = "argocd.argoproj.io/tracking-id";

    #[test]
    fn an_object_is_kept_only_by_a_controller_that_has_marked_it_as_its_own() {
        let flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
        let instance = json!({"app.kubernetes.io/instance": "shop"});
        for (metadata, kept_by) in [
            (json!({"labels": flux}), Some(("flux", "apps"))),
            (json!({"labels": flux, "annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}), None),
            (json!({"annotations": {TRACKING: "shop:apps/Deployment:prod/web"}}), Some(("argocd", "shop"))),
            (json!({"annotations": {TRACKING: "team_shop:apps/Deployment:prod/web"}}), Some(("team", "shop"))),
            (json!({"annotations": {TRACKING: "shop:apps/Deployment:prod/original"}}), None),
            (json!({"labels": instance}), None),
            (
                json!({"labels": instance, "managedFields": [{"manager": "argocd-controller"}]}),
                Some(("argocd", "shop")),
            ),
        ] {
            let found =
                keeper(&GroupKind::new("apps", "Deployment").named("prod", "web"), &json!({"metadata": metadata}));
            assert_eq!(found.as_ref().map(|key| (key.namespace.as_str(), key.name.as_str())), kept_by, "{metadata}");
        }
    }

    #[test]
    fn a_controller_that_is_paused_undoes_nothing() {
        for (kind, spec, said) in [
            ("Application", json!({}), None),
            ("Application", json!({"syncPolicy": {"automated": {"enabled": false, "selfHeal": true}}}), None),
            ("Application", json!({"syncPolicy": {"automated": {}}}), Some("at its next commit")),
            ("Application", json!({"syncPolicy": {"automated": {"selfHeal": true}}}), Some("at once")),
            ("Kustomization", json!({"suspend": true}), None),
            ("Kustomization", json!({}), Some("at its next interval")),
            ("HelmRelease", json!({}), Some("at its next upgrade")),
        ] {
            assert_eq!(when(&GroupKind::new("", kind).named("", ""), Some(&json!({"spec": spec}))), said, "{spec}");
        }
    }
}
