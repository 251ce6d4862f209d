//! The recorded incidents again, with the same programs, settings and logs as the containers of a Compose project.

use std::{collections::HashMap, fs::File, path::Path};

use ashore_diagnosis::Question;
use ashore_health::{HealthRules, LogText, View};
use ashore_report::Finding;
use ashore_syntax::Json;
use serde_json::{Value, json};

use super::{
    investigation::{conclude, take_engine_faults, targets},
    model::{self, Details},
    state::Standard,
};
use crate::{
    docker::{container::Container, exit::ContainerExit},
    project::{
        Project,
        service::{Service, When},
    },
};

/// By the start of their names, those whose fault or whose cure only Kubernetes has.
const OF_KUBERNETES: &[&str] = &[
    "autoscaler-",
    "budget-",
    "chain-job-victim",
    "chain-quota",
    "change-callee",
    "change-not-picked-up",
    "claim-",
    "cron-",
    "dns-",
    "endpoints-",
    "headless-",
    "host-service-deleted",
    "host-wrong-namespace",
    "ingress-",
    "node-",
    "pods-wrong",
    "policy-",
    "port-not-offered",
    "port-pair",
    "port-target-name",
    "rbac-",
    "real-liveness-",
    "route-",
    "selector-",
    "tls-",
    "webhook-",
    "zero-scaled",
];
/// Those for which Compose has another word.
const OTHER_CODES: &[(&str, &str)] = &[
    ("change-password-rotated", "login-refused"),
    ("listen-other-port", "wrong-port"),
    ("pods-replica", "answers-with-errors"),
];
const KUBERNETES_WORDS: [&str; 9] =
    ["pod", "pods", "kubectl", "kubelet", "Service", "ConfigMap", "Secret", "namespace", "Ready"];

struct Dump(Vec<Value>);

