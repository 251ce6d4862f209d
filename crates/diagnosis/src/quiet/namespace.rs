//! A namespace that cannot finish being deleted.

use ashore_health::model::{Condition, Json, kind};
use ashore_report::{Code, Finding, Severity};

use crate::Case;

pub(super) fn check(case: &mut Case, namespace: &str) {
    let (view, key) = (case.world.view, kind::core("Namespace").named("", namespace));
    let one = || view.object(&key).found().map(|object| (&key, object));
    let all = if namespace.is_empty() { view.held(key.kind.clone(), "") } else { one().into_iter().collect() };
    for (key, object) in all.into_iter().filter(|(_, object)| object["status"]["phase"] == "Terminating") {
        let conditions = object["status"]["conditions"].items().iter().map(Condition::from);
        let obstacles: Vec<_> = conditions.filter(Condition::is_true).collect();
        let fix = "remove what its conditions name; a finalizer needs its controller, or must be taken off by hand";
        let finding =
            Finding::new(Code::StuckTerminating, format!("{key} is being deleted, and cannot finish"), fix).on(key);
        // Its pods take their time to stop, which is no obstacle.
        if obstacles.iter().any(|obstacle| obstacle.kind != "NamespaceContentRemaining") {
            case.report(
                finding.with_severity(Severity::Warning).quoting(obstacles.iter().map(Condition::to_string)),
                &[],
            );
        }
    }
}
