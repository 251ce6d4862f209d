//! The work of a stack that leaves nothing in the record.

use std::{cell::RefCell, collections::HashSet, path::Path, time::Duration};

use ashore_deploy::set_labels;
use ashore_engine::{Check, Context, Effect};
use ashore_health::Policy;
use ashore_observe::{Query, Session};
use ashore_reach::{Metric, Probe};
use ashore_report::{Action, Code, Event, Failure, Finding, Location, ObjectKey, Severity};
use ashore_system::{Followed, Program, private_folder};
use async_trait::async_trait;
use serde_json::Value;

use crate::{drivers::Drivers, step_action::WaitTarget};

const LINES_QUOTED: usize = 12;

fn policy(drivers: &Drivers, context: &Context<'_>) -> Result<Policy, Failure> {
    Ok(Policy { timeout: context.timeout, ..drivers.cluster()?.destination.options.policy.clone() })
}

fn placed(session: &Session, query: &Query) -> Query {
    let own = Some(query.namespace.as_str()).filter(|own| !own.is_empty());
    Query { namespace: own.unwrap_or(session.cluster.default_namespace()).into(), ..query.clone() }
}

/// A kind that the cluster does not have has no objects.
pub(crate) async fn fetch(session: &Session, query: &Query) -> Result<Vec<Value>, Failure> {
    let mut objects = Vec::new();
    for (kind, name) in query.parts()? {
        let words = [kind].into_iter().chain(name).map(str::to_owned).collect();
        match session.stop.or(ashore_observe::fetch(session, &placed(session, &Query { words, ..query.clone() }))).await
        {
            Err(failure) if failure.findings.iter().all(|finding| finding.code == Code::UnknownKind) => {
                session
                    .reporter
                    .found(failure.findings.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
            }
            fetched => objects.extend(fetched?),
        }
    }
    Ok(objects)
}

pub(crate) struct Wait<'a> {
    pub drivers: &'a Drivers,
    pub awaited: WaitTarget,
}

#[async_trait(?Send)]
impl Check for Wait<'_> {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure> {
        let (session, WaitTarget { query, condition, timeout }) = (&self.drivers.session(context)?, &self.awaited);
        let (query, policy) = (
            placed(session, query),
            Policy { timeout: timeout.unwrap_or(context.timeout), ..policy(self.drivers, context)? },
        );
        match condition {
            _ if context.is_preview || !context.wait => {}
            Some(condition) => {
                session
                    .stop
                    .or(ashore_observe::wait_for(session, &query, std::slice::from_ref(condition), policy.timeout))
                    .await?
            }
            None => session.stop.or(ashore_observe::wait_until_healthy(session, &query, &policy)).await?,
        }
        Ok(Effect::default())
    }
}

/// In a plan, a step about something that an earlier one may yet make.
pub(crate) struct DeferredCheck;

#[async_trait(?Send)]
impl Check for DeferredCheck {
    async fn run(&self, _: &Context<'_>) -> Result<Effect, Failure> {
        Ok(Effect { is_deferred: true, ..Effect::default() })
    }
}

pub(crate) struct Label<'a> {
    pub drivers: &'a Drivers,
    pub query: Query,
    pub labels: Value,
    /// The objects of earlier steps, whose report an unchanged label must not replace.
    pub reported: HashSet<ObjectKey>,
}

#[async_trait(?Send)]
impl Check for Label<'_> {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure> {
        context.lock().await?;
        let (session, mut effect) = (&self.drivers.session(context)?, Effect::default());
        let done = |report: ashore_report::ObjectReport| {
            let (key, is_change) = (report.key(), report.action.is_some_and(Action::is_change));
            if is_change || !self.reported.contains(&key) {
                context.reporter.emit(Event::Acted(report));
            }
            effect.changed |= is_change;
            effect.written.extend(is_change.then(|| key.clone()));
            effect.objects.push(key);
        };
        set_labels(session, &placed(session, &self.query), &self.labels, context.is_preview, done).await?;
        Ok(effect)
    }
}

