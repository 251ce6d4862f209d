//! A claim that was asked to grow, and has not.

use ashore_health::{
    model::{Condition, Json, Quantity, kind},
    rules::claim::claims,
};
use ashore_report::{Code, FieldPath, Finding};
use ashore_syntax::log::Topic;

use crate::{Case, calls, graph::Link};

const FAILURES: [&str; 2] = ["VolumeResizeFailed", "FileSystemResizeFailed"];

pub(super) fn check(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    for (key, claim) in view.held(kind::core("PersistentVolumeClaim"), namespace) {
        let wanted = Quantity::from(&claim["spec"]["resources"]["requests"]["storage"]);
        let held = Quantity::from(&claim["status"]["capacity"]["storage"]);
        let is_short = claim["status"]["phase"] == "Bound" && Quantity::exceeds(wanted.amount(), held.amount());
        let mut conditions = claim["status"]["conditions"].items().iter().map(Condition::from);
        let error =
            conditions.find(|own| own.is_true() && own.kind.ends_with("ResizeError")).map(|own| own.to_string());
        let events = if is_short { view.events(&key.namespace, claim.uid()) } else { Vec::new() };
        let event = events.iter().rfind(|event| FAILURES.contains(&event.reason.as_str())).map(ToString::to_string);
        let Some(said) = error.or(event) else { continue };
        let cause = format!("the resize of {key} has failed, so it still has {}", held.0);
        let finding = Finding::new(
            Code::ResizeStuck,
            cause,
            "correct what the volume's driver reports above, or request a smaller size",
        );
        let finding = finding.on(key).at(FieldPath::parse("spec.resources.requests.storage")).quoting([said]);
        let cause = case.report(finding, &[key]);
        for peer in case.world.peers(&key.namespace).iter() {
            if claims(&peer.spec).any(|(name, _)| name == key.name) {
                let is_full =
                    peer.each_container(view, |container| calls::complaint(&container, Topic::DiskFull).is_some());
                if is_full.contains(&true) {
                    let explains = &[Code::Exhausted, Code::CrashLoop, Code::ReadinessProbe, Code::JobFailed];
                    case.graph.link(Link { explains, ..Link::new(&peer.key, "has filled it", cause.clone()) });
                }
            }
        }
    }
}
