//! A repository of Argo CD or Flux as a graph: one unit for a plan as its controllers, or a step for each app to deploy it.

use std::collections::HashSet;

use ashore_deploy::gitops::preview::Pruning;
use ashore_engine::{Graph, Needs, Shape, Work};
use ashore_gitops::{App, Repository, Request, in_order, preview, storage_conflict};
use ashore_health::gitops::{AppKind, is_for_a_controller};
use ashore_manifest::Manifest;
use ashore_observe::Session;
use ashore_report::{Code, Failure, Finding, Severity};

use crate::{Deployment, Setting, Source, Subject, deployment::Place};

impl Deployment {
    /// Returns the warnings for the apps of other clusters too.
    async fn of_a_repository(
        request: &Request,
        setting: Setting,
        session: Session,
    ) -> Result<(Self, Repository, Vec<Finding>), Failure> {
        let mut repository = session.stop.or(request.expand(Some(&session.cluster), &setting.reporter)).await?;
        let elsewhere = repository
            .choose_cluster(request.destination.as_deref(), session.cluster.server().trim_end_matches('/'))?;
        let place = Place::on_cluster(session, setting.namespace.as_deref()).with_record(&setting);
        Ok((Self::at(place, Subject::App, setting, false).await?, repository, elsewhere))
    }

    /// Reports what the controllers would do with the repository.
    pub async fn plan_repository(request: &Request, mut setting: Setting, session: Session) -> Result<(), Failure> {
        // They take every field that they write, and restart nothing.
        (setting.cluster.force_conflicts, setting.app) = (true, None);
        let (deployment, repository, elsewhere) = Self::of_a_repository(request, setting, session.clone()).await?;
        session.reporter.found(elsewhere);
        let errors = repository.report_findings(&deployment.setting.cluster.policy.tolerate, &session.reporter);
        let (synced, dropped) = session.stop.or(preview(&repository, &session)).await?;
        let objects = &deployment.drivers.cluster()?.objects;
        let pruning = Pruning { destination: objects.destination.clone(), dropped };
        let works = vec![Work::Check(Box::new(pruning)), Work::Deploy(objects.synced(synced))];
        match deployment.engine.plan(Graph::in_order(Shape::Lone, vec![(String::new(), works)])).await {
            Ok(_) => Failure::unless_empty(errors).map_err(Failure::into_bad_input),
            Err(mut failure) => {
                for finding in failure.findings.iter_mut().filter(|finding| finding.code == Code::MissingNamespace) {
                    finding.fix = "add the Namespace to the repository, or have the controller create it".into();
                }
                Err(Failure { findings: [errors, failure.findings].concat(), ..failure })
            }
        }
    }

    /// Deploys all that the controllers would, and none of their own objects.
    pub async fn apply_repository(request: &Request, mut setting: Setting, session: Session) -> Result<(), Failure> {
        let tolerated = setting.cluster.policy.tolerate.contains(&Code::NotExpanded);
        setting.cluster.argocd = true;
        // What cannot be expanded would look as if it had left the repository.
        if tolerated {
            setting.engine.pruning = ashore_engine::Pruning::Off;
        }
        let (deployment, repository, elsewhere) = Self::of_a_repository(request, setting, session.clone()).await?;
        let is_a_gap = |finding: &Finding| finding.is_error() || (finding.code == Code::NotExpanded && !tolerated);
        let (gaps, warnings): (Vec<_>, Vec<_>) = repository
            .findings()
            .into_iter()
            .chain(repository.chosen().filter_map(storage_conflict))
            .partition(is_a_gap);
        session.reporter.found(warnings);
        let with_a_way_on = |finding: Finding| match finding.code {
            Code::NotExpanded => {
                Finding { fix: format!("{}; to deploy the rest, pass --tolerate not-expanded", finding.fix), ..finding }
            }
            _ => finding,
        };
        let refusals = elsewhere.into_iter().chain(gaps.into_iter().map(with_a_way_on));
        Failure::unless_empty(refusals.map(|own| own.with_severity(Severity::Error)).collect())
            .map_err(Failure::into_bad_input)?;
        deployment.engine.apply(deployment.graph_of(&repository, &session)?).await
    }

    fn graph_of(&self, repository: &Repository, session: &Session) -> Result<Graph<'static>, Failure> {
        let objects = repository.objects(&session.reporter);
        let mut declared: HashSet<_> = objects.iter().map(|(_, object)| object.key.clone()).collect();
        let is_used = |namespace: &Manifest| {
            objects
                .iter()
                .any(|(_, object)| object.key.namespace == namespace.key.name && !is_for_a_controller(&object.key))
        };
        let (order, mut steps) = (in_order(&repository.apps), Vec::new());
        for app in order.iter().map(|(index, _)| &repository.apps[*index]) {
            let namespace = app.new_namespace().filter(|own| {
                app.is_chosen && (app.parent.is_some() || is_used(own)) && declared.insert(own.key.clone())
            });
            let own =
                objects.iter().filter(|(owner, _)| std::ptr::eq(*owner, app)).map(|(_, object)| (*object).clone());
            steps.push((app.title.clone(), self.works_of(app, namespace, own)?));
        }
        let mut graph = Graph::in_order(Shape::Steps("app"), steps);
        let mut positions = vec![0; order.len()];
        order.iter().zip(0..).for_each(|((index, _), position)| positions[*index] = position);
        for (node, (_, needs)) in graph.nodes.iter_mut().zip(&order) {
            node.needs = Needs::Only(needs.iter().map(|index| positions[*index]).collect());
        }
        if repository.chosen().count() < repository.apps.len() {
            graph.only = Some(repository.chosen().map(|app| app.title.clone()).collect());
        }
        Ok(graph)
    }

    /// A HelmRelease becomes a release of Helm's, which Flux can later take up.
    fn works_of(
        &self,
        app: &App,
        namespace: Option<Manifest>,
        own: impl Iterator<Item = Manifest>,
    ) -> Result<Vec<Work<'static>>, Failure> {
        let is_a_release = app.kind == AppKind::HelmRelease;
        let own =
            own.filter(|object| !is_a_release && !is_for_a_controller(&object.key) && !object.is_still_encrypted());
        // Neither controller ever deletes a namespace that it has made for an app.
        let namespace = namespace.map(|mut own| {
            own.body["metadata"]["annotations"]["ashore.dev/keep"] = "true".into();
            own
        });
        let objects: Vec<_> = namespace.into_iter().chain(own).collect();
        let mut works = Vec::new();
        if !objects.is_empty() {
            works.push(Work::Deploy(self.drivers.cluster()?.objects.unit(objects, None)));
        }
        for release in
            app.content.iter().flat_map(|content| &content.releases).filter(|_| is_a_release && app.is_chosen)
        {
            works.extend(Source::Chart(release.clone()).works(&self.drivers, None)?);
        }
        Ok(works)
    }
}
