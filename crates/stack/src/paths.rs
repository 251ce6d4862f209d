//! Paths are relative to the stack file, and those that start with `//` to the root of its repository.

use std::path::{Path, PathBuf};

use ashore_manifest::SourceKind;
use ashore_report::{Code, FieldPath, Finding};

use crate::Stack;

impl Stack {
    /// The file or folder that `written` names at `field`.
    pub(crate) fn find(&self, written: &str, field: &FieldPath) -> Result<PathBuf, Box<Finding>> {
        if written.contains("://") {
            return Ok(written.into());
        }
        let here = std::path::absolute(self.folder.join(".")).unwrap_or_default();
        let root = SourceKind::repository_root(&here);
        let path = match written.strip_prefix("//") {
            Some(rest) => shortened(
                &root
                    .ok_or_else(|| {
                        self.fault(
                            field,
                            format!("{written} starts with //, and {} is in no git repository", self.file.name),
                            "make it relative to the stack file",
                        )
                    })?
                    .join(rest),
            ),
            None => self.folder.join(written),
        };
        ashore_manifest::fence::check(&path)?;
        if path.exists() {
            // So that a file called - is not standard input.
            return Ok(if path == Path::new("-") { Path::new(".").join(path) } else { path });
        }
        let searched = std::path::absolute(&path).unwrap_or(path);
        let guess = match root.filter(|root| root.join(written).exists()) {
            Some(_) => format!("; did you mean \"//{written}\"?"),
            None => ashore_system::did_you_mean_file(&searched),
        };
        let fix = format!("a path is relative to the stack file, or with // to the repository's root{guess}");
        let finding = Finding::new(Code::UnreadableSource, format!("file not found: {written}"), fix);
        Err(finding.located(self.origin.quote(field)).quoting([format!("searched: {}", searched.display())]).into())
    }
}

/// Relative to the current folder where it lies below it, as findings are easier to read so.
fn shortened(path: &Path) -> PathBuf {
    let within = std::env::current_dir().ok().and_then(|current| path.strip_prefix(current).ok().map(PathBuf::from));
    within.filter(|within| !within.as_os_str().is_empty()).unwrap_or_else(|| path.into())
}
