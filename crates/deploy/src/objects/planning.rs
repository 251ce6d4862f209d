//! From resolved objects to a plan in which every step that can be decided now is.

use std::rc::Rc;

use ashore_health::invalid_images;
use ashore_observe::{namespace, wait_until_gone};
use ashore_report::{Action, Code, Failure, Finding, Stage};

use crate::{
    Resolved,
    context::Context,
    order,
    plan::{Live, Plan, Step, StepState, read_live},
};

impl Context<'_> {
    /// Orders the objects. The findings are those that need no dry run.
    pub async fn draft(&self, mut resolved: Resolved, earlier: &[Rc<Plan>]) -> Result<(Plan, Vec<Finding>), Failure> {
        let mut errors = resolved.unknown_kinds(&self.session.cluster).await;
        if self.engine.is_rollback() {
            order::forget_absent(&mut resolved.objects);
        }
        let places = order::places(&resolved.objects)?;
        let mut plan = Plan::of(
            resolved.objects.into_iter().zip(places).map(|(object, place)| Step::new(object, place)).collect(),
        );
        plan.promised = earlier.iter().flat_map(|plan| plan.new_namespaces()).cloned().collect();
        let due = earlier.iter().flat_map(|earlier| &earlier.steps).filter(|step| step.is_to_be_written());
        plan.unwritten = due.map(|step| step.key().clone()).collect();
        if !self.options.policy.tolerate.contains(&Code::ImageNameInvalid) && !self.engine.is_rollback() {
            let written = plan.steps.iter().filter(|step| !step.object.directives.write.is_never());
            let running = written.filter(|step| ashore_health::pods_wanted(step.key(), step.object.body()) > 0);
            let invalid = running.flat_map(|step| invalid_images(step.key(), step.object.body()));
            errors.extend(invalid.map(|finding| plan.locate(finding)));
        }
        Ok((plan, errors))
    }

    /// Reads the cluster and the record, by which the steps are then decided.
    pub(super) async fn read_state(&self, plan: &mut Plan) -> Result<(), Failure> {
        self.session.reporter.stage(Stage::Checking);
        while !self.read(plan).await? {}
        Ok(())
    }

    /// False if it had to wait for something, so that what it read is out of date.
    async fn read(&self, plan: &mut Plan) -> Result<bool, Failure> {
        let Self { session, options, home, .. } = self;
        let is_declared = plan.steps.iter().any(|step| step.key().is("", "Namespace") && step.key().name == *home);
        let may_create = options.create_namespace && !is_declared && !plan.promised.contains(home);
        let is_absent = async { if may_create { namespace::is_absent(session, home).await } else { Ok(false) } };
        plan.steps.iter_mut().for_each(Step::reopen);
        let ((), (), is_absent) =
            tokio::try_join!(read_live(&session.cluster, &mut plan.steps), self.engine.read_record(), is_absent)?;

        for step in &mut plan.steps {
            let own = plan.recorded.as_ref().map(|entries| entries.get(step.key()).cloned());
            step.recorded = own.unwrap_or_else(|| self.engine.recorded(step.key()));
        }
        let secrets = plan.steps.iter().filter(|step| step.key().is("", "Secret")).filter_map(Step::live);
        secrets.for_each(|secret| session.reporter.register_secrets_of(&secret));
        plan.new_namespace = is_absent.then(|| home.clone());
        self.wait_for_deletions(plan).await
    }

    /// An object that is being deleted would take the write with it. True if there is none to wait for.
    async fn wait_for_deletions(&self, plan: &mut Plan) -> Result<bool, Failure> {
        let terminating = |step: &Step| {
            step.live.terminating(&step.object.resource).filter(|_| !step.object.directives.write.is_never())
        };
        let uids: Vec<_> = plan.steps.iter().map(terminating).collect();
        if self.engine.is_preview {
            for (step, _) in plan.steps.iter_mut().zip(&uids).filter(|(_, uid)| uid.is_some()) {
                (step.live, step.state) = (Live::Absent, StepState::Due(Action::Created));
                step.unchecked = Some("the old one is still being deleted".into());
            }
            return Ok(true);
        }
        let going = plan
            .steps
            .iter()
            .zip(&uids)
            .filter_map(|(step, uid)| Some((&step.object.resource, step.key(), uid.as_deref()?)));
        let going: Vec<_> = going.collect();
        if let Some((_, first, _)) = going.first() {
            self.session.reporter.stage(format!("waiting for the old {first} to be deleted"));
        }
        Failure::unless_empty(wait_until_gone(&self.session, &going, self.options.policy.timeout).await?)?;
        Ok(going.is_empty())
    }
}
