//! An error that a database sent is a fact about that database, and about whoever uses it up.

use std::rc::Rc;

use ashore_health::{
    User,
    model::{Container, Json, Role},
    references,
    rules::quote,
};
use ashore_report::Finding;
use ashore_syntax::log::{ServerError, Topic};

use super::{
    Case,
    calls::{self, Call},
    dependencies,
    graph::{Cause, Link},
    path,
    peers::{Peer, World},
};

/// How many workloads have their logs read to see whether they are a server's clients.
const MOST_ASKED: usize = 30;

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let received = peer.each_container(case.world.view, |container| {
        let name = container.spec.name.clone();
        let heard = case.heard.get(&peer.key).and_then(|heard| heard.errors.last()).map(|(_, line)| *line);
        // An error that it has lived with is not why it fails now.
        let own = |line: &&str| container.log().still_says(line, Default::default());
        let line = heard.filter(own).or(container.log().error()).filter(|line| calls::is_current(&container, line))?;
        let error = ServerError::in_clients_line(line).filter(|_| case.has_symptoms(&peer.key, Some(&name)))?;
        Some((name, quote(line), error))
    });
    for (container, line, error) in received.into_iter().flatten() {
        let Some(server) = server_of(&case.world, peer, &error) else { continue };
        let Some(finding) = finding(&case.world, &server, &error) else { continue };
        case.consult(&server.key);
        let cause = case.graph.add(finding.quoting([format!("{} {line}", peer.key)]), false);
        let link = Link::new(&peer.key, format!("calls {}", server.key), Cause::Finding(cause));
        case.graph.link(Link { container: Some(container), line: Some(line), ..link });
    }
}

/// The one that the error names, or else the only one of its kind that the client calls, or that there is.
pub(super) fn server_of<'a>(world: &World<'a>, client: &Peer<'a>, error: &ServerError) -> Option<Rc<Peer<'a>>> {
    let others = |all: Vec<Rc<Peer<'a>>>| all.into_iter().filter(|own| own.key != client.key).collect::<Vec<_>>();
    if let Some(address) = &error.address {
        let call = Call::to(address.clone());
        return others(path::callees(world, client, &call)).into_iter().next();
    }
    let port = error.usual_port?;
    let calls = calls::configured(world, client);
    let on_its_port: Vec<_> = calls.iter().filter(|call| call.address.port == Some(port)).collect();
    let called =
        |calls: Vec<&Call>| others(calls.into_iter().flat_map(|call| path::callees(world, client, call)).collect());
    let has_the_port = |peer: &Rc<Peer>| peer.ports(world.view).contains(&port.into());
    let mut candidates = called(on_its_port.clone());
    if on_its_port.is_empty() {
        candidates = called(calls.iter().collect()).into_iter().filter(has_the_port).collect();
    }
    // Its address may be in a Secret.
    if on_its_port.is_empty() && candidates.is_empty() {
        candidates =
            others(world.peers(client.namespace()).iter().filter(|peer| has_the_port(peer)).cloned().collect());
    }
    candidates.dedup_by(|one, other| one.key == other.key);
    if candidates.len() == 1 { candidates.pop() } else { None }
}

/// Nothing where the fault may as well be the client's.
pub(super) fn finding<'a>(world: &World<'a>, server: &Peer<'a>, error: &ServerError) -> Option<Finding> {
    let on_its_port = |own: &&Container| error.usual_port.is_some_and(|port| own.declares(port.into()));
    let container = server.spec.containers.iter().find(on_its_port).or(server.spec.containers.first())?;
    let holders = if error.topic == Topic::NoConnections { holders(world, server) } else { Vec::new() };
    let Finding { code, mut cause, mut fix, .. } = error.finding(&server.key.to_string(), &holders)?;
    if error.topic == Topic::DiskFull {
        let storage = server.storage_of(container, None);
        (cause, fix) = (format!("{cause} in {storage}"), format!("make {storage} larger, or free some room"));
    }
    let finding = server.finding(code, &container.path(Role::Regular), cause, fix);
    let setting = error.limit().and_then(|limit| setting(world, server, container, limit));
    Some(Finding { container: Some(container.name.clone()), ..finding.quoting(setting) })
}

