//! A HelmRelease: its chart, with its values in Flux's order.

use ashore_cluster::Cluster;
use ashore_health::gitops::{AppKind, release_namespace};
use ashore_helm::{Chart, Surroundings, Values, file_of_chart, release_key, set_default_namespace, value_path};
use ashore_manifest::{Manifest, SourceFile, merge, read_documents};
use ashore_release::DeployedRelease;
use ashore_report::{Code, Failure, FieldPath, Finding, ObjectKey, Reporter, SecretOrigin, Segment, Severity};
use ashore_syntax::Json;
use ring::digest::{SHA256, digest};
use serde_json::{Map, Value, json};

use super::source;
use crate::{
    app::{App, Content, not_expanded},
    known::{data_of, key_of_data},
    reader::{Reader, values_at},
    sources::folder,
};

/// Helm's own limit on the position in a list.
const LONGEST_LIST: usize = 65_536;
/// And on the name of a release, beyond which Flux shortens it.
const LONGEST_NAME: usize = 53;

fn release_name(key: &ObjectKey, spec: &Value) -> String {
    let name = match (spec["releaseName"].text(), spec["targetNamespace"].text()) {
        ("", "") => key.name.clone(),
        ("", namespace) => format!("{namespace}-{}", key.name),
        (name, _) => name.into(),
    };
    if name.len() <= LONGEST_NAME {
        return name;
    }
    format!("{name:.40}-{:.12}", hex::encode(digest(&SHA256, name.as_bytes())))
}

/// For a deploy with no controller. Helm keeps a release beside its objects, and Flux beside its HelmRelease.
pub fn storage_conflict(app: &App) -> Option<Finding> {
    let definition = app.definition.as_ref().filter(|_| app.kind == AppKind::HelmRelease)?;
    let is_deployed = app.only_chart()?.chart()?.deployed_version.is_some();
    let Manifest { key, body, .. } = definition;
    let (storage, own) =
        (body["spec"]["storageNamespace"].as_str().unwrap_or(&key.namespace), release_namespace(key, body));
    let (cause, fix, severity) = match is_deployed {
        _ if storage == own => return None,
        true => (
            format!(
                "Flux has the release of {key} in namespace {storage}, and this would install a second one in {own}"
            ),
            "leave it to Flux, and name the other apps with --only".into(),
            Severity::Error,
        ),
        false => (
            format!("the release of {key} is kept in namespace {own}, and Flux would look for it in {storage}"),
            format!("before Flux takes over, set storageNamespace: {own}"),
            Severity::Warning,
        ),
    };
    let finding = Finding::new(Code::GitOpsConflict, cause, fix).with_severity(severity);
    Some(definition.locate(finding.at(FieldPath::parse("spec.targetNamespace"))))
}

/// What Helm has stored for a HelmRelease.
pub(crate) async fn deployed(
    cluster: &Cluster,
    key: &ObjectKey,
    app: &Value,
    reporter: &Reporter,
) -> Result<Option<DeployedRelease>, Failure> {
    let stored = release_key(
        app["spec"]["storageNamespace"].as_str().unwrap_or(&key.namespace),
        &release_name(key, &app["spec"]),
    );
    DeployedRelease::read(cluster, &stored, release_namespace(key, app), reporter).await
}

