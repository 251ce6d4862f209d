//! Variables that no step of a stack can read. A step that is left out of this run counts too.

use ashore_manifest::{SourceKind, Template};

use crate::{Stack, file::EXPRESSIONS, known::is_inline, stack::Entry, validate::Prepared};

impl Stack {
    pub(crate) fn warn_of_unused_variables(&self, prepared: &Prepared) {
        // A saved plan has had its warnings, and its files are not read again.
        if !self.reviewed.is_empty() || self.variables.own().is_empty() {
            return;
        }
        for (entry, tasks) in self.entries.iter().zip(prepared) {
            self.note_reads(entry);
            let was_rendered =
                |tasks: &Vec<crate::expand::Task>| !tasks.is_empty() && tasks.iter().all(|task| task.action.is_some());
            if !tasks.as_ref().is_ok_and(was_rendered) {
                self.note_reads_of_files(entry);
            }
        }
        self.reporter.found(self.variables.unread(&self.flags));
    }

    /// Notes what the step's own templates and expressions can read.
    pub(crate) fn note_reads(&self, entry: &Entry) {
        for (path, text) in entry.templates() {
            self.template(entry, &path, text).note_reads(&self.variables);
        }
        let expressions = EXPRESSIONS.iter().map(|key| &entry.raw[key]).chain([&entry.raw["metric"]["condition"]]);
        for expression in expressions.filter_map(|expression| expression.as_str()) {
            self.variables.note_reads(expression);
        }
    }

    fn note_reads_of_files(&self, entry: &Entry) {
        let Some(written) = entry.raw["manifest"].as_str().filter(|text| !is_inline(text)) else { return };
        if written.contains("{{") {
            // Its files are not known, so any variable may be theirs.
            return self.variables.note_reads("vars");
        }
        let Ok(path) = self.find(written, &entry.place) else { return };
        if let SourceKind::Manifests(source) = SourceKind::of(&path) {
            for file in source.files().iter().flatten().filter(|file| file.is_template()) {
                Template::of_file(file).note_reads(&self.variables);
            }
        }
    }
}
