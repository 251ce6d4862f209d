//! The install script, the GitHub Action and the GitLab template, with a folder of releases and a mock of the comment API.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::support::{Run, lab::*, repository, run};

const MISSING: &str = "envFrom: [{secretRef: {name: absent}}]";

/// Publishes this build in `releases/`, as version 1.2.3 and as the latest.
fn publish(lab: &Lab) {
    let name = format!("ashore-1.2.3-{}-unknown-linux-gnu", std::env::consts::ARCH);
    lab.write(&format!("{name}/bin/ashore"), &format!("#!/bin/sh\nexec {} \"$@\"\n", env!("CARGO_BIN_EXE_ashore")));
    let script = format!(
        "chmod +x {name}/bin/ashore && mkdir -p releases/download/v1.2.3 releases/latest && cd releases/download/v1.2.3 \
         && tar -C ../../.. -czf {name}.tar.gz {name} && sha256sum ashore* >SHA256SUMS && ln -s $PWD ../../latest/download"
    );
    run(lab.program("sh", "-c").arg(script)).ok();
}

fn script(lab: &Lab, path: &str) -> Command {
    let mut command = lab.program(repository().join(path).to_str().unwrap(), "");
    let path = format!("{}:{}", lab.path("ashore/bin").display(), std::env::var("PATH").unwrap());
    command
        .env("RUNNER_TEMP", lab.folder())
        .env("PATH", path)
        .env("ASHORE_NO_REGISTRY_CHECK", "1")
        .env("no_proxy", "*");
    command
}

fn releases(lab: &Lab) -> String {
    format!("file://{}", lab.path("releases").display())
}

/// The comments of a pull request. The token `reader` may not write, and none belongs to a user.
#[derive(Clone, Default)]
struct Comments(Arc<Mutex<Vec<Value>>>);

