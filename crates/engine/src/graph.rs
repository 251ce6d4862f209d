//! What a run is to do: steps, what each needs, and the work that each stands for.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc, time::Duration};

use ashore_report::{Failure, ObjectKey, details::Ending};
use async_trait::async_trait;

use crate::{
    context::Context,
    driver::{Check, Effect, Unit},
    record::{Kind, Named},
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
    /// The positions of the nodes that must be done first. `None` stands for all before it.
    pub needs: Option<Vec<usize>>,
    /// `needs` may be incomplete. So it waits for all before it if its plan fails, and before it runs a Job or a hook.
    pub may_need_earlier: bool,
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

    pub(crate) fn is_side_by_side(&self) -> bool {
        self.nodes.iter().any(|node| node.needs.is_some())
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
