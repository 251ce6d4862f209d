//! No service comes up healthy on an empty volume unawares.

use super::{CHECK, Project, free_port};
use crate::support::lab::eventually;

fn service(name: &str, tag: &str, more: &str) -> String {
    format!("  {name}: {{image: '$APP:{tag}', stop_grace_period: 1s, {CHECK}, {more}}}\n")
}

impl Project {
    fn add_a_row(&self, service: &str) {
        self.docker(&format!("compose -p $NS exec {service} touch /data/row"));
    }

    fn rows(&self, service: &str) -> String {
        self.docker(&format!("compose -p $NS exec {service} ls /data")).trim().into()
    }
}

#[test]
fn an_anonymous_volume_follows_a_rename_and_its_rollback() {
    let project = Project::new();
    project.apply(&service("db", "v1", "volumes: [/data]"), "").ok();
    project.add_a_row("db");
    project.apply(&service("postgres", "v1", "volumes: [/data]"), "--no-prune").fails(1, "volume-shared");
    let run = project.apply(&service("postgres", "v1", "volumes: [/data]"), "--yes").ok();
    run.says("it gets the anonymous volume that db had at /data");
    assert_eq!((project.rows("postgres"), project.states("db")), ("row".into(), vec![]));
    project.ashore("rollback compose.yaml --yes").ok();
    assert_eq!((project.rows("db"), project.states("postgres")), ("row".into(), vec![]));
}

#[test]
#[ignore = "scripts/test --all"]
fn two_renames_at_once_are_refused_unless_their_settings_tell_them_apart() {
    let project = Project::new();
    let pair = |names: [&str; 2], more: &str| {
        names
            .iter()
            .zip(1..)
            .map(|(name, number)| service(name, "v1", &format!("volumes: [/data], hostname: h{number}{more}")))
            .collect::<String>()
    };
    project.apply(&pair(["a", "b"], ""), "").ok();
    project.add_a_row("b");
    project.apply(&pair(["c", "d"], "x"), "--yes").fails(1, "starts-empty").says("c may be a new name for a");
    project.apply(&pair(["c", "d"], ""), "--yes").ok();
    assert_eq!([project.rows("c"), project.rows("d")], ["", "row"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn start_first_does_not_leave_an_anonymous_volume_behind() {
    let project = Project::new();
    let eager = |tag| service("db", tag, "volumes: [/data], deploy: {update_config: {order: start-first}}");
    project.apply(&eager("v1"), "").ok();
    project.add_a_row("db");
    project
        .apply(&eager("v2"), "")
        .ok()
        .says("its anonymous volume at /data can be passed on only if the old container stops first");
    assert_eq!(project.rows("db"), "row");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_kill_while_the_old_version_is_brought_back_loses_no_anonymous_volume() {
    for is_adopted in [false, true] {
        let (mut project, port) = (Project::new(), free_port());
        let db = |more: &str| service("db", "v1", &format!("volumes: [/data], ports: ['{port}:8080'], {more}"));
        if is_adopted {
            project.write(&db(""));
            project.docker("compose -p $NS up --detach");
        } else {
            project.apply(&db(""), "").ok();
        }
        project.add_a_row("db");
        // Held in the moment at which the failed container has gone, and the old one is not yet back.
        project.wrap("docker", "[ \"$1\" != rm ] || { (real \"$@\"); touch removed; exec sleep 5; }\nreal \"$@\"");
        project.write(&db("command: ['false']"));
        let mut run = project.start("apply compose.yaml");
        eventually("no container is left", || project.0.path("removed").exists());
        run.kill();
        run.finish();
        project.0.environment.pop();
        assert!(project.states("db").is_empty());
        project.write(&db("hostname: again"));
        project.start("apply compose.yaml").finish().ok();
        assert_eq!(project.rows("db"), "row", "adopted: {is_adopted}");
    }
}

#[test]
fn a_renamed_volume_draws_a_warning_unless_it_is_the_same_one() {
    let project = Project::new();
    let with = |key: &str, definition: &str| {
        format!("{}volumes: {{{key}: {definition}}}", service("db", "v1", &format!("volumes: ['{key}:/data']")))
    };
    project.apply(&with("data", "{}"), "").ok().warns(&[]);
    project.apply(&with("pgdata", "{name: $NS_data}"), "").ok().never_says("starts-empty");
    project.write(&with("pgdata", "{}"));
    let run = project.ashore("plan compose.yaml").ok().warns(&["starts-empty"]).points_at("compose.yaml:2");
    run.says(&format!("its data stays in volume {}_data", project.0.namespace));
    project.apply(&with("pgdata", "{}"), "").ok().warns(&["starts-empty"]);
    project.docker("volume rm $NS_data");
}
