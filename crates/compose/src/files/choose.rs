//! Which files are copied to the engine, and which services mount the copies.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
};

use ashore_report::{Code, Failure, Finding, Severity};
use ashore_syntax::Json;
use serde_json::json;

use super::{
    GivenFile, Kind, Origin,
    archive::{Archive, NoArchive},
    store,
};
use crate::{
    client::ProjectClient,
    docker::{archives::FileKind, container::Container, error::EngineError},
    project::{
        copies::{Copies, EditedCopy, FileCopy},
        grants,
        service::Service,
        snapshot::Snapshot,
    },
};

/// That of Docker 26, the first that mounts a part of a volume.
const OLDEST_API: (usize, usize) = (1, 45);
const PROBED: &str = "/ashore-probe";

pub(crate) struct CopyChooser<'a> {
    pub client: ProjectClient<'a>,
    /// The project as the record last had it.
    pub earlier: &'a Snapshot,
    pub containers: &'a [Container],
    /// Any image that the engine has. With none, nothing is written.
    pub image: Option<&'a str>,
    pub is_local: bool,
}

#[derive(Default)]
pub(crate) struct Chosen {
    pub copies: Copies,
    /// The volumes that the engine has, with those of this run.
    pub stored: BTreeSet<String>,
    pub has_stored: bool,
    pub warnings: Vec<Finding>,
}

type Packed = Result<Rc<Archive>, NoArchive>;

