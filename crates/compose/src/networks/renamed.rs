//! Moving to a network that has a new name, one service at a time.
//!
//! Where the new network is missing, Compose 5 removes the old one from under its containers. Where it is there,
//! Compose leaves the old one alone. So it is made here, as Compose would make it.

use ashore_report::{Code, Failure, FieldPath, Finding};
use ashore_syntax::Json;
use serde_json::{Value, json};

use crate::{
    client::ProjectClient,
    docker::client::Docker,
    networks::outdated::{HASH_LABEL, NETWORK_LABEL, PROJECT_LABEL, Renamed},
};

pub(crate) async fn create(client: ProjectClient<'_>, networks: &[Renamed]) -> Result<(), Failure> {
    for network in networks {
        let body = specification(&client.project.name, network);
        client.docker.post("/networks/create", &body).await.map_err(|reason| {
            let cause = format!("network {} cannot be made", network.definition["name"].text());
            let fix = format!("correct it; it must be able to exist beside {}, which it replaces", network.old_name);
            let source = client.project.place(&FieldPath::parse("networks").key(&network.key), true);
            Finding { source, ..Finding::new(Code::ContainerConfig, cause, fix).quoting([reason.to_string()]) }
        })?;
    }
    Ok(())
}

/// The engine refuses to remove one that another container is still on, which is as it should be.
pub(crate) async fn remove_old(docker: &Docker, networks: &[Renamed]) {
    for network in networks {
        drop(docker.ask(|api| api.remove_network(&network.old_name)).await);
    }
}

fn specification(project: &str, Renamed { key, definition, hash, .. }: &Renamed) -> Value {
    let mut labels = definition["labels"].as_object().cloned().unwrap_or_default();
    for (label, value) in [(PROJECT_LABEL, project), (NETWORK_LABEL, key), (HASH_LABEL, hash)] {
        labels.insert(label.into(), value.into());
    }
    let pool = |pool: &Value| {
        json!({
            "Subnet": pool["subnet"],
            "IPRange": pool["ip_range"],
            "Gateway": pool["gateway"],
            "AuxiliaryAddresses": pool["aux_addresses"],
        })
    };
    let ipam = &definition["ipam"];
    let pools: Vec<_> = ipam["config"].items().iter().map(pool).collect();
    json!({
        "Name": definition["name"],
        "Driver": definition["driver"],
        "Options": definition["driver_opts"],
        "Internal": definition["internal"],
        "Attachable": definition["attachable"],
        "EnableIPv4": definition["enable_ipv4"],
        "EnableIPv6": definition["enable_ipv6"],
        "IPAM": {"Driver": ipam["driver"], "Options": ipam["options"], "Config": pools},
        "Labels": labels,
    })
}
