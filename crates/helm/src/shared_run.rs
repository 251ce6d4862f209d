//! One run of helmfile for several releases, since starting it costs more than a render does.

use std::{collections::HashMap, sync::Arc};

use ashore_cluster::Cluster;
use ashore_report::{Failure, Reporter};
use ashore_system::write_private;
use tokio::sync::Mutex;

use crate::{
    Entry, Paused, Values,
    entry::HelmfileChart,
    helmfile_files::{HelmfileFiles, SharedFiles},
    scratch,
    shim::Task,
};

/// Releases of one file and one context that have no hooks, no patches and no `needs`.
/// So what helmfile makes of them does not depend on when it is asked.
pub struct SharedRun {
    /// Each with its name.
    members: Vec<(String, Entry)>,
    state: Mutex<State>,
}

enum State {
    /// By selector, the charts that have not been taken yet.
    Ready(HashMap<String, HelmfileChart>),
    /// Each release has a run of its own, which tells whose fault it is.
    Failed,
}

impl SharedRun {
    pub(crate) fn new(members: Vec<(String, Entry)>) -> Self {
        Self { members, state: Mutex::new(State::Ready(HashMap::new())) }
    }

    /// A release that asks a second time, as in a stack after its check, has helmfile run again.
    pub(crate) async fn take(&self, entry: &Entry, reporter: &Reporter) -> Option<HelmfileChart> {
        let mut state = self.state.lock().await;
        if matches!(&*state, State::Ready(charts) if !charts.contains_key(&entry.selector)) {
            *state = self.run(entry, reporter).await.ok().flatten().map_or(State::Failed, State::Ready);
        }
        match &mut *state {
            State::Ready(charts) => charts.remove(&entry.selector),
            State::Failed => None,
        }
    }

    async fn run(&self, first: &Entry, reporter: &Reporter) -> Result<Option<HashMap<String, HelmfileChart>>, Failure> {
        let selectors = self.members.iter().flat_map(|(_, member)| member.selectors()).collect();
        let connection = first.cluster.as_ref().map(Cluster::connection);
        let mut helmfile =
            first.start(selectors, &["template", "--skip-needs", "--include-crds"], "", connection).await?;
        let (folder, mut charts) = (scratch::folder()?, HashMap::new());
        while let Some(waiting) = helmfile.next().await? {
            let call = &waiting.call;
            let is_meant = |(name, member): &&(String, Entry)| {
                call.task() == Some(Task::Release) && call.is_for(name, &member.settings)
            };
            if let Some((_, member)) = self.members.iter().find(is_meant) {
                let (mut chart, offline_flags) = member.chart_of(call, &helmfile, reporter);
                for (position, values) in chart.values.iter_mut().enumerate() {
                    if let Values::Generated { path, .. } = values {
                        let Ok(bytes) = std::fs::read(&path) else { return Ok(None) };
                        *path = folder.path().join(format!("values-{}-{position}.yaml", charts.len()));
                        write_private(path, &bytes)?;
                    }
                }
                charts.insert(member.selector.clone(), (chart, offline_flags));
            }
            if charts.len() < self.members.len() {
                helmfile.pass(waiting).await;
                continue;
            }
            let files = Arc::new(SharedFiles { _helmfile: Paused { waiting, helmfile }, _values: folder });
            let with_files = |(selector, (chart, offline_flags))| {
                let files = HelmfileFiles::Shared { _files: files.clone() };
                (selector, HelmfileChart { chart, offline_flags, files, patch_inputs: None })
            };
            return Ok(Some(charts.into_iter().map(with_files).collect()));
        }
        Ok(None)
    }
}
