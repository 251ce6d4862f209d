//! A reviewed plan in a file. `docs/formats.md` describes the format.

use ashore_deploy::{ObjectName, Preflight, ReleaseOptions};
use ashore_engine::{
    DataGuard, GivenVariables, Graph, Kind, PlanOutcome, Pruning, Review, Reviewed, ReviewedTask, ReviewedWork, Shape,
};
use ashore_observe::Session;
use ashore_report::{
    Failure, SecretOrigin,
    provenance::{Checkout, Inputs},
};
use ashore_system::sources;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    EnvironmentAccess, HelmTarget, Source, Stack,
    deployment::{Deployment, Place, Setting, Subject},
    stack::SavedStack,
    step_action::StepAction,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedPlan {
    #[serde(flatten)]
    head: PlanHeader,
    source: SavedSource,
    #[serde(flatten)]
    pub review: Review,
    /// Whether carrying it out may write what it does not show.
    #[serde(skip)]
    pub has_unplanned_writes: bool,
}

/// Where a plan is for, and how it is to be carried out.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlanHeader {
    context: String,
    /// Empty for a run on Docker alone, whose projects each name their engine.
    server: String,
    app: Option<String>,
    /// The app's namespace.
    pub namespace: String,
    choices: SavedFlags,
    /// The values to mask, which the objects hold anyway.
    #[serde(default, rename = "confided", skip_serializing_if = "Vec::is_empty")]
    secret_values: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SavedSource {
    Manifests,
    Chart,
    Helmfile,
    Compose,
    Stack(Box<SavedStack>),
}

/// The flags that decide what is written.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedFlags {
    create_namespace: bool,
    pruning: Pruning,
    delete_data: bool,
    adopt: bool,
    force_conflicts: bool,
    replace: Vec<ObjectName>,
    restart: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    grow_claims: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    argocd: bool,
    #[serde(default)]
    release: ReleaseOptions,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    allow_delete: Vec<ObjectName>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    claim_env: bool,
    #[serde(default)]
    variables: GivenVariables,
    #[serde(default)]
    inputs: Inputs,
    /// How the sources stood when the plan read them.
    #[serde(default)]
    checkout: Option<Checkout>,
}

/// Format 1, which could hold only manifests.
#[derive(Deserialize)]
pub(crate) struct Legacy {
    #[serde(flatten)]
    head: PlanHeader,
    objects: Value,
    steps: Vec<Reviewed>,
    deletes: Vec<Reviewed>,
}

impl From<Legacy> for SavedPlan {
    fn from(Legacy { head, objects, steps, deletes }: Legacy) -> Self {
        let works = vec![ReviewedWork::Deploy { kind: Kind::Objects, unit: objects, changes: steps, order: None }];
        let review = Review { tasks: vec![ReviewedTask { id: String::new(), works }], deletes, ..Review::default() };
        Self { head, source: SavedSource::Manifests, review, has_unplanned_writes: false }
    }
}

impl Deployment {
    /// Reports what `apply` would do, and returns that as a plan to save.
    pub(crate) async fn saved_plan(&mut self) -> Result<SavedPlan, Failure> {
        let source = match &self.subject {
            Subject::Source(Source::Manifests(_) | Source::Resolved(_)) | Subject::App | Subject::Fleet(_) => {
                SavedSource::Manifests
            }
            Subject::Source(Source::Chart(_)) => SavedSource::Chart,
            Subject::Source(Source::Helmfile(..)) => SavedSource::Helmfile,
            Subject::Source(Source::Compose(_)) | Subject::Project => SavedSource::Compose,
            Subject::Stack(stack) => SavedSource::Stack(stack.to_saved_plan().into()),
        };
        let (_, review, has_unplanned_writes) = self.review().await?;
        Ok(SavedPlan { head: self.head().await, source, review, has_unplanned_writes })
    }

    /// Plans. It also tells whether a deploy may write what the plan does not show, by a program or in a deferred step.
    pub(crate) async fn review(&mut self) -> Result<(PlanOutcome, Review, bool), Failure> {
        let mut tasks = self.prepared.iter().flatten().flatten().flatten();
        let runs_a_program = tasks.any(|task| matches!(task.action, Some(StepAction::Command(_))));
        let (engine, graph) = self.graph()?;
        let (outcome_of_plan, review) = engine.plan_to_save(graph).await?;
        let defers_a_write = match &self.subject {
            Subject::Stack(stack) => stack.may_write_in(&review.deferred),
            _ => !review.deferred.is_empty(),
        };
        Ok((outcome_of_plan, review, runs_a_program || defers_a_write))
    }

