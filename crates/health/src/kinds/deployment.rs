use ashore_report::{Code, Ends, FieldPath, Finding, Health, ObjectKey};
use serde_json::Value;

use super::{Subject, rollout::Rollout};
use crate::{
    Assessment, Depth, Scope,
    assessment::Diagnosis,
    model::{Conditions, Json, Meta, Pod, kind},
};

const HASH: &str = "pod-template-hash";

pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, .. } = subject;
    let desired = subject.replicas();
    let updated = subject.status("updatedReplicas");
    let available = subject.status("availableReplicas");
    let paused = object["spec"]["paused"] == true;

    let sets = replica_sets(subject);
    let current_set = sets.iter().flatten().find(|(_, set)| has_template(set, &object["spec"]["template"]));
    let current_name = match &sets {
        Some(_) => current_set.map(|(key, _)| key.name.clone()),
        None => named_in_condition(object),
    };
    let pods = match &sets {
        Some(sets) => sets
            .iter()
            .map(|(key, set)| view.pods_of(key, set.uid()))
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat()),
        None => pods_by_name(subject),
    };
    let is_current =
        |pod: &&Pod| pod.metadata.controller().is_some_and(|owner| Some(&owner.name) == current_name.as_ref());
    let rollout = Rollout {
        desired,
        expected: if paused { 0 } else { desired },
        complete: paused || (updated == desired && subject.status("replicas") == desired && available >= desired),
        available,
        rest: if paused { Some("paused".into()) } else { (desired == 0).then(|| "scaled to zero".into()) },
        pods: pods.map(|pods| pods.into_iter().partition(is_current)),
        departed: current_set.map(|(key, set)| view.departed_pods_of(key, set.uid())).unwrap_or_default(),
        creator: if sets.is_some() { current_set.map(|(_, set)| *set) } else { Some(object) },
    };
    let previous = || {
        let serving = sets.iter().flatten().filter(|(key, set)| {
            Some(&key.name) != current_name.as_ref() && set["status"]["readyReplicas"].count() > 0
        });
        serving.max_by_key(|(_, set)| set["status"]["readyReplicas"].count()).map(|(_, set)| &set["spec"]["template"])
    };
    let mut assessment = rollout.assess(subject, previous);
    if !rollout.complete && is_past_deadline(subject, current_name.as_deref()) {
        if subject.depth == Depth::Causes {
            assessment = rollout.assess(Subject { depth: Depth::Everything, ..subject }, previous);
        }
        give_up(subject, &mut assessment);
    }
    assessment
}

fn replica_sets<'a>(subject: Subject<'a>) -> Option<Vec<(&'a ObjectKey, &'a Value)>> {
    let Subject { view, object, .. } = subject;
    let sets = view.children(subject.key()).filter_map(|key| Some((key, view.snapshot.objects.get(key)?)));
    let owned =
        |set: &Value| set["metadata"].typed::<Meta>().controller().is_some_and(|owner| owner.uid == object.uid());
    view.covers(Scope::all(kind::apps("ReplicaSet"), &subject.key().namespace))
        .then(|| sets.filter(|(_, set)| owned(set)).collect())
}

/// The controller's own test: the same template but for the hash label.
fn has_template(set: &Value, template: &Value) -> bool {
    let own = &set["spec"]["template"];
    let labels = |template: &'_ Value| {
        let labels = template["metadata"]["labels"].as_object().into_iter().flatten();
        labels.filter(|(key, _)| *key != HASH).map(|(key, value)| (key.clone(), value.clone())).collect::<Vec<_>>()
    };
    let rest = |template: &'_ Value| {
        let fields = template["metadata"].as_object().into_iter().flatten();
        fields
            .filter(|(key, value)| *key != "labels" && !value.is_null())
            .map(|(_, value)| value.clone())
            .collect::<Vec<_>>()
    };
    own["spec"] == template["spec"] && labels(own) == labels(template) && rest(own) == rest(template)
}

/// Where ReplicaSets cannot be read, the Progressing condition still names the current one, in quotes.
fn named_in_condition(deployment: &Value) -> Option<String> {
    let message = deployment.condition("Progressing")?.message;
    let name = message.split('"').nth(1).filter(|name| *name != deployment.name())?;
    Some(name.into())
}

fn pods_by_name<'a>(subject: Subject<'a>) -> Option<Vec<&'a Pod>> {
    let belongs = |pod: &&Pod| {
        let set = format!("{}-{}", subject.key().name, pod.metadata.label(HASH));
        pod.metadata.controller().is_some_and(|owner| owner.name == set)
    };
    Some(subject.view.pods(&subject.key().namespace)?.into_iter().filter(belongs).collect())
}

/// A deadline that an earlier revision missed does not count.
fn is_past_deadline(subject: Subject, current_set: Option<&str>) -> bool {
    let missed =
        subject.object.condition("Progressing").is_some_and(|found| found.reason == "ProgressDeadlineExceeded");
    missed && subject.is_observed() && named_in_condition(subject.object).as_deref() == current_set
}

/// The deadline ends the deploy. A definite cause keeps its own code; one that is only slowness is told as part of this.
fn give_up(subject: Subject, assessment: &mut Assessment) {
    assessment.health = Health::Unhealthy;
    assessment.reason.get_or_insert_with(|| "ProgressDeadlineExceeded".into());
    let quote = subject.object.condition("Progressing").map(|condition| condition.to_string());
    let deploying = subject.target.written.is_some() || subject.depth == Depth::Causes;
    let mut causes = assessment.diagnoses.iter_mut().map(|diagnosis| &mut diagnosis.finding);
    if let Some(definite) = causes.find(|finding| !deploying || finding.ends <= Ends::AfterGrace) {
        definite.evidence.extend(quote);
        return;
    }
    let seconds = subject.object["spec"]["progressDeadlineSeconds"].count();
    let cause = format!("{} made no progress in its deadline of {seconds} seconds", subject.key());
    let raise = "if it needs more time, raise progressDeadlineSeconds";
    let finding = match assessment.diagnoses.drain(..).next().map(|diagnosis| diagnosis.finding) {
        Some(why) => {
            let (cause, fix) = (format!("{cause}: {}", why.cause), format!("{}; {raise}", why.fix));
            Finding { code: Code::ProgressDeadline, ends: Ends::AtOnce, cause, fix, ..why }
        }
        None => Finding::new(Code::ProgressDeadline, cause, raise),
    };
    let finding = finding.at(FieldPath::parse("spec.progressDeadlineSeconds")).quoting(quote);
    let reported = subject.object.condition("Progressing").and_then(|condition| condition.since);
    assessment.diagnoses.push(Diagnosis { reported, ..finding.into() });
}
