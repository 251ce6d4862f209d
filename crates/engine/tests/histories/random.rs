//! Seeded histories of edits, commands and faults.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use ashore_report::{Code, details::Outcome};
use fastrand::Rng;

use crate::{
    drivers::Things,
    source::{Ended, Flags, Source, Step, Verb},
    world::{BROKEN, Fault, World, has_data, is_release, key},
};

const HISTORIES: u64 = 10_000;
const COMMANDS: usize = 6;
const OBJECTS: [&str; 10] = ["c1", "c2", "w1", "w2", "o1", "o2", "o3", "d1", "d2", "s1"];
const RELEASES: [&str; 3] = ["r1", "r2", "q1"];

/// How often each kind of event was met, so that a generator which stops making one is noticed.
type Tally = BTreeMap<&'static str, u32>;

struct History<'a> {
    seed: u64,
    log: Vec<String>,
    random: Rng,
    world: Rc<World>,
    source: Source,
    restart: bool,
    is_in_order: bool,
    /// The whole app by the test's own account. `None` after a run that did not end well, until a whole one has.
    app: Option<Things>,
    /// For each revision that the test can vouch for: the app, and all that there was.
    revisions: BTreeMap<u64, (Things, Things)>,
    tally: &'a mut Tally,
}

impl History<'_> {
    fn chance(&mut self, one_in: u32) -> bool {
        self.random.u32(..one_in) == 0
    }

    fn count(&mut self, event: &'static str) {
        *self.tally.entry(event).or_default() += 1;
    }

    fn stays_for_data(&self, name: &str) -> bool {
        has_data(&self.world.owner(name).unwrap_or(name.into()))
    }

    fn free(&mut self, names: &[&str]) -> Option<String> {
        let free: Vec<_> = names
            .iter()
            .filter(|name| self.source.steps.iter().all(|step| !step.things.contains_key(**name)))
            .collect();
        self.random.choice(free).map(|name| (*name).to_owned())
    }

    fn add_step(&mut self) {
        let names: &[&str] = if self.chance(3) && !self.source.is_lone { &RELEASES } else { &OBJECTS };
        let Some(first) = self.free(names) else { return };
        let name = if self.source.is_lone { String::new() } else { format!("step-{}", self.random.u16(..)) };
        let position = self.random.usize(..=self.source.steps.len());
        self.source.steps.insert(position, Step { name, things: [(first, 1)].into(), ..Step::default() });
    }

    fn edit(&mut self) {
        let (index, other) =
            (self.random.usize(..self.source.steps.len()), self.random.usize(..self.source.steps.len()));
        let name = self.random.choice(self.source.steps[index].things.keys()).unwrap().clone();
        let holds_objects = |step: &Step| !step.things.keys().any(|name| is_release(name));
        let (choice, value, free) = (self.random.u8(..26), self.random.u64(1..5), self.free(&OBJECTS));
        let (member, hook) = (self.free(&["o1", "o2", "o3"]), format!("hook-{}", self.random.u32(..)));
        let Source { steps, is_lone } = &mut self.source;
        match choice {
            0 => _ = steps[index].things.insert(name, BROKEN),
            1..=3 if holds_objects(&steps[index]) => steps[index].things.extend(free.map(|name| (name, value))),
            4 if steps[index].things.len() > 1 && !is_release(&name) => _ = steps[index].things.remove(&name),
            5 | 10 | 17..
                if steps[index].things.len() > 1
                    && !is_release(&name)
                    && (holds_objects(&steps[other]) || name.starts_with('o')) =>
            {
                let moved = steps[index].things.remove_entry(&name);
                steps[other].things.extend(moved);
            }
            1..=3 => steps[index].things.extend(member.map(|name| (name, value))),
            11 if holds_objects(&steps[index]) => steps[index].hook = Some(hook),
            6 if steps.len() > 1 => _ = steps.remove(index),
            7 if !*is_lone => steps[index].name += "-renamed",
            8 if !*is_lone => steps[index].is_skipped ^= true,
            9 if !*is_lone && steps.len() < 5 => self.add_step(),
            _ => _ = steps[index].things.insert(name, value),
        }
    }

    fn edit_for_the_next_command(&mut self) {
        if self.chance(2) {
            let values = self.source.steps.iter_mut().flat_map(|step| step.things.values_mut());
            values.filter(|value| **value == BROKEN).for_each(|value| *value = 1);
        }
        (0..self.random.u8(..4)).for_each(|_| self.edit());
        for index in (0..self.source.steps.len()).filter(|_| !self.is_in_order) {
            self.source.steps[index].needs =
                self.random.bool().then(|| (0..index).filter(|_| self.random.bool()).collect());
        }
    }

    /// Whatever happens, all that exists is in the record, and all that the record names can be read.
    fn run(&mut self, verb: Verb, flags: &Flags, fault: Option<(Fault, u32)>) -> Ended {
        let ended = self.source.run(&self.world, verb, flags, fault);
        let record = self.world.record().unwrap_or_default();
        let steps: Vec<_> = self.source.steps.iter().map(|step| (&step.name, step.is_skipped, &step.things)).collect();
        let (last, result) = (
            record.revisions.last().map(|last| (last.revision, last.outcome)),
            ended.result.as_ref().map(Result::is_ok),
        );
        self.log.push(format!(
            "{verb:?} {flags:?} {fault:?} of {steps:?}\n  gave {result:?} {last:?} {:?}",
            self.world.values()
        ));
        for name in self.world.things.borrow().keys() {
            assert!(
                record.objects.contains_key(&key(&self.world.owner(name).unwrap_or(name.clone()))),
                "{name} is orphaned by {verb:?} {fault:?}"
            );
        }
        assert!(
            record.contents().flat_map(|content| &content.chunks).all(|name| self
                .world
                .chunks
                .borrow()
                .contains_key(name))
        );
        if self.world.has_struck.get() {
            self.count(if ended.result.is_none() { "killed" } else { "interrupted or failed" });
        }
        ended
    }

    fn command(&mut self) {
        self.edit_for_the_next_command();
        let only = self.random.choice(&self.source.steps).map(|step| step.name.clone()).filter(|name| !name.is_empty());
        let flags = Flags {
            only: only.filter(|_| self.chance(4)),
            delete_data: self.chance(4),
            guards_pruning: self.chance(8),
            restart: self.restart,
            rollback_on_failure: self.chance(3),
        };
        let fault = self
            .random
            .choice([Fault::Kill, Fault::Kill, Fault::Interrupt, Fault::Error])
            .zip(Some(self.random.u32(..18)));
        let fault = fault.filter(|_| self.random.bool());
        match self.random.u8(..16) {
            0 => self.delete(&flags, fault),
            1 => {
                self.run(Verb::Plan, &flags, fault);
                assert_eq!((self.world.written.take().len(), self.world.saves.get()), (0, 0));
            }
            2..=5 => self.rollback(&Flags { only: None, ..flags }, fault),
            6 => self.apply(Verb::ApplySaved, &flags, fault),
            _ => self.apply(Verb::Apply, &flags, fault),
        }
    }

    fn apply(&mut self, verb: Verb, flags: &Flags, fault: Option<(Fault, u32)>) {
        let (app, before) = (self.app.take(), self.world.values());
        let owners: Vec<_> = before.keys().map(|name| self.world.owner(name)).collect();
        self.world.hook_runs.take();
        let mut ended = self.run(verb, flags, fault);
        let was_struck = self.world.has_struck.get();
        if was_struck && !ended.is_ok() {
            if self.chance(3) {
                return;
            }
            ended = self.run(Verb::Apply, flags, None);
        }
        let runs = self.world.hook_runs.take();
        if !flags.rollback_on_failure && !runs.is_empty() {
            assert_eq!(runs.len(), runs.iter().collect::<BTreeSet<_>>().len(), "a hook ran twice: {runs:?}");
            self.count("ran a hook");
        }
        let chosen = |step: &&Step| !step.is_skipped && flags.only.as_ref().is_none_or(|only| *only == step.name);
        let declared: Things = self.source.steps.iter().filter(chosen).flat_map(|step| step.things.clone()).collect();
        let Some(Ok(())) = ended.result else {
            let codes: Vec<_> = ended
                .result
                .into_iter()
                .filter_map(Result::err)
                .flat_map(|failure| failure.findings)
                .map(|found| found.code)
                .collect();
            let is_broken = declared.values().any(|value| *value == BROKEN);
            assert!(
                codes.iter().all(|code| *code == Code::NotConfirmed || (is_broken && *code == Code::CrashLoop)),
                "{codes:?}"
            );
            if let Some((app, revision)) = app.zip(ended.report.details.rolled_back_to).filter(|_| !was_struck) {
                assert!(
                    app.iter().all(|(name, value)| self.world.value(name) == Some(*value)),
                    "{revision} is not back"
                );
                assert!(
                    self.world.values().keys().all(|name| before.contains_key(name) || self.stays_for_data(name)),
                    "{revision} has more"
                );
                self.count("rolled back a failure");
            }
            return;
        };
        let values = self.world.values();
        assert!(
            declared.iter().all(|(name, value)| values.get(name) == Some(value)),
            "{declared:?} is not in {values:?}"
        );
        let deleted = self.world.deleted.take();
        assert!(deleted.iter().all(|name| !declared.contains_key(name)), "{deleted:?} went, and one only moved");
        let has_moved =
            before.keys().zip(owners).any(|(name, owner)| values.contains_key(name) && self.world.owner(name) != owner);
        let is_whole = self.source.steps.iter().all(|step| chosen(&step)) && flags.only.is_none();
        let may_stay = |name: &str| {
            let unit = self.world.owner(name).filter(|release| !declared.contains_key(release)).unwrap_or(name.into());
            !is_whole || (has_data(&unit) && !flags.delete_data) || (is_release(&unit) && flags.guards_pruning)
        };
        assert!(values.keys().all(|name| declared.contains_key(name) || may_stay(name)), "{values:?} is not pruned");
        // What --only leaves out, or a skipped step has, is not pruned unless it has left the source.
        let idle = self.source.steps.iter().filter(|step| !chosen(step)).flat_map(|step| step.things.keys());
        assert!(
            flags.only.is_none()
                || idle.filter(|name| before.contains_key(*name)).all(|name| values.contains_key(name))
                || was_struck
        );
        if self.restart && self.is_in_order {
            assert!(self.world.things.borrow().values().all(|thing| !thing.is_stale), "a restart was forgotten");
        }
        if has_moved {
            self.count("moved an object between units");
        }
        self.count(if was_struck { "converged after a fault" } else { "applied" });

        // Of an app whose steps have moved or gone, only a whole run tells what it is.
        let is_only_an_edit = app
            .as_ref()
            .is_some_and(|app| declared.keys().all(|name| app.contains_key(name)) && self.owns_the_same(flags));
        self.app = if is_whole {
            Some(declared)
        } else {
            app.filter(|_| is_only_an_edit).map(|app| app.into_iter().chain(declared).collect())
        };
        self.vouch();
        if self.chance(4) && !was_struck {
            assert!(self.run(Verb::Apply, flags, None).is_ok());
            assert_eq!((self.world.written.take().len(), self.world.saves.get()), (0, 0), "a second run has written");
        }
    }

    /// Whether the step of `--only` has just the things that the record has for it.
    fn owns_the_same(&self, flags: &Flags) -> bool {
        let Some(step) = self.source.steps.iter().find(|step| Some(&step.name) == flags.only.as_ref()) else {
            return false;
        };
        let record = self.world.record().unwrap();
        let own = record.objects.iter().filter(|(_, entry)| entry.step == flags.only).map(|(key, _)| &key.name);
        let members = self.world.members.borrow();
        let all: BTreeSet<_> = own.flat_map(|name| members.get(name).into_iter().flatten().chain([name])).collect();
        all.into_iter().eq(step.things.keys())
    }

    fn vouch(&mut self) {
        let last = self.world.record().and_then(|record| record.revisions.last().map(|last| last.revision));
        if let Some((app, revision)) = self.app.clone().zip(last) {
            self.revisions.entry(revision).or_insert((app, self.world.values()));
        }
    }

    fn rollback(&mut self, flags: &Flags, fault: Option<(Fault, u32)>) {
        let wanted = self.random.choice(self.revisions.keys()).copied().filter(|_| self.random.bool());
        let (count, app) =
            (self.world.record().map(|record| record.revisions.last().map(|last| last.revision)), self.app.take());
        let mut ended = self.run(Verb::Rollback(wanted), flags, fault);
        let mut aim = self.world.aim.get();
        let record = self.world.record().unwrap_or_default();
        let last = record.revisions.last().filter(|last| Some(Some(last.revision)) != count);
        let has_finished =
            record.rollback_target.is_none() && last.is_some_and(|last| last.outcome == Outcome::Healthy);
        if self.world.has_struck.get() && !ended.is_ok() && !has_finished {
            ended = self.run(Verb::Rollback(wanted), flags, None);
            assert!(
                aim.is_none() || aim == self.world.aim.get(),
                "it aimed at {aim:?}, and then at {:?}",
                self.world.aim.get()
            );
            aim = self.world.aim.get();
            self.count("resumed a rollback");
        }
        match ended.result {
            Some(Err(failure)) if !has_finished => {
                assert!(
                    failure.findings.iter().all(|found| matches!(found.code, Code::NotFound | Code::NotConfirmed)),
                    "{failure:?}"
                );
                self.app = app.filter(|_| aim.is_none() && fault.is_none());
            }
            _ => {
                let Some((app, all)) = aim.and_then(|aim| self.revisions.get(&aim)).cloned() else { return };
                let values = self.world.values();
                assert!(
                    app.iter().all(|(name, value)| values.get(name) == Some(value)),
                    "{app:?} of {aim:?} is not in {values:?}"
                );
                assert!(
                    values.keys().all(|name| all.contains_key(name) || self.stays_for_data(name)),
                    "{values:?} has more than {all:?}"
                );
                self.app = Some(app);
                self.vouch();
                self.count("rolled back");
                if self
                    .world
                    .record()
                    .is_some_and(|record| record.revisions.last().is_some_and(|last| last.rollback_to.is_some()))
                {
                    assert!(self.run(Verb::Rollback(None), flags, None).is_ok());
                    assert_eq!(
                        (self.world.written.take().len(), self.world.saves.get()),
                        (0, 0),
                        "a repeated rollback has written"
                    );
                    self.count("repeated a rollback");
                }
            }
        }
    }

    fn delete(&mut self, flags: &Flags, fault: Option<(Fault, u32)>) {
        self.app = None;
        self.revisions.clear();
        self.run(Verb::Delete, flags, fault);
        if self.run(Verb::Delete, flags, None).is_ok() {
            assert!(self.world.values().keys().all(|name| self.stays_for_data(name) && !flags.delete_data));
            assert!(
                self.world.record().is_none_or(|record| record.revisions.is_empty() && !self.world.values().is_empty())
            );
            self.count("deleted");
        } else {
            assert!(self.world.value("q1").is_some() && !flags.delete_data);
        }
    }
}

