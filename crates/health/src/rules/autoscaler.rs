//! What the Cluster Autoscaler or Karpenter says of a pod that has no node.

use serde_json::Value;

use super::{PodCase, says};
use crate::{
    View,
    model::{Event, kind},
};

pub(super) enum ScaleUp<'a> {
    NodeIsComing(&'a Event),
    NoNodeCan(&'a Event),
    /// It has tried and failed, and will try again.
    Setback(&'a Event),
}

/// Where both run, one's refusal does not undo the other's promise.
pub(super) fn scale_up<'a>(case: &PodCase<'a>) -> Option<ScaleUp<'a>> {
    let outlooks = [case.events().find_map(of_cluster_autoscaler), case.events().find_map(of_karpenter)];
    outlooks.into_iter().flatten().min_by_key(|scale_up| match scale_up {
        ScaleUp::NodeIsComing(_) => 0,
        ScaleUp::Setback(_) => 1,
        ScaleUp::NoNodeCan(_) => 2,
    })
}

fn of_cluster_autoscaler(event: &Event) -> Option<ScaleUp<'_>> {
    match event.reason.as_str() {
        "TriggeredScaleUp" => Some(ScaleUp::NodeIsComing(event)),
        "NotTriggerScaleUp" if !says(&event.message, &["backoff", "not ready for scale-up"]) => {
            Some(ScaleUp::NoNodeCan(event))
        }
        "NotTriggerScaleUp" | "FailedScaleUp" => Some(ScaleUp::Setback(event)),
        _ => None,
    }
}

fn of_karpenter(event: &Event) -> Option<ScaleUp<'_>> {
    match event.reason.as_str() {
        "Nominated" => Some(ScaleUp::NodeIsComing(event)),
        // The scheduler gives its own events the same reason.
        "FailedScheduling" if event.text().starts_with("Failed to schedule pod") => Some(ScaleUp::NoNodeCan(event)),
        _ => None,
    }
}

/// Whether the cluster makes nodes on demand, so that those which it has now say little of those that it can have.
pub(crate) fn adds_nodes(view: &View, nodes: &[&Value]) -> bool {
    let is_made_on_demand = |node: &&Value| {
        let marks = ["labels", "annotations"].map(|map| node["metadata"][map].as_object());
        let mut names = marks.into_iter().flatten().flat_map(|map| map.keys());
        names.any(|name| name.starts_with("karpenter.sh/") || name.starts_with("cluster-autoscaler.kubernetes.io/"))
    };
    let status = kind::core("ConfigMap").named("kube-system", "cluster-autoscaler-status");
    nodes.iter().any(is_made_on_demand) || view.object(&status).found().is_some()
}
