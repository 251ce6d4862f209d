//! What Argo CD or Flux would do with the objects of a repository. It is only ever a plan.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use ashore_engine::{Check, Context, DeleteReason, Effect, Entry, Fate, Loss, Named, Removal};
use ashore_health::{Target, gitops::is_for_a_controller, is_custom};
use ashore_manifest::Manifest;
use ashore_report::{Action, Code, Event, Failure, FieldPath, Finding, ObjectKey, ObjectReport, Severity, text};
use async_trait::async_trait;
use serde_json::Value;

use super::{
    marks,
    sync::{HELM_HOOK, HOOK},
};
use crate::{
    Destination, Resolved,
    owner::{Owner, SyncedApp},
    plan::{Plan, Step, StepState},
    prune,
};

/// The objects of all apps. They are planned together, since a controller tries again until what one needs is there.
pub struct Synced {
    pub objects: Vec<(Manifest, SyncedApp)>,
    /// What the controllers would prune.
    pub going: Vec<ObjectKey>,
}

impl Synced {
    pub(crate) async fn resolve(self, context: &crate::context::Context<'_>) -> Result<Resolved, Failure> {
        let mut owners = HashMap::new();
        for (Manifest { key, .. }, app) in &self.objects {
            // Its kind may turn out to have no namespaces, or it may get the default one.
            for namespace in [&context.home, ""] {
                owners.entry(key.kind.named(namespace, &key.name)).or_insert_with(|| app.clone());
            }
            owners.insert(key.clone(), app.clone());
        }
        let manifests = self.objects.into_iter().map(|(manifest, _)| manifest).collect();
        let mut resolved = Resolved::new(&context.session.cluster, &context.home, manifests).await?;
        // An operator may bring its CRDs when it starts.
        let may_come = |manifest: &Manifest| is_custom(&manifest.key.kind) && !is_for_a_controller(&manifest.key);
        let mut seen = HashSet::new();
        let unserved = resolved.unknown.iter().filter(|own| may_come(own) && !marks::allows_a_missing_kind(&own.body));
        for manifest in unserved.filter(|own| seen.insert(&own.key.kind)) {
            let cause = format!(
                "the cluster has no kind {} in {}, and no app has its CRD",
                manifest.key.kind.kind,
                manifest.api_version()
            );
            let fix = "correct it, or add the CRD; if an operator installs that, the sync fails until it has";
            let finding = Finding::new(Code::UnknownKind, cause, fix).at(FieldPath::parse("kind"));
            context.session.reporter.found([manifest.locate(finding).with_severity(Severity::Warning)]);
        }
        resolved.admit_missing_kinds(may_come)?;
        resolved.mark(|key| owners.get(key).cloned().map_or(Owner::Nobody, Owner::Controller));
        Ok(resolved)
    }
}

/// A hook runs only in a sync, and an app in which nothing else differs has none.
pub(crate) fn pass_over_idle_hooks(plan: &mut Plan) {
    let is_a_hook = |step: &Step| [HOOK, HELM_HOOK].iter().any(|name| step.object.manifest.annotation(name).is_some());
    let changed = plan.steps.iter().filter(|step| !is_a_hook(step) && step.action().is_some_and(Action::is_change));
    let syncing: HashSet<_> = changed.filter_map(|step| step.object.owner.synced_by()).collect();
    for step in plan.steps.iter_mut().filter(|step| is_a_hook(step) && step.action().is_some_and(Action::is_change)) {
        if step.object.owner.synced_by().is_some_and(|app| !syncing.contains(&app)) {
            step.state = StepState::Passed(Action::Unchanged, "a hook, which runs only when its app changes".into());
            step.changes.clear();
        }
    }
}

/// An object that has left the repository.
pub struct Dropped {
    pub target: Target,
    pub app: SyncedApp,
    /// Whether it leaves an app that stays, or goes with its app.
    pub reason: DeleteReason,
    /// Why its app's settings spare it.
    pub spared: Option<String>,
}

impl Dropped {
    /// Why the controller leaves it. `object` is the live one, or else its last manifest.
    pub fn why_it_stays(&self, object: &Value) -> Option<String> {
        let mark = || marks::guard_for(self.app.kind, object, self.reason).map(|mark| format!("it is marked {mark}"));
        self.spared.clone().or_else(mark)
    }

    pub fn data_warning(&self, data: &[String]) -> Finding {
        let (key, others) = (&self.target.key, data.iter().filter(|own| **own != self.target.key.to_string()));
        let what = match others.collect::<BTreeSet<_>>() {
            others if others.is_empty() => "which may hold data".into(),
            others => format!("and with it {}", text::list_at_most(5, others)),
        };
        let cause = format!("{} would delete {key} of {}, {what}", self.app.kind.tool(), self.app.title);
        let fix =
            format!("if the data is to stay, first merge the annotation {}", marks::sparing_annotation(self.app.kind));
        Finding::new(Code::ControllerPrunes, cause, fix).on(key)
    }

    /// For a plan with no cluster, which cannot see what else would go.
    pub fn may_hold_data(&self) -> bool {
        prune::cascade::may_hold_data(&self.target.key)
    }
}

/// Shows what the controllers would delete. They have no data guard, so neither has this.
pub struct Pruning {
    pub destination: Rc<Destination>,
    pub dropped: Vec<Dropped>,
}

#[async_trait(?Send)]
impl Check for Pruning {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure> {
        let named = |Dropped { target, .. }: &Dropped| Named {
            key: target.key.clone(),
            entry: Entry { api_version: target.api_version.clone(), ..Entry::default() },
        };
        let found = prune::look_up(&self.destination.session, self.dropped.iter().map(named).collect()).await?;
        let mut changed = false;
        for (dropped, (removal, live)) in self.dropped.iter().zip(found) {
            let Some(live) = live else { continue };
            let removal = Removal { fate: dropped.why_it_stays(&live).map_or(Fate::Delete, Fate::Disown), ..removal };
            context
                .reporter
                .emit(Event::Acted(ObjectReport { synced_by: Some(dropped.app.title.clone()), ..removal.report() }));
            if removal.goes() {
                changed = true;
                // What these two hold is among the losses.
                let is_a_container = matches!(&*removal.key.kind.kind, "Namespace" | "CustomResourceDefinition");
                let loses_data = !removal.losses.is_empty() || (removal.holds_data && !is_a_container);
                context.reporter.found(loses_data.then(|| dropped.data_warning(&Loss::names(&removal.losses))));
                context.reporter.found(prune::addresses::lost(&removal.key, &live, "deleting"));
            }
        }
        Ok(Effect { changed, ..Effect::default() })
    }
}
