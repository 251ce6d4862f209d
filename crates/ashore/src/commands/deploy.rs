//! The commands that change an app, or show what would change.

use ashore_cluster::kubeconfig_paths;
use ashore_deploy::{Preflight, ReleaseOptions};
use ashore_engine::{DataGuard, Deletion, GivenVariables, Prompt, Pruning, RollbackRequest, VariableFile};
use ashore_manifest::{Manifest, to_yaml};
use ashore_registry::Registries;
use ashore_report::{Exit, Failure, provenance::Inputs, text};
use ashore_stack::{Deployment, EnvironmentAccess, Fleet, FleetStacks, PlanFile, Setting, Source, Subject};
use serde_json::json;

use super::{Done, Invocation, helmfile_contexts::Pass};
use crate::{
    args::{
        AppName, Apply, Changes, Delete, Deleting, Format, Proving, Render, Review, Rollback, Sources, StackFlags,
        Test, Waiting,
    },
    output::{Shown, has_a_step_summary},
};

fn needs_an_app() -> Failure {
    Failure::usage("--rollback-on-failure needs an app, whose record holds the revision to go back to", "pass --app")
}

fn rendered(objects: &[Manifest], is_json: bool) -> Done {
    let bodies = objects.iter().map(|object| &object.body);
    let text = match is_json {
        true => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": bodies.collect::<Vec<_>>()})),
        false => bodies.map(to_yaml).collect::<Vec<_>>().join("---\n"),
    };
    Shown::Data(text.into()).into()
}

