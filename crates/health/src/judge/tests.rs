use ashore_report::GroupKind;

use super::*;
use crate::assessment::ReadyPod;

fn starting() -> Assessment {
    Assessment::underway(Health::Progressing, "")
}

fn healthy() -> Assessment {
    Assessment::done(Health::Healthy, "")
}

fn failing(code: Code) -> Assessment {
    starting().finding([Finding::new(code, "", "")])
}

fn crashing(starts: i64) -> Assessment {
    let mut assessment = failing(Code::CrashLoop);
    assessment.diagnoses[0].starts = Some(starts as u32);
    assessment
}

fn unprobed(run: &str) -> Assessment {
    let pod = ReadyPod { name: "pod".into(), run: run.into(), unproven_since: Some(Timestamp::UNIX_EPOCH) };
    Assessment { ready: vec![pod], ..healthy() }
}

/// Judges a Deployment and an object of `group` once a second. Returns the second of the verdict, and its error.
fn run(policy: Policy, group: &str, script: impl Fn(i64) -> [Assessment; 2]) -> (i64, Option<Code>) {
    run_with(|web| web, policy, group, script)
}

fn run_with(
    adjust: fn(Target) -> Target,
    policy: Policy,
    group: &str,
    script: impl Fn(i64) -> [Assessment; 2],
) -> (i64, Option<Code>) {
    let [web, other] = [("apps", "web"), (group, "other")]
        .map(|(group, name)| Target::new(GroupKind::new(group, "Deployment").named("shop", name), "v1"));
    let targets = [adjust(web), other];
    let mut judge = DeployJudge::new(policy, Timestamp::UNIX_EPOCH);
    let verdict = |second| {
        let mut objects: Vec<_> = targets.iter().zip(script(second)).collect();
        match judge.judge(&mut objects, Timestamp::from_second(second).unwrap()) {
            Verdict::Waiting(_) => None,
            Verdict::Passed { .. } => Some((second, None)),
            Verdict::Failed(findings) => Some((second, findings.into_iter().find(Finding::is_error).map(|f| f.code))),
        }
    };
    (0..1000).find_map(verdict).unwrap()
}

fn alone(policy: Policy, script: impl Fn(i64) -> Assessment) -> (i64, Option<Code>) {
    run(policy, "apps", |second| [script(second), healthy()])
}

#[test]
fn each_row_ends_at_its_time() {
    for (code, second) in [(Code::WrongPlatform, 0), (Code::ImageNotFound, 30), (Code::ReadinessProbe, 300)] {
        assert_eq!(alone(Policy::default(), |_| failing(code)), (second, Some(code)));
    }
    assert_eq!(alone(Policy::default(), |_| starting()), (300, Some(Code::Timeout)));
}

#[test]
fn a_permanent_cause_ends_soon_but_only_in_a_pod_of_this_run() {
    for (created, second) in [(0, 3), (-60, 30)] {
        let mut failing = failing(Code::ImageNotFound);
        failing.diagnoses[0].permanent_since = Timestamp::from_second(created).ok();
        assert_eq!(alone(Policy::default(), |_| failing.clone()).0, second);
    }
}

#[test]
fn flags_move_a_code_to_another_row() {
    let moved =
        || Policy { fail_on: vec![Code::NoMatchingNode], tolerate: vec![Code::WrongPlatform], ..Policy::default() };
    assert_eq!(alone(moved(), |_| failing(Code::NoMatchingNode)).0, 30);
    assert_eq!(alone(moved(), |_| failing(Code::WrongPlatform)).0, 300);
}

#[test]
fn a_fault_that_is_cured_in_time_passes() {
    assert_eq!(
        alone(Policy::default(), |second| if second < 29 { failing(Code::MissingSecret) } else { healthy() }),
        (29, None)
    );
}

#[test]
fn a_container_with_no_probe_must_stay_up() {
    assert_eq!(alone(Policy::default(), |second| if second < 10 { starting() } else { unprobed("first") }), (15, None));
    assert_eq!(alone(Policy::default(), |second| unprobed(if second < 4 { "first" } else { "second" })), (9, None));
}

#[test]
fn a_short_recovery_does_not_clear_the_clock() {
    let (second, code) =
        alone(Policy::default(), |second| if second % 10 < 8 { crashing(second / 10) } else { starting() });
    assert_eq!(code, Some(Code::CrashLoop));
    assert!((30..45).contains(&second), "{second}");
}

