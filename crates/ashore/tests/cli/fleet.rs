//! A fleet is validated whole before anything is reached: there is no kubeconfig here.

use crate::support::{lab::*, run};

fn fleet(environment: &str) -> Lab {
    let lab = Lab::offline();
    lab.write("web.yaml.hb", &config("a", "k: '{{a}} {{b}} {{c}} {{d}} {{stack.target}} {{stack.namespace}}' "));
    lab.write(
        "ashore.yaml",
        &format!("name: shop\nenvironments:\n  prod: {environment}\nsteps: [{{manifest: web.yaml.hb}}]"),
    );
    lab
}

#[test]
fn a_fault_in_the_targets_or_the_waves_is_named_at_its_line() {
    let with = |waves: &str| format!("{{targets: {{eu: {{}}, us: {{}}}}, waves: [{waves}]}}");
    for (environment, said) in [
        ("{waves: [{targets: [eu]}]}".into(), "has waves and no targets"),
        ("{targets: {}}".into(), "targets are empty"),
        ("{targets: {'a b': {}}}".into(), "cannot be the name of a target"),
        ("{targets: {eu: {namespace: EU}}}".into(), "namespace of target eu"),
        ("{targets: {eu: {contxt: a}}}".into(), "did you mean"),
        ("{targets: {eu: {}}, parallel: 0}".into(), "nonzero"),
        (with("{targets: [eu]}"), "no wave has us"),
        (with("{targets: [eu, us]}, {targets: [eu]}"), "target eu is in the waves twice"),
        (with("{targets: [eu, uss]}"), "no target uss"),
        (with("{targets: []}, {targets: [eu, us]}"), "wave 1 has no targets"),
        (with("{targets: [eu], name: '2'}, {targets: [us]}"), "two waves are called 2"),
        (with("{targets: [eu, us], bake: 10}"), "with its unit"),
        (with("{targets: [eu, us], gate: [{manifest: web.yaml.hb}]}"), "would write"),
        (with("{targets: [eu, us], gate: [{resource: pod/a, state: absent}]}"), "would write"),
    ] {
        let lab = fleet(&environment);
        run(&mut lab.bare("apply -e prod --json")).fails(2, "invalid-manifest").says(said).points_at("ashore.yaml:3");
    }
}

#[test]
fn a_fault_in_a_metric_is_named_before_any_query() {
    let lab = Lab::offline();
    for (metric, said) in [
        ("condition: value < 1", "either a url or a service"),
        ("url: prometheus, condition: value < 1", "no scheme"),
        ("service: prometheus, condition: value < 1", "NAME:PORT"),
        ("service: 'a/../b:1', condition: value < 1", "NAME:PORT"),
        ("service: 'a:1', path: /../../secrets, condition: value < 1", "NAME:PORT"),
        ("service: 'a:1', headers: {a: b}, condition: value < 1", "are for a url"),
        ("service: 'a:1', condition: value <", "CEL"),
        ("service: 'a:1', condition: result < 1", "write value instead of result"),
    ] {
        lab.write("ashore.yaml", &format!("name: shop\nsteps:\n  - metric: {{query: up, {metric}}}"));
        lab.ashore("apply --json").fails(2, "invalid-manifest").says(said).points_at("ashore.yaml:3");
    }
}

#[test]
fn a_targets_variables_come_over_its_environments_and_under_the_flags() {
    let target = "{namespace: own, context: eu-1, vars: {b: target, c: target}, var_files: [eu.yaml]}";
    let lab = fleet(&format!("{{context: other, var_files: [prod.yaml], targets: {{eu: {target}, us: {{}}}}}}"));
    lab.write("prod.yaml", "{a: prod, b: prod, c: prod, d: prod}");
    lab.write("eu.yaml", "{c: file, d: file}");
    let render = |flags: &str| run(&mut lab.bare(&format!("render -e prod --json {flags}")));
    render("--target eu --var d=flag --context eu-1").ok().has("/items/0/data/k", "prod target file flag eu own");
    render("--target us -n given").ok().has("/items/0/data/k", "prod prod prod prod us given");
    render("").fails(2, "usage").says("--target with one of: eu and us");
    render("--target ue").fails(2, "usage").says("no target ue");
    render("--target eu --context other").fails(2, "usage").says("the stack says eu-1");
    render("--skip-target eu,us").fails(2, "usage").says("every target is skipped");
    run(&mut fleet("{}").bare("plan -e prod --target eu --json")).fails(2, "usage").says("has no targets");
}
