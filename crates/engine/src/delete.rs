//! `delete`: the run of an empty graph.

use ashore_report::{Code, Failure, Stage};

use crate::{
    context::Purpose,
    driver::{Manner, Named, Survey},
    engine::Engine,
    fate::{self, Removal},
};

impl Engine {
    /// Deletes all that the record has, and `beside` it, what a source says that the app has too.
    pub async fn delete_app(&self, beside: Vec<Named>) -> Result<(), Failure> {
        self.delete(beside, true).await
    }

    /// In words, what [`Self::delete_app`] would delete, if anything. It writes nothing, and fails where that would refuse.
    pub async fn would_delete(&self, beside: Vec<Named>) -> Result<Option<String>, Failure> {
        self.stop.or(self.ledger.read()).await?;
        Ok(fate::describe(&self.doomed(beside, true).await?))
    }

    /// Deletes what a source names, and leaves the rest of the app.
    pub async fn delete_named(&self, named: Vec<Named>) -> Result<(), Failure> {
        self.delete(named, false).await
    }

    async fn delete(&self, named: Vec<Named>, is_whole: bool) -> Result<(), Failure> {
        let result = self.delete_under_lock(named, is_whole).await;
        self.ledger.unlock().await;
        result
    }

    async fn doomed(&self, mut items: Vec<Named>, is_whole: bool) -> Result<Vec<Removal>, Failure> {
        let context = self.context(Purpose::Deploy, false);
        if is_whole {
            let recorded = self.recorded_items();
            items.retain(|item| !recorded.iter().any(|known| known.key == item.key));
            items.extend(recorded);
        }
        let staying = self.rest_of_record(&items);
        let survey = Survey { items, is_by_record: is_whole, manner: Manner::Deleting, staying: &staying };
        let mut removals = self.survey(&context, survey).await?;
        fate::insist(&removals, context.guard)?;
        Removal::decide(&mut removals, context.guard);
        Ok(removals)
    }

    async fn delete_under_lock(&self, items: Vec<Named>, is_whole: bool) -> Result<(), Failure> {
        let (context, ledger) = (self.context(Purpose::Deploy, false), &self.ledger);
        self.stop.or(ledger.read()).await?;
        match ledger.store() {
            Some(_) if ledger.exists() => match ledger.lock().await {
                // An earlier delete got as far as the app's home, which takes the record and admits no lock.
                Err(failure) if failure.findings.iter().all(|found| found.code == Code::StuckTerminating) => {
                    ledger.abandon()
                }
                locked => locked?,
            },
            Some(store) if is_whole && items.is_empty() => self.reporter.note(format!("there is no {store}")),
            _ => {}
        }
        let removals = self.doomed(items, is_whole).await?;
        if let Some(what) = fate::describe(&removals).filter(|_| !self.options.yes) {
            self.options.confirm(&self.stop, &format!("delete {what}"), "--yes").await?;
        }

        self.reporter.stage(Stage::Deleting);
        // The record and the lock live in the app's home, so that goes last.
        let home = ledger.own_store().and_then(|store| store.home()).map(|(_, home)| home);
        let (last, rest): (Vec<_>, Vec<_>) =
            removals.into_iter().partition(|removal| removal.goes() && Some(&removal.key) == home.as_ref());
        let removed = self.remove(&context, &rest, Manner::Deleting).await.and_then(Failure::unless_empty);
        let recorded = self.record_deletion(is_whole && removed.is_ok()).await;
        removed.and(recorded)?;
        ledger.unlock().await;
        Failure::unless_empty(self.remove(&context, &last, Manner::Last).await?)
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
            (record.revisions, record.aim, record.owed) = Default::default();
        }
        if ledger.is_saved() { Ok(()) } else { ledger.save().await }
    }
}
