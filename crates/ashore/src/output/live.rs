//! Progress on a terminal: one block that is redrawn, and gone when the result is printed.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use ashore_report::{Event, Finding, Health, ObjectKey, ObjectReport, Printer, Stage, TargetState};
use console::truncate_str;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use parking_lot::Mutex;

use super::{
    columns::align,
    finding,
    stream::{Stream, Tone},
    summary,
};

const FRAME: Duration = Duration::from_millis(100);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const MOST_ROWS: usize = 12;

pub fn bar() -> ProgressBar {
    ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr())
}

/// Makes room for a question.
pub fn hide(bar: &ProgressBar) {
    // Its last frame stays above the question.
    bar.force_draw();
    bar.set_draw_target(ProgressDrawTarget::hidden());
}

pub fn show(bar: &ProgressBar) {
    bar.set_draw_target(ProgressDrawTarget::stderr());
}

pub struct Live {
    bar: ProgressBar,
    stream: Stream,
    scene: Arc<Mutex<Scene>>,
}

#[derive(Default)]
struct Scene {
    objects: BTreeMap<ObjectKey, ObjectReport>,
    /// One, with no name, unless steps run side by side.
    lanes: BTreeMap<String, Lane>,
    /// That of the last stage.
    latest: String,
    /// Those of a fleet, in its order.
    targets: Vec<Row>,
}

struct Row {
    name: String,
    state: TargetState,
    since: Instant,
    scene: Scene,
}

#[derive(Default)]
struct Lane {
    stage: String,
    progress: Option<(usize, usize)>,
    findings: Vec<Finding>,
}

impl Live {
    /// The scene is drawn on the bar's own clock, so a burst of events costs no more than one.
    pub fn new(bar: ProgressBar, stream: Stream) -> Self {
        let scene = Arc::new(Mutex::new(Scene::default()));
        let shared = scene.clone();
        let draw = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&shared.lock().draw(stream, state.elapsed()));
        };
        bar.set_style(
            ProgressStyle::with_template("{scene}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner())
                .with_key("scene", draw),
        );
        Self { bar, stream, scene }
    }
}

impl Printer for Live {
    fn print(&mut self, event: &Event, step: Option<&str>) {
        let lasting = match event {
            Event::Target { context, namespace, app } => {
                Some(self.stream.paint(Tone::Faint, summary::target(context, namespace.as_deref(), app.as_deref())))
            }
            Event::Heading(heading) => Some(self.stream.paint(Tone::Strong, heading)),
            Event::Output { origin, line } => {
                Some(format!("{} {line}", self.stream.paint(Tone::Faint, format!("{origin} |"))))
            }
            Event::OfTarget { target, event, .. } => match &**event {
                Event::Output { origin, line } => {
                    Some(format!("{} {line}", self.stream.paint(Tone::Faint, format!("{target}: {origin} |"))))
                }
                _ => None,
            },
            _ => None,
        };
        self.scene.lock().take(event, step.unwrap_or_default());
        match (lasting, event) {
            (Some(line), _) => _ = self.bar.suspend(|| self.stream.write(&(line + "\n"))),
            // Not before: a login plugin may need the terminal while the run connects.
            (None, Event::Stage(stage)) if *stage != Stage::Connecting && !self.bar.is_finished() => {
                self.bar.enable_steady_tick(FRAME)
            }
            _ => {}
        }
    }
}

impl Scene {
    fn take(&mut self, event: &Event, step: &str) {
        let lane = self.lanes.entry(step.into()).or_default();
        match event {
            Event::Stage(stage) if stage.to_string() != lane.stage => {
                *lane = Lane { stage: stage.to_string(), ..Lane::default() };
                self.latest = step.into();
            }
            Event::Progress { done, total } => lane.progress = Some((*done, *total)),
            Event::Turn { target, state } => {
                let row = Row { name: target.clone(), state: *state, since: Instant::now(), scene: Self::default() };
                match self.targets.iter_mut().find(|known| known.name == *target) {
                    Some(known) => *known = row,
                    None => self.targets.push(row),
                }
            }
            Event::OfTarget { target, step, event } => {
                if let Some(row) = self.targets.iter_mut().find(|known| known.name == *target) {
                    row.scene.take(event, step.as_deref().unwrap_or_default());
                }
            }
            Event::Observed(object) => _ = self.objects.insert(object.key(), object.clone()),
            Event::Suspected(found) => {
                lane.findings.retain(|shown| (&shown.object, &shown.container) != (&found.object, &found.container));
                lane.findings.push(found.clone());
            }
            Event::Cleared(found) => {
                lane.findings.retain(|shown| shown.object != found.object && !shown.shares_its_cause(found))
            }
            _ => {}
        }
    }

    /// What it is busy with, and how far it has come.
    fn activity(&self) -> String {
        let (stage, progress) = self.lanes.get(&self.latest).map_or(("", None), |lane| (&lane.stage, lane.progress));
        let progress = progress
            .filter(|(_, total)| *total > 0)
            .map(|(done, total)| format!(" {done}/{total}"))
            .unwrap_or_default();
        if self.latest.is_empty() {
            format!("{stage}{progress}")
        } else {
            format!("{}: {stage}{progress}", self.latest)
        }
    }

    /// Where there is no room for all, those that have failed or are busy.
    fn target_rows(&self, stream: Stream, room: usize) -> Vec<String> {
        let mut shown: Vec<_> = self.targets.iter().collect();
        shown
            .retain(|row| self.targets.len() <= room || row.state.is_busy() || row.state.health() == Health::Unhealthy);
        shown.truncate(room);
        let cells = |row: &&Row| {
            let state = if row.state == TargetState::Unreached { "waiting".into() } else { row.state.to_string() };
            let activity = Some(row.scene.activity()).filter(|activity| row.state.is_busy() && !activity.is_empty());
            let clock =
                row.state.is_busy().then(|| stream.paint(Tone::Faint, format!("{}s", row.since.elapsed().as_secs())));
            let head = format!("  {} {}", stream.mark(row.state.health()), row.name);
            vec![head, activity.unwrap_or(state), clock.unwrap_or_default()]
        };
        let mut lines = align(shown.iter().map(cells).collect());
        let done = self.targets.iter().filter(|row| row.state == TargetState::Done).count();
        lines.extend((shown.len() < self.targets.len()).then(|| format!("    {done} of {} done", self.targets.len())));
        lines
    }

    fn draw(&self, stream: Stream, elapsed: Duration) -> String {
        let (height, width) = stream.size();
        let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let clock = stream.paint(Tone::Faint, format!("{}s", elapsed.as_secs()));
        let mut lines = vec![format!("{} {}  {clock}", stream.paint(Tone::Accent, spinner), self.activity())];
        lines.extend(self.target_rows(stream, (height / 2).max(1)));

        let room = MOST_ROWS.min(height / 3).max(1);
        let is_crowded = self.objects.len() > room;
        let shown = self.objects.values().filter(|object| !is_crowded || object.health > Health::Neutral);
        lines.extend(summary::rows(shown.clone().take(room), stream));
        lines.extend(shown.count().checked_sub(room + 1).map(|more| format!("    and {} more", more + 1)));
        let scenes = [self].into_iter().chain(self.targets.iter().map(|row| &row.scene));
        for found in scenes.flat_map(|scene| scene.lanes.values()).flat_map(|lane| &lane.findings) {
            lines.push(String::new());
            lines.extend(finding::lines(found, stream));
        }
        lines.truncate(height.saturating_sub(2).max(1));
        lines.iter().map(|line| truncate_str(line, width.saturating_sub(1), "…")).collect::<Vec<_>>().join("\n")
    }
}