impl CopyChooser<'_> {
    pub async fn choose(&self) -> Result<Chosen, Failure> {
        let project = self.client.project;
        let of_service = |service| GivenFile::all_of(project, service).into_iter().map(move |file| (service, file));
        let files: Vec<_> = project.services.iter().flat_map(of_service).collect();
        let mut chosen = Chosen::default();
        if files.is_empty() {
            return Ok(chosen);
        }
        chosen.stored = store::list(self.client, self.image.is_some()).await?;
        let mut archives = BTreeMap::new();
        for (service, file) in files.iter().filter(|(_, file)| file.kind != Kind::Secret || !self.is_local) {
            let packed: &Packed = archives.entry(file.id()).or_insert_with(|| self.pack(file));
            let copy = match project.snapshot.as_ref().filter(|_| project.is_pinned()) {
                Some(revision) => self.of_a_revision(revision, service, file, packed, &mut chosen)?,
                None => self.of_the_file(service, file, packed, &mut chosen.warnings).await?,
            };
            let Some(copy) = copy else { continue };
            if copy.is_mounted {
                self.check_the_engine(service, file).await?;
            }
            if let (Some(image), Ok(archive), false) = (self.image, packed, chosen.stored.contains(&copy.volume)) {
                let stored = store::put(self.client, image, archive).await;
                stored.map_err(|error| error.failure(&format!("copy {} to the engine", file.title)))?;
                chosen.has_stored |= chosen.stored.insert(copy.volume.clone());
            }
            chosen.copies.entry(service.name.clone()).or_default().insert(file.id(), copy);
        }
        Ok(chosen)
    }

    fn pack(&self, file: &GivenFile) -> Packed {
        let archive = match &file.origin {
            Origin::Path(path) => Archive::of_path(path),
            Origin::Variable(name) => {
                Archive::of_value(&grants::variable(self.client.project, name).ok_or(NoArchive::Absent)?)
            }
        };
        archive.map(Rc::new)
    }

    /// Compose itself brings a variable to any host.
    fn is_out_of_reach(&self, file: &GivenFile) -> bool {
        !self.is_local && matches!(file.origin, Origin::Path(_))
    }

    async fn of_the_file(
        &self,
        service: &Service,
        file: &GivenFile,
        packed: &Packed,
        warnings: &mut Vec<Finding>,
    ) -> Result<Option<FileCopy>, Failure> {
        let is_mounted = self.is_out_of_reach(file);
        let volume = packed.as_ref().ok().map(|archive| store::volume_of(&self.client.project.name, archive));
        if let (true, Origin::Path(path)) = (is_mounted, &file.origin)
            && self
                .own_containers(service)
                .all(|own| volume.is_none() || own.volume_at(&file.target) != volume.as_deref())
        {
            let there = self.on_the_host(service, file, path).await;
            let is_a_file = packed.as_ref().is_ok_and(|archive| !archive.is_a_folder);
            match there.map_err(|error| error.failure(&format!("look for {} on the host", path.display())))? {
                // Docker makes one where a plain `docker compose up` has asked for a file that the host lacks.
                Some(FileKind::Folder | FileKind::EmptyFolder) if is_a_file => {}
                Some(FileKind::EmptyFolder) if packed.as_ref().is_ok_and(|archive| archive.entries > 1) => {
                    let cause = format!("the host has an empty {}, so {} is not sent", path.display(), file.title);
                    let fix = "remove that folder from the host; Docker makes one for a mount whose source is missing";
                    warnings.push(self.locate(Finding::new(Code::StartsEmpty, cause, fix), service));
                    return Ok(None);
                }
                Some(_) => {
                    if packed.is_ok() {
                        self.client.reporter.note(format!("the host has its own {}, which is used", path.display()));
                    }
                    return Ok(None);
                }
                None => {}
            }
        }
        match (packed, volume) {
            (Ok(archive), Some(volume)) => {
                let text = archive.text.clone().filter(|_| file.kind == Kind::Config);
                return Ok(Some(FileCopy { volume, is_mounted, text, edited: None }));
            }
            (Err(why), _) if is_mounted && self.copy_in_use(service, file).is_some() => {
                let cause = format!("{} would lose {}, which cannot be sent again: {why}", service.name, file.title);
                let fix = "deploy from a checkout that has it, or put it on the host under the same path";
                return Err(self
                    .locate(Finding::new(Code::StartsEmpty, cause, fix), service)
                    .with_severity(Severity::Error)
                    .into());
            }
            // A plan cannot see whether the host has it.
            (Err(why), _) if is_mounted && self.image.is_some() => {
                let cause = format!("{} is not on the host, and cannot be sent there: {why}", file.title);
                let finding =
                    Finding::new(Code::StartsEmpty, cause, "put it on the host under the same path, or into the image");
                warnings.push(self.locate(finding, service));
            }
            _ => {}
        }
        Ok(None)
    }

    fn own_containers(&self, service: &Service) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(|own| own.label("service") == service.name)
    }

    fn copy_in_use(&self, service: &Service, file: &GivenFile) -> Option<&str> {
        let mut mounted = self.own_containers(service).filter_map(|own| own.volume_at(&file.target));
        mounted.find(|volume| store::is_a_copy(&self.client.project.name, volume))
    }

    /// The copy that a revision had. An edit counts if the container that ran through it is running still.
    fn copy_served(&self, revision: &Snapshot, service: &Service, file: &GivenFile) -> Option<FileCopy> {
        let copy = revision.copy_of(service, file)?;
        let ran_through = |edited: &&EditedCopy| {
            self.own_containers(service).any(|own| !own.is_stopped() && own.started() == Some(edited.container_started))
        };
        Some(match copy.edited.as_ref().filter(ran_through) {
            Some(edited) => FileCopy { volume: edited.volume.clone(), text: None, edited: None, ..copy.clone() },
            None => FileCopy { edited: None, ..copy.clone() },
        })
    }

    /// A plan makes no container, so it takes the host to lack what none has mounted.
    async fn on_the_host(
        &self,
        service: &Service,
        file: &GivenFile,
        path: &Path,
    ) -> Result<Option<FileKind>, EngineError> {
        let docker = self.client.docker;
        let binds_it = |own: &&Container| {
            own.mount_at(&file.target).is_some_and(|mount| Path::new(mount["Source"].text()) == path)
        };
        if let Some(container) = self.own_containers(service).find(binds_it)
            && let Ok(kind) = docker.kind_of_file(container.id(), &file.target).await
        {
            return Ok(kind);
        }
        let Some(image) = self.image else { return Ok(None) };
        let mounts = json!([{"Type": "bind", "Source": path.to_string_lossy(), "Target": PROBED, "ReadOnly": true}]);
        let probe = match docker.create_inert_container(image, self.client.rehearsal_labels(), mounts).await {
            // The source is all that can be wrong with this request.
            Err(EngineError::Refused { status: 400, .. }) => return Ok(None),
            other => other?,
        };
        let kind = docker.kind_of_file(&probe, PROBED).await;
        docker.remove_inert_container(&probe).await?;
        kind
    }

    fn of_a_revision(
        &self,
        revision: &Snapshot,
        service: &Service,
        file: &GivenFile,
        packed: &Packed,
        chosen: &mut Chosen,
    ) -> Result<Option<FileCopy>, Failure> {
        let Some(copy) = self.copy_served(revision, service, file) else { return Ok(None) };
        // A secret may have been rotated since, and the old one revoked.
        let recorded = self.earlier.copies.values().filter_map(|own| Some(own.get(&file.id())?.volume.as_str()));
        let mut latest = self.copy_in_use(service, file).into_iter().chain(recorded);
        if let Some(volume) = latest.find(|volume| file.kind == Kind::Secret && chosen.stored.contains(*volume)) {
            return Ok(Some(FileCopy { volume: volume.into(), ..copy }));
        }
        let is_as_it_was =
            packed.as_ref().is_ok_and(|own| store::volume_of(&self.client.project.name, own) == copy.volume);
        if is_as_it_was || chosen.stored.contains(&copy.volume) {
            if !is_as_it_was && file.kind == Kind::Secret && packed.is_ok() {
                let cause = format!(
                    "{} gets {} as that revision had it, which differs from your current copy",
                    service.name, file.title
                );
                let fix = "if the secret has been rotated since, deploy that revision's source with the new secret";
                chosen.warnings.push(self.locate(Finding::new(Code::RotatedSecret, cause, fix), service));
            } else if !is_as_it_was && file.kind != Kind::Secret {
                self.client.reporter.note(format!(
                    "{} gets {} as that revision had it; your own file stays as it is",
                    service.name, file.title
                ));
            }
            return Ok(Some(FileCopy { is_mounted: !is_as_it_was || self.is_out_of_reach(file), ..copy }));
        }
        let cause = format!("the engine no longer has {} as that revision had it", file.title);
        let fix = "check out the source of that time, and deploy it";
        if self.is_out_of_reach(file) {
            return Err(self.locate(Finding::new(Code::NotFound, cause, fix), service).into());
        }
        chosen.warnings.push(self.locate(Finding::new(Code::StaleConfig, cause, fix), service));
        Ok(None)
    }

    async fn check_the_engine(&self, service: &Service, file: &GivenFile) -> Result<(), Failure> {
        let api =
            self.client.docker.api().await.map_err(|error| error.failure("ask for its version"))?.client_version();
        if (api.major_version, api.minor_version) >= OLDEST_API {
            return Ok(());
        }
        let cause = format!("{} needs a copy of {}, which only Docker 26 or later can mount", service.name, file.title);
        let fix = "upgrade the engine, or put that version of the file on its host, under the same path";
        Err(self.locate(Finding::new(Code::VolumeMount, cause, fix), service).into())
    }

    fn locate(&self, finding: Finding, service: &Service) -> Finding {
        self.client.project.locate(finding, &service.name, &["configs", "secrets", "volumes"])
    }
}
