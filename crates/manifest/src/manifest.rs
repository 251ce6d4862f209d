use std::{collections::HashMap, sync::Arc};

use ashore_report::{Code, FieldPath, Finding, ObjectKey, decode_secret_data};
use serde_json::Value;

use crate::{Document, Origin, SourceFile, generated, read_documents, sops};

/// One object, as the user wrote it.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Its namespace is empty until one is given or defaulted.
    pub key: ObjectKey,
    pub body: Value,
    /// Absent for an object that came from no file, such as one restored from a record.
    pub origin: Option<Origin>,
    /// The images that `--image` has put in place of those in the file.
    pub chosen_images: Vec<String>,
}

impl Manifest {
    pub fn from_value(body: Value) -> Option<Self> {
        Some(Self { key: ObjectKey::of(&body)?, body, origin: None, chosen_images: Vec::new() })
    }

    pub fn api_version(&self) -> &str {
        self.body["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][name].as_str()
    }

    /// Makes `finding` about this object, and points it at the line of its field.
    pub fn locate(&self, finding: Finding) -> Finding {
        let source = self.origin.as_ref().map(|origin| origin.locate(&finding.field));
        let chosen =
            finding.field.get(&self.body).filter(|value| self.chosen_images.iter().any(|image| *value == image));
        let remark = chosen.map(|image| format!("--image has set this to {image}"));
        Finding { source, ..finding }.on(&self.key).quoting(remark)
    }
}

/// The objects of some sources, in the order written.
#[derive(Debug, Default)]
pub struct Manifests {
    pub objects: Vec<Manifest>,
    pub warnings: Vec<Finding>,
    /// One for each blank file. They matter only to a run that would prune.
    pub empty_files: Vec<Finding>,
}

impl Manifests {
    pub fn append(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.warnings.extend(other.warnings);
        self.empty_files.extend(other.empty_files);
    }

    pub fn empty_file_names(&self) -> impl Iterator<Item = String> {
        self.empty_files.iter().filter_map(|finding| Some(finding.source.as_ref()?.file.clone()))
    }

    /// Adds the objects in `file`, and returns its faults.
    pub fn read(&mut self, file: &Arc<SourceFile>) -> Vec<Finding> {
        let mut repeated = Vec::new();
        let documents = read_documents(file, &mut repeated);
        let (mut faults, warnings): (Vec<_>, Vec<_>) = repeated.into_iter().partition(Finding::is_error);
        self.warnings.extend(warnings);
        for document in documents {
            match document {
                Ok(document) => {
                    let may_be_encrypted = sops::may_hold_ciphertext(document.origin.text());
                    for object in document.into_objects() {
                        match validated(object, may_be_encrypted) {
                            Ok(manifest) => self.objects.push(manifest),
                            Err(fault) => faults.push(*fault),
                        }
                    }
                }
                Err(fault) => faults.push(*fault),
            }
        }
        faults
    }
}

fn validated(Document { mut value, origin }: Document, may_be_encrypted: bool) -> Result<Manifest, Box<Finding>> {
    let fault = |field: FieldPath, cause: String, fix: &str| {
        Box::new(Finding::new(Code::InvalidManifest, cause, fix).located(origin.locate(&field)))
    };
    if let Some(reason) = why_not_a_manifest(&value) {
        let cause = format!("{} is not a Kubernetes manifest: {reason}", origin.locate(&FieldPath::default()).file);
        let fix = "give every object an apiVersion and a kind, or keep this file out of the source";
        return Err(fault(FieldPath::default(), cause, fix));
    }
    if let Some(field) = may_be_encrypted.then(|| sops::ciphertext_in(&value)).flatten() {
        let fix =
            "give the encrypted file as a source of its own, which sops then decrypts; ciphertext is never applied";
        return Err(fault(field.clone(), format!("{field} of this object is still encrypted with SOPS"), fix));
    }
    generated::give_name(&mut value);
    if let Some((field, problem, fix)) = identity_fault(&value).or_else(|| secret_fault(&value)) {
        let kind = value["kind"].as_str().unwrap_or_default();
        return Err(fault(field.clone(), format!("{field} of this {kind} {problem}"), fix));
    }
    match Manifest::from_value(value) {
        Some(manifest) => Ok(Manifest { origin: Some(origin), ..manifest }),
        None => Err(fault(FieldPath::parse("metadata"), "this object has no name".into(), "set metadata.name")),
    }
}

fn why_not_a_manifest(value: &Value) -> Option<&'static str> {
    let has = |field: &str| value[field].as_str().is_some_and(|text| !text.is_empty());
    match (value, has("apiVersion"), has("kind")) {
        (Value::Object(_), true, true) => None,
        (Value::Object(_), true, false) => Some("it has no kind"),
        (Value::Object(_), false, true) => Some("it has no apiVersion"),
        (Value::Object(_), false, false) => Some("it has no apiVersion and no kind"),
        (Value::Array(_), ..) => Some("it is a list, not an object"),
        _ => Some("it is plain text, not an object"),
    }
}

