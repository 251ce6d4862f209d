use ashore_health::{
    View,
    model::{Json, kind},
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, Severity, text};
use serde_json::Value;

use super::certificate;

/// Its class and its certificates.
pub(crate) fn check(view: &View, key: &ObjectKey, ingress: &Value) -> Vec<Finding> {
    let certificates = ingress["spec"]["tls"].items().iter().enumerate().filter_map(|(index, tls)| {
        let secret =
            kind::core("Secret").named(&key.namespace, tls["secretName"].as_str().filter(|name| !name.is_empty())?);
        let mut hosts: Vec<_> = tls["hosts"].items().iter().map(Json::text).collect();
        // The only certificate, with no hosts of its own, is for those of the rules.
        if hosts.is_empty() && ingress["spec"]["tls"].items().len() == 1 {
            hosts.extend(ingress["spec"]["rules"].items().iter().filter_map(|rule| rule["host"].as_str()));
        }
        Some(
            certificate::check(view, key, &secret, &hosts)?
                .at(FieldPath::parse("spec.tls").index(index).key("secretName")),
        )
    });
    certificates.chain(class(view, key, ingress)).collect()
}

fn class(view: &View, key: &ObjectKey, ingress: &Value) -> Option<Finding> {
    // An address shows that a controller has taken it up, and the annotation needs no IngressClass.
    let has_an_address = !ingress["status"]["loadBalancer"]["ingress"].items().is_empty();
    let wanted = ingress["spec"]["ingressClassName"].as_str();
    if (has_an_address && wanted.is_none())
        || ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"].is_string()
    {
        return None;
    }
    let classes = view.all(kind::networking("IngressClass"), "")?;
    let names = || classes.iter().map(|class| class.name());
    let is_default =
        |class: &&Value| class["metadata"]["annotations"]["ingressclass.kubernetes.io/is-default-class"] == "true";
    let (cause, is_sure) = match wanted {
        Some(name) if names().any(|known| known == name) => return None,
        Some(name) => (
            format!("{key} asks for IngressClass {name}, which does not exist"),
            !classes.is_empty() && !has_an_address,
        ),
        // Some controllers take every Ingress that names no class.
        None if classes.is_empty() || classes.iter().any(is_default) => return None,
        None => (
            format!("{key} names no class, no IngressClass is the default, and no controller has given it an address"),
            false,
        ),
    };
    let fix = match classes.is_empty() {
        true => "install an ingress controller; the cluster has no IngressClass".into(),
        false => format!(
            "set ingressClassName to one of {}{}",
            text::list(names()),
            text::did_you_mean(wanted.unwrap_or_default(), names())
        ),
    };
    let finding = Finding::new(Code::IngressClass, cause, fix).on(key).at(FieldPath::parse("spec.ingressClassName"));
    Some(if is_sure { finding.with_severity(Severity::Error) } else { finding.likely() })
}
