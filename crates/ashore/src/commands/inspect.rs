use std::{path::Path, time::Duration};

use ashore_engine::{Inventory, Kind};
use ashore_stack::register_stored_secrets;

use ashore_manifest::{Source, glance_at, to_yaml};
use ashore_observe::{Dump, Inquiry, Inspection, Mode, Query, Session, Subjects};
use ashore_report::{Code, Event, Exit, Failure, details::Fetched, text};
use ashore_stack::{FleetStacks, Setting, Subject, examine, judge_last_deploy};
use ashore_syntax::Address;
use serde_json::{Value, json};

use super::{Done, Invocation, subject::nearest_stack};
use crate::{
    args::{self, AppName, Contexts, Format, Offline, Status, Targets, Wait, Why},
    output::Shown,
};

/// `status --watch` gathers the changes of this long into one report.
const REFRESH: Duration = Duration::from_millis(250);
/// Docker is asked, and does not tell.
const POLL: Duration = Duration::from_secs(2);

/// A watch on every target would hold several connections to each.
const FLEET_POLL: Duration = Duration::from_secs(5);

/// What `status` or `why` is to do with what it sees.
#[derive(Clone, Copy)]
enum Look<'a> {
    Status,
    Watch,
    Why { save: Option<&'a Path>, to: Option<&'a Address> },
}

impl Look<'_> {
    fn inquiry(self) -> Inquiry {
        match self {
            Self::Status | Self::Watch => Inquiry::Status,
            Self::Why { to, .. } => to.cloned().map_or(Inquiry::Why, Inquiry::Path),
        }
    }
}

