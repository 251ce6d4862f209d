//! `status` and `why`: how things are now, however they were deployed.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use ashore_cluster::Resource;
use ashore_diagnosis::{Conclusions, Glance, Question, glance, investigate};
use ashore_health::{
    Depth, HealthRules, Scope, Target, View, WORKLOADS, Want, WorkloadKind, along_route, assess, gitops::descendants,
    top_level,
};
use ashore_report::{Code, Event, Failure, Finding, GroupKind, Health, ObjectReport, Reporter, text};
use ashore_syntax::{Address, log::Symptom};
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Dump, Mode, Observer, Query, Selected, Session, dump, namespace};

/// Each request has a shorter deadline of its own.
const PATIENCE: Duration = Duration::from_secs(600);

/// No watch tells of a new line in a log.
const BETWEEN_LOG_READS: Duration = Duration::from_secs(15);

/// What is looked at when no target is named. Pods come first, as the one kind that must be readable.
fn namespace_kinds() -> impl Iterator<Item = GroupKind> {
    let others = [("", "PersistentVolumeClaim"), ("", "Service"), ("networking.k8s.io", "Ingress")];
    [("", "Pod")].into_iter().chain(WORKLOADS).chain(others).map(|(group, kind)| GroupKind::new(group, kind))
}

/// How far to look.
#[derive(Clone, Debug)]
pub enum Inquiry {
    Status,
    Why,
    /// Why, for the calls to one address.
    Path(Address),
}

impl Inquiry {
    fn depth(&self) -> Depth {
        if matches!(self, Self::Status) { Depth::Health } else { Depth::Everything }
    }
}

/// How the subjects are.
#[derive(Default)]
struct Seen {
    objects: Vec<ObjectReport>,
    conclusions: Conclusions,
    /// Whether any subject has pods that a call could come from.
    has_a_workload: bool,
    /// Whether a subject that was named does not exist.
    lacks_one: bool,
}

impl Seen {
    fn corrected_by(mut self, Glance { failing, mut recovered, notes }: Glance) -> Self {
        for (key, reason, message) in failing {
            recovered.retain(|other| *other != key);
            if let Some(object) = self.objects.iter_mut().find(|object| object.key() == key) {
                (object.health, object.reason, object.message) = (Health::Degraded, Some(reason.into()), Some(message));
            }
        }
        Self { conclusions: Conclusions { notes, recovered, ..self.conclusions }, ..self }
    }
}

/// What to look at.
#[derive(Clone, Debug)]
pub enum Subjects {
    /// Everything in a namespace, or with an empty one, in all of them.
    Namespace(String),
    /// What was named on the command line, and a label selector.
    Chosen(Vec<Selected>, Value),
    /// The objects of an app or a release, each with a label selector that finds it and its like.
    Members(Vec<(Selected, String)>),
}

impl Subjects {
    pub async fn resolve(session: &Session, query: &Query) -> Result<Self, Failure> {
        if query.words.is_empty() {
            return Self::unnamed(query);
        }
        Ok(match query.resolve(&session.cluster).await?.as_slice() {
            [Selected { scope: Scope { kind, name: Some(name), .. }, .. }] if kind.parts() == ("", "Namespace") => {
                Self::Namespace(name.clone())
            }
            selected => Self::Chosen(selected.to_vec(), query.selector()?),
        })
    }

    /// `members` are keys, each with its apiVersion and its label selector.
    pub async fn of_members(
        session: &Session,
        members: Vec<(ashore_report::ObjectKey, String, String)>,
    ) -> Result<Self, Failure> {
        let selected = members.into_iter().map(async |(key, api_version, labels)| {
            let found = session.cluster.find_served(&key.kind, &api_version).await;
            let found = found.map_err(|error| error.failure(&format!("find out where {key} is served")))?;
            if found.is_none() {
                session.reporter.note(format!("the cluster no longer has the kind of {key}"));
            }
            Ok::<_, Failure>(found.map(|resource| (Selected::new(resource, &key.namespace, Some(&key.name)), labels)))
        });
        Ok(Self::Members(futures::future::try_join_all(selected).await?.into_iter().flatten().collect()))
    }

