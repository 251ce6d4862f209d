//! The takeover of every kind that the server has.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::lab::*;

const EXCUSED: [(&str, &str); 2] = [
    ("v1/Node", "the DaemonSets of other tests would wait for it"),
    ("networking.k8s.io/v1/ServiceCIDR", "the Services of other tests would get addresses that nothing routes"),
];

fn table(lab: &Lab) -> Vec<Value> {
    let address = format!("{:x}", fastrand::u16(1..));
    let text = include_str!("kinds.yaml").replace("$NS", &lab.namespace).replace("$HEX", &address);
    lab.write("kinds.yaml", &format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\nall:\n{text}"));
    let read = lab.kubectl("label --local -f kinds.yaml a=b -o jsonpath={.all}");
    let mut objects: Vec<Value> = serde_json::from_str(&read).unwrap();
    for object in objects.iter_mut().filter(|object| object["metadata"].is_null()) {
        object["metadata"] = json!({"name": lab.namespace});
    }
    objects
}

fn documents(objects: &[Value], label: &str) -> String {
    let labelled = |object: &Value| {
        let mut object = object.clone();
        object["metadata"]["labels"] = json!({label: "yes"});
        format!("---\n{object}\n")
    };
    objects.iter().map(labelled).collect()
}

/// Most of them are outside the namespace.
struct Cleanup<'a>(&'a Lab);

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        let _ = self.0.program("kubectl", "delete -n $NS -f old.yaml --wait=false --ignore-not-found").output();
    }
}

#[track_caller]
fn only_the_new_label_is_left(lab: &Lab, count: usize) {
    let live = lab.get("-f old.yaml");
    assert_eq!(live["items"].as_array().unwrap().len(), count);
    for object in live["items"].as_array().unwrap() {
        let labels = &object["metadata"]["labels"];
        assert!(labels["old"].is_null() && labels["new"] == "yes", "{}: {labels}", object["kind"]);
    }
}

#[test]
fn the_table_has_every_kind_that_can_be_written() {
    let lab = Lab::new();
    let name =
        |object: &Value| format!("{}/{}", object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let known: BTreeSet<_> = table(&lab).iter().map(name).chain(EXCUSED.map(|(kind, _)| kind.into())).collect();
    let group_of = |kind: &str| kind.rsplitn(3, '/').nth(2).unwrap_or_default().to_owned();
    let built_in = lab.get("apiservices -l kube-aggregator.kubernetes.io/automanaged=onstart");
    assert!(built_in["items"].as_array().unwrap().len() > 10);
    for spec in built_in["items"].as_array().unwrap().iter().map(|service| &service["spec"]) {
        let (group, version) = (spec["group"].as_str().unwrap_or_default(), spec["version"].as_str().unwrap());
        let path = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
        let served: Value = serde_json::from_str(&lab.kubectl(&format!("get --raw {path}"))).unwrap();
        for resource in served["resources"].as_array().unwrap() {
            let verbs = resource["verbs"].as_array().unwrap();
            let is_a_subresource = resource["name"].as_str().unwrap().contains('/');
            if !is_a_subresource && verbs.contains(&"create".into()) && verbs.contains(&"patch".into()) {
                let kind = format!("/{}", resource["kind"].as_str().unwrap());
                let is_known = known.iter().any(|own| group_of(own) == group && own.ends_with(&kind));
                assert!(is_known, "add {group}{kind} to kinds.yaml, or excuse it");
            }
        }
    }
}

#[test]
fn every_kind_is_taken_over_from_client_side_apply() {
    let lab = Lab::new();
    let (objects, _cleanup) = (table(&lab), Cleanup(&lab));
    lab.write("old.yaml", &documents(&objects, "old"));
    lab.kubectl_apply(&documents(&objects[..1], "old"), "");
    lab.kubectl("wait crd/widgets.$NS.example --for condition=Established");
    eventually("the group is registered", || lab.get("apiservice/v1.$NS.example").is_object());
    eventually("the account is there", || lab.get("serviceaccount/default").is_object());
    lab.kubectl("apply -f old.yaml");
    lab.apply(&documents(&objects, "new"), "--no-wait").ok();
    only_the_new_label_is_left(&lab, objects.len());
    lab.apply(&documents(&objects, "new"), "--no-wait --full").ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn every_kind_is_taken_over_from_helm_3() {
    let lab = Lab::new().with_older_tools();
    let (mut objects, _cleanup) = (table(&lab), Cleanup(&lab));
    // Helm takes nothing that exists.
    objects.retain(|object| object["kind"] != "APIService");
    lab.write("old.yaml", &documents(&objects, "old"));
    eventually("the account is there", || lab.get("serviceaccount/default").is_object());
    lab.chart(&documents(&objects[..1], "old")).helm("install web c");
    lab.kubectl("wait crd/widgets.$NS.example --for condition=Established");
    lab.chart(&documents(&objects, "old")).helm("upgrade web c");
    lab.chart(&documents(&objects, "new")).release("apply", "--no-wait").ok();
    only_the_new_label_is_left(&lab, objects.len());
}
