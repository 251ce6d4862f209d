//! A Compose project, and how Compose is called for it.

pub(crate) mod copies;
mod encrypted;
mod env_file;
mod fenced;
pub(crate) mod grants;
pub(crate) mod hashes;
mod included;
mod load;
pub(crate) mod local_input;
mod order;
pub(crate) mod secrets;
pub(crate) mod service;
pub(crate) mod snapshot;
pub(crate) mod state;
pub(crate) mod warnings;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use ashore_manifest::{Document, ImageChoice, SourceFile, read_documents};
use ashore_report::{Code, Failure, FieldPath, Finding, GroupKind, ObjectKey, ObjectReport};
use ashore_system::Program;
use serde_json::{Value, json};

use crate::{
    docker::{container::Container, error::explain},
    project::{
        copies::Copies,
        env_file::EnvFile,
        service::{Service, written_paths},
        snapshot::Snapshot,
    },
};

pub(crate) const API_VERSION: &str = "compose";

#[derive(Clone, Default)]
pub struct Settings {
    /// Files, or folders in which Compose would find its own.
    pub sources: Vec<PathBuf>,
    pub name: Option<String>,
    pub env_files: Vec<PathBuf>,
    pub profiles: Vec<String>,
    pub images: Vec<ImageChoice>,
    /// The services to deploy. With none, all.
    pub only: Vec<String>,
    /// It will not be deployed, which saves the run of Compose that hashes its services.
    pub is_only_looked_at: bool,
}

/// What the files declare, with the profiles that are not active.
pub(crate) struct EveryProfile {
    pub services: Vec<String>,
    pub written_paths: Vec<PathBuf>,
    /// As the engine names them, without the external ones.
    pub volumes: Vec<String>,
}

impl EveryProfile {
    fn of(config: &Value) -> Self {
        let services = config["services"].as_object().into_iter().flat_map(|services| services.keys().cloned());
        let volumes = config["volumes"].as_object().into_iter().flat_map(|volumes| volumes.values());
        let volumes = volumes.filter(|volume| volume["external"] != true).filter_map(|volume| volume["name"].as_str());
        Self {
            services: services.collect(),
            written_paths: written_paths(config).collect(),
            volumes: volumes.map(str::to_owned).collect(),
        }
    }
}

#[derive(Default)]
pub struct Project {
    pub name: String,
    /// With its variables filled in and its env files read.
    pub config: Value,
    /// In the order of the rollout.
    pub(crate) services: Vec<Service>,
    pub(crate) settings: Settings,
    pub(crate) files: Vec<PathBuf>,
    /// Its files, those that they include, and its env files.
    pub(crate) files_read: Vec<PathBuf>,
    pub(crate) documents: Vec<Document>,
    /// Whether `config` is known to have every service, whatever profiles are chosen.
    pub(crate) has_no_profiles: bool,
    /// The values in `config` that no file shows.
    pub(crate) private: Vec<String>,
    /// Those whose variables fill it in.
    pub(crate) env_files: Vec<EnvFile>,
    pub(crate) service_env_files: Vec<EnvFile>,
    /// Compose documents that go over its files, and put decrypted files in the place of encrypted ones.
    pub(crate) overlays: Vec<String>,
    /// The encrypted secrets and configs, by the variable in which Compose is handed each.
    pub(crate) decrypted_grants: BTreeMap<String, String>,
    /// Present where it is made from a record or a saved plan, and not from files.
    pub(crate) snapshot: Option<Snapshot>,
    /// Those that a service of any profile may write to. A deploy finds them out.
    pub(crate) written_paths: Vec<PathBuf>,
    /// Those that a deploy has chosen for its files.
    pub(crate) copies: Copies,
    /// The one-shots that a rollback has not run again, and that so have no container to show.
    pub(crate) passed_over: RefCell<BTreeSet<String>>,
}

/// How the record and the report know a project.
pub(crate) fn project_key(name: &str) -> ObjectKey {
    GroupKind::new("", "ComposeProject").named("", name)
}

