//! The first look: which logs there are to read, or why there is none.

use std::time::Duration;

use ashore_cluster::Resource;
use ashore_health::{Scope, View, Want};
use ashore_report::{Code, Failure, ObjectKey, text};
use jiff::Timestamp;

use super::{
    choice::{Extent, LogChoice},
    pods::{self, Targets},
    reader::{Origin, Reader},
};
use crate::{Observer, Selected, Session, namespace};

pub(super) struct Opening<'a> {
    pub session: &'a Session,
    pub targets: &'a Targets,
    pub choice: &'a LogChoice,
    pub asked: &'a str,
}

impl Opening<'_> {
    /// And the time that `--since` stands for, by the server's clock.
    pub async fn readers(
        &self,
        observer: &mut Observer,
        patience: Duration,
    ) -> Result<(Vec<Reader>, Option<Timestamp>), Failure> {
        let Self { session, targets, choice, .. } = *self;
        for Selected { resource, .. } in &targets.selected {
            if !pods::may_own_pods(&resource.kind) && resource.kind.parts() != ("", "Service") {
                let cause = format!("{} have no logs", resource.plural);
                return Err(Failure::usage(cause, "name a workload, a Service or a pod, such as deploy/web"));
            }
            observer.know(resource);
        }
        let absent = observer.evaluate(patience, |view| {
            for pod in targets.pods(view) {
                view.knows_secrets_of(pod);
            }
            targets.keys(view).into_iter().filter(|key| targets.are_named && pods::is_absent(view, key)).min()
        });
        let absent = absent.await?;
        check_access(session, targets, observer).await?;
        if let Some(key) = absent {
            return Err(self.absent(&key, observer, patience).await?);
        }
        let since = choice.since.and_then(|since| session.cluster.now().checked_sub(since).ok());
        let readers = self.choose(&View::new(&observer.snapshot, &session.rules, session.cluster.now()), since);
        if let Some(first) = targets.selected.first().filter(|_| readers.as_ref().ok().is_none_or(Vec::is_empty)) {
            namespace::must_exist(session, &first.scope.namespace).await?;
        }
        Ok((readers?, since))
    }

    fn choose(&self, view: &View, since: Option<Timestamp>) -> Result<Vec<Reader>, Failure> {
        let Self { session, targets, choice, asked } = *self;
        let pods = targets.pods(view);
        let readable = choice.readable(&pods)?;
        let none = |cause: String, fix: &str| Err(Failure::new(Code::NotFound, cause, fix));
        let why = || {
            pods.first()
                .map(|pod| format!("ashore why pod/{}{}", pod.metadata.name, session.flags(&pod.metadata.namespace)))
        };
        match (choice.extent, readable.is_empty(), choice.unstarted(&pods)) {
            (Extent::Follow, _, _) if pods.is_empty() && !targets.selected.is_empty() && !targets.have_ended(view) => {
                session.reporter.note(format!("{asked} has no pods; waiting for some"));
            }
            _ if pods.is_empty() => {
                let fix =
                    "check the name, the labels and -n, and that it is not scaled to zero; --follow waits for pods";
                return none(format!("{asked} has no pods"), fix);
            }
            (Extent::Previous, true, _) => {
                return none(format!("no container of {asked} has an earlier run"), "leave out --previous");
            }
            (Extent::SoFar, true, Some(unstarted)) => {
                let fix = format!("pass --follow to wait, or see why: {}", why().unwrap_or_default());
                return none(format!("no container has started: {unstarted}"), &fix);
            }
            (Extent::SoFar | Extent::Follow, _, Some(unstarted)) => {
                session.reporter.note(format!("not started, and so with no log: {unstarted}"));
            }
            _ => {}
        }
        let readers = readable.into_iter().filter(|(pod, _)| view.knows_secrets_of(pod)).map(|(pod, status)| {
            let mut reader = Reader::new(session, Origin::new(pod, &status.name), since);
            reader.run = Some(status.restart_count);
            reader
        });
        Ok(readers.collect())
    }

    async fn absent(&self, key: &ObjectKey, observer: &mut Observer, patience: Duration) -> Result<Failure, Failure> {
        namespace::must_exist(self.session, &key.namespace).await?;
        let scope = Scope::all(key.kind.clone(), &key.namespace);
        observer.ask(Want::Names(scope.clone()));
        observer.evaluate(patience, |_| ()).await?;
        let names = observer.snapshot.names.get(&scope).into_iter().flatten().map(String::as_str);
        let fix = match text::did_you_mean(&key.name, names) {
            none if none.is_empty() && key.is("", "Pod") => {
                format!("check the name and -n; for a workload, give its kind: deploy/{}", key.name)
            }
            guess => format!("check the name and -n{guess}"),
        };
        Ok(Failure::new(Code::NotFound, format!("namespace {} has no {key}", key.namespace), fix))
    }
}

/// What could not be read is an error, and never a lack of pods.
pub(super) async fn check_access(session: &Session, targets: &Targets, observer: &Observer) -> Result<(), Failure> {
    let with_pods = targets.selected.iter().flat_map(|selected| {
        let pods = Selected::new(Resource::pods(), &selected.scope.namespace, None);
        let is_needed = selected.resource.kind != pods.resource.kind;
        [targets.are_named.then(|| selected.clone()), is_needed.then_some(pods)]
    });
    match with_pods.flatten().find(|selected| selected.is_unreadable(&observer.snapshot)) {
        Some(unread) => Err(unread.explain_unreadable(&session.cluster).await),
        None => Ok(()),
    }
}
