//! The checks of a CRD that is already on the cluster, whichever source has it.

mod age;
mod pruning;

use age::Age;
use ashore_cluster::{Error, Request, Selection};
use ashore_engine::Loss;
use ashore_health::model::Json;
use ashore_report::{Action, Code, FieldPath, Finding, Severity, text};
use pruning::Comparison;
use serde_json::Value;

use super::{Checker, Live, StepState};
use crate::{desired::defined_by, diff, fields, owner::release_of, refusal};

const SKIP_CRDS: &str = "; or pass --skip-crds to leave the CRDs as they are";

impl Checker<'_> {
    /// Returns its errors if the step is now decided. Otherwise it is decided like any other.
    pub(super) async fn decide_crd(&mut self, live: Option<&Value>) -> Option<Vec<Finding>> {
        if !self.step.object.is_a_crd() {
            return None;
        }
        let is_in_crds_folder = self.step.object.owner.is_a_chart();
        let Some(live) = live else {
            let is_out_of_reach =
                is_in_crds_folder && matches!(self.step.live, Live::Unreadable(_)) && self.is_kind_served().await;
            return is_out_of_reach
                .then(|| self.skip("this account may not read CRDs, and the cluster serves its kind"));
        };
        if self.context.ownership_conflict(&self.step.object, live).is_some() {
            return None;
        }
        if is_in_crds_folder && self.keep_shared_crd(live).await {
            return Some(Vec::new());
        }
        let finding = self.would_strand(live, if is_in_crds_folder { SKIP_CRDS } else { "" }).await?;
        if !finding.is_error() {
            self.step.object.warn_once(finding);
            return None;
        }
        // The earlier revision can do without the fields that it does not know.
        if self.context.engine.is_rollback() {
            let cause = format!("{}, so the rollback leaves it as it is", finding.cause);
            self.step.object.warn_once(Finding { cause, ..finding }.with_severity(Severity::Warning));
            return Some(self.skip("going back would strand stored objects"));
        }
        Some(vec![finding])
    }

    fn skip(&mut self, why: &str) -> Vec<Finding> {
        self.step.state = StepState::Passed(Action::Skipped, why.into());
        Vec::new()
    }

    async fn is_kind_served(&self) -> bool {
        let Some(defined) = defined_by(self.step.object.body()).pop() else { return false };
        matches!(self.context.session.cluster.find_kind(&defined.kind).await, Ok(Some(_)))
    }

    /// A file of `crds/` belongs to no release. True if the live CRD stays, because it may be newer or is out of reach.
    async fn keep_shared_crd(&mut self, live: &Value) -> bool {
        let age = if self.was_last_written_by_the_release(live) {
            None
        } else {
            Some(age::of(live, self.step.object.body()))
        };
        match age {
            Some(Age::Newer) => {
                self.skip("the cluster has a newer one, which this release did not install");
                return true;
            }
            Some(Age::Diverged) => {
                let cause = format!(
                    "{} is left as it is: this release did not install it, and the cluster's and the chart's each have something that the other lacks",
                    self.step.key()
                );
                let fix = "if the chart's is the one to use, apply that file with kubectl apply --server-side";
                self.step.object.warn_once(Finding::new(Code::IgnoredSetting, cause, fix).at(FieldPath::parse("spec")));
                self.skip("the cluster has another one, which this release did not install");
                return true;
            }
            Some(Age::Same | Age::Older) | None => {}
        }
        let is_as_sent = self.step.recorded.as_ref().is_some_and(|entry| entry.sent == Some(self.step.hash()));
        if is_as_sent && self.is_as_answered(live) {
            return false;
        }
        // With the same versions and fields, what is left to differ cannot tell which is newer.
        if age == Some(Age::Same) && !is_only_helms(live) {
            self.skip("the cluster has one with the same versions and fields, which this release did not install");
            return true;
        }
        match self.send(Some(live), true).await {
            Err(error) if error.status().is_some_and(|status| status.is_permission()) => {
                self.do_without_writing(live, &error);
                true
            }
            _ => false,
        }
    }

    fn was_last_written_by_the_release(&self, live: &Value) -> bool {
        let object = &self.step.object;
        let has_moved_from_templates =
            release_of(live).is_some() && object.owner.is_anothers(object.key(), live).is_none();
        let was_written = self.step.recorded.as_ref().is_some_and(|entry| !entry.adopted) && self.is_as_answered(live);
        was_written || (has_moved_from_templates && is_only_helms(live))
    }

    /// Whether nobody has changed it since the release's last revision.
    fn is_as_answered(&self, live: &Value) -> bool {
        let answered = self.step.recorded.as_ref().and_then(|entry| entry.answered.as_ref());
        is_only_helms(live) && answered == Some(&fields::fingerprint(live, self.step.object.manager()))
    }

    /// Helm's own upgrade never touches `crds/`, so it needs no permission beyond the namespace.
    fn do_without_writing(&mut self, live: &Value, refused: &Error) {
        let mut next = live.clone();
        diff::overlay(&mut next, self.step.object.body());
        if age::of(live, self.step.object.body()) != Age::Same || next["spec"]["versions"] != live["spec"]["versions"] {
            for finding in refusal::explain(&self.step.object, refused) {
                let cause =
                    format!("{} differs from the chart's and stays as it is: {}", self.step.key(), finding.cause);
                let fix = "have a cluster administrator apply the chart's crds/".into();
                let finding = Finding { cause, fix, evidence: Vec::new(), ..finding };
                self.step.object.warn_once(finding.with_severity(Severity::Warning));
            }
        }
        self.skip("this account may not write CRDs");
    }

    /// What writing the CRD would cost the objects that are stored under it. Only an error stands in its way.
    /// `otherwise` is added to its fix.
    pub async fn would_strand(&self, live: &Value, otherwise: &str) -> Option<Finding> {
        let (key, next) = (self.step.key(), self.body(Some(live)));
        let is_of_a_chart = self.step.object.owner.is_a_chart();
        let refusal = |cause: String, fix: &str, field: &str| {
            Finding::new(Code::WouldStrand, cause, format!("{fix}{otherwise}")).at(FieldPath::parse(field))
        };
        if let Some(name) = pruning::dropped_stored_version(live, &next) {
            let cause = format!("{key} drops version {name}, in which objects may still be stored");
            let fix = "keep that version until they are migrated and it has left status.storedVersions";
            return Some(refusal(cause, fix, "spec.versions"));
        }
        if !is_of_a_chart && self.context.engine.guard.allows(&[Loss::of(key)]) {
            return None;
        }
        let consent = if is_of_a_chart { "" } else { ", or pass --delete-data" };
        for comparison in pruning::comparisons(live, &next) {
            let (names, field) = match self.stranded_objects(&comparison).await {
                Ok(Some(found)) => found,
                Ok(None) => continue,
                Err(error) => {
                    let cause = format!(
                        "{key} drops fields, and its objects cannot be read to check whether they use those fields: {error}"
                    );
                    let fix = format!("ask for list on {} in all namespaces{consent}", comparison.read_as.plural);
                    // A plan is often made with an account that may do less than that of the deploy.
                    let is_only_a_plan = self.context.engine.is_preview && error.has_code(403);
                    let severity = if is_only_a_plan { Severity::Warning } else { Severity::Error };
                    return Some(refusal(cause, &fix, "spec.versions").with_severity(severity));
                }
            };
            return Some(match comparison.next {
                Some((position, _)) => refusal(
                    format!("{key} drops the field {field}, which {names} would lose"),
                    &format!("take the field out of those objects first{consent}"),
                    &format!("spec.versions[{position}].schema"),
                ),
                None => refusal(
                    format!("{key} serves no version, so {names} could no longer be read"),
                    "serve one",
                    "spec.versions",
                ),
            });
        }
        None
    }

    /// Their names, and the first field that one would lose.
    async fn stranded_objects(&self, comparison: &Comparison<'_>) -> Result<Option<(String, FieldPath)>, Error> {
        let (mut names, mut first) = (Vec::new(), None);
        let take = |page: Vec<Value>| {
            for object in page {
                if let Some(field) = comparison.lost_field(&object) {
                    names.push(object.name().to_owned());
                    first.get_or_insert(field);
                }
            }
        };
        let list = Request::list(&comparison.read_as, &Selection::namespace(""));
        self.context.session.cluster.each_page(list, take).await?;
        Ok(first.map(|field| (text::list_at_most(3, &names), field)))
    }
}

/// Whether Helm, or Ashore for a release, has written its versions, and nobody else.
fn is_only_helms(live: &Value) -> bool {
    let mut owners = fields::entries(live).iter().filter(|entry| entry["fieldsV1"]["f:spec"]["f:versions"].is_object());
    owners.all(|entry| entry["manager"].text().contains("helm"))
}
