//! A stack of fake units, and the commands that can be run on it.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use ashore_engine::*;
use ashore_report::{Event, Failure, Printer, Redactor, Report, Reporter};
use ashore_system::Stop;
use async_trait::async_trait;

use crate::{
    drivers::{FakeDriver, Things, unit},
    store::InMemory,
    world::{Fault, World, is_release, key},
};

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub name: String,
    pub needs: Option<Vec<usize>>,
    pub is_skipped: bool,
    /// Objects, or one release and its members.
    pub things: Things,
    pub hook: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub steps: Vec<Step>,
    /// It has one step, with no name.
    pub is_lone: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub only: Option<String>,
    pub delete_data: bool,
    pub guards_pruning: bool,
    pub restart: bool,
    pub rollback_on_failure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Plan,
    Apply,
    /// Saves a plan, and applies that.
    ApplySaved,
    Rollback(Option<u64>),
    RollbackFurther,
    Delete,
}

pub struct Ended {
    /// `None` if it was killed.
    pub result: Option<Result<(), Failure>>,
    pub report: Report,
}

impl Ended {
    pub fn is_ok(&self) -> bool {
        matches!(self.result, Some(Ok(())))
    }
}

pub struct Silent;

impl Printer for Silent {
    fn print(&mut self, _: &Event, _: Option<&str>) {}
}

struct Running<'a>(&'a Source, &'a Flags, &'a Rc<World>);

#[async_trait(?Send)]
impl Steps for Running<'_> {
    async fn expand(&self, node: usize) -> Result<Expansion, Failure> {
        let name = &self.0.steps[node].name;
        let is_chosen = self.1.only.as_ref().is_none_or(|only| only == name);
        Ok(if is_chosen {
            Expansion::Tasks(vec![Task { name: name.clone(), id: name.clone() }])
        } else {
            Expansion::Skipped
        })
    }

    async fn work<'s>(&'s self, _: &Context<'_>, task: TaskId) -> Result<Option<Vec<Work<'s>>>, Failure> {
        let step = &self.0.steps[task.node];
        Ok((!step.is_skipped).then(|| vec![Work::Deploy(unit(self.2, step.things.clone(), step.hook.clone()))]))
    }
}

impl Source {
    pub fn graph<'a>(&'a self, flags: &'a Flags, world: &'a Rc<World>) -> Graph<'a> {
        let announced = |step: &Step| {
            unit(world, step.things.clone(), None).announces().into_iter().chain(step.hook.as_deref().map(key))
        };
        let node = |step: &Step| Node {
            name: step.name.clone(),
            needs: step.needs.clone().map_or(Needs::AllBefore, Needs::Only),
            deploys: Some(if step.things.keys().any(|name| is_release(name)) { Kind::Release } else { Kind::Objects }),
            declares: announced(step).filter(|_| !step.is_skipped).collect(),
            ..Node::default()
        };
        Graph {
            empty_files: Default::default(),
            shape: if self.is_lone { Shape::Lone } else { Shape::Steps("step") },
            nodes: self.steps.iter().map(node).collect(),
            only: flags.only.clone().map(|only| BTreeSet::from([only])),
            steps: Box::new(Running(self, flags, world)),
        }
    }

    pub fn run(&self, world: &Rc<World>, verb: Verb, flags: &Flags, fault: Option<(Fault, u32)>) -> Ended {
        thread_local!(static RUNTIME: RefCell<tokio::runtime::Runtime> = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().into());
        let (reporter, stop) = (Reporter::new("", Redactor::new(true), Box::new(Silent)), Stop::default());
        world.stop.replace(stop.clone());
        world.fault.set(fault);
        world.may_lose_data.set(flags.delete_data);
        let _ =
            (world.has_struck.take(), world.written.take(), world.deleted.take(), world.saves.take(), world.aim.take());
        let engine = || {
            let options = Options {
                guard: if flags.delete_data { DataGuard::Open } else { DataGuard::Closed },
                pruning: if flags.guards_pruning { Pruning::Guarded } else { Pruning::All },
                restart: flags.restart,
                rollback_on_failure: flags.rollback_on_failure,
                yes: true,
                ..Options::default()
            };
            let drivers = [Kind::Objects, Kind::Release].map(|kind| Rc::new(FakeDriver(world.clone(), kind)) as _);
            Engine::new(&reporter, &stop, options, drivers.into(), Some(Box::new(InMemory(world.clone()))))
        };
        let command = async {
            match verb {
                Verb::Plan => engine().plan(self.graph(flags, world)).await.map(drop),
                Verb::Apply => engine().apply(self.graph(flags, world)).await,
                Verb::ApplySaved => {
                    let (_, review) = engine().plan_to_save(self.graph(flags, world)).await?;
                    engine().apply_reviewed(self.graph(flags, world), review).await
                }
                Verb::Rollback(revision) => {
                    engine().rollback(&RollbackRequest { revision, ..Default::default() }).await
                }
                Verb::RollbackFurther => {
                    engine().rollback(&RollbackRequest { goes_further: true, ..Default::default() }).await
                }
                Verb::Delete => engine().delete_app(Vec::new(), Deletion::default()).await,
            }
        };
        let until_killed = async {
            tokio::select! {
                biased;
                () = world.killed.notified() => None,
                result = command => Some(result),
            }
        };
        let result = RUNTIME.with_borrow(|runtime| runtime.block_on(until_killed));
        assert!(result.is_none() || !world.is_locked.get(), "the lock is left behind");
        // A killed run's lock runs out, and a kill that was told twice is told no more.
        world.is_locked.set(false);
        futures::FutureExt::now_or_never(world.killed.notified());
        Ended { report: reporter.report(true), result }
    }
}
