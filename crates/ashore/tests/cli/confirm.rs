//! `apply --confirm`, on a stack that needs no cluster.

use crate::{support::lab::*, terminal::*};

#[test]
fn it_needs_a_terminal_before_any_work_and_conflicts_with_the_other_ways_to_review() {
    let lab = Lab::offline();
    lab.ashore("apply absent.yaml --confirm --json").fails(2, "not-confirmed").says("plan --out");
    for flag in ["--yes", "--dry-run", "--plan saved.json", "--no-preflight"] {
        lab.ashore(&format!("apply --confirm {flag} --json")).fails(2, "usage").says("cannot be used with");
    }
}

#[test]
fn a_program_is_run_only_after_a_yes_and_as_it_was_planned() {
    let lab = Lab::offline();
    lab.write("ashore.yaml", "name: shop\nsteps: [{name: mark, run: [touch, '{{file}}']}]");
    let line = "apply --confirm --var file=ran -n $NS";
    at_a_terminal(&lab, line, || "n").fails(1, "not-confirmed").changed(false).says("a plan runs no program");
    assert!(!lab.path("ran").exists());
    let run = at_a_terminal(&lab, line, || {
        lab.edit("ashore.yaml", "{{file}}", "edited");
        "y"
    });
    let run = run.ok().has("/command", "apply").has("/steps/0/outcome", "done");
    assert!(!run.stdout.contains("a plan runs no program"), "{run}");
    assert!(lab.path("ran").exists() && !lab.path("edited").exists());
}

#[test]
fn a_fleet_is_one_question_and_stops_at_the_wave_that_is_named() {
    let lab = Lab::offline();
    let fleet = "environments: {prod: {targets: {eu: {}, us: {}, za: {}}}}";
    lab.write("ashore.yaml", &format!("name: shop\n{fleet}\nsteps: [{{run: [touch, '{{{{stack.target}}}}']}}]"));
    let wrong = at_a_terminal(&lab, "apply -e prod --confirm --until-wave 9", || "y").fails(2, "usage");
    assert_eq!(questions(&wrong), 0);
    let run = at_a_terminal(&lab, "apply -e prod --confirm --until-wave 2", || "y").ok().says("up to wave 2");
    assert_eq!((questions(&run), run.json["targets"].as_array().unwrap().len()), (1, 3), "{run}");
    assert_eq!(["eu", "us", "za"].map(|target| lab.path(target).exists()), [true, true, false]);
}
