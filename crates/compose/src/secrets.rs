//! The values that reach a project's containers from outside its files, and that their logs may repeat.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::SourceFile;
use ashore_report::{Failure, Reporter};
use ashore_syntax::Json;
use serde_json::Value;

/// A secret may be any file, such as a whole database.
const MOST_READ: u64 = 1 << 20;

/// Returns the variables of the project's own env files.
pub(crate) fn hide_env_files(
    given: &[PathBuf],
    default: &Path,
    reporter: &Reporter,
) -> Result<HashMap<String, String>, Failure> {
    let mut variables = HashMap::new();
    for path in given.iter().map(PathBuf::as_path).chain((given.is_empty() && default.is_file()).then_some(default)) {
        variables.extend(variables_in(&*SourceFile::open(path)?, reporter));
    }
    variables.values().for_each(|value| reporter.hide(value));
    Ok(variables)
}

/// The same for the env files of services, whose good lines show once Compose has resolved the project.
pub(crate) fn hide_unreadable_lines(document: &Value, folder: &Path, reporter: &Reporter) {
    let listed = entries(&document["services"])
        .flat_map(|service| service["env_file"].items().iter().chain([&service["env_file"]]));
    let paths = listed.filter_map(|entry| entry.as_str().or(entry["path"].as_str())).map(|path| folder.join(path));
    for file in paths.filter(|path| path.is_file()).filter_map(|path| SourceFile::open(&path).ok()) {
        variables_in(&file, reporter);
    }
}

/// A line that Compose cannot read either is quoted in its error, and so is masked here.
fn variables_in(file: &SourceFile, reporter: &Reporter) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for entry in dotenvy::from_read_iter(file.text.as_bytes()) {
        match entry {
            Ok(variable) => variables.push(variable),
            Err(dotenvy::Error::LineParse(line, _)) => {
                reporter.hide_input(line.split_once('=').map_or(&*line, |(_, value)| value).trim())
            }
            Err(_) => break,
        }
    }
    variables
}

/// What a container gets that no Compose file shows came from an env file or from the environment.
pub(crate) fn not_written(config: &Value, texts: &[Arc<SourceFile>]) -> Vec<String> {
    let values = entries(&config["services"]).flat_map(|service| entries(&service["environment"])).map(Json::text);
    values
        .filter(|value| !texts.iter().any(|file| file.text.contains(value)))
        .map(|value| value.replace("$$", "$"))
        .collect()
}

/// Each of the project's `secrets`. One that cannot be read here is Compose's to complain of.
pub(crate) fn hide_declared(config: &Value, env_files: &HashMap<String, String>, reporter: &Reporter) {
    let in_file = |path: &str| {
        let mut bytes = Vec::new();
        File::open(Some(path).filter(|path| Path::new(path).is_file())?)
            .ok()?
            .take(MOST_READ)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    for secret in entries(&config["secrets"]) {
        let value =
            secret["file"].as_str().and_then(in_file).or_else(|| variable(secret["environment"].as_str()?, env_files));
        value.into_iter().for_each(|value| reporter.confide(value.trim()));
    }
}

/// As Compose looks it up.
pub(crate) fn variable(name: &str, env_files: &HashMap<String, String>) -> Option<String> {
    std::env::var(name).ok().or_else(|| env_files.get(name).cloned())
}

fn entries(map: &Value) -> impl Iterator<Item = &Value> {
    map.as_object().into_iter().flat_map(|entries| entries.values())
}
