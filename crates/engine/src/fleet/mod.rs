//! Takes a change across the targets of a fleet, wave by wave. Each target has an engine of its own.

pub(crate) mod member;
pub(crate) mod newest_change;
mod teardown;
pub(crate) mod waves;

use std::cell::{Cell, RefCell};

use ashore_report::{Event, Exit, Failure, Reporter, TargetState};
use ashore_system::Stop;

use self::member::{Member, Wave};
use crate::{options::Options, schedule};

/// How many targets are read at once.
const READERS: usize = 32;

pub struct Fleet<M> {
    reporter: Reporter,
    stop: Stop,
    options: Options,
    waves: Vec<Wave>,
    targets: Vec<FleetTarget<M>>,
}

/// A target, and where it stands in this run.
struct FleetTarget<M> {
    member: M,
    state: Cell<TargetState>,
}

/// A wave, and its targets each with something of its own.
type Seated<'a, M, T> = (&'a Wave, Vec<(&'a FleetTarget<M>, &'a T)>);

impl<M: Member> Fleet<M> {
    /// `members` are in the order of their waves.
    pub fn new(reporter: &Reporter, stop: &Stop, options: Options, waves: Vec<Wave>, members: Vec<M>) -> Self {
        let targets = members.into_iter().map(|member| FleetTarget { member, state: Cell::default() }).collect();
        Self { reporter: reporter.clone(), stop: stop.clone(), options, waves, targets }
    }

    pub fn members(&self) -> impl Iterator<Item = (&M, TargetState)> {
        self.targets.iter().map(|target| (&target.member, target.state.get()))
    }

    /// Does work that only reads on every target, whatever becomes of the others.
    pub async fn read<T>(&self, work: impl AsyncFn(&M) -> Result<T, Failure>) -> (Vec<Option<T>>, Result<(), Failure>) {
        self.read_all(TargetState::Done, work).await
    }

    /// The answers are in the order of the targets. One that has answered is left in `then`.
    async fn read_all<T>(
        &self,
        then: TargetState,
        work: impl AsyncFn(&M) -> Result<T, Failure>,
    ) -> (Vec<Option<T>>, Result<(), Failure>) {
        let answers: Vec<_> = self.targets.iter().map(|target| (target, RefCell::new(None))).collect();
        let ask = async |(target, answer): &(&FleetTarget<M>, RefCell<_>)| {
            self.stop.check()?;
            self.enter(target, TargetState::Checking);
            let given = work(&target.member).await;
            answer.replace(Some(self.finish_target(target, given, then)));
            Ok(())
        };
        let (mut all, mut result) = (Vec::new(), schedule::side_by_side(&answers, READERS, ask).await);
        for answer in answers.into_iter().map(|(_, answer)| answer.into_inner().transpose()) {
            all.push(answer.unwrap_or_else(|failure| {
                result = result.clone().and(Err(failure));
                None
            }));
        }
        (all, self.stop.check().and(result))
    }

    /// The same before a write, for which every target must have answered.
    async fn check_all<T>(&self, work: impl AsyncFn(&M) -> Result<T, Failure>) -> Result<Vec<T>, Failure> {
        let (answers, result) = self.read_all(TargetState::Unreached, work).await;
        if result.is_err() {
            self.reporter.note("nothing was written to any target");
        }
        self.offer_to_skip();
        result.map(|()| answers.into_iter().flatten().collect())
    }

    fn offer_to_skip(&self) {
        let lost = self.members().filter(|(_, state)| *state == TargetState::Unreachable);
        let flags: String = lost.map(|(member, _)| format!(" --skip-target {}", member.name())).collect();
        if !flags.is_empty() {
            self.reporter.note(format!("to go on without what cannot be reached, pass{flags}"));
        }
    }

    fn enter(&self, target: &FleetTarget<M>, state: TargetState) {
        target.state.set(state);
        self.reporter.emit(Event::Turn { target: target.member.name().into(), state });
    }

    /// Moves a target on by how its work went. The findings of a failure go to its own report, and only the exit is passed on.
    fn finish_target<T>(
        &self,
        target: &FleetTarget<M>,
        result: Result<T, Failure>,
        then: TargetState,
    ) -> Result<T, Failure> {
        let Failure { exit, findings } = match result {
            Ok(answer) => {
                self.enter(target, then);
                return Ok(answer);
            }
            Err(failure) => failure,
        };
        target.member.reporter().found(findings);
        let state = match (exit, target.state.get()) {
            (Exit::Unreachable, _) => TargetState::Unreachable,
            (Exit::Signalled(_), TargetState::Checking) => TargetState::Unreached,
            (Exit::Signalled(_), _) => TargetState::Unproven,
            _ => TargetState::Failed,
        };
        self.enter(target, state);
        Err(Failure { exit, findings: Vec::new() })
    }

    /// Each wave, with those of `each` that belong to its targets. `each` has one for every target.
    fn by_wave<'a, T>(&'a self, each: &'a [T]) -> Vec<Seated<'a, M, T>> {
        let mut waves: Vec<_> = self.waves.iter().map(|wave| (wave, Vec::new())).collect();
        for (target, own) in self.targets.iter().zip(each) {
            if let Some((_, targets)) = waves.get_mut(target.member.wave()) {
                targets.push((target, own));
            }
        }
        waves
    }
}
