//! From the findings on single objects to root causes.
//!
//! Each object is looked at once. What it depends on is looked at in turn, so a chain is followed across namespaces.

mod answers_with_errors;
mod bad_certificate;
mod blocked_by_setting;
mod callers;
mod calls;
mod changes;
mod dependencies;
mod deployed;
mod entry;
mod errors_since_change;
mod exhausted;
mod fixes;
mod graph;
mod guesses;
mod login;
mod managed_fields;
mod origin;
mod path;
mod peers;
mod permission;
mod plan_warnings;
mod preempted;
mod producers;
mod proxy;
mod quiet;
mod quoted;
mod recovery;
mod replica;
mod server_errors;
mod stale_config;
mod starting;
mod status;
mod stray_whitespace;
mod symptoms;
mod synced;
mod volume_shared;

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    rc::Rc,
};

use ashore_health::{
    Depth, Target, View, assess,
    gitops::{AppKind, revert_advice},
};
use ashore_report::{Code, Effect, Finding, ObjectKey, Severity, text};
use ashore_syntax::Address;
pub use deployed::{Deployed, Dialled, unreachable};
use graph::{Cause, Graph, Link, SYMPTOMS};
use path::Reach;
use peers::{Basis, Peer, World};
pub use plan_warnings::plan_warnings;
pub use status::{Glance, glance};

/// How many workloads with no finding have their settings read, and how many of those their logs without a reason to.
const WELL_EXAMINED: usize = 150;
const WELL_HEARD: usize = 30;
/// How many errors that are no finding are quoted.
const MOST_NOTED: usize = 5;

/// What is to be explained.
#[derive(Clone, Debug)]
pub enum Question {
    /// Everything in a namespace, or with an empty one, in all of them.
    Namespace(String),
    /// The subjects, and what concerns them.
    Subjects,
    /// Only the findings that are given, as after a failed deploy.
    Findings,
    /// The way from the subjects to this address.
    Path(Address),
}

#[derive(Debug, Default)]
pub struct Conclusions {
    /// Each root cause, followed by its effects.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    /// The workloads whose crashes are over.
    pub recovered: Vec<ObjectKey>,
}

/// Whether looking further could tell more about `finding`.
pub fn may_be_an_effect(finding: &Finding) -> bool {
    use Code::*;
    SYMPTOMS.contains(&finding.code)
        || matches!(finding.code, WebhookUnavailable | NoMatchingNode | Evicted | OutOfMemory | MissingSecret)
}

/// `findings` are those of the `subjects`, each taken alone.
pub fn investigate<'a>(
    view: &'a View<'a>,
    question: &Question,
    subjects: &[ObjectKey],
    findings: &[Finding],
) -> Conclusions {
    let mut case = Case {
        world: World::new(view, Basis::Live),
        question: question.clone(),
        subjects: subjects.iter().cloned().collect(),
        graph: Graph::default(),
        seen: subjects.iter().cloned().collect(),
        queue: subjects.iter().cloned().collect(),
        well: 0,
        notes: Vec::new(),
        recovered: Vec::new(),
        heard: HashMap::new(),
        repeated_errors: Vec::new(),
    };
    let are_wanted = !matches!(question, Question::Path(_));
    for finding in findings {
        case.graph.add(finding.clone(), are_wanted);
    }
    let namespaces: BTreeSet<_> = match question {
        Question::Namespace(namespace) => [namespace.as_str()].into(),
        Question::Path(_) => BTreeSet::new(),
        _ => subjects.iter().map(|key| key.namespace.as_str()).filter(|name| !name.is_empty()).collect(),
    };
    for namespace in namespaces {
        entry::routes(&mut case, namespace);
        for check in &quiet::CHECKS {
            check(&mut case, namespace);
        }
    }
    while let Some(key) = case.queue.pop_front() {
        case.examine(&key);
    }
    let Case { world, graph, subjects, mut notes, well, recovered, heard, mut repeated_errors, .. } = case;
    if well > WELL_EXAMINED {
        notes.push(format!(
            "the calls of {} that look healthy were not followed; to follow a workload's calls, name it, as in: ashore why deploy/NAME",
            text::count(well - WELL_EXAMINED, "workload")
        ));
    } else if well > WELL_HEARD {
        notes.push(symptoms::unread_note(view, well - WELL_HEARD));
    }
    let is_asked = matches!(question, Question::Namespace(_) | Question::Subjects);
    let mut findings = graph.rank(|key| is_asked && subjects.contains(key));
    if is_asked {
        notes.extend(starting::set_aside(&world, &mut findings));
    }
    if is_asked && !findings.iter().any(Finding::is_error) {
        let effects =
            findings.iter().flat_map(|root| &root.effects).flat_map(Effect::walk).map(|effect| &effect.object);
        let told: HashSet<_> = effects.chain(findings.iter().flat_map(|finding| &finding.object)).collect();
        repeated_errors.retain(|(key, _)| !told.contains(key));
        let more = repeated_errors.len().saturating_sub(MOST_NOTED);
        notes.extend(repeated_errors.into_iter().take(MOST_NOTED).map(|(_, note)| note));
        notes.extend((more > 0).then(|| format!("errors are repeated in {} too", text::count(more, "other log"))));
    }
    for root in findings.iter_mut().filter(|finding| finding.caused_by.is_none()) {
        let is_deploying = matches!(question, Question::Findings);
        fixes::improve(&world, root, root.object.as_ref().and_then(|key| heard.get(key)), is_deploying);
        let lines = [
            Vec::from_iter(preempted::largest_user(&world, root)),
            origin::of(&world, root),
            Vec::from_iter(
                root.object
                    .as_ref()
                    .filter(|_| root.is_error() && !is_deploying)
                    .and_then(|key| revert_advice(view, key)),
            ),
            changes::before(&world, root, !is_deploying),
        ];
        root.evidence.extend(lines.concat());
    }
    Conclusions { findings, notes, recovered }
}

