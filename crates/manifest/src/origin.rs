use std::{ops::Range, sync::Arc};

use ashore_report::{FieldPath, Location};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{SourceFile, read_documents, yaml};

/// Where an object is written. Lines are found by reading its document again, so a run with no findings pays nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin<File = Arc<SourceFile>> {
    pub(crate) file: File,
    document: Range<usize>,
    /// The line of the file that the document starts on.
    first_line: usize,
    /// The object's position in each List around it, outermost first.
    items: Vec<usize>,
}

impl<File> Origin<File> {
    pub(crate) fn in_file<Other>(&self, file: Other) -> Origin<Other> {
        Origin { file, document: self.document.clone(), first_line: self.first_line, items: self.items.clone() }
    }
}

impl Origin {
    pub(crate) fn new(file: &Arc<SourceFile>, document: Range<usize>, first_line: usize) -> Self {
        Self { file: file.clone(), document, first_line, items: Vec::new() }
    }

    pub(crate) fn item(&self, index: usize) -> Self {
        Self { items: [self.items.as_slice(), &[index]].concat(), ..self.clone() }
    }

    pub(crate) fn text(&self) -> &str {
        self.file.text.get(self.document.clone()).unwrap_or_default()
    }

    /// The object as it is written.
    pub(crate) fn value(&self) -> Option<Value> {
        let document = read_documents(&SourceFile::new("", self.text()), &mut Vec::new()).pop()?.ok()?;
        self.list_path().get(&document.value).cloned()
    }

    /// The same object in a file with the same documents.
    pub(crate) fn counterpart_in(&self, other: &Arc<SourceFile>) -> Option<Self> {
        let origins =
            |file| read_documents(file, &mut Vec::new()).into_iter().flatten().map(|document| document.origin);
        let (_, theirs) = origins(&self.file).zip(origins(other)).find(|(own, _)| own.document == self.document)?;
        Some(Self { items: self.items.clone(), ..theirs })
    }

    fn list_path(&self) -> FieldPath {
        self.items.iter().fold(FieldPath::default(), |path, index| path.key("items").index(*index))
    }

    /// The line of `field`, or of the nearest field around it that is written down.
    pub fn locate(&self, field: &FieldPath) -> Location {
        self.place(field, self.line_of(field), self.is_safe_to_quote())
    }

    /// The same in a file that is no manifest, whose caller knows that this field is no secret.
    pub fn quote(&self, field: &FieldPath) -> Location {
        self.place(field, self.line_of(field), true)
    }

    fn line_of(&self, field: &FieldPath) -> usize {
        yaml::line_of(self.text(), &self.list_path().join(field))
    }

    /// A place by its line within the document.
    pub(crate) fn at_line(&self, line: usize) -> Location {
        self.place(&FieldPath::default(), line, self.is_safe_to_quote())
    }

    fn place(&self, field: &FieldPath, line: usize, quote: bool) -> Location {
        let line = self.first_line + line.saturating_sub(1);
        match &self.file.provenance {
            Some(provenance) => provenance.locate(self, field, line, quote),
            None => self.file.location(line, quote),
        }
    }

    fn is_safe_to_quote(&self) -> bool {
        squeezed(self.text()).contains("kind:") && !names_a_secret(self.text())
    }
}

/// Judged from the text, because a document that does not parse is quoted too.
pub(crate) fn names_a_secret(text: &str) -> bool {
    let text = squeezed(text);
    text.contains("kind:secret") || text.contains("stringdata")
}

fn squeezed(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !"\"'".contains(*c)).collect::<String>().to_lowercase()
}
