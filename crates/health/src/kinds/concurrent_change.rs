//! What someone else has done to an object since a deploy wrote it.

use ashore_report::{Difference, differences};
use serde_json::Value;

use super::autoscaler;
use crate::{Target, View, WorkloadKind, Written, assessment::Halt, model::Json, target::RolloutLimits};

pub(super) enum ConcurrentChange {
    /// Nothing that bears on its pods. Scaling it is such a thing.
    AsWritten,
    /// Its template has been added to, as by a restart or an injector. The newer revision is the deploy's all the same.
    Extended,
    Superseded(&'static str),
}

pub(super) fn concurrent_change(target: &Target, object: &Value) -> ConcurrentChange {
    let Some(written) = &target.written else { return ConcurrentChange::AsWritten };
    if object.uid() != written.uid {
        return ConcurrentChange::Superseded("deleted and made again");
    }
    if object["metadata"]["generation"].count() <= written.generation || target.key.is("batch", "Job") {
        return ConcurrentChange::AsWritten;
    }
    let now = Written::of(&target.key, object).template;
    if now == written.template {
        return ConcurrentChange::AsWritten;
    }
    let parse = |text: &str| text.parse::<Value>().unwrap_or_default();
    // The old template holds all of a new one that only takes something away.
    let is_undone = target.intent.as_ref().is_some_and(|intent| intent.replaced.as_ref() == Some(&now));
    let (then, now) = (parse(&written.template), parse(&now));
    let sent = target.intent.as_ref().map_or_else(|| then.clone(), |intent| parse(&intent.sent));
    if !is_undone && differences(&then, &now).iter().all(|difference| leaves_intact(&sent, difference)) {
        ConcurrentChange::Extended
    } else {
        ConcurrentChange::Superseded("given another pod template")
    }
}

/// What someone else has done that puts a workload at rest, whether or not the deploy's revision works.
pub(super) fn halt(view: &View, target: &Target, object: &Value) -> Option<Halt> {
    let then = &target.written.as_ref().filter(|_| WorkloadKind::built_in(&target.key.kind).is_some())?.limits;
    let now = RolloutLimits::of(object);
    if then.is_at_zero {
        return None;
    }
    let change = if now.is_at_zero {
        "scaled to zero"
    } else if now.is_paused && !then.is_paused {
        "paused"
    } else if now.partition > then.partition {
        "given a higher partition"
    } else if now.is_on_delete && !then.is_on_delete {
        "set to update OnDelete"
    } else {
        return None;
    };
    Some(Halt { change, may_be_autoscaled: now.is_at_zero && autoscaler::scales(view, &target.key) })
}

fn leaves_intact(sent: &Value, Difference { path, before, after }: &Difference) -> bool {
    match (before, after) {
        (None, _) => true,
        _ if path.get(sent).is_none_or(Value::is_null) => true,
        // One more toleration adds to the others. One more argument changes what the others mean.
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            old.iter().all(|item| item.is_object() && new.contains(item))
        }
        _ => false,
    }
}
