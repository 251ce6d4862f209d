//! Which environment of its stack a record belongs to. A run for another has come to the wrong cluster or namespace.

use std::{fmt, time::Duration};

use ashore_report::{Code, Failure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

/// The environment that a run is for.
#[derive(Clone, Debug)]
pub struct ExpectedEnvironment {
    pub own: Environment,
    /// The targets that it has now. A record of any other was made before a target was renamed.
    pub targets: Vec<String>,
    /// By `--claim-env`.
    pub overrules_record: bool,
    /// Present for a preview: how long it lasts after each deploy.
    pub lifetime: Option<Duration>,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Some(target) => write!(f, "target {target} of environment {}", self.name),
            None => write!(f, "environment {}", self.name),
        }
    }
}

impl ExpectedEnvironment {
    /// Whether what is marked as `recorded` is not this run's to change.
    pub fn refuses(&self, recorded: &Environment) -> bool {
        let is_a_sibling = recorded.target.as_ref().is_some_and(|target| self.targets.contains(target));
        let is_another = recorded.name != self.own.name || (is_a_sibling && recorded.target != self.own.target);
        is_another && !self.overrules_record
    }

    /// A preview is deleted with its data, so nothing becomes one by a slip in the stack file or in a variable.
    pub(crate) fn check_may_be_a_preview(&self, is_one: bool, app: impl fmt::Display) -> Result<(), Failure> {
        if self.lifetime.is_none() || is_one || self.overrules_record {
            return Ok(());
        }
        let cause = format!("{} is a preview, and {app} was not deployed as one", self.own);
        let fix = "check the namespace; if this app should become a preview, which expires and is deleted with its data, deploy once with --claim-env";
        Err(Failure::new(Code::WrongEnvironment, cause, fix).into_bad_input())
    }

    /// Fails if the record of `app` is another environment's.
    pub(crate) fn check(&self, recorded: Option<&Environment>, app: impl fmt::Display) -> Result<(), Failure> {
        match recorded.filter(|recorded| self.refuses(recorded)) {
            Some(recorded) => {
                Err(self.own.refusal(format!("{app} is {recorded} here, and this run is for {}", self.own)))
            }
            None => Ok(()),
        }
    }
}

impl Environment {
    /// For a run of this environment that may have come to another's place.
    pub fn refusal(&self, cause: String) -> Failure {
        let fix = format!(
            "switch to the context of {self}, and name it in the stack file; if this is the right place, deploy once with --claim-env"
        );
        Failure::new(Code::WrongEnvironment, cause, fix).into_bad_input()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_environment_or_a_target_that_still_exists_is_refused() {
        let environment = |name: &str, target: &str| Environment {
            name: name.into(),
            target: Some(target.to_owned()).filter(|target| !target.is_empty()),
        };
        let expected = ExpectedEnvironment {
            own: environment("prod", "eu"),
            targets: vec!["eu".into(), "us".into()],
            overrules_record: false,
            lifetime: None,
        };
        let claiming = ExpectedEnvironment { overrules_record: true, ..expected.clone() };
        for (name, target, is_taken) in [
            ("prod", "eu", true),
            ("prod", "", true),
            ("prod", "renamed", true),
            ("prod", "us", false),
            ("dev", "eu", false),
        ] {
            let recorded = environment(name, target);
            assert_eq!(expected.check(Some(&recorded), "app").is_ok(), is_taken, "{recorded}");
            assert!(claiming.check(Some(&recorded), "app").is_ok());
        }
    }
}
