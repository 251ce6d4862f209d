//! A server that listens on localhost passes its healthcheck, and nobody else can reach it.

use std::time::Duration;

use ashore_report::{Code, Finding, Severity};
use ashore_syntax::Json;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    project::{Project, service::Service},
};

const PATIENCE: Duration = Duration::from_secs(5);
const LISTENING: &str = "0A";

/// `None` too where the image has no `cat`.
pub(super) async fn localhost_only(
    client: ProjectClient<'_>,
    service: &Service,
    container: &Container,
) -> Option<Finding> {
    if !service.config["network_mode"].is_null() {
        return None;
    }
    // A kernel with no IPv6 lacks the second table.
    let read =
        async |table| client.docker.command(["exec", container.id(), "cat", table]).within(PATIENCE).text().await;
    let (first, second) = tokio::join!(read("/proc/net/tcp"), read("/proc/net/tcp6"));
    let tables = first.ok()? + &second.unwrap_or_default();
    let wanted: Vec<_> =
        listeners(&tables).into_iter().filter(|(port, _)| is_called(client.project, service, *port)).collect();
    let (port, _) = wanted.first().filter(|_| wanted.iter().all(|(_, is_local)| *is_local))?;
    let cause = format!("{} listens on port {port} of localhost only, where nobody else can reach it", service.name);
    let finding = Finding::new(Code::NotListening, cause, "make it listen on 0.0.0.0, and not on 127.0.0.1");
    Some(client.project.locate(finding.with_severity(Severity::Error), &service.name, &["command", "ports", "image"]))
}

/// Each port that the kernel's tables show a listener on, with whether that is on a loopback address.
fn listeners(tables: &str) -> Vec<(u16, bool)> {
    let listener = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        let (address, port) = columns.get(1).filter(|_| columns.get(3) == Some(&LISTENING))?.split_once(':')?;
        // Each group of four bytes is in the processor's order, which on x86 and Arm puts the first byte last.
        let is_mapped = address.len() == 8 || address.starts_with("0000000000000000FFFF0000");
        let is_local = (is_mapped && address.ends_with("7F")) || address == "00000000000000000000000001000000";
        Some((u16::from_str_radix(port, 16).ok()?, is_local))
    };
    tables.lines().filter_map(listener).collect()
}

/// Whether the project publishes or exposes the port, or has a proxy or another service send to it.
fn is_called(project: &Project, service: &Service, port: u16) -> bool {
    let (config, number) = (&service.config, port.to_string());
    let mut labels = config["labels"].as_object().into_iter().flatten();
    let mut others = project.services.iter().filter(|other| other.name != service.name);
    config["ports"].items().iter().any(|own| own["target"] == port)
        || config["expose"].items().iter().any(|own| *own == port || own.text().trim_end_matches("/tcp") == number)
        || labels.any(|(name, value)| name.ends_with(".server.port") && *value == number)
        || others.any(|other| other.config.to_string().contains(&format!("/{}:{port}", service.name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listener_on_a_loopback_address_is_local() {
        let tables = "  sl  local_address rem_address   st\n\
            0: 0100007F:1F40 00000000:0000 0A\n\
            1: 00000000:0050 00000000:0000 0A\n\
            2: 0100007F:1F41 0100007F:9C40 01\n\
            0: 00000000000000000000000001000000:1F42 00000000000000000000000000000000:0000 0A\n\
            1: 00000000000000000000000000000000:1F43 00000000000000000000000000000000:0000 0A\n";
        assert_eq!(listeners(tables), [(8000, true), (80, false), (8002, true), (8003, false)]);
    }
}
