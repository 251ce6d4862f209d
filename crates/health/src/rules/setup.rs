//! What goes wrong on the node before any container starts. Only events say so.

use ashore_report::{Code, FieldPath, Finding};

use super::{PodCase, reference::is_about_a_reference, says};
use crate::model::Event;

/// The newest complaint with one of `reasons`, unless the pod has got further since.
fn complaint<'a>(case: &PodCase<'a>, reasons: &[&str]) -> Option<&'a Event> {
    let sandbox_is_up = case.pod.condition("PodReadyToStartContainers").is_some_and(|ready| ready.is_true());
    if !case.is_being_set_up() || sandbox_is_up || case.events().any(|event| event.container().is_some()) {
        return None;
    }
    case.events().find(|event| reasons.contains(&event.reason.as_str()) && !is_about_a_reference(&event.message))
}

pub(super) fn mount_failed(case: &PodCase) -> Option<Finding> {
    let event = complaint(case, &["FailedMount", "FailedAttachVolume", "FailedMapVolume"])?;
    // The kubelet says this of a busy API server, and gets the object on its next try.
    if says(&event.message, &["failed to sync"]) && !case.workload.is_thorough() {
        return None;
    }
    let volumes = FieldPath::default().key("volumes");
    let (field, cause) =
        match case.pod.spec.volumes.iter().find(|volume| event.message.contains(&format!("\"{}\"", volume.name))) {
            Some(volume) => (volumes.named(&volume.name), format!("volume {} cannot be mounted", volume.name)),
            None => (volumes, "a volume cannot be attached or mounted".into()),
        };
    let fix = match () {
        () if says(&event.message, &["multi-attach"]) => {
            "the volume fits one node at a time and an old pod holds it; use strategy: Recreate, or a ReadWriteMany volume"
        }
        () if says(&event.message, &["hostpath"]) => {
            "create that path on the node, or correct hostPath's path and type"
        }
        () => "see the message above, and the logs of the volume's driver on that node",
    };
    Some(case.finding(Code::VolumeMount, &field, cause, fix).quoting([event.to_string()]))
}

pub(super) fn sandbox_failed(case: &PodCase) -> Option<Finding> {
    let event = complaint(case, &["FailedCreatePodSandBox", "NetworkNotReady", "FailedCreatePodContainer"])?;
    let (field, fix) = match () {
        () if says(&event.message, &["no runtime for", "runtimehandler", "runtime handler"]) => {
            ("runtimeClassName", "install that runtime on the node, or use another runtimeClassName")
        }
        () if says(&event.message, &["sysctl", "/proc/sys/"]) => {
            ("securityContext.sysctls", "correct the sysctl that the message names")
        }
        () if says(&event.message, &["network", "cni"]) => {
            ("", "check the network plugin on that node, and that it has free addresses")
        }
        () => ("", "see the message above, and the container runtime's log on that node"),
    };
    let cause = format!("node {} cannot set up the pod's sandbox", case.pod.spec.node_name);
    Some(case.finding(Code::SandboxFailed, &FieldPath::parse(field), cause, fix).quoting([event.to_string()]))
}
