use ashore_report::{Code, FieldPath, Finding};

use super::{ContainerCase, reference::is_about_a_reference, says};

pub(super) fn runs_as_root(container: &ContainerCase) -> Option<Finding> {
    let message = container
        .waiting(&["CreateContainerConfigError"])
        .filter(|said| says(said, &["runasnonroot", "non-root policy"]))?;
    let title = container.title();
    let cause = match says(message, &["non-numeric"]) {
        true => format!(
            "{title} must not run as root (runAsNonRoot), and the kubelet cannot verify that because the image's user is a name, not a UID"
        ),
        false => format!("{title} must not run as root (runAsNonRoot), but its user is root"),
    };
    let fix = "set securityContext.runAsUser to a number other than 0, or give the image a numeric USER";
    let finding =
        container.finding(Code::RunsAsRoot, &["securityContext", "runAsNonRoot"], cause, fix).quoting([message]);
    Some(match container.spec.security_context.run_as_non_root {
        Some(_) => finding,
        None => finding.at(container.case.workload.field(&FieldPath::parse("securityContext.runAsNonRoot"))),
    })
}

/// Whatever else keeps the kubelet or the runtime from making the container.
pub(super) fn cannot_create(container: &ContainerCase) -> Option<Finding> {
    let by_kubelet = container.waiting(&["CreateContainerConfigError"]).filter(|said| !is_about_a_reference(said));
    let message = by_kubelet.or_else(|| container.start_error()).filter(|said| !super::memory::is_too_little(said))?;
    let cause = format!("{} cannot be created as it is specified", container.title());
    let fix = "correct the mount, user or setting that the message above names";
    Some(container.finding(Code::ContainerConfig, &[], cause, fix).quoting([message]))
}
