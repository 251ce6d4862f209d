//! Everything that is printed. Results go to standard output, and progress to standard error.

mod chain;
mod code_quality;
mod columns;
mod diff;
mod drift;
mod explain;
mod files;
mod finding;
mod fleet;
mod github;
mod junit;
mod live;
mod logs;
mod markdown;
mod plain;
#[cfg(test)]
mod replays;
mod revision;
mod stream;
mod summary;
mod table;
mod timeline;

use std::{io::IsTerminal, sync::Arc};

use ashore_engine::Prompt;
use ashore_report::{Code, Exit, Finding, Printer, Redactor, Report, Reporter};
pub use github::has_a_step_summary;
use indicatif::{ProgressBar, ProgressStyle};
use logs::{Layout, LogPrinter};
use parking_lot::Mutex;
use stream::Stream;

use crate::args::{Format, Global, Logs, ReportFile};

/// What a command has for standard output.
pub enum Shown {
    Report,
    /// Something for another program to read, printed as it is.
    Data(Vec<u8>),
}

#[derive(Clone)]
pub struct Output {
    format: Format,
    out: Stream,
    err: Stream,
    /// The live view, while there is one.
    bar: Option<ProgressBar>,
    files: Vec<ReportFile>,
}

impl Output {
    pub fn start(command: &str, global: &Global) -> (Self, Reporter) {
        let (out, err) = (Stream::stdout(global.color), Stream::stderr(global.color));
        let narrates =
            matches!(command, "apply" | "promote" | "delete" | "rollback" | "wait" | "probe") && !global.quiet;
        let is_live = narrates && err.is_interactive() && global.verbose == 0;
        let bar = is_live.then(live::bar);
        let printer: Box<dyn Printer> = match &bar {
            Some(bar) => Box::new(live::Live::new(bar.clone(), err)),
            None if command == "logs" => Box::new(plain::Plain::new(err, false, global.verbose > 0).with_notes()),
            None => Box::new(plain::Plain::new(err, narrates, global.verbose > 0)),
        };
        let reporter = Reporter::new(command, Redactor::new(global.show_secrets), printer);
        // A step, a hook or a helmfile may repeat any of them.
        for (name, value) in std::env::vars_os() {
            reporter.register_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        (Self { format: global.format(), out, err, bar, files: global.report.clone() }, reporter)
    }

    /// A way to ask the user for a yes or a no, if there is one at a terminal.
    pub fn prompt(&self) -> Option<Prompt> {
        let (output, turn) = (self.clone(), Mutex::new(()));
        let ask = move |question: &str| {
            // Targets that run side by side may each have a question.
            let _turn = turn.lock();
            let answer = output.read_answer(&format!("{} [y/N] ", ashore_report::text::escape_controls(question)));
            matches!(answer.to_lowercase().as_str(), "y" | "yes")
        };
        has_a_terminal().then(|| Arc::new(ask) as Prompt)
    }

    /// The index of the option that the user picks. `None` with no terminal, or for any other answer.
    pub fn choose(&self, heading: &[String], options: &[String]) -> Option<usize> {
        if !has_a_terminal() {
            return None;
        }
        let numbered = options.iter().zip(1..).map(|(option, number)| format!("{number:>3}. {option}"));
        let lines = heading.iter().cloned().chain(numbered);
        let menu: String = lines.map(|line| ashore_report::text::escape_controls(&line) + "\n").collect();
        let answer = self.read_answer(&format!("{menu}Which one? [1-{}, or Enter for none] ", options.len()));
        answer.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < options.len())
    }

    fn read_answer(&self, question: &str) -> String {
        if let Some(bar) = &self.bar {
            live::hide(bar);
        }
        self.err.write(question);
        let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
        if let Some(bar) = &self.bar {
            live::show(bar);
        }
        answer.trim().to_owned()
    }

    /// As `prompt`, while the live view has nothing to show yet.
    pub fn prompt_before_progress(&self) -> Option<Prompt> {
        let (ask, bar) = (Self { bar: None, ..self.clone() }.prompt()?, self.bar.clone());
        Some(Arc::new(move |question: &str| {
            let answer = ask(question);
            if let Some(bar) = &bar {
                bar.reset_elapsed();
            }
            answer
        }))
    }

    /// Prints what an `apply` has planned as `plan` would, but on standard error, since its result is yet to come.
    pub fn show_plan(&self, mut report: Report) {
        report.command = "plan".into();
        for target in &mut report.targets {
            Arc::make_mut(&mut target.report).command = "plan".into();
        }
        self.err.write(&(diff::plan(&report, self.err) + &finding::all(&report, self.err) + "\n"));
    }

    /// Prints the report of a command that goes on: `status --watch` or `forward`. False once nobody is reading.
    pub fn show_update(&self, report: &Report) -> bool {
        match self.format {
            Format::Json => self.out.write_json(report, false),
            _ if report.command == "forward" => {
                let urls = report.details.forwarded.iter().flat_map(|forwarded| &forwarded.urls);
                self.out.write(&urls.map(|url| columns::cell(Some(url)) + "\n").collect::<String>())
            }
            _ if self.out.is_interactive() => self.out.write(&format!("\x1b[H\x1b[2J{}", self.result(report))),
            _ => self.out.write(&(self.result(report) + "\n")),
        }
    }