type Fault = (FieldPath, &'static str, &'static str);

const QUOTE_IT: &str = "put the value in quotes";

/// Checks what goes into a request's path, and the maps that Ashore adds to.
fn identity_fault(value: &Value) -> Option<Fault> {
    let metadata = &value["metadata"];
    let field = |name: &str| FieldPath::default().keys(&["metadata", name]);
    if metadata["name"].is_null() && metadata["generateName"].is_string() {
        return Some((
            field("generateName"),
            "cannot be used",
            "give it a fixed metadata.name, by which pods can find it",
        ));
    }
    for name in ["name", "namespace"] {
        match &metadata[name] {
            Value::Null => {}
            Value::String(text) if text.is_empty() && name == "namespace" => {}
            Value::String(text) if matches!(text.as_str(), "" | "." | "..") || text.contains(['/', '%']) => {
                return Some((field(name), "is not a valid name", "use a name with no / or %"));
            }
            Value::String(_) => {}
            _ => return Some((field(name), "is not a string", QUOTE_IT)),
        }
    }
    let not_a_map = ["labels", "annotations"].into_iter().find(|map| !is_map_or_null(&metadata[map]))?;
    Some((field(not_a_map), "is not a map", "write it as key: value lines"))
}

fn is_map_or_null(value: &Value) -> bool {
    value.is_object() || value.is_null()
}

/// Checked here because the server's own message would quote the value.
fn secret_fault(value: &Value) -> Option<Fault> {
    if value["kind"] != "Secret" || value["apiVersion"] != "v1" {
        return None;
    }
    for map in ["data", "stringData"] {
        let field = FieldPath::default().key(map);
        if !is_map_or_null(&value[map]) {
            return Some((field, "is not a map", "write it as key: value lines"));
        }
        for (key, entry) in value[map].as_object().into_iter().flatten() {
            match entry {
                Value::String(text) if map == "data" && decode_secret_data(text).is_none() => {
                    return Some((field.key(key), "is not base64", "encode the value, or move it to stringData"));
                }
                Value::String(_) | Value::Null => {}
                _ => return Some((field.key(key), "is not a string", QUOTE_IT)),
            }
        }
    }
    None
}

/// A finding for each object that is declared again, naming both places.
pub fn duplicates<'a>(objects: impl IntoIterator<Item = (ObjectKey, &'a Manifest)>) -> Vec<Finding> {
    let name = FieldPath::parse("metadata.name");
    let place = |manifest: &Manifest| match &manifest.origin {
        Some(origin) => origin.locate(&name).to_string(),
        None => "a generated object".into(),
    };
    let mut seen: HashMap<ObjectKey, &Manifest> = HashMap::new();
    let mut findings = Vec::new();
    for (key, manifest) in objects {
        if let Some(first) = seen.insert(key.clone(), manifest) {
            let cause = format!("{key} is declared twice: at {} and at {}", place(first), place(manifest));
            findings.push(
                manifest.locate(Finding::new(Code::InvalidManifest, cause, "remove or rename one").at(name.clone())),
            );
        }
    }
    findings
}
