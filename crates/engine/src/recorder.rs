//! The outcome of a run, in the record.

use std::{collections::BTreeMap, time::Duration};

use ashore_report::{
    Event, Exit, Failure, Finding, ServingEvidence,
    details::{Ending, Outcome},
    provenance::{Inputs, RecordedFinding, Stamp},
};
use tokio::time::timeout;

use crate::{
    context::Purpose,
    engine::Engine,
    graph::Shape,
    progress::Meant,
    prune::leftovers::Leftovers,
    record::{FailedStep, Part, Revision},
};

/// How long a run that has been stopped, or cut off, may still spend on its record.
const LAST_WRITE: Duration = Duration::from_secs(4);

pub(crate) struct Recorder<'a> {
    pub leftovers: Leftovers<'a>,
    pub restart: bool,
}

impl Recorder<'_> {
    pub async fn record_success(&self, outcome: Outcome) -> Result<(), Failure> {
        self.record(outcome, None, &[], true).await
    }

    /// A second error never replaces the first, so it is only noted.
    pub async fn record_failure(&self, outcome: Outcome, failure: &Failure) {
        let Engine { ledger, reporter, stop, options, .. } = self.leftovers.engine;
        let error = failure.findings.iter().find(|finding| finding.is_error() && outcome != Outcome::Healthy);
        let error = error.map(|finding| finding.code.to_string());
        let has_a_revision = ledger.is_open() || (outcome == Outcome::Failed && self.has_judged_something_unproven());
        let has_failed_a_check =
            outcome == Outcome::Failed && ledger.exists() && self.leftovers.progress.borrow().has_failed_a_check;
        if !has_a_revision && !has_failed_a_check {
            return;
        }
        let is_calm = matches!(failure.exit, Exit::Failed | Exit::BadInput);
        let patience = if is_calm { options.timeout.max(LAST_WRITE) } else { LAST_WRITE };
        let _recording = stop.cleaning_up("recording the outcome");
        ledger.record_mut().failed_step = self.failed_step(outcome, error.clone());
        let recorded = async {
            if has_a_revision {
                self.record(outcome, error, &failure.findings, false).await
            } else {
                ledger.save().await
            }
        };
        if !matches!(timeout(patience, recorded).await, Ok(Ok(()))) {
            reporter.note(
                "the outcome could not be recorded; the record still lists every object, and the next run repairs it",
            );
        }
    }

    /// A file that is empty while no object is missing is a placeholder, and holds back no later pruning.
    fn record_empty_files(&self) {
        let Leftovers { engine, graph, purpose, .. } = self.leftovers;
        if purpose != Purpose::Deploy || graph.only.is_some() {
            return;
        }
        let files = graph.empty_files.borrow();
        let lacks_nothing = files.is_empty() || self.leftovers.undeclared(|meant| meant == Meant::No).is_empty();
        let known = &mut engine.ledger.record_mut().empty_files;
        *known = files.iter().filter(|file| lacks_nothing || known.contains(file)).cloned().collect();
    }

    fn failed_step(&self, outcome: Outcome, error: Option<String>) -> Option<FailedStep> {
        let progress = self.leftovers.progress.borrow();
        let turn = progress.turns.values().find(|turn| turn.ending == Ending::Failed && !turn.task.id.is_empty())?;
        Some(FailedStep { name: turn.task.id.clone(), error: error.filter(|_| outcome == Outcome::Failed)? })
    }

    /// Whether a run that wrote nothing has waited for what an earlier one left unproven, as after an interruption.
    fn has_judged_something_unproven(&self) -> bool {
        let (record, progress) = (self.leftovers.engine.ledger.record(), self.leftovers.progress.borrow());
        let is_proven = |last: &Revision| {
            let chosen = || last.units.iter().filter(|part| self.leftovers.graph.has_chosen(&part.step));
            last.outcome == Outcome::Healthy && chosen().all(Part::is_good)
        };
        !progress.reached.is_empty() && !record.revisions.last().is_none_or(is_proven)
    }

    async fn record(
        &self,
        outcome: Outcome,
        error: Option<String>,
        findings: &[Finding],
        is_finished: bool,
    ) -> Result<(), Failure> {
        let Engine { ledger, reporter, .. } = self.leftovers.engine;
        let (parts, serving) = (self.parts(), ServingEvidence::of(findings, reporter));
        let is_same = |last: &Revision| {
            let digests = last.digests();
            digests.len() == parts.len() && parts.iter().all(|part| digests.get(&part.id()) == Some(&part.digest()))
        };
        // A source can change without changing the world, and a rollback must then find the new one.
        let is_new = ledger.is_open() || !ledger.record().revisions.last().is_some_and(is_same);
        if is_new {
            if !ledger.lock_late().await? {
                return Ok(());
            }
            ledger.open(self.leftovers.purpose.restored(), self.restart, &self.leftovers.engine.options).await;
            self.keep_documents().await?;
        }
        let parts = if is_new { self.parts() } else { parts };
        // The revision was opened at the first write, before later steps had read their sources.
        let stamp = if is_new { ledger.stamp(&self.leftovers.engine.options).await } else { None };
        if is_finished {
            self.record_empty_files();
        }
        {
            let mut record = ledger.record_mut();
            if let Some(last) = record.revisions.last_mut() {
                if is_new {
                    let is_carried_over = |part: &Part| part.revision < last.revision;
                    last.has_unlisted_secrets &= last.rollback_to.is_some() || parts.iter().any(is_carried_over);
                    (last.outcome, last.error, last.units) = (outcome, error, parts.clone());
                    if let Some(inputs) = last.inputs.as_mut().filter(|_| last.rollback_to.is_none()) {
                        inputs.vars = self.variables(&parts, is_finished);
                        if let Some(stamp) = stamp {
                            add_later_sources(inputs, last.commit.as_ref(), stamp);
                        }
                    }
                } else if outcome != Outcome::Unverified {
                    last.judge_again(outcome, error, &parts);
                }
                if last.outcome == outcome && (serving.is_some() || outcome == Outcome::Healthy) {
                    last.serving = serving;
                }
                if last.outcome == outcome && (last.findings.is_empty() || last.error.is_none()) {
                    last.findings =
                        last.error.as_ref().map(|_| RecordedFinding::all_of(findings, reporter)).unwrap_or_default();
                }
                reporter.emit(Event::Revision(last.revision));
            }
            record.close_pending();
            record.rollback_target.take_if(|_| is_finished);
            record.failed_step.take_if(|step| is_finished && self.leftovers.graph.has_chosen(&step.name));
            record.trim();
        }
        let has_nothing_else_to_save = ledger.is_saved();
        if !is_new && is_finished {
            self.confirm(&parts, outcome).await;
        }
        let save = async { if ledger.is_saved() || !ledger.lock_late().await? { Ok(()) } else { ledger.save().await } };
        match save.await {
            Err(failure) if has_nothing_else_to_save && !matches!(failure.exit, Exit::Signalled(_)) => {
                reporter.note("the record could not be written, so it has no note of this run, which changed nothing");
                Ok(())
            }
            saved => saved,
        }
    }

    /// A step that was never read may put any variable into a Secret. Only one that names an image is then known not to be secret.
    fn variables(&self, parts: &[Part], is_finished: bool) -> BTreeMap<String, Option<String>> {
        let Leftovers { engine, graph, .. } = self.leftovers;
        let mut inputs = engine.options.inputs.clone();
        inputs.forget_secrets(&engine.reporter);
        let has_read_all = graph.shape == Shape::Lone || (is_finished && graph.only.is_none());
        let images = || parts.iter().flat_map(|part| part.artifacts.image_digests.keys());
        for value in inputs.vars.values_mut().filter(|_| !has_read_all) {
            value.take_if(|value| !images().any(|image| image.contains(value.as_str())));
        }
        inputs.vars
    }

    /// A commit that changes nothing in one environment may change the next, so a promotion must know of it.
    async fn confirm(&self, parts: &[Part], outcome: Outcome) {
        let Leftovers { engine: Engine { ledger, options, .. }, graph, purpose, .. } = self.leftovers;
        if purpose != Purpose::Deploy || ledger.record().environment.is_none() {
            return;
        }
        let Some(stamp) = ledger.stamp(options).await else { return };
        ledger.renew_preview(stamp.time);
        let is_all_proven = outcome == Outcome::Healthy && graph.only.is_none();
        if let Some(last) = ledger.record_mut().revisions.last_mut().filter(|_| is_all_proven) {
            last.confirm(stamp, parts);
        }
    }

    fn parts(&self) -> Vec<Part> {
        let record = self.leftovers.engine.ledger.record();
        let earlier = record.revisions.last().map(|last| last.units.as_slice()).unwrap_or_default();
        self.leftovers.progress.borrow().parts(self.leftovers.graph, &record, earlier)
    }

    /// All that is new in this revision goes into one list, so that many small units cost one write.
    async fn keep_documents(&self) -> Result<(), Failure> {
        let (mut documents, mut spans) = (Vec::new(), Vec::new());
        for reached in &mut self.leftovers.progress.borrow_mut().reached {
            let start = documents.len();
            documents.append(&mut reached.documents);
            spans.push(start..documents.len());
        }
        let chunks = self.leftovers.engine.ledger.keep(&documents).await?;
        for (reached, span) in self.leftovers.progress.borrow_mut().reached.iter_mut().zip(spans) {
            if let Some(content) = reached.part.content.as_mut().filter(|_| !span.is_empty()) {
                (content.chunks, content.spans) = (chunks.clone(), vec![span]);
            }
        }
        Ok(())
    }
}

