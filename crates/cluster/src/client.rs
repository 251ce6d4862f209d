use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use ashore_report::{Event, Reporter};
use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::{
    Error, Request, Status,
    connect::{Body, Endpoint, Lane},
    error::root_cause,
    served::Discovered,
    throttle::Throttle,
};

/// How long a cluster may take to give its first answer.
const REACH: Duration = Duration::from_secs(8);
/// How long a gateway may fail before the server behind it has ever answered. One more pause may follow.
const GATEWAY_PATIENCE: Duration = Duration::from_secs(6);
const LOGIN_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];
const LARGEST_REPLY: usize = 1 << 30;

/// A connection to one API server. Clones share it.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>, Reporter);

pub(crate) struct Shared {
    pub endpoint: Endpoint,
    pub discovered: Discovered,
    connection: crate::Connection,
    /// The server's clock less ours, from its first answer. Unset until there has been one.
    skew: OnceLock<SignedDuration>,
    /// When a proxy or a load balancer first said that it has no server to pass a request to.
    first_gateway_error: OnceLock<Instant>,
    throttle: Throttle,
    has_logged_in: AtomicBool,
    /// The server's last answer, if that was an error of its own.
    last_fault: Mutex<Option<String>>,
}

/// A successful answer.
#[derive(Debug)]
pub struct Reply {
    pub created: bool,
    pub warnings: Vec<String>,
    pub content_type: String,
    pub body: Bytes,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}

impl Cluster {
    pub(crate) fn new(endpoint: Endpoint, connection: crate::Connection, reporter: Reporter) -> Self {
        let (discovered, skew, throttle) = (Discovered::default(), OnceLock::new(), Throttle::new());
        let (has_logged_in, last_fault, first_gateway_error) = Default::default();
        let shared =
            Shared { endpoint, discovered, connection, skew, first_gateway_error, throttle, has_logged_in, last_fault };
        Self(Arc::new(shared), reporter)
    }

    /// The same connection, for another target on it.
    pub fn reporting_to(&self, reporter: &Reporter) -> Self {
        Self(self.0.clone(), reporter.clone())
    }

    pub fn reporter(&self) -> &Reporter {
        &self.1
    }

    /// Has credentials at hand. A person may take longer over that than any request is given.
    pub async fn log_in(&self) -> Result<(), Error> {
        if self.0.skew.get().is_some() { Ok(()) } else { self.0.endpoint.session(None).await.map(drop) }
    }

    pub fn context(&self) -> &str {
        &self.0.endpoint.context
    }

    /// How a child program reaches the same cluster as the same user, even if the current context changes meanwhile.
    pub fn connection(&self) -> &crate::Connection {
        &self.0.connection
    }

    pub fn server(&self) -> &str {
        &self.0.endpoint.server
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.0.endpoint.namespace
    }

