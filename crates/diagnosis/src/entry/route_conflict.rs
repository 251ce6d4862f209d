//! Two Ingresses that claim one host and path for different Services.

use ashore_health::{
    View,
    model::{Json, kind},
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey};
use serde_json::Value;

/// It is on the younger of the two, which most controllers pass over.
pub(super) fn check(view: &View, key: &ObjectKey, ingress: &Value) -> Option<Finding> {
    let age = |key: &ObjectKey, ingress: &Value| (ingress["metadata"]["creationTimestamp"].time(), key.clone());
    let held = view.held(kind::networking("Ingress"), &key.namespace).into_iter();
    let mut older =
        held.filter(|(other, theirs)| age(other, theirs) < age(key, ingress) && class(theirs) == class(ingress));
    let own = claims(ingress);
    older.find_map(|(other, theirs)| {
        let theirs = claims(theirs);
        let (place, one, another) = own.iter().find_map(|(place, one)| {
            theirs
                .iter()
                .find(|(same, another)| same == place && another != one)
                .map(|(_, another)| (place, one, another))
        })?;
        let cause = format!(
            "{key} sends {} to Service {one}, and the older {other} sends the same to Service {another}",
            place.0
        );
        let fix = "take that path out of one of them; a controller serves only one, and mostly the older";
        Some(Finding::new(Code::RouteConflict, cause, fix).on(key).at(FieldPath::parse("spec.rules")).likely())
    })
}

fn class(ingress: &Value) -> Option<&str> {
    ingress["spec"]["ingressClassName"]
        .as_str()
        .or(ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"].as_str())
}

/// Each address with its type of path, and its Service. None for an Ingress that is meant to take a share of another's.
fn claims(ingress: &Value) -> Vec<((String, &str), &str)> {
    let annotations = ingress["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    let shares = |name: &String| {
        ashore_syntax::says(name, &["canary", "weight", "conditions", "group.order", "priority", "zalando"])
    };
    if annotations.into_iter().any(shares) {
        return Vec::new();
    }
    // To the AWS controller, this port makes the name that of a redirect or a fixed answer.
    let is_an_action = |path: &Value| path["backend"]["service"]["port"]["name"] == "use-annotation";
    let paths = ingress["spec"]["rules"].items().iter().flat_map(|rule| {
        rule["http"]["paths"].items().iter().filter(|path| !is_an_action(path)).filter_map(|path| {
            let address = format!("{}{}", rule["host"].as_str()?, path["path"].text());
            Some(((address, path["pathType"].text()), path["backend"]["service"]["name"].as_str()?))
        })
    });
    paths.collect()
}
