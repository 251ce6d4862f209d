use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use ashore_report::{Health, Report, text};
use console::{Color as Hue, Style, Term};

use crate::args::Color;

/// What a piece of text means, and so how it looks.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Strong,
    Faint,
    Accent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    Out,
    Err,
}

/// Standard output or standard error, and whether it takes colour.
#[derive(Clone, Copy)]
pub struct Stream {
    channel: Channel,
    colored: bool,
}

impl Stream {
    pub fn stdout(color: Color) -> Self {
        Self::new(Channel::Out, color)
    }

    pub fn stderr(color: Color) -> Self {
        Self::new(Channel::Err, color)
    }

    /// For text that goes into a file.
    pub fn uncolored() -> Self {
        Self::stdout(Color::Never)
    }

    fn new(channel: Channel, color: Color) -> Self {
        let stream = Self { channel, colored: color == Color::Always };
        let is_wanted = color == Color::Auto && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { colored: stream.colored || (is_wanted && stream.is_interactive()), ..stream }
    }

    fn term(self) -> Term {
        if self.channel == Channel::Out { Term::stdout() } else { Term::stderr() }
    }

    pub fn is_interactive(self) -> bool {
        self.term().is_term() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// Rows and columns.
    pub fn size(self) -> (usize, usize) {
        let (rows, columns) = self.term().size();
        (rows.into(), columns.into())
    }

    pub fn paint(self, tone: Tone, text: impl Display) -> String {
        let style = Style::new().force_styling(self.colored);
        let style = match tone {
            Tone::Good => style.green(),
            Tone::Bad => style.red(),
            Tone::Warning => style.yellow(),
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Accent => style.cyan(),
        };
        style.apply_to(text).to_string()
    }

    /// For things that only need telling apart. Red is left to mean an error.
    pub fn paint_in_turn(self, turn: usize, text: impl Display) -> String {
        const HUES: [Hue; 5] = [Hue::Cyan, Hue::Green, Hue::Magenta, Hue::Yellow, Hue::Blue];
        let style = Style::new().force_styling(self.colored).fg(HUES[turn % HUES.len()]);
        if (turn / HUES.len()).is_multiple_of(2) { style } else { style.bright() }.apply_to(text).to_string()
    }

    pub fn mark(self, health: Health) -> String {
        let mark = match health {
            Health::Healthy | Health::Neutral => "✓",
            Health::Progressing => "…",
            Health::Unknown => "?",
            Health::Degraded => "!",
            Health::Unhealthy => "✗",
        };
        self.paint(Tone::of(health), mark)
    }

    /// False if it could not be written, as when the reader has gone.
    pub fn write(self, text: &str) -> bool {
        self.try_write(text).is_ok()
    }

    pub fn try_write(self, text: &str) -> std::io::Result<()> {
        self.write_bytes(defused(text).as_bytes())
    }

    pub fn write_json(self, report: &Report, pretty: bool) -> bool {
        let json = if pretty { serde_json::to_string_pretty(report) } else { serde_json::to_string(report) };
        self.write_bytes((text::escape_json(&json.unwrap_or_default()) + "\n").as_bytes()).is_ok()
    }

    /// A reader that has had enough is no error.
    pub fn write_data(self, data: &[u8]) -> std::io::Result<()> {
        self.write_bytes(data).or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }

    pub fn write_bytes(self, bytes: &[u8]) -> std::io::Result<()> {
        match self.channel {
            // Another thread may hold the stream, blocked on a pipe that nobody reads.
            _ if bytes.is_empty() => Ok(()),
            Channel::Out => std::io::stdout().write_all(bytes).and_then(|()| std::io::stdout().flush()),
            Channel::Err => std::io::stderr().write_all(bytes),
        }
    }
}

impl Tone {
    pub fn of(health: Health) -> Self {
        match health {
            Health::Healthy => Self::Good,
            Health::Neutral | Health::Unknown => Self::Faint,
            Health::Progressing => Self::Accent,
            Health::Degraded => Self::Warning,
            Health::Unhealthy => Self::Bad,
        }
    }
}

pub fn is_in_actions() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// The runner obeys a line that starts with `::`, and `##[` anywhere in one.
fn defused(text: &str) -> std::borrow::Cow<'_, str> {
    if !is_in_actions() {
        return text.into();
    }
    let defuse = |line: &str| if line.trim_start().starts_with("::") { format!("·{line}") } else { line.into() };
    text.replace("##[", "## [").split_inclusive('\n').map(defuse).collect::<String>().into()
}
