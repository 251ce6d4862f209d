//! A chart's values, read once: as arguments for Helm, and as files that findings can point at.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::{Provenance, SourceFile, merge, read_documents, read_piped_settings, read_settings};
use ashore_report::{Failure, MASK, Reporter, SecretOrigin, is_secret_name, text};
use ashore_system::{Program, write_private};
use serde_json::{Map, Value};

use crate::{Assignment, Chart, Place, SetFlag, Values, assignment::nested, pinned_files::PinnedFiles};

/// In a fleet: the files as they were checked, and a private folder in which Helm finds them.
type Pinned<'a> = Option<(&'a PinnedFiles, &'a Path)>;

#[derive(Default)]
pub(crate) struct ChartValues {
    /// The files that Helm reads itself.
    plain: Vec<PathBuf>,
    /// Decrypted values and inline ones, which reach it on standard input.
    merged: Map<String, Value>,
    /// Each argument, and how it is shown.
    flags: Vec<(String, String)>,
    /// All of them. Later ones override earlier ones.
    pub layers: Vec<Arc<SourceFile>>,
    /// The original of each pinned file that Helm is given.
    pub copies: BTreeMap<PathBuf, PathBuf>,
}

impl ChartValues {
    /// `defaults` are the chart's own.
    pub async fn read(
        chart: &Chart,
        defaults: &Value,
        pinned: Pinned<'_>,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        let mut given = Self::default();
        // A default is often a common word, which is only kept out of Helm's errors.
        reporter.register_defaults(defaults);
        each_leaf("", defaults, &mut |name, value| {
            if is_secret_name(name) {
                reporter.register_secret(value, SecretOrigin::ProgramArgument);
            }
        });
        for values in &chart.values {
            given.add(values, pinned, reporter).await?;
        }
        let by_image =
            |text| Assignment { place: Some(Place { file: "--image".into(), line: None }), ..SetFlag::Text.with(text) };
        let mut all: Vec<_> =
            chart.set.iter().cloned().chain(chart.image_values(defaults)?.into_iter().map(by_image)).collect();
        all.sort_by_key(|assignment| assignment.flag);
        for mut assignment in all {
            if let (SetFlag::File, Some((files, folder))) = (assignment.flag, pinned) {
                assignment.text = given.with_pinned_files(&assignment.text, files, folder)?;
            }
            given.assign(&assignment, reporter);
        }
        Ok(given)
    }

    /// `a=one.txt,b=two.txt`, with a copy in the place of each file.
    fn with_pinned_files(&mut self, text: &str, files: &PinnedFiles, folder: &Path) -> Result<String, Failure> {
        let mut pairs = Vec::new();
        for pair in text.split(',') {
            let read = pair.split_once('=').and_then(|(name, path)| Some((name, path, files.bytes(path.as_ref())?)));
            pairs.push(match read {
                Some((name, path, bytes)) => {
                    // Helm takes a backslash here for an escape.
                    let copy = self.write_copy(path.as_ref(), &bytes, folder)?;
                    format!("{name}={}", copy.to_string_lossy().replace('\\', "/"))
                }
                None => pair.into(),
            });
        }
        Ok(pairs.join(","))
    }

    fn write_copy(&mut self, original: &Path, bytes: &[u8], folder: &Path) -> Result<PathBuf, Failure> {
        let copy = folder.join(format!("values-{}.yaml", self.copies.len()));
        write_private(&copy, bytes)?;
        self.copies.insert(copy.clone(), original.into());
        Ok(copy)
    }

