//! Which variables the templates and expressions of a run can read, so that a misspelt one is noticed.

use std::{collections::BTreeSet, sync::Arc};

use ashore_report::{Code, Finding, text};
use parking_lot::{Mutex, MutexGuard};

/// The dotted names that are mentioned. An empty one stands for all variables. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Reads(Arc<Mutex<BTreeSet<String>>>);

impl Reads {
    fn names(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock()
    }

    /// `source` is CEL, or the insides of a template's expressions.
    pub fn add(&self, source: &str) {
        let is_in_a_block = source.contains("#each") || source.contains("#with");
        let words = source.split(|letter: char| !(letter.is_alphanumeric() || "_-./@".contains(letter)));
        // A dash is part of a name in a template, and a minus in CEL.
        let words = words.flat_map(|word| word.split('-').chain([word]));
        let mut names = self.names();
        for word in words.filter(|word| !word.is_empty() && !word.starts_with('/')) {
            let word = word.replace('/', ".");
            let steps = word.split('.').filter(|step| !step.is_empty());
            let steps: Vec<_> = steps.skip_while(|step| ["@root", "this", "vars"].contains(step)).collect();
            let is_the_item = is_in_a_block && ["this", "."].contains(&word.as_str());
            if !is_the_item {
                names.insert(steps.join("."));
            }
        }
    }

    /// A warning if nothing reads the variable `name`, where `is_suspect` agrees given the names that are read.
    pub fn warning(&self, name: &str, origin: &str, is_suspect: impl Fn(&str) -> bool) -> Option<Finding> {
        let names = self.names();
        let is_within = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
        let reads = |read: &String| read.is_empty() || read == name || is_within(name, read) || is_within(read, name);
        if names.iter().any(reads) || !names.iter().map(String::as_str).chain([""]).any(is_suspect) {
            return None;
        }
        let typo = names.iter().find(|read| text::is_a_typo_of(name, read)).map(String::as_str);
        let guess = typo.or_else(|| text::nearest(name, names.iter().map(String::as_str)));
        let guess = guess.map(|guess| format!("; did you mean \"{guess}\"?")).unwrap_or_default();
        let cause = format!("no template or expression reads {origin} {name}");
        Some(Finding::new(Code::UnusedValue, cause, format!("correct its name, or leave it out{guess}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_read_by_its_name_by_a_map_that_holds_it_or_by_all_of_them() {
        for (source, name, is_read) in [
            ("default tag \"v1\"", "tag", true),
            ("default tag \"v1\"", "tga", false),
            ("vars.image.tag", "image.tag", true),
            ("vars.image.tag", "image.tga", false),
            ("image.tag", "image", true),
            ("#with image  tag  /with", "image.tag", true),
            ("#each list  this  ../tag  /each", "tag", true),
            ("#each list  this  /each", "tag", false),
            ("yaml vars", "tag", true),
            ("json this", "tag", true),
            ("my-tag", "my-tag", true),
            ("count-1 > 0", "count", true),
            ("vars[\"tag\"]", "tag", true),
            ("", "tag", false),
        ] {
            let reads = Reads::default();
            reads.add(source);
            assert_eq!(reads.warning(name, "--var", |_| true).is_none(), is_read, "{name} in {source}");
        }
    }
}
