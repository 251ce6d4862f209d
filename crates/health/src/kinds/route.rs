use serde_json::Value;

use super::{ingress::backends, service::matches};
use crate::{
    Target, View, WorkloadKind,
    model::{Json, Labels, kind},
    top_level,
};

/// What else a request to `target` passes through, in order: Ingresses, Services, then the workloads behind them.
pub fn along_route(view: &View, target: &Target) -> Vec<Target> {
    let namespace = &target.key.namespace;
    let sends_to = |ingress: &Value| {
        backends(ingress).iter().map(|(_, backend)| backend["name"].text().to_owned()).collect::<Vec<_>>()
    };
    let ingress_kind = ashore_report::GroupKind::new("networking.k8s.io", "Ingress");
    let (mut route, services) = match (target.key.kind.parts(), view.object(&target.key).found()) {
        (("", "Service"), _) => {
            let ingresses = view.all(ingress_kind.clone(), namespace).unwrap_or_default();
            let ahead = ingresses.into_iter().filter(|ingress| sends_to(ingress).contains(&target.key.name));
            let ahead =
                ahead.map(|ingress| Target::new(ingress_kind.named(namespace, ingress.name()), "networking.k8s.io/v1"));
            (ahead.collect(), vec![target.key.name.clone()])
        }
        (("networking.k8s.io", "Ingress"), Some(ingress)) => (Vec::new(), sends_to(ingress)),
        _ => return Vec::new(),
    };
    for workload in WorkloadKind::all().filter(|workload| workload.is_listed() && !workload.runs_to_completion) {
        view.all(workload.group_kind(), namespace);
    }
    view.pods(namespace);
    for key in services.iter().map(|name| kind::core("Service").named(namespace, name)) {
        let Some(service) = view.object(&key).found() else { continue };
        let selector: Labels = service["spec"]["selector"].typed();
        let selected = |found: &Target| match view.snapshot.pods.get(&found.key) {
            Some(pod) => matches(&selector, &pod.metadata.labels),
            None => view.snapshot.objects.get(&found.key).is_some_and(|workload| {
                matches(&selector, &workload["spec"]["template"]["metadata"]["labels"].typed())
            }),
        };
        route.push(Target { named: true, ..Target::new(key, "v1") });
        route.extend(
            top_level(view.snapshot).into_iter().filter(|found| found.key.namespace == *namespace && selected(found)),
        );
    }
    route
}
