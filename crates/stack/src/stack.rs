use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use ashore_compose::Host;
use ashore_deploy::AppId;
use ashore_manifest::{Document, ImageChoice, Origin, SourceFile, VariableFlags, Variables, read_as_written};
use ashore_report::{Code, Failure, FieldPath, Finding, Reporter, provenance::Artifacts, text};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    file::{Environment, SOURCES, StackFile, State, Step, Target},
    pinned::Pinned,
};

/// An environment, or one of its targets, and where the stack file sends it.
#[derive(Clone)]
pub(crate) struct Placement {
    pub environment: ashore_engine::Environment,
    pub context: Option<String>,
    /// Its own, and not the stack's.
    pub namespace: Option<String>,
}

/// What the command line says about a stack.
#[derive(Clone, Default)]
pub struct Choices {
    pub environment: Option<String>,
    /// The one target of a fleet that is to be run alone.
    pub target: Option<String>,
    pub skipped: Vec<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub app: Option<String>,
    pub variables: VariableFlags,
    pub only: Vec<String>,
    pub images: Vec<ImageChoice>,
    /// The command reads only the record, so it needs no file of variables and no key to decrypt one.
    pub needs_only_the_record: bool,
    pub promoted: Option<Rc<Promoted>>,
}

/// What a promotion brings from the first environment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Promoted {
    /// The environment's own take their place.
    pub(crate) vars: BTreeMap<String, String>,
    pub(crate) artifacts: Artifacts,
    /// The copy of its commit, if the sources are read from one. It is gone after the run.
    pub(crate) temporary_root: Option<PathBuf>,
}

/// A stack file that has been read, with its environment chosen.
#[derive(Clone)]
pub struct Stack {
    pub name: String,
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub folder: PathBuf,
    pub(crate) environment: Option<String>,
    pub(crate) target: Option<String>,
    /// Every environment and target of the file.
    pub(crate) placements: Rc<[Placement]>,
    /// The one at the top of the file.
    pub(crate) file_namespace: Option<String>,
    /// Whether its namespace has been filled in from a template, so that its environment may be in many places.
    pub(crate) has_templated_namespace: bool,
    /// Present for a preview.
    pub(crate) lifetime: Option<Duration>,
    /// The variables that travel in a promotion, if the file names them.
    pub(crate) promoted_names: Option<Vec<String>>,
    pub(crate) promoted: Option<Rc<Promoted>>,
    pub(crate) argocd: bool,
    /// Where the Compose steps go, if not where `docker` would.
    pub(crate) host: Option<Rc<Host>>,
    pub(crate) given: ConnectionFlags,
    /// The steps whose work a saved plan has, so that their sources are not read.
    pub(crate) reviewed: HashSet<String>,
    /// Present for a target of a fleet.
    pub(crate) pinned: Option<Rc<Pinned>>,
    /// For a stack with no step on a cluster: whether its record is on one. Absent until that has been looked up.
    pub(crate) has_cluster_record: Cell<Option<bool>>,
    pub(crate) file: Arc<SourceFile>,
    pub(crate) origin: Origin,
    pub(crate) entries: Vec<Entry>,
    pub(crate) variables: Variables,
    pub(crate) flags: VariableFlags,
    pub(crate) only: Vec<String>,
    pub(crate) images: Vec<ImageChoice>,
    pub(crate) reporter: Reporter,
}

/// `--context` and `-n`.
#[derive(Clone)]
pub(crate) struct ConnectionFlags {
    context: Option<String>,
    pub namespace: Option<String>,
}

/// A stack with only the variables of its own file, and what else that file says of its environment.
pub(crate) struct Read {
    pub stack: Stack,
    pub environment: Environment,
    /// The environment as it is written.
    pub raw: Value,
}

/// A stack in a saved plan.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedStack {
    file: Arc<SourceFile>,
    folder: PathBuf,
    environment: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    /// That of `stack.namespace`, which the context may have had to decide.
    namespace: Option<String>,
    vars: Map<String, Value>,
    only: Vec<String>,
    images: Vec<ImageChoice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    promoted: Option<Promoted>,
}

/// A step as it is written, before its templates are filled in.
#[derive(Clone)]
pub(crate) struct Entry {
    /// Its name, or else one made from its source. The record knows its objects by it.
    pub name: String,
    pub place: FieldPath,
    pub raw: Value,
    pub step: Step,
}

