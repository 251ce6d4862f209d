//! What the words in a phase or a reason suggest.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Failed,
    Trouble,
    Rest,
    Work,
    Well,
}

const TROUBLE: [&str; 10] =
    ["fail", "error", "degraded", "invalid", "exceeded", "unhealthy", "backoff", "retry", "timeout", "timedout"];
const WORK: [&str; 25] = [
    "progress",
    "pending",
    "waiting",
    "queued",
    "creating",
    "provisioning",
    "reconciling",
    "updating",
    "upgrading",
    "initializing",
    "starting",
    "deploying",
    "installing",
    "issuing",
    "scaling",
    "syncing",
    "rolling",
    "building",
    "restoring",
    "applying",
    "configuring",
    "processing",
    "settingup",
    "bootstrap",
    "attaching",
];
const FINISHED: [&str; 10] =
    ["available", "complete", "succe", "ready", "deployed", "reconciled", "done", "finished", "expected", "stable"];

/// Whole words that name something bad, in the name of a condition or a field.
const FAILURE: [&str; 23] = [
    "failed",
    "failing",
    "failure",
    "failures",
    "error",
    "errors",
    "errored",
    "degraded",
    "unhealthy",
    "unavailable",
    "unready",
    "unreachable",
    "unschedulable",
    "unsuccessful",
    "invalid",
    "missing",
    "mismatch",
    "stalled",
    "stuck",
    "broken",
    "rejected",
    "exceeded",
    "expired",
];
/// Whole words that name something good, at the end of a condition's type.
const GOAL: [&str; 22] = [
    "ready",
    "available",
    "healthy",
    "synced",
    "synchronized",
    "succeeded",
    "successful",
    "success",
    "resolved",
    "reachable",
    "connected",
    "reconciled",
    "valid",
    "validated",
    "accepted",
    "admitted",
    "programmed",
    "deployed",
    "provisioned",
    "installed",
    "applied",
    "established",
];

/// The words of `PodsHealthy`, `pods-healthy` or `DNSReady`, in lower case.
pub(super) fn split(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_lower_case = index > 0 && letters[index - 1].is_lowercase();
        let precedes_lower_case = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (follows_lower_case || precedes_lower_case) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(super) fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

pub(super) fn ends_with_any(words: &[String], wanted: &[&str]) -> bool {
    words.last().is_some_and(|word| wanted.contains(&word.as_str()))
}

/// As `SyncFailed` and `NodesNotReady` do, and `NoErrors` and `OnFailureHooksRun` do not.
pub(super) fn names_a_failure(name: &str) -> bool {
    let words = split(name);
    if has_any(&words, &FAILURE) {
        !has_any(&words, &["no", "not", "without", "on", "ignore", "recovered", "domain", "domains"])
    } else {
        has_any(&words, &["not"]) && (ends_with_any(&words, &GOAL) || ends_with_any(&words, &["found"]))
    }
}

/// As `PodsReady` does. `UpgradeAvailable` is news, and no goal.
pub(super) fn names_a_goal(name: &str) -> bool {
    let words = split(name);
    let is_news =
        ends_with_any(&words, &["available"]) && has_any(&words, &["update", "updates", "upgrade", "version"]);
    ends_with_any(&words, &GOAL) && !is_news && !names_a_failure(name)
}

/// Whether a reason says that its condition is about something that nobody asked for.
pub(super) fn suggests_not_wanted(reason: &str) -> bool {
    let unwanted = ["disabled", "skipped", "unmanaged", "paused", "suspended", "scaledtozero"];
    let negated =
        ["notenabled", "notconfigured", "notrequired", "notrequested", "notneeded", "notapplicable", "notused"];
    mentions(reason, &unwanted) || mentions(reason, &negated)
}

/// A longer text is a sentence, which may speak of a failure in any way.
pub(super) fn is_a_bad_phase(phase: &str) -> bool {
    let is_down = ["down", "offline", "critical", "aborted"].contains(&plain(phase).as_str());
    let is_troubled = matches!(tone(phase), Some(Tone::Failed | Tone::Trouble)) || names_a_failure(phase);
    is_down || (is_troubled && phase.split_whitespace().count() <= 3)
}

pub(super) fn is_success(phase: &str) -> bool {
    ["succeeded", "successful"].contains(&plain(phase).as_str())
}

fn plain(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = plain(text);
    words.iter().any(|word| text.contains(word))
}

pub(crate) fn suggests_trouble(reason: &str) -> bool {
    mentions(reason, &TROUBLE)
}

pub(crate) fn suggests_work(reason: &str) -> bool {
    (mentions(reason, &WORK) || plain(reason) == "running") && !suggests_trouble(reason) && !suggests_an_end(reason)
}

pub(super) fn suggests_an_end(reason: &str) -> bool {
    mentions(reason, &FINISHED) && !mentions(reason, &["not", "unavailable", "incomplete", "waiting"])
}

/// The fields in which a status sums itself up in a word, and their values.
pub(crate) fn phases(status: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    ["phase", "state", "status", "health"].into_iter().filter_map(|field| {
        let word = status[field].as_str().or_else(|| status[field]["status"].as_str())?;
        (!word.is_empty()).then_some((field, word))
    })
}

pub(crate) fn has_phase_of_work(status: &Value) -> bool {
    phases(status).any(|(_, word)| tone(word) == Some(Tone::Work))
}

/// Only a whole word is taken for well, since a phrase may negate it.
pub(super) fn tone(phase: &str) -> Option<Tone> {
    Some(match plain(phase).as_str() {
        "failed" => Tone::Failed,
        "red" | "yellow" | "notready" | "unavailable" | "broken" | "rejected" | "lost" | "faulted" => Tone::Trouble,
        "paused" | "suspended" | "stopped" | "hibernated" | "disabled" => Tone::Rest,
        "ready" | "running" | "active" | "available" | "healthy" | "succeeded" | "success" | "successful"
        | "complete" | "completed" | "bound" | "deployed" | "installed" | "provisioned" | "synced" | "reconciled"
        | "established" | "applied" | "valid" | "online" | "operational" | "green" | "ok" => Tone::Well,
        _ if suggests_trouble(phase) && !mentions(phase, &["failover", "failingover", "noerror"]) => Tone::Trouble,
        _ if suggests_work(phase) => Tone::Work,
        _ => return None,
    })
}
