use serde::Serialize;
use serde_json::{Value, json};

/// How a step ended, as the report's `steps` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ending {
    Done,
    Skipped,
    /// In a plan: it depends on what an earlier step has yet to do.
    Deferred,
    Failed,
    /// It failed, and its `failed_when` let the run go on.
    Tolerated,
    Unreached,
}

/// What one task came to.
pub(crate) struct Outcome {
    pub ending: Ending,
    pub changed: bool,
    pub objects: Vec<Value>,
    /// False in a plan, where the real run may come to another result.
    pub is_certain: bool,
}

impl Outcome {
    pub fn of(ending: Ending) -> Self {
        Self { ending, changed: false, objects: Vec::new(), is_certain: ending != Ending::Deferred }
    }

    /// What `save` keeps, over all the items of a step.
    pub fn result(outcomes: &[&Self]) -> Value {
        let objects: Vec<_> = outcomes.iter().flat_map(|outcome| &outcome.objects).collect();
        json!({
            "object": objects.first(),
            "objects": objects,
            "found": !objects.is_empty(),
            "changed": outcomes.iter().any(|outcome| outcome.changed),
            "ok": outcomes.iter().all(|outcome| matches!(outcome.ending, Ending::Done | Ending::Skipped)),
            "skipped": outcomes.iter().all(|outcome| outcome.ending == Ending::Skipped),
        })
    }
}
