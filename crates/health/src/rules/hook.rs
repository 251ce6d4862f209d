use ashore_report::{Code, Finding};

use super::{ContainerCase, probe::explains};

pub(super) fn post_start_failed(container: &ContainerCase) -> Option<Finding> {
    if container.spec.lifecycle["postStart"].is_null() {
        return None;
    }
    let waiting = container.waiting(&["PostStartHookError"]);
    let exit = container.bad_exit();
    let event = exit.and_then(|exit| {
        container.events().find(|event| event.reason == "FailedPostStartHook" && explains(event, exit))
    });
    if waiting.is_none() && event.is_none() {
        return None;
    }
    let cause = format!("the postStart hook of {} fails, so the kubelet kills the container", container.title());
    let fix =
        "make the hook succeed; it runs as soon as the container is created, perhaps before the program is listening";
    let finding = container.finding(Code::LifecycleHook, &["lifecycle", "postStart"], cause, fix);
    let said = waiting.or(container.status.hook_error.as_deref());
    Some(finding.quoting(said).quoting(event.map(|event| event.to_string())).quoting(container.log_evidence()))
}
