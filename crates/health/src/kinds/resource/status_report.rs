//! What a controller says is wrong, in its own words.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    custom::{
        Reading,
        conditions::{self, Meaning, meaning},
        parts, words,
    },
    model::Condition,
};

/// Where a status that has no conditions keeps its explanation.
const MESSAGE_FIELDS: [&str; 7] =
    ["/failureMessage", "/errorMessage", "/error", "/error/message", "/lastError", "/message", "/reason"];

pub(super) struct StatusReport<'a> {
    status: &'a Value,
    reading: &'a Reading,
    conditions: Vec<ReportedCondition>,
    /// The parents that have written nothing.
    silent: Vec<String>,
}

/// A condition of the object, or of one of its parts.
struct ReportedCondition {
    part: Option<String>,
    condition: Condition,
}

impl ReportedCondition {
    fn attributed(&self, text: impl std::fmt::Display) -> String {
        self.part.as_ref().map_or_else(|| text.to_string(), |part| format!("{part}: {text}"))
    }

    /// How well it explains trouble, best first. None if it speaks of none.
    fn rank(&self) -> Option<u8> {
        let Self { condition, part } = self;
        Some(match (meaning(&condition.kind), condition.is_true()) {
            (Meaning::GivenUp, true) => 0,
            (Meaning::Trouble, true) => 1,
            // A listener's `Programmed` only repeats that one of these is false.
            (Meaning::Milestone, false) if part.is_some() && condition.kind != "Programmed" => 2,
            (Meaning::Summary, false) => 3,
            (Meaning::Soundness | Meaning::Milestone, false) => 4,
            (Meaning::Work, true) => 5,
            (Meaning::Work, false) if words::suggests_trouble(&condition.reason) => 1,
            (Meaning::Other, false) if conditions::is_unmet(condition) => 6,
            (Meaning::Other, false) if words::suggests_trouble(&condition.reason) => 6,
            _ => return None,
        })
    }
}

impl<'a> StatusReport<'a> {
    pub fn of(object: &'a Value, reading: &'a Reading) -> Self {
        let (status, parts) = (&object["status"], parts::of(object));
        let own = conditions::latest(status).into_iter().map(|found| (None, found));
        let of_parts =
            parts.iter().flat_map(|part| part.conditions.iter().map(|found| (Some(part.name.clone()), *found)));
        let conditions =
            own.chain(of_parts).map(|(part, found)| ReportedCondition { part, condition: conditions::typed(found) });
        let silent = parts.iter().filter(|part| part.conditions.is_empty()).map(|part| part.name.clone());
        Self { status, reading, conditions: conditions.collect(), silent: silent.collect() }
    }

    /// The condition that best says what is wrong. One that has a message comes before its near betters.
    fn telling(&self) -> Option<&ReportedCondition> {
        let ranked = self.conditions.iter().filter_map(|reported| {
            let penalty = if reported.condition.message.is_empty() { 2 } else { 0 };
            Some((reported.rank()? + penalty, reported))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, reported)| reported)
    }

    pub fn reason(&self) -> String {
        let reason = self.telling().map(|telling| telling.condition.reason.as_str()).filter(|it| !it.is_empty());
        let phase = || words::phases(self.status).next().map(|(_, word)| word).filter(|word| !word.contains(' '));
        reason.or_else(phase).unwrap_or_default().into()
    }

    pub fn since(&self) -> Option<Timestamp> {
        self.telling()?.condition.since
    }

    pub fn speaks_of_work(&self) -> bool {
        let unmet = self.conditions.iter().filter(|reported| reported.rank().is_some());
        let reasons = unmet.map(|reported| reported.condition.reason.as_str());
        reasons.chain(self.reading.message.as_deref()).any(words::suggests_work)
            || words::has_phase_of_work(self.status)
    }

    /// Whether a condition is false for another reason than that work is under way.
    pub fn is_a_complaint(&self) -> bool {
        let is_work =
            |found: &ReportedCondition| meaning(&found.condition.kind) == Meaning::Work && found.condition.is_true();
        self.telling().is_some_and(|ReportedCondition { condition, .. }| {
            let is_excused = self.speaks_of_work() || self.conditions.iter().any(is_work);
            condition.is_false() && (words::suggests_trouble(&condition.reason) || !is_excused)
        })
    }

    /// The message of a condition that reports trouble.
    pub fn complaint(&self) -> Option<String> {
        self.message_of(self.telling().filter(|telling| conditions::is_adverse(&telling.condition)))
    }

    fn message_of(&self, reported: Option<&ReportedCondition>) -> Option<String> {
        let reported = reported.filter(|reported| !reported.condition.message.is_empty())?;
        Some(reported.attributed(&reported.condition.message))
    }

    /// The best one line that there is.
    pub fn summary(&self) -> Option<String> {
        let in_a_field = || {
            let mut texts = MESSAGE_FIELDS.iter().filter_map(|path| self.status.pointer(path)?.as_str());
            texts.find(|text| !text.is_empty()).map(str::to_owned)
        };
        let silence = || self.silent.first().map(|part| format!("{part} has not answered; it may not exist"));
        let bare_condition = || self.telling().map(|telling| telling.attributed(&telling.condition));
        (self.reading.message.clone())
            .or_else(|| self.complaint())
            .or_else(in_a_field)
            .or_else(silence)
            .or_else(|| self.message_of(self.telling()))
            .or_else(bare_condition)
            .or_else(|| self.phases().next())
    }

    fn phases(&self) -> impl Iterator<Item = String> {
        words::phases(self.status).map(|(field, word)| format!("{field} {word}"))
    }

    /// Of the parts, only what is amiss: a Gateway may have dozens of listeners.
    pub fn quotes(&self) -> impl Iterator<Item = String> {
        let shown = self.conditions.iter().filter(|reported| reported.part.is_none() || reported.rank().is_some());
        let silent = self.silent.iter().map(|part| format!("{part}: no entry in status.parents"));
        shown.map(|reported| reported.attributed(&reported.condition)).chain(silent).chain(self.phases())
    }

    pub fn grounds(&self) -> Option<&str> {
        self.reading.grounds.as_deref()
    }
}
