//! The variables that a run was given on its command line, by name, so that the next one can miss them.

use ashore_report::{Code, Finding, text};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariableFile {
    pub path: String,
    /// Their names, and never their values.
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GivenVariables {
    /// Those of `--var-file`.
    pub files: Vec<VariableFile>,
    /// The names of `--var`.
    pub names: Vec<String>,
}

impl GivenVariables {
    fn gives(&self, name: &String) -> bool {
        self.names.contains(name) || self.files.iter().any(|file| file.variables.contains(name))
    }

    /// A warning if nothing now gives a variable that `revision` had by `--var`.
    pub(crate) fn forgotten_names(&self, revision: u64, earlier: &[String]) -> Option<Finding> {
        let missing: Vec<_> = earlier.iter().filter(|name| !self.gives(name)).collect();
        if missing.is_empty() {
            return None;
        }
        let cause =
            format!("revision {revision} had --var for {}, and this run does not", text::list_at_most(6, missing));
        Some(Finding::new(Code::ValuesLost, cause, "pass it again, unless the defaults are meant"))
    }

    /// A warning for each file of `revision` whose variables nothing gives now. A file may have another name each time.
    pub(crate) fn forgotten_files(&self, revision: u64, earlier: &[VariableFile]) -> Vec<Finding> {
        let warn = |then: &VariableFile| {
            let is_replaced = |now: &VariableFile| {
                let is_new = earlier.iter().all(|other| other.path != now.path);
                now.path == then.path || (is_new && now.variables.iter().any(|name| then.variables.contains(name)))
            };
            let missing: Vec<_> = then.variables.iter().filter(|name| !self.gives(name)).collect();
            if missing.is_empty() || self.files.iter().any(is_replaced) {
                return None;
            }
            let (path, missing) = (text::shell_word(&then.path), text::list_at_most(6, missing));
            let cause = format!("revision {revision} had --var-file {path}, and nothing in this run gives {missing}");
            Some(Finding::new(Code::ValuesLost, cause, "pass it again, unless the defaults are meant"))
        };
        earlier.iter().filter_map(warn).collect()
    }
}

/// A warning if `revision` had `--image`, and its image is now neither given nor among the `documents`.
pub(crate) fn forgotten_images(revision: u64, earlier: &[String], documents: &[Box<RawValue>]) -> Option<Finding> {
    let is_missing = |given: &&String| {
        let reference = given.rsplit('=').next().unwrap_or(given);
        !documents.iter().any(|document| document.get().contains(reference))
    };
    let given = text::shell_word(earlier.iter().find(is_missing).filter(|_| !documents.is_empty())?);
    let cause = format!("revision {revision} had --image {given}, and this run has no --image");
    Some(Finding::new(Code::ValuesLost, cause, "pass it again, unless the source's own image is meant"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_missed_unless_the_source_now_has_it() {
        let documents = [RawValue::from_string(r#"{"image": "shop:2"}"#.into()).unwrap()];
        for (given, is_missed) in [("shop:3", true), ("api=shop:3", true), ("shop:2", false), ("api=shop:2", false)] {
            assert_eq!(forgotten_images(1, &[given.into()], &documents).is_some(), is_missed, "{given}");
        }
    }

    #[test]
    fn a_file_is_missed_only_if_nothing_takes_its_place() {
        let file = |path: &str, names: &str| VariableFile {
            path: path.into(),
            variables: names.split(' ').map(str::to_owned).collect(),
        };
        let earlier = [file("base.yaml", "tag"), file("prod.yaml", "tag replicas")];
        for (files, names, missed) in [
            (earlier.to_vec(), "", 0),
            (vec![], "", 2),
            (vec![file("base.yaml", "tag")], "", 1),
            (vec![file("prod.yaml", "tag")], "", 0),
            (vec![file("/dev/fd/63", "tag replicas")], "", 0),
            (vec![file("other.yaml", "colour")], "tag", 1),
            (vec![], "tag replicas", 0),
        ] {
            let given = GivenVariables { files, names: names.split(' ').map(str::to_owned).collect() };
            assert_eq!(given.forgotten_files(1, &earlier).len(), missed, "{given:?}");
        }
    }
}
