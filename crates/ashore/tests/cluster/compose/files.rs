//! A rollback gets back the files that a revision had, and touches none of the user's.

use super::{CHECK, Project, free_port};

/// It refuses to start on a file that says `bad`.
pub fn reader(more: &str) -> String {
    let command = "[sh, -c, '! cat /etc/app/* /app.conf | grep bad && mkdir -p /tmp/www && echo up >/tmp/www/index.html && exec httpd -f -p 8080 -h /tmp/www']";
    format!("  web: {{image: '$APP:v1', command: {command}, stop_signal: SIGKILL, {CHECK}, {more}}}\n")
}

impl Project {
    pub fn file_in_web(&self, path: &str) -> String {
        self.docker(&format!("compose -p $NS exec web cat {path}"))
    }

    pub fn copies(&self) -> usize {
        self.docker("volume ls --quiet --filter label=ashore.dev/copy-of=$NS").lines().count()
    }
}

#[test]
fn a_rollback_restores_configs_and_read_only_mounts_and_never_a_writable_one() {
    let project = Project::new();
    let mounts = "configs: [{source: app, target: /app.conf}], volumes: ['./conf:/etc/app:ro', './state:/state']";
    let services = reader(mounts) + "configs: {app: {file: app.conf}}";
    let files = ["app.conf", "conf/site.conf", "state/state.conf"];
    let write = |text: &str| files.map(|file| project.0.write(file, text));
    let in_the_container =
        || ["/app.conf", "/etc/app/site.conf", "/state/state.conf"].map(|path| project.file_in_web(path));
    write("workers 1");
    project.apply(&services, "").ok();
    write("workers 2");
    let run = project.apply(&services, "").ok();
    let changes = &run.object("ComposeService/web")["changes"];
    assert_eq!(
        [&changes[0]["path"], &changes[0]["before"], &changes[0]["after"]],
        ["config app", "workers 1", "workers 2"]
    );
    project.ashore("diff compose.yaml").says("workers 1");

    let run = project.ashore("rollback compose.yaml --drain 0").ok().warns(&["stale-config"]);
    run.says("web gets ./conf as that revision had it").says("state has changed since that revision");
    assert_eq!(in_the_container(), ["workers 1", "workers 1", "workers 2"]);
    assert_eq!(files.map(|file| project.0.read(file)), ["workers 2"; 3]);
    project.ashore("status compose.yaml").ok();

    project.apply(&services, "").ok().did("ComposeService/web", "updated");
    assert_eq!(in_the_container(), ["workers 2"; 3]);
    project.apply(&services, "").ok().changed(false);
    assert_eq!(project.copies(), 4);
    project.ashore("delete compose.yaml --yes").ok();
    assert_eq!(project.copies(), 0);
}

#[test]
fn a_stop_first_service_that_fails_on_an_edited_file_comes_back_with_the_old_one() {
    let (project, port) = (Project::new(), free_port());
    let services = |more: &str| {
        reader(&format!(
            "ports: ['{port}:8080'], volumes: ['./app.conf:/app.conf:ro'], x-ashore: {{rehearse: false}}, {more}"
        ))
    };
    project.0.write("app.conf", "good");
    project.apply(&services(""), "").ok();
    project.0.write("app.conf", "bad");
    project.apply(&services("hostname: new"), "").fails(1, "crash-loop").says("web has its old version back");
    assert_eq!([project.file_in_web("/app.conf"), project.0.read("app.conf")], ["good", "bad"]);
    project.0.write("app.conf", "better");
    project.apply(&services(""), "").ok().did("ComposeService/web", "updated");
    assert_eq!(project.file_in_web("/app.conf"), "better");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_restart_on_a_bad_file_is_rolled_back_and_so_is_a_config_from_a_variable() {
    let mut project = Project::new();
    let services = reader("volumes: ['./conf:/etc/app:ro'], configs: [{source: app, target: /app.conf}]")
        + "configs: {app: {environment: SETTINGS}}";
    project.0.environment.push(("SETTINGS", "one".into()));
    project.0.write("conf/site.conf", "good");
    project.apply(&services, "").ok();
    project.0.write("conf/site.conf", "bad");
    project.apply(&services, "--restart --rollback-on-failure").fails(1, "crash-loop").has("/rolledBackTo", 1);
    assert_eq!(project.file_in_web("/etc/app/site.conf"), "good");
    project.0.write("conf/site.conf", "good");
    project.0.environment.push(("SETTINGS", "two".into()));
    project.apply(&services, "").ok();
    project.0.environment.clear();
    project.ashore("rollback --docker --drain 0").ok();
    assert_eq!(project.file_in_web("/app.conf"), "one");
}

#[test]
fn a_rollback_does_not_run_an_old_migration_again() {
    let project = Project::new();
    let services = |version: &str, more: &str| {
        let once = |name: &str, more: &str| {
            format!(
                "  {name}: {{image: '$APP:v1', command: [sh, -c, 'echo {version} >>/log/{name}'], volumes: ['./log:/log'], x-ashore: {{run: before, {more}}}}}\n"
            )
        };
        reader(more) + &once("migrate", "") + &once("assets", "rerun_on_rollback: true")
    };
    let runs = || ["log/migrate", "log/assets"].map(|file| project.0.read(file).replace('\n', ""));
    project.0.write("log/keep", "");
    project.apply(&services("1", ""), "").ok();
    project.apply(&services("2", "hostname: two"), "").ok();
    project.ashore("rollback compose.yaml --drain 0").ok().says("a rollback does not run it again");
    assert_eq!(runs(), ["12", "121"]);
    project.ashore("status --docker").ok().says("complete before the rollback");
    project.apply(&services("1", ""), "").ok().changed(false);
    project.apply(&services("3", ""), "").ok();
    assert_eq!(runs(), ["123", "1213"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_migration_whose_script_has_changed_runs_after_a_rollback() {
    let project = Project::new();
    let migrate = "  migrate: {image: '$APP:v1', command: [sh, -c, 'cat /schema >>/log/runs'], volumes: ['./log:/log'], configs: [schema], x-ashore: {run: before}}\n";
    let apply = |version: &str| {
        project.0.write("schema.sql", version);
        let services = reader(&format!("hostname: v{version}")) + migrate + "configs: {schema: {file: schema.sql}}";
        project.apply(&services, "").ok();
    };
    project.0.write("log/keep", "");
    apply("1");
    apply("2");
    project.ashore("rollback compose.yaml --drain 0").ok();
    apply("3");
    assert_eq!(project.0.read("log/runs"), "123");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_rollback_leaves_a_service_alone_whose_files_were_edited_under_it() {
    let project = Project::new();
    let services = |version: &str| {
        reader("volumes: ['./conf:/etc/app:ro', './app.conf:/app.conf']")
            + &reader(&format!("hostname: {version}")).replace("web:", "api:")
    };
    let started = || project.docker("inspect --format {{.State.StartedAt}} $NS-web-1");
    let write = |text: &str| ["conf/site.conf", "app.conf"].map(|file| project.0.write(file, text));
    write("old");
    project.apply(&services("one"), "").ok();
    let first = started();
    write("renewed");
    project.apply(&services("two"), "").ok().warns(&["stale-config"]);
    project.apply(&services("three"), "").ok();
    project.ashore("rollback compose.yaml --drain 0").ok();
    assert_eq!([started(), project.file_in_web("/etc/app/site.conf")], [first, "renewed".into()]);
}
