//! Ashore in the place of Helm, for helmfile.
//!
//! helmfile is given a link to this program as its Helm. The link passes each command on to the real one, but for
//! those that render, write or remove a release, or fetch its dependencies. It hands those to the run, and does as that answers.

use std::{
    io::{BufRead, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use ashore_report::Failure;
use ashore_system::{Child, Program, ProgramError, link_program, write_private};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::{Settings, flags::Flag, scratch};

const LINK: &str = "ashore-as-helm";
/// Beside the link, with the run's address and secret.
const ADDRESS: &str = "address";
/// helmfile by itself, from one command to the next.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);
/// The deploy within the pause has its own deadlines.
const PROCESS_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const LONGEST_CALL: u64 = 16 << 20;

/// A command that helmfile has given.
#[derive(Serialize, Deserialize)]
pub(crate) struct Call {
    secret: String,
    folder: PathBuf,
    /// From its verb on.
    words: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Task {
    /// To render, write or remove a release.
    Release,
    /// To render a chart into a folder, where helmfile then patches it.
    RenderToPatch,
    BuildDependencies,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// With what Helm would have printed.
    Done(String),
    Failed,
    RunHelm,
}

impl Call {
    /// `None` for a command that is the real Helm's.
    pub fn task(&self) -> Option<Task> {
        let has = |part: &str| self.words.iter().any(|word| word.contains(part));
        match self.words.first()?.as_str() {
            // Kustomize is given the link too, for its `helmCharts`, whose values it puts in a folder of this name.
            "template" if has("kustomize-helm-") => None,
            "template" if self.words.iter().any(|word| word.starts_with("--output-dir")) => Some(Task::RenderToPatch),
            "template" | "upgrade" | "uninstall" | "delete" => Some(Task::Release),
            "dependency" if self.name() == "build" => Some(Task::BuildDependencies),
            _ => None,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// All after the verb.
    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// helmfile puts no flag with a separate value before these.
    fn operand(&self, position: usize) -> &str {
        self.arguments().iter().filter(|word| !word.starts_with('-')).nth(position).map_or("", String::as_str)
    }

    pub fn name(&self) -> &str {
        self.operand(0)
    }

    pub fn chart(&self) -> PathBuf {
        self.path(self.operand(1))
    }

    pub fn flags(&self) -> Vec<Flag> {
        Flag::parse(self.arguments().iter().map(String::as_str))
    }

    /// A helmfile may have namesakes in other namespaces and contexts.
    pub fn is_for(&self, name: &str, settings: &Settings) -> bool {
        let agrees = |flag: &str, wanted: &Option<String>| {
            let own = self.flags().into_iter().rfind(|own| own.name == flag).and_then(|own| own.value);
            own.is_none() || own == *wanted
        };
        self.name() == name && agrees("--namespace", &settings.namespace) && agrees("--kube-context", &settings.context)
    }

    /// `written` as this process must name it, if it is a file.
    pub fn path(&self, written: &str) -> PathBuf {
        let path = self.folder.join(written);
        let near = std::env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.to_owned()));
        let near = near.map(|near| if near.as_os_str().is_empty() { ".".into() } else { near });
        if path.exists() { near.unwrap_or(path) } else { written.into() }
    }
}

/// The exit code, if this process was started as the link.
pub fn run_as_helm_shim() -> Option<u8> {
    let mut given = std::env::args_os();
    let link = PathBuf::from(given.next()?);
    link.file_stem().filter(|name| *name == LINK)?;
    let arguments: Vec<_> = given.collect();
    let mut words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    while words.len() > 1 && ["--kube-context", "--kubeconfig"].contains(&words[0].as_str()) {
        words.drain(..2);
    }
    let call = Call { secret: String::new(), folder: std::env::current_dir().unwrap_or_default(), words };
    let answer = if call.task().is_some() { hand_over(&link, call).unwrap_or(Answer::Failed) } else { Answer::RunHelm };
    Some(match answer {
        Answer::Done(printed) => u8::from(std::io::stdout().write_all(printed.as_bytes()).is_err()),
        Answer::Failed => 1,
        Answer::RunHelm => Program::new("helm").args(arguments).take_over().unwrap_or(1),
    })
}

fn hand_over(link: &Path, call: Call) -> std::io::Result<Answer> {
    let written = std::fs::read_to_string(link.with_file_name(ADDRESS))?;
    let (address, secret) = written.split_once(' ').unwrap_or_default();
    let mut run = std::net::TcpStream::connect(address)?;
    writeln!(run, "{}", serde_json::to_string(&Call { secret: secret.into(), ..call })?)?;
    let mut line = String::new();
    std::io::BufReader::new(run).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// A command that waits for its answer.
pub(crate) struct PendingCall {
    pub call: Call,
    caller: TcpStream,
}

impl PendingCall {
    pub async fn answer(mut self, answer: Answer) {
        // If it has gone, helmfile's own failure says why.
        let _ = self.caller.write_all(format!("{}\n", json!(answer)).as_bytes()).await;
    }
}

/// A helmfile that has the link for its Helm.
pub(crate) struct HelmfileProcess {
    child: Child,
    listener: TcpListener,
    secret: String,
    folder: TempDir,
    /// The charts whose dependencies helmfile takes to have been fetched.
    pub unbuilt_charts: Vec<PathBuf>,
}

impl HelmfileProcess {
    /// `folder` must be private.
    pub async fn start(program: Program, folder: TempDir) -> Result<Self, Failure> {
        let (listener, address, secret) = scratch::listen().await?;
        let link = link_program(&folder.path().join(LINK))?;
        write_private(&folder.path().join(ADDRESS), format!("{address} {secret}").as_bytes())?;
        let program = program.private_arg(format!("--helm-binary={}", link.display()), "--helm-binary=helm".into());
        // Its temporary files may hold decrypted values, and must go even if it is killed.
        let program = program.secret_env("TMPDIR", folder.path().display().to_string());
        let program =
            program.secret_env("CHARTIFY_TEMPDIR", String::new()).secret_env("HELMFILE_TEMPDIR", String::new());
        let child = program.within(PROCESS_TIMEOUT).spawn().map_err(|error| explain(&error))?;
        Ok(Self { child, listener, secret, folder, unbuilt_charts: Vec::new() })
    }

    /// `None` once helmfile has ended well.
    pub async fn next(&mut self) -> Result<Option<PendingCall>, Failure> {
        let Self { child, listener, secret, .. } = self;
        let next = async {
            loop {
                let Ok((mut caller, _)) = listener.accept().await else { return std::future::pending().await };
                let mut line = String::new();
                let mut reader = BufReader::new((&mut caller).take(LONGEST_CALL));
                let _ = timeout(Duration::from_secs(5), reader.read_line(&mut line)).await;
                if let Some(call) = serde_json::from_str::<Call>(&line).ok().filter(|call| call.secret == *secret) {
                    return PendingCall { call, caller };
                }
            }
        };
        tokio::select! {
            waiting = next => Ok(Some(waiting)),
            ended = timeout(COMMAND_TIMEOUT, child.finish()) => {
                let problem = format!("did not finish in {}", ashore_report::text::duration(COMMAND_TIMEOUT));
                let ended = ended.unwrap_or(Err(ProgramError::Broken { command: "helmfile".into(), problem }));
                ended.map(|_| None).map_err(|error| explain(&error))
            }
        }
    }

    /// What is in the values files and the patches that helmfile has generated so far. Their names are random, so these are sorted.
    pub fn generated_files(&self) -> Vec<Vec<u8>> {
        let is_generated = |entry: &walkdir::DirEntry| {
            entry.depth() != 1 || entry.file_name().as_encoded_bytes().starts_with(b"helmfile")
        };
        let entries = walkdir::WalkDir::new(self.folder.path()).max_depth(2).into_iter().filter_entry(is_generated);
        let mut files: Vec<_> = entries.flatten().filter_map(|entry| std::fs::read(entry.path()).ok()).collect();
        files.sort();
        files
    }

    /// Lets Helm work on helmfile's own copy of a chart. What would change a release, or the user's files, is answered as done.
    pub async fn pass(&mut self, waiting: PendingCall) {
        let chart = waiting.call.chart();
        let is_a_copy = std::path::absolute(&chart).is_ok_and(|chart| chart.starts_with(self.folder.path()));
        let answer = match waiting.call.task() {
            Some(Task::Release) => Answer::Done(String::new()),
            Some(Task::BuildDependencies) if !is_a_copy => {
                self.unbuilt_charts.push(chart);
                Answer::Done(String::new())
            }
            _ => Answer::RunHelm,
        };
        waiting.answer(answer).await;
    }
}

/// A helmfile that has come to the command for one release, and waits for its result.
pub struct Paused {
    pub(crate) waiting: PendingCall,
    pub(crate) helmfile: HelmfileProcess,
}

impl Paused {
    /// Tells helmfile how the command went, and lets it run to its end.
    pub async fn resume(mut self, has_succeeded: bool) -> Result<(), Failure> {
        self.waiting.answer(if has_succeeded { Answer::Done(String::new()) } else { Answer::Failed }).await;
        while let Some(waiting) = self.helmfile.next().await? {
            self.helmfile.pass(waiting).await;
        }
        Ok(())
    }
}

/// helmfile repeats a whole command and its output around that command's one error.
fn explain(error: &ProgramError) -> Failure {
    let mut finding = error.finding("run helmfile");
    let last_of = |start: &str| finding.evidence.iter().rposition(|line| line.trim_start().starts_with(start));
    // Of a plugin, Helm says only that it has failed.
    let is_a_plugins = last_of("Error: plugin ").is_some();
    let first = if is_a_plugins { last_of("COMBINED OUTPUT:").map(|heading| heading + 1) } else { last_of("Error: ") };
    finding.evidence.drain(..first.unwrap_or_default());
    let decrypting = error.said().lines().rev().find_map(|line| line.strip_prefix("Decrypting secret "));
    if let Some(file) = decrypting.filter(|_| is_a_plugins) {
        finding.cause = format!("helmfile could not decrypt {file}");
    }
    finding.into()
}
