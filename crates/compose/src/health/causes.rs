//! Which service's trouble is behind which: by `depends_on`, by the hosts in its settings, and by what its log says.

use ashore_report::{Certainty, Effect, Finding, Root};
use ashore_syntax::{Address, log::Log};
use futures::future::join_all;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    health::{
        calls::{addresses, answers_to, may_be_an_effect},
        diagnose, server_errors,
    },
    project::{Project, service::Service},
};

/// Why a service may suffer from another.
struct Link {
    /// Its position among the services.
    to: usize,
    how: String,
    /// The line of its log that shows it.
    error_line: Option<String>,
}

/// A service, with its own finding if it is not well.
struct Node<'a> {
    service: &'a Service,
    finding: Option<Finding>,
    link: Option<Link>,
}

/// The root causes first, each with its effects.
pub(crate) async fn rank(
    client: ProjectClient<'_>,
    mut problems: Vec<(&Service, Finding)>,
    containers: &[Container],
) -> Vec<Finding> {
    let services = &client.project.services;
    let any_problem = !problems.is_empty();
    let read = async |service: &Service| {
        let own = containers.iter().filter(|container| container.label("service") == service.name);
        let worst = own.min_by_key(|container| container.is_serving()).filter(|_| any_problem);
        if let Some(container) = worst { diagnose::read_log(client, container).await } else { Log::default() }
    };
    let logs = join_all(services.iter().map(read)).await;
    let mut sent = Vec::new();
    for (service, log) in services.iter().zip(&logs) {
        let fails = problems.iter().any(|(own, finding)| own.name == service.name && may_be_an_effect(finding));
        let found = fails.then(|| server_errors::blame(client.project, service, log)).flatten();
        sent.push(found.map(|(to, finding, line)| {
            if problems.iter().all(|(own, _)| own.name != services[to].name) {
                problems.push((&services[to], finding));
            }
            Link { to, how: format!("calls {}", services[to].name), error_line: Some(line.into()) }
        }));
    }
    let has_problem: Vec<_> =
        services.iter().map(|own| problems.iter().any(|(other, _)| other.name == own.name)).collect();
    let mut nodes = Vec::new();
    for ((service, log), sent) in services.iter().zip(&logs).zip(sent) {
        let finding = problems.extract_if(.., |(own, _)| own.name == service.name).next().map(|(_, finding)| finding);
        let is_open = finding.as_ref().is_none_or(may_be_an_effect);
        let link = sent
            .or_else(|| find_link(client.project, service, log, &has_problem, finding.is_some()))
            .filter(|_| is_open);
        nodes.push(Node { service, finding, link });
    }
    chains(client.project, nodes)
}

/// A service that is well is an effect only by its own word. One that is not may also be by its settings.
fn find_link(project: &Project, service: &Service, log: &Log, has_problem: &[bool], is_unwell: bool) -> Option<Link> {
    let others =
        || project.services.iter().zip(0..).filter(|(other, to)| has_problem[*to] && other.name != service.name);
    let called = |address: &Address| {
        others().find(|(other, _)| answers_to(&other.name, &other.config, &address.host)).map(|(_, to)| to)
    };
    let calls = log.failed_calls();
    let heard = calls.iter().find_map(|call| {
        let (to, address) = call.addresses.iter().find_map(|address| Some((called(address)?, address)))?;
        Some(Link { to, how: format!("calls {address}"), error_line: Some(call.line.into()) })
    });
    if heard.is_some() || !is_unwell || log.blames_itself() {
        return heard;
    }
    let by_settings =
        addresses(service).into_iter().find_map(|address| Some((called(&address)?, format!("calls {address}"))));
    let needed = others().find(|(other, _)| service.depends_on().any(|name| *name == other.name));
    let (to, how) = by_settings.or(needed.map(|(other, to)| (to, format!("depends on {}", other.name))))?;
    Some(Link { to, how, error_line: None })
}

fn chains(project: &Project, mut nodes: Vec<Node>) -> Vec<Finding> {
    let ancestors = |nodes: &[Node], from: usize| -> Vec<usize> {
        std::iter::successors(Some(from), |own| nodes[*own].link.as_ref().map(|link| link.to))
            .take(nodes.len() + 1)
            .collect()
    };
    // Of services that wait for each other, the one that starts first is the root.
    for index in 0..nodes.len() {
        if ancestors(&nodes, index)[1..].contains(&index) {
            nodes[index].link = None;
        }
    }
    let mut findings = Vec::new();
    for (node, index) in nodes.iter().zip(0..) {
        let Some(finding) = node.finding.clone() else { continue };
        let root =
            ancestors(&nodes, index).pop().filter(|root| *root != index).and_then(|root| nodes[root].finding.as_ref());
        findings.push(match (root, &node.link) {
            (Some(root), Some(link)) => {
                let caused_by = Some(Root { code: root.code, object: root.object.clone() });
                Finding { caused_by, certainty: Some(link.certainty()), ..finding }
            }
            _ => Finding { effects: effects(project, &nodes, index), ..finding },
        });
    }
    findings.sort_by_key(|finding| (finding.caused_by.is_some(), std::cmp::Reverse(finding.effects.len())));
    findings
}

fn effects(project: &Project, nodes: &[Node], of: usize) -> Vec<Effect> {
    let effect = |(node, index): (&Node, usize)| {
        let link = node.link.as_ref().filter(|link| link.to == of)?;
        Some(Effect {
            object: project.key(&node.service.name),
            how: link.how.clone(),
            certainty: link.certainty(),
            code: node.finding.as_ref().map(|finding| finding.code),
            symptom: link
                .error_line
                .as_ref()
                .map(|line| format!("log: {line}"))
                .or(node.finding.as_ref().map(|own| own.cause.clone())),
            effects: effects(project, nodes, index),
        })
    };
    nodes.iter().zip(0..).filter_map(effect).collect()
}

impl Link {
    fn certainty(&self) -> Certainty {
        if self.error_line.is_some() { Certainty::Certain } else { Certainty::Likely }
    }
}
