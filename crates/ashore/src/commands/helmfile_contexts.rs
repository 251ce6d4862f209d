//! A helmfile whose releases are in several contexts. Each run of releases that share one is a deployment of its own.

use ashore_report::{Failure, Reporter, TargetReport, TargetState};
use ashore_stack::{Deployment, Setting, Source, Subject};

use super::Invocation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Deploy,
    /// From the last release to the first.
    Delete,
}

/// One context, which may have several runs of releases.
struct Visited {
    name: String,
    reporter: Reporter,
    outcome: TargetState,
}

impl Invocation<'_> {
    /// Does `work` on the subject: once, unless it is such a helmfile. The first failure ends it.
    pub async fn in_each_context(
        &self,
        subject: Subject,
        setting: Setting,
        pass: Pass,
        work: impl AsyncFn(Deployment) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Some(mut runs) = (if let Subject::Source(source) = &subject { source.split_by_context() } else { None })
        else {
            let connect = async |context| self.connect_to(context).await;
            return match pass {
                Pass::Deploy => work(Deployment::to_deploy(subject, setting, connect).await?).await,
                Pass::Delete => work(Deployment::open(subject, setting, connect).await?).await,
            };
        };
        if pass == Pass::Delete {
            runs.reverse();
        }
        // All are opened first, so that a context which the kubeconfig lacks changes nothing.
        let (mut visited, mut deployments) = (Vec::<Visited>::new(), Vec::new());
        for (context, releases) in runs {
            let name = context.clone().or(setting.context.clone()).unwrap_or_else(|| "the current context".into());
            let position = visited.iter().position(|own| own.name == name).unwrap_or_else(|| {
                visited.push(Visited {
                    reporter: self.reporter.of_target(&name),
                    name,
                    outcome: TargetState::Unreached,
                });
                visited.len() - 1
            });
            let own = Setting { reporter: visited[position].reporter.clone(), ..setting.clone() };
            let connect = async |context| Ok(self.connect_to(context).await?.for_another(&own.reporter, &own.stop));
            let subject = Subject::Source(Source::Helmfile(releases, context));
            deployments.push((position, Deployment::open(subject, own.clone(), connect).await?));
        }
        let mut result = Ok(());
        for (position, deployment) in deployments {
            let own = &mut visited[position];
            own.outcome = TargetState::Done;
            if let Err(Failure { exit, findings }) = work(deployment).await {
                own.reporter.found(findings);
                own.outcome = TargetState::after(exit);
                result = Err(Failure { exit, findings: Vec::new() });
                break;
            }
        }
        for Visited { name, reporter, outcome } in visited {
            self.reporter.add_target(TargetReport::alone(name, outcome, reporter.report(true)));
        }
        result
    }
}
