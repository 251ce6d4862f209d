//! Reads a project and its services, as Compose itself resolves them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::{ImageChoice, SourceFile, SourceKind, read_documents};
use ashore_report::{Code, Failure, Finding, Reporter, SecretOrigin, provenance::Artifacts, text};
use ashore_syntax::Json;
use ashore_system::{
    sops::CIPHERTEXT,
    sources::{self, Read},
};
use serde::Deserialize;
use serde_json::Value;

use crate::project::{
    Project, Settings,
    env_file::{EnvFile, lookup_in_files},
    fenced,
    included::Included,
    order, parse, secrets,
    service::{Service, When, unescaped, word},
    snapshot::Snapshot,
    warnings,
};

/// A service's `x-ashore`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Extension {
    run: Option<When>,
    pre_stop: Value,
    rehearse: Option<bool>,
    restart: Option<bool>,
    rerun_on_rollback: bool,
    check: Value,
}

impl Project {
    /// It needs no engine. Its secrets and the values of its env files are masked from now on.
    pub async fn load(settings: Settings, reporter: &Reporter) -> Result<Self, Failure> {
        let (files, env_files) = choose_files(&settings, reporter).await?;
        fenced::check(&files)?;
        let texts = files.iter().map(|path| SourceFile::open(path)).collect::<Result<Vec<_>, _>>()?;
        let included = Included::find(&files, &env_files)?;
        let documents: Vec<_> = texts.iter().flat_map(|file| read_documents(file, &mut Vec::new())).flatten().collect();
        let read = included.paths.iter().chain(&included.env_files).chain(env_files.iter().map(|file| &file.path));
        let files_read = read.cloned().collect();
        let mut project = Self { settings, files, files_read, documents, env_files, ..Self::default() };
        // Before Compose reads them, since its errors quote their lines.
        for path in included.env_files.iter().filter(|path| path.is_file()) {
            if let Some(file) = SourceFile::open(path).ok().filter(|file| !file.text.contains(CIPHERTEXT)) {
                project.service_env_files.push(EnvFile::plain(path, &file.text, reporter));
            }
        }
        let mut answer = project.config_of(project.compose()).await;
        let may_be_encrypted = !answer.as_ref().is_ok_and(|(resolved, _)| !resolved.contains(CIPHERTEXT));
        if may_be_encrypted && project.decrypt_service_env_files(reporter).await? {
            answer = project.config_of(project.compose()).await;
        }
        if answer.is_err() {
            for file in &project.env_files {
                file.register_all(reporter);
            }
        }
        project.check_images(&texts).await?;
        let (resolved, said) = answer?;
        project.config = parse(&resolved);
        forget_absent_dependencies(&mut project.config);
        let may_bring_profiles = |text: &str| ["profiles", "include", "extends"].iter().any(|key| text.contains(key));
        project.has_no_profiles = !texts.iter().any(|file| may_bring_profiles(&file.text));
        project.name = project.config["name"].text().into();
        project.refuse_ciphertext(&included.files)?;
        project.take_encrypted_grants_from_variables()?;
        project.decrypt_grants(reporter).await?;
        secrets::register_declared(&project.config, &project.env_files, reporter);
        project.private =
            secrets::private_values(&project.config, &texts, &project.env_files, &project.service_env_files, reporter);
        let project = project.with_services(reporter).await?;
        let env_files: Vec<_> = project.env_files.iter().chain(&project.service_env_files).collect();
        env_files.iter().for_each(|file| sources::note(&file.path, Read::MayBeLocal));
        warnings::pass_on(&said, &included.files, &env_files, reporter);
        let names = || project.services.iter().map(|service| service.name.as_str());
        if let Some(name) = project.settings.only.iter().find(|name| !names().any(|known| known == *name)) {
            let fix = format!(
                "its services are {}, and those that --profile adds{}",
                text::list(names()),
                text::did_you_mean(name, names())
            );
            return Err(Failure::usage(format!("--only: the project has no service {name} to run"), fix));
        }
        Ok(project)
    }

    /// The same, with the digest that `ran` under the tag of each image. What has none is built or pulled as usual.
    pub async fn load_pinned(mut settings: Settings, ran: &Artifacts, reporter: &Reporter) -> Result<Self, Failure> {
        for service in Self::load(settings.clone(), reporter).await?.services {
            match ran.pin(&service.image) {
                Ok(reference) => settings.images.push(ImageChoice { name: Some(service.name), reference }),
                Err(warning) => reporter.found([*warning]),
            }
        }
        Self::load(settings, reporter).await
    }

