//! Against a real Prometheus, which scrapes the canary.

use crate::{
    fixture::*,
    support::{Running, lab::*},
};

const PROMETHEUS: &str = "command: [sh, -c, 'echo \"$CONFIG\" >/tmp/p.yml; exec prometheus --config.file /tmp/p.yml --storage.tsdb.path /tmp/data'], \
    readinessProbe: {httpGet: {port: 9090, path: /-/ready}, periodSeconds: 1, timeoutSeconds: 10}, \
    env: [{name: CONFIG, value: '{global: {scrape_interval: 1s}, scrape_configs: [{job_name: web, static_configs: [{targets: [\"web:8080\"]}]}]}'}]";

fn start_prometheus(lab: &Lab) {
    let deployment = workload("Deployment", "prometheus", "2", "", PROMETHEUS).replace("/app:", "/prometheus:");
    let services = [("prometheus", 9090), ("web", 8080)]
        .map(|(name, port)| service(name, &format!("selector: {{app: {name}}}, ports: [{{port: {port}}}]")));
    lab.kubectl_apply(&(deployment + &services.concat()), "");
    lab.ashore("wait deployment/prometheus").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_metric_that_turns_bad_in_the_bake_stops_the_fleet_and_a_good_one_lets_it_pass() {
    let metric = "{service: 'prometheus:9090', query: 'error_ratio{tag=\"{{tag}}\"}', condition: value < 0.05}";
    let wave =
        format!("{{targets: [canary], bake: 3m, every: 1s, gate: [{{name: errors, timeout: 90s, metric: {metric}}}]}}");
    let fleet = Fleet::deployed(&format!("[{wave}, {{targets: [eu, us]}}]"));
    start_prometheus(&fleet.lab);
    fleet.pods_then("echo \"error_ratio{tag=\\\"$TAG\\\"} 0.01\" >/www/metrics; sleep 9999");

    let mut running = fleet.start("apply --var tag=v2 --rollback-on-failure --json -v");
    running.until("canary: baking");
    let ask = "get --raw /api/v1/namespaces/$NS/services/prometheus:9090/proxy/api/v1/query?query=error_ratio";
    eventually("it is scraped", || fleet.kubectl("canary", ask).contains("0.01"));
    fleet.kubectl("canary", "exec deployment/web -- sed -i s/0.01/0.4/ /www/metrics");
    let run = running.finish().fails(1, "metric-failed").ends(["failed", "unreached", "unreached"]);
    run.says("value < 0.05").says(r#"tag=\"v2\"} is 0.4"#).points_at("ashore.yaml:11");
    assert_eq!(fleet.tags(), ["v1"; 3]);

    fleet.lab.edit("ashore.yaml", "bake: 3m", "bake: 3s");
    fleet.ashore("apply --var tag=v3").ok().ends(["done"; 3]);
    assert_eq!(fleet.tags(), ["v3"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_hotfix_is_not_judged_by_the_errors_of_the_revision_before_it() {
    let metric = "{service: 'prometheus:9090', query: 'max_over_time(error_ratio[30s])', condition: value < 0.05}";
    let fleet = Fleet::new(AT_ONCE);
    start_prometheus(&fleet.lab);
    fleet.pods_then("[ $TAG = v1 ] && R=0.4 || R=0.01; echo error_ratio $R >/www/metrics; sleep 9999");
    let fleet = fleet.then(&format!("[{{targets: [canary], gate: [{{metric: {metric}}}]}}, {{targets: [eu, us]}}]"));
    let ask = "get --raw /api/v1/namespaces/$NS/services/prometheus:9090/proxy/api/v1/query?query=error_ratio";
    eventually("it is scraped", || fleet.kubectl("canary", ask).contains("\"0.4\""));
    fleet.ashore("apply --var tag=v2").ok().ends(["done"; 3]);
}

#[test]
#[ignore = "scripts/test --all"]
fn only_data_that_meets_the_condition_is_a_pass_by_a_service_and_by_a_url() {
    let lab = Lab::new();
    start_prometheus(&lab);
    let tunnel = Running::start(&mut lab.command("forward service/prometheus 9090"), b"");
    let url = tunnel.first_output();
    let check = |source: &str, query: &str, condition: &str| {
        let step = format!("{{timeout: 1s, metric: {{{source}, query: '{query}', condition: '{condition}'}}}}");
        lab.write("ashore.yaml", &format!("name: shop\nvars: {{most: 3}}\nsteps: [{step}]"));
        lab.ashore("apply --json")
    };
    let two_series = r#"label_replace(vector(1), "a", "x", "", "") or label_replace(vector(5), "a", "y", "", "")"#;
    for source in [
        format!("url: '{url}', headers: {{Authorization: Bearer some-long-token}}"),
        "service: '$NS/prometheus:9090'".into(),
    ] {
        for (query, condition) in
            [("vector(2)", "value < most"), ("1 + 1", "value == 2"), (two_series, r#"labels.a == "y" || value < 2.5"#)]
        {
            check(&source, query, condition).ok();
        }
        for (query, code, said) in [
            (two_series, "metric-failed", r#"{a=\"y\"} is 5"#),
            ("vector(1) / 0", "metric-failed", "is inf"),
            ("no_such_series", "no-metric-data", "matches no series"),
            ("vector(0) / 0", "no-metric-data", "NaN"),
            ("sum(", "metric-failed", "parse error"),
            ("up[1m]", "metric-failed", "neither a vector"),
        ] {
            check(&source, query, "value < 3").fails(1, code).says(said).never_says("some-long-token");
        }
    }
    check("service: 'web:8080'", "up", "value > 0").fails(1, "no-metric-data").says("no endpoints");
    check("service: 'prometeus:9090'", "up", "value > 0").fails(1, "metric-failed").says("not found");
    drop(tunnel);
    check(&format!("url: '{url}'"), "up", "value > 0").fails(1, "no-metric-data").says("cannot be reached");
}

/// A stand-in for Thanos and VictoriaMetrics, whose answers a Prometheus cannot be made to give.
#[test]
#[ignore = "scripts/test --all"]
fn partial_data_is_no_pass_and_a_slow_answer_through_a_service_is_one() {
    let lab = Lab::new();
    let vector =
        r#""status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "0"]}]}"#;
    let answers = [
        ("thanos", r#""warnings": ["PromQL info: a remark", "receive series from store-1: connection refused"]"#),
        ("victoria", r#""isPartial": true"#),
        ("advice", r#""isPartial": false, "warnings": ["PromQL info: metric might not be a counter"], "infos": ["a"]"#),
    ];
    let mut script =
        "mkdir -p /www/cgi-bin; printf '#!/bin/sh\\nsleep 5; echo; cat /www/advice/api/v1/query' >/www/cgi-bin/slow; \
                      chmod +x /www/cgi-bin/slow; "
            .to_owned();
    for (name, more) in answers {
        script += &format!("mkdir -p /www/{name}/api/v1; echo '{{{vector}, {more}}}' >/www/{name}/api/v1/query; ");
    }
    let container = format!("{PROBE}, command: [sh, -c, {}]", serde_json::json!(script + "exec serve"));
    let store = workload("Deployment", "store", "v1", "", &container);
    lab.apply(&(store + &service("store", "selector: {app: store}, ports: [{port: 8080}]")), "").ok();
    let check = |path: &str, timeout: &str| {
        let metric = format!("{{service: 'store:8080', path: /{path}, query: errors, condition: value < 1}}");
        lab.write("ashore.yaml", &format!("name: gate\nsteps: [{{timeout: {timeout}, metric: {metric}}}]"));
        lab.ashore("apply --json")
    };
    check("advice", "30s").ok();
    check("cgi-bin/slow", "10s").ok();
    check("thanos", "1s").fails(1, "no-metric-data").says("store-1: connection refused");
    check("victoria", "1s").fails(1, "no-metric-data").says("isPartial");
}