impl Entry {
    /// `raw` is the list of `steps` as it is written at `place`.
    pub fn all(steps: Vec<Step>, raw: &Value, place: &FieldPath) -> Vec<Self> {
        let entry = |(index, step): (usize, Step)| {
            let raw = raw[index].clone();
            let name = step.name.clone().unwrap_or_else(|| name_from_source(&raw, index));
            Self { name, place: place.clone().index(index), raw, step }
        };
        steps.into_iter().enumerate().map(entry).collect()
    }
}

impl Stack {
    /// Adds the `var_files` of the environment or the target at `place`.
    pub(crate) async fn add_var_files(&mut self, files: &[String], place: FieldPath) -> Result<(), Failure> {
        for (written, index) in files.iter().zip(0..) {
            let path = self.find(written, &place.clone().key("var_files").index(index))?;
            self.variables.add_file(&path, &self.reporter).await?;
        }
        Ok(())
    }

    /// That of its environment in the file.
    pub(crate) fn environment_place(&self) -> FieldPath {
        FieldPath::default().keys(&["environments", self.environment.as_deref().unwrap_or_default()])
    }

    /// The same stack for one target, with its `vars`.
    pub(crate) fn at(&self, name: &str, target: &Target, reporter: &Reporter) -> Result<Self, Failure> {
        let context = target.context.clone().or(self.context.clone());
        agree("--context", &self.given.context, &context)?;
        let namespace = self.given.namespace.clone().or(target.namespace.clone()).or(self.namespace.clone());
        let mut own =
            Self { target: Some(name.into()), context, namespace, reporter: reporter.clone(), ..self.clone() };
        own.variables.reporter = Some(reporter.clone());
        own.variables.add(target.vars.clone());
        let field = self.environment_place().keys(&["targets", name]);
        own.host = self.host_at(target.docker_host.as_deref(), field)?.or(own.host);
        own.set_stack_variable();
        Ok(own)
    }

    fn lifetime_of(&self, environment: &Environment) -> Result<Option<Duration>, Box<Finding>> {
        let Some(preview) = &environment.preview else { return Ok(None) };
        let place = self.environment_place().key("preview");
        if environment.targets.is_some() {
            return Err(self.fault(&place, "a preview cannot have targets", "take out one of the two"));
        }
        let lifetime = text::parse_duration(&preview.lifetime.to_string());
        lifetime.map(Some).map_err(|fix| self.fault(&place.key("lifetime"), "the lifetime cannot be used", fix))
    }

    fn host_at(&self, written: Option<&str>, place: FieldPath) -> Result<Option<Rc<Host>>, Box<Finding>> {
        let host = |written| {
            Host::at(written).map_err(|fix| self.fault(&place.key("docker_host"), "docker_host cannot be used", fix))
        };
        written.map(host).transpose().map(|host| host.map(Rc::new))
    }

    /// With other steps, which deploy nothing.
    pub(crate) fn with_steps(&self, entries: Vec<Entry>) -> Result<Self, Box<Finding>> {
        let (reviewed, only, images) = Default::default();
        let mut own = Self { entries, reviewed, only, images, ..self.clone() };
        own.order_by_needs().map(|()| own)
    }

    pub(crate) fn set_stack_variable(&mut self) {
        let mut own = json!({"name": self.name, "namespace": self.namespace, "env": self.environment});
        if let Some(target) = &self.target {
            own["target"] = target.as_str().into();
        }
        self.variables.provided.insert("stack".into(), own);
    }

    /// For a fleet, each of whose targets has a namespace and variables of its own.
    pub(crate) fn to_saved_fleet_plan(&self) -> SavedStack {
        SavedStack { namespace: self.given.namespace.clone(), vars: Map::new(), ..self.to_saved_plan() }
    }

    pub(crate) fn to_saved_plan(&self) -> SavedStack {
        SavedStack {
            file: self.file.clone(),
            folder: self.folder.clone(),
            environment: self.environment.clone(),
            target: self.target.clone(),
            namespace: self.namespace.clone(),
            vars: self.variables.own().clone(),
            only: self.only.clone(),
            images: self.images.clone(),
            promoted: self.promoted.as_deref().cloned(),
        }
    }

    pub(crate) fn from_saved_plan(
        saved: SavedStack,
        context: Option<String>,
        reporter: &Reporter,
    ) -> Result<Read, Failure> {
        let SavedStack { file, folder, environment, target, namespace, vars, only, images, promoted } = saved;
        let promoted = promoted.map(Rc::new);
        let choices = Choices { environment, context, namespace, only, images, promoted, ..Choices::default() };
        let mut read = Self::read(file, folder, choices, reporter)?;
        let targets = read.environment.targets.as_ref();
        if let Some((name, own)) = targets.zip(target).and_then(|(targets, name)| targets.get_key_value(&name)) {
            read.stack = read.stack.at(name, own, reporter)?;
        }
        read.stack.variables.add(vars);
        Ok(read)
    }

