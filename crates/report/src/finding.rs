use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::{Certainty, Code, Effect, Ends, FieldPath, ObjectKey, Root, chain::serialize_key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// A place in the user's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The line itself, unless it could hold a secret.
    #[serde(skip)]
    pub text: Option<String>,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// A further object that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub object: ObjectKey,
    pub source: Option<Location>,
}

/// One cause: what is wrong, the evidence, where it is written, and what to do.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub ends: Ends,
    pub object: Option<ObjectKey>,
    pub container: Option<String>,
    /// The offending field, from which `source` is worked out.
    pub field: FieldPath,
    pub cause: String,
    pub fix: String,
    pub evidence: Vec<String>,
    /// What differs in the pod template from the last healthy revision.
    pub changed: Vec<String>,
    pub source: Option<Location>,
    /// The other objects of the namespace that have the same trouble.
    pub also: Vec<Place>,
    /// The targets of a fleet that have it.
    pub targets: Vec<String>,
    /// Given where causes have been weighed against each other.
    pub certainty: Option<Certainty>,
    /// The root cause, if this finding is only an effect of another.
    pub caused_by: Option<Root>,
    /// What follows from it, if it is a root cause.
    pub effects: Vec<Effect>,
    /// Whether the evidence is the error of a child program, which may echo the values that it was given.
    pub quotes_a_program: bool,
    /// Present if its workload is Ready, and was seen not to serve.
    pub serving: Option<crate::ServingFault>,
}

impl Finding {
    /// An error, or a warning if its code never ends a deploy.
    pub fn new(code: Code, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            code,
            severity: if code.ends() == Ends::Never { Severity::Warning } else { Severity::Error },
            ends: code.ends(),
            object: None,
            container: None,
            field: FieldPath::default(),
            cause: cause.into(),
            fix: fix.into(),
            evidence: Vec::new(),
            changed: Vec::new(),
            source: None,
            also: Vec::new(),
            targets: Vec::new(),
            certainty: None,
            caused_by: None,
            effects: Vec::new(),
            quotes_a_program: false,
            serving: None,
        }
    }

    pub fn on(self, object: &ObjectKey) -> Self {
        Self { object: Some(object.clone()), ..self }
    }

    pub fn at(self, field: FieldPath) -> Self {
        Self { field, ..self }
    }

    pub fn ending(self, ends: Ends) -> Self {
        Self { ends, ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn likely(self) -> Self {
        Self { certainty: Some(Certainty::Likely), ..self }
    }

    pub fn located(self, source: Location) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Adds evidence, one entry for each line that is not blank.
    pub fn quoting(mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for text in texts {
            let lines = text.as_ref().lines().map(str::trim_end).filter(|line| !line.is_empty());
            self.evidence.extend(lines.map(str::to_owned));
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn is_about_the_connection(&self) -> bool {
        matches!(self.code, Code::Unreachable | Code::Unauthorized)
    }

    /// Whether one fault, with one cure, is behind both, on whichever objects they were seen.
    pub fn shares_its_cause(&self, other: &Self) -> bool {
        let objects = self.object.as_ref().zip(other.object.as_ref());
        self.code.names_its_culprit()
            && objects.is_some_and(|(one, other)| one.namespace == other.namespace)
            && (self.code, self.severity, &self.cause, &self.fix, &self.caused_by)
                == (other.code, other.severity, &other.cause, &other.fix, &other.caused_by)
    }

    /// Whether both are about the same trouble, perhaps seen at different times.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.code, &self.object, &self.container, &self.field)
            == (other.code, &other.object, &other.container, &other.field)
    }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("object", &self.object.to_string())?;
        if let Some(source) = &self.source {
            map.serialize_entry("source", source)?;
        }
        map.end()
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("code", &self.code)?;
        map.serialize_entry("severity", &self.severity)?;
        self.certainty.iter().try_for_each(|certainty| map.serialize_entry("certainty", certainty))?;
        self.object.iter().try_for_each(|key| serialize_key(&mut map, key))?;
        if let Some(container) = &self.container {
            map.serialize_entry("container", container)?;
        }
        map.serialize_entry("cause", &self.cause)?;
        map.serialize_entry("fix", &self.fix)?;
        map.serialize_entry("evidence", &self.evidence)?;
        if !self.changed.is_empty() {
            map.serialize_entry("changed", &self.changed)?;
        }
        if let Some(source) = &self.source {
            map.serialize_entry("source", source)?;
        }
        if !self.also.is_empty() {
            map.serialize_entry("also", &self.also)?;
        }
        if !self.targets.is_empty() {
            map.serialize_entry("targets", &self.targets)?;
        }
        self.caused_by.iter().try_for_each(|root| map.serialize_entry("causedBy", root))?;
        if !self.effects.is_empty() {
            map.serialize_entry("effects", &self.effects)?;
        }
        map.serialize_entry("docs", &crate::manual_page(&format!("findings.md#{}", self.code)))?;
        map.end()
    }
}
