//! What a watch has seen, in words.

use ashore_report::{Code, Finding, ObjectKey, Serving, ServingFault, Severity, Tally, text};
use ashore_syntax::log::{self, Log, LoggedError, Topic};
use jiff::{SignedDuration, Timestamp};

use crate::{
    activity::Class,
    comparison::{Blame, Regression},
    workload::Workload,
};

const ROUTES_SHOWN: usize = 3;
const REPEATED: usize = 3;
/// An error that has not come for this long was part of the start.
const LATELY: SignedDuration = SignedDuration::from_secs(3);
/// A smaller share of failed requests is not worth a warning.
const NOTABLE: f64 = 0.1;

/// It gives way to what the error in the log suggests.
pub(crate) const NO_BETTER_FIX: &str =
    "its log gives no reason; send one of those requests to the new version, or look at what has changed";

fn percent(tally: Tally) -> String {
    match tally.share() * 100.0 {
        share if share > 0.0 && share < 1.0 => "under 1%".into(),
        share => format!("{share:.0}%"),
    }
}

fn quote(error: &LoggedError) -> Vec<String> {
    let frames = error.trace.iter().map(|frame| format!("  {frame}"));
    let lines = [error.line.clone()].into_iter().chain(frames);
    lines.map(|line| log::quote(&line)).collect()
}

/// Adds the error that best explains it, if the log has one, to the cause and to the evidence.
pub(crate) fn with_error(mut finding: Finding, workload: &Workload) -> Finding {
    let mut activities = workload.judged().flat_map(|seen| seen.activities.values());
    let loss = activities.find_map(|activity| activity.last_loss.clone());
    let loss = loss.map(|line| LoggedError { time: None, line, rank: 0, trace: Vec::new() });
    let logged = workload.errors(finding.container.as_deref()).into_iter().next().map(|(group, _)| group.example);
    let Some(error) = logged.or(loss) else { return finding };
    finding.cause += &format!(": {}", log::gist(&error.line));
    let mut containers = workload.judged().flat_map(|seen| &seen.instance.containers);
    let container = containers.find(|own| finding.container.as_ref().is_none_or(|name| *name == own.name));
    if let Some(container) = container.filter(|_| finding.fix == NO_BETTER_FIX) {
        finding.fix = error.advice(&container.image);
    }
    finding.quoting(quote(&error))
}

fn is_about_the_schema(workload: &Workload, container: &str) -> bool {
    let line = workload.errors(Some(container)).into_iter().next().map(|(group, _)| group.example.line);
    Log::read(&line.unwrap_or_default()).remarks().iter().any(|remark| remark.topic == Topic::Schema)
}

/// A workload that keeps its pods may be cured by a rollback of the rest, if the run `may_be_undone`.
pub(crate) fn regression(
    workload: &Workload,
    container: &str,
    regression: &Regression,
    noun: &str,
    may_be_undone: bool,
) -> Finding {
    let Regression { blame, now, before, routes, counts_exceptions, .. } = regression;
    let (key, is_schema) = (workload.key(), is_about_the_schema(workload, container));
    let is_baking = workload.subject.change == crate::Change::Baking;
    let (blame, event) = if is_baking { (&Blame::NewPods, "bake") } else { (blame, "deploy") };
    let whose = match blame {
        _ if is_baking => format!("the {noun}s of {key}"),
        Blame::NewPods => format!("the new {noun}s of {key}"),
        Blame::OldPodsToo if workload.side(true).next().is_some() => {
            format!("both the old and the new {noun}s of {key}")
        }
        Blame::OldPodsToo => format!("the unchanged {noun}s of {key}"),
    };
    let cause = match (counts_exceptions, before) {
        (true, Some(before)) if before.failed > 0 => {
            format!("{whose} raise far more exceptions than before the {event}")
        }
        (true, _) => format!("{whose} keep raising an exception"),
        (false, Some(before)) => {
            format!("{whose} fail {} of their requests, against {} before the {event}", percent(*now), percent(*before))
        }
        (false, None) => format!("{whose} fail {} of their requests", percent(*now)),
    };
    let outlasts_a_rollback = *blame == Blame::OldPodsToo && (is_schema || !may_be_undone || workload.is_changed());
    let status = routes.first().map_or(500, |(_, _, status)| *status);
    let fix = match blame {
        _ if status < 400 => {
            "every page now redirects; behind a proxy, check that the program trusts X-Forwarded-Proto"
        }
        _ if is_schema && outlasts_a_rollback => {
            "repair the database's schema, or deploy code that fits it; the old code fails on it too"
        }
        _ if is_schema => "run the migration that the new code needs before it, or roll back",
        Blame::OldPodsToo if outlasts_a_rollback => {
            "the old code fails too, so look at what it depends on: a migration, a database, or a service that it calls"
        }
        Blame::OldPodsToo if status < 500 => {
            "it refuses what was served before; check the routes that send these requests to it, and its access rules"
        }
        Blame::OldPodsToo => "look at what else this deploy has changed that it depends on, or roll back",
        Blame::NewPods if status < 500 => {
            "the new version refuses what the old one served; check its routes, its document root and its access rules"
        }
        Blame::NewPods => NO_BETTER_FIX,
    };
    let mut evidence = Vec::new();
    if !counts_exceptions {
        let earlier = before.map_or("none was seen".into(), |before| format!("{} of {}", before.failed, before.total));
        evidence.push(format!(
            "{} of {} failed; before the {event}, {earlier}",
            now.failed,
            text::count(now.total, "request")
        ));
    }
    for (route, tally, status) in routes.iter().take(ROUTES_SHOWN) {
        evidence.push(format!("{route}: {} of {} got {status}", tally.failed, tally.total));
    }
    let serving = Some(ServingFault { baseline: *before, outlasts_a_rollback });
    let finding = Finding::new(Code::RequestsFail, cause, fix).on(key).quoting(evidence);
    with_error(Finding { container: Some(container.into()), serving, ..finding }, workload)
}

