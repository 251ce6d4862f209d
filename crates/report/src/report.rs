use std::{collections::HashMap, sync::Arc};

use serde::Serialize;

use crate::{
    Action, Event, Finding, ObjectKey, ObjectReport, Place, TargetState, TargetStatus, details::Details,
    finding_index::FindingIndex, target,
};

/// The result of a run, as `--json` prints it. `docs/report.md` describes each field.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub version: u32,
    pub command: String,
    pub ok: bool,
    pub changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    pub objects: Vec<ObjectReport>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub details: Details,
    /// Present for a fleet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetReport>,
    /// For each cause that a target has had, its position among the findings.
    #[serde(skip)]
    causes: HashMap<String, usize>,
    #[serde(skip)]
    finding_index: FindingIndex,
    #[serde(skip)]
    positions: HashMap<(ObjectKey, Option<String>), usize>,
    /// The suspicions that stand, so that one cause on many objects is told once.
    #[serde(skip)]
    suspicions: Vec<Finding>,
}

/// One target of a fleet.
#[derive(Clone, Debug, Serialize)]
pub struct TargetReport {
    pub name: String,
    pub wave: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub outcome: TargetState,
    #[serde(flatten)]
    pub status: Option<TargetStatus>,
    pub report: Arc<Report>,
}

impl TargetReport {
    /// For one that is in no fleet, and so in no wave.
    pub fn alone(name: String, outcome: TargetState, report: Report) -> Self {
        let report = Report { ok: outcome == TargetState::Done, ..report }.into();
        Self { name, wave: String::new(), namespace: None, outcome, status: None, report }
    }
}

impl Report {
    pub(crate) fn new(command: &str) -> Self {
        Self { version: 1, command: command.into(), ..Self::default() }
    }

    /// Adds an event to the report. False if it tells nothing new.
    pub(crate) fn record(&mut self, event: &Event) -> bool {
        match event {
            Event::Target { context, app, .. } => (self.context, self.app) = (Some(context.clone()), app.clone()),
            Event::Revision(revision) => self.revision = Some(*revision),
            Event::Acted(acted) => {
                self.changed |= acted.action.is_some_and(Action::is_change);
                let entry = self.entry(acted);
                let seen = std::mem::replace(entry, acted.clone());
                entry.serving = seen.serving;
                // It is still new to the cluster, though a later step has changed it.
                if seen.action == Some(Action::Created) && acted.action == Some(Action::Updated) {
                    entry.action = seen.action;
                }
                // Helm's writes are told after the objects have been watched.
                if acted.health == crate::Health::Unknown && acted.message.is_none() {
                    (entry.health, entry.reason, entry.message, entry.pods) =
                        (seen.health, seen.reason, seen.message, seen.pods);
                }
            }
            Event::Observed(observed) => {
                let entry = self.entry(observed);
                let merged = ObjectReport {
                    health: observed.health,
                    reason: observed.reason.clone(),
                    message: observed.message.clone(),
                    pods: observed.pods,
                    ..entry.clone()
                };
                return std::mem::replace(entry, merged) != *entry;
            }
            Event::Proved(proved) => {
                let entry = self.entry(proved);
                if proved.health.is_bad() {
                    entry.health = proved.health;
                }
                return std::mem::replace(&mut entry.serving, proved.serving.clone()) != proved.serving;
            }
            Event::Found(finding) => return self.add(finding),
            Event::Suspected(finding) if finding.code.names_its_culprit() => {
                self.suspicions.retain(|known| !known.is_same_as(finding));
                let is_new = !self.suspicions.iter().any(|known| known.shares_its_cause(finding));
                self.suspicions.push(finding.clone());
                return is_new;
            }
            Event::Stage(_) => self.suspicions.clear(),
            Event::Cleared(finding) => {
                self.suspicions.retain(|known| known.object != finding.object);
                return !self.suspicions.iter().any(|known| known.shares_its_cause(finding));
            }
            Event::Note(note) => return push_new(&mut self.notes, note),
            _ => {}
        }
        true
    }

    fn add(&mut self, finding: &Finding) -> bool {
        let alike = self.finding_index.alike(&self.findings, finding);
        let known = alike.iter().copied().find(|position| self.findings[*position].shares_its_cause(finding));
        let Some((position, object)) = known.zip(finding.object.clone()) else {
            let is_new = alike.iter().all(|position| self.findings[*position] != *finding);
            self.findings.extend(is_new.then(|| finding.clone()));
            return is_new;
        };
        let known = &mut self.findings[position];
        if (&known.object, &known.source) != (&finding.object, &finding.source) {
            push_new(&mut known.also, &Place { object, source: finding.source.clone() });
        }
        finding.effects.iter().for_each(|effect| _ = push_new(&mut known.effects, effect));
        false
    }

    /// One cause on many targets is one finding, with the evidence of the first.
    pub(crate) fn add_target(&mut self, target: TargetReport) {
        self.changed |= target.report.changed;
        self.app = self.app.take().or_else(|| target.report.app.clone());
        for finding in &target.report.findings {
            let likeness = target::likeness(finding, target.namespace.as_deref());
            let position = *self.causes.entry(likeness).or_insert_with(|| {
                self.findings.push(finding.clone());
                self.findings.len() - 1
            });
            let names = &mut self.findings[position].targets;
            names.extend((names.last() != Some(&target.name)).then(|| target.name.clone()));
        }
        self.targets.push(target);
    }

    fn entry(&mut self, object: &ObjectReport) -> &mut ObjectReport {
        let key = object.key();
        // The apps of one repository may be for several clusters, and so have namesakes.
        let position = *self.positions.entry((key.clone(), object.synced_by.clone())).or_insert_with(|| {
            self.objects.push(ObjectReport::new(&key, &object.api_version));
            self.objects.len() - 1
        });
        &mut self.objects[position]
    }

    pub(crate) fn take_errors(&mut self) -> Vec<Finding> {
        self.finding_index = FindingIndex::default();
        self.findings.extract_if(.., |finding| finding.is_error()).collect()
    }

    pub(crate) fn forget_results(&mut self) {
        self.positions.clear();
        self.objects.clear();
        self.findings.clear();
        self.finding_index = FindingIndex::default();
        self.targets.clear();
        self.causes.clear();
    }
}

fn push_new<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) -> bool {
    let new = !list.contains(item);
    if new {
        list.push(item.clone());
    }
    new
}
