//! Proves that a project's services serve.

mod containers;
mod curl;
mod listeners;

use std::{cell::RefCell, rc::Rc, time::Duration};

use ashore_engine::{Context, Unproven};
use ashore_report::{Exit, Failure, ObjectKey, Severity};
use ashore_serving::{Change, Options, Subject, Timing, Watch};
use containers::Containers;
use futures::future::try_join_all;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::{
    client::ProjectClient,
    docker::{container::Container, host::Host},
    health::{inspect::Inspector, investigation::with_root_causes, state::Standard},
    plan::{step::Step, strategy::Strategy},
    project::{API_VERSION, Project, service::Service},
};

const BETWEEN_LOOKS: Duration = Duration::from_secs(3);

fn subject(project: &Project, service: &Service, change: Change) -> Subject {
    let subject = Subject::new(project.key(&service.name), API_VERSION.into(), change);
    Subject { checks: service.checks.clone(), ..subject }
}

fn runs_on(service: &Service) -> bool {
    service.one_shot.is_none() && service.replicas() > 0
}

/// The watch of one service that gets new containers.
pub(crate) struct ServiceProof {
    watch: Watch,
    /// The IDs of the containers that it had before.
    old: Vec<String>,
    /// When its new containers were healthy, or if they had no traffic until the old ones stopped, when that was.
    settled: Timestamp,
}

impl ServiceProof {
    /// Before its first new container starts. `None` for a service that keeps its containers, or runs to completion.
    pub async fn begin(client: ProjectClient<'_>, context: &Context<'_>, step: &Step) -> Result<Option<Self>, Failure> {
        if !context.wait || step.strategy == Strategy::Unchanged || !runs_on(&step.service) {
            return Ok(None);
        }
        let has_old = step.current.iter().chain(&step.old).any(|container| !container.is_stopped());
        // Current containers beside old ones are those of a run that was killed before it had proved them.
        let is_resumed = !step.current.is_empty() && !step.old.is_empty();
        let change = if has_old && !is_resumed { Change::NewPods } else { Change::Unproven(None) };
        let mut watch = Watch::new(vec![subject(client.project, &step.service, change)], &context.serving);
        watch.begin_at(context.time_of_first_write(Timestamp::now()));
        let old = step.old.iter().map(|container| container.id().to_owned()).collect();
        let mut proof = Self { watch, old, settled: Timestamp::now() };
        if has_old {
            proof.watch.read_baseline(&mut Containers::new(client, &proof.old), client.reporter).await?;
        }
        Ok(Some(proof))
    }

    /// For the container of a rehearsal, which gets no user's request.
    pub async fn rehearse(&mut self, client: ProjectClient<'_>) -> Result<(), Failure> {
        let mut containers = Containers::new(client, &self.old).with_rehearsals();
        self.watch.rehearse(&mut containers, client.reporter).await
    }

    /// Once its new containers are healthy, and where they can run side by side, before the old ones stop.
    pub async fn gate(
        &mut self,
        client: ProjectClient<'_>,
        service: &Service,
        new: &[Container],
        context: &Context<'_>,
    ) -> Result<(), Failure> {
        let options = &context.serving;
        if let Some(container) = new.first()
            && let Some(finding) = listeners::localhost_only(client, service, container).await
        {
            if !options.tolerate.contains(&finding.code) {
                return Err(finding.into());
            }
            client.reporter.found([finding.with_severity(Severity::Warning)]);
        }
        let mut containers = Containers::new(client, &self.old);
        let at_least = options.canary.filter(|_| !self.old.is_empty()).unwrap_or_default();
        let began = Instant::now();
        self.settled = Timestamp::now();
        let result = self.watch.trial(&mut containers, client.reporter, context.timing(self.settled, at_least)).await;
        context.note_gate(began);
        explained(client, &self.old, result).await
    }

    /// What it has served so far says nothing about what a one-shot service has just done.
    pub fn count_from_now(&mut self) {
        self.settled = Timestamp::now();
    }

    /// A proxy may go on sending to the old containers for as long as they are there.
    pub fn old_ones_have_stopped(&mut self, key: &ObjectKey) {
        if self.watch.has_lost_its_traffic(key) {
            self.count_from_now();
        }
    }
}

async fn explained(client: ProjectClient<'_>, old: &[String], result: Result<(), Failure>) -> Result<(), Failure> {
    match result {
        Ok(()) => Ok(()),
        Err(failure) => Err(with_root_causes(client, old, failure).await),
    }
}

/// What the look at the whole app needs of one project.
pub(crate) struct ProjectProof {
    run: Instant,
    project: Rc<Project>,
    changed: Vec<ServiceProof>,
    /// What an earlier run has left unproven, and the services that that is about.
    unproven: Option<(Unproven, Vec<ObjectKey>)>,
    /// When its rollout was over.
    ended: Timestamp,
}

#[derive(Clone, Default)]
pub(crate) struct Proofs(Rc<RefCell<Vec<ProjectProof>>>);