    pub(crate) async fn from_snapshot(snapshot: Snapshot, reporter: &Reporter) -> Result<Self, Failure> {
        let settings = Settings { only: snapshot.only.clone(), ..Settings::default() };
        let mut project = Self {
            name: snapshot.name.clone(),
            config: snapshot.config.clone(),
            private: snapshot.private.clone(),
            settings,
            snapshot: Some(snapshot),
            ..Self::default()
        };
        project.read_variables_of_grants(reporter).await?;
        secrets::register_declared(&project.config, &project.env_files, reporter);
        let mut project = project.with_services(reporter).await?;
        project.services.retain(|service| project.snapshot.as_ref().is_none_or(|snapshot| snapshot.has(&service.name)));
        Ok(project)
    }

    /// One that is known by its name and its services alone, so that it can only be deleted.
    pub(crate) fn by_name(name: &str, services: Vec<String>) -> Self {
        Self {
            name: name.into(),
            snapshot: Some(Snapshot { name: name.into(), services, ..Snapshot::default() }),
            ..Self::default()
        }
    }

    async fn with_services(self, reporter: &Reporter) -> Result<Self, Failure> {
        let mut project = self;
        for value in &project.private {
            reporter.register_secret(value, SecretOrigin::Found);
        }
        secrets::register_literals(&project.config, reporter);
        let hashes = if project.settings.is_only_looked_at {
            BTreeMap::new()
        } else {
            project.hashes_of(&project.config).await?
        };
        let service = |(name, config): (&String, &Value)| {
            Service::new(&project, name, config, hashes.get(name).map_or("", String::as_str))
        };
        let services =
            project.config["services"].as_object().into_iter().flatten().map(service).collect::<Result<_, _>>()?;
        project.services = order::arrange(&project, services)?;
        if project.services.is_empty() {
            return Err(Failure::new(
                Code::UnreadableSource,
                "the project has no service to run",
                "check the file, and --profile",
            ));
        }
        Ok(project)
    }

    async fn check_images(&self, texts: &[Arc<SourceFile>]) -> Result<(), Failure> {
        let reads_image = |file: &Arc<SourceFile>| {
            let lines = file.text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let text = lines.collect::<Vec<_>>().join("\n").replace("$$", "").replace("${", "$");
            text.split("$IMAGE").skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_'))
        };
        if self.settings.images.iter().any(|choice| choice.name.is_none()) && !texts.iter().any(reads_image) {
            return Err(Failure::usage(
                "a bare --image sets IMAGE, which the Compose file never reads",
                "write --image SERVICE=REF, or image: ${IMAGE}",
            ));
        }
        let named: Vec<_> = self.settings.images.iter().filter_map(|choice| choice.name.as_ref()).collect();
        // An unknown name would become a service of its own.
        let known = if named.is_empty() { Vec::new() } else { self.all_services().await? };
        let Some(name) = named.into_iter().find(|name| !known.contains(name)) else { return Ok(()) };
        let fix = format!(
            "its services are {}{}",
            text::list(&known),
            text::did_you_mean(name, known.iter().map(String::as_str))
        );
        Err(Failure::usage(format!("--image: the project has no service {name}"), fix))
    }
}

/// The project's Compose files and its own env files. Each has a say in which the others are.
async fn choose_files(settings: &Settings, reporter: &Reporter) -> Result<(Vec<PathBuf>, Vec<EnvFile>), Failure> {
    let in_folder = |folder: &Path, env_files: &[EnvFile]| {
        chosen_files(folder, env_files).unwrap_or_else(|| SourceKind::compose_files(folder))
    };
    let mut files = Vec::new();
    let mut by_folder = BTreeMap::<PathBuf, _>::new();
    for source in &settings.sources {
        if source.is_dir() {
            let env_files = EnvFile::of_project(&settings.env_files, source, reporter).await?;
            files.extend(in_folder(source, &env_files));
            by_folder.insert(source.clone(), env_files);
        } else {
            files.push(source.clone());
        }
    }
    let names_a_folder = !by_folder.is_empty();
    let folder = files.first().and_then(|first| first.parent()).unwrap_or(Path::new(""));
    let env_files = match by_folder.remove(folder) {
        Some(env_files) => env_files,
        None => EnvFile::of_project(&settings.env_files, folder, reporter).await?,
    };
    if !names_a_folder {
        for unread in in_folder(folder, &env_files).iter().skip(1).filter(|found| !files.contains(found)) {
            let unread = unread.display();
            reporter.note(format!("{unread} is not read, as with docker compose -f; name it too, or name the folder"));
        }
    }
    Ok((files, env_files))
}

