//! The generators of an ApplicationSet: list, git, clusters, matrix and merge.

use std::{cell::RefCell, path::Path};

use ashore_health::{
    gitops::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER},
    model::{Labels, selects},
};
use ashore_manifest::{SourceFile, merge, read_documents};
use ashore_report::{Code, Failure, FieldPath, Finding, GroupKind};
use ashore_syntax::Json;
use serde_json::{Value, json};

use super::template::{Dialect, Parameters, flatten};
use crate::{
    app::not_expanded,
    known::data_of,
    reader::Reader,
    sources::{folder, git::Revision},
};

/// Argo CD allows a matrix or a merge within another, and no more.
const DEEPEST: usize = 2;
const MOST_PARAMETERS: usize = 10_000;
const FIELD: &str = "spec.generators";

pub(super) struct Generators<'a> {
    pub reader: &'a Reader<'a>,
    pub dialect: Dialect,
    /// That of the ApplicationSet, which has the Secrets of the clusters.
    pub namespace: &'a str,
    pub warnings: RefCell<Vec<Finding>>,
}

fn invalid(cause: impl Into<String>) -> Failure {
    Finding::new(Code::InvalidManifest, cause, "correct the generator").at(FieldPath::parse(FIELD)).into()
}

/// The kind of a generator, and its settings.
pub(super) fn settings_of(generator: &Value) -> (&str, &Value) {
    let own = generator.as_object().into_iter().flatten().find(|(kind, _)| *kind != "selector");
    own.map_or(("", &Value::Null), |(kind, settings)| (kind, settings))
}

/// As a part of a name.
fn normalized(name: &str) -> String {
    let kept = name.to_lowercase().replace(|own: char| !own.is_ascii_alphanumeric() && !"-.".contains(own), "-");
    kept.chars().take(253).collect::<String>().trim_matches(['-', '.']).into()
}

fn yaml(file: &std::sync::Arc<SourceFile>) -> Result<Value, Failure> {
    Ok(read_documents(file, &mut Vec::new()).into_iter().next().transpose()?.map(|own| own.value).unwrap_or_default())
}

