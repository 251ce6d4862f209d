//! What a run is to do: steps, what each needs, and the work that each stands for.

use std::{cell::RefCell, collections::BTreeSet, ops::Range, rc::Rc, time::Duration};

use ashore_report::{Failure, ObjectKey, details::Ending};
use async_trait::async_trait;
use futures::{FutureExt, future::join_all};

use crate::{
    context::Context,
    driver::{Check, Effect, Unit},
    record::{Kind, Named},
    review::{Review, ReviewedTask, ReviewedWork},
    schedule::{Needs, Order},
};

pub struct Graph<'a> {
    pub shape: Shape,
    /// Each comes after those that it needs.
    pub nodes: Vec<Node>,
    /// The steps that were chosen, where the rest are to be left as they are.
    pub only: Option<BTreeSet<String>>,
    pub steps: Box<dyn Steps + 'a>,
    /// The manifest files with nothing in them, among those that have been read so far.
    pub empty_files: Rc<RefCell<BTreeSet<String>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One unit, so all is known before the first write, and a run that changes nothing needs no lock.
    Lone,
    /// Steps, which the user knows by this noun.
    Steps(&'static str),
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    /// It is known only by its position, and so may be another step by the next run.
    pub is_nameless: bool,
    pub needs: Needs,
    pub timeout: Option<Duration>,
    /// The kind of unit that it deploys, if it does.
    pub deploys: Option<Kind>,
    /// What it is known to declare before it runs.
    pub declares: Vec<ObjectKey>,
}

impl Node {
    /// Whether `declares` has every Kubernetes object that it may have. Those of a chart are known once it is rendered.
    pub(crate) fn is_announced_whole(&self) -> bool {
        match self.deploys {
            Some(Kind::Release) => false,
            Some(Kind::Objects) => !self.declares.is_empty(),
            Some(Kind::Project) | None => true,
        }
    }
}

/// One turn of a step: the only one, or that for one item.
#[derive(Clone, Debug)]
pub struct Task {
    /// The step's name, with the item in brackets.
    pub name: String,
    /// The same, made unique by further brackets. The record knows the task by it.
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    pub node: usize,
    pub index: usize,
}

pub enum Expansion {
    Tasks(Vec<Task>),
    Skipped,
    Deferred,
}

pub enum Work<'a> {
    Deploy(Box<dyn Unit>),
    Remove(Vec<Named>),
    Check(Box<dyn Check + 'a>),
    /// Whatever the saved plan has for this task.
    Reviewed,
}

impl Work<'_> {
    pub(crate) fn order(&self) -> Option<Order> {
        if let Self::Deploy(unit) = self { unit.order() } else { None }
    }

    /// See [`Unit::plan_ahead`].
    pub(crate) async fn plan_ahead(&mut self, context: &Context<'_>) {
        if let Self::Deploy(unit) = self {
            // The run hears of a signal as its next unit starts.
            drop(context.stop.or(unit.plan_ahead(context).map(Ok)).await);
        }
    }
}

/// What one task came to.
#[derive(Clone, Debug)]
pub struct TaskResult {
    pub ending: Ending,
    pub effect: Effect,
}

/// A source's side of a run. A step may read the results of earlier ones, so it is asked only when its turn has come.
#[async_trait(?Send)]
pub trait Steps {
    async fn expand(&self, node: usize) -> Result<Expansion, Failure>;

    /// `None` skips the task.
    async fn work<'s>(&'s self, context: &Context<'_>, task: TaskId) -> Result<Option<Vec<Work<'s>>>, Failure>;

    /// Has the units of these steps [plan ahead](Unit::plan_ahead), as far as they are known.
    async fn plan_ahead(&self, _context: &Context<'_>, _nodes: Range<usize>) {}

    /// Hears how a task went, and may overrule that.
    async fn judge(
        &self,
        _context: &Context<'_>,
        _task: TaskId,
        result: Result<(), Failure>,
        _outcome: &mut TaskResult,
    ) -> Result<(), Failure> {
        result
    }

    /// Hears that a step is over.
    fn end(&self, _node: usize) {}

    /// The last word on a run in which every step went well, and none was deferred.
    fn conclude(&self) -> Result<(), Failure> {
        Ok(())
    }
}

/// Steps whose work is all known.
struct Fixed<'a>(Vec<(String, RefCell<Option<Vec<Work<'a>>>>)>);

