use std::{collections::BTreeSet, sync::LazyLock};

use ashore_report::{Code, Ends, FieldPath, Finding, text};
use regex::Regex;
use serde_json::Value;

use super::{
    PodCase, Workload,
    autoscaler::{self, ScaleUp},
    pattern, says,
};
use crate::model::{Container, Json, Labels, PodSpec, Quantity, kind, selects};

static INSUFFICIENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"Insufficient ([\w./-]*\w)"));

/// Some nodes are always ruled out by design, so a shortage on the others is the more telling reason.
pub(super) fn unschedulable(case: &PodCase) -> Option<Finding> {
    let verdict = &case.pod.unschedulable().filter(|_| case.pod.is_active())?.message;
    let said = verdict.split("preemption:").next().unwrap_or_default();
    let (workload, spec) = (case.workload, &case.pod.spec);
    let nodes = || case.view.all(kind::core("Node"), "").unwrap_or_default();
    let plain = |field: &str, cause: &str, fix: &str| {
        case.finding(Code::NoMatchingNode, &FieldPath::parse(field), cause.into(), fix)
    };
    let finding = if let Some(short) = INSUFFICIENT.captures(said) {
        too_big(workload, spec, &short[1], &nodes())
    } else if says(said, &["too many pods"]) {
        let cause = "every suitable node runs as many pods as it may".into();
        case.finding(Code::InsufficientResources, &FieldPath::default(), cause, "add a node, or run fewer pods")
    } else if says(said, &["free ports"]) {
        host_port_taken(case)
    } else if says(said, &["persistentvolumeclaim"]) {
        // The claim has been bound since, and the scheduler has yet to look again.
        return None;
    } else if says(said, &["anti-affinity", "pod affinity"]) {
        plain(
            "affinity",
            "no node meets the pod's affinity to other pods",
            "add a node, make the rule preferred, or roll with maxSurge: 0",
        )
    } else if says(said, &["topology spread"]) {
        plain(
            "topologySpreadConstraints",
            "no node meets the pod's spread constraints",
            "check that nodes carry the topologyKey, or use ScheduleAnyway",
        )
    } else if says(said, &["volume node affinity", "persistentvolume's node affinity"]) {
        plain("volumes", "no suitable node is where the pod's volume is", "run a node in the volume's zone")
    } else if let Some(finding) = no_node_suits(workload, spec, &nodes()) {
        finding
    } else if says(said, &["affinity", "selector"]) {
        let cause = format!("no node has the labels that the pod asks for: {}", wanted_labels(spec));
        plain(selector_field(spec), &cause, "label a node, or correct the selector")
    } else {
        plain(
            "tolerations",
            "no node will take the pod",
            "see the scheduler's reasons above; a taint needs a toleration",
        )
    };
    let finding = finding.quoting([said]);
    match autoscaler::scale_up(case) {
        None => Some(finding),
        Some(ScaleUp::NodeIsComing(event)) => workload.is_thorough().then(|| {
            let fix =
                "a node is on its way: wait, or deploy with a longer --timeout; if it never joins, see the autoscaler's log".into();
            Finding { fix, ..finding }.quoting([event.to_string()])
        }),
        Some(ScaleUp::Setback(event)) => Some(finding.quoting([event.to_string()])),
        Some(ScaleUp::NoNodeCan(event)) => {
            let cause = format!("{}, and the autoscaler cannot add a suitable node", finding.cause);
            Some(Finding { cause, ..finding }.ending(Ends::AfterGrace).quoting([event.to_string()]))
        }
    }
}

fn host_port_taken(case: &PodCase) -> Finding {
    let mut ports = case.pod.spec.all_containers().flat_map(|(container, role)| {
        let ports = container.ports.iter().enumerate();
        ports.filter_map(move |(index, port)| {
            Some((port.host_port?, container.path(role).key("ports").index(index).key("hostPort")))
        })
    });
    let (port, field) = ports.next().unwrap_or_default();
    let fix = "drop hostPort or choose another; if the old pod holds it, roll with maxSurge: 0 or strategy: Recreate";
    case.finding(Code::HostPortConflict, &field, format!("host port {port} is taken on every suitable node"), fix)
}

fn required_terms(spec: &PodSpec) -> &[Value] {
    spec.affinity.node_affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].items()
}

fn selector_field(spec: &PodSpec) -> &'static str {
    if spec.node_selector.is_empty() { "affinity.nodeAffinity" } else { "nodeSelector" }
}

fn wanted_labels(spec: &PodSpec) -> String {
    let expressions = required_terms(spec).iter().flat_map(|term| term["matchExpressions"].items());
    let expressions = expressions.map(|found| {
        let values: Vec<_> = found["values"].items().iter().map(Json::text).collect();
        format!("{} {} ({})", found["key"].text(), found["operator"].text(), values.join(", "))
    });
    text::list(spec.node_selector.iter().map(|(key, value)| format!("{key}={value}")).chain(expressions))
}

fn has_labels(spec: &PodSpec, node: &Value) -> bool {
    let labels: Labels = node["metadata"]["labels"].typed();
    spec.node_selector.iter().all(|(key, value)| labels.get(key) == Some(value))
        && (required_terms(spec).is_empty() || required_terms(spec).iter().any(|term| selects(term, &labels)))
}

