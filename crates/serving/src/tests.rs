//! Whole watches of a simulated workload, on a clock that takes no time.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use ashore_report::{Code, Event, Failure, Finding, GroupKind, ObjectKey, Printer, Redactor, Reporter, Tally};
use async_trait::async_trait;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::*;

/// The status of a request, by the seconds since the deploy began and a number from 0 to 1.
type Behaviour = Box<dyn Fn(f64, f64) -> u16>;

const HISTORY: f64 = 60.0;
/// The new pod is Ready, and the old one has gone.
const NEW_FROM: f64 = 2.0;
const OLD_UNTIL: f64 = 5.0;
const PATHS: [&str; 4] = ["/", "/orders", "/orders/17", "/search?q=rope"];

struct Simulation {
    began: Instant,
    /// Requests a second, for each pod.
    rate: f64,
    old: Option<Behaviour>,
    new: Behaviour,
    seed: u64,
    /// Of each revision.
    pods: usize,
    lines_read: RefCell<HashMap<String, usize>>,
}

fn time(seconds: f64) -> Timestamp {
    Timestamp::from_millisecond(1_800_000_000_000 + (seconds * 1000.0) as i64).unwrap()
}

fn key() -> ObjectKey {
    GroupKind::new("apps", "Deployment").named("shop", "api")
}

#[async_trait(?Send)]
impl Platform for Simulation {
    fn noun(&self) -> &'static str {
        "pod"
    }

    fn now(&self) -> Timestamp {
        time(self.began.elapsed().as_secs_f64())
    }

    async fn look(&mut self, _: &[ObjectKey]) -> Result<Vec<Option<WorkloadState>>, Failure> {
        let now = self.began.elapsed().as_secs_f64();
        let pod = |name: &str, started| Instance {
            id: name.into(),
            name: name.into(),
            is_ready: true,
            is_current: name == "new",
            containers: vec![Container { name: "app".into(), started: Some(time(started)), ..Container::default() }],
            ports: vec![8000],
            ..Instance::default()
        };
        let old = (now < OLD_UNTIL && self.old.is_some()).then(|| pod("old", -HISTORY));
        let revisions = old.into_iter().chain((now >= NEW_FROM).then(|| pod("new", NEW_FROM)));
        let copies = |pod: Instance| {
            (0..self.pods).map(move |number| Instance { id: format!("{}-{number}", pod.id), ..pod.clone() })
        };
        let instances = revisions.flat_map(copies).collect();
        Ok(vec![Some(WorkloadState { instances, is_rolled_out: now >= OLD_UNTIL })])
    }

    async fn read_log(
        &self,
        _: &ObjectKey,
        pod: &Instance,
        _: &str,
        part: LogPart,
    ) -> Result<Vec<(Timestamp, String)>, String> {
        let LogPart::Since { time: since, lines } = part else { return Ok(Vec::new()) };
        let (start, behaviour) =
            if pod.name == "new" { (NEW_FROM, &self.new) } else { (-HISTORY, self.old.as_ref().unwrap()) };
        let count = ((self.began.elapsed().as_secs_f64() - start) * self.rate) as usize;
        let at = |number: &usize| start + *number as f64 / self.rate;
        let line = |number: usize| {
            let chance = fastrand::Rng::with_seed(
                self.seed << 32 ^ (number * 2 + pod.name.len() % 2 + usize::from(start > 0.0) * 999_999) as u64,
            )
            .f64();
            (time(at(&number)), format!("GET {} {} 1 ms", PATHS[number % PATHS.len()], behaviour(at(&number), chance)))
        };
        let log: Vec<_> =
            (count.saturating_sub(lines)..count).filter(|number| time(at(number)) >= since).map(line).collect();
        *self.lines_read.borrow_mut().entry(pod.id.clone()).or_default() += log.len();
        Ok(log)
    }

    async fn send(&self, _: &ObjectKey, _: &Instance, _: u16, _: &[&HttpRequest]) -> Result<Vec<Answer>, String> {
        Err("nothing can be sent".into())
    }

    async fn register_secrets(&mut self, _: &ObjectKey) {}

    fn locate(&self, finding: Finding) -> Finding {
        finding
    }
}