#[async_trait(?Send)]
impl Steps for Fixed<'_> {
    async fn expand(&self, node: usize) -> Result<Expansion, Failure> {
        let task = |(name, _): &(String, _)| Task { name: name.clone(), id: name.clone() };
        Ok(Expansion::Tasks(self.0.get(node).map(task).into_iter().collect()))
    }

    async fn work<'s>(&'s self, _: &Context<'_>, task: TaskId) -> Result<Option<Vec<Work<'s>>>, Failure> {
        Ok(self.0.get(task.node).and_then(|(_, work)| work.take()))
    }

    async fn plan_ahead(&self, context: &Context<'_>, nodes: Range<usize>) {
        let plan_ahead = async |(_, slot): &(String, RefCell<Option<Vec<Work<'_>>>>)| {
            let mut works = slot.take();
            // A step with several units sees to its own.
            if let Some([work]) = works.as_deref_mut() {
                work.plan_ahead(context).await;
            }
            slot.replace(works);
        };
        join_all(self.0.iter().take(nodes.end).skip(nodes.start).map(plan_ahead)).await;
    }

    async fn judge(
        &self,
        context: &Context<'_>,
        task: TaskId,
        result: Result<(), Failure>,
        outcome: &mut TaskResult,
    ) -> Result<(), Failure> {
        if let Some((name, _)) = self.0.get(task.node).filter(|_| outcome.ending == Ending::Deferred) {
            context.reporter.note(format!("{name} is deferred: it needs something that is made before it"));
        }
        result
    }
}

impl<'a> Graph<'a> {
    pub fn lone(work: Work<'a>) -> Self {
        Self::in_order(Shape::Lone, vec![(String::new(), vec![work])])
    }

    pub fn in_order(shape: Shape, steps: Vec<(String, Vec<Work<'a>>)>) -> Self {
        let node = |(name, works): &(String, Vec<Work>)| {
            let units =
                || works.iter().filter_map(|work| if let Work::Deploy(unit) = work { Some(unit) } else { None });
            let (deploys, declares) =
                (units().map(|unit| unit.kind()).next(), units().flat_map(|unit| unit.announces()));
            Node { name: name.clone(), deploys, declares: declares.collect(), ..Node::default() }
        };
        let nodes = steps.iter().map(node).collect();
        let steps = steps.into_iter().map(|(name, works)| (name, RefCell::new(Some(works)))).collect();
        Self { shape, nodes, only: None, steps: Box::new(Fixed(steps)), empty_files: Rc::default() }
    }

    /// A step for each unit, which runs beside the others where its [`Order`] allows.
    pub fn side_by_side(shape: Shape, steps: Vec<(String, Work<'a>)>) -> Self {
        let orders: Vec<_> = steps.iter().map(|(_, work)| work.order()).collect();
        Self::in_order(shape, steps.into_iter().map(|(name, work)| (name, vec![work])).collect()).ordered(&orders)
    }

    /// That of a saved plan that has no stack.
    pub fn of_review(shape: Shape, review: &Review) -> Self {
        // Each takes the next saved task of its name, so namesakes must start in order.
        let has_a_namesake = |task: &ReviewedTask| review.tasks.iter().filter(|other| other.id == task.id).count() > 1;
        let order = |task: &ReviewedTask| match task.works.as_slice() {
            [ReviewedWork::Deploy { order, .. }] if !has_a_namesake(task) => order.clone(),
            _ => None,
        };
        let orders: Vec<_> = review.tasks.iter().map(order).collect();
        let steps = review.tasks.iter().map(|task| (task.id.clone(), vec![Work::Reviewed]));
        Self::in_order(shape, steps.collect()).ordered(&orders)
    }

    fn ordered(mut self, orders: &[Option<Order>]) -> Self {
        for (node, needs) in self.nodes.iter_mut().zip(Needs::among(orders)) {
            node.needs = needs;
        }
        self
    }

    pub(crate) fn is_side_by_side(&self) -> bool {
        self.nodes.iter().any(|node| node.needs != Needs::AllBefore)
    }

    /// Whether the task that the record knows as `id` is among the chosen.
    pub(crate) fn has_chosen(&self, id: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(step_of(id)))
    }
}

/// The name of a task's step.
pub(crate) fn step_of(task: &str) -> &str {
    task.split('[').next().unwrap_or(task)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_in_a_saved_plan_run_in_order() {
        let task = |name: &str| {
            let order = Some(Order { id: name.into(), follows: Vec::new() });
            let work = ReviewedWork::Deploy { kind: Kind::Release, unit: ().into(), changes: Vec::new(), order };
            ReviewedTask { id: name.into(), works: vec![work] }
        };
        let review = Review { tasks: ["db", "web", "cache", "web"].map(task).into(), ..Review::default() };
        let nodes = Graph::of_review(Shape::Steps("release"), &review).nodes;
        let needs: Vec<_> = nodes.into_iter().map(|node| node.needs).collect();
        assert_eq!(needs, [Needs::AllBefore, Needs::AllBefore, Needs::AtLeast(vec![1]), Needs::AllBefore]);
    }
}
