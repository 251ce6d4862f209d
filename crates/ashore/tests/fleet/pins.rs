//! Every wave deploys what was checked, though the gate of the first edits the checkout.

use crate::{fixture::*, support::lab::*, terminal::*};

const WAVES: &str = "[{targets: [canary], gate: [{run: [sh, edit.sh]}]}, {targets: [eu, us]}]";
const STEP: &str = "  - {name: web, manifest: web.yaml.hb}\n";
const TEMPLATE: &str = "k: 'old {{ .Values.word }} {{ .Values.file }} {{ .Release.Namespace }}' ";

/// With a chart `c` and its `values.yaml`. `edit` runs after the canary is deployed.
fn fleet(steps: &str, edit: &str) -> Fleet {
    let fleet = Fleet::new(WAVES);
    fleet.lab.edit("ashore.yaml", STEP, steps);
    fleet.lab.chart(&config("a", TEMPLATE));
    fleet.lab.write("values.yaml", "word: old\nfile: old\n");
    fleet.lab.write("edit.sh", edit);
    fleet
}

#[track_caller]
fn assert_all_have_the_old(fleet: &Fleet, name: &str) {
    for (target, suffix) in TARGETS.into_iter().zip(["", "-eu", ""]) {
        let data = fleet.kubectl(target, &format!("get cm/{name} -o jsonpath={{.data.k}}"));
        assert_eq!(data, format!("old old old {}{suffix}", fleet.lab.namespace), "{target}");
    }
}

#[test]
fn a_chart_its_subchart_and_its_values_are_those_that_were_checked() {
    let step = "  - {helm: {chart: c, release: web, values: [values.yaml]}}\n";
    let fleet = fleet(step, "sed -i s/old/new/g values.yaml c/templates/all.yaml c/charts/sub/templates/all.yaml");
    fleet.lab.write("c/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    fleet.lab.write("c/charts/sub/values.yaml", "{word: old, file: old}");
    fleet.lab.write("c/charts/sub/templates/all.yaml", &config("b", TEMPLATE));
    fleet.ashore("apply").ok().ends(["done"; 3]);
    assert!(fleet.lab.read("values.yaml").contains("new"));
    assert_all_have_the_old(&fleet, "a");
    assert_all_have_the_old(&fleet, "b");

    fleet.lab.chart("\n{{ fail \"broken\" }}");
    fleet.ashore("apply").exits(2).points_at("c/templates/all.yaml:2");
}

#[test]
fn the_archive_of_a_step_that_reads_a_result_is_pinned_before_the_first_wave() {
    let steps = "  - {run: [sh, -c, 'sed -i s/old/new/g values.yaml c/templates/all.yaml; helm package c'], save: built}\n  \
                 - {helm: {chart: c-1.0.0.tgz, release: web, values: [values.yaml], set: {global.code: '{{built.exitCode}}'}}}\n";
    let fleet = fleet(steps, "");
    fleet.lab.helm("package c");
    fleet.ashore("apply").ok().ends(["done"; 3]);
    assert_all_have_the_old(&fleet, "a");
}

#[test]
fn a_helmfiles_chart_and_generated_values_are_those_that_were_checked() {
    let fleet =
        fleet("  - {helmfile: helmfile.yaml}\n", "sed -i s/old/new/g helmfile.yaml file.txt c/templates/all.yaml");
    fleet.lab.write("file.txt", "old");
    fleet.lab.write(
        "helmfile.yaml",
        "releases: [{name: web, chart: ./c, values: [{word: old}], set: [{name: file, file: file.txt}]}]",
    );
    fleet.ashore("apply").ok().ends(["done"; 3]);
    assert_all_have_the_old(&fleet, "a");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_target_is_refused_before_it_writes_if_what_cannot_be_pinned_has_changed() {
    for (setting, said) in [
        ("hooks: [{events: [presync], command: echo, args: [before]}]", "the helmfile hooks of release web changed"),
        (
            "strategicMergePatches: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {p: before}}]",
            "the patches of release web changed",
        ),
    ] {
        let steps = "  - {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}}\n  - {helmfile: helmfile.yaml}\n";
        let fleet = fleet(steps, "sed -i s/before/after/ helmfile.yaml");
        fleet.lab.chart(&config("a", "k: '{{ .Capabilities.KubeVersion.Major }}' "));
        fleet.lab.write("helmfile.yaml", &format!("releases: [{{name: web, chart: ./c, {setting}}}]"));
        fleet.ashore("apply").fails(1, "plan-stale").says(said).has("/targets/0/outcome", "done");
        assert_eq!(fleet.kubectl("eu", "get cm/first --ignore-not-found -o name"), "");
        fleet.ashore("apply").ok().ends(["done"; 3]);
    }
}

#[test]
fn a_confirmed_fleet_is_asked_once_and_gets_what_was_shown() {
    let fleet = fleet("  - {helm: {chart: c, release: web, values: [values.yaml]}}\n", "");
    let edit_the_values = || {
        fleet.lab.edit("values.yaml", "old", "new");
        "y"
    };
    let run = at_a_terminal(&fleet.lab, "apply --env prod --confirm", edit_the_values).ok().ends(["done"; 3]);
    assert_eq!(questions(&run), 1);
    assert_all_have_the_old(&fleet, "a");
}
