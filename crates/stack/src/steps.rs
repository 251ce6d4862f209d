//! A stack's side of a run: each step's work when its turn comes, and what it saves for later ones.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use ashore_engine::{Context, Expansion, Graph, Kind, Named, Needs, Node, Shape, Steps, TaskId, TaskResult, Work};
use ashore_manifest::{Variables, pin_images, set_images, try_images};
use ashore_observe::Query;
use ashore_report::{Code, Exit, Failure, Finding, ObjectKey, details::Ending};
use ashore_system::Followed;
use async_trait::async_trait;

use crate::{
    Source, Stack,
    checks::{self, Command, DeferredCheck, Label, MetricCheck, ProbeCheck, Wait},
    drivers::Drivers,
    expand::Task,
    file::{State, Step},
    known::{ExpandError, Known},
    results::Outcome,
    stack::Entry,
    step_action::{StepAction, WaitTarget},
    validate::Prepared,
};

struct StackSteps<'a> {
    stack: &'a Stack,
    drivers: &'a Drivers,
    /// One for each step.
    slots: Vec<StepState>,
    shared: RefCell<Shared>,
    empty_files: Rc<RefCell<BTreeSet<String>>>,
}

#[derive(Default)]
struct StepState {
    /// Absent until the results that the step reads are known.
    tasks: RefCell<Option<Vec<Task>>>,
    /// What the running task's result is to hold. `None` leaves that to the objects that it turns out to have.
    queries: RefCell<Option<Vec<Query>>>,
    ran: RefCell<Option<Followed>>,
    outcomes: RefCell<Vec<Outcome>>,
}

#[derive(Default)]
struct Shared {
    variables: Variables,
    /// The saved results that a plan cannot know.
    unknown: Vec<String>,
    /// Whether a step has changed anything, or would.
    has_written: bool,
    written: HashSet<ObjectKey>,
    reported: HashSet<ObjectKey>,
    /// For each `--image`, the finding if no step has matched it so far. `None` before the first.
    unmatched_images: Option<Vec<Option<Finding>>>,
}

pub(crate) fn graph<'a>(stack: &'a Stack, drivers: &'a Drivers, prepared: Prepared) -> Result<Graph<'a>, Failure> {
    let home = drivers.destination().map_or("", |destination| &destination.home);
    let (mut nodes, mut slots) = (Vec::new(), Vec::new());
    for ((entry, tasks), index) in stack.entries.iter().zip(prepared).zip(0..) {
        let mut declares = Vec::new();
        for Task { action, step, .. } in tasks.iter().flatten() {
            if let Some(action) = action {
                action.check_context(drivers)?;
            }
            if let (Some(StepAction::Source(source)), State::Present) = (action, step.state) {
                declares.extend(source.declares(step.namespace.as_deref().unwrap_or(home)));
            }
        }
        let (name, is_nameless) = (entry.name.clone(), entry.name.starts_with('#'));
        let (needs, timeout) = (stack.needs(index, tasks.is_err()), stack.timeout(entry)?);
        nodes.push(Node {
            name,
            is_nameless,
            needs: needs.map_or(Needs::AllBefore, Needs::Only),
            timeout,
            deploys: deploys(&entry.step),
            declares,
        });
        slots.push(StepState { tasks: tasks.ok().into(), ..StepState::default() });
    }
    let shared = RefCell::new(Shared { variables: stack.variables.clone(), ..Shared::default() });
    let only = (!stack.only.is_empty()).then(|| stack.only.iter().cloned().collect());
    let running = StackSteps { stack, drivers, slots, shared, empty_files: Rc::default() };
    let empty_files = running.empty_files.clone();
    Ok(Graph { shape: Shape::Steps("step"), nodes, only, steps: Box::new(running), empty_files })
}

fn deploys(step: &Step) -> Option<Kind> {
    let kinds = [
        (step.manifest.is_some() || step.kustomize.is_some(), Kind::Objects),
        (step.helm.is_some() || step.helmfile.is_some(), Kind::Release),
        (step.compose.is_some(), Kind::Project),
    ];
    kinds.into_iter().find_map(|(has, kind)| has.then_some(kind))
}

