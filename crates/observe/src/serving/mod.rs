//! The pods of some workloads, as a watch of their requests sees them.

mod dial;
mod liveness;

use std::{collections::HashMap, time::Duration};

use ashore_cluster::{LogEntry, NoAnswer, Resource, Tunnels};
use ashore_health::{
    Depth, Stage, Target, View, WorkloadKind, assess,
    model::{Pod, kind},
};
use ashore_manifest::Manifest;
use ashore_report::{Failure, Finding, ObjectKey, text};
use ashore_serving::{Answer, Container, HttpRequest, Instance, LogPart, Platform, USER_AGENT, WorkloadState};
use async_trait::async_trait;
pub use dial::dial;
use jiff::Timestamp;
pub use liveness::LivenessProbes;
use tokio::time::{Instant, timeout};

use crate::{Mode, Observer, Session};

const PATIENCE: Duration = Duration::from_secs(6);
/// How far this watch may lag behind the one that has seen the rollout end.
const CATCHING_UP: Duration = Duration::from_secs(2);
const LONGEST_LINE: usize = 8 << 10;
/// The names of ports that users' requests do not go to.
const SIDE_PORTS: [&str; 6] = ["metric", "prom", "admin", "debug", "manage", "health"];

pub struct Pods {
    pub session: Session,
    observer: Observer,
    tunnels: Tunnels,
    targets: HashMap<ObjectKey, (Target, Resource)>,
    /// By workload, a pod that stands for its new revision.
    canaries: HashMap<ObjectKey, ObjectKey>,
    manifests: HashMap<ObjectKey, Manifest>,
}

/// Whether objects of this kind keep pods running whose revision can be told.
pub fn serves(key: &ObjectKey) -> bool {
    WorkloadKind::built_in(&key.kind).is_some_and(|workload| !workload.runs_to_completion)
}

impl Pods {
    /// It reads nothing until it is asked to look.
    pub fn new(session: &Session) -> Self {
        let (observer, tunnels) = (Observer::new(session, Mode::Follow), Tunnels::new(session.cluster.clone()));
        let (targets, canaries, manifests) = Default::default();
        Self { session: session.clone(), observer, tunnels, targets, canaries, manifests }
    }

    /// In place of any earlier target with its key.
    pub fn add(&mut self, target: Target, resource: &Resource) {
        self.targets.insert(target.key.clone(), (target, resource.clone()));
    }

    pub fn add_manifest(&mut self, key: &ObjectKey, manifest: &Manifest) {
        self.manifests.insert(key.clone(), manifest.clone());
    }

    pub fn set_canary(&mut self, workload: &ObjectKey, pod: ObjectKey) {
        self.canaries.insert(workload.clone(), pod);
    }

    pub fn target(&self, key: &ObjectKey) -> Option<&(Target, Resource)> {
        self.targets.get(key)
    }

    /// Asks a question of what it watches.
    pub async fn evaluate<T>(&mut self, rules: impl FnMut(&View) -> T) -> Result<T, Failure> {
        for (target, resource) in self.targets.values() {
            self.observer.expect(&target.key, resource);
        }
        self.observer.evaluate(PATIENCE, rules).await
    }

    /// Waits until it has seen what another watch has: that the rollouts are over, and the canaries up.
    pub async fn catch_up(&mut self) -> Result<(), Failure> {
        let (deadline, keys) = (Instant::now() + CATCHING_UP, Vec::from_iter(self.targets.keys().cloned()));
        loop {
            let states = self.look(&keys).await?;
            let is_up = |(key, state): (&ObjectKey, &Option<WorkloadState>)| match (state, self.canaries.get(key)) {
                (None, _) => true,
                (Some(state), None) => state.is_rolled_out,
                (Some(state), Some(pod)) => state.instances.iter().any(|own| own.name == pod.name && own.is_current),
            };
            if keys.iter().zip(&states).all(is_up) || !self.observer.next_update(deadline).await? {
                return Ok(());
            }
        }
    }
}

