//! The command line.

mod completion;
mod deploy;
mod gitops;
mod groups;
mod helm;
mod help;
mod inspect;
mod logs;
mod reach;
#[cfg(test)]
mod reference;
mod sources;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, parser::ValueSource};
pub use completion::completion_script;
pub use completion::context_names;
pub use deploy::{Apply, Delete, Diff, History, Plan, Promote, Proving, Reason, Render, Review, Rollback, Test};
pub use groups::{
    AppName, Changes, Color, Deleting, Format, Global, Offline, Patience, ReportFile, ReportKind, Targets, Waiting,
};
pub use inspect::{Contexts, Status, Wait, Why};
pub use logs::Logs;
pub use reach::{Forward, Images, Probe};
pub use sources::{ComposeFlags, Sources, StackFlags};

/// The name that Ashore was called by, which a link may have changed.
fn program_name() -> String {
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    called.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// kubectl's arguments, if that is what is asked for. They never meet the parser, which would take some for its own.
pub fn for_kubectl() -> Option<Vec<std::ffi::OsString>> {
    let mut words = std::env::args_os().skip(1);
    (program_name() == "kubectl" || words.next()? == "kubectl").then(|| words.collect())
}

/// This `status` command, as the `why` that is about the same things. A variable's value is never shown.
pub fn as_why() -> Vec<String> {
    let called = if program_name() == "kubectl-ashore" { vec!["kubectl", "ashore"] } else { vec!["ashore"] };
    let (mut words, mut given) = (Vec::from_iter(called.into_iter().map(str::to_owned)), std::env::args_os().skip(1));
    let mut verb = Some("why");
    while let Some(word) = given.next().map(|word| word.to_string_lossy().into_owned()) {
        let is_a_value =
            words.last().is_some_and(|last| ["-n", "--namespace", "--context", "--as"].contains(&last.as_str()));
        match word.as_str() {
            "status" if verb.is_some() && !is_a_value => words.extend(verb.take().map(str::to_owned)),
            "--var" => _ = given.next(),
            "-w" | "--watch" => {}
            "-Aw" | "-wA" => words.push("-A".into()),
            _ if word.starts_with("--var=") => {}
            _ => words.push(word),
        }
    }
    words
}

/// Answers the shell and ends the process, if it was started to complete a word.
pub fn complete_if_asked() {
    completion::answer(Cli::command);
}

pub fn parse() -> Result<Cli, clap::Error> {
    let command =
        if program_name() == "kubectl-ashore" { Cli::command().bin_name("kubectl ashore") } else { Cli::command() };
    let matches = help::grouped(command).try_get_matches()?;
    let given = matches.subcommand().into_iter().flat_map(|(_, own)| {
        own.ids().map(|id| id.as_str()).filter(|id| own.value_source(id) == Some(ValueSource::CommandLine))
    });
    let app = matches.subcommand().and_then(|(_, own)| own.try_get_one("app").ok()?.cloned());
    Ok(Cli { app, given: given.map(|id| id.replace('_', "-")).collect(), ..Cli::from_arg_matches(&matches)? })
}

/// Deploy to Kubernetes and Docker Compose, and either prove the deploy healthy or say why it is not
#[derive(Parser)]
#[command(name = "ashore", version, max_term_width = 110, after_help = "Example:\n  ashore apply deploy/ --app shop")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
    /// The flags that were typed, since one that does not fit the source is refused even with its default value.
    #[arg(skip)]
    pub given: Vec<String>,
    /// The value of `--app`, whichever command has it.
    #[arg(skip)]
    pub app: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Deploy a source: check it, apply it, wait until it is healthy or say why not, and prune
    #[command(after_help = "Example:\n  ashore apply deploy/ --app shop --rollback-on-failure")]
    Apply(Apply),
    /// Show what apply would change and what would probably go wrong; writes nothing
    #[command(after_help = "Example:\n  ashore plan deploy/ --app shop -o markdown")]
    Plan(Plan),
    /// Deploy to one environment exactly what is healthy in another
    #[command(after_help = "Example:\n  ashore promote --from staging --to prod", mut_args = help::hide_unless_for_a_stack)]
    Promote(Promote),
    /// Remove a source's objects, or a whole app
    #[command(after_help = "Example:\n  ashore delete --app shop --yes")]
    Delete(Delete),
    /// Print the objects of a source; needs no cluster
    #[command(after_help = "Example:\n  ashore render deploy/ --json")]
    Render(Render),
    /// Show the health of an app, some objects, a namespace or the cluster
    #[command(after_help = "Example:\n  ashore status -A")]
    Status(Status),
    /// Explain whatever is unhealthy, however it was deployed
    #[command(after_help = "Example:\n  ashore why service/web --save ticket.yaml")]
    Why(Why),
    /// Print the logs of every pod and container of a workload, a Service or an app, merged by time
    #[command(after_help = "Example:\n  ashore logs deploy/web --follow --since 10m")]
    Logs(Logs),
    /// Say what a finding's code means, or list the codes; needs no cluster
    #[command(after_help = "Example:\n  ashore explain crash-loop")]
    Explain {
        /// A finding's code, as shown in error[CODE]
        code: Option<String>,
    },
    /// Wait until objects are healthy, or meet a condition
    #[command(after_help = "Example:\n  ashore wait pods -l app=web --for condition=Ready")]
    Wait(Wait),
    /// Print objects as JSON; an object that does not exist is not an error
    #[command(after_help = "Example:\n  ashore get service/db")]
    Get(Targets),
    /// List an app's revisions, or show one in full
    #[command(after_help = "Example:\n  ashore history --app shop")]
    History(History),
    /// Show what differs between two revisions of an app, or two environments
    #[command(after_help = "Example:\n  ashore diff --app shop 7 9")]
    Diff(Diff),
    /// Go back to an earlier revision of an app
    #[command(after_help = "Example:\n  ashore rollback 7 --app shop")]
    Rollback(Rollback),
    /// Run the test hooks of a Helm release, or of a stack's releases
    #[command(after_help = "Example:\n  ashore test --app db --logs")]
    Test(Test),
    /// List the apps
    #[command(after_help = "Example:\n  ashore apps -A")]
    Apps {
        /// In every namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
    },
    /// Reach a Service, a workload or a pod on a local port
    #[command(after_help = "Example:\n  ashore forward service/web 80 -- sh -c 'curl -f $ASHORE_URL/'")]
    Forward(Forward),
    /// Print one key of a Secret, decoded
    #[command(after_help = "Example:\n  ashore secret db-login password")]
    Secret {
        /// The Secret
        name: String,
        /// One of its keys
        key: String,
    },
    /// Test a URL, or run a command, from inside the cluster
    #[command(after_help = "Example:\n  ashore probe https://api.shop/healthz --ca ca.crt")]
    Probe(Probe),
    /// List the images that are still in use, as a keep list for a registry
    #[command(after_help = "Example:\n  ashore images -A --kind rollouts.argoproj.io")]
    Images(Images),
    /// Run a kubectl that matches the server's version, downloading one if needed
    #[command(disable_help_flag = true, after_help = "Example:\n  ashore kubectl --context prod get pods")]
    Kubectl {
        /// Arguments for kubectl, passed on unchanged
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Write an ashore.yaml for the charts, overlays, manifests and Compose files of a repository
    #[command(after_help = "Example:\n  ashore init --app shop --from charts/db --from deploy/overlays")]
    Init {
        /// The folder to search for sources, and to write ashore.yaml in
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Use only the sources at or below this path, relative to the folder. May be repeated
        #[arg(long, value_name = "PATH")]
        from: Vec<PathBuf>,
        /// The app's name [default: the folder's]
        #[arg(long, value_name = "NAME", value_parser = ashore_deploy::AppId::check_name)]
        app: Option<String>,
    },
    /// Serve the read-only commands to an AI agent, over MCP on standard input and output
    #[command(after_help = "Example:\n  ashore mcp --context staging")]
    Mcp,
    /// Print the paths where Ashore reads and keeps its files
    #[command(after_help = "Example:\n  eval \"$(ashore paths -o shell)\"")]
    Paths,
    /// Write the manual pages into a folder
    #[command(hide = true, after_help = "Example:\n  ashore man /usr/local/share/man/man1")]
    Man { folder: PathBuf },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(ashore completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Apply(Apply { dry_run: false, .. }) => "apply",
            Self::Promote(Promote { apply: Apply { dry_run: false, .. }, .. }) => "promote",
            Self::Apply(_)
            | Self::Promote(_)
            | Self::Plan(_)
            | Self::Rollback(Rollback { dry_run: true, .. })
            | Self::Delete(Delete { dry_run: true, .. }) => "plan",
            Self::Diff(_) => "diff",
            Self::Delete(_) => "delete",
            Self::Render(_) => "render",
            Self::Status(_) => "status",
            Self::Why(_) => "why",
            Self::Logs(_) => "logs",
            Self::Explain { .. } => "explain",
            Self::Wait(_) => "wait",
            Self::Get(_) => "get",
            Self::History(_) => "history",
            Self::Rollback(_) => "rollback",
            Self::Test(_) => "test",
            Self::Apps { .. } => "apps",
            Self::Forward(_) => "forward",
            Self::Secret { .. } => "secret",
            Self::Probe(_) => "probe",
            Self::Images(_) => "images",
            Self::Kubectl { .. } => "kubectl",
            Self::Init { .. } => "init",
            Self::Mcp => "mcp",
            Self::Paths => "paths",
            Self::Man { .. } => "man",
            Self::Completions { .. } => "completions",
        }
    }
}
