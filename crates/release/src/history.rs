//! A release's own history, as a record that the engine can read.

use std::{fmt, time::Duration};

use ashore_cluster::{Request, Selection};
use ashore_engine::{Content, Entry, Kind, Lock, Part, Record, Revision};
use ashore_health::model::Json;
use ashore_helm::{CURRENT_REVISIONS, Release, Status, release_key, storage_resource};
use ashore_manifest::{SourceFile, images_in, read_documents};
use ashore_observe::Session;
use ashore_report::{
    Failure, ObjectKey,
    details::{AppReport, HelmRevision, Outcome, RevisionReport},
    provenance::Stamp,
};
use async_trait::async_trait;
use serde_json::{Value, value::RawValue};

use crate::{
    store::{self, Marks, Stored},
    target::{API_VERSION, ReleaseTarget},
};
use ashore_deploy::{AppId, Destination, has_a_record};

pub struct HelmHistory {
    session: Session,
    target: ReleaseTarget,
}

impl HelmHistory {
    /// That of the release which `--app` means, where Ashore has no record of that name.
    /// What cannot be read is left for the app's own command to report.
    pub async fn instead_of(session: &Session, app: &AppId) -> Option<Self> {
        let release = Release::stored(&release_key(&app.namespace, &app.name));
        let run = Destination::new(session.clone(), Default::default(), app.namespace.clone(), None);
        let target = ReleaseTarget::new(&run, release, true);
        let both = async { tokio::try_join!(has_a_record(session, app), async { target.store()?.numbers().await }) };
        let is_meant = matches!(session.stop.or(both).await, Ok((false, numbers)) if !numbers.is_empty());
        is_meant.then(|| Self { session: session.clone(), target })
    }

    /// Has the reporter mask the secrets of the releases in `namespace`, or in all of them, as far as they can be read.
    pub async fn register_secrets(session: &Session, namespace: &str) {
        let Ok(resource) = storage_resource() else { return };
        // Pods of a superseded revision may still run.
        let labels = format!("owner=helm,{}", store::HAS_SECRETS);
        let holders = session.cluster.list(&resource, &Selection::namespace(namespace).labelled(labels)).await;
        for stored in holders.iter().flatten().filter_map(|holder| Stored::open(holder).ok()) {
            stored.revision.register_secrets(&session.reporter);
        }
    }

    pub fn release(&self) -> &Release {
        &self.target.release
    }
}

impl fmt::Display for HelmHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in namespace {}", self.release(), self.release().namespace)
    }
}

/// The release's unit writes it, so the engine only reads it, or erases it whole.
#[async_trait(?Send)]
impl ashore_engine::Store for HelmHistory {
    async fn load(&self) -> Result<Option<Record>, Failure> {
        let (key, revisions) = (self.release().key(), self.target.store()?.all().await?);
        self.target.report(&self.session.reporter, revisions.last());
        let entry = Entry { kind: Kind::Release, api_version: API_VERSION.into(), adopted: true, ..Entry::default() };
        let record = Record {
            rollback_target: rollback_target(&revisions),
            objects: [(key.clone(), entry)].into(),
            ..record(&key, &revisions)
        };
        Ok((!revisions.is_empty()).then_some(record))
    }

    fn is_kept_by_its_unit(&self) -> bool {
        true
    }

    /// Helm has no lock, so a pending revision may always be under way.
    async fn is_locked(&self) -> bool {
        true
    }

    async fn lock(&self, _: Duration) -> Result<Option<Box<dyn Lock>>, Failure> {
        Ok(None)
    }

    async fn has_moved(&self) -> Result<bool, Failure> {
        Ok(false)
    }

    async fn stamp(&self) -> Stamp {
        Stamp { time: self.session.cluster.now(), ..Stamp::default() }
    }

    async fn save(&self, _: &Record) -> Result<(), Failure> {
        Ok(())
    }

    async fn write(&self, _: &[Box<RawValue>]) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }

    async fn read(&self, _: &[String]) -> Result<Vec<Value>, Failure> {
        Ok(Vec::new())
    }

    async fn sweep(&self, _: &Record) {}

    async fn erase(&self) -> Result<(), Failure> {
        let store = self.target.store()?;
        let recent = store.recent().await?;
        Failure::unless_empty(self.target.pending(&recent).into_iter().collect())?;
        store.delete(&recent.numbers).await
    }
}

