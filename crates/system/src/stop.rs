use std::{pin::Pin, sync::Arc, time::Duration};

use ashore_report::{Exit, Failure, Reporter, Signal};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::platform::Signals;

/// How long a run has to end by itself after a signal. With the last rites, it stays under two seconds.
const NOTICE: Duration = Duration::from_millis(1200);
const LAST_RITES: Duration = Duration::from_millis(600);

type Rite = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A request to stop the run, with the failure to report. Clones share it.
#[derive(Clone, Default)]
pub struct Stop {
    failure: watch::Sender<Option<Failure>>,
    /// That of the run which this is a part of.
    whole: Option<Arc<Stop>>,
    /// What the run would be seeing to after a signal, innermost last.
    chores: watch::Sender<Vec<String>>,
    rites: Arc<Mutex<Vec<Rite>>>,
}

/// While it is held, a signal does not cut the run off.
pub struct CleaningUp {
    chores: watch::Sender<Vec<String>>,
    what: String,
}

impl Drop for CleaningUp {
    fn drop(&mut self) {
        self.chores.send_modify(|chores| {
            _ = chores.iter().rposition(|chore| *chore == self.what).map(|own| chores.remove(own));
        });
    }
}

impl Stop {
    /// Stops at the first SIGINT, SIGTERM or SIGHUP. A second one ends the process at once.
    pub fn on_signals() -> Self {
        let stop = Self::default();
        if let Ok(mut signals) = Signals::listen() {
            let stop = stop.clone();
            tokio::spawn(async move {
                let signal = signals.next().await;
                let name = match signal {
                    Signal::Interrupt => "Ctrl-C",
                    Signal::Terminate => "SIGTERM",
                    Signal::Hangup => "SIGHUP",
                };
                let cause = format!("stopped by {name}");
                stop.request(Failure::signalled(signal, cause, "run the same command again to finish"));
                // A terminal that closes sends its hangup twice: by itself, and through the shell.
                loop {
                    if let again @ (Signal::Interrupt | Signal::Terminate) = signals.next().await {
                        std::process::exit(Exit::Signalled(again).code().into());
                    }
                }
            });
        }
        stop
    }

    /// One for a part of the run. It stops with the whole, and can be stopped alone.
    pub fn of_a_part(&self) -> Self {
        Self { failure: watch::Sender::default(), whole: Some(self.clone().into()), ..self.clone() }
    }

    /// Marks work that must not be cut off, and that has a deadline of its own. `what` is said if a signal has to wait for it.
    pub fn cleaning_up(&self, what: impl Into<String>) -> CleaningUp {
        let what = what.into();
        self.chores.send_modify(|chores| chores.push(what.clone()));
        CleaningUp { chores: self.chores.clone(), what }
    }

    /// Leaves something to be done if the run is cut off, such as freeing a lock.
    pub fn if_cut_off(&self, rite: impl Future<Output = ()> + Send + 'static) {
        self.rites.lock().push(Box::pin(rite));
    }

    /// Returns when the run has neither heeded a signal nor is cleaning up. The caller then ends the process.
    pub async fn unheeded(&self, reporter: &Reporter) -> Failure {
        let failure = self.requested().await;
        if !matches!(failure.exit, Exit::Signalled(_)) {
            return std::future::pending().await;
        }
        let mut chores = self.chores.subscribe();
        loop {
            sleep(NOTICE).await;
            let Some(what) = chores.borrow_and_update().last().cloned() else { break };
            reporter.stage(format!("cleaning up: {what}; a second signal stops at once"));
            // It cannot fail: `self` holds a sender.
            let _ = chores.changed().await;
        }
        let rites = std::mem::take(&mut *self.rites.lock());
        let _ = timeout(LAST_RITES, rites.into_iter().collect::<tokio::task::JoinSet<()>>().join_all()).await;
        failure
    }

    /// The first request is the one that counts.
    pub fn request(&self, failure: Failure) {
        self.failure.send_modify(|current| _ = current.get_or_insert(failure));
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.whole.iter().try_for_each(|whole| whole.check())?;
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }

    pub async fn requested(&self) -> Failure {
        let mut changes = self.failure.subscribe();
        loop {
            if let Err(failure) = self.check() {
                return failure;
            }
            // It cannot fail: `self` is a sender.
            match &self.whole {
                Some(whole) => tokio::select! { _ = changes.changed() => {}, _ = Box::pin(whole.requested()) => {} },
                None => _ = changes.changed().await,
            }
        }
    }

    pub async fn pause(&self, duration: Duration) -> Result<(), Failure> {
        timeout(duration, self.requested()).await.map_or(Ok(()), Err)
    }

    /// Runs `work`, and drops it if a stop is requested first.
    pub async fn or<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            failure = self.requested() => Err(failure),
            result = work => result,
        }
    }
}
