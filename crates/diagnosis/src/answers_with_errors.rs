//! A Ready program that fails those who call it. This is said only where nothing else is wrong with it.

use ashore_health::rules::quote;
use ashore_report::{Code, FieldPath, Finding};
use ashore_syntax::log::CallFailure;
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
    let errors = callee.each_container(world.view, |container| {
        container.log().keeps_erring().filter(|line| calls::is_current(&container, line)).map(quote)
    });
    let own_error = errors.into_iter().flatten().next();
    let is_an_answer = matches!(heard.failure, CallFailure::Answer | CallFailure::Named);
    let is_to_blame = match heard.failure {
        CallFailure::Answer => caller_fails || own_error.is_some(),
        CallFailure::Timeout | CallFailure::Other => caller_fails && own_error.is_some(),
        _ => false,
    };
    let (code, cause, fix) = if is_an_answer && began_with_its_rollout(world, caller, call, callee) {
        (
            Code::ErrorsSinceChange,
            format!("the calls of {} have failed since the last rollout of {}", caller.key, callee.key),
            format!("check that rollout, and if it was wrong: kubectl rollout undo {}", callee.key.as_arguments()),
        )
    } else if is_to_blame {
        (
            Code::AnswersWithErrors,
            format!("{} is Ready, and calls to it fail", callee.key),
            format!("correct what its log reports: ashore logs {} --errors", callee.key.as_arguments()),
        )
    } else {
        return None;
    };
    let theirs = format!("{} {}", caller.key, quote(&heard.line));
    Some(callee.finding(code, &FieldPath::default(), cause, fix).quoting(own_error).quoting([theirs]).likely())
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
