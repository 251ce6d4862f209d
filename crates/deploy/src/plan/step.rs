use std::collections::BTreeSet;

use ashore_engine::{DataLoss, DeleteReason, Displacement, Entry, Exclusive, Loss, Operation, Refusal, Reviewed};
use ashore_health::{
    HealthRules, Intent, JobOutcome, Target, Written, is_custom, is_passive, job_outcome, template_path,
};
use ashore_report::{Action, Code, Event, FieldChange, FieldPath, Finding, Health, ObjectKey, ObjectReport, Reporter};
use serde_json::Value;

use super::Live;
use crate::{
    desired::Desired, diff, directives::keep_annotation, exclusive, fields, gitops::marks, growth::Growth,
    order::Place, ownership,
};

#[derive(Debug, Default)]
pub enum StepState {
    #[default]
    Open,
    /// The server cannot check it until this other object is written.
    Deferred(String),
    /// It is to be created, updated or replaced.
    Due(Action),
    /// It is on the cluster as it should be.
    Landed(Action, Landed),
    /// Nothing is to be done or waited for, for this reason.
    Passed(Action, String),
    Failed,
}

/// An object as the server last answered.
#[derive(Clone, Debug)]
pub struct Landed {
    pub written: Written,
    /// The hash of what was asked for.
    pub sent: String,
    pub fingerprint: String,
    pub is_passive: bool,
    /// A Job or a hook that has run to its end.
    pub is_complete: bool,
    /// A Job that has ended, and failed.
    pub has_failed: bool,
}

/// One object of a plan.
#[derive(Debug)]
pub struct Step {
    pub object: Desired,
    pub place: Place,
    pub live: Live,
    /// An autoscaler sets its replicas.
    pub autoscaled: bool,
    pub state: StepState,
    /// Whether the write takes fields from other managers.
    pub force: bool,
    pub changes: Vec<FieldChange>,
    /// Whether it gets new pods.
    pub rolls: bool,
    /// Whether it keeps its pods though configuration that they read has changed.
    pub has_new_config: bool,
    /// Why the server did not check it, where it did not.
    pub unchecked: Option<String>,
    pub warnings: BTreeSet<String>,
    /// Whether a pod made from its template has had a dry run.
    pub pod_checked: bool,
    /// The data that its replacement, or its scaling down, would take.
    pub losses: Vec<Loss>,
    /// The larger claims that it must be given before it is written.
    pub growth: Option<Growth>,
    /// Whether it has been given them.
    pub was_made_again: bool,
    /// What the record had when it was planned.
    pub recorded: Option<Entry>,
    /// Whether what became of it has been reported.
    pub is_told: bool,
    /// A mark on it or on the live object keeps it from being written.
    pub is_left_alone: bool,
    /// Its managed fields must be moved to its API version before it can be applied.
    pub moves_version: bool,
    /// The server's refusal of a node port that another Service has.
    pub blocked: Option<Finding>,
    /// What must be stopped before it is written, and whether that has begun.
    pub displaces: Vec<Displacement>,
    pub has_displaced: bool,
    /// An earlier run has stopped it, to make way for another.
    pub is_stopped: bool,
    /// A Job that has been written with a longer TTL than its own.
    pub has_long_ttl: bool,
    /// The event of a release for which it is a hook.
    pub hook_event: Option<String>,
}

impl Step {
    pub fn new(object: Desired, place: Place) -> Self {
        Self {
            object,
            place,
            live: Live::Absent,
            autoscaled: false,
            state: StepState::Open,
            force: false,
            changes: Vec::new(),
            rolls: false,
            has_new_config: false,
            unchecked: None,
            warnings: BTreeSet::new(),
            pod_checked: false,
            losses: Vec::new(),
            growth: None,
            was_made_again: false,
            recorded: None,
            is_told: false,
            is_left_alone: false,
            moves_version: false,
            blocked: None,
            displaces: Vec::new(),
            has_displaced: false,
            is_stopped: false,
            has_long_ttl: false,
            hook_event: None,
        }
    }

    /// Forgets what was decided, since the cluster may have changed.
    pub fn reopen(&mut self) {
        self.state = StepState::Open;
        (self.force, self.rolls, self.is_left_alone, self.moves_version) = (false, false, false, false);
        self.changes.clear();
        self.blocked = None;
    }

    /// The managed fields that `live` must be given before this is applied, if it lacks them.
    pub fn handover(&self, live: &Value) -> Option<Vec<Value>> {
        let (body, manager) = (self.object.body(), self.object.manager());
        if self.moves_version {
            return ownership::handover_to_version(live, body, manager, |_| true);
        }
        let managed = ownership::handover(live, body, manager)?;
        if !is_custom(&self.key().kind) {
            return Some(managed);
        }
        // The server forgets all managed fields if a patch to them leaves one at a version that lacks a defaulted field.
        // An entry whose fields a webhook has renamed is valid only at its own version.
        let fits = |entry: &Value| fields::leaves(&entry["fieldsV1"]).iter().all(|leaf| leaf.get(live).is_some());
        ownership::handover_to_version(live, body, manager, fits)
    }

