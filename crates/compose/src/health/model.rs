//! A project as the shared rules read it: each service a workload and a Service, each container a pod, each mounted file a ConfigMap.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use ashore_health::{Access, Orchestrator, Scope, Snapshot, compose_service, model::kind};
use ashore_report::{Finding, Segment};
use ashore_syntax::{Json, settings::addresses_of, urls_in_command};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    docker::{
        container::{Container, ContainerState},
        exit::ContainerExit,
    },
    files::title_of,
    health::state::ServiceState,
    project::{Project, grants, service::Service},
};

/// The name of the one node.
pub(super) const HOST: &str = "engine";

/// What a container's own description lacks.
#[derive(Clone, Default)]
pub(super) struct Details {
    /// As the engine describes it. Its variables and its command are not the service's own.
    pub image: Value,
    pub exit: Option<ContainerExit>,
}

/// `details` are by the ID of the container.
pub(super) fn snapshot(project: &Project, states: &[ServiceState], details: &HashMap<String, Details>) -> Snapshot {
    let mut snapshot = Snapshot::default();
    (snapshot.orchestrator, snapshot.is_final) = (Orchestrator::Compose, true);
    for kind in [compose_service(), kind::core("Pod"), kind::core("Service"), kind::core("Event")] {
        snapshot.access.insert(Scope::all(kind, &project.name), Access::Read);
    }
    for state in states {
        for container in &state.containers {
            let details = details.get(container.id()).cloned().unwrap_or_default();
            snapshot.insert(pod(project, state, container, &details));
            snapshot.insert(last_failed_check(project, &state.service, container).unwrap_or_default());
        }
        snapshot.insert(workload(project, state));
        snapshot.insert(address(project, state, states));
    }
    snapshot
}

fn metadata(project: &Project, name: &str) -> Value {
    json!({"name": name, "namespace": project.name, "uid": name})
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str)
}

fn restart_policy(service: &Service) -> &'static str {
    if service.one_shot.is_some() { "Never" } else { "Always" }
}

fn host_names<'a>(state: &'a ServiceState) -> BTreeSet<&'a str> {
    let config = &state.service.config;
    let declared = keys(&config["networks"]).flat_map(|network| config["networks"][network]["aliases"].items());
    let declared = declared.chain([&config["container_name"], &config["hostname"]]).map(Json::text);
    let in_use = state
        .containers
        .iter()
        .flat_map(|own| own.networks().flat_map(|network| own.aliases(network)).chain([own.name()]));
    declared.chain(in_use).chain([state.service.name.as_str()]).filter(|name| !name.is_empty()).collect()
}

fn workload(project: &Project, state: &ServiceState) -> Value {
    let (service, config) = (&state.service, &state.service.config);
    let definitions = || keys(&config["networks"]).map(|key| &project.config["networks"][key]);
    let networks: BTreeSet<_> = match state.containers.first() {
        Some(container) => container.networks().map(String::as_str).collect(),
        None => definitions().map(|definition| definition["name"].text()).collect(),
    };
    let has_its_own_hosts =
        ["extra_hosts", "external_links", "links", "dns", "dns_search"].iter().any(|key| !config[key].is_null());
    let mut spec = json!({
        "replicas": service.replicas(),
        "template": {"metadata": {"labels": {"service": service.name}}, "spec": {"restartPolicy": restart_policy(service)}},
        "dependsOn": Vec::from_iter(service.depends_on()),
        "hostNames": host_names(state),
        "seesOtherHosts": has_its_own_hosts || definitions().any(|definition| definition["external"] == true),
    });
    if config["network_mode"].is_null() {
        spec["networks"] = json!(networks);
    }
    let status = json!({"failed": Vec::from_iter(state.failed.iter().map(Container::name))});
    json!({"apiVersion": "v1", "kind": "ComposeService", "metadata": metadata(project, &service.name), "spec": spec, "status": status})
}

/// With the ports that it exposes, and those that others give with its name.
fn address(project: &Project, state: &ServiceState, all: &[ServiceState]) -> Value {
    let names = host_names(state);
    let mut numbers: BTreeSet<_> = state.containers.iter().flat_map(ports).map(|(port, _)| port).collect();
    for other in all {
        let variables = other.service.config["environment"].as_object().into_iter().flatten();
        let settings: Vec<_> = variables.map(|(name, value)| (name.as_str(), value.text())).collect();
        let called = addresses_of(&settings).into_iter().filter(|(_, address)| names.contains(address.host.as_str()));
        numbers.extend(called.filter_map(|(_, address)| address.port));
    }
    let ports: Vec<_> = numbers.into_iter().map(|port| json!({"port": port})).collect();
    let spec = json!({"clusterIP": "None", "selector": {"service": state.service.name}, "ports": ports});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(project, &state.service.name), "spec": spec})
}

