//! The lines of containers' logs, as text or as one JSON object each.

use std::{collections::HashMap, io::ErrorKind};

use ashore_observe::Line;
use ashore_report::{Code, Failure, ObjectKey, Reporter, text};
use ashore_syntax::log::states_an_error;
use serde_json::json;

use super::stream::{Stream, Tone};

/// A follow may see any number of pods come and go.
const MOST_REMEMBERED: usize = 4096;

#[derive(Clone, Copy)]
pub enum Layout {
    Text { with_time: bool, with_namespace: bool },
    Json,
}

pub struct LogPrinter {
    stream: Stream,
    reporter: Reporter,
    layout: Layout,
    only_errors: bool,
    /// In the order of their first lines, so that a few pods never share a colour.
    pods: HashMap<ObjectKey, usize>,
}

impl LogPrinter {
    pub(super) fn new(stream: Stream, reporter: &Reporter, layout: Layout, only_errors: bool) -> Self {
        Self { stream, reporter: reporter.clone(), layout, only_errors, pods: HashMap::new() }
    }

    /// False once nobody is reading.
    pub async fn print(&mut self, lines: Vec<Line>) -> Result<bool, Failure> {
        let (text, stream): (String, _) = (lines.iter().filter_map(|line| self.line(line)).collect(), self.stream);
        // On another thread, so that Ctrl-C is heeded while a pager is not reading.
        match tokio::task::spawn_blocking(move || stream.try_write(&text)).await {
            Ok(Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
                let cause = format!("the output could not be written: {error}");
                Err(Failure::new(Code::ProgramFailed, cause, "make room for it, or send it elsewhere"))
            }
            written => Ok(matches!(written, Ok(Ok(())))),
        }
    }

    fn line(&mut self, Line { origin, time, text }: &Line) -> Option<String> {
        let uncolored = console::strip_ansi_codes(text);
        if self.only_errors && !states_an_error(&uncolored) {
            return None;
        }
        // A secret may be split by a colour, or begin with what reads as the end of one.
        let mut said = self.reporter.masked(text);
        if uncolored != *text {
            said = self.reporter.masked(&console::strip_ansi_codes(&said));
        }
        let (pod, time) = (&origin.pod, format!("{time:.9}"));
        let Layout::Text { with_time, with_namespace } = self.layout else {
            let (namespace, pod, container) = (&pod.namespace, &pod.name, &origin.container);
            let line =
                json!({"time": time, "namespace": namespace, "pod": pod, "container": container, "message": said});
            return Some(text::escape_json(&line.to_string()) + "\n");
        };
        let name = if with_namespace { format!("{}/{origin}", pod.namespace) } else { origin.to_string() };
        let turn = self.turn_of(pod);
        let name = self.stream.paint_in_turn(turn, format!("{} |", text::escape_controls(&name)));
        let time = if with_time { self.stream.paint(Tone::Faint, time) + " " } else { String::new() };
        Some(format!("{time}{name} {}\n", text::escape_controls(&said)))
    }

    fn turn_of(&mut self, pod: &ObjectKey) -> usize {
        if let Some(turn) = self.pods.get(pod) {
            return *turn;
        }
        if self.pods.len() == MOST_REMEMBERED {
            self.pods.clear();
        }
        self.pods.insert(pod.clone(), self.pods.len());
        self.pods.len() - 1
    }
}
