//! The tasks that act on a cluster.

use ashore_deploy::{Options, Series, set_labels};
use ashore_health::{Policy, model::Json};
use ashore_manifest::set_images;
use ashore_observe::{Query, Session};
use ashore_report::{Code, Failure, Finding, ObjectKey, Severity};
use serde_json::Value;

use crate::{
    Mode, Stack,
    file::{State, Step},
    outcome::Ending,
    work::{Awaited, Work},
};

pub(crate) struct OnCluster<'a> {
    pub stack: &'a Stack,
    pub session: &'a Session,
    pub options: &'a Options,
    pub mode: Mode,
    pub series: Series<'a>,
    /// Whether an earlier step has changed anything, or would.
    pub has_written: bool,
    /// For the `--image` choices that no step has matched so far. `None` before the first.
    pub unmatched_images: Option<Vec<Finding>>,
}

pub(crate) fn check_context(work: &Work, session: &Session) -> Result<(), Failure> {
    match work {
        Work::Releases(_, Some(pinned)) if pinned != session.cluster.context() => Err(Failure::usage(
            format!(
                "a helmfile of the stack is for context {pinned}, and the stack runs in {}",
                session.cluster.context()
            ),
            "choose that context, or take kubeContext out of the helmfile",
        )),
        _ => Ok(()),
    }
}

impl OnCluster<'_> {
    pub async fn act(&mut self, name: &str, step: &Step, work: Work) -> Result<Ending, Failure> {
        check_context(&work, self.session)?;
        let mut is_known = true;
        match (work, step.state) {
            (Work::Nothing | Work::Compose(_), _) | (_, State::Fetched) => {}
            (Work::Manifests(manifests), _) if manifests.objects.is_empty() => {
                return Err(Failure::new(
                    Code::UnreadableSource,
                    format!("step {name} has no objects"),
                    "check its source; to leave it out, use when",
                ));
            }
            (Work::Manifests(mut manifests), State::Present) => {
                self.session.reporter.found(manifests.warnings);
                let unmatched = set_images(&mut manifests.objects, &self.stack.images);
                let so_far = self.unmatched_images.get_or_insert_with(|| unmatched.clone());
                so_far.retain(|earlier| unmatched.iter().any(|finding| finding.cause == earlier.cause));
                is_known = self.series.apply(name, step.namespace.as_deref(), manifests.objects).await?;
            }
            (Work::Manifests(manifests), State::Absent) => {
                self.series.remove_manifests(step.namespace.as_deref(), manifests.objects).await?
            }
            (Work::Probe(_), _) if self.mode == Mode::Plan => {
                self.session.reporter.note(format!("step {name} is deferred: a plan makes no pod"));
                return Ok(Ending::Deferred);
            }
            (Work::Probe(probe), _) => {
                let namespace =
                    self.placed(&Query { namespace: self.stack.namespace_of(step), ..Query::default() }).namespace;
                probe.run(self.session, &namespace, &self.options.policy).await?;
            }
            (Work::Releases(mut releases, _), state) => {
                (state == State::Absent).then(|| releases.reverse());
                for release in &releases {
                    is_known &= self.series.release(release, state == State::Present).await?;
                }
            }
            (Work::Resource(query), State::Absent) => {
                let objects = self.fetch(&query).await?;
                self.series
                    .remove(
                        objects
                            .iter()
                            .filter_map(|object| Some((ObjectKey::of(object)?, object["apiVersion"].text().into())))
                            .collect(),
                    )
                    .await?;
            }
            (Work::Resource(query), State::Present) => is_known = self.tend(step, query).await?,
        }
        if !is_known {
            self.session
                .reporter
                .note(format!("step {name} is deferred: it needs something that an earlier step makes"));
        }
        Ok(if is_known { Ending::Done } else { Ending::Deferred })
    }

    /// Labels a resource, or with no labels, proves it healthy. False where a plan cannot find it yet.
    async fn tend(&mut self, step: &Step, query: Query) -> Result<bool, Failure> {
        if self.mode == Mode::Plan && self.has_written && self.fetch(&query).await?.is_empty() {
            return Ok(false);
        }
        let Some(labels) = &step.labels else {
            return self.wait(Awaited { query, condition: None, timeout: None }).await.map(|()| true);
        };
        let labels = labels.iter().map(|(name, value)| (name, value.as_ref().map(ToString::to_string))).collect();
        self.series.lock().await?;
        set_labels(self.session, &self.placed(&query), &labels, self.mode == Mode::Plan).await.map(|()| true)
    }

    pub async fn wait(&self, Awaited { query, condition, timeout }: Awaited) -> Result<(), Failure> {
        let (session, query) = (self.session, self.placed(&query));
        let policy = Policy { timeout: timeout.unwrap_or(self.options.policy.timeout), ..self.options.policy.clone() };
        match condition {
            _ if self.mode == Mode::Plan || !self.options.wait => Ok(()),
            Some(condition) => {
                session.stop.or(ashore_observe::wait_for(session, &query, &[condition], policy.timeout)).await
            }
            None => session.stop.or(ashore_observe::wait_until_healthy(session, &query, &policy)).await,
        }
    }

    fn placed(&self, query: &Query) -> Query {
        let own = Some(query.namespace.as_str()).filter(|own| !own.is_empty());
        Query { namespace: own.unwrap_or(self.session.cluster.default_namespace()).into(), ..query.clone() }
    }

    /// A kind that the cluster does not have has no objects.
    pub async fn fetch(&self, query: &Query) -> Result<Vec<Value>, Failure> {
        let mut objects = Vec::new();
        for (kind, name) in query.parts()? {
            let words = [kind].into_iter().chain(name).map(str::to_owned).collect();
            objects.extend(self.fetch_part(&Query { words, ..query.clone() }).await?);
        }
        Ok(objects)
    }

    async fn fetch_part(&self, query: &Query) -> Result<Vec<Value>, Failure> {
        match self.session.stop.or(ashore_observe::fetch(self.session, &self.placed(query))).await {
            Err(failure) if failure.findings.iter().all(|finding| finding.code == Code::UnknownKind) => {
                self.session
                    .reporter
                    .found(failure.findings.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
                Ok(Vec::new())
            }
            fetched => fetched,
        }
    }
}

impl Stack {
    /// The objects that a task's result holds.
    pub(crate) fn queries(&self, work: &Work, step: &Step) -> Vec<Query> {
        let of = |ObjectKey { kind, namespace, name }: &ObjectKey| Query {
            words: vec![format!("{}.{}/{name}", kind.kind, kind.group)],
            labels: String::new(),
            namespace: if namespace.is_empty() { self.namespace_of(step) } else { namespace.clone() },
        };
        match work {
            Work::Manifests(manifests) => manifests.objects.iter().map(|object| of(&object.key)).collect(),
            Work::Resource(query) => vec![query.clone()],
            _ => Vec::new(),
        }
    }
}
