use serde_json::json;

use super::*;

/// What is sent for `body`, given the live object and the fields that one other manager owns in it.
fn sent(body: &Value, mut live: Value, (manager, theirs): (&str, Value), ignored: &str) -> Value {
    live["metadata"]["managedFields"] = json!([{"manager": manager, "operation": "Update", "fieldsV1": theirs}]);
    let (ignored_fields, mut body) = (IgnoredFields::of(body, &live, &Pattern::list(ignored).unwrap()), body.clone());
    ignored_fields.carry_over(&mut body);
    ignored_fields.leave_out(&mut body, &live, fields::entries(&live), fields::Manager::Ashore);
    body
}

#[test]
fn a_route_keeps_the_weights_of_a_rollout_and_takes_other_changes() {
    let route = |host: &str, weight: u8| json!({"kind": "VirtualService", "spec": {"http": [{"route": [{"host": host, "weight": weight}]}]}});
    let owner = |manager| (manager, json!({"f:spec": {"f:http": {}}}));
    let live = route("web", 20);
    assert_eq!(sent(&route("web", 100), live.clone(), owner("rollouts-controller"), "")["spec"], json!({}));
    assert_eq!(sent(&route("api", 100), live.clone(), owner("rollouts-controller"), ""), route("api", 20));
    for manager in ["kubectl-edit", "some-operator"] {
        assert_eq!(sent(&route("web", 100), live.clone(), owner(manager), ""), route("web", 100));
    }
}

#[test]
fn only_a_placeholder_is_left_to_be_filled() {
    let secret = |value: &str| json!({"kind": "Secret", "data": {"tls.crt": value}});
    let owner = || ("certgen", json!({"f:data": {"f:tls.crt": {}}}));
    assert_eq!(sent(&secret(""), secret("Y2VydA=="), owner(), "")["data"], json!({}));
    assert_eq!(sent(&secret("bWluZQ=="), secret("Y2VydA=="), owner(), ""), secret("bWluZQ=="));
}

#[test]
fn a_new_item_is_created_with_its_ignored_fields() {
    let pod = |containers: Value| json!({"spec": {"containers": containers}});
    let (body, live) = (
        pod(json!([{"name": "a", "image": "1"}, {"name": "b", "image": "1"}])),
        pod(json!([{"name": "a", "image": "2"}])),
    );
    let owner = ("keel", json!({"f:spec": {"f:containers": {r#"k:{"name":"a"}"#: {"f:image": {}}}}}));
    assert_eq!(
        sent(&body, live, owner, "spec.containers[*].image"),
        pod(json!([{"name": "a"}, {"name": "b", "image": "1"}]))
    );
}

#[test]
fn a_list_of_paths_is_read_however_it_is_written() {
    let object =
        json!({"metadata": {"annotations": {"a.io/b": "1"}}, "ports": [{"port": 1, "protocol": "TCP", "name": "x"}]});
    for written in [
        "metadata.annotations[a.io/b], ports[port=1,protocol=TCP].name",
        "- .metadata.annotations.a.io/b\r\n- ports[*].name\n",
        r#"["/metadata/annotations/a.io~1b", "/ports/0/name"]"#,
    ] {
        let fields = Pattern::list(written).unwrap().into_iter().flat_map(|pattern| pattern.fields(&object, &object));
        assert_eq!(fields.map(|field| field.get(&object).unwrap()).collect::<Vec<_>>(), ["1", "x"], "{written}");
    }
    for bad in ["spec.replicas spec.paused", "spec.containers[name=a", "metadata.name", ".", "a[?(@.b)]"] {
        assert!(Pattern::list(bad).is_err(), "{bad}");
    }
}
