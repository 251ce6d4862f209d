use ashore_report::{Code, Ends, FieldPath, Finding, text};
use serde_json::Value;

use super::{PodCase, Workload};
use crate::{
    Lookup, View,
    model::{Json, PodSpec, kind},
};

const ONE_POD: &str = "ReadWriteOncePod";
/// A provisioner that has not complained gets this long before a claim without a volume is worth a word.
const PROVISIONING: std::time::Duration = std::time::Duration::from_secs(10);

pub(super) fn pod_waits_for_claim(case: &PodCase) -> Option<Finding> {
    if !case.pod.spec.node_name.is_empty() || !case.pod.is_active() {
        return None;
    }
    let verdict = case.pod.unschedulable().map(|verdict| verdict.message.as_str());
    let blamed = verdict.is_some_and(|said| {
        super::says(said, &["persistentvolumeclaim", "persistent volumes to bind", "readwriteoncepod"])
    });
    // While a volume is provisioned for it, a pod has no verdict at all.
    if !blamed && (verdict.is_some() || case.age().as_secs() < 2) {
        return None;
    }
    let found = claims(&case.pod.spec).find_map(|(name, field)| {
        match case.view.object(&kind::core("PersistentVolumeClaim").named(case.namespace(), name)) {
            Lookup::Absent => Some(missing(case.workload, name, &field)),
            Lookup::Found(claim) if claim["metadata"]["deletionTimestamp"].is_string() => {
                let cause = format!("claim {name} is being deleted, so no new pod can use it");
                let fix = "the claim is deleted once no pod mounts it; save its data first, then recreate it";
                Some(case.finding(Code::VolumeUnbound, &field, cause, fix))
            }
            Lookup::Found(claim) if claim["status"]["phase"] != "Bound" => {
                let is_being_provisioned = claim["spec"]["volumeName"].is_null() && case.age() < PROVISIONING;
                let insists = case.workload.is_thorough() || (blamed && !is_being_provisioned);
                let finding = unbound(case.view, claim, insists)?;
                Some(finding.at(template_field(case, name).unwrap_or_else(|| case.workload.field(&field))))
            }
            Lookup::Found(claim) => {
                let serves_one = claim["spec"]["accessModes"].items().iter().any(|mode| mode == ONE_POD);
                (serves_one && verdict.is_some_and(|said| said.contains(ONE_POD))).then(|| {
                    let cause = format!("claim {name} is {ONE_POD}, and another pod has it");
                    case.finding(
                        Code::VolumeMount,
                        &field,
                        cause,
                        "run one such pod at a time, with strategy: Recreate",
                    )
                })
            }
            Lookup::Unknown => blamed.then(|| {
                let finding = case.finding(
                    Code::VolumeUnbound,
                    &field,
                    format!("the pod waits for claim {name}"),
                    "see the claim's events",
                );
                let absent = verdict.is_some_and(|said| said.contains(&format!("\"{name}\" not found")));
                if absent { missing(case.workload, name, &field) } else { finding }
            }),
        }
    });
    Some(found?.quoting(verdict))
}

/// Each claim that `spec` names, and where.
pub fn claims(spec: &PodSpec) -> impl Iterator<Item = (&str, FieldPath)> {
    spec.volumes.iter().filter_map(|volume| {
        let field =
            FieldPath::default().key("volumes").named(&volume.name).keys(&["persistentVolumeClaim", "claimName"]);
        Some((volume.persistent_volume_claim.as_ref()?.name.as_str(), field))
    })
}

/// The storage class of the StatefulSet's template that a claim was made from.
fn template_field(case: &PodCase, claim: &str) -> Option<FieldPath> {
    let templates = case.workload.object["spec"]["volumeClaimTemplates"].items();
    let index =
        templates.iter().position(|template| claim == format!("{}-{}", template.name(), case.pod.metadata.name))?;
    Some(FieldPath::parse("spec.volumeClaimTemplates").index(index).keys(&["spec", "storageClassName"]))
}

pub(crate) fn missing(workload: &Workload, name: &str, field: &FieldPath) -> Finding {
    let namespace = &workload.key.namespace;
    let guess = text::did_you_mean(name, workload.view.names(kind::core("PersistentVolumeClaim"), namespace));
    let cause = format!("PersistentVolumeClaim {name} does not exist in namespace {namespace}");
    let finding = Finding::new(Code::VolumeUnbound, cause, format!("create it, or correct the name{guess}"));
    finding.ending(Ends::AfterGrace).at(workload.field(field))
}

