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
fn a_rollback_runs_them_side_by_side_and_keeps_their_needs() {
    let lab = Lab::new();
    let deploy = |value: &str| {
        let reads = format!("env: [{{name: K, valueFrom: {{configMapKeyRef: {{name: of-the-last, key: {value}}}}}}}]");
        let releases = [
            ("first", workload("Deployment", "first", "v1", "", &reads)),
            ("after", config("after", &format!("k: {value}"))),
            ("last", config("of-the-last", &format!("{value}: v"))),
        ];
        write_releases(&lab, &releases);
        lab.write(
            "helmfile.yaml",
            &lab.read("helmfile.yaml").replace("{name: after,", "{needs: [first], name: after,"),
        );
        lab.write("ashore.yaml", STACK);
        lab.ashore("apply").ok();
    };
    deploy("old");
    deploy("new");
    // The third goes to a revision that a rollback has made.
    for (revision, value) in [(1, "old"), (2, "new"), (3, "old")] {
        let run = lab.ashore(&format!("rollback {revision} --yes")).ok();
        let place = |words: &str| run.stderr.find(words).unwrap_or_else(|| panic!("{words}: {}", run.stderr));
        assert!(place("✓ Deployment/first") < place("updated ConfigMap/after"), "{}", run.stderr);
        assert_eq!(lab.get("configmap/after")["data"]["k"], value);
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn nothing_runs_beside_a_hook_of_the_helmfile() {
    let hook = "{events: [presync], command: sh, args: [-c, 'kubectl get cm -n $NS -o name >> seen']}";
    let of_a_release = format!("{{name: b, chart: ./b, hooks: [{hook}]}}");
    let lab = Lab::new();
    write_releases(&lab, &[("a", web("v1") + &config("a", "")), ("b", config("b", "")), ("c", config("c", ""))]);
    lab.write(
        "helmfile.yaml",
        &format!("releases: [{{name: a, chart: ./a}}, {of_a_release}, {{name: c, chart: ./c}}]"),
    );
    lab.ashore("apply helmfile.yaml").ok();
    let seen = lab.read("seen");
    assert!(seen.contains("configmap/a\n") && !seen.contains("configmap/c\n"), "{seen}");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_selector_pulls_no_chart_of_another_release() {
    let lab = Lab::new();
    let on_the_node = |line: &str| run(&mut lab.registry().beside(line));
    lab.chart(&config("a", "")).helm("package c");
    on_the_node("helm push c-1.0.0.tgz oci://registry.lab:5000/$NS --plain-http").ok();
    // The second chart is not there, so to pull it is to fail.
    let release = |name| format!("{{name: {name}, chart: 'oci://registry.lab:5000/$NS/{name}', version: 1.0.0}}");
    let releases = ["c", "absent"].map(release).join(", ");
    lab.write("helmfile.yaml", &format!("helmDefaults: {{plainHttp: true}}\nreleases: [{releases}]"));
    let ashore = |words: &str| {
        on_the_node(&format!("{} {words} helmfile.yaml -n $NS --kubeconfig kubeconfig", env!("CARGO_BIN_EXE_ashore")))
    };
    ashore("plan").exits(2).says("absent");
    for command in ["render", "plan", "apply", "status", "delete --yes"] {
        ashore(&format!("{command} --selector name=c")).ok().never_says("absent");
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

/// Kills an upgrade, a rollback and a delete, each after a seeded number of its requests.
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
    if source == "ashore.yaml" {
        cut_short("rollback 1 --yes");
        assert_eq!(names(&lab, "configmaps"), ["a", "a-old", "b", "b-old", "c", "c-old"], "seed {seed}");
    }
    cut_short(&format!("delete {source} --yes"));
    assert!(names(&lab, "configmaps,secrets").is_empty(), "seed {seed}");
}

#[test]
#[ignore = "scripts/test --all"]
fn after_a_kill_one_more_run_finishes_every_release() {
    thread::scope(|scope| (0..6).for_each(|seed| drop(scope.spawn(move || converges(seed)))));
}
