//! Whether an image is pulled or built, by which command, and why a pull fails.

use std::time::Duration;

use ashore_report::{Code, Finding};
use ashore_syntax::{Image, Json, pull_failure};
use ashore_system::Program;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    images::kept,
    project::{Project, service::Service, snapshot::DeployedImage},
};

impl Service {
    /// As in Compose, one with both `image` and `build` is built only where its image is not to be had from a registry.
    /// Once it has been built here, it is built on every deploy, since its source may have changed.
    /// `None` where only its registry can tell: containerd's store gives a build a digest, as if it had been pulled.
    pub fn is_built_at_once(&self, local: Option<&Value>, ran: Option<&DeployedImage>) -> Option<bool> {
        let was_built_here = |image: &Value| match ran {
            _ if has_no_digest(image) => Some(true),
            Some(ran) if image["Id"] == ran.id => Some(ran.source.is_some()),
            None if image["Config"]["Labels"]["com.docker.compose.service"] == self.name => Some(true),
            _ => kept::digests(image).all(|digest| !digest.ends_with(image["Id"].text())).then_some(false),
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
    pub fn by_digest(&self, local: Option<&Value>) -> String {
        format!("{}@{}", self.image, local.map_or("", |image| image["Id"].text()))
    }

    /// A tag is pulled on every deploy, since it may have been pushed again.
    pub fn is_pulled(&self, local: Option<&Value>) -> bool {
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

    /// Whether its image may come from this machine, where it is not pulled or after a `failed_pull`.
    /// A registry that is down or wants a login may have a newer one.
    pub fn may_be_sent(&self, failed_pull: Option<&Finding>) -> bool {
        let is_in_no_registry = match failed_pull {
            Some(finding) => self.may_be_a_local_build(finding) || finding.code == Code::ImageNotFound,
            None => !matches!(self.config["pull_policy"].text(), "missing" | "if_not_present"),
        };
        is_in_no_registry
            && !self.is_built
            && !self.is_pinned
            && !self.image.contains('@')
            && self.config["pull_policy"] != "always"
    }

    /// containerd's image store gives a local build a digest too, so only the failed pull tells it from a pulled image.
    pub fn may_be_a_local_build(&self, failed_pull: &Finding) -> bool {
        matches!(failed_pull.code, Code::ImageNotFound | Code::ImageAuth | Code::RegistryUnreachable)
            && self.config["pull_policy"] != "always"
            && Image::parse(&self.image).is_ok_and(|image| image.registry().is_none())
    }
}

/// The classic store gives a build no digest.
fn has_no_digest(image: &Value) -> bool {
    kept::digests(image).next().is_none()
}

pub(crate) fn fetch_command(client: ProjectClient<'_>, service: &Service, builds: bool, timeout: Duration) -> Program {
    let program = if builds {
        client.compose().args(["build", &service.name])
    } else {
        client
            .docker
            .command(["pull", "--quiet"])
            .each("--platform", service.config["platform"].as_str())
            .args(["--", &service.image])
    };
    program.within(timeout)
}

pub(crate) fn failure_finding(project: &Project, service: &Service, said: &str) -> Finding {
    let written = &service.image;
    let image = Image::parse(written).ok();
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
    project.locate(Finding::new(code, format!("image {resolved} {problem}"), fix), &service.name, &["image"])
}
