//! Objects that can change only by being deleted and made again.

use ashore_cluster::{Error, Request};
use ashore_engine::Loss;
use ashore_health::{JobOutcome, job_outcome, template_path};
use ashore_report::{Action, Failure, FieldPath, Finding, differences};
use serde_json::Value;

use super::{Checker, StepState};
use crate::{
    diff,
    directives::keep_annotation,
    growth,
    hooks::{
        model::{is_failed_hook, runs, stamp_of},
        ttl,
    },
    prune::cascade::{self, drops_claims, may_hold_data},
};

const MUTABLE_IN_A_STATEFULSET: [&str; 7] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
];

/// A Job that only moves into a release, or out of one, has not changed.
fn is_a_mark_of_its_owner(path: &str) -> bool {
    path.starts_with("metadata.") && (path.contains("meta.helm.sh/") || path.contains("app.kubernetes.io/managed-by"))
}

impl Checker<'_> {
    /// A Job that has finished runs again if it failed or has changed, and so does a hook of another kind.
    pub(super) fn is_rerun(&self, live: &Value, answer: &Value) -> bool {
        if self.step.object.directives.is_stamped && runs(self.step.key()) && !self.step.key().is("batch", "Job") {
            return stamp_of(live) != stamp_of(answer) || is_failed_hook(live);
        }
        self.step.key().is("batch", "Job")
            && match job_outcome(live) {
                JobOutcome::Failed(_) => true,
                JobOutcome::Complete => {
                    let changes = diff::changes(live, answer, self.step.object.manager(), false);
                    changes.iter().any(|change| change.path != ttl::FIELD && !is_a_mark_of_its_owner(&change.path))
                }
                JobOutcome::Unfinished => false,
            }
    }

    pub(super) fn may_replace(&self, live: &Value) -> bool {
        let key = self.step.key();
        let is_asked =
            self.step.object.directives.replace || self.context.options.replace.iter().any(|name| name.names(key));
        key.is("batch", "Job") || (is_asked && self.protection(live).is_none())
    }

    /// A replacement is a delete, with the same protections. Returns the way past the one that holds.
    fn protection(&self, live: &Value) -> Option<String> {
        let key = self.step.key();
        if let Some(annotation) = keep_annotation(live) {
            return Some(format!("remove {annotation} from it in an earlier deploy, and pass --replace {key}"));
        }
        let takes_its_claims = drops_claims(live, "whenDeleted");
        (!self.context.engine.guard.allows(&[Loss::of(key)]) && (may_hold_data(key) || takes_its_claims))
            .then(|| format!("pass --replace {key} --delete-data to delete it, with its data, and recreate it"))
    }

    /// Finds the data that the planned write would take with it.
    pub async fn find_losses(&mut self, live: Option<&Value>) -> Result<(), Failure> {
        let (session, key) = (&self.context.session, self.step.key());
        self.step.losses = match (live, self.step.action()) {
            (Some(live), Some(Action::Replaced)) => cascade::trace(session, &[(key, live)]).await?.concat(),
            (Some(live), Some(Action::Updated)) if key.is("apps", "StatefulSet") => {
                cascade::scaled_away(&session.cluster, key, live, &self.merged(live)).await?
            }
            _ => Vec::new(),
        };
        Ok(())
    }

    /// Nothing is deleted before its replacement has passed validation, which the server does before it sees that the name is taken.
    pub(super) async fn plan_replacement(&mut self, live: &Value) -> Result<(), Error> {
        let object = &self.step.object;
        let create = Request::post(object.resource.collection_path(&object.key().namespace), object.body())
            .query("fieldValidation", "Strict");
        match self.context.session.cluster.send(&create.dry_run()).await {
            // The old object gives back its share of the quota, and its ports, when it goes.
            Err(error)
                if !error.has_code(409)
                    && !["exceeded quota", "already allocated"]
                        .iter()
                        .any(|words| error.to_string().contains(words)) =>
            {
                return Err(error);
            }
            _ => {}
        }
        self.step.growth = None;
        self.describe(live, &self.merged(live));
        self.step.rolls = template_path(&self.step.key().kind).is_some();
        self.step.state = StepState::Due(Action::Replaced);
        Ok(())
    }

    /// Makes an `immutable-field` finding exact, where the server's words are not.
    pub(super) fn explain_immutable(&self, live: &Value, finding: &mut Finding) {
        if let Some(field) = self.changed_within(live, &finding.field) {
            finding.cause = format!("{field} of {} cannot change", self.step.key());
            finding.field = field;
        }
        if let Some(way) = self.protection(live) {
            finding.fix = format!("undo the change, or {way}");
        }
        if self.step.growth.is_none() {
            growth::offer(self.step.object.body(), live, finding);
        }
    }

    /// The server blames all of `spec` for a StatefulSet, a claim or a pod.
    fn changed_within(&self, live: &Value, blamed: &FieldPath) -> Option<FieldPath> {
        let next = self.merged(live);
        let is_fixed = |path: &FieldPath| {
            !MUTABLE_IN_A_STATEFULSET.iter().any(|name| path.0.starts_with(&blamed.clone().key(name).0))
        };
        let mut changed = differences(live, &next).into_iter().map(|difference| difference.path);
        changed.find(|path| blamed.to_string() == "spec" && path.0.starts_with(&blamed.0) && is_fixed(path))
    }
}
