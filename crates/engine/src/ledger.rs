//! An app's record while a run works on it, and the lock that guards it.

use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use ashore_report::{
    Code, Event, Failure, Reporter, Unknown,
    details::{Bake, Outcome},
    provenance::{Inputs, Stamp},
};
use ashore_system::Stop;
use jiff::Timestamp;
use serde_json::{Value, value::RawValue};
use tokio::sync::Mutex;

use crate::{
    options::Options,
    record::{Amendment, Content, Record, Revision, environment::ExpectedEnvironment},
    store::{Lock, Store},
};

enum Locking {
    NotYet,
    Held(Box<dyn Lock>),
    /// There is none to be had, and the record's own version guards it.
    Waived,
}

/// With no store, the record lasts as long as the run.
pub(crate) struct Ledger {
    store: Option<Box<dyn Store>>,
    reporter: Reporter,
    stop: Stop,
    patience: Duration,
    /// The record as it is to be.
    record: RefCell<Record>,
    /// As it was last loaded or saved whole. `None` if there is none.
    stored: RefCell<Option<Record>>,
    /// What has been entered since the store last heard.
    unsaved: RefCell<Amendment>,
    locking: RefCell<Locking>,
    environment: RefCell<Option<ExpectedEnvironment>>,
    is_loaded: Cell<bool>,
    /// Whether the last revision is this run's.
    is_open: Cell<bool>,
    /// Whether the store knows of that revision.
    is_announced: Cell<bool>,
    /// Grows whenever what was read before may be out of date.
    epoch: Cell<u32>,
    lists: RefCell<HashMap<Vec<String>, Rc<Vec<Value>>>>,
    /// Units that run side by side take turns at the store.
    turn: Mutex<()>,
}

impl Ledger {
    pub fn new(store: Option<Box<dyn Store>>, reporter: &Reporter, stop: &Stop, patience: Duration) -> Self {
        Self {
            store,
            reporter: reporter.clone(),
            stop: stop.clone(),
            patience,
            record: RefCell::default(),
            stored: RefCell::default(),
            unsaved: RefCell::default(),
            locking: RefCell::new(Locking::NotYet),
            environment: RefCell::default(),
            is_loaded: Cell::new(false),
            is_open: Cell::new(false),
            is_announced: Cell::new(false),
            epoch: Cell::new(0),
            lists: RefCell::default(),
            turn: Mutex::new(()),
        }
    }

    pub fn store(&self) -> Option<&dyn Store> {
        self.store.as_deref()
    }

    /// The store, if it is the engine's to write.
    pub fn own_store(&self) -> Option<&dyn Store> {
        self.store().filter(|store| !store.is_kept_by_its_unit())
    }

