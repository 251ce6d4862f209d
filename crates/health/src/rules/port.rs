//! The containers of a pod share one set of ports.

use ashore_report::{Code, Finding};
use ashore_syntax::log::Topic;

use super::{ContainerCase, Workload};
use crate::model::{Container, PodSpec, Role};

const FIX: &str = "give one of them another port: the containers of a pod share one network";

pub(super) fn taken_by_a_sibling(container: &ContainerCase) -> Option<Finding> {
    let exit = container.bad_exit()?;
    let remarks = container.log().remarks();
    let taken = remarks.iter().find(|remark| remark.topic == Topic::PortTaken)?;
    let own = || container.spec.ports.iter().map(|port| port.container_port);
    let port = taken.port().map(u64::from).or_else(|| own().next());
    let siblings = container.case.containers().filter(|other| other.spec.name != container.spec.name);
    let siblings: Vec<_> = siblings.filter(|other| other.status.is_running()).collect();
    let holder = siblings.iter().find(|other| port.is_some_and(|port| other.spec.declares(port)));
    let (title, port) = (container.title(), port.map_or("its port".into(), |port| format!("port {port}")));
    let finding = match holder.or(siblings.first()) {
        Some(other) => {
            let cause = format!("{title} cannot listen on {port}, which {} of the same pod holds", other.title());
            container.finding(Code::PortConflict, &["ports"], cause, FIX)
        }
        None if container.case.pod.spec.host_network => {
            let node = &container.case.pod.spec.node_name;
            let cause = format!("{title} cannot listen on {port}, which is taken on node {node}");
            container.finding(Code::PortConflict, &["ports"], cause, "use another port, or drop hostNetwork")
        }
        None => return None,
    };
    let finding = finding.quoting(container.exit_evidence(exit));
    Some(if holder.is_none() && siblings.len() > 1 { finding.likely() } else { finding })
}

/// Two containers that declare one port, which the server lets pass.
pub fn declared_twice(workload: &Workload, spec: &PodSpec) -> Option<Finding> {
    let servers: Vec<_> = spec.all_containers().filter(|(_, role)| *role != Role::Init).collect();
    let ports = |container: &Container| {
        container.ports.iter().map(|port| (port.container_port, &*port.protocol == "UDP")).collect::<Vec<_>>()
    };
    servers.iter().enumerate().find_map(|(position, (container, role))| {
        let (other, (port, _)) = servers[..position].iter().find_map(|(other, _)| {
            Some((other, ports(other).into_iter().find(|port| ports(container).contains(port))?))
        })?;
        let cause = format!("containers {} and {} both declare port {port}", other.name, container.name);
        Some(Finding::new(Code::PortConflict, cause, FIX).at(workload.field(&container.path(*role).key("ports"))))
    })
}
