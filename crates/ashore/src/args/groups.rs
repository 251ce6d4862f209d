//! The flags that several commands share.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use ashore_deploy::{AppId, ObjectName};
use ashore_health::Policy;
use ashore_report::{Code, text::parse_duration};
use clap::{Args, ValueEnum, builder::FalseyValueParser};
use jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For plan, in a pull request
    Markdown,
    /// For paths
    #[value(alias = "env")]
    Shell,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "lower")]
pub enum ReportKind {
    Json,
    Markdown,
    Junit,
    CodeQuality,
}

#[derive(Clone, Debug)]
pub struct ReportFile {
    pub kind: ReportKind,
    pub path: PathBuf,
}

impl FromStr for ReportFile {
    type Err = &'static str;

    /// A place that cannot be written is refused here, and not after the deploy.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('=').and_then(|(kind, path)| Some((ReportKind::from_str(kind, true).ok()?, path)));
        let (kind, path) = parsed.ok_or("write json=FILE, markdown=FILE, junit=FILE or codequality=FILE")?;
        let path = Path::new(path);
        let has_a_folder = path.parent().is_some_and(|folder| folder.join(".").is_dir());
        (has_a_folder && !path.is_dir())
            .then(|| Self { kind, path: path.into() })
            .ok_or("name a file in a folder that exists")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Color {
    /// On a terminal, unless NO_COLOR is set
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace for objects that name none, and for the app's record
    #[arg(short, long, global = true, value_name = "NAME", value_parser = AppId::check_name)]
    pub namespace: Option<String>,
    /// Act as this user or service account
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// With --as, also act as a member of this group
    #[arg(long, global = true, value_name = "GROUP", requires = "impersonate")]
    pub as_group: Vec<String>,
    /// Print one JSON document, on failure too
    #[arg(long, global = true, conflicts_with = "output")]
    json: bool,
    #[arg(
        short,
        long,
        global = true,
        value_name = "FORMAT",
        hide_possible_values = true,
        help = "text or json; markdown for plan and why; shell for paths"
    )]
    output: Option<Format>,
    /// Also write the report to a file, as json, markdown, junit or codequality
    #[arg(long, global = true, value_name = "KIND=FILE")]
    pub report: Vec<ReportFile>,
    /// Show every request
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        hide_possible_values = true,
        help = "auto, always or never"
    )]
    pub color: Color,
    /// Do not mask the values of Secrets
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Health rules for your own custom resources
    #[arg(long, global = true, value_name = "FILE", env = "ASHORE_HEALTH_RULES")]
    pub health_rules: Vec<PathBuf>,
}

impl Global {
    pub fn json() -> Self {
        Self { json: true, quiet: true, ..Self::default() }
    }

    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.output.unwrap_or_default() }
    }
}

#[derive(Args)]
pub struct AppName {
    /// The name of the app, Helm release or Compose project; an app's record gives it pruning, history and a lock
    #[arg(long, value_name = "NAME", value_parser = check_app_name)]
    pub app: Option<String>,
    /// Treat --app as a Compose project, and read its record from the Docker engine
    #[arg(long, requires = "app", conflicts_with_all = ["context", "namespace"], help_heading = "Compose")]
    pub docker: bool,
}

#[derive(Args)]
pub struct Deleting {
    /// Also delete Namespaces, PersistentVolumeClaims, volumes and CRDs, and objects whose deletion would cascade to one
    #[arg(long)]
    pub delete_data: bool,
    /// Let this one object be deleted with its data, or with whatever its finalizer deletes
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    pub allow_delete: Vec<ObjectName>,
    /// Do not ask for confirmation; pruning more than half of an app, release or project still needs --prune-all
    #[arg(short, long)]
    pub yes: bool,
    /// Run none of a chart's hooks
    #[arg(long, help_heading = "Helm")]
    pub no_hooks: bool,
}

