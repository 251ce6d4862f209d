//! Objects that report their health by conditions.

use ashore_report::{Code, Finding, Health};
use serde_json::Value;

use super::Subject;
use crate::{
    Assessment, Depth, Stage,
    custom::Ruling,
    model::{Condition, Json, since},
};

pub(super) fn assess(subject: Subject, ruling: Option<Ruling>) -> Assessment {
    let object = subject.object;
    let ruling = match ruling {
        _ if is_behind(object) => return not_ready(subject, "its controller has not seen the latest change", None),
        Some(Ruling::Ready) => return Assessment::done(Health::Healthy, "ready"),
        _ if is_unreported(object) && (subject.target.has_status || ruling.is_some()) => {
            let stage = Stage::Unreported(object["metadata"]["creationTimestamp"].time());
            return Assessment { stage, ..Assessment::underway(Health::Unknown, "nothing has written its status") };
        }
        _ if is_unreported(object) => return Assessment::done(Health::Neutral, ""),
        Some(ruling) => ruling,
        None => match by_convention(object) {
            Some(ruling) => ruling,
            None => return Assessment::done(Health::Unknown, "its status has no Ready or Available condition"),
        },
    };
    match ruling {
        Ruling::Ready => Assessment::done(Health::Healthy, "ready"),
        Ruling::NotReady(rule) => not_ready(subject, "it is not ready", Some(rule)),
        Ruling::Failed(rule) => {
            let finding = finding(subject, Code::ResourceStalled, "its controller has given up", Some(rule));
            Assessment::underway(Health::Unhealthy, "stalled")
                .because(telling(object).unwrap_or_default().reason)
                .finding([finding])
        }
    }
}

pub(super) fn assess_definition(subject: Subject) -> Assessment {
    let holds = |kind| subject.object.condition(kind).is_some_and(|condition| condition.is_true());
    let refused = subject.object.condition("NamesAccepted").is_some_and(|names| names.is_false());
    match (holds("Established"), refused) {
        (true, false) => Assessment::done(Health::Healthy, "established"),
        (_, true) => assess(subject, Some(Ruling::Failed(String::new()))),
        _ => Assessment::underway(Health::Progressing, "not established yet"),
    }
}

/// A status that holds only a schema's defaults, such as `observedGeneration: -1`, is none.
fn is_unreported(object: &Value) -> bool {
    let mut fields = object["status"].as_object().into_iter().flatten();
    fields.all(|(name, value)| name == "observedGeneration" && value.as_i64().is_some_and(|seen| seen <= 0))
}

/// `observedGeneration` is a string in some resources, and a hash in a few, which says nothing.
fn is_behind(object: &Value) -> bool {
    let generation = object["metadata"]["generation"].count();
    let behind = |holder: &Value| {
        let seen = &holder["observedGeneration"];
        seen.as_u64().or_else(|| seen.as_str()?.parse().ok()).is_some_and(|seen| seen > 0 && seen < generation)
    };
    let decides = |condition: &&Value| matches!(condition["type"].text(), "Ready" | "Available" | "Programmed");
    behind(&object["status"]) || object["status"]["conditions"].items().iter().filter(decides).any(behind)
}

fn by_convention(object: &Value) -> Option<Ruling> {
    let holds = |kind| object.condition(kind).is_some_and(|condition| condition.is_true());
    match object.condition("Ready").or_else(|| object.condition("Available")) {
        _ if holds("Stalled") => Some(Ruling::Failed(String::new())),
        _ if holds("Reconciling") => Some(Ruling::NotReady(String::new())),
        Some(ready) if ready.is_true() => Some(Ruling::Ready),
        Some(_) => Some(Ruling::NotReady(String::new())),
        None => object.condition("Reconciling").map(|_| Ruling::Ready),
    }
}

fn conditions(object: &Value) -> impl Iterator<Item = Condition> {
    let status = &object["status"];
    let of_parents = status["parents"].items().iter().flat_map(|parent| parent["conditions"].items());
    status["conditions"].items().iter().chain(of_parents).map(Condition::from)
}

/// The condition that best says what is wrong.
fn telling(object: &Value) -> Option<Condition> {
    conditions(object).min_by_key(|condition| match (condition.kind.as_str(), condition.is_true()) {
        ("Stalled", true) => 0,
        ("Ready" | "Available", false) => 1,
        ("Reconciling", true) => 2,
        ("Stalled" | "Reconciling", false) | (_, true) => 4,
        (_, false) => 3,
    })
}

fn not_ready(subject: Subject, state: &str, rule: Option<String>) -> Assessment {
    let telling = telling(subject.object).filter(|_| rule.is_some()).unwrap_or_default();
    let long = since(telling.since, subject.view.now).as_secs() >= 300;
    let health = if long || (telling.is_false() && subject.target.written.is_none()) {
        Health::Degraded
    } else {
        Health::Progressing
    };
    // Not having been seen yet is how every change begins.
    let worth_saying = subject.depth == Depth::Everything || (subject.depth == Depth::Causes && rule.is_some());
    let finding = worth_saying.then(|| finding(subject, Code::ResourceNotReady, state, rule));
    Assessment::underway(health, "not ready").because(telling.reason).finding(finding)
}

fn finding(subject: Subject, code: Code, state: &str, rule: Option<String>) -> Finding {
    let Subject { view, object, .. } = subject;
    let said = telling(object).filter(|_| rule.is_some()).map(|condition| condition.message);
    let said = said.or_else(|| object["status"]["message"].as_str().map(str::to_owned)).filter(|said| !said.is_empty());
    let cause = format!("{}: {}", subject.key(), said.as_deref().unwrap_or(state));
    let fix = format!("see its controller's logs, and: kubectl describe {}", subject.key().as_arguments());
    let events =
        if subject.depth > Depth::Health { view.events(&subject.key().namespace, object.uid()) } else { Vec::new() };
    Finding::new(code, cause, fix)
        .quoting(conditions(object).map(|condition| condition.to_string()))
        .quoting(object["status"]["phase"].as_str().map(|phase| format!("phase {phase}")))
        .quoting(events.iter().rev().filter(|event| event.is_warning()).take(3).map(|event| event.to_string()))
        .quoting(rule)
}