    /// Those that they lie in. An empty one stands for all.
    pub fn namespaces(&self) -> BTreeSet<&str> {
        let selected: Vec<_> = match self {
            Self::Namespace(namespace) => return [namespace.as_str()].into(),
            Self::Chosen(selected, _) => selected.iter().collect(),
            Self::Members(members) => members.iter().map(|(member, _)| member).collect(),
        };
        selected.into_iter().filter(|own| own.resource.namespaced).map(|own| own.scope.namespace.as_str()).collect()
    }

    fn unnamed(query: &Query) -> Result<Self, Failure> {
        if !query.labels.is_empty() {
            return Err(Failure::usage(
                "-l needs a kind to select from",
                format!("write, for example: pods -l {}", query.labels),
            ));
        }
        Ok(Self::Namespace(query.namespace.clone()))
    }

    fn targets(&self, view: &View, depth: Depth) -> Vec<Target> {
        let mut targets: Vec<_> = match self {
            Self::Namespace(namespace) => {
                let within = |target: &Target| namespace.is_empty() || target.key.namespace == *namespace;
                return top_level(view.snapshot).into_iter().filter(within).collect();
            }
            Self::Chosen(selected, selector) => {
                selected.iter().flat_map(|selected| selected.targets(view, selector)).collect()
            }
            Self::Members(members) => return members.iter().filter_map(|(member, _)| member.by_name()).collect(),
        };
        if depth > Depth::Health {
            let further: Vec<_> =
                targets.iter().filter(|target| target.named).flat_map(|target| along_route(view, target)).collect();
            targets.extend(further);
        }
        let named = targets.iter().filter(|target| target.named);
        let deployed: Vec<_> =
            named.flat_map(|target| descendants(view, &target.key)).map(|(_, member)| member).collect();
        targets.extend(deployed);
        let mut seen = HashSet::new();
        targets.retain(|target| seen.insert(target.key.clone()));
        targets
    }

    /// Explains only what is not well, since explaining costs reads.
    fn assess<'a>(&self, view: &'a View<'a>, inquiry: &Inquiry) -> Seen {
        let (depth, mut seen) = (inquiry.depth(), Seen::default());
        let targets = self.targets(view, if matches!(inquiry, Inquiry::Why) { depth } else { Depth::Health });
        let mut assessed = Vec::new();
        for target in &targets {
            let mut assessment = assess(view, target, Depth::Health);
            if depth > Depth::Health && assessment.health > Health::Neutral {
                assessment = assess(view, target, depth);
            }
            let runs_pods = WorkloadKind::built_in(&target.key.kind).is_some();
            // `why` reads things outside namespaces, such as classes, only as evidence.
            let is_evidence = depth > Depth::Health && target.key.namespace.is_empty();
            let is_notable = ashore_health::is_custom(&target.key.kind) && !is_evidence;
            if !matches!(self, Self::Namespace(_)) || assessment.health > Health::Neutral || runs_pods || is_notable {
                seen.objects.push(assessment.report(target));
            }
            seen.has_a_workload |= runs_pods;
            if matches!(inquiry, Inquiry::Status) && runs_pods {
                assessed.push((target, assessment.clone()));
            }
            seen.conclusions.findings.extend(assessment.into_findings(target, depth));
        }
        seen.lacks_one = seen.conclusions.findings.iter().any(|finding| finding.code == Code::NotFound);
        if matches!(self, Self::Chosen(..)) {
            seen.conclusions.findings.iter_mut().for_each(|finding| suggest_a_name(view, finding));
        }
        let question = match (inquiry, self) {
            (Inquiry::Status, _) => return seen.corrected_by(glance(view, &assessed)),
            (Inquiry::Path(address), _) => Question::Path(address.clone()),
            (Inquiry::Why, Self::Namespace(namespace)) => Question::Namespace(namespace.clone()),
            (Inquiry::Why, _) => Question::Subjects,
        };
        let subjects: Vec<_> = targets.into_iter().map(|target| target.key).collect();
        Seen { conclusions: investigate(view, &question, &subjects, &seen.conclusions.findings), ..seen }
    }
}

