//! A first stack file for a repository.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use ashore_manifest::{SourceKind, to_yaml};
use ashore_report::{Code, Failure};
use serde_json::{Map, Value, json};

use crate::find_sources::{FoundSource, Variants, find_sources, name_of};

/// A folder of one of these names says nothing of what is in it.
const PLAIN: [&str; 12] = [
    "overlays",
    "envs",
    "environments",
    "stages",
    "base",
    "k8s",
    "kubernetes",
    "deploy",
    "manifests",
    "kustomize",
    "chart",
    "helm",
];

/// The environment for what a plain `docker compose up` deploys, where every other has a file of its own.
const PLAIN_COMPOSE: &str = "default";

pub struct GeneratedStack {
    pub path: PathBuf,
    pub text: String,
    /// One of its environments, if it has any.
    pub environment: Option<String>,
}

struct Steps {
    app: String,
    environments: BTreeSet<String>,
    list: Vec<Value>,
}

impl GeneratedStack {
    pub fn of(folder: &Path, app: Option<&str>, namespace: Option<&str>) -> Result<Self, Failure> {
        let root = folder.canonicalize().ok().filter(|root| root.is_dir());
        let root = root.ok_or_else(|| Failure::usage(format!("{} is not a folder", folder.display()), "name one"))?;
        if let SourceKind::Stack(path) = SourceKind::of(folder) {
            return Err(Failure::usage(format!("{} exists already", path.display()), "edit it, or remove it first"));
        }
        let (compose, rest): (Vec<_>, Vec<_>) =
            find_sources(&root).into_iter().partition(|own| matches!(own, FoundSource::Compose { .. }));
        // Beside what goes to a cluster, Compose is nearly always for a developer's own machine.
        let (found, left_out) = if rest.is_empty() { (compose, Vec::new()) } else { (rest, compose) };
        if found.is_empty() {
            let cause = format!("{} has no chart, kustomization, helmfile, manifest or Compose file", folder.display());
            return Err(Failure::new(Code::NotFound, cause, "name the folder that has them"));
        }
        let app = app.map(str::to_owned).or_else(|| as_name(&name_of(&root))).unwrap_or("app".into());
        let mut environments: BTreeSet<_> = found.iter().flat_map(variants).flat_map(Variants::keys).cloned().collect();
        let has_an_override = |own: &&FoundSource| matches!(own, FoundSource::Compose { main, by_default, .. } if *by_default != [main.clone()]);
        let with_overrides: Vec<_> = found.iter().filter(has_an_override).filter_map(variants).collect();
        if with_overrides.iter().any(|own| !own.is_empty() && own.len() == environments.len()) {
            environments.insert(PLAIN_COMPOSE.into());
        }
        let mut steps = Steps { app, environments, list: Vec::new() };
        found.iter().for_each(|found| steps.add(found));

        let mut text = "# Steps run in order, each healthy before the next. Put what others need first.\n".to_owned();
        text += &to_yaml(&json!({"name": steps.app}));
        text.extend(namespace.map(|namespace| to_yaml(&json!({"namespace": namespace}))));
        if !steps.environments.is_empty() {
            text += "# Give each its context, so that it cannot be deployed to another cluster.\n";
            let each: Map<_, _> = steps.environments.iter().map(|name| (name.clone(), json!({}))).collect();
            text += &to_yaml(&json!({"environments": each}));
        }
        if with_overrides.iter().any(|own| !own.is_empty()) {
            text += "# As with docker compose -f, an environment's own Compose file takes the place of the override file.\n\
                     # If you deploy with both, add the override to that step's files.\n";
        }
        if found.iter().any(|own| matches!(own, FoundSource::Helmfile(_))) {
            text += "# A helmfile is deployed with its environment of the same name as the stack's, or else with its default.\n";
        }
        text += "steps:\n";
        steps.list.iter().for_each(|step| text += &as_item(step));
        for left in &left_out {
            if let FoundSource::Compose { by_default, .. } = left {
                let files = compose_source(by_default.iter().map(|file| written(file)).collect());
                text += &format!("# Left out, as it is probably for local work:\n# - compose: {files}\n");
            }
        }
        Ok(Self { path: folder.join("ashore.yaml"), text, environment: steps.environments.pop_first() })
    }
}

