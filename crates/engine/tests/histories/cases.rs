//! Single histories, for what the random ones do not pin down.

use std::rc::Rc;

use ashore_report::{Code, details::Ending};

use crate::{
    source::{Ended, Flags, Source, Step, Verb},
    world::{BROKEN, Fault, World},
};

/// `a: o1=1 o2=1; b: r1=2`
fn stack(text: &str) -> Source {
    let step = |text: &str| {
        let (name, things) = text.split_once(':').unwrap();
        let thing =
            |text: &str| text.split_once('=').map(|(name, value)| (name.into(), value.parse().unwrap())).unwrap();
        Step { name: name.trim().into(), things: things.split_whitespace().map(thing).collect(), ..Step::default() }
    };
    Source { steps: text.split(';').map(step).collect(), is_lone: false }
}

fn apply(world: &Rc<World>, text: &str, flags: &Flags) -> Ended {
    stack(text).run(world, Verb::Apply, flags, None)
}

fn only(step: &str) -> Flags {
    Flags { only: Some(step.into()), ..Flags::default() }
}

fn state(world: &World) -> String {
    world.values().iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_rollback_undoes_the_last_change_to_the_whole_app() {
    let world = World::new();
    apply(&world, "a: o1=1; b: r1=1", &Flags::default());
    apply(&world, "a: o1=2; b: r1=1", &only("a"));
    apply(&world, "a: o1=2; b: r1=2", &only("b"));
    assert!(Source::default().run(&world, Verb::Rollback(None), &Flags::default(), None).is_ok());
    assert_eq!((state(&world).as_str(), world.written.take()), ("o1=2 r1=1", vec!["r1".into()]));
}

#[test]
fn a_failure_of_one_chosen_step_is_rolled_back_past_another_that_is_broken() {
    let world = World::new();
    apply(&world, "a: o1=1; b: o2=1", &Flags::default());
    apply(&world, &format!("a: o1=1; b: o2={BROKEN}"), &Flags::default());
    apply(&world, "a: o1=2; b: o2=1", &only("a"));
    let ended =
        apply(&world, &format!("a: o1={BROKEN} o3=1; b: o2=1"), &Flags { rollback_on_failure: true, ..only("a") });
    assert_eq!((ended.report.details.rolled_back_to, state(&world)), (Some(3), format!("o1=2 o2={BROKEN}")));
    Source::default().run(&world, Verb::RollbackFurther, &Flags::default(), None);
    assert_eq!(state(&world), "o1=1 o2=1", "a revision with a failed step is none to go back to");
}

#[test]
fn a_broken_deploy_is_rolled_back_wherever_its_first_try_ended() {
    for (fault, after) in
        [Fault::Kill, Fault::Interrupt].into_iter().flat_map(|fault| (0..12).map(move |after| (fault, after)))
    {
        let (world, broken) = (World::new(), stack(&format!("a: o1=2 o3=1; b: o2={BROKEN}; c: o4=1")));
        apply(&world, "a: o1=1; b: o2=1; c: o4=1", &Flags::default());
        broken.run(&world, Verb::Apply, &Flags::default(), Some((fault, after)));
        let ended = broken.run(&world, Verb::Apply, &Flags { rollback_on_failure: true, ..Flags::default() }, None);
        assert_eq!(state(&world), "o1=1 o2=1 o4=1", "{fault:?} after {after}");
        let steps: Vec<_> =
            ended.report.details.steps.unwrap().iter().map(|step| (step.outcome, step.rolled_back)).collect();
        assert_eq!(steps, [(Ending::Done, true), (Ending::Failed, true), (Ending::Unreached, false)]);
    }
}

#[test]
fn a_workload_is_rolled_once_however_the_steps_share_it_and_its_configuration() {
    for (before, after) in [
        ("a: c1=1; b: w1=1", "a: c1=2; b: w1=1"),
        ("a: c1=1; b: w1=1", "a: c1=2; b: w1=2"),
        ("a: c1=1; b: c2=1; c: w1=1", "a: c1=2; b: c2=2; c: w1=1"),
        ("a: w1=1; b: c1=1; c: c2=1", "a: w1=1; b: c1=2; c: c2=2"),
    ] {
        let (world, flags) = (World::new(), Flags { restart: true, ..Flags::default() });
        apply(&world, before, &flags);
        apply(&world, after, &flags);
        let workload = world.things.borrow()["w1"];
        assert_eq!((workload.rolls, workload.is_stale), (2, false), "{after}");
    }
}

#[test]
fn a_release_whose_step_has_left_is_warned_of_until_its_removal_is_agreed_to() {
    let (world, guarded) = (World::new(), Flags { guards_pruning: true, ..Flags::default() });
    apply(&world, "a: o1=1; b: r1=1; c: q1=1", &guarded);
    for (verb, flags) in [(Verb::Plan, &guarded), (Verb::Apply, &guarded), (Verb::Apply, &only("a"))] {
        let ended = stack("a: o1=1").run(&world, verb, flags, None);
        assert!(
            ended.is_ok() && ended.report.findings.iter().map(|found| found.code).eq([Code::Orphaned; 2]),
            "{verb:?}"
        );
    }
    let renamed = apply(&world, "a: o1=1; x: r1=1; y: q1=1", &guarded);
    assert_eq!((renamed.report.findings.len(), state(&world).as_str()), (0, "o1=1 q1=1 r1=1"));
    // The lock, the record, the plan, the wait, the survey, and the intent.
    stack("a: o1=1").run(&world, Verb::Apply, &Flags::default(), Some((Fault::Kill, 7)));
    assert_eq!(state(&world), "o1=1 q1=1 r1=1");
    apply(&world, "a: o1=1", &guarded);
    assert_eq!(state(&world), "o1=1 q1=1");
}

#[test]
fn steps_run_side_by_side_and_none_begins_after_a_failure() {
    let (world, mut source) = (World::new(), stack(&format!("a: o1={BROKEN}; b: o2=1 o3=1; c: o4=1; d: o5=1")));
    source.steps[1].needs = Some(Vec::new());
    source.steps[2].needs = Some(vec![0]);
    let ended = source.run(&world, Verb::Apply, &Flags::default(), None);
    assert_eq!(state(&world), format!("o1={BROKEN} o2=1 o3=1"), "a step that is under way is left to end");
    let steps: Vec<_> = ended.report.details.steps.unwrap().iter().map(|step| step.outcome).collect();
    assert_eq!(steps, [Ending::Failed, Ending::Done, Ending::Unreached, Ending::Unreached]);
}
