//! The logins of a run. Contexts with the same user share one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::config::ExecConfig;
use serde_json::json;
use tokio::{sync::Mutex, time::Instant};

use super::plugin::{self, Credentials};

/// A renewal that failed stands for this long, so that the requests in flight share one run of the plugin.
pub(super) const FAILURE_STANDS: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Logins(parking_lot::Mutex<HashMap<String, Arc<Login>>>);

/// One user's plugin, and what it last gave.
pub(super) struct Login {
    plugin: ExecConfig,
    last: Mutex<Last>,
}

#[derive(Default)]
enum Last {
    #[default]
    NotRun,
    Gave(Arc<Credentials>),
    /// It has never worked, and asking again for each target would not change that.
    Refused(String),
    FailedToRenew(String, Instant),
}

impl Logins {
    /// A plugin that is told of the cluster may give a token for that one alone, so that is part of who the user is.
    pub fn of(&self, user: &str, plugin: ExecConfig) -> Arc<Login> {
        let who = json!([user, plugin, plugin.cluster]).to_string();
        let mut all = self.0.lock();
        all.entry(who).or_insert_with(|| Login { plugin, last: Mutex::default() }.into()).clone()
    }
}

impl Login {
    /// Runs the plugin, unless it has given credentials that have not expired, and are not the `spent` ones.
    pub async fn credentials(&self, spent: Option<&Arc<Credentials>>) -> Result<Arc<Credentials>, String> {
        let mut last = self.last.lock().await;
        let is_good = |given: &Arc<Credentials>| {
            !spent.is_some_and(|spent| Arc::ptr_eq(spent, given))
                && given.expiration_timestamp.is_none_or(|expires| expires > Timestamp::now())
        };
        match &*last {
            Last::Gave(given) if is_good(given) => return Ok(given.clone()),
            Last::Refused(cause) => return Err(cause.clone()),
            Last::FailedToRenew(cause, at) if at.elapsed() < FAILURE_STANDS => return Err(cause.clone()),
            _ => {}
        }
        let answer = plugin::run(&self.plugin).await.map(|mut given| {
            // By a clock that is ahead, a fresh token has already expired. The server's refusal decides then.
            given.expiration_timestamp.take_if(|expires| *expires <= Timestamp::now());
            Arc::new(given)
        });
        *last = match (&answer, &*last) {
            (Ok(given), _) => Last::Gave(given.clone()),
            (Err(cause), Last::NotRun) => Last::Refused(cause.clone()),
            (Err(cause), _) => Last::FailedToRenew(cause.clone(), Instant::now()),
        };
        answer
    }
}