impl Project {
    pub fn id(&self) -> ObjectKey {
        project_key(&self.name)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| !snapshot.images.is_empty())
    }

    pub(crate) fn absolute_files(&self) -> Vec<String> {
        let absolute =
            self.files.iter().filter_map(|file| std::path::absolute(file).ok()).map(|file| file.display().to_string());
        self.snapshot.as_ref().map_or_else(|| absolute.collect(), |snapshot| snapshot.files.clone())
    }

    pub fn directory(&self) -> String {
        self.absolute_files()
            .first()
            .and_then(|first| Path::new(first).parent())
            .map(|folder| folder.display().to_string())
            .unwrap_or_default()
    }

    /// Whether `container` was started from its files.
    /// Other files may share the project's name. What was started from a snapshot has no files, only their folder.
    pub(crate) fn is_origin_of(&self, container: &Container) -> bool {
        let own: Vec<_> = container.label("project.config_files").split(',').filter(|file| *file != "-").collect();
        let files = self.absolute_files();
        if own.is_empty() { container.label("project.working_dir") == self.directory() } else { own == files }
    }

    pub(crate) fn mounts_copies(&self) -> bool {
        self.copies.values().flat_map(|own| own.values()).any(|copy| copy.is_mounted)
    }

    /// `docker compose` with this project's files and settings.
    pub(crate) fn compose(&self) -> Program {
        if self.snapshot.is_some() || self.mounts_copies() {
            return self.compose_with(&self.config_with_copies());
        }
        let chosen = self
            .settings
            .images
            .iter()
            .filter_map(|choice| Some((choice.name.as_ref()?, json!({"image": choice.reference}))));
        let chosen: BTreeMap<_, _> = chosen.collect();
        let images = Some(json!({"services": chosen}).to_string()).filter(|_| !chosen.is_empty());
        self.compose_with_files(images)
    }

    /// The same with `config` in place of its files. With null, Compose goes by the project's name.
    pub(crate) fn compose_with(&self, config: &Value) -> Program {
        let compose = self.compose_with_variables().each("--project-name", [&self.name]);
        if config.is_null() {
            return compose;
        }
        let compose = compose.each("--project-directory", [self.directory()]);
        compose.args(["--profile=*", "-f", "-"]).input(config.to_string().into())
    }

    /// Without the images of `--image SERVICE=REF`.
    pub(crate) fn compose_as_written(&self) -> Program {
        self.compose_with_files(None)
    }

    fn compose_with_files(&self, overlay: Option<String>) -> Program {
        let Settings { name, profiles, images, .. } = &self.settings;
        let mut compose = self.compose_with_variables().each("--project-name", name).each("--profile", profiles);
        if let Some(bare) = images.iter().rfind(|choice| choice.name.is_none()) {
            compose = compose.env("IMAGE", &bare.reference);
        }
        for file in &self.files {
            compose = compose.args([Path::new("-f"), file]);
        }
        match overlay {
            None if self.overlays.is_empty() => compose,
            Some(overlay) if self.overlays.is_empty() => compose.args(["-f", "-"]).typed_input(overlay),
            // The decrypted files end with the run, so their paths are not worth showing.
            _ => {
                let documents: Vec<_> = self.overlays.iter().cloned().chain(overlay).collect();
                compose.args(["-f", "-"]).input(documents.join("\n---\n").into())
            }
        }
    }

    /// A secret or a config may come from a variable, so even a resolved project needs them.
    pub(crate) fn compose_with_variables(&self) -> Program {
        let mut compose = Program::new("docker").args(["compose"]);
        for (name, value) in &self.decrypted_grants {
            compose = compose.secret_env(name, value.clone());
        }
        // Compose finds a plain `.env` by itself.
        if !self.settings.env_files.is_empty() || self.env_files.iter().any(EnvFile::is_encrypted) {
            compose = compose.each("--env-file", self.env_files.iter().map(EnvFile::path_for_compose));
        }
        compose
    }

    /// The names of the services of every profile.
    pub(crate) async fn all_services(&self) -> Result<Vec<String>, Failure> {
        Ok(self.every_profile().await?.services)
    }

    pub(crate) async fn every_profile(&self) -> Result<EveryProfile, Failure> {
        if let Some(snapshot) = &self.snapshot {
            let services = snapshot.services.clone();
            return Ok(EveryProfile { services, written_paths: Vec::new(), ..EveryProfile::of(&self.config) });
        } else if self.has_no_profiles {
            return Ok(EveryProfile::of(&self.config));
        }
        let (config, _) = self.config_of(self.compose_as_written().args(["--profile=*"])).await?;
        Ok(EveryProfile::of(&parse(&config)))
    }

    /// The project as Compose resolves it, and what Compose says beside that.
    pub(crate) async fn config_of(&self, compose: Program) -> Result<(String, String), Failure> {
        config_command(compose).texts().await.map_err(|error| {
            let finding = explain(&error, "read the Compose project");
            if ["is not a docker command", "unknown command", "unknown shorthand flag", "unknown flag"]
                .iter()
                .any(|words| error.said().contains(words))
            {
                return Failure::new(
                    Code::MissingProgram,
                    "docker has no compose command",
                    "install it from https://docs.docker.com/compose/install/",
                );
            }
            let field = error
                .said()
                .split_whitespace()
                .find(|word| word.starts_with("services."))
                .map(|word| word.trim_end_matches(':'));
            let source = field.and_then(|field| self.place(&FieldPath::parse(field), false));
            Failure::from(Finding { source, ..finding }).into_bad_input()
        })
    }

    pub(crate) fn key(&self, service: &str) -> ObjectKey {
        GroupKind::new("", "ComposeService").named(&self.name, service)
    }

    pub(crate) fn report(&self, service: &str) -> ObjectReport {
        ObjectReport::new(&self.key(service), API_VERSION)
    }

    /// Makes `finding` about a service, and points it at the first of `keys` that the service has.
    pub(crate) fn locate(&self, finding: Finding, service: &str, keys: &[&str]) -> Finding {
        let within = FieldPath::default().keys(&["services", service]);
        let is_written = |path: &FieldPath| self.documents.iter().any(|document| path.get(&document.value).is_some());
        let field = keys.iter().map(|key| within.clone().join(&FieldPath::parse(key))).find(is_written);
        Finding { source: self.place(&field.unwrap_or(within), true), ..finding }.on(&self.key(service))
    }

    /// A later file overrides an earlier one. A line that also holds the environment is not quoted.
    pub(crate) fn place(&self, field: &FieldPath, quote: bool) -> Option<ashore_report::Location> {
        let holder =
            self.documents.iter().rfind(|document| field.get(&document.value).is_some()).or(self.documents.first())?;
        let mut location = holder.origin.quote(field);
        location.text.take_if(|line| !quote || line.contains("environment"));
        Some(location)
    }
}

/// It needs no engine, yet Compose 2 asks one, which over SSH takes three logins. So it gets an address that nothing can have.
pub(crate) fn config_command(compose: Program) -> Program {
    compose.with_hidden_flag("--host=tcp://127.0.0.1:0").args(["config"])
}

/// JSON would lack the `x-` keys of a service.
pub(crate) fn parse(yaml: &str) -> Value {
    let documents = read_documents(&SourceFile::new("config", yaml), &mut Vec::new());
    documents.into_iter().flatten().next().map(|document| document.value).unwrap_or_default()
}
