//! The data guard. Drivers say what a change would destroy, and only this decides whether it may.

use ashore_report::{Code, Failure, Finding, text};

/// A holder of data that a change would destroy.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// `Kind/name`, or a description where the holders cannot be listed.
    pub what: String,
    /// The annotation that forbids deleting it.
    pub kept_by: Option<&'static str>,
}

impl Loss {
    pub fn of(what: impl ToString) -> Self {
        Self { what: what.to_string(), kept_by: None }
    }

    pub fn names(losses: &[Self]) -> Vec<String> {
        losses.iter().map(|loss| loss.what.clone()).collect()
    }
}

/// A write that would destroy data, such as a replacement.
#[derive(Clone, Debug)]
pub struct DataLoss {
    /// What does it, such as "replacing Job/restore".
    pub doing: String,
    pub losses: Vec<Loss>,
    /// The way out that keeps the data.
    pub instead: &'static str,
    /// A finding whose object and line are those of the cause.
    pub place: Option<Finding>,
    pub refusal: Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// As for a change that the cluster refuses.
    Fails,
    /// As for a missing confirmation: exit 2, and a plan only warns.
    Asks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataGuard {
    Closed,
    /// By `--delete-data`. What is marked to be kept stays even so.
    Open,
}

pub(crate) enum Objection<'a> {
    Marked { what: &'a str, annotation: &'static str },
    Unasked,
}

impl DataGuard {
    pub(crate) fn objection(self, losses: &[Loss]) -> Option<Objection<'_>> {
        let marked =
            losses.iter().find_map(|loss| Some(Objection::Marked { what: &loss.what, annotation: loss.kept_by? }));
        marked.or((self == Self::Closed && !losses.is_empty()).then_some(Objection::Unasked))
    }

    pub fn allows(self, losses: &[Loss]) -> bool {
        self.objection(losses).is_none()
    }

    pub(crate) fn finding(self, DataLoss { doing, losses, instead, place, .. }: &DataLoss) -> Option<Finding> {
        let fix = match self.objection(losses)? {
            Objection::Marked { what, annotation } => format!("take {annotation} off {what}, or {instead}"),
            Objection::Unasked => format!("pass --delete-data, or {instead}"),
        };
        let cause = format!("{doing} would delete {}, which may hold data", text::list(Loss::names(losses)));
        let finding = Finding::new(Code::NotConfirmed, cause, fix);
        Some(match place.clone() {
            Some(Finding { object, field, source, .. }) => Finding { object, field, source, ..finding },
            None => finding,
        })
    }

    /// The engine asks this of every plan. A driver asks it again of what it learns later.
    pub fn admit(self, data_losses: &[DataLoss]) -> Result<(), Failure> {
        let refused = || data_losses.iter().filter_map(|data_loss| Some((data_loss.refusal, self.finding(data_loss)?)));
        let result = Failure::unless_empty(refused().map(|(_, finding)| finding).collect());
        if refused().all(|(refusal, _)| refusal == Refusal::Asks) {
            result.map_err(Failure::into_bad_input)
        } else {
            result
        }
    }
}