fn state(view: &View, target: &Target, canary: Option<&ObjectKey>) -> Option<WorkloadState> {
    let assessment = assess(view, target, Depth::Health);
    let is_current = |pod: &Pod| assessment.ready.iter().any(|ready| ready.name == pod.metadata.name);
    let pods = view.pods_of_workload(&target.key)?.into_iter().filter(|pod| !pod.is_finished());
    // Beside a canary, no other pod is new.
    let mut instances: Vec<_> = pods.map(|pod| instance(pod, canary.is_none() && is_current(pod))).collect();
    if let Some(pod) = canary.and_then(|key| view.pod(key).found()) {
        instances.push(instance(pod, pod.has_ready_containers()));
    }
    Some(WorkloadState { instances, is_rolled_out: assessment.stage == Stage::Done })
}

fn instance(pod: &Pod, is_current: bool) -> Instance {
    let running = pod.containers().filter(|(_, _, status)| status.is_running());
    let mut containers: Vec<_> = running.collect();
    containers.sort_by_key(|(_, role, _)| *role != ashore_health::model::Role::Regular);
    let containers = containers.into_iter().map(|(spec, _, status)| {
        let probe_paths = spec.probed_paths().into_iter().map(str::to_owned).collect();
        Container { name: spec.name.clone(), image: spec.image.clone(), started: status.running_since(), probe_paths }
    });
    let mut declared: Vec<_> = pod
        .spec
        .containers
        .iter()
        .flat_map(|own| &own.ports)
        .filter(|port| matches!(&*port.protocol, "TCP" | ""))
        .collect();
    declared.sort_by_key(|port| (SIDE_PORTS.iter().any(|word| port.name.contains(word)), port.name != "http"));
    let probed = pod.spec.containers.iter().flat_map(|container| container.probed_ports());
    let ports = declared.into_iter().map(|port| port.container_port).chain(probed);
    Instance {
        id: pod.metadata.uid.clone(),
        name: pod.metadata.name.clone(),
        is_ready: pod.is_ready(),
        is_current,
        is_leaving: pod.is_terminating(),
        containers: containers.collect(),
        ports: ports.filter_map(|port| port.try_into().ok()).collect(),
        has_pre_stop: pod.spec.servers().any(|container| container.lifecycle["preStop"].is_object()),
    }
}

fn pod_key(workload: &ObjectKey, instance: &Instance) -> ObjectKey {
    kind::core("Pod").named(&workload.namespace, &instance.name)
}

/// An error says why no request can be sent at all.
async fn open_tunnel(tunnels: &Tunnels, pod: &ObjectKey, port: u16) -> Result<(), String> {
    tunnels.prepare(pod, port).await.map_err(|error| match error.has_code(403) {
        true => "requests cannot be sent to pods: forbidden (needs get and create pods/portforward)".into(),
        false => format!("requests cannot be sent to {pod}: {error}"),
    })
}

async fn send(tunnels: &Tunnels, pod: &ObjectKey, port: u16, request: &HttpRequest) -> Answer {
    let HttpRequest { method, path, headers, body } = request;
    let mut built = http::Request::builder().method(method.as_str()).uri(path);
    let host = format!("localhost:{port}");
    let lacks = |name: &str| !headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
    for (name, value) in
        [("host", host.as_str()), ("user-agent", USER_AGENT), ("accept", "*/*"), ("connection", "close")]
    {
        if lacks(name) {
            built = built.header(name, value);
        }
    }
    for (name, value) in headers {
        built = built.header(name, value);
    }
    let request = match built.body(body.clone()) {
        Ok(request) => request,
        Err(error) => return Answer::Missing(error.to_string()),
    };
    match timeout(HttpRequest::PATIENCE, tunnels.request(pod, port, request, HttpRequest::LARGEST_BODY)).await {
        Ok(Ok((status, body))) => Answer::Given { status, body: String::from_utf8_lossy(&body).into() },
        Ok(Err(NoAnswer::Refused)) => Answer::Refused,
        Ok(Err(NoAnswer::Other(why))) => Answer::Missing(why),
        Err(_) => Answer::Missing(format!("none in {}", text::duration(HttpRequest::PATIENCE))),
    }
}

