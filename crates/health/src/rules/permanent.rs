//! Whether a cause lies in the pod's spec or its image, so that nothing in the cluster or the deploy can cure it.

use std::time::Duration;

use ashore_report::Code;
use ashore_syntax::log::{self, Remark, Topic};

use super::{ContainerCase, says};
use crate::model::Pod;

/// A container that ran for longer before it ran out of memory may have met a passing load.
const AT_START: Duration = Duration::from_secs(10);
const TOKEN_MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) fn is_permanent_for_pod(code: Code, pod: &Pod) -> bool {
    match code {
        // An eviction for the node's own shortage names a threshold, and no limit.
        Code::Evicted => {
            says(&pod.status.message, &["exceeds the limit", "exceeds the total limit", "exceeded its local"])
        }
        Code::PodRejected => pod.status.reason == "SysctlForbidden",
        _ => false,
    }
}

pub(super) fn is_permanent_for_container(code: Code, container: &ContainerCase) -> bool {
    let repeated_exit = container.bad_exit().filter(|_| container.status.restart_count > 0);
    let stops_by_itself = || repeated_exit.is_some() && has_no_outside_input(container);
    match code {
        Code::ImageNotFound => true,
        // A pull Secret may be on its way, or about to be renewed.
        Code::ImageAuth => container.case.pod.spec.image_pull_secrets.is_empty(),
        Code::ContainerConfig => {
            let message = container.waiting(&["CreateContainerConfigError"]).unwrap_or_default();
            says(message, &["missing value for"]) && !has_variables_from_objects(container)
        }
        Code::OutOfMemory => {
            let lasted = repeated_exit.and_then(|exit| exit.lasted());
            container.spec.resources.limits.contains_key("memory") && lasted.is_some_and(|lasted| lasted < AT_START)
        }
        Code::CommandNotFound | Code::CommandNotExecutable => stops_by_itself(),
        Code::ExitsImmediately => {
            stops_by_itself() && !has_variables_from_objects(container) && container.log().error().is_none()
        }
        Code::CrashLoop => {
            let is_of_its_spec = |line| {
                let lacks_a_variable = Remark::of(line).is_some_and(|remark| remark.topic == Topic::Variable);
                log::names_missing_code(line) || (lacks_a_variable && !has_variables_from_objects(container))
            };
            stops_by_itself() && container.log().last_words().is_some_and(is_of_its_spec)
        }
        _ => false,
    }
}

/// Another pod may yet fill a volume, or answer a call.
fn has_no_outside_input(container: &ContainerCase) -> bool {
    container.spec.volume_mounts.iter().all(|mount| mount.mount_path == TOKEN_MOUNT)
        && container.log().failed_calls().is_empty()
}

/// A Secret or a ConfigMap may gain a key before the next start.
fn has_variables_from_objects(container: &ContainerCase) -> bool {
    let mut sources = container.spec.env.iter().filter_map(|variable| variable.value_from.as_deref());
    !container.spec.env_from.is_empty() || sources.any(|from| from.secret.is_some() || from.config_map.is_some())
}