    /// After the plan, which has learnt what to mask.
    pub(crate) async fn head(&self) -> PlanHeader {
        let (context, server, namespace) = match self.drivers.destination() {
            Some(to) => (to.session.cluster.context().into(), to.session.cluster.server().into(), to.home.clone()),
            None => (self.drivers.host.context().await.into(), String::new(), String::new()),
        };
        let Setting { engine, cluster, reporter, app, access, .. } = &self.setting;
        let checkout = match &engine.checkout {
            Some(checkout) => checkout.clone(),
            None => sources::checkout(&cluster.folder).await,
        };
        let choices = SavedFlags {
            create_namespace: cluster.create_namespace,
            pruning: engine.pruning,
            delete_data: engine.guard == DataGuard::Open,
            adopt: cluster.adopt,
            force_conflicts: cluster.force_conflicts,
            replace: cluster.replace.clone(),
            restart: engine.restart,
            grow_claims: cluster.grow_claims,
            argocd: cluster.argocd,
            release: cluster.release.clone(),
            allow_delete: cluster.allow_delete.clone(),
            claim_env: *access == EnvironmentAccess::Claim,
            variables: engine.variables.clone(),
            inputs: Inputs { downloads: sources::downloads(), ..engine.inputs.clone() },
            checkout: Some(checkout),
        };
        PlanHeader { context, server, app: app.clone(), namespace, choices, secret_values: reporter.marked_secrets() }
    }
}

impl SavedPlan {
    /// Carries out exactly this, or refuses because what it touches has moved. `given` says only how to wait.
    pub async fn apply(
        self,
        given: Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<(), Failure> {
        let Self { head, source, review, .. } = self;
        let setting = head.setting(given)?;
        let on_cluster = async |context| head.check_server(connect(context).await?);
        let place =
            async |context| on_cluster(context).await.map(|session| Place::on_cluster(session, Some(&head.namespace)));
        let of_helm = || HelmTarget::with_flags(&setting.context, &None).map(|target| target.context);
        let place = match source {
            SavedSource::Manifests => place(setting.context.clone()).await?.with_record(&setting),
            SavedSource::Chart => place(of_helm()?).await?.with_release(),
            SavedSource::Helmfile => place(of_helm()?).await?,
            SavedSource::Compose => Place::of_a_project(&setting),
            SavedSource::Stack(saved) => {
                let stack = Stack::from_saved_plan(*saved, setting.context.clone(), &setting.reporter)?.stack;
                let stack = stack.with_reviewed_steps(&review, &head.namespace);
                let mut deployment = Deployment::to_deploy(Subject::Stack(stack.into()), setting, on_cluster).await?;
                let (engine, graph) = deployment.graph()?;
                return engine.apply_reviewed(graph, review).await;
            }
        };
        let shape = if matches!(source, SavedSource::Helmfile) { Shape::Steps("release") } else { Shape::Lone };
        let graph = Graph::of_review(shape, &review);
        let needs_docker = place.cluster.is_none();
        Deployment::at(place, Subject::App, setting, needs_docker).await?.engine.apply_reviewed(graph, review).await
    }
}

impl PlanHeader {
    pub fn check_server(&self, session: Session) -> Result<Session, Failure> {
        if self.server == session.cluster.server() {
            return Ok(session);
        }
        let cause =
            format!("the plan is for {} (context {}), not {}", self.server, self.context, session.cluster.server());
        Err(Failure::usage(cause, format!("pass --context {}, or plan again", self.context)))
    }

    /// `setting` says only how to wait. Its reporter learns what to mask.
    pub fn setting(&self, mut setting: Setting) -> Result<Setting, Failure> {
        self.secret_values.iter().for_each(|value| setting.reporter.register_secret(value, SecretOrigin::Marked));
        if setting.app.as_ref().is_some_and(|own| Some(own) != self.app.as_ref())
            || setting.namespace.as_ref().is_some_and(|own| *own != self.namespace)
        {
            return Err(Failure::usage("--app or -n contradicts the plan", "leave them out: the plan has its own"));
        }
        let SavedFlags {
            create_namespace,
            pruning,
            delete_data,
            adopt,
            force_conflicts,
            ref replace,
            restart,
            grow_claims,
            argocd,
            ref release,
            ref allow_delete,
            claim_env,
            ref variables,
            ref inputs,
            ref checkout,
        } = self.choices;
        let (engine, preflight, replace) = (&mut setting.engine, Preflight::Changed, replace.clone());
        engine.pruning =
            if engine.pruning == Pruning::All && pruning == Pruning::Guarded { Pruning::All } else { pruning };
        (engine.guard, engine.restart) = (if delete_data { DataGuard::Open } else { DataGuard::Closed }, restart);
        (engine.variables, engine.inputs, engine.checkout) = (variables.clone(), inputs.clone(), checkout.clone());
        setting.access = if claim_env { EnvironmentAccess::Claim } else { EnvironmentAccess::Write };
        setting.cluster = ashore_deploy::Options {
            create_namespace,
            adopt,
            force_conflicts,
            replace,
            allow_delete: allow_delete.clone(),
            grow_claims,
            argocd,
            preflight,
            release: ReleaseOptions {
                history_max: setting.cluster.release.history_max.or(release.history_max),
                ..release.clone()
            },
            ..setting.cluster
        };
        Ok(Setting { app: self.app.clone(), ..setting })
    }
}
