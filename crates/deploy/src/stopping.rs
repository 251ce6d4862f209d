//! Having a workload or a Service give up what it has to itself, without deleting it, and giving that back.
//!
//! How to undo it is written on the object, so that a later run can do so after a kill.

use ashore_cluster::{Error, Patch, Request, Resource, Selection};
use ashore_engine::{Displacement, Exclusive};
use ashore_health::{
    PodOwnership, WorkloadKind,
    model::{Json, Pod, selects},
};
use ashore_observe::wait_until_gone;
use ashore_report::{Failure, ObjectKey};
use serde_json::{Value, json};

use crate::{
    context::Context,
    plan::{Plan, Step, StepState},
    prune::cascade::drops_claims,
};

/// As an annotation it holds the merge patch that undoes the stop. As a node's label it is one that no node has.
const STOPPED: &str = "ashore.dev/stopped";
const MANAGER: &str = "ashore-stop";
/// How far from its own node port a free one is looked for.
const NEAREST_PORTS: u64 = 32;

pub(crate) fn is_stopped(live: &Value) -> bool {
    live["metadata"]["annotations"][STOPPED].is_string()
}

/// A stopped object with the replicas or the ports that it had.
pub(crate) fn as_it_was(live: &Value) -> Value {
    let spec: Value = serde_json::from_str(live["metadata"]["annotations"][STOPPED].text()).unwrap_or_default();
    let mut was = live.clone();
    for field in ["replicas", "ports"].into_iter().filter(|field| !spec[field].is_null()) {
        was["spec"][field] = spec[field].clone();
    }
    was
}

/// The `spec` that takes a workload's pods away, and the one that brings them back.
fn without_pods(key: &ObjectKey, live: &Value) -> Option<(Value, Value)> {
    if key.is("apps", "DaemonSet") {
        let selector = |value: Value| json!({"template": {"spec": {"nodeSelector": {STOPPED: value}}}});
        return Some((selector("true".into()), selector(Value::Null)));
    }
    let can_be_scaled = WorkloadKind::of(&key.kind)?.has_replicas && !drops_claims(live, "whenScaled");
    can_be_scaled.then(|| (json!({"replicas": 0}), json!({"replicas": live["spec"]["replicas"]})))
}

pub(crate) fn can_be_stopped(key: &ObjectKey, live: &Value) -> bool {
    key.is("", "Service") || without_pods(key, live).is_some()
}

