//! The real shop keeps its rows through all that can happen to it.

use super::{Project, remote::Sshd};
use crate::support::lab::{Lab, eventually};

/// Built from its source, with its password in a file and its data in an anonymous volume.
fn shop() -> Project {
    let project = Project::in_lab(Lab::offline().with_files_of("examples/shop"));
    let start = "entrypoint: [sh, -c, 'POSTGRES_PASSWORD=$$(cat /run/secrets/password) exec start-postgres']";
    for (from, to) in [
        ("image: ${IMAGE:-registry.lab:5000/shop:1}", "build: app"),
        ("replicas: 2", "replicas: 1"),
        (
            "[data:/var/lib/postgresql/data]",
            &*format!("[/var/lib/postgresql/data]\n    secrets: [password]\n    {start}"),
        ),
        ("      POSTGRES_PASSWORD: ${DB_PASSWORD:-only-for-the-lab}\n", ""),
        ("\n  proxy:\n", "\n  proxy:\n    profiles: [edge]\n"),
        ("\nvolumes:\n  data:", "\nsecrets: {password: {file: password}}"),
    ] {
        project.0.edit("compose.yaml", from, to);
    }
    project.0.write("password", "only-for-the-lab");
    project
}

fn lose_no_row(project: &Project) {
    let apply = || project.ashore("apply compose.yaml --drain 0 --yes");
    let call =
        |request: &str| project.docker(&format!("compose -p $NS exec api wget -qO- {request}")).trim().to_owned();
    let mut orders = 0;
    let mut takes_one_more_order = || {
        orders += 1;
        call("--post-data= http://127.0.0.1:8000/orders/rope");
        assert_eq!(call("http://127.0.0.1:8000/orders"), format!("{{\"orders\":{orders}}}"));
    };
    apply().ok();
    takes_one_more_order();

    let source = project.0.read("app/shop.py");
    project.0.write("app/shop.py", &format!("{source}\nimport stripe\n"));
    apply().fails(1, "crash-loop").says("No module named 'stripe'");
    takes_one_more_order();
    project.0.write("app/shop.py", &format!("{source}\n# The second version.\n"));
    apply().ok();
    apply().ok().changed(false);
    takes_one_more_order();

    let file = project.0.read("compose.yaml");
    project.0.write("compose.yaml", &file.replace("  db:", "  postgres:").replace("@db/", "@postgres/"));
    apply().ok().says("it gets the anonymous volume that db had");
    takes_one_more_order();
    project.ashore("rollback compose.yaml --drain 0 --yes").ok().says("a rollback does not run it again");
    assert!(project.states("postgres").is_empty());
    takes_one_more_order();

    let mut run = project.start("apply compose.yaml --drain 0 --yes");
    run.until("postgres: stop-first");
    eventually("the old database has stopped", || project.states("db").iter().all(|state| !state.ends_with("running")));
    run.kill();
    run.finish();
    project.start("apply compose.yaml --drain 0 --yes").finish().ok();
    takes_one_more_order();
    project.ashore("status compose.yaml").ok();
    project.ashore("delete compose.yaml --yes --delete-data").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn on_this_machine() {
    lose_no_row(&shop());
}

#[test]
#[ignore = "scripts/test --all"]
fn over_ssh() {
    let mut project = shop();
    let _sshd = Sshd::with_a_host_apart(&mut project);
    lose_no_row(&project);
}