/// For an object that was named on the command line, and does not exist.
fn suggest_a_name(view: &View, finding: &mut Finding) {
    if let Some(key) = finding.object.as_ref().filter(|_| finding.code == Code::NotFound) {
        finding.fix += &text::did_you_mean(&key.name, view.names(key.kind.clone(), &key.namespace));
    }
}

/// A look at a live cluster, once or again and again.
pub struct Inspection {
    session: Session,
    observer: Observer,
    subjects: Subjects,
    /// What it is an error not to be able to read.
    essential: Vec<Selected>,
    inquiry: Inquiry,
    logs_read_at: Instant,
}

impl Inspection {
    pub fn new(session: &Session, subjects: Subjects, inquiry: Inquiry, mode: Mode) -> Self {
        let mut observer = Observer::new(session, mode);
        observer.snapshot.keeps_authors = inquiry.depth() > Depth::Health;
        let essential = match &subjects {
            Subjects::Namespace(namespace) => {
                for kind in namespace_kinds() {
                    observer.ask(Want::Objects(Scope::all(kind, namespace)));
                }
                if inquiry.depth() > Depth::Health {
                    observer.ask(Want::Objects(Scope::all(
                        GroupKind::new("networking.k8s.io", "NetworkPolicy"),
                        namespace,
                    )));
                }
                vec![Selected::new(Resource::pods(), namespace, None)]
            }
            Subjects::Chosen(selected, _) => {
                for selected in selected {
                    observer.know(&selected.resource);
                }
                selected.clone()
            }
            Subjects::Members(members) => {
                for (member, labels) in members {
                    observer.know(&member.resource);
                    let scope = Scope { name: None, ..member.scope.clone() };
                    match scope.kind.parts() {
                        // Those of others may be large, and are none of this app's business.
                        ("", "Secret" | "ConfigMap") => observer.ask(Want::Labelled(scope, labels.clone())),
                        _ if member.resource.namespaced => observer.ask(Want::Objects(scope)),
                        _ => {}
                    }
                }
                Vec::new()
            }
        };
        Self { session: session.clone(), observer, subjects, essential, inquiry, logs_read_at: Instant::now() }
    }

    /// Keeps what is read from now on, for [`Self::dump`].
    pub fn keep_for_dump(&mut self) {
        self.observer.kept = Some(Default::default());
    }

    /// Reports how things are. True if all is well.
    pub async fn report(&mut self) -> Result<bool, Failure> {
        let seen = self.observer.evaluate(PATIENCE, |view| self.subjects.assess(view, &self.inquiry)).await?;
        if let Some(unread) = self.essential.iter().find(|selected| selected.is_unreadable(&self.observer.snapshot)) {
            return Err(unread.explain_unreadable(&self.session.cluster).await);
        }
        if seen.objects.is_empty() {
            self.check_namespace_exists().await?;
        }
        emit(&self.session.reporter, seen, &self.inquiry)
    }

    /// The server lists a namespace that does not exist as an empty one.
    async fn check_namespace_exists(&self) -> Result<(), Failure> {
        match self.essential.iter().map(|selected| &selected.scope.namespace).find(|name| !name.is_empty()) {
            Some(name) => namespace::must_exist(&self.session, name).await,
            None => Ok(()),
        }
    }

    /// Returns when something has changed, or after a while, since health also changes with time.
    pub async fn changed(&mut self) -> Result<(), Failure> {
        if self.logs_read_at.elapsed() >= BETWEEN_LOG_READS {
            self.observer.read_logs_again();
            self.logs_read_at = Instant::now();
        }
        self.observer.next_update(Instant::now() + Duration::from_secs(5)).await.map(drop)
    }

    /// Those that the subjects are meant to run, as they were last seen.
    pub fn images(&self) -> std::collections::BTreeSet<String> {
        let view = View::new(&self.observer.snapshot, &self.session.rules, self.session.cluster.now());
        let targets = self.subjects.targets(&view, Depth::Health);
        let workloads = targets.iter().filter(|target| WorkloadKind::built_in(&target.key.kind).is_some());
        let specs = workloads.filter_map(|target| view.object(&target.key).found()?.get("spec"));
        specs.flat_map(ashore_manifest::images_in).collect()
    }

    /// Everything that was read, with secrets masked.
    pub fn dump(&mut self) -> Value {
        let mut document = dump::document(&mut self.observer, self.session.cluster.now());
        self.session.reporter.redact(&mut document);
        document
    }
}

