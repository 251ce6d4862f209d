//! Discovery, as a render needs it: with the kinds that CRDs are about to add, since Helm would have installed those
//! before it rendered, and without those that the chart cannot ask about.

use std::collections::HashSet;

use ashore_cluster::Error;
use ashore_syntax::Json;
use serde_json::{Value, json};

use super::reads::Answer;

/// What discovery says of a CRD.
pub(super) fn outline(object: &Value) -> Option<Value> {
    let spec = Some(&object["spec"]).filter(|_| object["kind"] == "CustomResourceDefinition")?;
    let served = spec["versions"].items().iter().filter(|version| version["served"] == true);
    let resource = json!({
        "name": spec["names"]["plural"], "singularName": "", "kind": spec["names"]["kind"],
        "namespaced": spec["scope"] != "Cluster", "verbs": ["get", "list", "create", "update", "patch", "delete"],
    });
    Some(
        json!({"group": spec["group"], "versions": served.map(|version| &version["name"]).collect::<Vec<_>>(), "resource": resource}),
    )
}

pub(super) fn groups(served: Value, outlines: &[Value]) -> Value {
    let mut groups = served["groups"].items().to_vec();
    for outline in outlines {
        for version in outline["versions"].items() {
            let name = outline["group"].text();
            let version = json!({"groupVersion": format!("{name}/{}", version.text()), "version": version});
            match groups
                .iter_mut()
                .find(|group| group["name"] == name)
                .and_then(|group| group["versions"].as_array_mut())
            {
                Some(versions) if versions.contains(&version) => {}
                Some(versions) => versions.push(version),
                None => groups.push(json!({"name": name, "versions": [version], "preferredVersion": version})),
            }
        }
    }
    json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups})
}

pub(super) fn resources(
    served: Result<Answer, Error>,
    group: &str,
    version: &str,
    outlines: &[Value],
) -> Result<Answer, Error> {
    let is_here =
        |outline: &&Value| outline["group"] == group && outline["versions"].items().iter().any(|own| own == version);
    let promised: Vec<_> = outlines.iter().filter(is_here).map(|outline| outline["resource"].clone()).collect();
    let mut resources = match served {
        served if promised.is_empty() => return served,
        Err(error) if error.has_code(404) => Vec::new(),
        served => served?.parse()?["resources"].items().to_vec(),
    };
    resources.retain(|known| promised.iter().all(|new| new["name"] != known["name"]));
    resources.extend(promised);
    let group_version = format!("{group}/{version}");
    Ok(Answer::json(
        &json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": resources}),
    ))
}

/// Aggregated discovery, with only these kinds. A group may not be empty, so the core one keeps a kind in any case.
pub(super) fn only(mut served: Value, kinds: &HashSet<String>) -> Value {
    fn keep(value: &mut Value, list: &str, mut stays: impl FnMut(&mut Value) -> bool) -> bool {
        value.get_mut(list).and_then(Value::as_array_mut).is_some_and(|items| {
            items.retain_mut(&mut stays);
            !items.is_empty()
        })
    }
    let is_wanted = |resource: &mut Value| {
        resource.as_object_mut().map(|fields| fields.remove("subresources"));
        resource["resource"] == "namespaces" || kinds.contains(resource["responseKind"]["kind"].text())
    };
    keep(&mut served, "items", |group| keep(group, "versions", |version| keep(version, "resources", is_wanted)));
    served
}
