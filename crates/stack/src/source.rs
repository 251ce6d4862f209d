//! The one place that tells the kinds of source apart: each becomes units, or names what it has deployed.

use ashore_compose::Project;
use ashore_deploy::Resolved;
use ashore_engine::{Graph, Named, Shape, Work};
use ashore_helm::{Release, set_default_namespace};
use ashore_manifest::Manifests;
use ashore_report::{Failure, Reporter};
use futures::{StreamExt, stream};

use crate::drivers::Drivers;

/// Each is a Helm process.
const RENDERS_AT_ONCE: usize = 8;

/// Read and checked, as far as that can be done with no cluster.
pub enum Source {
    Manifests(Manifests),
    /// The same, once the cluster has said where they belong.
    Resolved(Resolved),
    Chart(Release),
    /// In order, and the context to use.
    Helmfile(Vec<Release>, Option<String>),
    Compose(Box<Project>),
}

impl Source {
    /// The work that deploys it. `namespace` is for the objects that name none.
    pub(crate) fn works(self, drivers: &Drivers, namespace: Option<&str>) -> Result<Vec<Work<'static>>, Failure> {
        let release = |release| drivers.work_of_release(release);
        let unit = match self {
            Self::Manifests(manifests) => drivers.cluster()?.objects.unit(manifests.objects, namespace),
            Self::Resolved(resolved) => drivers.cluster()?.objects.resolved(resolved),
            Self::Chart(own) => return Ok(vec![release(own)?]),
            Self::Helmfile(releases, _) => return releases.into_iter().map(release).collect(),
            Self::Compose(project) => drivers.projects.unit(*project),
        };
        Ok(vec![Work::Deploy(unit)])
    }

    /// Without the releases that a helmfile says are not to be installed.
    pub(crate) fn without_unwanted(mut self) -> Self {
        if let Self::Helmfile(releases, _) = &mut self {
            releases.retain(|release| !release.is_unwanted());
        }
        self
    }

    /// What it deploys, in order.
    pub(crate) async fn named(self, drivers: &Drivers, namespace: Option<&str>) -> Result<Vec<Named>, Failure> {
        let release = |release| Ok(drivers.cluster()?.releases.named(release));
        match self {
            Self::Manifests(manifests) => drivers.cluster()?.objects.named(manifests.objects, namespace).await,
            Self::Resolved(resolved) => Ok(resolved.named()),
            Self::Chart(own) => Ok(vec![release(own)?]),
            Self::Helmfile(releases, _) => releases.into_iter().map(release).collect(),
            Self::Compose(project) => Ok(vec![drivers.projects.named(*project)]),
        }
    }

    /// Its Kubernetes objects, with no cluster.
    pub async fn render(self, skips_definitions: bool, reporter: &Reporter) -> Result<Manifests, Failure> {
        match self {
            Self::Manifests(manifests) => Ok(manifests),
            Self::Chart(release) => release.render(skips_definitions, reporter).await,
            Self::Helmfile(releases, _) => {
                let mut all = Manifests::default();
                let width = if releases.iter().any(Release::may_depend_on_a_hook) { 1 } else { RENDERS_AT_ONCE };
                let render = async |release: &Release| {
                    let held = reporter.held();
                    (release.render(skips_definitions, &held).await, held)
                };
                let mut rendered = stream::iter(&releases).map(render).buffered(width).zip(stream::iter(&releases));
                while let Some(((manifests, held), release)) = rendered.next().await {
                    reporter.pass_on(&held);
                    let first = all.objects.len();
                    all.append(manifests?);
                    set_default_namespace(&mut all.objects, first, &release.namespace);
                }
                Ok(all)
            }
            Self::Resolved(_) | Self::Compose(_) => Ok(Manifests::default()),
        }
    }

    /// Adds the objects of a stack's step to `all`, in the namespace of their release or else in the step's own.
    pub async fn render_step(
        self,
        all: &mut Manifests,
        namespace: Option<&str>,
        skips_definitions: bool,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let namespace = match &self {
            Self::Chart(release) => release.namespace.clone(),
            _ => namespace.unwrap_or_default().to_owned(),
        };
        let first = all.objects.len();
        all.append(self.render(skips_definitions, reporter).await?);
        set_default_namespace(&mut all.objects, first, &namespace);
        Ok(())
    }

    /// For a run that was given no context: fails if a helmfile suggests that the `current` one is a mistake.
    pub fn check_current_context(&self, current: &str) -> Result<(), Failure> {
        let Self::Helmfile(releases, _) = self else { return Ok(()) };
        releases.iter().filter_map(Release::entry).try_for_each(|entry| entry.check_current_context(current))
    }

    /// For a helmfile whose releases are in several contexts: each run of those that share one, in order, with that context.
    pub fn split_by_context(&self) -> Option<Vec<(Option<String>, Vec<Release>)>> {
        let Self::Helmfile(releases, _) = self else { return None };
        let context = |release: &Release| release.entry().and_then(|entry| entry.settings.context.clone());
        let runs = releases.chunk_by(|one, next| context(one) == context(next));
        let runs: Vec<_> = runs.map(|run| (run.first().and_then(context), run.to_vec())).collect();
        (runs.len() > 1).then_some(runs)
    }

    /// A record, a saved plan and a confirmation are each for one cluster.
    pub(crate) fn check_has_one_context(&self) -> Result<(), Failure> {
        if self.split_by_context().is_none() {
            return Ok(());
        }
        Err(Failure::usage(
            "the releases of the helmfile are for several contexts, and this run can use only one",
            "choose those of one context with a selector",
        ))
    }

    /// The keys of what it deploys, as far as they are known before it is planned.
    pub(crate) fn declares(&self, namespace: &str) -> Vec<ashore_report::ObjectKey> {
        let release = |release: &Release| release.clone().placed(namespace).key();
        match self {
            Self::Manifests(manifests) => {
                let keys = manifests.objects.iter().map(|object| &object.key);
                keys.map(
                    |key| if key.namespace.is_empty() { key.kind.named(namespace, &key.name) } else { key.clone() },
                )
                .collect()
            }
            Self::Resolved(_) => Vec::new(),
            Self::Chart(own) => vec![release(own)],
            Self::Helmfile(releases, _) => releases.iter().map(release).collect(),
            Self::Compose(project) => vec![project.id()],
        }
    }
}

impl Drivers {
    /// As with helmfile, a release waits only for those that it needs.
    pub(crate) fn graph_of_helmfile(&self, releases: Vec<Release>) -> Result<Graph<'static>, Failure> {
        let step = |release: Release| Ok((release.name.clone(), self.work_of_release(release)?));
        let steps = releases.into_iter().map(step).collect::<Result<_, Failure>>()?;
        Ok(Graph::side_by_side(Shape::Steps("release"), steps))
    }

    fn work_of_release(&self, release: Release) -> Result<Work<'static>, Failure> {
        let releases = &self.cluster()?.releases;
        Ok(if release.is_unwanted() {
            Work::Remove(vec![releases.unwanted(release)])
        } else {
            Work::Deploy(releases.unit(release))
        })
    }
}