fn untolerated(spec: &PodSpec, node: &Value) -> Vec<String> {
    let tolerated = |taint: &Value| {
        spec.tolerations.iter().any(|toleration| {
            (toleration.key.is_empty() || taint["key"] == toleration.key)
                && (toleration.effect.is_empty() || taint["effect"] == toleration.effect)
                && (toleration.operator == "Exists" || taint["value"].text() == toleration.value)
        })
    };
    let barring = node["spec"]["taints"]
        .items()
        .iter()
        .filter(|taint| taint["effect"] != "PreferNoSchedule" && !tolerated(taint));
    barring
        .map(|taint| {
            format!("{}={}:{}", taint["key"].text(), taint["value"].text(), taint["effect"].text()).replace("=:", ":")
        })
        .collect()
}

pub fn suitable<'a>(spec: &PodSpec, nodes: &[&'a Value]) -> Vec<&'a Value> {
    nodes.iter().copied().filter(|node| has_labels(spec, node) && untolerated(spec, node).is_empty()).collect()
}

/// A finding if labels or taints rule out every one of `nodes`.
pub fn no_node_suits(workload: &Workload, spec: &PodSpec, nodes: &[&Value]) -> Option<Finding> {
    if nodes.is_empty() || !suitable(spec, nodes).is_empty() {
        return None;
    }
    let labelled = nodes.iter().filter(|node| has_labels(spec, node));
    let taints: BTreeSet<_> = labelled.flat_map(|node| untolerated(spec, node)).collect();
    let (field, cause, fix) = if taints.is_empty() {
        let cause = format!("no node has the labels that the pod asks for: {}", wanted_labels(spec));
        (
            selector_field(spec),
            cause,
            format!("label a node, or correct the selector: {}", labels_on_offer(spec, nodes)),
        )
    } else {
        let cause = format!("every suitable node has a taint that the pod does not tolerate: {}", text::list(taints));
        (
            "tolerations",
            cause,
            "add a toleration, or remove the taint (uncordon the node, if that is what it means)".into(),
        )
    };
    Some(Finding::new(Code::NoMatchingNode, cause, fix).at(workload.field(&FieldPath::parse(field))))
}

fn labels_on_offer(spec: &PodSpec, nodes: &[&Value]) -> String {
    let labels: Vec<Labels> = nodes.iter().map(|node| node["metadata"]["labels"].typed()).collect();
    let in_terms =
        required_terms(spec).iter().flat_map(|term| term["matchExpressions"].items()).map(|found| found["key"].text());
    let keys: BTreeSet<_> = spec.node_selector.keys().map(String::as_str).chain(in_terms).collect();
    let describe = |key: &str| match labels.iter().filter_map(|labels| labels.get(key)).collect::<BTreeSet<_>>() {
        values if values.is_empty() => {
            format!(
                "no node has the label {key}{}",
                text::did_you_mean(key, labels.iter().flat_map(Labels::keys).map(String::as_str))
            )
        }
        values => format!("the values of {key} are {}", text::list(values)),
    };
    keys.into_iter().map(describe).collect::<Vec<_>>().join("; ")
}

pub(crate) fn allocatable(node: &Value, resource: &str) -> f64 {
    Quantity::from(&node["status"]["allocatable"][resource]).amount()
}

/// The pod's request for `resource`, beside the most that any suitable node has free.
pub(crate) fn too_big(workload: &Workload, spec: &PodSpec, resource: &str, nodes: &[&Value]) -> Finding {
    let request = |container: &Container| container.requests().get(resource).copied().unwrap_or_default();
    let show = |amount: f64| Quantity::show(resource, amount);
    let needed = spec.requests().get(resource).copied().unwrap_or_default();
    let usage = (!nodes.is_empty()).then(|| workload.view.node_usage()).flatten();
    let used =
        |node: &Value| usage.and_then(|usage| usage.get(node.name())?.get(resource)).copied().unwrap_or_default();
    let free = |node: &Value| (allocatable(node, resource) - used(node)).max(0.0);
    let room = suitable(spec, nodes).into_iter().max_by(|a, b| free(a).total_cmp(&free(b))).map(|node| {
        let free = usage.map(|_| format!("{} free of ", show(free(node)))).unwrap_or_default();
        format!("; the node with the most room, {}, has {free}{}", node.name(), show(allocatable(node, resource)))
    });
    let unit = if resource == "cpu" && needed >= 50.0 { format!("; did you mean {needed}m?") } else { String::new() };
    let cause = format!("no node has room for the pod's request of {} {resource}", show(needed));
    let fix = format!("lower the pod's request, or add a node{}{unit}", room.unwrap_or_default());
    let largest = spec.all_containers().max_by(|(a, _), (b, _)| request(a).total_cmp(&request(b)));
    let is_the_pods = spec.resources.as_ref().is_some_and(|own| own.requests.contains_key(resource));
    let holder = largest.filter(|_| !is_the_pods).map(|(container, role)| container.path(role));
    let field = holder.unwrap_or_default().keys(&["resources", "requests", resource]);
    Finding::new(Code::InsufficientResources, cause, fix).at(workload.field(&field))
}