/// An investigation under way.
struct Case<'a> {
    world: World<'a>,
    question: Question,
    subjects: HashSet<ObjectKey>,
    graph: Graph,
    seen: HashSet<ObjectKey>,
    queue: VecDeque<ObjectKey>,
    /// How many workloads with no finding have come up.
    well: usize,
    recovered: Vec<ObjectKey>,
    notes: Vec<String>,
    /// What the logs of each Ready workload have shown.
    heard: HashMap<ObjectKey, symptoms::Heard<'a>>,
    /// The note for each workload that repeats an error, for when no error is found.
    repeated_errors: Vec<(ObjectKey, String)>,
}

impl Case<'_> {
    fn examine(&mut self, key: &ObjectKey) {
        match key.kind.parts() {
            ("", "Service") => return entry::service(self, key),
            ("networking.k8s.io", "Ingress") => return entry::ingress(self, key),
            _ if AppKind::of(key).is_some() => return synced::check(self, key),
            _ => producers::of_a_resource(self, key),
        }
        let Some(peer) = self.world.peer(key) else { return };
        if let (Question::Path(address), true) = (&self.question, self.subjects.contains(key)) {
            return callers::asked(self, &peer, &calls::Call::asked(address.clone()));
        }
        let only_waited = !matches!(self.question, Question::Findings) && recovery::check(self, &peer);
        let is_well = self.graph.findings_of(key).next().is_none();
        if is_well && peer.active().next().is_none() {
            return;
        }
        self.well += usize::from(is_well);
        if is_well && self.well > WELL_EXAMINED {
            return;
        }
        let reads_logs = !is_well || self.well <= WELL_HEARD || !self.subjects.contains(key);
        let peer: Rc<Peer> = if reads_logs { symptoms::check(self, peer) } else { peer };
        if only_waited && !self.heard.contains_key(key) {
            return;
        }
        callers::check(self, &peer, reads_logs);
        if reads_logs {
            permission::check(self, &peer);
            login::check(self, &peer);
            stray_whitespace::check(self, &peer);
            bad_certificate::check(self, &peer);
            replica::check(self, &peer);
            blocked_by_setting::check(self, &peer);
            exhausted::check(self, &peer);
            server_errors::check(self, &peer);
            errors_since_change::check(self, &peer);
        }
        dependencies::check(self, &peer);
        stale_config::check(self, &peer);
        volume_shared::check(self, &peer);
        preempted::check(self, &peer);
        producers::of_a_workload(self, &peer);
    }

    /// Adds a finding, which is told if one of `concerned` was asked about, or if it explains one that is.
    fn report(&mut self, finding: Finding, concerned: &[&ObjectKey]) -> Cause {
        let is_wanted = match self.question {
            Question::Namespace(_) => {
                concerned.is_empty() || concerned.iter().any(|key| self.is_in_asked_namespace(key))
            }
            Question::Findings => false,
            _ => finding.object.iter().chain(concerned.iter().copied()).any(|key| self.subjects.contains(key)),
        };
        Cause::Finding(self.graph.add(finding, is_wanted))
    }

    fn is_in_asked_namespace(&self, key: &ObjectKey) -> bool {
        matches!(&self.question, Question::Namespace(name) if name.is_empty() || *name == key.namespace)
    }

    /// Whatever is wrong with an object that another depends on.
    fn consult(&mut self, key: &ObjectKey) -> Cause {
        if self.seen.insert(key.clone()) {
            let target = Target::new(key.clone(), "");
            if assess(self.world.view, &target, Depth::Health).health > ashore_report::Health::Neutral {
                let findings =
                    assess(self.world.view, &target, Depth::Everything).into_findings(&target, Depth::Everything);
                for finding in findings {
                    self.graph.add(finding, false);
                }
            }
            self.queue.push_back(key.clone());
        }
        Cause::Object(key.clone())
    }

    /// Why a Service has no ready pod: the trouble of its workloads, or for want of any, `otherwise`.
    fn consult_all(&mut self, workloads: &[ObjectKey], otherwise: Finding) -> Vec<Cause> {
        let mut causes: Vec<_> = workloads.iter().map(|key| self.consult(key)).collect();
        if workloads.iter().all(|key| self.graph.findings_of(key).next().is_none()) {
            causes.push(Cause::Finding(self.graph.add(otherwise, false)));
        }
        causes
    }

    /// Links `link.object`, which sends traffic to a Service, to whatever stops it there.
    fn trace(&mut self, reach: Reach, severity: Severity, link: impl Fn(Cause) -> Link) {
        let causes = match reach {
            Reach::Down(workloads, otherwise) => self.consult_all(&workloads, *otherwise),
            Reach::Broken(_, finding) => vec![Cause::Finding(self.graph.add(finding.with_severity(severity), false))],
            Reach::Unknown | Reach::Local | Reach::Open(_) => Vec::new(),
        };
        for cause in causes {
            self.graph.link(link(cause));
        }
    }

    /// Whether the object has a finding that something else may be behind, in this container if one is given.
    fn has_symptoms(&self, key: &ObjectKey, container: Option<&str>) -> bool {
        self.graph.findings_of(key).any(|finding| {
            SYMPTOMS.contains(&finding.code)
                && finding.container.as_deref().zip(container).is_none_or(|(one, other)| one == other)
        })
    }
}