pub(crate) async fn expand(reader: &Reader<'_>, definition: &Manifest) -> Result<Content, Failure> {
    let Manifest { key, body, .. } = definition;
    let (spec, namespace) = (&body["spec"], release_namespace(key, body));
    let at_the_chart = |mut failure: Failure| {
        let field =
            FieldPath::parse(if spec["chartRef"].is_object() { "spec.chartRef" } else { "spec.chart.spec.version" });
        failure.findings.iter_mut().filter(|own| own.field.0.is_empty()).for_each(|own| own.field = field.clone());
        failure
    };
    let found = source::chart(reader, definition).await.map_err(at_the_chart)?;
    let mut chart = Chart {
        location: found.path.clone(),
        values: values_files(&found)?,
        asked_for_by: definition.origin.clone(),
        ..Chart::default()
    };
    let warnings = add_values(reader, definition, &mut chart.values).await?;
    let post_renderers =
        spec["postRenderers"].items().iter().map(|own| &own["kustomize"]).filter(|own| own.is_object());
    chart.kustomizations =
        post_renderers.map(|own| json!({"patches": own["patches"].items(), "images": own["images"].items()})).collect();
    if let Value::Object(common) = &spec["commonMetadata"] {
        let map = |name: &str| common.get(name).cloned().unwrap_or_else(|| json!({}));
        let patch = json!({"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", "labels": map("labels"), "annotations": map("annotations")}});
        chart.kustomizations.push(json!({"patches": [{"target": {"name": ".*"}, "patch": patch.to_string()}]}));
    }

    let deployed = match reader.known.cluster {
        Some(cluster) => deployed(cluster, key, body, reader.reporter).await.or_else(unless_forbidden)?,
        None => None,
    };
    chart.deployed_version = deployed.as_ref().map(|own| own.chart_version.clone());
    let action = &spec[if deployed.is_some() { "upgrade" } else { "install" }];
    let skips_definitions =
        action["crds"].as_str().map_or(deployed.is_some() || action["skipCRDs"] == true, |policy| policy == "Skip");
    if action["disableSchemaValidation"] == true {
        chart.render_flags.push("--skip-schema-validation".into());
    }
    (chart.skips_hooks, chart.skips_definitions) = (action["disableHooks"] == true, skips_definitions);
    let surroundings = Surroundings { skips_definitions, ..deployed.map(|own| own.surroundings).unwrap_or_default() };
    let mut content = reader.render((&release_name(key, spec), namespace), chart, surroundings, true).await?;
    content.objects.retain(|object| action["disableHooks"] != true || object.annotation("helm.sh/hook").is_none());
    set_default_namespace(&mut content.objects, 0, namespace);
    content.new_namespace = (spec["install"]["createNamespace"] == true).then(|| namespace.into());
    content.warnings.extend(warnings);
    Ok(content)
}

/// An account that plans pull requests may well not read Secrets.
pub(crate) fn unless_forbidden<T: Default>(failure: Failure) -> Result<T, Failure> {
    if failure.findings.iter().all(|finding| finding.code == Code::Forbidden) { Ok(T::default()) } else { Err(failure) }
}

fn values_files(found: &source::FoundChart) -> Result<Vec<Values>, Failure> {
    let mut values = Vec::new();
    for name in &found.values_files {
        let file = match &found.root {
            Some(root) => Some(folder::within(root, root, name)?).filter(|path| path.is_file()).map(Values::File),
            None => file_of_chart(&found.path, name).map(Values::Read),
        };
        if file.is_none() && !found.may_lack_values_files {
            let finding = Finding::new(Code::UnreadableSource, format!("its source has no {name}"), "correct the path");
            return Err(finding.at(FieldPath::parse("spec.chart.spec.valuesFiles")).into());
        }
        values.extend(file);
    }
    Ok(values)
}

