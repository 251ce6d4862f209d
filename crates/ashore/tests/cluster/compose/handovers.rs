//! A volume that passes from one service to another has one writer at a time.

use super::Project;
use crate::support::lab::*;

const VOLUME: &str = "volumes: ['data:/d']";

/// A service that marks `/d` as its own while it runs, and notes it there if another has done so.
fn writer(name: &str, more: &str) -> String {
    let script =
        "trap \"rm /d/owner; exit\" TERM; test -e /d/owner && touch /d/shared; touch /d/owner; sleep 999 & wait";
    format!("  {name}: {{image: '$APP:v1', command: [sh, -c, '{script}'], {more}}}\n")
}

fn with_data(services: &str) -> String {
    format!("{services}volumes: {{data: {{}}}}")
}

impl Project {
    #[track_caller]
    fn has_had_one_writer(&self, service: &str) {
        assert_eq!(self.docker(&format!("exec $NS-{service}-1 ls /d")), "owner\n");
    }
}

#[test]
fn a_renamed_service_starts_once_the_old_one_has_stopped_and_so_does_its_rollback() {
    let project = Project::new();
    project.apply(&with_data(&writer("db", VOLUME)), "").ok();
    project.write(&with_data(&writer("postgres", VOLUME)));
    project.ashore("plan compose.yaml").ok().says("stopped first as it writes to volume").says("docker stop");
    for flags in ["--no-prune", "--only postgres"] {
        project.ashore(&format!("apply compose.yaml {flags}")).fails(1, "volume-shared").changed(false);
    }
    let broken = format!("  postgres: {{image: '$APP:v1', command: [sh, -c, 'exit 1'], {VOLUME}}}\n");
    project.apply(&with_data(&broken), "").exits(1).says("has been started again");
    assert_eq!((project.states("db"), project.states("postgres")), (vec!["v1:running".into()], vec![]));

    project.apply(&with_data(&writer("postgres", VOLUME)), "").ok().did("ComposeService/db", "deleted");
    project.has_had_one_writer("postgres");
    project.ashore("rollback compose.yaml --settle 1s").ok().did("ComposeService/postgres", "deleted");
    project.has_had_one_writer("db");
}

#[test]
fn a_folder_that_passes_to_an_earlier_service_is_given_up_first() {
    let (project, bind) = (Project::new(), "volumes: ['./data:/d']");
    let idle = |name: &str| format!("  {name}: {{image: '$APP:v1'}}\n");
    project.apply(&(idle("a") + &writer("b", bind)), "").ok();
    project.apply(&(writer("a", bind) + &idle("b")), "--only a").fails(1, "volume-shared").says("deploy b in the same");
    project.apply(&(writer("a", bind) + &idle("b")), "").ok().says("makes way for a");
    project.has_had_one_writer("a");
    assert_eq!(project.states("b"), ["v1:running"]);
}

#[test]
fn after_a_kill_the_old_service_is_not_brought_back_beside_its_successor() {
    let project = Project::new();
    project.apply(&with_data(&writer("db", VOLUME)), "").ok();
    project.write(&with_data(&writer("postgres", VOLUME)));
    let mut killed = project.start("apply compose.yaml --settle 5m");
    eventually("the successor runs", || project.states("postgres") == ["v1:running"]);
    killed.signal("KILL").finish();
    project.ashore("apply compose.yaml --settle 1s").ok().never_says("brought back");
    project.has_had_one_writer("postgres");
}

#[test]
fn a_service_whose_file_has_moved_is_not_started_beside_its_old_container() {
    let project = Project::new();
    project.apply(&with_data(&writer("db", VOLUME)), "").ok();
    project.write(&with_data(&writer("postgres", VOLUME)));
    project.0.write("next/compose.yaml", &project.0.read("compose.yaml"));
    project.ashore("apply next/compose.yaml --settle 1s").fails(1, "volume-shared").says("docker stop");
    project.has_had_one_writer("db");
}

#[test]
fn a_project_with_a_new_name_may_share_a_folder_with_the_old_one_but_not_a_volume() {
    let (old, new) = (Project::new(), Project::new());
    let (volume, folder) = (format!("{}_data", old.0.namespace), old.0.path("settings"));
    let services = |mounts: &str| {
        format!(
            "  db: {{image: '$APP:v1', volumes: ['{}:/s', {mounts}]}}\nvolumes: {{data: {{name: {volume}}}}}",
            folder.display()
        )
    };
    old.apply(&services("'data:/d'"), "").ok();
    new.apply(&services("'data:/d'"), "").fails(1, "volume-shared").says(&format!("{}-db-1", old.0.namespace));
    new.apply(&services(""), "").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn services_share_a_volume_where_the_file_asks_for_that() {
    let project = Project::new();
    project.apply(&with_data(&writer("web", VOLUME)), "").ok();
    let both = writer("jobs", VOLUME) + &writer("web", VOLUME);
    project.apply(&with_data(&both), "--only jobs").ok().never_says("takes over");
    let renamed = writer("queue", &format!("{VOLUME}, deploy: {{update_config: {{order: start-first}}}}"));
    let run = project.apply(&with_data(&(renamed + &writer("web", VOLUME))), "").ok();
    run.never_says("takes over").did("ComposeService/web", "unchanged");
}
