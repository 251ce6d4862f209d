//! Goes through the steps, for `apply` and for `plan`.

use ashore_deploy::{Options, Series};
use ashore_manifest::Variables;
use ashore_observe::Session;
use ashore_report::{Action, Code, Event, Exit, Failure, Finding, ObjectKey};
use ashore_system::Stop;
use serde_json::{Value, json};

use crate::{
    Stack,
    cluster::{OnCluster, check_context},
    expand::{Known, Obstacle, Task},
    file::{State, Step},
    outcome::{Ending, Outcome},
    stack::Entry,
    work::Work,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Apply,
    Plan,
}

/// What a stack is run with.
pub struct Setting<'a> {
    pub mode: Mode,
    pub cluster: &'a Options,
    pub compose: &'a ashore_compose::Options,
    pub stop: &'a Stop,
}

struct Run<'a> {
    stack: &'a Stack,
    setting: &'a Setting<'a>,
    /// Absent where no step needs one.
    cluster: Option<OnCluster<'a>>,
    variables: Variables,
    /// The saved results that a plan cannot know.
    unknown: Vec<String>,
    /// Each task so far, by name.
    outcomes: Vec<(String, Outcome)>,
    has_written: bool,
}

impl Stack {
    /// Validates the whole file, and only then connects.
    pub async fn run(
        &self,
        connect: impl Future<Output = Result<Session, Failure>>,
        setting: &Setting<'_>,
    ) -> Result<(), Failure> {
        let (prepared, options) = (setting.stop.or(self.prepare()).await?, &self.options(setting.cluster));
        let session = if self.needs_a_cluster() { Some(connect.await?) } else { None };
        let mut cluster = None;
        if let Some(session) = &session {
            prepared
                .iter()
                .flatten()
                .flatten()
                .flat_map(|task| &task.work)
                .try_for_each(|work| check_context(work, session))?;
            let series = Series::begin(session, options, setting.mode == Mode::Plan).await?;
            cluster = Some(OnCluster {
                stack: self,
                session,
                options,
                mode: setting.mode,
                series,
                has_written: false,
                unmatched_images: None,
            });
        }
        let (variables, unknown, outcomes) = (self.variables.clone(), Vec::new(), Vec::new());
        let mut run = Run { stack: self, setting, cluster, variables, unknown, outcomes, has_written: false };
        let mut result = Ok(());
        for (entry, tasks) in self.entries.iter().zip(prepared) {
            match result {
                Ok(()) => result = run.step(entry, tasks.ok()).await,
                Err(_) => run.outcomes.push((entry.name.clone(), Outcome::of(Ending::Unreached))),
            }
        }
        run.end(result).await
    }

    pub(crate) fn needs_a_cluster(&self) -> bool {
        self.entries.iter().any(|entry| entry.step.compose.is_none() || entry.step.wait_for.is_some())
    }

    pub(crate) fn options(&self, given: &Options) -> Options {
        Options {
            app: Some(self.name.clone()),
            namespace: self.namespace.clone(),
            folder: self.folder.join("."),
            ..given.clone()
        }
    }
}

