//! Pulling and building.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ashore_report::{Code, Failure, Finding};
use ashore_syntax::Json;
use ashore_system::ProgramError;
use futures::future::join_all;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::{container::Container, error::explain},
    images::{ResolvedImage, build_context, has_the_same_content, kept, pull, send::LocalEngine},
    project::{service::Service, snapshot::Snapshot},
};

/// The images whose tags a run has pulled or built, and so may have moved.
pub(crate) type FetchedImages = RefCell<BTreeSet<String>>;

pub(crate) struct ImageFetcher<'a> {
    pub client: ProjectClient<'a>,
    /// The project as the record last had it.
    pub earlier: &'a Snapshot,
    pub fetched: &'a FetchedImages,
    /// Those of them that came from this machine.
    pub sent: FetchedImages,
    pub local_engine: &'a LocalEngine,
    pub is_over_ssh: bool,
    /// For each pull or build.
    pub timeout: Duration,
}

impl ImageFetcher<'_> {
    /// Pulls and builds. The failures of those that go side by side are reported together.
    pub async fn fetch_all(&self) -> Result<Vec<ResolvedImage>, Failure> {
        self.client.reporter.stage("getting the images");
        let services = &self.client.project.services;
        // One service may run the image that another builds.
        let is_made_here = |image: &str| services.iter().any(|service| service.is_built && service.image == image);
        let fetchers = services.iter().rev().filter(|service| service.is_built || !is_made_here(&service.image));
        let fetchers: BTreeMap<_, _> = fetchers.map(|service| (&service.image, service)).collect();
        let mut waiting = Vec::from_iter(fetchers.into_values());
        let mut built = BTreeMap::new();
        let mut findings = Vec::new();
        // Each build holds several of the few sessions that SSH has.
        let most_builds = if self.is_over_ssh { 1 } else { usize::MAX };
        while !waiting.is_empty() && findings.is_empty() {
            let wave = next_wave(&mut waiting, most_builds);
            let outcomes = join_all(wave.iter().map(|service| self.fetch(service))).await;
            for (service, outcome) in wave.iter().zip(outcomes) {
                match outcome {
                    Ok(Some(source)) => {
                        built.insert(service.image.clone(), source);
                    }
                    Ok(None) => {}
                    Err(failure) => findings.extend(failure.findings),
                }
            }
        }
        Failure::unless_empty(findings)?;
        let look = async |service: &Service| {
            let local = self.client.docker.image(&service.image).await?.unwrap_or_default();
            let own = built.get(&service.image);
            let is_built = own.is_some() && service.is_built;
            let is_fetched = self.fetched.borrow().contains(&service.image);
            let is_kept = own.is_some()
                || self.sent.borrow().contains(&service.image)
                || (!is_fetched && !service.is_pinned && !service.image.contains('@'));
            if is_kept {
                kept::keep(self.client, &local).await;
            }
            Ok(ResolvedImage { local, unchecked_reason: None, is_built, is_fetched, is_kept, source: own.cloned() })
        };
        join_all(services.iter().map(look)).await.into_iter().collect()
    }

    /// If it builds the image, it returns a hash of the source, which is empty where there is none to be had.
    async fn fetch(&self, service: &Service) -> Result<Option<String>, Failure> {
        let local = self.client.docker.image(&service.image).await?;
        let run = async |builds| {
            let ran = pull::fetch_command(self.client, service, builds, self.timeout).output().await;
            if ran.is_ok() {
                self.fetched.borrow_mut().insert(service.image.clone());
            }
            ran.map(drop).map_err(|error| Box::new(self.cannot_fetch(service, builds, &error)))
        };
        let is_built_at_once = match service.is_built_at_once(local.as_ref(), self.earlier.images.get(&service.name)) {
            Some(is_built) => is_built,
            // Unlike a question to the engine's API, a pull has the user's login.
            None => {
                let pull = self.client.docker.command(["pull", "--quiet", "--", &service.by_digest(local.as_ref())]);
                pull.output().await.is_err()
            }
        };
        if !is_built_at_once {
            if !service.is_pulled(local.as_ref())
                && service.may_be_sent(None)
                && self.send(service, local.as_ref()).await?
            {
                return Ok(None);
            }
            if !service.is_pulled(local.as_ref()) && local.is_none() {
                let cause = format!("image {} is not on the engine, and pull_policy is never", service.image);
                let finding = Finding::new(Code::ImageNeverPull, cause, "load the image, or remove pull_policy");
                return Err(self.client.project.locate(finding, &service.name, &["pull_policy"]).into());
            }
            let pulled = if service.is_pulled(local.as_ref()) { run(false).await } else { Ok(()) };
            if let Err(finding) = &pulled
                && service.may_be_sent(Some(finding))
                && self.send(service, local.as_ref()).await?
            {
                return Ok(None);
            }
            match pulled {
                Err(finding) if service.is_built && !finding.is_about_the_connection() => {}
                Err(finding) if local.is_some() && service.may_be_a_local_build(&finding) => {
                    self.client.reporter.note(format!("{}, so the engine's own copy is used", finding.cause));
                    return Ok(None);
                }
                Err(finding) => return Err((*finding).into()),
                Ok(()) => {
                    if service.is_built {
                        let name = &service.name;
                        self.client
                            .reporter
                            .note(format!("{name} runs the registry's image; to build it, set pull_policy: build"));
                    }
                    return Ok(None);
                }
            }
        }
        // Before the build, so that an edit during it is not taken for built.
        let source = build_context::hash(&service.config["build"]).unwrap_or_default();
        let in_use = self.keep_images_in_use(service).await?;
        run(true).await.map_err(|finding| Failure::from(*finding))?;
        let built = self.client.docker.image(&service.image).await?.unwrap_or_default();
        let same = in_use.iter().find(|old| has_the_same_content(old, &built));
        if let Some(old) = same.filter(|old| old["Id"] != built["Id"]) {
            let tag = self.client.docker.command(["tag", "--", old["Id"].text(), &service.image]);
            self.client
                .execute(&tag)
                .await
                .map_err(|error| explain(&error, &format!("tag the image of {}", service.name)))?;
            // It is left with no name, unless the service has further tags.
            if built["RepoTags"].items().len() == 1 {
                drop(self.client.execute(&self.client.docker.command(["image", "rm", "--", built["Id"].text()])).await);
            }
        }
        Ok(Some(source))
    }

    /// False if this machine has nothing newer than `there`.
    async fn send(&self, service: &Service, there: Option<&Value>) -> Result<bool, Failure> {
        let Some(image) = self.local_engine.newer_image(service, there).await else { return Ok(false) };
        self.keep_images_in_use(service).await?;
        self.fetched.borrow_mut().insert(service.image.clone());
        self.local_engine.send(self.client, service, &image, self.timeout).await?;
        self.sent.borrow_mut().insert(service.image.clone());
        Ok(true)
    }

    /// Those of the containers of `service`, which a build may take the tag from.
    async fn keep_images_in_use(&self, service: &Service) -> Result<Vec<Value>, Failure> {
        let containers = self.client.containers(Some(&service.name)).await?;
        let mut images = Vec::new();
        for id in containers.iter().map(Container::image_id).collect::<BTreeSet<_>>() {
            images.extend(self.client.docker.image(id).await?);
        }
        join_all(images.iter().map(|image| kept::keep(self.client, image))).await;
        Ok(images)
    }

    fn cannot_fetch(&self, service: &Service, builds: bool, error: &ProgramError) -> Finding {
        let plain = explain(error, &format!("{} the image of {}", if builds { "build" } else { "pull" }, service.name));
        if builds || plain.is_about_the_connection() {
            return self.client.project.locate(plain, &service.name, &["build"]);
        }
        let found = pull::failure_finding(self.client.project, service, error.said());
        Finding {
            fix: format!(
                "{}; the command was: {}",
                found.fix,
                pull::fetch_command(self.client, service, false, self.timeout)
            ),
            ..found
        }
        .quoting(plain.evidence)
    }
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
