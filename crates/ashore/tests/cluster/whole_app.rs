//! A stack's manifests, releases and projects are one app.

use serde_json::{Value, json};

use crate::{
    compose::{Project, web as service},
    support::{Run, lab::*, promise::run_as_planned, run},
};

const STEPS: [&str; 3] = [
    "- {name: a, manifest: a.yaml.hb}\n",
    "- {name: b, helm: {chart: chart, release: web, set: {image.tag: '{{b}}'}}}\n",
    "- {name: c, compose: {files: [compose.yaml], project: $NS, images: ['web=registry.lab:5000/app:{{c}}']}}\n",
];

fn write_stack(lab: &Lab, steps: &[&str]) {
    let head = "name: shop\nvars: {a: v1, b: v1, c: v1}\nenvironments: {dev: {namespace: $NS}}\nsteps:\n";
    lab.write("ashore.yaml", &format!("{head}{}", steps.concat()));
}

fn stack() -> Project {
    let project = Project::in_lab(Lab::new().with_examples());
    project.write(&(service("v1", "volumes: ['data:/data']; env_file: web.env") + "volumes: {data: {}}"));
    project.0.write("web.env", "TOKEN=marker-one-7f3a");
    project.0.write("a.yaml.hb", &config("a", "k: '{{a}}' "));
    write_stack(&project.0, &STEPS);
    project
}

/// With the stack file and its environment, and neither `--app` nor `-n`.
fn ashore(lab: &Lab, line: &str) -> Run {
    run_as_planned(&format!("{line} --env dev"), |line| lab.bare(line))
}

fn deploy(lab: &Lab, line: &str) -> Run {
    ashore(lab, &format!("{line} --drain 0 --json"))
}

fn versions(project: &Project) -> String {
    let lab = &project.0;
    let image = lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    let tag = image.as_str().unwrap_or("none").replace(&format!("{IMAGE}:"), "");
    format!("{} {tag} {}", lab.get("cm/a")["data"]["k"].as_str().unwrap_or("none"), project.states("web").concat())
}

#[test]
fn history_diff_and_rollback_cover_every_step() {
    let project = stack();
    let lab = &project.0;
    deploy(lab, "apply").ok();
    deploy(lab, "apply").ok().changed(false).has("/revision", 1);
    deploy(lab, "apply --only a --var a=v2").ok();
    deploy(lab, "apply --only b --var b=v2").ok();
    lab.write("web.env", "TOKEN=marker-two-7f3a");
    deploy(lab, "apply --only c --var c=v2").ok().has("/revision", 4);
    let history = ashore(lab, "history ashore.yaml --json").ok().has("/revisions/2/steps/1/deploys", "HelmRelease/web");
    let changed: Value =
        history.json["revisions"][2]["steps"].as_array().unwrap().iter().map(|step| step["changed"].clone()).collect();
    assert_eq!(changed, json!([false, true, false]));
    ashore(lab, "history").ok().says("changed c");

    let diff = ashore(lab, "diff 1 4 --json")
        .ok()
        .changed(true)
        .did("ConfigMap/a", "updated")
        .did("Deployment/web", "updated");
    diff.did("ComposeService/web", "updated")
        .did("Secret/web", "unchanged")
        .says("environment.TOKEN")
        .never_says("7f3a");
    lab.ashore("diff --app shop 2 3").ok().says("app:v1\" → \"").says("From revision 2 to 3").never_says("ConfigMap/a");
    lab.ashore("diff --app web --json").ok().did("Deployment/web", "updated").has("/compared/to", 2);
    lab.ashore("diff --app shop 2 9 --json").fails(1, "not-found");

    // The record alone is enough.
    std::fs::remove_file(lab.path("compose.yaml")).unwrap();
    deploy(lab, "rollback --dry-run")
        .ok()
        .changed(true)
        .did("ComposeService/web", "updated")
        .did("ConfigMap/a", "unchanged");
    assert_eq!(versions(&project), "v2 v2 v2:running");
    deploy(lab, "rollback").ok().did("Deployment/web", "unchanged");
    assert_eq!(versions(&project), "v2 v2 v1:running");
    lab.ashore("rollback 1 --app shop --drain 0").ok();
    assert_eq!(versions(&project), "v1 v1 v1:running");
    assert!(project.docker("compose -p $NS exec -T web env").contains("marker-one"));
    lab.ashore("delete --app shop --yes --json")
        .ok()
        .did("ComposeService/web", "deleted")
        .did("Deployment/web", "deleted");
    assert_eq!(
        (versions(&project).as_str(), project.docker("volume ls -q --filter name=$NS").lines().count()),
        ("none none ", 1)
    );
}

#[test]
fn a_rollback_after_only_restores_that_step_and_leaves_the_other() {
    let lab = Lab::new();
    lab.write("ashore.yaml", "name: shop\nsteps: [{name: a, manifest: a.yaml}, {name: b, manifest: b.yaml}]");
    let set = |name: &str, value: &str| lab.write(&format!("{name}.yaml"), &config(name, &format!("k: {value}")));
    ["a", "b"].iter().for_each(|name| set(name, "old"));
    lab.ashore("apply").ok();
    for name in ["a", "b"] {
        set(name, "new");
        lab.ashore(&format!("apply --only {name}")).ok();
    }
    lab.ashore("rollback --json").ok().did("ConfigMap/b", "updated").did("ConfigMap/a", "unchanged");
    assert_eq!(lab.kubectl("get cm a b -o jsonpath={..data.k}"), "new old");
}

