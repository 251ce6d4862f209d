//! What one unit adds to the record: its intent before it writes, and then how it went.

use std::cell::RefCell;

use ashore_report::{Failure, ObjectKey, details::Outcome, provenance::Artifacts};

use crate::{
    context::Context,
    driver::Unit,
    engine::Engine,
    graph::{Task, TaskId},
    progress::{Progress, Reached},
    record::{Amendment, Content, Entry, Part, PendingRestart},
};

pub(super) struct Recording<'a> {
    pub engine: &'a Engine,
    pub progress: &'a RefCell<Progress>,
    pub task: &'a Task,
}

impl Recording<'_> {
    /// Whether the last revision has the unit, and with the same content as far as that is known before a write.
    pub fn is_as_recorded(&self, unit: &dyn Unit) -> bool {
        let (own, record) = (self.part(unit, Outcome::Pending, unit.content()), self.engine.ledger.record());
        let mut parts = record.revisions.last().into_iter().flat_map(|last| &last.units);
        parts.any(|part| {
            part.id() == own.id() && part.is_good() && own.digest().is_none_or(|digest| part.digest() == Some(digest))
        })
    }

    pub async fn write_ahead(&self, context: &Context<'_>, unit: &dyn Unit) -> Result<(), Failure> {
        let ledger = &self.engine.ledger;
        let mut pending_restarts = Vec::new();
        if context.restart && ledger.own_store().is_some() {
            let pending = context.stop.or(async { Ok(unit.pending_restarts(context).await) }).await?;
            pending_restarts.extend(pending.into_iter().map(|pending| PendingRestart { restart: true, ..pending }));
        }
        ledger.open(context.purpose.restored(), context.restart, &self.engine.options).await;
        let part = self.part(unit, Outcome::Pending, unit.content().and_then(|content| self.kept(&content)));
        let part = Part { secrets: self.secrets(unit), ..part };
        ledger.enter(Amendment { objects: self.entries(unit).collect(), units: vec![part], pending_restarts });
        ledger.write_ahead().await
    }

    pub fn reach(&self, (task, position): (TaskId, usize), unit: &dyn Unit, outcome: Outcome) {
        let ledger = &self.engine.ledger;
        ledger.enter(Amendment { objects: self.entries(unit).collect(), ..Amendment::default() });
        let content = unit.content();
        let kept = content.as_ref().and_then(|content| self.kept(content));
        let documents = if kept.is_none() && ledger.own_store().is_some() { unit.documents() } else { Vec::new() };
        let secrets = self.recorded_secrets(kept.as_ref()).unwrap_or_else(|| self.secrets(unit));
        let mut part = Part { secrets, artifacts: unit.artifacts(), ..self.part(unit, outcome, kept.or(content)) };
        if outcome == Outcome::Healthy {
            let record = ledger.record();
            let mut earlier = record.revisions.iter().rev().flat_map(|revision| &revision.units);
            if let Some(earlier) = earlier.find(|own| own.id() == part.id() && own.outcome == outcome) {
                part.artifacts.fill_in_from(&earlier.artifacts);
            }
        }
        self.progress.borrow_mut().reached.push(Reached { task, position, part, documents });
    }

    /// The unit's entries, with what only the engine knows of them.
    fn entries(&self, unit: &dyn Unit) -> impl Iterator<Item = (ObjectKey, Entry)> {
        let (ledger, kind) = (&self.engine.ledger, unit.kind());
        let (step, number) = (Some(self.task.id.clone()).filter(|id| !id.is_empty()), ledger.number());
        unit.entries().into_iter().map(move |(key, entry)| {
            let mut entry =
                Entry { kind, since: number, step: step.clone(), leaving: false, unlocks: Vec::new(), ..entry };
            if let Some(known) = ledger.record().objects.get(&key) {
                (entry.since, entry.adopted) = (known.since, known.adopted);
                if known.since < number || !known.adopted {
                    entry.before.clone_from(&known.before);
                }
            }
            (key, entry)
        })
    }

    fn part(&self, unit: &dyn Unit, outcome: Outcome, content: Option<Content>) -> Part {
        let (step, revision) = (self.task.id.clone(), self.engine.ledger.number());
        Part {
            step,
            kind: unit.kind(),
            key: unit.key(),
            outcome,
            revision,
            content,
            secrets: Vec::new(),
            order: unit.order(),
            artifacts: Artifacts::default(),
        }
    }

    /// Only values that the unit's documents hold are listed, so the record gives away nothing more than it did.
    fn secrets(&self, unit: &dyn Unit) -> Vec<String> {
        if self.engine.ledger.own_store().is_none() {
            return Vec::new();
        }
        let documents = || unit.documents().iter().filter_map(|raw| serde_json::from_str(raw.get()).ok()).collect();
        self.engine.reporter.secrets_in(documents)
    }

    /// Those of the same content in the last revision, which spares a run that changes nothing from looking for them.
    fn recorded_secrets(&self, content: Option<&Content>) -> Option<Vec<String>> {
        let record = self.engine.ledger.record();
        let last = record.revisions.last().filter(|last| !last.has_unlisted_secrets)?;
        let same = last.units.iter().find(|part| part.content.is_some() && part.content.as_ref() == content)?;
        Some(same.secrets.clone())
    }

    /// The same content, where the record has its documents already.
    fn kept(&self, content: &Content) -> Option<Content> {
        let record = self.engine.ledger.record();
        record.contents().find(|kept| !kept.chunks.is_empty() && kept.digest == content.digest).cloned()
    }
}
