//! What Compose warns of as it reads a project.

use std::{collections::BTreeSet, sync::Arc};

use ashore_manifest::SourceFile;
use ashore_report::{Code, Finding, Location, Reporter, is_secret_name};

use crate::project::env_file::EnvFile;

/// In the warning about an unset variable, whose name may be the rest of a password with a `$` in it.
pub(crate) const NOT_SET: &str = " variable is not set";
const ESCAPE_IT: &str = "if the $ is a part of the value, write it as $$; or else set the variable";

/// `said` is its standard error.
pub(crate) fn pass_on(said: &str, files: &[Arc<SourceFile>], env_files: &[&EnvFile], reporter: &Reporter) {
    let message = |line: &str| {
        let (_, rest) = line.split_once("level=warning msg=")?;
        serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok()
    };
    for warning in said.lines().filter_map(message).collect::<BTreeSet<_>>() {
        match warning.strip_prefix("The \"").and_then(|rest| rest.split_once(NOT_SET)) {
            Some((name, _)) => reporter.found([unset(name.trim_end_matches('"'), files, env_files)]),
            // Nearly every older file has it, and it changes nothing.
            None if warning.contains("`version` is obsolete") => {}
            None => reporter.note(format!("Compose warns: {warning}")),
        }
    }
}

/// The variable is named only where it is sure to be meant as one. No line is quoted, since it may hold other values.
fn unset(name: &str, files: &[Arc<SourceFile>], env_files: &[&EnvFile]) -> Finding {
    let at = |file: String, line| Location { file, line, text: None };
    for file in files {
        for (line, number) in file.text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with('#')) {
            let Some(reference) = Reference::find(name, line) else { continue };
            let finding = if reference.is_within_a_password() { unnamed("a value") } else { named(name) };
            return finding.located(at(file.name.clone(), Some(number)));
        }
    }
    for file in env_files {
        for variable in &file.variables {
            let Some(reference) = Reference::find(name, &variable.written) else { continue };
            let finding = match reference {
                Reference::Braced if !variable.is_secret() => named(name),
                _ => unnamed(&format!("the value of {}", variable.name)),
            };
            let line = Some(variable.line).filter(|_| !file.is_encrypted());
            return finding.located(at(file.path.display().to_string(), line));
        }
    }
    unnamed("a value in one of the project's env files")
}

fn named(name: &str) -> Finding {
    let fix = "set it, or pass --env-file (env_files in a stack); write ${NAME:-} if it may be empty, or ${NAME:?} if it must not";
    Finding::new(Code::UnsetVariable, format!("{name} is not set, so an empty value is used"), fix)
}

fn unnamed(value: &str) -> Finding {
    let cause = format!("{value} has a $ that Compose takes for a variable which is not set, so a part of it is lost");
    Finding::new(Code::UnsetVariable, cause, ESCAPE_IT)
}

enum Reference {
    /// `${NAME}`
    Braced,
    /// `$NAME`, after this text.
    Bare(String),
}

impl Reference {
    fn find(name: &str, text: &str) -> Option<Self> {
        let text = text.replace("$$", "_");
        if text.contains(&format!("${{{name}}}")) {
            return Some(Self::Braced);
        }
        let bare = format!("${name}");
        let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_ascii_alphanumeric() || next == '_');
        let (start, _) = text.match_indices(&bare).find(|(start, _)| !goes_on(&text[start + bare.len()..]))?;
        Some(Self::Bare(text[..start].into()))
    }

    /// As in `PASSWORD: x7$REST` or `postgres://app:x7$REST@db`, and not in `PASSWORD: $DB_PASSWORD`.
    fn is_within_a_password(&self) -> bool {
        let Self::Bare(before) = self else { return false };
        let Some(value_start) = before.rfind([':', '=']) else { return false };
        let head = &before[..value_start];
        let value = before[value_start + 1..].trim_start_matches([' ', '"', '\'']);
        let key = head.trim_end_matches(['"', '\'']).rsplit([' ', '"', '\'', '{', ',']).next().unwrap_or_default();
        !value.is_empty() && (is_secret_name(key) || key.contains("://"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_named_unless_it_may_be_the_rest_of_a_password() {
        for (line, is_named) in [
            ("image: app:$REST", true),
            ("image: app:v$REST", true),
            ("PASSWORD: $REST", true),
            ("- PASSWORD=${REST}", true),
            ("URL: http://$REST/x", true),
            ("URL: postgres://app:$REST@db", true),
            ("PASSWORD: x7$REST", false),
            ("- \"DB_PASSWORD=x7$REST\"", false),
            ("environment: {A: b, TOKEN: 'x$$7$REST'}", false),
            ("command: serve --password=x7$REST", false),
            ("URL: postgres://app:x7$REST@db", false),
            ("A: $RESTFUL", false),
        ] {
            let finding = unset("REST", &[SourceFile::new("compose.yaml", line)], &[]);
            assert_eq!(format!("{} {}", finding.cause, finding.fix).contains("REST"), is_named, "{line}");
        }
    }
}
