use std::{sync::Arc, time::Duration};

use ashore_report::{
    Code, Exit, Failure, Reporter,
    provenance::{Checkout, Inputs, Stamp},
};
use ashore_system::Stop;
use serde::{Deserialize, Serialize};

use crate::{guard::DataGuard, record::Rollout, variables::GivenVariables};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pruning {
    Off,
    /// More than half of an app, a release or a project needs a confirmation.
    Guarded,
    All,
}

/// Asks the user a question that takes yes or no.
pub type Prompt = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// What a wave has a revision bear.
#[derive(Clone, Copy, Debug)]
pub struct WaveDeploy {
    pub rollout: Rollout,
    pub is_baked: bool,
    /// The revision that the target had when it was checked. What another run has deployed since is not overwritten.
    pub checked_at: Option<u64>,
}

/// How far the deletion of a preview reaches.
#[derive(Clone)]
pub struct PreviewScope {
    /// The one that goes with it. No mark keeps what is in there.
    pub namespace: Option<String>,
    /// Without `--delete-data`, CRDs and other namespaces stay, since they may hold the data of others.
    pub spares_shared: bool,
}

/// The choices that hold for every kind of unit.
#[derive(Clone)]
pub struct Options {
    /// For each step that has none of its own.
    pub timeout: Duration,
    pub wait: bool,
    pub pruning: Pruning,
    pub guard: DataGuard,
    /// Roll the workloads whose configuration has changed.
    pub restart: bool,
    pub rollback_on_failure: bool,
    /// How many steps, or Compose services, may run at once. Each has a default of its own.
    pub concurrency: Option<std::num::NonZeroUsize>,
    pub serving: ashore_serving::Options,
    /// Whether a rollback brings back credentials that have been rotated.
    pub restore_secrets: bool,
    /// Present for a target of a fleet.
    pub wave_deploy: Option<WaveDeploy>,
    pub variables: GivenVariables,
    /// What the command line gives. The values of secret variables are still there.
    pub inputs: Inputs,
    /// Present where the sources were read elsewhere, as for a saved plan.
    pub checkout: Option<Checkout>,
    /// Present while a preview is being deleted.
    pub preview_scope: Option<PreviewScope>,
    pub yes: bool,
    /// Absent where there is no terminal.
    pub prompt: Option<Prompt>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(300),
            wait: true,
            pruning: Pruning::Guarded,
            guard: DataGuard::Closed,
            restart: false,
            rollback_on_failure: false,
            concurrency: None,
            serving: ashore_serving::Options::default(),
            restore_secrets: false,
            wave_deploy: None,
            variables: GivenVariables::default(),
            inputs: Inputs::default(),
            checkout: None,
            preview_scope: None,
            yes: false,
            prompt: None,
        }
    }
}

impl Options {
    /// Adds what the run was given to what the machine knows of it.
    pub(crate) fn complete(&self, stamp: Stamp, reporter: &Reporter) -> Stamp {
        let Inputs { uncommitted, ci_run, mut downloads, .. } = stamp.inputs;
        let Checkout { commit, uncommitted } =
            self.checkout.clone().unwrap_or(Checkout { commit: stamp.commit, uncommitted });
        downloads.extend(self.inputs.downloads.clone());
        let mut inputs = Inputs { uncommitted, ci_run, downloads, ..self.inputs.clone() };
        inputs.forget_secrets(reporter);
        Stamp { commit, inputs, ..stamp }
    }

    /// The answer to "This will `what`", if there is anyone to ask.
    pub(crate) async fn ask(&self, stop: &Stop, what: &str) -> Result<Option<bool>, Failure> {
        let Some(prompt) = self.prompt.clone() else { return Ok(None) };
        let question = format!("This will {what}. Go on?");
        stop.or(async { Ok(Some(tokio::task::spawn_blocking(move || prompt(&question)).await.unwrap_or(false))) }).await
    }

    /// Fails unless the user agrees. With no terminal, `flag` is the way to say yes.
    pub async fn confirm(&self, stop: &Stop, what: &str, flag: &str) -> Result<(), Failure> {
        match self.ask(stop, what).await? {
            Some(true) => Ok(()),
            Some(false) => Err(Failure::new(Code::NotConfirmed, "you said no", "none of that was done")),
            None => {
                let cause = format!("this would {what}, and there is no terminal to ask at");
                let failure = Failure::new(Code::NotConfirmed, cause, format!("if that is meant, pass {flag}"));
                Err(Failure { exit: Exit::BadInput, ..failure })
            }
        }
    }
}
