//! A CronJob that starts its runs, and has seen none succeed for several periods.

use std::time::Duration;

use ashore_health::model::{Json, kind, since};
use ashore_report::{Code, FieldPath, Finding, text};

use crate::{Case, managed_fields::ago};

const PERIODS: u32 = 3;

pub(super) fn check(case: &mut Case, namespace: &str) {
    let view = case.world.view;
    for (key, cron) in view.held(kind::batch("CronJob"), namespace) {
        let (spec, status) = (&cron["spec"], &cron["status"]);
        let (Some(last_run), Some(period)) = (status["lastScheduleTime"].time(), longest_gap(spec["schedule"].text()))
        else {
            continue;
        };
        let success = status["lastSuccessfulTime"].time();
        let is_overdue = since(success.or(cron["metadata"]["creationTimestamp"].time()), last_run) >= period * PERIODS;
        // A Job that is removed as it ends may be gone before its success is noted.
        let leaves_no_trace = spec["jobTemplate"]["spec"]["ttlSecondsAfterFinished"] == 0;
        let has_failed = case.graph.findings_of(key).any(|found| found.code != Code::Timeout);
        if !is_overdue || leaves_no_trace || has_failed || spec["suspend"] == true {
            continue;
        }
        let events = view.events(&key.namespace, cron.uid());
        let ended = events.iter().filter(|event| event.reason == "SuccessfulDelete" && event.time() > success).count();
        // One run alone may be the first since it was suspended.
        let (why, fix) = match status["active"].items().len() {
            0 => (
                "its failed Jobs are gone".into(),
                "set failedJobsHistoryLimit to keep failed Jobs, and read the log of the next one that fails",
            ),
            1 if spec["concurrencyPolicy"] == "Replace" && ended > 1 => (
                "concurrencyPolicy Replace ends each run when the next is due".into(),
                "run it less often, or use concurrencyPolicy: Forbid",
            ),
            1 | 2 => continue,
            active => (
                format!("{} have not ended", text::count(active, "run")),
                "see what holds them up, and give the jobTemplate an activeDeadlineSeconds",
            ),
        };
        let last =
            success.map_or("has never succeeded".into(), |time| format!("last succeeded {}", ago(time, view.now)));
        let finding = Finding::new(Code::ScheduleBlocked, format!("{key} {last}: {why}"), fix);
        let evidence =
            format!("its schedule is {}, and its last run began {}", spec["schedule"], ago(last_run, view.now));
        case.report(finding.on(key).at(FieldPath::parse("spec.jobTemplate")).quoting([evidence]), &[key]);
    }
}

/// No two runs are further apart than this.
fn longest_gap(schedule: &str) -> Option<Duration> {
    const HOUR: u64 = 60;
    const DAY: u64 = 24 * HOUR;
    let every = |field: &str| field.strip_prefix("*/").and_then(|step| step.parse::<u8>().ok()).map(u64::from);
    let fields: Vec<_> = schedule.split_whitespace().map(|field| if field == "?" { "*" } else { field }).collect();
    let minutes = match fields[..] {
        ["*", "*", "*", "*", "*"] => 1,
        [minute, "*", "*", "*", "*"] => every(minute).unwrap_or(HOUR),
        [_, hour, "*", "*", "*"] => every(hour).map_or(DAY, |hours| hours * HOUR),
        ["@hourly"] => HOUR,
        ["@daily" | "@midnight"] => DAY,
        [_, _, "*", "*", _] | ["@weekly"] => 7 * DAY,
        [_, _, _, "*", _] | ["@monthly"] => 62 * DAY,
        _ => return None,
    };
    Some(Duration::from_secs(minutes.max(1) * 60))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_that_of_the_coarsest_field() {
        let minutes = |schedule| longest_gap(schedule).map(|gap| gap.as_secs() / 60);
        assert_eq!(
            ["*/5 * * * *", "0 */6 * * *", "* 9-17 * * *", "0 3 * * 1-5"].map(minutes),
            [5, 360, 1440, 10080].map(Some)
        );
        assert_eq!(["", "0 0 1 1 *", "@every 1h"].map(minutes), [None; 3]);
    }
}