/// Each with the port of the host that it is published as.
fn ports(container: &Container) -> impl Iterator<Item = (u16, Option<u16>)> {
    keys(&container.0["Config"]["ExposedPorts"]).filter_map(|port| {
        let published = container.0["HostConfig"]["PortBindings"][port][0]["HostPort"].text().parse().ok();
        Some((port.strip_suffix("/tcp")?.parse().ok()?, published))
    })
}

/// One of a container's mounts.
pub(super) struct Mounted {
    /// `config nginx`, `./conf` or `volume shop_data`.
    pub title: String,
    pub target: String,
    is_read_only: bool,
    /// Whether it is worth reading.
    pub holds_settings: bool,
}

pub(super) fn mounts(project: &Project, service: &Service, container: &Container) -> Vec<Mounted> {
    let mut mounts: Vec<_> = grants::of_service(project, service)
        .map(|grant| Mounted {
            title: grant.title,
            target: grant.target,
            is_read_only: true,
            holds_settings: !grant.is_secret,
        })
        .collect();
    for mount in container.0["Mounts"].items() {
        let (target, is_read_only) = (mount["Destination"].text(), mount["RW"] == false);
        if mounts.iter().any(|known| known.target == target) {
            continue;
        }
        // A copy may stand in for it.
        let declared =
            service.config["volumes"].items().iter().find(|own| own["target"] == target && own["type"] == "bind");
        let path = declared.map(|own| Path::new(own["source"].text()));
        let of_the_project = path.and_then(|path| title_of(project, path));
        let holds_settings = of_the_project.is_some() && (is_read_only || Path::new(target).extension().is_some());
        let title = of_the_project.or(mount["Name"].as_str().map(|name| format!("volume {name}")));
        mounts.push(Mounted {
            title: title.unwrap_or(mount["Source"].text().into()),
            target: target.into(),
            is_read_only,
            holds_settings,
        });
    }
    mounts
}

fn pod(project: &Project, state: &ServiceState, container: &Container, details: &Details) -> Value {
    let service = &state.service;
    let mounts = mounts(project, service, container);
    let volume = |mount: &Mounted| json!({"name": mount.title, "configMap": mount.holds_settings.then(|| json!({"name": mount.title}))});
    let spec = json!({
        "nodeName": HOST,
        "restartPolicy": restart_policy(service),
        "containers": [specification(service, container, &details.image, &mounts)],
        "volumes": Vec::from_iter(mounts.iter().map(volume)),
    });
    let owner = json!({"apiVersion": "v1", "kind": "ComposeService", "name": service.name, "uid": service.name, "controller": true});
    let metadata = json!({
        "name": container.name(),
        "namespace": project.name,
        "uid": container.id(),
        "creationTimestamp": container.created(),
        "labels": {"service": service.name},
        "ownerReferences": [owner],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status(state, container, details.exit)})
}

fn specification(service: &Service, container: &Container, image: &Value, mounts: &[Mounted]) -> Value {
    let (config, host) = (&container.0["Config"], &container.0["HostConfig"]);
    let is_its_own = |variable: &&Value| !image["Config"]["Env"].items().contains(variable);
    let variables = config["Env"].items().iter().filter(is_its_own).map(|variable| {
        let (name, value) = variable.text().split_once('=').unwrap_or((variable.text(), ""));
        json!({"name": name, "value": value})
    });
    let has_its_own_command =
        ["Entrypoint", "Cmd"].iter().any(|key| config[key].items() != image["Config"][key].items());
    let command = config["Entrypoint"].items().iter().chain(config["Cmd"].items()).filter(|_| has_its_own_command);
    let mount =
        |mount: &Mounted| json!({"name": mount.title, "mountPath": mount.target, "readOnly": mount.is_read_only});
    let mut specification = json!({
        "name": service.name,
        "image": container.image(),
        "command": Vec::from_iter(command),
        "env": Vec::from_iter(variables),
        "ports": Vec::from_iter(ports(container).map(|(port, published)| json!({"containerPort": port, "hostPort": published}))),
        "volumeMounts": Vec::from_iter(mounts.iter().map(mount)),
        "securityContext": {"readOnlyRootFilesystem": host["ReadonlyRootfs"] == true},
    });
    if host["Memory"].count() > 0 {
        specification["resources"] = json!({"limits": {"memory": format!("{}Mi", host["Memory"].count() >> 20)}});
    }
    if container.0["State"]["Health"].is_object() {
        let test = &config["Healthcheck"]["Test"];
        let dials = urls_in_command(test).first().map(|(port, path)| json!({"port": port, "path": path}));
        specification["readinessProbe"] = json!({"exec": {"command": test}, "httpGet": dials.unwrap_or(json!({}))});
    }
    specification
}

