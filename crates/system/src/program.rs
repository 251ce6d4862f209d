use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io::{ErrorKind, IsTerminal},
    process::Stdio,
    time::Duration,
};

use ashore_report::{Exit, MASK, Signal, text};
use tokio::{
    io::Join,
    process::{ChildStdin, ChildStdout, Command},
    time::timeout,
};

use crate::{Child, ProgramError, Stop, child::Streams, platform};

/// How long a program whose conversation broke off may take to end, and to say why.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// A program's standard output and input, as one stream.
pub type Pipes = Join<ChildStdout, ChildStdin>;

/// A child program. It gets a list of arguments, never a shell line.
#[derive(Clone)]
pub struct Program {
    name: OsString,
    /// It goes before the arguments, and is not shown.
    hidden_flag: Option<&'static str>,
    arguments: Vec<OsString>,
    /// What is shown in place of an argument, by its position.
    stand_ins: BTreeMap<usize, String>,
    environment: Vec<(String, OsString)>,
    secrets: Vec<(String, String)>,
    input: Vec<u8>,
    /// Whether the input is no secret, and belongs to the command as one would type it.
    shows_input: bool,
    folder: Option<std::path::PathBuf>,
    is_detached: bool,
    pub(crate) patience: Duration,
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        let (arguments, stand_ins, environment, secrets, input, shows_input) = Default::default();
        Self {
            name: name.as_ref().into(),
            hidden_flag: None,
            arguments,
            stand_ins,
            environment,
            secrets,
            input,
            shows_input,
            folder: None,
            is_detached: false,
            patience: Duration::from_secs(300),
        }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Adds `--flag=value` for each value. Joined, a value that starts with a dash stays a value.
    pub fn each(self, flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args(values.into_iter().map(|value| [flag.as_ref(), value.as_ref()].join(OsStr::new("="))))
    }

    /// Adds an argument that may hold a secret. Wherever the command is shown, `shown` stands in for it.
    pub fn private_arg(mut self, argument: impl AsRef<OsStr>, shown: String) -> Self {
        self.stand_ins.insert(self.arguments.len(), shown);
        self.args([argument])
    }

