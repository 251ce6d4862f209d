use std::{cell::RefCell, rc::Rc};

use ashore_report::{Code, Failure, Reporter};
use ashore_system::Stop;

use crate::{
    context::{Context, Purpose},
    driver::Driver,
    ledger::Ledger,
    locks::UnitLocks,
    options::{Options, Pruning},
    progress::Progress,
    record::Kind,
    store::Store,
};

/// One command against one app.
pub struct Engine {
    pub reporter: Reporter,
    pub(crate) stop: Stop,
    pub(crate) options: Options,
    pub(crate) drivers: Vec<Rc<dyn Driver>>,
    pub(crate) ledger: Ledger,
    pub(crate) locks: UnitLocks,
    /// That of the commands which run no graph.
    idle: RefCell<Progress>,
}

impl Engine {
    /// With no `store` there is no record, and so no lock, pruning or history.
    pub fn new(
        reporter: &Reporter,
        stop: &Stop,
        options: Options,
        drivers: Vec<Rc<dyn Driver>>,
        store: Option<Box<dyn Store>>,
    ) -> Self {
        let ledger = Ledger::new(store, reporter, stop, options.timeout);
        let locks = UnitLocks::new(drivers.clone(), stop);
        Self {
            reporter: reporter.clone(),
            stop: stop.clone(),
            options,
            drivers,
            ledger,
            locks,
            idle: RefCell::default(),
        }
    }

    pub(crate) fn context(&self, purpose: Purpose, is_preview: bool) -> Context<'_> {
        let Options { timeout, wait, guard, restart, pruning, .. } = self.options;
        Context {
            reporter: self.reporter.clone(),
            stop: &self.stop,
            purpose,
            is_preview,
            is_reviewed: false,
            timeout,
            wait,
            guard,
            restart,
            prunes: pruning != Pruning::Off,
            // A rollback is in a hurry.
            serving: if purpose == Purpose::Deploy {
                self.options.serving.clone()
            } else {
                self.options.serving.plain()
            },
            options: &self.options,
            earlier_steps: None,
            ledger: &self.ledger,
            locks: &self.locks,
            progress: &self.idle,
        }
    }

    /// Frees every lock that it holds.
    pub(crate) async fn unlock(&self) {
        tokio::join!(self.locks.free_all(), self.ledger.unlock());
    }

    pub(crate) fn driver(&self, kind: Kind) -> Result<&dyn Driver, Failure> {
        self.drivers.iter().find(|driver| driver.kind() == kind).map(|driver| &**driver).ok_or_else(|| {
            let cause = "the app has something on a cluster, and this run has no cluster";
            Failure::new(Code::RecordUnreadable, cause, "name the app with --app and -n")
        })
    }
}