    /// The time by the server's clock, which is the one that statuses and leases are written in.
    pub fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        self.0.skew.get().and_then(|skew| now.checked_add(*skew).ok()).unwrap_or(now)
    }

    /// Sends `request`, and again while the fault may pass. An address where nothing has ever answered gets one try.
    pub async fn send(&self, request: &Request) -> Result<Reply, Error> {
        self.log_in().await?;
        let deadline = Instant::now() + request.patience;
        let mut backoff = Backoff::default();
        let mut earlier = None;
        loop {
            let is_late = Instant::now() + request.patience / 2 > deadline;
            let answer = match (self.exchange(request, deadline).await, earlier) {
                // The deadline cut this try short, so its silence says less than the error before it.
                (Err(Error::Unreachable { .. }), Some(earlier)) if is_late && Instant::now() >= deadline => {
                    Err(earlier)
                }
                (answer, _) => answer,
            };
            let status = answer.as_ref().err().and_then(Error::status).filter(|status| status.is_transient());
            *self.last_fault() = status.map(|status| status.message.clone());
            let error = match answer {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let again = Instant::now() + backoff.next();
            if again >= deadline || !request.is_retried || !self.may_pass(&error) {
                return Err(error);
            }
            earlier = Some(error);
            sleep_until(again).await;
        }
    }

    /// Fails if the server gives no answer of any kind, in as long as it had for its first.
    pub async fn check_reach(&self) -> Result<(), Error> {
        let answer = self.send(&Request::get("/version").within(REACH)).await;
        answer.err().filter(Error::is_connection).map_or(Ok(()), Err)
    }

    pub(crate) fn may_pass(&self, error: &Error) -> bool {
        match error {
            Error::Unreachable { .. } => {
                let gateway_may_recover =
                    self.0.first_gateway_error.get().is_some_and(|at| at.elapsed() < GATEWAY_PATIENCE);
                self.0.skew.get().is_some() || gateway_may_recover
            }
            Error::Refused(status) => status.is_transient(),
            Error::Login { .. } | Error::Garbled(_) => false,
        }
    }

    async fn exchange(&self, request: &Request, deadline: Instant) -> Result<Reply, Error> {
        let _slot = timeout_at(deadline, self.0.throttle.admit()).await.map_err(|_| overloaded())?;
        let (head, body) = self.open(request, Lane::Requests, deadline).await?.into_parts();
        let body = self.read(body, deadline).await?;
        self.0.throttle.succeeded();
        let content_type =
            head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().into();
        Ok(Reply { created: head.status == StatusCode::CREATED, warnings: warnings(&head.headers), content_type, body })
    }

    /// One try, up to the head of a successful answer. A login that has worked before may fail a few times:
    /// identity providers have bad moments, and a token file is replaced a moment after its token has expired.
    pub(crate) async fn open(&self, request: &Request, lane: Lane, deadline: Instant) -> Result<Response<Body>, Error> {
        let mut pauses = LOGIN_PAUSES.into_iter();
        loop {
            let answer = self.open_logged_in(request, lane, deadline).await;
            let may_pass = matches!(answer, Err(Error::Login { .. })) && self.0.has_logged_in.load(Relaxed);
            match pauses.next().map(|pause| Instant::now() + pause).filter(|again| may_pass && *again < deadline) {
                Some(again) => sleep_until(again).await,
                None => return answer,
            }
        }
    }

    /// Credentials that were refused are renewed once.
    async fn open_logged_in(&self, request: &Request, lane: Lane, deadline: Instant) -> Result<Response<Body>, Error> {
        let endpoint = &self.0.endpoint;
        let mut session = endpoint.session(None).await?;
        let mut renewed = false;
        loop {
            let started = Instant::now();
            let deadline = if self.0.skew.get().is_some() { deadline } else { deadline.min(started + REACH) };
            let waited = deadline.saturating_duration_since(started);
            let response = timeout_at(deadline, endpoint.call(&session, lane, request)).await;
            let response = response.map_err(|_| self.silent(waited))??;
            let status = response.status();
            let took = started.elapsed().as_millis();
            self.1.emit(Event::Trace(format!("{} {} {} {took}ms", request.method, request.path, status.as_u16())));
            if status == StatusCode::UNAUTHORIZED && !renewed {
                (session, renewed) = (endpoint.session(Some(&session)).await?, true);
                continue;
            }
            if status.is_success() || status == StatusCode::NOT_FOUND {
                self.0.has_logged_in.store(true, Relaxed);
            }
            if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
                self.0.skew.get_or_init(|| skew(response.headers()));
                return Ok(response);
            }
            return Err(self.refusal(response, deadline).await);
        }
    }

    async fn refusal(&self, response: Response<Body>, deadline: Instant) -> Error {
        let (head, body) = response.into_parts();
        let status = match self.read(body, deadline).await {
            Ok(body) => Status::from_reply(head.status, &body),
            Err(error) => return error,
        };
        let from_a_proxy = status.reason.is_empty() && matches!(status.code, 502..=504);
        if from_a_proxy {
            self.0.first_gateway_error.get_or_init(Instant::now);
            return self.0.endpoint.unreachable(status.message);
        }
        self.0.skew.get_or_init(|| skew(&head.headers));
        if head.status == StatusCode::TOO_MANY_REQUESTS {
            let asked = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            self.0.throttle.refused(Duration::from_secs(asked.unwrap_or(1)));
        }
        if head.status == StatusCode::UNAUTHORIZED {
            return self.0.endpoint.login_failed(format!("the server refused the credentials ({})", status.message));
        }
        Error::Refused(Box::new(status))
    }

    async fn read(&self, body: Body, deadline: Instant) -> Result<Bytes, Error> {
        let limited = Body::new(Limited::new(body, LARGEST_REPLY));
        match timeout_at(deadline, limited.collect()).await {
            Ok(Ok(collected)) => Ok(collected.to_bytes()),
            Ok(Err(error)) => Err(self.0.endpoint.unreachable(root_cause(&*error))),
            Err(_) => Err(self.0.endpoint.unreachable("its answer stopped part of the way through".into())),
        }
    }

    pub fn silent(&self, waited: Duration) -> Error {
        let but = self.last_fault().as_ref().map(|fault| format!("; the last error was: {fault}")).unwrap_or_default();
        self.0.endpoint.unreachable(format!("no answer in {:.0} seconds{but}", waited.as_secs_f64()))
    }

    fn last_fault(&self) -> parking_lot::MutexGuard<'_, Option<String>> {
        self.0.last_fault.lock()
    }
}

fn overloaded() -> Error {
    let message = "the server is overloaded, and has answered 429 Too Many Requests".into();
    Error::Refused(Box::new(Status { code: 429, message, ..Status::default() }))
}

/// Delays that double up to a few seconds, with jitter so that many requests do not return at once.
#[derive(Default)]
pub(crate) struct Backoff(u32);

impl Backoff {
    pub fn next(&mut self) -> Duration {
        self.0 = (self.0 + 1).min(6);
        Duration::from_millis(50 << self.0).mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

/// The Date header is cut to a whole second, so a difference within one says nothing.
fn skew(headers: &HeaderMap) -> SignedDuration {
    let date = headers.get(header::DATE).and_then(|date| jiff::fmt::rfc2822::parse(date.to_str().ok()?).ok());
    let skew = date.map(|date| date.timestamp().duration_since(Timestamp::now()) + SignedDuration::from_millis(500));
    skew.filter(|skew| skew.abs() > SignedDuration::from_secs(1)).unwrap_or_default()
}

/// The texts of headers such as `Warning: 299 - "v1 Endpoints is deprecated"`.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text = |value: &http::HeaderValue| {
        let value = String::from_utf8_lossy(value.as_bytes());
        serde_json::from_str(value.splitn(3, ' ').nth(2)?).ok()
    };
    headers.get_all(header::WARNING).iter().filter_map(text).collect()
}
