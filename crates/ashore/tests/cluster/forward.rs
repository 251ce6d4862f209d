use std::{
    io::{ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    time::Duration,
};

use crate::{
    relay::Relay,
    spare,
    support::{HANG, Running, lab::*, run},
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
    let answers = traffic::Site::at(&address).during(|| {
        lab.apply(&app("v2", 9090), "").ok();
        eventually("only new pods", || lab.kubectl("get pods -o name").lines().count() == 2);
    });
    assert!(answers.keys().all(Result::is_ok) && answers.contains_key(&Ok("v1".into())), "{answers:?}");
    assert_eq!(traffic::Site::at(&address).get("/"), Ok("v2".into()));
    running.signal("INT").finish().exits(130).never_says("error");
}

#[test]
#[ignore = "scripts/test --all"]
fn each_target_and_way_of_naming_a_port_works_and_a_failed_connection_ends_nothing() {
    let lab = Lab::new();
    lab.apply(&app("v1", 8080), "").ok();
    let (pod, local) = (lab.kubectl("get pods -o jsonpath={.items[0].metadata.name}"), fastrand::u16(20000..30000));
    for target in ["svc/web", "svc/web public", "deploy/web web", &format!("{pod} 8080")] {
        assert_eq!(
            traffic::Site::at(&address(&lab.start(&format!("forward {target}")))).get("/"),
            Ok("v1".into()),
            "{target}"
        );
    }
    let mut running = lab.start(&format!("forward deploy/web 81 {local}:8080 --json"));
    let report: serde_json::Value = running.first_output().parse().unwrap();
    // The node's frames for the two halves of a connection come in any order, and a few times in a hundred in an odd one.
    for _ in 0..50 {
        assert!(traffic::Site::at(&report["url"].as_str().unwrap()["http://".len()..]).get("/").is_err());
        running.until("a connection failed");
    }
    assert_eq!(traffic::Site::at(&format!("127.0.0.1:{local}")).get("/"), Ok("v1".into()));

    lab.ashore(&format!("forward svc/web {local}:80 --json")).fails(2, "usage").says("cannot listen");
    running.signal("INT").finish().says("refused").never_says("did not take");
    lab.ashore("forward svc/web 8080 --json").fails(2, "usage").says("80 (public)");
    lab.ashore("forward svc/none --json").fails(1, "not-found");
    let reader = lab.account("[{apiGroups: [''], resources: [services, pods], verbs: [get, list, watch]}]");
    lab.ashore(&format!("forward svc/web --json {reader}")).fails(1, "forbidden").says("portforward");
    lab.kubectl("scale deployment/web --replicas 0");
    eventually("no pods", || lab.kubectl("get pods -o name").is_empty());
    lab.ashore("forward svc/web --json").fails(1, "resource-not-ready");
}

/// A pod that says "hello" to each connection, and then runs what it is sent.
fn start_shell(lab: &Lab) {
    let serve = "command: [nc, -ll, -p, '7000', -e, sh, -c, 'echo hello; exec sh']";
    let container = format!("{serve}, readinessProbe: {{tcpSocket: {{port: 7000}}, periodSeconds: 1}}");
    lab.apply(&workload("StatefulSet", "shell", "v1", "replicas: 1", &container), "").ok();
}

fn hear(shell: &mut TcpStream, wanted: &str) {
    let mut heard = vec![0; wanted.len()];
    shell.read_exact(&mut heard).unwrap();
    assert_eq!(String::from_utf8_lossy(&heard), wanted);
}

fn ask(address: &str, line: &str) -> TcpStream {
    let mut shell = TcpStream::connect(address).unwrap();
    shell.set_read_timeout(Some(HANG)).unwrap();
    hear(&mut shell, "hello\n");
    shell.write_all(format!("{line}\n").as_bytes()).unwrap();
    shell
}

fn rest(shell: TcpStream) -> String {
    std::io::read_to_string(shell).unwrap()
}

fn carries_every_kind_of_talk(lab: &Lab) -> (Running, String) {
    const LARGE: usize = 30 << 20;
    start_shell(lab);
    let running = lab.start("forward sts/shell 7000 -v");
    let address = address(&running);

    let mut unread = ask(&address, &format!("echo go; head -c {LARGE} /dev/zero; exit"));
    hear(&mut unread, "go\n");
    let mut half_closed = ask(&address, "echo go; sleep 6; echo late; exit");
    hear(&mut half_closed, "go\n");
    half_closed.shutdown(Shutdown::Write).unwrap();
    let mut upload = ask(&address, &format!("echo go; head -c {LARGE} | wc -c; exit"));
    hear(&mut upload, "go\n");
    upload.write_all(&vec![b'x'; LARGE]).unwrap();
    assert_eq!(rest(upload), format!("{LARGE}\n"));
    unread.shutdown(Shutdown::Write).unwrap();
    assert_eq!(rest(half_closed), "late\n");
    assert_eq!(rest(ask(&address, "sleep 3; echo meanwhile; exit")), "meanwhile\n");
    assert_eq!(rest(unread).len(), LARGE);
    (running, address)
}

#[test]
#[ignore = "scripts/test --all"]
fn large_slow_and_half_closed_connections_arrive_whole_and_hold_up_no_other() {
    carries_every_kind_of_talk(&Lab::new()).0.signal("INT").finish().never_says("failed");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_server_that_takes_one_connection_for_each_websocket_carries_the_same() {
    let lab = Lab::new();
    let (_, mut server) = spare::move_to(&lab, "--feature-gates PortForwardWebsockets=false");
    let (mut running, address) = carries_every_kind_of_talk(&lab);

    // For some size, the node has hung up while the end of the reply is still on its way. A ping then would lose it.
    let sizes = [6, 9, 12, 15, 18].map(|mebibytes| mebibytes << 20);
    let unread = sizes.map(|size| ask(&address, &format!("head -c {size} /dev/zero; exit")));
    std::thread::sleep(Duration::from_secs(25));
    assert_eq!(unread.map(|shell| rest(shell).len()), sizes);

    let run = running.signal("INT").finish().never_says("failed");
    let (check, connections) = (1, 4 + sizes.len());
    assert_eq!(run.stderr.matches("/portforward").count(), check + connections, "{run}");
    server.wait().unwrap();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_link_is_used_again_and_one_that_has_died_loses_no_request() {
    let lab = Lab::new();
    start_shell(&lab);
    let relay = Relay::before(&lab);
    let running = lab.start("forward sts/shell 7000");
    let address = address(&running);
    let answers = || assert_eq!(rest(ask(&address, "echo again; exit")), "again\n");
    let before = relay.links();
    (0..8).for_each(|_| answers());
    assert!(relay.links() < before + 4, "{before}, then {}", relay.links());

    // The node stops reading for a pod that has hung up on a client that is still sending.
    let mut unheard = ask(&address, "echo bye; exit");
    hear(&mut unheard, "bye\n");
    for _ in 0..10 {
        let _ = unheard.write_all(&[b'x'; 10_000]);
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(unheard);
    (0..6).for_each(|_| answers());

    lab.kubectl("delete pod shell-0");
    lab.ashore("wait sts/shell").ok();
    answers();
    relay.cut();
    answers();
    relay.silence_open_links();
    answers();
}

#[test]
fn a_reply_that_a_broken_link_cuts_short_is_not_passed_off_as_whole() {
    let lab = Lab::new();
    start_shell(&lab);
    let relay = Relay::before(&lab);
    let mut running = lab.start("forward sts/shell 7000");
    let mut shell = ask(&address(&running), "echo half; sleep 99");
    hear(&mut shell, "half\n");
    relay.cut();
    assert_eq!(shell.read(&mut [0]).map_err(|error| error.kind()), Err(ErrorKind::ConnectionReset));
    running.until("a connection failed");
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
