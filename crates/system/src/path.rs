use std::path::{Component, Path, PathBuf};

use ashore_report::text;

/// `a/b/../c` as `a/c`: by its text, whatever links it passes through, as Go's programs join paths.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match (part, plain.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

/// As [`text::did_you_mean`], among the files beside one that does not exist.
pub fn did_you_mean_file(path: &Path) -> String {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match names.iter().find(|other| Path::new(other).file_stem() == path.file_name()) {
        Some(longer) => format!("; did you mean \"{longer}\"?"),
        None => text::did_you_mean(&name, names.iter().map(String::as_str)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_relative_path_keeps_a_step_upwards() {
        for (written, plain) in [("./a/b/../c", "a/c"), ("a/../../../b", "../../b"), ("/a/../../b", "/b")] {
            assert_eq!(without_dots(written.as_ref()), Path::new(plain));
        }
    }
}