    pub fn record(&self) -> Ref<'_, Record> {
        self.record.borrow()
    }

    pub fn record_mut(&self) -> RefMut<'_, Record> {
        self.record.borrow_mut()
    }

    pub fn exists(&self) -> bool {
        self.stored.borrow().is_some()
    }

    pub fn is_open(&self) -> bool {
        self.is_open.get()
    }

    pub fn is_locked(&self) -> bool {
        !matches!(*self.locking.borrow(), Locking::NotYet)
    }

    pub fn epoch(&self) -> u32 {
        self.epoch.get()
    }

    /// The number of this run's revision, open or not.
    pub fn number(&self) -> u64 {
        self.record().next_number() - u64::from(self.is_open())
    }

    async fn load(&self) -> Result<(), Failure> {
        let stored = if let Some(store) = self.store() { store.load().await? } else { None };
        if let Some((record, last)) = stored.as_ref().and_then(|record| Some((record, record.revisions.last()?))) {
            if self.own_store().is_some() {
                self.reporter.register_stored_secrets(record.secrets());
            }
            if last.has_unlisted_secrets {
                self.reporter.mask_unknown(Unknown::InRemovals);
            }
        }
        self.record.replace(stored.clone().unwrap_or_default());
        self.stored.replace(stored);
        self.check_environment()?;
        self.is_loaded.set(true);
        Ok(())
    }

    /// From now on a record of another environment is refused, each time that it is read.
    pub fn expect_environment(&self, expected: ExpectedEnvironment) -> Result<(), Failure> {
        self.environment.replace(Some(expected));
        self.check_environment()
    }

    /// That of the run, or for a command that names only the app, that of its record.
    pub fn environment(&self) -> Option<ExpectedEnvironment> {
        let of_the_record = || {
            let own = self.record().environment.clone()?;
            Some(ExpectedEnvironment { own, targets: Vec::new(), overrules_record: false, lifetime: None })
        };
        self.environment.borrow().clone().or_else(of_the_record)
    }

    fn check_environment(&self) -> Result<(), Failure> {
        let (Some(expected), Some(store)) = (&*self.environment.borrow(), self.own_store()) else { return Ok(()) };
        expected.check(self.record().environment.as_ref(), store)?;
        if self.exists() {
            expected.check_may_be_a_preview(self.record().preview_expires.is_some(), store)?;
        }
        self.record_mut().environment = Some(expected.own.clone());
        Ok(())
    }

    /// That of this run, for the record. `None` if the engine keeps none.
    pub async fn stamp(&self, options: &Options) -> Option<Stamp> {
        Some(options.complete(self.own_store()?.stamp().await, &self.reporter))
    }

    /// Gives a preview its whole lifetime again. A command that names only the app leaves it as it is.
    pub fn renew_preview(&self, now: Timestamp) {
        if let Some(ExpectedEnvironment { lifetime, .. }) = &*self.environment.borrow() {
            let expires = lifetime.map(|lifetime| now.checked_add(lifetime).unwrap_or(Timestamp::MAX));
            self.record_mut().preview_expires = expires;
        }
    }

    /// Loads the record, once, for a command that does not write.
    pub async fn read(&self) -> Result<(), Failure> {
        let _turn = self.turn.lock().await;
        if self.is_loaded.get() { Ok(()) } else { self.load().await }
    }

    /// The same, for a command that is about nothing without it.
    pub async fn read_existing(&self) -> Result<&dyn Store, Failure> {
        let store =
            self.store().ok_or_else(|| Failure::usage("no app is given", "pass --app; `ashore apps` lists them"))?;
        self.read().await?;
        if self.exists() { Ok(store) } else { Err(store.absence().await) }
    }

    /// The same for a plan, which an account that may not read the record can still have.
    pub async fn read_if_allowed(&self) -> Result<(), Failure> {
        match self.read().await {
            Err(failure) if failure.findings.iter().all(|found| found.code == Code::Forbidden) => {
                self.reporter
                    .note("the record could not be read, so deletions are not shown: forbidden (needs get secrets)");
                self.is_loaded.set(true);
                Ok(())
            }
            read => read,
        }
    }

    /// The same for a deploy, which has nothing to go by while another is under way.
    pub async fn read_at_rest(&self) -> Result<(), Failure> {
        let Some(store) = self.own_store().filter(|_| !self.is_loaded.get()) else { return self.read().await };
        let (read, is_busy) = tokio::join!(self.read(), store.is_locked());
        read?;
        if is_busy {
            self.lock().await?;
            self.epoch.set(self.epoch() + 1);
        }
        Ok(())
    }

    /// Takes the lock, and reads the record again if someone has written it since.
    pub async fn lock(&self) -> Result<(), Failure> {
        let _turn = self.turn.lock().await;
        let Some(store) = self.own_store().filter(|_| !self.is_locked()) else { return Ok(()) };
        let take = async {
            self.locking.replace(store.lock(self.patience).await?.map_or(Locking::Waived, Locking::Held));
            if !self.is_loaded.get() {
                self.load().await?;
            } else if store.has_moved().await? {
                self.epoch.set(self.epoch() + 1);
                self.load().await?;
            }
            Ok(())
        };
        self.stop.or(take).await
    }

    /// For a run that has changed nothing, and so has no lock yet. False if another run has deployed meanwhile,
    /// whose record then stands.
    pub async fn lock_late(&self) -> Result<bool, Failure> {
        let epoch = self.epoch();
        self.lock().await?;
        if self.epoch() != epoch {
            self.reporter
                .note("another run has deployed this app meanwhile, so this one has pruned and recorded nothing");
            self.unlock().await;
        }
        Ok(self.epoch() == epoch)
    }

    /// Fails once the run may have lost its lock.
    pub fn check_lock(&self) -> Result<(), Failure> {
        if let Locking::Held(lock) = &*self.locking.borrow() { lock.check() } else { Ok(()) }
    }

    pub async fn unlock(&self) {
        if let Locking::Held(lock) = self.locking.replace(Locking::NotYet) {
            let _freeing = self.stop.cleaning_up("freeing the lock");
            lock.release().await;
        }
    }

    /// Leaves the stored record to go with its home. What has been read of it still serves.
    pub fn abandon(&self) {
        self.stored.replace(None);
    }

    /// Starts this run's revision, if it has none yet, as a copy of the one before.
    pub async fn open(&self, rollback_to: Option<u64>, restarts: bool, options: &Options) {
        let _turn = self.turn.lock().await;
        if self.is_open() {
            return;
        }
        let Options { wave_deploy, variables, .. } = options;
        let stamp = self.stamp(options).await;
        if let Some(stamp) = &stamp {
            self.renew_preview(stamp.time);
        }
        let (time, by, commit, inputs) = match stamp {
            Some(Stamp { time, by, commit, inputs }) => (Some(time), Some(by), commit, Some(inputs)),
            None => Default::default(),
        };
        let mut record = self.record_mut();
        record.close_pending();
        let restored = rollback_to.and_then(|number| record.revision(number));
        let units = record.revisions.last().map(|last| last.units.clone()).unwrap_or_default();
        // What a run leaves out may be carried over, secrets and all.
        let has_unlisted_secrets = restored.or(record.revisions.last()).is_some_and(|own| own.has_unlisted_secrets);
        let (commit, inputs) = match restored.map(Revision::latest_source) {
            Some((commit, then)) => {
                let ci_run = inputs.and_then(|now| now.ci_run);
                (commit.cloned(), then.map(|then| Inputs { ci_run, ..then.clone() }))
            }
            // The values follow with the outcome, when the run knows which of them are secret.
            None => (
                commit,
                inputs.map(|own| Inputs { vars: own.vars.into_keys().map(|name| (name, None)).collect(), ..own }),
            ),
        };
        let revision = Revision {
            revision: record.next_number(),
            outcome: Outcome::Pending,
            time,
            by,
            commit,
            inputs,
            confirmed: None,
            findings: Vec::new(),
            rollback_to,
            restarts,
            error: None,
            serving: None,
            has_unlisted_secrets,
            var_files: restored.map_or(&variables.files, |restored| &restored.var_files).clone(),
            var_names: restored.map_or(&variables.names, |restored| &restored.var_names).clone(),
            rollout: restored.map_or(wave_deploy.map(|wave_deploy| wave_deploy.rollout), |restored| restored.rollout),
            bake: restored
                .map_or(wave_deploy.filter(|wave_deploy| wave_deploy.is_baked).map(|_| Bake::Due), |restored| {
                    restored.bake
                }),
            baked_at: None,
            bake_error: None,
            units,
            helm: None,
        };
        if self.own_store().is_some() {
            self.reporter.emit(Event::Revision(revision.revision));
        }
        record.revisions.push(revision);
        record.rollback_target = rollback_to;
        record.trim();
        self.is_open.set(true);
    }

    /// Makes way for a further revision under the same lock.
    pub fn close(&self) {
        self.is_open.set(false);
        self.is_announced.set(false);
    }

    /// Changes the record here. The store hears of it with the next write.
    pub fn enter(&self, mut amendment: Amendment) {
        amendment.objects.retain(|key, entry| self.record().objects.get(key) != Some(entry));
        self.record_mut().amend(amendment.clone());
        let mut unsaved = self.unsaved.borrow_mut();
        unsaved.objects.extend(amendment.objects);
        unsaved.units.extend(amendment.units);
        unsaved.pending_restarts.extend(amendment.pending_restarts);
    }

    /// Stores what has been entered, before it is acted on. Only a revision's first call stores the whole record.
    pub async fn write_ahead(&self) -> Result<(), Failure> {
        let _turn = self.turn.lock().await;
        let Some(store) = self.own_store() else { return Ok(()) };
        self.check_lock()?;
        let (record, amendment) = (self.record().clone(), self.unsaved.take());
        let was_announced = self.is_announced.replace(false);
        match was_announced {
            true if amendment == Amendment::default() => {}
            true => store.amend(&record, &amendment).await?,
            false => store.save(&record).await?,
        }
        self.is_announced.set(true);
        self.stored.replace(Some(record));
        Ok(())
    }

    pub fn is_saved(&self) -> bool {
        self.own_store().is_none() || *self.record() == self.stored.borrow().clone().unwrap_or_default()
    }

    /// Stores the whole record, and lets go of the content that it no longer names.
    pub async fn save(&self) -> Result<(), Failure> {
        let Some(store) = self.own_store() else { return Ok(()) };
        self.check_lock()?;
        let record = self.record().clone();
        store.save(&record).await?;
        store.sweep(&record).await;
        self.unsaved.take();
        self.stored.replace(Some(record));
        Ok(())
    }

    /// Keeps documents for good, and returns the names of their chunks.
    pub async fn keep(&self, documents: &[Box<RawValue>]) -> Result<Vec<String>, Failure> {
        let Some(store) = self.own_store().filter(|_| !documents.is_empty()) else { return Ok(Vec::new()) };
        self.check_lock()?;
        store.write(documents).await
    }

    /// The documents of one unit. The list that it shares with others is read once.
    pub async fn documents(&self, content: &Content) -> Result<Vec<Value>, Failure> {
        let Some(store) = self.store().filter(|_| !content.chunks.is_empty()) else { return Ok(Vec::new()) };
        let known = self.lists.borrow().get(&content.chunks).cloned();
        let list = if let Some(list) = known { list } else { Rc::new(store.read(&content.chunks).await?) };
        self.lists.borrow_mut().insert(content.chunks.clone(), list.clone());
        let spans: Option<Vec<_>> = content.spans.iter().map(|span| list.get(span.clone())).collect();
        let damaged = || {
            let cause = format!("the record of {store} is damaged: a revision lacks some of its objects");
            Failure::new(Code::RecordUnreadable, cause, "restore it from a backup, or name another revision")
        };
        Ok(spans.ok_or_else(damaged)?.concat())
    }
}
