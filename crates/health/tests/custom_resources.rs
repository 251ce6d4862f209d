//! Verdicts on custom resources, from the tables beside this file. custom-resources.yaml describes their format.
#![cfg(test)]

use std::path::Path;

use ashore_health::{Assessment, Depth, HealthRules, Snapshot, Stage, Target, View, Written, assess, model::Json};
use ashore_report::{Code, Health, ObjectKey};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const FIELDS: [&str; 15] = [
    "subresource",
    "is",
    "says",
    "quotes",
    "omits",
    "spec",
    "status",
    "conditions",
    "metadata",
    "since",
    "changed",
    "deploying",
    "beside",
    "rule",
    "overdue",
];

fn documents(folder: &str, prefix: &str) -> Vec<Value> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap().map(Result::unwrap);
    let chosen = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    chosen.map(|entry| serde_saphyr::from_str(&std::fs::read_to_string(entry.path()).unwrap()).unwrap()).collect()
}

/// Each case, with its `group/Kind`.
fn cases() -> Vec<(String, Value)> {
    let tables = documents("tests", "custom-resources");
    let kinds = tables.iter().flat_map(|table| table.as_object().unwrap());
    kinds.flat_map(|(kind, cases)| cases.items().iter().map(|case| (kind.clone(), case.clone()))).collect()
}

fn time(offset: &Value) -> Value {
    offset.as_str().map_or(Value::Null, |offset| json!(NOW + offset.parse::<SignedDuration>().unwrap()))
}

fn condition(kind: &str, short: &Value, since: &Value) -> Value {
    let text = short.as_bool().map_or(short.text(), |truth| if truth { "True" } else { "False" });
    let mut words = text.splitn(3, ' ');
    let first = words.next().unwrap();
    let (status, generation) =
        first.split_once('@').map_or((first, None), |(status, at)| (status, at.parse::<u64>().ok()));
    let mut condition = json!({
        "type": kind, "status": status, "observedGeneration": generation, "reason": words.next(), "message": words.next(),
        "lastTransitionTime": time(since),
    });
    condition.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    condition
}

/// Writes out every map of conditions, and every time.
fn expanded(value: &Value, since: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| match value.as_object().filter(|_| name == "conditions") {
        Some(short) => (name.clone(), short.iter().map(|(kind, short)| condition(kind, short, since)).collect()),
        None if name.ends_with("Time") => (name.clone(), time(value)),
        None => (name.clone(), expanded(value, since)),
    };
    match value {
        Value::Object(fields) => fields.iter().map(field).collect(),
        Value::Array(items) => items.iter().map(|item| expanded(item, since)).collect(),
        _ => value.clone(),
    }
}

fn object(kind: &str, case: &Value) -> Value {
    let (group, kind) = kind.split_once('/').unwrap();
    let mut object = json!({
        "apiVersion": format!("{group}/v1"), "kind": kind, "spec": case["spec"], "status": case["status"],
        "metadata": {"name": "it", "namespace": "shop", "generation": 2},
    });
    for (name, value) in case["metadata"].as_object().into_iter().flatten() {
        object["metadata"][name] = value.clone();
    }
    if case["changed"].is_string() {
        object["metadata"]["managedFields"] = json!([{"time": time(&case["changed"]), "fieldsV1": {"f:spec": {}}}]);
    }
    if !case["conditions"].is_null() {
        object["status"]["conditions"] = case["conditions"].clone();
    }
    object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    expanded(&object, &case["since"])
}

fn assessed(object: Value, case: &Value) -> Assessment {
    let key = ObjectKey::of(&object).unwrap();
    let is_deploying = case["deploying"] == true;
    let written = is_deploying.then(|| Written::of(&key, &object));
    let has_status = case["subresource"] != false;
    let target = Target { has_status, written, is_meant_to_run: is_deploying, ..Target::new(key, "v1") };
    let (mut snapshot, mut rules) = (Snapshot::default(), HealthRules::default());
    for object in case["beside"].items().iter().cloned().chain([object]) {
        snapshot.insert(object);
    }
    if case["rule"].is_object() {
        rules.add(&json!([case["rule"]])).unwrap();
    }
    let depth = if case["overdue"] == true { Depth::Everything } else { Depth::Causes };
    assess(&View::new(&snapshot, &rules, NOW), &target, depth)
}

