//! Why the server would not take an object.

use std::sync::LazyLock;

use ashore_cluster::{Cause, Error, Status};
use ashore_health::model::Json;
use ashore_report::{Code, FieldPath, Finding, Redactor, text};
use regex::Regex;

use crate::{desired::Desired, ownership::Conflict, unconvertible};

/// Each is how the validation of some kind says that a field cannot change.
const IMMUTABLE: [&str; 9] = [
    "immutable",
    "may not change once set",
    "cannot change roleRef",
    "updates to statefulset spec for fields other than",
    "pod updates may not change fields",
    "may not be changed in an update",
    "updates to parameters are forbidden",
    "updates to provisioner are forbidden",
    "updates to reclaimPolicy are forbidden",
];
const LONGEST_QUOTE: usize = 500;

const UNKNOWN_FIELD_FIX: &str = "correct its spelling or its indentation";

static SCHEMA_FAULT: LazyLock<Regex> = LazyLock::new(|| ashore_syntax::pattern(r"(?m)(?:^\s*|: )(\.\S.*?): (.*)$"));
static STRICT_FAULT: LazyLock<Regex> =
    LazyLock::new(|| ashore_syntax::pattern(r#"(unknown|duplicate) field "([^"]+)""#));

/// Whether the object is valid but for fields that cannot change. Any other fault must never lead to a replacement.
pub(crate) fn is_only_immutable(status: &Status) -> bool {
    status.code == 422
        && !is_denial(status)
        && !status.details.causes.is_empty()
        && status.details.causes.iter().all(is_immutable)
}

fn is_immutable(cause: &Cause) -> bool {
    // The words must be the server's, and not part of the value that it quotes.
    let words = cause
        .message
        .rsplit_once("\": ")
        .or(cause.message.rsplit_once("}: "))
        .map_or(cause.message.as_str(), |(_, words)| words);
    let words = if cause.message.starts_with("Forbidden") { &cause.message } else { words };
    IMMUTABLE.iter().any(|phrase| words.contains(phrase))
}

fn is_denial(status: &Status) -> bool {
    status.message.contains("denied the request") || status.message.contains("denied request")
}

/// The findings for a refused write of `object`, not yet located.
pub fn explain(object: &Desired, error: &Error) -> Vec<Finding> {
    let key = object.key();
    let Some(status) = error.status() else { return vec![error.finding(&format!("write {key}"))] };
    let said = &status.message;
    let plain = |code, cause: String, fix: &str| vec![Finding::new(code, cause, fix).quoting([said])];
    let mut findings = match status.code {
        _ if status.is_webhook_failure() => {
            let fix = "repair the webhook's Service and pods, or remove its configuration";
            plain(Code::WebhookUnavailable, format!("a webhook that must see {key} does not answer"), fix)
        }
        _ if is_denial(status) => {
            plain(Code::AdmissionDenied, format!("a policy refuses {key}"), "change it to meet the policy named above")
        }
        403 => vec![forbidden(object, status).quoting([said])],
        404 if status.details.kind == "namespaces" => {
            vec![missing_namespace(&key.namespace).at(FieldPath::parse("metadata.namespace"))]
        }
        409 if !Conflict::all_in(status).is_empty() => {
            Conflict::all_in(status).iter().map(|conflict| conflicted(object, conflict)).collect()
        }
        _ if status.is_unconvertible() => unconvertible::explain(key, object.body(), said),
        _ if status.is_too_large() => plain(
            Code::InvalidManifest,
            format!("{key} is too large for the cluster"),
            "move its bulk into a volume or an image",
        ),
        422 if !status.details.causes.is_empty() => {
            let only_immutable = is_only_immutable(status);
            status
                .details
                .causes
                .iter()
                .filter(|cause| only_immutable || !is_immutable(cause))
                .map(|cause| invalid(object, cause))
                .collect()
        }
        _ if said.contains("failed to create typed") => schema_faults(object, said),
        400 | 422 => strict_faults(object, said),
        _ => vec![error.finding(&format!("write {key}"))],
    };
    if findings.is_empty() {
        findings = plain(Code::InvalidManifest, format!("{key} is not valid"), "correct what the message above names");
    }
    for line in findings.iter_mut().flat_map(|finding| &mut finding.evidence) {
        *line = abridged(&Redactor::scrub(object.body(), line));
    }
    findings
}

/// Some messages hold a dump of a whole pod template. Cutting at spaces leaves any secret value whole, to be masked.
fn abridged(line: &str) -> String {
    let words: Vec<_> = line.split(' ').collect();
    if line.len() <= LONGEST_QUOTE {
        return line.into();
    }
    let short = |word: &&str| if word.len() > 200 { "…" } else { word }.to_owned();
    let kept: Vec<_> = match words.len() {
        ..=60 => words.iter().map(short).collect(),
        count => words[..40].iter().chain(&["…"]).chain(&words[count - 15..]).map(short).collect(),
    };
    kept.join(" ")
}

pub fn missing_namespace(name: &str) -> Finding {
    Finding::new(
        Code::MissingNamespace,
        format!("namespace {name} does not exist"),
        "create it, add the Namespace to the deploy, or pass --create-namespace to apply",
    )
}

fn forbidden(object: &Desired, status: &Status) -> Finding {
    let (key, said) = (object.key(), &status.message);
    let (code, cause, fix) = if status.is_permission() {
        let place = if key.namespace.is_empty() { String::new() } else { format!(" in namespace {}", key.namespace) };
        let fix = match said.contains("attempting to grant") {
            true => "an account can only grant permissions that it holds; deploy this with one that does",
            false => "ask for the verbs get, list, watch, create and patch on them; see docs/permissions.md",
        };
        (Code::Forbidden, format!("this account may not write {}{place}", object.resource.plural), fix)
    } else if status.is_over_quota() {
        (
            Code::QuotaExceeded,
            format!("a quota has no room for {key}"),
            "raise the quota named above, or lower what the object requests",
        )
    } else if status.is_namespace_terminating() {
        (
            Code::StuckTerminating,
            format!("namespace {} is being deleted", key.namespace),
            "wait until the namespace is gone, and create it again",
        )
    } else if said.contains("error looking up service account") {
        let cause = format!(
            "ServiceAccount {} does not exist",
            object.body()["spec"]["serviceAccountName"].as_str().unwrap_or("default")
        );
        let finding = Finding::new(Code::MissingServiceAccount, cause, "create it, or correct the name");
        return finding.at(FieldPath::parse("spec.serviceAccountName"));
    } else {
        (Code::AdmissionDenied, format!("admission refuses {key}"), "change what the message above names")
    };
    Finding::new(code, cause, fix)
}

fn conflicted(object: &Desired, Conflict { manager, field, .. }: &Conflict) -> Finding {
    let cause = format!("{field} of {} is managed by {manager}, which has set another value", object.key());
    Finding::new(
        Code::FieldConflict,
        cause,
        "leave the field out of the manifest, name it in the annotation ashore.dev/ignore, or pass --force-conflicts to take it",
    )
    .at(field.clone())
}

fn invalid(object: &Desired, cause: &Cause) -> Finding {
    let key = object.key();
    let field = if cause.field.is_empty() || cause.field.contains("<nil>") { "a field" } else { &cause.field };
    let finding = if is_immutable(cause) {
        let fix = format!("undo the change, or pass --replace {key} to delete and recreate it");
        Finding::new(Code::ImmutableField, format!("{field} of {key} cannot change"), fix)
    } else if cause.reason == "FieldValueRequired" {
        Finding::new(Code::InvalidManifest, format!("{key} lacks {field}"), "add it")
    } else {
        Finding::new(
            Code::InvalidManifest,
            format!("{field} of {key} is not valid"),
            "correct it as the message above says",
        )
    };
    finding.at(FieldPath::parse(&cause.field)).quoting([format!("{}: {}", cause.field, cause.message)])
}

/// Server-side apply reports a manifest that does not fit the schema as an internal error, with a path for each fault.
fn schema_faults(object: &Desired, said: &str) -> Vec<Finding> {
    let key = object.key();
    let fault = |found: regex::Captures| {
        let (_, [path, problem]) = found.extract();
        let (field, shown) = (FieldPath::parse(path), path.trim_start_matches('.'));
        let finding =
            |cause, fix: &str| Finding::new(Code::InvalidManifest, cause, fix).quoting([format!("{path}: {problem}")]);
        if problem.contains("not declared in schema") {
            finding(unknown_field(object, shown), UNKNOWN_FIELD_FIX).at(field)
        } else if let Some(item) = problem.strip_prefix("duplicate entries for key ") {
            let fix = match item.contains("containerPort=") {
                true => {
                    "list the port once, under a name that its Services and probes all use; a post-renderer can do that to a chart"
                }
                false => "remove the earlier one; kubectl's client-side apply let the last one win",
            };
            finding(format!("{shown} of {key} has {item} twice"), fix).at(field.join(&FieldPath::parse(item)))
        } else if problem.starts_with("expected string") {
            finding(format!("{shown} of {key} must be a string"), "put the value in quotes").at(field)
        } else {
            finding(format!("{shown} of {key} has the wrong type or shape"), "correct it as the message above says")
                .at(field)
        }
    };
    SCHEMA_FAULT.captures_iter(said).map(fault).collect()
}

/// The fields that the server says it does not know.
pub(crate) fn unknown_fields(error: &Error) -> Vec<FieldPath> {
    let said = error.status().map_or("", |status| &status.message);
    let undeclared = SCHEMA_FAULT.captures_iter(said).filter(|found| found[2].contains("not declared in schema"));
    let strict = STRICT_FAULT.captures_iter(said).map(|found| FieldPath::parse(&found[2]));
    undeclared.map(|found| FieldPath::parse(&found[1])).chain(strict).collect()
}

fn strict_faults(object: &Desired, said: &str) -> Vec<Finding> {
    let fault = |found: regex::Captures| {
        Finding::new(Code::InvalidManifest, unknown_field(object, &found[2]), UNKNOWN_FIELD_FIX)
            .at(FieldPath::parse(&found[2]))
            .quoting([&found[0]])
    };
    STRICT_FAULT.captures_iter(said).map(fault).collect()
}

fn unknown_field(object: &Desired, path: &str) -> String {
    format!("a {} has no field {}", object.body()["kind"].text(), text::shorten(path, 200))
}

/// Leaves one finding where many objects fail for the one reason.
pub(crate) fn collapse(findings: &mut Vec<Finding>) {
    let mut seen = std::collections::HashSet::new();
    findings.retain(|finding| finding.code == Code::InvalidManifest || seen.insert(finding.cause.clone()));
}
