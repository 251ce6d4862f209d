//! Ashore's own requests: declared checks, and the replay of what the old pods have answered.

use std::{collections::HashMap, time::Duration};

use ashore_report::{Code, Finding, ObjectKey, ServingFault, text};
use ashore_syntax::log::Request;
use tokio::time::{Instant, sleep};

use crate::{Answer, Check, HttpRequest, Instance, Platform, workload::Workload};

/// A pod that is Ready may still be warming up.
const PATIENCE: Duration = Duration::from_secs(8);
const AGAIN: Duration = Duration::from_secs(1);
const MOST_REPLAYED: usize = 50;
const MOST_OF_A_ROUTE: usize = 3;
const QUOTED: usize = 200;
const SHOWN: usize = 3;

pub(crate) enum Fault {
    /// Why Ashore could not send them.
    NotSent(String),
    Failed(Box<Finding>),
}

/// One instance, and the paths that it has been sent.
pub(crate) struct Recipient<'a, P> {
    pub platform: &'a P,
    pub workload: &'a ObjectKey,
    pub instance: &'a Instance,
    pub sent: Vec<String>,
}

impl<'a, P: Platform> Recipient<'a, P> {
    pub fn new(platform: &'a P, workload: &'a ObjectKey, instance: &'a Instance) -> Self {
        Self { platform, workload, instance, sent: Vec::new() }
    }

    async fn send(&mut self, port: u16, requests: &[&HttpRequest]) -> Result<Vec<Answer>, Fault> {
        self.sent.extend(requests.iter().map(|request| request.path.clone()));
        self.platform.send(self.workload, self.instance, port, requests).await.map_err(Fault::NotSent)
    }

    fn failed(&self, code: Code, cause: String, fix: &str, evidence: Vec<String>) -> Fault {
        let place = format!("{} {}", self.platform.noun(), self.instance.name);
        let finding = Finding::new(code, cause, fix).on(self.workload).quoting([place]).quoting(evidence);
        Fault::Failed(Finding { serving: Some(ServingFault::default()), ..finding }.into())
    }

    /// In their order, up to the first that fails.
    pub async fn run_checks(&mut self, checks: &[Check]) -> Result<(), Fault> {
        let deadline = Instant::now() + PATIENCE;
        for check in checks {
            let Some(port) = check.port.or(self.instance.ports.first().copied()) else {
                let cause = format!("the check {} of {} has no port to go to", check.title(), self.workload);
                return Err(self.failed(Code::CheckFailed, cause, "give the check a port", Vec::new()));
            };
            loop {
                let answer = self.send(port, &[&check.request]).await?.pop().unwrap_or(Answer::Refused);
                let Some(fault) = check.fault(&answer) else { break };
                if check.may_repeat(&answer) && Instant::now() < deadline {
                    sleep(AGAIN).await;
                    continue;
                }
                let cause = format!("{} on port {port} of {} {fault}", check.title(), self.workload);
                let fix = "correct what this deploy has changed; if the new response is intended, update the check";
                return Err(self.failed(Code::CheckFailed, cause, fix, quote(&answer)));
            }
        }
        Ok(())
    }

    /// Returns how many it has answered well. A request counts against it only if `control`, an old pod, answers that well now.
    pub async fn replay(&mut self, requests: &[Request], control: &mut Self) -> Result<u64, Fault> {
        let port = |instance: &Instance| instance.ports.first().copied();
        let Some((own_port, old_port)) = port(self.instance).zip(port(control.instance)) else {
            return Err(Fault::NotSent(format!("{} declares no port", self.workload)));
        };
        let to_send =
            |logged: &Request| HttpRequest { method: logged.method.clone(), ..HttpRequest::get(&logged.path) };
        let mut open: Vec<_> = requests.iter().map(|logged| (logged, to_send(logged))).collect();
        let (deadline, mut answered, mut is_controlled) = (Instant::now() + PATIENCE, 0, false);
        loop {
            let answers = self.send(own_port, &open.iter().map(|(_, request)| request).collect::<Vec<_>>()).await?;
            answered += answers.iter().filter(|answer| answer.is_success()).count();
            let mut bad: Vec<_> = open.into_iter().zip(answers).filter(|(_, answer)| !answer.is_success()).collect();
            if !bad.is_empty() && !std::mem::replace(&mut is_controlled, true) {
                let again = bad.iter().map(|((_, request), _)| request).collect::<Vec<_>>();
                let mut old_answers = control.send(old_port, &again).await?.into_iter();
                bad.retain(|_| old_answers.next().is_some_and(|answer| answer.is_success()));
            }
            // A release may rightly drop some paths, as it does the files of its last build.
            if bad.len() < 4 * answered {
                bad.retain(|(_, answer)| answer.status().is_none_or(|status| status >= 500));
            }
            if bad.is_empty() {
                return Ok(answered as u64);
            }
            if Instant::now() >= deadline {
                return Err(self.replay_failed(&bad, answered));
            }
            open = bad.into_iter().map(|(request, _)| request).collect();
            sleep(AGAIN).await;
        }
    }

    fn replay_failed(&self, bad: &[((&Request, HttpRequest), Answer)], answered: usize) -> Fault {
        let line = |((logged, _), answer): &((&Request, HttpRequest), Answer)| match answer {
            Answer::Given { status, .. } => format!("{} got {status}", logged.route()),
            Answer::Refused => format!("{} found nothing listening", logged.route()),
            Answer::Missing(why) => format!("{} got no answer ({why})", logged.route()),
        };
        let mut lines: Vec<_> = bad.iter().map(line).collect();
        lines.dedup();
        lines.truncate(SHOWN);
        let (noun, all) = (self.platform.noun(), text::count(bad.len() + answered, "replayed request"));
        let cause = format!("a new {noun} of {} fails {} of {all} that an old one answers", self.workload, bad.len());
        self.failed(Code::RequestsFail, cause, crate::findings::NO_BETTER_FIX, lines)
    }
}

/// The body of a success is the users' data, so only that of a failure is shown.
fn quote(answer: &Answer) -> Vec<String> {
    let Answer::Given { status: 400.., body } = answer else { return Vec::new() };
    let words = body.split_whitespace().take(QUOTED).collect::<Vec<_>>().join(" ");
    if words.is_empty() { Vec::new() } else { vec![format!("answer: {}", text::shorten(&words, QUOTED))] }
}

/// The latest distinct requests, a few of each route, so that a busy route does not crowd out a rare one.
pub(crate) fn to_replay(workload: &Workload) -> Vec<Request> {
    let mut by_route = HashMap::<String, Vec<&Request>>::new();
    let activities = workload.side(false).flat_map(|seen| seen.activities.values());
    for request in activities.flat_map(|activity| activity.replayable.iter().rev()) {
        let known = by_route.entry(request.route()).or_default();
        let is_valid = request.path.is_ascii() && request.path.parse::<http::uri::PathAndQuery>().is_ok();
        if is_valid && known.len() < MOST_OF_A_ROUTE && known.iter().all(|other| other.path != request.path) {
            known.push(request);
        }
    }
    let mut ranked: Vec<_> = by_route.into_values().flat_map(|requests| requests.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, request)| (*rank, &request.path));
    let mut chosen: Vec<_> = ranked.into_iter().take(MOST_REPLAYED).map(|(_, request)| request.clone()).collect();
    chosen.sort_by_key(Request::route);
    chosen
}
