//! What the logs of a service's serving containers show: failing requests, dying workers, a rejected configuration.

use std::collections::BTreeMap;

use ashore_report::Finding;
use ashore_syntax::{
    is_a_stores_port,
    log::{Log, Observation},
};
use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    health::{calls, diagnose::read_log},
    project::{Project, service::Service},
};

const CONTAINERS_READ: usize = 3;
/// Each read may be an SSH connection, and sshd turns away more than ten that open at once.
const SERVICES_AT_ONCE: usize = 3;

#[derive(Default)]
pub(crate) struct Heard {
    pub finding: Option<Finding>,
    /// For an error that it repeats, which is no finding.
    pub note: Option<String>,
}

/// By the name of the service.
pub(crate) async fn read(client: ProjectClient<'_>, all: &[Container]) -> BTreeMap<String, Heard> {
    let of_service = async |service: &Service| {
        let own = all.iter().filter(|container| container.label("service") == service.name && container.is_serving());
        let own: Vec<_> = own.take(CONTAINERS_READ).collect();
        let logs = join_all(own.iter().map(|container| read_log(client, container))).await;
        (service.name.clone(), judge(client.project, service, &own, &logs, Timestamp::now()))
    };
    let servers = client.project.services.iter().filter(|service| service.one_shot.is_none());
    stream::iter(servers).map(of_service).buffer_unordered(SERVICES_AT_ONCE).collect().await
}

fn judge(project: &Project, service: &Service, containers: &[&Container], logs: &[Log], now: Timestamp) -> Heard {
    let Some(first) = containers.first() else { return Heard::default() };
    let observation = Observation {
        logs: logs.iter().collect(),
        probed: first.healthcheck_urls().into_iter().map(|(_, path)| path).collect(),
        is_a_store: calls::ports(project, service).into_iter().any(is_a_stores_port),
        now,
    };
    // Its files are on the Docker host, so only its requests can bear out a complaint about them.
    let Some(symptom) = observation.symptoms(|_| false).into_iter().next() else {
        return Heard { finding: None, note: observation.note(&service.name) };
    };
    let container = containers.get(symptom.replica).unwrap_or(first);
    let mut finding = symptom.finding(&service.name, container.image());
    finding.evidence.insert(0, format!("container {}: {}", container.name(), container.state()));
    let finding = project.locate(finding, &service.name, &[]);
    let misspelt = logs.get(symptom.replica).and_then(|log| calls::unknown_host(project, service, log, &finding));
    Heard { finding: Some(misspelt.unwrap_or(finding)), note: None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_healthchecks_own_requests_do_not_hide_the_failing_ones() {
        let test = json!(["CMD-SHELL", "wget -qO- 'localhost:8000/up' || exit 1"]);
        let container = Container(json!({"Config": {"Healthcheck": {"Test": test}}}));
        let cause = |checked: &str| {
            let text = "\"GET /a HTTP/1.1\" 500 1\nKeyError: 'price'\n".repeat(4)
                + &format!("\"GET {checked} HTTP/1.1\" 200 1\n").repeat(60);
            let heard = judge(
                &Project::default(),
                &Service::of("web", json!({})),
                &[&container],
                &[Log::read(&text)],
                Timestamp::now(),
            );
            heard.finding.map(|finding| finding.cause)
        };
        assert_eq!(cause("/up").as_deref(), Some("web failed 4 of its last 4 requests: KeyError: 'price'"));
        assert_eq!(cause("/a"), None);
    }
}
