use std::{collections::BTreeMap, time::Duration};

use ashore_report::FieldPath;
use serde::Deserialize;
use serde_json::Value;

use super::{Amounts, Json, Labels, Quantity};

/// Lists are boxed slices, which keep no spare room: a cluster's pods are all held at once.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub init_containers: Box<[Container]>,
    pub containers: Box<[Container]>,
    pub volumes: Box<[Volume]>,
    pub restart_policy: String,
    pub service_account_name: String,
    pub host_network: bool,
    pub dns_policy: String,
    pub dns_config: Value,
    pub host_aliases: Box<[Value]>,
    pub node_name: String,
    pub priority_class_name: String,
    pub node_selector: Labels,
    pub affinity: Affinity,
    pub tolerations: Box<[Toleration]>,
    pub image_pull_secrets: Box<[KeyRef]>,
    pub scheduling_gates: Box<[KeyRef]>,
    pub readiness_gates: Vec<Value>,
    pub termination_grace_period_seconds: Option<u64>,
    /// What the pod asks for as a whole, in place of the sum of its containers.
    pub resources: Option<Box<Resources>>,
    /// What its runtime takes on top.
    pub overhead: BTreeMap<String, Quantity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub command: Vec<String>,
    pub args: Box<[String]>,
    pub restart_policy: String,
    pub env: Box<[Variable]>,
    pub env_from: Box<[VariableSource]>,
    pub ports: Box<[Port]>,
    pub volume_mounts: Box<[Mount]>,
    pub resources: Resources,
    pub security_context: SecurityContext,
    pub lifecycle: Value,
    pub liveness_probe: Option<Box<Probe>>,
    pub readiness_probe: Option<Box<Probe>>,
    pub startup_probe: Option<Box<Probe>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    pub run_as_non_root: Option<bool>,
    pub read_only_root_filesystem: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: String,
    pub mount_path: String,
    pub sub_path: Box<str>,
    pub read_only: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub value: Box<str>,
    pub value_from: Option<Box<VariableSource>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct VariableSource {
    #[serde(rename = "secretKeyRef", alias = "secretRef")]
    pub secret: Option<KeyRef>,
    #[serde(rename = "configMapKeyRef", alias = "configMapRef")]
    pub config_map: Option<KeyRef>,
    pub prefix: Box<str>,
}

