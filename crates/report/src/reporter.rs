use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use crate::{
    Event, Finding, Redactor, Report, Severity, Stage, TargetReport, Unknown, details::Details, is_secret_setting,
};

/// Shows events as they happen. It only ever sees them redacted.
pub trait Printer: Send {
    /// `step` is given where steps run side by side.
    fn print(&mut self, event: &Event, step: Option<&str>);
}

/// The one way out of an engine. Each event is redacted, added to the report, and handed to the printer.
#[derive(Clone)]
pub struct Reporter {
    state: Arc<Mutex<State>>,
    voice: Voice,
}

#[derive(Clone)]
enum Voice {
    Run,
    Step(Arc<str>),
    Muted,
    /// The events so far.
    Held(Arc<Mutex<Vec<Event>>>),
}

struct State {
    redactor: Redactor,
    report: Report,
    printer: Box<dyn Printer>,
    /// Whether events go to the report alone, but for those of `-v`.
    is_quiet: bool,
}

/// Hands the events of a target to the run of its fleet.
struct Relay {
    target: String,
    fleet: Reporter,
}

impl Printer for Relay {
    fn print(&mut self, event: &Event, step: Option<&str>) {
        let (target, step) = (self.target.clone(), step.map(str::to_owned));
        self.fleet.emit(Event::OfTarget { target, step, event: event.clone().into() });
    }
}

/// Where a secret value comes from.
#[derive(Clone, Copy)]
pub enum SecretOrigin {
    /// It was come across, as in a container's variables. It is masked if it is long enough to be told apart.
    Found,
    /// A source marks it as secret. However short, it is masked in the fields that it goes into, and so is what they held before.
    Marked,
    /// A child program reads it. It is masked as if found, and however short it is, that program's error may not echo it.
    ProgramInput,
    /// A child program is given it, and it may well be harmless. Only that program's error may not echo it.
    ProgramArgument,
}

impl Reporter {
    pub fn new(command: &str, redactor: Redactor, printer: Box<dyn Printer>) -> Self {
        Self {
            state: Arc::new(Mutex::new(State { redactor, report: Report::new(command), printer, is_quiet: false })),
            voice: Voice::Run,
        }
    }

    /// One whose events carry the name of a step.
    pub fn of_step(&self, name: &str) -> Self {
        let mut shown = Event::Heading(name.into());
        self.state().redactor.event(&mut shown);
        let voice = if let Event::Heading(name) = shown { Voice::Step(name.into()) } else { Voice::Run };
        Self { voice, ..self.clone() }
    }

    /// One with a report and secrets of its own, for a target of a fleet. It starts with those known so far.
    pub fn of_target(&self, name: &str) -> Self {
        let state = self.state();
        let relay = Relay { target: name.into(), fleet: self.clone() };
        Self::new(&state.report.command, state.redactor.clone(), Box::new(relay))
    }

    /// Its report has passed its own redactor.
    pub fn add_target(&self, target: TargetReport) {
        self.state().report.add_target(target);
    }

    /// While it is quiet, a plan can be made in the midst of a deploy, and not be told as if it were carried out.
    pub fn set_quiet(&self, is_quiet: bool) {
        self.state().is_quiet = is_quiet;
    }

    /// One that learns of secrets and reports nothing, for a rehearsal.
    pub fn muted(&self) -> Self {
        Self { voice: Voice::Muted, ..self.clone() }
    }

    /// One whose events wait for [`Self::pass_on`], so that work which is done side by side is told in order.
    pub fn held(&self) -> Self {
        if matches!(self.voice, Voice::Muted) {
            return self.clone();
        }
        Self { voice: Voice::Held(Arc::default()), ..self.clone() }
    }

