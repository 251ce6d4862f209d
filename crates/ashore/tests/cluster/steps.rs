//! `needs`, `timeout`, `run` and `items`.

use crate::support::{Run, lab::*};

fn run(lab: &Lab, line: &str, steps: &str) -> Run {
    lab.write("ashore.yaml", &format!("name: shop\nsteps:\n{steps}"));
    lab.ashore(line)
}

fn maker(name: &str, needs: &str, awaits: &str) -> String {
    let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    format!("- {{name: {name}, {needs} manifest: {manifest}, wait_for: {{kind: cm, name: {awaits}, for: create}}}}\n")
}

#[test]
fn steps_that_need_nothing_of_each_other_run_side_by_side_and_others_in_order() {
    let lab = Lab::new();
    let in_order = maker("a", "timeout: 1s,", "b") + &maker("b", "", "a");
    run(&lab, "apply --json --timeout 1h", &in_order).fails(1, "timeout").has("/steps/1/outcome", "unreached");
    lab.kubectl("delete cm a");
    let steps = maker("c", "needs: [a, b],", "c") + &maker("a", "", "b") + &maker("b", "needs: [],", "a");
    let both = run(&lab, "apply --json", &steps).ok().says("b: created ConfigMap/b").has("/steps/2/name", "c");
    assert!(both.stderr.find("created ConfigMap/c") > both.stderr.find("created ConfigMap/b"));
    run(&lab, "apply --json", &steps).ok().changed(false);
}

#[test]
fn a_step_that_reads_a_result_waits_for_it_whatever_it_needs() {
    let lab = Lab::new();
    let steps = "- {name: slow, run: [sh, -c, 'sleep 1; echo $ASHORE_NAMESPACE'], save: said, changed_when: false}
- {name: c, needs: [], manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: '{{said.stdout}}'}}}";
    run(&lab, "plan --json", steps).ok().has("/steps/0/outcome", "skipped").has("/steps/1/outcome", "deferred");
    run(&lab, "apply --json", steps).ok().has("/steps/0/changed", false);
    assert_eq!(lab.get("cm/c")["data"]["k"], lab.namespace.as_str());
    run(&lab, "apply --json", steps).ok().changed(false);
}

#[test]
fn what_is_stored_for_items_grows_with_the_items_and_not_with_their_square() {
    let requests = |count: usize| {
        let lab = Lab::new();
        let items: Vec<_> = (0..count).map(|number| format!("n{number}")).collect();
        let steps = format!(
            "- {{name: s, items: {items:?}, manifest: {{apiVersion: v1, kind: Secret, metadata: {{name: '{{{{item}}}}'}}}}}}"
        );
        let first = run(&lab, "apply -v", &steps).ok();
        assert_eq!(lab.kubectl("get secrets -l ashore.dev/record -o name").lines().count(), 2, "a head and one chunk");
        let again = run(&lab, "apply -v", &steps).ok();
        assert!(again.writes().iter().all(|line| line.contains("/leases")), "{again}");
        first.writes().iter().filter(|line| line.contains("PUT") && line.contains("/secrets/")).count()
    };
    let (few, many) = (requests(3), requests(30));
    assert!(many <= few + 3, "the whole record was stored {few} times for 3 items, and {many} times for 30");
}

#[test]
fn a_step_is_deferred_only_for_a_kind_that_an_earlier_step_defines() {
    let lab = Lab::new();
    lab.write("crd.yaml", &definition());
    lab.write("widget.yaml", &widget("w"));
    lab.write("config.yaml", &config("a", ""));
    let after = |first: &str| format!("- {{name: a, manifest: {first}}}\n- {{name: b, manifest: widget.yaml}}\n");
    run(&lab, "plan --json", &after("crd.yaml")).ok().has("/steps/1/outcome", "deferred");
    run(&lab, "plan --json", &after("config.yaml")).fails(1, "unknown-kind");
}