    pub fn key(&self) -> &ObjectKey {
        self.object.key()
    }

    pub fn live(&self) -> Option<Value> {
        self.live.parse(&self.object.resource)
    }

    pub fn action(&self) -> Option<Action> {
        match &self.state {
            StepState::Open => None,
            StepState::Deferred(_) => Some(if self.live.is_absent() { Action::Created } else { Action::Updated }),
            StepState::Due(action) | StepState::Landed(action, _) | StepState::Passed(action, _) => Some(*action),
            StepState::Failed => Some(Action::Failed),
        }
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.state, StepState::Landed(..) | StepState::Passed(..))
    }

    pub fn is_to_be_written(&self) -> bool {
        matches!(self.state, StepState::Due(_) | StepState::Deferred(_))
    }

    pub fn hash(&self) -> String {
        match &self.state {
            StepState::Landed(_, landed) => landed.sent.clone(),
            _ => fields::sent(self.object.body(), self.autoscaled),
        }
    }

    pub fn target(&self, written: Option<&Written>) -> Target {
        Target {
            has_status: self.object.resource.has_status,
            written: written.cloned(),
            intent: written.and_then(|_| self.intent()),
            timeout: self.object.directives.timeout,
            is_meant_to_run: self.object.body()["spec"]["suspend"] != true,
            has_new_config: self.has_new_config,
            must_end: self.object.directives.must_end,
            ..Target::new(self.key().clone(), &self.object.resource.api_version)
        }
    }

    fn intent(&self) -> Option<Intent> {
        if self.is_left_alone {
            return None;
        }
        let (template, body) = (template_path(&self.key().kind)?, self.object.body());
        let mut sent = body.clone();
        let ignored = self.object.directives.ignored.iter().flat_map(|pattern| pattern.fields(body, body));
        ignored.for_each(|field| _ = field.remove(&mut sent));
        // A bare pod is changed in place, and may still run what it had before.
        let has_an_old_template = self.rolls || self.key().is("", "Pod");
        let replaced =
            has_an_old_template.then(|| self.live()).flatten().map(|live| Written::of(self.key(), &live).template);
        Some(Intent { sent: template.get(&sent)?.to_string(), replaced })
    }

    pub fn land(&mut self, action: Action, object: &Value, rules: &HealthRules) {
        let landed = Landed {
            written: Written::of(self.key(), object),
            sent: self.hash(),
            fingerprint: fields::fingerprint(object, self.object.manager()),
            is_passive: is_passive(&self.target(None), object, rules),
            is_complete: self.key().is("batch", "Job") && matches!(job_outcome(object), JobOutcome::Complete),
            has_failed: false,
        };
        self.state = StepState::Landed(action, landed);
    }

    /// Its entry in the record. One that is about to be written forgets what a kill would make untrue.
    pub fn entry(&self) -> Option<Entry> {
        // Until its kind is served, its key is a guess.
        if self.object.awaits_kind {
            return None;
        }
        // A file of `crds/` bears no marks. It is the release's own for as long as the release wrote it last.
        let is_shared = self.object.owner.is_a_chart();
        let was_anothers = || self.live().is_some_and(|live| is_shared || !self.object.owner.has_marked(&live));
        let known = self.recorded.clone().unwrap_or_else(|| Entry { adopted: was_anothers(), ..Entry::default() });
        let known = Entry {
            api_version: self.object.resource.api_version.clone(),
            adopted: known.adopted && !(is_shared && self.action().is_some_and(Action::is_change)),
            kept_by: self.unwritten_guard(),
            ..known
        };
        Some(match &self.state {
            // With no UID it is not judged by `status`, and is still deleted with the app.
            StepState::Passed(Action::Skipped, _) if self.is_left_alone && self.recorded.is_some() => {
                Entry { uid: None, ..known }
            }
            StepState::Open | StepState::Failed | StepState::Passed(Action::Skipped, _) => return None,
            StepState::Passed(..) => known,
            StepState::Landed(_, landed) => Entry {
                uid: Some(landed.written.uid.clone()),
                sent: Some(self.hash()),
                answered: (!self.has_long_ttl).then(|| landed.fingerprint.clone()),
                complete: landed.is_complete,
                ..known
            },
            StepState::Due(Action::Updated) if self.growth.is_none() && !self.was_made_again => {
                Entry { answered: None, complete: false, ..known }
            }
            StepState::Due(_) | StepState::Deferred(_) => Entry { uid: None, answered: None, complete: false, ..known },
        })
    }

    /// The mark in the manifest that forbids deleting it, where that does not reach the live object.
    fn unwritten_guard(&self) -> Option<String> {
        let body = Some(self.object.body()).filter(|_| self.is_left_alone)?;
        let of_a_tool =
            || marks::guard(body, DeleteReason::Pruning).or_else(|| marks::guard(body, DeleteReason::Deleting));
        keep_annotation(body).map(str::to_owned).or_else(of_a_tool).or_else(|| marks::forbids_writing(body))
    }

    /// What it needs to itself once it is written, and does not have yet.
    pub fn takes(&self) -> Vec<Exclusive> {
        let mut wanted = exclusive::of(self.key(), self.object.body());
        if let Some(live) = (!wanted.is_empty() && !self.is_stopped).then(|| self.live()).flatten() {
            let held = exclusive::of(self.key(), &live);
            wanted.retain(|own| !held.contains(own));
        }
        wanted
    }

    pub fn operation(&self) -> Operation {
        Operation {
            data_loss: self.data_loss(),
            takes: if self.is_to_be_written() { self.takes() } else { Vec::new() },
            blocked: self.blocked.clone(),
            ..Operation::new(self.key().clone(), self.action().is_some_and(Action::is_change))
        }
    }

    pub fn data_loss(&self) -> Option<DataLoss> {
        let (doing, field) = match self.state {
            _ if self.losses.is_empty() => return None,
            StepState::Due(Action::Replaced) => ("replacing", "metadata.name"),
            _ => ("scaling down", "spec.replicas"),
        };
        let place = self.object.manifest.locate(Finding::new(Code::NotConfirmed, "", "").at(FieldPath::parse(field)));
        let (doing, losses) = (format!("{doing} {}", self.key()), self.losses.clone());
        Some(DataLoss { doing, losses, instead: "undo the change", place: Some(place), refusal: Refusal::Fails })
    }

    pub fn review(&self) -> Reviewed {
        let live = (self.action() != Some(Action::Unchanged)).then(|| self.live()).flatten();
        Reviewed {
            key: self.key().clone(),
            action: self.action(),
            basis: live.map(|live| diff::basis(&live, self.autoscaled)),
        }
    }

    pub fn tell(&mut self, reporter: &Reporter) {
        self.is_told = true;
        reporter.emit(Event::Acted(self.report()));
    }

    /// As a plan shows it: a new object whole, and a deferred change as well as it can be worked out here.
    pub fn preview(&self) -> ObjectReport {
        let mut report = self.report();
        if !self.is_to_be_written() {
            return report;
        }
        match (&self.state, self.live()) {
            (_, None) => {
                let after = Some(diff::visible(self.object.body()));
                report.changes = vec![FieldChange { path: String::new(), before: None, after, drifted_by: None }];
            }
            (StepState::Deferred(_), Some(live)) => {
                let mut next = live.clone();
                diff::overlay(&mut next, self.object.body());
                report.changes = diff::changes(&live, &next, self.object.manager(), false);
            }
            _ => {}
        }
        report
    }

    pub fn show(&self, reporter: &Reporter) {
        let claims = self.growth.iter().flat_map(Growth::claim_reports);
        [self.preview()].into_iter().chain(claims).for_each(|report| reporter.emit(Event::Acted(report)));
    }

    pub fn report(&self) -> ObjectReport {
        let (health, message, unchecked) = match &self.state {
            StepState::Landed(_, landed) if landed.is_passive => (Health::Neutral, None, None),
            StepState::Landed(_, landed) if landed.is_complete => (Health::Healthy, Some("complete".into()), None),
            StepState::Passed(Action::Unchanged, why) => (Health::Healthy, Some(why.clone()), None),
            StepState::Passed(_, why) => (Health::Unknown, Some(why.clone()), None),
            StepState::Deferred(need) => (Health::Unknown, None, Some(format!("it needs {need} of this deploy"))),
            StepState::Due(_) if self.growth.is_some() => {
                (Health::Unknown, Some("its claims grow, and it is recreated while its pods keep running".into()), None)
            }
            StepState::Due(_) if self.is_stopped => (
                Health::Unknown,
                Some("it was stopped to make way for another object, and is started again".into()),
                None,
            ),
            StepState::Due(_) if self.object.owner.synced_by().is_some() => {
                (Health::Unknown, ashore_health::gitops::describe_hook(self.object.body()), None)
            }
            _ => (Health::Unknown, None, None),
        };
        ObjectReport {
            action: self.action(),
            health,
            message,
            changes: self.changes.clone(),
            restarts: self.rolls,
            hook: self.hook_event.clone(),
            synced_by: self.object.owner.synced_by(),
            data: Loss::names(&self.losses),
            unchecked: unchecked.or_else(|| self.unchecked.clone()),
            ..ObjectReport::new(self.key(), &self.object.resource.api_version)
        }
    }
}