impl Invocation<'_> {
    pub async fn status(
        &self,
        Status { targets, app, watch, drift, offline, stack, compose, contexts }: &Status,
    ) -> Result<Done, Failure> {
        let words = args::as_why().iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" ");
        self.reporter.detail(|details| details.explained_by = Some(words));
        if contexts.are_asked_for() {
            if *drift {
                return self
                    .on_each_context(contexts, async |own| own.drift(app.alone(targets)?, targets, app).await)
                    .await;
            }
            return self.look_at_contexts(contexts, targets, app, Look::Status).await;
        }
        let subject = self.inspected(targets, app, stack, compose).await?;
        if *drift {
            return self.drift(subject, targets, app).await;
        }
        if !offline.dump.is_empty() {
            return self.judge_dump(targets, offline, Look::Status);
        }
        match self.look(subject, targets, app, if *watch { Look::Watch } else { Look::Status }).await {
            // Ctrl-C is how a watch is meant to end.
            Err(Failure { exit: exit @ Exit::Signalled(_), .. }) if *watch => {
                Ok(Done { exit, shown: Shown::Data(Vec::new()) })
            }
            result => result,
        }
    }

    pub async fn why(
        &self,
        Why { targets, app, to, probe, save, offline, stack, compose, contexts }: &Why,
    ) -> Result<Done, Failure> {
        let look = Look::Why { save: save.as_deref(), to: to.as_ref() };
        if contexts.are_asked_for() {
            return self.look_at_contexts(contexts, targets, app, look).await;
        }
        let subject = self.inspected(targets, app, stack, compose).await?;
        if to.is_some() && subject.is_some() {
            return Err(Failure::usage(
                "--to follows a call from a workload",
                "write, for example: why deploy/api --to db:5432",
            ));
        }
        if !offline.dump.is_empty() {
            return self.judge_dump(targets, offline, look);
        }
        let Some(address) = to.as_ref().filter(|_| *probe) else { return self.look(subject, targets, app, look).await };
        let session = self.connect().await?;
        let query = self.query(&session, targets);
        let probe = session.stop.or(ashore_reach::Probe::of_a_call(&session, &query, address)).await?;
        let subjects = session.stop.or(Subjects::resolve(&session, &query)).await?;
        let done = session.stop.or(self.report(None, Some((&session, subjects)), look)).await?;
        probe.run(&session, &query.namespace, &Default::default()).await?;
        self.reporter.note(format!("a pod with the same labels has connected to {address}"));
        Ok(done)
    }

    async fn look_at_contexts(
        &self,
        contexts: &Contexts,
        targets: &Targets,
        app: &AppName,
        look: Look<'_>,
    ) -> Result<Done, Failure> {
        app.alone(targets)?;
        self.on_each_context(contexts, async |own| own.look(app.alone(targets)?, targets, app, look).await).await
    }

    async fn look(
        &self,
        subject: Option<Subject>,
        targets: &Targets,
        app: &AppName,
        look: Look<'_>,
    ) -> Result<Done, Failure> {
        let Some(subject) = subject else {
            let session = self.connect().await?;
            let subjects = session.stop.or(Subjects::resolve(&session, &self.query(&session, targets))).await?;
            let done = session.stop.or(self.report(None, Some((&session, subjects)), look)).await?;
            if matches!(look, Look::Watch) || !self.is_unscoped(targets, app) {
                return Ok(done);
            }
            return self.judge_nearest_stack(&session, app, done.exit == Exit::Done).await.map(verdict);
        };
        if let Subject::Fleet(stacks) = subject {
            return self.look_at_fleet(*stacks, app, look).await;
        }
        let mut deployment = self.open(subject, self.setting(app)).await?;
        let (inventory, objects) = self.stop().or(deployment.inventory()).await?;
        self.stop().or(self.report(Some(&inventory), objects, look)).await
    }

    /// With `-n`, the whole namespace is looked at. A stack that is at hand may still have failed there.
    async fn judge_nearest_stack(&self, session: &Session, app: &AppName, is_well: bool) -> Result<bool, Failure> {
        let name = nearest_stack().ok().and_then(|path| Some(glance_at(&path)["name"].as_str()?.to_owned()));
        let Some(name) = name.filter(|name| ashore_deploy::AppId::check_name(name).is_ok()) else { return Ok(is_well) };
        let setting = Setting { app: Some(name), ..self.setting(app) };
        match judge_last_deploy(&setting.record_reader(session), is_well).await {
            Err(failure) if failure.findings.iter().all(|finding| finding.code == Code::Forbidden) => Ok(is_well),
            judged => judged,
        }
    }

    async fn look_at_fleet(&self, stacks: FleetStacks, app: &AppName, look: Look<'_>) -> Result<Done, Failure> {
        if matches!(look, Look::Why { save: Some(_), .. }) {
            return Err(stacks.needs_a_target("--save"));
        }
        let (fleet, mut last) = (self.fleet(stacks, self.setting(app)).await?, None);
        loop {
            let result = fleet.inspect(matches!(look, Look::Why { .. })).await;
            if !matches!(look, Look::Watch) {
                return result.map(|()| verdict(true));
            }
            self.stop().check()?;
            let report = self.reporter.report(result.is_ok());
            let now = serde_json::to_string(&report).ok();
            if std::mem::replace(&mut last, now.clone()) != now && !self.output.show_update(&report) {
                return Ok(Shown::Data(Vec::new()).into());
            }
            self.stop().pause(FLEET_POLL).await?;
            self.reporter.forget_results();
        }
    }

    async fn report(
        &self,
        inventory: Option<&Inventory<'_>>,
        objects: Option<(&Session, Subjects)>,
        look: Look<'_>,
    ) -> Result<Done, Failure> {
        let (explain, is_watch) = (matches!(look, Look::Why { .. }), matches!(look, Look::Watch));
        if let Some((session, subjects)) = objects.as_ref().filter(|_| explain) {
            register_stored_secrets(session, subjects.namespaces()).await?;
        }
        let mode = if is_watch { Mode::Follow } else { Mode::Once };
        let mut inspection =
            objects.map(|(session, subjects)| Inspection::new(session, subjects, look.inquiry(), mode));
        let save = if let Look::Why { save, .. } = look { save } else { None };
        match (save, &mut inspection) {
            (Some(_), None) => {
                return Err(Failure::usage("--save works only for objects on a Kubernetes cluster", "leave it out"));
            }
            (Some(_), Some(inspection)) => inspection.keep_for_dump(),
            (None, _) => {}
        }
        let mut last = None;
        loop {
            let is_well = examine(inspection.as_mut(), inventory, explain).await?;
            if !is_watch {
                if let Some((path, mut inspection)) = save.zip(inspection) {
                    self.save(&inspection.dump(), path)?;
                }
                return Ok(verdict(is_well));
            }
            let report = self.reporter.report(is_well);
            if last.replace(report.objects.clone()).as_ref() != Some(&report.objects)
                && !self.output.show_update(&report)
            {
                return Ok(Shown::Data(Vec::new()).into());
            }
            match &mut inspection {
                Some(inspection) if !inventory.is_some_and(|inventory| inventory.has(Kind::Project)) => {
                    inspection.changed().await?
                }
                Some(inspection) => tokio::time::timeout(POLL, inspection.changed()).await.unwrap_or(Ok(()))?,
                None => tokio::time::sleep(POLL).await,
            }
            tokio::time::sleep(REFRESH).await;
            self.reporter.forget_results();
        }
    }

    fn save(&self, dump: &Value, path: &Path) -> Result<(), Failure> {
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        ashore_system::write_private(path, if is_json { format!("{dump:#}\n") } else { to_yaml(dump) }.as_bytes())?;
        self.reporter
            .note(format!("saved to {}; it holds logs and pod specs, so read it before you share it", path.display()));
        Ok(())
    }

    pub async fn wait(&self, Wait { targets, conditions, revision, patience }: &Wait) -> Result<Done, Failure> {
        let session = self.connect().await?;
        let (query, policy) = (self.query(&session, targets), patience.policy());
        if conditions.is_empty() {
            register_stored_secrets(&session, [query.namespace.as_str()].into()).await?;
            match revision {
                Some(commit) => {
                    session.stop.or(ashore_gitops::wait_for_commit(&session, &query, commit, &policy)).await?
                }
                None => session.stop.or(ashore_observe::wait_until_healthy(&session, &query, &policy)).await?,
            }
        } else {
            session.stop.or(ashore_observe::wait_for(&session, &query, conditions, policy.timeout)).await?;
        }
        Ok(Shown::Report.into())
    }

    pub async fn get(&self, targets: &Targets) -> Result<Done, Failure> {
        let session = self.connect().await?;
        let query = self.query(&session, targets);
        let ((mut items, has_all), ()) = tokio::try_join!(
            session.stop.or(ashore_observe::get(&session, &query)),
            register_stored_secrets(&session, [query.namespace.as_str()].into())
        )?;
        if self.global.format() == Format::Json {
            self.reporter
                .detail(|details| details.fetched = Some(Fetched { found: has_all && !items.is_empty(), items }));
            return Ok(Shown::Report.into());
        }
        let mut document = match query.parts()?.as_slice() {
            [(_, Some(_))] => items.pop().unwrap_or(Value::Null),
            _ => json!({"apiVersion": "v1", "kind": "List", "items": items}),
        };
        self.reporter.redact(&mut document);
        Ok(Shown::Data(text::escape_json(&format!("{document:#}\n")).into()).into())
    }

    fn judge_dump(&self, targets: &Targets, offline: &Offline, look: Look) -> Result<Done, Failure> {
        let sources: Vec<_> = offline
            .dump
            .iter()
            .map(|path| Source::recognise(path.clone(), ashore_manifest::Depth::Recursive))
            .collect();
        let dump = Dump::load(&sources, self.reporter)?;
        let time = offline.at.or(dump.captured_at).unwrap_or_else(jiff::Timestamp::now);
        let namespace = self.global.namespace.clone().filter(|_| !targets.all_namespaces).unwrap_or_default();
        let query = Query { words: targets.words.clone(), labels: targets.selector.clone(), namespace };
        dump.report(&query, &look.inquiry(), time, &self.health_rules()?, self.reporter).map(verdict)
    }

    /// The namespace that the command looks in, which it announces. Empty for all of them.
    pub fn scope(&self, session: &Session, all_namespaces: bool) -> String {
        let namespace = self.global.namespace.as_deref().unwrap_or(session.cluster.default_namespace());
        let namespace = (!all_namespaces).then(|| namespace.to_owned());
        self.reporter.emit(Event::Target {
            context: session.cluster.context().into(),
            namespace: namespace.clone(),
            app: None,
        });
        namespace.unwrap_or_default()
    }

    fn query(&self, session: &Session, targets: &Targets) -> Query {
        Query {
            words: targets.words.clone(),
            labels: targets.selector.clone(),
            namespace: self.scope(session, targets.all_namespaces),
        }
    }
}

fn verdict(is_well: bool) -> Done {
    Done { exit: if is_well { Exit::Done } else { Exit::Failed }, shown: Shown::Report }
}