impl Context<'_> {
    /// Before `step` is written: stops what is in its way. A Service that was itself stopped gets its ports back.
    pub async fn make_way_for(&self, step: &mut Step) -> Result<(), Failure> {
        self.engine.may_write()?;
        step.has_displaced = true;
        for Displacement { holder, api_version, .. } in &step.displaces {
            let Some(resource) = self.resource_of(holder, api_version).await? else { continue };
            self.session.reporter.stage(format!("stopping {holder}, to make way for {}", step.key()));
            self.session.stop.or(self.stop(&resource, holder, &step.takes())).await?;
        }
        if step.is_stopped && step.key().is("", "Service") {
            self.resume(&step.object.resource, step.key(), &Value::Null).await?;
        }
        Ok(())
    }

    /// For a stopped workload, once it has been written. Sooner, it would start pods of its old template.
    pub async fn start_again(&self, step: &mut Step) -> Result<(), Failure> {
        let StepState::Landed(action, _) = step.state else { return Ok(()) };
        if let Some(answer) = self.resume(&step.object.resource, step.key(), step.object.body()).await? {
            step.land(action, &answer, &self.session.rules);
        }
        Ok(())
    }

    /// After a failure: what has made way gets back what it had.
    pub async fn give_back(&self, plan: &Plan) -> Result<(), Failure> {
        for step in plan.steps.iter().filter(|step| step.has_displaced && !step.displaces.is_empty()) {
            self.engine.check_locks()?;
            if matches!(step.state, StepState::Landed(..)) {
                self.stop(&step.object.resource, step.key(), &step.takes()).await?;
            }
            for Displacement { holder, api_version, what, .. } in &step.displaces {
                let Some(resource) = self.resource_of(holder, api_version).await? else { continue };
                self.resume(&resource, holder, &Value::Null).await?;
                self.session.reporter.note(format!("{holder} has {what} back, and {} is stopped", step.key()));
            }
        }
        Ok(())
    }

    async fn resource_of(&self, key: &ObjectKey, api_version: &str) -> Result<Option<Resource>, Failure> {
        let found = self.session.cluster.find_served(&key.kind, api_version).await;
        found.map_err(|error| error.failure(&format!("look up {key}")))
    }

    async fn patch(&self, resource: &Resource, key: &ObjectKey, spec: Value, undo: Value) -> Result<Value, Error> {
        let patch = json!({"metadata": {"annotations": {STOPPED: undo}}, "spec": spec});
        let request = Request::patch(resource.path(key), Patch::Merge, &patch).query("fieldManager", MANAGER);
        self.session.cluster.send(&request).await?.json()
    }

    async fn stop(&self, resource: &Resource, key: &ObjectKey, wanted: &[Exclusive]) -> Result<(), Failure> {
        let cannot = |error: Error| Failure::from(error.finding(&format!("stop {key}")).on(key));
        let Some(live) = self.session.cluster.get::<Value>(resource, key).await.map_err(cannot)? else { return Ok(()) };
        let undo = |spec: Value| {
            live["metadata"]["annotations"][STOPPED].as_str().map_or(spec.to_string(), str::to_owned).into()
        };
        if key.is("", "Service") {
            let undo = undo(json!({"ports": live["spec"]["ports"]}));
            return self.move_node_ports(resource, key, &live, wanted, undo).await.map_err(cannot);
        }
        let Some((stopped, running)) = without_pods(key, &live) else { return Ok(()) };
        self.patch(resource, key, stopped, undo(running)).await.map_err(cannot)?;
        let all = self.session.cluster.list(&Resource::pods(), &Selection::namespace(&key.namespace)).await;
        let all: Vec<Pod> = all.map_err(cannot)?.iter().map(Json::typed).collect();
        let own: Vec<_> =
            all.iter().filter(|pod| !pod.is_finished()).filter(|pod| is_pod_of(pod, key, &live)).collect();
        let (pods, keys): (_, Vec<_>) = (Resource::pods(), own.iter().map(|pod| pod.key()).collect());
        let going: Vec<_> = own.iter().zip(&keys).map(|(pod, key)| (&pods, key, pod.metadata.uid.as_str())).collect();
        Failure::unless_empty(wait_until_gone(&self.session, &going, self.options.policy.timeout).await?)
    }

    /// The Service goes on serving by its cluster address and its load balancer.
    async fn move_node_ports(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        wanted: &[Exclusive],
        undo: Value,
    ) -> Result<(), Error> {
        let is_wanted = |port: u64| wanted.contains(&Exclusive::NodePort(port));
        let mut ports = live["spec"]["ports"].items().to_vec();
        while let Some(held) = ports.iter().map(|port| port["nodePort"].count()).find(|port| is_wanted(*port)) {
            let nearest = (1..=NEAREST_PORTS).flat_map(|distance| [held + distance, held.saturating_sub(distance)]);
            let mut candidates = nearest.filter(|port| !is_wanted(*port)).peekable();
            while let Some(candidate) = candidates.next() {
                let mut moved = ports.clone();
                for port in moved.iter_mut().filter(|port| port["nodePort"] == held) {
                    port["nodePort"] = candidate.into();
                }
                match self.patch(resource, key, json!({"ports": moved}), undo.clone()).await {
                    Err(error) if error.has_code(422) && candidates.peek().is_some() => {}
                    Err(error) => return Err(error),
                    Ok(_) => {
                        ports = moved;
                        break;
                    }
                }
            }
            if ports.iter().any(|port| port["nodePort"] == held) {
                break;
            }
        }
        Ok(())
    }

    /// Replicas that are `declared` come before those that it had. Returns the object, unless it was not stopped.
    async fn resume(&self, resource: &Resource, key: &ObjectKey, declared: &Value) -> Result<Option<Value>, Failure> {
        let cannot = |error: Error| Failure::from(error.finding(&format!("start {key} again")).on(key));
        let live = self.session.cluster.get::<Value>(resource, key).await.map_err(cannot)?.unwrap_or_default();
        let Ok(Value::Object(mut spec)) = serde_json::from_str(live["metadata"]["annotations"][STOPPED].text()) else {
            return Ok(None);
        };
        if declared["spec"]["replicas"].is_number() && live["spec"]["replicas"] == declared["spec"]["replicas"] {
            spec.remove("replicas");
        }
        self.patch(resource, key, spec.into(), Value::Null).await.map(Some).map_err(cannot)
    }
}

/// The workload that takes its place may have the same selector.
fn is_pod_of(pod: &Pod, key: &ObjectKey, live: &Value) -> bool {
    let (Some(workload), Some(owner)) = (WorkloadKind::of(&key.kind), pod.metadata.controller()) else { return false };
    if workload.ownership != PodOwnership::ThroughReplicaSets {
        return owner.uid == live.uid();
    }
    owner.kind == "ReplicaSet"
        && owner.name.rsplit_once('-').is_some_and(|(stem, _)| stem == key.name)
        && workload.selector(live).is_none_or(|selector| selects(&selector, &pod.metadata.labels))
}
