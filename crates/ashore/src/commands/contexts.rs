//! `status` and `why` on several contexts of the kubeconfig, with no stack file.

use std::{collections::BTreeSet, sync::OnceLock};

use ashore_report::{Exit, Failure, TargetReport, TargetState, text};
use futures::{StreamExt, stream};

use super::{Done, Invocation};
use crate::{
    args::{Contexts, context_names},
    output::Shown,
};

const AT_ONCE: usize = 32;

impl Invocation<'_> {
    /// Each context has a report of its own. The first that is not well decides the exit code.
    pub async fn on_each_context(
        &self,
        contexts: &Contexts,
        look: impl AsyncFn(&Invocation<'_>) -> Result<Done, Failure>,
    ) -> Result<Done, Failure> {
        let looks = self.chosen_contexts(contexts)?.into_iter().zip(0..).map(async |(name, position)| {
            let (mut global, reporter) = (self.global.clone(), self.reporter.of_target(&name));
            global.context = Some(name.clone());
            let own = Invocation {
                global: &global,
                reporter: &reporter,
                stop: self.stop().clone().into(),
                rules: OnceLock::new(),
                variables: OnceLock::new(),
                ..*self
            };
            let exit = look(&own).await.map(|done| done.exit).unwrap_or_else(|failure| {
                reporter.found(failure.findings);
                failure.exit
            });
            let target = TargetReport::alone(name, TargetState::after(exit), reporter.report(true));
            (position, exit, TargetReport { namespace: global.namespace.clone(), ..target })
        });
        let mut all: Vec<(usize, _, _)> = stream::iter(looks).buffer_unordered(AT_ONCE).collect().await;
        self.stop().check()?;
        all.sort_by_key(|(position, ..)| *position);
        let exits = all.iter().map(|(_, exit, _)| *exit).filter(|exit| *exit != Exit::Done);
        let exit = exits.min_by_key(|exit| *exit == Exit::Changes).unwrap_or(Exit::Done);
        all.into_iter().for_each(|(_, _, target)| self.reporter.add_target(target));
        Ok(Done { exit, shown: Shown::Report })
    }

    /// In name order.
    fn chosen_contexts(&self, contexts: &Contexts) -> Result<Vec<String>, Failure> {
        let known = BTreeSet::from_iter(context_names(self.global.kubeconfig.clone()));
        let chosen: Vec<_> = known.iter().filter(|name| contexts.include(name)).cloned().collect();
        match (chosen.is_empty(), known.is_empty()) {
            (false, _) => Ok(chosen),
            (true, true) => Err(Failure::usage(
                "no kubeconfig with a context can be read",
                "check KUBECONFIG, or pass --kubeconfig",
            )),
            (true, false) => Err(Failure::usage(
                "no context matches --contexts",
                format!("the contexts are {}", text::list_at_most(20, &known)),
            )),
        }
    }
}
