//! Each fault of the link or the server ends in the right result or a clear error: no hang, no false success, no lost object.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    connection::{log_in_as, use_plugin},
    meddler::{Fate, Meddler},
    relay::Relay,
    spare,
    support::{Running, lab::*, repository},
};

fn configs(numbers: Range<usize>, value: &str) -> String {
    numbers.map(|number| config(&format!("c{number:03}"), &format!("k: {value}"))).collect()
}

/// Creates, then updates, creates and prunes, and checks the cluster and the record after each.
#[track_caller]
fn converges(lab: &Lab, size: usize) {
    for (numbers, value) in [(0..size, "old"), (size / 4..size + size / 4, "new")] {
        lab.apply(&configs(numbers.clone(), value), "").ok();
        let live = lab
            .kubectl("get configmaps -l ashore.dev/app -o jsonpath={range.items[*]}{.metadata.name}={.data.k},{end}");
        assert_eq!(live, numbers.clone().map(|number| format!("c{number:03}={value},")).collect::<String>());
        lab.ashore("apps --json").ok().has("/apps/0/objects", size).has("/apps/0/outcome", "healthy");
    }
    assert_eq!(lab.kubectl("get leases -o name"), "");
}

/// A deploy that waits until the ConfigMap `late` exists.
fn held_deploy(lab: &Lab) -> Running {
    let container = format!("{PROBE}, envFrom: [{{configMapRef: {{name: late}}}}]");
    lab.write("app.yaml", &workload("Deployment", "web", "v1", "", &container));
    let mut deploy = lab.start("apply app.yaml --json --tolerate missing-configmap -v");
    deploy.until("missing-configmap");
    deploy
}

#[track_caller]
fn comes_up(lab: &Lab, mut deploy: Running) -> crate::support::Run {
    lab.kubectl_apply(&config("late", ""), "");
    deploy.finish().ok().has("/objects/0/health", "healthy")
}

#[test]
fn an_apply_outlives_cut_connections() {
    let lab = Lab::new();
    let relay = Relay::before(&lab);
    lab.write("app.yaml", &configs(0..400, "v"));
    let mut deploy = lab.start("apply app.yaml --app shop --json -v");
    for _ in 0..8 {
        (0..80).for_each(|_| _ = deploy.until("] PATCH "));
        relay.cut();
    }
    deploy.finish().ok();
    assert!(relay.links() > 2);
    assert_eq!(lab.names("configmaps").len(), 400);
    lab.apply(&configs(0..400, "v"), "").ok().changed(false);
}

#[test]
fn every_write_may_lose_its_answer() {
    let lab = Lab::new();
    let lost = Mutex::new(HashSet::new());
    let _meddler = Meddler::before(&lab, move |request| {
        let mut lost = lost.lock().unwrap();
        let is_first_try = !request.starts_with("GET") && !lost.remove(request) && lost.insert(request.to_owned());
        if is_first_try { Fate::LoseAnswer } else { Fate::Pass }
    });
    converges(&lab, 20);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_429_is_obeyed_and_fewer_requests_are_sent_at_once() {
    let lab = Lab::new();
    let (refused, hasty) = (Arc::new(Mutex::new(HashMap::new())), Arc::new(AtomicUsize::new(0)));
    let (in_flight, seen, too_soon) = (AtomicUsize::new(0), refused.clone(), hasty.clone());
    let _meddler = Meddler::before(&lab, move |request| {
        let last: Option<Instant> = seen.lock().unwrap().get(request).copied();
        too_soon.fetch_add(last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)).into(), SeqCst);
        let has_room = in_flight.fetch_add(1, SeqCst) < 10;
        thread::sleep(Duration::from_millis(50));
        in_flight.fetch_sub(1, SeqCst);
        if has_room || !request.starts_with("PATCH") {
            return Fate::Pass;
        }
        seen.lock().unwrap().insert(request.to_owned(), Instant::now());
        Fate::Refuse(429)
    });
    let run = lab.apply(&configs(0..200, "v"), "-v").ok();
    assert_eq!((lab.names("configmaps").len(), hasty.load(SeqCst)), (200, 0));
    // At a steady 64 at once, ten in each burst would pass, and there would be some two thousand refusals.
    let refusals = run.stderr.lines().filter(|line| line.contains(" 429 ")).count();
    assert!((1..400).contains(&refusals), "{refusals} refusals");
}