impl Comments {
    fn serve(&self) -> String {
        let (listener, comments) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| comments.answer(stream)));
        url
    }

    fn answer(&self, mut stream: TcpStream) {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).unwrap_or(0);
        let sent: Value = serde_json::from_reader(reader.take(length)).unwrap_or_default();
        let may_write = head.contains(&"Authorization: Bearer writer".into());
        let (mut all, words) = (self.0.lock().unwrap(), head[0].split(' ').collect::<Vec<_>>());
        let number = words[1].rsplit(['/', '=']).next().unwrap().parse::<usize>();
        let (status, body) = match (words[0], number) {
            ("GET", Ok(page)) if words[1].starts_with("/repos/team/shop/issues/7/comments?") => {
                (200, all.iter().skip((page - 1) * 100).take(100).cloned().collect())
            }
            ("POST", _) if may_write && words[1] == "/repos/team/shop/issues/7/comments" => {
                let id = all.len();
                all.push(json!({"id": id, "body": sent["body"], "user": {"type": "Bot"}}));
                (201, json!({}))
            }
            ("PATCH", Ok(id)) if may_write => {
                all[id]["body"] = sent["body"].clone();
                (200, json!({}))
            }
            _ => (403, json!({"message": "Resource not accessible by integration"})),
        };
        write!(stream, "HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{body}").unwrap();
    }

    fn bodies(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn the_install_script_installs_only_what_has_its_checksum() {
    let lab = Lab::offline();
    publish(&lab);
    let install = |name: &str, value: &str| {
        let mut command = script(&lab, "install.sh");
        run(command.env("ASHORE_RELEASES", releases(&lab)).env("ASHORE_PREFIX", lab.path("a prefix")).env(name, value))
    };
    install("ASHORE_SHA256", &"0".repeat(64)).exits(1).says("nothing was installed");
    install("ASHORE_VERSION", "9.9.9").exits(1).says("could not be downloaded");
    install("ASHORE_VERSION", "../..").exits(1).says("must be a version");
    install("ASHORE_RELEASES", "http://127.0.0.1:1").exits(1).says("must begin with https");
    assert!(!lab.path("a prefix").exists());
    install("ASHORE_VERSION", "v1.2.3").ok().says("to your PATH");
    install("ASHORE_VERSION", "").ok();
    run(Command::new(lab.path("a prefix/bin/ashore")).arg("explain")).ok().says("crash-loop");
    run(lab.program("sh", "-c").arg("echo >>$(ls releases/latest/download/*.gz)")).ok();
    install("ASHORE_VERSION", "").exits(1).says("does not have the checksum");
    let emptied = "cd releases/latest/download && tar -czf ashore*.gz SHA256SUMS && sha256sum ashore* >SHA256SUMS";
    run(lab.program("sh", "-c").arg(emptied)).ok();
    install("ASHORE_VERSION", "").exits(1).says("does not hold the program");
}

#[test]
fn the_action_installs_sets_outputs_and_keeps_one_comment_for_each_plan() {
    let (lab, comments) = (Lab::new(), Comments::default());
    publish(&lab);
    let mut install = script(&lab, "ci/action-install");
    run(install.env("ACTION_REF", "v1.2.3").env("INPUT_RELEASES", releases(&lab)).env("GITHUB_PATH", lab.path("path")))
        .ok();
    assert_eq!(lab.read("path").trim(), lab.path("ashore/bin").to_str().unwrap());

    let api = comments.serve();
    let act = |verb: &str, key: &str, token: &str| -> Run {
        lab.write("outputs", "");
        let words = format!("{verb} 'my $(app).yaml' --app shop\n  -n {}", lab.namespace);
        let variables = [("INPUT_COMMAND", &*words), ("INPUT_COMMENT", "true"), ("INPUT_COMMENT_KEY", key)];
        let more = [
            ("INPUT_TOKEN", token),
            ("PULL_REQUEST", "7"),
            ("GITHUB_API_URL", &api),
            ("GITHUB_REPOSITORY", "team/shop"),
        ];
        run(script(&lab, "ci/action-run").envs(variables).envs(more).env("GITHUB_OUTPUT", lab.path("outputs")))
    };
    let chatter = (0..130).map(|id| json!({"id": id, "body": "looks good", "user": {"type": "User"}}));
    comments.0.lock().unwrap().extend(chatter);
    lab.write("my $(app).yaml", &config("first", "a: b"));
    act("plan", "prod", "reader").ok().says("could not be posted");
    act("plan", "prod", "writer").ok().says("ConfigMap/first").never_says("writer");
    assert!(lab.read("outputs").starts_with("ok=true\nchanged=true\nrevision=\nexit-code=0\nreport=/"));
    let quoted = comments.bodies().pop().unwrap();
    comments.0.lock().unwrap()[0]["body"] = quoted.as_str().into();

    lab.write("my $(app).yaml", &config("second", "a: b"));
    act("plan", "prod", "writer").ok();
    act("plan", "staging", "writer").ok();
    act("apply", "prod", "writer").ok();
    assert!(lab.read("outputs").contains("revision=1\n"));
    let bodies = comments.bodies();
    assert!(
        bodies.len() == 132 && bodies[0] == quoted && bodies[130].contains("ConfigMap/second"),
        "{:?}",
        &bodies[130..]
    );

    lab.write("my $(app).yaml", "kind: [");
    act("plan", "prod", "writer").exits(2);
    assert!(lab.read("outputs").starts_with("ok=false\n") && comments.bodies()[130].contains("❌"));
}

#[test]
fn the_gitlab_template_leaves_junit_and_code_quality_reports() {
    let lab = Lab::new();
    let template = ashore_manifest::SourceFile::open(&repository().join("ci/gitlab.yml")).unwrap();
    let template = ashore_manifest::read_documents(&template, &mut Vec::new()).remove(0).unwrap().value;
    let lines: Vec<_> =
        template[".ashore"]["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
    let job = |name: &str| {
        let folder = std::path::Path::new(env!("CARGO_BIN_EXE_ashore")).parent().unwrap().display();
        let mut shell = lab.program("sh", "-ec");
        shell.arg(lines.join("\n")).env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        shell.env("ASHORE_COMMAND", template[name]["variables"]["ASHORE_COMMAND"].as_str().unwrap());
        shell.env("ASHORE_NO_REGISTRY_CHECK", "1").env("CI_PROJECT_DIR", lab.folder());
        run(shell.env("ASHORE_ARGUMENTS", format!("'./my app.yaml' -n {}", lab.namespace)))
    };
    let report = |kind: &str| template[".ashore"]["artifacts"]["reports"][kind].as_str().unwrap();

    lab.write("my app.yaml", &workload("Deployment", "web", "v1", "replicas: 1", MISSING));
    job(".ashore-plan").ok();
    let issue = serde_json::from_str::<Value>(&lab.read(report("codequality"))).unwrap()[0].clone();
    assert_eq!((&issue["check_name"], &issue["location"]["path"]), (&json!("missing-secret"), &json!("my app.yaml")));

    lab.write("my app.yaml", &(config("fine", "a: b") + &job_that_shouts()));
    job(".ashore-apply").exits(1);
    let read = "import sys, xml.etree.ElementTree as x\n\
        for case in x.parse(sys.argv[1]).iter('testcase'): print(case.get('name'), [(f.get('type'), f.text) for f in case])";
    let cases = run(lab.program("python3", "-c").args([read, report("junit")])).ok();
    cases.says("ConfigMap/fine []").says("Job/loud [('job-failed', ").says("<b>&]]>");
}

fn job_that_shouts() -> String {
    job("loud", r#"printf "\074b\076\046]]\076 \001\n"; exit 1"#, "")
}

#[test]
#[ignore = "scripts/test --all"]
fn the_step_summary_says_where_the_time_went() {
    let mut lab = Lab::new();
    lab.environment.extend([("GITHUB_ACTIONS", "true".into()), ("GITHUB_STEP_SUMMARY", lab.path("summary").into())]);
    let init = format!("initContainers: [{{name: first, image: '{IMAGE}:v1', command: [sleep, '3']}}], containers:");
    let slow = job("slow", "sleep 5", "").replacen("containers:", &init, 1);
    let run = lab.apply(&slow, "").ok().has("/timeline/0/object", "Job/slow");
    let seconds = |stage: &str| run.json["timeline"][0][stage].as_u64().unwrap();
    assert!(seconds("starting") + seconds("pulling") >= 3 && seconds("becomingReady") >= 4, "{run}");
    assert!(lab.read("summary").contains("BECOMING READY"));
    lab.environment.truncate(lab.environment.len() - 2);
    let run = lab.apply(&(slow.clone() + &web("v1")), "-v").ok().has("/timeline/0/object", "Deployment/web");
    assert!(run.json["timeline"][1].is_null() && lab.apply(&(slow + &web("v2")), "").ok().json["timeline"].is_null());
}

#[test]
fn the_action_pinned_to_a_commit_installs_the_release_of_that_commit() {
    let lab = Lab::offline();
    publish(&lab);
    let install = |reference: &str| {
        let mut install = script(&lab, "ci/action-install");
        run(install
            .env("ACTION_REF", reference)
            .env("INPUT_RELEASES", releases(&lab))
            .env("GITHUB_PATH", lab.path("path")))
    };
    let (commit, own) = ("0123456789".repeat(4), format!("releases/download/v{}", env!("CARGO_PKG_VERSION")));
    install("main").ok();
    install(&commit).exits(1).says(&own);
    std::fs::rename(lab.path("releases/download/v1.2.3"), lab.path(&own)).unwrap();
    install(&commit).ok();
    install("v0").ok();
}
