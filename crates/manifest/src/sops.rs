//! Files that are encrypted with SOPS.

use std::{io::Write, path::Path, sync::Arc};

use ashore_report::{FieldPath, Finding, Reporter, SecretOrigin, decode_secret_data, differences};
use ashore_system::sops::{self, CIPHERTEXT, Format};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{Provenance, SourceFile, download::download, file, read_documents, to_yaml};

/// How an encrypted value begins, in base64.
const CIPHERTEXT_IN_BASE64: &str = "RU5DW0FFUzI1Nl9HQ00sZGF0";

fn values(file: &Arc<SourceFile>) -> Vec<Value> {
    read_documents(file, &mut Vec::new()).into_iter().flatten().map(|document| document.value).collect()
}

/// Reads a file of variables or values, or downloads one, decrypted if it is encrypted.
pub async fn read_settings(path: &Path, reporter: &Reporter) -> Result<Arc<SourceFile>, Box<Finding>> {
    let file = match path.to_str().filter(|text| text.starts_with("https://") || text.starts_with("http://")) {
        Some(url) => download(url).await?,
        None => SourceFile::open(path)?,
    };
    decrypt(file, reporter).await
}

/// The same from standard input.
pub async fn read_piped_settings(reporter: &Reporter) -> Result<Arc<SourceFile>, Box<Finding>> {
    let file = SourceFile::read("<stdin>", std::io::stdin().lock())?;
    decrypt(file, reporter).await
}

/// `file` itself, unless it is encrypted. Every value that was encrypted is masked from now on.
pub(crate) async fn decrypt(file: Arc<SourceFile>, reporter: &Reporter) -> Result<Arc<SourceFile>, Box<Finding>> {
    let encrypted = if file.text.contains(CIPHERTEXT) { values(&file) } else { Vec::new() };
    if !encrypted.iter().any(|document| document["sops"]["mac"].is_string()) {
        return Ok(file);
    }
    // The copy is UTF-8 whatever the file was, and the file may have been a pipe or a URL.
    let copy = tempfile::NamedTempFile::new().and_then(|mut copy| copy.write_all(file.text.as_bytes()).map(|()| copy));
    let copy = copy.map_err(|error| file::cannot_read(&file.name, &error))?;
    let format = if file.text.trim_start().starts_with('{') { Format::Json } else { Format::Yaml };
    let text = sops::decrypt(copy.path(), format, format).await.map_err(|error| {
        let mut finding = error.finding(&format!("decrypt {}", file.name)).located(file.place());
        finding.fix = finding.fix.replace(&*copy.path().to_string_lossy(), &file.name);
        finding
    })?;
    let text = String::from_utf8_lossy(&text).into_owned();
    let plain = SourceFile::generated(&file.name, text, Provenance::Encrypted(file.clone()));
    for (before, after) in encrypted.iter().zip(&values(&plain)) {
        let names_the_object = |path: &FieldPath| {
            let names = ["apiVersion", "kind", "metadata.name", "metadata.labels"];
            before["kind"].is_string() && names.iter().any(|start| path.to_string().starts_with(start))
        };
        let decrypted = differences(before, after).into_iter().filter(|found| !names_the_object(&found.path));
        decrypted
            .filter_map(|found| found.after)
            .for_each(|value| reporter.register_secret_tree(value, SecretOrigin::Marked));
    }
    reporter.register_decryption();
    Ok(plain)
}

/// The annotation of an object whose encrypted values have stand-ins.
const STILL_ENCRYPTED: &str = "ashore.dev/still-encrypted";

impl crate::Manifest {
    pub fn is_still_encrypted(&self) -> bool {
        self.annotation(STILL_ENCRYPTED).is_some()
    }
}

/// For a file of Secrets that cannot be decrypted. Each stand-in is made from its ciphertext, and so changes with it.
pub(crate) fn with_stand_ins(file: &Arc<SourceFile>) -> Option<Arc<SourceFile>> {
    let mut documents = Vec::new();
    for mut document in values(file) {
        document.as_object_mut()?.remove("sops");
        while let Some(field) = ciphertext_in(&document) {
            let hash = ring::digest::digest(&ring::digest::SHA256, field.get(&document)?.to_string().as_bytes());
            let stand_in = format!("encrypted-{}", hex::encode(&hash.as_ref()[..4]));
            let is_encoded = field.0.starts_with(&FieldPath::parse("data").0);
            *field.get_mut(&mut document)? = if is_encoded { STANDARD.encode(stand_in) } else { stand_in }.into();
        }
        let annotations = &document["metadata"]["annotations"];
        if document["kind"] != "Secret"
            || !document["metadata"].is_object()
            || !(annotations.is_null() || annotations.is_object())
        {
            return None;
        }
        document["metadata"]["annotations"][STILL_ENCRYPTED] = "true".into();
        documents.push(to_yaml(&document));
    }
    Some(SourceFile::generated(&file.name, documents.join("---\n"), Provenance::Encrypted(file.clone())))
}

/// The plain text of a file in any of SOPS's formats, if it is encrypted. It is masked from now on, line by line.
pub(crate) async fn decrypt_input(path: &Path, reporter: &Reporter) -> Result<Option<Vec<u8>>, Box<Finding>> {
    let Ok(file) = SourceFile::open(path) else { return Ok(None) };
    let Some(format) = Format::of(path, &file.text) else { return Ok(None) };
    let plain = sops::decrypt(path, format, format).await;
    let plain = plain.map_err(|error| error.finding(&format!("decrypt {}", file.name)).located(file.place()))?;
    for line in String::from_utf8_lossy(&plain).lines() {
        let value = line.split_once('=').map_or(line, |(_, value)| value);
        reporter.register_secret(value, SecretOrigin::ProgramInput);
        if format == Format::Dotenv && !file.text.lines().any(|unencrypted| unencrypted == line) {
            reporter.register_secret(value, SecretOrigin::Marked);
        }
    }
    reporter.register_decryption();
    Ok(Some(plain))
}

pub(crate) fn may_hold_ciphertext(text: &str) -> bool {
    text.contains(CIPHERTEXT) || text.contains(CIPHERTEXT_IN_BASE64)
}

/// The first field whose whole value is ciphertext, as when a chart or a generator has copied an encrypted file.
pub(crate) fn ciphertext_in(value: &Value) -> Option<FieldPath> {
    let is_ciphertext = |text: &[u8]| text.starts_with(CIPHERTEXT.as_bytes());
    match value {
        Value::String(text) => {
            let is_encoded = || decode_secret_data(text).is_some_and(|bytes| is_ciphertext(&bytes));
            (is_ciphertext(text.as_bytes()) || is_encoded()).then(FieldPath::default)
        }
        Value::Array(items) => items
            .iter()
            .zip(0..)
            .find_map(|(item, index)| Some(FieldPath::default().index(index).join(&ciphertext_in(item)?))),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, field)| Some(FieldPath::default().key(key).join(&ciphertext_in(field)?)))
        }
        _ => None,
    }
}
