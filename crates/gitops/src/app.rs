//! A repository, expanded: each Kustomization, HelmRelease, Application and ApplicationSet, with what it deploys.

use std::collections::{HashMap, HashSet};

use ashore_deploy::owner::SyncedApp;
use ashore_health::gitops::AppKind;
use ashore_helm::Release;
use ashore_manifest::Manifest;
use ashore_report::{Code, Failure, FieldPath, Finding, ObjectKey, Reporter, Severity, text};
use ashore_syntax::Json;
use serde_json::json;

/// What an app deploys.
#[derive(Default)]
pub struct Content {
    pub objects: Vec<Manifest>,
    /// The charts among its sources.
    pub releases: Vec<Release>,
    /// One that its controller makes for it.
    pub new_namespace: Option<String>,
    pub warnings: Vec<Finding>,
}

pub struct App {
    pub kind: AppKind,
    /// Absent for the path that was given, whose own app is in no file.
    pub definition: Option<Manifest>,
    pub title: String,
    /// The position of the app that deploys its definition.
    pub parent: Option<usize>,
    /// Absent for the controller's own.
    pub cluster: Option<String>,
    /// Or why it cannot be expanded.
    pub content: Result<Content, Vec<Finding>>,
    /// False where flags have left it out. Its objects still count as declared.
    pub is_chosen: bool,
}

impl App {
    pub fn key(&self) -> Option<&ObjectKey> {
        self.definition.as_ref().map(|definition| &definition.key)
    }

    pub fn objects(&self) -> &[Manifest] {
        self.content.as_ref().map_or(&[], |content| &content.objects)
    }

    /// Its chart, if it has no other source of objects.
    pub(crate) fn only_chart(&self) -> Option<&Release> {
        let [release] = self.content.as_ref().ok()?.releases.as_slice() else { return None };
        let sources = self.definition.iter().flat_map(|own| own.body["spec"]["sources"].items());
        let with_objects = sources.filter(|source| source["ref"].is_null() || !source["path"].text().is_empty());
        (with_objects.count() <= 1).then_some(release)
    }

    pub fn synced(&self) -> SyncedApp {
        SyncedApp { kind: self.kind, title: self.title.clone() }
    }

    /// The Namespace that its controller makes for it.
    pub fn new_namespace(&self) -> Option<Manifest> {
        let name = self.content.as_ref().ok()?.new_namespace.as_ref()?;
        Manifest::from_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
    }

    /// At the line of its definition.
    pub fn locate(&self, finding: Finding) -> Finding {
        self.definition.as_ref().map_or(finding.clone(), |definition| definition.locate(finding))
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        let is_it = |key: &ObjectKey| key.name == name || key.to_string().eq_ignore_ascii_case(name);
        self.title == name || self.key().is_some_and(is_it)
    }
}

/// `Kustomization/apps`, with its namespace where that is not its controller's.
pub(crate) fn title_of(key: &ObjectKey) -> String {
    match key.namespace.as_str() {
        "" | ashore_health::gitops::ARGO_HOME | ashore_health::gitops::FLUX_HOME => key.to_string(),
        namespace => format!("{}/{namespace}/{}", key.kind.kind, key.name),
    }
}

/// The warning that a part of an app is unknown. `field` is that of its definition.
pub(crate) fn not_expanded(cause: impl Into<String>, fix: impl Into<String>, field: &str) -> Finding {
    Finding::new(Code::NotExpanded, cause, fix).at(FieldPath::parse(field))
}

/// Each app comes after its parent.
pub struct Repository {
    pub apps: Vec<App>,
}

impl Repository {
    pub fn chosen(&self) -> impl Iterator<Item = &App> {
        self.apps.iter().filter(|app| app.is_chosen)
    }

    /// The cluster that has the app's definition, if that is not the first controller's.
    pub(crate) fn home_of(&self, app: &App) -> Option<String> {
        self.apps.get(app.parent?)?.cluster.clone()
    }

    /// Keeps to the apps with these names, and those below them.
    pub(crate) fn choose_names(&mut self, names: &[String]) -> Result<(), Failure> {
        if let Some(name) = names.iter().find(|name| !self.apps.iter().any(|app| app.is_called(name))) {
            let known = || self.apps.iter().filter_map(|app| Some(app.key()?.name.as_str()));
            let fix = format!("the apps are {}{}", text::list_at_most(20, known()), text::did_you_mean(name, known()));
            return Err(Failure::usage(format!("no app is called {name}"), fix));
        }
        for index in (0..self.apps.len()).filter(|_| !names.is_empty()) {
            let app = &self.apps[index];
            let is_below_one = app.parent.is_some_and(|parent| self.apps[parent].is_chosen);
            self.apps[index].is_chosen = is_below_one || names.iter().any(|name| app.is_called(name));
        }
        Ok(())
    }

