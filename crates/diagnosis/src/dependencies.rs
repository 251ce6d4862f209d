//! The services that a Compose service has under `depends_on`.

use ashore_health::model::Json;
use ashore_report::{Certainty, ObjectKey};

use super::{
    Case,
    graph::{Cause, Link},
    peers::Peer,
};

pub(super) fn of(peer: &Peer) -> impl Iterator<Item = ObjectKey> {
    peer.object["spec"]["dependsOn"].items().iter().map(|name| peer.key.kind.named(peer.namespace(), name.text()))
}

/// One that fails with no fault of its own in its log may do so for what it needs.
pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let is_in_trouble = case.has_symptoms(&peer.key, None) || (peer.pods.is_empty() && !peer.is_parked());
    if of(peer).next().is_none()
        || !is_in_trouble
        || peer.each_container(case.world.view, |container| container.log().blames_itself()).contains(&true)
    {
        return;
    }
    for needed in of(peer) {
        case.consult(&needed);
        let link = Link::new(&peer.key, format!("depends on {}", needed.name), Cause::Failing(needed));
        let explains = if peer.pods.is_empty() { &[ashore_report::Code::NotFound] } else { link.explains };
        case.graph.link(Link { certainty: Certainty::Likely, explains, ..link });
    }
}
