use std::collections::BTreeMap;

use ashore_report::{Finding, text};

use super::{CONTAINER_RULES, LAST_RULES, POD_RULES, PodCase, Workload, permanent};
use crate::{assessment::Diagnosis, classify, model::Pod};

/// How many pods of one sort are looked into, and named. Each costs a read of its log.
const PODS_SHOWN: usize = 3;

/// One diagnosis for each cause among `pods`, with the evidence of the first pod that has it.
pub(crate) fn diagnose_pods<'a>(workload: &'a Workload<'a>, pods: &[&'a Pod]) -> Vec<Diagnosis> {
    let mut sorts: BTreeMap<String, Vec<&Pod>> = BTreeMap::new();
    for pod in pods.iter().filter(|pod| !pod.is_ready() || pod.restarts() > 0 || pod.disruption().is_some()) {
        sorts.entry(sort_of(pod)).or_default().push(pod);
    }
    let mut causes: Vec<(Diagnosis, String)> = Vec::new();
    for alike in sorts.values() {
        for (position, pod) in alike.iter().take(PODS_SHOWN).enumerate() {
            let stands_for = if position == 0 { alike.get(PODS_SHOWN..).unwrap_or_default() } else { &[] };
            for (mut diagnosis, state) in diagnose(&PodCase { workload, view: workload.view, pod }) {
                diagnosis.pods = [pod].into_iter().chain(stands_for).map(|pod| pod.metadata.name.clone()).collect();
                match causes.iter_mut().find(|(known, _)| is_same_cause(&known.finding, &diagnosis.finding)) {
                    Some((known, _)) => merge(known, diagnosis),
                    None => causes.push((diagnosis, state)),
                }
            }
        }
    }
    let headed = |(mut diagnosis, state): (Diagnosis, String)| {
        diagnosis.pods.sort();
        diagnosis.pods.dedup();
        let noun = format!("{}{}", workload.view.terms().instance, if diagnosis.pods.len() == 1 { "" } else { "s" });
        diagnosis
            .finding
            .evidence
            .insert(0, format!("{noun} {}{state}", text::list_at_most(PODS_SHOWN, &diagnosis.pods)));
        diagnosis
    };
    causes.into_iter().map(headed).collect()
}

/// Pods in the same state very likely have the same cause.
fn sort_of(pod: &Pod) -> String {
    let container = |status: &crate::model::ContainerStatus| {
        let waiting = status.waiting_reason().replace("ImagePullBackOff", "ErrImagePull");
        format!("{waiting} {} {:?}", status.ready, status.last_exit().map(|exit| (exit.code, &exit.reason)))
    };
    let scheduled = pod.condition("PodScheduled").map(|scheduled| &scheduled.message);
    format!("{} {scheduled:?} {:?}", pod.status.reason, pod.statuses().map(container).collect::<Vec<_>>())
}

/// Each cause in one pod, with the state to head its evidence.
fn diagnose(case: &PodCase) -> Vec<(Diagnosis, String)> {
    let created = case.pod.metadata.creation_timestamp;
    let of_the_pod = |rules: &[fn(&PodCase) -> Option<Finding>]| {
        let finding = rules.iter().find_map(|rule| rule(case))?;
        let container = finding.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
        let is_permanent = permanent::is_permanent_for_pod(finding.code, case.pod);
        let diagnosis = Diagnosis { permanent_since: created.filter(|_| is_permanent), ..finding.into() };
        Some(vec![(diagnosis, state_of(case, &container, &classify(case.pod, case.view.now).reason))])
    };
    if let Some(found) = of_the_pod(POD_RULES) {
        return found;
    }
    let of_containers = case.containers().filter_map(|container| {
        let finding = CONTAINER_RULES.iter().find_map(|rule| rule(&container))?;
        let status = container.status;
        let state = match (&status.state.waiting, &status.state.terminated) {
            (Some(waiting), _) => &waiting.reason,
            (_, Some(exit)) => &exit.reason,
            _ => "running again",
        };
        let starts = container.bad_exit().map(|_| status.restart_count + 1);
        let is_permanent = permanent::is_permanent_for_container(finding.code, &container);
        let permanent_since = created.filter(|_| is_permanent);
        let diagnosis = Diagnosis { retrying: status.is_running(), starts, permanent_since, ..finding.into() };
        Some((diagnosis, state_of(case, &format!(", {}", container.title()), state)))
    });
    let found: Vec<_> = of_containers.collect();
    if found.is_empty() && !case.pod.is_ready() && case.pod.is_active() {
        of_the_pod(LAST_RULES).unwrap_or_default()
    } else {
        found
    }
}

/// A Compose container stands alone, and has the engine's own word for its state.
fn state_of(case: &PodCase, container: &str, state: &str) -> String {
    if case.view.is_of_compose() { format!(": {}", case.pod.status.message) } else { format!("{container}: {state}") }
}

fn is_same_cause(one: &Finding, other: &Finding) -> bool {
    one.is_same_as(other) || (one.code, &one.cause) == (other.code, &other.cause)
}

fn merge(known: &mut Diagnosis, other: Diagnosis) {
    known.pods.extend(other.pods);
    known.retrying &= other.retrying;
    known.permanent_since = known.permanent_since.min(other.permanent_since);
    known.starts = known.starts.max(other.starts);
}
