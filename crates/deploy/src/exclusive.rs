//! What only one workload or Service can have at a time.

use ashore_engine::Exclusive;
use ashore_health::{
    WorkloadKind,
    model::{Json, kind},
    pod_spec,
};
use ashore_report::ObjectKey;
use serde_json::Value;

/// No StatefulSet has more pods than this in practice, whatever its manifest asks for.
const MOST_ORDINALS: u64 = 1000;

/// The claims that its pods mount, with those that a StatefulSet makes for them.
pub(crate) fn claims(key: &ObjectKey, object: &Value) -> Vec<ObjectKey> {
    let Some(spec) = pod_spec(key, object) else { return Vec::new() };
    let mut names: Vec<_> =
        spec.volumes.iter().filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.name.clone())).collect();
    let (first, count) =
        (object["spec"]["ordinals"]["start"].count(), object["spec"]["replicas"].as_u64().unwrap_or(1));
    for template in object["spec"]["volumeClaimTemplates"].items() {
        let ordinals = first..first.saturating_add(count.min(MOST_ORDINALS));
        names.extend(ordinals.map(|ordinal| format!("{}-{}-{ordinal}", template.name(), key.name)));
    }
    names.iter().map(|name| kind::core("PersistentVolumeClaim").named(&key.namespace, name)).collect()
}

/// Every claim is among them. Whether it can be shared is for the claim to say.
pub(crate) fn of(key: &ObjectKey, object: &Value) -> Vec<Exclusive> {
    if key.is("", "Service") {
        let ports = object["spec"]["ports"].items().iter().filter_map(|port| port["nodePort"].as_u64());
        return ports.filter(|port| *port > 0).map(Exclusive::NodePort).collect();
    }
    let keeps_pods_running = WorkloadKind::of(&key.kind).is_some_and(|workload| !workload.runs_to_completion);
    let Some(spec) = pod_spec(key, object).filter(|_| keeps_pods_running && object["spec"]["replicas"] != 0) else {
        return Vec::new();
    };
    let mut all: Vec<_> = claims(key, object).into_iter().map(Exclusive::Claim).collect();
    for port in spec.containers.iter().flat_map(|container| &container.ports) {
        if let Some(number) =
            port.host_port.filter(|number| *number > 0).or(spec.host_network.then_some(port.container_port))
        {
            let protocol = if port.protocol.is_empty() { "TCP" } else { &port.protocol };
            all.push(Exclusive::HostPort { protocol: protocol.into(), port: number });
        }
    }
    all
}

pub(crate) fn can_be_shared(claim: &Value) -> bool {
    claim["spec"]["accessModes"].items().iter().any(|mode| matches!(mode.text(), "ReadWriteMany" | "ReadOnlyMany"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ports_and_claims_are_found_wherever_they_are_written() {
        let pods = |kind: &str, spec: Value, pod: Value| {
            let mut object = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "db"}, "spec": spec});
            object["spec"]["template"]["spec"] = pod;
            object
        };
        let port = |port: Value| json!({"containers": [{"ports": [port]}]});
        let mounted = json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}]});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"ports": [{"nodePort": 30001}, {}]}});
        for (object, expected) in [
            (service, "node port 30001"),
            (pods("DaemonSet", json!({}), port(json!({"containerPort": 80, "hostPort": 81}))), "host port 81"),
            (pods("DaemonSet", json!({}), port(json!({"containerPort": 80}))), ""),
            (
                pods(
                    "DaemonSet",
                    json!({}),
                    json!({"hostNetwork": true, "containers": [{"ports": [{"containerPort": 80}]}]}),
                ),
                "host port 80",
            ),
            (pods("Deployment", json!({}), mounted.clone()), "PersistentVolumeClaim/data"),
            (pods("Deployment", json!({"replicas": 0}), mounted), ""),
            (
                pods("StatefulSet", json!({"volumeClaimTemplates": [{"metadata": {"name": "v"}}]}), json!({})),
                "PersistentVolumeClaim/v-db-0",
            ),
        ] {
            let found: Vec<_> = of(&ObjectKey::of(&object).unwrap(), &object).iter().map(ToString::to_string).collect();
            assert_eq!(found.join(", "), expected, "{object}");
        }
    }
}
