//! Asks the registries about the images that a deploy brings, beside its dry run.

mod findings;
mod logins;
mod lookup;
mod nodes;
pub(crate) mod ran;
mod wanted;

use std::time::Duration;

use ashore_report::{Code, Event, Failure, Finding, Severity};
use lookup::{Asking, Heard, Thoroughness};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, timeout_at},
};
pub use wanted::Hooks;
use wanted::Wanted;

use crate::{Preflight, context::Context, plan::Plan};

/// The most that the registries get, all together.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a write is held up for a mere warning. A later answer is still reported.
const GLANCE: Duration = Duration::from_millis(400);
const CODES: [Code; 2] = [Code::ImageNotFound, Code::WrongPlatform];

/// The questions about the new images of one unit. They are dropped with it.
pub(crate) struct ImageCheck {
    wanted: Wanted,
    heard: watch::Receiver<Heard>,
    began: Instant,
    /// None for a registry that has had an earlier step wait in vain.
    glance: Duration,
    _asking: JoinSet<()>,
}

impl ImageCheck {
    /// `None` if there is nothing to ask. The plan's live objects have been read.
    pub fn begin(context: &Context<'_>, plan: &Plan, hooks: &Hooks) -> Option<Self> {
        let Context { session, options, engine, .. } = context;
        let is_awaited = engine.is_preview || !fatal(context).is_empty();
        let is_a_rehearsal = engine.is_preview && engine.is_reviewed;
        if engine.is_rollback() || is_a_rehearsal || (options.preflight == Preflight::Skip && !is_awaited) {
            return None;
        }
        let registries = options.registries.clone()?;
        let wanted = Some(Wanted::of(plan, hooks)).filter(|wanted| !wanted.uses.is_empty())?;
        let is_overdue = wanted.questions.iter().any(|question| registries.is_overdue(&question.image, GLANCE / 2));
        let glance = if is_overdue { Duration::ZERO } else { GLANCE };
        let thoroughness = if is_awaited { Thoroughness::Full } else { Thoroughness::Sparing };
        let own = plan.steps.iter().map(|step| (step.key().clone(), &step.object.manifest)).chain(hooks.keyed());
        let logins = logins::Logins::new(session, &wanted.questions, own);
        let (began, (tell, heard), mut task) = (Instant::now(), watch::channel(Heard::default()), JoinSet::new());
        let lookup = Asking { session: session.clone(), registries, logins, thoroughness, deadline: began + PATIENCE };
        task.spawn(lookup.run(wanted.questions.clone(), tell));
        Some(Self { wanted, heard, began, glance, _asking: task })
    }

    /// Whether the dry run has left anything that would pull one of the images.
    pub fn matters(&self, plan: &Plan) -> bool {
        self.wanted.uses.iter().any(|used| used.is_due(plan))
    }

    /// Each question has a deadline of its own.
    async fn wait(&self) {
        let mut heard = self.heard.clone();
        while heard.changed().await.is_ok() {}
    }

    fn findings(&self, plan: &Plan, hooks: &Hooks) -> Vec<(Finding, &str)> {
        let heard = self.heard.borrow();
        let find = |used: &wanted::Use| {
            let manifest = used.manifest(plan, hooks)?;
            let finding = findings::of(used, &self.wanted.questions[used.question], manifest, &heard)?;
            Some(manifest.locate(finding).on(&used.object).with_severity(Severity::Warning))
        };
        let due = self.wanted.uses.iter().filter(|used| used.is_due(plan));
        due.filter_map(|used| Some((find(used)?, used.written.as_str()))).collect()
    }

    fn note(&self, context: &Context<'_>) {
        let note = findings::note(&self.wanted.questions, &self.heard.borrow());
        if let Some(note) = note {
            context.session.reporter.note(note);
        }
    }

    /// The warnings of a preview.
    pub async fn plan_warnings(&self, context: &Context<'_>, plan: &Plan, hooks: &Hooks) -> Vec<Finding> {
        self.wait().await;
        self.note(context);
        self.findings(plan, hooks).into_iter().map(|(finding, _)| finding).collect()
    }

    /// Before the first write: returns what `--fail-on` names, and shows the rest as it is known by now.
    pub async fn refusals(&self, context: &Context<'_>, plan: &Plan, hooks: &Hooks) -> Vec<Finding> {
        let fatal = fatal(context);
        if fatal.is_empty() {
            let _ = timeout_at(self.began + self.glance, self.wait()).await;
        } else {
            self.wait().await;
        }
        let found = self.findings(plan, hooks).into_iter().map(|(finding, _)| finding);
        let (refusals, warnings): (Vec<_>, _) = found.partition(|finding| fatal.contains(&finding.code));
        for warning in warnings {
            context.session.reporter.emit(Event::Suspected(warning));
        }
        refusals.into_iter().map(|finding| finding.with_severity(Severity::Error)).collect()
    }

    /// Puts the warnings in the report, but for those that the failure tells already: a node's own word is better.
    pub fn conclude(self, context: &Context<'_>, plan: &Plan, hooks: &Hooks, failure: Option<&Failure>) {
        let errors = failure.map_or(&[][..], |failure| &failure.findings);
        let is_news = |(finding, image): &(Finding, &str)| {
            !errors.iter().any(|error| error.code == finding.code && error.cause.split(' ').any(|word| word == *image))
        };
        self.note(context);
        let news = self.findings(plan, hooks).into_iter().filter(is_news);
        context.session.reporter.found(news.map(|(finding, _)| finding));
    }
}

/// The codes that are to stop a deploy before it writes.
fn fatal(context: &Context<'_>) -> Vec<Code> {
    let policy = &context.options.policy;
    CODES.into_iter().filter(|code| policy.fail_on.contains(code) && !policy.tolerate.contains(code)).collect()
}