/// Those of `COMPOSE_FILE`, as Compose would have it if it were run in `folder`. The shell's is meant for where it is.
fn chosen_files(folder: &Path, env_files: &[EnvFile]) -> Option<Vec<PathBuf>> {
    let is_here = folder.join(".").canonicalize().ok() == Path::new(".").canonicalize().ok();
    let variable = |name: &str| {
        let written = lookup_in_files(name, env_files);
        std::env::var(name).ok().filter(|_| is_here).or(written).filter(|value| !value.is_empty())
    };
    let list = variable("COMPOSE_FILE")?;
    let paths = match variable("COMPOSE_PATH_SEPARATOR") {
        Some(separator) => list.split(&separator).map(PathBuf::from).collect(),
        None => std::env::split_paths(&list).collect::<Vec<_>>(),
    };
    Some(paths.iter().map(|path| folder.join(path)).collect())
}

/// A service may name one as optional whose profile is off. Compose cannot read such a project back.
fn forget_absent_dependencies(config: &mut Value) {
    let Some(services) = config.get_mut("services").and_then(Value::as_object_mut) else { return };
    let names: Vec<_> = services.keys().cloned().collect();
    for needs in services.values_mut().filter_map(|service| service.get_mut("depends_on")?.as_object_mut()) {
        needs.retain(|name, _| names.contains(name));
    }
}

impl Service {
    fn new(project: &Project, name: &str, config: &Value, hash: &str) -> Result<Self, Failure> {
        let refuse = |cause: String, fix: &str, key| {
            Failure::bad_input(vec![project.locate(Finding::new(Code::InvalidManifest, cause, fix), name, &[key])])
        };
        let extension = Option::<Extension>::deserialize(&config["x-ashore"]).map_err(|error| {
            refuse(
                format!("x-ashore of {name} cannot be used: {error}"),
                "it takes run: before or after, rerun_on_rollback: true, pre_stop: COMMAND, check: PATH, rehearse: false and restart: false",
                "x-ashore",
            )
        })?;
        let Extension { run, pre_stop, rehearse, restart, rerun_on_rollback, check } = extension.unwrap_or_default();
        let checks = match serde_json::from_str(&unescaped(&check.to_string())) {
            Ok(Value::Null) | Err(_) => Default::default(),
            Ok(check) => ashore_serving::Checks::read(&check)
                .map_err(|fix| refuse(format!("the check of {name} cannot be used"), &fix, "x-ashore"))?,
        };
        let awaits_it =
            |(_, other): &(&String, &Value)| other["depends_on"][name]["condition"] == "service_completed_successfully";
        let awaiting: Vec<_> = project.config["services"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(awaits_it)
            .map(|(other, _)| other)
            .collect();
        let one_shot = match run {
            Some(when) => Some((when, format!("x-ashore runs it {} the servers", format!("{when:?}").to_lowercase()))),
            None => {
                (!awaiting.is_empty()).then(|| (When::Before, format!("{} must see it complete", text::list(awaiting))))
            }
        };
        if one_shot.is_some() && matches!(config["restart"].text(), "always" | "unless-stopped") {
            return Err(refuse(
                format!("{name} is to run to completion, and would be restarted for ever"),
                "set restart: \"no\"",
                "restart",
            ));
        }
        let is_chosen = project
            .settings
            .images
            .iter()
            .any(|choice| choice.name.as_deref() == Some(name) || config["image"] == choice.reference);
        Ok(Self {
            name: name.into(),
            hash: hash.into(),
            one_shot,
            own_pre_stop: match &pre_stop {
                Value::Null => None,
                Value::String(line) => Some(vec!["sh".into(), "-c".into(), unescaped(line)]),
                words => Some(words.items().iter().map(word).collect()),
            },
            image: config["image"].as_str().map_or_else(|| format!("{}-{name}", project.name), str::to_owned),
            is_built: config["build"].is_object() && !is_chosen && !project.is_pinned(),
            is_pinned: project.is_pinned(),
            runs_in_a_rollback: rerun_on_rollback,
            may_rehearse: rehearse != Some(false),
            is_exempt_from_restarts: restart == Some(false),
            checks,
            config: config.clone(),
        })
    }
}
