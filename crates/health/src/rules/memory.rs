use ashore_report::{Code, FieldPath, Finding};
use ashore_syntax::settings;

use super::{ContainerCase, says};

/// Whether the runtime says that the limit is too low even to start a process.
pub(super) fn is_too_little(message: &str) -> bool {
    says(message, &["oom-killed", "memory limit too low", "unable to set memory limit", "minimum memory limit"])
}

pub(super) fn out_of_memory(container: &ContainerCase) -> Option<Finding> {
    let exit = container.bad_exit();
    let at_start = container.start_error().filter(|said| is_too_little(said));
    if at_start.is_none() && !exit?.is_out_of_memory() {
        return None;
    }
    let (title, view) = (container.title(), container.case.view);
    let of_the_pod = container.case.pod.spec.resources.as_ref().and_then(|own| own.limits.get("memory"));
    let own = container.spec.resources.limits.get("memory");
    let (cause, fix) = match (own, of_the_pod) {
        (None, Some(limit)) => (
            format!("{title} was killed when its pod used more than its memory limit of {}", limit.0),
            format!("raise the pod's resources.limits.memory above {}, or make its programs use less", limit.0),
        ),
        (Some(limit), _) => (
            format!("{title} was killed for using more than its memory limit of {}", limit.0),
            format!("raise {} above {}, or make the program use less", view.terms().memory_limit, limit.0),
        ),
        (None, None) if view.is_of_compose() => (
            format!("{title} has no memory limit, and was killed when the host ran out of memory"),
            "give the host more memory, or give the services limits that fit in it".into(),
        ),
        (None, None) => (
            format!("{title} has no memory limit, and was killed when its node or pod ran out of memory"),
            "set resources.requests.memory to what it needs, so that it lands on a node with room".into(),
        ),
    };
    let heap = own.or(of_the_pod).and_then(|limit| heap_beyond(container, limit.amount()));
    let mut finding =
        container.finding(Code::OutOfMemory, &["resources", "limits", "memory"], cause, fix).quoting(heap);
    if own.is_none() && of_the_pod.is_some() {
        finding.field = container.case.workload.field(&FieldPath::parse("resources.limits.memory"));
    }
    Some(finding.quoting(
        exit.map_or_else(|| at_start.into_iter().map(str::to_owned).collect(), |exit| container.exit_evidence(exit)),
    ))
}

/// A runtime that is told it may take the whole limit, or more.
fn heap_beyond(container: &ContainerCase, limit: f64) -> Option<String> {
    let noun = container.case.view.terms().variable;
    let variables = container.spec.env.iter().map(|own| (format!("{noun} {}", own.name), own.value.to_string()));
    variables.chain([("its command line".into(), container.spec.command_line())]).find_map(|(place, text)| {
        let (flag, _) = settings::heap_size(&text).filter(|(_, bytes)| *bytes >= limit)?;
        Some(format!("{place} has {flag}, a heap that does not fit in that limit"))
    })
}
