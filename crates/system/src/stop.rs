use ashore_report::{Exit, Failure, Signal};
use tokio::sync::watch;

use crate::platform::Signals;

/// A request to stop the run, with the failure to report. Clones share it.
#[derive(Clone, Default)]
pub struct Stop(watch::Sender<Option<Failure>>);

impl Stop {
    /// Stops at the first SIGINT or SIGTERM. A second one ends the process at once.
    pub fn on_signals() -> Self {
        let stop = Self::default();
        if let Ok(mut signals) = Signals::listen() {
            let stop = stop.clone();
            tokio::spawn(async move {
                let signal = signals.next().await;
                let name = if signal == Signal::Interrupt { "Ctrl-C" } else { "SIGTERM" };
                stop.request(Failure::signalled(
                    signal,
                    format!("stopped by {name}"),
                    "run the same command again to finish",
                ));
                std::process::exit(Exit::Signalled(signals.next().await).code().into());
            });
        }
        stop
    }

    /// The first request is the one that counts.
    pub fn request(&self, failure: Failure) {
        self.0.send_modify(|current| _ = current.get_or_insert(failure));
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.0.borrow().clone().map_or(Ok(()), Err)
    }

    pub async fn requested(&self) -> Failure {
        let mut changes = self.0.subscribe();
        loop {
            if let Err(failure) = self.check() {
                return failure;
            }
            // It cannot fail: `self` is a sender.
            let _ = changes.changed().await;
        }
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
