//! The configs and secrets that a service is given.

use std::io::Read;

use ashore_report::{Code, Failure, Finding, SecretOrigin};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{
    client::ProjectClient,
    docker::{client::Docker, container::Container},
    project::{Project, encrypted::ENCRYPTED_FILE, env_file::lookup, secrets::MOST_READ, service::Service},
};

/// What Compose copies comes from a variable or from the file itself, and is far smaller.
const LARGEST_COPIED: usize = 8 << 20;

/// A config or a secret, as one service has it.
pub(crate) struct Grant<'a> {
    pub title: String,
    pub is_secret: bool,
    pub target: String,
    pub definition: &'a Value,
}

/// The path in the container of an entry of a service's `secrets`, `configs` or `volumes`.
pub(crate) fn target_of(list: &str, entry: &Value) -> String {
    let path = entry["target"].as_str().unwrap_or(entry["source"].text());
    let folder = if list == "secrets" { "/run/secrets" } else { "" };
    if path.starts_with('/') { path.into() } else { format!("{folder}/{path}") }
}

pub(crate) fn of_service<'a>(project: &'a Project, service: &'a Service) -> impl Iterator<Item = Grant<'a>> {
    [("secret", "secrets"), ("config", "configs")].into_iter().flat_map(move |(noun, list)| {
        service.config[list].items().iter().map(move |entry| {
            let source = entry["source"].text();
            let definition = &project.config[list][source];
            let is_secret = noun == "secret" || definition[ENCRYPTED_FILE].is_string();
            Grant { title: format!("{noun} {source}"), is_secret, target: target_of(list, entry), definition }
        })
    })
}

/// A secret may have changed since the containers got it, or be out of this machine's reach, and they may log it.
pub(crate) async fn register_container_secrets(client: ProjectClient<'_>) -> Result<(), Failure> {
    for container in client.containers(None).await? {
        let service = client.project.services.iter().find(|own| own.name == container.label("service"));
        for grant in service.into_iter().flat_map(|service| of_service(client.project, service)) {
            if !grant.is_secret || is_as_on_this_machine(&grant, &container) {
                continue;
            }
            let copied = CopiedFile::read(client.docker, &container, &grant.target).await;
            if let Some(file) = copied.filter(|file| file.bytes.len() as u64 <= MOST_READ) {
                client.reporter.register_secret(String::from_utf8_lossy(&file.bytes).trim(), SecretOrigin::Marked);
            }
        }
    }
    Ok(())
}

pub(crate) fn variable(project: &Project, name: &str) -> Option<String> {
    project.decrypted_grants.get(name).cloned().or_else(|| lookup(name, &project.env_files))
}

/// Compose would find that out only once it had stopped the old containers. A revision holds no such value.
pub(crate) fn unset_finding(project: &Project, service: &Service) -> Option<Finding> {
    let has_a_copy =
        |name: &str| project.copies.get(&service.name).is_some_and(|own| own.contains_key(&format!("${name}")));
    let is_unset = |grant: &Grant| {
        grant.definition["environment"]
            .as_str()
            .is_some_and(|name| variable(project, name).is_none() && !has_a_copy(name))
    };
    let Grant { title, definition, .. } =
        of_service(project, service).find(is_unset).filter(|_| project.snapshot.is_some())?;
    let (source, fix) = match definition[ENCRYPTED_FILE].as_str() {
        Some(path) => (format!("{path}, which cannot be decrypted"), "run it where that file and its key are"),
        None => (
            format!("the variable {}, which is not set", definition["environment"].text()),
            "set it for this run; a revision does not keep its value",
        ),
    };
    let finding = Finding::new(Code::MissingSecret, format!("{title} of {} comes from {source}", service.name), fix);
    Some(finding.on(&project.key(&service.name)))
}

/// Whether its file is here, and has not been edited since the container started.
fn is_as_on_this_machine(grant: &Grant, container: &Container) -> bool {
    let edited = std::fs::metadata(grant.definition["file"].text()).and_then(|file| file.modified());
    let is_a_copy = container.volume_at(&grant.target).is_some();
    !is_a_copy && edited.is_ok_and(|edited| jiff::Timestamp::try_from(edited).ok() < container.started())
}

pub(crate) struct CopiedFile {
    header: tar::Header,
    pub bytes: Vec<u8>,
}

impl CopiedFile {
    /// One that Compose has copied into the container.
    pub async fn read(docker: &Docker, container: &Container, path: &str) -> Option<Self> {
        let archive = docker.download(container.id(), path, LARGEST_COPIED).await.ok()??;
        let mut archive = tar::Archive::new(archive.as_slice());
        let mut entry = archive.entries().ok()?.next()?.ok()?;
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).ok()?;
        Some(Self { header: entry.header().clone(), bytes })
    }

    /// With its whole path, so that the engine makes the folders that the image lacks.
    pub fn archived_as(mut self, path: &str) -> Option<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_data(&mut self.header, path.trim_start_matches('/'), self.bytes.as_slice()).ok()?;
        archive.into_inner().ok()
    }
}
