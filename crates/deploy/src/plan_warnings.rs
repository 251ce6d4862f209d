//! What would go wrong after a successful apply.

use std::{collections::BTreeSet, time::Duration};

use ashore_health::{
    Resize,
    gitops::AppKind,
    kinds::service::matches,
    model::{Json, Labels},
    pod_spec, pods_wanted, quota_warnings, template_path, unread_fields,
};
use ashore_observe::{Mode, Observer, Session};
use ashore_report::{Action, Failure, Finding, ObjectKey, Severity, text};
use ashore_serving::PRE_STOP_ADVICE;
use ashore_syntax::is_a_stores_port;
use serde_json::Value;

use crate::{
    plan::{Plan, Step},
    prune::addresses,
};

/// Warnings by the rules of a failed deploy, with the deploy's objects counted as present and those it prunes as gone.
/// Only a preview follows calls and looks for what would be stuck, since that costs reads which a deploy can do without.
pub async fn warnings(
    session: &Session,
    plan: &Plan,
    beside: &[&Plan],
    going: &[ObjectKey],
    is_preview: bool,
) -> Result<Vec<Finding>, Failure> {
    let is_changed = |step: &Step| step.action().is_some_and(Action::is_change);
    let runs_pods = |step: &&Step| {
        pods_wanted(step.key(), step.object.body()) > 0 && (is_changed(step) || !step.key().is("batch", "Job"))
    };
    let moves_pods = plan.steps.iter().any(|step| is_changed(step) && template_path(&step.key().kind).is_some());
    let may_dangle = |step: &&Step| {
        template_path(&step.key().kind).is_none() && (is_changed(step) || moves_pods) && can_dangle(step)
    };
    let is_meant = |step: &&Step| step.action() != Some(Action::Skipped);
    let examined: Vec<_> =
        plan.steps.iter().filter(is_meant).filter(|step| runs_pods(step) || may_dangle(step)).collect();
    let touched = plan.steps.iter().filter(|step| is_changed(step)).map(Step::key).chain(going);
    let touched: BTreeSet<_> = touched.filter(|_| is_preview).cloned().collect();
    if examined.is_empty() && touched.is_empty() {
        return Ok(Vec::new());
    }
    let mut observer = Observer::new(session, Mode::Once);
    for step in beside.iter().flat_map(|other| &other.steps).chain(&plan.steps).filter(is_meant) {
        // All that such an app makes is in the plan, so it is no reason to expect more.
        let is_expanded = step.object.manager().is_a_controller() && AppKind::of(step.key()).is_some();
        observer.assume(step.key(), (!is_expanded).then(|| as_it_will_be(step)));
    }
    for key in going {
        observer.assume(key, None);
    }
    let resized: Vec<_> = plan
        .steps
        .iter()
        .filter(|step| is_changed(step) && !step.autoscaled)
        .filter(runs_pods)
        .map(|step| (step, step.live()))
        .collect();
    let namespaces: BTreeSet<_> = resized.iter().map(|(step, _)| step.key().namespace.as_str()).collect();
    let evaluation = observer.evaluate(Duration::from_secs(60), |view| {
        let of_quotas = namespaces.iter().flat_map(|namespace| {
            let within = resized.iter().filter(|(step, _)| step.key().namespace == *namespace);
            let workloads: Vec<_> = within
                .map(|(step, live)| Resize { key: step.key(), before: live.as_ref(), after: step.object.body() })
                .collect();
            quota_warnings(view, namespace, &workloads)
        });
        examined
            .iter()
            .flat_map(|step| ashore_health::plan_warnings(view, step.key(), step.object.body()))
            .chain(
                examined
                    .iter()
                    .filter(|step| step.action() != Some(Action::Failed))
                    .flat_map(|step| unread_fields(step.key(), step.object.body())),
            )
            .chain(of_quotas)
            .chain(ashore_diagnosis::plan_warnings(view, &touched))
            .collect::<Vec<_>>()
    });
    let findings = evaluation.await?.into_iter().chain(plan.steps.iter().filter_map(lost_address));
    Ok(findings.map(|finding| plan.locate(finding).with_severity(Severity::Warning)).collect())
}

/// Advice for the workloads whose rollout would drop requests. It is no warning, since their programs may see to that.
pub(crate) fn pre_stop_advice(plan: &Plan) -> Option<String> {
    let services = plan
        .steps
        .iter()
        .filter(|step| step.key().is("", "Service") && step.object.body()["spec"]["clusterIP"] != "None");
    let selectors: Vec<(_, Labels)> =
        services.map(|step| (step.key(), step.object.body()["spec"]["selector"].typed())).collect();
    let stops_at_once = |step: &&Step| {
        let (key, body) = (step.key(), step.object.body());
        let Some(spec) = pod_spec(key, body).filter(|_| body["spec"]["strategy"]["type"] != "Recreate") else {
            return false;
        };
        let labels = body["spec"]["template"]["metadata"]["labels"].typed();
        let is_a_store =
            spec.servers().flat_map(|server| &server.ports).any(|port| is_a_stores_port(port.container_port));
        !is_a_store
            && !spec.servers().any(|server| server.lifecycle["preStop"].is_object())
            && selectors
                .iter()
                .any(|(service, selector)| service.namespace == key.namespace && matches(selector, &labels))
    };
    let rolled =
        plan.steps.iter().filter(|step| step.rolls && step.key().is("apps", "Deployment") && !step.live.is_absent());
    let keys: Vec<_> = rolled
        .filter(|step| pods_wanted(step.key(), step.object.body()) > 0)
        .filter(stops_at_once)
        .map(Step::key)
        .collect();
    let names = text::list_at_most(3, &keys);
    (!keys.is_empty()).then(|| {
        format!("the rollout of {names} may drop requests, because the pods have no preStop hook; {PRE_STOP_ADVICE}")
    })
}

fn lost_address(step: &Step) -> Option<Finding> {
    match step.action().filter(|_| step.key().is("", "Service"))? {
        Action::Replaced => addresses::lost(step.key(), &step.live()?, "replacing"),
        Action::Updated
            if step.changes.iter().any(|change| ["spec.type", "spec.loadBalancerIP"].contains(&&*change.path)) =>
        {
            addresses::lost_by_update(step.key(), &step.live()?, step.object.body())
        }
        _ => None,
    }
}

fn can_dangle(step: &Step) -> bool {
    step.key().is("", "Service") || (step.key().is("", "PersistentVolumeClaim") && step.live.is_absent())
}

/// An apply leaves the keys that others own, and a quota's use.
fn as_it_will_be(step: &Step) -> Value {
    let body = step.object.body();
    let live = matches!(step.key().kind.parts(), ("", "Secret" | "ConfigMap" | "ResourceQuota"))
        .then(|| step.live())
        .flatten();
    let Some(mut live) = live else { return body.clone() };
    let managed = crate::fields::entries(&live).to_vec();
    crate::diff::overlay(&mut live, body);
    crate::ownership::remove_dropped(&mut live, body, &managed, step.object.manager());
    live
}
