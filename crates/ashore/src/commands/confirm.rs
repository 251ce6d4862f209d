//! `apply --confirm`: a saved plan that stays in memory, with a question between making it and carrying it out.

use ashore_engine::Prompt;
use ashore_report::{Code, Exit, Failure, Report, text};
use ashore_stack::{Deployment, PlanFile, Setting, Source, Subject};

use super::Invocation;

impl Invocation<'_> {
    pub fn confirmation_prompt(&self) -> Result<Prompt, Failure> {
        self.output.prompt_before_progress().ok_or_else(|| {
            let fix =
                "leave out --confirm; to review in CI, use ashore plan --out FILE and then ashore apply --plan FILE";
            let failure = Failure::new(Code::NotConfirmed, "--confirm asks at a terminal, and there is none", fix);
            Failure { exit: Exit::BadInput, ..failure }
        })
    }

    pub async fn apply_confirmed(
        &self,
        subject: Subject,
        setting: Setting,
        until: Option<&str>,
        prompt: Prompt,
    ) -> Result<(), Failure> {
        // A plan knows its server, and not that a helmfile has chosen the context.
        let context = match &subject {
            Subject::Source(Source::Helmfile(_, Some(context))) => Some(context.clone()),
            _ => setting.context.clone(),
        };
        // Progress would tell of the planned changes as if they were made.
        self.reporter.set_quiet(true);
        let planned = self.plan_in_memory(subject, setting.clone(), until).await;
        let mut report = self.reporter.report(planned.is_ok());
        self.reporter.forget_plan();
        self.reporter.set_quiet(false);
        let plan = match planned {
            Ok(plan) => plan,
            Err(failure) => {
                // The final report has the findings, so they are shown once.
                self.reporter.found(std::mem::take(&mut report.findings));
                if !report.objects.is_empty() || !report.targets.is_empty() {
                    self.output.show_plan(report);
                }
                return Err(failure);
            }
        };
        if !plan.deferred().is_empty() {
            let steps = text::list_at_most(usize::MAX, plan.deferred());
            report.notes.push(self.reporter.masked(&format!(
                "these steps are deferred, so they are not in this review; each is planned just before it runs: {steps}"
            )));
        }
        let question = (report.changed || plan.has_unplanned_writes()).then(|| question(&report, until));
        self.output.show_plan(report);
        if let Some(question) = question {
            let answer = async { Ok(tokio::task::spawn_blocking(move || prompt(&question)).await.unwrap_or(false)) };
            if !self.stop().or(answer).await? {
                return Err(Failure::new(
                    Code::NotConfirmed,
                    "you said no",
                    "nothing was changed; to deploy, run it again and answer y",
                ));
            }
        }
        // The plan has its own app and namespace, and has left out the targets that are skipped.
        let setting = Setting { app: None, namespace: None, context, ..setting };
        plan.apply(setting, &[], until, async |context| self.connect_to(context).await).await
    }

    async fn plan_in_memory(
        &self,
        subject: Subject,
        setting: Setting,
        until: Option<&str>,
    ) -> Result<PlanFile, Failure> {
        if let Subject::Fleet(stacks) = subject {
            let fleet = self.fleet(*stacks, setting).await?;
            fleet.check_flags(until)?;
            return fleet.plan_to_save().await;
        }
        Deployment::to_deploy(subject, setting, async |context| self.connect_to(context).await)
            .await?
            .plan_to_save()
            .await
    }
}

fn question(plan: &Report, until: Option<&str>) -> String {
    let place = match (until, &plan.context) {
        (Some(wave), _) => format!(" up to wave {wave}"),
        (None, Some(context)) => format!(" in context {context}"),
        (None, None) => String::new(),
    };
    format!("Apply this plan{place}?")
}