impl Invocation<'_> {
    pub async fn apply(&self, arguments: &Apply) -> Result<Done, Failure> {
        let Apply { sources, changes, waiting, rollback_on_failure, .. } = arguments;
        if arguments.dry_run {
            return self.plan(sources, changes, waiting, &arguments.proving, &Review::default()).await;
        }
        let setting = || self.apply_setting(arguments);
        let (until, connect) = (arguments.until_wave.as_deref(), async |context| self.connect_to(context).await);
        if let Some(path) = &arguments.plan {
            PlanFile::read(path)?.apply(setting(), &sources.stack.skip_target, until, connect).await?;
            return Ok(Shown::Report.into());
        }
        if let Some(request) = self.gitops_request(sources)? {
            if *rollback_on_failure && changes.app.app.is_none() {
                return Err(needs_an_app());
            }
            Deployment::apply_repository(&request, setting(), self.connect().await?).await?;
            return Ok(Shown::Report.into());
        }
        let prompt = arguments.confirm.then(|| self.confirmation_prompt()).transpose()?;
        let subject = self.subject(sources, &changes.app).await?;
        if matches!(subject, Subject::Source(Source::Manifests(_))) && *rollback_on_failure && changes.app.app.is_none()
        {
            return Err(needs_an_app());
        }
        self.deploy(subject, setting(), until, prompt).await
    }

    pub(super) fn apply_setting(&self, arguments: &Apply) -> Setting {
        let Apply { sources, changes, waiting, logs, rollback_on_failure, .. } = arguments;
        let mut setting = self.change_setting(sources, changes, waiting);
        (setting.cluster.logs, setting.engine.rollback_on_failure) = (*logs, *rollback_on_failure);
        arguments.proving.add_to(&mut setting.engine.serving);
        if arguments.no_preflight {
            setting.cluster.preflight = Preflight::Skip;
        }
        setting
    }

    /// With a `prompt`, it shows the plan and asks first.
    pub(super) async fn deploy(
        &self,
        subject: Subject,
        setting: Setting,
        until: Option<&str>,
        prompt: Option<Prompt>,
    ) -> Result<Done, Failure> {
        if until.is_some() && !matches!(subject, Subject::Fleet(_)) {
            return Err(Failure::usage("the environment has no targets", "leave out --until-wave"));
        }
        let restarts = setting.engine.restart;
        match (subject, prompt) {
            (subject, Some(prompt)) => self.apply_confirmed(subject, setting, until, prompt).await?,
            (Subject::Fleet(stacks), None) => self.fleet(*stacks, setting).await?.apply(until).await?,
            (subject, None) => {
                let apply = async |mut deployment: Deployment| {
                    let (engine, graph) = deployment.graph()?;
                    engine.apply(graph).await
                };
                self.in_each_context(subject, setting, Pass::Deploy, apply).await?;
            }
        }
        if restarts && !self.reporter.has_changed() {
            self.reporter.note(
                "--restart has restarted nothing, since this run changed nothing; \
                 after a run without it, use kubectl rollout restart",
            );
        }
        Ok(Shown::Report.into())
    }

    pub async fn render(&self, Render { sources, app }: &Render) -> Result<Done, Failure> {
        let is_json = self.global.format() == Format::Json;
        if let Some(request) = self.gitops_request(sources)? {
            return Ok(rendered(&self.render_repository(&request).await?, is_json));
        }
        let objects = match self.subject(sources, app).await? {
            Subject::Source(Source::Compose(project)) => {
                let text = if is_json { format!("{:#}\n", project.config) } else { to_yaml(&project.config) };
                return Ok(Shown::Data(text.into()).into());
            }
            Subject::Source(source) => source.render(sources.chart.skip_crds, self.reporter).await?.objects,
            Subject::Stack(stack) => stack.render(sources.chart.skip_crds).await?.objects,
            Subject::Fleet(stacks) => return Err(stacks.needs_a_target("render")),
            Subject::App | Subject::Project => Vec::new(),
        };
        Ok(rendered(&objects, is_json))
    }

    pub async fn plan(
        &self,
        sources: &Sources,
        changes: &Changes,
        waiting: &Waiting,
        proving: &Proving,
        review: &Review,
    ) -> Result<Done, Failure> {
        let setting = || {
            let mut setting = self.change_setting(sources, changes, waiting);
            proving.add_to(&mut setting.engine.serving);
            setting
        };
        let (saved, flags) = match self.gitops_request(sources)? {
            Some(request) => self.plan_repository(&request, setting(), review).await.map(|()| Default::default())?,
            None => self.make_plan(self.subject(sources, &changes.app).await?, setting(), review.out.is_some()).await?,
        };
        let saved = saved.zip(review.out.as_ref());
        let report = self.reporter.report(true);
        if review.strict && !report.findings.is_empty() {
            return Ok(Done { exit: Exit::Failed, shown: Shown::Report });
        }
        if let Some((saved, path)) = saved {
            saved.write(path)?;
            if !saved.deferred().is_empty() {
                let steps = text::list_at_most(usize::MAX, saved.deferred());
                self.reporter
                    .note(format!("these steps are deferred, so they are not in this review; each is planned just before it runs: {steps}"));
            }
            self.reporter.note(format!(
                "to carry it out: ashore apply --plan {}{flags}",
                text::shell_word(&path.to_string_lossy())
            ));
        }
        Ok(Done {
            exit: if review.exit_code && report.changed { Exit::Changes } else { Exit::Done },
            shown: Shown::Report,
        })
    }

    /// Returns the plan if it `is_to_be_saved`, and the flags that point another command at the same place.
    pub(super) async fn make_plan(
        &self,
        subject: Subject,
        setting: Setting,
        is_to_be_saved: bool,
    ) -> Result<(Option<PlanFile>, String), Failure> {
        if let Subject::Fleet(stacks) = subject {
            let fleet = self.fleet(*stacks, setting).await?;
            let saved =
                if is_to_be_saved { Some(fleet.plan_to_save().await?) } else { fleet.plan().await.map(|()| None)? };
            let kubeconfig = self.global.kubeconfig.iter().map(|path| text::shell_word(&path.to_string_lossy()));
            return Ok((saved, kubeconfig.map(|path| format!(" --kubeconfig {path}")).collect()));
        }
        if !is_to_be_saved {
            let plan = async |mut deployment: Deployment| {
                let (engine, graph) = deployment.graph()?;
                engine.plan(graph).await.map(drop)
            };
            return self.in_each_context(subject, setting, Pass::Deploy, plan).await.map(|()| Default::default());
        }
        let mut deployment =
            Deployment::to_deploy(subject, setting, async |context| self.connect_to(context).await).await?;
        let flags = deployment.session().map(|session| session.flags("")).unwrap_or_default();
        Ok((Some(deployment.plan_to_save().await?), flags))
    }

    pub async fn delete(&self, arguments: &Delete) -> Result<Done, Failure> {
        let Delete { sources, app, dry_run, forget, expired, deleting, waiting } = arguments;
        if *expired {
            return self.delete_expired(app, self.deleting_setting(app, deleting, waiting), *dry_run).await;
        }
        let subject =
            if sources.is_empty() && app.app.is_some() { app.subject() } else { self.subject(sources, app).await? };
        if !sources.only.is_empty() {
            let fix = "to remove one step, give it state: absent; to remove one service, take it out of the file and apply that";
            return Err(Failure::usage("delete does not take --only: it removes the whole stack or project", fix));
        }
        let setting = self.deleting_setting(app, deleting, waiting);
        let deletion = Deletion { is_preview: *dry_run, forgets: *forget, if_expired_by: None };
        // A chart's record is the history of its release, which its name alone finds.
        let subject =
            if *forget && matches!(subject, Subject::Source(Source::Chart(_))) { Subject::App } else { subject };
        match subject {
            Subject::Fleet(stacks) => self.fleet(*stacks, setting).await?.delete(deletion).await?,
            subject => {
                let delete = async |mut deployment: Deployment| deployment.delete(deletion).await;
                self.in_each_context(subject, setting, Pass::Delete, delete).await?;
            }
        }
        Ok(Shown::Report.into())
    }

    pub async fn rollback(&self, arguments: &Rollback) -> Result<Done, Failure> {
        let Rollback { words, app, stack, dry_run, further, force_conflicts, replace, deleting, waiting, .. } =
            arguments;
        let (subject, revisions) = self.recorded(words, 1, app, stack).await?;
        let mut setting = self.deleting_setting(app, deleting, waiting);
        (setting.cluster.force_conflicts, setting.cluster.replace) = (*force_conflicts, replace.clone());
        (setting.engine.restart, setting.engine.restore_secrets) = (arguments.restart, arguments.restore_secrets);
        setting.cluster.adopt = arguments.adopt;
        let request = RollbackRequest {
            revision: revisions.first().copied(),
            goes_further: *further,
            is_preview: *dry_run,
            flags: self.flags_of_the_same_app(words, app, stack),
        };
        match subject {
            Subject::Fleet(stacks) if request.revision.is_some() => {
                return Err(stacks.needs_a_target("a revision's number"));
            }
            Subject::Fleet(stacks) => self.fleet(*stacks, setting).await?.rollback(&request).await?,
            subject => self.open(subject, setting).await?.engine.rollback(&request).await?,
        }
        Ok(Shown::Report.into())
    }

    /// What another `rollback` needs to mean the same app, each after a space. Variables may be secret, and are left out.
    fn flags_of_the_same_app(&self, words: &[String], app: &AppName, stack: &StackFlags) -> String {
        let global = self.global;
        let kubeconfig = global.kubeconfig.as_ref().map(|path| path.to_string_lossy().into_owned());
        let single = [
            ("--app", &app.app),
            ("--env", &stack.env),
            ("-n", &global.namespace),
            ("--context", &global.context),
            ("--kubeconfig", &kubeconfig),
            ("--as", &global.impersonate),
        ];
        let flags = single.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let flags = flags.chain(stack.target.iter().map(|name| ("--target", name)));
        let flags = flags.chain(stack.skip_target.iter().map(|name| ("--skip-target", name)));
        let files =
            words.iter().filter(|word| word.parse::<u64>().is_err()).map(|word| format!(" {}", text::shell_word(word)));
        files.chain(flags.map(|(flag, value)| format!(" {flag} {}", text::shell_word(value)))).collect()
    }

    pub async fn test(&self, Test { words, app, only, logs, stack, patience }: &Test) -> Result<Done, Failure> {
        let (subject, _) = self.recorded(words.as_slice(), 0, app, stack).await?;
        let mut setting = self.setting(app);
        (setting.cluster.policy, setting.cluster.logs) = (patience.policy(), *logs);
        setting.engine.timeout = setting.cluster.policy.timeout;
        let mut deployment = self.open(subject, setting).await?;
        deployment.inventory().await?.0.test(only).await.map(|()| Shown::Report.into())
    }

    pub async fn open(&self, subject: Subject, setting: Setting) -> Result<Deployment, Failure> {
        Deployment::open(subject, setting, async |context| self.connect_to(context).await).await
    }

    pub async fn fleet(&self, stacks: FleetStacks, setting: Setting) -> Result<Fleet, Failure> {
        Fleet::open(stacks, setting, async |context| self.connect_to(context).await).await
    }

    /// As with no flags but those that every command has. From here on, signals are Ashore's to handle.
    pub fn setting(&self, app: &AppName) -> Setting {
        let cluster = ashore_deploy::Options { folder: ".".into(), ..Default::default() };
        Setting {
            reporter: self.reporter.clone(),
            stop: self.stop().clone(),
            engine: ashore_engine::Options::default(),
            compose: ashore_compose::Options {
                settle: cluster.policy.settle,
                drain: cluster.policy.settle,
                ..Default::default()
            },
            host: Default::default(),
            has_a_kubeconfig: self.global.kubeconfig.is_some() || kubeconfig_paths().iter().any(|path| path.exists()),
            access: EnvironmentAccess::Read,
            cluster,
            app: app.app.clone(),
            namespace: self.global.namespace.clone(),
            context: self.global.context.clone(),
        }
    }

    fn deleting_setting(&self, app: &AppName, deleting: &Deleting, waiting: &Waiting) -> Setting {
        let policy = waiting.patience.policy();
        let engine = ashore_engine::Options {
            timeout: policy.timeout,
            wait: !waiting.no_wait,
            concurrency: waiting.concurrency,
            guard: if deleting.delete_data { DataGuard::Open } else { DataGuard::Closed },
            yes: deleting.yes,
            prompt: self.output.prompt(),
            serving: ashore_serving::Options {
                tolerate: policy.tolerate.clone(),
                fail_on: policy.fail_on.clone(),
                ..Default::default()
            },
            ..Default::default()
        };
        let compose = ashore_compose::Options { settle: policy.settle, drain: waiting.drain, ..Default::default() };
        Setting {
            engine,
            compose,
            access: EnvironmentAccess::Write,
            cluster: ashore_deploy::Options {
                policy,
                allow_delete: deleting.allow_delete.clone(),
                timeline_since: (self.global.verbose > 0 || has_a_step_summary()).then(jiff::Timestamp::now),
                release: ReleaseOptions { skips_hooks: deleting.no_hooks, ..Default::default() },
                folder: ".".into(),
                ..Default::default()
            },
            ..self.setting(app)
        }
    }

    /// After the source has been read.
    fn given_variables(&self) -> GivenVariables {
        let Some(flags) = self.variables.get() else { return GivenVariables::default() };
        let files = flags.files().map(|(path, variables)| VariableFile { path: path.display().to_string(), variables });
        GivenVariables { files: files.collect(), names: flags.names().map(str::to_owned).collect() }
    }

    fn change_setting(&self, sources: &Sources, changes: &Changes, waiting: &Waiting) -> Setting {
        let Changes { create_namespace, adopt, force_conflicts, restart, grow_claims, argocd, .. } = *changes;
        let pruning = match changes {
            Changes { no_prune: true, .. } => Pruning::Off,
            Changes { prune_all: true, .. } => Pruning::All,
            _ => Pruning::Guarded,
        };
        let (preflight, replace) =
            (if changes.full { Preflight::Full } else { Preflight::Changed }, changes.replace.clone());
        let pairs = self.variables.get().into_iter().flat_map(|flags| flags.pairs());
        let inputs = Inputs {
            vars: pairs.map(|(name, value)| (name.clone(), Some(value.clone()))).collect(),
            images: sources.image.iter().map(ToString::to_string).collect(),
            only: sources.only.clone(),
            ..Inputs::default()
        };
        let setting = self.deleting_setting(&changes.app, &changes.deleting, waiting);
        Setting {
            engine: ashore_engine::Options {
                pruning,
                restart,
                variables: self.given_variables(),
                inputs,
                ..setting.engine
            },
            access: if changes.claim_env { EnvironmentAccess::Claim } else { setting.access },
            cluster: ashore_deploy::Options {
                create_namespace,
                folder: sources.folder(),
                adopt,
                force_conflicts,
                grow_claims,
                argocd,
                preflight,
                replace,
                registries: (!changes.no_registry_check).then(|| Registries::new(&changes.plain_http_registry)),
                release: ReleaseOptions {
                    skips_hooks: changes.deleting.no_hooks,
                    skips_definitions: sources.chart.skip_crds,
                    claims_environment: changes.claim_env,
                    ..changes.revision.options()
                },
                ..setting.cluster
            },
            compose: ashore_compose::Options { skips_registry_check: changes.no_registry_check, ..setting.compose },
            ..setting
        }
    }
}
