//! What is deployed, what is stored, and what is to go wrong.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use ashore_engine::{Amendment, Record};
use ashore_report::{Code, Failure, GroupKind, ObjectKey, Signal};
use ashore_system::Stop;
use serde_json::Value;
use tokio::sync::Notify;

/// A thing of this value never becomes healthy.
pub const BROKEN: u64 = 999;

/// Its first letter tells what a thing is: `c` a configuration that every workload `w` reads, `d` a holder of data,
/// `s` something that a change replaces with its data, `r` a release, `q` a release with data, and `o` any object.
pub fn key(name: &str) -> ObjectKey {
    GroupKind::new("", "Thing").named("", name)
}

pub fn has_data(name: &str) -> bool {
    name.starts_with(['d', 's', 'q'])
}

pub fn is_release(name: &str) -> bool {
    name.starts_with(['r', 'q'])
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thing {
    pub value: u64,
    /// How often a workload has got new pods.
    pub rolls: u64,
    /// Whether its configuration has changed since.
    pub is_stale: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    Interrupt,
    Error,
}

#[derive(Default)]
pub struct World {
    pub things: RefCell<BTreeMap<String, Thing>>,
    /// The release that each member belongs to now.
    owners: RefCell<BTreeMap<String, String>>,
    /// What each release's own history lists.
    pub members: RefCell<BTreeMap<String, BTreeSet<String>>>,
    /// The hooks that have run and are still there, and each run of one.
    pub hooks: RefCell<BTreeSet<String>>,
    pub hook_runs: RefCell<Vec<String>>,
    /// The things that this run has deleted.
    pub deleted: RefCell<Vec<String>>,
    pub head: RefCell<Option<(Record, Vec<Amendment>)>>,
    pub chunks: RefCell<BTreeMap<String, Vec<Value>>>,
    pub is_locked: Cell<bool>,
    /// How many operations it comes after.
    pub fault: Cell<Option<(Fault, u32)>>,
    pub has_struck: Cell<bool>,
    pub killed: Notify,
    pub stop: RefCell<Stop>,
    pub may_lose_data: Cell<bool>,
    /// The things that this run has written or deleted, in order.
    pub written: RefCell<Vec<String>>,
    pub saves: Cell<u32>,
    /// The revision that this run has set out to restore.
    pub aim: Cell<Option<u64>>,
}

impl World {
    pub fn new() -> Rc<Self> {
        Rc::default()
    }

    /// Comes before each operation, and lets other steps go first.
    pub async fn operation(&self) -> Result<(), Failure> {
        let mut has_yielded = false;
        let yielded = std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            if std::mem::replace(&mut has_yielded, true) {
                std::task::Poll::Ready(())
            } else {
                std::task::Poll::Pending
            }
        });
        yielded.await;
        let Some((fault, left)) = self.fault.get() else { return Ok(()) };
        if left > 0 {
            self.fault.set(Some((fault, left - 1)));
            return Ok(());
        }
        self.has_struck.set(true);
        if fault == Fault::Kill {
            self.killed.notify_one();
            return std::future::pending().await;
        }
        self.fault.set(None);
        if fault == Fault::Error {
            return Err(Failure::new(Code::ServerError, "the world has failed", ""));
        }
        self.stop.borrow().request(Failure::signalled(Signal::Interrupt, "stopped", ""));
        Ok(())
    }

    pub fn value(&self, name: &str) -> Option<u64> {
        self.things.borrow().get(name).map(|thing| thing.value)
    }

    pub fn values(&self) -> BTreeMap<String, u64> {
        self.things.borrow().iter().map(|(name, thing)| (name.clone(), thing.value)).collect()
    }

    pub fn write(&self, name: &str, value: u64) {
        let existed = self.value(name).is_some();
        self.touch(name, existed && name.starts_with('s'));
        let mut things = self.things.borrow_mut();
        let thing = things.entry(name.into()).or_default();
        *thing = Thing { value, rolls: thing.rolls + 1, is_stale: false };
        if existed && name.starts_with('c') {
            things.iter_mut().filter(|(name, _)| name.starts_with('w')).for_each(|(_, reader)| reader.is_stale = true);
        }
    }

    pub fn delete(&self, name: &str) {
        self.touch(name, has_data(name));
        self.things.borrow_mut().remove(name);
        self.owners.borrow_mut().remove(name);
        self.members.borrow_mut().remove(name);
        self.deleted.borrow_mut().push(name.into());
    }

    pub fn owner(&self, name: &str) -> Option<String> {
        self.owners.borrow().get(name).cloned()
    }

    pub fn set_owner(&self, name: &str, release: Option<&String>) {
        let Some(release) = release else { return drop(self.owners.borrow_mut().remove(name)) };
        self.owners.borrow_mut().insert(name.into(), release.clone());
        self.members.borrow_mut().entry(release.clone()).or_default().insert(name.into());
    }

    fn touch(&self, name: &str, loses_data: bool) {
        assert!(!loses_data || self.may_lose_data.get(), "the data of {name} is lost");
        assert!(self.is_locked.get(), "{name} is written with no lock");
        self.written.borrow_mut().push(name.into());
    }

    pub fn record(&self) -> Option<Record> {
        let (mut record, amendments) = self.head.borrow().clone()?;
        amendments.into_iter().for_each(|amendment| record.amend(amendment));
        Some(record)
    }
}
