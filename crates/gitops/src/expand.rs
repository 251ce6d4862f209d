//! From the path that was given to every app below it, level by level and side by side.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use ashore_cluster::Cluster;
use ashore_health::gitops::{ARGO_HOME, AppKind, FLUX_HOME, is_for_a_controller, other_cluster};
use ashore_helm::{Chart, Release, Surroundings};
use ashore_manifest::{Manifest, controller::Kustomization, fence, kustomization_in};
use ashore_report::{Code, Failure, FieldPath, Finding, Reporter, Severity, text};
use ashore_syntax::Json;
use futures::{StreamExt, stream};

use crate::{
    app::{App, Content, Repository, not_expanded, title_of},
    argo, flux,
    known::Known,
    reader::{self, Reader},
    sources::{Sources, checkout::Checkout, mirror::Mirror},
};

/// More come only from apps that generate each other without end.
const MOST_APPS: usize = 10_000;

/// What the command line says of a repository.
#[derive(Clone)]
pub struct Request {
    pub path: PathBuf,
    pub mirrors: Vec<Mirror>,
    /// The names of the apps to keep to. With none, all.
    pub only: Vec<String>,
    /// The cluster that the run is pointed at, as the apps name it.
    pub destination: Option<String>,
    pub enables_helm: bool,
}

/// When an app is expanded. One that lacks something waits for the others, which may declare it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Round {
    LacksNothing,
    /// Or the Secret of a cluster, for an ApplicationSet.
    MayLackASource,
    LacksVariables,
    ReleaseLacksAnInput,
}

/// An app that has yet to be expanded.
struct Waiting {
    kind: AppKind,
    definition: Manifest,
    parent: usize,
    cluster: Option<String>,
}

impl Request {
    /// With a `cluster`, what the repository lacks is looked for there, and charts are rendered for it.
    pub async fn expand(&self, cluster: Option<&Cluster>, reporter: &Reporter) -> Result<Repository, Failure> {
        fence::forbid("--gitops would follow the repository's sources")?;
        let checkout = Checkout::around(&self.path).await;
        let mut repository = self.expand_in(&checkout, &self.path, cluster, reporter).await?;
        repository.choose_names(&self.only)?;
        Ok(repository)
    }

    pub(crate) async fn expand_in(
        &self,
        checkout: &Checkout,
        path: &Path,
        cluster: Option<&Cluster>,
        reporter: &Reporter,
    ) -> Result<Repository, Failure> {
        let sources = Sources::new(checkout, &self.mirrors, reporter);
        let capabilities = if let Some(cluster) = cluster { reader::capabilities(cluster).await? } else { Vec::new() };
        let reader = Reader {
            sources: &sources,
            known: &Known::new(cluster),
            reporter,
            enables_helm: self.enables_helm,
            capabilities: &capabilities,
        };
        let mut expansion =
            Expansion { reader, known: HashMap::new(), apps: Vec::new(), waiting: Vec::new(), seen: HashSet::new() };
        reporter.stage("expanding the repository");
        let mut root = expansion.root(path).await.map_err(Failure::into_bad_input)?;
        root.title = root.key().map_or_else(|| self.path.display().to_string(), title_of);
        expansion.add(root);
        while !expansion.waiting.is_empty() {
            expansion.expand_next().await?;
        }
        expansion.check_dependencies().await?;
        Ok(expansion.finish())
    }
}

struct Expansion<'a> {
    /// It knows no object yet.
    reader: Reader<'a>,
    /// By the cluster that they are on.
    known: HashMap<Option<String>, Known<'a>>,
    apps: Vec<App>,
    waiting: Vec<Waiting>,
    /// The apps that have come up, each with the cluster that its definition is on.
    seen: HashSet<(Option<String>, ashore_report::ObjectKey)>,
}