/// Names an object, and perhaps one key or several items of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct KeyRef {
    #[serde(alias = "secretName", alias = "claimName")]
    pub name: String,
    pub key: Option<String>,
    pub items: Vec<KeyRef>,
    pub optional: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    pub secret: Option<Box<KeyRef>>,
    pub config_map: Option<Box<KeyRef>>,
    pub persistent_volume_claim: Option<Box<KeyRef>>,
    pub projected: Projected,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Projected {
    pub sources: Option<Box<[Projection]>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Projection {
    pub secret: Option<Box<KeyRef>>,
    pub config_map: Option<Box<KeyRef>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: String,
    pub container_port: u64,
    pub host_port: Option<u64>,
    pub protocol: Box<str>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: BTreeMap<String, Quantity>,
    pub limits: BTreeMap<String, Quantity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    #[serde(alias = "httpGet", alias = "tcpSocket", alias = "grpc")]
    pub dials: Value,
    exec: Option<Box<Value>>,
    pub failure_threshold: Option<u32>,
    initial_delay_seconds: u32,
    period_seconds: Option<u32>,
}

impl Probe {
    /// The port that it dials: a number or a name.
    pub fn port(&self) -> Option<String> {
        let port = &self.dials["port"];
        (!port.is_null()).then(|| Quantity::from(port).0)
    }

    /// How long a new container may fail it before the kubelet counts that as a failure.
    pub fn allowance(&self) -> Duration {
        let tries = u64::from(self.period_seconds.unwrap_or(10)) * u64::from(self.failure_threshold.unwrap_or(3));
        Duration::from_secs(tries.saturating_add(self.initial_delay_seconds.into()))
    }

    /// How long a new container may fail it before that is worth a word. Few programs are up within a short allowance.
    pub fn normal_start(&self) -> Duration {
        self.allowance().max(Duration::from_secs(10))
    }

    /// Whether a run that never passed it would have been killed after this long. The first try comes up to a period late.
    pub fn would_kill_after(&self, lasted: Duration) -> bool {
        let period = Duration::from_secs(self.period_seconds.unwrap_or(10).into());
        let slack = Duration::from_secs(2);
        (self.allowance().saturating_sub(period + slack).max(slack)..=self.allowance() + period + slack)
            .contains(&lasted)
    }

    pub fn path(&self) -> &str {
        self.dials["path"].text()
    }
}

impl Container {
    /// Where it is in a pod spec.
    pub fn path(&self, role: Role) -> FieldPath {
        FieldPath::default().key(if role == Role::Regular { "containers" } else { "initContainers" }).named(&self.name)
    }

    /// Its command and arguments, as one line.
    pub fn command_line(&self) -> String {
        self.command.iter().chain(&self.args).map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// The numbers of the ports that its probes dial.
    pub fn probed_ports(&self) -> impl Iterator<Item = u64> {
        let probes = [&self.readiness_probe, &self.liveness_probe, &self.startup_probe].into_iter().flatten();
        probes.filter_map(|probe| self.port_number(&probe.dials["port"]))
    }

    /// The paths that its probes ask for, by themselves or in their commands.
    pub fn probed_paths(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        for probe in [&self.readiness_probe, &self.liveness_probe, &self.startup_probe].into_iter().flatten() {
            paths.extend(probe.dials["path"].as_str());
            let urls = probe.exec.iter().flat_map(|exec| ashore_syntax::urls_in_command(&exec["command"]));
            paths.extend(urls.map(|(_, path)| path));
        }
        paths
    }

    /// The number of a port that is given as one, or by its name.
    pub fn port_number(&self, port: &Value) -> Option<u64> {
        port.as_u64().or_else(|| self.ports.iter().find(|known| *port == known.name).map(|known| known.container_port))
    }

    pub fn declares(&self, port: u64) -> bool {
        self.ports.iter().map(|known| known.container_port).chain(self.probed_ports()).any(|known| known == port)
    }

    /// The mount that `path` lies in.
    pub fn mount_of(&self, path: &str) -> Option<&Mount> {
        let holds = |mount: &&Mount| {
            let rest = path.strip_prefix(mount.mount_path.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.volume_mounts.iter().filter(holds).max_by_key(|mount| mount.mount_path.len())
    }

    /// A limit with no request is also the request.
    pub fn requests(&self) -> Amounts {
        amounts(self.resources.limits.iter().chain(&self.resources.requests))
    }

    pub fn limits(&self) -> Amounts {
        amounts(&self.resources.limits)
    }
}

fn amounts<'a>(quantities: impl IntoIterator<Item = (&'a String, &'a Quantity)>) -> Amounts {
    quantities.into_iter().map(|(name, quantity)| (name.clone(), quantity.amount())).collect()
}

impl PodSpec {
    /// The one volume that `container` can write to, if it has only one.
    pub fn data_mount<'a>(&self, container: &'a Container) -> Option<&'a Mount> {
        let is_given = |volume: &Volume| {
            volume.secret.is_some() || volume.config_map.is_some() || volume.projected.sources.is_some()
        };
        let is_writable = |mount: &&Mount| {
            !mount.read_only && !self.volumes.iter().any(|volume| volume.name == mount.name && is_given(volume))
        };
        let mut writable = container.volume_mounts.iter().filter(is_writable);
        writable.next().filter(|_| writable.next().is_none())
    }

    /// Init containers first.
    pub fn all_containers(&self) -> impl Iterator<Item = (&Container, Role)> {
        let role =
            |container: &Container| if container.restart_policy == "Always" { Role::Sidecar } else { Role::Init };
        let init = self.init_containers.iter().map(move |container| (container, role(container)));
        init.chain(self.containers.iter().map(|container| (container, Role::Regular)))
    }

    /// The containers that run for as long as the pod does.
    pub fn servers(&self) -> impl Iterator<Item = &Container> {
        self.all_containers().filter(|(_, role)| *role != Role::Init).map(|(container, _)| container)
    }

    pub fn port_number(&self, port: &Value) -> Option<u64> {
        self.servers().find_map(|container| container.port_number(port))
    }

    /// What the scheduler and a quota count. The pod's own limit is its request only where no container makes one.
    pub fn requests(&self) -> Amounts {
        let own = self.resources.iter();
        let mut requests = amounts(own.clone().flat_map(|own| &own.limits));
        requests.extend(self.total(Container::requests));
        requests.extend(amounts(own.flat_map(|own| &own.requests)));
        for (name, more) in amounts(&self.overhead) {
            *requests.entry(name).or_default() += more;
        }
        requests
    }

    pub fn limits(&self) -> Amounts {
        let mut limits = self.total(Container::limits);
        limits.extend(amounts(self.resources.iter().flat_map(|own| &own.limits)));
        limits
    }

    /// What the containers take together. Init containers run one at a time, beside the sidecars before them.
    fn total(&self, of: impl Fn(&Container) -> Amounts) -> Amounts {
        let (mut running, mut peak) = (Amounts::new(), Amounts::new());
        for (container, role) in self.all_containers() {
            for (name, amount) in of(container) {
                let together = running.get(&name).unwrap_or(&0.0) + amount;
                if role != Role::Init {
                    running.insert(name.clone(), together);
                }
                peak.entry(name).and_modify(|peak| *peak = together.max(*peak)).or_insert(together);
            }
        }
        peak
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Regular,
}

#[cfg(test)]
mod tests {
    use ashore_report::FieldPath;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::read;

    #[test]
    fn one_field_never_hides_the_rest() {
        let probe = json!({"httpGet": null, "tcpSocket": {"port": 80}});
        let container = json!({"name": "a", "env": null, "ports": [{"containerPort": "x"}, {"containerPort": 80}], "readinessProbe": probe});
        let (spec, unread) =
            read::<PodSpec>(&json!({"containers": [container], "volumes": null, "nodeSelector": {"a": null}}));
        assert_eq!(spec.containers[0].ports[1].container_port, 80);
        assert_eq!(spec.containers[0].readiness_probe.as_ref().unwrap().port().unwrap(), "80");
        assert_eq!(unread, [FieldPath::parse("containers[0].ports[0].containerPort")]);
        assert_eq!(read::<PodSpec>(&Value::Null).1, []);
    }
}
