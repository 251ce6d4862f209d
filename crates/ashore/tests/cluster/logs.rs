//! `ashore logs`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use crate::{relay::Relay, support::lab::*};

fn pod(name: &str, policy: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, labels: {{app: {name}}}}}\n\
         spec: {{restartPolicy: {policy}, terminationGracePeriodSeconds: 1, {spec}}}\n"
    )
}

fn container(name: &str, script: &str, more: &str) -> String {
    format!("{{name: {name}, image: '{IMAGE}:v1', command: [sh, -c, '{script}'], {more}}}")
}

fn one(script: &str) -> String {
    format!("containers: [{}]", container("app", script, ""))
}

fn talker(name: &str, tag: &str, replicas: u32, script: &str) -> String {
    workload("Deployment", name, tag, &format!("replicas: {replicas}"), &format!("command: [sh, -c, '{script}']"))
}

fn run_to_its_end(lab: &Lab, name: &str, manifest: &str) {
    lab.kubectl_apply(manifest, "");
    lab.kubectl(&format!("wait pod/{name} --for jsonpath={{.status.phase}}=Succeeded --timeout 100s"));
}

/// A follow whose output goes to files.
struct Following<'a>(&'a Lab, Child);

impl<'a> Following<'a> {
    fn start(lab: &'a Lab, line: &str) -> Self {
        let [out, err] = ["out", "err"].map(|name| File::create(lab.path(name)).unwrap());
        Self(lab, lab.command(&format!("logs --follow --json {line}")).stdout(out).stderr(err).spawn().unwrap())
    }

