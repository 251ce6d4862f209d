//! Whom a container may call, where its address is in a Secret and its log names nobody.

use ashore_health::{model::kind, references};
use ashore_syntax::Address;

use super::{
    calls::Call,
    path::{self, BreakKind, Reach},
    peers::{Peer, World},
};

/// The calls to Services beside it that would break. One that is out of order by itself needs no tie to the caller,
/// and any other does: a Secret that is named after it, or that its pods read too.
pub(super) fn of<'a>(world: &World<'a>, peer: &Peer<'a>, container: &str) -> Vec<Call> {
    let secrets = secrets_of(peer);
    if secrets.is_empty() {
        return Vec::new();
    }
    let guess = |(key, service): (&ashore_report::ObjectKey, &serde_json::Value)| {
        let behind = world.behind(service);
        let call =
            Call { container: Some(container.into()), is_asked: false, ..Call::asked(Address::new(&key.name, None)) };
        let is_tied = secrets.iter().any(|name| format!("-{name}-").contains(&format!("-{}-", key.name)))
            || behind.iter().any(|callee| secrets_of(callee).iter().any(|name| secrets.contains(name)));
        let would_break = match path::follow(world, peer, &call, false) {
            Reach::Down(..) | Reach::Broken(BreakKind::JustParked, _) => true,
            Reach::Broken(..) => is_tied,
            _ => false,
        };
        (would_break && behind.iter().all(|callee| callee.key != peer.key)).then_some(call)
    };
    world.view.held(kind::core("Service"), peer.namespace()).into_iter().filter_map(guess).collect()
}

fn secrets_of<'p>(peer: &'p Peer) -> Vec<&'p str> {
    references(&peer.spec).iter().filter(|source| source.kind == "Secret").map(|source| source.name).collect()
}
