//! Workloads that read a ConfigMap or Secret which changed, and that keep their old pods.

use std::collections::BTreeSet;

use ashore_cluster::{Patch, Request, Resource, Selection};
use ashore_health::{Target, Written, model::kind, pod_spec, pods_wanted, references};
use ashore_observe::Session;
use ashore_report::{Action, Code, Event, Failure, FieldPath, Finding, ObjectKey, ObjectReport, Segment, text};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    desired::is_configuration,
    plan::{Plan, State, Step},
    run::Run,
};

pub(crate) struct Reader {
    pub key: ObjectKey,
    resource: Resource,
    configs: Vec<ObjectKey>,
}

impl Reader {
    pub fn finding(&self) -> Finding {
        let cause = format!("{} reads {}, which changed, and keeps its old pods", self.key, text::list(&self.configs));
        let fix = format!(
            "pass --restart with such a change; after the fact: kubectl rollout restart {}",
            self.key.as_arguments()
        );
        Finding::new(Code::StaleConfig, cause, fix).on(&self.key).at(FieldPath::parse("spec.template"))
    }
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
pub(crate) async fn readers(session: &Session, plan: &Plan) -> Vec<Reader> {
    let is_config = |step: &&Step| is_configuration(step.key()) && touches(step, [].into_iter());
    let configs: Vec<_> = plan.steps.iter().filter(is_config).collect();
    let namespaces: BTreeSet<_> = configs.iter().map(|config| config.key().namespace.as_str()).collect();
    let resources: Vec<_> = ["Deployment", "StatefulSet", "DaemonSet"]
        .iter()
        .filter_map(|name| Resource::built_in(&kind::apps(name)))
        .collect();
    let planned: std::collections::HashMap<_, _> = plan.steps.iter().map(|step| (step.key(), step)).collect();
    let reader = |resource: &Resource, workload: &Value| {
        let key = ObjectKey::of(workload)?;
        let is_fresh = planned.get(&key).is_some_and(|step| step.rolls || step.action() == Some(Action::Created));
        let spec = (!is_fresh && pods_wanted(&key, workload) > 0).then(|| pod_spec(&key, workload))??;
        let references = references(&spec);
        let is_read = |config: &&&Step| {
            references.iter().any(|found| found.key(&key.namespace) == *config.key() && touches(config, found.keys()))
        };
        let configs: Vec<_> = configs.iter().filter(is_read).map(|config| config.key().clone()).collect();
        (!configs.is_empty()).then(|| Reader { key, resource: resource.clone(), configs })
    };
    let read = async |(resource, namespace): (&Resource, &str)| {
        let mut found = Vec::new();
        let take = |page: Vec<ashore_cluster::RawObject>| {
            found.extend(page.iter().filter_map(|raw| reader(resource, &resource.parse(raw).ok()?)))
        };
        if session.cluster.each_page(Request::list(resource, &Selection::namespace(namespace)), take).await.is_err() {
            let own =
                plan.steps.iter().filter(|step| step.key().kind == resource.kind && step.key().namespace == namespace);
            return own.filter_map(|step| reader(resource, step.object.body())).collect();
        }
        found
    };
    let lists = resources.iter().flat_map(|resource| namespaces.iter().map(move |namespace| (resource, *namespace)));
    join_all(lists.map(read)).await.into_iter().flatten().collect()
}

/// Warns of each stale reader, or with `--restart` rolls it. Returns those outside the deploy that now have to be waited for.
pub(crate) async fn warn_or_restart(run: &Run<'_>, plan: &mut Plan) -> Result<Vec<(Target, Resource)>, Failure> {
    let Session { cluster, reporter, rules, .. } = run.session;
    let mut others = Vec::new();
    for reader in readers(run.session, plan).await {
        if !run.options.restart {
            reporter.found([plan.locate(reader.finding())]);
            plan.steps.iter_mut().filter(|step| *step.key() == reader.key).for_each(|step| step.has_new_config = true);
            continue;
        }
        run.may_write()?;
        // Under its own manager the annotation outlives later applies, which would otherwise remove it and roll again.
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": cluster.now()}}}}});
        let request = Request::patch(reader.resource.path(&reader.key), Patch::Merge, &patch)
            .query("fieldManager", "ashore-restart");
        let answer = cluster.send(&request).await.and_then(|reply| reply.json::<Value>());
        let answer = answer.map_err(|error| error.failure(&format!("restart {}", reader.key)))?;
        let mut report = ObjectReport::new(&reader.key, &reader.resource.api_version);
        match plan.steps.iter_mut().find(|step| *step.key() == reader.key && matches!(step.state, State::Landed(..))) {
            Some(step) => {
                step.land(Action::Updated, &answer, rules);
                report = step.report();
            }
            None => {
                let target = Target {
                    written: Some(Written::of(&reader.key, &answer)),
                    ..Target::new(reader.key, &reader.resource.api_version)
                };
                others.push((target, reader.resource));
            }
        }
        reporter.emit(Event::Acted(ObjectReport { action: Some(Action::Updated), restarts: true, ..report }));
    }
    Ok(others)
}
