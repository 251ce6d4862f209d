//! A stack file is validated whole before anything is reached: there is no kubeconfig here.

use crate::support::lab::*;

#[test]
fn a_fault_in_a_later_step_is_found_first() {
    let lab = Lab::offline();
    lab.write("web.yaml", &config("a", ""));
    for (step, code, said) in [
        ("{manifets: web.yaml}", "invalid-manifest", "did you mean"),
        ("{name: none}", "invalid-manifest", "source"),
        ("{manifest: web.yaml, resource: service/db}", "invalid-manifest", "source"),
        ("{manifest: wbe.yaml}", "unreadable-source", "file not found"),
        ("{manifest: web.yaml, when: 'a &&'}", "invalid-manifest", "CEL"),
        ("{manifest: web.yaml, when: db.found}", "invalid-manifest", "db"),
        ("{resource: 'service/{{nmae}}', state: absent}", "invalid-manifest", "nmae"),
    ] {
        lab.write("ashore.yaml", &format!("name: shop\nsteps:\n  - {{name: first, manifest: web.yaml}}\n  - {step}\n"));
        lab.ashore("apply --json").fails(2, code).says(said).points_at("ashore.yaml:4");
    }
}

#[test]
fn an_environment_must_be_chosen_and_pins_its_context() {
    let lab = Lab::offline();
    lab.write("web.yaml.hb", &config("a", "size: '{{size}}' "));
    let environments = "environments: {prod: {context: eu, vars: {size: 6}}}";
    lab.write(
        "ashore.yaml",
        &format!("name: shop\nvars: {{size: 1}}\n{environments}\nsteps: [{{manifest: web.yaml.hb}}]"),
    );
    lab.ashore("apply --json").fails(2, "usage").says("--env with one of: prod");
    lab.ashore("apply --env prod --context us --json").fails(2, "usage").says("the stack says eu");
    lab.ashore("apply --env prod --only wbe --json").fails(2, "usage").says("wbe");
    lab.ashore("render --env prod --json").ok().has("/items/0/data/size", "6");
    lab.ashore("render --env prod --var size=9 --json").ok().has("/items/0/data/size", "9");
}
