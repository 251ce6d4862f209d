//! What the record keeps of a service beside its settings: the files, the volumes and the label that its containers have.

use std::collections::BTreeMap;

use crate::{
    docker::container::Container,
    plan::{inheritance, planner::label_of, step::Step, strategy::Strategy},
    project::{
        copies::{EditedCopy, FileCopy},
        snapshot::Snapshot,
        state::ProjectState,
    },
};

pub(crate) struct Progress<'a> {
    pub step: &'a Step,
    /// Otherwise its containers are still those from before the run.
    pub is_deployed: bool,
    pub copies: Option<&'a BTreeMap<String, FileCopy>>,
    /// Those of the whole project.
    pub containers: &'a [Container],
}

impl Progress<'_> {
    pub fn record_files(&self, earlier: &Snapshot, snapshot: &mut Snapshot) {
        let name = &self.step.service.name;
        set(
            &mut snapshot.mounted,
            name,
            self.as_started_with(Some(&self.step.inputs.hashes), earlier.mounted.get(name)),
        );
        let mut copies = self.as_started_with(self.copies, earlier.copies.get(name));
        for (path, copy) in copies.iter_mut().flatten().filter(|_| self.step.strategy == Strategy::Unchanged) {
            copy.edited = self.edited_copy(path).filter(|edited| edited.volume != copy.volume);
        }
        set(&mut snapshot.copies, name, copies);
    }

    fn edited_copy(&self, path: &str) -> Option<EditedCopy> {
        let container_started = self.step.current.iter().find_map(Container::started)?;
        Some(EditedCopy { volume: self.copies?.get(path)?.volume.clone(), container_started })
    }

    pub fn record_state(&self, state: &mut ProjectState) {
        let (step, name) = (self.step, &self.step.service.name);
        let own = || self.containers.iter().filter(|container| container.label("service") == name);
        // One that is due to run counts as done no longer, however it ends.
        if self.is_deployed || step.strategy == Strategy::OneShot {
            set(&mut state.passed_over, name, Some(step.basis.clone()).filter(|_| step.is_passed_over));
        }
        if self.is_deployed {
            let labelled = own().next_back().filter(|_| step.service.is_hashed_only_by_up());
            set(&mut state.labelled, name, labelled.map(|container| label_of(&step.basis, container)));
        }
        // A service with no container keeps those that it had last.
        let volumes = inheritance::anonymous_volumes(own());
        if step.service.one_shot.is_none() && own().next().is_some() {
            set(&mut state.anonymous_volumes, name, Some(volumes).filter(|volumes| !volumes.is_empty()));
        } else if !step.inherited.is_empty() {
            state.anonymous_volumes.insert(name.clone(), step.inherited.clone());
        }
    }

    /// By the path of each file. A service that has not been started anew still has what its mounts held before.
    fn as_started_with<T: Clone>(
        &self,
        now: Option<&BTreeMap<String, T>>,
        before: Option<&BTreeMap<String, T>>,
    ) -> Option<BTreeMap<String, T>> {
        let mut files = if self.is_deployed { now } else { before }.cloned().unwrap_or_default();
        for path in self.step.inputs.stale.iter().filter(|_| self.step.strategy == Strategy::Unchanged) {
            set(&mut files, path, before.and_then(|before| before.get(path)).cloned());
        }
        Some(files).filter(|files| !files.is_empty())
    }
}

fn set<T>(map: &mut BTreeMap<String, T>, key: &str, value: Option<T>) {
    match value {
        Some(value) => map.insert(key.into(), value),
        None => map.remove(key),
    };
}
