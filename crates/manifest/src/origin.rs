use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use ashore_report::{FieldPath, Location};
use serde::{Deserialize, Serialize};

use crate::{ObjectPlace, Provenance, SourceFile, yaml::Lines};

/// Where an object is written. Lines are found by reading its document again, so a run with no findings pays nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin<File = Arc<SourceFile>> {
    pub(crate) file: File,
    pub(crate) document: Range<usize>,
    /// The line of the file that the document starts on.
    first_line: usize,
    /// The object's position in each List around it, outermost first.
    pub(crate) items: Vec<usize>,
    /// Shared by the items of a List, so that its document is read again once and not for each of them.
    #[serde(skip)]
    reread: Option<Arc<OnceLock<Reread>>>,
}

#[derive(Debug)]
struct Reread {
    lines: Lines,
    is_safe_to_quote: bool,
}

impl<File> Origin<File> {
    pub(crate) fn in_file<Other>(&self, file: Other) -> Origin<Other> {
        let (document, items, reread) = (self.document.clone(), self.items.clone(), self.reread.clone());
        Origin { file, document, first_line: self.first_line, items, reread }
    }
}

impl From<&Origin> for ObjectPlace {
    fn from(origin: &Origin) -> Self {
        let Origin { file, document, first_line, items, .. } = origin.clone();
        Self { file, document, first_line, items }
    }
}

impl From<&ObjectPlace> for Origin {
    fn from(place: &ObjectPlace) -> Self {
        let ObjectPlace { file, document, first_line, items } = place.clone();
        Self { file, document, first_line, items, reread: None }
    }
}

impl Origin {
    /// That of an object which is made from the template at `path` of this one.
    pub fn of_generated(&self, path: &str) -> Self {
        Self::new(
            &SourceFile::generated(&self.file.name, String::new(), Provenance::Field(self.into(), path.into())),
            0..0,
            1,
        )
    }

    /// Whether Helm has taken it from a `crds/` folder.
    pub fn is_in_crds_of_a_chart(&self) -> bool {
        let mut sources = self.text().lines().filter_map(|line| line.strip_prefix("# Source: "));
        sources.any(|source| {
            source.split('/').rev().skip(1).any(|folder| folder == "crds") && !source.contains("/templates/")
        })
    }

    pub(crate) fn new(file: &Arc<SourceFile>, document: Range<usize>, first_line: usize) -> Self {
        Self { file: file.clone(), document, first_line, items: Vec::new(), reread: None }
    }

    /// For a document that is asked for many lines.
    pub fn remembering(self) -> Self {
        Self { reread: Some(self.reread.unwrap_or_default()), ..self }
    }

    pub(crate) fn item(&self, index: usize) -> Self {
        Self { items: [self.items.as_slice(), &[index]].concat(), ..self.clone() }
    }

    pub(crate) fn text(&self) -> &str {
        self.file.text.get(self.document.clone()).unwrap_or_default()
    }

    pub(crate) fn list_path(&self) -> FieldPath {
        self.items.iter().fold(FieldPath::default(), |path, index| path.key("items").index(*index))
    }

    /// The line of `field`, or of the nearest field around it that is written down.
    pub fn locate(&self, field: &FieldPath) -> Location {
        let (line, quote) = self.with_reread(|reread| (self.line_in(reread, field), reread.is_safe_to_quote));
        self.place(field, line, quote)
    }

    /// The same in a file that is no manifest, whose caller knows that this field is no secret.
    pub fn quote(&self, field: &FieldPath) -> Location {
        self.place(field, self.with_reread(|reread| self.line_in(reread, field)), true)
    }

    /// The keys of the map at `field`, in the order in which they are written.
    pub fn keys_of(&self, field: &FieldPath) -> Vec<String> {
        self.with_reread(|reread| reread.lines.keys_of(&self.list_path().join(field)))
    }

    fn line_in(&self, reread: &Reread, field: &FieldPath) -> usize {
        reread.lines.of(&self.list_path().join(field))
    }

    fn with_reread<T>(&self, look: impl FnOnce(&Reread) -> T) -> T {
        let read = || Reread { lines: Lines::new(self.text()), is_safe_to_quote: self.is_safe_to_quote() };
        match &self.reread {
            Some(shared) => look(shared.get_or_init(read)),
            None => look(&read()),
        }
    }

    /// A place by its line within the document.
    pub(crate) fn at_line(&self, line: usize) -> Location {
        self.place(&FieldPath::default(), line, self.is_safe_to_quote())
    }

    pub(crate) fn place(&self, field: &FieldPath, line: usize, quote: bool) -> Location {
        let line = self.first_line + line.saturating_sub(1);
        match &self.file.provenance {
            Some(provenance) => provenance.locate(self, field, line, quote),
            None => self.file.location(line, quote),
        }
    }

    pub(crate) fn is_safe_to_quote(&self) -> bool {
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
