//! A first stack file for a repository, or the choices where it can be deployed in several ways.

mod choices;
mod contents;
mod environments;
mod find_sources;
mod found_source;
mod gitops;
mod helm_files;
mod kustomization;
mod manifest_file;
mod paths;
mod repository;
mod stack_file;

use std::path::{Path, PathBuf};

use ashore_manifest::SourceKind;
use ashore_report::{Code, Failure, Finding};
pub use choices::Choice;
use find_sources::{Found, LeftOut, find_sources};
use found_source::FoundSource;
use gitops::GitOps;
use repository::{Repository, Search};
pub use stack_file::GeneratedStack;

#[derive(Clone, Copy)]
pub struct InitRequest<'a> {
    pub folder: &'a Path,
    /// The sources that the user chose, starting at `folder`. With none, all of it is searched.
    pub from: &'a [PathBuf],
    pub app: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

/// Paths start at the request's folder.
pub enum Proposal {
    Stack(GeneratedStack),
    /// The user must choose. `gitops` has the paths for `plan --gitops`, if that is one more way.
    Ask {
        choices: Vec<Choice>,
        gitops: Vec<String>,
        left_out: Vec<String>,
    },
    /// Flux or Argo CD deploys the repository, starting from each of these paths.
    GitOps(Vec<String>),
}

impl InitRequest<'_> {
    pub fn propose(&self) -> Result<Proposal, Failure> {
        let folder = self.folder;
        let root = folder.canonicalize().ok().filter(|root| root.is_dir());
        let root = root.ok_or_else(|| Failure::usage(format!("{} is not a folder", folder.display()), "name one"))?;
        if let Some(path) = SourceKind::stack_file(folder) {
            return Err(Failure::usage(format!("{} exists already", path.display()), "edit it, or remove it first"));
        }
        let repository = Repository::new(root);
        let mut found = find_sources(&repository, Path::new(""), Search::SkipExamples);
        let is_only_examples = found.sources.is_empty();
        if is_only_examples {
            found = find_sources(&repository, Path::new(""), Search::Everywhere);
        }
        if !self.from.is_empty() {
            return self.propose_chosen(&repository, &found);
        }
        let gitops = GitOps::find(&repository, &found);
        if gitops.deploys_the_repository && !is_only_examples {
            return Ok(Proposal::GitOps(gitops.entry_points));
        }
        if found.sources.is_empty() {
            return Err(nothing_found(folder, &found.left_out));
        }

        let (main, optional) = choices::set_aside_optional(&found.sources);
        let lacks_a_part = found.left_out.iter().any(|left| main.iter().any(|source| left.casts_doubt_on(source)));
        if choices::is_one_install(&main) && !lacks_a_part && !is_only_examples && gitops.entry_points.is_empty() {
            let optional = optional.iter().map(|(source, why)| LeftOut::new(&source.path, *why));
            let left_out: Vec<_> = found.left_out.iter().cloned().chain(optional).collect();
            return Ok(self.stack(&repository, &main, &left_out));
        }
        let mut choices = choices::plain_variants(&found);
        choices.extend(choices::list(&main, &found.sources));
        choices.extend(optional.iter().map(|(source, _)| Choice::of(&[source], &found.sources)));
        let left_out = found.left_out.iter().map(LeftOut::to_string).collect();
        Ok(Proposal::Ask { choices, gitops: gitops.entry_points, left_out })
    }

    fn propose_chosen(&self, repository: &Repository, found: &Found) -> Result<Proposal, Failure> {
        let (mut sources, mut left_out) = (Vec::<FoundSource>::new(), Vec::new());
        for given in self.from {
            let path = repository.relative(given).ok_or_else(|| {
                let cause = format!("--from {} is not in {}", given.display(), self.folder.display());
                Failure::usage(cause, "give a path that starts at that folder")
            })?;
            // What the whole search passed over, such as an example or one overlay, can still be chosen.
            let there;
            let mut found = found;
            if choices::select(&found.sources, &path).is_empty() {
                there = find_sources(repository, &path, Search::SkipExamples);
                found = &there;
            }
            let selected = choices::select(&found.sources, &path);
            left_out.extend(found.left_out.iter().filter(|left| left.path.starts_with(&path)).cloned());
            if selected.is_empty() {
                return Err(nothing_found(given, &left_out));
            }
            if choices::has_conflict(&selected) && selected.iter().any(|source| source.path != path) {
                let choices = choices::list(&selected, &found.sources);
                return Ok(Proposal::Ask { choices, gitops: Vec::new(), left_out: Vec::new() });
            }
            for source in selected {
                if !sources.iter().any(|other| other.path == source.path && other.variants == source.variants) {
                    sources.push(source.clone());
                }
            }
        }
        Ok(self.stack(repository, &sources.iter().collect::<Vec<_>>(), &left_out))
    }

    fn stack(&self, repository: &Repository, sources: &[&FoundSource], left_out: &[LeftOut]) -> Proposal {
        let app = self.app.map(str::to_owned).or_else(|| paths::as_name(&paths::name_of(repository.root())));
        let path = self.folder.join("ashore.yaml");
        Proposal::Stack(GeneratedStack::new(path, app.unwrap_or("app".into()), self.namespace, sources, left_out))
    }
}

fn nothing_found(place: &Path, left_out: &[LeftOut]) -> Failure {
    let cause =
        format!("{} has no chart, kustomization, helmfile, manifest or Compose file to deploy", place.display());
    let left_out = left_out.iter().map(|left| format!("left out {left}"));
    Finding::new(Code::NotFound, cause, "name the folder that has them").quoting(left_out).into()
}
