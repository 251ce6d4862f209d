//! Watches what has been deployed, for as long as it bakes.

use std::time::Duration;

use ashore_cluster::Resource;
use ashore_health::{BakeJudge, Policy, Target, Verdict};
use ashore_report::Failure;
use ashore_serving::{Timing, Watch};
use jiff::Timestamp;

use crate::{Mode, Pods, Session, Subjects, Wait, causes::with_root_causes, serves};

/// Fails at the first harm to some workloads after a time: a restart, or a loss of readiness.
pub struct Bake(Wait<BakeJudge>);

impl Bake {
    pub fn new(session: &Session, policy: &Policy, since: Timestamp, targets: &[(Target, Resource)]) -> Self {
        Self::in_mode(session, BakeJudge::new(policy.clone(), since), targets, Mode::Follow)
    }

    fn in_mode(session: &Session, judge: BakeJudge, targets: &[(Target, Resource)], mode: Mode) -> Self {
        let mut wait = Wait::under(session, judge, mode);
        for (target, resource) in targets.iter().filter(|(target, _)| BakeJudge::covers(&target.key.kind)) {
            wait.add(target.clone(), resource);
        }
        Self(wait)
    }

    /// For as long as `work` takes.
    pub async fn during(&mut self, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        tokio::select! {
            harmed = self.0.run(&|finding| finding) => harmed,
            done = work => done,
        }
    }

    /// They must all be well now.
    pub async fn close(mut self, session: &Session) -> Result<(), Failure> {
        self.0.judge.close(session.cluster.now());
        self.0.run(&|finding| finding).await
    }
}

impl Subjects {
    fn named_members(&self) -> Vec<(Target, Resource)> {
        let members = if let Self::Members(members) = self { members.as_slice() } else { &[] };
        members.iter().filter_map(|(member, _)| Some((member.by_name()?, member.resource.clone()))).collect()
    }

    /// Watches an app's workloads and their requests from `since`, for `length` from now and until `meanwhile` is over.
    pub async fn bake(
        &self,
        session: &Session,
        policy: &Policy,
        since: Timestamp,
        length: Duration,
        meanwhile: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let (members, mut pods) = (self.named_members(), Pods::new(session));
        let serving = members.iter().filter(|(target, _)| serves(&target.key));
        for (target, resource) in serving.clone() {
            pods.add(target.clone(), resource);
        }
        let workloads = serving.map(|(target, _)| (target.key.clone(), target.api_version.clone()));
        let mut watch = Watch::baking(workloads, &policy.tolerate, since);
        let requests = async {
            let Err(failure) = watch.prove(&mut pods, &session.reporter, Timing::new(since, length)).await else {
                return Ok(());
            };
            Err(Failure { findings: with_root_causes(session, failure.findings).await, ..failure })
        };
        let meanwhile = async {
            meanwhile.await;
            Ok(())
        };
        let mut bake = Bake::new(session, policy, since, &members);
        bake.during(async { tokio::try_join!(requests, meanwhile).map(drop) }).await?;
        bake.close(session).await
    }

    /// Whether an app's workloads are well at one look, so that a deploy would have nothing to wait for.
    pub async fn are_at_rest(&self, session: &Session, policy: &Policy) -> Result<bool, Failure> {
        let now = session.cluster.now();
        let mut judge = BakeJudge::new(policy.clone(), now);
        judge.close(now);
        let Bake(mut wait) = Bake::in_mode(session, judge, &self.named_members(), Mode::Once);
        Ok(matches!(wait.verdict().await?, Some(Verdict::Passed { .. })))
    }
}
