//! Releases of a real program that become Ready, and serve or do not.

use serde_json::{Value, json};

use crate::{
    support::{Run, lab::*},
    traffic::Site,
};

pub const GOOD: &str = "";
pub const BROKEN: &str = "prices.anchor.cents";
const PASSWORD: &str = "correct-horse-battery";

/// A Node server that runs `handler` for each request but its probe's, and logs as morgan does.
pub fn server(handler: &str) -> String {
    format!(
        "const prices = {{}}; process.on('SIGTERM', () => process.exit()); \
         require('http').createServer(async (request, reply) => {{ \
           try {{ if (request.url != '/healthz') {{ {handler} }} }} \
           catch (error) {{ console.error(error); reply.statusCode = 500 }} \
           reply.end('rope'); console.log(request.method, request.url, reply.statusCode, '1 ms') \
         }}).listen(8000, process.env.INTERFACE, () => console.log(process.env.SAYS ?? ''))"
    )
}

fn deployment(name: &str, handler: &str) -> Value {
    let container = json!({
        "name": "app",
        "image": "registry.lab:5000/node:18",
        "command": ["node", "-e", server(handler)],
        "envFrom": [{"secretRef": {"name": "login"}}],
        "ports": [{"containerPort": 8000}],
        "readinessProbe": {"httpGet": {"port": 8000, "path": "/healthz"}, "periodSeconds": 1, "timeoutSeconds": 10},
        "lifecycle": {"preStop": {"sleep": {"seconds": 3}}},
    });
    let pod = json!({"terminationGracePeriodSeconds": 4, "containers": [container]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

fn container(deployment: &mut Value) -> &mut Value {
    &mut deployment["spec"]["template"]["spec"]["containers"][0]
}

fn checked(mut deployment: Value, check: &str) -> Value {
    deployment["metadata"]["annotations"] = json!({"ashore.dev/check": check});
    deployment
}

fn routed(name: &str) -> String {
    service(name, &format!("selector: {{app: {name}}}, ports: [{{port: 8000}}]"))
}

const INGRESS: &str = "---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: web}\nspec: {ingressClassName: traefik, \
    rules: [{host: $NS.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8000}}}}]}}]}\n";

fn app_of(deployment: &Value) -> String {
    format!("{}{}{INGRESS}---\n{deployment:#}\n", secret("login", &format!("PASSWORD: {PASSWORD}")), routed("web"))
}

fn app(handler: &str) -> String {
    app_of(&deployment("web", handler))
}

/// Runs `work` once `site` has served for a while, and returns how many requests failed meanwhile.
pub fn under_traffic(site: &Site, work: impl FnOnce()) -> usize {
    eventually("it serves", || site.get("/").is_ok());
    for _ in 0..60 {
        drop(site.get("/"));
    }
    site.during(work).into_iter().filter(|(answer, _)| answer.is_err()).map(|(_, count)| count).sum()
}

fn site(lab: &Lab) -> Site {
    Site::at("10.213.0.2:80").named(&format!("{}.test", lab.namespace))
}

fn served(run: &Run, object: &str) -> u64 {
    run.object(object)["serving"]["requests"].as_u64().unwrap()
}

fn jobs_and_pods(lab: &Lab) -> usize {
    lab.kubectl("get jobs,pods -o name").lines().count()
}

/// The built-in role, in the test's namespace.
fn as_an_editor(lab: &Lab) -> &'static str {
    lab.kubectl("create rolebinding editor --clusterrole edit --user editor");
    "--as editor"
}

#[test]
fn a_release_that_fails_its_requests_is_rolled_back_and_the_history_keeps_the_evidence() {
    let lab = Lab::new();
    lab.apply(&app(GOOD), "").ok().says("no traffic was seen");
    under_traffic(&site(&lab), || {
        let leaks = "throw new TypeError('cannot log in with ' + process.env.PASSWORD)";
        let run = lab.apply(&app(leaks), "--rollback-on-failure").fails(1, "requests-fail");
        let run = run
            .says("against 0% before the deploy: TypeError: cannot log in")
            .has("/rolledBackTo", 1)
            .never_says(PASSWORD);
        assert!(run.findings()[0]["changed"][0].as_str().unwrap().contains("command"), "{run}");
        assert!(served(&run, "Deployment/web") > 0, "{run}");
    });
    eventually("it serves again", || site(&lab).get("/").is_ok());
    lab.ashore("history --app shop").ok().says("Revision 2: the new pods of Deployment/web fail").never_says(PASSWORD);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_chart_that_fails_a_part_of_its_requests_stays_failed_on_a_rerun_and_its_hotfix_passes() {
    let lab = Lab::new();
    lab.chart(&app(GOOD)).release("apply", "").ok();
    under_traffic(&site(&lab), || {
        lab.chart(&app(&format!("if (Math.random() < 0.3) {BROKEN}")));
        lab.release("apply", "").fails(1, "requests-fail");
        assert_eq!(lab.statuses(), ["deployed", "failed"]);
        lab.release("apply", "").fails(1, "requests-fail");
        let run = lab.chart(&app("/* mended */")).release("apply", "--require serving").ok().warns(&[]);
        assert!(served(&run, "Deployment/web") > 0, "{run}");
    });
    lab.ashore("history --app web").ok().says("Revision 2: the new pods").says("TypeError");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_step_that_breaks_an_unchanged_workload_fails_the_stack_and_nothing_is_rolled_back() {
    let lab = Lab::new();
    let drops = "if (request.url == '/drop') prices.dropped = true; if (prices.dropped) throw new Error('column \"total\" does not exist')";
    lab.write("web.yaml", &app(drops));
    let stack = "name: shop\nsteps:\n- {name: web, manifest: web.yaml}\n";
    lab.write("ashore.yaml", stack);
    lab.ashore("apply --json").ok();
    lab.write("migrate.yaml", &job("migrate", "wget -qO- http://web:8000/drop || true", ""));
    lab.write("ashore.yaml", &format!("{stack}- {{name: migrate, manifest: migrate.yaml}}\n"));
    under_traffic(&site(&lab), || {
        let run = lab.ashore("apply --json --rollback-on-failure").fails(1, "requests-fail");
        let run = run
            .says("the unchanged pods of Deployment/web")
            .says("nothing was rolled back")
            .says("also changed Job/migrate");
        assert!(run.json["rolledBackTo"].is_null() && run.findings()[0]["source"]["file"] == "web.yaml", "{run}");
    });
}

#[test]
fn a_check_needs_no_traffic_and_is_a_proof() {
    let lab = Lab::new();
    let check = "{path: /orders, method: POST, headers: {X-Tenant: a, X-Key: open-sesame-1234}, text: rope}";
    let echoes = "throw new TypeError('refused ' + request.headers['x-key'])";
    let asks_for_it = "if (request.method != 'POST' || request.headers['x-tenant'] != 'a') reply.statusCode = 400";
    let run = lab.apply(&app_of(&checked(deployment("web", asks_for_it), check)), "--require serving").ok();
    assert_eq!(run.object("Deployment/web")["serving"]["summary"], "passed 1 check");
    let run = lab.apply(&app_of(&checked(deployment("web", echoes), check)), "").fails(1, "check-failed");
    run.never_says("refused open-sesame").says("POST /orders on port 8000 of Deployment/web answers 500: TypeError");
    lab.apply(&app_of(&checked(deployment("web", GOOD), "orders")), "").fails(2, "invalid-manifest").changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn only_a_run_that_asks_for_the_proof_fails_without_one() {
    let lab = Lab::new();
    let rules = "[{apiGroups: ['', apps, networking.k8s.io], resources: [pods, secrets, services, deployments, replicasets, ingresses], verbs: ['*']}]";
    let account = lab.account(rules);
    lab.apply(&app(GOOD), &account).ok().says("needs get pods/log");
    lab.apply(&app("/* 2 */"), &format!("{account} --require serving"))
        .fails(1, "not-proven")
        .says("needs get pods/log");
    lab.apply(&app("/* 2 */"), "--require serving").fails(1, "not-proven").says("no traffic was seen");
    lab.apply(&app_of(&checked(deployment("web", "/* 2 */"), "none")), "--require serving").ok();
}

#[test]
fn a_release_that_cannot_be_reached_fails_with_no_traffic() {
    let lab = Lab::new();
    lab.apply(&app(GOOD), "").ok();
    let misnamed = app(GOOD).replace("service: {name: web", "service: {name: wbe");
    lab.apply(&misnamed, "").fails(1, "missing-service");
    lab.apply(&misnamed, "").fails(1, "missing-service");
    lab.apply(&misnamed, "--tolerate missing-service").ok();
    // A run that was not proved answers only for what it wrote.
    std::thread::sleep(std::time::Duration::from_secs(3));
    lab.apply(&(misnamed.clone() + &config("a", "")), "--no-wait").ok();
    lab.apply(&(misnamed + &config("a", "")), "").ok();
    lab.apply(&app(GOOD).replace("selector: {app: web}", "selector: {app: wbe}"), "")
        .fails(1, "selector-matches-nothing");
}

#[test]
fn a_server_on_localhost_fails_it_and_one_that_only_says_so_does_not() {
    let lab = Lab::new();
    let with = |name: &str, value: &str| {
        let (mut web, command) = (deployment("web", GOOD), ["wget", "-qO-", "http://127.0.0.1:8000/healthz"]);
        container(&mut web)["env"] = json!([{"name": name, "value": value}]);
        container(&mut web)["readinessProbe"] =
            json!({"exec": {"command": command}, "periodSeconds": 1, "timeoutSeconds": 10});
        app_of(&web)
    };
    lab.apply(&with("SAYS", "listening on http://localhost:8000"), "").ok().says("no traffic was seen");
    lab.apply(&with("INTERFACE", "127.0.0.1"), "").fails(1, "not-listening").says("localhost only");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_liveness_probe_that_will_kill_the_pod_fails_the_deploy_and_one_that_passes_costs_no_wait() {
    let lab = Lab::new();
    let with_probe = |port: u16, delay: u16| {
        let mut web = deployment("web", GOOD);
        container(&mut web)["livenessProbe"] =
            json!({"httpGet": {"port": port, "path": "/live"}, "initialDelaySeconds": delay, "periodSeconds": 2});
        app_of(&web)
    };
    lab.apply(&with_probe(8000, 3000), "").ok().never_says("fails its liveness probe");
    lab.apply(&with_probe(8080, 12), "").fails(1, "liveness-probe");
}

#[test]
fn a_replay_stops_a_broken_chart_before_any_user_meets_it_with_the_built_in_role() {
    let lab = Lab::new();
    let account = as_an_editor(&lab);
    lab.chart(&app(GOOD)).release("apply", account).ok();
    let failed = under_traffic(&site(&lab), || {
        let run = lab.chart(&app(BROKEN)).release("apply", &format!("{account} --canary 1m --replay"));
        run.fails(1, "requests-fail").says("replayed request").says("TypeError").says("was not written");
    });
    assert_eq!((failed, &lab.get("deployment/web")["metadata"]["generation"]), (0, &json!(1)));
    eventually("the canary has gone", || jobs_and_pods(&lab) == 1);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_canary_that_takes_traffic_ends_at_the_first_harm_and_a_good_one_lets_the_rollout_begin() {
    let lab = Lab::new();
    lab.apply(&app(GOOD), "").ok();
    under_traffic(&site(&lab), || {
        lab.apply(&app(BROKEN), "--canary 1h").fails(1, "requests-fail").says("was not written");
        let run = lab.apply(&app("process.exit(3)").replace("node:18", "node:nowhere"), "--canary 1h --grace 1s");
        assert!(run.fails(1, "image-not-found").findings()[0]["source"]["line"].is_u64());
        assert_eq!(lab.get("deployment/web")["metadata"]["generation"], 1);
        lab.apply(&app("/* 2 */"), "--canary 3s --replay").ok().says("the canary of Deployment/web: served");
    });
    eventually("the canary has gone", || jobs_and_pods(&lab) == 1);
    let mut once = deployment("web", "/* 3 */");
    once["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    lab.plan(&app_of(&once), "--canary 3s --strict").ok().says("gets no canary, since its maxSurge is 0");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_canary_goes_by_itself_after_a_kill() {
    let lab = Lab::new();
    lab.apply(&app(GOOD), "").ok();
    lab.write("next.yaml", &app("/* 2 */"));
    let mut running = lab.start("apply next.yaml --app shop --canary 1h");
    running.until("watching the canary");
    assert_eq!(jobs_and_pods(&lab), 3);
    running.kill();
    eventually("the canary has gone", || jobs_and_pods(&lab) == 1);
    assert_eq!(lab.get("deployment/web")["metadata"]["generation"], 1);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_bake_sees_a_fault_that_begins_later_alone_and_in_a_fleet() {
    let lab = Lab::new();
    let spoils = |version: u8| {
        app(&format!("prices.since ??= Date.now(); if (Date.now() - prices.since > 25000) {BROKEN} /* {version} */"))
    };
    lab.write("web.yaml", &app(GOOD));
    let waves = "environments:\n  prod: {context: lab, targets: {one: {}}, waves: [{targets: [one], bake: 0s}]}\n";
    lab.write("ashore.yaml", &format!("name: shop\nnamespace: $NS\n{waves}steps:\n- {{manifest: web.yaml}}\n"));
    lab.ashore("apply -e prod --json").ok();
    under_traffic(&site(&lab), || {
        lab.write("web.yaml", &app(BROKEN));
        lab.ashore("apply -e prod --json --canary 1h --replay").fails(1, "requests-fail").says("was not written");
        lab.write("web.yaml", &spoils(1));
        lab.ashore("apply -e prod --json --bake 1h --rollback-on-failure")
            .fails(1, "requests-fail")
            .says("before the deploy");
        lab.write("web.yaml", &spoils(2));
        lab.edit("ashore.yaml", "bake: 0s", "bake: 1h");
        lab.ashore("apply -e prod --json --rollback-on-failure").fails(1, "requests-fail").says("before the bake");
    });
    eventually("it serves again", || site(&lab).get("/").is_ok());
}

#[test]
fn a_plan_advises_a_pre_stop_and_stays_strict() {
    let lab = Lab::new();
    let abrupt = |tag: &str| web(tag) + &service("web", "selector: {app: web}, ports: [{port: 8080}]");
    lab.apply(&abrupt("v1"), "--no-wait").ok();
    lab.plan(&abrupt("v2"), "--strict").ok().says("the rollout of Deployment/web may drop requests");
    lab.plan(&abrupt("v1"), "--strict").ok().never_says("preStop");
}

/// With no preStop, and deaf from the moment that it is told to stop.
fn abrupt(name: &str, handler: &str) -> Value {
    let mut deployment = deployment(name, handler);
    container(&mut deployment)["lifecycle"] = Value::Null;
    deployment
}

#[test]
#[ignore = "scripts/test --all"]
fn old_pods_that_stop_at_once_behind_an_ingress_controller_get_a_note() {
    let lab = Lab::new();
    lab.apply(&app_of(&abrupt("web", GOOD)), "").ok();
    under_traffic(&site(&lab), || {
        // A loaded kubelet may report the end of a pod only after the run is over.
        let is_noted = (1..=5).any(|number| {
            let run = lab.apply(&app_of(&abrupt("web", &format!("/* abrupt {number} */"))), "").ok().warns(&[]);
            run.stdout.contains("the old pods of Deployment/web stopped at once under traffic")
        });
        assert!(is_noted);
        lab.apply(&app("/* 2 */"), "").ok();
        lab.apply(&app("/* 3 */"), "").ok().never_says("stopped at once");
    });
}

#[test]
#[ignore = "scripts/test --all"]
fn a_proxy_of_the_app_that_fails_while_old_pods_stop_is_a_warning() {
    let lab = Lab::new();
    // Like many proxies, it looks its upstream up anew only after that has failed.
    let proxies = "prices.peer ??= (await require('dns').promises.lookup('api')).address; \
        try { await fetch(`http://${prices.peer}:8000/`, {signal: AbortSignal.timeout(1000)}) } \
        catch { reply.statusCode = 502; delete prices.peer }";
    let headless = service("api", "clusterIP: None, selector: {app: api}, ports: [{port: 8000}]");
    let both = |handler: &str| format!("{}{headless}---\n{:#}\n", app(proxies), abrupt("api", handler));
    lab.apply(&both(GOOD), "").ok();
    under_traffic(&site(&lab), || {
        let run = lab.apply(&both("/* 2 */"), "").ok().warns(&["dropped-requests"]);
        run.says("while the old pods of Deployment/api stopped, which have no preStop");
    });
}
