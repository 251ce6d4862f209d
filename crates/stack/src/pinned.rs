//! What the stack of one target keeps from the fleet's check until its turn.

use std::{cell::RefCell, collections::HashMap, path::PathBuf, rc::Rc};

use ashore_helm::{Helmfile, Pins, Release};
use ashore_report::{Failure, Reporter};

use crate::fleet::compose_inputs::ComposeInputs;

/// In order, and the context that their helmfile names.
type Releases = (Vec<Release>, Option<String>);
/// A path, an environment and selectors.
type HelmfileKey = (PathBuf, Option<String>, Vec<String>);

pub(crate) struct Pinned {
    pub charts: Pins,
    pub compose: Rc<ComposeInputs>,
    helmfiles: RefCell<HashMap<HelmfileKey, Releases>>,
}

impl Pinned {
    pub fn new(of_the_fleet: &Pins, compose: Rc<ComposeInputs>) -> Self {
        Self { charts: of_the_fleet.for_another_target(), compose, helmfiles: RefCell::default() }
    }

    /// Those that the helmfile had when it was first read.
    pub async fn releases(
        &self,
        helmfile: Helmfile,
        environment: Option<&str>,
        reporter: &Reporter,
    ) -> Result<Releases, Failure> {
        let key = (helmfile.path.clone(), helmfile.environment.clone(), helmfile.selectors.clone());
        if let Some(known) = self.helmfiles.borrow().get(&key) {
            return Ok(known.clone());
        }
        let (mut releases, context) = helmfile.releases(environment, reporter).await?;
        for release in &mut releases {
            release.pins = Some(self.charts.clone());
        }
        Ok(self.helmfiles.borrow_mut().entry(key).or_insert((releases, context)).clone())
    }
}
