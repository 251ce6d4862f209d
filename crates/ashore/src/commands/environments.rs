//! `promote` and `diff`, from one environment of a stack to another.

use std::path::{Path, PathBuf};

use ashore_manifest::SourceKind;
use ashore_report::{Code, Exit, Failure};
use ashore_stack::{Choices, DeployedEnvironment, Exception, Promotion, Setting};

use super::{Done, Invocation, subject::nearest_stack};
use crate::{
    args::{Diff, Promote, Reason},
    output::Shown,
};

impl Invocation<'_> {
    pub async fn promote(&self, arguments: &Promote) -> Result<Done, Failure> {
        let Promote { from, to, from_context, number, allow, apply } = arguments;
        let (sources, app) = (&apply.sources, &apply.changes.app);
        if from == to && number.is_none() {
            return Err(Failure::usage(format!("--from and --to are both {to}"), "name two environments"));
        }
        let stack_file = only_stack(sources.list())?;
        self.check_stack_flags()?;
        let needs_an_answer = !apply.dry_run && !apply.changes.deleting.yes;
        let prompt =
            needs_an_answer.then(|| self.output.prompt_before_progress().ok_or_else(no_terminal)).transpose()?;
        let choices = self.choices(app, &sources.stack).await?;

        // What is read of the first environment is no part of this run's report.
        let reporter = self.reporter.of_target(from);
        reporter.set_quiet(true);
        let own = Choices { context: from_context.clone(), variables: choices.variables.clone(), ..Choices::default() };
        let mut first = self.deployed(&stack_file, from, own, Setting { reporter, ..self.setting(app) }).await?;
        let exceptions: Vec<_> = allow.iter().map(|reason| exception(*reason)).collect();
        let promotion = self.stop().or(Promotion::of(&mut first, *number, &exceptions, stack_file)).await?;

        let choices = Choices {
            environment: Some(to.clone()),
            only: sources.only.clone(),
            images: sources.image.clone(),
            ..choices
        };
        let subject = self.stop().or(promotion.subject(choices, self.reporter)).await?;
        let mut setting = self.apply_setting(apply);
        promotion.add_to(&mut setting);
        if apply.dry_run {
            return self.make_plan(subject, setting, false).await.map(|_| Shown::Report.into());
        }
        self.deploy(subject, setting, apply.until_wave.as_deref(), prompt).await
    }

    pub async fn diff_environments(&self, from: &str, to: &str, arguments: &Diff) -> Result<Done, Failure> {
        let Diff { words, app, stack, from_context, .. } = arguments;
        let stack_file = only_stack(words.iter().map(|word| SourceKind::of(word.as_ref())).collect())?;
        let choices = self.choices(app, stack).await?;
        let of_the_first = Choices { context: from_context.clone(), ..choices.clone() };
        let first = self.deployed(&stack_file, from, of_the_first, self.setting(app)).await?;
        let second = self.deployed(&stack_file, to, choices, self.setting(app)).await?;
        second.diff_from(&first).await.map(|()| Shown::Report.into())
    }

    async fn deployed(
        &self,
        stack_file: &Path,
        name: &str,
        choices: Choices,
        setting: Setting,
    ) -> Result<DeployedEnvironment, Failure> {
        let setting = Setting { namespace: None, ..setting };
        DeployedEnvironment::open(stack_file, name, choices, &setting, async |context| self.connect_to(context).await)
            .await
    }
}

fn only_stack(given: Vec<SourceKind>) -> Result<PathBuf, Failure> {
    match given.as_slice() {
        [] => nearest_stack(),
        [SourceKind::Stack(path)] => Ok(path.clone()),
        _ => Err(Failure::usage("--from and --to name the environments of a stack", "name one stack file, or none")),
    }
}

fn exception(reason: Reason) -> Exception {
    match reason {
        Reason::Failed => Exception::Failed,
        Reason::Unverified => Exception::Unverified,
        Reason::Uncommitted => Exception::Uncommitted,
    }
}

fn no_terminal() -> Failure {
    let fix = "pass --yes to deploy, or --dry-run to see the plan";
    let failure = Failure::new(Code::NotConfirmed, "promote asks before it deploys, and there is no terminal", fix);
    Failure { exit: Exit::BadInput, ..failure }
}
