//! Seeded histories of a fleet. Each target has a world and an engine of its own, and any may fail or be killed.

use std::{cell::RefCell, rc::Rc};

use ashore_engine::*;
use ashore_report::{Code, Failure, Redactor, Reporter, TargetState};
use ashore_system::Stop;
use async_trait::async_trait;
use jiff::Timestamp;

use crate::{
    drivers::FakeDriver,
    source::{Flags, Silent, Source, Step},
    store::InMemory,
    world::{BROKEN, Fault, World},
};

const THING: &str = "o";

/// What has happened, in order, and to which target.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Deed {
    Checked,
    Deployed,
    Baked,
    Undone,
}

type Log = Rc<RefCell<Vec<(Deed, usize)>>>;

struct Place {
    world: Rc<World>,
    wave: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    InDeploy(usize),
    InBake(usize),
}

struct Target {
    name: String,
    index: usize,
    wave: usize,
    world: Rc<World>,
    source: Source,
    fails_its_bake: bool,
    options: Options,
    reporter: Reporter,
    log: Log,
}

impl Target {
    fn engine(&self, wave_deploy: Option<WaveDeploy>) -> Engine {
        let (driver, store) = (FakeDriver(self.world.clone(), Kind::Objects), InMemory(self.world.clone()));
        let options = Options { wave_deploy, ..self.options.clone() };
        Engine::new(&self.reporter, &Stop::default(), options, vec![Rc::new(driver)], Some(Box::new(store)))
    }

    fn did(&self, deed: Deed) {
        self.log.borrow_mut().push((deed, self.index));
    }
}

#[async_trait(?Send)]
impl Member for Target {
    fn name(&self) -> &str {
        &self.name
    }

    fn wave(&self) -> usize {
        self.wave
    }

    fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    async fn check(&self) -> Result<TargetPlan, Failure> {
        let engine = self.engine(None);
        let outcome_of_plan = engine.plan(self.source.graph(&Flags::default(), &self.world)).await?;
        self.did(Deed::Checked);
        // A clock that stands still is the worst that one can be.
        Ok(TargetPlan { standing: engine.standing(), outcome_of_plan, is_at_rest: false, now: Timestamp::UNIX_EPOCH })
    }

    async fn deploy(&self, wave_deploy: WaveDeploy) -> (Option<TargetRevision>, Result<(), Failure>) {
        self.did(Deed::Deployed);
        let engine = self.engine(Some(wave_deploy));
        let result = engine.apply(self.source.graph(&Flags::default(), &self.world)).await;
        (engine.standing(), result)
    }

    async fn look_again(&self, _: Timestamp) -> Result<(), Failure> {
        self.world.operation().await?;
        if self.fails_its_bake { Err(Failure::new(Code::CrashLoop, "", "")) } else { Ok(()) }
    }

    async fn bake(&self, _: Option<u64>, stop: &Stop) -> Result<(), Failure> {
        stop.or(self.world.operation()).await?;
        if self.fails_its_bake {
            return Err(Failure::new(Code::CrashLoop, "", ""));
        }
        self.did(Deed::Baked);
        Ok(())
    }

    async fn end_bake(&self, revision: u64, error: Option<Code>) -> Result<(), Failure> {
        self.engine(None).end_bake(revision, error, Timestamp::UNIX_EPOCH).await
    }

    async fn standing(&self) -> Result<Option<TargetRevision>, Failure> {
        self.engine(None).read_current_revision().await
    }

    async fn undo(&self, change: Timestamp, is_preview: bool) -> Result<Option<u64>, Failure> {
        (!is_preview).then(|| self.did(Deed::Undone));
        self.engine(None).undo(change, None, is_preview).await
    }

    async fn would_delete(&self, deletion: Deletion) -> Result<Option<String>, Failure> {
        self.engine(None).would_delete(Vec::new(), deletion).await
    }

    async fn delete(&self, deletion: Deletion) -> Result<(), Failure> {
        self.engine(None).delete_app(Vec::new(), deletion).await
    }
}

struct Estate {
    places: Vec<Place>,
    waves: Vec<Wave>,
    /// Of the last run.
    log: Log,
}

#[derive(Clone, Copy, Default)]
struct Order {
    /// The value to deploy. With none, it is a rollback.
    value: Option<u64>,
    harm: Option<Harm>,
    goes_back: bool,
    /// The target, and how many of its operations it comes after.
    kill: Option<(usize, u32)>,
}

impl Estate {
    fn new(random: &mut fastrand::Rng) -> Self {
        let wave = |index: usize| Wave {
            name: index.to_string(),
            parallel: random.usize(1..4),
            bakes: random.bool(),
            confirm: false,
        };
        let waves: Vec<_> = (0..4).map(wave).collect();
        let sizes = (0..random.usize(1..=4)).flat_map(|wave| vec![wave; random.usize(1..4)]);
        Self { places: sizes.map(|wave| Place { world: World::new(), wave }).collect(), waves, log: Log::default() }
    }

    fn values(&self) -> Vec<Option<u64>> {
        self.places.iter().map(|place| place.world.value(THING)).collect()
    }

    fn is_all(&self, value: u64) -> bool {
        self.values().iter().all(|own| *own == Some(value))
    }

    fn waves_of(&self, deed: Deed) -> Vec<usize> {
        self.log.borrow().iter().filter(|(own, _)| *own == deed).map(|(_, target)| self.places[*target].wave).collect()
    }