    /// `home` is the namespace that the plan was made for.
    pub(crate) fn with_reviewed_steps(mut self, review: &ashore_engine::Review, home: &str) -> Self {
        self.namespace = Some(home.to_owned()).filter(|home| !home.is_empty());
        self.has_cluster_record.set(Some(!home.is_empty()));
        self.reviewed = review.tasks.iter().filter_map(|task| task.id.split('[').next()).map(str::to_owned).collect();
        self
    }

    pub(crate) fn needs_a_cluster(&self) -> bool {
        let is_local = |step: &Step| {
            step.compose.is_some() || step.run.is_some() || step.metric.as_ref().is_some_and(|own| own.url.is_some())
        };
        self.entries.iter().any(|Entry { step, .. }| !is_local(step) || step.wait_for.is_some())
    }

    /// Whether a plan and a look at its workloads tell all that a deploy would do, and find.
    pub(crate) fn is_fully_plannable(&self) -> bool {
        let is_planned = |step: &Step| {
            let deploys = step.manifest.is_some() || step.kustomize.is_some() || step.helm.is_some();
            deploys || step.helmfile.is_some() || step.state != State::Present
        };
        self.entries.iter().all(|Entry { step, .. }| is_planned(step) && step.wait_for.is_none())
    }

    /// Whether one of the `deferred` tasks may write. A probe, a metric and a wait only look.
    pub(crate) fn may_write_in(&self, deferred: &[String]) -> bool {
        let only_looks = |step: &Step| {
            let deploys = step.manifest.is_some()
                || step.kustomize.is_some()
                || step.helm.is_some()
                || step.helmfile.is_some()
                || step.compose.is_some();
            step.state == State::Fetched
                || !(deploys || step.run.is_some() || step.labels.is_some() || step.state == State::Absent)
        };
        let is_deferred = |entry: &&Entry| deferred.iter().any(|id| id.split('[').next() == Some(&entry.name));
        self.entries.iter().filter(is_deferred).any(|entry| !only_looks(&entry.step))
    }

    pub(crate) fn has_compose(&self) -> bool {
        self.entries.iter().any(|entry| entry.step.compose.is_some())
    }

    pub(crate) fn read(
        file: Arc<SourceFile>,
        folder: PathBuf,
        choices: Choices,
        reporter: &Reporter,
    ) -> Result<Read, Failure> {
        let empty =
            || Failure::new(Code::UnreadableSource, format!("{} is empty", file.name), "give it a name and steps");
        let Document { value, origin } = read_as_written(&file)?.ok_or_else(empty)?;
        let parsed: StackFile = typed(&value, &origin, &FieldPath::default())?;
        let mut environment = choose_environment(&parsed, choices.environment.as_deref())?;
        let given = ConnectionFlags { context: choices.context, namespace: choices.namespace };
        let written = environment.namespace.take().or(parsed.namespace.clone());
        let namespace = given.namespace.clone().or(written.clone());
        let placements = placements(&parsed);
        let has_templated_namespace = written.as_deref().is_some_and(is_a_template);
        for (field, name) in
            [("name", Some(&parsed.name)), ("namespace", namespace.as_ref().filter(|own| !is_a_template(own)))]
        {
            if let Some(Err(fix)) = name.map(|name| AppId::check_name(name)) {
                return Err(fault(
                    &origin,
                    &FieldPath::parse(field),
                    format!("the stack's {field} cannot be used"),
                    fix,
                )
                .into());
            }
        }
        agree("--app", &choices.app, &Some(parsed.name.clone()))?;
        // A target may have another.
        if environment.targets.is_none() {
            agree("--context", &given.context, &environment.context)?;
        }
        let mut variables = Variables::new(reporter);
        variables.add(parsed.vars);
        for (name, value) in choices.promoted.iter().flat_map(|promoted| &promoted.vars) {
            variables.set(name, value);
        }
        variables.add(std::mem::take(&mut environment.vars));
        let context = environment.context.take().or(given.context.clone());
        let raw = value["environments"][choices.environment.as_deref().unwrap_or_default()].clone();
        let mut stack = Self {
            entries: Entry::all(parsed.steps, &value["steps"], &FieldPath::parse("steps")),
            target: None,
            placements,
            file_namespace: parsed.namespace,
            has_templated_namespace,
            lifetime: None,
            promoted_names: parsed.promote.map(|promote| promote.vars),
            promoted: choices.promoted,
            flags: choices.variables,
            host: None,
            argocd: parsed.argocd,
            given,
            name: parsed.name,
            namespace,
            context,
            folder,
            environment: choices.environment,
            reviewed: HashSet::new(),
            pinned: None,
            has_cluster_record: Cell::new(None),
            file,
            origin: origin.remembering(),
            variables,
            only: choices.only,
            images: choices.images,
            reporter: reporter.clone(),
        };
        stack.host = stack.host_at(environment.docker_host.as_deref(), stack.environment_place())?;
        stack.lifetime = stack.lifetime_of(&environment)?;
        stack.set_stack_variable();
        stack.order_by_needs()?;
        Ok(Read { stack, environment, raw })
    }

