//! From one environment to the next: what the first has run, and whether and how the second may have it.

mod checkout;
mod deployed;
mod fitness;
mod versions;

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use ashore_manifest::VariableFlags;
use ashore_report::{
    Code, Failure, Finding, Reporter,
    provenance::{Checkout, Inputs, PromotedFrom},
    text,
};
pub use deployed::DeployedEnvironment;
pub use fitness::Exception;

use self::checkout::Sources;
use crate::{Choices, Setting, Subject, stack::Promoted};

/// It must outlast the run, which may read its copy of the commit.
pub struct Promotion {
    sources: Sources,
    commit: Option<String>,
    from: PromotedFrom,
    /// What the first environment was given.
    inputs: Inputs,
    promoted: Rc<Promoted>,
    /// The variables of the command line that only say where the first environment is.
    placing: Vec<String>,
    /// What is promoted, in words.
    description: String,
}

impl Promotion {
    /// Of the current revision of `first`, or of the one with this `number`.
    pub async fn of(
        first: &mut DeployedEnvironment,
        number: Option<u64>,
        exceptions: &[Exception],
        stack_file: PathBuf,
    ) -> Result<Self, Failure> {
        let revision = fitness::fit_revision(first, number, exceptions).await?;
        for sibling in &mut first.siblings {
            fitness::fit_revision(sibling, number, exceptions).await?;
        }
        let subject = format!("revision {} of {}", revision.revision, first.name);
        let (commit, inputs) = first.engine().source_of(revision.revision);
        let inputs = inputs.unwrap_or_default();
        let sources = Sources::at(commit.as_deref(), stack_file).await?;
        ashore_system::sources::expect_downloads(inputs.downloads.clone());
        let travels = |name: &str| first.lets_travel(name);
        let vars: BTreeMap<_, _> = inputs
            .vars
            .iter()
            .filter(|(name, _)| travels(name))
            .filter_map(|(name, value)| Some((name.clone(), value.clone()?)))
            .collect();
        let at = commit.as_ref().map_or("the files of this checkout".into(), |commit| format!("commit {commit:.10}"));
        let with: String = vars.iter().map(|(name, value)| format!(", {name}={value}")).collect();
        let description = format!("{subject}: {at}{with}");
        let placing =
            first.stack.flags.names().filter(|name| first.stack.is_placed_by(name)).map(str::to_owned).collect();
        let promoted = Promoted { vars, artifacts: revision.artifacts, temporary_root: sources.temporary_root() };
        let from = PromotedFrom { environment: first.name.clone(), revision: revision.revision };
        Ok(Self { sources, commit, from, inputs, promoted: promoted.into(), placing, description })
    }

    /// The stack as the promoted commit has it. `choices` are those of the command line, for the second environment.
    pub async fn subject(&self, mut choices: Choices, reporter: &Reporter) -> Result<Subject, Failure> {
        let images = self.inputs.images.iter().filter_map(|image| image.parse().ok());
        choices.images = images.chain(choices.images).collect();
        choices.promoted = Some(self.promoted.clone());
        let subject = Subject::of_stack(&self.sources.stack_file, choices, reporter).await?;
        reporter.stage(format!("promoting {}", self.description));
        reporter.note(format!("this promotes {}", self.description));
        let stack = match &subject {
            Subject::Stack(stack) => Some(stack),
            Subject::Fleet(fleet) => fleet.stacks.iter().flatten().next(),
            _ => None,
        };
        if let Some(stack) = stack {
            self.placing.iter().for_each(|name| stack.variables.note_reads(name));
            reporter.found(self.secrets_left_behind(&stack.flags));
        }
        Ok(subject)
    }

    fn secrets_left_behind(&self, flags: &VariableFlags) -> Option<Finding> {
        let is_given =
            |name: &String| flags.names().any(|own| own == name) || flags.files().any(|(_, own)| own.contains(name));
        let secrets = self.inputs.vars.iter().filter(|(name, value)| value.is_none() && !is_given(name));
        let names: Vec<_> = secrets.map(|(name, _)| name).collect();
        let cause = format!(
            "{} had --var for {}, and promote does not carry a secret over",
            self.from.environment,
            text::list(&names)
        );
        let fix = "pass it with --var, unless this environment sets its own";
        (!names.is_empty()).then(|| Finding::new(Code::ValuesLost, cause, fix))
    }

    /// Has the new revision say where it came from.
    pub fn add_to(&self, setting: &mut Setting) {
        let engine = &mut setting.engine;
        engine.inputs.promoted_from = Some(self.from.clone());
        engine.inputs.images = [&*self.inputs.images, &engine.inputs.images].concat();
        engine.inputs.vars.retain(|name, _| !self.placing.contains(name));
        engine.variables.names.retain(|name| !self.placing.contains(name));
        engine.variables.names.extend(self.promoted.vars.keys().cloned());
        engine.checkout = self.commit.clone().map(|commit| Checkout { commit: Some(commit), uncommitted: Vec::new() });
    }
}