/// What a new pod has said against its configuration, and an old one did not.
pub(crate) fn invalid_configuration(workload: &Workload, noun: &str) -> Option<Finding> {
    let has_old = workload.side(false).next().is_some();
    let said_by_old = |shape: &String| {
        let mut activities = workload.side(false).flat_map(|seen| seen.activities.values());
        workload.old_invalid_configuration.as_ref().is_some_and(|shapes| shapes.contains(shape))
            || activities.any(|activity| activity.errors.contains_key(shape))
    };
    let mut activities = workload.side(true).flat_map(|seen| &seen.activities);
    let (container, line) = activities.find_map(|(container, activity)| {
        Some((container, activity.invalid_configuration.iter().find(|(shape, _)| !said_by_old(shape))?.1))
    })?;
    let is_sure = (!has_old || workload.old_invalid_configuration.is_some())
        && log::states_an_error(line)
        && !log::names_a_fallback(line);
    let key = workload.key();
    let cause = format!("the new {noun}s of {key} reject a part of their configuration: {}", log::gist(line));
    let finding =
        Finding::new(Code::InvalidConfiguration, cause, "correct that setting; the program runs on without it");
    let finding = finding.on(key).quoting([log::quote(line)]);
    let finding = Finding { container: Some(container.clone()), serving: Some(ServingFault::default()), ..finding };
    Some(finding.with_severity(if is_sure { Severity::Error } else { Severity::Warning }))
}

