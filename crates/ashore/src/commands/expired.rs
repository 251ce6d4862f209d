//! `delete --expired`.

use ashore_report::{Exit, Failure, TargetReport, TargetState, text};
use ashore_stack::{ExpiredPreview, Setting};
use futures::{StreamExt, stream};

use super::{Done, Invocation};
use crate::{args::AppName, output::Shown};

const AT_ONCE: usize = 8;

impl Invocation<'_> {
    /// Each preview has a report of its own, and one that fails holds up no other.
    pub async fn delete_expired(&self, app: &AppName, setting: Setting, is_preview: bool) -> Result<Done, Failure> {
        let expired = match app.docker {
            true => setting.stop.or(ExpiredPreview::on_docker(&setting)).await?,
            false => setting.stop.or(ExpiredPreview::on_cluster(&self.connect().await?, &setting)).await?,
        };
        if expired.is_empty() {
            self.reporter.note("no preview has expired");
        } else if !is_preview && !setting.engine.yes {
            let names = text::list_at_most(10, expired.iter().map(ExpiredPreview::name));
            let what = format!("delete {} with all data: {names}", text::count(expired.len(), "preview"));
            setting.engine.confirm(&setting.stop, &what, "--yes").await?;
        }
        let delete = async |preview: &ExpiredPreview| {
            let reporter = self.reporter.of_target(&preview.name());
            let deleted = preview.delete(Setting { reporter: reporter.clone(), ..setting.clone() }, is_preview).await;
            let Failure { exit, findings } =
                deleted.err().unwrap_or(Failure { exit: Exit::Done, findings: Vec::new() });
            reporter.found(findings);
            self.reporter.add_target(TargetReport::alone(
                preview.name(),
                TargetState::after(exit),
                reporter.report(true),
            ));
            exit
        };
        let exits: Vec<_> = stream::iter(&expired).map(delete).buffered(AT_ONCE).collect().await;
        Ok(Done {
            exit: exits.into_iter().find(|exit| *exit != Exit::Done).unwrap_or(Exit::Done),
            shown: Shown::Report,
        })
    }
}
