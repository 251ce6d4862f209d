use ashore_report::{Code, Finding};

use super::{ContainerCase, command::runtime_line, pull, says};
use crate::model::{Json, kind};

const NO_SUCH_PLATFORM: &[&str] =
    &["no match for platform", "no matching manifest for", "for architecture", "does not match the specified platform"];

pub(super) fn wrong_platform(container: &ContainerCase) -> Option<Finding> {
    let at_pull = pull::error(container).filter(|message| says(message, NO_SUCH_PLATFORM));
    let at_start = || {
        let by_shell =
            || container.bad_exit().filter(|exit| exit.code == 126).and_then(|_| container.log().excerpt().pop());
        container
            .start_error()
            .or_else(|| runtime_line(container))
            .or_else(by_shell)
            .filter(|said| says(said, &["exec format error"]))
    };
    let said = at_pull.or_else(at_start)?;

    let node = &container.case.pod.spec.node_name;
    let info =
        container.case.view.object(&kind::core("Node").named("", node)).found().map(|node| &node["status"]["nodeInfo"]);
    let platform = info.map(|info| format!("{}/{}", info["operatingSystem"].text(), info["architecture"].text()));
    let (image, host) = (&container.spec.image, container.case.view.terms().host);
    let (cause, build) = match &platform {
        Some(platform) => {
            (format!("image {image} is not built for {platform}"), format!("docker buildx build --platform {platform}"))
        }
        None => {
            (format!("image {image} is not built for its {host}'s platform"), "docker buildx build --platform".into())
        }
    };
    let script = if at_pull.is_none() { "; a script with no #! line fails the same way" } else { "" };
    let finding = container.finding(
        Code::WrongPlatform,
        &["image"],
        cause,
        format!("rebuild it for the {host} ({build}){script}"),
    );
    Some(finding.quoting([
        said.to_owned(),
        format!("{host} {node} is {}", platform.as_deref().unwrap_or("of a platform that could not be read")),
    ]))
}
