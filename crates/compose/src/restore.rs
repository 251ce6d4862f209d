//! Bringing back the containers that a failed stop-first has replaced. Compose keeps nothing of them, so this does.

use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::Json;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    Run,
    container::Container,
    docker::{Docker, explain},
    plan::Step,
};

/// What it takes to make a container again.
pub(crate) struct Blueprint {
    container: Container,
    /// The secrets and configs that Compose copied into it, each as an archive that unpacks at the root.
    files: Vec<Vec<u8>>,
}

impl Blueprint {
    pub async fn of_all(run: &Run<'_>, step: &Step) -> Vec<Self> {
        let targets: Vec<_> = run.grants(&step.service).map(|grant| grant.target).collect();
        let keep = async |container: &Container| {
            let mut files = Vec::new();
            for target in targets
                .iter()
                .filter(|target| !container.0["Mounts"].items().iter().any(|mount| mount["Destination"] == **target))
            {
                files.extend(run.copied_file(container, target).await.and_then(|file| file.archived_as(target)));
            }
            Self { container: container.clone(), files }
        };
        join_all(step.current.iter().chain(&step.old).map(keep)).await
    }

    /// The request that makes it again, on its first network.
    fn specification(&self, image: &str) -> Value {
        let Container(old) = &self.container;
        let (mut config, mut host) = (
            old["Config"].as_object().cloned().unwrap_or_default(),
            old["HostConfig"].as_object().cloned().unwrap_or_default(),
        );
        let (mounts, binds) = (old["HostConfig"]["Mounts"].items(), old["HostConfig"]["Binds"].items());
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

    async fn make(&self, docker: &Docker) -> Result<(), String> {
        let old = &self.container;
        // Its tag may stand for the new image by now.
        let tagged = docker.image(old.image()).await.ok().flatten().unwrap_or_default();
        let specification =
            self.specification(if tagged["Id"] == old.image_id() { old.image() } else { old.image_id() });
        let made = docker
            .request("POST", &format!("/containers/create?name={}", old.name()), &specification.to_string())
            .await?;
        for (network, endpoint) in self.endpoints().skip(1) {
            let body = json!({"Container": made["Id"], "EndpointConfig": endpoint});
            docker.request("POST", &format!("/networks/{network}/connect"), &body.to_string()).await?;
        }
        for archive in &self.files {
            let copy = docker.command(["cp", "-", &format!("{}:/", old.name())]).input(archive.clone()).output().await;
            copy.map_err(|error| format!("its secrets and configs could not be copied: {}", error.reason()))?;
        }
        Ok(())
    }
}

impl Run<'_> {
    /// `failure` stays the first thing reported.
    pub(crate) async fn restore(&self, step: &Step, blueprints: Vec<Blueprint>, failure: &mut Failure) {
        let service = &step.service;
        if blueprints.is_empty() {
            return;
        }
        self.reporter.stage(format!("{}: bringing the old version back", service.name));
        let bring_back = async {
            let present = self.containers(Some(&service.name)).await?;
            for blueprint in blueprints
                .iter()
                .filter(|blueprint| !present.iter().any(|found| found.id() == blueprint.container.id()))
            {
                blueprint
                    .make(self.docker)
                    .await
                    .map_err(|said| Finding::new(Code::CleanUpFailed, "", "").quoting([said]))?;
            }
            // One that has made way is started once it has its port or its volume back.
            let old = blueprints.iter().map(|blueprint| &blueprint.container);
            let were_running: Vec<_> = old.filter(|old| !old.is_stopped() && !step.makes_way).collect();
            if !were_running.is_empty() {
                let start = self.docker.command(["start"]).args(were_running.iter().map(|old| old.name()));
                self.execute(&start).await.map_err(|error| explain(&error, "start the old containers"))?;
            }
            let mut back = self.containers(Some(&service.name)).await?;
            back.retain(|container| were_running.iter().any(|old| old.is_serving() && old.name() == container.name()));
            if back.is_empty() { Ok(()) } else { self.await_healthy(service, &back, &present).await }
        };
        match bring_back.await {
            Ok(()) if step.makes_way => {}
            Ok(()) if blueprints.iter().all(|blueprint| blueprint.container.is_stopped()) => {
                self.reporter.note(format!("{} was not running before this deploy, and is as it was", service.name));
            }
            Ok(()) => self.reporter.note(format!("{} has its old version back", service.name)),
            Err(second) => {
                let images = text::list(blueprints.iter().take(1).map(|blueprint| blueprint.container.image_id()));
                let fix = format!(
                    "deploy the previous version of the file; its volumes are kept, and its image was {images}"
                );
                let finding = Finding::new(
                    Code::CleanUpFailed,
                    format!("the old version of {} could not be brought back", service.name),
                    fix,
                );
                let said = second.findings.iter().flat_map(|found| [&found.cause].into_iter().chain(&found.evidence));
                failure.findings.push(finding.on(&self.project.key(&service.name)).quoting(said));
            }
        }
    }
}
