//! Real programs, and the slips that people make with them. The rules are those that a pod gets.

use serde_json::{Value, json};

use super::Project;
use crate::support::Run;

fn real(image: &str, more: Value) -> Value {
    let mut service = json!({"image": format!("registry.lab:5000/{image}"), "stop_signal": "SIGKILL"});
    service.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    service
}

/// One service on each line, from the second.
fn apply(project: &Project, services: &[(&str, Value)]) -> Run {
    project.apply(&services.iter().map(|(name, service)| format!("  {name}: {service}\n")).collect::<String>(), "")
}

fn python(program: &str, more: Value) -> Value {
    let mut service = real("python:3", more);
    service["command"] = json!(["python3", "-c", program]);
    service
}

#[test]
fn a_misspelt_variable_is_named() {
    let program = "import os, sys; os.environ.get('DATABASE_URL') or sys.exit('DATABASE_URL is not set')";
    let run = apply(&Project::new(), &[("web", python(program, json!({"environment": {"DATABSE_URL": "x"}})))]);
    run.fails(1, "crash-loop")
        .says("its environment has DATABSE_URL, which may be a typo of it")
        .points_at("compose.yaml:2");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_call_that_fails_is_followed_to_its_cause() {
    let project = Project::new();
    let healthcheck =
        json!({"test": "pg_isready -h 127.0.0.1", "interval": "1s", "start_period": "60s", "start_interval": "500ms"});
    let published = super::free_port();
    let db = json!({"environment": {"POSTGRES_PASSWORD": "Vq8sLm2xTr"}, "healthcheck": healthcheck, "ports": [format!("{published}:5432")], "tmpfs": "/var/lib/postgresql/data"});
    let with = |url: &str| {
        let program = "import os, time, psycopg2; psycopg2.connect(os.environ['DATABASE_URL']); time.sleep(999)";
        let api = python(
            program,
            json!({"environment": {"DATABASE_URL": format!("postgres://postgres:{url}/postgres")}, "depends_on": ["database"]}),
        );
        apply(&project, &[("api", api), ("database", real("postgres:15", db.clone()))])
    };
    with("Vq8sLm2xTr@databse")
        .fails_of("unknown-host")
        .says("did you mean \\\"database\\\"")
        .points_at("compose.yaml:2");
    with("Vq8sLm2xTr@localhost").fails_of("not-listening").says("give it the host database");
    with(&format!("Vq8sLm2xTr@database:{published}")).fails_of("wrong-port").says("call port 5432");
    with("Wr0ngPa55word@database").fails_of("login-refused").says("variable DATABASE_URL").never_says("Wr0ngPa55word");
    with("Vq8sLm2xTr@database").ok().warns(&[]);
    project.ashore("why compose.yaml").ok().warns(&[]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_file_that_a_program_lacks_or_rejects_is_named() {
    let project = Project::new();
    let reads = |path: &str, mount: &str| {
        apply(&project, &[("web", python(&format!("open('{path}')"), json!({"volumes": [mount]})))])
    };
    reads("/etc/app.yaml", "./app.yaml:/etc/app.yaml:ro")
        .fails(1, "crash-loop")
        .says("the host has no file ./app.yaml");
    project.0.write("conf/setings.yaml", "");
    reads("/etc/app/settings.yaml", "./conf:/etc/app:ro")
        .fails(1, "crash-loop")
        .says("/etc/app is ./conf, which has no settings.yaml");
    project.0.write("redis.conf", "maxmemmory 1gb\n");
    let cache = real(
        "redis:7",
        json!({"command": ["redis-server", "/etc/redis.conf"], "volumes": ["./redis.conf:/etc/redis.conf:ro"]}),
    );
    apply(&project, &[("web", cache)]).fails(1, "crash-loop").says("maxmemmory");
    let writes = python("open('/app.lock', 'w')", json!({"read_only": true}));
    apply(&project, &[("web", writes)]).fails(1, "crash-loop").says("read_only is set; mount a tmpfs");
}
