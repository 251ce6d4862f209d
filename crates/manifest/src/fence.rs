//! The places that sources may be read from, where a run has been held to some.
//!
//! What Ashore opens is checked as it is opened. What another program would open is looked for beforehand.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use ashore_report::{Code, Finding};
use ashore_syntax::Json;
use serde_json::Value;
use walkdir::WalkDir;

pub const VARIABLE: &str = "ASHORE_SOURCES_BELOW";

static PLACES: LazyLock<Option<Vec<PathBuf>>> = LazyLock::new(|| {
    let list = std::env::var_os(VARIABLE)?;
    Some(std::env::split_paths(&list).filter_map(|place| place.canonicalize().ok()).collect())
});

fn refusal(what: impl std::fmt::Display) -> Box<Finding> {
    let cause = format!("{what}, and this run may read only below its own folder");
    Finding::new(Code::UnreadableSource, cause, "run the ashore command directly, outside the MCP server").into()
}

/// Links are followed. A path that does not exist is judged by the nearest folder that does.
/// Some programs take `..` out as text first, so it must be within by that reading too.
pub fn check(path: &Path) -> Result<(), Box<Finding>> {
    let Some(places) = &*PLACES else { return Ok(()) };
    let whole = std::path::absolute(Path::new(".").join(path)).unwrap_or_default();
    let as_text = ashore_system::without_dots(&whole);
    let is_within = |path: &PathBuf| {
        let real = path.ancestors().find_map(|own| own.canonicalize().ok());
        real.is_some_and(|real| places.iter().any(|place| real.starts_with(place)))
    };
    match [whole, as_text].iter().all(is_within) {
        true => Ok(()),
        false => Err(refusal(format_args!("{} is elsewhere", path.display()))),
    }
}

/// For what cannot be held to a folder at all.
pub fn forbid(what: &str) -> Result<(), Box<Finding>> {
    if PLACES.is_some() { Err(refusal(what)) } else { Ok(()) }
}

/// For a folder that another program reads whole.
pub fn check_tree(folder: &Path) -> Result<(), Box<Finding>> {
    if PLACES.is_none() {
        return Ok(());
    }
    check(folder)?;
    let mut entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    entries.try_for_each(|entry| if entry.path_is_symlink() { check(entry.path()) } else { Ok(()) })
}

/// Follows what one file names to the next. `read` gives the documents at a path, each with the folder that its own paths start from.
/// `named` gives those, or `None` if they cannot all be told.
pub fn check_references(
    start: &Path,
    read: impl Fn(&Path) -> Vec<(PathBuf, Value)>,
    named: impl Fn(&Value) -> Option<Vec<String>>,
) -> Result<(), Box<Finding>> {
    let (mut open, mut seen) = (Vec::from_iter(PLACES.is_some().then(|| start.to_owned())), HashSet::new());
    while let Some(path) = open.pop() {
        check(&path)?;
        let is_new = seen.insert(path.canonicalize().ok());
        for (folder, document) in if is_new { read(&path) } else { Vec::new() } {
            let is_plain = |name: &String| {
                !name.contains(['$', '~', '@']) && !name.contains("://") && !name.starts_with("github.com")
            };
            match named(&document).filter(|names| names.iter().all(is_plain)) {
                Some(names) => open.extend(names.iter().map(|name| folder.join(name))),
                None => return forbid(&format!("{} names something that may be anywhere", path.display())),
            }
        }
    }
    Ok(())
}

/// The texts in `value`: itself, its items, or what those have under one of `keys`.
pub fn texts(value: &Value, keys: &[&str]) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Object(_) => keys.iter().flat_map(|key| texts(&value[key], keys)).collect(),
        _ => value.items().iter().flat_map(|item| texts(item, keys)).collect(),
    }
}
