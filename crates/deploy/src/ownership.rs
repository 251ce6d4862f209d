//! Sharing an object's fields with others: Helm, kubectl, other deploy tools and controllers.

use ashore_cluster::Status;
use ashore_health::model::Json;
use ashore_report::FieldPath;
use serde_json::{Value, json};

use crate::{
    fields::{self, Manager, entries},
    gitops::{managers, marks},
    owner::release_of,
};

/// Makes a StatefulSet again with larger claims. It owns the copy only if the run is killed at that very moment.
pub(crate) const GROWER: &str = "ashore-grow";

/// A tool that a person drives. Its edits are drift, to be taken back; a controller's are a conflict.
pub(crate) fn is_a_person(manager: &str) -> bool {
    manager.starts_with("kubectl")
        || manager.starts_with(Manager::Ashore.name())
        || ["before-first-apply", "helm", "k9s"].contains(&manager)
}

/// Whether an entry stands for a whole manifest, which that of `manager` now succeeds.
fn is_predecessor(entry: &Value, live: &Value, body: &Value, manager: Manager) -> bool {
    let holds_data = matches!(live["kind"].text(), "Secret" | "ConfigMap");
    entry["subresource"].is_null()
        && match entry["manager"].text() {
            "helm" | GROWER => true,
            name if name != "kustomize-controller" && marks::keeps_added_fields(body, live) => false,
            name if managers::is_a_deploy_tool(name) => managers::has_written_the_object(entry, live, body),
            _ if manager == Manager::Helm && Manager::Ashore.has_applied(entry) => true,
            // Helm leaves what kubectl has added to its objects.
            _ if manager == Manager::Helm && !is_joining_a_release(live, body) => false,
            "kubectl-client-side-apply" | "kubectl-last-applied" => true,
            "kubectl" => entry["operation"] == "Apply",
            // Keys that someone put there by hand are not Ashore's to remove.
            "kubectl-create" | "kubectl-replace" => !holds_data,
            _ => false,
        }
}

/// Whether `body` is the first that a release writes of an object that was made without one.
fn is_joining_a_release(live: &Value, body: &Value) -> bool {
    release_of(body).is_some() && entries(live).iter().all(|entry| entry["manager"] != "helm")
}

/// One field that another manager holds at another value.
#[derive(Clone, Debug)]
pub(crate) struct Conflict {
    pub manager: String,
    pub field: FieldPath,
    through_scale: bool,
}

impl Conflict {
    pub fn all_in(status: &Status) -> Vec<Self> {
        let causes = status.details.causes.iter().filter(|cause| cause.reason == "FieldManagerConflict");
        let conflict = |cause: &ashore_cluster::Cause| Self {
            manager: cause.message.split('"').nth(1).unwrap_or("another manager").into(),
            field: FieldPath::parse(&cause.field),
            through_scale: cause.message.contains("subresource \"scale\""),
        };
        causes.map(conflict).collect()
    }

    /// Whether the field came from an earlier manifest of the object, which `body` succeeds.
    pub fn is_with_a_predecessor(&self, live: &Value, body: &Value, manager: Manager) -> bool {
        entries(live).iter().any(|entry| entry["manager"] == self.manager && is_predecessor(entry, live, body, manager))
    }

    /// What an autoscaler set is a leftover once that autoscaler is gone.
    pub fn may_be_taken(&self, autoscaled: bool) -> bool {
        is_a_person(&self.manager) || (!autoscaled && self.through_scale && self.manager == "kube-controller-manager")
    }
}

/// Who else owns `field` of `live`, leaving out those whose manifest Ashore is only now taking over.
pub(crate) fn drifted_by<'a>(live: &'a Value, field: &FieldPath, manager: Manager) -> Option<&'a str> {
    let adopting = manager.fields(live).is_null();
    let is_its_own =
        |entry: &Value| manager.has_applied(entry) || (manager == Manager::Helm && entry["manager"] == "helm");
    let others = entries(live).iter().filter(|entry| !is_its_own(entry) && entry["subresource"] != "status");
    let is_succeeded =
        |entry: &Value| is_predecessor(entry, live, live, manager) || entry["manager"] == "kubectl-create";
    let mut others = others.filter(|entry| !(adopting && is_succeeded(entry)));
    let owns = |entry: &&Value| fields::leaves(&entry["fieldsV1"]).iter().any(|leaf| fields::owns(live, leaf, field));
    others.find(owns).map(|entry| entry["manager"].text())
}

