use std::rc::Rc;

use ashore_report::{Code, Failure, Reporter};
use ashore_system::Stop;

use crate::{
    context::{Context, Purpose},
    driver::Driver,
    ledger::Ledger,
    options::Options,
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
        Self { reporter: reporter.clone(), stop: stop.clone(), options, drivers, ledger }
    }

    pub(crate) fn context(&self, purpose: Purpose, is_preview: bool) -> Context<'_> {
        let Options { timeout, wait, guard, .. } = self.options;
        let (reporter, stop, ledger) = (self.reporter.clone(), &self.stop, &self.ledger);
        Context { reporter, stop, purpose, is_preview, is_reviewed: false, timeout, wait, guard, ledger }
    }

    pub(crate) fn driver(&self, kind: Kind) -> Result<&dyn Driver, Failure> {
        self.drivers.iter().find(|driver| driver.kind() == kind).map(|driver| &**driver).ok_or_else(|| {
            let cause = "the app has something on a cluster, and this run has no cluster";
            Failure::new(Code::RecordUnreadable, cause, "name the app with --app and -n")
        })
    }
}
