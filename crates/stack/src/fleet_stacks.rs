//! A stack for each target of a fleet, before any cluster is asked.

use std::rc::Rc;

use ashore_helm::Pins;
use ashore_report::{Failure, text};

use crate::{
    Stack,
    layout::{Layout, WaveTarget},
    pinned::Pinned,
};

pub struct FleetStacks {
    /// That of the environment.
    pub(crate) base: Stack,
    pub(crate) layout: Layout,
    /// One for each target of the layout. A target that is skipped has none, so its files need not be readable.
    pub(crate) stacks: Vec<Option<Rc<Stack>>>,
}

impl FleetStacks {
    /// `own` is given each target that is not `skipped`, and its stack, which has a reporter of its own.
    pub(crate) async fn load(
        base: Stack,
        layout: Layout,
        skipped: &[String],
        mut own: impl AsyncFnMut(&WaveTarget, Stack) -> Result<Stack, Failure>,
    ) -> Result<Self, Failure> {
        skipped.iter().try_for_each(|name| layout.find(name).map(drop))?;
        let (mut stacks, pins, compose_inputs) = (Vec::new(), Pins::default(), std::rc::Rc::default());
        for target in &layout.targets {
            if skipped.contains(&target.name) {
                stacks.push(None);
                continue;
            }
            let reporter = base.reporter.of_target(&target.name);
            match async { own(target, base.at(&target.name, &target.own, &reporter)?).await }.await {
                Ok(mut stack) => {
                    stack.pinned = Some(Pinned::new(&pins, std::rc::Rc::clone(&compose_inputs)).into());
                    stacks.push(Some(stack.into()));
                }
                // Only its own reporter knows which of its values to mask.
                Err(Failure { exit, findings }) => {
                    reporter.set_quiet(true);
                    reporter.found(findings);
                    let mut findings = reporter.report(false).findings;
                    findings.iter_mut().for_each(|finding| finding.targets = vec![target.name.clone()]);
                    return Err(Failure { exit, findings });
                }
            }
        }
        if stacks.iter().all(Option::is_none) {
            return Err(Failure::usage("every target is skipped", "leave out a --skip-target"));
        }
        Ok(Self { base, layout, stacks })
    }

    /// For a command that is about one app in one place.
    pub fn needs_a_target(&self, what: &str) -> Failure {
        let names = text::list(self.layout.targets.iter().map(|target| &target.name));
        Failure::usage(
            format!("{what} is for one target, and the environment has several"),
            format!("pass --target with one of: {names}"),
        )
    }
}
