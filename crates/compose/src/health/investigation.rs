//! Runs the rules and the graph of causes that Kubernetes has on a project, and reads what they ask for.

use std::collections::{BTreeSet, HashMap};

use ashore_diagnosis::{Conclusions, Glance, Question, glance, investigate};
use ashore_health::{Access, Depth, HealthRules, LogText, Snapshot, Target, View, Want, assess};
use ashore_report::{Code, Exit, Failure, Finding, ObjectKey};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    client::ProjectClient,
    docker::{container::Container, events::Events, objects::REQUESTS_AT_ONCE},
    health::{
        engine_faults, evidence, last_exit,
        model::{self, Details},
        state::{ServiceState, Standard},
    },
    images::platform_of,
    project::{API_VERSION, Project, grants, service::Service},
};

/// Each round follows a chain of causes one step further.
const MOST_ROUNDS: usize = 12;

/// The states of a project's services, and what is known about them so far.
pub(crate) struct Investigation<'a> {
    client: ProjectClient<'a>,
    states: Vec<ServiceState<'a>>,
    snapshot: Snapshot,
}

/// What has been read for one want.
enum Evidence {
    Log { container: String, name: String, text: String },
    Object(serde_json::Value),
    None,
}

/// The findings of `subjects`, each taken alone, and then their causes. `known` are those that the rules need not look for.
pub(super) fn conclude<'a>(
    view: &'a View<'a>,
    question: &Question,
    subjects: &'a [Target],
    known: &[Finding],
) -> Conclusions {
    let mut findings = known.to_vec();
    for target in subjects {
        findings.extend(assess(view, target, Depth::Everything).into_findings(target, Depth::Everything));
    }
    let keys: Vec<ObjectKey> = subjects.iter().map(|target| target.key.clone()).collect();
    investigate(view, question, &keys, &findings)
}

pub(super) fn targets(project: &Project, states: &[ServiceState]) -> Vec<Target> {
    let judged = states.iter().filter(|state| state.is_judged);
    judged.map(|state| Target::new(project.key(&state.service.name), API_VERSION)).collect()
}

impl<'a> Investigation<'a> {
    /// `events` are those that a rollout has listened to.
    pub async fn new(client: ProjectClient<'a>, states: Vec<ServiceState<'a>>, events: Option<&Events>) -> Self {
        let image_ids: BTreeSet<_> =
            states.iter().flat_map(|state| &state.containers).map(Container::image_id).collect();
        let look = async |id| (id, client.docker.image(id).await.ok().flatten().unwrap_or_default());
        let images: HashMap<_, _> = stream::iter(image_ids).map(look).buffered(REQUESTS_AT_ONCE).collect().await;
        let mut details = HashMap::new();
        for state in &states {
            for container in &state.containers {
                let has_failed = container.is_among(&state.failed);
                let exit = if has_failed { last_exit::find(client.docker, events, container).await } else { None };
                let image = images.get(container.image_id()).cloned().unwrap_or_default();
                details.insert(container.id().to_owned(), Details { image, exit });
            }
        }
        let snapshot = model::snapshot(client.project, &states, &details);
        Self { client, states, snapshot }
    }

    /// What the logs of the containers that are up show, with no cause.
    pub async fn glance(&mut self) -> Glance {
        let targets = targets(self.client.project, &self.states);
        self.evaluate(|view| {
            let assessed: Vec<_> = targets.iter().map(|target| (target, assess(view, target, Depth::Health))).collect();
            glance(view, &assessed)
        })
        .await
    }

    /// About every service. `known` are the faults of the engine.
    pub async fn explain_all(&mut self, known: &[Finding]) -> Conclusions {
        self.explain(&Question::Subjects, &targets(self.client.project, &self.states), known).await
    }

    async fn explain(&mut self, question: &Question, subjects: &[Target], known: &[Finding]) -> Conclusions {
        let mut conclusions = self.evaluate(|view| conclude(view, question, subjects, known)).await;
        let findings = std::mem::take(&mut conclusions.findings).into_iter();
        conclusions.findings = findings.map(|finding| model::locate(self.client.project, finding)).collect();
        conclusions
    }

    async fn evaluate<T>(&mut self, rules: impl Fn(&View) -> T) -> T {
        let (no_rules, mut asked, mut round) = (HealthRules::default(), BTreeSet::new(), 0);
        loop {
            let view = View::new(&self.snapshot, &no_rules, Timestamp::now());
            let answer = rules(&view);
            let wants: Vec<_> = view.into_wants().into_iter().filter(|want| asked.insert(want.clone())).collect();
            round += 1;
            if wants.is_empty() || round > MOST_ROUNDS {
                return answer;
            }
            let read: Vec<_> =
                stream::iter(&wants).map(|want| self.read(want)).buffered(REQUESTS_AT_ONCE).collect().await;
            for (want, evidence) in wants.into_iter().zip(read) {
                match (evidence, want) {
                    (Evidence::Log { container, name, text }, _) => {
                        self.snapshot.logs.entry(container).or_default().insert(name, LogText::new(text));
                    }
                    (Evidence::Object(object), _) => self.snapshot.insert(object),
                    (Evidence::None, Want::Objects(scope)) => drop(self.snapshot.access.insert(scope, Access::Failed)),
                    (Evidence::None, _) => {}
                }
            }
        }
    }

