//! The locks of releases and projects. The app's own is the ledger's.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use ashore_report::{Failure, ObjectKey, Reporter};
use ashore_system::Stop;
use futures::future::join_all;

use crate::{driver::Driver, record::Kind, store::Lock};

pub(crate) struct UnitLocks {
    drivers: Vec<Rc<dyn Driver>>,
    stop: Stop,
    /// `None` where there was none to be had.
    taken: RefCell<HashMap<ObjectKey, Option<Box<dyn Lock>>>>,
}

impl UnitLocks {
    pub fn new(drivers: Vec<Rc<dyn Driver>>, stop: &Stop) -> Self {
        Self { drivers, stop: stop.clone(), taken: RefCell::default() }
    }

    /// False if it had been taken before.
    pub async fn take(
        &self,
        kind: Kind,
        unit: &ObjectKey,
        patience: Duration,
        reporter: &Reporter,
    ) -> Result<bool, Failure> {
        let driver = self.drivers.iter().find(|driver| driver.kind() == kind);
        let Some(driver) = driver.filter(|_| !self.taken.borrow().contains_key(unit)) else { return Ok(false) };
        let lock = self.stop.or(driver.lock(unit, patience, reporter)).await?;
        self.taken.borrow_mut().insert(unit.clone(), lock);
        Ok(true)
    }

    /// All at once if they are free. Otherwise in order, so that no two runs each hold what the other waits for.
    pub async fn take_all(
        &self,
        kind: Kind,
        units: &[&ObjectKey],
        patience: Duration,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let mut missing: Vec<_> = units.iter().filter(|unit| !self.taken.borrow().contains_key(**unit)).collect();
        missing.dedup();
        if missing.len() > 1 {
            let tries = join_all(missing.iter().map(|unit| self.take(kind, unit, Duration::ZERO, reporter))).await;
            if tries.iter().any(Result::is_err) {
                join_all(missing.iter().map(|unit| self.free(unit))).await;
            }
        }
        for unit in missing {
            self.take(kind, unit, patience, reporter).await?;
        }
        Ok(())
    }

    pub fn is_waived(&self, unit: &ObjectKey) -> bool {
        matches!(self.taken.borrow().get(unit), Some(None))
    }

    /// Fails once one of them may be someone else's.
    pub fn check(&self) -> Result<(), Failure> {
        self.taken.borrow().values().flatten().try_for_each(|lock| lock.check())
    }

    pub async fn free(&self, unit: &ObjectKey) {
        let lock = self.taken.borrow_mut().remove(unit).flatten();
        if let Some(lock) = lock {
            let _freeing = self.stop.cleaning_up("freeing the lock");
            lock.release().await;
        }
    }

    pub async fn free_all(&self) {
        let units: Vec<_> = self.taken.borrow().keys().cloned().collect();
        join_all(units.iter().map(|unit| self.free(unit))).await;
    }
}
