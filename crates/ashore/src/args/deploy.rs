//! The arguments of the commands that change something, or show what would change.

use std::{path::PathBuf, time::Duration};

use ashore_report::text::parse_duration;
use clap::{Args, ValueEnum};

use super::{AppName, Changes, Deleting, Patience, Sources, StackFlags, Waiting};

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub changes: Changes,
    /// Apply a plan saved by `plan --out`; refuse if anything it touches has changed since
    #[arg(long, value_name = "FILE", conflicts_with_all = ["paths", "gitops", "filename", "kustomize", "image", "var", "var_file", "chart", "no_hooks", "take_over", "description", "enable_helm", "env", "target", "only", "dry_run", "adopt", "force_conflicts", "replace", "restart", "grow_claims", "argocd", "delete_data", "allow_delete", "claim_env", "no_prune", "create_namespace", "no_preflight"])]
    pub plan: Option<PathBuf>,
    /// Show the plan, ask at the terminal, and then carry out exactly that
    #[arg(long, conflicts_with_all = ["yes", "dry_run", "plan", "no_preflight"])]
    pub confirm: bool,
    /// The same as `plan`
    #[arg(long)]
    pub dry_run: bool,
    /// Skip the server-side dry run before writing
    #[arg(long, conflicts_with_all = ["full", "dry_run", "canary"])]
    pub no_preflight: bool,
    /// Stream the logs of the deploy's Jobs and hooks
    #[arg(long, conflicts_with = "no_wait")]
    pub logs: bool,
    /// After a failure, restore the last healthy revision
    #[arg(long, conflicts_with = "no_wait")]
    pub rollback_on_failure: bool,
    /// Stop after the wave with this name or number
    #[arg(long, value_name = "WAVE", conflicts_with_all = ["target", "dry_run"], help_heading = "Fleets")]
    pub until_wave: Option<String>,
    #[command(flatten)]
    pub waiting: Waiting,
    #[command(flatten)]
    pub proving: Proving,
}

#[derive(Args)]
pub struct Promote {
    /// The environment to promote from, or one of its targets
    #[arg(long, value_name = "ENV[/TARGET]")]
    pub from: String,
    /// The environment to deploy to
    #[arg(long, value_name = "ENV", conflicts_with_all = ["env", "plan", "gitops"])]
    pub to: String,
    /// The kubeconfig context of the --from environment, if the stack names none [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub from_context: Option<String>,
    /// The revision of the --from environment to promote [default: its current one]
    #[arg(long = "revision", value_name = "NUMBER")]
    pub number: Option<u64>,
    /// Promote a revision that would be refused for this reason
    #[arg(long, value_name = "REASON", value_delimiter = ',')]
    pub allow: Vec<Reason>,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Reason {
    /// The revision failed, was rolled back, or is not healthy now
    Failed,
    /// The revision was never seen healthy
    Unverified,
    /// The revision came from uncommitted sources. Its commit is deployed without those edits
    Uncommitted,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Requirement {
    /// Its pods are Ready, and no request is seen to fail
    Ready,
    /// It is also seen to answer a user's request or a check
    Serving,
}

#[derive(Args)]
#[command(next_help_heading = "Proof")]
pub struct Proving {
    /// What a workload with new pods must be seen to do [default: ready]
    #[arg(long, value_name = "PROOF", conflicts_with = "no_wait")]
    require: Option<Requirement>,
    /// Watch the app for this long once it is Ready
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "no_wait")]
    bake: Option<Duration>,
    /// Run one canary pod of the new version for this long before updating its workload
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "no_wait")]
    canary: Option<Duration>,
    /// First send the canary recent GET requests that the old pods answered with a 2xx
    #[arg(long, requires = "canary")]
    replay: bool,
}

impl Proving {
    pub fn add_to(&self, options: &mut ashore_serving::Options) {
        options.requires_serving = self.require == Some(Requirement::Serving);
        (options.bake, options.canary, options.replay) = (self.bake.unwrap_or_default(), self.canary, self.replay);
    }
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub changes: Changes,
    #[command(flatten)]
    pub review: Review,
    #[command(flatten)]
    pub waiting: Waiting,
    #[command(flatten)]
    pub proving: Proving,
}

