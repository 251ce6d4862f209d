//! One deploy of an app, or of a release, at a time, by a Lease.

use std::time::Duration;

use ashore_cluster::{Change, Cluster, Error, Request, Resource, Selection};
use ashore_health::model::{Json, since};
use ashore_helm::Release;
use ashore_observe::Session;
use ashore_report::{Code, Event, Failure, Finding, ObjectKey, Severity, text};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{AppId, refusal::missing_namespace};

/// A killed run's lock is free this long after its last renewal.
const DURATION: Duration = Duration::from_secs(25);
/// The holder stops writing well before others may take it.
const TRUSTED: Duration = Duration::from_secs(20);
const RENEWAL: Duration = Duration::from_secs(3);

pub struct Lock {
    lease: Lease,
    /// Until when it is certainly still held.
    trusted: watch::Receiver<Instant>,
    renewer: JoinSet<()>,
}

#[derive(Clone)]
struct Lease {
    cluster: Cluster,
    locked: Locked,
    holder: String,
    /// The version that this run last wrote.
    written: watch::Sender<Value>,
}

/// What a lock is of.
#[derive(Clone)]
pub struct Locked {
    lease: ObjectKey,
    /// As the user knows it.
    name: String,
}

impl Locked {
    pub fn app(app: &AppId) -> Self {
        Self { lease: leases().key(&app.namespace, &app.object_name()), name: app.to_string() }
    }

    /// No app has a dot in its name.
    pub fn release(release: &Release) -> Self {
        let lease = leases().key(&release.namespace, &format!("ashore.helm.{}", release.name));
        Self { lease, name: format!("{release} in namespace {}", release.namespace) }
    }
}

fn leases() -> Resource {
    Resource::new("coordination.k8s.io/v1", "Lease", "leases", true)
}

fn version_of(lease: &Value) -> &Value {
    &lease["metadata"]["resourceVersion"]
}

/// How long `lease` is still held for.
fn time_left(cluster: &Cluster, lease: &Value) -> Duration {
    let spec = &lease["spec"];
    let held = spec["renewTime"].time().filter(|_| !spec["holderIdentity"].text().is_empty());
    held.map_or(Duration::ZERO, |at| {
        Duration::from_secs(spec["leaseDurationSeconds"].count()).saturating_sub(since(Some(at), cluster.now()))
    })
}

impl Lock {
    /// Whether another run holds it now.
    pub async fn is_taken(cluster: &Cluster, locked: &Locked) -> bool {
        matches!(cluster.get(&leases(), &locked.lease).await, Ok(Some(lease)) if !time_left(cluster, &lease).is_zero())
    }

    /// Waits for the lock. An account that may not use Leases goes without, and the record's own version guards it.
    pub async fn acquire(
        session: &Session,
        locked: &Locked,
        who: &str,
        patience: Duration,
    ) -> Result<Option<Self>, Failure> {
        let holder = format!("{who} (run {:08x})", fastrand::u32(..));
        let lease =
            Lease { cluster: session.cluster.clone(), locked: locked.clone(), holder, written: Default::default() };
        let deadline = Instant::now() + patience;
        let (mut announced, mut asked) = (None, Instant::now());
        loop {
            let current = match lease.try_take().await {
                Ok(None) => return Ok(Some(lease.keep(session, asked))),
                Ok(Some(current)) => current,
                Err(error) if error.has_code(409) && Instant::now() < deadline => continue,
                Err(error) if error.status().is_some_and(|status| status.is_permission()) => {
                    session
                        .reporter
                        .note("going on without a lock: forbidden (needs get, create, update and delete leases)");
                    return Ok(None);
                }
                Err(error) if error.is_not_found() => return Err(missing_namespace(&locked.lease.namespace).into()),
                Err(error) => return Err(error.failure(&format!("take the lock of {}", locked.name))),
            };
            let holder = current["spec"]["holderIdentity"].text();
            let held = text::duration(since(current["spec"]["acquireTime"].time(), session.cluster.now()));
            let fix = "wait for that run, or stop it; the lock of a run that was killed frees itself within 30 seconds";
            let finding =
                Finding::new(Code::Locked, format!("{} is locked by {holder}, for {held} now", locked.name), fix);
            if Instant::now() >= deadline {
                return Err(finding.into());
            }
            if announced.replace(holder.to_owned()).as_deref() != Some(holder) {
                session.reporter.stage("waiting for the lock");
                session.reporter.emit(Event::Suspected(finding.with_severity(Severity::Warning)));
            }
            lease.await_release(deadline.min(Instant::now() + time_left(&session.cluster, &current))).await;
            asked = Instant::now();
        }
    }
}

#[async_trait::async_trait(?Send)]
impl ashore_engine::Lock for Lock {
    /// It holds even if this process has been asleep and has not heard.
    fn check(&self) -> Result<(), Failure> {
        if Instant::now() < *self.trusted.borrow() { Ok(()) } else { Err(self.lease.lost()) }
    }