impl Generators<'_> {
    pub async fn generate(&self, generator: &Value, depth: usize) -> Result<Vec<Parameters>, Failure> {
        let (kind, settings) = settings_of(generator);
        let mut all = match kind {
            "list" => self.list(settings)?,
            "git" => self.git(settings).await?,
            "clusters" => self.clusters(settings).await?,
            "matrix" | "merge" if depth >= DEEPEST => return Err(invalid(format!("a {kind} is nested too deeply"))),
            "matrix" => Box::pin(self.matrix(settings, depth + 1)).await?,
            "merge" => Box::pin(self.merge(settings, depth + 1)).await?,
            _ => {
                let cause = format!("its generator {kind} asks a service that Ashore does not");
                return Err(not_expanded(cause, "review its Applications by other means", FIELD).into());
            }
        };
        if settings["values"].is_object() {
            let filled = self.dialect.render(&settings["values"], &all).await?;
            for (parameters, values) in all.iter_mut().zip(filled) {
                merge(parameters, self.dialect.parameters(&json!({"values": values})));
            }
        }
        all.retain(|parameters| selects(&generator["selector"], &Value::from(flat(parameters)).typed::<Labels>()));
        Ok(all)
    }

    fn list(&self, settings: &Value) -> Result<Vec<Parameters>, Failure> {
        let more = yaml(&SourceFile::new("elementsYaml", settings["elementsYaml"].text()))?;
        Ok(settings["elements"]
            .items()
            .iter()
            .chain(more.items())
            .map(|element| self.dialect.parameters(element))
            .collect())
    }

    async fn git(&self, settings: &Value) -> Result<Vec<Parameters>, Failure> {
        let root =
            self.reader.sources.git(settings["repoURL"].text(), &Revision::parse(settings["revision"].text())).await?;
        let wants_folders = !settings["directories"].items().is_empty();
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for item in settings[if wants_folders { "directories" } else { "files" }].items() {
            // A pattern of files is one of git's, in which a star crosses slashes.
            let glob = folder::glob(item["path"].text(), !wants_folders)?;
            if item["exclude"] == true { excluded.push(glob) } else { included.push(glob) }
        }
        let mut all = Vec::new();
        for (name, is_a_folder) in folder::entries(&root, usize::MAX) {
            let fits = |globs: &[globset::GlobMatcher]| globs.iter().any(|glob| glob.is_match(&name));
            if is_a_folder != wants_folders || !fits(&included) || fits(&excluded) {
                continue;
            }
            let of_path = self.path_parameters(Path::new(&name), is_a_folder, settings["pathParamPrefix"].text());
            let content =
                if is_a_folder { json!({}) } else { yaml(&SourceFile::open(&folder::within(&root, &root, &name)?)?)? };
            for element in content.as_array().map_or(std::slice::from_ref(&content), Vec::as_slice) {
                all.push(self.dialect.parameters(element).into_iter().chain(of_path.clone()).collect());
            }
        }
        Ok(all)
    }

    fn path_parameters(&self, path: &Path, is_a_folder: bool, prefix: &str) -> Parameters {
        let name_of = |path: &Path| path.file_name().map_or(".".into(), |name| name.to_string_lossy().into_owned());
        let parent = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let folder = if is_a_folder { path } else { parent };
        let whole = folder.to_string_lossy();
        let mut fields = json!({"basename": name_of(folder), "basenameNormalized": normalized(&name_of(folder))});
        if !is_a_folder {
            (fields["filename"], fields["filenameNormalized"]) =
                (name_of(path).into(), normalized(&name_of(path)).into());
        }
        if self.dialect != Dialect::Plain {
            (fields["path"], fields["segments"]) = (json!(whole), whole.split('/').collect());
            let own = json!({"path": fields});
            return self.dialect.parameters(&if prefix.is_empty() { own } else { json!({prefix: own}) });
        }
        let name = if prefix.is_empty() { "path".into() } else { format!("{prefix}.path") };
        let mut parameters = self.dialect.parameters(&json!({&name: fields}));
        parameters
            .extend(whole.split('/').zip(0..).map(|(segment, index)| (format!("{name}[{index}]"), segment.into())));
        parameters.insert(name, json!(whole));
        parameters
    }

    async fn clusters(&self, settings: &Value) -> Result<Vec<Parameters>, Failure> {
        let label = Some(("argocd.argoproj.io/secret-type", "cluster"));
        let secrets = self.reader.known.all(&GroupKind::new("", "Secret"), self.namespace, label).await?;
        let cluster = |name: &str, server: &str, project: &str, metadata: &Value| {
            let maps = ["labels", "annotations"].map(|map| (map, json!(metadata[map].typed::<Labels>())));
            json!({"name": name, "nameNormalized": normalized(name), "server": server, "project": project, "metadata": Value::from_iter(maps)})
        };
        let of_secret = |secret: &Value| {
            let data = data_of(secret);
            let field = |name: &str| data.get(name).map_or("", String::as_str);
            cluster(field("name"), field("server"), field("project"), &secret["metadata"])
        };
        let selector = &settings["selector"];
        let mut all: Vec<_> =
            secrets.iter().filter(|own| selects(selector, &own["metadata"]["labels"].typed())).map(of_secret).collect();
        let has_a_selector = selector["matchLabels"].as_object().is_some_and(|own| !own.is_empty())
            || !selector["matchExpressions"].items().is_empty();
        if secrets.is_empty() && (self.reader.known.cluster.is_none() || has_a_selector) {
            let cause = format!(
                "no Secret of a cluster is found in namespace {}, so a clusters generator may give too few",
                self.namespace
            );
            self.warnings.borrow_mut().push(not_expanded(
                cause,
                "plan against the cluster of Argo CD, where they are read",
                FIELD,
            ));
        }
        if !has_a_selector && all.iter().all(|own| own["server"] != IN_CLUSTER_SERVER) {
            all.insert(0, cluster(IN_CLUSTER_NAME, IN_CLUSTER_SERVER, "", &Value::Null));
        }
        if settings["flatList"] == true {
            all = vec![json!({"clusters": all})];
        }
        Ok(all.iter().map(|own| self.dialect.parameters(own)).collect())
    }

    /// The second generator may read the parameters of the first.
    async fn matrix(&self, settings: &Value, depth: usize) -> Result<Vec<Parameters>, Failure> {
        let [first, second] = settings["generators"].items() else {
            return Err(invalid("a matrix takes two generators"));
        };
        let (outer, mut all) = (self.generate(first, depth).await?, Vec::new());
        let (kind, mut second) = (settings_of(second).0.to_owned(), second.clone());
        // Its values may read its own parameters too, and so are filled in last.
        let values = FieldPath::default().keys(&[&kind, "values"]).remove(&mut second);
        for (own, second) in outer.iter().zip(self.dialect.render(&second, &outer).await?) {
            for mut inner in self.generate(&second, depth).await? {
                merge(&mut inner, own.clone());
                all.push(inner);
            }
            if all.len() > MOST_PARAMETERS {
                return Err(invalid(format!("a matrix gives more than {MOST_PARAMETERS} Applications")));
            }
        }
        let filled = if let Some(values) = values { self.dialect.render(&values, &all).await? } else { Vec::new() };
        for (parameters, values) in all.iter_mut().zip(filled) {
            merge(parameters, self.dialect.parameters(&json!({"values": values})));
        }
        Ok(all)
    }

    async fn merge(&self, settings: &Value, depth: usize) -> Result<Vec<Parameters>, Failure> {
        let (keys, Some((first, others))) =
            (settings["mergeKeys"].items(), settings["generators"].items().split_first())
        else {
            return Err(invalid("a merge has no generators"));
        };
        let identity = |parameters: &Parameters| {
            let fields = flat(parameters);
            keys.iter().map(|key| fields.get(key.text()).cloned()).collect::<Vec<_>>()
        };
        let mut all = self.generate(first, depth).await?;
        let identities: Vec<_> = all.iter().map(identity).collect();
        for other in others {
            for parameters in self.generate(other, depth).await? {
                let own = identity(&parameters);
                if let Some(position) = identities.iter().position(|known| *known == own) {
                    merge(&mut all[position], parameters);
                }
            }
        }
        Ok(all)
    }
}

fn flat(parameters: &Parameters) -> Parameters {
    let mut fields = Parameters::new();
    flatten("", &parameters.clone().into(), &mut fields);
    fields
}