#[async_trait(?Send)]
impl Platform for Pods {
    fn noun(&self) -> &'static str {
        "pod"
    }

    fn now(&self) -> Timestamp {
        self.session.cluster.now()
    }

    async fn look(&mut self, workloads: &[ObjectKey]) -> Result<Vec<Option<WorkloadState>>, Failure> {
        let Self { observer, targets, canaries, .. } = self;
        for (target, resource) in targets.values() {
            observer.expect(&target.key, resource);
        }
        let each =
            |view: &View| workloads.iter().map(|key| state(view, &targets.get(key)?.0, canaries.get(key))).collect();
        observer.evaluate(PATIENCE, each).await
    }

    async fn read_log(
        &self,
        workload: &ObjectKey,
        instance: &Instance,
        container: &str,
        part: LogPart,
    ) -> Result<Vec<(Timestamp, String)>, String> {
        let (since, tail, most) = match part {
            LogPart::Start { lines } => (None, None, lines),
            LogPart::Since { time, lines } => (Some(time), lines.try_into().ok(), lines),
        };
        let mut lines = Vec::new();
        let read = async {
            let part = ashore_cluster::LogPart { since, tail, ..Default::default() };
            let mut log = self.session.cluster.open_log(&pod_key(workload, instance), container, part).await?;
            while lines.len() < most
                && let Some(entry) = log.next().await?
            {
                if let LogEntry::Printed(time, line) = entry {
                    lines.push((time, text::shorten(&line, LONGEST_LINE)));
                }
            }
            Ok::<_, ashore_cluster::Error>(())
        };
        match timeout(PATIENCE, read).await {
            Ok(Err(error)) if error.has_code(403) => {
                Err("logs could not be read: forbidden (needs get pods/log)".into())
            }
            // Its pod has gone, or its container is between two runs.
            Ok(Err(error)) if error.has_code(400) || error.has_code(404) => Ok(lines),
            Ok(Err(error)) if lines.is_empty() => Err(format!("the log of {workload} could not be read: {error}")),
            Err(_) if lines.is_empty() => {
                Err(format!("the log of {workload} did not come in {}", text::duration(PATIENCE)))
            }
            _ => Ok(lines),
        }
    }

    async fn send(
        &self,
        workload: &ObjectKey,
        instance: &Instance,
        port: u16,
        requests: &[&HttpRequest],
    ) -> Result<Vec<Answer>, String> {
        let (pod, mut answers) = (pod_key(workload, instance), Vec::new());
        open_tunnel(&self.tunnels, &pod, port).await?;
        for batch in requests.chunks(HttpRequest::AT_ONCE) {
            answers
                .extend(futures::future::join_all(batch.iter().map(|own| send(&self.tunnels, &pod, port, own))).await);
        }
        Ok(answers)
    }

    async fn register_secrets(&mut self, workload: &ObjectKey) {
        let canary = self.canaries.get(workload).cloned();
        let register = |view: &View| {
            let canary = canary.as_ref().and_then(|key| view.pod(key).found());
            for pod in view.pods_of_workload(workload).into_iter().flatten().chain(canary) {
                view.knows_secrets_of(pod);
            }
        };
        // What cannot be read has been noted, and the usual patterns still mask what they can.
        drop(self.evaluate(register).await);
    }

    fn locate(&self, finding: Finding) -> Finding {
        match finding.object.as_ref().and_then(|key| self.manifests.get(key)).filter(|_| finding.source.is_none()) {
            Some(manifest) => manifest.locate(finding),
            None => finding,
        }
    }
}
