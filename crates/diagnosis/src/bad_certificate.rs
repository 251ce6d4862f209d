//! A certificate that a log says was not accepted, and the Secret that holds it.

use ashore_health::{model::Json, references, rules::quote};
use ashore_report::{Code, FieldPath, Finding, ObjectKey};
use ashore_syntax::{Address, log::Topic, says};

use super::{
    Case,
    calls::{self, Call, mentions},
    entry::certificate,
    graph::Link,
    path,
    peers::{Peer, World},
};

/// What a complaint about the names in a certificate has in it.
const MISMATCH: &[&str] = &["valid for", "mismatch", "match", "altname", "alternative"];

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let complaints = peer.each_container(case.world.view, |container| {
        Some((container.spec.name.clone(), calls::complaint(&container, Topic::Certificate)?.line.to_owned()))
    });
    for (container, line) in complaints.into_iter().flatten() {
        let Some(finding) = explain(&case.world, peer, &line) else { continue };
        let cause = case.report(finding.quoting([format!("{} {}", peer.key, quote(&line))]), &[&peer.key]);
        let link = Link::new(&peer.key, "fails to set up TLS", cause);
        case.graph.link(Link { container: Some(container), line: Some(quote(&line)), ..link });
    }
}

fn explain<'a>(world: &World<'a>, peer: &Peer<'a>, line: &str) -> Option<Finding> {
    let mut called: Vec<_> = Address::all_in(line).into_iter().map(Call::asked).collect();
    let is_unnamed = called.is_empty();
    let configured = calls::configured(world, peer).into_iter();
    called.extend(configured.filter(|call| is_unnamed || mentions(line, &call.address.host)));
    let served = called.iter().flat_map(|call| {
        let callees = path::callees(world, peer, call).into_iter();
        callees
            .flat_map(|callee| certificates(world, &callee).into_iter().map(move |secret| (callee.key.clone(), secret)))
            .map(|(user, secret)| (user, secret, Some(call.address.host.as_str())))
            .collect::<Vec<_>>()
    });
    let own = certificates(world, peer).into_iter().map(|secret| (peer.key.clone(), secret, None));
    let all: Vec<_> = served.chain(own).collect();
    let faulty = all.iter().find_map(|(user, secret, host)| {
        let hosts = Vec::from_iter(host.filter(|_| says(line, MISMATCH)));
        let finding = certificate::check(world.view, user, secret, &hosts).filter(Finding::is_error)?;
        Some(finding.on(secret))
    });
    faulty.or_else(|| {
        all.iter()
            .filter(|(.., host)| host.is_some())
            .find_map(|(user, secret, _)| untrusted(world, peer, user, secret))
    })
}

/// The Secrets of `peer` that hold a certificate with its key.
fn certificates(world: &World, peer: &Peer) -> Vec<ObjectKey> {
    let has_one = |key: &ObjectKey| {
        let secret = world.view.object(key).found();
        secret.is_some_and(|secret| secret["certificate"].is_object() && secret["data"]["tls.key"].is_string())
    };
    let secrets = references(&peer.spec).into_iter().filter(|source| source.kind == "Secret");
    secrets.map(|source| source.key(peer.namespace())).filter(has_one).collect()
}

/// Nothing is wrong with the certificate itself, which leaves who signed it.
fn untrusted(world: &World, caller: &Peer, user: &ObjectKey, secret: &ObjectKey) -> Option<Finding> {
    let object = world.view.object(secret).found()?;
    let cause = format!("{} does not accept the certificate of {user}, in {secret}", caller.key);
    let fix = format!("give {} the CA that signed it, and restart whichever still has an old one", caller.key);
    let finding = Finding::new(Code::BadCertificate, cause, fix).on(secret).at(FieldPath::parse("data").key("tls.crt"));
    let names = ashore_report::text::list(object["certificate"]["names"].items().iter().map(Json::text));
    Some(finding.quoting([format!("it is within its dates, and is for {names}")]).likely())
}
