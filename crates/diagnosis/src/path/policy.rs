//! NetworkPolicies, by their specification.

use std::net::IpAddr;

use ashore_health::{
    View,
    model::{Json, Labels, PodSpec, kind, selects},
};
use ashore_report::ObjectKey;
use ipnet::IpNet;
use serde_json::Value;

pub(super) const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Ingress,
    Egress,
}

impl Direction {
    /// The field with its rules, and the field of a rule that names the other end.
    pub fn fields(self) -> (&'static str, &'static str) {
        if self == Self::Ingress { ("ingress", "from") } else { ("egress", "to") }
    }
}

/// The other end of a connection.
#[derive(Clone, Copy)]
pub(super) enum End<'e> {
    Pod {
        namespace: &'e str,
        labels: &'e Labels,
        ip: Option<IpAddr>,
    },
    Outside(Option<IpAddr>),
    /// Some pod of another namespace, or something outside, as a proxy in front of the cluster may be.
    OutsideTheNamespace,
}

/// The port that is dialled. A policy may give it by the name that the pod has for it.
#[derive(Clone, Copy)]
pub(super) struct Port<'p> {
    pub number: Option<u64>,
    pub protocol: &'p str,
    pub of: Option<&'p PodSpec>,
}

/// The policies that isolate the pod, if it is certain that none of them lets this connection pass.
pub(super) fn refusing<'a>(
    view: &View<'a>,
    (namespace, labels): (&str, &Labels),
    direction: Direction,
    other: End,
    port: Port,
) -> Option<Vec<(&'a ObjectKey, &'a Value)>> {
    view.all(kind::networking("NetworkPolicy"), namespace)?;
    let (rules, ends) = direction.fields();
    let mut isolating = view.held(kind::networking("NetworkPolicy"), namespace);
    isolating
        .retain(|(_, policy)| selects(&policy["spec"]["podSelector"], labels) && governs(&policy["spec"], direction));
    let may_allow = |rule: &Value| {
        let (ports, ends) = (rule["ports"].items(), rule[ends].items());
        (ports.is_empty() || ports.iter().any(|listed| may_be_port(listed, port)))
            && (ends.is_empty() || ends.iter().any(|listed| may_be_end(view, namespace, listed, other)))
    };
    let is_allowed = isolating.iter().flat_map(|(_, policy)| policy["spec"][rules].items()).any(may_allow);
    (!isolating.is_empty() && !is_allowed).then_some(isolating)
}

fn governs(spec: &Value, direction: Direction) -> bool {
    match spec["policyTypes"].items() {
        [] => direction == Direction::Ingress || !spec["egress"].items().is_empty(),
        types => types.iter().any(|listed| *listed == format!("{direction:?}")),
    }
}

fn may_be_port(listed: &Value, port: Port) -> bool {
    let is_in_range = |number: u64| match (&listed["port"], port.of) {
        (Value::Null, _) | (Value::String(_), None) => true,
        (name @ Value::String(_), Some(spec)) => spec.port_number(name) == Some(number),
        (first, _) => (first.count()..=listed["endPort"].as_u64().unwrap_or(first.count())).contains(&number),
    };
    listed["protocol"].as_str().unwrap_or("TCP") == port.protocol && port.number.is_none_or(is_in_range)
}

/// True also where it cannot be known.
fn may_be_end(view: &View, own_namespace: &str, listed: &Value, other: End) -> bool {
    let (block, of_namespaces) = (&listed["ipBlock"], &listed["namespaceSelector"]);
    match other {
        End::OutsideTheNamespace => block.is_object() || of_namespaces.is_object(),
        End::Pod { ip, .. } | End::Outside(ip) if block.is_object() => ip.is_none_or(|ip| {
            let holds = |range: &Value| range.text().parse::<IpNet>().is_ok_and(|range| range.contains(&ip));
            holds(&block["cidr"]) && !block["except"].items().iter().any(holds)
        }),
        End::Outside(_) => false,
        End::Pod { namespace, labels, .. } => {
            let is_in_scope = if of_namespaces.is_object() {
                may_select(view, of_namespaces, namespace)
            } else {
                namespace == own_namespace
            };
            is_in_scope && selects(&listed["podSelector"], labels)
        }
    }
}

/// Whether a selector of namespaces selects this one. True also where that cannot be known.
pub(crate) fn may_select(view: &View, selector: &Value, namespace: &str) -> bool {
    let by_label = selector["matchLabels"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let mut keys = by_label.chain(selector["matchExpressions"].items().iter().map(|term| term["key"].text()));
    let mut labels = Labels::new();
    if keys.any(|key| key != NAME_LABEL) {
        let Some(object) = view.object(&kind::core("Namespace").named("", namespace)).found() else { return true };
        labels = object["metadata"]["labels"].typed();
    }
    labels.insert(NAME_LABEL.into(), namespace.into());
    selects(selector, &labels)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use ashore_health::{Access, HealthRules, Scope, Snapshot};

    #[test]
    fn a_connection_passes_as_the_specification_says() {
        let (web, team) = (json!({"matchLabels": {"app": "web"}}), json!({"matchLabels": {"team": "x"}}));
        let cases = [
            (json!({}), "a", false),
            (json!({"ingress": [{}]}), "b", true),
            (json!({"policyTypes": ["Egress"]}), "a", true),
            (json!({"podSelector": web}), "a", true),
            (json!({"ingress": [{"from": [{"podSelector": web}]}]}), "a", true),
            (json!({"ingress": [{"from": [{"podSelector": web}]}]}), "b", false),
            (json!({"ingress": [{"from": [{"namespaceSelector": team, "podSelector": web}]}]}), "b", true),
            (json!({"ingress": [{"from": [{"namespaceSelector": team, "podSelector": team}]}]}), "b", false),
            (json!({"ingress": [{"from": [{"namespaceSelector": team}, {"podSelector": team}]}]}), "b", true),
            (json!({"ingress": [{"from": [{"namespaceSelector": web}]}]}), "unread", true),
            (json!({"ingress": [{"ports": [{"port": "sql"}]}]}), "a", true),
            (json!({"ingress": [{"ports": [{"port": "http"}, {"port": 5432, "protocol": "UDP"}]}]}), "a", false),
            (json!({"ingress": [{"ports": [{"port": 5000, "endPort": 5432}]}]}), "a", true),
            (json!({"ingress": [{"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}]}), "a", true),
            (
                json!({"ingress": [{"from": [{"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}}]}]}),
                "a",
                false,
            ),
        ];
        let spec: PodSpec = json!({"containers": [{"ports": [{"name": "sql", "containerPort": 5432}]}]}).typed();
        for (policy, namespace, passes) in cases {
            let mut snapshot = Snapshot::default();
            let metadata = json!({"name": "p", "namespace": "a"});
            snapshot.insert(json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": policy}));
            snapshot.insert(
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "b", "labels": {"team": "x"}}}),
            );
            snapshot.access.insert(Scope::all(kind::networking("NetworkPolicy"), "a"), Access::Read);
            let rules = HealthRules::default();
            let view = View::new(&snapshot, &rules, Default::default());
            let caller = End::Pod { namespace, labels: &web["matchLabels"].typed(), ip: "10.1.0.1".parse().ok() };
            let port = Port { number: Some(5432), protocol: "TCP", of: Some(&spec) };
            let refused = refusing(&view, ("a", &Labels::new()), Direction::Ingress, caller, port);
            assert_eq!(refused.is_none(), passes, "{policy} from {namespace}");
        }
    }
}