    async fn release(mut self: Box<Self>) {
        self.renewer.shutdown().await;
        // If this fails the lock runs out by itself.
        let _ = timeout(RENEWAL, self.lease.give_up()).await;
    }
}

impl Lease {
    async fn read(&self) -> Result<Option<Value>, Error> {
        self.cluster.get(&leases(), &self.locked.lease).await
    }

    fn is_mine(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == self.holder
    }

    fn body(&self, current: &Value) -> Value {
        let now = Value::from(format!("{:.6}", self.cluster.now()));
        json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.locked.lease.name, "resourceVersion": version_of(current)},
            "spec": {
                "holderIdentity": self.holder,
                "leaseDurationSeconds": DURATION.as_secs(),
                "acquireTime": if self.is_mine(current) { &current["spec"]["acquireTime"] } else { &now },
                "renewTime": now,
            },
        })
    }

    async fn overwrite(&self, current: &Value) -> Result<(), Error> {
        self.write(&Request::put(leases().path(&self.locked.lease), &self.body(current))).await
    }

    async fn write(&self, request: &Request) -> Result<(), Error> {
        let answer: Value = self.cluster.send(request).await?.json()?;
        self.written.send_replace(version_of(&answer).clone());
        Ok(())
    }

    /// Takes the lock, or returns the Lease of whoever holds it. A 409 means that it is worth another try.
    async fn try_take(&self) -> Result<Option<Value>, Error> {
        let create = Request::post(leases().collection_path(&self.locked.lease.namespace), &self.body(&Value::Null));
        let exists = match self.write(&create).await {
            Err(error) if error.has_code(409) => error,
            created => return created.map(|()| None),
        };
        match self.read().await? {
            // A write whose answer was lost has taken it.
            Some(current) if self.is_mine(&current) => Ok(None),
            Some(current) if !time_left(&self.cluster, &current).is_zero() => Ok(Some(current)),
            Some(current) => match self.overwrite(&current).await {
                Err(error) if error.is_not_found() => Err(exists),
                taken => taken.map(|()| None),
            },
            None => Err(exists),
        }
    }

    /// Returns when the Lease is deleted, or at `until`.
    async fn await_release(&self, until: Instant) {
        let released = Notify::new();
        let (resource, selection) = (leases(), Selection::one(&self.locked.lease));
        let watch = async {
            let notice = |change| {
                if matches!(&change, Change::Deleted(_)) || matches!(&change, Change::Listed(all) if all.is_empty()) {
                    released.notify_one();
                }
            };
            self.cluster.watch(&resource, &selection, notice).await;
            sleep(RENEWAL).await;
        };
        tokio::select! {
            () = watch => {}
            () = released.notified() => {}
            () = sleep_until(until) => {}
        }
    }

    fn keep(self, session: &Session, taken: Instant) -> Lock {
        let (extend, trusted) = watch::channel(taken + TRUSTED);
        let (lease, stop) = (self.clone(), session.stop.clone());
        let held = self.clone();
        // If this fails, or the lock has been freed already, nothing is lost.
        stop.if_cut_off(async move { _ = held.give_up().await });
        let mut renewer = JoinSet::new();
        renewer.spawn(async move {
            while Instant::now() < *extend.borrow() {
                sleep(RENEWAL).await;
                let asked = Instant::now();
                match timeout(2 * RENEWAL, lease.renew()).await {
                    Ok(Ok(true)) => _ = extend.send(asked + TRUSTED),
                    Ok(Ok(false)) => _ = extend.send(asked),
                    _ => {}
                }
            }
            stop.request(lease.lost());
        });
        Lock { lease: self, trusted, renewer }
    }

    /// False if it is no longer this run's.
    async fn renew(&self) -> Result<bool, Error> {
        match self.read().await? {
            Some(current) if self.is_mine(&current) => self.overwrite(&current).await.map(|()| true),
            _ => Ok(false),
        }
    }

    async fn give_up(&self) -> Result<(), Error> {
        let delete = async |version: &Value| {
            let only_if = json!({"preconditions": {"resourceVersion": version}});
            self.cluster.send(&Request::delete(leases().path(&self.locked.lease), &only_if)).await.map(drop)
        };
        let written = self.written.borrow().clone();
        if written.is_string() && delete(&written).await.is_ok() {
            return Ok(());
        }
        // A write may have landed unanswered.
        match self.read().await?.filter(|current| self.is_mine(current)) {
            Some(current) => delete(version_of(&current)).await,
            None => Ok(()),
        }
    }

    fn lost(&self) -> Failure {
        let cause = format!("this run has lost the lock of {}, and has stopped writing", self.locked.name);
        Failure::new(Code::LockLost, cause, "check the connection and that nobody else is deploying, then run it again")
    }
}
