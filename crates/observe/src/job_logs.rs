use std::{collections::HashMap, sync::Arc, time::Duration};

use ashore_health::{Target, View};
use ashore_report::{Event, ObjectKey, Reporter};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc::{Receiver, channel},
    task::JoinSet,
    time::timeout,
};

use crate::{
    Session,
    logs::{BATCH, Follower, Origin, Said},
};

const LAST_LINES: Duration = Duration::from_secs(3);

/// The name of the Job that each pod belongs to.
type Names = Arc<Mutex<HashMap<ObjectKey, String>>>;

/// Follows every run of every container of some Jobs, or pods. The deploy's own timeout ends the streams.
pub(crate) struct JobLogs {
    jobs: Vec<Target>,
    names: Names,
    follower: Option<Follower>,
    printer: JoinSet<()>,
}

impl JobLogs {
    pub fn new(session: &Session, jobs: Vec<Target>) -> Self {
        let ((to, lines), names, mut printer) = (channel(BATCH), Names::default(), JoinSet::new());
        printer.spawn(print(session.reporter.clone(), names.clone(), lines));
        Self { jobs, names, follower: Some(Follower::new(session, None, to)), printer }
    }

    pub fn follow_new(&mut self, view: &View) {
        let (mut names, mut all) = (self.names.lock(), Vec::new());
        for job in &self.jobs {
            let uid = job.written.as_ref().map_or("", |written| &written.uid);
            let pods = match job.key.is("", "Pod") {
                true => view.pod(&job.key).found().filter(|pod| pod.metadata.uid == uid).into_iter().collect(),
                false => view.pods_of(&job.key, uid).unwrap_or_default(),
            };
            for pod in pods.into_iter().filter(|pod| view.knows_secrets_of(pod)) {
                names.entry(pod.key()).or_insert_with(|| job.key.name.clone());
                all.extend(pod.statuses().map(|status| (pod, status)));
            }
        }
        if let Some(follower) = &mut self.follower {
            follower.follow(view, all.into_iter());
        }
    }

    /// Gives the streams a moment to deliver their last lines.
    pub async fn finish(&mut self) {
        let _streams = self.follower.take().map(Follower::wind_down);
        let _ = timeout(LAST_LINES, std::mem::take(&mut self.printer).join_all()).await;
    }
}

async fn print(reporter: Reporter, names: Names, mut lines: Receiver<Said>) {
    let named =
        |Origin { pod, container, .. }: &Origin| format!("{}/{container}", names.lock().get(pod).unwrap_or(&pod.name));
    while let Some(said) = lines.recv().await {
        match said {
            Ok(line) => reporter.emit(Event::Output { origin: named(&line.origin), line: line.text.trim_end().into() }),
            Err((origin, error)) => {
                reporter.note(format!("the log of {} could not be followed: {error}", named(&origin)))
            }
        }
    }
}
