//! The fix of a root cause that only a log explains, from what is known around it: its settings, its callee, its rollout.

use ashore_health::rules::{ContainerCase, complaint};
use ashore_report::{Code, Finding, text};
use ashore_syntax::log::{self, ServerError};

use super::{
    calls, changes,
    graph::SYMPTOMS,
    path,
    peers::{Peer, World},
    quoted, server_errors,
    symptoms::Heard,
};

/// Replaces the advice that was drawn from the error's words alone, and says which settings the error speaks of.
pub(super) fn improve<'a>(world: &World<'a>, root: &mut Finding, heard: Option<&Heard<'a>>, is_deploying: bool) {
    let is_told_by_a_log = SYMPTOMS.contains(&root.code) || root.code == Code::InvalidConfiguration;
    let Some(peer) = root.object.as_ref().filter(|_| is_told_by_a_log).and_then(|key| world.peer(key)) else { return };
    let heard = heard.and_then(|heard| Some((heard.pod, heard.errors.iter().find(|(code, _)| *code == root.code)?.1)));
    let peer = heard.map_or_else(|| (*peer).clone(), |(pod, _)| peer.with_sample(pod));
    peer.each_container(world.view, |container| {
        if root.container.as_ref() != Some(&container.spec.name) {
            return;
        }
        let log = container.log();
        let last = if container.bad_exit().is_some() { log.last_words() } else { log.error() };
        let is_its_error = |line: &&str| root.code != Code::RequestsFail || root.cause.ends_with(&log::gist(line));
        let error = heard.map(|(_, line)| line).or(last.filter(is_its_error));
        let settings = error.and_then(|error| quoted::settings(world, &peer, &container, error));
        root.evidence.extend(settings.as_ref().map(|settings| format!("the error mentions {settings}")));
        let by_its_words = log::advice(log, error, &container.spec.image);
        let known = error.and_then(|error| from_its_surroundings(world, &peer, &container, error, settings));
        let fix = known.unwrap_or_else(|| by_its_words.clone()) + &way_back(world, &peer, root, is_deploying);
        root.fix = root.fix.replace(&by_its_words, &fix);
    });
}

fn from_its_surroundings<'a>(
    world: &World<'a>,
    peer: &Peer<'a>,
    container: &ContainerCase,
    error: &str,
    settings: Option<String>,
) -> Option<String> {
    if let Some(sent) = ServerError::in_clients_line(error) {
        return server_errors::server_of(world, peer, &sent).map(|server| sent.fix(&server.key.to_string()));
    }
    let of_its_pod = complaint::advice(container, Some(error)).map(|(fix, _)| fix);
    of_its_pod.or_else(|| of_its_callee(world, peer, container, error)).or_else(|| {
        Some(format!(
            "correct {}",
            settings.filter(|_| container.log().failed_calls().iter().all(|call| call.line != error))?
        ))
    })
}

fn of_its_callee<'a>(world: &World<'a>, peer: &Peer<'a>, container: &ContainerCase, error: &str) -> Option<String> {
    let mut calls = calls::configured(world, peer);
    calls::listen(world, peer, container, &mut calls);
    let call = calls
        .iter()
        .find(|call| call.heard.as_ref().is_some_and(|heard| log::shape(&heard.line) == log::shape(error)))?;
    let written = call.setting.as_ref().map(|setting| format!(", from {}", setting.place));
    Some(match path::callees(world, peer, call).first() {
        Some(callee) => format!(
            "it calls {} at {}{}, which is {}; see how that workload handles the call: {}",
            callee.key,
            call.address,
            written.unwrap_or_default(),
            world.view.terms().ready,
            world.view.orchestrator().logs_command(&callee.key)
        ),
        None => format!("check that {}{}, is right and can be reached", call.address, written?),
    })
}

/// The change that it may have begun with, and how to take that back.
fn way_back(world: &World, peer: &Peer, root: &Finding, is_deploying: bool) -> String {
    if is_deploying {
        let changed = text::list(&root.changed);
        return if root.changed.is_empty() {
            String::new()
        } else {
            format!("; or undo this deploy's change to {changed}")
        };
    }
    match changes::last_changes(world, peer) {
        Some(changed) => {
            format!("; or undo the rollout that changed {changed}: kubectl rollout undo {}", peer.key.as_arguments())
        }
        None if changes::settings(world, peer).is_empty() => String::new(),
        None => "; or undo the edit above".into(),
    }
}
