//! A rollback gets back, and brings back nothing that is dead.

use crate::{
    compose::{Project, web as compose_web},
    support::{Run, lab::*, run},
};

/// The app is `web` either way.
fn deploy(lab: &Lab, is_a_chart: bool, text: &str, flags: &str) -> Run {
    lab.chart(text).write("app.yaml", text);
    lab.ashore(&format!("apply {} --app web --json {flags}", if is_a_chart { "c" } else { "app.yaml" }))
}

fn variable(lab: &Lab, name: &str) -> String {
    eventually("the old pod has gone", || lab.kubectl("get pods -l app=web -o name").lines().count() == 1);
    let all = lab.kubectl("exec deployment/web -- env");
    all.lines().find_map(|line| line.strip_prefix(&format!("{name}="))).unwrap().into()
}

#[test]
fn a_claim_that_has_grown_does_not_block_a_rollback() {
    for is_a_chart in [false, true] {
        let lab = Lab::new();
        deploy(&lab, is_a_chart, &(web("v1") + &claim("data", "ReadWriteOnce", "1Mi")), "").ok();
        eventually("it is bound", || lab.get("pvc/data")["status"]["phase"] == "Bound");
        let broken = web("foreign") + &claim("data", "ReadWriteOnce", "2Mi");
        deploy(&lab, is_a_chart, &broken, "--rollback-on-failure").fails(1, "wrong-platform").has("/rolledBackTo", 1);
        assert_eq!(lab.get("pvc/data")["spec"]["resources"]["requests"]["storage"], "2Mi");
    }
}

#[test]
fn the_first_run_of_a_stack_goes_back_to_the_release_that_helm_had_made() {
    for flags in ["--rollback-on-failure", ""] {
        let lab = Lab::new();
        lab.chart(&config("a", "k: helm")).helm("install web c");
        lab.chart(&config("a", "k: ashore")).write("own.yaml", &config("own", ""));
        lab.write(
            "ashore.yaml",
            "name: shop\nsteps: [{manifest: own.yaml}, {helm: {chart: c, release: web}}, {run: ['false']}]",
        );
        lab.ashore(&format!("apply --json {flags}")).fails(1, "step-failed");
        lab.ashore("rollback --json").ok().changed(flags.is_empty());
        assert_eq!((&lab.get("configmap/a")["data"]["k"], lab.get("configmap/own").is_null()), (&"helm".into(), true));
        lab.ashore("history").ok().says("rolled back").says("before the first deploy");
    }
}

#[test]
fn a_rollback_restarts_what_a_deploy_had_restarted_and_keeps_a_rotated_password() {
    let app = |mode: &str, password: &str| {
        let reader = |name| workload("Deployment", name, "v1", "", "envFrom: [{secretRef: {name: db}}]");
        let database = annotated(&reader("db"), "ashore.dev/restart: 'false'");
        secret("db", &format!("MODE: {mode}, DB_PASSWORD: {password}")) + &reader("web") + &database
    };
    for is_a_chart in [false, true] {
        let lab = Lab::new();
        deploy(&lab, is_a_chart, &app("good", "dead-1234"), "").ok();
        deploy(&lab, is_a_chart, &app("bad", "live-5678"), "--restart")
            .ok()
            .warns(&[])
            .did("Deployment/db", "unchanged");
        let back = lab.ashore("rollback --app web --json").ok().warns(&["rotated-secret"]).says("DB_PASSWORD");
        back.never_says("live-5678").never_says("dead-1234").did("Deployment/db", "unchanged");
        assert_eq!([variable(&lab, "MODE"), variable(&lab, "DB_PASSWORD")], ["good", "live-5678"]);
        lab.ashore("rollback 1 --app web --restore-secrets --restart --json").ok();
        assert_eq!(variable(&lab, "DB_PASSWORD"), "dead-1234");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn what_another_app_has_taken_since_comes_back_only_with_adopt() {
    let lab = Lab::new();
    deploy(&lab, false, &(config("a", "") + &config("b", "") + &config("moved", "of: web")), "").ok();
    deploy(&lab, false, &(config("a", "") + &config("b", "")), "").ok();
    lab.write("other.yaml", &config("moved", "of: other"));
    lab.ashore("apply other.yaml --app other").ok();
    lab.ashore("rollback --app web --yes --json").fails(1, "owned-elsewhere").says("--adopt");
    assert_eq!(lab.get("configmap/moved")["data"]["of"], "other");
    lab.ashore("rollback --app web --yes --adopt").ok();
    assert_eq!(lab.get("configmap/moved")["data"]["of"], "web");
}

#[test]
fn a_password_that_has_never_worked_is_taken_back() {
    let lab = Lab::new();
    lab.apply(&(secret("db", "password: right") + &web("v1")), "").ok();
    lab.apply(&(secret("db", "password: wrong") + &web("foreign")), "--rollback-on-failure").exits(1).warns(&[]);
    assert_eq!(lab.ashore("secret db password").ok().stdout.trim(), "right");
}

#[test]
fn a_compose_project_keeps_its_rotated_password_too() {
    let project = Project::in_lab(Lab::offline());
    let ashore = |line: &str| run(&mut project.0.bare(&format!("{line} --app $NS --drain 0 --json"))).ok();
    for (tag, password) in [("v1", "dead-1234"), ("v2", "live-5678")] {
        project.write(&compose_web(tag, &format!("stop_grace_period: 0s; environment: {{DB_PASSWORD: {password}}}")));
        ashore("apply compose.yaml");
    }
    ashore("rollback --docker").warns(&["rotated-secret"]).never_says("live-5678");
    assert_eq!(project.states("web"), ["v1:running"]);
    assert!(project.docker("compose -p $NS exec -T web env").contains("DB_PASSWORD=live-5678"));
}

#[test]
fn a_second_rollback_names_the_command_that_goes_further() {
    for is_a_chart in [false, true] {
        let lab = Lab::new();
        for version in ["one", "two", "bad"] {
            deploy(&lab, is_a_chart, &config("a", &format!("k: {version}")), "").ok();
        }
        lab.ashore("rollback --app web").ok();
        let again = lab.ashore("rollback --app web --json").ok().changed(false);
        let further = again.json["notes"][0].as_str().unwrap().split_once("to go further: ashore ").unwrap().1;
        assert_eq!(lab.get("configmap/a")["data"]["k"], "two");
        run(&mut lab.bare(further)).ok();
        assert_eq!(lab.get("configmap/a")["data"]["k"], "one");
    }
}
