//! What waits for something that another object should have made.

use ashore_health::{
    Evidence, Missing, Producers, is_custom,
    model::{Json, Meta, kind},
    rules::claim::claims,
};
use ashore_report::{Certainty, Code, ObjectKey};

use ashore_syntax::{log::Topic, says};

use super::{
    Case,
    calls::mentions,
    graph::{Cause, Link},
    peers::Peer,
};

const MIGRATIONS: &[&str] = &["migrat", "schema", "flyway", "liquibase", "alembic", "db", "init", "setup", "upgrade"];

/// A custom resource is not ready while the workloads that it owns are not.
pub(super) fn of_a_resource(case: &mut Case, key: &ObjectKey) {
    if !is_custom(&key.kind) || key.namespace.is_empty() || !case.has_symptoms(key, None) {
        return;
    }
    for peer in case.world.peers(&key.namespace).iter() {
        let metadata: Meta = match peer.sample.filter(|_| peer.object.is_null()) {
            Some(pod) => pod.metadata.clone(),
            None => peer.object["metadata"].typed(),
        };
        if metadata.controller().is_some_and(|owner| owner.key(&key.namespace) == *key) {
            let link = Link::new(key, "owns it", case.consult(&peer.key));
            case.graph.link(link);
        }
    }
}

pub(super) fn of_a_workload<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let missing = case.graph.findings_of(&peer.key).filter(|finding| finding.code == Code::MissingSecret);
    let names: Vec<_> = missing.filter_map(|finding| finding.field.get(peer.object)?.as_str()).collect();
    for name in names {
        of_a_secret(case, &peer.key, name, &[Code::MissingSecret]);
    }
    for (name, _) in claims(&peer.spec) {
        let claim = kind::core("PersistentVolumeClaim").named(peer.namespace(), name);
        if case.graph.findings_of(&peer.key).any(|finding| finding.code == Code::VolumeUnbound) {
            let link = Link::new(&peer.key, format!("mounts {claim}"), Cause::Object(claim));
            case.graph.link(Link { explains: &[Code::VolumeUnbound], ..link });
        }
    }
    if case.has_symptoms(&peer.key, None) {
        of_a_job(case, peer);
    }
}

/// Links `user`, which lacks a Secret, to the resource or the Job that is meant to make it.
pub(super) fn of_a_secret(case: &mut Case, user: &ObjectKey, name: &str, explains: &'static [Code]) {
    let secret = kind::core("Secret").named(&user.namespace, name);
    for producer in Producers::with_secret_operators(case.world.view, &user.namespace).of(Missing::Object(&secret)) {
        // A resource that only names the Secret may be a reader, and failing for the same reason.
        let is_declared = producer.evidence == Evidence::Declared;
        if is_declared || producer.key.is("batch", "Job") {
            let link = Link::new(user, format!("reads its Secret {name}"), case.consult(producer.key));
            let certainty = if is_declared { link.certainty } else { Certainty::Likely };
            case.graph.link(Link { explains, certainty, ..link });
        }
    }
}

/// A container that names a Job, in its command or in its last words, is taken to wait for it.
/// So is one that misses a table, where the Job is a migration.
fn of_a_job<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let peers = case.world.peers(peer.namespace());
    for job in peers.iter().filter(|job| job.key.is("batch", "Job") && job.key != peer.key) {
        let waiting = peer.each_container(case.world.view, |container| {
            let texts = [container.spec.command_line()]
                .into_iter()
                .chain(container.log().excerpt().into_iter().map(str::to_owned));
            let names_it = texts.into_iter().any(|text| mentions(&text.replace('/', " "), &job.key.name));
            let misses_a_table = container.log().remarks().iter().any(|remark| remark.topic == Topic::Schema);
            (names_it || (misses_a_table && says(&job.key.name, MIGRATIONS))).then(|| container.spec.name.clone())
        });
        for container in waiting.into_iter().flatten() {
            if case.has_symptoms(&peer.key, Some(&container)) {
                let link = Link::new(&peer.key, format!("waits for {}", job.key), case.consult(&job.key));
                case.graph.link(Link { container: Some(container), certainty: Certainty::Likely, ..link });
            }
        }
    }
}
