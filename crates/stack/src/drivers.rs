use std::rc::Rc;

use ashore_compose::{Host, Projects};
use ashore_deploy::{Destination, Objects};
use ashore_engine::{Context, Driver};
use ashore_observe::Session;
use ashore_release::Releases;
use ashore_report::Failure;

/// One of each kind.
pub(crate) struct Drivers {
    /// Absent where nothing needs a cluster.
    cluster: Option<OnCluster>,
    pub host: Rc<Host>,
    pub projects: Rc<Projects>,
}

pub(crate) struct OnCluster {
    pub destination: Destination,
    pub objects: Rc<Objects>,
    pub releases: Rc<Releases>,
}

impl Drivers {
    /// With `is_one_release`, that release has its fields at the top of the report.
    pub fn new(
        destination: Option<Destination>,
        is_one_release: bool,
        host: Rc<Host>,
        compose: ashore_compose::Options,
    ) -> Self {
        let cluster = destination.map(|destination| {
            let objects = Rc::new(Objects::new(destination.clone()));
            OnCluster { destination, releases: Releases::new(&objects, is_one_release).into(), objects }
        });
        Self { cluster, projects: Projects::new(host.clone(), compose).into(), host }
    }

    pub fn all(&self) -> Vec<Rc<dyn Driver>> {
        let on_cluster = self
            .cluster
            .iter()
            .flat_map(|cluster| [cluster.objects.clone() as Rc<dyn Driver>, cluster.releases.clone()]);
        on_cluster.chain([self.projects.clone() as Rc<dyn Driver>]).collect()
    }

    pub fn destination(&self) -> Option<&Destination> {
        self.cluster.as_ref().map(|cluster| &cluster.destination)
    }

    pub fn cluster(&self) -> Result<&OnCluster, Failure> {
        self.cluster
            .as_ref()
            .ok_or_else(|| Failure::usage("this needs a cluster, and the run has none", "check the source"))
    }

    /// A plan cannot see what this step writes, so later steps may count on it for a CRD.
    pub(crate) fn note_unplanned_step(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.objects.earlier.push_unplanned();
        }
    }

    /// The cluster, as one step sees it.
    pub fn session(&self, context: &Context<'_>) -> Result<Session, Failure> {
        Ok(Session { reporter: context.reporter.clone(), ..self.cluster()?.destination.session.clone() })
    }
}