    /// The same for arguments of which nothing is shown.
    pub fn private_args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, |program, argument| program.private_arg(argument, MASK.into()))
    }

    /// Puts a flag first that changes nothing in the result, and so is left out where the command is shown.
    pub fn with_hidden_flag(self, flag: &'static str) -> Self {
        Self { hidden_flag: Some(flag), ..self }
    }

    pub fn flag_if(self, is_wanted: bool, flag: &str) -> Self {
        self.args(is_wanted.then_some(flag))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// The same, for a value that is left out where the command is shown.
    pub fn secret_env(mut self, name: &str, value: String) -> Self {
        self.secrets.push((name.into(), value));
        self
    }

    /// What it reads from standard input.
    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// The same, for a line of text that is shown with the command.
    pub fn typed_input(self, line: String) -> Self {
        Self { shows_input: true, ..self.input(line.into()) }
    }

    pub fn in_folder(self, folder: &std::path::Path) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Out of reach of the terminal's Ctrl-C, so that the caller chooses when it stops.
    pub fn detached(self) -> Self {
        Self { is_detached: true, ..self }
    }

    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Runs it to the end, and returns its standard output.
    pub async fn output(&self) -> Result<Vec<u8>, ProgramError> {
        self.start(self.command())?.finish().await
    }

    pub async fn text(&self) -> Result<String, ProgramError> {
        Ok(String::from_utf8_lossy(&self.output().await?).into())
    }

    /// Both of its streams, for a program that tells its result on either.
    pub async fn all_text(&self) -> Result<String, ProgramError> {
        self.texts().await.map(|(stdout, stderr)| stdout + &stderr)
    }

    /// Its standard output and its standard error.
    pub async fn texts(&self) -> Result<(String, String), ProgramError> {
        let Streams { stdout, stderr } = self.start(self.command())?.streams().await?;
        Ok((String::from_utf8_lossy(&stdout).into(), String::from_utf8_lossy(&stderr).into()))
    }

    /// Runs it for as long as `talk` uses its pipes. Where `talk` fails because it did, its own failure is returned.
    pub async fn converse<T, Talk>(&self, talk: impl FnOnce(Pipes) -> Talk) -> Result<T, ProgramError>
    where
        Talk: Future<Output = std::io::Result<T>>,
    {
        let mut child = self.piped(self.command())?;
        let (stdout, stdin) =
            child.stdout.take().zip(child.stdin.take()).ok_or_else(|| self.broken("has no pipes".into()))?;
        let mut child = Child::new(self.to_string(), self.patience, child, Vec::new());
        let problem = match timeout(self.patience, talk(tokio::io::join(stdout, stdin))).await {
            Ok(Ok(answer)) => {
                // Its pipes are closed. An ssh that is killed instead leaves its session open on the server for a while.
                drop(timeout(LAST_WORDS, child.finish()).await);
                return Ok(answer);
            }
            Ok(Err(error)) => format!("gave no answer: {error}"),
            Err(_) => format!("gave no answer in {}", text::duration(self.patience)),
        };
        let ending = timeout(LAST_WORDS, child.finish()).await;
        Err(ending.ok().and_then(Result::err).unwrap_or_else(|| self.broken(problem)))
    }

    /// Starts it out of reach of the terminal's Ctrl-C, so that the caller chooses when it stops.
    pub fn spawn(&self) -> Result<Child, ProgramError> {
        let mut command = self.command();
        platform::detach(&mut command);
        self.start(command)
    }

    /// Runs it to the end where nothing can be awaited, as in a `Drop`. Only for one that ends at once by itself.
    pub fn run_now(&self) {
        let mut command = self.command();
        drop(command.as_std_mut().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status());
    }

    /// Gives it the terminal until it ends, and returns its exit code. With `quiet`, its output goes to standard error.
    pub async fn attend(&self, stop: &Stop, quiet: bool) -> Result<u8, ProgramError> {
        let stdout = if quiet { std::io::stderr().into() } else { Stdio::inherit() };
        let mut child = self.command().stdout(stdout).spawn().map_err(|error| self.cannot_start(&error))?;
        let id = child.id();
        let _waiting = stop.cleaning_up(format!("waiting for {} to end", self.name.display()));
        let pass_on = async {
            // A terminal has already given its Ctrl-C to the child.
            if let (Exit::Signalled(signal), Some(id)) = (stop.requested().await.exit, id)
                && (signal != Signal::Interrupt || !std::io::stdin().is_terminal())
            {
                platform::pass_on(id, signal);
            }
            std::future::pending().await
        };
        tokio::select! {
        status = child.wait() => status.map(platform::exit_code).map_err(|error| self.cannot_start(&error)),
        never = pass_on => never,
        }
    }

    /// Runs it in Ashore's place. Where the system can do that, this returns only with an error.
    pub fn take_over(&self) -> Result<u8, ProgramError> {
        platform::become_program(self.command().as_std_mut()).map_err(|error| self.cannot_start(&error))
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.name);
        command
            .args(self.hidden_flag)
            .args(&self.arguments)
            .envs(self.environment.iter().cloned())
            .envs(self.secrets.iter().cloned())
            .kill_on_drop(true);
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        if self.is_detached {
            platform::detach(&mut command);
        }
        command
    }

    fn start(&self, command: Command) -> Result<Child, ProgramError> {
        Ok(Child::new(self.to_string(), self.patience, self.piped(command)?, self.input.clone()))
    }

    fn piped(&self, mut command: Command) -> Result<tokio::process::Child, ProgramError> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map_err(|error| self.cannot_start(&error))
    }

    pub(crate) fn cannot_start(&self, error: &std::io::Error) -> ProgramError {
        match error.kind() {
            ErrorKind::NotFound => ProgramError::Missing(self.name.display().to_string()),
            _ => self.broken(format!("cannot be run: {error}")),
        }
    }

    pub(crate) fn broken(&self, problem: String) -> ProgramError {
        ProgramError::Broken { command: self.to_string(), problem }
    }
}

/// As one could type it.
impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let word = |word: &OsString| text::shell_word(&word.to_string_lossy());
        let environment = self.environment.iter().map(|(name, value)| format!("{name}={}", word(value)));
        let arguments = self.arguments.iter().enumerate().map(|(position, argument)| {
            self.stand_ins.get(&position).map_or_else(|| word(argument), |shown| text::shell_word(shown))
        });
        let words: Vec<_> = environment.chain([word(&self.name)]).chain(arguments).collect();
        if self.shows_input {
            write!(f, "echo {} | ", text::shell_word(&String::from_utf8_lossy(&self.input)))?;
        }
        f.write_str(&words.join(" "))
    }
}
