//! Asks Prometheus, or anything with its API, and holds the answer to a condition.

use std::{collections::BTreeMap, time::Duration};

use ashore_cluster::Request;
use ashore_health::Expression;
use ashore_observe::Session;
use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::since;
use ashore_system::Download;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::ranges;

const AGAIN: Duration = Duration::from_secs(2);
const ANSWER_PATIENCE: Duration = Duration::from_secs(15);
/// A rate needs two scrapes, which are often 30 seconds apart.
const SHORTEST_RANGE: Duration = Duration::from_secs(65);
/// The old pods are still scraped as they stop.
const HANDOVER: Duration = Duration::from_secs(10);
const LARGEST_MIB: u64 = 32;
const SERIES_QUOTED: usize = 5;

pub struct Metric {
    pub source: MetricSource,
    /// PromQL.
    pub query: String,
    /// Over `value` and `labels`, beside `variables`. It must hold for every series.
    pub condition: Expression,
    pub variables: Value,
}

pub enum MetricSource {
    Url {
        url: String,
        headers: Vec<(String, String)>,
    },
    /// By way of the API server. `service` is `NAME:PORT`, or `https:NAME:PORT`.
    Service {
        namespace: String,
        service: String,
        path: String,
    },
}

#[derive(Clone, Copy)]
struct Question<'a> {
    query: &'a str,
    /// `None` for now.
    time: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
struct Series {
    labels: BTreeMap<String, String>,
    value: f64,
}

/// Why there is no series to judge.
enum Lack {
    /// It may come, as after the next scrape.
    ForNow(String),
    /// Some of the data is missing, and the bad series may be among that. It may come too.
    Partial(String),
    Final(Failure),
}

impl Metric {
    /// With `deployed_at`, it is not failed by what the revision before that did.
    pub async fn check(
        &self,
        session: Option<&Session>,
        patience: Duration,
        deployed_at: Option<Timestamp>,
    ) -> Result<(), Failure> {
        let now = || session.map_or_else(Timestamp::now, |session| session.cluster.now());
        let is_unmet = |result: &Result<(), Failure>| {
            result.as_ref().is_err_and(|failure| failure.findings.iter().all(|own| own.code == Code::MetricFailed))
        };
        let result = self.evaluate(session, patience, Question { query: &self.query, time: None }).await;
        let Some((deployed_at, longest)) = deployed_at.zip(ranges::longest(&self.query)) else { return result };
        if !is_unmet(&result) || since(Some(deployed_at), now()) >= longest {
            return result;
        }
        let then = Question { query: &self.query, time: Some(deployed_at) };
        if !is_unmet(&self.evaluate(session, Duration::ZERO, then).await) {
            return result;
        }
        // It was bad before this revision ran, and its range still holds that time.
        sleep((longest.min(SHORTEST_RANGE) + HANDOVER).saturating_sub(since(Some(deployed_at), now()))).await;
        let query = ranges::at_most(&self.query, since(Some(deployed_at), now()).saturating_sub(HANDOVER));
        self.evaluate(session, patience, Question { query: &query, time: None }).await
    }

    /// No data is no pass. Since a new pod has yet to be scraped, it is asked for again until `patience` is over.
    async fn evaluate(
        &self,
        session: Option<&Session>,
        patience: Duration,
        question: Question<'_>,
    ) -> Result<(), Failure> {
        let deadline = Instant::now() + patience;
        loop {
            let answer_patience = ANSWER_PATIENCE.max(deadline.saturating_duration_since(Instant::now()));
            match self.ask(session, answer_patience, question).await.and_then(|(status, body)| self.read(status, &body))
            {
                Ok(series) => return self.judge(&series),
                Err(Lack::Final(failure)) => return Err(failure),
                Err(_) if Instant::now() + AGAIN <= deadline => sleep(AGAIN).await,
                Err(Lack::Partial(said)) => {
                    let cause = format!("the metric gave only partial data in {}", text::duration(patience));
                    let fix = "repair the store that did not answer, or correct what the warning says of the query";
                    return Err(self.finding(Code::NoMetricData, cause, fix).quoting([said]).into());
                }
                Err(Lack::ForNow(why)) => {
                    let cause = format!("the metric gave no data in {}: {why}", text::duration(patience));
                    let fix = "check the query's labels, and that the pods are scraped; if an empty result means healthy, \
                               end the query with: or vector(0)";
                    return Err(self.finding(Code::NoMetricData, cause, fix).into());
                }
            }
        }
    }

    fn finding(&self, code: Code, cause: String, fix: &str) -> Finding {
        Finding::new(code, cause, fix)
            .quoting([format!("query: {}", self.query.split_whitespace().collect::<Vec<_>>().join(" "))])
    }

