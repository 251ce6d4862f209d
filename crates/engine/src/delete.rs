//! `delete`: the run of an empty graph.

use ashore_report::{Code, Event, Failure, ObjectKey, Severity, Stage};
use jiff::Timestamp;

use crate::{
    context::Purpose,
    driver::{Candidates, DeleteReason},
    engine::Engine,
    guard::DataGuard,
    options::PreviewScope,
    record::Named,
    removal::{self, Fate, Removal},
};

#[derive(Clone, Copy, Default)]
pub struct Deletion {
    /// It only shows what would go.
    pub is_preview: bool,
    /// Only the record goes, and all that it lists stays.
    pub forgets: bool,
    /// The app goes only if it is a preview that has expired by this time.
    pub if_expired_by: Option<Timestamp>,
}

impl Engine {
    /// Deletes all that the record has, and `beside` it, what a source says that the app has too.
    pub async fn delete_app(&self, beside: Vec<Named>, deletion: Deletion) -> Result<(), Failure> {
        self.delete(beside, true, deletion).await
    }

    /// All that the record lists, if it is that of a preview.
    pub async fn items_of_a_preview(&self) -> Result<Option<Vec<Named>>, Failure> {
        self.stop.or(self.ledger.read()).await?;
        Ok(self.ledger.record().preview_expires.map(|_| self.recorded_items()))
    }

    pub fn has_recorded(&self, key: &ObjectKey) -> bool {
        self.ledger.record().objects.contains_key(key)
    }

    pub fn may_delete_data(&self) -> bool {
        self.options.guard == DataGuard::Open
    }

    /// Lets a delete take the data of a preview, and all that is in the `namespace` that was made for it.
    pub fn allow_deleting_preview(&mut self, namespace: Option<String>) {
        let spares_shared = std::mem::replace(&mut self.options.guard, DataGuard::Open) == DataGuard::Closed;
        self.options.preview_scope = Some(PreviewScope { namespace, spares_shared });
    }

    /// In words, what [`Self::delete_app`] would delete, if anything. It writes nothing, and fails where that would refuse.
    pub async fn would_delete(&self, beside: Vec<Named>, deletion: Deletion) -> Result<Option<String>, Failure> {
        self.stop.or(self.ledger.read()).await?;
        if deletion.forgets {
            return Ok(self.ledger.exists().then(|| "the app's record, and leave all that it lists".into()));
        }
        Ok(removal::describe(&self.removals_of_a_delete(beside, true).await?))
    }

    /// Deletes what a source names, and leaves the rest of the app.
    pub async fn delete_named(&self, named: Vec<Named>, deletion: Deletion) -> Result<(), Failure> {
        self.delete(named, false, deletion).await
    }

    async fn delete(&self, named: Vec<Named>, is_whole: bool, deletion: Deletion) -> Result<(), Failure> {
        let result = match deletion {
            Deletion { forgets: true, is_preview, .. } => self.forget(is_preview).await,
            Deletion { is_preview: true, .. } => self.show_deletion(named, is_whole).await,
            _ => self.delete_under_lock(named, is_whole, deletion.if_expired_by).await,
        };
        self.unlock().await;
        result
    }

    async fn removals_of_a_delete(&self, mut items: Vec<Named>, is_whole: bool) -> Result<Vec<Removal>, Failure> {
        if is_whole {
            let recorded = self.recorded_items();
            items.retain(|item| !recorded.iter().any(|known| known.key == item.key));
            items.extend(recorded);
        }
        let staying = self.rest_of_record(&items);
        let candidates =
            Candidates { items, unit: None, is_by_record: is_whole, reason: DeleteReason::Deleting, staying: &staying };
        self.removals_asked_for(&self.context(Purpose::Deploy, false), candidates).await
    }

    fn note_absence(&self, items: &[Named], is_whole: bool) {
        if let Some(store) = self.ledger.store().filter(|_| is_whole && items.is_empty() && !self.ledger.exists()) {
            self.reporter.note(format!("there is no {store}"));
        }
    }

    async fn show_deletion(&self, items: Vec<Named>, is_whole: bool) -> Result<(), Failure> {
        self.stop.or(self.ledger.read()).await?;
        self.note_absence(&items, is_whole);
        let removals = self.removals_of_a_delete(items, is_whole).await?;
        let context = self.context(Purpose::Deploy, true);
        let obstacles = self.stop.or(self.remove(&context, &removals, DeleteReason::Deleting)).await?;
        self.reporter.found(obstacles.into_iter().map(|finding| finding.with_severity(Severity::Warning)));
        Ok(())
    }

