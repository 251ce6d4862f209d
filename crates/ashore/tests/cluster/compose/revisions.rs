//! A lone project's record, its lock, and the way back.

use super::{CHECK, Project, free_port, web};
use crate::support::{Running, lab::*};

impl Project {
    /// With a folder and a lock file of its own, and no file of the project.
    fn on_another_machine(&self) -> Self {
        let mut other = Self::new();
        other.0.namespace.clone_from(&self.0.namespace);
        other.0.environment.push(("TMPDIR", other.0.folder().into()));
        other
    }

    fn serves(&self, service: &str) -> String {
        self.docker(&format!("compose -p $NS exec {service} cat /www/index.html")).trim().into()
    }
}

#[test]
fn a_colleague_rolls_back_after_the_tag_has_moved_and_the_file_has_gone() {
    let project = Project::new();
    let deploy = |tag: &str| {
        project.docker(&format!("pull {IMAGE}:{tag}"));
        project.docker(&format!("tag {IMAGE}:{tag} $NS:latest"));
        project.0.write("own.env", &format!("PASSWORD=marker-of-{tag}"));
        project.apply(&format!("  web: {{image: $NS, pull_policy: never, env_file: own.env, {CHECK}}}"), "").ok()
    };
    deploy("v1").has("/revision", 1);
    deploy("v2").has("/revision", 2);
    deploy("v2").changed(false).has("/revision", 2);
    project.ashore("history compose.yaml").ok().has("/revisions/1/outcome", "healthy");
    for name in ["compose.yaml", "own.env"] {
        std::fs::remove_file(project.0.path(name)).unwrap();
    }

    let colleague = project.on_another_machine();
    colleague.ashore("diff 1 2 --docker").ok().says("image ID").says("PASSWORD").never_says("marker-of");
    colleague
        .ashore("rollback --docker --drain 0 -v --restore-secrets")
        .ok()
        .has("/revision", 3)
        .never_says("marker-of");
    assert_eq!(project.serves("web"), "v1");
    assert!(project.docker("compose -p $NS exec web env").contains("PASSWORD=marker-of-v1\n"));
    colleague.ashore("status --docker").ok().has("/objects/0/health", "healthy");
    colleague.ashore("delete --docker --yes").ok();
    assert_eq!((project.states("web").len(), project.records()), (0, String::new()));
    project.docker("rmi $NS:latest");
}

#[test]
#[ignore = "scripts/test --all"]
fn rollback_on_failure_takes_back_the_services_that_went_before() {
    let project = Project::new();
    let services = |tag, more| format!("  api: {{image: '$APP:{tag}', {CHECK}}}\n") + &web(tag, more);
    project.apply(&services("v1", "depends_on: [api]"), "").ok();
    let broken = services("v2", "depends_on: [api]; command: ['false']");
    project.apply(&broken, "--rollback-on-failure").fails(1, "crash-loop");
    assert_eq!([project.states("api"), project.states("web")], [["v1:running"]; 2]);
    project.ashore("history compose.yaml").ok().has("/revisions/1/outcome", "failed").has("/revisions/2/rollbackTo", 1);
}

#[test]
#[ignore = "scripts/test --all"]
fn two_machines_take_turns() {
    let project = Project::new();
    let colleague = project.on_another_machine();
    project.write("  web: {image: '$APP:v1'}");
    let mut first = project.start("apply compose.yaml --settle 1h");
    first.until("0/1 ready");
    colleague.apply(&web("v2", ""), "--timeout 1s").fails(1, "locked");
    let mut second = colleague.start("apply compose.yaml --drain 0");
    second.until("waiting for a run of");
    first.signal("INT").finish().exits(130);
    second.finish().ok();
    assert_eq!(project.states("web"), ["v2:running"]);
    assert!(!project.records().contains(".lock-"));
}

#[test]
#[ignore = "scripts/test --all"]
fn after_a_kill_between_stop_and_start_status_says_so_and_the_service_comes_back_first() {
    let (mut project, port) = (Project::new(), free_port());
    let service = |tag| web(tag, &format!("ports: ['{port}:8080']; volumes: [/data]"));
    project.apply(&service("v1"), "").ok();
    project.docker("compose -p $NS exec web touch /data/kept");
    // The moment is too short to hit, so Compose is held in it: the old container is gone, and the new one not started.
    let halfway = r#"case " $* " in *" up "*) (real compose -p $NS create); touch halfway; sleep 5; exit 1 ;; esac"#;
    project.wrap("docker", &format!("{halfway}\nreal \"$@\""));
    project.write(&service("v2"));
    let mut run = project.start("apply compose.yaml");
    eventually("the old one is gone", || project.0.path("halfway").exists());
    run.kill();
    run.finish();
    project.0.environment.pop();

    assert_eq!(project.states("web"), ["v2:created"]);
    project.ashore("status compose.yaml").fails(1, "interrupted").says("web is down");
    project.apply(&service("v9"), "").fails(1, "image-not-found").says("brought back first");
    assert_eq!(project.states("web"), ["v1:running"]);
    project.docker("compose -p $NS exec web cat /data/kept");
}

