//! Bringing back the containers that a failed stop-first has replaced. Compose keeps nothing of them, so this does.

use std::collections::BTreeMap;

use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::Json;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    client::ProjectClient,
    docker::{
        client::Docker,
        container::Container,
        error::{EngineError, explain},
    },
    files::mount,
    health::wait::Waiter,
    networks::attachment::{has_lost_its_peer, joined_id},
    plan::step::Step,
    project::{
        grants::{self, CopiedFile},
        service::Service,
    },
};

/// What it takes to make a container again.
pub(crate) struct ContainerBackup {
    container: Container,
    /// The secrets and configs that Compose copied into it, each as an archive that unpacks at the root.
    files: Vec<Vec<u8>>,
}

impl ContainerBackup {
    pub async fn capture<'a>(
        client: ProjectClient<'_>,
        service: &Service,
        all: impl Iterator<Item = &'a Container>,
    ) -> Vec<Self> {
        let targets: Vec<_> = grants::of_service(client.project, service).map(|grant| grant.target).collect();
        let keep = async |container: &Container| {
            let mut files = Vec::new();
            for target in targets
                .iter()
                .filter(|target| !container.0["Mounts"].items().iter().any(|mount| mount["Destination"] == **target))
            {
                files.extend(
                    CopiedFile::read(client.docker, container, target).await.and_then(|file| file.archived_as(target)),
                );
            }
            Self { container: container.clone(), files }
        };
        join_all(all.map(keep)).await
    }

    /// For files that have been edited since it started, and may be why the new version fails. By their paths in it.
    pub fn mount_copies(&mut self, copies: &BTreeMap<String, String>) {
        let host = &mut self.container.0["HostConfig"];
        for (target, volume) in copies {
            let binds = host["Binds"].items().iter().filter(|bind| bind.text().split(':').nth(1) != Some(target));
            host["Binds"] = binds.cloned().collect();
            let mounts = host["Mounts"].items().iter().filter(|mount| mount["Target"] != **target);
            host["Mounts"] = mounts.cloned().chain([mount::for_the_api(volume, target)]).collect();
        }
    }

    /// The request that makes it again, on its first network.
    fn specification(&self, image: &str) -> Value {
        let Container(old) = &self.container;
        let mut config = old["Config"].as_object().cloned().unwrap_or_default();
        let mut host = old["HostConfig"].as_object().cloned().unwrap_or_default();
        let mounts = old["HostConfig"]["Mounts"].items();
        let binds = old["HostConfig"]["Binds"].items();
        // An anonymous volume is asked for by its name now, or the container would get an empty one.
        let is_bound = |target: &Value| binds.iter().any(|bind| bind.text().split(':').nth(1) == target.as_str());
        let mut named: Vec<_> = mounts
            .iter()
            .filter(|mount| mount["Type"] != "volume" || !mount["Source"].text().is_empty())
            .cloned()
            .collect();
        for volume in
            old["Mounts"].items().iter().filter(|mount| mount["Type"] == "volume" && !is_bound(&mount["Destination"]))
        {
            if !named.iter().any(|mount| mount["Target"] == volume["Destination"]) {
                named.push(json!({"Type": "volume", "Source": volume["Name"], "Target": volume["Destination"], "ReadOnly": volume["RW"] == false}));
            }
        }
        host.insert("Mounts".into(), named.into());
        // Its main network may have been made anew under another name.
        if let Some((main, _)) = self.endpoints().next().filter(|_| host.get("NetworkMode") != Some(&"default".into()))
        {
            host.insert("NetworkMode".into(), main.into());
        }
        config.retain(|key, value| key != "Hostname" || *value != self.container.id());
        // It has these from its image and from the container whose network it shares, and may not ask for them.
        if joined_id(&self.container).is_some() {
            config.retain(|key, _| !["Hostname", "Domainname", "ExposedPorts"].contains(&key.as_str()));
        }
        let first = self.endpoints().take(1).collect::<Value>();
        config.extend([
            ("Image".into(), image.into()),
            ("HostConfig".into(), host.into()),
            ("NetworkingConfig".into(), json!({"EndpointsConfig": first})),
        ]);
        config.into()
    }

    /// Its networks, the main one first.
    fn endpoints(&self) -> impl Iterator<Item = (String, Value)> {
        let mut all: Vec<_> =
            self.container.0["NetworkSettings"]["Networks"].as_object().into_iter().flatten().collect();
        all.sort_by_key(|(name, _)| self.container.0["HostConfig"]["NetworkMode"] != **name);
        let settings = |endpoint: &Value| json!({"Aliases": endpoint["Aliases"], "IPAMConfig": endpoint["IPAMConfig"], "Links": endpoint["Links"]});
        all.into_iter().map(move |(name, endpoint)| (name.clone(), settings(endpoint)))
    }

    async fn make(&self, docker: &Docker) -> Result<(), EngineError> {
        let old = &self.container;
        // Its tag may stand for the new image by now.
        let tagged = docker.image(old.image()).await.ok().flatten().unwrap_or_default();
        let specification =
            self.specification(if tagged["Id"] == old.image_id() { old.image() } else { old.image_id() });
        let made = docker.post(&format!("/containers/create?name={}", old.name()), &specification).await?;
        for (network, endpoint) in self.endpoints().skip(1) {
            let body = json!({"Container": made["Id"], "EndpointConfig": endpoint});
            docker.post(&format!("/networks/{network}/connect"), &body).await?;
        }
        for archive in &self.files {
            docker.upload(old.name(), "/", archive).await?;
        }
        Ok(())
    }
}