impl Dump {
    fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |object| object["kind"] == kind && object["metadata"]["namespace"] != "kube-system")
    }

    fn data(&self, kind: &'static str, name: &Value) -> serde_json::Map<String, Value> {
        let object = self.all(kind).find(|object| object["metadata"]["name"] == *name);
        let mut data = object.and_then(|object| object["data"].as_object().cloned()).unwrap_or_default();
        // A dump has no secret's value.
        for (key, value) in data.iter_mut().filter(|_| kind == "Secret") {
            let is_padded = object.is_some_and(|object| object["padded"].items().iter().any(|own| own == key));
            *value = format!("app:password@{}", if is_padded { "\n" } else { "" }).into();
        }
        data
    }

    fn environment(&self, container: &Value) -> serde_json::Map<String, Value> {
        let mut variables = serde_json::Map::new();
        for source in container["envFrom"].items() {
            variables.extend(self.data("ConfigMap", &source["configMapRef"]["name"]));
            variables.extend(self.data("Secret", &source["secretRef"]["name"]));
        }
        for variable in container["env"].items() {
            let of = |kind, key: &str| {
                let source = &variable["valueFrom"][key];
                self.data(kind, &source["name"]).get(source["key"].text()).cloned()
            };
            let value =
                variable.get("value").cloned().or(of("ConfigMap", "configMapKeyRef")).or(of("Secret", "secretKeyRef"));
            variables.extend(value.map(|value| (variable["name"].text().into(), value)));
        }
        variables
    }

    fn services_of<'a>(&'a self, labels: &'a Value) -> impl Iterator<Item = &'a Value> {
        let selects = move |service: &&Value| {
            service["spec"]["selector"]
                .as_object()
                .is_some_and(|all| all.iter().all(|(key, value)| labels[key] == *value))
        };
        self.all("Service").filter(selects)
    }

    /// The container that Docker would have in the place of `pod`, and how it last ended.
    fn container(&self, pod: &Value, service: &str) -> (Container, Details) {
        let (spec, status) = (&pod["spec"]["containers"][0], &pod["status"]["containerStatuses"][0]);
        let ended = [&status["state"]["terminated"], &status["lastState"]["terminated"]]
            .into_iter()
            .find(|own| own.is_object());
        let mut state = match ended.filter(|_| status["ready"] != true || status["restartCount"].count() > 1) {
            Some(exit) => {
                json!({"Status": "exited", "ExitCode": exit["exitCode"], "StartedAt": exit["startedAt"], "FinishedAt": exit["finishedAt"]})
            }
            None => json!({"Status": "running", "StartedAt": status["state"]["running"]["startedAt"]}),
        };
        if let Some(exit) = ended.filter(|exit| exit["reason"] == "StartError") {
            state["Error"] = exit["message"].clone();
        }
        if spec["readinessProbe"].is_object() {
            state["Health"] = json!({"Status": if status["ready"] == true { "healthy" } else { "unhealthy" }});
        }
        let selecting: Vec<_> = self.services_of(&pod["metadata"]["labels"]).collect();
        let aliases: Vec<_> = selecting.iter().map(|own| own.name()).chain([service]).collect();
        let address = selecting.first().map_or(&pod["status"]["podIP"], |own| &own["spec"]["clusterIP"]);
        let variables = self.environment(spec).into_iter().map(|(name, value)| format!("{name}={}", value.text()));
        let ports: Value =
            spec["ports"].items().iter().map(|port| (format!("{}/tcp", port["containerPort"]), json!({}))).collect();
        let limit =
            spec["resources"]["limits"]["memory"].text().trim_end_matches("Mi").parse::<u64>().unwrap_or_default();
        let mount = |own: &Value| json!({"Type": "volume", "Name": own["name"], "Destination": own["mountPath"], "RW": own["readOnly"] != true});
        let probed =
            spec["readinessProbe"]["httpGet"]["path"].as_str().map(|path| format!("wget http://localhost{path}"));
        let container = json!({
            "Id": pod.uid(),
            "Name": pod.name(),
            "State": state,
            "Config": {
                "Image": spec["image"],
                "Entrypoint": spec["command"],
                "Cmd": spec["args"],
                "Env": Vec::from_iter(variables),
                "ExposedPorts": ports,
                "Healthcheck": {"Test": ["CMD-SHELL", probed]},
                "Labels": {"com.docker.compose.service": service},
            },
            "HostConfig": {"Memory": limit << 20, "ReadonlyRootfs": spec["securityContext"]["readOnlyRootFilesystem"]},
            "Mounts": Vec::from_iter(spec["volumeMounts"].items().iter().filter(|own| !own["mountPath"].text().ends_with("account")).map(mount)),
            "NetworkSettings": {"Networks": {"default": {"Aliases": aliases, "IPAddress": address}}},
        });
        let exit = ended.map(|exit| ContainerExit {
            code: exit["exitCode"].as_i64(),
            out_of_memory: exit["reason"] == "OOMKilled",
        });
        (Container(container), Details { image: Value::Null, exit })
    }

    /// What `why` would find. `None` where a pod has several containers or has never started, which no Compose service can match.
    fn on_compose(&self) -> Option<Vec<Finding>> {
        let mut project =
            Project { name: "shop".into(), files: vec!["/shop/compose.yaml".into()], ..Project::default() };
        let (mut containers, mut details, mut logs, mut files) = (Vec::new(), HashMap::new(), Vec::new(), Vec::new());
        let evidence = self.all("Evidence").next()?;
        for workload in ["Deployment", "StatefulSet", "Job"].into_iter().flat_map(|kind| self.all(kind)) {
            let (name, template) = (workload.name(), &workload["spec"]["template"]);
            let [spec] = template["spec"]["containers"].items() else { return None };
            let is_its_own = |pod: &&Value| {
                pod["metadata"]["labels"]["app"] == template["metadata"]["labels"]["app"]
                    && pod.name().starts_with(name)
            };
            let mut pods: Vec<_> = self
                .all("Pod")
                .filter(is_its_own)
                .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
                .collect();
            pods.sort_by_key(|pod| pod["status"]["containerStatuses"][0]["ready"] == true);
            let replicas = workload["spec"]["replicas"].as_u64().unwrap_or(1);
            for pod in pods.into_iter().take(replicas as usize) {
                let status = &pod["status"]["containerStatuses"][0];
                let has_started =
                    status["restartCount"].count() > 0 || (status.is_object() && status["state"]["waiting"].is_null());
                if !has_started || pod["spec"]["initContainers"].is_array() {
                    return None;
                }
                let (container, own) = self.container(pod, name);
                let of_the_pod = &evidence["logs"][pod.uid()];
                let this_run =
                    of_the_pod.get(format!("{}/running", spec["name"].text())).filter(|_| !container.is_stopped());
                logs.push((
                    container.id().to_owned(),
                    name,
                    this_run.unwrap_or(&of_the_pod[spec["name"].text()]).text(),
                ));
                details.insert(container.id().to_owned(), own);
                containers.push(container);
            }
            let mut volumes = Vec::new();
            for mount in spec["volumeMounts"].items() {
                let volume =
                    template["spec"]["volumes"].items().iter().find(|volume| volume["name"] == mount["name"])?;
                if let Some(source) = volume["configMap"]["name"].as_str() {
                    volumes.push(
                        json!({"type": "bind", "source": format!("/shop/{source}"), "target": mount["mountPath"]}),
                    );
                    let metadata = json!({"name": format!("./{source}"), "namespace": "shop"});
                    files.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.data("ConfigMap", &source.into())}));
                    for container in containers.iter_mut().filter(|own| own.label("service") == name) {
                        let mut all = container.0["Mounts"].as_array_mut()?.iter_mut();
                        all.find(|own| own["Name"] == mount["name"])?["RW"] = false.into();
                    }
                }
            }
            let config = json!({"scale": replicas, "environment": self.environment(spec), "volumes": volumes, "networks": {"default": null}});
            let one_shot = (workload["kind"] == "Job").then(|| (When::Before, String::new()));
            project.services.push(Service { one_shot, ..Service::of(name, config) });
        }
        project.config = json!({"networks": {"default": {"name": "default"}}});
        let mut states = Standard::default().judge(&project, &containers);
        let faults = take_engine_faults(&project, &mut states, &containers);
        let mut snapshot = model::snapshot(&project, &states, &details);
        for (id, service, text) in logs {
            snapshot.logs.entry(id).or_default().insert(service.into(), LogText::new(text.into()));
        }
        for file in files {
            snapshot.insert(file);
        }
        let (rules, subjects) = (HealthRules::default(), targets(&project, &states));
        let view = View::new(&snapshot, &rules, evidence["capturedAt"].time()?);
        (!subjects.is_empty()).then(|| conclude(&view, &Question::Subjects, &subjects, &faults).findings)
    }
}

