//! The arguments of the commands that judge health.

use std::path::PathBuf;

use ashore_observe::Condition;
use ashore_syntax::Address;
use clap::Args;

use super::{AppName, ComposeFlags, Offline, Patience, StackFlags, Targets};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub app: AppName,
    /// Keep following it
    #[arg(short, long, conflicts_with = "dump")]
    pub watch: bool,
    #[command(flatten)]
    pub stack: StackFlags,
    #[command(flatten)]
    pub offline: Offline,
    #[command(flatten)]
    pub compose: ComposeFlags,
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
    #[arg(long, requires = "to", conflicts_with = "dump")]
    pub probe: bool,
    /// Write what was read, with events and logs and with secrets masked, for `--dump`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dump", "show_secrets"])]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub stack: StackFlags,
    #[command(flatten)]
    pub offline: Offline,
    #[command(flatten)]
    pub compose: ComposeFlags,
}

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub targets: Targets,
    /// condition=Ready, jsonpath={.status.phase}=Running, create or delete [default: healthy]
    #[arg(long = "for", value_name = "CONDITION")]
    pub conditions: Vec<Condition>,
    /// For an Application, a Kustomization or a HelmRelease: until this commit, or a later one, is live and serves
    #[arg(long, value_name = "COMMIT", conflicts_with = "conditions")]
    pub revision: Option<String>,
    #[command(flatten)]
    pub patience: Patience,
}
