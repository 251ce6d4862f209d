use std::{
    ffi::{OsStr, OsString},
    io::ErrorKind,
    process::Stdio,
    time::Duration,
};

use ashore_report::text;
use tokio::{process::Command, time::timeout};

/// A child program. It gets a list of arguments, never a shell line.
#[derive(Clone, Debug)]
pub struct Program {
    name: OsString,
    arguments: Vec<OsString>,
    patience: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    /// It is not on the PATH.
    #[error("{0} is not installed")]
    Missing(String),
    /// It could not be started, or did not finish in time.
    #[error("`{command}` {problem}")]
    Broken { command: String, problem: String },
    /// It ran, and reported a failure.
    #[error("`{command}` failed")]
    Failed { command: String, code: Option<i32>, stderr: String },
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        Self { name: name.as_ref().into(), arguments: Vec::new(), patience: Duration::from_secs(300) }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Runs it to the end, and returns its standard output.
    pub async fn output(&self) -> Result<Vec<u8>, ProgramError> {
        let broken = |problem| ProgramError::Broken { command: self.to_string(), problem };
        let run = Command::new(&self.name).args(&self.arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        match timeout(self.patience, run).await {
            Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
            Ok(Ok(output)) => {
                let stderr = String::from_utf8_lossy(&output.stderr).into();
                Err(ProgramError::Failed { command: self.to_string(), code: output.status.code(), stderr })
            }
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
                Err(ProgramError::Missing(self.name.display().to_string()))
            }
            Ok(Err(error)) => Err(broken(format!("cannot be run: {error}"))),
            Err(_) => Err(broken(format!("did not finish in {}", text::duration(self.patience)))),
        }
    }
}

/// As one could type it.
impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let words: Vec<_> = [&self.name]
            .into_iter()
            .chain(&self.arguments)
            .map(|word| text::shell_word(&word.to_string_lossy()))
            .collect();
        f.write_str(&words.join(" "))
    }
}
