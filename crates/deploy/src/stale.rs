//! Workloads that read a ConfigMap or Secret which changed, and that keep their old pods.

use std::collections::BTreeSet;

use ashore_cluster::{Patch, Request, Resource, Selection};
use ashore_engine::{Hasher, PendingRestart};
use ashore_health::{Restart, Target, WorkloadKind, Written, pod_spec, pods_wanted, references};
use ashore_observe::Session;
use ashore_report::{Action, Code, Event, Failure, FieldPath, Finding, ObjectKey, ObjectReport, Segment, text};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    context::Context,
    desired::is_configuration,
    directives::is_exempt_from_restarts,
    plan::{Plan, Step, StepState},
};

fn warning(PendingRestart { workload, changed, .. }: &PendingRestart) -> Finding {
    let cause = format!("{workload} reads {}, which changed, and keeps its old pods", text::list(changed));
    let fix = format!(
        "pass --restart with such a change; if it is already deployed, run: kubectl rollout restart {}",
        workload.as_arguments()
    );
    Finding::new(Code::StaleConfig, cause, fix).on(workload).at(FieldPath::parse("spec.template"))
}

fn resource_of(workload: &WorkloadKind) -> Option<Resource> {
    let custom = || Resource::new(&workload.api_version(), workload.kind, workload.plural, true);
    if workload.is_built_in() { Resource::built_in(&workload.group_kind()) } else { Some(custom()) }
}

/// A custom kind is looked for only where the cluster has it.
async fn served_resource(session: &Session, workload: &WorkloadKind) -> Option<Resource> {
    let resource = resource_of(workload)?;
    if workload.is_built_in() {
        return Some(resource);
    }
    let served = session.cluster.resources(&resource.api_version).await.ok()?;
    served.iter().any(|own| own.kind == resource.kind).then_some(resource)
}

fn template_of(workload: &Value) -> String {
    Hasher::of(&workload["spec"]["template"])
}

pub(crate) fn gets_new_pods(step: &Step) -> bool {
    step.rolls || step.action() == Some(Action::Created)
}

/// Whether the change to `config` touches one of `keys`, or with none given, any key.
fn touches<'a>(config: &Step, keys: impl Iterator<Item = &'a str>) -> bool {
    let keys: Vec<_> = keys.collect();
    config.changes.iter().any(|change| match FieldPath::parse(&change.path).0.as_slice() {
        [Segment::Key(map), rest @ ..] if map == "data" || map == "binaryData" => match rest {
            [Segment::Key(key)] if !keys.is_empty() => keys.contains(&key.as_str()),
            _ => true,
        },
        _ => false,
    })
}

/// The readers in the deploy and beside it. Those that cannot be listed are known only if the deploy has them.
pub(crate) async fn pending_restarts(session: &Session, plan: &Plan) -> Vec<PendingRestart> {
    let is_config = |step: &&Step| is_configuration(step.key()) && touches(step, [].into_iter());
    let configs: Vec<_> = plan.steps.iter().filter(is_config).collect();
    let namespaces: BTreeSet<_> = configs.iter().map(|config| config.key().namespace.as_str()).collect();
    let planned: std::collections::HashMap<_, _> = plan.steps.iter().map(|step| (step.key(), step)).collect();
    let reader = |workload: &Value| {
        let key = ObjectKey::of(workload)?;
        let is_fresh = planned.get(&key).is_some_and(|step| gets_new_pods(step));
        let is_exempt = is_exempt_from_restarts(planned.get(&key).map_or(workload, |step| step.object.body()));
        let spec = (!is_fresh && !is_exempt && pods_wanted(&key, workload) > 0).then(|| pod_spec(&key, workload))??;
        let references = references(&spec);
        let is_read = |config: &&&Step| {
            references.iter().any(|found| found.key(&key.namespace) == *config.key() && touches(config, found.keys()))
        };
        let changed: Vec<_> = configs.iter().filter(is_read).map(|config| config.key().clone()).collect();
        (!changed.is_empty()).then(|| PendingRestart {
            release: crate::owner::release_of(workload),
            changed,
            reads: references.iter().map(|found| found.key(&key.namespace)).filter(is_configuration).collect(),
            template: template_of(workload),
            restart: false,
            workload: key,
        })
    };
    let read = async |(resource, namespace): (&Resource, &str)| {
        let mut found = Vec::new();
        let take = |page: Vec<ashore_cluster::RawObject>| {
            found.extend(page.iter().filter_map(|raw| reader(&resource.parse(raw).ok()?)))
        };
        if session.cluster.each_page(Request::list(resource, &Selection::namespace(namespace)), take).await.is_err() {
            let own =
                plan.steps.iter().filter(|step| step.key().kind == resource.kind && step.key().namespace == namespace);
            return own.filter_map(|step| reader(&step.live()?)).collect();
        }
        found
    };
    // Each kind goes by itself, so that the built-in ones do not wait for the discovery of a custom one.
    let read_kind = async |workload: &WorkloadKind| {
        let Some(resource) = served_resource(session, workload).await else { return Vec::new() };
        join_all(namespaces.iter().map(|namespace| read((&resource, *namespace)))).await.concat()
    };
    let kinds = WorkloadKind::all().filter(|workload| workload.restart.is_some() && !configs.is_empty());
    join_all(kinds.map(read_kind)).await.concat()
}