/// The server's clients that run. One whose own requests fail is more likely left without, unless there is no other.
fn holders<'a>(world: &World<'a>, server: &Peer<'a>) -> Vec<String> {
    let peers = world.peers(server.namespace());
    let others: Vec<_> = peers.iter().filter(|peer| peer.key != server.key).collect();
    let calls_it = |peer: &Peer<'a>| {
        let reaches = |call: &Call| path::callees(world, peer, call).iter().any(|callee| callee.key == server.key);
        let is_told = || {
            let errors = peer.each_container(world.view, |own| ServerError::in_clients_line(own.log().error()?));
            errors.iter().flatten().filter_map(|error| server_of(world, peer, error)).any(|own| own.key == server.key)
        };
        let needs_it = dependencies::of(peer).any(|needed| needed == server.key);
        needs_it || calls::configured(world, peer).iter().any(reaches) || (others.len() <= MOST_ASKED && is_told())
    };
    let known: Vec<_> = others.iter().filter(|peer| calls_it(peer)).collect();
    // The address may be in a Secret, which its other clients then read too.
    let logins: Vec<_> = known.iter().flat_map(|peer| secrets(peer)).chain(secrets(server)).collect();
    let is_a_client = |peer: &Peer| {
        known.iter().any(|own| own.key == peer.key) || secrets(peer).iter().any(|name| logins.contains(name))
    };
    let running = |peer: &Peer| {
        let seen = peer.active().filter(|pod| pod.is_ready()).count() as u64;
        seen.max(peer.object["status"]["readyReplicas"].count())
    };
    let clients: Vec<_> = others.iter().filter(|peer| is_a_client(peer) && running(peer) > 0).collect();
    let fails_requests = |peer: &Peer<'a>| {
        let failed =
            peer.each_container(world.view, |own| own.log().requests().iter().any(|(_, request)| request.has_failed()));
        failed.contains(&true)
    };
    let unharmed: Vec<_> = clients.iter().copied().take(MOST_ASKED).filter(|peer| !fails_requests(peer)).collect();
    let title = |peer: &&Rc<Peer>| match running(peer) {
        1 => peer.key.to_string(),
        pods => format!("{} ({})", peer.key, ashore_report::text::count(pods, world.view.terms().instance)),
    };
    if unharmed.is_empty() { clients } else { unharmed }.into_iter().map(title).collect()
}

fn secrets(peer: &Peer) -> Vec<String> {
    let all = references(&peer.spec);
    let read = all.iter().filter(|source| source.kind == "Secret" && matches!(source.user, User::Container(_)));
    read.map(|source| source.name.into()).collect()
}

/// Where the server's command line or a ConfigMap of it gives `name` a value.
fn setting(world: &World, server: &Peer, container: &Container, name: &str) -> Option<String> {
    let value_in = |text: &str| {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let mut words = lines.flat_map(|line| line.split([' ', '\t', '=', '"', '\''])).filter(|word| !word.is_empty());
        words.find(|word| word.trim_start_matches('-') == name)?;
        words.next().map(str::to_owned)
    };
    let in_a_file = || {
        references(&server.spec).iter().filter(|source| source.kind == "ConfigMap").find_map(|source| {
            let mut files = calls::data(world, &source.key(server.namespace()));
            files.find_map(|(key, text)| {
                Some((value_in(text)?, world.view.orchestrator().key_of(source.kind, source.name, key)))
            })
        })
    };
    let (value, place) =
        value_in(&container.command_line()).map(|value| (value, "its command line".into())).or_else(in_a_file)?;
    Some(format!("{place} sets {name} to {value}"))
}
