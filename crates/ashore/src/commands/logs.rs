use std::collections::BTreeMap;

use ashore_compose::{Host, LogLine, LogPart};
use ashore_engine::Kind;
use ashore_manifest::SourceKind;
use ashore_observe::{Extent, Line, LogChoice, Origin, Query, Session, Subjects};
use ashore_report::{Code, Exit, Failure, Finding, ObjectKey, text};
use futures::future::try_join_all;

use super::{Done, Invocation};
use crate::{
    args::{Logs, Targets},
    output::Shown,
};

impl Invocation<'_> {
    pub async fn logs(&self, arguments: &Logs) -> Result<Done, Failure> {
        match self.find_logs(arguments).await {
            Ok(()) => Ok(Shown::Data(Vec::new()).into()),
            // Ctrl-C is how it is meant to end.
            Err(Failure { exit: exit @ Exit::Signalled(_), .. }) => Ok(Done { exit, shown: Shown::Data(Vec::new()) }),
            Err(failure) => Err(failure),
        }
    }

    async fn find_logs(&self, arguments: &Logs) -> Result<(), Failure> {
        let Logs { words, selector, all_namespaces, app, stack, compose, .. } = arguments;
        let is_a_file = |word: &String| matches!(SourceKind::of(word.as_ref()), SourceKind::Compose(_));
        let (words, services): (Vec<_>, Vec<_>) =
            words.iter().cloned().partition(|word| is_a_file(word) || !(app.docker || words.iter().any(is_a_file)));
        let targets = Targets { words, selector: selector.clone(), all_namespaces: *all_namespaces };
        let Some(subject) = self.inspected(&targets, app, stack, compose).await? else {
            let words = as_objects(&targets)?;
            let session = self.connect().await?;
            let query = Query { words, labels: targets.selector, namespace: self.scope(&session, *all_namespaces) };
            let asked = match query.parts()?.as_slice() {
                [(_, None)] => format!("the selection \"{query}\""),
                _ => query.to_string(),
            };
            let subjects = session.stop.or(Subjects::resolve(&session, &query)).await?;
            return session.stop.or(self.print_logs(&session, subjects, &asked, arguments)).await;
        };
        let mut deployment = self.open(subject, self.setting(app)).await?;
        let host = deployment.host();
        let (inventory, on_cluster) = self.stop().or(deployment.inventory()).await?;
        let members = match self.stop().or(inventory.members(Kind::Project)).await {
            Err(failure) if on_cluster.is_some() && failure.findings.iter().all(Finding::is_about_the_connection) => {
                self.reporter.note("the Docker engine cannot be reached, so no Compose service is read");
                Vec::new()
            }
            members => members?.into_iter().map(|(key, _)| key).collect(),
        };
        let choice = arguments.choice();
        let named = [services, choice.containers].concat();
        let Some((session, subjects)) = on_cluster else {
            check_services(&members, &named, choice.extent)?;
            return self.stop().or(self.print_services(&host, &members, &named, arguments)).await;
        };
        let asked = app.app.as_ref().map_or("the stack".into(), |name| format!("app {name}"));
        let of_services = self.print_services(&host, &members, &named, arguments);
        let both = async { tokio::try_join!(self.print_logs(session, subjects, &asked, arguments), of_services) };
        session.stop.or(both).await.map(drop)
    }

    /// Those of the Compose services `members` that are `named`, or with no name, all.
    async fn print_services(
        &self,
        host: &Host,
        members: &[ObjectKey],
        named: &[String],
        arguments: &Logs,
    ) -> Result<(), Failure> {
        let LogChoice { extent, since, tail, .. } = arguments.choice();
        let mut projects = BTreeMap::<_, Vec<_>>::new();
        for key in
            members.iter().filter(|key| extent != Extent::Previous && (named.is_empty() || named.contains(&key.name)))
        {
            projects.entry(&key.namespace).or_default().push(key.name.clone());
        }
        let print = async |(project, services): (&String, _)| {
            let part = LogPart { project: project.clone(), services, follow: extent == Extent::Follow, since, tail };
            let mut printer = self.output.for_logs(self.reporter, arguments);
            let line = |LogLine { container, time, text }| Line { origin: Origin::alone(container).into(), time, text };
            let print = async |lines: Vec<_>| printer.print(lines.into_iter().map(line).collect()).await;
            host.logs(&part, self.reporter, print).await
        };
        try_join_all(projects.into_iter().map(print)).await.map(drop)
    }

    async fn print_logs(
        &self,
        session: &Session,
        subjects: Subjects,
        asked: &str,
        arguments: &Logs,
    ) -> Result<(), Failure> {
        ashore_stack::register_stored_secrets(session, subjects.namespaces()).await?;
        let mut logs = ashore_observe::Logs::open(session, subjects, asked, arguments.choice()).await?;
        let mut printer = self.output.for_logs(self.reporter, arguments);
        while let Some(lines) = logs.next().await? {
            if !printer.print(lines).await? {
                break;
            }
        }
        Ok(())
    }
}

fn check_services(members: &[ObjectKey], named: &[String], extent: Extent) -> Result<(), Failure> {
    let known = || members.iter().map(|key| key.name.as_str());
    if members.is_empty() {
        Err(Failure::new(Code::NotFound, "there is no pod or Compose service to read", "deploy it first"))
    } else if extent == Extent::Previous {
        Err(Failure::usage("--previous is for Kubernetes", "leave it out: Docker's log has every run of a container"))
    } else if let Some(name) = named.iter().find(|name| !known().any(|known| known == *name)) {
        let fix = format!(
            "the services are {}, and those that --profile adds{}",
            text::list(known()),
            text::did_you_mean(name, known())
        );
        Err(Failure::new(Code::NotFound, format!("there is no service {name}"), fix))
    } else {
        Ok(())
    }
}

/// As in kubectl, a bare name is a pod, and a bare selector selects pods.
fn as_objects(Targets { words, selector, .. }: &Targets) -> Result<Vec<String>, Failure> {
    let is_a_name = |word: &String| !word.contains(['/', ',']) && !ashore_observe::is_a_common_kind(word);
    match words.as_slice() {
        [] if selector.is_empty() => Err(Failure::usage(
            "no target is given",
            "name one, such as deploy/web, or pass -l or --app; `ashore logs pods` reads the whole namespace",
        )),
        [] => Ok(vec!["pods".into()]),
        [name] if selector.is_empty() && is_a_name(name) => Ok(vec![format!("pod/{name}")]),
        _ => Ok(words.clone()),
    }
}