impl Drop for History<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the history of seed {}:\n{}", self.seed, self.log.join("\n"));
        }
    }
}

fn run(seeds: std::ops::Range<u64>) {
    let mut tally = Tally::new();
    for seed in seeds {
        let mut random = Rng::with_seed(seed);
        let (source, restart) = (Source { is_lone: random.u8(..4) == 0, ..Source::default() }, random.bool());
        let (is_in_order, steps) = (source.is_lone || random.bool(), if source.is_lone { 1 } else { random.u8(1..5) });
        let mut history = History {
            seed,
            log: Vec::new(),
            random,
            world: World::new(),
            source,
            restart,
            is_in_order,
            app: None,
            revisions: BTreeMap::new(),
            tally: &mut tally,
        };
        (0..steps).for_each(|_| history.add_step());
        (0..COMMANDS).for_each(|_| history.command());
        let record = history.world.record();
        assert_eq!(serde_json::from_str::<Option<_>>(&serde_json::to_string(&record).unwrap()).unwrap(), record);
    }
    println!("{tally:?}");
    assert!(tally.len() == 11 && tally.values().all(|count| *count >= 50), "{tally:?}");
}

#[test]
fn nothing_is_orphaned_or_lost_and_every_run_can_be_finished() {
    std::thread::scope(|scope| {
        scope.spawn(|| run(0..HISTORIES / 2));
        run(HISTORIES / 2..HISTORIES);
    });
}
