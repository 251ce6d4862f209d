//! The life of one unit: planned, guarded, written ahead, applied, verified.

use std::collections::HashSet;

use ashore_report::{Code, Failure, FieldPath, Finding, ObjectKey, Severity, details::Outcome};

use crate::{
    context::Context,
    driver::{Effect, Plan, Unit},
    graph::{Shape, Task, TaskId},
    guard::Refusal,
    progress::Reached,
    record::{Amendment, Content, Debt, Entry, Kind, Part},
    review::Reviewed,
    run::Run,
    schedule,
};

impl Run<'_> {
    pub async fn deploy(
        &self,
        context: &Context<'_>,
        (id, task): (TaskId, &Task),
        mut unit: Box<dyn Unit>,
        reviewed: Option<&[Reviewed]>,
        effect: &mut Effect,
    ) -> Result<(), Failure> {
        let unit = &mut *unit;
        if context.is_preview {
            let shown = self.engine.stop.or(self.show(context, task, unit)).await;
            let is_deferred = matches!(shown, Ok(false));
            let mut result = shown.map(drop);
            *effect = Effect { is_deferred, ..unit.finish(context, &mut result).await };
            return result;
        }
        let mut result = self.prepare(context, task, unit, reviewed).await;
        let is_reached = result.is_ok();
        if is_reached {
            result = self.carry_out(context, unit).await;
        }
        *effect = unit.finish(context, &mut result).await;
        if is_reached {
            self.reach(id, task, unit, self.outcome_of(&result));
        }
        result
    }

    /// False if it has to be deferred.
    async fn show(&self, context: &Context<'_>, task: &Task, unit: &mut dyn Unit) -> Result<bool, Failure> {
        let Some(Plan { has_changes, hazards, mut refusals }) = unit.plan(context).await? else {
            return self.save_unit(context, task, unit, Vec::new()).await.map(|()| false);
        };
        if refusals.iter().any(Finding::is_about_the_connection) {
            return Err(refusals.into());
        }
        context.read_record().await?;
        self.declare(task, unit)?;
        if has_changes {
            self.warn_of_forgotten_variables(context);
        }
        self.progress.borrow_mut().would_record |= has_changes || !self.is_as_recorded(task, unit);
        let mut warnings = Vec::new();
        for hazard in &hazards {
            let findings = if hazard.refusal == Refusal::Asks { &mut warnings } else { &mut refusals };
            findings.extend(context.guard.finding(hazard));
        }
        let is_lone = self.graph.shape == Shape::Lone;
        let leftovers = if is_lone { self.leftovers(context, &unit.entries()).await? } else { Vec::new() };
        let going: Vec<_> = leftovers.iter().filter(|found| found.goes()).map(|found| found.key.clone()).collect();
        let pruning = async { if is_lone { self.show_pruning(context, &leftovers).await } else { Ok(Vec::new()) } };
        // The first two mostly wait for the server, which can answer while the others compute.
        let (debts, access, foreseen, pruning) = tokio::join!(
            unit.debts(context),
            self.check_access(unit, has_changes),
            unit.show(context, &going),
            pruning
        );
        self.settle(context, unit, debts).await?;
        let warnings = [foreseen?, warnings, pruning?, access].concat();
        context.reporter.found(warnings.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
        Failure::unless_empty(refusals)?;
        self.save_unit(context, task, unit, unit.review()).await.map(|()| true)
    }

    /// Whether the last revision has the unit, and with the same content as far as that is known before a write.
    fn is_as_recorded(&self, task: &Task, unit: &dyn Unit) -> bool {
        let (own, record) = (self.part(task, unit, Outcome::Pending, unit.content()), self.engine.ledger.record());
        let mut parts = record.revisions.last().into_iter().flat_map(|last| &last.units);
        parts.any(|part| {
            part.id() == own.id() && part.is_good() && own.digest().is_none_or(|digest| part.digest() == Some(digest))
        })
    }

    async fn check_access(&self, unit: &dyn Unit, has_changes: bool) -> Vec<Finding> {
        let was_settled = !has_changes || std::mem::replace(&mut self.progress.borrow_mut().is_access_settled, true);
        match self.engine.ledger.own_store() {
            Some(store) if !was_settled && !unit.makes_home() => store.check_access().await,
            _ => Vec::new(),
        }
    }

    /// Plans until the plan is one that the record has not moved under, and writes it ahead.
    async fn prepare(
        &self,
        context: &Context<'_>,
        task: &Task,
        unit: &mut dyn Unit,
        reviewed: Option<&[Reviewed]>,
    ) -> Result<(), Failure> {
        let (ledger, stop) = (&self.engine.ledger, &self.engine.stop);
        let mut must_ask = self.graph.shape == Shape::Lone;
        loop {
            let epoch = ledger.epoch();
            let planned = stop.or(unit.plan(context)).await;
            let planned = match planned {
                Ok(plan) => stop.or(context.read_record()).await.map(|()| plan.unwrap_or_default()),
                Err(failure) => Err(failure),
            };
            if ledger.epoch() != epoch {
                continue;
            }
            let Plan { has_changes, hazards, refusals } = planned?;
            self.declare(task, unit)?;
            schedule::both(Failure::unless_empty(refusals), context.guard.admit(&hazards))?;
            if let Some(then) = reviewed.filter(|_| self.graph.shape == Shape::Lone) {
                schedule::both(
                    Reviewed::check(then, &unit.review(), "has changed"),
                    self.check_deletes(context, unit).await,
                )?;
            }
            if has_changes {
                self.warn_of_forgotten_variables(context);
            }
            // It asks before the first write, so that a wrong folder changes nothing.
            if std::mem::take(&mut must_ask) {
                self.confirm_pruning(&unit.entries()).await?;
            }
            let owes_a_restart = ledger.record().owed.iter().any(|debt| debt.restart || self.engine.options.restart);
            if !has_changes && !owes_a_restart {
                return Ok(());
            }
            context.may_write()?;
            unit.make_home(context).await?;
            ledger.lock().await?;
            if ledger.epoch() == epoch {
                return if has_changes { self.write_ahead(context, task, unit).await } else { Ok(()) };
            }
        }
    }

    /// No two steps may fight over one object.
    fn declare(&self, task: &Task, unit: &dyn Unit) -> Result<(), Failure> {
        for key in unit.declares() {
            let first = self.progress.borrow_mut().declared.insert(key.clone(), task.id.clone());
            if let Some(first) = first.filter(|first| *first != task.id && unit.kind() == Kind::Objects) {
                let cause = format!("{key} is declared by step {first} and by step {}", task.id);
                let finding = Finding::new(Code::InvalidManifest, cause, "remove or rename one");
                return Err(unit.locate(finding.on(&key).at(FieldPath::parse("metadata.name"))).into());
            }
        }
        Ok(())
    }

    async fn write_ahead(&self, context: &Context<'_>, task: &Task, unit: &dyn Unit) -> Result<(), Failure> {
        let ledger = &self.engine.ledger;
        let is_owed = self.engine.options.restart && ledger.own_store().is_some();
        let debts =
            if is_owed { self.engine.stop.or(async { Ok(unit.debts(context).await) }).await? } else { Vec::new() };
        ledger.open(self.restoring(), &self.engine.options).await;
        let part = self.part(task, unit, Outcome::Pending, unit.content().and_then(|content| self.kept(&content)));
        let part = Part { secrets: self.secrets(unit), ..part };
        ledger.enter(Amendment {
            objects: self.entries(task, unit).collect(),
            units: vec![part],
            owed: self.asked(debts),
        });
        ledger.write_ahead().await
    }

    async fn carry_out(&self, context: &Context<'_>, unit: &mut dyn Unit) -> Result<(), Failure> {
        unit.apply(context).await?;
        let debts = self.engine.stop.or(async { Ok(unit.debts(context).await) }).await?;
        self.settle(context, unit, debts).await?;
        if context.wait { unit.verify(context).await } else { Ok(()) }
    }

    fn asked(&self, debts: Vec<Debt>) -> Vec<Debt> {
        debts.into_iter().map(|debt| Debt { restart: self.engine.options.restart, ..debt }).collect()
    }

    /// Takes on new debts, and has the unit settle those that no later step can add to or make needless.
    async fn settle(&self, context: &Context<'_>, unit: &mut dyn Unit, new: Vec<Debt>) -> Result<(), Failure> {
        let own: HashSet<_> = unit.declares().into_iter().collect();
        self.progress.borrow_mut().written.extend(own.iter().cloned());
        self.asked(new).into_iter().for_each(|debt| self.engine.ledger.record_mut().owe(debt));
        if !unit.settles() {
            return Ok(());
        }
        let due = self.take_debts(|debt| {
            [&debt.workload].into_iter().chain(&debt.release).any(|key| own.contains(key))
                || !self.progress.borrow().may_still_touch(&self.graph, &self.engine.ledger.record(), debt)
        });
        if due.is_empty() {
            return Ok(());
        }
        unit.settle(context, &due).await.inspect_err(|_| self.owe_again(due))
    }

    /// For the debts whose steps did not run after all.
    pub async fn settle_the_rest(&self) -> Result<(), Failure> {
        let due = self.take_debts(|_| true);
        if due.is_empty() {
            return Ok(());
        }
        let (context, driver) = (self.context(), self.engine.driver(Kind::Objects)?);
        let effect = driver.settle(&context, &due).await.inspect_err(|_| self.owe_again(due))?;
        self.progress.borrow_mut().has_written |= effect.changed;
        Ok(())
    }

    fn take_debts(&self, is_due: impl Fn(&Debt) -> bool) -> Vec<Debt> {
        let (due, rest): (Vec<_>, _) = self.engine.ledger.record().owed.iter().cloned().partition(is_due);
        self.engine.ledger.record_mut().owed = rest;
        due.into_iter().map(|debt| Debt { restart: debt.restart || self.engine.options.restart, ..debt }).collect()
    }

    fn owe_again(&self, debts: Vec<Debt>) {
        debts.into_iter().for_each(|debt| self.engine.ledger.record_mut().owe(debt));
    }

    /// The unit's entries, with what only the engine knows of them.
    fn entries(&self, task: &Task, unit: &dyn Unit) -> impl Iterator<Item = (ObjectKey, Entry)> {
        let (ledger, kind, step) =
            (&self.engine.ledger, unit.kind(), Some(task.id.clone()).filter(|id| !id.is_empty()));
        let number = ledger.number();
        unit.entries().into_iter().map(move |(key, entry)| {
            let known = ledger.record().objects.get(&key).map(|known| (known.since, known.adopted));
            let (since, adopted) = known.unwrap_or((number, entry.adopted));
            (key, Entry { kind, since, adopted, step: step.clone(), leaving: false, ..entry })
        })
    }

    fn part(&self, task: &Task, unit: &dyn Unit, outcome: Outcome, content: Option<Content>) -> Part {
        let revision = self.engine.ledger.number();
        Part {
            step: task.id.clone(),
            kind: unit.kind(),
            key: unit.key(),
            outcome,
            revision,
            content,
            secrets: Vec::new(),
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

    fn warn_of_forgotten_variables(&self, context: &Context<'_>) {
        let record = self.engine.ledger.record();
        let before_this_run = record.revisions.iter().rfind(|earlier| earlier.revision < self.engine.ledger.number());
        if let Some(last) = before_this_run.filter(|_| !context.is_rollback() && !context.is_reviewed) {
            let given = &self.engine.options.variables;
            context.reporter.found(given.forgotten_files(last.revision, &last.var_files));
            context.reporter.found(given.forgotten_names(last.revision, &last.var_names));
        }
    }

    /// The same content, where the record has its documents already.
    fn kept(&self, content: &Content) -> Option<Content> {
        let record = self.engine.ledger.record();
        record.contents().find(|kept| !kept.chunks.is_empty() && kept.digest == content.digest).cloned()
    }

    fn reach(&self, id: TaskId, task: &Task, unit: &dyn Unit, outcome: Outcome) {
        let ledger = &self.engine.ledger;
        ledger.enter(Amendment { objects: self.entries(task, unit).collect(), ..Amendment::default() });
        let content = unit.content();
        let kept = content.as_ref().and_then(|content| self.kept(content));
        let documents = if kept.is_none() && ledger.own_store().is_some() { unit.documents() } else { Vec::new() };
        let secrets = self.recorded_secrets(kept.as_ref()).unwrap_or_else(|| self.secrets(unit));
        let part = Part { secrets, ..self.part(task, unit, outcome, kept.or(content)) };
        self.progress.borrow_mut().reached.push(Reached { task: id, part, documents, fallback: unit.fallback() });
    }
}