impl Dump {
    /// Reports how things were at `time`. True if all was well.
    pub fn report(
        &self,
        query: &Query,
        inquiry: &Inquiry,
        time: Timestamp,
        rules: &HealthRules,
        reporter: &Reporter,
    ) -> Result<bool, Failure> {
        let subjects = if query.words.is_empty() {
            Subjects::unnamed(query)?
        } else {
            Subjects::Chosen(self.resolve(query)?, query.selector()?)
        };
        let seen = subjects.assess(&View::new(&self.snapshot, rules, time), inquiry);
        let was_seen_empty = self.snapshot.access(&Scope::all(GroupKind::new("", "Pod"), &query.namespace)).is_some()
            && query.words.is_empty();
        if seen.objects.is_empty() && seen.conclusions.findings.is_empty() && !was_seen_empty {
            let fix = "check -n and -l, and that it has workloads or pods: kubectl get all,events -o yaml";
            return Err(Failure::new(Code::NotFound, "the dump holds nothing to judge", fix));
        }
        emit(reporter, seen, inquiry)
    }
}

fn emit(
    reporter: &Reporter,
    Seen { mut objects, conclusions, has_a_workload, lacks_one }: Seen,
    inquiry: &Inquiry,
) -> Result<bool, Failure> {
    let Conclusions { findings, notes, recovered } = conclusions;
    for object in objects.iter_mut().filter(|object| recovered.contains(&object.key())) {
        (object.health, object.reason) = (Health::Healthy, None);
    }
    let is_about_a_path = matches!(inquiry, Inquiry::Path(_));
    if is_about_a_path && (!has_a_workload || lacks_one) {
        return Err(Failure::usage(
            "--to needs a workload or a pod that exists",
            "write, for example: why deploy/api --to db:5432",
        ));
    }
    let errors = || findings.iter().filter(|finding| finding.is_error());
    let is_well =
        errors().next().is_none() && (is_about_a_path || !objects.iter().any(|object| object.health.is_bad()));
    let effects = errors().flat_map(|root| &root.effects).flat_map(|effect| effect.walk());
    let harmed: HashSet<_> = effects
        .filter(|effect| effect.symptom.is_some())
        .map(|effect| &effect.object)
        .chain(errors().flat_map(|root| &root.object))
        .collect();
    for mut object in objects {
        // Its pods are Ready, and only a log shows the harm.
        if object.health <= Health::Neutral
            && harmed.contains(&object.key())
            && object.pods.is_some_and(|pods| pods.desired > 0)
        {
            let key = Some(object.key());
            let own = findings
                .iter()
                .filter(|finding| finding.object == key)
                .find_map(|finding| Symptom::reason(finding.code));
            (object.health, object.reason) = (Health::Degraded, Some(own.unwrap_or("CallsFail").into()));
        }
        reporter.emit(Event::Observed(object));
    }
    for note in notes {
        reporter.note(note);
    }
    reporter.found(group_pods(findings));
    Ok(is_well)
}

/// Pods that stand by themselves and share a cause become one finding.
pub(crate) fn group_pods(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups: Vec<(Finding, Vec<String>)> = Vec::new();
    for finding in findings {
        let pod = finding.object.clone().filter(|key| key.is("", "Pod") && finding.effects.is_empty());
        let shares = |known: &Finding| {
            let in_same_place = known
                .object
                .as_ref()
                .zip(pod.as_ref())
                .is_some_and(|(a, b)| (&a.kind, &a.namespace) == (&b.kind, &b.namespace));
            in_same_place
                && (known.code, &known.cause, &known.caused_by) == (finding.code, &finding.cause, &finding.caused_by)
        };
        match groups.iter_mut().find(|(known, _)| shares(known)) {
            Some((_, others)) => others.extend(pod.map(|pod| pod.name)),
            None => groups.push((finding, Vec::new())),
        }
    }
    let noted = |(finding, others): (Finding, Vec<String>)| {
        finding.quoting((!others.is_empty()).then(|| format!("the same in {}", text::list_at_most(2, &others))))
    };
    groups.into_iter().map(noted).collect()
}
