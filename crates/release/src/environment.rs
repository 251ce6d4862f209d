//! Which environment a release belongs to. Two environments may name one release, and only its own may change it.

use ashore_engine::{Environment, ExpectedEnvironment};
use ashore_report::{Code, Failure};

use crate::{store::Recent, target::ReleaseTarget};
use ashore_deploy::context::Context;

/// What helmfile calls the environment where none is chosen. Any that is chosen may succeed it.
const UNCHOSEN: &str = "default";

impl Recent {
    pub fn environment(&self) -> Option<&Environment> {
        self.in_effect().iter().rev().find_map(|stored| stored.marks.as_ref()?.environment.as_ref())
    }
}

impl ReleaseTarget {
    /// That of the stack, or else of the helmfile.
    fn expected_environment(&self, context: &Context<'_>) -> Option<ExpectedEnvironment> {
        context.engine.environment().or_else(|| {
            let own = Environment { name: self.release.entry()?.environment()?.into(), target: None };
            let overrules_record = context.options.release.claims_environment;
            Some(ExpectedEnvironment { own, targets: Vec::new(), overrules_record, lifetime: None })
        })
    }

    /// That of the next revision. A run that has none leaves the release in its own.
    pub fn next_environment(&self, context: &Context<'_>, recent: &Recent) -> Option<Environment> {
        self.expected_environment(context).map(|expected| expected.own).or_else(|| recent.environment().cloned())
    }

    /// The environment that the release belongs to, if the run is for another.
    pub fn other_environment<'a>(&self, context: &Context<'_>, recent: &'a Recent) -> Option<&'a Environment> {
        let expected = self.expected_environment(context)?;
        recent.environment().filter(|recorded| recorded.name != UNCHOSEN && expected.refuses(recorded))
    }

    /// For a run that would change or remove the release.
    pub fn check_environment(&self, context: &Context<'_>, recent: &Recent) -> Result<(), Failure> {
        let Some((other, expected)) = self.other_environment(context, recent).zip(self.expected_environment(context))
        else {
            return Ok(());
        };
        let (release, own) = (&self.release, expected.own);
        let cause =
            format!("{release} in namespace {} belongs to {other}, and this run is for {own}", release.namespace);
        let fix = format!(
            "give {own} its own context, or the release another name or namespace; if the release should belong to {own}, deploy once with --claim-env"
        );
        Err(Failure::new(Code::WrongEnvironment, cause, fix).into_bad_input())
    }

    /// What to mark a release with that the run has found unchanged, where it has no environment yet or is claimed.
    pub fn environment_to_claim(&self, context: &Context<'_>, recent: &Recent) -> Option<Environment> {
        let is_free = self.other_environment(context, recent).is_none();
        self.next_environment(context, recent).filter(|own| is_free && recent.environment() != Some(own))
    }
}