struct Silent;

impl Printer for Silent {
    fn print(&mut self, _: &Event, _: Option<&str>) {}
}

struct Ending {
    error: Option<Finding>,
    warnings: Vec<Code>,
    /// Since the rollout was over.
    seconds: f64,
    most_lines_read: usize,
}

async fn deploy(rate: f64, old: Option<Behaviour>, new: Behaviour, seed: u64, options: &Options) -> Ending {
    let reporter = Reporter::new("apply", Redactor::default(), Box::new(Silent));
    let change = if old.is_some() { Change::NewPods } else { Change::Unproven(None) };
    let mut simulation =
        Simulation { began: Instant::now(), rate, old, new, seed, pods: 1, lines_read: RefCell::default() };
    let subject =
        Subject { key: key(), api_version: "apps/v1".into(), change, checks: Checks::default(), has_failed: false };
    let mut watch = Watch::new(vec![subject], options);
    watch.read_baseline(&mut simulation, &reporter).await.unwrap();
    tokio::select! {
        _ = watch.follow(&mut simulation, &reporter, false) => {}
        () = sleep(Duration::from_secs_f64(OLD_UNTIL)) => {}
    }
    let result = watch.prove(&mut simulation, &reporter, Timing::new(time(OLD_UNTIL), options.bake)).await;
    Ending {
        error: result.err().map(|failure| failure.findings[0].clone()),
        warnings: reporter.findings().iter().map(|finding| finding.code).collect(),
        seconds: simulation.began.elapsed().as_secs_f64() - OLD_UNTIL,
        most_lines_read: simulation.lines_read.take().into_values().max().unwrap_or_default(),
    }
}

fn failing(share: f64) -> Behaviour {
    Box::new(move |_, chance| if chance < share { 500 } else { 200 })
}

fn failing_between(from: f64, until: f64) -> Behaviour {
    Box::new(move |time, _| if (from..until).contains(&time) { 503 } else { 200 })
}

async fn upgrade(rate: f64, old: Behaviour, new: Behaviour) -> Ending {
    deploy(rate, Some(old), new, 1, &Options::default()).await
}

#[tokio::test(start_paused = true)]
async fn new_pods_that_are_clearly_worse_fail_it_at_any_rate_of_traffic() {
    for (rate, before, after) in
        [(20.0, 0.0, 1.0), (1.0, 0.0, 1.0), (20.0, 0.0, 0.1), (20.0, 0.05, 0.4), (5000.0, 0.01, 0.06)]
    {
        let error = upgrade(rate, failing(before), failing(after)).await.error;
        let error = error.unwrap_or_else(|| panic!("{rate} a second, {before} then {after}"));
        assert_eq!((error.code, error.serving.unwrap().outlasts_a_rollback), (Code::RequestsFail, false));
    }
}

#[tokio::test(start_paused = true)]
async fn the_cause_has_both_rates_and_the_evidence_has_the_routes_without_their_queries() {
    let error = upgrade(20.0, failing(0.0), failing(1.0)).await.error.unwrap();
    assert_eq!(error.cause, "the new pods of Deployment/api fail 100% of their requests, against 0% before the deploy");
    assert!(error.evidence.iter().all(|line| !line.contains("rope")) && error.evidence.len() == 4, "{error:?}");
    assert_eq!(error.serving.unwrap().baseline, Some(Tally { failed: 0, total: 1000 }));
}

