//! A password that the other end refuses, and the Secret that it comes from.

use ashore_health::{Reference, User, model::Json, references, rules::quote};
use ashore_report::{Code, FieldPath, Finding, Severity, text};
use ashore_syntax::{log::Topic, says};

use super::{
    Case, calls, changes,
    graph::Link,
    managed_fields, path,
    peers::{Peer, World},
};

/// What the name of a login has in it, the most telling first.
const LOGIN_WORDS: [&[&str]; 3] = [&["pass", "pwd"], &["dsn", "url", "uri", "login", "cred", "auth"], &["token"]];

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let refusals = peer.each_container(case.world.view, |container| {
        let refusal = calls::complaint(&container, Topic::Login)?;
        let is_by_a_store = !refusal.part("store").is_empty() && container.log().dwells_on(Topic::Login);
        Some((container.spec.name.clone(), quote(refusal.line), is_by_a_store && !peer.is_a_store(case.world.view)))
    });
    for (container, line, is_the_client) in refusals.into_iter().flatten() {
        let fails = case.has_symptoms(&peer.key, Some(&container));
        let Some(finding) = explain(&case.world, peer, &container, fails, is_the_client) else { continue };
        let echo = is_the_client.then(|| other_end(&case.world, peer)).flatten();
        let finding = if echo.is_some() { finding.with_severity(Severity::Error) } else { finding };
        let finding = Finding { container: Some(container.clone()), ..finding.quoting([line]).quoting(echo) };
        let link = Link::new(&peer.key, "logs in", case.report(finding, &[&peer.key]));
        case.graph.link(Link { container: Some(container), ..link });
    }
}

/// What a database or broker beside it says of the logins that it refuses.
fn other_end<'a>(world: &World<'a>, client: &Peer) -> Option<String> {
    world.peers(client.namespace()).iter().filter(|peer| peer.is_a_store(world.view)).find_map(|store| {
        let lines = store.each_container(world.view, |own| Some(quote(calls::complaint(&own, Topic::Login)?.line)));
        Some(format!("{} {}", store.key, lines.into_iter().flatten().next()?))
    })
}

fn logins<'p>(peer: &'p Peer, container: Option<&str>) -> Vec<Reference<'p>> {
    let mut all = references(&peer.spec);
    all.retain(|source| {
        source.kind == "Secret"
            && !matches!((source.user, container), (User::Container(one), Some(other)) if one != other)
    });
    // The path has the name of the variable.
    all.sort_by_cached_key(|source| {
        let names = format!("{} {}", title(source), source.name_field);
        LOGIN_WORDS.iter().position(|words| says(&names, words)).unwrap_or(LOGIN_WORDS.len())
    });
    all
}

/// A variable whose name or value shows that it holds a password.
fn in_a_variable(world: &World, peer: &Peer, container: &str) -> Option<calls::Setting> {
    let (container, role) = peer.spec.all_containers().find(|(own, _)| own.name == container)?;
    let mut variables = calls::variables(world, peer, container, &container.path(role));
    variables.retain(|(name, value, _)| says(name, LOGIN_WORDS[0]) || value.contains('@'));
    let rank = |name: &str| LOGIN_WORDS.iter().position(|words| says(name, words));
    variables
        .into_iter()
        .filter_map(|(name, _, setting)| Some((rank(&name)?, setting)))
        .min_by_key(|(rank, _)| *rank)
        .map(|(_, own)| own)
}

fn title(source: &Reference) -> String {
    source.keys().next().map_or(format!("Secret {}", source.name), |key| format!("key {key} of Secret {}", source.name))
}

/// A program may log the logins that it refuses in the same words, so unless it `fails` or `is_the_client`, the server must have changed.
fn explain<'a>(
    world: &World<'a>,
    peer: &Peer<'a>,
    container: &str,
    fails: bool,
    is_the_client: bool,
) -> Option<Finding> {
    let own = logins(peer, Some(container));
    let running_since = peer.sample?.statuses().filter_map(|status| status.running_since()).min();
    let mut has_changed = false;
    let callees = calls::configured(world, peer).into_iter().flat_map(|call| path::callees(world, peer, &call));
    let mut evidence = Vec::new();
    for callee in callees.filter(|callee| callee.key != peer.key) {
        let rolled = managed_fields::last_to_write(callee.object, &FieldPath::parse("spec.template"));
        if callee.object["metadata"]["generation"].count() > 1
            && rolled.is_some_and(|write| write.time >= running_since)
        {
            let rollout = changes::rollout(world, &callee, true);
            has_changed |= rollout.is_some();
            evidence.extend(rollout.map(|line| format!("of {}, which it calls, {line}", callee.key)));
        }
        let theirs = logins(&callee, None);
        let Some(first) = theirs.first() else { continue };
        let edit = world
            .view
            .object(&first.key(callee.namespace()))
            .found()
            .and_then(|secret| managed_fields::last_edit(secret, &[]));
        let started = callee.active().flat_map(|pod| pod.statuses()).filter_map(|status| status.running_since()).min();
        let since = edit.filter(|edit| started.is_some() && edit.time > started);
        let since =
            since.map(|edit| format!(", which was changed after it started, {}", edit.when_and_who(world.view.now)));
        evidence.push(format!(
            "{}, which it calls, reads {}{}",
            callee.key,
            text::list(theirs.iter().map(title)),
            since.unwrap_or_default()
        ));
    }
    if !fails && !is_the_client && !has_changed {
        return None;
    }
    let fix = "set that value to the password that the server expects; a database keeps the password that it was first set up with";
    let Some(source) = own.first() else {
        if let Some(setting) = in_a_variable(world, peer, container) {
            let cause = format!("the login of {} is refused; its credentials come from {}", peer.key, setting.place);
            return Some(peer.finding(Code::LoginRefused, &setting.field, cause, fix).quoting(evidence).likely());
        }
        let lacks = if world.view.is_of_compose() { "no variable gives it a password" } else { "it reads no Secret" };
        let cause = format!("the login of {} is refused, and {lacks}", peer.key);
        let finding = peer.finding(
            Code::LoginRefused,
            &FieldPath::default(),
            cause,
            "give it the password that the server asks for",
        );
        return (has_changed || (fails && is_the_client)).then(|| finding.quoting(evidence).likely());
    };
    let cause = format!("the login of {} is refused; its credentials come from {}", peer.key, title(source));
    let finding = peer.finding(Code::LoginRefused, &source.name_field, cause, fix).quoting(evidence);
    Some(if own.iter().any(|other| other.name != source.name) { finding.likely() } else { finding })
}
