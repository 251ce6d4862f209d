//! `--var-file` and `--var`.

use std::path::{Path, PathBuf};

use ashore_report::{Failure, Reporter, SecretOrigin};
use ashore_system::sources::{self, Read};
use serde_json::{Map, Value};

use crate::{file, read_as_written, read_settings, sops};

/// They are read once, however many stacks are given them: a file may be a pipe, or take a key to decrypt.
#[derive(Clone, Default)]
pub struct VariableFlags {
    pub(super) files: Vec<(PathBuf, Map<String, Value>)>,
    pub(super) pairs: Vec<(String, String)>,
}

impl VariableFlags {
    pub async fn read(files: &[PathBuf], pairs: &[String], reporter: &Reporter) -> Result<Self, Failure> {
        let mut flags = Self::default();
        for path in files {
            flags.files.push((path.clone(), read_file(path, reporter).await?));
        }
        for pair in pairs {
            let parts = pair.split_once('=').filter(|(name, _)| name.split('.').all(|part| !part.is_empty()));
            let (name, value) =
                parts.ok_or_else(|| Failure::usage("a --var has no name or no =", "write --var NAME=VALUE"))?;
            reporter.register_secret(value, SecretOrigin::ProgramArgument);
            reporter.register_settings(name, &value.into());
            flags.pairs.push((name.into(), value.into()));
        }
        Ok(flags)
    }

    /// Each file, with the dotted names of its variables.
    pub fn files(&self) -> impl Iterator<Item = (&Path, Vec<String>)> {
        self.files.iter().map(|(path, variables)| (path.as_path(), dotted_names(variables)))
    }

    /// Each `--var`, with its value.
    pub fn pairs(&self) -> &[(String, String)] {
        &self.pairs
    }

    /// Those of `--var`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.pairs.iter().map(|(name, _)| name.as_str())
    }
}

/// A file of variables, which may be encrypted.
pub(super) async fn read_file(path: &Path, reporter: &Reporter) -> Result<Map<String, Value>, Failure> {
    sources::note(path, Read::MayBeLocal);
    let file = read_settings(path, reporter).await?;
    match read_as_written(&file)?.map(|document| document.value) {
        Some(value) if sops::ciphertext_in(&value).is_some() => {
            let problem = "holds ciphertext and has no sops section";
            Err(file::unreadable(&file.name, problem, "encrypt it again with sops").into())
        }
        Some(Value::Object(map)) => Ok(map),
        Some(_) => Err(file::unreadable(&file.name, "is not a map", "write name: value lines").into()),
        None => Ok(Map::new()),
    }
}

pub(super) fn dotted_names(variables: &Map<String, Value>) -> Vec<String> {
    let names = |(name, value): (&String, &Value)| match value.as_object().filter(|inner| !inner.is_empty()) {
        Some(inner) => dotted_names(inner).into_iter().map(|rest| format!("{name}.{rest}")).collect(),
        None => vec![name.clone()],
    };
    variables.iter().flat_map(names).collect()
}