fn class<'a>(view: &View<'a>, claim: &Value) -> Lookup<&'a Value> {
    match claim["spec"]["storageClassName"].as_str().filter(|name| !name.is_empty()) {
        Some(name) => view.object(&kind::storage_class().named("", name)),
        None => Lookup::Unknown,
    }
}

pub(crate) fn waits_for_consumer(view: &View, claim: &Value) -> bool {
    let wanted = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    let by_event = || {
        view.events(claim["metadata"]["namespace"].text(), claim.uid())
            .iter()
            .any(|event| event.reason == "WaitForFirstConsumer")
    };
    let lazy =
        class(view, claim).found().map_or_else(by_event, |class| class["volumeBindingMode"] == "WaitForFirstConsumer");
    lazy && !wanted && claim["spec"]["volumeName"].is_null()
}

/// A claim may name a class that is only a label on volumes made by hand, so those are looked for too.
pub(crate) fn class_missing(view: &View, claim: &Value, controller_says_so: bool) -> Option<Finding> {
    let name = claim["spec"]["storageClassName"].as_str().filter(|_| claim["spec"]["volumeName"].is_null())?;
    match class(view, claim) {
        Lookup::Absent => {}
        Lookup::Unknown if controller_says_so => {}
        _ => return None,
    }
    let volumes = view.all(kind::core("PersistentVolume"), "").unwrap_or_default();
    if volumes
        .iter()
        .any(|volume| volume["spec"]["storageClassName"] == name && volume["status"]["phase"] != "Released")
        && !controller_says_so
    {
        return None;
    }
    let guess = text::did_you_mean(name, view.names(kind::storage_class(), ""));
    let cause = format!("claim {} asks for storage class {name}, which does not exist", claim.name());
    let finding =
        Finding::new(Code::VolumeUnbound, cause, format!("create the class, or use {}{guess}", on_offer(view)));
    Some(finding.ending(Ends::AfterGrace).at(FieldPath::parse("spec.storageClassName")))
}

fn on_offer(view: &View) -> String {
    match view.all(kind::storage_class(), "") {
        Some(classes) => format!("one that the cluster has ({})", text::list(classes.iter().map(|class| class.name()))),
        None => "one that the cluster has".into(),
    }
}

/// A claim that names its volume can have no other.
fn own_volume(view: &View, claim: &Value, insist: bool) -> Option<Finding> {
    let is_lost = claim["status"]["phase"] == "Lost";
    let name = claim["spec"]["volumeName"].as_str().filter(|_| is_lost || insist)?;
    let (state, fix) = match view.object(&kind::core("PersistentVolume").named("", name)) {
        Lookup::Found(volume) => {
            let holder = &volume["spec"]["claimRef"];
            holder["uid"].as_str().filter(|uid| *uid != claim.uid())?;
            let (phase, earlier) = (volume["status"]["phase"].text(), holder["name"].text());
            let fix = "if its data is meant for this claim, remove the volume's claimRef";
            (format!("is {phase}, and kept for another claim, {earlier}"), fix)
        }
        Lookup::Unknown if !is_lost => return None,
        _ => ("does not exist".into(), "create that PersistentVolume, or recreate the claim and restore its data"),
    };
    let how = if is_lost { "is Lost: it was bound to" } else { "asks for" };
    let cause = format!("claim {} {how} PersistentVolume {name}, which {state}", claim.name());
    Some(Finding::new(Code::VolumeUnbound, cause, fix).at(FieldPath::parse("spec.volumeName")))
}

/// Why a claim is not bound. Provisioning takes a while, so without `insist` it takes a complaint to make a finding.
pub(crate) fn unbound(view: &View, claim: &Value, insist: bool) -> Option<Finding> {
    let events = view.events(claim["metadata"]["namespace"].text(), claim.uid());
    let last = events.last();
    let class_unknown =
        last.is_some_and(|event| event.message.starts_with("storageclass") && event.message.ends_with("not found"));
    let finding = class_missing(view, claim, class_unknown).or_else(|| own_volume(view, claim, insist)).or_else(|| {
        let complained = last.is_some_and(|event| event.is_warning() || event.reason == "FailedBinding");
        let fix = match class(view, claim).found() {
            Some(class) => format!(
                "check that the provisioner {} runs, or make a PersistentVolume that fits",
                class["provisioner"].text()
            ),
            None => format!("make a PersistentVolume that fits, or set storageClassName to {}", on_offer(view)),
        };
        let finding = Finding::new(Code::VolumeUnbound, format!("claim {} has no volume", claim.name()), fix);
        (insist || complained).then(|| finding.at(FieldPath::parse("spec.storageClassName")))
    });
    Some(finding?.quoting(last.map(ToString::to_string)))
}
