//! A release on one cluster.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use ashore_engine::Order;
use ashore_helm::{Entry, Release};
use ashore_manifest::{ChartSources, Manifest};
use ashore_report::{
    Event, Failure, Reporter,
    details::{ReleaseReport, ReleaseState},
};

use crate::store::{Store, Stored};
use ashore_deploy::{Destination, Resolved, context::Context, owner::Owner};

/// That of a release, where the report or the record has it as an object.
pub(crate) const API_VERSION: &str = "helm";

pub(crate) struct ReleaseTarget {
    pub release: Release,
    /// With the release's namespace for a home, no app, and what a helmfile says of the release.
    pub destination: Rc<Destination>,
    /// Whether the run is about this release and nothing else.
    pub is_whole_run: bool,
    /// Whether `--app` with its name would mean an app.
    is_shadowed: bool,
}

impl ReleaseTarget {
    pub fn new(run: &Destination, release: Release, is_whole_run: bool) -> Self {
        let release = release.placed(&run.home).bound_for(&run.session.cluster);
        let mut destination = Destination { home: release.namespace.clone(), app: None, ..run.clone() };
        destination.options.stack.clone_from(&run.app);
        if let Some(Entry { settings, .. }) = release.entry() {
            destination.options.create_namespace |= settings.creates_namespace;
            destination.options.adopt |= settings.adopts;
            destination.options.force_conflicts |= settings.forces_conflicts;
            let options = &mut destination.options.release;
            options.skips_hooks |= settings.skips_hooks;
            options.skips_definitions |= settings.skips_definitions;
            options.history_max = options.history_max.or(settings.history_max);
            options.description = options.description.take().or_else(|| settings.description.clone());
        }
        if let Some(chart) = release.chart() {
            destination.options.release.skips_hooks |= chart.skips_hooks;
            destination.options.release.skips_definitions |= chart.skips_definitions;
        }
        let is_shadowed =
            run.app.as_ref().is_some_and(|app| (&app.name, &app.namespace) == (&release.name, &release.namespace));
        Self { release, destination: destination.into(), is_whole_run, is_shadowed }
    }

    pub fn context<'a>(&self, engine: &'a ashore_engine::Context<'a>) -> Context<'a> {
        self.destination.context(engine)
    }

    pub fn store(&self) -> Result<Store<'_>, Failure> {
        Store::new(&self.destination.session.cluster, &self.release)
    }

    /// Its place in its helmfile.
    pub fn order(&self) -> Option<Order> {
        let entry = self.release.entry()?;
        Some(Order { id: entry.selector.clone(), follows: entry.follows.clone()? })
    }

    /// Gives it the next place among the releases of the report.
    pub fn take_place_in_report(&self) {
        let Release { namespace, name, .. } = &self.release;
        self.destination
            .session
            .reporter
            .detail(|details| details.release_order.push((namespace.clone(), name.clone())));
    }

    pub fn owner(&self) -> Owner {
        Owner::Release(self.release.key())
    }

    /// That of its hooks, and of the files in `crds/`.
    pub fn chart_owner(&self) -> Owner {
        Owner::Chart(self.release.key())
    }

    /// The objects in what Helm once rendered, as far as they can be read.
    pub fn read(&self, text: String, sources: &Arc<ChartSources>) -> Vec<Manifest> {
        self.release.read(text, sources, &self.destination.session.reporter).0.objects
    }

    /// Helm takes an object twice, and the later one stands.
    pub async fn resolve(&self, mut manifests: Vec<Manifest>) -> Result<Resolved, Failure> {
        let namespace = &self.release.namespace;
        let place = |manifest: &Manifest| {
            let own = Some(&manifest.key.namespace).filter(|own| !own.is_empty());
            manifest.key.kind.named(own.unwrap_or(namespace), &manifest.key.name)
        };
        let last: BTreeMap<_, _> = manifests.iter().map(place).zip(0..).collect();
        let mut positions = 0..;
        manifests.retain(|manifest| last.get(&place(manifest)).copied() == positions.next());
        Resolved::new(&self.destination.session.cluster, namespace, manifests).await
    }

    pub fn absence(&self) -> String {
        format!("there is no {} in namespace {}", self.release, self.release.namespace)
    }

    /// How to give a command for this release alone.
    pub fn hint(&self, ashore: &str, helm: &str, revision: Option<u64>) -> String {
        let (Release { name, namespace, .. }, session) = (&self.release, &self.destination.session);
        let revision = revision.map(|number| format!(" {number}")).unwrap_or_default();
        if self.is_shadowed {
            let context = ashore_report::text::shell_word(session.cluster.context());
            return format!("helm {helm} {name}{revision} --namespace={namespace} --kube-context={context}");
        }
        format!("ashore {ashore}{revision} --app {name}{}", session.flags(namespace))
    }

    pub fn report(&self, reporter: &Reporter, last: Option<&Stored>) {
        self.report_with(reporter, last, |report| report);
    }

    /// Each release is an item of `releases`. One that is the whole run also has its fields at the top.
    pub fn report_with(
        &self,
        reporter: &Reporter,
        last: Option<&Stored>,
        add: impl FnOnce(ReleaseReport) -> ReleaseReport,
    ) {
        let status = last.map_or("absent".into(), |last| last.status().to_string());
        let state =
            ReleaseState { release: self.release.name.clone(), namespace: self.release.namespace.clone(), status };
        if let Some(last) = last.filter(|_| self.is_whole_run) {
            reporter.emit(Event::Revision(last.number()));
        }
        reporter.detail(|details| {
            details.lone_release = self.is_whole_run.then(|| state.clone());
            details.set_release(add(ReleaseReport {
                state,
                revision: last.map(Stored::number),
                chart: last.and_then(|last| last.revision.chart()),
                command: None,
                notes: None,
                is_settled: last.is_none_or(|last| last.status().is_good() || !last.status().is_installed()),
            }));
        });
    }
}