fn variants(found: &FoundSource) -> Option<&Variants> {
    match found {
        FoundSource::Chart(_, each) | FoundSource::Overlays(_, each) | FoundSource::Compose { variants: each, .. } => {
            Some(each)
        }
        FoundSource::Helmfile(_) | FoundSource::Manifests(_) => None,
    }
}

fn compose_source(files: Vec<String>) -> Value {
    match files.as_slice() {
        [only] => json!(only),
        _ => json!({"files": files}),
    }
}

impl Steps {
    fn add(&mut self, found: &FoundSource) {
        match found {
            FoundSource::Helmfile(file) => self.push(self.name(file), json!({"helmfile": written(file)}), None),
            FoundSource::Manifests(path) => self.push(self.name(path), json!({"manifest": written(path)}), None),
            FoundSource::Overlays(folder, each) => {
                self.vary(self.name(folder), each, |own| Some(json!({"manifest": own?})))
            }
            FoundSource::Chart(folder, each) => {
                let (name, chart) = (self.name(folder), written(folder));
                self.vary(name.clone(), each, |own| {
                    let mut helm = json!({"chart": chart, "release": name, "dependency_update": true});
                    if let Some(values) = own {
                        helm["values"] = json!([values]);
                    }
                    Some(json!({"helm": helm}))
                });
            }
            FoundSource::Compose { main, by_default, variants } => {
                let step = |own: Option<String>| {
                    let files = match own {
                        Some(over) => vec![written(main), over],
                        None => by_default.iter().map(|file| written(file)).collect(),
                    };
                    Some(json!({"compose": compose_source(files)}))
                };
                self.vary(self.name(&main.with_file_name("")), variants, step);
            }
        }
    }

    /// One step where the environments' paths differ only in their names, and else one for each.
    /// `step` is given the path, or `None` for the environments that have none.
    fn vary(&mut self, name: String, each: &Variants, step: impl Fn(Option<String>) -> Option<Value>) {
        let pattern = |(environment, path): (&String, &PathBuf)| {
            let path = written(path);
            path.rsplit_once(&**environment).map(|(before, after)| format!("{before}{{{{stack.env}}}}{after}"))
        };
        let patterns: BTreeSet<_> = each.iter().map(pattern).collect();
        let mut forms: Vec<(_, Vec<_>)> = match patterns.first() {
            Some(Some(only)) if patterns.len() == 1 => vec![(Some(only.clone()), each.keys().cloned().collect())],
            _ => each.iter().map(|(own, path)| (Some(written(path)), vec![own.clone()])).collect(),
        };
        let others: Vec<_> = self.environments.iter().filter(|own| !each.contains_key(*own)).cloned().collect();
        forms.extend((each.is_empty() || !others.is_empty()).then_some((None, others)));
        for (path, environments) in forms {
            let only = Some(environments).filter(|own| own.len() < self.environments.len());
            if let Some(step) = step(path) {
                self.push(name.clone(), step, only.as_deref());
            }
        }
    }

    fn push(&mut self, name: String, mut step: Value, only: Option<&[String]>) {
        let is_free = |own: &String| self.list.iter().all(|other| other["name"] != **own);
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let by_environment = only.into_iter().flatten().take(1).map(|own| format!("{name}-{own}"));
        step["name"] = [name.clone()].into_iter().chain(by_environment).chain(numbered).find(is_free).into();
        if let Some(own) = only {
            step["when"] = format!("stack.env in {}", json!(own)).into();
        }
        self.list.push(step);
    }

    fn name(&self, path: &Path) -> String {
        let names = path.ancestors().filter_map(|own| as_name(&own.file_prefix()?.to_string_lossy()));
        names.into_iter().find(|name| !PLAIN.contains(&name.as_str())).unwrap_or(self.app.clone())
    }
}

/// With its name first.
fn as_item(step: &Value) -> String {
    let mut rest = step.as_object().cloned().unwrap_or_default();
    let text = to_yaml(&json!({"name": rest.remove("name")})) + &to_yaml(&rest.into());
    text.lines().zip(0..).map(|(line, number)| format!("  {} {line}\n", if number == 0 { '-' } else { ' ' })).collect()
}

fn written(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}

fn as_name(text: &str) -> Option<String> {
    let name = text.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    ashore_deploy::AppId::check_name(name.trim_matches('-')).ok()
}
