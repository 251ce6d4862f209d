//! What one task of a step does, read from its source.

use std::{path::PathBuf, time::Duration};

use ashore_compose::{Project, Settings};
use ashore_deploy::AppId;
use ashore_helm::{Assignment, Chart, Helmfile, Place, Recipe, Release, Reuse, SetFlag, Values};
use ashore_manifest::{Loader, Manifests, Provenance, SourceFile, SourceKind, Template, to_yaml};
use ashore_observe::{Condition, Query};
use ashore_reach::{Metric, Probe, Test};
use ashore_report::{Failure, FieldPath, Finding, ObjectKey, text};
use ashore_system::sources::{self, Read};
use serde_json::{Map, Value};

use crate::{
    Source, Stack,
    drivers::Drivers,
    file::{self, State, Step},
    known::{ExpandError, Known, is_inline},
    stack::Entry,
};

pub(crate) enum StepAction {
    Source(Source),
    /// A saved plan has it.
    Reviewed,
    Probe(Probe),
    Metric(Box<Metric>),
    Resource(Query),
    /// A program and its arguments.
    Command(Vec<String>),
    /// The step only waits.
    Nothing,
}

impl StepAction {
    pub fn check_context(&self, drivers: &Drivers) -> Result<(), Failure> {
        match (self, drivers.destination().map(|destination| destination.session.cluster.context())) {
            (Self::Source(Source::Helmfile(_, Some(pinned))), Some(context)) if pinned != context => {
                Err(Failure::usage(
                    format!("a helmfile of the stack is for context {pinned}, and the stack runs in {context}"),
                    "choose that context, or take kubeContext out of the helmfile",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// A step's `wait_for`.
pub(crate) struct WaitTarget {
    pub query: Query,
    pub condition: Option<Condition>,
    pub timeout: Option<Duration>,
}

impl Stack {
    pub(crate) async fn action(&self, entry: &Entry, step: &Step, known: Known<'_>) -> Result<StepAction, ExpandError> {
        let at = |key: &str| entry.place.clone().join(&FieldPath::parse(key));
        if let Some(Err(fix)) = step.namespace.as_deref().map(AppId::check_name) {
            return Err(self
                .fault(&at("namespace"), format!("the namespace of step {} cannot be used", entry.name), fix)
                .into());
        }
        self.awaited(entry, step)?;
        let loader = Loader { reporter: &self.reporter, variables: known.variables, enables_helm: step.enable_helm };
        Ok(match step {
            Step { resource: None, .. } if self.reviewed.contains(&entry.name) => StepAction::Reviewed,
            Step { manifest: Some(manifest), .. } => {
                StepAction::Source(Source::Manifests(self.manifests(entry, manifest, known).await?))
            }
            Step { kustomize: Some(folder), .. } => {
                let folder = ashore_manifest::Source::Kustomization(self.find(folder, &at("kustomize"))?);
                StepAction::Source(Source::Manifests(loader.load(&[folder], &[]).await?))
            }
            Step { helm: Some(helm), .. } => {
                StepAction::Source(Source::Chart(self.release(helm, step, &at("helm")).await?))
            }
            Step { run: Some(words), .. } => {
                let words: Vec<_> = words.iter().map(ToString::to_string).collect();
                let scripts = words.iter().map(|word| self.folder.join(word)).filter(|path| path.is_file());
                scripts.for_each(|script| sources::note(&script, Read::MayBeLocal));
                StepAction::Command(words)
            }
            Step { helmfile: Some(helmfile), .. } => {
                let (file, environment, selectors) = match helmfile.clone() {
                    file::Helmfile::Path(file) => (file, None, Vec::new()),
                    file::Helmfile::Chosen { file, environment, selectors } => (file, environment, selectors),
                };
                let helmfile = Helmfile::new(self.find(&file, &at("helmfile"))?, environment, selectors);
                let (mut releases, context) = match &self.pinned {
                    Some(pinned) => pinned.releases(helmfile, self.environment.as_deref(), &self.reporter).await?,
                    None => helmfile.releases(self.environment.as_deref(), &self.reporter).await?,
                };
                let without_namespace = releases.iter_mut().filter(|release| release.namespace.is_empty());
                without_namespace.for_each(|release| release.namespace = self.namespace_of(step));
                releases.iter_mut().for_each(|release| release.promoted = self.promoted_artifacts().cloned());
                let source = Source::Helmfile(releases, context);
                source.check_has_one_context()?;
                StepAction::Source(source)
            }
            Step { compose: Some(compose), .. } => {
                StepAction::Source(Source::Compose(self.project(compose.clone(), &at("compose")).await?.into()))
            }
            Step { probe: Some(probe), .. } => StepAction::Probe(self.probe(probe.clone(), &at("probe"))?),
            Step { metric: Some(metric), .. } => {
                StepAction::Metric(self.metric(metric, self.namespace_of(step), &at("metric"), known)?.into())
            }
            Step { resource: Some(resource), .. } => {
                let words = resource.split_whitespace().map(str::to_owned).collect();
                let query = Query {
                    words,
                    labels: step.selector.as_deref().unwrap_or_default().trim_matches([' ', ',', '\n', '\t']).into(),
                    namespace: self.namespace_of(step),
                };
                self.check_query(&query, &at("resource"))?;
                if step.state == State::Absent
                    && query.labels.is_empty()
                    && query.parts()?.iter().any(|(_, name)| name.is_none())
                {
                    return Err(self
                        .fault(
                            &at("resource"),
                            format!("step {} would delete all {query}", entry.name),
                            "give a name or a selector",
                        )
                        .into());
                }
                StepAction::Resource(query)
            }
            _ => StepAction::Nothing,
        })
    }

    /// The objects that a task's result holds, where its source tells.
    pub(crate) fn queries(&self, action: &StepAction, step: &Step) -> Option<Vec<Query>> {
        match action {
            StepAction::Source(Source::Manifests(all)) => {
                Some(all.objects.iter().map(|object| self.query_for(&object.key, step)).collect())
            }
            StepAction::Resource(query) => Some(vec![query.clone()]),
            StepAction::Reviewed if step.manifest.is_some() || step.kustomize.is_some() => None,
            _ => Some(Vec::new()),
        }
    }

    pub(crate) fn query_for(&self, ObjectKey { kind, namespace, name }: &ObjectKey, step: &Step) -> Query {
        Query {
            words: vec![format!("{}.{}/{name}", kind.kind, kind.group)],
            labels: String::new(),
            namespace: if namespace.is_empty() { self.namespace_of(step) } else { namespace.clone() },
        }
    }

    pub(crate) fn timeout(&self, entry: &Entry) -> Result<Option<Duration>, Box<Finding>> {
        let timeout = entry.step.timeout.as_ref().map(|limit| text::parse_duration(&limit.to_string())).transpose();
        timeout.map_err(|fix| {
            self.fault(
                &entry.place.clone().key("timeout"),
                format!("the timeout of step {} cannot be used", entry.name),
                fix,
            )
        })
    }

    /// Empty where the context decides.
    pub(crate) fn namespace_of(&self, step: &Step) -> String {
        step.namespace.clone().or_else(|| self.namespace.clone()).unwrap_or_default()
    }

    async fn manifests(&self, entry: &Entry, manifest: &Value, known: Known<'_>) -> Result<Manifests, ExpandError> {
        let (key, loader) = (
            FieldPath::parse("manifest"),
            Loader { reporter: &self.reporter, variables: known.variables, enables_helm: entry.step.enable_helm },
        );
        let field = entry.place.clone().join(&key);
        let file = match manifest {
            Value::String(text) if entry.raw["manifest"].as_str().is_some_and(is_inline) => {
                self.template(entry, &key, text).render_file(known.variables)?
            }
            Value::String(written) => {
                let SourceKind::Manifests(source) = SourceKind::of(&self.find(written, &field)?) else {
                    let cause = format!("{written} is not a manifest, a template, a folder of them or a kustomization");
                    return Err(self
                        .fault(&field, cause, "use the step's key for it: helm, helmfile or compose")
                        .into());
                };
                for file in source.files().iter().flatten().filter(|file| file.is_template()) {
                    Template::of_file(file).check()?;
                    known.suffices_for(&Template::of_file(file))?;
                }
                return Ok(loader.load(&[source], &[]).await?);
            }
            object => {
                let provenance = Provenance::Template {
                    file: self.file.clone(),
                    lines: self.origin.quote(&field).line.into_iter().collect(),
                };
                SourceFile::generated(&self.file.name, to_yaml(object), provenance)
            }
        };
        Ok(loader.read(vec![Ok(file)]).await?)
    }

    async fn project(&self, compose: file::Compose, field: &FieldPath) -> Result<Project, Failure> {
        let find = |paths: Vec<String>| paths.iter().map(|path| self.find(path, field)).collect::<Result<_, _>>();
        let settings = match compose {
            file::Compose::Path(path) => Settings { sources: find(vec![path])?, ..Settings::default() },
            file::Compose::Chosen { files, .. } if files.is_empty() => {
                return Err(self.fault(field, "compose has no files", "name one").into());
            }
            file::Compose::Chosen { files, project, env_files, profiles, images } => {
                let images = images.iter().map(|image| image.parse()).collect::<Result<_, String>>();
                let images = images.map_err(|fix| self.fault(field, "an image of compose cannot be used", fix))?;
                Settings {
                    sources: find(files)?,
                    name: project,
                    env_files: find(env_files)?,
                    profiles,
                    images,
                    ..Settings::default()
                }
            }
        };
        let Some(promoted) = &self.promoted else { return Project::load(settings, &self.reporter).await };
        let project = Project::load_pinned(settings, &promoted.artifacts, &self.reporter).await?;
        promoted.check_mounts_last(&project).map(|()| project)
    }

    fn probe(&self, probe: file::Probe, field: &FieldPath) -> Result<Probe, Failure> {
        let (test, image, ca) = match probe {
            file::Probe::Url(url) => (Test::Url(url), None, None),
            file::Probe::OfUrl { url, image, ca } => (Test::Url(url), image, ca),
            file::Probe::OfCommand { command, image, ca } => {
                (Test::Command(command.iter().map(ToString::to_string).collect()), image, ca)
            }
        };
        let ca = ca.map(|path| self.find(&path, field)).transpose()?;
        let at_its_line = |finding: Finding| *self.fault(field, finding.cause, finding.fix);
        Probe::new(test, image.as_deref(), ca.as_deref())
            .map_err(|failure| Failure::bad_input(failure.findings.into_iter().map(at_its_line).collect()))
    }

    async fn release(&self, helm: &file::Helm, step: &Step, place: &FieldPath) -> Result<Release, Failure> {
        let at = |key: &str| place.clone().key(key);
        let namespace = helm.namespace.clone().unwrap_or_else(|| self.namespace_of(step));
        AppId::check_name(&helm.release)
            .map_err(|fix| self.fault(&at("release"), "the name of the release cannot be used", fix))?;
        let pins = self.pinned.as_ref().map(|pinned| pinned.charts.clone());
        let release = Release {
            pins,
            promoted: self.promoted_artifacts().cloned(),
            ..Release::new(helm.release.clone(), namespace, Recipe::Stored)
        };
        let written = match (&helm.chart, step.state) {
            (_, State::Absent) => return Ok(release),
            (Some(written), _) => written,
            (None, _) => return Err(self.fault(place, format!("{release} has no chart"), "add helm.chart").into()),
        };
        let location = match self.find(written, &at("chart")) {
            _ if helm.repo.is_some() => PathBuf::from(written),
            Err(_) if Chart::is_in_a_repository(written).await => PathBuf::from(written),
            found => found?,
        };
        let place_of = |field: FieldPath| {
            let location = self.origin.locate(&field);
            Place { file: location.file, line: location.line }
        };
        let mut values = Vec::new();
        for (item, index) in helm.values.items().iter().zip(0..) {
            let within =
                if matches!(helm.values, file::ValuesList::List(_)) { at("values").index(index) } else { at("values") };
            match item {
                file::Values::File(path) => values.push(Values::File(self.find(path, &at("values"))?)),
                file::Values::Inline(all) => values.extend(all.iter().map(|(key, value)| {
                    Values::Inline(Map::from_iter([(key.clone(), value.clone())]), place_of(within.clone().key(key)))
                })),
            }
        }
        let images = helm.image.iter().map(|image| image.parse()).collect::<Result<_, String>>();
        let images =
            images.map_err(|fix| self.fault(&at("image"), format!("the image of {release} cannot be used"), fix))?;
        let version = helm.version.as_ref().map(ToString::to_string);
        let mut chart = Chart {
            location,
            version,
            values,
            images,
            reuse: Reuse::Never,
            repository: helm.repo.clone(),
            plain_http: helm.plain_http,
            updates_dependencies: helm.dependency_update,
            ..Chart::default()
        };
        helm.set.iter().for_each(|(path, value)| set(&mut chart, path, value, place_of(at("set").key(path))));
        Ok(Release { recipe: Recipe::Chart(chart.into()), ..release })
    }

    pub(crate) fn awaited(&self, entry: &Entry, step: &Step) -> Result<Option<WaitTarget>, Box<Finding>> {
        let Some(wait) = &step.wait_for else { return Ok(None) };
        let place = entry.place.clone().key("wait_for");
        let cannot = |key: &str, fix| {
            self.fault(&place.clone().key(key), format!("wait_for.{key} of step {} cannot be used", entry.name), fix)
        };
        let query = Query {
            words: [&wait.kind].into_iter().chain(&wait.name).cloned().collect(),
            labels: wait.selector.clone().unwrap_or_default(),
            namespace: wait.namespace.clone().unwrap_or_else(|| self.namespace_of(step)),
        };
        self.check_query(&query, &place)?;
        let condition = wait.condition.as_deref().map(str::parse).transpose().map_err(|fix| cannot("for", fix))?;
        let timeout = wait.timeout.as_ref().map(|limit| text::parse_duration(&limit.to_string())).transpose();
        Ok(Some(WaitTarget { query, condition, timeout: timeout.map_err(|fix| cannot("timeout", fix))? }))
    }

    fn check_query(&self, query: &Query, field: &FieldPath) -> Result<(), Box<Finding>> {
        let first = query.parts().and(query.selector()).err().and_then(|failure| failure.findings.into_iter().next());
        first.map_or(Ok(()), |finding| Err(self.fault(field, finding.cause, finding.fix)))
    }
}

/// Helm reads a number in a values file as a float, and would print 1234567 as 1.234567e+06.
fn set(chart: &mut Chart, path: &str, value: &Value, place: Place) {
    if value.is_i64() {
        return chart.set.push(Assignment { place: Some(place), ..SetFlag::Typed.with(format!("{path}={value}")) });
    }
    let nested = path.rsplit('.').fold(value.clone(), |inner, key| Map::from_iter([(key.into(), inner)]).into());
    chart.values.push(Values::Inline(nested.as_object().cloned().unwrap_or_default(), place));
}
