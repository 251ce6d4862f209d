//! `status --drift`.

use ashore_report::{Exit, Failure};
use ashore_stack::{Subject, report_drift, report_drift_of_all};

use super::{Done, Invocation};
use crate::{
    args::{AppName, Targets},
    output::Shown,
};

impl Invocation<'_> {
    /// With no `subject`, of every app in the namespace.
    pub async fn drift(&self, subject: Option<Subject>, targets: &Targets, app: &AppName) -> Result<Done, Failure> {
        let setting = self.setting(app);
        match subject {
            Some(Subject::Fleet(stacks)) => self.fleet(*stacks, setting).await?.report_drift().await?,
            Some(subject) => report_drift(subject, &setting, async |context| self.connect_to(context).await).await?,
            None if targets.words.is_empty() => {
                let session = self.connect().await?;
                report_drift_of_all(&session, &self.scope(&session, targets.all_namespaces), &setting).await?;
            }
            None => {
                let fix =
                    "name an app with --app, a stack or a Compose file; or nothing, for every app of the namespace";
                return Err(Failure::usage("--drift compares whole apps with their records", fix));
            }
        }
        let exit = if self.reporter.report(true).changed { Exit::Changes } else { Exit::Done };
        Ok(Done { exit, shown: Shown::Report })
    }
}
