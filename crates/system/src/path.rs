use std::path::{Component, Path, PathBuf};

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
