use ashore_report::Health;

use super::Subject;
use crate::{
    Assessment, Depth,
    model::{Json, since},
    rules::claim,
};

pub(super) fn assess(subject: Subject) -> Assessment {
    let Subject { view, object, depth, .. } = subject;
    let phase = object["status"]["phase"].text();
    if phase == "Bound" {
        return Assessment::done(Health::Healthy, "bound");
    }
    if claim::waits_for_consumer(view, object) {
        let note = format!("{} is at rest: it waits for its first consumer", subject.key());
        return Assessment { note: Some(note), ..Assessment::done(Health::Neutral, "waits for its first consumer") };
    }
    let stale = since(object["metadata"]["creationTimestamp"].time(), view.now).as_secs() >= 300;
    let health = match phase {
        "Lost" => Health::Unhealthy,
        _ if stale => Health::Degraded,
        _ => Health::Progressing,
    };
    let finding = (depth > Depth::Health).then(|| claim::unbound(view, object, depth == Depth::Everything));
    Assessment::underway(health, "not bound").because(phase).finding(finding.flatten())
}
