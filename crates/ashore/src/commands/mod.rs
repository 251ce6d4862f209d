//! Each command: from its arguments to a call on an engine.

mod confirm;
mod contexts;
mod deploy;
mod drift;
mod environments;
mod expired;
mod explain;
mod gitops;
mod helmfile_contexts;
mod init;
mod inspect;
mod local;
mod logs;
mod reach;
mod records;
mod subject;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use ashore_cluster::{Connection, Keyring};
use ashore_health::HealthRules;
use ashore_manifest::{SourceFile, VariableFlags, read_documents};
use ashore_observe::Session;
use ashore_report::{Code, Exit, Failure, Reporter};
use ashore_system::Stop;
pub use local::kubectl;

use crate::{
    args::{Cli, Command, Format, Global},
    output::{Output, Shown},
};

/// What a command that ran to its end leaves to do.
pub struct Done {
    pub exit: Exit,
    pub shown: Shown,
}

impl From<Shown> for Done {
    fn from(shown: Shown) -> Self {
        Self { exit: Exit::Done, shown }
    }
}

/// What every command has to work with.
pub struct Invocation<'a> {
    pub global: &'a Global,
    pub output: &'a Output,
    pub reporter: &'a Reporter,
    pub given: &'a [String],
    pub app: Option<&'a str>,
    stop: OnceLock<Stop>,
    keyring: &'a Keyring,
    rules: OnceLock<Arc<HealthRules>>,
    variables: OnceLock<VariableFlags>,
}

pub fn run(Cli { command, global, given, app }: Cli) -> Exit {
    ashore_system::allow_many_connections();
    let (output, reporter) = Output::start(command.name(), &global);
    let invocation = Invocation {
        global: &global,
        output: &output,
        reporter: &reporter,
        given: &given,
        app: app.as_deref(),
        stop: OnceLock::new(),
        keyring: &Keyring::default(),
        rules: OnceLock::new(),
        variables: OnceLock::new(),
    };
    let result = match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let result = runtime.block_on(invocation.dispatch(&command));
            // A question at the terminal may still be waiting for its answer.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(cannot_start(&error)),
    };
    finish(output, &reporter, result)
}

fn cannot_start(error: &std::io::Error) -> Failure {
    Failure::usage(format!("cannot start: {error}"), "check this machine's limits on threads and open files")
}

/// A run and its watchdog may both get here. There is one report, so the second waits for the first to end the process.
fn finish(output: Output, reporter: &Reporter, result: Result<Done, Failure>) -> Exit {
    static IS_FINISHING: AtomicBool = AtomicBool::new(false);
    while IS_FINISHING.swap(true, Ordering::SeqCst) {
        std::thread::park();
    }
    let Done { exit, shown } = result.unwrap_or_else(|failure| {
        reporter.found(failure.findings);
        Done { exit: failure.exit, shown: Shown::Report }
    });
    output.finish(reporter, exit, shown)
}

impl Invocation<'_> {
    async fn dispatch(&self, command: &Command) -> Result<Done, Failure> {
        for (format, only) in [(Format::Markdown, &["plan", "why"][..]), (Format::Shell, &["paths"])] {
            if self.global.format() == format && !only.contains(&command.name()) {
                let cause = format!("this output format is only for {}", ashore_report::text::list(only));
                return Err(Failure::usage(cause, "use -o text or -o json"));
            }
        }
        match command {
            Command::Apply(arguments) => self.apply(arguments).await,
            Command::Plan(arguments) => {
                self.plan(
                    &arguments.sources,
                    &arguments.changes,
                    &arguments.waiting,
                    &arguments.proving,
                    &arguments.review,
                )
                .await
            }
            Command::Promote(arguments) => self.promote(arguments).await,
            Command::Delete(arguments) => self.delete(arguments).await,
            Command::Rollback(arguments) => self.rollback(arguments).await,
            Command::Render(arguments) => self.render(arguments).await,
            Command::Status(arguments) => self.status(arguments).await,
            Command::Why(arguments) => self.why(arguments).await,
            Command::Logs(arguments) => self.logs(arguments).await,
            Command::Explain { code } => self.explain(code.as_deref()),
            Command::Wait(arguments) => self.wait(arguments).await,
            Command::Get(targets) => self.get(targets).await,
            Command::History(arguments) => self.history(arguments).await,
            Command::Test(arguments) => self.test(arguments).await,
            Command::Diff(arguments) => self.diff(arguments).await,
            Command::Apps { all_namespaces } => self.apps(*all_namespaces).await,
            Command::Forward(arguments) => self.forward(arguments).await,
            Command::Secret { name, key } => self.secret(name, key).await,
            Command::Probe(arguments) => self.probe(arguments).await,
            Command::Images(arguments) => self.images(arguments).await,
            Command::Kubectl { .. } => {
                Err(Failure::usage("flags come after kubectl", "write: ashore kubectl --context NAME get pods"))
            }
            Command::Init { folder, from, app } => self.init(folder, from, app.as_deref()),
            Command::Mcp => crate::mcp::serve(self.global).await.map(|()| Shown::Data(Vec::new()).into()),
            Command::Paths => self.paths(),
            Command::Man { folder } => local::man(folder),
            Command::Completions { shell } => Ok(local::completions(*shell)),
        }
    }

    /// Signals keep their usual meaning until this is first asked for, so that Ctrl-C ends a read of standard input.
    fn stop(&self) -> &Stop {
        self.stop.get_or_init(|| {
            let stop = Stop::on_signals();
            let (watched, output, reporter) = (stop.clone(), self.output.clone(), self.reporter.clone());
            // On another thread, since the run's own may be busy with a template, or blocked on a pipe.
            tokio::spawn(async move {
                let failure = watched.unheeded(&reporter).await;
                std::process::exit(finish(output, &reporter, Err(failure)).code().into());
            });
            stop
        })
    }

    async fn connect(&self) -> Result<Session, Failure> {
        self.connect_to(self.global.context.clone()).await
    }

    async fn connect_to(&self, context: Option<String>) -> Result<Session, Failure> {
        if let Some(Err(fix)) = self.app.map(ashore_deploy::AppId::check_name) {
            return Err(Failure::usage("on Kubernetes, the name of an app has no underscore", fix));
        }
        let Global { kubeconfig, impersonate, as_group, .. } = self.global;
        let connection = Connection {
            kubeconfig: kubeconfig.clone(),
            context,
            impersonate: impersonate.clone(),
            impersonate_groups: as_group.clone(),
            ..Connection::default()
        };
        let rules = match self.rules.get() {
            Some(rules) => rules.clone(),
            None => self.health_rules().map(|rules| self.rules.get_or_init(|| rules.into()).clone())?,
        };
        Ok(Session {
            cluster: connection.open(self.keyring, self.reporter).await?,
            reporter: self.reporter.clone(),
            stop: self.stop().clone(),
            rules,
        })
    }

    fn health_rules(&self) -> Result<HealthRules, Failure> {
        let mut rules = HealthRules::default();

        for path in &self.global.health_rules {
            for document in read_documents(&SourceFile::open(path)?, &mut Vec::new()) {
                rules.add(&document?.value).map_err(|problem| {
                    let cause = format!("the health rules in {} cannot be used: {problem}", path.display());
                    Failure::new(Code::UnreadableSource, cause, "docs/health.md describes the format")
                })?;
            }
        }
        Ok(rules)
    }
}
