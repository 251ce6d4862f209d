//! The arguments of the commands that judge health.

use std::path::PathBuf;

use ashore_observe::Condition;
use ashore_syntax::Address;
use clap::Args;
use globset::Glob;

use super::{AppName, ComposeFlags, Offline, Patience, StackFlags, Targets};

#[derive(Args)]
#[group(id = "several", conflicts_with_all = ["context", "dump", "env", "target", "docker"])]
pub struct Contexts {
    /// Look at every context of the kubeconfig, side by side
    #[arg(long)]
    all_contexts: bool,
    /// Look at the contexts that match this pattern, such as 'prod-*'
    #[arg(long, value_name = "PATTERN", value_parser = Glob::new)]
    contexts: Vec<Glob>,
}

impl Contexts {
    pub fn are_asked_for(&self) -> bool {
        self.all_contexts || !self.contexts.is_empty()
    }

    pub fn include(&self, name: &str) -> bool {
        self.all_contexts || self.contexts.iter().any(|pattern| pattern.compile_matcher().is_match(name))
    }
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub app: AppName,
    /// Keep watching, and show each change
    #[arg(short, long, conflicts_with_all = ["dump", "several"])]
    pub watch: bool,
    /// Show how an app's live objects differ from its record instead of their health, and exit with 4 if they differ
    #[arg(long, conflicts_with_all = ["watch", "dump", "selector"])]
    pub drift: bool,
    #[command(flatten)]
    pub stack: StackFlags,
    #[command(flatten)]
    pub offline: Offline,
    #[command(flatten)]
    pub compose: ComposeFlags,
    #[command(flatten)]
    pub contexts: Contexts,
}

#[derive(Args)]
pub struct Why {
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub app: AppName,
    /// Follow only the call from the target to this address
    #[arg(long, value_name = "HOST[:PORT]", requires = "words")]
    pub to: Option<Address>,
    /// Also try that call, from a short-lived pod with the target's labels
    #[arg(long, requires = "to", conflicts_with_all = ["dump", "several"])]
    pub probe: bool,
    /// Save the objects, events and logs that were read, with secrets masked, for use with `--dump`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dump", "show_secrets", "several"])]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub stack: StackFlags,
    #[command(flatten)]
    pub offline: Offline,
    #[command(flatten)]
    pub compose: ComposeFlags,
    #[command(flatten)]
    pub contexts: Contexts,
}

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub targets: Targets,
    /// condition=Ready, jsonpath={.status.phase}=Running, create or delete [default: healthy]
    #[arg(long = "for", value_name = "CONDITION")]
    pub conditions: Vec<Condition>,
    /// For an Application, a Kustomization or a HelmRelease: wait until this commit, or a later one, is live and serving
    #[arg(long, value_name = "COMMIT", conflicts_with = "conditions")]
    pub revision: Option<String>,
    #[command(flatten)]
    pub patience: Patience,
}