impl Run<'_> {
    async fn step(&mut self, entry: &Entry, prepared: Option<Vec<Task>>) -> Result<(), Failure> {
        let (reporter, first) = (&self.stack.reporter, self.outcomes.len());
        let tasks = match prepared {
            Some(tasks) => Ok(tasks),
            None => self.stack.expand(entry, Known { variables: &self.variables, unknown: &self.unknown }).await,
        };
        let (tasks, ending, mut result) = match tasks {
            _ if !self.stack.is_chosen(entry) => (Vec::new(), Some(Ending::Skipped), Ok(())),
            Ok(tasks) => (tasks, None, Ok(())),
            Err(Obstacle::Fault(failure)) => (Vec::new(), Some(Ending::Failed), Err(failure)),
            Err(Obstacle::Needs(name)) if self.stack.is_left_out(&name) => {
                (Vec::new(), Some(Ending::Failed), Err(self.stack.needs_what_is_left_out(entry, &name).into()))
            }
            Err(Obstacle::Needs(name)) => {
                reporter.note(format!(
                    "step {} is deferred: it reads {name}, which depends on what an earlier step does",
                    entry.name
                ));
                (Vec::new(), Some(Ending::Deferred), Ok(()))
            }
        };
        self.outcomes.extend(ending.map(|ending| (entry.name.clone(), Outcome::of(ending))));
        for task in tasks {
            let (name, mut outcome) = (task.name.clone(), Outcome::of(Ending::Unreached));
            if result.is_ok() {
                result = self.task(entry, task, &mut outcome).await;
            }
            self.outcomes.push((name, outcome));
        }
        if let Some(save) = &entry.step.save {
            let own: Vec<_> = self.outcomes[first..].iter().map(|(_, outcome)| outcome).collect();
            self.variables.provided.insert(save.clone(), Outcome::result(&own));
            let is_known = self.stack.is_chosen(entry) && own.iter().all(|outcome| outcome.is_certain);
            self.unknown.extend((!is_known).then(|| save.clone()));
        }
        result
    }

    async fn task(&mut self, entry: &Entry, task: Task, outcome: &mut Outcome) -> Result<(), Failure> {
        let (reporter, Task { name, step, work, mut variables }) = (&self.stack.reporter, task);
        let Some(work) = work else {
            reporter.emit(Event::Heading(format!("step {name}: skipped")));
            *outcome = Outcome::of(Ending::Skipped);
            return Ok(());
        };
        reporter.emit(Event::Heading(format!("step {name}")));
        let is_read = step.save.is_some()
            || step.failed_when.is_some()
            || step.changed_when.is_some()
            || step.state == State::Fetched;
        let queries = if is_read { self.stack.queries(&work, &step) } else { Vec::new() };
        let mut result = self.act(&name, &step, work).await;
        if let (Ok(Ending::Done), Some(awaited), Some(cluster)) =
            (&result, self.stack.awaited(entry, &step)?, &self.cluster)
        {
            result = cluster.wait(awaited).await.map(|()| Ending::Done);
        }
        *outcome = Outcome {
            changed: reporter.set_changed(false),
            ..Outcome::of(*result.as_ref().unwrap_or(&Ending::Failed))
        };
        self.has_written |= outcome.changed;
        if result.as_ref().is_err_and(|failure| failure.exit != Exit::Failed)
            || (result.is_err() && step.failed_when.is_none())
        {
            return result.map(drop);
        }
        for (cluster, query) in
            self.cluster.iter().flat_map(|cluster| queries.iter().map(move |query| (cluster, query)))
        {
            outcome.objects.extend(cluster.fetch(query).await.inspect_err(|_| outcome.ending = Ending::Failed)?);
        }
        let will_change = |object: &Value| {
            ObjectKey::of(object).and_then(|key| reporter.action_on(&key)).is_some_and(Action::is_change)
        };
        let may_appear = self.has_written && outcome.objects.is_empty() && step.state == State::Fetched;
        outcome.is_certain &= self.setting.mode == Mode::Apply
            || !(outcome.changed || may_appear || outcome.objects.iter().any(will_change));
        let saved = self.variables.provided.clone().into_iter();
        let own = step.save.iter().cloned().chain(["result".into()]).map(|name| (name, Outcome::result(&[outcome])));
        variables.provided.extend(saved.chain(own));
        self.judge(entry, &name, Known { variables: &variables, unknown: &self.unknown }, result.map(drop), outcome)
    }

    /// Lets `changed_when` and `failed_when` overrule what happened.
    fn judge(
        &self,
        entry: &Entry,
        name: &str,
        known: Known,
        result: Result<(), Failure>,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let holds = |key| match self.stack.evaluate(entry, key, known) {
            _ if !outcome.is_certain => Ok(None),
            Err(Obstacle::Fault(failure)) => Err(failure),
            value => Ok(value.ok().flatten().and_then(|value| value.as_bool())),
        };
        let rulings = holds("changed_when").and_then(|changed| Ok((changed, holds("failed_when")?)));
        let (changed, failed) = match (rulings, &result) {
            (Ok(rulings), _) => rulings,
            (Err(_), Err(_)) => return result,
            (Err(fault), Ok(())) => {
                outcome.ending = Ending::Failed;
                return Err(fault);
            }
        };
        outcome.changed = changed.unwrap_or(outcome.changed);
        match (failed, result) {
            (Some(true), Ok(())) => {
                outcome.ending = Ending::Failed;
                let finding = Finding::new(
                    Code::StepFailed,
                    format!("step {name} has failed by its failed_when"),
                    "cure what the condition tests for",
                );
                Err(finding.located(self.stack.origin.quote(&entry.place.clone().key("failed_when"))).into())
            }
            (Some(false), Err(failure)) => {
                outcome.ending = Ending::Tolerated;
                self.stack.reporter.tolerate(failure.findings);
                Ok(())
            }
            (_, result) => result,
        }
    }

    async fn act(&mut self, name: &str, step: &Step, work: Work) -> Result<Ending, Failure> {
        let (Setting { mode, compose, stop, .. }, reporter) = (self.setting, &self.stack.reporter);
        match (work, &mut self.cluster) {
            (Work::Compose(project), cluster) => {
                let run = ashore_compose::Run { project: &project, options: compose, reporter, stop };
                run.connect(cluster.is_none()).await?;
                match (step.state, mode) {
                    (State::Absent, _) => run.delete(*mode == Mode::Plan, async |_| Ok(())).await,
                    (_, Mode::Plan) => run.preview().await,
                    (_, Mode::Apply) => run.apply().await,
                }
                .map(|()| Ending::Done)
            }
            (work, Some(cluster)) => {
                cluster.has_written = self.has_written;
                cluster.act(name, step, work).await
            }
            (_, None) => Ok(Ending::Skipped),
        }
    }

    async fn end(self, mut result: Result<(), Failure>) -> Result<(), Failure> {
        let (reporter, outcomes) = (&self.stack.reporter, &self.outcomes);
        reporter.set_changed(outcomes.iter().any(|(_, outcome)| outcome.changed));
        let describe = |(name, outcome): &(String, Outcome)| json!({"name": name, "outcome": outcome.ending, "changed": outcome.changed});
        reporter.attach("steps", outcomes.iter().map(describe).collect());
        // Where a step's source depends on a result, only now is it known that an --image matches nothing.
        let is_whole = outcomes.iter().all(|(_, outcome)| outcome.ending != Ending::Deferred);
        if let Some(cluster) = self.cluster.as_ref().filter(|_| result.is_ok() && is_whole) {
            let unmatched = cluster.unmatched_images.clone();
            result = Failure::unless_empty(
                unmatched.unwrap_or_else(|| ashore_manifest::set_images(&mut [], &self.stack.images)),
            );
        }
        if self.has_written && self.setting.mode == Mode::Apply {
            result = result.map_err(Failure::after_writing);
        }
        if result.is_err() {
            let named =
                |ending| outcomes.iter().filter(move |(_, outcome)| outcome.ending == ending).map(|(name, _)| name);
            let unreached = ashore_report::text::list(named(Ending::Unreached));
            named(Ending::Failed)
                .for_each(|name| reporter.note(format!("the run stopped at step {name}; not reached: {unreached}")));
        }
        let spares = |owner: Option<&str>| self.stack.spares(outcomes, owner);
        match self.cluster {
            Some(cluster) => cluster.series.end(result, spares).await,
            None => result,
        }
    }
}

impl Stack {
    /// Whether the objects that the record has for the task `owner` stay, though no task has declared them.
    fn spares(&self, outcomes: &[(String, Outcome)], owner: Option<&str>) -> bool {
        // An object may have moved to a step that --only leaves out.
        if !self.only.is_empty() {
            return true;
        }
        let step_of = |task: &str| self.entries.iter().find(|entry| task.split('[').next() == Some(&entry.name));
        // A step that is known only by its position may be another one by now.
        let own = owner.and_then(step_of).filter(|entry| !entry.name.starts_with('#'));
        outcomes.iter().filter(|(_, outcome)| outcome.ending != Ending::Done).any(|(idle, outcome)| match own {
            Some(entry) => Some(idle.as_str()) == owner || *idle == entry.name,
            None if Some(idle.as_str()) == owner => true,
            // The step that made them may have been renamed to one that was left out.
            None => {
                outcome.ending != Ending::Deferred
                    && step_of(idle)
                        .is_some_and(|entry| entry.step.manifest.is_some() || entry.step.kustomize.is_some())
            }
        })
    }
}