#[tokio::test(start_paused = true)]
async fn a_warm_up_a_blip_and_a_hotfix_pass() {
    for (name, old, new) in [
        ("warm-up", failing(0.0), failing_between(0.0, NEW_FROM + 5.0)),
        ("blip of both", failing_between(3.0, 11.0), failing_between(3.0, 11.0)),
        ("blip after the old pods", failing(0.0), failing_between(7.0, 16.0)),
        ("hotfix", failing(1.0), failing(0.0)),
        ("half a hotfix", failing(0.4), failing(0.2)),
        ("hotfix of an outage that has just begun", failing_between(-3.0, 99.0), failing(0.5)),
        ("callers' mistakes", failing(0.0), Box::new(|_, chance| if chance < 0.3 { 404 } else { 200 })),
    ] {
        assert_eq!(upgrade(20.0, old, new).await.error, None, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn where_the_old_pods_begin_to_fail_too_a_rollback_is_no_cure() {
    let error = upgrade(20.0, failing_between(0.5, 999.0), failing(1.0)).await.error.unwrap();
    assert!(
        error.serving.unwrap().outlasts_a_rollback && error.cause.starts_with("both the old and the new"),
        "{error:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn what_failed_as_much_before_is_a_warning() {
    let ending = upgrade(20.0, failing(0.3), failing(0.3)).await;
    assert_eq!((ending.error, ending.warnings), (None, vec![Code::RequestsFail]));
}

#[tokio::test(start_paused = true)]
async fn a_release_that_refuses_all_that_was_served_fails() {
    let error = upgrade(20.0, failing(0.0), Box::new(|_, _| 404)).await.error.unwrap();
    assert!(error.fix.contains("refuses what the old one served"), "{error:?}");
}

#[tokio::test(start_paused = true)]
async fn a_first_install_fails_only_if_most_requests_do() {
    for (share, fails) in [(1.0, true), (0.3, false)] {
        assert_eq!(deploy(20.0, None, failing(share), 1, &Options::default()).await.error.is_some(), fails);
    }
}

#[tokio::test(start_paused = true)]
async fn a_healthy_deploy_is_watched_briefly_and_a_fast_log_is_sampled() {
    for (rate, longest) in [(0.0, 0.8), (0.1, 8.5), (20.0, 8.5), (10_000.0, 3.5)] {
        let ending = upgrade(rate, failing(0.0), failing(0.0)).await;
        assert!(ending.error.is_none() && ending.seconds <= longest, "{rate}: {}", ending.seconds);
        assert!(ending.most_lines_read <= 15_000);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bake_sees_what_begins_later_and_a_required_proof_needs_a_request() {
    let bake = Options { bake: Duration::from_secs(300), ..Options::default() };
    assert!(upgrade(5.0, failing(0.0), failing_between(200.0, 999.0)).await.error.is_none());
    let ending = deploy(5.0, Some(failing(0.0)), failing_between(200.0, 999.0), 1, &bake).await;
    assert!(ending.error.is_some() && ending.seconds < 220.0, "{}", ending.seconds);
    let required = Options { requires_serving: true, ..Options::default() };
    assert_eq!(deploy(0.0, None, failing(0.0), 1, &required).await.error.unwrap().code, Code::NotProven);
    assert_eq!(deploy(5.0, None, failing(0.0), 1, &required).await.error, None);
}

#[tokio::test(start_paused = true)]
async fn pods_that_have_failed_are_held_to_their_baseline_again_and_must_show_a_request() {
    for (rate, share, code) in
        [(20.0, 0.3, Some(Code::RequestsFail)), (0.0, 0.3, Some(Code::NotProven)), (20.0, 0.0, None)]
    {
        let reporter = Reporter::new("apply", Redactor::default(), Box::new(Silent));
        let (old, new, lines_read) = (None, failing(share), RefCell::default());
        let mut simulation = Simulation { began: Instant::now(), rate, old, new, seed: 1, pods: 1, lines_read };
        sleep(Duration::from_secs(100)).await;
        let change = Change::Unproven(Some(Tally { failed: 0, total: 500 }));
        let subject =
            Subject { key: key(), api_version: String::new(), change, checks: Checks::default(), has_failed: true };
        let result = Watch::new(vec![subject], &Options::default())
            .prove(&mut simulation, &reporter, Timing::new(time(100.0), Duration::ZERO))
            .await;
        assert_eq!(result.err().map(|failure| failure.findings[0].code), code);
    }
}

fn under_traffic(rate: f64, pods: usize, new: Behaviour) -> (Simulation, Watch, Reporter) {
    let (old, lines_read) = (Some(failing(0.0)), RefCell::default());
    let subject = Subject::new(key(), "apps/v1".into(), Change::NewPods);
    (
        Simulation { began: Instant::now(), rate, old, new, seed: 1, pods, lines_read },
        Watch::new(vec![subject], &Options::default()),
        Reporter::new("apply", Redactor::default(), Box::new(Silent)),
    )
}

/// The gates of a stack whose steps all change, and then its last watch. Returns the seconds that they took.
async fn stack(steps: Vec<Behaviour>) -> Result<f64, Failure> {
    let (mut spent, mut watches) = (Duration::ZERO, Vec::new());
    for new in steps {
        let (mut simulation, mut watch, reporter) = under_traffic(10.0, 1, new);
        watch.read_baseline(&mut simulation, &reporter).await?;
        sleep(Duration::from_secs_f64(OLD_UNTIL)).await;
        let (began, timing) = (Instant::now(), Timing { settled: simulation.now(), at_least: Duration::ZERO, spent });
        watch.gate(&mut simulation, &reporter, timing).await?;
        spent += began.elapsed();
        watches.push((simulation, watch, reporter));
    }
    let began = Instant::now();
    let last = watches.iter_mut().map(async |(simulation, watch, reporter)| {
        let timing = Timing { settled: simulation.now(), at_least: Duration::ZERO, spent };
        watch.prove(simulation, reporter, timing).await
    });
    futures::future::try_join_all(last).await?;
    Ok((spent + began.elapsed()).as_secs_f64())
}

#[tokio::test(start_paused = true)]
async fn the_steps_of_a_stack_share_one_allowance_and_the_last_of_many_is_still_proved() {
    for count in [1, 2, 5, 30] {
        let good = || Vec::from_iter((0..count).map(|_| failing(0.0)));
        let seconds = stack(good()).await.unwrap();
        assert!((8.0..=9.1).contains(&seconds), "{count} steps: {seconds}");
        let mut steps = good();
        steps.push(failing(0.3));
        assert_eq!(stack(steps).await.unwrap_err().findings[0].code, Code::RequestsFail, "{count} steps");
    }
}

#[tokio::test(start_paused = true)]
async fn of_a_thousand_pods_five_old_and_five_new_ones_are_read() {
    let (mut simulation, mut watch, reporter) = under_traffic(10_000.0, 1000, failing(1.0));
    watch.read_baseline(&mut simulation, &reporter).await.unwrap();
    sleep(Duration::from_secs_f64(OLD_UNTIL)).await;
    let result = watch.prove(&mut simulation, &reporter, Timing::new(time(OLD_UNTIL), Duration::ZERO)).await;
    assert_eq!(result.unwrap_err().findings[0].code, Code::RequestsFail);
    let lines_read = simulation.lines_read.take();
    assert!(lines_read.len() == 10 && lines_read.values().all(|lines| *lines <= 30_000), "{lines_read:?}");
}

/// The rate that docs/serving.md states.
#[tokio::test(start_paused = true)]
async fn chance_alone_fails_none_of_a_thousand_good_deploys() {
    for seed in 0..1000 {
        let (rate, share) = ([1.0, 2.0, 4.0][seed as usize % 3], [0.02, 0.05, 0.1, 0.2, 0.4][seed as usize % 5]);
        let ending = deploy(rate, Some(failing(share)), failing(share), seed, &Options::default()).await;
        assert_eq!(ending.error, None, "seed {seed}");
    }
}