#[derive(Args)]
pub struct Changes {
    #[command(flatten)]
    pub app: AppName,
    /// Create the namespace if it does not exist
    #[arg(long)]
    pub create_namespace: bool,
    /// Dry-run every object, even those that the record shows to be unchanged
    #[arg(long)]
    pub full: bool,
    /// Do not check new images against their registries
    #[arg(long, env = "ASHORE_NO_REGISTRY_CHECK", value_parser = FalseyValueParser::new())]
    pub no_registry_check: bool,
    /// Reach this image registry over plain HTTP, and allow sending it credentials
    #[arg(long, value_name = "HOST[:PORT]", env = "ASHORE_PLAIN_HTTP_REGISTRY", value_delimiter = ',', value_parser = check_host)]
    pub plain_http_registry: Vec<String>,
    /// Take over objects that belong to another app or to a Helm release
    #[arg(long)]
    pub adopt: bool,
    /// Record that this cluster and namespace belong to --env, for example after renaming an environment
    #[arg(long, requires = "env")]
    pub claim_env: bool,
    /// Take ownership of fields that a controller has set to other values, and overwrite them
    #[arg(long)]
    pub force_conflicts: bool,
    /// Delete and recreate this object if an immutable field has changed
    #[arg(long, value_name = "KIND/NAME")]
    pub replace: Vec<ObjectName>,
    /// Expand a StatefulSet's claims to the size in volumeClaimTemplates, and recreate the StatefulSet while its pods keep running
    #[arg(long)]
    pub grow_claims: bool,
    /// Follow Argo CD's sync waves and run its hooks
    #[arg(long)]
    pub argocd: bool,
    /// Restart the workloads that read a changed ConfigMap or Secret, and the Compose services whose bind mounts have changed
    #[arg(long)]
    pub restart: bool,
    /// Do not delete objects that were removed from the source; they stay in the app's record
    #[arg(long, conflicts_with = "prune_all")]
    pub no_prune: bool,
    /// Allow pruning more than half of an app, release or project, and releases and projects whose steps were removed from the stack
    #[arg(long)]
    pub prune_all: bool,
    #[command(flatten)]
    pub deleting: Deleting,
    #[command(flatten)]
    pub revision: super::helm::RevisionFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Waiting")]
pub struct Patience {
    /// The longest to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    /// How long a failure may last before it ends the deploy [default: 30s, or 3s if only a change to the manifest or the image can fix it]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,
    /// How long a container with no readiness probe must stay up
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    settle: Duration,
    /// End the deploy on this finding after --grace, not at --timeout
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    fail_on: Vec<Code>,
    /// Wait until --timeout despite this finding
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    tolerate: Vec<Code>,
}

impl Patience {
    pub fn policy(&self) -> Policy {
        let Self { timeout, grace, settle, .. } = *self;
        let usual = Policy::default();
        Policy {
            timeout,
            grace: grace.unwrap_or(usual.grace),
            short_grace: grace.unwrap_or(usual.short_grace),
            settle,
            fail_on: self.fail_on.clone(),
            tolerate: self.tolerate.clone(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Waiting")]
pub struct Waiting {
    #[command(flatten)]
    pub patience: Patience,
    /// For Compose: how long the old containers stay after their pre-stop command
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    pub drain: Duration,
    /// How many steps, releases or Compose services may roll out at once [default: 32, and 8 services]
    #[arg(long, value_name = "COUNT")]
    pub concurrency: Option<std::num::NonZeroUsize>,
    /// Do not wait for the rollout; this also skips pruning
    #[arg(long)]
    pub no_wait: bool,
    #[command(flatten)]
    _end: super::help::EndOfHeading,
}

#[derive(Args)]
pub struct Targets {
    /// As for kubectl: deploy/web, or pods with -l. For status and why, also a stack, a helmfile or a Compose file
    #[arg(value_name = "TARGET")]
    pub words: Vec<String>,
    /// A label selector
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    pub selector: String,
    /// In every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

#[derive(Args)]
pub struct Offline {
    /// Read the output of `kubectl get -o yaml` or `why --save` instead of a cluster
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "app")]
    pub dump: Vec<PathBuf>,
    /// The time to judge a dump at, such as 2026-03-01T12:00:00Z [default: when it was saved, else now]
    #[arg(long, value_name = "TIME", requires = "dump")]
    pub at: Option<Timestamp>,
}

fn check_host(host: &str) -> Result<String, &'static str> {
    if host.contains(['/', '@']) {
        Err("write it as in an image, such as registry.lan:5000")
    } else {
        Ok(host.trim().into())
    }
}

/// A Compose project may also have underscores; the other sources refuse them later.
fn check_app_name(name: &str) -> Result<String, &'static str> {
    AppId::check_name(&name.replace('_', "a")).map(|_| name.into())
}
