//! Whether a container is on its networks. One that is cut off may run, and even pass its healthcheck.

use ashore_report::{Code, Finding, Severity};
use ashore_syntax::Json;

use crate::{
    docker::container::Container,
    project::{Project, service::Service},
};

/// The ID of the container whose network `container` was made to share.
pub(crate) fn joined_id(container: &Container) -> Option<&str> {
    container.0["HostConfig"]["NetworkMode"].text().strip_prefix("container:")
}

/// Whether it is in the network namespace of a container that has since been replaced or restarted.
pub(crate) fn has_lost_its_peer(service: &Service, container: &Container, all: &[Container]) -> bool {
    let is_its_peer = |id: &str, other: &Container| {
        id.starts_with(other.id()) && (other.is_stopped() || other.started() <= container.started())
    };
    service.network_peer().is_some()
        && joined_id(container).is_some_and(|id| !all.iter().any(|other| is_its_peer(id, other)))
}

/// A network on which the others cannot find it by the name of its service. Docker's own networks have no names.
pub(crate) fn network_without_alias<'a>(service: &Service, container: &'a Container) -> Option<&'a String> {
    let networks = container.networks().filter(|name| !["bridge", "host", "none"].contains(&name.as_str()));
    networks.into_iter().find(|name| !container.aliases(name).any(|alias| alias == service.name))
}

/// By the names that they have on the engine.
fn declared_networks<'a>(project: &'a Project, service: &Service) -> impl Iterator<Item = &'a str> {
    let keys = service.config["networks"].as_object().into_iter().flat_map(|all| all.keys());
    keys.filter_map(|key| project.config["networks"][key]["name"].as_str())
}

/// One may have got another name, or a failed `up` may have cut the container off or taken its aliases.
pub(crate) fn has_its_networks(project: &Project, service: &Service, container: &Container) -> bool {
    let nameless = network_without_alias(service, container);
    declared_networks(project, service).all(|own| {
        let mut joined = container.0["NetworkSettings"]["Networks"].as_object().into_iter().flatten();
        joined.any(|(name, endpoint)| {
            (name == own || endpoint["NetworkID"].text().starts_with(own)) && nameless != Some(name)
        })
    })
}

/// `all` are the containers of the project.
pub(crate) fn detached_finding(
    project: &Project,
    service: &Service,
    container: &Container,
    all: &[Container],
) -> Option<Finding> {
    let name = &service.name;
    // Someone may have connected it to a further network by hand.
    let is_declared = |network: &&String| declared_networks(project, service).any(|own| own == *network);
    let (cause, key) = if container.is_stopped() {
        return None;
    } else if has_lost_its_peer(service, container, all) {
        let peer = service.network_peer()?;
        (
            format!("{name} has no network: it uses that of {peer}, which has been restarted or replaced since"),
            "network_mode",
        )
    } else if let Some(network) = network_without_alias(service, container).filter(is_declared) {
        (format!("{name} cannot be found by its name on network {network}"), "networks")
    } else if container.networks().next().is_none() && service.config["network_mode"].is_null() {
        (format!("{name} is on no network"), "networks")
    } else {
        return None;
    };
    let finding = Finding::new(Code::NetworkDetached, cause, "deploy it again, which reconnects it");
    let finding = finding.with_severity(Severity::Error);
    Some(project.locate(finding, name, &[key]).quoting([format!("container {}", container.name())]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_peer_is_lost_once_it_is_replaced_or_restarted() {
        let container = |id: &str, second: u8| {
            let state = json!({"Status": "running", "StartedAt": format!("2026-01-01T00:00:0{second}Z")});
            Container(json!({"Id": id, "State": state, "HostConfig": {"NetworkMode": "container:aaa"}}))
        };
        let app = Service::of("app", json!({"network_mode": "service:vpn"}));
        for (peer, is_lost) in [(container("aaa", 1), false), (container("aaa", 3), true), (container("bbb", 1), true)]
        {
            assert_eq!(has_lost_its_peer(&app, &container("ccc", 2), &[peer]), is_lost);
        }
    }
}