#[test]
fn runs_of_500s_and_503s_are_outlived() {
    let lab = Lab::new();
    let count = AtomicUsize::new(0);
    let _meddler = Meddler::before(&lab, move |_| match count.fetch_add(1, SeqCst) % 40 {
        10..13 => Fate::Refuse(500),
        13..16 => Fate::Refuse(503),
        _ => Fate::Pass,
    });
    converges(&lab, 20);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_write_that_always_fails_is_an_error_and_the_next_run_converges() {
    let lab = Lab::new();
    let is_broken = Arc::new(AtomicBool::new(true));
    let broken = is_broken.clone();
    let _meddler = Meddler::before(&lab, move |request| {
        let fails = broken.load(SeqCst) && request.contains("/c001?") && !request.contains("dryRun");
        if fails { Fate::Refuse(500) } else { Fate::Pass }
    });
    let run = lab.apply(&configs(0..2, "old"), "").fails(1, "server-error").says("refused with 500");
    run.did("ConfigMap/c000", "created").did("ConfigMap/c001", "failed");
    is_broken.store(false, SeqCst);
    converges(&lab, 4);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_last_try_that_the_deadline_cuts_short_does_not_hide_the_servers_answer() {
    let lab = Lab::new();
    let _meddler = Meddler::before(&lab, |request| {
        if !request.contains("/c001?") || request.contains("dryRun") {
            return Fate::Pass;
        }
        // A request has a minute, which ends during the second try.
        thread::sleep(Duration::from_secs(35));
        Fate::Refuse(500)
    });
    lab.apply(&configs(0..2, "old"), "").fails(1, "server-error").says("refused with 500").never_says("no answer");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_wait_on_a_server_that_only_fails_is_no_success() {
    let lab = Lab::new();
    let is_broken = Arc::new(AtomicBool::new(false));
    let broken = is_broken.clone();
    let _meddler = Meddler::before(&lab, move |request| {
        let was_broken = broken.fetch_or(request.starts_with("PATCH") && !request.contains("dryRun"), SeqCst);
        if was_broken { Fate::Refuse(503) } else { Fate::Pass }
    });
    lab.write("app.yaml", &web("missing"));
    for limit in ["15s", "150s"] {
        is_broken.store(false, SeqCst);
        lab.kubectl("delete deployment web --ignore-not-found");
        let run = lab.ashore(&format!("apply app.yaml --json --timeout {limit}"));
        assert!(matches!(run.code, Some(1 | 3)), "{run}");
        run.says("refused with 503");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn an_expired_watch_is_begun_again() {
    let lab = Lab::new();
    let count = AtomicUsize::new(0);
    // A server answers 410 to a version from before it started. The cluster's own has been there since version 1.
    let (_, mut other) = spare::move_to(&lab, "");
    let _meddler = Meddler::before(&lab, move |request| match request.split_once("&resourceVersion=") {
        Some((start, _)) if start.contains("/deployments?") && count.fetch_add(1, SeqCst) < 3 => {
            Fate::Rewrite(format!("{start}&resourceVersion=1 HTTP/1.1"))
        }
        _ => Fate::Pass,
    });
    let run = comes_up(&lab, held_deploy(&lab));
    assert!(run.stderr.matches("/deployments?limit=").count() >= 4, "{run}");
    other.wait().unwrap();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_wait_outlives_a_restart_of_the_api_server() {
    let lab = Lab::new();
    let (port, mut first) = spare::move_to(&lab, "");
    let deploy = held_deploy(&lab);
    first.wait().unwrap();
    assert!(!spare::is_ready(&lab));
    let mut second = spare::start(&lab, port, "");
    comes_up(&lab, deploy);
    second.wait().unwrap();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_token_that_expires_in_the_wait_is_renewed_or_named() {
    thread::scope(|scope| {
        for can_renew in [true, false] {
            scope.spawn(move || {
                let lab = Lab::new();
                lab.kubectl_apply(
                    &std::fs::read_to_string(repository().join("examples/deployer-role.yaml")).unwrap(),
                    "",
                );
                lab.kubectl("create secret generic session");
                // No token lasts under ten minutes, and one that is bound to a Secret ends with it.
                let token = lab.kubectl("create token deployer --bound-object-kind Secret --bound-object-name session");
                let offer = |token: &str| lab.write("token", &json!({"status": {"token": token.trim()}}).to_string());
                offer(&token);
                if can_renew {
                    use_plugin(&lab, "cat token")
                } else {
                    log_in_as(&lab, json!({"token": token.trim()}))
                }
                let mut deploy = held_deploy(&lab);
                offer(&lab.kubectl("create token deployer"));
                lab.kubectl("delete secret session");
                deploy.until(" 401 ");
                if can_renew {
                    comes_up(&lab, deploy);
                    assert_eq!(lab.read("runs"), "run\nrun\n");
                } else {
                    deploy.finish().fails(3, "unauthorized").says("written: Deployment/web");
                }
            });
        }
    });
}

#[test]
#[ignore = "scripts/test --all"]
fn a_webhook_that_is_down_gets_the_grace_period() {
    let lab = Lab::new();
    let hook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{\
                name: down.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: none, namespace: $NS}}, \
                objectSelector: {matchLabels: {ashore.dev/app-namespace: $NS}}, \
                rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: ['*']}]}]}";
    lab.kubectl_apply(hook, "");
    eventually("the webhook is in force", || lab.plan(&config("a", ""), "").code == Some(1));
    lab.apply(&config("a", ""), "--grace 1s").fails(1, "webhook-unavailable");
    let mut deploy = lab.start("apply app.yaml --app shop --json --grace 2m");
    deploy.until("webhook-unavailable");
    thread::sleep(Duration::from_secs(20));
    lab.kubectl("delete validatingwebhookconfiguration $NS");
    deploy.finish().ok().says("cleared[webhook-unavailable]");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_wait_outlives_cut_and_silent_connections() {
    let lab = Lab::new();
    let relay = Relay::before(&lab);
    let mut deploy = held_deploy(&lab);
    relay.cut();
    deploy.until("watch=true");
    relay.silence_open_links();
    comes_up(&lab, deploy);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_crash_behind_a_silent_link_is_no_success() {
    let lab = Lab::new();
    let relay = Relay::before(&lab);
    lab.write("app.yaml", &workload("Deployment", "web", "v1", "", "command: [sh, -c, 'sleep 6; exit 1']"));
    let mut deploy = lab.start("apply app.yaml --json --settle 12s --grace 1s");
    deploy.until("must stay up");
    relay.silence_open_links();
    deploy.finish().fails(1, "crash-loop");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_link_that_stays_silent_ends_as_unreachable() {
    let lab = Lab::new();
    let relay = Relay::before(&lab);
    lab.write("app.yaml", &workload("Deployment", "web", "v1", "", "readinessProbe: {tcpSocket: {port: 1}}"));
    let mut deploy = lab.start("apply app.yaml --json --timeout 20s");
    deploy.until("0/1 ready");
    relay.silence_everything();
    deploy.finish().fails(3, "unreachable").says("written: Deployment/web");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_renewal_that_fails_once_is_tried_again() {
    let lab = Lab::new();
    let token = lab.kubectl("config view --raw -o jsonpath={.users[0].user.token}");
    let soon = "$(date -u -d '3 seconds' +%FT%TZ)";
    use_plugin(
        &lab,
        &format!(
            "[ $(wc -l <runs) != 2 ] && echo '{{\"status\": {{\"token\": \"{token}\", \"expirationTimestamp\": \"'{soon}'\"}}}}'"
        ),
    );
    let deploy = held_deploy(&lab);
    eventually("a renewal has failed", || lab.read("runs").lines().count() >= 2);
    comes_up(&lab, deploy);
}

#[test]
fn a_gateway_that_fails_the_first_requests_is_asked_again() {
    let (lab, failures_left) = (Lab::new(), Arc::new(AtomicUsize::new(0)));
    let left = failures_left.clone();
    let _meddler =
        Meddler::before(&lab, move |_| match left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
            Ok(left) => Fate::Answer(502 + (left % 3) as u16, json!("no healthy upstream")),
            Err(_) => Fate::Pass,
        });
    lab.write("app.yaml", &config("a", ""));
    for command in ["apply app.yaml --app shop", "status", "history --app shop"] {
        failures_left.store(3, SeqCst);
        lab.ashore(command).ok();
    }
    failures_left.store(usize::MAX, SeqCst);
    lab.ashore("status --json").fails(3, "unreachable").says("no healthy upstream");
}