impl Context<'_> {
    /// Rolls each workload that is still stale, or warns of it. Returns those beside `plan` that now have to be waited for.
    pub async fn restart_stale(
        &self,
        pending: &[PendingRestart],
        plan: &mut Plan,
    ) -> Result<Vec<(Target, Resource)>, Failure> {
        let (Session { cluster, reporter, stop, .. }, is_preview) = (&self.session, self.engine.is_preview);
        let still_stale = async |restart: &PendingRestart| {
            let resource = resource_of(WorkloadKind::of(&restart.workload.kind)?)?;
            let has_rolled = match plan.step(&restart.workload) {
                Some(step) if gets_new_pods(step) => true,
                _ if is_preview => false,
                // One that cannot be read is given the benefit of no doubt.
                _ => cluster
                    .get::<Value>(&resource, &restart.workload)
                    .await
                    .is_ok_and(|live| live.is_none_or(|live| template_of(&live) != restart.template)),
            };
            (!has_rolled).then_some(resource)
        };
        let pending_restarts = stop.or(async { Ok(join_all(pending.iter().map(still_stale)).await) }).await?;
        let mut others = Vec::new();
        for (restart, resource) in
            pending.iter().zip(pending_restarts).filter_map(|(restart, resource)| Some((restart, resource?)))
        {
            let key = &restart.workload;
            if !restart.restart {
                reporter.found([plan.locate(warning(restart))]);
                plan.steps.iter_mut().filter(|step| step.key() == key).for_each(|step| step.has_new_config = true);
                continue;
            }
            let mut report =
                plan.step(key).map_or_else(|| ObjectReport::new(key, &resource.api_version), Step::preview);
            let answer = if is_preview { None } else { Some(self.restart(key, &resource).await?) };
            let own =
                plan.steps.iter_mut().find(|step| step.key() == key && matches!(step.state, StepState::Landed(..)));
            match (own, answer) {
                (Some(step), Some(answer)) => {
                    step.land(Action::Updated, &answer, &self.session.rules);
                    (step.is_told, report) = (true, step.report());
                }
                (_, answer) => {
                    let written = answer.map(|answer| Written::of(key, &answer));
                    others.push((Target { written, ..Target::new(key.clone(), &resource.api_version) }, resource));
                }
            }
            reporter.emit(Event::Acted(ObjectReport { action: Some(Action::Updated), restarts: true, ..report }));
        }
        Ok(others)
    }

    async fn restart(&self, key: &ObjectKey, resource: &Resource) -> Result<Value, Failure> {
        self.engine.may_write()?;
        let cluster = &self.session.cluster;
        // Under its own manager the annotation outlives later applies, which would otherwise remove it and roll again.
        let patch = match WorkloadKind::of(&key.kind).and_then(|workload| workload.restart) {
            Some(Restart::RestartAt) => json!({"spec": {"restartAt": format!("{:.0}", cluster.now())}}),
            _ => {
                json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": cluster.now()}}}}})
            }
        };
        let request = Request::patch(resource.path(key), Patch::Merge, &patch).query("fieldManager", "ashore-restart");
        let answer = cluster.send(&request).await.and_then(|reply| reply.json());
        answer.map_err(|error| error.failure(&format!("restart {key}")))
    }
}
