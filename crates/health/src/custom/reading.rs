//! What a rule, or convention, makes of an object.

#[derive(Debug, PartialEq)]
pub(crate) enum Ruling {
    /// Its spec tells the controller to leave it alone, so its status may never catch up.
    Suspended(String),
    /// Its status is about an earlier spec.
    Unobserved,
    /// Its controller will not try again.
    Failed,
    /// It is in trouble that may pass.
    Degraded,
    /// Its controller has brought it to a rest that the user asked for.
    Resting(String),
    /// It is at work, however long that takes.
    Progressing,
    Ready,
    /// It may be on its way or in trouble: its conditions and their age tell which.
    NotReady,
    Unknown,
}

/// What a ruling is worth when the status may be missing or old.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trust {
    /// A good status must also be newer than the spec.
    IfRecent,
    /// The user has said what ready means.
    AsWritten,
    /// The kind is configuration, and no status is awaited.
    StatusOptional,
}

#[derive(Debug)]
pub(crate) struct Reading {
    pub ruling: Ruling,
    pub trust: Trust,
    /// The expression that decided, as evidence.
    pub grounds: Option<String>,
    /// The controller's own words, where a rule knows their place.
    pub message: Option<String>,
    /// The fields of the status that its controller does not keep current.
    pub stale: Vec<String>,
}

impl Reading {
    pub fn of(ruling: Ruling) -> Self {
        Self { ruling, trust: Trust::IfRecent, grounds: None, message: None, stale: Vec::new() }
    }
}
