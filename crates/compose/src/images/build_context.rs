//! A hash of all that a build can read, by which a plan tells that it would come out as before.

use std::{io::Read, path::Path};

use ashore_engine::Hasher;
use ashore_manifest::fence;
use ashore_syntax::Json;
use globset::{GlobBuilder, GlobMatcher};
use serde_json::{Value, json};
use walkdir::WalkDir;

/// A plan that would have to read more says that it cannot tell.
const MOST_BYTES: u64 = 512 << 20;
const MOST_FILES: usize = 100_000;

/// `build` is a service's. `None` where that cannot be told, as for a context in a git repository.
pub(crate) fn hash(build: &Value) -> Option<String> {
    let is_whole = build["additional_contexts"].is_null() && build["pull"] != true && build["no_cache"] != true;
    if is_whole { of_context(build) } else { None }
}

/// Of its settings, its Dockerfile and its own context, whatever else it fetches.
pub(crate) fn of_context(build: &Value) -> Option<String> {
    let context = Path::new(build["context"].text());
    let dockerfile = context.join(build["dockerfile"].as_str().unwrap_or("Dockerfile"));
    fence::check(context).and(fence::check(&dockerfile)).ok()?;
    let ignores = [format!("{}.dockerignore", dockerfile.display()).into(), context.join(".dockerignore")];
    let ignored =
        Ignored::read(&ignores.iter().find_map(|path| std::fs::read_to_string(path).ok()).unwrap_or_default());
    let mut settings = build.as_object()?.clone();
    // The same checkout is elsewhere on a colleague's machine.
    settings.remove("context");
    let files = of_files(context, |path| ignored.has(path), !ignored.has_exceptions())?;
    Some(Hasher::of(&json!([settings, std::fs::read_to_string(dockerfile).ok(), files])))
}

/// Of the names and the contents below `root`. With `skips_folders`, nothing in a folder that is left out is looked at.
pub(crate) fn of_files(root: &Path, is_left_out: impl Fn(&Path) -> bool, skips_folders: bool) -> Option<String> {
    fence::check(root).ok()?;
    let mut hasher = Hasher::default();
    let mut bytes_left = MOST_BYTES;
    let is_out = |path: &Path| path.strip_prefix(root).is_ok_and(|own| own.starts_with(".git") || is_left_out(own));
    let walk = WalkDir::new(root).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| entry.depth() == 0 || !skips_folders || !is_out(entry.path()));
    for (entry, count) in walk.zip(0..) {
        let entry = entry.ok().filter(|_| count < MOST_FILES)?;
        let is_a_file = if entry.depth() == 0 { entry.path().is_file() } else { entry.file_type().is_file() };
        if is_a_file && (entry.depth() == 0 || !is_out(entry.path())) {
            let mut bytes = Vec::new();
            std::fs::File::open(entry.path()).ok()?.take(bytes_left + 1).read_to_end(&mut bytes).ok()?;
            bytes_left = bytes_left.checked_sub(bytes.len() as u64)?;
            hasher.add(&json!([entry.path().strip_prefix(root).ok()?, bytes.len()]));
            hasher.add_bytes(&bytes);
        }
    }
    Some(hasher.finish())
}

/// The lines of a `.dockerignore`, each with whether it brings back what an earlier one left out.
struct Ignored(Vec<(GlobMatcher, bool)>);

impl Ignored {
    fn read(text: &str) -> Self {
        let rule = |line: &str| {
            let (pattern, is_an_exception) = line.strip_prefix('!').map_or((line, false), |rest| (rest.trim(), true));
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            Some((GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher(), is_an_exception))
        };
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        Self(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(rule).collect())
    }

    fn has_exceptions(&self) -> bool {
        self.0.iter().any(|(_, is_an_exception)| *is_an_exception)
    }

    /// The last line that matches it, or a folder above it, decides.
    fn has(&self, path: &Path) -> bool {
        let matches = |pattern: &GlobMatcher| path.ancestors().any(|own| own != Path::new("") && pattern.is_match(own));
        self.0.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|(_, is_an_exception)| !is_an_exception)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dockerignore_is_anchored_at_the_root_and_its_last_match_decides() {
        let ignored =
            Ignored::read("\u{feff}# notes\r\n*.md\r\n!README.md\r\n/data/\r\n**/*.log\r\ndata/keep\r\n!data/keep\r\n");
        for (path, is_ignored) in [
            ("NOTES.md", true),
            ("README.md", false),
            ("docs/a.md", false),
            ("data/db/1", true),
            ("data/keep/1", false),
            ("src/data/a", false),
            ("a.log", true),
            ("src/deep/a.log", true),
        ] {
            assert_eq!(ignored.has(Path::new(path)), is_ignored, "{path}");
        }
    }
}
