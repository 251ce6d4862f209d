use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
};

use crate::{
    support::{Running, lab::*, run},
    traffic,
};

fn app(tag: &str, port: u16) -> String {
    let command = format!("command: [sh, -c, 'echo $TAG >/www/index.html; exec httpd -f -p {port} -h /www']");
    let container = format!(
        "{command}, ports: [{{name: web, containerPort: {port}}}], readinessProbe: {{httpGet: {{port: web}}, periodSeconds: 1}}"
    );
    workload("Deployment", "web", tag, "replicas: 2", &container)
        + &service("web", "selector: {app: web}, ports: [{name: public, port: 80, targetPort: web}]")
}

fn address(running: &Running) -> String {
    running.first_output().strip_prefix("http://").unwrap().into()
}

#[test]
fn it_keeps_answering_through_a_rolling_update_that_moves_the_port() {
    let lab = Lab::new();
    lab.apply(&app("v1", 8080), "").ok();
    let mut running = lab.start("forward service/web 80");
    let address = address(&running);
    assert!(address.starts_with("127.0.0.1:"));
    let answers = traffic::during(&address, || {
        lab.apply(&app("v2", 9090), "").ok();
        eventually("only new pods", || lab.kubectl("get pods -o name").lines().count() == 2);
    });
    assert!(answers.keys().all(Result::is_ok) && answers.contains_key(&Ok("v1".into())), "{answers:?}");
    assert_eq!(traffic::get(&address), Ok("v2".into()));
    running.signal("INT").finish().exits(130).never_says("error");
}

#[test]
fn each_target_and_way_of_naming_a_port_works_and_a_failed_connection_ends_nothing() {
    let lab = Lab::new();
    lab.apply(&app("v1", 8080), "").ok();
    let (pod, local) = (lab.kubectl("get pods -o jsonpath={.items[0].metadata.name}"), fastrand::u16(20000..30000));
    for target in ["svc/web", "svc/web public", "deploy/web web", &format!("{pod} 8080")] {
        assert_eq!(traffic::get(&address(&lab.start(&format!("forward {target}")))), Ok("v1".into()), "{target}");
    }
    let mut running = lab.start(&format!("forward deploy/web 81 {local}:8080 --json"));
    let report: serde_json::Value = running.first_output().parse().unwrap();
    assert!(traffic::get(&report["url"].as_str().unwrap()["http://".len()..]).is_err());
    running.until("refused");
    let mut half_closed = TcpStream::connect(("127.0.0.1", local)).unwrap();
    half_closed.write_all(b"GET / HTTP/1.0\r\n\r\n").and_then(|()| half_closed.shutdown(Shutdown::Write)).unwrap();
    let mut reply = String::new();
    half_closed.read_to_string(&mut reply).unwrap();
    assert!(reply.ends_with("v1\n"), "{reply}");

    lab.ashore(&format!("forward svc/web {local}:80 --json")).fails(2, "usage").says("cannot listen");
    lab.ashore("forward svc/web 8080 --json").fails(2, "usage").says("80 (public)");
    lab.ashore("forward svc/none --json").fails(1, "not-found");
    let reader = lab.account("[{apiGroups: [''], resources: [services, pods], verbs: [get, list, watch]}]");
    lab.ashore(&format!("forward svc/web --json {reader}")).fails(1, "forbidden").says("portforward");
    lab.kubectl("scale deployment/web --replicas 0");
    eventually("no pods", || lab.kubectl("get pods -o name").is_empty());
    lab.ashore("forward svc/web --json").fails(1, "resource-not-ready");
}

#[test]
fn a_command_gets_the_url_and_a_secret_and_gives_its_exit_code() {
    let lab = Lab::new();
    lab.apply(&(app("v1", 8080) + &secret("login", "api.token: marker-77d0-value")), "").ok();
    let with = |flags: &str, script: &str| {
        Running::start(lab.command(&format!("forward svc/web {flags} -- sh -c")).arg(script), b"")
    };
    let script = r#"curl -s --noproxy '*' "$ASHORE_URL"; test "$TOKEN" = marker-77d0-value && exit 7"#;
    assert_eq!(
        with("-v --secret-env TOKEN=login/api.token", script).finish().exits(7).never_says("marker").stdout,
        "v1\n"
    );
    with("--json", "echo noise").finish().ok().has("/exitCode", 0);
    with("--json --secret-env TOKEN=login/tokn", "true").finish().fails(1, "missing-key");
    with("", "trap 'kill $!; exit 9' TERM; echo up >&2; sleep 99 & wait").until("up").signal("TERM").finish().exits(9);
    run(&mut lab.command("forward svc/web --json -- no-such-program")).fails(2, "missing-program");
}