    /// `None` if it was killed.
    fn run(&self, Order { value, harm, goes_back, kill }: Order) -> Option<(bool, Vec<TargetState>)> {
        let reporter = Reporter::new("", Redactor::new(true), Box::new(Silent));
        let options = Options { rollback_on_failure: goes_back, ..Options::default() };
        self.log.take();
        let target = |(index, Place { world, wave }): (usize, &Place)| {
            world.fault.set(kill.filter(|(target, _)| *target == index).map(|(_, after)| (Fault::Kill, after)));
            let own = if harm == Some(Harm::InDeploy(index)) { BROKEN } else { value.unwrap_or_default() };
            let step = Step { name: "a".into(), things: [(THING.into(), own)].into(), ..Step::default() };
            Target {
                name: index.to_string(),
                index,
                wave: *wave,
                world: world.clone(),
                source: Source { steps: vec![step], is_lone: false },
                fails_its_bake: harm == Some(Harm::InBake(index)),
                options: options.clone(),
                reporter: reporter.of_target(""),
                log: self.log.clone(),
            }
        };
        let targets: Vec<_> = self.places.iter().enumerate().map(target).collect();
        let fleet = Fleet::new(&reporter, &Stop::default(), options, self.waves.clone(), targets);
        let command = async {
            if value.is_some() {
                fleet.apply(WaveRun::default(), || Ok(())).await
            } else {
                fleet.rollback(&RollbackRequest::default()).await
            }
        };
        let killed = self.places[kill.map_or(0, |(target, _)| target)].world.killed.notified();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let result = runtime.block_on(async {
            tokio::select! { biased; () = killed => None, result = command => Some(result) }
        });
        for Place { world, .. } in &self.places {
            assert!(!world.is_locked.replace(false) || result.is_none(), "a lock is left behind");
            futures::FutureExt::now_or_never(world.killed.notified());
        }
        result.map(|result| (result.is_ok(), fleet.members().map(|(_, state)| state).collect()))
    }

    fn deploy(&self, value: u64) {
        assert!(self.run(Order { value: Some(value), ..Order::default() }).is_some_and(|(is_ok, _)| is_ok));
        assert!(self.is_all(value));
    }

    fn some_kill(&self, random: &mut fastrand::Rng) -> Option<(usize, u32)> {
        Some((random.usize(..self.places.len()), random.u32(..18)))
    }
}

fn each_seed(history: impl Fn(&mut fastrand::Rng, Estate)) {
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let estate = Estate::new(&mut random);
        estate.deploy(1);
        estate.deploy(2);
        let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| history(&mut random, estate)));
        assert!(ran.is_ok(), "seed {seed}");
    }
}

#[test]
fn no_wave_is_written_before_those_ahead_of_it_are_baked_however_often_the_run_is_killed() {
    each_seed(|random, estate| {
        let mut baked = vec![false; estate.places.len()];
        for kill in [estate.some_kill(random), estate.some_kill(random), estate.some_kill(random), None] {
            estate.run(Order { value: Some(3), kill, ..Order::default() });
            let log = estate.log.borrow();
            let checks = log.iter().take_while(|(deed, _)| *deed == Deed::Checked).count();
            assert!(checks == log.len() || checks == estate.places.len(), "a write came before a check");
            for (deed, target) in log.iter() {
                let ahead =
                    estate.places.iter().zip(&baked).filter(|(other, _)| other.wave < estate.places[*target].wave);
                let is_clear = ahead.clone().all(|(other, is_baked)| *is_baked || !estate.waves[other.wave].bakes);
                assert!(*deed != Deed::Deployed || is_clear);
                baked[*target] |= *deed == Deed::Baked;
            }
        }
        estate.deploy(3);
        assert_eq!(estate.waves_of(Deed::Baked), [0; 0], "a bake that has passed is done again");
        // However many runs it took, it is one change.
        estate.run(Order::default());
        assert!(estate.is_all(2), "{:?}", estate.values());
    });
}

#[test]
fn harm_reaches_no_later_wave_and_all_that_has_changed_goes_back_last_first() {
    each_seed(|random, estate| {
        let victim = random.usize(..estate.places.len());
        let (wave, goes_back) = (estate.places[victim].wave, random.bool());
        let harm =
            if estate.waves[wave].bakes && random.bool() { Harm::InBake(victim) } else { Harm::InDeploy(victim) };
        let (is_ok, states) = estate.run(Order { value: Some(3), harm: Some(harm), goes_back, kill: None }).unwrap();
        assert!(!is_ok && states[victim] == TargetState::Failed && !states.iter().any(|state| state.is_busy()));
        assert!(estate.waves_of(Deed::Deployed).iter().all(|own| *own <= wave));
        assert!(estate.waves_of(Deed::Undone).is_sorted_by(|earlier, later| earlier >= later));
        assert_eq!(estate.is_all(2), goes_back, "{:?}", estate.values());
        if !goes_back {
            // Those that it never reached do not go back to 1.
            estate.run(Order::default());
            assert!(estate.is_all(2), "{:?}", estate.values());
        }
        estate.deploy(4);
        estate.run(Order::default());
        assert!(estate.is_all(2), "{:?}", estate.values());
    });
}

#[test]
fn a_rollback_that_is_killed_is_finished_by_the_next_and_goes_no_further() {
    each_seed(|random, estate| {
        estate.deploy(3);
        let was_killed = estate.run(Order { kill: estate.some_kill(random), ..Order::default() }).is_none();
        let is_recorded =
            |place: &Place| place.world.record().unwrap().revisions.last().unwrap().outcome.to_string() == "healthy";
        if was_killed && !(estate.is_all(2) && estate.places.iter().all(is_recorded)) {
            estate.run(Order::default());
        }
        assert!(estate.is_all(2), "{:?}", estate.values());
    });
}
