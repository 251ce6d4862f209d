use ashore_report::{Code, Failure, Finding};

const LINES_QUOTED: usize = 20;

#[derive(Clone, Debug, thiserror::Error)]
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

impl ProgramError {
    /// What it wrote to standard error, if it ran.
    pub fn said(&self) -> &str {
        if let Self::Failed { stderr, .. } = self { stderr } else { "" }
    }

    /// What it said, or how it ended if it said nothing.
    pub fn reason(&self) -> String {
        match self.said().trim() {
            "" => self.to_string(),
            said => said.into(),
        }
    }

    /// The finding for a program that was meant to do `what`, such as "build overlays/prod".
    pub fn finding(&self, what: &str) -> Finding {
        match self {
            Self::Missing(name) => {
                Finding::new(Code::MissingProgram, format!("cannot {what}: {self}"), how_to_install(name))
            }
            Self::Broken { command, problem } => {
                let fix = format!("try it by itself: {command}");
                Finding::new(Code::ProgramFailed, format!("could not {what}: the program {problem}"), fix)
            }
            Self::Failed { command, stderr, .. } => {
                let lines: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
                let fix = format!("correct what it says above; the command was: {command}");
                Finding {
                    quotes_a_program: true,
                    ..Finding::new(Code::ProgramFailed, format!("could not {what}"), fix)
                }
                .quoting(&lines[lines.len().saturating_sub(LINES_QUOTED)..])
            }
        }
    }

    pub fn failure(&self, what: &str) -> Failure {
        self.finding(what).into()
    }
}

fn how_to_install(name: &str) -> String {
    let place = match name {
        "helm" => "https://helm.sh/docs/intro/install/",
        "helmfile" => "https://helmfile.readthedocs.io/#installation",
        "kustomize" => "https://kubectl.docs.kubernetes.io/installation/kustomize/",
        "sops" => "https://github.com/getsops/sops/releases",
        "docker" => "https://docs.docker.com/engine/install/",
        _ => return "check its name, and that it is on the PATH".into(),
    };
    format!("install it from {place}")
}
