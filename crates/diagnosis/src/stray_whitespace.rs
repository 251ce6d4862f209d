//! A password, token or host with a line break too many, behind a failure that this would bring.

use ashore_health::{
    Reference, User,
    model::Json,
    references,
    rules::{ContainerCase, quote},
};
use ashore_report::{Certainty, Code, FieldPath, Finding};
use ashore_syntax::{
    is_padded,
    log::{CallFailure, Topic, states_an_error, suggests_padding},
    says,
};

use super::{
    Case, calls,
    graph::Link,
    peers::{Peer, World},
};

const LOGINS: &[&str] = &["pass", "pw", "user", "token", "key", "secret", "auth", "cred", "dsn", "url", "uri"];
const HOSTS: &[&str] = &["host", "addr", "server", "endpoint", "dsn", "url", "uri"];
const EXPLAINS: &[Code] =
    &[Code::LoginRefused, Code::UnknownHost, Code::CrashLoop, Code::ReadinessProbe, Code::JobFailed, Code::Timeout];

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let found = peer.each_container(case.world.view, |container| {
        let fails = case.has_symptoms(&peer.key, Some(&container.spec.name));
        Some((container.spec.name.clone(), fails, explain(&case.world, peer, &container, fails)?))
    });
    for (container, fails, finding) in found.into_iter().flatten() {
        let link = Link::new(&peer.key, "reads it", case.report(finding, &[&peer.key]));
        let certainty = if fails { Certainty::Certain } else { Certainty::Likely };
        case.graph.link(Link { container: Some(container), explains: EXPLAINS, certainty, ..link });
    }
}

fn explain(world: &World, peer: &Peer, container: &ContainerCase, fails: bool) -> Option<Finding> {
    let log = container.log();
    let is_current = |line: &&str| calls::is_current(container, line);
    let login = calls::complaint(container, Topic::Login).map(|remark| remark.line);
    let lookups = log.failed_calls().into_iter().filter(|failed| failed.failure == CallFailure::Lookup);
    let lookup = lookups.map(|failed| failed.line).find(is_current);
    let other = log.excerpt().into_iter().rev().filter(is_current).find(|line| suggests_padding(line));
    // A Ready program logs the logins that it refuses in the same words as its own, but seldom as errors.
    let is_its_own = |line: &&str| fails || states_an_error(line);
    let signs = [(login, LOGINS), (lookup, HOSTS), (other, LOGINS), (other, HOSTS)];
    let is_read = |source: &&Reference| match source.user {
        User::Container(name) => name == container.spec.name,
        User::Volume(name) => fails && container.spec.volume_mounts.iter().any(|mount| mount.name == name),
    };
    let sources = references(&peer.spec);
    signs.into_iter().find_map(|(line, words)| {
        let line = line.filter(is_its_own)?;
        if let Some(finding) = in_a_variable(world, peer, container, words) {
            return Some(finding.quoting([quote(line)]).likely());
        }
        let (source, key) = sources.iter().filter(is_read).find_map(|source| {
            // The path has the name of the variable.
            let variable = source.name_field.to_string();
            let variable =
                variable.split_once(".env[").and_then(|(_, rest)| rest.split(']').next()).unwrap_or_default();
            let is_meant = |key: &&str| says(key, words) || says(variable, words);
            Some((source, padded_keys(world, peer, source).into_iter().find(is_meant)?))
        })?;
        let holder = source.key(peer.namespace());
        let cause = format!("the value of key {key} in {holder} has a newline or other whitespace at its start or end");
        let fix = format!(
            "write the value again without the whitespace, as with echo -n or |- in YAML, and restart {}",
            peer.key
        );
        let finding = Finding::new(Code::StrayWhitespace, cause, fix).on(&holder).at(FieldPath::parse("data").key(key));
        Some(finding.quoting([format!("{} {}", peer.key, quote(line))]).likely())
    })
}

/// One whose value is written out, and whose name has one of `words`.
fn in_a_variable(world: &World, peer: &Peer, container: &ContainerCase, words: &[&str]) -> Option<Finding> {
    let name = &container.spec.env.iter().find(|own| is_padded(&own.value) && says(&own.name, words))?.name;
    let noun = world.view.terms().variable;
    let cause = format!("the value of {noun} {name} has a newline or other whitespace at its start or end");
    let field = container.spec.path(container.role).key("env").named(name);
    Some(peer.finding(
        Code::StrayWhitespace,
        &field,
        cause,
        "write the value again without the whitespace, as with |- in YAML",
    ))
}

fn padded_keys<'a>(world: &World<'a>, peer: &Peer, source: &Reference) -> Vec<&'a str> {
    let holder = source.key(peer.namespace());
    let mut keys: Vec<_> = match (source.kind, source.user) {
        ("Secret", _) => world
            .view
            .object(&holder)
            .found()
            .into_iter()
            .flat_map(|own| own["padded"].items())
            .map(Json::text)
            .collect(),
        (_, User::Container(_)) => {
            calls::data(world, &holder).filter(|(_, value)| is_padded(value)).map(|(key, _)| key).collect()
        }
        (_, User::Volume(_)) => Vec::new(),
    };
    keys.retain(|key| source.reads(key));
    keys
}
