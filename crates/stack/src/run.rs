//! Goes through the steps, for `apply` and for `plan`.

use ashore_deploy::{Options, Series, set_labels};
use ashore_health::{Policy, model::Json};
use ashore_manifest::{Variables, set_images};
use ashore_observe::{Query, Session};
use ashore_report::{Action, Code, Event, Exit, Failure, Finding, ObjectKey, Severity};
use serde_json::{Value, json};

use crate::{
    Stack,
    expand::{Known, Obstacle, Task},
    file::{State, Step},
    outcome::{Ending, Outcome},
    stack::Entry,
    work::{Awaited, Work},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Apply,
    Plan,
}

struct Run<'a> {
    stack: &'a Stack,
    session: &'a Session,
    options: &'a Options,
    mode: Mode,
    series: Series<'a>,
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
        options: &Options,
        mode: Mode,
    ) -> Result<(), Failure> {
        let prepared = self.prepare().await?;
        let (session, options) = (&connect.await?, &self.options(options));
        for task in prepared.iter().flatten().flatten() {
            task.work.iter().try_for_each(|work| check_context(work, session))?;
        }
        let series = Series::begin(session, options, mode == Mode::Plan).await?;
        let variables = self.variables.clone();
        let mut run = Run {
            stack: self,
            session,
            options,
            mode,
            series,
            variables,
            unknown: Vec::new(),
            outcomes: Vec::new(),
            has_written: false,
        };
        let mut result = Ok(());
        for (entry, tasks) in self.entries.iter().zip(prepared) {
            match result {
                Ok(()) => result = run.step(entry, tasks.ok()).await,
                Err(_) => run.outcomes.push((entry.name.clone(), Outcome::of(Ending::Unreached))),
            }
        }
        run.end(result).await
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

pub(crate) fn check_context(work: &Work, session: &Session) -> Result<(), Failure> {
    match work {
        Work::Releases(_, Some(pinned)) if pinned != session.cluster.context() => Err(Failure::usage(
            format!(
                "a helmfile of the stack is for context {pinned}, and the stack runs in {}",
                session.cluster.context()
            ),
            "choose that context, or take kubeContext out of the helmfile",
        )),
        _ => Ok(()),
    }
}

impl Run<'_> {
    async fn step(&mut self, entry: &Entry, prepared: Option<Vec<Task>>) -> Result<(), Failure> {
        let (reporter, first) = (&self.session.reporter, self.outcomes.len());
        let tasks = match prepared {
            Some(tasks) => Ok(tasks),
            None => self.stack.expand(entry, Known { variables: &self.variables, unknown: &self.unknown }).await,
        };
        let (tasks, ending, mut result) = match tasks {
            Ok(_) if !self.stack.is_chosen(entry) => (Vec::new(), Some(Ending::Skipped), Ok(())),
            Ok(tasks) => (tasks, None, Ok(())),
            Err(Obstacle::Fault(failure)) => (Vec::new(), Some(Ending::Failed), Err(failure)),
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
            self.unknown.extend(own.iter().any(|outcome| !outcome.is_certain).then(|| save.clone()));
        }
        result
    }

    async fn task(&mut self, entry: &Entry, task: Task, outcome: &mut Outcome) -> Result<(), Failure> {
        let (reporter, Task { name, step, work, mut variables }) = (&self.session.reporter, task);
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
        let queries = if is_read { self.queries(&work, &step) } else { Vec::new() };
        let mut result = self.act(&name, &step, work).await;
        if let (Ok(Ending::Done), Some(awaited)) = (&result, self.stack.awaited(entry, &step)?) {
            result = self.wait(awaited).await.map(|()| Ending::Done);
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
        for query in queries {
            outcome.objects.extend(self.fetch(&query).await.inspect_err(|_| outcome.ending = Ending::Failed)?);
        }
        let will_change = |object: &Value| {
            ObjectKey::of(object).and_then(|key| reporter.action_on(&key)).is_some_and(Action::is_change)
        };
        let may_appear = self.has_written && outcome.objects.is_empty() && step.state == State::Fetched;
        outcome.is_certain &=
            self.mode == Mode::Apply || !(outcome.changed || may_appear || outcome.objects.iter().any(will_change));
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
                self.session.reporter.tolerate(failure.findings);
                Ok(())
            }
            (_, result) => result,
        }
    }

    async fn act(&mut self, name: &str, step: &Step, work: Work) -> Result<Ending, Failure> {
        check_context(&work, self.session)?;
        let mut is_known = true;
        match (work, step.state) {
            (Work::Nothing, _) | (_, State::Fetched) => {}
            (Work::Manifests(manifests), _) if manifests.objects.is_empty() => {
                return Err(Failure::new(
                    Code::UnreadableSource,
                    format!("step {name} has no objects"),
                    "check its source; to leave it out, use when",
                ));
            }
            (Work::Manifests(mut manifests), State::Present) => {
                self.session.reporter.found(manifests.warnings);
                set_images(&mut manifests.objects, &self.stack.images);
                is_known = self.series.apply(name, step.namespace.as_deref(), manifests.objects).await?;
            }
            (Work::Manifests(manifests), State::Absent) => {
                self.series.remove_manifests(step.namespace.as_deref(), manifests.objects).await?
            }
            (Work::Releases(mut releases, _), state) => {
                (state == State::Absent).then(|| releases.reverse());
                for release in &releases {
                    is_known &= self.series.release(release, state == State::Present).await?;
                }
            }
            (Work::Resource(query), State::Absent) => {
                let objects = self.fetch(&query).await?;
                self.series
                    .remove(
                        objects
                            .iter()
                            .filter_map(|object| Some((ObjectKey::of(object)?, object["apiVersion"].text().into())))
                            .collect(),
                    )
                    .await?;
            }
            (Work::Resource(query), State::Present) => is_known = self.tend(step, query).await?,
        }
        if !is_known {
            self.session
                .reporter
                .note(format!("step {name} is deferred: it needs something that an earlier step makes"));
        }
        Ok(if is_known { Ending::Done } else { Ending::Deferred })
    }

    /// Labels a resource, or with no labels, proves it healthy. False where a plan cannot find it yet.
    async fn tend(&mut self, step: &Step, query: Query) -> Result<bool, Failure> {
        if self.mode == Mode::Plan && self.has_written && self.fetch(&query).await?.is_empty() {
            return Ok(false);
        }
        let Some(labels) = &step.labels else {
            return self.wait(Awaited { query, condition: None, timeout: None }).await.map(|()| true);
        };
        let labels = labels.iter().map(|(name, value)| (name, value.as_ref().map(ToString::to_string))).collect();
        self.series.lock().await?;
        set_labels(self.session, &self.placed(&query), &labels, self.mode == Mode::Plan).await.map(|()| true)
    }

    async fn wait(&self, Awaited { query, condition, timeout }: Awaited) -> Result<(), Failure> {
        let (session, query) = (self.session, self.placed(&query));
        let policy = Policy { timeout: timeout.unwrap_or(self.options.policy.timeout), ..self.options.policy.clone() };
        match condition {
            _ if self.mode == Mode::Plan || !self.options.wait => Ok(()),
            Some(condition) => {
                session.stop.or(ashore_observe::wait_for(session, &query, &[condition], policy.timeout)).await
            }
            None => session.stop.or(ashore_observe::wait_until_healthy(session, &query, &policy)).await,
        }
    }

    fn placed(&self, query: &Query) -> Query {
        let own = Some(query.namespace.as_str()).filter(|own| !own.is_empty());
        Query { namespace: own.unwrap_or(self.session.cluster.default_namespace()).into(), ..query.clone() }
    }

    /// A kind that the cluster does not have has no objects.
    async fn fetch(&self, query: &Query) -> Result<Vec<Value>, Failure> {
        match self.session.stop.or(ashore_observe::fetch(self.session, &self.placed(query))).await {
            Err(failure) if failure.findings.iter().all(|finding| finding.code == Code::UnknownKind) => {
                self.session
                    .reporter
                    .found(failure.findings.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
                Ok(Vec::new())
            }
            fetched => fetched,
        }
    }

    /// The objects that a task's result holds.
    fn queries(&self, work: &Work, step: &Step) -> Vec<Query> {
        let of = |ObjectKey { kind, namespace, name }: &ObjectKey| Query {
            words: vec![format!("{}.{}/{name}", kind.kind, kind.group)],
            labels: String::new(),
            namespace: if namespace.is_empty() { self.stack.namespace_of(step) } else { namespace.clone() },
        };
        match work {
            Work::Manifests(manifests) => manifests.objects.iter().map(|object| of(&object.key)).collect(),
            Work::Resource(query) => vec![query.clone()],
            _ => Vec::new(),
        }
    }

    async fn end(self, mut result: Result<(), Failure>) -> Result<(), Failure> {
        let (reporter, outcomes) = (&self.session.reporter, &self.outcomes);
        reporter.set_changed(outcomes.iter().any(|(_, outcome)| outcome.changed));
        let describe = |(name, outcome): &(String, Outcome)| json!({"name": name, "outcome": outcome.ending, "changed": outcome.changed});
        reporter.attach("steps", outcomes.iter().map(describe).collect());
        if self.has_written && self.mode == Mode::Apply {
            result = result.map_err(Failure::after_writing);
        }
        if result.is_err() {
            let named =
                |ending| outcomes.iter().filter(move |(_, outcome)| outcome.ending == ending).map(|(name, _)| name);
            let unreached = ashore_report::text::list(named(Ending::Unreached));
            named(Ending::Failed)
                .for_each(|name| reporter.note(format!("the run stopped at step {name}; not reached: {unreached}")));
        }
        let idle: Vec<_> = outcomes
            .iter()
            .filter(|(_, outcome)| outcome.ending != Ending::Done)
            .map(|(name, _)| name.as_str())
            .collect();
        // A step that did not run may have been renamed or moved since it made its objects.
        let spares = |owner: Option<&str>| {
            let step = owner.and_then(|owner| owner.split('[').next()).filter(|step| !step.starts_with('#'));
            let is_listed = self.stack.entries.iter().any(|entry| Some(entry.name.as_str()) == step);
            idle.iter().any(|idle| !is_listed || Some(*idle) == owner || Some(*idle) == step)
        };
        self.series.end(result, spares).await
    }
}
