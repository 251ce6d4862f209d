//! How an app differs from its record: what a rollback to its current revision would change, and what people have added.

use std::collections::BTreeSet;

use ashore_engine::RollbackRequest;
use ashore_observe::Session;
use ashore_report::{
    Action, Code, Event, Failure, FieldChange, ObjectReport, Reporter,
    details::{AppDrift, Outcome},
};
use futures::{StreamExt, stream};

use crate::{Deployment, Setting, Subject, records::all_apps};

const APPS_AT_ONCE: usize = 16;

pub(crate) struct Drift {
    app: AppDrift,
    /// Each change leads from the record to the cluster.
    objects: Vec<ObjectReport>,
    notes: Vec<String>,
}

impl Drift {
    /// Nothing is reported yet.
    pub async fn find(
        subject: Subject,
        setting: &Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<Self, Failure> {
        let reporter = setting.reporter.of_target("drift");
        reporter.set_quiet(true);
        let mut own = Setting { reporter: reporter.clone(), ..setting.clone() };
        (own.cluster.finds_drift, own.cluster.force_conflicts, own.cluster.release.skips_hooks) = (true, true, true);
        let connect = async |context| Ok(connect(context).await?.for_another(&reporter, &setting.stop));
        let deployment = Deployment::open(subject, own, connect).await?;
        let revision = deployment.engine.revision(None).await?.revision;
        let request = RollbackRequest { revision: Some(revision), is_preview: true, ..RollbackRequest::default() };
        let planned = deployment.engine.rollback(&request).await;
        let report = reporter.report(true);
        let lost = planned.as_ref().err().and_then(lost_release);
        // A field that cannot be changed back is refused, and has drifted all the same.
        let is_drift = lost.is_some() || report.objects.iter().any(|object| object.action == Some(Action::Failed));
        if let (Err(failure), false) = (planned, is_drift) {
            return Err(deployment.engine.incomplete_deploy().await?.map_or(failure, Failure::from));
        }
        let unread = report.objects.iter().filter(|own| own.action == Some(Action::Skipped) && own.unchecked.is_some());
        let notes =
            unread.map(|object| format!("{} was not compared: this account may not read it", object.key())).collect();
        let objects: Vec<_> = report.objects.into_iter().filter_map(as_drift).chain(lost).collect();
        let app = AppDrift {
            app: report.app.unwrap_or_default(),
            namespace: deployment.drivers.destination().map(|own| own.home.clone()).unwrap_or_default(),
            revision,
            objects: objects.iter().map(|object| object.key().to_string()).collect(),
        };
        Ok(Self { app, objects, notes })
    }

    pub fn into_names(self) -> Vec<String> {
        self.app.objects
    }

    pub fn report(self, reporter: &Reporter) {
        self.objects.into_iter().for_each(|object| reporter.emit(Event::Acted(object)));
        self.notes.into_iter().for_each(|note| reporter.note(note));
        reporter.detail(|details| details.drift.get_or_insert_default().push(self.app));
    }
}

/// A release that has been uninstalled, or whose history no longer has the app's revision.
fn lost_release(failure: &Failure) -> Option<ObjectReport> {
    let finding = failure.findings.iter().find(|finding| finding.code == Code::NotFound)?;
    Some(ObjectReport {
        action: Some(Action::Deleted),
        message: Some(format!("{}, so the rest of the app was not compared", finding.cause)),
        ..ObjectReport::new(finding.object.as_ref().filter(|key| key.is("", "HelmRelease"))?, "helm")
    })
}

/// From what a plan would do to put the object back, to what has been done to it.
fn as_drift(planned: ObjectReport) -> Option<ObjectReport> {
    let backwards = |change: &FieldChange| FieldChange {
        before: change.after.clone(),
        after: change.before.clone(),
        ..change.clone()
    };
    let (action, changes) = match planned.action.filter(|_| planned.hook.is_none())? {
        Action::Created => (Action::Deleted, Vec::new()),
        // Only who owns its fields would change.
        Action::Updated if planned.changes.is_empty() && planned.rollout.is_none() => return None,
        Action::Updated | Action::Replaced | Action::Failed => {
            (Action::Updated, planned.changes.iter().map(backwards).collect())
        }
        _ => return None,
    };
    let message =
        planned.rollout.as_ref().filter(|_| changes.is_empty()).map(|rollout| rollout.strategy_reason.clone());
    Some(ObjectReport {
        action: Some(action),
        changes,
        message,
        ..ObjectReport::new(&planned.key(), &planned.api_version)
    })
}

/// Reports how one app has drifted.
pub async fn report_drift(
    subject: Subject,
    setting: &Setting,
    connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
) -> Result<(), Failure> {
    Drift::find(subject, setting, connect).await.map(|drift| drift.report(&setting.reporter))
}

/// The same for each app and release in `namespace`, or in all. One that cannot be compared hides no other.
pub async fn report_drift_of_all(session: &Session, namespace: &str, setting: &Setting) -> Result<(), Failure> {
    let mut apps = setting.stop.or(all_apps(session, namespace)).await?;
    apps.retain(|app| app.last.as_ref().is_some_and(|last| last.outcome != Outcome::Uninstalled));
    let apps: BTreeSet<_> = apps.into_iter().map(|app| (app.namespace, app.name)).collect();
    let find = async |(namespace, name): (String, String)| {
        let own = Setting { app: Some(name.clone()), namespace: Some(namespace.clone()), ..setting.clone() };
        Drift::find(Subject::App, &own, async |_| Ok(session.clone())).await.map_err(|mut failure| {
            for finding in &mut failure.findings {
                finding.cause = format!("app {name} in namespace {namespace} was not compared: {}", finding.cause);
            }
            failure
        })
    };
    let found: Vec<_> = stream::iter(apps).map(find).buffered(APPS_AT_ONCE).collect().await;
    setting.stop.check()?;
    setting.reporter.detail(|details| details.drift = Some(Vec::new()));
    let mut errors = Vec::new();
    for drift in found {
        match drift {
            Ok(drift) => drift.report(&setting.reporter),
            Err(failure) => errors.extend(failure.findings),
        }
    }
    Failure::unless_empty(errors)
}
