use std::{ops::Range, sync::Arc};

use ashore_report::{FieldPath, Location};
use serde::{Deserialize, Serialize};

use crate::{SourceFile, yaml};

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

    /// The line of `field`, or of the nearest field around it that is written down.
    pub fn locate(&self, field: &FieldPath) -> Location {
        let list = self.items.iter().fold(FieldPath::default(), |path, index| path.key("items").index(*index));
        self.at_line(yaml::line_of(self.text(), &list.join(field)))
    }

    /// A place by its line within the document.
    pub(crate) fn at_line(&self, line: usize) -> Location {
        self.file.location(self.first_line + line.saturating_sub(1), !self.may_hold_a_secret())
    }

    /// Judged from the text, because a document that does not parse is quoted too.
    fn may_hold_a_secret(&self) -> bool {
        let squeezed: String = self.text().chars().filter(|c| !c.is_whitespace() && !"\"'".contains(*c)).collect();
        let squeezed = squeezed.to_lowercase();
        squeezed.contains("kind:secret") || squeezed.contains("stringdata") || !squeezed.contains("kind:")
    }
}
