//! Helm releases. Helm owns their writes, pruning and history; Ashore watches beside it.

mod chart;
mod compare;
mod helmfile;
mod objects;
mod records;
mod refusal;
mod store;
mod supervise;
mod upgrade;
mod watcher;

use ashore_manifest::Manifests;
use ashore_observe::Session;
use ashore_report::{Failure, Reporter};
use ashore_system::Program;
pub use chart::Chart;
pub use helmfile::Helmfile;
pub(crate) use records::{images, summaries};

use crate::Options;

/// One release, and what it is made from.
#[derive(Clone)]
pub struct Release {
    pub name: String,
    /// Empty for the one that the run defaults to.
    pub namespace: String,
    pub recipe: Recipe,
}

#[derive(Clone)]
pub enum Recipe {
    Chart(Box<Chart>),
    Helmfile(helmfile::Entry),
    /// Known only from the cluster, so it can be read, rolled back and deleted.
    Stored,
}

impl Release {
    /// Its objects as `helm template` gives them. It needs no cluster, so `lookup` finds nothing.
    pub async fn render(&self, reporter: &Reporter) -> Result<Manifests, Failure> {
        if self.is_unwanted() {
            return Ok(Manifests::default());
        }
        let text = self.template(reporter).await?.args(["--include-crds", "--skip-tests"]).text().await;
        let manifests =
            self.read(text.map_err(|error| refusal::explain(&error, self, "render").into_bad_input())?, reporter)?;
        if let Recipe::Chart(chart) = &self.recipe {
            chart.check_image_is_used(manifests.objects.iter())?;
        }
        Ok(manifests)
    }

    async fn template(&self, reporter: &Reporter) -> Result<Program, Failure> {
        match &self.recipe {
            Recipe::Chart(chart) => chart.arguments(Program::new("helm").args(["template"]), self, reporter).await,
            Recipe::Helmfile(entry) => Ok(entry.template(self)),
            Recipe::Stored => Err(Failure::usage(format!("{self} has no chart"), "give its chart as the source")),
        }
    }

    /// Whether `apply` removes it: a helmfile says so with `installed: false`.
    fn is_unwanted(&self) -> bool {
        matches!(&self.recipe, Recipe::Helmfile(entry) if !entry.is_installed)
    }

    pub fn on<'a>(&self, session: &'a Session, options: &'a Options) -> Helm<'a> {
        let namespace = Some(&self.namespace).filter(|own| !own.is_empty()).or(options.namespace.as_ref());
        let namespace = namespace.map_or(session.cluster.default_namespace(), String::as_str).to_owned();
        Helm { session, options, release: Self { namespace, ..self.clone() }, is_whole_run: false }
    }
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "release {}", self.name)
    }
}

/// A release on one cluster.
pub struct Helm<'a> {
    session: &'a Session,
    options: &'a Options,
    release: Release,
    is_whole_run: bool,
}

impl Helm<'_> {
    /// Helm itself, pointed at the session's cluster and the release's namespace.
    fn helm(&self) -> Program {
        let connection = self.session.cluster.connection();
        Program::new("helm")
            .each("--kubeconfig", &connection.kubeconfig)
            .each("--kube-context", &connection.context)
            .each("--kube-as-user", &connection.impersonate)
            .each("--kube-as-group", &connection.impersonate_groups)
    }

    /// For a run that is about this release and nothing else. It says where the run is pointed.
    pub fn alone(self) -> Self {
        let (context, namespace) = (self.session.cluster.context().into(), Some(self.release.namespace.clone()));
        self.session.reporter.emit(ashore_report::Event::Target { context, namespace, app: self.options.app.clone() });
        Self { is_whole_run: true, ..self }
    }
}
