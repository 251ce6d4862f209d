//! The real shop from its first deploy to its rollback, and what each command prints on the way.

use crate::{
    compose::{Project, free_port},
    support::{lab::*, run},
    traffic::Site,
};

const INGRESS_CONTROLLER: &str = "10.213.0.2:80";

/// Runs `line`, and returns its standard output without what differs between two runs.
fn printed(lab: &Lab, line: &str) -> String {
    let run = run(&mut lab.bare(line));
    let mut text = run.stdout.replace(&lab.namespace, "NS").replace(lab.folder().to_str().unwrap(), "FOLDER");
    // The evidence depends on the moment of the verdict. The replays have it whole.
    if run.code != Some(0) {
        text = text.lines().filter(|line| line.starts_with("error[")).flat_map(|line| [line, "\n"]).collect();
    }
    for (pattern, stand_in) in [
        (r"\d{4}-\d\d-\d\d[ T][\d:]+Z?", "DATE"),
        (r"\b[0-9a-f]{12}\b", "ID"),
        (r"served \d+ requests", "served N requests"),
        (r"deployer@\S+", "USER"),
        (r"(\S) {2,}", "$1  "),
    ] {
        text = regex::Regex::new(pattern).unwrap().replace_all(&text, stand_in).into();
    }
    format!("$ ashore {line}\n{text}[exit {}]\n\n", run.code.unwrap())
}

/// `upgrade` deploys version 2, `broken` a version that cannot start, and `app` names what was deployed.
fn live(lab: &Lab, site: &Site, [install, upgrade, broken, app]: [&str; 4]) -> String {
    let mut said = String::new();
    let mut run = |line: String| said += &printed(lab, &line);
    let serves = |version: u8| site.get("/").is_ok_and(|body| body.contains(&format!("\"version\":\"{version}\"")));

    run(format!("apply {install}"));
    eventually("version 1 is served", || serves(1));
    assert_eq!(site.post("/orders/rope").as_deref(), Ok(r#"{"order":1}"#));
    run(format!("plan {upgrade}"));
    let answers = site.during(|| {
        run(format!("apply {upgrade}"));
        eventually("version 2 is served", || serves(2));
    });
    assert!(answers.keys().all(Result::is_ok), "{answers:?}");
    run(format!("status {app}"));
    run(format!("apply {broken}"));
    assert!(serves(2));
    site.during(|| run(format!("rollback 1 {app}")));
    eventually("version 1 is served again", || serves(1));
    run(format!("history {app}"));
    assert_eq!(site.get("/orders").as_deref(), Ok(r#"{"orders":1}"#));
    said
}

#[test]
fn as_a_chart() {
    let mut lab = Lab::new().with_files_of("examples/shop");
    lab.environment.push(("USER", "deployer".into()));
    let site = Site::at(INGRESS_CONTROLLER).named(&format!("{}.test", lab.namespace));
    let install = "chart --app shop -n $NS --set ingress.host=$NS.test,replicas=1";
    let (upgrade, broken) =
        (format!("{install} --set-string image.tag=2"), format!("{install} --set image.tag=3 --grace 2s"));
    insta::assert_snapshot!(live(&lab, &site, [install, &upgrade, &broken, "--app shop -n $NS"]));
}

#[test]
fn as_a_compose_project() {
    let (mut project, port) = (Project::in_lab(Lab::offline().with_files_of("examples/shop")), free_port());
    project.0.environment.extend([("PORT", port.to_string().into()), ("USER", "deployer".into())]);
    project.0.edit("compose.yaml", "replicas: 2", "replicas: 1");
    // What is printed would otherwise depend on which images an earlier run has left on the engine.
    for tag in ["1", "2"] {
        project.docker(&format!("pull -q registry.lab:5000/shop:{tag}"));
    }
    let install = "compose.yaml --app $NS --settle 1s";
    let [upgrade, broken] = ["2", "3"].map(|tag| format!("{install} --image registry.lab:5000/shop:{tag}"));
    let site = Site::at(&format!("10.213.0.2:{port}"));
    insta::assert_snapshot!(live(&project.0, &site, [install, &upgrade, &broken, "--docker --app $NS"]));
}

#[test]
fn as_plain_manifests() {
    let mut lab = Lab::new().with_files_of("examples/shop");
    lab.environment.push(("USER", "deployer".into()));
    std::fs::remove_file(lab.path("deploy/namespace.yaml")).unwrap();
    for name in ["api", "migrate", "settings", "web"].map(|name| format!("deploy/{name}.yaml")) {
        lab.write(&name, &lab.read(&name).replace("namespace: shop", "namespace: $NS"));
    }
    let run = |line: &str| printed(&lab, &format!("{line} -n $NS"));
    let mut said = run("apply deploy --app shop");
    lab.edit("deploy/web.yaml", "app:v1", "app:v2");
    for line in ["plan deploy --app shop", "apply deploy --app shop", "status --app shop", "history --app shop"] {
        said += &run(line);
    }
    insta::assert_snapshot!(said);
}
