//! What would go wrong after a successful apply, by the same rules as a failed deploy.
//!
//! The view holds the deploy's own objects as if they were already there.

mod quota;

use ashore_report::{Code, FieldPath, Finding, ObjectKey};
use ashore_syntax::Image;
pub use quota::{Resize, quota_warnings};
use serde_json::Value;

use crate::{
    Depth, Evidence, Lookup, Missing, Producers, Reference, View,
    kinds::service,
    model::{Container, Json, Labels, PodSpec, Quantity, kind, read},
    pod_spec, pods_wanted,
    rules::{Workload, autoscaler, claim, creation, pull, reference, scheduling},
    template_path,
};

/// The trouble that `object` would run into.
pub fn plan_warnings<'a>(view: &'a View<'a>, key: &'a ObjectKey, object: &'a Value) -> Vec<Finding> {
    let workload = Workload { view, key, object, depth: Depth::Causes };
    let findings = match (key.kind.parts(), pod_spec(key, object)) {
        (("", "PersistentVolumeClaim"), _) => claim::class_missing(view, object, false).into_iter().collect(),
        (("", "Service"), _) => of_service(view, key, object),
        (_, Some(spec)) if pods_wanted(key, object) > 0 => of_pods(&workload, &spec),
        _ => Vec::new(),
    };
    findings.into_iter().map(|finding| finding.on(key)).collect()
}

/// The images in `object` that no node could parse. It needs no cluster.
pub fn invalid_images(key: &ObjectKey, object: &Value) -> Vec<Finding> {
    let Some((spec, path)) = pod_spec(key, object).zip(template_path(&key.kind)) else { return Vec::new() };
    // A blank image is one that a trigger or a webhook fills in.
    let invalid = spec
        .all_containers()
        .filter(|(container, _)| !container.image.trim().is_empty() && Image::parse(&container.image).is_err());
    let finding = |(container, role): (&Container, _)| {
        let (cause, fix) = pull::invalid_name(&container.image);
        let field = path.clone().key("spec").join(&container.path(role)).key("image");
        Finding {
            container: Some(container.name.clone()),
            ..Finding::new(Code::ImageNameInvalid, cause, fix).at(field).on(key)
        }
    };
    invalid.map(finding).collect()
}

/// A warning for each field of the pod template that the checks had to pass over.
pub fn unread_fields(key: &ObjectKey, object: &Value) -> Vec<Finding> {
    let Some(path) = template_path(&key.kind).map(|template| template.key("spec")) else { return Vec::new() };
    let finding = |field: FieldPath| {
        let field = path.clone().join(&field);
        let cause = format!("{field} of {key} is not of the type that Ashore expects, so it has not been checked");
        Finding::new(Code::HealthUnknown, cause, "check its value; the rest of the object has been checked")
            .at(field)
            .on(key)
    };
    path.get(object).into_iter().flat_map(|spec| read::<PodSpec>(spec).1).map(finding).collect()
}

fn of_pods(workload: &Workload, spec: &PodSpec) -> Vec<Finding> {
    let Workload { view, key, object, .. } = *workload;
    let lacking = |wanted: &Reference| {
        let finding = reference::check(workload, wanted, "")?;
        let producers = Producers::in_view(view).of(Missing::Object(&wanted.key(&key.namespace)));
        // A resource that only names an object which exists is more likely to read it than to add a key to it.
        let is_produced = producers.iter().any(|producer| match producer.evidence {
            Evidence::Possible => false,
            Evidence::Likely => finding.code != Code::MissingKey || producer.key.is("batch", "Job"),
            Evidence::Declared => true,
        });
        (!is_produced).then_some(finding)
    };
    let mut findings: Vec<_> = crate::references(spec).iter().filter_map(lacking).collect();
    findings.extend(creation::account_missing(workload, false));
    let templates = object["spec"]["volumeClaimTemplates"].items();
    for (name, field) in
        claim::claims(spec).filter(|(name, _)| !templates.iter().any(|template| template.name() == *name))
    {
        let absent = view.object(&kind::core("PersistentVolumeClaim").named(&key.namespace, name)) == Lookup::Absent;
        if absent {
            findings.push(claim::missing(workload, name, &field));
        }
    }
    for (index, template) in templates.iter().enumerate() {
        let field = FieldPath::parse("spec.volumeClaimTemplates").index(index).keys(&["spec", "storageClassName"]);
        findings.extend(claim::class_missing(view, template, false).map(|finding| finding.at(field)));
    }
    findings.extend(unschedulable(workload, spec));
    findings.extend(long_pre_stop(workload, spec));
    let mut causes = std::collections::HashSet::new();
    findings.retain(|finding| causes.insert(finding.cause.clone()));
    findings
}