/// The managed fields that `live` must have for an apply of `body` to remove what it should, if they are not those it has.
///
/// An apply removes a field only if Ashore alone owned it. So the fields of the manifests that came before become
/// Ashore's, people lose their share in Ashore's fields, and a default that `body` contradicts is claimed.
pub(crate) fn handover(live: &Value, body: &Value, manager: Manager) -> Option<Vec<Value>> {
    let base = entries(live)
        .iter()
        .find(|entry| manager.has_applied(entry))
        .or_else(|| entries(live).iter().find(|entry| is_predecessor(entry, live, body, manager)));
    let version = base.map_or(&body["apiVersion"], |base| &base["apiVersion"]);
    let mut own = manager.fields(live).clone();
    let mut others = Vec::new();
    for entry in entries(live).iter().filter(|entry| !manager.has_applied(entry)) {
        let mut entry = entry.clone();
        if entry["apiVersion"] == *version && is_predecessor(&entry, live, body, manager) {
            if !managers::is_a_deploy_tool(entry["manager"].text()) {
                fields::union(&mut own, &entry["fieldsV1"]);
                continue;
            }
            let taken = managers::manifest_fields(&entry, body);
            fields::union(&mut own, &taken);
            fields::subtract(&mut entry["fieldsV1"], &taken);
        }
        others.push(entry);
    }
    // Helm owns a key of stringData, and then nobody owns the key of data that it becomes.
    if let Some(keys) = own.get("f:stringData").cloned() {
        fields::union(&mut own, &json!({"f:data": keys}));
    }
    for strategy in ["strategy", "updateStrategy"] {
        let wanted = &body["spec"][strategy];
        let stale = &live["spec"][strategy]["rollingUpdate"];
        if matches!(wanted["type"].text(), "Recreate" | "OnDelete")
            && wanted["rollingUpdate"].is_null()
            && stale.is_object()
        {
            let mut claim: Map =
                stale.as_object().into_iter().flatten().map(|(key, _)| (format!("f:{key}"), json!({}))).collect();
            claim.insert(".".into(), json!({}));
            fields::union(&mut own, &json!({"f:spec": {format!("f:{strategy}"): {"f:rollingUpdate": claim}}}));
        }
    }
    for entry in
        others.iter_mut().filter(|entry| is_a_person(entry["manager"].text()) && entry["apiVersion"] == *version)
    {
        fields::subtract(&mut entry["fieldsV1"], &own);
    }
    let is_same = own == *manager.fields(live)
        && others.iter().eq(entries(live).iter().filter(|entry| !manager.has_applied(entry)));
    others.retain(|entry| entry["fieldsV1"].as_object().is_some_and(|set| !set.is_empty()));
    let ours = json!({"manager": manager.name(), "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": own});
    (!is_same).then(|| [vec![ours], others].concat())
}

/// Whether the server cannot apply to `live` because its managed fields name another API version of its kind.
///
/// It converts the object to each such version, and fails where that version lacks one of the fields, or is gone.
pub(crate) fn has_outdated_version(status: &Status, live: &Value, body: &Value) -> bool {
    let said = &status.message;
    let is_about_a_version = (said.contains("field not declared in schema") && !said.contains("typed patch object"))
        || said.contains("invalid group/version");
    status.code == 500 && is_about_a_version && entries(live).iter().any(|it| it["apiVersion"] != body["apiVersion"])
}

/// As [`handover`], with the entries that `moves` picks put at the API version of `body`.
pub(crate) fn handover_to_version(
    live: &Value,
    body: &Value,
    manager: Manager,
    moves: impl Fn(&Value) -> bool,
) -> Option<Vec<Value>> {
    let mut moved: Vec<Value> = Vec::new();
    for entry in entries(live) {
        let mut entry = entry.clone();
        if moves(&entry) {
            entry["apiVersion"] = body["apiVersion"].clone();
        }
        let is_same = |other: &&mut Value| {
            ["manager", "operation", "subresource", "apiVersion"].iter().all(|key| other[key] == entry[key])
        };
        if let Some(same) = moved.iter_mut().find(is_same) {
            fields::union(&mut same["fieldsV1"], &entry["fieldsV1"]);
        } else {
            moved.push(entry);
        }
    }
    let mut at_version = live.clone();
    at_version["metadata"]["managedFields"] = moved.clone().into();
    handover(&at_version, body, manager).or((moved != entries(live)).then_some(moved))
}

type Map = serde_json::Map<String, Value>;

/// Takes out of `object` what an apply of `body` would remove, given these managed fields.
pub(crate) fn remove_dropped(object: &mut Value, body: &Value, managed: &[Value], manager: Manager) {
    let (own, others): (Vec<_>, Vec<_>) = managed.iter().partition(|entry| manager.has_applied(entry));
    let leaves = |entries: Vec<&Value>| {
        entries.into_iter().flat_map(|entry| fields::leaves(&entry["fieldsV1"])).collect::<Vec<_>>()
    };
    let theirs = leaves(others);
    for leaf in leaves(own) {
        let prefixes = (1..=leaf.0.len()).map(|length| FieldPath(leaf.0[..length].to_vec()));
        let is_free = |prefix: &FieldPath| !theirs.iter().any(|other| other.0.starts_with(&prefix.0));
        if let Some(dropped) =
            prefixes.into_iter().find(|prefix| prefix.get(body).is_none_or(Value::is_null) && is_free(prefix))
        {
            dropped.remove(object);
        }
    }
}