    async fn forget(&self, is_preview: bool) -> Result<(), Failure> {
        let Some(store) = self.ledger.store() else {
            let fix = "name the app or the release with --app, and leave out the source";
            return Err(Failure::usage("--forget drops a record, and this source has none of its own", fix));
        };
        self.stop.or(self.ledger.read()).await?;
        if !self.ledger.exists() {
            self.reporter.note(format!("there is no {store}"));
            return Ok(());
        }
        if !is_preview {
            self.ledger.lock().await?;
            if !self.options.yes {
                let what = format!("delete the record and the history of {store}, and leave all that it has deployed");
                self.options.confirm(&self.stop, &what, "--yes").await?;
            }
            self.stop.check().and(self.ledger.check_lock())?;
            store.erase().await?;
        }
        for Named { key, entry } in self.recorded_items() {
            let left =
                Removal::new(entry.kind, &key, &entry.api_version, Fate::Disown("only the record is deleted".into()));
            self.reporter.emit(Event::Acted(left.report()));
        }
        self.reporter.set_changed(true);
        self.reporter
            .note(format!("the record of {store} {}", if is_preview { "would be deleted" } else { "is deleted" }));
        Ok(())
    }

    async fn delete_under_lock(
        &self,
        items: Vec<Named>,
        is_whole: bool,
        if_expired_by: Option<Timestamp>,
    ) -> Result<(), Failure> {
        let (context, ledger) = (self.context(Purpose::Deploy, false), &self.ledger);
        self.stop.or(ledger.read()).await?;
        self.note_absence(&items, is_whole);
        if ledger.exists() {
            let epoch = ledger.epoch();
            match ledger.lock().await {
                // An earlier delete got as far as the app's home, which takes the record and admits no lock.
                Err(failure) if failure.findings.iter().all(|found| found.code == Code::StuckTerminating) => {
                    ledger.abandon()
                }
                locked => locked?,
            }
            let expires = ledger.record().preview_expires;
            if if_expired_by.is_some_and(|now| expires.is_none_or(|expires| expires > now)) {
                self.reporter.note("it has just been deployed again, and stays");
                return Ok(());
            }
            if self.options.preview_scope.is_some() && ledger.epoch() != epoch {
                let cause = "another run has deployed the preview while this one waited, so nothing was deleted";
                return Err(Failure::new(Code::Superseded, cause, "run it again"));
            }
        }
        let removals = self.removals_of_a_delete(items, is_whole).await?;
        if let Some(what) = removal::describe(&removals).filter(|_| !self.options.yes) {
            self.options.confirm(&self.stop, &format!("delete {what}"), "--yes").await?;
        }

        self.reporter.stage(Stage::Deleting);
        self.write_removals_ahead(&removals).await?;
        // The record and the lock live in the app's home, so that goes last.
        let home = ledger.own_store().and_then(|store| store.home()).map(|(_, home)| home);
        let (last, rest): (Vec<_>, Vec<_>) =
            removals.into_iter().partition(|removal| removal.goes() && Some(&removal.key) == home.as_ref());
        let removed = self.remove(&context, &rest, DeleteReason::Deleting).await.and_then(Failure::unless_empty);
        let recorded = self.record_deletion(is_whole && removed.is_ok()).await;
        removed.and(recorded)?;
        self.unlock().await;
        Failure::unless_empty(self.remove(&context, &last, DeleteReason::Last).await?)
    }

    /// What was kept for its data stays in the record, so that `--delete-data` can still find it. The history goes with the app.
    async fn record_deletion(&self, is_whole: bool) -> Result<(), Failure> {
        let ledger = &self.ledger;
        let Some(store) = ledger.own_store().filter(|_| ledger.exists()) else { return Ok(()) };
        ledger.check_lock()?;
        if ledger.record().objects.is_empty() {
            self.reporter.note(format!("the record of {store} is deleted"));
            return store.erase().await;
        }
        if is_whole {
            let mut record = ledger.record_mut();
            record.revisions.clear();
            record.pending_restarts.clear();
            record.rollback_target = None;
        }
        if ledger.is_saved() { Ok(()) } else { ledger.save().await }
    }
}