fn record(key: &ObjectKey, revisions: &[Stored]) -> Record {
    let failed = revisions.last().filter(|last| last.status() == Status::Failed);
    let failed = failed.map(|last| (last.digest(), last.number()));
    let revision = |stored: &Stored| {
        let (info, number) = (&stored.revision.info, stored.number());
        let outcome = match info.status {
            status if status.is_good() && stored.is_unverified() => Outcome::Unverified,
            status if status.is_good() => Outcome::Healthy,
            status if status.is_pending() => Outcome::Pending,
            status if status.is_installed() => Outcome::Failed,
            _ => Outcome::Uninstalled,
        };
        // To Helm, each revision is one to go back to, however like the current it is. But not if that has failed.
        let content = stored.content();
        let alike = failed.as_ref().filter(|(digest, _)| *digest == content.digest).map_or(number, |(_, last)| *last);
        let content = Some(Content { digest: format!("{}/{alike}", content.digest), ..content });
        let Marks { stamp, artifacts, findings, restarts, serving, .. } = stored.marks.clone().unwrap_or_default();
        let (by, commit, inputs) = match stamp {
            Some(Stamp { by, commit, inputs, .. }) => (Some(by), commit, Some(inputs)),
            None => Default::default(),
        };
        Revision {
            revision: number,
            outcome,
            time: info.last_deployed.parse().ok(),
            by,
            commit,
            inputs,
            confirmed: None,
            findings,
            rollback_to: restored_by(stored),
            restarts,
            error: None,
            serving,
            has_unlisted_secrets: false,
            var_files: Vec::new(),
            var_names: Vec::new(),
            rollout: None,
            bake: None,
            baked_at: None,
            bake_error: None,
            units: vec![Part {
                step: String::new(),
                kind: Kind::Release,
                key: Some(key.clone()),
                outcome,
                revision: number,
                content,
                secrets: Vec::new(),
                order: None,
                artifacts,
            }],
            helm: Some(HelmRevision {
                status: info.status.to_string(),
                chart: stored.revision.chart(),
                description: info.description.clone(),
            }),
        }
    };
    Record { revisions: revisions.iter().map(revision).collect(), ..Record::default() }
}

/// By Ashore's own note, or else by Helm's words.
fn restored_by(stored: &Stored) -> Option<u64> {
    let by_helms_words = || stored.revision.info.description.strip_prefix("Rollback to ")?.parse().ok();
    stored.marks.as_ref().and_then(|marks| marks.rollback_to).or_else(by_helms_words)
}

/// The revision that the last one was to restore, if it is a rollback that did not get there.
fn rollback_target(revisions: &[Stored]) -> Option<u64> {
    let last = revisions
        .last()
        .filter(|last| !last.status().is_good() || (last.marks.is_some() && !last.unpruned.is_empty()))?;
    let by_helms_words = || {
        let is_a_rollback = last.revision.info.description.starts_with("Rollback");
        revisions
            .iter()
            .rfind(|earlier| is_a_rollback && earlier.status().is_good() && earlier.digest() == last.digest())
    };
    restored_by(last).or_else(|| by_helms_words().map(Stored::number))
}

/// The last revision of each release in a namespace, or in all of them.
pub async fn summaries(session: &Session, namespace: &str) -> Result<Vec<AppReport>, Failure> {
    let selection = Selection::namespace(namespace).labelled(CURRENT_REVISIONS);
    let holders = session
        .cluster
        .list(&storage_resource()?, &selection)
        .await
        .map_err(|error| error.failure("list Helm releases"))?;
    let summary = |holder: &Value| {
        let (namespace, name) = (holder["metadata"]["namespace"].text(), holder["metadata"]["labels"]["name"].text());
        let last = record(&release_key(namespace, name), &[Stored::open(holder).ok()?]).describe(true).pop();
        Some(AppReport {
            name: name.into(),
            namespace: namespace.into(),
            objects: None,
            expires: None,
            last: last.map(RevisionReport::in_brief),
        })
    };
    let mut all: Vec<_> = holders.iter().filter_map(summary).collect();
    let place = |summary: &AppReport| (summary.namespace.clone(), summary.name.clone());
    all.sort_by_key(|summary| (place(summary), std::cmp::Reverse(summary.last.as_ref().map(|last| last.revision))));
    all.dedup_by_key(|summary| place(summary));
    Ok(all)
}

/// The images of every revision of every release in a namespace, or in all of them.
pub async fn images(session: &Session, namespace: &str) -> Result<Vec<String>, Failure> {
    let (resource, selection) = (storage_resource()?, Selection::namespace(namespace).labelled("owner=helm"));
    let (mut images, mut damaged) = (Vec::new(), Vec::new());
    let read = |holder: &Value| {
        let documents = read_documents(
            &SourceFile::new(holder.name(), Stored::open(holder)?.revision.documents()),
            &mut Vec::new(),
        );
        documents.into_iter().map(|document| Ok(images_in(&document?.value))).collect::<Result<Vec<_>, Failure>>()
    };
    let take = |page: Vec<Value>| {
        for mut holder in page {
            resource.stamp(&mut holder);
            match read(&holder) {
                Ok(found) => images.extend(found.concat()),
                Err(failure) => damaged.push(failure),
            }
        }
    };
    let listed = session.cluster.each_page(Request::list(&resource, &selection), take).await;
    listed.map_err(|error| error.failure("list Helm releases"))?;
    damaged.pop().map_or(Ok(images), Err)
}