    async fn ask(
        &self,
        session: Option<&Session>,
        patience: Duration,
        question: Question<'_>,
    ) -> Result<(u16, Vec<u8>), Lack> {
        let time = question.time.map(|time| ("time", time.as_second().to_string()));
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", question.query)
            .extend_pairs(time)
            .finish();
        match (&self.source, session) {
            (MetricSource::Url { url, headers }, _) => {
                let (base, own) =
                    url.split_once('?').map_or((url.as_str(), String::new()), |(base, own)| (base, format!("&{own}")));
                let base = base.trim_end_matches('/').trim_end_matches("/api/v1/query");
                let url = format!("{base}/api/v1/query?{query}{own}");
                let download = Download { url: &url, most_mib: LARGEST_MIB, patience };
                let unreached = |why| Lack::ForNow(format!("{} cannot be reached: {why}", download.shown()));
                download.ask(headers).await.map_err(unreached)
            }
            (MetricSource::Service { namespace, service, path }, Some(session)) => {
                let home = Some(namespace.as_str()).filter(|own| !own.is_empty());
                let namespace = home.unwrap_or(session.cluster.default_namespace());
                let path =
                    format!("/api/v1/namespaces/{namespace}/services/{service}/proxy{path}/api/v1/query?{query}");
                match session.cluster.send(&Request::get(path).within(patience).once()).await {
                    Ok(reply) => Ok((200, reply.body.into())),
                    Err(error) => match error.status() {
                        Some(status) if !status.is_permission() => Ok((status.code, status.message.clone().into())),
                        Some(_) => Err(Lack::Final(error.failure(&format!("ask Service/{service} for a metric")))),
                        None => Err(Lack::ForNow(error.to_string())),
                    },
                }
            }
            (MetricSource::Service { .. }, None) => {
                Err(Lack::Final(Failure::usage("a metric of a Service needs a cluster", "give it a url")))
            }
        }
    }

    fn read(&self, status: u16, body: &[u8]) -> Result<Vec<Series>, Lack> {
        let text = String::from_utf8_lossy(body);
        let refuse = |cause: &str, fix| {
            let said = text::shorten(text.trim().lines().next().unwrap_or_default(), 300);
            Lack::Final(self.finding(Code::MetricFailed, cause.into(), fix).quoting([format!("answer: {said}")]).into())
        };
        match status {
            200 => {}
            400 | 422 => return Err(refuse("the query of the metric was refused", "correct the PromQL")),
            429 | 500.. => {
                return Err(Lack::ForNow(format!("it answers {status}: {}", text::shorten(text.trim(), 200))));
            }
            _ => {
                let fix = "check the metric's url and headers, or its service and path";
                return Err(refuse(&format!("the source of the metric answers {status}"), fix));
            }
        }
        let fix = "point it at the root of Prometheus's API, with a query that gives an instant vector or a scalar";
        let all = series(body)
            .ok_or_else(|| refuse("the result of the metric's query is neither a vector nor a scalar", fix))?;
        if let Some(said) = why_partial(body) {
            return Err(Lack::Partial(said));
        }
        // A ratio over no requests is NaN, which no comparison would catch.
        let (blank, real): (Vec<_>, Vec<_>) = all.into_iter().partition(|series| series.value.is_nan());
        match (real.is_empty(), blank.is_empty()) {
            (false, _) => Ok(real),
            (true, true) => Err(Lack::ForNow("the query matches no series".into())),
            (true, false) => Err(Lack::ForNow("its value is NaN, as for a ratio over no requests".into())),
        }
    }

    fn judge(&self, all: &[Series]) -> Result<(), Failure> {
        let (mut variables, mut bad) = (self.variables.clone(), Vec::new());
        for Series { labels, value } in all {
            // JSON has no infinity.
            (variables["value"], variables["labels"]) = (json!(value.clamp(f64::MIN, f64::MAX)), json!(labels));
            let holds = self.condition.holds(&variables).map_err(|problem| {
                let cause = format!("the condition of the metric cannot be evaluated: {problem}");
                self.finding(Code::MetricFailed, cause, "write CEL over value and labels, such as value < 0.01")
            })?;
            let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}={text:?}")).collect();
            if !holds {
                bad.push(format!("{{{}}} is {value}", labels.join(", ")));
            }
        }
        if bad.is_empty() {
            return Ok(());
        }
        let cause = format!("the metric does not meet its condition: {}", self.condition.source);
        let more = bad.len().checked_sub(SERIES_QUOTED + 1).map(|more| format!("and {} more", more + 1));
        let fix = "look at what the new revision does differently, with ashore logs and ashore diff";
        Err(self
            .finding(Code::MetricFailed, cause, fix)
            .quoting(bad.into_iter().take(SERIES_QUOTED).chain(more))
            .into())
    }
}

/// Thanos and Prometheus's remote read tell of a store that did not answer in `warnings`, and VictoriaMetrics in
/// `isPartial`. A "PromQL warning" says that samples were left out. A "PromQL info" is only advice.
fn why_partial(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Remarks {
        is_partial: Option<bool>,
        warnings: Option<Vec<String>>,
    }
    let Ok(Remarks { is_partial, warnings }) = serde_json::from_slice(body) else {
        return Some("its warnings cannot be read".into());
    };
    // Prometheus 2 lists ten, and then says how many more there are.
    let is_advice = |warning: &str| warning.starts_with("PromQL info") || warning.ends_with("more annotations omitted");
    match warnings.into_iter().flatten().find(|warning| !is_advice(warning)) {
        Some(warning) => Some(format!("warning: {}", text::shorten(&warning, 300))),
        None if is_partial == Some(true) => Some("the answer has isPartial: true".into()),
        None => None,
    }
}

fn series(body: &[u8]) -> Option<Vec<Series>> {
    #[derive(Deserialize)]
    struct Answer {
        data: Data,
    }
    #[derive(Deserialize)]
    #[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
    enum Data {
        Vector(Vec<Sample>),
        Scalar((f64, String)),
    }
    #[derive(Deserialize)]
    struct Sample {
        metric: BTreeMap<String, String>,
        value: (f64, String),
    }
    let samples = match serde_json::from_slice::<Answer>(body).ok()?.data {
        Data::Vector(samples) => samples,
        Data::Scalar(value) => vec![Sample { metric: BTreeMap::new(), value }],
    };
    samples
        .into_iter()
        .map(|sample| Some(Series { labels: sample.metric, value: sample.value.1.parse().ok()? }))
        .collect()
}