    async fn read(&self, want: &Want) -> Evidence {
        let project = self.client.project;
        let mut containers = self.states.iter().flat_map(|state| state.containers.iter().map(move |own| (state, own)));
        match want {
            Want::Log(request) => {
                let Some((_, container)) = containers.find(|(_, own)| own.id() == request.uid) else {
                    return Evidence::None;
                };
                let text = evidence::log(self.client, container, request).await;
                Evidence::Log { container: request.uid.clone(), name: request.name(), text }
            }
            Want::Objects(scope) if scope.kind.kind == "ConfigMap" => {
                let holder = containers.find_map(|(state, container)| {
                    let mut mounts = model::mounts(project, &state.service, container).into_iter();
                    Some((container, mounts.find(|own| own.holds_settings && Some(&own.title) == scope.name.as_ref())?))
                });
                let Some((container, mount)) = holder else { return Evidence::None };
                let Some(data) = evidence::files(self.client, container, &mount.target).await else {
                    return Evidence::None;
                };
                let metadata = json!({"name": mount.title, "namespace": project.name});
                Evidence::Object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
            }
            Want::Objects(scope) if scope.kind.kind == "Node" && scope.name.is_some() => {
                let platform = self.client.docker.platform().await.unwrap_or_default();
                let Some((system, processor)) = platform.split_once('/') else { return Evidence::None };
                let status = json!({"nodeInfo": {"operatingSystem": system, "architecture": processor}, "conditions": [{"type": "Ready", "status": "True"}]});
                Evidence::Object(
                    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": model::HOST}, "status": status}),
                )
            }
            _ => Evidence::None,
        }
    }
}

/// Takes the engine's own faults out of `states`, since the rules know nothing of them.
pub(crate) fn take_engine_faults(project: &Project, states: &mut [ServiceState], all: &[Container]) -> Vec<Finding> {
    let mut faults = Vec::new();
    for state in states {
        if let Some(fault) = engine_faults::of(project, state, all) {
            state.failed.clear();
            faults.push(fault);
        }
    }
    faults
}

/// Why the containers that a rollout has waited for have `failed`, with the root cause first.
pub(crate) async fn of_a_rollout(
    client: ProjectClient<'_>,
    events: &Events,
    service: &Service,
    failed: Vec<Container>,
) -> Failure {
    let all = client.containers(None).await.unwrap_or_default();
    let mut states = Standard::default().judge(client.project, &all);
    states.retain(|state| state.service.name != service.name);
    take_engine_faults(client.project, &mut states, &all);
    let own = ServiceState {
        service: std::borrow::Cow::Borrowed(service),
        containers: failed.clone(),
        ready: 0,
        failed,
        is_judged: true,
    };
    if let Some(fault) = engine_faults::of(client.project, &own, &all) {
        return fault.into();
    }
    states.push(own);
    let subject = [Target::new(client.project.key(&service.name), API_VERSION)];
    drop(grants::register_container_secrets(client).await);
    let mut investigation = Investigation::new(client, states, Some(events)).await;
    let mut findings = investigation.explain(&Question::Findings, &subject, &[]).await.findings;
    // Unlike a node, the engine says what an image is built for.
    if let Some(finding) = findings.iter_mut().find(|finding| finding.code == Code::WrongPlatform)
        && let Ok(Some(image)) = client.docker.image(&service.image).await
    {
        finding.evidence.push(format!("the image is built for {}", platform_of(&image)));
    }
    findings.into()
}

/// Looks behind the requests that a watch has seen fail. `old` are the IDs of the containers that are on their way out.
pub(crate) async fn with_root_causes(client: ProjectClient<'_>, old: &[String], failure: Failure) -> Failure {
    let Some(mut all) = client.containers(None).await.ok().filter(|_| failure.exit == Exit::Failed) else {
        return failure;
    };
    all.retain(|container| old.iter().all(|id| id != container.id()));
    let mut states = Standard::default().judge(client.project, &all);
    take_engine_faults(client.project, &mut states, &all);
    let subjects: BTreeSet<_> = failure.findings.iter().filter_map(|finding| finding.object.clone()).collect();
    let subjects: Vec<_> = subjects.into_iter().map(|key| Target::new(key, API_VERSION)).collect();
    let mut investigation = Investigation::new(client, states, None).await;
    Failure {
        findings: investigation.explain(&Question::Findings, &subjects, &failure.findings).await.findings,
        ..failure
    }
}
