//! An admission webhook with nothing behind it, or one that has failed the API server.

use std::collections::BTreeMap;

use ashore_health::{
    kinds::ingress::check_backend,
    model::{Json, kind, selects},
};
use ashore_report::{Code, FieldPath, Finding, GroupKind, ObjectKey, Severity, text};
use ashore_syntax::says;
use serde_json::{Value, json};

use crate::{
    Case,
    graph::{Cause, Link},
    path::{
        BreakKind, CallSymptom, Reach, backends,
        firewall::{self, may_select},
    },
};

const TIMEOUTS: &[&str] = &["deadline exceeded", "i/o timeout", "timed out", "timeout exceeded", "handshake timeout"];

pub(super) fn check(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    let kinds = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"];
    for (key, configuration) in
        kinds.iter().flat_map(|name| view.held(GroupKind::new("admissionregistration.k8s.io", name), ""))
    {
        for (index, hook) in configuration["webhooks"].items().iter().enumerate() {
            check_one(case, namespace, key, index, hook);
        }
    }
}

fn check_one(case: &mut Case, namespace: &str, key: &ObjectKey, index: usize, hook: &Value) {
    let (view, reference, name) = (case.world.view, &hook["clientConfig"]["service"], hook["name"].text());
    let service = kind::core("Service").named(reference["namespace"].text(), reference["name"].text());
    let refuses = hook["failurePolicy"] != "Ignore";
    let is_at_home = namespace.is_empty() || service.namespace == namespace;
    if !(is_at_home || (refuses && may_select(view, &hook["namespaceSelector"], namespace))) {
        return;
    }
    let refused = refused_by(case, name);
    let port = json!(reference["port"].as_u64().unwrap_or(443));
    let missing = reference.is_object().then(|| check_backend(view, key, &service, &port)).flatten();
    let found = reference.is_object().then(|| view.object(&service).found()).flatten();
    let said = refused.values().next();
    let ports = found.filter(|_| said.is_some()).map_or(&[][..], |found| found["spec"]["ports"].items());
    let ports: Vec<_> = ports.iter().filter(|own| own["port"] == port).collect();
    let symptom =
        if said.is_some_and(|said| says(said, &["refused"])) { CallSymptom::Refused } else { CallSymptom::None };
    let mut reach = found.map_or(Reach::Unknown, |found| backends::reach(&case.world, found, &ports, symptom));
    if let (Reach::Open(callees), Some(port), true) =
        (&reach, ports.first(), said.is_some_and(|said| says(said, TIMEOUTS)))
        && let Some(blocked) = firewall::from_the_outside(&case.world, key, callees, port)
    {
        reach = Reach::Broken(BreakKind::Mistake, Box::new(blocked));
    }
    let (why, fix) = match (&missing, &reach, said) {
        (Some(missing), ..) => (missing.cause.replacen(&key.to_string(), "it", 1), missing.fix.clone()),
        (None, Reach::Broken(_, broken), _)
            if !matches!(broken.code, Code::ScaledToZero | Code::SelectorMatchesNothing) =>
        {
            (
                format!("calls to {service} do not arrive"),
                "let the API server's traffic reach the webhook's pods".into(),
            )
        }
        (None, Reach::Down(..) | Reach::Broken(..), _) => {
            (format!("{service} has no ready pod"), "bring its pods back".into())
        }
        (None, _, Some(said)) => reading_of(said),
        _ => return,
    };
    let resources = hook["rules"].items().iter().flat_map(|rule| rule["resources"].items()).map(Json::text);
    let outcome = if refuses { "are refused" } else { "pass unchecked" };
    let cause = format!(
        "webhook {name} of {key} cannot be called, so writes to {} {outcome}: {why}",
        text::list_at_most(4, resources)
    );
    let finding =
        Finding::new(Code::WebhookUnavailable, cause, format!("{fix}; if the webhook is left over, delete {key}"));
    let finding = finding.on(key).at(FieldPath::parse("webhooks").index(index).key("clientConfig"));
    // It is an error once it has refused something, which the links below tell.
    let finding = finding
        .quoting(reference.is_object().then(|| format!("it sends to {service} in namespace {}", service.namespace)))
        .quoting(said)
        .with_severity(Severity::Warning);
    // One that picks its objects by label may well have none here.
    let picks = hook["objectSelector"].as_object().is_some_and(|selector| !selector.is_empty());
    let applies = is_at_home
        || !picks
        || case.world.peers(namespace).iter().any(|peer| selects(&hook["objectSelector"], &peer.labels));
    let cause = if applies { case.report(finding, &[]) } else { Cause::Finding(case.graph.add(finding, false)) };
    for subject in refused.keys() {
        case.graph.link(Link {
            explains: &[Code::WebhookUnavailable],
            ..Link::new(subject, "needs it for new pods", cause.clone())
        });
    }
    case.trace(reach, Severity::Warning, |cause| Link {
        explains: &[Code::WebhookUnavailable],
        ..Link::new(key, format!("sends to {service}"), cause)
    });
}

/// The subjects whose pods the webhook of this name has kept out, each with what the API server said.
fn refused_by(case: &Case, name: &str) -> BTreeMap<ObjectKey, String> {
    let quoted = format!("\"{name}\"");
    let said = |subject: &ObjectKey| {
        let refusals = case.graph.findings_of(subject).filter(|found| found.code == Code::WebhookUnavailable);
        let line = refusals.flat_map(|found| &found.evidence).find(|line| line.contains(&quoted))?;
        Some((subject.clone(), line.clone()))
    };
    case.subjects.iter().filter_map(said).collect()
}

/// Why a webhook whose pods look well fails, and the fix.
fn reading_of(said: &str) -> (String, String) {
    let (why, fix) = match () {
        () if says(said, &["x509", "certificate", "pem"]) => (
            "the API server does not accept its TLS certificate",
            "renew the certificate, and set caBundle to the CA that signed it",
        ),
        () if says(said, &["http response to https", "look like a tls"]) => {
            ("it does not speak TLS", "point the webhook's clientConfig at a port that serves TLS")
        }
        () if says(said, TIMEOUTS) => (
            "it does not answer within its timeout",
            "see its log and what lies between the API server and its pods, or raise timeoutSeconds",
        ),
        () => ("it gives no valid answer", "see its log, and check the port and path in clientConfig"),
    };
    (why.into(), fix.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_read_for_its_reason() {
        for (said, why) in [
            ("tls: failed to verify certificate: x509: certificate signed by unknown authority", "TLS certificate"),
            ("http: server gave HTTP response to HTTPS client", "does not speak TLS"),
            ("net/http: TLS handshake timeout", "timeout"),
            ("context deadline exceeded", "timeout"),
        ] {
            assert!(reading_of(said).0.contains(why), "{said}");
        }
    }
}