/// The running containers that share the network of `service`, at first or at second hand, in the order of the rollout.
pub(crate) async fn back_up_joiners<'a>(
    client: ProjectClient<'a>,
    service: &Service,
) -> Result<Vec<(&'a Service, ContainerBackup)>, Failure> {
    let mut peers = vec![service];
    let mut backups = Vec::new();
    for joiner in &client.project.services {
        if peers.iter().any(|peer| joiner.shares_the_network_of(peer)) {
            let containers = client.containers(Some(&joiner.name)).await?;
            let own = ContainerBackup::capture(client, joiner, containers.iter().filter(|own| !own.is_stopped())).await;
            backups.extend(own.into_iter().map(|backup| (joiner, backup)));
            peers.push(joiner);
        }
    }
    Ok(backups)
}

/// A container that was brought back has a new ID, so those that shared its network are made again too.
pub(crate) async fn rejoin(
    client: ProjectClient<'_>,
    joiners: Vec<(&Service, ContainerBackup)>,
    failure: &mut Failure,
) {
    for (service, backup) in joiners {
        if let Err(second) = rejoin_one(client, service, backup).await {
            let cause = format!("{} is cut off from the network that it shared", service.name);
            let finding = Finding::new(Code::CleanUpFailed, cause, "deploy the previous version of the file");
            let said = second.findings.iter().flat_map(|found| [&found.cause].into_iter().chain(&found.evidence));
            failure.findings.push(finding.on(&client.project.key(&service.name)).quoting(said));
        }
    }
}

async fn rejoin_one(client: ProjectClient<'_>, service: &Service, mut backup: ContainerBackup) -> Result<(), Failure> {
    let all = client.containers(None).await?;
    let now = all.iter().find(|own| own.id() == backup.container.id());
    if now.is_some_and(|now| !now.is_stopped() && !has_lost_its_peer(service, now, &all)) {
        return Ok(());
    }
    let is_its_peer =
        |other: &&Container| Some(other.label("service")) == service.network_peer() && !other.is_stopped();
    let (Some(peer), Some(old_id)) = (all.iter().find(is_its_peer), joined_id(&backup.container)) else {
        return Err(Failure::new(Code::CleanUpFailed, "the service whose network it uses is not running", ""));
    };
    // Its processes or its memory may be joined to the same container.
    let settings = backup.container.0["HostConfig"].to_string().replace(old_id, peer.0["Id"].text());
    backup.container.0["HostConfig"] = settings.parse().unwrap_or_default();
    let old = Vec::from_iter(now.cloned());
    let name = backup.container.name();
    if !old.is_empty() {
        client.execute(&client.stop_command(&old, service)).await.map_err(|error| explain(&error, "stop it"))?;
        client.remove(&old).await?;
    }
    backup.make(client.docker).await.map_err(|said| Failure::new(Code::CleanUpFailed, said.to_string(), ""))?;
    client.execute(&client.docker.command(["start", name])).await.map_err(|error| explain(&error, "start it"))?;
    client.reporter.note(format!("{} was made again, to share the network of {}", service.name, peer.label("service")));
    Ok(())
}

/// `failure` stays the first thing reported.
pub(crate) async fn old_version(
    client: ProjectClient<'_>,
    waiter: Waiter<'_>,
    step: &Step,
    backups: Vec<ContainerBackup>,
    failure: &mut Failure,
) {
    let service = &step.service;
    if backups.is_empty() {
        return;
    }
    client.reporter.stage(format!("{}: bringing the old version back", service.name));
    let restore_old = async {
        let present = client.containers(Some(&service.name)).await?;
        for backup in backups.iter().filter(|backup| !present.iter().any(|found| found.id() == backup.container.id())) {
            backup
                .make(client.docker)
                .await
                .map_err(|said| Finding::new(Code::CleanUpFailed, "", "").quoting([said.to_string()]))?;
        }
        // One that has made way is started once it has its port or its volume back.
        let old = backups.iter().map(|backup| &backup.container);
        let were_running: Vec<_> = old.filter(|old| !old.is_stopped() && !step.is_displaced).collect();
        if !were_running.is_empty() {
            let start = client.docker.command(["start"]).args(were_running.iter().map(|old| old.name()));
            client.execute(&start).await.map_err(|error| explain(&error, "start the old containers"))?;
        }
        let mut back = client.containers(Some(&service.name)).await?;
        back.retain(|container| were_running.iter().any(|old| old.is_serving() && old.name() == container.name()));
        if back.is_empty() { Ok(()) } else { waiter.await_healthy(service, &back, &present).await }
    };
    match restore_old.await {
        Ok(()) if step.is_displaced => {}
        Ok(()) if backups.iter().all(|backup| backup.container.is_stopped()) => {
            client.reporter.note(format!("{} was not running before this deploy, and is as it was", service.name));
        }
        Ok(()) => client.reporter.note(format!("{} has its old version back", service.name)),
        Err(second) => {
            let images = text::list(backups.iter().take(1).map(|backup| backup.container.image_id()));
            let fix =
                format!("deploy the previous version of the file; its volumes are kept, and its image was {images}");
            let finding = Finding::new(
                Code::CleanUpFailed,
                format!("the old version of {} could not be brought back", service.name),
                fix,
            );
            let said = second.findings.iter().flat_map(|found| [&found.cause].into_iter().chain(&found.evidence));
            failure.findings.push(finding.on(&client.project.key(&service.name)).quoting(said));
        }
    }
}