#[async_trait(?Send)]
impl Steps for StackSteps<'_> {
    async fn expand(&self, node: usize) -> Result<Expansion, Failure> {
        let (stack, entry, slot) = (self.stack, &self.stack.entries[node], &self.slots[node]);
        let whole = |ending, expansion| {
            slot.outcomes.borrow_mut().push(Outcome::of(ending));
            Ok(expansion)
        };
        if !stack.is_chosen(entry) {
            return whole(Ending::Skipped, Expansion::Skipped);
        }
        let (variables, unknown) = self.known();
        let tasks = match slot.tasks.take() {
            Some(tasks) => tasks,
            None => match stack.expand(entry, Known { variables: &variables, unknown: &unknown }).await {
                Ok(tasks) => tasks,
                Err(ExpandError::Fault(failure)) => return Err(failure),
                Err(ExpandError::Needs(name)) if stack.is_left_out(&name) => {
                    return Err(stack.needs_what_is_left_out(entry, &name).into());
                }
                Err(ExpandError::Needs(name)) => {
                    let why = format!("it reads {name}, which depends on what an earlier step does");
                    stack.reporter.note(format!("step {} is deferred: {why}", entry.name));
                    if stack.may_write_in(std::slice::from_ref(&entry.name)) {
                        self.drivers.note_unplanned_step();
                    }
                    return whole(Ending::Deferred, Expansion::Deferred);
                }
            },
        };
        // Steps with no name, and items, may be called alike.
        let (namesakes, mut seen) =
            (stack.entries[..node].iter().filter(|other| other.name == entry.name).count(), HashSet::new());
        let named = |task: &Task| {
            let mut id = if namesakes == 0 { task.name.clone() } else { format!("{}[#{}]", task.name, namesakes + 1) };
            while !seen.insert(id.clone()) {
                id += "[again]";
            }
            ashore_engine::Task { name: task.name.clone(), id }
        };
        let named = tasks.iter().map(named).collect();
        slot.tasks.replace(Some(tasks));
        Ok(Expansion::Tasks(named))
    }

    async fn work<'s>(&'s self, context: &Context<'_>, id: TaskId) -> Result<Option<Vec<Work<'s>>>, Failure> {
        let (entry, slot) = (&self.stack.entries[id.node], &self.slots[id.node]);
        let taken = slot
            .tasks
            .borrow_mut()
            .as_mut()
            .and_then(|tasks| tasks.get_mut(id.index))
            .map(|task| (task.name.clone(), task.step.clone(), task.action.take()));
        let Some((name, step, Some(action))) = taken else { return Ok(None) };
        action.check_context(self.drivers)?;
        if matches!(action, StepAction::Command(_)) && context.is_preview {
            context.reporter.note(format!("step {name} is skipped: a plan runs no program"));
            slot.outcomes.borrow_mut().push(Outcome { is_certain: false, ..Outcome::of(Ending::Skipped) });
            self.shared.borrow_mut().has_written = true;
            self.drivers.note_unplanned_step();
            return Ok(None);
        }
        slot.queries.replace(self.stack.queries(&action, &step));
        let mut works = self.works(context, (entry, slot), name, &step, action).await?;
        works.extend(self.stack.awaited(entry, &step)?.map(|awaited| self.wait(awaited)));
        Ok(Some(works))
    }

    async fn judge(
        &self,
        context: &Context<'_>,
        id: TaskId,
        result: Result<(), Failure>,
        task: &mut TaskResult,
    ) -> Result<(), Failure> {
        let (entry, slot) = (&self.stack.entries[id.node], &self.slots[id.node]);
        let mut outcome = Outcome { changed: task.effect.changed, ran: slot.ran.take(), ..Outcome::of(task.ending) };
        let own = slot
            .tasks
            .borrow()
            .as_ref()
            .and_then(|tasks| tasks.get(id.index))
            .map(|own| (own.name.clone(), own.variables.clone()));
        let (name, variables) = own.unwrap_or_default();
        {
            let mut shared = self.shared.borrow_mut();
            shared.has_written |= outcome.changed;
            shared.written.extend(task.effect.written.iter().cloned());
            shared.reported.extend(task.effect.objects.iter().chain(&task.effect.written).cloned());
        }
        if task.ending == Ending::Deferred && entry.step.probe.is_none() && entry.step.metric.is_none() {
            context.reporter.note(format!("step {name} is deferred: it needs something that an earlier step makes"));
        }
        let Step { save, failed_when, changed_when, state, .. } = &entry.step;
        let is_final = result.as_ref().is_err_and(|failure| failure.exit != Exit::Failed || failed_when.is_none());
        let is_read = save.is_some() || failed_when.is_some() || changed_when.is_some() || *state == State::Fetched;
        let mut result = result;
        if is_read && !is_final && task.ending != Ending::Skipped {
            let of_objects = || task.effect.objects.iter().map(|key| self.stack.query_for(key, &entry.step)).collect();
            self.read_result(context, entry, slot.queries.take().unwrap_or_else(of_objects), &mut outcome).await?;
            result = self.overrule(context, (entry, &name, variables), result, &mut outcome);
        }
        (task.ending, task.effect.changed) = (outcome.ending, outcome.changed);
        slot.outcomes.borrow_mut().push(outcome);
        result
    }

    fn end(&self, node: usize) {
        let (entry, outcomes, mut shared) =
            (&self.stack.entries[node], self.slots[node].outcomes.take(), self.shared.borrow_mut());
        self.slots[node].tasks.take();
        if let Some(save) = &entry.step.save {
            shared.variables.provided.insert(save.clone(), Outcome::result(&outcomes));
            let is_known = self.stack.is_chosen(entry) && outcomes.iter().all(|outcome| outcome.is_certain);
            shared.unknown.extend((!is_known).then(|| save.clone()));
        }
    }

    /// Where a step's source depends on a result, only now is it known that an `--image` matches nothing.
    fn conclude(&self) -> Result<(), Failure> {
        if self.drivers.destination().is_none() || !self.stack.reviewed.is_empty() {
            return Ok(());
        }
        let unmatched = self.shared.borrow().unmatched_images.clone().map(|each| each.into_iter().flatten().collect());
        Failure::unless_empty(unmatched.unwrap_or_else(|| set_images(&mut [], &self.stack.images)))
    }
}

