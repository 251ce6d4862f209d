use std::{
    fs::File,
    io::Read,
    path::Path,
    sync::{Arc, OnceLock},
};

use ashore_report::{Code, Finding, Location};
use ashore_system::sources;
use serde::{Deserialize, Serialize};

pub(crate) const LARGEST_MIB: u64 = 256;
const LARGEST_FILE: u64 = LARGEST_MIB << 20;

/// The text of one file, under the name that the user knows it by.
#[derive(Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
    /// Absent for a text that a person wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(skip)]
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), provenance: None, line_starts: OnceLock::new() })
    }

    pub fn generated(name: impl Into<String>, text: String, provenance: Provenance) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text, provenance: Some(provenance), line_starts: OnceLock::new() })
    }

    pub fn is_template(&self) -> bool {
        Path::new(&self.name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("hb"))
    }

    /// Whether it holds nothing, not even a comment, as after a `>` redirect that failed.
    pub fn is_blank(&self) -> bool {
        self.text.lines().all(|line| matches!(line.trim_start_matches('\u{feff}').trim(), "" | "---"))
    }

    /// For a blank file, where objects would be pruned.
    pub fn blank_finding(&self) -> Finding {
        let cause = format!("{} is empty, and objects that it may have held are missing from the source", self.name);
        let fix = "restore the file; if it is meant to be empty, delete it or put a comment in it";
        Finding::new(Code::EmptyFile, cause, fix).located(self.place())
    }

    /// The file as a whole.
    pub fn place(&self) -> Location {
        Location { file: self.name.clone(), line: None, text: None }
    }

    /// The number of the line that passes `test`, if exactly one does.
    pub(crate) fn only_line(&self, test: impl Fn(&str) -> bool) -> Option<usize> {
        let mut numbers = self.text.lines().zip(1..).filter(|(line, _)| test(line)).map(|(_, number)| number);
        numbers.next().filter(|_| numbers.next().is_none())
    }

    pub fn open(path: &Path) -> Result<Arc<Self>, Box<Finding>> {
        Ok(Self::new(path.display().to_string(), with_line_feeds(Self::verbatim(path)?)))
    }

    /// The text with its line ends as they are, for a file that is copied and not parsed.
    pub(crate) fn verbatim(path: &Path) -> Result<String, Box<Finding>> {
        crate::fence::check(path)?;
        sources::note(path, sources::Read::Whole);
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| cannot_read(&name, &error))?;
        if file.metadata().is_ok_and(|metadata| metadata.len() > LARGEST_FILE) {
            return Err(too_large(&name));
        }
        Self::decode(&name, file)
    }

    pub fn read(name: &str, reader: impl Read) -> Result<Arc<Self>, Box<Finding>> {
        Ok(Self::new(name, with_line_feeds(Self::decode(name, reader)?)))
    }

    /// Reads UTF-8, or UTF-16 with a byte-order mark.
    fn decode(name: &str, reader: impl Read) -> Result<String, Box<Finding>> {
        let mut bytes = Vec::new();
        reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(|error| cannot_read(name, &error))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(too_large(name));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let stray = if malformed { text.find(['\0', char::REPLACEMENT_CHARACTER]) } else { text.find('\0') };
        if let Some(position) = stray {
            let line = text[..position].matches('\n').count() + 1;
            let finding = unreadable(name, "is not UTF-8 text, nor UTF-16 with a byte-order mark", "save it as UTF-8");
            return Err(Box::new(finding.located(Location { file: name.into(), line: Some(line), text: None })));
        }
        Ok(text.into_owned())
    }

    /// A line of this file. With `quote` it carries the line's text.
    pub fn location(&self, line: usize, quote: bool) -> Location {
        let text = quote.then(|| self.line(line)).flatten().map(str::to_owned);
        Location { file: self.name.clone(), line: Some(line), text }
    }

    fn line(&self, number: usize) -> Option<&str> {
        let after_breaks = || self.text.match_indices('\n').map(|(position, _)| position + 1);
        let starts = self.line_starts.get_or_init(|| [0].into_iter().chain(after_breaks()).collect());
        self.text.get(*starts.get(number.saturating_sub(1))?..)?.lines().next()
    }
}

/// YAML takes a lone carriage return for a line break, and so must whatever splits documents and counts lines.
fn with_line_feeds(text: String) -> String {
    if text.match_indices('\r').all(|(position, _)| text[position..].starts_with("\r\n")) {
        return text;
    }
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn unreadable(name: &str, problem: &str, fix: &str) -> Finding {
    let location = Location { file: name.into(), line: None, text: None };
    Finding::new(Code::UnreadableSource, format!("{name} {problem}"), fix).located(location)
}

pub(crate) fn cannot_read(name: &str, error: &std::io::Error) -> Box<Finding> {
    Box::new(match error.kind() {
        std::io::ErrorKind::NotFound => {
            let guess = ashore_system::did_you_mean_file(name.as_ref());
            unreadable(name, "does not exist", &format!("check the path, and the folder you are in{guess}"))
        }
        _ => unreadable(name, &format!("cannot be read: {error}"), "check that it is a file that you may read"),
    })
}

fn too_large(name: &str) -> Box<Finding> {
    let problem = format!("is larger than the limit of {LARGEST_MIB} MiB");
    Box::new(unreadable(name, &problem, "split it into several files"))
}

/// What a generated text was made from.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Provenance {
    /// For each line of the text, its line in `file`.
    Template { file: Arc<SourceFile>, lines: Vec<usize> },
    /// The encrypted file, which has the same documents and fields.
    Encrypted(Arc<SourceFile>),
    /// The files of a kustomization, its own first, and each before those that it overrides.
    Kustomization(Vec<Arc<SourceFile>>),
    /// Helm heads each document with the template that it came from.
    Chart(Arc<ChartSources>),
    /// Values that were given in another form, by the flag or at this line of the file that the text is named after.
    Given(Option<usize>),
    /// Values that are a field of an object, at this path.
    Field(ObjectPlace, String),
}

/// Where an object is, for a text that is made from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectPlace {
    pub(crate) file: Arc<SourceFile>,
    pub(crate) document: std::ops::Range<usize>,
    pub(crate) first_line: usize,
    pub(crate) items: Vec<usize>,
}

/// What a chart's objects are made from.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ChartSources {
    /// By the paths that Helm knows them by.
    pub templates: std::collections::BTreeMap<String, Arc<SourceFile>>,
    /// Later ones override earlier ones.
    pub values: Vec<Arc<SourceFile>>,
    /// For a chart that is no folder, the object that asks for it. It stands in for a template, which nobody can edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_for_by: Option<ObjectPlace>,
}
