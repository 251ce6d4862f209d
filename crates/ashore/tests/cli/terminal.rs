//! Runs Ashore at a terminal, which `script` provides. The tests with a cluster use this too.

use std::{
    io::{Read, Write},
    process::Stdio,
    sync::mpsc::channel,
    thread,
};

use crate::support::{HANG, Run, lab::Lab};

const QUESTIONS: [&str; 2] = ["[y/N]", "Which one?"];

/// `answer` is called at each question. The run's `stderr` is all that the terminal showed, and its `stdout` went to a file.
pub fn at_a_terminal(lab: &Lab, line: &str, mut answer: impl FnMut() -> &'static str) -> Run {
    let ashore = lab.bare("");
    let line =
        format!("'{}' {line} --json >report.json", ashore.get_program().display()).replace("$NS", &lab.namespace);
    let mut script = std::process::Command::new("script");
    script.args(["/dev/null", "-qec", &line]).current_dir(lab.folder());
    for (name, value) in ashore.get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    let mut child = script.env("NO_COLOR", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (sender, chunks) = channel();
    thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut chunk) {
            let _ = sender.send(String::from_utf8_lossy(&chunk[..length]).into_owned());
        }
    });
    let (mut shown, mut answered) = (String::new(), 0);
    while let Ok(chunk) = chunks.recv_timeout(HANG) {
        shown += &chunk;
        if questions_in(&shown) > answered {
            answered += 1;
            writeln!(keyboard, "{}", answer()).unwrap();
        }
    }
    drop(keyboard);
    let (code, stdout) = (child.wait().unwrap().code(), lab.read("report.json"));
    let json = serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("not one document:\n{stdout}\n{shown}"));
    Run { code, json, stdout, stderr: shown }
}

pub fn questions(run: &Run) -> usize {
    questions_in(&run.stderr)
}

fn questions_in(shown: &str) -> usize {
    QUESTIONS.iter().map(|question| shown.matches(question).count()).sum()
}