/// `commit` is the one that was checked out at the run's first write.
fn add_later_sources(inputs: &mut Inputs, commit: Option<&String>, later: Stamp) {
    let moved = (later.commit.as_ref() != commit).then(|| "the checkout, which moved during the run".to_owned());
    for source in later.inputs.uncommitted.into_iter().chain(moved) {
        if !inputs.uncommitted.contains(&source) {
            inputs.uncommitted.push(source);
        }
    }
    inputs.downloads.extend(later.inputs.downloads);
}

impl Revision {
    /// For a run that found all of this revision in place and healthy. Uncommitted sources prove no commit.
    fn confirm(&mut self, stamp: Stamp, parts: &[Part]) {
        for (own, part) in self.units.iter_mut().zip(parts).filter(|(own, part)| own.id() == part.id()) {
            own.artifacts = part.artifacts.clone();
        }
        let given = |inputs: &Inputs| Inputs { ci_run: None, promoted_from: None, ..inputs.clone() };
        let (commit, inputs) = self.latest_source();
        let is_news = commit != stamp.commit.as_ref() || inputs.map(given) != Some(given(&stamp.inputs));
        let is_committed = stamp.commit.is_some() && stamp.inputs.uncommitted.is_empty();
        if is_news && (is_committed || commit.is_none()) {
            self.confirmed = Some(stamp);
        }
    }

    /// For a run that found this revision in place, and waited for some or all of it.
    fn judge_again(&mut self, outcome: Outcome, error: Option<String>, parts: &[Part]) {
        let judged: std::collections::HashMap<_, _> = parts.iter().map(|part| (part.id(), part)).collect();
        let again = |own: &Part| match judged.get(&own.id()) {
            Some(part) => {
                let is_newly_proven = part.outcome == Outcome::Healthy && own.outcome != Outcome::Healthy;
                let artifacts = if is_newly_proven { &part.artifacts } else { &own.artifacts }.clone();
                Part { outcome: part.outcome, step: part.step.clone(), artifacts, ..own.clone() }
            }
            None => own.clone(),
        };
        self.units = self.units.iter().map(again).collect();
        let is_proven = outcome == Outcome::Healthy && self.units.iter().all(Part::is_good);
        if is_proven || (outcome == Outcome::Failed && self.outcome != Outcome::Healthy) {
            (self.outcome, self.error) = (outcome, error);
        }
    }
}
