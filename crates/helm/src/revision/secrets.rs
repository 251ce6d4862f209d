//! The values in a revision that were secret when it was deployed, and so are for every later command.
//!
//! They are kept as a file of the revision's chart, since Helm drops any other addition when it supersedes a revision,
//! and copies the chart when it rolls back. The revision holds each of them anyway.

use std::collections::BTreeMap;

use ashore_manifest::{SourceFile, read_documents};
use ashore_report::Reporter;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::Revision;

const FILE: &str = ".ashore/secrets.json";

#[derive(Serialize, Deserialize)]
struct ChartFile {
    name: String,
    data: Option<String>,
}

#[derive(Deserialize)]
struct ChartFiles {
    files: Option<Vec<ChartFile>>,
}

impl Revision {
    /// Has `reporter` mask them, and the values that have a secret's name.
    pub fn register_secrets(&self, reporter: &Reporter) {
        self.config.iter().for_each(|(name, value)| reporter.register_settings(name, value));
        if let Some(listed) = self.listed_secrets() {
            reporter.register_stored_secrets(&listed);
        }
    }

    pub fn listed_secrets(&self) -> Option<Vec<String>> {
        self.rest.get("chart").filter(|chart| chart.get().contains(FILE))?;
        let file = self.field::<ChartFiles>("chart")?.files?.into_iter().find(|file| file.name == FILE)?;
        serde_json::from_slice(&STANDARD.decode(file.data?).ok()?).ok()
    }

    /// Lists those that `reporter` knows and that the revision holds. False if there is none.
    pub fn list_secrets(&mut self, reporter: &Reporter) -> bool {
        let secrets = reporter.secrets_in(|| {
            let documents = read_documents(&SourceFile::new("release", self.documents()), &mut Vec::new());
            let objects = documents.into_iter().flatten().map(|document| document.value);
            objects.chain([Value::from(self.config.clone())]).collect()
        });
        let chart = || self.field::<BTreeMap<String, Box<RawValue>>>("chart");
        let Some(mut chart) = (!secrets.is_empty()).then(chart).flatten() else { return false };
        let mut files = self.field::<ChartFiles>("chart").and_then(|chart| chart.files).unwrap_or_default();
        files.retain(|file| file.name != FILE);
        files.push(ChartFile { name: FILE.into(), data: Some(STANDARD.encode(Value::from(secrets).to_string())) });
        chart.extend(serde_json::value::to_raw_value(&files).ok().map(|files| ("files".into(), files)));
        self.set_field("chart", &chart);
        true
    }
}
