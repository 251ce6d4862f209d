//! The plan is what happens: each `apply` of a live test is compared with a `plan` made just before it.

use std::{collections::BTreeMap, process::Command};

use serde_json::Value;

use super::{Run, run};

/// An `apply` with one of these has no plan to be compared with, or is one itself.
const OTHERWISE: [&str; 6] = ["--plan", "--dry-run", "--no-preflight", "--until-wave", "--confirm", "-"];

/// Runs `line`, of which `command` makes a run of Ashore.
#[track_caller]
pub fn run_as_planned(line: &str, command: impl Fn(&str) -> Command) -> Run {
    let has = |word: &str| line.split_whitespace().any(|own| own == word);
    let is_comparable = has("apply") && has("--json") && !OTHERWISE.into_iter().any(has);
    let plan = is_comparable.then(|| run(&mut command(&format!("{line} --dry-run"))));
    let applied = run(&mut command(line));
    if let Some(plan) = plan.filter(|plan| plan.code == Some(0) && applied.code == Some(0)) {
        for (planned, done) in reports(&plan.json).zip(reports(&applied.json)) {
            let differences = differences(planned, done);
            assert!(
                differences.is_empty(),
                "the plan differs from the run: {differences:?}\nplan: {plan}\napply: {applied}"
            );
        }
    }
    applied
}

/// Its own, and those of a fleet's targets.
fn reports(report: &Value) -> impl Iterator<Item = &Value> {
    [report].into_iter().chain(items(&report["targets"]).map(|target| &target["report"]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn changes(report: &Value) -> BTreeMap<String, &str> {
    let actions = items(&report["objects"]).filter_map(|object| Some((name(object), object["action"].as_str()?)));
    actions.filter(|(_, action)| ["created", "updated", "replaced", "deleted"].contains(action)).collect()
}

fn name(object: &Value) -> String {
    ["kind", "name"].map(|field| object[field].as_str().unwrap_or_default()).join("/")
}

/// A plan is held to all that it does not itself call unchecked or deferred.
fn differences(plan: &Value, apply: &Value) -> Vec<String> {
    let (planned, done) = (changes(plan), changes(apply));
    let has_unplanned_steps = items(&plan["steps"]).any(|step| step["outcome"] == "deferred")
        || items(&plan["notes"]).any(|note| note.as_str().is_some_and(|note| note.contains("a plan runs no program")));
    let unchecked: Vec<_> = items(&plan["objects"]).filter(|own| own["unchecked"].is_string()).map(name).collect();
    let differs = |name: &&String| match (planned.get(*name), done.get(*name)) {
        (None, Some(&"deleted")) | (Some(&"deleted"), _) if has_unplanned_steps => false,
        (None, _) => !has_unplanned_steps && !unchecked.contains(name),
        (said, did) => said != did && !unchecked.contains(name),
    };
    let describe = |name: &String| format!("{name}: planned {:?}, done {:?}", planned.get(name), done.get(name));
    let only_done = done.keys().filter(|name| !planned.contains_key(*name));
    planned.keys().chain(only_done).filter(differs).map(describe).collect()
}