pub(crate) struct ProbeCheck<'a> {
    pub drivers: &'a Drivers,
    pub probe: Probe,
    pub namespace: String,
}

#[async_trait(?Send)]
impl Check for ProbeCheck<'_> {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure> {
        let session = &self.drivers.session(context)?;
        let namespace = placed(session, &Query { namespace: self.namespace.clone(), ..Query::default() }).namespace;
        self.probe.run(session, &namespace, &policy(self.drivers, context)?).await.map(|()| Effect::default())
    }
}

pub(crate) struct MetricCheck<'a> {
    pub drivers: &'a Drivers,
    pub metric: Box<Metric>,
    /// How long it waits for data, in place of `--grace`.
    pub timeout: Option<Duration>,
    pub place: Location,
}

#[async_trait(?Send)]
impl Check for MetricCheck<'_> {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure> {
        let grace = policy(self.drivers, context).unwrap_or_default().grace;
        let session = self.drivers.session(context).ok();
        let checked = async {
            let mut failure = self
                .metric
                .check(session.as_ref(), self.timeout.unwrap_or(grace), context.serving.deployed_at)
                .await
                .err();
            let findings = failure.iter_mut().flat_map(|failure| &mut failure.findings);
            findings.for_each(|finding| finding.source = Some(self.place.clone()));
            failure.map_or(Ok(Effect::default()), Err)
        };
        context.stop.or(checked).await
    }
}

/// A `run` step.
pub(crate) struct Command<'a> {
    pub drivers: &'a Drivers,
    pub name: String,
    pub words: Vec<String>,
    pub folder: &'a Path,
    pub target: Option<&'a str>,
    pub place: Location,
    pub ran: &'a RefCell<Option<Followed>>,
}

#[async_trait(?Send)]
impl Check for Command<'_> {
    async fn run(&self, context: &Context<'_>) -> Result<Effect, Failure> {
        context.may_write()?;
        let Some((program, arguments)) = self.words.split_first() else { return Ok(Effect::default()) };
        let folder = std::path::absolute(self.folder.join(".")).unwrap_or_default();
        // Whether a relative path counts from the new folder depends on the system.
        let program = if program.contains('/') { folder.join(program) } else { program.into() };
        let mut program = Program::new(program).private_args(arguments).in_folder(&folder).within(context.timeout);
        let scratch = private_folder()?;
        if let Some(to) = self.drivers.destination() {
            if let Some(list) = to.session.cluster.connection().kubeconfig_variable(scratch.path())? {
                program = program.secret_env("KUBECONFIG", list);
            }
            program = program
                .secret_env("ASHORE_CONTEXT", to.session.cluster.context().into())
                .secret_env("ASHORE_NAMESPACE", to.home.clone());
        }
        if let Some(target) = self.target {
            program = program.secret_env("ASHORE_TARGET", target.into());
        }
        let program = self.drivers.host.point(program);
        let show = |line: &str| context.reporter.emit(Event::Output { origin: self.name.clone(), line: line.into() });
        let ran = program.follow(context.stop, show).await;
        context.stop.check()?;
        let ran = ran.map_err(|error| error.finding(&format!("run step {}", self.name)).located(self.place.clone()))?;
        let (code, said) =
            (ran.code, if ran.stderr.trim().is_empty() { ran.stdout.clone() } else { ran.stderr.clone() });
        self.ran.replace(Some(ran));
        if code == 0 {
            // Only `changed_when` can know better.
            return Ok(Effect { changed: true, ..Effect::default() });
        }
        let (lines, cause): (Vec<_>, _) =
            (said.lines().collect(), format!("the program of step {} exited with code {code}", self.name));
        let fix = if lines.is_empty() {
            "it printed nothing; run it by hand to see why"
        } else {
            "correct what it says above"
        };
        let finding = Finding::new(Code::StepFailed, cause, fix).located(self.place.clone());
        Err(Finding { quotes_a_program: true, ..finding }
            .quoting(&lines[lines.len().saturating_sub(LINES_QUOTED)..])
            .into())
    }
}
