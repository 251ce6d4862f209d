//! A Ready program that fails those who call it. This is said only where nothing else is wrong with it.

use ashore_health::rules::quote;
use ashore_report::{Code, FieldPath, Finding, Severity};
use ashore_syntax::log::{CallFailure, advice, gist};
use jiff::SignedDuration;

use super::{
    calls::{self, Call},
    changes,
    peers::{Peer, World},
};

/// A call that fails this soon after a rollout may have met a pod that was leaving.
const HANDOVER: SignedDuration = SignedDuration::from_secs(5);

/// What the log of `caller`, which tells of `call`, proves against `callee`.
pub(super) fn blame<'a>(
    world: &World<'a>,
    caller: &Peer<'a>,
    call: &Call,
    callee: &Peer<'a>,
    caller_fails: bool,
) -> Option<Finding> {
    let heard = call.heard.as_ref()?;
    let own_error = own_error(world, callee);
    let is_an_answer = matches!(heard.failure, CallFailure::Answer | CallFailure::Named);
    let is_to_blame = match heard.failure {
        CallFailure::Answer => caller_fails || own_error.is_some(),
        CallFailure::Timeout | CallFailure::Other => caller_fails && own_error.is_some(),
        _ => false,
    };
    let finding = if is_an_answer && began_with_its_rollout(world, caller, call, callee) {
        let cause = format!("the calls of {} have failed since the last rollout of {}", caller.key, callee.key);
        let fix =
            format!("check that rollout, and if it was wrong: kubectl rollout undo {}", callee.key.as_arguments());
        let finding = callee.finding(Code::ErrorsSinceChange, &FieldPath::default(), cause, fix);
        finding.quoting(own_error.map(|error| quote(&error.line))).likely()
    } else if is_to_blame {
        calls_fail(world, callee, own_error)
    } else {
        return None;
    };
    Some(finding.quoting([format!("{} {}", caller.key, quote(&heard.line))]))
}

/// For what a proxy calls whose requests fail: one that keeps logging errors, and has no access log to clear it.
pub(super) fn of_an_upstream<'a>(world: &World<'a>, callee: &Peer<'a>) -> Option<Finding> {
    let is_counted = callee.each_container(world.view, |container| container.log().has_an_access_log()).contains(&true);
    let error = own_error(world, callee).filter(|_| !is_counted && !callee.is_a_store(world.view))?;
    Some(calls_fail(world, callee, Some(error)).with_severity(Severity::Error))
}

struct OwnError {
    line: String,
    advice: String,
}

fn own_error<'a>(world: &World<'a>, callee: &Peer<'a>) -> Option<OwnError> {
    let errors = callee.each_container(world.view, |container| {
        let log = container.log();
        let line = log.keeps_erring().and(log.error()).filter(|line| calls::is_current(&container, line))?;
        Some(OwnError { line: line.into(), advice: advice(log, Some(line), &container.spec.image) })
    });
    errors.into_iter().flatten().next()
}

fn calls_fail(world: &World, callee: &Peer, error: Option<OwnError>) -> Finding {
    let said = error.as_ref().map(|error| format!(": {}", gist(&error.line))).unwrap_or_default();
    let cause = format!("{} is {}, and calls to it fail{said}", callee.key, world.view.terms().ready);
    let mut silent = "its log states no error; send it such a request".to_owned();
    if !world.view.is_of_compose() {
        silent += &format!(": ashore forward {}", callee.key.as_arguments());
    }
    let fix = error.as_ref().map_or(silent, |error| error.advice.clone());
    let finding = callee.finding(Code::AnswersWithErrors, &FieldPath::default(), cause, fix);
    finding.quoting(error.map(|error| quote(&error.line))).likely()
}

/// The caller is older than that rollout, logged no error before it, and still does now that it is over.
fn began_with_its_rollout<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call, callee: &Peer<'a>) -> bool {
    let (Some(rolled_out), Some(heard)) = (changes::rolled_out_at(world, callee), &call.heard) else { return false };
    let up = callee.active().filter_map(|pod| pod.condition("Ready")?.since).max().unwrap_or(rolled_out);
    let over = up.saturating_add(HANDOVER).unwrap_or(up);
    let is_older = caller.sample.is_some_and(|pod| pod.metadata.creation_timestamp < Some(rolled_out));
    let began = caller.each_container(world.view, |container| {
        let log = container.log();
        call.container.as_ref() == Some(&container.spec.name)
            && (container.bad_exit().is_some()
                || (log.errs_since(rolled_out).is_some() && log.still_says(&heard.line, over)))
    });
    is_older && began.contains(&true)
}
