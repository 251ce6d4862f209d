//! From a stack file and the command line to one stack, or to a fleet of them.

use std::{
    mem::take,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::SourceFile;
use ashore_report::{Failure, Reporter};

use crate::{
    Choices, FleetStacks, Stack, Subject,
    layout::{Layout, WaveTarget},
    stack::is_a_template,
};

impl Subject {
    pub async fn of_stack(path: &Path, choices: Choices, reporter: &Reporter) -> Result<Self, Failure> {
        let folder = path.parent().unwrap_or(Path::new("")).into();
        Self::of_stack_file(SourceFile::open(path)?, folder, choices, reporter).await
    }

    pub(crate) async fn of_stack_file(
        file: Arc<SourceFile>,
        folder: PathBuf,
        mut choices: Choices,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        let (alone, skipped) = (choices.target.take(), take(&mut choices.skipped));
        let needs_only_the_record = choices.needs_only_the_record;
        let read = Stack::read(file, folder, choices, reporter)?;
        let (layout, mut base) = (Layout::of(&read)?, read.stack);
        // A namespace may be made from any variable.
        let mut placements =
            base.placements.iter().filter(|own| Some(&own.environment.name) == base.environment.as_ref());
        let has_a_template = placements.any(|own| own.namespace.as_deref().is_some_and(is_a_template));
        let reads_var_files = !needs_only_the_record || has_a_template || base.has_templated_namespace;
        if reads_var_files {
            base.add_var_files(&read.environment.var_files, base.environment_place()).await?;
        }
        let with_flags = |mut stack: Stack| {
            stack.variables.add_flags(&stack.flags);
            stack.settle_namespace().map(|()| stack)
        };
        let with_its_own = async |target: &WaveTarget, mut stack: Stack| {
            let place = stack.environment_place().keys(&["targets", &target.name]);
            if reads_var_files {
                stack.add_var_files(&target.own.var_files, place).await?;
            }
            with_flags(stack)
        };
        let stack = match (layout, alone) {
            (None, None) if skipped.is_empty() => with_flags(base)?,
            (None, _) => {
                return Err(Failure::usage("the environment has no targets", "leave out --target and --skip-target"));
            }
            (Some(layout), Some(name)) => {
                let target = layout.find(&name)?;
                with_its_own(target, base.at(&name, &target.own, reporter)?).await?
            }
            (Some(layout), None) => {
                return Ok(Self::Fleet(FleetStacks::load(base, layout, &skipped, with_its_own).await?.into()));
            }
        };
        Ok(Self::Stack(stack.into()))
    }
}
