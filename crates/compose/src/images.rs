//! Getting the images before anything is touched.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use ashore_report::{Code, Failure, Finding};
use ashore_syntax::{Image, Json, pull_failure};
use ashore_system::{Program, ProgramError};
use futures::future::join_all;
use serde_json::Value;

use crate::{
    Run, build_context,
    container::Container,
    docker::explain,
    kept_images,
    service::Service,
    snapshot::{RanImage, Snapshot},
};

/// The images whose tags a run has pulled or built, and so may have moved.
pub(crate) type Fetched = RefCell<BTreeSet<String>>;

/// A service's image, as far as it is known.
#[derive(Default)]
pub(crate) struct Known {
    /// As `docker image inspect` gives it. Null if it has yet to be pulled or built.
    pub local: Value,
    /// Why a plan cannot tell whether it has changed.
    pub doubt: Option<String>,
    pub is_built: bool,
    /// This run has pulled or built it.
    pub is_fetched: bool,
    /// No registry is known to have it, so it has a second tag.
    pub is_kept: bool,
    /// If it is built, a hash of what from.
    pub source: Option<String>,
}

impl Service {
    /// As in Compose, one with both `image` and `build` is built only where its image is not to be had from a registry.
    /// Once it has been built here, it is built on every deploy, since its source may have changed.
    /// `None` where only its registry can tell: containerd's store gives a build a digest, as if it had been pulled.
    fn is_built_at_once(&self, local: Option<&Value>, ran: Option<&RanImage>) -> Option<bool> {
        let was_built_here = |image: &Value| match ran {
            _ if has_no_digest(image) => Some(true),
            Some(ran) if image["Id"] == ran.id => Some(ran.source.is_some()),
            None if image["Config"]["Labels"]["com.docker.compose.service"] == self.name => Some(true),
            _ => kept_images::digests(image).all(|digest| !digest.ends_with(image["Id"].text())).then_some(false),
        };
        match self.config["pull_policy"].text() {
            _ if !self.is_built => Some(false),
            _ if self.config["image"].is_null() => Some(true),
            "build" | "never" => Some(true),
            "always" => Some(false),
            _ => local.map_or(Some(false), was_built_here),
        }
    }

    /// Its image, by the digest that `local` has.
    fn by_digest(&self, local: Option<&Value>) -> String {
        format!("{}@{}", self.image, local.map_or("", |image| image["Id"].text()))
    }

    /// A tag is pulled on every deploy, since it may have been pushed again.
    fn is_pulled(&self, local: Option<&Value>) -> bool {
        let is_pinned = self.image.contains('@');
        let is_only_local = |image: &Value| {
            has_no_digest(image) && Image::parse(&self.image).is_ok_and(|parsed| parsed.registry().is_none())
        };
        match (self.config["pull_policy"].text(), local) {
            _ if self.is_pinned && local.is_some() => false,
            ("never", _) | ("missing" | "if_not_present", Some(_)) => false,
            ("always", _) | (_, None) => true,
            (_, Some(image)) => !is_pinned && !is_only_local(image),
        }
    }

    /// containerd's image store gives a local build a digest too, so only the failed pull tells it from a pulled image.
    fn may_be_a_local_build(&self, failed_pull: &Finding) -> bool {
        matches!(failed_pull.code, Code::ImageNotFound | Code::ImageAuth | Code::RegistryUnreachable)
            && self.config["pull_policy"] != "always"
            && Image::parse(&self.image).is_ok_and(|image| image.registry().is_none())
    }
}

/// The classic store gives a build no digest.
fn has_no_digest(image: &Value) -> bool {
    kept_images::digests(image).next().is_none()
}

/// With containerd's store each build gets a new ID, since its attestation says when it was made.
fn has_the_same_content(one: &Value, other: &Value) -> bool {
    ["RootFS", "Config", "Os", "Architecture", "Variant"].iter().all(|key| one[key] == other[key])
}