fn verdict(assessment: &Assessment) -> &'static str {
    let code = assessment.diagnoses.first().map(|diagnosis| diagnosis.finding.code);
    match (assessment.stage, assessment.health, code) {
        (Stage::Unreported(_), Health::Unknown, None) => "unreported",
        (Stage::Done, Health::Unknown, None) => "unknown",
        (Stage::Done, Health::Healthy, None) => "healthy",
        (Stage::Done, Health::Neutral, None) if assessment.note.is_some() => "resting",
        (Stage::Done, Health::Neutral, None) => "neutral",
        (Stage::Underway, Health::Progressing, None | Some(Code::ResourceNotReady)) => "progressing",
        (Stage::Underway, Health::Degraded, Some(Code::ResourceNotReady)) => "degraded",
        (Stage::Underway, Health::Unhealthy, Some(Code::ResourceStalled)) => "stalled",
        _ => "inconsistent",
    }
}

#[test]
fn every_case_gets_its_verdict() {
    let mut wrong = Vec::new();
    for (kind, case) in cases() {
        assert!(case.as_object().unwrap().keys().all(|field| FIELDS.contains(&field.as_str())), "{kind} {case}");
        let assessment = assessed(object(&kind, &case), &case);
        let finding = assessment.diagnoses.first().map(|diagnosis| &diagnosis.finding);
        let said = finding.map(|finding| finding.cause.clone()).or(assessment.note.clone()).unwrap_or_default();
        let evidence = finding.map(|finding| finding.evidence.join("\n")).unwrap_or_default();
        let is_right = verdict(&assessment) == case["is"]
            && said.contains(case["says"].text())
            && evidence.contains(case["quotes"].text())
            && case["omits"].as_str().is_none_or(|text| !said.contains(text) && !evidence.contains(text));
        if !is_right {
            wrong.push(format!("{kind} {case}\n  is {}: {said}\n  {evidence}", verdict(&assessment)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn every_shipped_rule_has_a_case_for_each_thing_that_it_says() {
    let files = documents("src/custom/rules", "");
    let rules: Vec<_> = files.iter().flat_map(Json::items).collect();
    let covers = |rule: &Value, kind: &str| {
        let ((group, kind), wanted) = (kind.split_once('/').unwrap(), rule["group"].text());
        wanted.strip_prefix('*').map_or(wanted == group, |end| group.ends_with(end))
            && (rule["kinds"].is_null() || rule["kinds"].items().contains(&json!(kind)))
    };
    let mut verdicts = vec![Vec::new(); rules.len()];
    for (kind, case) in cases().into_iter().filter(|(_, case)| case["rule"].is_null()) {
        if let Some(first) = rules.iter().position(|rule| covers(rule, &kind)) {
            verdicts[first].push(case["is"].text().to_owned());
        }
    }
    let mut missing = Vec::new();
    for (rule, verdicts) in rules.iter().zip(verdicts) {
        let has = |field: &str| !rule[field].is_null();
        let needs: [(bool, &[&str]); 7] = [
            (has("configuration"), &["neutral"]),
            (!has("configuration"), &["healthy"]),
            (!has("configuration"), &["degraded", "stalled"]),
            (has("failed"), &["stalled"]),
            (has("degraded"), &["degraded"]),
            (has("suspended") || has("resting"), &["resting"]),
            (has("progressing") || has("observed"), &["progressing"]),
        ];
        let unmet =
            needs.iter().filter(|(is_needed, any)| *is_needed && !verdicts.iter().any(|is| any.contains(&&**is)));
        missing
            .extend(unmet.map(|(_, any)| format!("{} {} has no case that is {any:?}", rule["group"], rule["kinds"])));
    }
    assert!(!rules.is_empty() && missing.is_empty(), "{}", missing.join("\n"));
}

#[test]
fn a_status_of_the_wrong_shape_is_never_healthy() {
    let shapes = [json!("text"), json!([1]), json!({"conditions": [7, null, {"type": 3}], "parents": {}, "phase": []})];
    for kind in ["example.com/Widget", "argoproj.io/Rollout", "gateway.networking.k8s.io/HTTPRoute"] {
        for status in &shapes {
            let case = json!({"spec": {"parentRefs": [null, 3], "workloadRef": {}}, "status": status});
            assert!(assessed(object(kind, &case), &case).health > Health::Neutral, "{kind} {status}");
        }
    }
}