    pub fn for_logs(&self, reporter: &Reporter, arguments: &Logs) -> LogPrinter {
        let text = Layout::Text { with_time: arguments.timestamps, with_namespace: arguments.all_namespaces };
        LogPrinter::new(
            self.out,
            reporter,
            if self.format == Format::Json { Layout::Json } else { text },
            arguments.errors,
        )
    }

    /// A bar on a terminal, and one line elsewhere. It is gone when it is dropped.
    pub fn download_progress(&self) -> impl Fn(&str, u64, Option<u64>) {
        let (err, bar) = (self.err, std::cell::OnceCell::new());
        move |what, done, total| {
            let bar = bar.get_or_init(|| {
                if !err.is_interactive() {
                    err.write(&format!("ashore: downloading {what}\n"));
                }
                let style = ProgressStyle::with_template("downloading {msg} {wide_bar} {bytes}/{total_bytes}");
                live::bar()
                    .with_message(what.to_owned())
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            });
            bar.set_length(total.unwrap_or(done));
            bar.set_position(done);
        }
    }

    pub fn finish(self, reporter: &Reporter, exit: Exit, shown: Shown) -> Exit {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
        let mut report = reporter.report(matches!(exit, Exit::Done | Exit::Changes));
        // Its notes have been told as they came, and its JSON is a line each.
        let is_a_stream = report.command == "logs";
        if is_a_stream && !matches!((&shown, self.format), (Shown::Report, Format::Json)) {
            report.notes.clear();
        }
        let has_result = matches!(exit, Exit::Done | Exit::Changes | Exit::Failed)
            || !report.objects.is_empty()
            || !report.targets.is_empty();
        let is_about_findings = matches!(
            report.command.as_str(),
            "apply" | "promote" | "plan" | "delete" | "rollback" | "test" | "wait" | "status" | "why" | "probe"
        );
        match (shown, self.format) {
            (Shown::Data(data), _) => {
                self.err.write(&finding::all(&report, self.err));
                if let Err(error) = self.out.write_data(&data) {
                    self.err.write(&format!("error: the output could not be written: {error}\n"));
                    return Exit::Failed;
                }
            }
            (Shown::Report, Format::Json) => _ = self.out.write_json(&report, !is_a_stream),
            (Shown::Report, Format::Markdown) if has_result => _ = self.out.write(&markdown::report(&report)),
            (Shown::Report, _) => {
                let stream =
                    if has_result && is_about_findings && matches!(exit, Exit::Done | Exit::Changes | Exit::Failed) {
                        self.out
                    } else {
                        self.err
                    };
                let result = if has_result { self.result(&report) } else { String::new() };
                let findings = finding::all(&report, stream);
                self.out.write(&result);
                stream.write(if result.is_empty() { findings.trim_start_matches('\n') } else { &findings });
                stream.write(&summary::steps(&report, stream));
            }
        }
        github::annotate(&report, self.err);
        self.files.iter().for_each(|file| files::write(file, &report, self.err));
        exit
    }

    fn result(&self, report: &Report) -> String {
        match report.command.as_str() {
            "plan" => diff::plan(report, self.out),
            "status" if drift::is_asked_for(report) => drift::report(report, self.out),
            "history" if report.details.is_one_revision => revision::whole(report, self.out),
            "status" if !report.targets.is_empty() => fleet::status(report, self.out),
            "history" if !report.targets.is_empty() => fleet::history(report, self.out),
            _ if !report.targets.is_empty() => fleet::outcomes(report, self.out),
            "diff" if report.details.compared.is_some() && report.ok => {
                revision::versions(report, self.out) + &diff::plan(report, self.out)
            }
            "status" => table::status(report, self.out),
            "why" => summary::why(report, self.out),
            "history" => table::history(report, self.out),
            "apps" => table::apps(report, self.out),
            "probe" => summary::probes(report, self.out),
            "paths" => table::paths(report, self.out),
            "explain" => explain::entries(report, self.out),
            "diff" | "get" | "init" | "mcp" | "logs" | "render" | "forward" | "secret" | "images" | "kubectl" => {
                String::new()
            }
            _ => summary::deploy(report, self.out),
        }
    }
}

fn has_a_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Prints clap's help or complaint. Where JSON was asked for, a complaint is a report too.
pub fn refuse_usage(error: &clap::Error) -> Exit {
    // A closed pipe is no reason to fail.
    let _ = error.print();
    if !error.use_stderr() {
        return Exit::Done;
    }
    let words: Vec<_> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .take_while(|word| word != "--")
        .collect();
    let is_json = |word: &String| ["--json", "-ojson", "-o=json", "--output=json"].contains(&word.as_str());
    if !words.iter().any(is_json)
        && !words.windows(2).any(|pair| matches!(pair[0].as_str(), "-o" | "--output") && pair[1] == "json")
    {
        return Exit::BadInput;
    }
    let commands = <crate::args::Cli as clap::CommandFactory>::command();
    let command = words.iter().find(|word| commands.find_subcommand(word).is_some()).map_or("", String::as_str);
    let (output, reporter) = Output::start(command, &Global::json());
    let message = error.render().to_string();
    let cause: Vec<_> =
        message.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    reporter.found([Finding::new(Code::Usage, cause.join(" "), format!("see: ashore {command} --help"))]);
    output.finish(&reporter, Exit::BadInput, Shown::Report)
}
