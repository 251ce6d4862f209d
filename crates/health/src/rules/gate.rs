use ashore_report::{Code, FieldPath, Finding, text};

use super::PodCase;
use crate::pod_health::closed_gates;

pub(super) fn scheduling_gated(case: &PodCase) -> Option<Finding> {
    let gates = Some(&case.pod.spec.scheduling_gates).filter(|gates| !gates.is_empty())?;
    let cause = format!("the pod is held by the scheduling gate {}", text::list(gates.iter().map(|gate| &gate.name)));
    let fix = "check the controller that should lift the gate, or remove it from schedulingGates";
    Some(case.finding(Code::SchedulingGated, &FieldPath::parse("schedulingGates"), cause, fix))
}

pub(super) fn readiness_gate(case: &PodCase) -> Option<Finding> {
    case.pod.condition("ContainersReady").filter(|ready| ready.is_true())?;
    let gates = Some(closed_gates(case.pod)).filter(|gates| !gates.is_empty())?;
    let cause = format!("the containers are ready, but the readiness gate {} is not", text::list(&gates));
    let fix = "check the controller that should set that condition, often a load balancer's, or remove it from readinessGates";
    let conditions = gates.iter().copied().chain(["Ready"]).filter_map(|kind| case.pod.condition(kind));
    Some(
        case.finding(Code::ReadinessGate, &FieldPath::parse("readinessGates"), cause, fix)
            .quoting(conditions.map(ToString::to_string)),
    )
}
