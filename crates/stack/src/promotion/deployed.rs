//! An environment as its record has it, for `promote` and `diff`.

use std::{path::Path, rc::Rc};

use ashore_engine::Engine;
use ashore_observe::{Inquiry, Inspection, Mode, Session};
use ashore_report::{Code, Failure, details::Versions, text};

use crate::{Choices, Deployment, Setting, Stack, Subject, examine};

const MOST_TROUBLES: usize = 10;

pub struct DeployedEnvironment {
    /// `ENV`, or `ENV/TARGET`.
    pub(super) name: String,
    pub(super) stack: Rc<Stack>,
    deployment: Deployment,
    /// The other targets, where it stands for its whole fleet.
    pub(super) siblings: Vec<Self>,
}

impl DeployedEnvironment {
    /// `name` is `ENV` or `ENV/TARGET`. A fleet stands for its first target, if all have the same commit and variables.
    pub async fn open(
        stack_file: &Path,
        name: &str,
        choices: Choices,
        setting: &Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<Self, Failure> {
        let (environment, target) =
            name.split_once('/').map_or((name, None), |(own, target)| (own, Some(target.into())));
        let choices = Choices { environment: Some(environment.into()), target, needs_only_the_record: true, ..choices };
        let open = async |stack: Rc<Stack>| {
            let own = Setting { context: stack.context.clone(), ..setting.clone() };
            let connect = async |context| Ok(connect(context).await?.for_another(&setting.reporter, &setting.stop));
            let deployment = Deployment::open(Subject::Stack(stack.clone()), own, connect).await?.by_record_alone();
            let name = [environment].into_iter().chain(stack.target.as_deref()).collect::<Vec<_>>().join("/");
            let number =
                deployment.engine.revision(None).await.map_err(|failure| not_deployed(failure, &name))?.revision;
            let (commit, inputs) = deployment.engine.source_of(number);
            Ok::<_, Failure>((
                Self { name, stack, deployment, siblings: Vec::new() },
                (commit, inputs.map(|own| (own.vars, own.images))),
            ))
        };
        let stacks = match Subject::of_stack(stack_file, choices, &setting.reporter).await? {
            Subject::Fleet(fleet) => fleet.stacks.into_iter().flatten().collect(),
            Subject::Stack(stack) => vec![stack],
            _ => Vec::new(),
        };
        let all = futures::future::try_join_all(stacks.into_iter().map(open)).await?;
        let names = text::list(all.iter().map(|(own, _)| &own.name));
        let agree = all.windows(2).all(|pair| pair[0].1 == pair[1].1);
        let mut all = all.into_iter().map(|(own, _)| own);
        all.next().filter(|_| agree).map(|first| Self { siblings: all.collect(), ..first }).ok_or_else(|| {
            let cause = format!("the targets of {environment} were deployed from different commits or variables");
            Failure::usage(cause, format!("name one of {names}"))
        })
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.deployment.engine
    }

    /// One that says where this environment is means nothing in another.
    pub(super) fn lets_travel(&self, variable: &str) -> bool {
        let names_it =
            |name: &String| variable.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        match &self.stack.promoted_names {
            Some(names) => names.iter().any(names_it),
            None => !self.stack.is_placed_by(variable),
        }
    }

    /// What is wrong with it now, a line for each.
    pub(super) async fn troubles(&mut self, may_be_unfinished: bool) -> Result<Vec<String>, Failure> {
        let (inventory, objects) = self.deployment.inventory().await?;
        let mut inspection =
            objects.map(|(session, subjects)| Inspection::new(session, subjects, Inquiry::Status, Mode::Once));
        if examine(inspection.as_mut(), Some(&inventory), false).await? {
            return Ok(Vec::new());
        }
        let report = inventory.engine().reporter.report(false);
        let unwell = report.objects.iter().filter(|object| object.health.is_bad());
        let unwell = unwell
            .map(|own| format!("{}: {}", own.key(), own.reason.clone().unwrap_or_else(|| own.health.to_string())));
        let errors = report.findings.iter().filter(|finding| finding.is_error());
        let errors = errors.filter(|finding| !(may_be_unfinished && finding.code == Code::DeployIncomplete));
        Ok(unwell.chain(errors.map(|finding| finding.cause.clone())).take(MOST_TROUBLES).collect())
    }

    /// Reports how this environment differs from `first`.
    pub async fn diff_from(&self, first: &Self) -> Result<(), Failure> {
        let (from, to) = tokio::try_join!(first.engine().revision(None), self.engine().revision(None))?;
        let rows = super::versions::rows([(first.engine(), &from), (self.engine(), &to)]);
        let versions = Versions { from: first.name.clone(), to: self.name.clone(), rows };
        self.engine().reporter.detail(|details| details.versions = Some(versions));
        self.engine().diff_from(first.engine()).await
    }
}

fn not_deployed(mut failure: Failure, name: &str) -> Failure {
    for finding in failure.findings.iter_mut().filter(|finding| finding.code == Code::NotFound) {
        finding.cause = format!("{name} is not deployed: {}", finding.cause);
        finding.fix = "deploy it first; if it is, check its context and its variables".into();
    }
    failure
}