#[test]
fn each_incident_that_compose_can_have_gets_the_same_root_cause_in_composes_own_words() {
    let (mut replayed, mut wrong) = (0, Vec::new());
    for folder in Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/incidents").read_dir().unwrap() {
        let folder = folder.unwrap().path();
        let name = folder.file_name().unwrap().to_str().unwrap();
        let Ok(dump) = File::open(folder.join("dump.json.gz")) else { continue };
        let expected: Value = serde_json::from_reader(File::open(folder.join("expect.json")).unwrap()).unwrap();
        if OF_KUBERNETES.iter().any(|start| name.starts_with(start)) || expected["words"].is_array() {
            continue;
        }
        let dump: Value = serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(dump))).unwrap();
        let Some(findings) = Dump(dump["items"].items().to_vec()).on_compose() else { continue };
        replayed += 1;
        let code =
            OTHER_CODES.iter().find(|(own, _)| *own == name).map(|(_, code)| *code).or(expected["code"].as_str());
        let first = findings.first();
        let said: Vec<_> = findings.iter().map(|finding| format!("{}; {}", finding.cause, finding.fix)).collect();
        let is_foreign = |text: &String| {
            text.split(|letter: char| !letter.is_alphabetic()).any(|word| KUBERNETES_WORDS.contains(&word))
        };
        if first.map(|finding| finding.code.to_string()).as_deref() != code || said.iter().any(is_foreign) {
            wrong.push(format!("{name}: {:?}, not {code:?}: {said:?}", first.map(|finding| finding.code)));
        }
    }
    wrong.sort();
    assert!(wrong.is_empty() && replayed >= 60, "of {replayed}:\n{}", wrong.join("\n"));
}

#[test]
fn a_crash_is_named_though_a_busy_engine_has_forgotten_its_code() {
    let state = json!({"Status": "running", "StartedAt": "2027-01-01T00:00:00Z"});
    let labels = json!({"com.docker.compose.service": "web"});
    let config = json!({"Labels": labels});
    let container = Container(json!({"Id": "a", "Name": "a", "RestartCount": 1, "State": state, "Config": config}));
    let service = Service::of("web", json!({"network_mode": "host"}));
    let project = Project { name: "shop".into(), services: vec![service], ..Project::default() };
    let states = Standard { watched_since: Some(jiff::Timestamp::UNIX_EPOCH), ..Standard::default() }
        .judge(&project, &[container]);
    let details =
        HashMap::from([("a".to_owned(), Details { exit: Some(ContainerExit::default()), ..Details::default() })]);
    let (snapshot, rules) = (model::snapshot(&project, &states, &details), HealthRules::default());
    let (view, subjects) = (View::new(&snapshot, &rules, jiff::Timestamp::MAX), targets(&project, &states));
    let findings = conclude(&view, &Question::Subjects, &subjects, &[]).findings;
    assert_eq!(findings[0].cause, "container web exited and was restarted");
    assert_eq!(findings[0].evidence[1], "last exit: the engine no longer has its code; 1 restart");
}
