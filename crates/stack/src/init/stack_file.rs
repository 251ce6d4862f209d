//! The text of a stack file that deploys some sources.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use ashore_manifest::to_yaml;
use ashore_report::text::escape_controls;
use serde_json::{Map, Value, json};

use super::{
    environments::{Variants, environment_folder, merge_spellings},
    find_sources::LeftOut,
    found_source::{Format, FoundSource},
    paths::{as_name, is_generic, parent_of, written},
};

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
    pub(super) fn new(
        path: PathBuf,
        app: String,
        namespace: Option<&str>,
        sources: &[&FoundSource],
        left_out: &[LeftOut],
    ) -> Self {
        let mut sources = sources.to_vec();
        sources.sort_by_key(|source| turn(source));
        let variants = merge_spellings(&sources.iter().map(|source| &source.variants).collect::<Vec<_>>());
        let mut environments: BTreeSet<_> = variants.iter().flat_map(Variants::keys).cloned().collect();
        let replaced_overrides: Vec<_> = sources.iter().filter(|source| replaces_an_override(source)).collect();
        if replaced_overrides.iter().any(|source| source.variants.len() == environments.len()) {
            environments.insert(PLAIN_COMPOSE.into());
        }
        let mut steps = Steps { app, environments, list: Vec::new() };
        for (source, variants) in sources.iter().zip(&variants) {
            steps.add(source, variants);
        }

        let mut text = "# Steps run in order, each healthy before the next. Put what others need first.\n".to_owned();
        text += &to_yaml(&json!({"name": steps.app}));
        text.extend(namespace.map(|namespace| to_yaml(&json!({"namespace": namespace}))));
        if !steps.environments.is_empty() {
            text += "# Give each its context, so that it cannot be deployed to another cluster.\n";
            let each: Map<_, _> = steps.environments.iter().map(|name| (name.clone(), json!({}))).collect();
            text += &to_yaml(&json!({"environments": each}));
        }
        if !replaced_overrides.is_empty() {
            text += "# As with docker compose -f, an environment's own Compose file takes the place of the override file.\n\
                     # If you deploy with both, add the override to that step's files.\n";
        }
        if sources.iter().any(|source| source.format == Format::Helmfile) {
            text += "# A helmfile is deployed with its environment of the same name as the stack's, or else with its default.\n";
        }
        text += "steps:\n";
        text.extend(steps.list.iter().map(as_item));
        text.extend(left_out.iter().map(|left| format!("# Left out {}\n", escape_controls(&left.to_string()))));
        Self { path, text, environment: steps.environments.pop_first() }
    }
}

/// Namespaces and CRDs come first, then what workloads read, then the workloads, then custom resources.
fn turn(source: &FoundSource) -> u8 {
    match &source.contents {
        contents if contents.has_prerequisites() => 0,
        contents if contents.is_only_custom_resources() => 3,
        contents if contents.has_workloads() => 2,
        _ => 1,
    }
}

fn replaces_an_override(source: &FoundSource) -> bool {
    let Format::Compose { by_default } = &source.format else { return false };
    !source.variants.is_empty() && by_default != std::slice::from_ref(&source.path)
}

fn compose_source(files: Vec<String>) -> Value {
    match files.as_slice() {
        [only] => json!(only),
        _ => json!({"files": files}),
    }
}

impl Steps {
    fn add(&mut self, source: &FoundSource, variants: &Variants) {
        let path = written(&source.path);
        match &source.format {
            Format::ManifestFile | Format::ManifestFolder | Format::Kustomization { .. } => {
                let name = self.name(variants.values().next().unwrap_or(&source.path));
                self.vary(name, variants, |own| {
                    let path = own.or(variants.is_empty().then(|| path.clone()))?;
                    Some(match source.format {
                        Format::Kustomization { needs_helm: true } => json!({"kustomize": path, "enable_helm": true}),
                        _ => json!({"manifest": path}),
                    })
                });
            }
            Format::Chart { name } => self.vary(name.clone(), variants, |own| {
                let mut helm = json!({"chart": path, "release": name, "dependency_update": true});
                if let Some(values) = own {
                    helm["values"] = json!([values]);
                }
                Some(json!({"helm": helm}))
            }),
            Format::Helmfile if variants.iter().all(|(name, own)| Path::new(name) == own) => {
                self.push(self.name(&source.path), json!({"helmfile": path}), None);
            }
            Format::Helmfile => self.vary(self.name(&source.path), variants, |own| {
                Some(match own {
                    Some(environment) => json!({"helmfile": {"file": path, "environment": environment}}),
                    None => json!({"helmfile": path}),
                })
            }),
            Format::Compose { by_default } => self.vary(self.name(parent_of(&source.path)), variants, |own| {
                let files = match own {
                    Some(over) => vec![path.clone(), over],
                    None => by_default.iter().map(|file| written(file)).collect(),
                };
                Some(json!({"compose": compose_source(files)}))
            }),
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
        let telling = path.ancestors().filter(|own| environment_folder(own) != Some(own));
        let mut names = telling.filter_map(|own| as_name(&own.file_prefix()?.to_string_lossy()));
        names.find(|name| !is_generic(name)).unwrap_or(self.app.clone())
    }
}

/// With its name first.
fn as_item(step: &Value) -> String {
    let mut rest = step.as_object().cloned().unwrap_or_default();
    let text = to_yaml(&json!({"name": rest.remove("name")})) + &to_yaml(&rest.into());
    text.lines().zip(0..).map(|(line, number)| format!("  {} {line}\n", if number == 0 { '-' } else { ' ' })).collect()
}
