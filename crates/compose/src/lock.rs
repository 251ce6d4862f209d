//! One deploy of a project at a time, on this machine. The system frees the lock of a process that dies.

use std::{
    fs::{File, TryLockError},
    time::Duration,
};

use ashore_report::{Code, Failure};
use tokio::time::{Instant, sleep};

use crate::Run;

const BETWEEN_TRIES: Duration = Duration::from_millis(200);

impl Run<'_> {
    /// It is held until the file is dropped.
    pub(crate) async fn lock(&self) -> Result<File, Failure> {
        let (name, deadline) = (&self.project.name, Instant::now() + self.options.timeout);
        let path = std::env::temp_dir().join(format!("ashore-compose-{name}.lock"));
        let cannot = |error: std::io::Error| {
            Failure::usage(
                format!("{} cannot be locked: {error}", path.display()),
                "set TMPDIR to a folder that you may write to",
            )
        };
        // A file that another user made can be opened only for reading, which is enough to lock it.
        let file = File::create_new(&path).or_else(|_| File::open(&path)).map_err(cannot)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(cannot(error)),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    return Err(Failure::new(
                        Code::Locked,
                        format!("another run on this machine is deploying {name}"),
                        "wait for that run, or stop it",
                    ));
                }
                Err(TryLockError::WouldBlock) => {
                    self.reporter.stage(format!("waiting for another run that is deploying {name}"))
                }
            }
            sleep(BETWEEN_TRIES).await;
        }
    }
}