fn status(state: &ServiceState, container: &Container, exit: Option<ContainerExit>) -> Value {
    let (has_failed, runs_once) = (container.is_among(&state.failed), state.service.one_shot.is_some());
    let is_down = container.is_stopped() || container.state() == ContainerState::Restarting;
    let is_ready = container.is_serving() && !has_failed && !runs_once;
    // One that has been restarted is explained by its last exit, unless its healthcheck has failed since.
    let exit = exit.filter(|_| has_failed && container.state() != ContainerState::Unhealthy);
    let now = match exit {
        Some(ContainerExit { code, out_of_memory }) => {
            let reason = match code {
                _ if out_of_memory => "OOMKilled",
                None => "Forgotten",
                Some(0) => "Completed",
                Some(_) => "Error",
            };
            let (started, finished) = (container.started().filter(|_| is_down), &container.0["State"]["FinishedAt"]);
            json!({"terminated": {"exitCode": code.unwrap_or(-1), "reason": reason, "startedAt": started, "finishedAt": finished}})
        }
        None if is_down => json!({}),
        None => json!({"running": {"startedAt": container.started()}}),
    };
    let phase = match container.state() {
        ContainerState::Exited(0) if runs_once => "Succeeded",
        _ if is_down && !has_failed => "Failed",
        _ => "Running",
    };
    let ready = is_ready.then(|| json!({"type": "Ready", "status": "True", "lastTransitionTime": up_since(container)}));
    let mut addresses =
        container.networks().map(|name| container.0["NetworkSettings"]["Networks"][name]["IPAddress"].text());
    json!({
        "phase": phase,
        "message": container.state().to_string(),
        "podIP": addresses.next(),
        "conditions": Vec::from_iter(ready),
        "containerStatuses": [{"name": state.service.name, "ready": is_ready, "restartCount": container.restarts(), "state": now}],
    })
}

fn failed_checks(container: &Container) -> impl DoubleEndedIterator<Item = &Value> {
    container.0["State"]["Health"]["Log"].items().iter().filter(|check| check["ExitCode"] != 0)
}

/// The engine keeps only its last five checks.
fn up_since(container: &Container) -> Option<Timestamp> {
    failed_checks(container).next_back().and_then(|check| check["End"].time()).max(container.started())
}

fn last_failed_check(project: &Project, service: &Service, container: &Container) -> Option<Value> {
    let check = failed_checks(container).next_back()?;
    let output = ashore_report::text::shorten(check["Output"].text(), 400);
    Some(json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": metadata(project, container.id()),
        "involvedObject": {"uid": container.id(), "fieldPath": format!("spec.containers{{{}}}", service.name)},
        "reason": "Unhealthy",
        "message": format!("healthcheck, exit {}: {output}", check["ExitCode"]),
        "lastTimestamp": check["End"],
    }))
}

/// Points a finding of the shared rules at the line of the Compose file that stands for its field.
pub(super) fn locate(project: &Project, finding: Finding) -> Finding {
    let Some(service) = finding.object.clone().filter(|key| finding.source.is_none() && key.kind == compose_service())
    else {
        return finding;
    };
    let has = |key: &str| finding.field.0.contains(&Segment::Key(key.into()));
    let variable = match finding.field.0.iter().skip_while(|segment| **segment != Segment::Key("env".into())).nth(1) {
        Some(Segment::Match(fields)) => fields.first().map(|(_, name)| format!("environment.{name}")),
        _ => None,
    };
    let variable = variable.unwrap_or("environment".into());
    let keys: &[&str] = match () {
        () if has("env") => &[&variable, "environment", "env_file"],
        () if has("command") || has("args") => &["command", "entrypoint", "image", "build"],
        () if has("image") => &["image", "build"],
        () if has("resources") => &["mem_limit", "deploy.resources.limits.memory"],
        () if has("readinessProbe") => &["healthcheck.test", "image"],
        () if has("volumeMounts") || has("volumes") => &["configs", "volumes"],
        () if has("readOnlyRootFilesystem") => &["read_only"],
        () if has("securityContext") => &["user"],
        () if has("networks") => &["networks"],
        () if has("replicas") => &["scale", "deploy.replicas"],
        () => &[],
    };
    project.locate(Finding { field: Default::default(), ..finding }, &service.name, keys)
}
