//! Runs the real binary.
#![allow(dead_code, reason = "each test target uses a part of this")]

pub mod lab;
pub mod node;
pub mod promise;
pub mod registry;
pub mod repository;
mod schema;
pub mod second;

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use serde_json::Value;

/// Only a hang takes this long.
pub const HANG: Duration = Duration::from_secs(200);

/// Set for every test but those of the check, since an image's name may lead to a host outside.
pub const NO_REGISTRY_CHECK: &str = "ASHORE_NO_REGISTRY_CHECK";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A file of `tests/released`, which holds what the first release wrote.
pub fn released(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/released").join(name)).unwrap()
}

/// The binary, cut off from the user's own clusters and from the CI runner.
pub fn ashore(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ashore"));
    command.args(line.split_whitespace()).current_dir(folder).env("KUBECONFIG", folder.join("kubeconfig"));
    for name in ["KUBERNETES_SERVICE_HOST", "GITHUB_ACTIONS", "GITHUB_ACTOR", "NO_COLOR", "ASHORE_HEALTH_RULES"] {
        command.env_remove(name);
    }
    command.env(NO_REGISTRY_CHECK, "1").env_remove("ASHORE_PLAIN_HTTP_REGISTRY");
    for name in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command
}

pub fn run(command: &mut Command) -> Run {
    Running::start(command, b"").finish()
}

/// A run that is under way.
pub struct Running {
    child: Child,
    lines: Receiver<String>,
    stderr: String,
    stdout: Option<thread::JoinHandle<String>>,
    first_output: Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, lines) = channel();
        thread::spawn(move || {
            BufReader::new(stderr).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let (first_sender, first_output) = channel();
        let stdout = thread::spawn(move || {
            let (mut stdout, mut bytes) = (BufReader::new(stdout), Vec::new());
            stdout.read_until(b'\n', &mut bytes).unwrap();
            let _ = first_sender.send(String::from_utf8_lossy(&bytes).trim().to_owned());
            stdout.read_to_end(&mut bytes).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Self { child, lines, stderr: String::new(), stdout: Some(stdout), first_output }
    }

    /// The first line of standard output, as soon as it is there.
    pub fn first_output(&self) -> String {
        self.first_output.recv_timeout(HANG).unwrap()
    }

    /// The next line of standard error, or `None` at its end.
    pub fn next_line(&mut self) -> Option<String> {
        let line = match self.lines.recv_timeout(HANG) {
            Err(std::sync::mpsc::RecvTimeoutError::Timeout) => panic!("it hangs after:\n{}", self.stderr),
            line => line.ok()?,
        };
        self.stderr += &format!("{line}\n");
        Some(line)
    }

    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        while let Some(line) = self.next_line() {
            if line.contains(text) {
                return self;
            }
        }
        panic!("it ended without saying {text:?}:\n{}", self.stderr)
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        assert!(
            Command::new("kill").args([&format!("-{name}"), &self.child.id().to_string()]).status().unwrap().success()
        );
        self
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    pub fn finish(&mut self) -> Run {
        while self.next_line().is_some() {}
        let code = self.child.wait().unwrap().code();
        let stdout = self.stdout.take().unwrap().join().unwrap();
        let json = serde_json::from_str(&stdout).unwrap_or_default();
        schema::check(&json);
        Run { code, json, stdout, stderr: self.stderr.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output, if it is one JSON document.
    pub json: Value,
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit {:?}\n{}\n{}", self.code, self.stderr, self.stdout)
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is not in {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} is in {self}");
        self
    }

    #[track_caller]
    pub fn changed(self, changed: bool) -> Self {
        assert_eq!(self.json["changed"], changed, "{self}");
        self
    }

    #[track_caller]
    pub fn did(self, object: &str, action: &str) -> Self {
        assert_eq!(self.object(object)["action"], action, "{object} in {self}");
        self
    }

    /// Exits with `exit`, and `code` is the one code among its errors.
    #[track_caller]
    pub fn fails(self, exit: i32, code: &str) -> Self {
        assert_eq!(self.codes("error"), [code], "{self}");
        self.exits(exit)
    }

    /// The same for its first finding, whatever effects follow it.
    #[track_caller]
    pub fn fails_of(self, code: &str) -> Self {
        self.exits(1).has("/findings/0/code", code)
    }

    #[track_caller]
    pub fn warns(self, codes: &[&str]) -> Self {
        assert_eq!(self.codes("warning"), codes, "{self}");
        self
    }

    /// Its first finding points at this file, and at this line if one is given.
    #[track_caller]
    pub fn points_at(self, place: &str) -> Self {
        let source = &self.findings()[0]["source"];
        let line = source.get("line").map(|line| format!(":{line}")).unwrap_or_default();
        assert_eq!(format!("{}{line}", source["file"].as_str().unwrap_or_default()), place, "{self}");
        self
    }

    /// The report has `value` at this JSON pointer.
    #[track_caller]
    pub fn has(self, pointer: &str, value: impl Into<Value>) -> Self {
        assert_eq!(self.json.pointer(pointer), Some(&value.into()), "{pointer} in {self}");
        self
    }

    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap_or_else(|| panic!("no report in {self}"))
    }

    /// Sorted, and each once.
    pub fn codes(&self, severity: &str) -> Vec<&str> {
        let found = self.findings().iter().filter(|finding| finding["severity"] == severity);
        found
            .map(|finding| finding["code"].as_str().unwrap())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The report's entry for `Kind/name`.
    pub fn object(&self, object: &str) -> &Value {
        let (kind, name) = object.split_once('/').unwrap();
        let mut objects = self.json["objects"].as_array().into_iter().flatten();
        objects.find(|found| found["kind"] == kind && found["name"] == name).unwrap_or(&Value::Null)
    }

    /// The requests in a `-v` run that could have changed something.
    pub fn writes(&self) -> Vec<&str> {
        let writes =
            |line: &&str| ["] PATCH ", "] POST ", "] PUT ", "] DELETE "].iter().any(|verb| line.contains(verb));
        self.stderr.lines().filter(writes).filter(|line| !line.contains("dryRun=All")).collect()
    }
}

/// Runs each of these tests, which take a lab with the examples, on Helm 4 and on Helm 3.
#[macro_export]
macro_rules! on_both_helms {
    ($($(#[$tier:meta])? $test:ident,)*) => {
        mod v4 {
            $(#[test] $(#[$tier])? fn $test() { super::$test(&super::Lab::new().with_examples()) })*
        }
        mod v3 {
            $(#[test] #[ignore = "scripts/test --all"] fn $test() { super::$test(&super::Lab::new().with_examples().with_older_tools()) })*
        }
    };
}