impl StackSteps<'_> {
    fn known(&self) -> (Variables, Vec<String>) {
        let shared = self.shared.borrow();
        (shared.variables.clone(), shared.unknown.clone())
    }

    fn wait(&self, awaited: WaitTarget) -> Work<'_> {
        Work::Check(Box::new(Wait { drivers: self.drivers, awaited }))
    }

    async fn works<'s>(
        &'s self,
        context: &Context<'_>,
        (entry, slot): (&Entry, &'s StepState),
        name: String,
        step: &Step,
        action: StepAction,
    ) -> Result<Vec<Work<'s>>, Failure> {
        let (stack, drivers, namespace) = (self.stack, self.drivers, step.namespace.as_deref());
        let work = match (action, step.state) {
            (StepAction::Nothing, _) | (_, State::Fetched) => return Ok(Vec::new()),
            (StepAction::Reviewed, _) => Work::Reviewed,
            (StepAction::Source(Source::Manifests(manifests)), _) if manifests.objects.is_empty() => {
                return Err(Failure::new(
                    Code::UnreadableSource,
                    format!("step {name} has no objects"),
                    "check its source; to leave it out, use when",
                ));
            }
            (StepAction::Source(source), State::Present) => {
                return self.with_images(context, source).works(drivers, namespace);
            }
            (StepAction::Source(source), State::Absent) => Work::Remove(source.named(drivers, namespace).await?),
            (StepAction::Probe(_), _) if context.is_preview => {
                context.reporter.note(format!("step {name} is deferred: a plan makes no pod"));
                Work::Check(Box::new(DeferredCheck))
            }
            (StepAction::Probe(probe), _) => {
                Work::Check(Box::new(ProbeCheck { drivers, probe, namespace: stack.namespace_of(step) }))
            }
            (StepAction::Metric(_), _) if context.is_preview => {
                context.reporter.note(format!("step {name} is deferred: a plan reads no metric"));
                Work::Check(Box::new(DeferredCheck))
            }
            (StepAction::Metric(metric), _) => {
                let place = stack.origin.locate(&entry.place.clone().keys(&["metric", "query"]));
                Work::Check(Box::new(MetricCheck { drivers, metric, timeout: stack.timeout(entry)?, place }))
            }
            (StepAction::Command(words), _) => {
                let place = stack.origin.locate(&entry.place.clone().key("run"));
                let (folder, target) = (&stack.folder, stack.target.as_deref());
                Work::Check(Box::new(Command { drivers, name, words, folder, target, place, ran: &slot.ran }))
            }
            (StepAction::Resource(query), State::Absent) => {
                let named = |object: &serde_json::Value| {
                    let entry = ashore_engine::Entry {
                        api_version: object["apiVersion"].as_str()?.into(),
                        ..Default::default()
                    };
                    Some(Named { key: ObjectKey::of(object)?, entry })
                };
                Work::Remove(
                    checks::fetch(&drivers.session(context)?, &query).await?.iter().filter_map(named).collect(),
                )
            }
            (StepAction::Resource(query), State::Present) => {
                let may_appear = context.is_preview && self.shared.borrow().has_written;
                match &step.labels {
                    _ if may_appear && checks::fetch(&drivers.session(context)?, &query).await?.is_empty() => {
                        Work::Check(Box::new(DeferredCheck))
                    }
                    None => self.wait(WaitTarget { query, condition: None, timeout: None }),
                    Some(labels) => {
                        let labels = labels
                            .iter()
                            .map(|(name, value)| (name, value.as_ref().map(ToString::to_string)))
                            .collect();
                        Work::Check(Box::new(Label {
                            drivers,
                            query,
                            labels,
                            reported: self.shared.borrow().reported.clone(),
                        }))
                    }
                }
            }
        };
        Ok(vec![work])
    }

    fn with_images(&self, context: &Context<'_>, mut source: Source) -> Source {
        if let Source::Manifests(manifests) = &mut source {
            context.reporter.found(std::mem::take(&mut manifests.warnings));
            self.empty_files.borrow_mut().extend(manifests.empty_file_names());
            let (unmatched, mut shared) =
                (try_images(&mut manifests.objects, &self.stack.images), self.shared.borrow_mut());
            let so_far = shared.unmatched_images.get_or_insert_with(|| unmatched.clone());
            for (earlier, now) in so_far.iter_mut().zip(unmatched) {
                if now.is_none() {
                    *earlier = None;
                }
            }
            if let Some(ran) = self.stack.promoted_artifacts() {
                context
                    .reporter
                    .found(manifests.objects.iter_mut().flat_map(|object| pin_images(&mut object.body, ran)));
            }
        }
        source
    }

    async fn read_result(
        &self,
        context: &Context<'_>,
        entry: &Entry,
        queries: Vec<Query>,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        for query in &queries {
            outcome.objects.extend(checks::fetch(&self.drivers.session(context)?, query).await?);
        }
        outcome.objects.iter().for_each(|object| context.reporter.register_fetched(object));
        let shared = self.shared.borrow();
        let will_change = |object| ObjectKey::of(object).is_some_and(|key| shared.written.contains(&key));
        let may_appear = shared.has_written && outcome.objects.is_empty() && entry.step.state == State::Fetched;
        outcome.is_certain &=
            !context.is_preview || !(outcome.changed || may_appear || outcome.objects.iter().any(will_change));
        Ok(())
    }

    /// Lets `changed_when` and `failed_when` overrule what happened.
    fn overrule(
        &self,
        context: &Context<'_>,
        (entry, name, mut variables): (&Entry, &str, Variables),
        result: Result<(), Failure>,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let (saved, unknown) = self.known();
        let own = entry
            .step
            .save
            .iter()
            .cloned()
            .chain(["result".into()])
            .map(|name| (name, Outcome::result(std::slice::from_ref(outcome))));
        variables.provided.extend(saved.provided.into_iter().chain(own));
        let holds = |key| match self.stack.evaluate(entry, key, Known { variables: &variables, unknown: &unknown }) {
            _ if !outcome.is_certain => Ok(None),
            Err(ExpandError::Fault(failure)) => Err(failure),
            value => Ok(value.ok().flatten().and_then(|value| value.as_bool())),
        };
        let (changed, failed) = match holds("changed_when").and_then(|changed| Ok((changed, holds("failed_when")?))) {
            Ok(conditions) => conditions,
            Err(fault) => return result.and(Err(fault)),
        };
        outcome.changed = changed.unwrap_or(outcome.changed);
        match (failed, result) {
            (Some(true), Ok(())) => {
                let finding = Finding::new(
                    Code::StepFailed,
                    format!("step {name} has failed by its failed_when"),
                    "read the step's failed_when in the stack file, and correct the problem that it detects",
                );
                Err(finding.located(self.stack.origin.quote(&entry.place.clone().key("failed_when"))).into())
            }
            (Some(false), Err(failure)) => {
                outcome.ending = Ending::Tolerated;
                context.reporter.tolerate(failure.findings);
                Ok(())
            }
            (_, result) => result,
        }
    }
}