impl Expansion<'_> {
    async fn read_path(&self, path: &Path) -> Result<Content, Failure> {
        let reader = &self.reader;
        if path.join("Chart.yaml").is_file() {
            let chart = Chart { location: path.into(), ..Chart::default() };
            return reader.render(("apps", ARGO_HOME), chart, Surroundings::default(), false).await;
        }
        if !path.is_dir() {
            return reader.objects_in(&reader.open_all(&[path.into()]).await?);
        }
        let (mut files, entries) = match kustomization_in(path) {
            Some(_) => (Vec::new(), vec![path.to_owned()]),
            None => (Vec::new(), flux::kustomization::scan(path)),
        };
        for entry in entries {
            let kustomization = Kustomization { folder: &entry, edited: None, enables_helm: reader.enables_helm };
            match entry.is_dir() {
                true => files.push(kustomization.build(Ok, reader.reporter).await?),
                false => files.extend(reader.open_all(&[entry]).await?),
            }
        }
        reader.objects_in(&files).map_err(|mut failure| {
            for finding in &mut failure.findings {
                finding.fix +=
                    "; --gitops takes the folder or the file that one cluster starts from, such as clusters/prod";
            }
            failure
        })
    }

    /// What is at `path`. Where that holds the Kustomization that syncs it, it is as that one builds it.
    async fn root(&mut self, path: &Path) -> Result<App, Failure> {
        let mut content = self.read_path(path).await?;
        let Some(kind) = content.objects.iter().find_map(|object| AppKind::of(&object.key)) else {
            let cause = format!("{} has no Application, ApplicationSet, Kustomization or HelmRelease", path.display());
            return Err(Failure::usage(
                cause,
                "name the folder that the controller starts from, or leave out --gitops",
            ));
        };
        let home = if kind.is_of_argo() { ARGO_HOME } else { FLUX_HOME };
        for object in
            content.objects.iter_mut().filter(|own| is_for_a_controller(&own.key) && own.key.namespace.is_empty())
        {
            (object.key.namespace, object.body["metadata"]["namespace"]) = (home.into(), home.into());
        }
        let kind = if kind.is_of_argo() { AppKind::Application } else { AppKind::Kustomization };
        let root = self.reader.sources.checkout.root.clone();
        let syncs_the_path = |object: &&Manifest| {
            let own = root.join(object.body["spec"]["path"].text().trim_start_matches('/')).canonicalize().ok();
            AppKind::of(&object.key) == Some(AppKind::Kustomization) && own.is_some() && own == path.canonicalize().ok()
        };
        let definition = content.objects.iter().find(syncs_the_path).cloned();
        if let Some(definition) = &definition {
            self.seen.insert((None, definition.key.clone()));
            let mut known = Known::new(self.reader.known.cluster);
            known.add(&content.objects);
            content = flux::kustomization::build(&Reader { known: &known, ..self.reader }, definition, path).await?;
        }
        // The controller's own installation makes it.
        let (title, content) = (String::new(), Ok(Content { new_namespace: Some(home.into()), ..content }));
        Ok(App { kind, definition, title, parent: None, cluster: None, content, is_chosen: true })
    }

    fn add(&mut self, mut app: App) {
        for object in app.objects() {
            if let Some(kind) = AppKind::of(&object.key)
                && self.seen.insert((app.cluster.clone(), object.key.clone()))
            {
                let cluster = other_cluster(&object.body).or(app.cluster.clone());
                self.waiting.push(Waiting { kind, definition: object.clone(), parent: self.apps.len(), cluster });
            }
        }
        self.known
            .entry(app.cluster.clone())
            .or_insert_with(|| Known::new(self.reader.known.cluster))
            .add(app.objects());
        if let Ok(content) = &mut app.content {
            let encrypted: Vec<_> = content.objects.iter().filter(|own| own.is_still_encrypted()).collect();
            let names = text::list_at_most(3, encrypted.iter().map(|own| &own.key));
            let fix = "give sops its key, as with SOPS_AGE_KEY_FILE, if the values matter to this run";
            let warning = not_expanded(format!("sops cannot decrypt {names}"), fix, "metadata.name");
            content.warnings.extend(encrypted.first().map(|first| first.locate(warning)));
        }
        self.apps.push(app);
    }

    /// For an app that `parent` deploys, which can refer only to what is on the same cluster.
    fn reader_below(&self, parent: usize) -> Reader<'_> {
        Reader { known: self.known.get(&self.apps[parent].cluster).unwrap_or(self.reader.known), ..self.reader }
    }

    fn round(&self, Waiting { kind, definition, parent, .. }: &Waiting) -> Round {
        let lacks = |keys: Vec<_>| keys.iter().any(|key| !self.reader_below(*parent).known.declares(key));
        let (lacks_data, lacks_its_source) =
            (|| lacks(flux::data_references(definition)), || lacks(vec![flux::source::key_of(definition)]));
        match kind {
            AppKind::ApplicationSet if definition.body["spec"]["generators"].to_string().contains("\"clusters\"") => {
                Round::MayLackASource
            }
            AppKind::Kustomization if lacks_data() => Round::LacksVariables,
            AppKind::Kustomization if lacks_its_source() => Round::MayLackASource,
            AppKind::HelmRelease if lacks_data() || lacks_its_source() => Round::ReleaseLacksAnInput,
            _ => Round::LacksNothing,
        }
    }

    async fn expand_next(&mut self) -> Result<(), Failure> {
        if self.apps.len() + self.waiting.len() > MOST_APPS {
            let cause = format!("the repository has more than {MOST_APPS} apps");
            return Err(Failure::usage(
                cause,
                "look for an app that generates itself, or name a part of the repository",
            ));
        }
        let waiting: Vec<_> =
            std::mem::take(&mut self.waiting).into_iter().map(|own| (self.round(&own), own)).collect();
        let least = waiting.iter().map(|(round, _)| *round).min();
        let (due, later): (Vec<_>, Vec<_>) = waiting.into_iter().partition(|(round, _)| Some(*round) == least);
        self.waiting = later.into_iter().map(|(_, own)| own).collect();
        // Each is mostly the time of Helm or kustomize.
        let width = 2 * std::thread::available_parallelism().map_or(1, usize::from);
        let apps: Vec<_> = stream::iter(due).map(|(_, own)| self.expand(own)).buffered(width).collect().await;
        for app in apps {
            self.add(app?);
        }
        Ok(())
    }

    async fn expand(&self, Waiting { kind, definition, parent, cluster }: Waiting) -> Result<App, Failure> {
        let reader = &self.reader_below(parent);
        let content = match kind {
            AppKind::Kustomization => flux::kustomization::expand(reader, &definition).await,
            AppKind::HelmRelease => flux::helm_release::expand(reader, &definition).await,
            AppKind::Application => argo::application::expand(reader, &definition).await,
            AppKind::ApplicationSet => argo::application_set::expand(reader, &definition).await,
        };
        let title = match &self.apps[parent].cluster {
            Some(home) => format!("{} in {home}", title_of(&definition.key)),
            None => title_of(&definition.key),
        };
        // A place in a chart's archive or in the cache is none that anybody can edit.
        let place = |finding: Finding| match &finding.source {
            Some(source) if source.line.is_some() && Path::new(&source.file).is_file() => finding,
            _ if finding.field.0.is_empty() => definition.locate(finding.at(FieldPath::parse("spec"))),
            _ => definition.locate(finding),
        };
        let content = match content {
            Ok(content) => Ok(Content { warnings: content.warnings.into_iter().map(place).collect(), ..content }),
            Err(failure) if failure.findings.iter().any(ends_the_run) => return Err(failure),
            Err(failure) => Err(failure.findings.into_iter().map(|finding| place(of_app(&title, finding))).collect()),
        };
        Ok(App { kind, title, definition: Some(definition), parent: Some(parent), cluster, content, is_chosen: true })
    }

    /// Flux waits for ever for an app that does not exist. With no cluster, another repository may have it.
    async fn check_dependencies(&mut self) -> Result<(), Failure> {
        let keys: HashSet<_> = self.seen.iter().map(|(_, key)| key).collect();
        for App { definition, content, title, .. } in &mut self.apps {
            let (Some(definition), Ok(content)) = (definition, content) else { continue };
            let needed = flux::dependencies(&definition.key, &definition.body).into_iter().zip(0..);
            for (key, index) in needed.filter(|(key, _)| !keys.contains(key)) {
                let namesake = keys.iter().find(|own| (&own.kind, &own.name) == (&key.kind, &key.name));
                let hint = match namesake {
                    Some(own) => format!("; there is one in namespace {}", own.namespace),
                    None => text::did_you_mean(
                        &key.name,
                        keys.iter().filter(|own| own.kind == key.kind).map(|own| own.name.as_str()),
                    ),
                };
                let is_absent = match self.reader.known.cluster {
                    Some(cluster) => crate::known::live(cluster, &key).await?.is_none(),
                    None => !hint.is_empty(),
                };
                let cause = format!(
                    "{title} depends on {key} of namespace {}, which is not found, so it would never sync",
                    key.namespace
                );
                let finding = Finding::new(Code::SyncStopped, cause, format!("correct dependsOn{hint}"))
                    .with_severity(Severity::Warning);
                content.warnings.extend(
                    is_absent.then(|| definition.locate(finding.at(FieldPath::parse("spec.dependsOn").index(index)))),
                );
            }
        }
        Ok(())
    }

    /// An Application that syncs the folder that it is in has the objects of that folder.
    fn finish(mut self) -> Repository {
        let Some((root, rest)) = self.apps.split_first_mut() else { return Repository { apps: Vec::new() } };
        if let (None, Ok(content)) = (&root.definition, &mut root.content) {
            let own = rest.iter().filter(|app| app.cluster.is_none()).flat_map(App::objects);
            let declared: HashSet<_> = own.map(|object| &object.key).collect();
            // A chart gives its objects other names in another release.
            let charts = |content: &Content| {
                content
                    .releases
                    .iter()
                    .filter_map(Release::chart)
                    .flat_map(|chart| chart.location.canonicalize())
                    .collect::<Vec<_>>()
            };
            let given = charts(content);
            let is_synced =
                !given.is_empty() && rest.iter().flat_map(|app| &app.content).any(|own| charts(own) == given);
            content.objects.retain(|object| !is_synced && !declared.contains(&object.key));
        }
        Repository { apps: self.apps }
    }
}

/// What no other app would fare better with.
fn ends_the_run(finding: &Finding) -> bool {
    finding.is_about_the_connection() || matches!(finding.code, Code::MissingProgram | Code::Interrupted)
}

fn of_app(title: &str, finding: Finding) -> Finding {
    if !finding.is_error() && finding.code != Code::NotExpanded {
        return finding;
    }
    Finding { cause: format!("{title} is not expanded: {}", finding.cause), ..finding }
}