#[test]
fn the_clock_is_held_for_four_grace_periods_at_most() {
    assert_eq!(
        run(Policy::default(), "apps", |_| [failing(Code::ImageAuth), starting()]),
        (150, Some(Code::ImageAuth))
    );
    assert_eq!(alone(Policy::default(), |_| Assessment { in_motion: true, ..failing(Code::ImageAuth) }).0, 150);
}

#[test]
fn an_object_that_is_failing_too_holds_nothing() {
    assert_eq!(run(Policy::default(), "apps", |_| [failing(Code::ImageAuth), failing(Code::MissingKey)]).0, 30);
}

#[test]
fn after_a_hold_a_container_gets_one_more_start() {
    let script =
        |second| [crashing(if second < 100 { 3 } else { 4 }), if second < 20 { starting() } else { healthy() }];
    assert_eq!(run(Policy::default(), "apps", script), (100, Some(Code::CrashLoop)));
}

#[test]
fn a_secret_is_not_missed_while_its_producer_is_unready() {
    let mut lacking = failing(Code::MissingSecret);
    lacking.diagnoses[0].producers = vec![GroupKind::new("external-secrets.io", "Deployment").named("shop", "other")];
    let script = |second| if second < 200 { [lacking.clone(), starting()] } else { [healthy(), healthy()] };
    assert_eq!(run(Policy::default(), "external-secrets.io", script), (200, None));
}

#[test]
fn an_object_with_no_status_passes_after_a_bounded_wait() {
    assert_eq!(
        alone(Policy::default(), |_| Assessment { stage: Stage::Unreported(None), ..Assessment::default() }),
        (30, None)
    );
}

#[test]
fn a_condition_from_before_the_run_gets_its_grace() {
    let missed = |at| {
        let mut assessment = failing(Code::ProgressDeadline);
        assessment.diagnoses[0].reported = Timestamp::from_second(at).ok();
        assessment
    };
    assert_eq!(alone(Policy::default(), |_| missed(-1)), (0, Some(Code::ProgressDeadline)));
    assert_eq!(alone(Policy::default(), |_| missed(-60)), (30, Some(Code::ProgressDeadline)));
    assert_eq!(alone(Policy::default(), |second| if second < 20 { missed(-60) } else { healthy() }), (20, None));
}

#[test]
fn a_crashing_container_gets_one_start_with_its_new_configuration() {
    let fed = |target| Target { has_new_config: true, ..target };
    let script = |then: fn() -> Assessment| move |second| [if second < 200 { crashing(9) } else { then() }, healthy()];
    assert_eq!(run_with(fed, Policy::default(), "apps", script(healthy)), (200, None));
    assert_eq!(run_with(fed, Policy::default(), "apps", script(|| crashing(10))), (200, Some(Code::CrashLoop)));
}

#[test]
fn an_object_that_slips_after_its_own_timeout_gets_that_time_again() {
    let brief = |target| Target { timeout: Some(Duration::from_secs(10)), ..target };
    let slips_until = |end| {
        let state = |is_ready| if is_ready { healthy() } else { starting() };
        run_with(brief, Policy::default(), "apps", |second| [state(!(50..end).contains(&second)), state(second >= 100)])
    };
    assert_eq!(slips_until(55), (100, None));
    assert_eq!(slips_until(90), (59, Some(Code::Timeout)));
}

#[test]
fn a_rollout_that_is_halted_passes_only_if_it_was_proven_or_an_autoscaler_met_no_trouble() {
    let halted = |may_be_autoscaled| Assessment {
        halt: Some(crate::assessment::Halt { change: "scaled to zero", may_be_autoscaled }),
        ..Assessment::done(Health::Neutral, "")
    };
    for (before, may_be_autoscaled, expected) in [
        (failing(Code::ImageNotFound), false, (5, Some(Code::Superseded))),
        (failing(Code::ImageNotFound), true, (5, Some(Code::Superseded))),
        (starting(), false, (5, Some(Code::Superseded))),
        (starting(), true, (9, None)),
        (healthy(), false, (9, None)),
    ] {
        let script = |second| {
            let web = if second < 5 { before.clone() } else { halted(may_be_autoscaled) };
            [web, if second < 9 { starting() } else { healthy() }]
        };
        assert_eq!(run(Policy::default(), "apps", script), expected, "{before:?} {may_be_autoscaled}");
    }
}