#[test]
fn status_and_why_cover_every_step_and_the_hint_is_a_command_that_works() {
    let project = stack();
    let lab = &project.0;
    deploy(lab, "apply").ok();
    ashore(lab, "status").ok().says("Deployment/web").says("ComposeService/web");
    project.docker("compose -p $NS kill");
    lab.kubectl(&format!("set image deployment/web app={IMAGE}:absent"));
    eventually("both causes", || lab.ashore("why --app shop --json").codes("error").contains(&"image-not-found"));
    for status in [ashore(lab, "status ashore.yaml"), lab.ashore("status --app shop")] {
        let hint = status.exits(1).stdout.split('`').nth(1).unwrap().replacen("ashore ", "", 1);
        let why = run(&mut lab.bare(&format!("{hint} --json"))).exits(1);
        let objects: Vec<_> = why.findings().iter().map(|finding| finding["object"].as_str().unwrap()).collect();
        assert!(objects.contains(&"Deployment/web") && objects.contains(&"ComposeService/web"), "{why}");
    }
    lab.helm("uninstall web");
    ashore(lab, "why --json").exits(1).says("there is no release web");
}

#[test]
fn a_failure_rolls_every_kind_of_step_back_and_says_how_each_is_left() {
    let project = stack();
    let lab = &project.0;
    let end = "- {name: check, run: [test, '{{a}}', '=', v1]}\n- {name: last, run: ['true']}\n";
    write_stack(lab, &[&STEPS[..], &[end]].concat());
    deploy(lab, "apply").ok();
    let failed = ashore(lab, "apply --drain 0 --var a=v2 --var b=v2 --var c=v2 --rollback-on-failure").exits(1);
    let steps: Vec<_> = failed
        .stdout
        .split("\nSteps\n")
        .nth(1)
        .unwrap()
        .lines()
        .map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(steps, ["a rolled back", "b rolled back", "c rolled back", "check failed", "last not reached"]);
    assert_eq!(versions(&project), "v1 v1 v1:running");
    write_stack(lab, &[STEPS[0], "- run: ['false']"]);
    deploy(lab, "apply").fails(1, "step-failed").never_says("not reached");
}

#[test]
fn a_release_or_project_whose_step_has_left_is_warned_of_and_removed_only_when_asked() {
    let project = stack();
    let lab = &project.0;
    deploy(lab, "apply").ok();
    write_stack(lab, &STEPS[..1]);
    for line in ["plan", "apply", "apply --yes", "apply --no-prune", "apply --only a"] {
        deploy(lab, line)
            .ok()
            .changed(false)
            .warns(&["orphaned"])
            .says("HelmRelease/web was deployed by step b")
            .says("by step c");
    }
    deploy(lab, "plan --prune-all")
        .ok()
        .warns(&[])
        .did("Deployment/web", "deleted")
        .did("ComposeService/web", "deleted");
    let at_a_terminal = |answer: &str| {
        let line = format!("{} apply --env dev", env!("CARGO_BIN_EXE_ashore"));
        crate::support::Running::start(lab.program("script", "/dev/null -qec").arg(line), answer.as_bytes())
            .finish()
            .ok()
    };
    at_a_terminal("n\n").says("which no step deploys any more");
    assert_eq!(versions(&project), "v1 v1 v1:running");
    write_stack(lab, &[STEPS[0], STEPS[2]]);
    at_a_terminal("y\n");
    assert_eq!(versions(&project), "v1 none v1:running");
    write_stack(lab, &STEPS[..1]);
    deploy(lab, "apply --prune-all").ok().warns(&[]).did(&format!("ComposeVolume/{}_data", lab.namespace), "kept");
    assert_eq!(versions(&project), "v1 none ");
    deploy(lab, "apply").ok().warns(&[]).changed(false);
}

#[test]
fn a_stack_with_no_cluster_has_its_record_on_the_engine_and_pins_its_images() {
    let project = Project::in_lab(Lab::offline());
    let (lab, tag) = (&project.0, format!("{}:moving", project.0.namespace));
    project.write(&service("v1", "pull_policy: never").replace("$APP:v1", &tag));
    lab.write("ashore.yaml", "name: $NS\nsteps: [{name: c, compose: {files: [compose.yaml], project: $NS}}]");
    let ashore = |line: &str| run(&mut lab.bare(&format!("{line} --json")));
    let running = || {
        project.docker(
            "inspect --format {{.Image}} $(X)".replace("$(X)", project.docker("compose -p $NS ps -q").trim()).as_str(),
        )
    };
    let mut images = Vec::new();
    for version in ["v1", "v2"] {
        project.docker(&format!("pull -q {IMAGE}:{version}"));
        project.docker(&format!("tag {IMAGE}:{version} {tag}"));
        ashore("apply --drain 0").ok().changed(true);
        images.push(running());
    }
    ashore("history").ok().has("/revisions/1/steps/0/changed", true);
    ashore("rollback --drain 0").ok().has("/revision", 3);
    assert!(running() == images[0] && images[0] != images[1]);
    ashore("status ashore.yaml").ok();
    ashore("delete --yes").ok().did("ComposeService/web", "deleted");
    assert_eq!(project.docker("volume ls -q --filter name=$NS"), "");
    project.docker(&format!("rmi {tag}"));
}
