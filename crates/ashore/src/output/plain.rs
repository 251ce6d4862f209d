//! Progress as lines, for a log.

use std::{collections::HashMap, time::Instant};

use ashore_report::{Action, Event, Finding, Printer, Stage, TargetState};

use super::{
    finding,
    stream::{Stream, Tone},
    summary,
};

pub struct Plain {
    stream: Stream,
    narrates: bool,
    verbose: bool,
    tells_notes: bool,
    started: Instant,
    /// What was last said of each object.
    states: HashMap<String, String>,
    told: Vec<Finding>,
    /// That of the event in hand, where steps or targets run side by side.
    step: String,
    /// For each target of a fleet, one that knows what has been said of it.
    targets: HashMap<String, Self>,
}

impl Plain {
    pub fn new(stream: Stream, narrates: bool, verbose: bool) -> Self {
        Self {
            stream,
            narrates,
            verbose,
            tells_notes: false,
            started: Instant::now(),
            states: HashMap::new(),
            told: Vec::new(),
            step: String::new(),
            targets: HashMap::new(),
        }
    }

    /// For a command whose end may never come.
    pub fn with_notes(self) -> Self {
        Self { tells_notes: true, ..self }
    }

    fn print_of(&mut self, target: &str, event: &Event, step: Option<&str>) {
        let step = step.filter(|_| !matches!(event, Event::Heading(_)));
        self.step = [Some(target), step].into_iter().flatten().map(|name| format!(" {name}:")).collect();
        let line = match (event, self.line(event)) {
            (Event::Target { .. }, Some(line)) => {
                self.states.insert(line.clone(), String::new()).is_none().then(|| self.timed(line))
            }
            (Event::Output { .. }, line) => line.map(|line| format!("{target}: {line}")),
            (_, line) => line,
        };
        if let Some(line) = line {
            self.stream.write(&(line + "\n"));
        }
    }

    fn timed(&self, text: impl std::fmt::Display) -> String {
        format!(
            "{} {text}",
            self.stream.paint(Tone::Faint, format!("[{:5.1}s]{}", self.started.elapsed().as_secs_f64(), self.step))
        )
    }

    fn line(&mut self, event: &Event) -> Option<String> {
        Some(match event {
            Event::Trace(text) if self.verbose => self.timed(text),
            Event::Output { origin, line } => format!("{origin} | {line}"),
            Event::Note(note) if self.tells_notes => format!("{} {note}", self.stream.paint(Tone::Faint, "note:")),
            _ if !self.narrates => return None,
            Event::Target { context, namespace, app } => summary::target(context, namespace.as_deref(), app.as_deref()),
            Event::Turn { state: TargetState::Checking | TargetState::Baking | TargetState::Unreached, .. } => {
                return None;
            }
            // It only waits for the rest of its wave, or for the bake.
            Event::Turn { state: TargetState::Unproven, .. } => return None,
            Event::Turn { target, state } => {
                // One that has only been checked has done nothing worth a line.
                let is_news = state.is_busy()
                    || *state != TargetState::Done
                    || self.states.contains_key(&format!("target {target}"));
                self.states.extend(state.is_busy().then(|| (format!("target {target}"), String::new())));
                (is_news && self.states.insert(format!("target {target} {state}"), String::new()).is_none())
                    .then(|| self.timed(format!("{target}: {state}")))?
            }
            Event::Heading(heading) => self.timed(self.stream.paint(Tone::Strong, heading)),
            Event::Stage(Stage::Notable(stage)) => {
                let is_new = self.states.insert(self.step.clone(), stage.clone()).as_ref() != Some(stage);
                is_new.then(|| self.timed(stage))?
            }
            Event::Acted(object) => {
                let action = object.action.filter(|action| action.is_change() || *action == Action::Kept)?;
                let is_new =
                    self.states.insert(format!("{action} {}", object.key().as_arguments()), String::new()).is_none();
                (is_new || action == Action::Updated)
                    .then(|| self.timed(format!("{action} {}", summary::name(object))))?
            }
            Event::Observed(object) => {
                let state = summary::state(object);
                let line = format!("{} {}  {state}", self.stream.mark(object.health), summary::name(object));
                let is_new = self.states.insert(object.key().as_arguments(), line.clone()).as_ref() != Some(&line);
                is_new.then(|| self.timed(line))?
            }
            Event::Stage(Stage::Watching) => {
                let stage = "Ready; watching its requests".to_owned();
                (self.states.insert(self.step.clone(), stage.clone()).as_ref() != Some(&stage))
                    .then(|| self.timed(stage))?
            }
            Event::Suspected(found) => {
                self.told.push(found.clone());
                self.timed(finding::lines(found, self.stream).join("\n"))
            }
            Event::Cleared(found) => self.timed(format!(
                "{}: {}",
                self.stream.paint(Tone::Good, format!("cleared[{}]", found.code)),
                found.cause
            )),
            Event::Found(found) if found.is_error() || !self.told.iter().any(|told| told.is_same_as(found)) => {
                self.timed(finding::headline(found, self.stream))
            }
            _ => return None,
        })
    }
}

impl Printer for Plain {
    fn print(&mut self, event: &Event, step: Option<&str>) {
        if let Event::OfTarget { target, step, event } = event {
            let fresh = Self { started: self.started, ..Self::new(self.stream, self.narrates, self.verbose) };
            return self.targets.entry(target.clone()).or_insert(fresh).print_of(target, event, step.as_deref());
        }
        self.step =
            step.filter(|_| !matches!(event, Event::Heading(_))).map(|step| format!(" {step}:")).unwrap_or_default();
        if let Some(line) = self.line(event) {
            self.stream.write(&(line + "\n"));
        }
    }
}