    fn by_pod(&self) -> BTreeMap<String, Vec<String>> {
        let mut pods = BTreeMap::<_, Vec<_>>::new();
        for line in self.0.read("out").lines().filter_map(|line| line.parse::<Value>().ok()) {
            let [pod, message] = ["pod", "message"].map(|field| line[field].as_str().unwrap().to_owned());
            pods.entry(pod).or_default().push(message);
        }
        pods
    }
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        let _ = self.1.kill();
        let _ = self.1.wait();
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn containers_are_merged_by_time_filtered_masked_and_made_inert() {
    let lab = Lab::new();
    let first = container("first", "echo one", "");
    let wait_for = |file: &str| format!("until [ -e /s/{file} ]; do sleep 0.1; done; sleep 0.5");
    let shared = "volumeMounts: [{name: s, mountPath: /s}], envFrom: [{secretRef: {name: login}}]";
    let a = container("a", &format!("echo two; touch /s/2; {}; echo \"ERROR: refused $PW\"", wait_for("3")), shared);
    let b = container("b", &format!(r#"{}; printf "\033[31mthree\033[0m\007\n"; touch /s/3"#, wait_for("2")), shared);
    let spec = format!("initContainers: [{first}], containers: [{a}, {b}], volumes: [{{name: s, emptyDir: {{}}}}]");
    run_to_its_end(&lab, "p", &(secret("login", "PW: correct-horse-battery") + &pod("p", "Never", &spec)));

    let logs = |line: &str| lab.ashore(&format!("logs {line}")).ok().never_says("correct-horse").stdout;
    let all = logs("p");
    let lines: Vec<_> = all.lines().collect();
    assert_eq!(lines[..3], ["p/first | one", "p/a | two", r"p/b | three\u{7}"]);
    assert!(lines.len() == 4 && lines[3].starts_with("p/a | ERROR: refused "), "{all}");
    for same in ["pod/p", "pods", "-l app=p", "p --since 1h", "p --follow"] {
        assert_eq!(logs(same), all, "{same}");
    }
    assert_eq!(logs("p --errors"), format!("{}\n", lines[3]));
    assert_eq!(logs("p -c first"), "p/first | one\n");
    assert_eq!(logs("p -c a --tail 1"), logs("p --errors"));
    assert_eq!([logs("p --tail 0 --follow"), logs("p --since 0")], ["", ""]);
    assert!(logs("p --color always").starts_with("\x1b[36mp/first |\x1b[0m one"));
    let line: Value = logs("p -c first --json").parse().unwrap();
    assert_eq!([&line["pod"], &line["container"], &line["message"]], ["p", "first", "one"]);
    lab.ashore("logs p --show-secrets").ok().says("correct-horse-battery");
    lab.ashore("logs p -c frist").exits(1).says("did you mean \"first\"");
    lab.ashore("logs p --previous").exits(1).says("has an earlier run");

    let reader =
        |resources| lab.account(&format!("[{{apiGroups: [''], resources: [{resources}], verbs: [get, list]}}]"));
    lab.ashore(&format!("logs p --json {}", reader("pods"))).fails(1, "forbidden").says("get on pods/log");
    lab.ashore(&format!("logs pods --json {}", reader("services"))).fails(1, "forbidden");
    lab.ashore(&format!("logs p {}", reader("pods, pods/log"))).ok().says("secrets could not be read").says("one");
}

#[test]
#[ignore = "scripts/test --all"]
fn each_kind_of_target_gives_its_own_pods() {
    let lab = Lab::new();
    let cron = format!(
        "---\napiVersion: batch/v1\nkind: CronJob\nmetadata: {{name: report}}\nspec: {{schedule: 0 0 29 2 *, jobTemplate: {{spec: \
         {{template: {{metadata: {{labels: {{app: web}}}}, spec: {{restartPolicy: Never, {}}}}}}}}}}}\n",
        one("echo from-cron")
    );
    let front = service("front", "selector: {app: web}, ports: [{port: 80}]");
    lab.apply(&[talker("web", "v1", 2, "echo from-web; exec serve"), cron, idle("parked", "")].concat(), "--settle 1s")
        .ok();
    lab.kubectl_apply(&front, "");
    lab.kubectl("create job by-hand --from cronjob/report");
    run_to_its_end(&lab, "stranger", &pod("stranger", "Never", &one("echo from-stranger")));
    lab.kubectl("wait job/by-hand --for condition=Complete --timeout 100s");
    lab.write("ashore.yaml", "{name: shop, steps: [{name: all, manifest: app.yaml}]}");
    for (target, expected) in [
        ("deploy/web", [2, 0, 0]),
        ("cronjob/report", [0, 1, 0]),
        ("job/by-hand --follow", [0, 1, 0]),
        ("svc/front", [2, 1, 0]),
        ("deploy/web svc/front pod/stranger", [2, 1, 1]),
        ("--app shop", [2, 1, 0]),
        ("ashore.yaml", [2, 1, 0]),
    ] {
        let run = lab.ashore(&format!("logs {target}")).ok();
        assert_eq!(
            ["from-web", "from-cron", "from-stranger"].map(|line| run.stdout.matches(line).count()),
            expected,
            "{target}"
        );
    }
    lab.ashore("logs deploy/parked --json").fails(1, "not-found").says("deploy/parked has no pods");
    lab.ashore("logs deploy/wev").exits(1).says("did you mean \"web\"");
    lab.ashore("logs web").exits(1).says("deploy/web");
    lab.ashore("logs configmap/any").exits(2).says("have no logs");
    lab.kubectl_apply(&pod("stuck", "Never", &format!("nodeSelector: {{no-such: node}}, {}", one("true"))), "");
    lab.ashore("logs stuck").exits(1).says("no container has started");
}

#[test]
fn a_follow_outlives_a_rollout_and_ends_on_ctrl_c() {
    let lab = Lab::new();
    let counting =
        |tag| talker("web", tag, 2, r#"trap "echo bye; exit" TERM; i=0; while :; do echo $((i=i+1)); sleep 0.1; done"#);
    lab.apply(&counting("v1"), "--settle 1s").ok();
    let mut following = Following::start(&lab, "deploy/web");
    eventually("both pods are heard", || following.by_pod().len() == 2);
    lab.apply(&counting("v2"), "--settle 1s").ok();
    eventually("the old pods' last words and the new pods are heard", || {
        let pods = following.by_pod();
        pods.len() == 4 && pods.values().filter(|lines| lines.last().unwrap() == "bye").count() == 2
    });
    Command::new("kill").args(["-INT", &following.1.id().to_string()]).status().unwrap();
    assert_eq!((following.1.wait().unwrap().code(), lab.read("err")), (Some(130), String::new()));
    for lines in following.by_pod().values() {
        let numbers: Vec<usize> = lines.iter().filter_map(|line| line.parse().ok()).collect();
        assert_eq!(numbers, Vec::from_iter(1..=numbers.len()));
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_follow_waits_for_a_pod_and_gives_each_of_its_runs_once() {
    let lab = Lab::new();
    let following = Following::start(&lab, "-l app=p");
    eventually("it waits", || lab.read("err").contains("waiting for some"));
    // The node drops the first run's log once the second has ended, so the second waits until it has been heard.
    let script = "echo >>/s/runs; n=$(wc -l </s/runs); echo $n-a; echo $n-b; [ $n = 3 ] && exec serve; \
        until [ $n = 1 ] || [ -e /s/heard ]; do sleep 1; done; exit 1";
    let app = container("app", script, "volumeMounts: [{name: s, mountPath: /s}]");
    lab.kubectl_apply(&pod("p", "Always", &format!("containers: [{app}], volumes: [{{name: s, emptyDir: {{}}}}]")), "");
    eventually("the second run is heard", || lab.read("out").contains("2-b"));
    eventually("it is told", || {
        lab.program("kubectl", "-n $NS exec p -- touch /s/heard").output().unwrap().status.success()
    });
    eventually("the third run is heard", || lab.read("out").contains("3-b"));
    assert_eq!(following.by_pod()["p"], ["1-a", "1-b", "2-a", "2-b", "3-a", "3-b"]);
    let restarts = "get pod p -o jsonpath={.status.containerStatuses[0].restartCount}";
    eventually("the pod's status catches up with its log", || lab.kubectl(restarts) == "2");
    assert_eq!(lab.ashore("logs p --previous").ok().stdout, "p/app | 2-a\np/app | 2-b\n");
}

#[test]
#[ignore = "scripts/test --all"]
fn neither_a_cut_link_nor_a_label_that_comes_and_goes_repeats_a_line() {
    let lab = Lab::new();
    lab.kubectl_apply(&pod("p", "Never", &one("i=0; while :; do echo $((i=i+1)); sleep 0.05; done")), "");
    let relay = Relay::before(&lab);
    let following = Following::start(&lab, "-l app=p");
    let heard = || following.by_pod().remove("p").unwrap_or_default();
    let goes_on = || {
        let before = heard().len();
        eventually("more lines come", || heard().len() > before + 30);
    };
    goes_on();
    for label in ["other", "p"] {
        relay.cut();
        lab.kubectl(&format!("label pod p app={label} --overwrite"));
        goes_on();
    }
    let lines = heard();
    assert_eq!(lines, Vec::from_iter((1..=lines.len()).map(|number| number.to_string())));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_long_log_comes_whole_and_a_closed_pipe_ends_it() {
    let lab = Lab::new();
    run_to_its_end(
        &lab,
        "p",
        &pod("p", "Never", &one(r#"seq 30000; head -c 200000 /dev/zero | tr "\0" x; echo; echo end"#)),
    );
    let all = lab.ashore("logs p").ok().stdout;
    let lines: Vec<_> = all.lines().collect();
    assert_eq!((lines.len(), lines[29999], lines[30001]), (30002, "p/app | 30000", "p/app | end"));
    assert!(lines[30000].ends_with("x…") && lines[30000].len() < 70_000);

    let start = || lab.command("logs p").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut cut = start();
    BufReader::new(cut.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let ended = cut.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));

    let mut unread = start();
    let mut pipe = BufReader::new(unread.stdout.take().unwrap());
    pipe.read_line(&mut String::new()).unwrap();
    Command::new("kill").args(["-INT", &unread.id().to_string()]).status().unwrap();
    assert_eq!(unread.wait().unwrap().code(), Some(130));
}