#[derive(Args, Default)]
pub struct Review {
    /// Exit with 4 if anything would change
    #[arg(long)]
    pub exit_code: bool,
    /// Exit with 1 on any warning
    #[arg(long)]
    pub strict: bool,
    /// Save the plan for `apply --plan`; the file holds the Secrets, and only you may read it
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Compare with this commit instead of a cluster
    #[arg(long, value_name = "REF", requires = "gitops", help_heading = "Argo CD and Flux")]
    pub base: Option<String>,
}

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub app: AppName,
}

#[derive(Args)]
pub struct Delete {
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub app: AppName,
    /// Show what it would delete and what it would leave, as `plan` does
    #[arg(long)]
    pub dry_run: bool,
    /// Delete only the record and the history, and leave all that has been deployed
    #[arg(long, conflicts_with_all = ["delete_data", "allow_delete"])]
    pub forget: bool,
    /// Delete every expired preview, in all namespaces unless -n or --app is given
    #[arg(long, conflicts_with_all = ["paths", "filename", "kustomize", "env", "target", "forget", "delete_data", "allow_delete"])]
    pub expired: bool,
    #[command(flatten)]
    pub deleting: Deleting,
    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Args)]
pub struct Rollback {
    /// The revision to restore [default: the last healthy one before the current]; without --app, also the stack file or Compose file [default: ashore.yaml]
    #[arg(value_name = "REVISION|STACK", num_args = 0..=2)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub app: AppName,
    #[command(flatten)]
    pub stack: StackFlags,
    /// Show what it would change, as `plan` does
    #[arg(long)]
    pub dry_run: bool,
    /// Go further back when the current revision is already a rollback
    #[arg(long)]
    pub further: bool,
    /// Restart the workloads whose configuration changes [default: on, if a revision being undone was deployed with --restart]
    #[arg(long)]
    pub restart: bool,
    /// Also restore old passwords that a later healthy revision has rotated
    #[arg(long)]
    pub restore_secrets: bool,
    /// Take back objects that now belong to another app or to a Helm release
    #[arg(long)]
    pub adopt: bool,
    /// Take ownership of fields that a controller has set to other values, and overwrite them
    #[arg(long)]
    pub force_conflicts: bool,
    /// Delete and recreate this object if an immutable field has changed
    #[arg(long, value_name = "KIND/NAME")]
    pub replace: Vec<ashore_deploy::ObjectName>,
    #[command(flatten)]
    pub deleting: Deleting,
    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Args)]
pub struct History {
    /// A revision to show in full; without --app, also the stack file or Compose file [default: ashore.yaml]
    #[arg(value_name = "REVISION|STACK", num_args = 0..=2)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub app: AppName,
    #[command(flatten)]
    pub stack: StackFlags,
}

#[derive(Args)]
pub struct Test {
    /// The stack file, if --app is not given [default: ashore.yaml]
    #[arg(value_name = "STACK")]
    pub words: Option<String>,
    #[command(flatten)]
    pub app: AppName,
    /// Run only the test of this name
    #[arg(long, value_name = "NAME")]
    pub only: Vec<String>,
    /// Stream the logs of the tests
    #[arg(long)]
    pub logs: bool,
    #[command(flatten)]
    pub stack: StackFlags,
    #[command(flatten)]
    pub patience: Patience,
}

#[derive(Args)]
pub struct Diff {
    /// The two revisions to compare [default: the previous and the current]; without --app, also the stack file or Compose file [default: ashore.yaml]
    #[arg(value_name = "REVISION|STACK", num_args = 0..=3)]
    pub words: Vec<String>,
    /// Compare this environment of a stack, or one target of it, with another
    #[arg(long, value_name = "ENV[/TARGET]", requires = "to", conflicts_with_all = ["env", "target", "skip_target", "namespace"])]
    pub from: Option<String>,
    /// The environment, or target, to compare --from with
    #[arg(long, value_name = "ENV[/TARGET]", requires = "from")]
    pub to: Option<String>,
    /// The kubeconfig context of the --from environment, if the stack names none [default: the current one]
    #[arg(long, value_name = "NAME", requires = "from")]
    pub from_context: Option<String>,
    #[command(flatten)]
    pub app: AppName,
    #[command(flatten)]
    pub stack: StackFlags,
}