/// What is worth saying of a workload that has passed.
pub(crate) fn warning(workload: &Workload, began: Timestamp, now: Timestamp, noun: &str) -> Option<Finding> {
    let (key, served) = (workload.key(), workload.served());
    let lasting = Tally { failed: served.failed.saturating_sub(workload.passing_failures()), ..served };
    if workload.is_changed() && lasting.share() >= NOTABLE && lasting.failed >= REPEATED as u64 {
        let baselines = workload.container_names().into_iter().map(|name| workload.sides(&name, began).baseline());
        let baseline = baselines.max_by_key(Vec::len).unwrap_or_default();
        let before = baseline.iter().fold(Tally::default(), |sum, own| sum + Tally::one(own.class == Class::Failed));
        let compared = match before.total {
            0 => "with no earlier ones to compare".into(),
            _ => format!("and failed {} before the deploy", percent(before)),
        };
        let cause = format!("{key} fails {} of its requests, {compared}", percent(served));
        let fix = "this deploy is not known to have caused that; ashore why looks for what has";
        let finding = Finding::new(Code::RequestsFail, cause, fix).on(key).with_severity(Severity::Warning);
        return Some(with_error(finding, workload));
    }
    let mut refused =
        workload.container_names().into_iter().flat_map(|name| workload.sides(&name, began).refused_routes());
    if let Some((route, status)) = refused.next().filter(|_| workload.is_changed()) {
        let cause = format!("{key} answers {route} with {status}, and served it before the deploy");
        let fix = "if that route was not removed on purpose, check its path and its access rules";
        return Some(Finding::new(Code::RequestsFail, cause, fix).on(key).with_severity(Severity::Warning));
    }
    let (group, _) = workload.errors(None).into_iter().find(|(group, is_new)| {
        let is_ongoing = group.since.iter().any(|time| now.duration_since(*time) < LATELY);
        let is_spread = group
            .since
            .iter()
            .min()
            .zip(group.since.iter().max())
            .is_some_and(|(first, last)| last.duration_since(*first).as_secs() >= 1);
        *is_new && group.since.len() >= REPEATED && is_ongoing && is_spread
    })?;
    let headline = log::gist(&group.example.line);
    let cause = format!("the new {noun}s of {key} keep logging an error that the old ones did not: {headline}");
    let finding = Finding::new(
        Code::NewErrors,
        cause,
        "no request is known to fail because of this error; check whether it matters",
    );
    let is_comparable = workload.side(true).next().is_some() && workload.side(false).next().is_some();
    is_comparable.then(|| finding.on(key).quoting(quote(&group.example)))
}

/// `caller` failed some requests while the old pods of `leaver` stopped, and then no more.
pub(crate) fn dropped_requests(leaver: &ObjectKey, caller: &Workload, since: Timestamp) -> Finding {
    let dropped = text::count(caller.gateway_failures(since), "request");
    let cause =
        format!("{} failed {dropped} while the old pods of {leaver} stopped, which have no preStop", caller.key());
    with_error(Finding::new(Code::DroppedRequests, cause, crate::PRE_STOP_ADVICE).on(leaver).likely(), caller)
}

pub(crate) fn not_proven(workload: &Workload) -> Finding {
    let key = workload.key();
    let finding = match &workload.obstacle {
        Some(obstacle) => Finding::new(
            Code::NotProven,
            format!("{key} is Ready, and cannot be seen to serve: {obstacle}"),
            "correct that, or deploy without --require serving and --canary",
        ),
        None if workload.has_the_pods_that_failed() => Finding {
            serving: Some(ServingFault { baseline: workload.recorded_baseline(), outlasts_a_rollback: false }),
            ..Finding::new(
                Code::NotProven,
                format!("{key} failed its requests in the last run, is unchanged, and has had none since"),
                "deploy a fix or roll back; if the cause was fixed elsewhere, send the workload a request, or declare a check",
            )
        },
        None => Finding::new(
            Code::NotProven,
            format!("{key} is Ready, and no traffic was seen"),
            "send it traffic and have it log its requests, or declare a check; if it serves no HTTP, set its check to none",
        ),
    };
    finding.on(key)
}

pub(crate) fn serving(workload: &Workload, began: Timestamp, noun: &str) -> Serving {
    let (served, mut parts) = (workload.served(), Vec::new());
    let all = workload.judged().filter(|seen| seen.is_serving()).count();
    let read = workload.judged().filter(|seen| seen.is_serving() && seen.is_sampled).count();
    if served.total > 0 {
        let sample = if read < all { format!(" on {read} of {}", text::count(all, noun)) } else { String::new() };
        parts.push(format!("served {}{sample}, {} failed", text::count(served.total, "request"), served.failed));
    }
    if workload.passed_checks > 0 {
        parts.push(format!("passed {}", text::count(workload.passed_checks, "check")));
    }
    if workload.replayed > 0 {
        parts.push(format!("answered {}", text::count(workload.replayed, "replayed request")));
    }
    if parts.is_empty() {
        parts.push(match &workload.obstacle {
            Some(_) => "its traffic could not be seen".into(),
            None if workload.is_changed() && workload.had_traffic(began) => {
                format!("no traffic was seen, though the old {noun}s had some")
            }
            None if workload.was_busy(began) || workload.has_exceptions_since(began) => {
                "its log shows no requests".into()
            }
            None => "no traffic was seen".into(),
        });
    }
    let checks = workload.passed_checks + workload.replayed;
    Serving { requests: served.total, failed: served.failed, checks, summary: parts.join("; ") }
}
