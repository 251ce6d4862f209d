use ashore_report::{Code, Health};

use super::{Subject, rollout::ready_pod};
use crate::{
    Assessment, Depth,
    model::{Json, Pod},
    rules::{self, Workload},
};

/// Docker has no back-off to wait out, so whoever has watched the containers lists those that have failed in `status.failed`.
pub(super) fn assess(subject: Subject) -> Assessment {
    let pods = subject.view.pods_of(subject.key(), "").unwrap_or_default();
    let has_failed =
        |pod: &&Pod| subject.object["status"]["failed"].items().iter().any(|name| *name == pod.metadata.name);
    let failed: Vec<_> = pods.iter().copied().filter(has_failed).collect();
    let mut assessment = match failed.is_empty() {
        true => Assessment::done(Health::Healthy, ""),
        false => Assessment::underway(Health::Unhealthy, ""),
    };
    assessment.ready = pods.iter().copied().filter(|pod| pod.is_ready()).map(ready_pod).collect();
    if subject.depth > Depth::Health {
        assessment.diagnoses = rules::diagnose_pods(&Workload::of(subject), &failed);
    }
    let runs_once = subject.object["spec"]["template"]["spec"]["restartPolicy"] == "Never";
    for finding in assessment.diagnoses.iter_mut().map(|diagnosis| &mut diagnosis.finding) {
        if runs_once && matches!(finding.code, Code::CrashLoop | Code::OutOfMemory) {
            finding.code = Code::JobFailed;
        }
    }
    assessment
}