    pub(crate) fn fault(&self, field: &FieldPath, cause: impl Into<String>, fix: impl Into<String>) -> Box<Finding> {
        fault(&self.origin, field, cause, fix)
    }
}

fn fault(origin: &Origin, field: &FieldPath, cause: impl Into<String>, fix: impl Into<String>) -> Box<Finding> {
    let may_be_secret =
        ["vars", "set", "values", "manifest", "metric", "targets"].iter().any(|key| field.to_string().contains(key));
    let location = if may_be_secret { origin.locate(field) } else { origin.quote(field) };
    Box::new(Finding::new(Code::InvalidManifest, cause, fix).located(location))
}

/// Reads `value`, which is at `place` in the file.
pub(crate) fn typed<T: DeserializeOwned>(value: &Value, origin: &Origin, place: &FieldPath) -> Result<T, Box<Finding>> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = place.clone().join(&FieldPath::parse(&error.path().to_string()));
        let problem = error.inner().to_string();
        let mut quoted = problem.split('`').skip(1).step_by(2);
        let guess =
            quoted.next().filter(|_| problem.starts_with("unknown")).map(|wrong| text::did_you_mean(wrong, quoted));
        let subject = if field.0.is_empty() { "the stack file".into() } else { field.to_string() };
        let fix = format!("docs/stack.md describes each key{}", guess.unwrap_or_default());
        fault(origin, &field, format!("{subject} cannot be used: {problem}"), fix)
    })
}

pub(crate) fn is_a_template(text: &str) -> bool {
    text.contains("{{")
}

fn placements(file: &StackFile) -> Rc<[Placement]> {
    let mut placements = Vec::new();
    for (name, Environment { context, namespace, targets, .. }) in &file.environments {
        let placement = |target: Option<&String>, own: &Target| Placement {
            environment: ashore_engine::Environment { name: name.clone(), target: target.cloned() },
            context: own.context.clone().or(context.clone()),
            namespace: own.namespace.clone().or(namespace.clone()),
        };
        match targets {
            Some(targets) => placements.extend(targets.iter().map(|(target, own)| placement(Some(target), own))),
            None => placements.push(placement(None, &Target::default())),
        }
    }
    placements.into()
}

fn choose_environment(file: &StackFile, chosen: Option<&str>) -> Result<Environment, Failure> {
    let names = || file.environments.keys().map(String::as_str);
    let known = text::list(names());
    match chosen {
        None if file.environments.is_empty() => Ok(Environment::default()),
        None => Err(Failure::usage(
            "the stack has environments, and none is chosen",
            format!("pass --env with one of: {known}"),
        )),
        Some(_) if file.environments.is_empty() => {
            Err(Failure::usage("the stack has no environments", "leave out --env"))
        }
        Some(name) => file.environments.get(name).cloned().ok_or_else(|| {
            let fix = format!("name one of: {known}{}", text::did_you_mean(name, names()));
            Failure::usage(format!("the stack has no environment {name}"), fix)
        }),
    }
}

fn agree(flag: &str, given: &Option<String>, own: &Option<String>) -> Result<(), Failure> {
    match (given, own) {
        (Some(given), Some(own)) if given != own => {
            Err(Failure::usage(format!("{flag} says {given}, and the stack says {own}"), format!("leave out {flag}")))
        }
        _ => Ok(()),
    }
}

fn name_from_source(raw: &Value, index: usize) -> String {
    let path =
        SOURCES.iter().find_map(|key| raw[key].as_str().or(raw[key]["release"].as_str()).or(raw[key]["file"].as_str()));
    let is_plain = |path: &&str| !path.contains(['\n', '{', '[', ' ']);
    path.filter(is_plain).map_or_else(|| format!("#{}", index + 1), str::to_owned)
}