    pub fn pass_on(&self, held: &Self) {
        let Voice::Held(events) = &held.voice else { return };
        let events = std::mem::take(&mut *events.lock());
        for event in events {
            self.emit(event);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn emit(&self, mut event: Event) {
        let step = match &self.voice {
            Voice::Run => None,
            Voice::Step(name) => Some(&**name),
            Voice::Muted => return,
            Voice::Held(events) => return events.lock().push(event),
        };
        let mut state = self.state();
        state.redactor.event(&mut event);
        if state.report.record(&event) && (!state.is_quiet || matches!(event, Event::Trace(_))) {
            state.printer.print(&event, step);
        }
    }

    pub fn stage(&self, stage: impl Into<Stage>) {
        self.emit(Event::Stage(stage.into()));
    }

    pub fn note(&self, note: impl Into<String>) {
        self.emit(Event::Note(note.into()));
    }

    pub fn found(&self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.emit(Event::Found(finding));
        }
    }

    /// Reports errors that the run goes on after as warnings, even where they have been reported already.
    pub fn tolerate(&self, findings: Vec<Finding>) {
        self.found(findings.iter().cloned());
        let known = &mut self.state().report.findings;
        let tolerated = known.iter_mut().filter(|known| findings.iter().any(|own| own.is_same_as(known)));
        tolerated.for_each(|known| known.severity = Severity::Warning);
    }

    /// Masks from now on the values of `object` if it is a Secret, and else the passwords that are written out in it.
    pub fn register_secrets_of(&self, object: &Value) {
        self.state().redactor.learn_secret(object);
    }

    /// Masks from now on every string and number in `value`.
    pub fn register_secret_tree(&self, value: &Value, origin: SecretOrigin) {
        match value {
            Value::String(text) => self.register_secret(text, origin),
            Value::Number(number) => self.register_secret(&number.to_string(), origin),
            Value::Array(items) => items.iter().for_each(|item| self.register_secret_tree(item, origin)),
            Value::Object(fields) => fields.values().for_each(|field| self.register_secret_tree(field, origin)),
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// Masks a variable of a container, if its name or its value looks secret.
    pub fn register_variable(&self, name: &str, value: &str) {
        self.state().redactor.learn_literal(name, value);
    }

    /// Masks `value` from now on. Where it comes from says how thoroughly.
    pub fn register_secret(&self, value: &str, origin: SecretOrigin) {
        let redactor = &mut self.state().redactor;
        match origin {
            SecretOrigin::Found => redactor.learn(value),
            SecretOrigin::Marked => redactor.learn_marked(value),
            SecretOrigin::ProgramArgument => redactor.learn_argument(value),
            SecretOrigin::ProgramInput => {
                redactor.learn(value);
                redactor.learn_argument(value.trim_matches(['"', '\'']));
            }
        }
    }

    /// Masks the password or token in `url`, and nothing else of it.
    pub fn register_url_password(&self, url: &str) {
        crate::redact::passwords_in(url).for_each(|password| self.register_secret(password, SecretOrigin::Marked));
    }

    /// Masks each value in `settings`, such as a file of variables, that has a secret's name or is a URL's password.
    pub fn register_settings(&self, name: &str, settings: &Value) {
        self.each_setting(name, settings, |redactor, name, value| match is_secret_setting(name, value) {
            true => redactor.learn_marked(value),
            false => redactor.learn_literal(name, value),
        });
    }

    /// The same for settings that nobody chose, such as a chart's defaults, whose passwords are often common words.
    pub fn register_defaults(&self, settings: &Value) {
        self.each_setting("", settings, Redactor::learn_literal);
    }

    fn each_setting(&self, name: &str, settings: &Value, take: impl Fn(&mut Redactor, &str, &str)) {
        let redactor = &mut self.state().redactor;
        crate::redact::each_setting(name, &mut settings.clone(), &mut |name, value| match value {
            Value::String(text) => take(redactor, name, text),
            number => take(redactor, name, &number.to_string()),
        });
    }

    /// The same for the keys of `object`, if it is a Secret whose values a template may copy anywhere.
    pub fn register_fetched(&self, object: &Value) {
        for (key, value) in crate::redact::entries_of_secret(object) {
            self.state().redactor.learn_if_distinctive(&value);
            self.register_settings(&key, &value.into());
        }
    }

    /// The secret values that `documents` hold, to be stored with them. They are made only if there can be any.
    pub fn secrets_in(&self, documents: impl FnOnce() -> Vec<Value>) -> Vec<String> {
        if !self.state().redactor.knows_secrets() {
            return Vec::new();
        }
        let documents = documents();
        self.state().redactor.secrets_in(&documents)
    }

    /// Masks what [`Self::secrets_in`] gave for the stored revisions of what is being deployed.
    pub fn register_stored_secrets<'a>(&self, values: impl IntoIterator<Item = &'a String>) {
        let redactor = &mut self.state().redactor;
        redactor.knows_last_revision = true;
        for value in values {
            redactor.learn_marked(value);
        }
    }

    /// For a release whose last revision does not list its secrets. The list of another says nothing about it.
    pub fn register_unlisted_revision(&self) {
        self.state().redactor.has_unlisted_revision = true;
    }

    /// With no stored revision to go by, a field that is removed may have left an encrypted file with its value.
    pub fn register_decryption(&self) {
        self.state().redactor.has_decrypted = true;
    }

    /// For a saved plan, whose run has no source to learn them from.
    pub fn marked_secrets(&self) -> Vec<String> {
        self.state().redactor.marked_secrets()
    }

    /// Masks from now on the fields that may hold values which were encrypted, and which this run does not know.
    pub fn mask_unknown(&self, unknown: Unknown) {
        let redactor = &mut self.state().redactor;
        redactor.unknown = redactor.unknown.max(unknown);
    }

    /// Masks a document that leaves by another way than an event, such as a dump.
    pub fn redact(&self, document: &mut Value) {
        self.state().redactor.document(document);
    }

    /// The same for a finding that is stored, and so is masked whatever `--show-secrets` says.
    pub(crate) fn redacted(&self, finding: Finding) -> Finding {
        let (mut event, mut state) = (Event::Found(finding.clone()), self.state());
        let shows_secrets = std::mem::replace(&mut state.redactor.show_secrets, false);
        state.redactor.event(&mut event);
        state.redactor.show_secrets = shows_secrets;
        if let Event::Found(redacted) = event { redacted } else { finding }
    }

    /// The same for a line of a log that is a command's result. It is not escaped.
    pub fn masked(&self, text: &str) -> String {
        self.state().redactor.mask(text)
    }

    /// Fills in the fields that only this command has. They are masked when the report is taken.
    pub fn detail(&self, fill: impl FnOnce(&mut Details)) {
        if !matches!(self.voice, Voice::Muted) {
            fill(&mut self.state().report.details);
        }
    }

    /// Says whether the run has changed anything so far, whatever its objects tell.
    pub fn set_changed(&self, changed: bool) {
        if !matches!(self.voice, Voice::Muted) {
            self.state().report.changed = changed;
        }
    }

    pub fn has_changed(&self) -> bool {
        self.state().report.changed
    }

    /// Takes the errors out of the report, for a caller that has more to say of them.
    pub fn take_errors(&self) -> Vec<Finding> {
        self.state().report.take_errors()
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.state().report.findings.clone()
    }

    /// The report so far, errors first.
    pub fn report(&self, ok: bool) -> Report {
        let state = self.state();
        let mut report = state.report.clone();
        state.redactor.details(&mut report.details);
        report.ok = ok;
        report.findings.sort_by_key(|finding| finding.severity);
        report
    }

    /// Drops all that a plan has reported, since its deploy is about to begin, or never will.
    pub fn forget_plan(&self) {
        let report = &mut self.state().report;
        let (context, app, revision) = (report.context.take(), report.app.take(), report.revision);
        *report = Report::new(&report.command);
        (report.context, report.app, report.revision) = (context, app, revision);
    }

    /// Starts the objects and findings afresh, for a command that reports again and again.
    pub fn forget_results(&self) {
        self.state().report.forget_results();
    }
}
