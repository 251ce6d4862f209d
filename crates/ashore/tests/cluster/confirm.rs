//! `apply --confirm` on each kind of source.

#[path = "../cli/terminal.rs"]
pub mod terminal;

use serde_json::Value;
use terminal::{at_a_terminal, questions};

use crate::{compose::Project, support::lab::*};

#[test]
fn manifests_are_applied_as_they_were_shown_or_not_at_all() {
    let lab = Lab::new();
    let line = "apply app.yaml --app shop -n $NS --confirm";
    let write = |value: &str| {
        lab.write("app.yaml", &(config("a", &format!("k: {value}")) + &secret("b", "key: marker-7d1e-value")))
    };
    write("one");
    let refused = at_a_terminal(&lab, line, || "n").fails(1, "not-confirmed").changed(false);
    refused.says("+ ConfigMap/a").says("2 to create").never_says("marker-7d1e");
    assert_eq!(lab.kubectl("get configmaps,secrets -o name --field-selector metadata.name!=kube-root-ca.crt"), "");

    let edit_the_file = || {
        write("two");
        "y"
    };
    at_a_terminal(&lab, line, edit_the_file)
        .ok()
        .has("/command", "apply")
        .did("ConfigMap/a", "created")
        .never_says("marker-7d1e");
    assert_eq!(lab.get("cm/a")["data"]["k"], "one");

    let edit_the_object = || {
        lab.kubectl(r#"patch cm/a -p {"data":{"k":"theirs"}}"#);
        "y"
    };
    at_a_terminal(&lab, line, edit_the_object).fails(1, "plan-stale").changed(false);
    assert_eq!(lab.get("cm/a")["data"]["k"], "theirs");

    at_a_terminal(&lab, line, || "y").ok().did("ConfigMap/a", "updated");
    let again = at_a_terminal(&lab, line, || "n").ok().changed(false).did("ConfigMap/a", "unchanged");
    assert_eq!(questions(&again), 0);
}

#[test]
fn a_chart_a_helmfile_and_a_stack_get_what_was_shown() {
    for source in ["c --app web", "helmfile.yaml", "ashore.yaml"] {
        let lab = Lab::new();
        lab.chart(&config("a", "k: one"));
        lab.write("helmfile.yaml", "releases: [{name: web, chart: ./c}]");
        lab.write("ashore.yaml", "name: shop\nsteps: [{helm: {chart: c, release: web}}]");
        let line = format!("apply {source} -n $NS --confirm");
        let edit_the_chart = || {
            lab.chart(&config("a", "k: two"));
            "y"
        };
        let run = at_a_terminal(&lab, &line, edit_the_chart).ok().did("ConfigMap/a", "created").says("1 to create");
        assert_eq!((questions(&run), &lab.get("cm/a")["data"]["k"]), (1, &Value::from("one")), "{run}");
        lab.chart(&config("a", "k: one"));
        assert_eq!(questions(&at_a_terminal(&lab, &line, || "n").ok().changed(false)), 0, "{source}");
    }
}

#[test]
fn a_compose_project_gets_what_was_shown() {
    let project = Project::in_lab(Lab::offline());
    let service = |tag: &str| project.write(&format!("  web: {{image: '$APP:{tag}', stop_grace_period: 1s}}"));
    let line = "apply compose.yaml --app $NS --confirm --settle 1s --drain 0";
    service("v1");
    let edit_the_file = || {
        service("v2");
        "y"
    };
    at_a_terminal(&project.0, line, edit_the_file).ok().did("ComposeService/web", "created");
    service("v1");
    assert_eq!(questions(&at_a_terminal(&project.0, line, || "n").ok().changed(false)), 0);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_confirmed_deploy_that_fails_is_rolled_back() {
    let lab = Lab::new();
    lab.apply(&web("v1"), "").ok();
    lab.write("app.yaml", &web("absent"));
    let line = "apply app.yaml --app shop -n $NS --confirm --rollback-on-failure --grace 1s";
    at_a_terminal(&lab, line, || "y").fails(1, "image-not-found");
    assert_eq!(lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"], format!("{IMAGE}:v1"));
}