impl Proofs {
    pub fn add(&self, context: &Context<'_>, project: Rc<Project>, steps: &[Step], changed: Vec<ServiceProof>) {
        let unproven = context.unproven().map(|unproven| {
            let started = |step: &Step| step.containers().filter_map(Container::started).max();
            let keys = steps.iter().map(|step| (project.key(&step.service.name), started(step)));
            let covered = keys.filter(|(key, started)| unproven.covers(key, *started)).map(|(key, _)| key).collect();
            (unproven, covered)
        });
        let (run, ended) = (context.began(), Timestamp::now());
        self.0.borrow_mut().push(ProjectProof { run, project, changed, unproven, ended });
    }

    /// After the last unit: every service, changed or not.
    pub async fn prove(&self, context: &Context<'_>, host: &Host, settle: Duration) -> Result<(), Failure> {
        let mut proofs = self.0.take();
        let is_due = context.last_change().is_some() || context.serving.watches_anyway();
        proofs.retain(|proof| proof.run == context.began() && (is_due || proof.unproven.is_some()));
        context
            .stop
            .or(try_join_all(proofs.into_iter().map(|proof| proof.prove(context, host, settle))))
            .await
            .map(drop)
    }
}

impl ProjectProof {
    async fn prove(mut self, context: &Context<'_>, host: &Host, settle: Duration) -> Result<(), Failure> {
        let client = ProjectClient::new(&self.project, &host.docker, &context.reporter);
        let changed: Vec<_> = self.changed.iter().flat_map(|proof| proof.watch.keys()).collect();
        let others =
            self.project.services.iter().filter(|own| runs_on(own) && !changed.contains(&self.project.key(&own.name)));
        let others = others.map(|service| {
            let own = subject(&self.project, service, Change::None);
            match self.unproven.as_ref().filter(|(_, covered)| covered.contains(&own.key)) {
                Some((unproven, _)) => {
                    Subject { change: unproven.change_of(&own.key), has_failed: unproven.has_failed(&own.key), ..own }
                }
                None => own,
            }
        });
        let mut watch = Watch::new(others.collect(), &context.serving);
        if !changed.is_empty() {
            watch.others_are_changed();
        }
        watch.begin_at(context.time_of_first_write(Timestamp::now()));
        // The drain of the last service has already shown how the others do.
        let last_change = context.time_of_last_change(Timestamp::now());
        let is_last = last_change.duration_since(self.ended).as_secs() < 1;
        let settled = self.changed.iter().map(|proof| proof.settled).max().filter(|_| is_last).unwrap_or(last_change);
        self.changed.push(ServiceProof { watch, old: Vec::new(), settled });
        let (bake, now) = (context.serving.bake, Timestamp::now());
        let requests = try_join_all(self.changed.iter_mut().map(async |proof| {
            proof.watch.set_may_be_undone(!context.has_run_a_program());
            let mut containers = Containers::new(client, &proof.old);
            let result = proof.watch.prove(&mut containers, client.reporter, context.timing(settled, bake)).await;
            explained(client, &proof.old, result).await
        }));
        let requests = async { requests.await.map(drop) };
        if bake.is_zero() { requests.await } else { without_harm(client, settle, now, requests).await }
    }
}

/// Watches a project and its requests from `since`, for `length` from now and until `meanwhile` is over.
pub(crate) async fn bake(
    client: ProjectClient<'_>,
    options: &Options,
    settle: Duration,
    (since, length): (Timestamp, Duration),
    meanwhile: impl Future<Output = ()>,
) -> Result<(), Failure> {
    let services = client.project.services.iter().filter(|service| runs_on(service));
    let workloads = services.map(|service| (client.project.key(&service.name), API_VERSION.into()));
    let (mut watch, mut containers) =
        (Watch::baking(workloads, &options.tolerate, since), Containers::new(client, &[]));
    let requests = async {
        let result = watch.prove(&mut containers, client.reporter, Timing::new(since, length)).await;
        explained(client, &[], result).await
    };
    let meanwhile = async {
        meanwhile.await;
        Ok(())
    };
    without_harm(client, settle, since, async { tokio::try_join!(requests, meanwhile).map(drop) }).await
}

/// Fails if a container restarts after `since`, or is not well while `work` runs or when that is over.
async fn without_harm(
    client: ProjectClient<'_>,
    settle: Duration,
    since: Timestamp,
    work: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let inspector = Inspector { client, standard: Standard { settle, watched_since: Some(since) } };
    let look = async || match inspector.inspect(true, false).await? {
        true => Ok(()),
        false => Err(Failure { exit: Exit::Failed, findings: client.reporter.take_errors() }),
    };
    let looks = async {
        loop {
            sleep(BETWEEN_LOOKS).await;
            look().await?;
        }
    };
    tokio::select! {
        harmed = looks => harmed,
        done = work => {
            done?;
            look().await
        }
    }
}