/// Takes out those that can be fetched side by side. A build may begin FROM the image of a service that it depends on.
fn next_wave<'a>(waiting: &mut Vec<&'a Service>, most_builds: usize) -> Vec<&'a Service> {
    let builds: Vec<_> = waiting.iter().filter(|service| service.is_built).copied().collect();
    let is_free = |service: &&&Service| builds.iter().all(|other| service.depends_on().all(|name| *name != other.name));
    let mut next: Vec<_> = builds.iter().filter(is_free).take(most_builds).collect();
    if next.is_empty() {
        next.extend(builds.first());
    }
    waiting.extract_if(.., |service| !service.is_built || next.iter().any(|own| own.name == service.name)).collect()
}

impl Run<'_> {
    pub(crate) fn fetch_command(&self, service: &Service, builds: bool) -> Program {
        let program = match builds {
            true => self.compose().args(["build", &service.name]),
            false => self
                .docker
                .command(["pull", "--quiet"])
                .each("--platform", service.config["platform"].as_str())
                .args(["--", &service.image]),
        };
        program.within(self.timeout)
    }

    /// Pulls and builds. The failures of those that go side by side are reported together.
    pub(crate) async fn fetch_images(&self, earlier: &Snapshot, fetched: &Fetched) -> Result<Vec<Known>, Failure> {
        self.reporter.stage("getting the images");
        let services = &self.project.services;
        // One service may run the image that another builds.
        let is_made_here = |image: &str| services.iter().any(|service| service.is_built && service.image == image);
        let fetchers = services.iter().rev().filter(|service| service.is_built || !is_made_here(&service.image));
        let fetchers: BTreeMap<_, _> = fetchers.map(|service| (&service.image, service)).collect();
        let (mut waiting, mut built, mut findings) =
            (Vec::from_iter(fetchers.into_values()), BTreeMap::new(), Vec::new());
        // Each build holds several of the few sessions that SSH has.
        let most_builds = if self.host.is_over_ssh().await { 1 } else { usize::MAX };
        while !waiting.is_empty() && findings.is_empty() {
            let wave = next_wave(&mut waiting, most_builds);
            let outcomes = join_all(wave.iter().map(|service| self.fetch(service, earlier, fetched))).await;
            for (service, outcome) in wave.iter().zip(outcomes) {
                match outcome {
                    Ok(source) => built.extend(source.map(|source| (service.image.clone(), source))),
                    Err(failure) => findings.extend(failure.findings),
                }
            }
        }
        Failure::unless_empty(findings)?;
        let look = async |service: &Service| {
            let (local, own) =
                (self.docker.image(&service.image).await?.unwrap_or_default(), built.get(&service.image));
            let (is_built, is_fetched) = (own.is_some() && service.is_built, fetched.borrow().contains(&service.image));
            let is_kept = own.is_some() || (!is_fetched && !service.is_pinned && !service.image.contains('@'));
            if is_kept {
                self.keep_image(&local).await;
            }
            Ok(Known { local, doubt: None, is_built, is_fetched, is_kept, source: own.cloned() })
        };
        join_all(services.iter().map(look)).await.into_iter().collect()
    }

    /// If it builds the image, it returns a hash of the source, which is empty where there is none to be had.
    async fn fetch(&self, service: &Service, earlier: &Snapshot, fetched: &Fetched) -> Result<Option<String>, Failure> {
        let local = self.docker.image(&service.image).await?;
        let run = async |builds| {
            let ran = self.fetch_command(service, builds).output().await;
            fetched.borrow_mut().extend(ran.is_ok().then(|| service.image.clone()));
            ran.map(drop).map_err(|error| Box::new(self.cannot_fetch(service, builds, &error)))
        };
        let is_built_at_once = match service.is_built_at_once(local.as_ref(), earlier.images.get(&service.name)) {
            Some(is_built) => is_built,
            // Unlike a question to the engine's API, a pull has the user's login.
            None => {
                let pull = self.docker.command(["pull", "--quiet", "--", &service.by_digest(local.as_ref())]);
                pull.output().await.is_err()
            }
        };
        if !is_built_at_once {
            if !service.is_pulled(local.as_ref()) && local.is_none() {
                let cause = format!("image {} is not on the engine, and pull_policy is never", service.image);
                let finding = Finding::new(Code::ImageNeverPull, cause, "load the image, or remove pull_policy");
                return Err(self.project.locate(finding, &service.name, &["pull_policy"]).into());
            }
            match if service.is_pulled(local.as_ref()) { run(false).await } else { Ok(()) } {
                Err(finding) if service.is_built && !finding.is_about_the_connection() => {}
                Err(finding) if local.is_some() && service.may_be_a_local_build(&finding) => {
                    self.reporter.note(format!("{}, so the engine's own copy is used", finding.cause));
                    return Ok(None);
                }
                Err(finding) => return Err((*finding).into()),
                Ok(()) => {
                    let note =
                        format!("{} runs the registry's image; to build it, set pull_policy: build", service.name);
                    service.is_built.then(|| self.reporter.note(note));
                    return Ok(None);
                }
            }
        }
        // Before the build, so that an edit during it is not taken for built.
        let source = build_context::hash(&service.config["build"]).unwrap_or_default();
        let in_use = self.keep_images_in_use(service).await?;
        run(true).await.map_err(|finding| Failure::from(*finding))?;
        let built = self.docker.image(&service.image).await?.unwrap_or_default();
        let same = in_use.iter().find(|old| has_the_same_content(old, &built));
        if let Some(old) = same.filter(|old| old["Id"] != built["Id"]) {
            let tag = self.docker.command(["tag", "--", old["Id"].text(), &service.image]);
            self.execute(&tag).await.map_err(|error| explain(&error, &format!("tag the image of {}", service.name)))?;
            // It is left with no name, unless the service has further tags.
            if built["RepoTags"].items().len() == 1 {
                drop(self.execute(&self.docker.command(["image", "rm", "--", built["Id"].text()])).await);
            }
        }
        Ok(Some(source))
    }

    /// Those of the containers of `service`, which a build may take the tag from.
    async fn keep_images_in_use(&self, service: &Service) -> Result<Vec<Value>, Failure> {
        let containers = self.containers(Some(&service.name)).await?;
        let mut images = Vec::new();
        for id in containers.iter().map(Container::image_id).collect::<BTreeSet<_>>() {
            images.extend(self.docker.image(id).await?);
        }
        join_all(images.iter().map(|image| self.keep_image(image))).await;
        Ok(images)
    }

    /// A plan builds nothing, so it goes by whether the source is that from which the image was built.
    fn foresee_build(service: &Service, local: Value, ran: Option<&RanImage>) -> Known {
        let then =
            ran.filter(|ran| local["Id"] == ran.id).and_then(|ran| ran.source.as_ref()).filter(|then| !then.is_empty());
        let source = build_context::hash(&service.config["build"]);
        let doubt = match then.zip(source.as_ref()) {
            _ if local.is_null() => "its image is built by the deploy",
            Some((then, now)) if then == now => return Known { local, is_built: true, source, ..Known::default() },
            Some(_) => "its source has changed, and its image is built by the deploy",
            None => "its image is built by the deploy, and may come out as it is",
        };
        Known { doubt: Some(doubt.into()), is_built: true, source, ..Known::default() }
    }

    /// A tag that stays on an image that has not been proven would have the next `docker compose up` deploy that.
    pub(crate) async fn take_back_tag(&self, service: &Service) {
        let containers = self.containers(Some(&service.name)).await.unwrap_or_default();
        if let Some(running) = containers.iter().find(|container| !container.is_stopped()) {
            self.tag_as(running).await;
        }
    }

    /// Puts the tag that a container was made from back on its image.
    pub(crate) async fn tag_as(&self, container: &Container) {
        drop(self.execute(&self.docker.command(["tag", "--", container.image_id(), container.image()])).await);
    }

    /// As [`Self::fetch_images`], for a plan, which asks the registry and pulls nothing.
    pub(crate) async fn foresee_images(&self, earlier: &Snapshot) -> Result<Vec<Known>, Failure> {
        let look = async |service: &Service| {
            let services = &self.project.services;
            let builder =
                services.iter().find(|other| other.is_built && other.image == service.image).unwrap_or(service);
            let (local, ran) = (self.docker.image(&service.image).await?, earlier.images.get(&builder.name));
            let is_built_at_once = match builder.is_built_at_once(local.as_ref(), ran) {
                Some(is_built) => is_built,
                None if self.options.skips_registry_check => true,
                None => self.ask_registry(&service.by_digest(local.as_ref())).await.is_err(),
            };
            if is_built_at_once {
                let known = Self::foresee_build(builder, local.unwrap_or_default(), ran);
                return Ok(Known { is_built: service.is_built, ..known });
            }
            if !service.is_pulled(local.as_ref()) {
                return Ok(Known { local: local.unwrap_or_default(), ..Known::default() });
            }
            let local = local.unwrap_or_default();
            if self.options.skips_registry_check {
                let doubt = Some("its registry was not asked what the tag is now".into());
                return Ok(Known { local, doubt, ..Known::default() });
            }
            Ok(match self.ask_registry(&service.image).await {
                Ok(remote) => {
                    let is_same = |digest: &Value| {
                        digest.text().ends_with(&format!("@{}", remote["Descriptor"]["digest"].text()))
                    };
                    Known {
                        local: if local["RepoDigests"].items().iter().any(is_same) { local } else { Value::Null },
                        ..Known::default()
                    }
                }
                Err(_) if builder.is_built => {
                    Known { is_built: service.is_built, ..Self::foresee_build(builder, local, ran) }
                }
                Err(said) => {
                    let finding = self
                        .pull_finding(service, &said)
                        .quoting([&said])
                        .with_severity(ashore_report::Severity::Warning);
                    // The engine is asked with no login, so a refusal says nothing.
                    self.reporter.found((finding.code == Code::ImageNotFound).then_some(finding));
                    Known {
                        local,
                        doubt: Some("its registry does not say what the tag is now".into()),
                        ..Known::default()
                    }
                }
            })
        };
        join_all(self.project.services.iter().map(look)).await.into_iter().collect()
    }

    async fn ask_registry(&self, image: &str) -> Result<Value, String> {
        self.docker.request("GET", &format!("/distribution/{image}/json"), "").await
    }

    pub(crate) fn check_images(&self) -> Result<(), Failure> {
        let invalid = |service: &Service| {
            if !service.config["provider"].is_null() {
                let cause = format!("{} is made by a provider, which Ashore does not run", service.name);
                let finding = Finding::new(Code::InvalidManifest, cause, "deploy this project with docker compose up");
                return Some(self.project.locate(finding, &service.name, &["provider"]));
            }
            let problem = Image::parse(&service.image).err()?;
            let finding = Finding::new(
                Code::ImageNameInvalid,
                format!("\"{}\" is not a valid image name", service.image),
                format!("correct the name: {problem}"),
            );
            Some(self.project.locate(finding, &service.name, &["image"]))
        };
        Failure::unless_empty(self.project.services.iter().filter_map(invalid).collect())
    }

    fn cannot_fetch(&self, service: &Service, builds: bool, error: &ProgramError) -> Finding {
        let plain = explain(error, &format!("{} the image of {}", if builds { "build" } else { "pull" }, service.name));
        if builds || plain.is_about_the_connection() {
            return self.project.locate(plain, &service.name, &["build"]);
        }
        let found = self.pull_finding(service, error.said());
        Finding { fix: format!("{}; the command was: {}", found.fix, self.fetch_command(service, false)), ..found }
            .quoting(plain.evidence)
    }

    fn pull_finding(&self, service: &Service, said: &str) -> Finding {
        let (written, image) = (&service.image, Image::parse(&service.image).ok());
        let resolved = image.as_ref().map_or_else(|| written.clone(), Image::resolved);
        let code = if said.contains("no matching manifest for") {
            Code::WrongPlatform
        } else {
            pull_failure(said, image.map_or(written, |image| image.repository))
        };
        let (problem, fix) = match code {
            Code::ImageNotFound => ("does not exist", "push it, or correct the name and tag"),
            Code::ImageAuth => {
                ("needs a login, or does not exist", "check the name, and run docker login for its registry")
            }
            Code::RegistryUnreachable => {
                ("is in a registry that the engine cannot reach", "check the engine's DNS, firewall and proxy")
            }
            Code::WrongPlatform => ("is not built for the engine's platform", "build it for that platform too"),
            _ => ("cannot be pulled", "see the engine's message above"),
        };
        self.project.locate(Finding::new(code, format!("image {resolved} {problem}"), fix), &service.name, &["image"])
    }
}
