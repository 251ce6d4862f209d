//! From a line of generated text back to the file that a person wrote.

use std::sync::Arc;

use ashore_report::{FieldPath, Location};
use serde_json::Value;

use crate::{Origin, Provenance, SourceFile, chart, kustomize, read_documents};

impl Provenance {
    /// The place of `field`, which is at `line` of the generated text.
    pub(crate) fn locate(&self, origin: &Origin, field: &FieldPath, line: usize, quote: bool) -> Location {
        match self {
            Self::Template { file, lines } => {
                file.location(lines.get(line.saturating_sub(1)).or(lines.last()).copied().unwrap_or(1), quote)
            }
            Self::Encrypted(file) => match origin.counterpart_in(file) {
                Some(counterpart) => Location { text: None, ..counterpart.locate(field) },
                None => file.place(),
            },
            Self::Kustomization(files) => origin
                .value()
                .and_then(|built| kustomize::locate(files, &built, field))
                .unwrap_or_else(|| origin.file.place()),
            Self::Chart(sources) => {
                let source = origin.text().lines().find_map(|line| line.strip_prefix("# Source: ")).map(str::trim);
                let built = origin.value().unwrap_or_default();
                let found = chart::locate(sources, source, &built, field, quote);
                let is_in_the_chart = |place: &Location| sources.values.iter().all(|values| values.name != place.file);
                match &sources.asked_for_by {
                    Some(object) if found.as_ref().is_none_or(is_in_the_chart) => {
                        Origin::from(object).locate(&FieldPath::parse("spec"))
                    }
                    _ => found.unwrap_or_else(|| origin.file.place()),
                }
            }
            Self::Given(line) => Location { line: *line, ..origin.file.place() },
            Self::Field(object, path) => {
                Location { text: None, ..Origin::from(object).locate(&FieldPath::parse(path).join(field)) }
            }
        }
    }
}

impl Origin {
    /// The object as it is written.
    fn value(&self) -> Option<Value> {
        let document = read_documents(&SourceFile::new("", self.text()), &mut Vec::new()).pop()?.ok()?;
        self.list_path().get(&document.value).cloned()
    }

    /// The same object in a file with the same documents.
    fn counterpart_in(&self, other: &Arc<SourceFile>) -> Option<Self> {
        let origins =
            |file| read_documents(file, &mut Vec::new()).into_iter().flatten().map(|document| document.origin);
        let (_, theirs) = origins(&self.file).zip(origins(other)).find(|(own, _)| own.document == self.document)?;
        Some(self.items.iter().fold(theirs, |origin, index| origin.item(*index)))
    }
}
