//! The Job that runs a canary's pod. Its deadline is short and is renewed while Ashore lives, and its TTL is zero, so
//! after a kill the cluster removes it and its pod. No ReplicaSet adopts a pod that has an owner.

use std::time::Duration;

use ashore_cluster::{Error, Patch, Request, Resource, Selection};
use ashore_health::{
    Policy, Target, View,
    model::{Json, Phase, kind},
};
use ashore_observe::{Session, Wait, wait_until_gone};
use ashore_report::{Code, Failure, Finding, GroupKind, ObjectKey};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const LABEL: &str = "ashore.dev/canary";
/// Nothing sets this condition, so a pod with it as a readiness gate never gets a Service's traffic.
const GATE: &str = "ashore.dev/canary-takes-traffic";
/// How long it outlives Ashore at most.
const LEASE: Duration = Duration::from_secs(20);
const RENEWAL: Duration = Duration::from_secs(5);
const BRIEF: Duration = Duration::from_secs(10);
/// With `-canary-`, its own suffix and the pod's, a name must fit in a label.
const LONGEST_STEM: usize = 42;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    HeldBack,
    Taken,
}

pub(super) struct CanaryJob<'a> {
    session: &'a Session,
    pub key: ObjectKey,
    pub traffic: Traffic,
    body: Value,
}

fn jobs() -> Result<Resource, Failure> {
    let resource = Resource::built_in(&GroupKind::new("batch", "Job"));
    resource.ok_or_else(|| Failure::new(Code::UnknownKind, "a canary needs Jobs", "deploy without --canary"))
}

fn stem(workload: &ObjectKey) -> String {
    workload.name.chars().take(LONGEST_STEM).collect::<String>().trim_end_matches(['-', '.']).into()
}

/// Those of a run that was killed moments ago would take a share of the traffic too.
pub(super) async fn remove_leftovers(session: &Session, workload: &ObjectKey) -> Result<(), Failure> {
    let resource = jobs()?;
    let selection = Selection::namespace(&workload.namespace).labelled(format!("{LABEL}={}", stem(workload)));
    let all = session.cluster.list(&resource, &selection).await.unwrap_or_default();
    for job in all.iter().filter(|job| job["metadata"]["annotations"][LABEL] == workload.name) {
        drop(delete(session, &resource, &resource.key(&workload.namespace, job.name())).await);
    }
    Ok(())
}

async fn delete(session: &Session, resource: &Resource, key: &ObjectKey) -> Result<Value, Error> {
    let request = Request::delete(resource.path(key), &json!({"propagationPolicy": "Foreground"}));
    session.cluster.send(&request.within(BRIEF)).await?.json()
}

impl<'a> CanaryJob<'a> {
    pub fn new(session: &'a Session, workload: &ObjectKey, template: &Value, traffic: Traffic) -> Self {
        let name = format!("{}-canary-{:05x}", stem(workload), fastrand::u32(..1 << 20));
        let mut template = json!({"metadata": template["metadata"], "spec": template["spec"]});
        if let Some(spec) = template["spec"].as_object_mut() {
            spec.insert("restartPolicy".into(), "OnFailure".into());
            // Whoever sets a gate of the workload's own, such as a load balancer, does so for this pod too.
            let gates = spec.get("readinessGates").map(Json::items).unwrap_or_default().iter().cloned();
            let own = (traffic == Traffic::HeldBack).then(|| json!({"conditionType": GATE}));
            spec.insert("readinessGates".into(), gates.chain(own).collect());
        }
        let body = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": {LABEL: stem(workload)}, "annotations": {LABEL: workload.name}},
            "spec": {
                "activeDeadlineSeconds": LEASE.as_secs(),
                "ttlSecondsAfterFinished": 0,
                "backoffLimit": 1000,
                "template": template,
            },
        });
        Self { session, key: GroupKind::new("batch", "Job").named(&workload.namespace, &name), traffic, body }
    }

    /// Makes it, and keeps it alive for as long as `work` takes.
    pub async fn while_it_runs(&self, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let (cluster, resource, made) = (&self.session.cluster, jobs()?, Instant::now());
        let create = Request::post(resource.collection_path(&self.key.namespace), &self.body).within(BRIEF);
        if let Err(error) = cluster.send(&create).await
            && !error.has_code(409)
        {
            return Err(error.failure("make the Job of a canary"));
        }
        let renew = async {
            loop {
                sleep(RENEWAL).await;
                let patch = json!({"spec": {"activeDeadlineSeconds": (made.elapsed() + LEASE).as_secs()}});
                let request = Request::patch(resource.path(&self.key), Patch::Merge, &patch).within(RENEWAL);
                match cluster.send(&request).await {
                    Err(error) if error.is_not_found() => return self.ended(),
                    Err(error) if error.has_code(403) => return error.failure("extend the Job of a canary"),
                    _ => {}
                }
            }
        };
        tokio::select! {
            done = work => done,
            lost = renew => Err(lost),
        }
    }

    fn ended(&self) -> Failure {
        let cause = format!("the canary {} ended early", self.key);
        let fix = "keep the program in the foreground, and check that nobody has deleted the canary";
        Finding::new(Code::ExitsImmediately, cause, fix).on(&self.key).into()
    }

    /// Waits as a deploy would until its pod's containers are ready, and for one that takes traffic, until the pod is.
    pub async fn await_pod(&self, policy: &Policy) -> Result<ObjectKey, Failure> {
        // The pod is no part of the app, so the report does not list it.
        let session = Session { reporter: self.session.reporter.muted(), ..self.session.clone() };
        let mut wait = Wait::new(&session, policy);
        wait.add(Target::new(self.key.clone(), "batch/v1"), &jobs()?);
        let pod = loop {
            let find = |view: &View| Some(view.pods_of(&self.key, "")?.first()?.metadata.name.clone());
            if let Some(name) = wait.observer().evaluate(BRIEF, find).await? {
                break kind::core("Pod").named(&self.key.namespace, &name);
            }
            if wait.step(&|finding| finding).await? {
                return Err(self.ended());
            }
        };
        let mut wait = Wait::new(&session, policy);
        wait.add(Target::new(pod.clone(), "v1"), &Resource::pods());
        loop {
            let has_passed = wait.step(&|finding| finding).await?;
            let look = |view: &View| view.pod(&pod).found().map(|pod| (pod.status.phase, pod.has_ready_containers()));
            match wait.observer().evaluate(BRIEF, look).await? {
                Some((Phase::Succeeded, _)) => return Err(self.ended()),
                Some((_, true)) if has_passed || self.traffic == Traffic::HeldBack => return Ok(pod),
                _ => {}
            }
        }
    }

    /// With `waits`, it returns when the pod has gone, or has had some seconds to.
    pub async fn remove(&self, waits: bool) {
        let Ok(resource) = jobs() else { return };
        match delete(self.session, &resource, &self.key).await {
            Ok(job) if waits => drop(wait_until_gone(self.session, &[(&resource, &self.key, job.uid())], BRIEF).await),
            Err(error) if !error.is_not_found() && !error.has_code(403) => {
                self.session
                    .reporter
                    .note(format!("{} could not be removed, and will expire by itself: {error}", self.key));
            }
            _ => {}
        }
    }
}
