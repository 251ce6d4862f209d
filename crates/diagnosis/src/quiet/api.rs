//! An API that an extension should serve, and does not.

use ashore_health::kinds::autoscaler;
use ashore_report::{Code, FieldPath, Finding, GroupKind, Severity};

use ashore_health::model::{Conditions, Json, kind};

use crate::{
    Case,
    graph::Link,
    path::{CallSymptom, Reach, backends},
};

pub(super) fn check(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    for (key, api) in view.held(GroupKind::new("apiregistration.k8s.io", "APIService"), "") {
        let Some(condition) = api.condition("Available").filter(|available| available.is_false()) else { continue };
        let (reference, group) = (&api["spec"]["service"], api["spec"]["group"].text());
        let service = kind::core("Service").named(reference["namespace"].text(), reference["name"].text());
        let names_it = |finding: &Finding| finding.evidence.iter().any(|line| line.contains(group));
        let scalers = view.held(autoscaler::kind(), namespace).into_iter().map(|(scaler, _)| scaler.clone());
        let own = kind::core("Namespace").named("", namespace);
        let waiting: Vec<_> = scalers
            .chain([own])
            .filter(|other| !group.is_empty() && case.graph.findings_of(other).any(names_it))
            .collect();
        if waiting.is_empty() && !namespace.is_empty() && service.namespace != namespace {
            continue;
        }
        let cause =
            format!("{key} is not available: {service} in namespace {} does not answer for it", service.namespace);
        let fix = format!(
            "repair that Service and its pods, or delete {key}; until then no namespace can finish being deleted"
        );
        let finding = Finding::new(Code::ApiUnavailable, cause, fix).on(key).at(FieldPath::parse("spec.service"));
        let cause = case.report(finding.with_severity(Severity::Error).quoting([condition.to_string()]), &[&service]);
        for other in waiting {
            let explains = &[Code::AutoscalerStuck, Code::StuckTerminating];
            case.graph.link(Link { explains, ..Link::new(&other, "needs that API", cause.clone()) });
        }
        let reach = view
            .object(&service)
            .found()
            .map_or(Reach::Unknown, |found| backends::reach(&case.world, found, &[], CallSymptom::None));
        let explains = &[Code::ApiUnavailable, Code::ResourceNotReady];
        case.graph.link(Link::new(key, "is not served", cause));
        case.trace(reach, Severity::Warning, |cause| Link {
            explains,
            ..Link::new(key, format!("is served by {service}"), cause)
        });
    }
}
