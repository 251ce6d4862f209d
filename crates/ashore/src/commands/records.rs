//! The commands that read records.

use ashore_report::Failure;
use ashore_stack::Subject;

use super::{Done, Invocation};
use crate::{
    args::{Diff, History},
    output::Shown,
};

impl Invocation<'_> {
    pub async fn history(&self, History { words, app, stack }: &History) -> Result<Done, Failure> {
        let (subject, revisions) = self.recorded(words, 1, app, stack).await?;
        match subject {
            Subject::Fleet(stacks) if !revisions.is_empty() => return Err(stacks.needs_a_target("a revision's number")),
            Subject::Fleet(stacks) => self.fleet(*stacks, self.setting(app)).await?.history().await?,
            subject => self.open(subject, self.setting(app)).await?.engine.history(revisions.first().copied()).await?,
        }
        Ok(Shown::Report.into())
    }

    pub async fn diff(&self, arguments: &Diff) -> Result<Done, Failure> {
        let Diff { words, app, stack, from, to, .. } = arguments;
        if let Some((from, to)) = from.as_ref().zip(to.as_ref()) {
            return self.diff_environments(from, to, arguments).await;
        }
        let (subject, revisions) = self.recorded(words, 2, app, stack).await?;
        let deployment = self.open(subject, self.setting(app)).await?;
        deployment
            .engine
            .diff(revisions.first().copied(), revisions.get(1).copied())
            .await
            .map(|()| Shown::Report.into())
    }

    pub async fn apps(&self, all_namespaces: bool) -> Result<Done, Failure> {
        let session = self.connect().await?;
        session.stop.or(ashore_stack::apps(&session, &self.scope(&session, all_namespaces))).await?;
        Ok(Shown::Report.into())
    }
}