    /// Keeps to the apps for one cluster, and returns a warning for each other cluster that the user has not set aside.
    /// `destination` names the cluster as the apps do. With none, it is the controller's own, whose address is `server`.
    pub fn choose_cluster(&mut self, destination: Option<&str>, server: &str) -> Result<Vec<Finding>, Failure> {
        let is_here = |app: &App| match (app.cluster.as_deref(), destination) {
            (None, None | Some(ashore_health::gitops::IN_CLUSTER_NAME)) => true,
            (None, Some(_)) => false,
            (Some(cluster), wanted) => cluster == wanted.unwrap_or(server).trim_end_matches('/'),
        };
        if let Some(name) = destination.filter(|_| !self.apps.iter().any(is_here)) {
            let known: std::collections::BTreeSet<_> =
                self.apps.iter().filter_map(|app| app.cluster.as_deref()).collect();
            let all = text::list([ashore_health::gitops::IN_CLUSTER_NAME].into_iter().chain(known));
            return Err(Failure::usage(format!("no app is meant for {name}"), format!("the destinations are {all}")));
        }
        let mut others = std::collections::BTreeMap::<_, Vec<&App>>::new();
        for app in self.chosen().filter(|app| !is_here(app) && destination.is_none()) {
            others.entry(app.cluster.clone().unwrap_or_default()).or_default().push(app);
        }
        let warning = |(cluster, apps): (String, Vec<&App>)| {
            let names = text::list_at_most(3, apps.iter().map(|app| &app.title));
            let cause = format!("cluster {cluster} is the destination of {names}, and this run is pointed at another");
            let fix = format!(
                "pass --destination {} with the context of that cluster, or --destination in-cluster for the rest alone",
                text::shell_word(&cluster)
            );
            Some(apps.first()?.locate(not_expanded(cause, fix, "spec.destination")))
        };
        let warnings = others.into_iter().filter_map(warning).collect();
        for app in &mut self.apps {
            app.is_chosen &= is_here(app);
        }
        Ok(warnings)
    }

    /// What has come up in the expansion of the chosen apps.
    pub fn findings(&self) -> Vec<Finding> {
        let own = |app: &App| app.content.as_ref().map_or_else(Clone::clone, |content| content.warnings.clone());
        self.chosen().flat_map(own).collect()
    }

    /// Reports the warnings, among them the errors that are `tolerated`, and returns the other errors.
    pub fn report_findings(&self, tolerated: &[Code], reporter: &Reporter) -> Vec<Finding> {
        let is_an_error = |finding: &Finding| finding.is_error() && !tolerated.contains(&finding.code);
        let (errors, warnings): (Vec<_>, Vec<_>) = self.findings().into_iter().partition(is_an_error);
        let warnings = warnings.into_iter().map(|finding| finding.with_severity(Severity::Warning));
        reporter.found(warnings);
        errors
    }

    /// The objects of the chosen apps, each once. Of two apps that declare one, the first has it.
    pub fn objects(&self, reporter: &Reporter) -> Vec<(&App, &Manifest)> {
        let (mut first, mut objects) = (HashMap::<_, (&App, &Manifest)>::new(), Vec::new());
        for (app, object) in self.chosen().flat_map(|app| app.objects().iter().map(move |object| (app, object))) {
            match first.get(&(&app.cluster, &object.key)) {
                None => {
                    first.insert((&app.cluster, &object.key), (app, object));
                    objects.push((app, object));
                }
                // Many charts bring the same CRD, and many apps the same Namespace.
                Some((_, known)) if known.body == object.body || object.body["kind"] == "CustomResourceDefinition" => {}
                Some((other, _)) => {
                    let cause =
                        format!("{} and {} both declare {}, and differently", other.title, app.title, object.key);
                    let fix = "keep it in one of them, or each sync will undo the other's";
                    let finding = Finding::new(Code::GitOpsConflict, cause, fix).at(FieldPath::parse("metadata.name"));
                    reporter.found([object.locate(finding)]);
                }
            }
        }
        objects
    }

    /// The keys of all objects, by cluster. Each is also there with no namespace, in case its kind has none.
    pub(crate) fn declared(&self) -> HashSet<(Option<String>, ObjectKey)> {
        let mut keys = HashSet::new();
        for app in &self.apps {
            // Argo CD may track one that it has made, and never prunes it.
            keys.extend(app.new_namespace().map(|own| (app.cluster.clone(), own.key)));
            for Manifest { key, body, .. } in app.objects() {
                keys.insert((app.cluster.clone(), key.clone()));
                keys.insert((app.cluster.clone(), key.kind.named("", body.name())));
            }
        }
        keys
    }
}