/// Judges by what a node could ever hold. What is free now changes by the minute, and with the rollout itself.
fn unschedulable(workload: &Workload, spec: &PodSpec) -> Option<Finding> {
    // A DaemonSet that matches no node is at rest by design, and it tolerates more than its template says.
    if workload.key.is("apps", "DaemonSet") || !spec.node_name.is_empty() {
        return None;
    }
    let nodes = workload.view.all(kind::core("Node"), "").filter(|nodes| !nodes.is_empty())?;
    let finding = scheduling::no_node_suits(workload, spec, &nodes).or_else(|| {
        let suitable = scheduling::suitable(spec, &nodes);
        let fits_none = |(resource, needed): &(String, f64)| {
            suitable.iter().all(|node| Quantity::exceeds(*needed, scheduling::allocatable(node, resource)))
        };
        let (resource, _) = spec.requests().into_iter().find(fits_none)?;
        Some(scheduling::too_big(workload, spec, &resource, &nodes))
    });
    finding.filter(|_| !autoscaler::adds_nodes(workload.view, &nodes))
}

fn long_pre_stop(workload: &Workload, spec: &PodSpec) -> Option<Finding> {
    let grace = spec.termination_grace_period_seconds.unwrap_or(30);
    spec.all_containers().find_map(|(container, role)| {
        let hook = &container.lifecycle["preStop"];
        let words: Vec<_> =
            hook["exec"]["command"].items().iter().flat_map(|part| part.text().split([' ', ';', '&', '\n'])).collect();
        let sleeps = words.windows(2).filter(|pair| pair[0].rsplit('/').next() == Some("sleep"));
        let seconds =
            sleeps.filter_map(|pair| pair[1].trim_end_matches('s').parse::<u32>().ok()).map(u64::from).sum::<u64>();
        let seconds =
            Some(seconds.max(hook["sleep"]["seconds"].count())).filter(|seconds| *seconds > 0 && *seconds >= grace)?;
        let cause =
            format!("the preStop hook of {} sleeps {seconds}s, and the pod is killed after {grace}s", container.name);
        let fix = "raise terminationGracePeriodSeconds above the sleep plus the time that the program needs to stop";
        Some(
            Finding::new(Code::PreStopTooLong, cause, fix)
                .at(workload.field(&container.path(role).keys(&["lifecycle", "preStop"]))),
        )
    })
}

fn of_service(view: &View, key: &ObjectKey, object: &Value) -> Vec<Finding> {
    let selector: Labels = object["spec"]["selector"].typed();
    let selected = |(key, workload): (&ObjectKey, &Value)| {
        let template = template_path(&key.kind)?.get(workload)?;
        let labels = &template["metadata"]["labels"];
        selector.iter().all(|(key, value)| labels[key] == *value).then(|| template["spec"].typed())
    };
    if selector.is_empty() {
        return Vec::new();
    }
    let planned =
        view.snapshot.objects.iter().filter(|(other, _)| other.namespace == key.namespace && other.kind != key.kind);
    let specs: Vec<PodSpec> = planned.filter_map(selected).collect();
    let pods = Missing::Pods { namespace: &key.namespace, selector: &selector };
    match specs.is_empty() {
        true if Producers::in_view(view).will_create(pods) => Vec::new(),
        true => service::selects_nothing(view, key, object).into_iter().collect(),
        false => service::wrong_ports(key, object, &specs.iter().collect::<Vec<_>>(), false),
    }
}
