//! Watches what has been deployed, for as long as it bakes.

use ashore_health::{BakeJudge, Policy, Verdict};
use ashore_report::Failure;
use jiff::Timestamp;

use crate::{Mode, Session, Subjects, Wait};

impl Subjects {
    fn bake_wait(&self, session: &Session, judge: BakeJudge, mode: Mode) -> Wait<BakeJudge> {
        let mut wait = Wait::under(session, judge, mode);
        let members = if let Self::Members(members) = self { members.as_slice() } else { &[] };
        for (member, _) in members.iter().filter(|(member, _)| BakeJudge::covers(&member.scope.kind)) {
            if let Some(target) = member.by_name() {
                wait.add(target, &member.resource);
            }
        }
        wait
    }

    /// Fails at the first harm to an app's workloads after `since`. Once `meanwhile` is over, they must all be well.
    pub async fn bake(
        &self,
        session: &Session,
        policy: &Policy,
        since: Timestamp,
        meanwhile: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let mut wait = self.bake_wait(session, BakeJudge::new(policy.clone(), since), Mode::Follow);
        tokio::select! {
            harmed = wait.run(&|finding| finding) => harmed?,
            () = meanwhile => {}
        }
        wait.judge.close(session.cluster.now());
        wait.run(&|finding| finding).await
    }

    /// Whether an app's workloads are well at one look, so that a deploy would have nothing to wait for.
    pub async fn are_at_rest(&self, session: &Session, policy: &Policy) -> Result<bool, Failure> {
        let now = session.cluster.now();
        let mut judge = BakeJudge::new(policy.clone(), now);
        judge.close(now);
        Ok(matches!(self.bake_wait(session, judge, Mode::Once).verdict().await?, Some(Verdict::Passed { .. })))
    }
}
