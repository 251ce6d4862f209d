//! The general rule, for a resource that has no other.

use serde_json::Value;

use super::{
    Reading, Ruling,
    conditions::{self, Meaning, meaning},
    parts,
    words::{self, Tone},
};
use crate::model::{Condition, Json};

const SUSPENDING_FIELDS: [(&str, &str); 5] = [
    ("/spec/suspend", "suspended"),
    ("/spec/suspended", "suspended"),
    ("/spec/runPolicy/suspend", "suspended"),
    ("/spec/paused", "paused"),
    ("/spec/pause", "paused"),
];

impl Reading {
    pub fn by_convention(object: &Value) -> Self {
        Self::of(ruling(object))
    }
}

pub(super) fn ruling(object: &Value) -> Ruling {
    let is_set = |path: &str| object.pointer(path).is_some_and(|flag| flag == true);
    if let Some((_, state)) = SUSPENDING_FIELDS.iter().find(|(path, _)| is_set(path)) {
        return Ruling::Suspended((*state).into());
    }
    let signs = Signs::of(object);
    if signs.has_given_up() {
        Ruling::Failed
    } else if signs.is_troubled() {
        Ruling::Degraded
    } else if let Some(rest) = signs.rest() {
        Ruling::Resting(rest.to_lowercase())
    } else if signs.is_at_work() {
        Ruling::NotReady
    } else {
        match signs.is_ready() {
            Some(true) => Ruling::Ready,
            Some(false) => Ruling::NotReady,
            None => Ruling::Unknown,
        }
    }
}

/// Everything in a status that has a usual meaning.
struct Signs<'a> {
    object: &'a Value,
    conditions: Vec<Condition>,
    phases: Vec<(Tone, &'a str)>,
    lacks_a_parent: bool,
}

impl<'a> Signs<'a> {
    fn of(object: &'a Value) -> Self {
        let status = &object["status"];
        let own = conditions::latest(status);
        let is_sound_now = own.iter().any(|found| {
            found["type"] == "Ready" && conditions::truth(found) == Some(true) && conditions::is_current(found, object)
        });
        // A controller may leave behind the complaint that it had about an earlier spec.
        let own = own.into_iter().filter(|found| !(is_sound_now && conditions::is_outdated(found, object)));
        let parts = parts::of(object);
        let of_parts = parts.iter().flat_map(|part| part.conditions.iter().copied());
        Self {
            object,
            lacks_a_parent: status["parents"].is_array() && parts.iter().any(|part| part.conditions.is_empty()),
            conditions: own.chain(of_parts).map(conditions::typed).collect(),
            phases: words::phases(status).filter_map(|(_, word)| Some((words::tone(word)?, word))).collect(),
        }
    }

    fn meaning(&self, wanted: Meaning) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(move |found| meaning(&found.kind) == wanted)
    }

    fn named(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|found| found.kind == kind)
    }

    fn holds(&self, kind: &str) -> bool {
        self.named(kind).is_some_and(Condition::is_true)
    }

    fn phase(&self, wanted: Tone) -> Option<&str> {
        self.phases.iter().find(|(tone, _)| *tone == wanted).map(|(_, word)| *word)
    }

    fn says_failed(&self) -> bool {
        let ended_badly = |run: &Condition| run.is_false() && words::suggests_trouble(&run.reason);
        self.meaning(Meaning::GivenUp).any(Condition::is_true)
            || self.phase(Tone::Failed).is_some()
            || self.named("Succeeded").is_some_and(ended_badly)
    }

    fn has_given_up(&self) -> bool {
        let missed_deadline = |progress: &Condition| progress.reason == "ProgressDeadlineExceeded";
        self.holds("Stalled")
            || self.named("Progressing").is_some_and(missed_deadline)
            || (self.says_failed() && !self.holds("Ready") && !self.holds("Reconciling"))
    }

    fn is_troubled(&self) -> bool {
        let is_unsound = |found: &Condition| found.is_false() && !words::suggests_work(&found.reason);
        self.says_failed()
            || self.lacks_a_parent
            || self.meaning(Meaning::Trouble).any(Condition::is_true)
            || self.phase(Tone::Trouble).is_some()
            || (self.rest().is_none() && self.meaning(Meaning::Soundness).any(is_unsound))
    }

    fn rest(&self) -> Option<&str> {
        // Crossplane's composite resources are in their users' own groups.
        let is_held = self.named("Synced").is_some_and(|synced| synced.reason == "ReconcilePaused");
        let resting = self.meaning(Meaning::Rest).find(|found| found.is_true()).map(|found| found.kind.as_str());
        resting.or(self.phase(Tone::Rest)).or(is_held.then_some("paused"))
    }

    fn is_at_work(&self) -> bool {
        let is_work = |found: &Condition| match found.kind.as_str() {
            // As on a Deployment, it may stay true when the work is done.
            "Progressing" if self.holds("Ready") => words::suggests_work(&found.reason),
            "Progressing" => !words::suggests_an_end(&found.reason),
            _ => true,
        };
        self.meaning(Meaning::Work).any(|found| found.is_true() && is_work(found)) || self.phase(Tone::Work).is_some()
    }

    /// The most telling sign that is there decides.
    fn is_ready(&self) -> Option<bool> {
        let all_hold = |wanted| self.meaning(wanted).map(Condition::is_true).reduce(|all, next| all && next);
        let (soundness, status) = (all_hold(Meaning::Soundness), &self.object["status"]);
        if let Some(summary) = self.named("Ready").or_else(|| self.named("Available")) {
            return Some(summary.is_true() && soundness != Some(false));
        }
        let wanted = self.object["spec"]["replicas"].as_u64().filter(|_| status["readyReplicas"].is_u64());
        let has_its_replicas = wanted.map(|wanted| status["readyReplicas"].count() >= wanted);
        let is_well = self.phase(Tone::Well).map(|_| true);
        let has_an_unhealthy_child = |found: &Condition| found.kind.ends_with("Healthy") && conditions::is_unmet(found);
        // A phase of Running often means only that the children have been made.
        if is_well.is_some() && self.conditions.iter().any(has_an_unhealthy_child) {
            return Some(false);
        }
        let lesser_signs =
            [soundness, all_hold(Meaning::Milestone), status["ready"].as_bool(), has_its_replicas, is_well];
        let has_reconciled = self.named("Reconciling").map(|_| true);
        lesser_signs.into_iter().flatten().reduce(|all, next| all && next).or(has_reconciled)
    }
}
