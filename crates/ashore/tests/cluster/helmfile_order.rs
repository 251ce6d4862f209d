//! The releases of a helmfile, which are planned, deployed and deleted side by side.

use std::thread;

use crate::support::{lab::*, run};

const STACK: &str = "{name: shop, steps: [{name: all, helmfile: helmfile.yaml}]}";

/// A chart for each release, which is named like it.
fn write_releases(lab: &Lab, releases: &[(&str, String)]) {
    let mut helmfile = "releases:\n".to_owned();
    for (name, objects) in releases {
        lab.write(&format!("{name}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        lab.write(&format!("{name}/templates/all.yaml"), objects);
        helmfile += &format!("- {{name: {name}, chart: ./{name}, values: [{{own: {name}}}]}}\n");
    }
    lab.write("helmfile.yaml", &helmfile);
}

fn names(lab: &Lab, kinds: &str) -> Vec<String> {
    let listed = lab.kubectl(&format!("get {kinds} -o jsonpath={{.items[*].metadata.name}}"));
    listed.split_whitespace().filter(|name| *name != "kube-root-ca.crt").map(str::to_owned).collect()
}

#[test]
fn releases_run_side_by_side_and_one_that_lacks_a_kind_waits_for_those_above_it() {
    let lab = Lab::new();
    let waits = workload("Deployment", "first", "v1", "", "envFrom: [{configMapRef: {name: of-the-last}}]");
    let releases = [
        ("first", waits + &definition()),
        ("second", widget("one")),
        ("last", config("of-the-last", "own: '{{ .Values.own }}'")),
    ];
    write_releases(&lab, &releases);
    let applied = run(&mut lab.command("apply helmfile.yaml --json")).ok();
    applied.did("Widget/one", "created").has("/releases/0/release", "first").has("/releases/2/release", "last");
    assert_eq!(lab.get("configmap/of-the-last")["data"]["own"], "last");
    lab.ashore("delete helmfile.yaml --json --yes --delete-data").ok();
}

#[test]
fn a_release_with_a_job_is_not_begun_if_one_above_it_fails() {
    let lab = Lab::new();
    write_releases(&lab, &[("first", web("foreign")), ("second", job("migrate", "true", ""))]);
    lab.ashore("apply helmfile.yaml --json").fails(1, "wrong-platform").says("not reached: release second");
    assert_eq!(lab.kubectl("get jobs -o name"), "");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_stack_and_a_saved_plan_run_them_side_by_side_too() {
    let waits = workload("Deployment", "first", "v1", "", "envFrom: [{configMapRef: {name: of-the-last}}]");
    for (source, is_saved) in [("ashore.yaml", false), ("ashore.yaml", true), ("helmfile.yaml", true)] {
        let lab = Lab::new();
        write_releases(&lab, &[("first", waits.clone()), ("last", config("of-the-last", "k: v"))]);
        lab.write("ashore.yaml", STACK);
        lab.ashore(&format!("plan {source} --out saved.json")).ok();
        let applied = lab.ashore(&format!("apply {} --json", if is_saved { "--plan saved.json" } else { source })).ok();
        applied.has("/releases/0/release", "first").has("/releases/1/release", "last");
        lab.ashore(&format!("apply {source} --json")).ok().changed(false);
        lab.ashore(&format!("status {source} --json")).ok().has("/releases/1/status", "deployed");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_plan_has_in_mind_what_the_releases_above_bring() {
    let lab = Lab::new();
    let group = format!("{}.example/v1", lab.namespace);
    let asks = config("asks", &format!("has: '{{{{ .Capabilities.APIVersions.Has \"{group}\" }}}}'"));
    write_releases(&lab, &[("first", definition()), ("second", asks), ("third", widget("one"))]);
    lab.edit("helmfile.yaml", "chart: ./second,", "chart: ./second, needs: [first],");
    lab.write("ashore.yaml", STACK);
    for source in ["helmfile.yaml", "ashore.yaml"] {
        lab.ashore(&format!("plan {source} --full")).ok().says("has: \"true\"").says("is deferred");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn status_and_why_take_a_helmfile() {
    let lab = Lab::new();
    write_releases(&lab, &[("good", config("good", "k: v")), ("bad", web("foreign"))]);
    lab.ashore("apply helmfile.yaml --json").fails(1, "wrong-platform");
    lab.ashore("why helmfile.yaml --json").exits(1).says("release-failed").says("wrong-platform");
    lab.ashore("status helmfile.yaml -l name=good --json").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_release_with_a_finalizer_is_gone_before_those_above_it_are_touched() {
    let lab = Lab::new();
    let plain = |name| (name, config(name, "k: v"));
    write_releases(&lab, &[plain("a"), plain("b"), plain("held"), plain("w"), plain("z")]);
    lab.ashore("apply helmfile.yaml").ok();
    lab.kubectl(r#"patch configmap/held -p {"metadata":{"finalizers":["example.com/hold"]}}"#);
    let delete = "delete helmfile.yaml --json --yes --delete-data --timeout 3s";
    lab.ashore(delete).fails(1, "stuck-terminating");
    assert_eq!(names(&lab, "configmaps"), ["a", "b", "held"]);
    lab.kubectl(r#"patch configmap/held -p {"metadata":{"finalizers":null}}"#);
    lab.ashore(delete).ok();
    assert_eq!((names(&lab, "configmaps").len(), lab.helm("list -q")), (0, String::new()));
}

/// Kills an upgrade and then a delete, each after a seeded number of its requests.
fn converges(seed: u64) {
    let (mut random, lab) = (fastrand::Rng::with_seed(seed), Lab::new());
    let source = if seed.is_multiple_of(2) { "ashore.yaml" } else { "helmfile.yaml" };
    let write = |value: &str| {
        let objects = |name| config(&format!("{name}-{value}"), "k: v") + &config(name, &format!("k: {value}"));
        write_releases(&lab, &["a", "b", "c"].map(|name| (name, objects(name))));
    };
    let mut cut_short = |line: &str| {
        let mut running = lab.start(&format!("{line} -v"));
        running.until("PUT ");
        for _ in 0..random.u64(..16) {
            running.next_line();
        }
        running.kill();
        lab.ashore(line).ok();
    };
    lab.write("ashore.yaml", STACK);
    write("old");
    lab.ashore(&format!("apply {source}")).ok();
    write("new");
    cut_short(&format!("apply {source} --prune-all"));
    assert_eq!(names(&lab, "configmaps"), ["a", "a-new", "b", "b-new", "c", "c-new"], "seed {seed}");
    lab.ashore(&format!("apply {source} --json")).ok().changed(false);
    cut_short(&format!("delete {source} --yes"));
    assert!(names(&lab, "configmaps,secrets").is_empty(), "seed {seed}");
}

#[test]
#[ignore = "scripts/test --all"]
fn after_a_kill_one_more_run_finishes_every_release() {
    thread::scope(|scope| (0..6).for_each(|seed| drop(scope.spawn(move || converges(seed)))));
}