    async fn add(&mut self, values: &Values, pinned: Pinned<'_>, reporter: &Reporter) -> Result<(), Failure> {
        let (file, path) = match values {
            Values::File(path) => {
                let is_piped = path.as_os_str() == "-";
                let file = match pinned {
                    _ if is_piped => read_piped_settings(reporter).await?,
                    Some((files, _)) => files.values(path, reporter).await?,
                    None => read_settings(path, reporter).await?,
                };
                let can_be_read_again = pinned.is_some() || (path.is_file() && !file.name.contains([',', '"']));
                let is_plain = !is_piped && file.provenance.is_none() && can_be_read_again;
                (file, is_plain.then_some(path))
            }
            Values::Generated { path, place, is_secret } => {
                let generated = match pinned {
                    Some((files, _)) => files.values(path, reporter).await?,
                    None => SourceFile::open(path)?,
                };
                let file = layer(place, generated.text.clone());
                if *is_secret {
                    each_leaf("", &content(&file).into(), &mut |_, value| {
                        reporter.register_secret(value, SecretOrigin::Marked)
                    });
                }
                (file, Some(path))
            }
            Values::Read(file) => (file.clone(), None),
            Values::Inline(values, place) => {
                // A stack may have filled them in from the command line or the environment.
                let values = Value::from(values.clone());
                each_leaf("", &values, &mut |_, value| reporter.register_secret(value, SecretOrigin::ProgramArgument));
                (layer(place, values.to_string()), None)
            }
        };
        register_secret_values(&content(&file).into(), reporter);
        match path.filter(|_| self.merged.is_empty()) {
            Some(path) => {
                let path = match pinned {
                    Some((_, folder)) => self.write_copy(path, file.text.as_bytes(), folder)?,
                    None => path.clone(),
                };
                self.plain.push(path);
            }
            None => {
                for document in read_documents(&file, &mut Vec::new()) {
                    merge(&mut self.merged, document?.value.as_object().cloned().unwrap_or_default());
                }
            }
        }
        self.layers.push(file);
        Ok(())
    }

    /// The command is shown in plans and errors, so it shows the names and never the values.
    fn assign(&mut self, assignment: &Assignment, reporter: &Reporter) {
        let (flag, mut names) = (assignment.flag.name(), Vec::new());
        for (name, mut value) in assignment.pairs() {
            if assignment.flag == SetFlag::File {
                value = value.as_str().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default().into();
            }
            each_leaf("", &value, &mut |_, value| reporter.register_secret(value, SecretOrigin::ProgramArgument));
            let values = nested(&name, value);
            reporter.register_settings("", &values);
            let place =
                assignment.place.clone().unwrap_or_else(|| Place { file: format!("{flag} {name}"), line: None });
            self.layers.push(layer(&place, values.to_string()));
            names.push(format!("{name}={MASK}"));
        }
        names.dedup();
        self.flags.push((format!("{flag}={}", assignment.text), format!("{flag}={}", names.join(","))));
    }

    pub fn add_to(&self, mut helm: Program) -> Program {
        for path in &self.plain {
            helm = match self.copies.get(path) {
                Some(original) => helm.private_arg(
                    format!("--values={}", path.display()),
                    text::shell_word(&format!("--values={}", original.display())),
                ),
                None => helm.each("--values", [path]),
            };
        }
        if !self.merged.is_empty() {
            helm = helm.args(["--values=-"]).input(Value::from(self.merged.clone()).to_string().into());
        }
        self.flags.iter().fold(helm, |helm, (argument, shown)| helm.private_arg(argument, shown.clone()))
    }

    pub fn is_empty(&self) -> bool {
        self.layers.iter().all(|layer| content(layer).is_empty())
    }
}

/// Those that are reused may once have been given by `--set`, or encrypted, so Helm's errors may echo none of them.
pub(crate) fn register_stored_values(values: &Map<String, Value>, are_reused: bool, reporter: &Reporter) {
    let values = Value::from(values.clone());
    if are_reused {
        each_leaf("", &values, &mut |_, value| reporter.register_secret(value, SecretOrigin::ProgramArgument));
    }
    register_secret_values(&values, reporter);
}

/// `tlsSecret` and `topologyKey` name something that findings must show, so such are only kept out of Helm's errors.
fn register_secret_values(values: &Value, reporter: &Reporter) {
    each_leaf("", values, &mut |name, value| {
        if is_secret_name(name) {
            reporter.register_secret(value, SecretOrigin::ProgramArgument);
        }
    });
    reporter.register_settings("", values);
}

fn layer(place: &Place, text: String) -> Arc<SourceFile> {
    SourceFile::generated(&place.file, text, Provenance::Given(place.line))
}

/// The values in a file, as far as it can be read.
pub(crate) fn content(file: &Arc<SourceFile>) -> Map<String, Value> {
    let mut all = Map::new();
    for document in read_documents(file, &mut Vec::new()).into_iter().flatten() {
        if let Value::Object(values) = document.value {
            merge(&mut all, values);
        }
    }
    all
}

pub(crate) fn each_leaf(name: &str, value: &Value, take: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| each_leaf(name, field, take)),
        Value::Array(items) => items.iter().for_each(|item| each_leaf(name, item, take)),
        Value::String(text) => take(name, text),
        Value::Number(number) => take(name, &number.to_string()),
        Value::Bool(_) | Value::Null => {}
    }
}
