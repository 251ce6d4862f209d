//! An ApplicationSet: its template, once for each set of parameters.

use std::collections::HashSet;

use ashore_manifest::{Manifest, SourceFile, merge, read_documents};
use ashore_report::{Code, Failure, FieldPath, Finding};
use ashore_syntax::Json;
use serde_json::{Value, json};

use super::{
    FINALIZER,
    generators::{Generators, settings_of},
    template::Dialect,
};
use crate::{app::Content, reader::Reader};

pub(crate) async fn expand(reader: &Reader<'_>, definition: &Manifest) -> Result<Content, Failure> {
    let spec = &definition.body["spec"];
    let dialect = Dialect::of(spec);
    let generators = Generators { reader, dialect, namespace: &definition.key.namespace, warnings: Default::default() };
    let (mut objects, mut names) = (Vec::new(), HashSet::new());
    for generator in spec["generators"].items() {
        let mut template = spec["template"].as_object().cloned().unwrap_or_default();
        merge(
            &mut template,
            without_empty_strings(&settings_of(generator).1["template"]).as_object().cloned().unwrap_or_default(),
        );
        let whole = json!({"template": template, "patch": spec["templatePatch"]});
        for rendered in dialect.render(&whole, &generators.generate(generator, 0).await?).await? {
            let application = application(definition, &rendered)?;
            if !names.insert(application.key.name.clone()) {
                return Err(invalid(format!("it makes {} twice", application.key), "give each a name of its own"));
            }
            objects.push(application);
        }
    }
    Ok(Content { objects, warnings: generators.warnings.into_inner(), ..Content::default() })
}

fn invalid(cause: String, fix: &str) -> Failure {
    Finding::new(Code::InvalidManifest, cause, fix).at(FieldPath::parse("spec.template.metadata.name")).into()
}

/// A generator's own template has to give some fields, and an empty one overrides nothing.
fn without_empty_strings(value: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    fields
        .iter()
        .filter(|(_, own)| **own != "" && !own.is_null())
        .map(|(key, own)| (key.clone(), without_empty_strings(own)))
        .collect()
}

/// A text that still has its braces, in a field that never should. The values of a chart may.
fn unfilled(spec: &Value) -> Option<&str> {
    let places = [&spec["destination"], &spec["source"]].into_iter().chain(spec["sources"].items());
    places
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.values())
        .map(Json::text)
        .find(|text| text.contains("{{"))
}

fn application(set: &Manifest, rendered: &Value) -> Result<Manifest, Failure> {
    let mut fields = rendered["template"].as_object().cloned().unwrap_or_default();
    let patch = read_documents(&SourceFile::new("templatePatch", rendered["patch"].text()), &mut Vec::new())
        .pop()
        .transpose()?;
    merge(&mut fields, patch.and_then(|own| own.value.as_object().cloned()).unwrap_or_default());
    let mut body = Value::from(fields);
    let name = body.name().to_owned();
    let are_maps = ["labels", "annotations"]
        .iter()
        .all(|map| body["metadata"][map].is_null() || body["metadata"][map].is_object());
    if name.is_empty() || name.contains(['/', '%', '{', '<', ' ']) || !are_maps {
        return Err(invalid(
            format!("it makes an Application with the name \"{name}\""),
            "correct the template, or its parameters",
        ));
    }
    if let Some(unknown) = unfilled(&body["spec"]) {
        let cause = format!("no generator gives the parameter in {unknown}, for Application/{name}");
        return Err(Finding::new(Code::InvalidManifest, cause, "correct its name")
            .at(FieldPath::parse("spec.template.spec"))
            .into());
    }
    (body["apiVersion"], body["kind"]) = (set.api_version().into(), "Application".into());
    body["metadata"]["namespace"] = set.key.namespace.as_str().into();
    if set.body["spec"]["syncPolicy"]["preserveResourcesOnDeletion"] != true
        && body["metadata"]["finalizers"].items().is_empty()
    {
        body["metadata"]["finalizers"] = json!([FINALIZER]);
    }
    let origin = set.origin.as_ref().map(|origin| origin.of_generated("spec.template"));
    let application = Manifest::from_value(body)
        .ok_or_else(|| invalid("it makes an Application with no name".into(), "give it one"))?;
    Ok(Manifest { origin, ..application })
}