/// Those of `valuesFrom`, then its own, and last those that have a `targetPath`. Returns the warnings.
async fn add_values(
    reader: &Reader<'_>,
    definition: &Manifest,
    values: &mut Vec<Values>,
) -> Result<Vec<Finding>, Failure> {
    let spec = &definition.body["spec"];
    let (mut merged, mut targeted, mut warnings) = (Map::new(), Vec::new(), Vec::new());
    let mut add = |field: &str, layer: &Value, merged: &mut Map<String, Value>| {
        merge(merged, layer.as_object().cloned().unwrap_or_default());
        values.extend(layer.is_object().then(|| values_at(definition, field, layer)));
    };
    for (reference, index) in spec["valuesFrom"].items().iter().zip(0..) {
        let (key, field) = (key_of_data(reference, &definition.key.namespace), format!("spec.valuesFrom[{index}]"));
        let name = reference["valuesKey"].as_str().unwrap_or("values.yaml");
        let Some(object) = reader.known.get(&key).await? else {
            if reference["optional"] != true && reader.known.cluster.is_some() {
                let cause = format!(
                    "{key} is named in valuesFrom, and is neither on the cluster nor readable in the repository"
                );
                return Err(not_expanded(cause, "correct the name, or create it first", &field).into());
            }
            let cause = format!("{key} is not in the repository, so {} is rendered without its values", definition.key);
            let warning = not_expanded(cause, "plan against the cluster, where it is read", &field);
            warnings.extend((reference["optional"] != true).then_some(warning));
            continue;
        };
        let fault = |problem: &str| {
            Finding::new(Code::InvalidManifest, format!("{name} of {key} {problem}"), "correct it, or valuesKey")
                .at(FieldPath::parse(&field))
        };
        let text = data_of(&object).remove(name).ok_or_else(|| fault("does not exist"))?;
        let layer = match reference["targetPath"].as_str() {
            Some(path) => {
                targeted.push((field.clone(), path, typed(&text)));
                typed(&text)
            }
            None => {
                let document = read_documents(&SourceFile::new("", text), &mut Vec::new()).pop().transpose();
                let layer = document.map_err(|_| fault("is not YAML"))?.map(|own| own.value).unwrap_or_default();
                add(&field, &layer, &mut merged);
                layer
            }
        };
        if key.is("", "Secret") {
            reader.reporter.register_secret_tree(&layer, SecretOrigin::Found);
        }
    }
    add("spec.values", &spec["values"], &mut merged);
    for (field, path, value) in targeted {
        let (mut all, path) = (Value::from(merged.clone()), value_path(path));
        set(&mut all, &path, value);
        if let Some(Segment::Key(top)) = path.first() {
            add(&field, &json!({top: all[top]}), &mut merged);
        }
    }
    Ok(warnings)
}

/// As `--set` reads a value, or in quotes `--set-string`.
fn typed(text: &str) -> Value {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    match (unquoted, text.parse::<bool>(), text.parse::<i64>()) {
        (Some(inner), ..) => inner.into(),
        (_, Ok(flag), _) => flag.into(),
        (_, _, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

fn set(target: &mut Value, path: &[Segment], value: Value) {
    match path.split_first() {
        Some((Segment::Key(name), rest)) => {
            if !target.is_object() {
                *target = json!({});
            }
            set(&mut target[name], rest, value);
        }
        Some((Segment::Index(position), rest)) if *position < LONGEST_LIST => {
            let mut items = target.items().to_vec();
            items.resize(items.len().max(position + 1), Value::Null);
            set(&mut items[*position], rest, value);
            *target = items.into();
        }
        // Helm refuses such a path.
        Some(_) => {}
        None => *target = value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_shortened_to_what_helm_takes() {
        let key = release_key("flux-system", &"n".repeat(50));
        assert_eq!(release_name(&key, &json!({"targetNamespace": "ab"})).len(), LONGEST_NAME);
        let long = release_name(&key, &json!({"targetNamespace": "abc"}));
        assert!(long.len() == LONGEST_NAME && long.starts_with(&format!("abc-{}-", "n".repeat(36))), "{long}");
    }

    #[test]
    fn a_target_path_is_set_as_helm_would_set_it() {
        let mut values = json!({"env": [{"name": "A"}], "db": "none"});
        for (path, text) in [("env[0].value", "'7'"), ("db.port", "5432"), ("db.pin", "007"), ("notes.a\\.b", "true")] {
            set(&mut values, &value_path(path), typed(text));
        }
        assert_eq!(
            values,
            json!({"env": [{"name": "A", "value": "7"}], "db": {"port": 5432, "pin": "007"}, "notes": {"a.b": true}})
        );
    }
}