#[test]
#[ignore = "scripts/test --all"]
fn only_deploys_one_service_and_rollback_leaves_the_others() {
    let project = Project::new();
    let services = |tag| {
        let one = |name, more| format!("  {name}: {{image: '$APP:{tag}', {CHECK}, {more}}}\n");
        one("db", "") + &one("web", "depends_on: [db]") + &one("other", "")
    };
    let tags = || ["db", "web", "other"].map(|name| project.states(name).concat().replace(":running", ""));
    project.apply(&services("v1"), "--only wbe").fails(2, "usage").says("no service wbe");
    project.apply(&services("v1"), "--only web").ok();
    assert_eq!(tags(), ["v1", "v1", ""]);
    project.apply(&services("v2"), "--only db").ok();
    project.apply(&services("v3"), "--only web").ok();
    assert_eq!(tags(), ["v2", "v3", ""]);
    project.ashore("rollback compose.yaml --drain 0").ok();
    assert_eq!(tags(), ["v2", "v1", ""]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_plan_sees_a_changed_source_and_a_failed_build_leaves_its_tag_on_what_runs() {
    let project = Project::new();
    let service = format!("  web: {{build: app, {CHECK}}}");
    project.0.write("app/Dockerfile", &format!("FROM {IMAGE}:v1\nCOPY start /start\nCMD [\"sh\", \"/start\"]"));
    project.0.write("app/.dockerignore", "*.md");
    project.0.write("app/start", "exec serve");
    project.apply(&service, "").ok();
    project.0.write("app/NOTES.md", "not built from");
    project.ashore("plan compose.yaml --exit-code").ok();
    project.0.write("app/start", "exit 3");
    project.ashore("plan compose.yaml --exit-code").exits(4).says("its source has changed");
    project.apply(&service, "").fails(1, "crash-loop");
    project.docker("compose -p $NS up --detach --force-recreate --wait");
    assert_eq!(project.serves("web"), "v1");
}

#[test]
#[ignore = "scripts/test --all"]
fn restart_acts_on_a_changed_bind_mount_once() {
    let project = Project::new();
    let service = web("v1", "volumes: ['./conf:/conf:ro']");
    project.0.write("conf/site.txt", "one");
    project.apply(&service, "").ok();
    project.0.write("conf/site.txt", "two");
    for _ in 0..2 {
        project.apply(&service, "").ok().changed(false).warns(&["stale-config"]).points_at("compose.yaml:5");
    }
    project.apply(&service, "--restart").ok().has("/objects/0/strategy", "restart");
    project.apply(&service, "--restart").ok().changed(false).warns(&[]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_changed_network_is_refused_while_others_are_on_it_and_a_broken_one_is_rolled_back() {
    let project = Project::new();
    let file = |network: &str| {
        let db = format!("  db: {{image: '$APP:v1', volumes: [/data], stop_grace_period: 0s, {CHECK}}}\n");
        format!("{}{db}networks: {{default: {{{network}}}}}", web("v1", "stop_grace_period: 0s"))
    };
    let reaches_db = || project.docker("compose -p $NS exec web wget -qO- http://db:8080/");
    project.apply(&file(""), "").ok();
    project.apply(&file("internal: true"), "--only web").fails(1, "immutable-field").says("-db-1").changed(false);
    project.ashore("plan compose.yaml").ok().has("/objects/0/strategy", "reconnect");
    assert_eq!(reaches_db(), "v1\n");
    project.apply(&file("driver: none-such"), "--rollback-on-failure").exits(1).says("recreate a network");
    assert_eq!(reaches_db(), "v1\n");
}

#[test]
#[ignore = "scripts/test --all"]
fn values_that_have_been_changed_stay_masked_and_a_rollback_asks_for_a_secret_before_it_stops_anything() {
    let project = Project::new();
    let talks = "command: [sh, -c, 'echo got $$OWN $$(cat /run/secrets/key) && exec serve']; env_file: own.env";
    let file = |tag| web(tag, &format!("{talks}; secrets: [key]")) + "secrets: {key: {environment: KEY}}";
    let set = |word: &str| {
        project.0.write("own.env", &format!("OWN=marker-own-{word}"));
        project.0.write(".env", &format!("KEY=marker-key-{word}"));
    };
    set("old");
    project.apply(&file("v1"), "").ok();
    set("new");
    let logs = Running::start(&mut project.0.bare("logs compose.yaml --app $NS"), b"").finish();
    logs.ok().says("got *** ***").never_says("marker-");
    project.ashore("plan compose.yaml").ok().says("environment.OWN").says("secret key").never_says("marker-");
    project.apply(&file("v2"), "").ok();
    std::fs::remove_file(project.0.path(".env")).unwrap();
    project.ashore("rollback --docker").fails(1, "missing-secret").says("variable KEY").changed(false);
    assert_eq!(project.states("web"), ["v2:running"]);
}
