//! Helm's own variables for where it deploys. As in Helm, they stand in for `--context` and `-n`.

use ashore_deploy::AppId;
use ashore_observe::Session;
use ashore_report::Failure;

use crate::{Stack, stack::Entry};

const CONTEXT: &str = "HELM_KUBECONTEXT";
const NAMESPACE: &str = "HELM_NAMESPACE";

#[derive(Clone, Default, PartialEq)]
pub struct HelmTarget {
    pub context: Option<String>,
    pub namespace: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl HelmTarget {
    /// Where a release goes, given `--context` and `-n`.
    pub fn with_flags(context: &Option<String>, namespace: &Option<String>) -> Result<Self, Failure> {
        let namespace = namespace.clone().or_else(|| variable(NAMESPACE));
        if let Some(Err(fix)) = namespace.as_deref().map(AppId::check_name) {
            return Err(Failure::usage(format!("{NAMESPACE} is not the name of a namespace"), fix));
        }
        Ok(Self { context: context.clone().or_else(|| variable(CONTEXT)), namespace })
    }
}

impl Stack {
    /// A stack has one place for all its steps. Where it names none, Helm's variables may not point at another.
    pub(crate) fn check_helm_target(&self, session: &Session) -> Result<(), Failure> {
        let has_releases = |entry: &&Entry| entry.step.helm.is_some() || entry.step.helmfile.is_some();
        let is_unplaced = |Entry { step, .. }: &Entry| {
            self.namespace_of(step).is_empty() && step.helm.as_ref().is_none_or(|helm| helm.namespace.is_none())
        };
        let steps = || self.entries.iter().filter(has_releases);
        for (name, is_open, used, flag) in [
            (CONTEXT, self.context.is_none() && steps().next().is_some(), session.cluster.context(), "--context"),
            (NAMESPACE, steps().any(is_unplaced), session.cluster.default_namespace(), "-n"),
        ] {
            if let Some(value) = variable(name).filter(|value| is_open && value != used) {
                let cause = format!("{name} says {value}, and the stack's releases would go to {used}");
                return Err(Failure::usage(cause, format!("pass {flag} with the one that is meant, or unset {name}")));
            }
        }
        Ok(())
    }
}
