//! Strategies, failures and what each leaves behind.

use std::{thread, time::Duration};

use serde_json::Value;

use super::{CHECK, Project, free_port, web};
use crate::{
    support::{Running, lab::*, run},
    traffic,
};

#[test]
#[ignore = "scripts/test --all"]
fn the_example_drops_no_request_over_ten_rollouts_and_a_broken_one() {
    let (mut project, port) = (Project::new(), free_port());
    project.0.write(
        "compose.yaml",
        &std::fs::read_to_string(crate::support::repository().join("examples/compose/compose.yaml")).unwrap(),
    );
    project.0.environment.push(("PORT", port.to_string().into()));
    // Traefik inspects every container of the engine after each event, so its delay grows with the load of the other tests.
    project.outwait_the_others();
    let apply = |flags: &str| project.ashore(&format!("apply compose.yaml --drain 10s {flags}"));
    apply("").ok();
    let address = format!("10.213.0.2:{port}");
    eventually("an answer", || traffic::Site::at(&address).get("/").is_ok());
    let answers = traffic::Site::at(&address).during(|| {
        for tag in ["v2", "v3"].iter().cycle().take(10) {
            apply(&format!("--image {IMAGE}:{tag}"))
                .ok()
                .did("ComposeService/web", "updated")
                .did("ComposeService/proxy", "unchanged");
        }
        apply(&format!("--image web={IMAGE}:foreign")).fails(1, "wrong-platform").says("linux/s390x");
    });
    assert!(answers.keys().all(Result::is_ok) && answers.contains_key(&Ok("v3".into())), "{answers:?}");
    assert_eq!(project.states("web"), ["v3:running"; 2]);
}

#[test]
#[ignore = "scripts/test --all"]
fn the_drain_goes_on_while_a_late_proxy_still_sends_to_the_old_container() {
    let project = Project::new();
    let write = |tag| {
        let check = "healthcheck: {test: 'test ! -e /tmp/drain', interval: 300ms, retries: 2}";
        let rest = "ports: ['8080'], stop_grace_period: 0s, pre_stop: [{command: touch /tmp/drain}]";
        project.write(&format!("  web: {{image: '$APP:{tag}', {check}, {rest}}}"));
    };
    write("v1");
    project.start("apply compose.yaml").finish().ok();
    let old = project.docker("compose -p $NS ps --quiet");
    let published = project.docker(&format!("port {} 8080", old.trim()));
    let address = format!("10.213.0.2:{}", published.trim().rsplit(':').next().unwrap());
    eventually("an answer", || traffic::Site::at(&address).get("/").is_ok());

    write("v2");
    let mut rollout = project.start("apply compose.yaml --drain 5s");
    let health = format!("inspect --format {{{{.State.Health.Status}}}} {}", old.trim());
    let answers = traffic::Site::at(&address).during(|| {
        eventually("the old container to fail its check", || project.docker(&health).trim() == "unhealthy");
        thread::sleep(Duration::from_secs(15));
    });
    assert_eq!(answers.keys().collect::<Vec<_>>(), [&Ok("v1".into())], "{answers:?}");
    rollout.finish().ok();
    assert_eq!(project.states("web"), ["v2:running"]);
}

#[test]
fn the_plan_gives_each_strategy_its_reason_and_command() {
    let project = Project::new();
    let cases = [
        (
            "plain",
            "ports: ['80', '9000-9009:81'], volumes: ['data:/d:ro', {type: tmpfs, target: /t}]",
            "start-first",
            "side by side",
        ),
        ("port", "ports: ['8080:80'], deploy: {update_config: {order: start-first}}", "stop-first", "host port 8080"),
        ("named", "container_name: only", "stop-first", "container_name only"),
        ("host", "network_mode: host", "stop-first", "host networking"),
        ("address", "networks: {default: {ipv4_address: 10.9.9.9}}", "stop-first", "address 10.9.9.9"),
        ("volume", "volumes: ['data:/d']", "stop-first", "writable volume at /d"),
        ("bind", "volumes: ['./x:/x']", "stop-first", "writable volume at /x"),
        ("order", "deploy: {update_config: {order: stop-first}}", "stop-first", "update_config.order"),
        ("shared", "volumes: ['data:/d'], deploy: {update_config: {order: start-first}}", "start-first", "may share"),
        ("joiner", "network_mode: 'service:joined'", "stop-first", "network of joined"),
        ("joined", "depends_on: {needed: {condition: service_completed_successfully}}", "stop-first", "joiner joins"),
        ("needed", "", "one-shot", "joined must see it complete"),
        ("backfill", "x-ashore: {run: after}", "one-shot", "after the servers"),
    ];
    let services: String =
        cases.iter().map(|(name, fields, ..)| format!("  {name}: {{image: '${{IMAGE}}', {fields}}}\n")).collect();
    project.write(&format!("{services}volumes: {{data: {{}}}}"));
    let plan = project.start(&format!("plan compose.yaml --exit-code --image {IMAGE}:v1")).finish().exits(4);
    for (name, _, strategy, reason) in cases {
        let object = plan.object(&format!("ComposeService/{name}"));
        assert!(
            object["strategy"] == strategy && object["strategyReason"].as_str().unwrap().contains(reason),
            "{object}"
        );
    }
    let plan = plan.has("/objects/0/name", "needed").has("/objects/12/name", "backfill");
    let command = plan.object("ComposeService/plain")["commands"].as_array().unwrap().last().unwrap().as_str().unwrap();
    assert_eq!(project.states("plain"), [""; 0]);
    run(project.0.program("sh", "-c").arg(command)).ok();
    assert_eq!(project.states("plain"), ["v1:running"]);
}

#[test]
#[ignore = "scripts/test --all"]
fn it_ends_at_the_declared_count_from_any_count() {
    let project = Project::new();
    let apply = |tag, count| project.apply(&web(tag, &format!("scale: {count}; env_file: a.env")), "").ok();
    project.0.write("a.env", "A=1");
    for (tag, count) in [("v1", 0), ("v1", 1), ("v1", 3), ("v2", 2), ("v2", 1), ("v3", 0), ("v3", 2)] {
        apply(tag, count);
        assert_eq!(project.states("web"), vec![format!("{tag}:running"); count]);
    }
    apply("v3", 2).changed(false).has("/objects/0/strategy", "unchanged");
    project.docker("compose -p $NS kill");
    apply("v3", 2).changed(true);
    project.0.write("a.env", "A=2");
    apply("v3", 2).changed(true);
    assert_eq!(project.states("web"), ["v3:running"; 2]);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_tag_that_was_pushed_again_and_a_new_build_are_changes() {
    let mut project = Project::new();
    // The plan asks the dev cluster's registry what the tag is now.
    project.0.environment.push((crate::support::NO_REGISTRY_CHECK, "false".into()));
    let moving = format!("registry.lab:5000/{}:latest", project.0.namespace);
    let push = |tag| {
        for line in [format!("pull {IMAGE}:{tag}"), format!("tag {IMAGE}:{tag} {moving}"), format!("push {moving}")] {
            project.docker(&line);
        }
    };
    let services = format!(
        "  web: {{image: {moving}, {CHECK}}}\n  built: {{build: ., {CHECK}}}\n  runs-it: {{image: $NS-built, {CHECK}}}"
    );
    project.0.write("Dockerfile", &format!("FROM {IMAGE}:v1\nENV A=1"));
    push("v1");
    project.apply(&services, "").ok();
    project.apply(&services, "").ok().changed(false);
    push("v2");
    project.docker(&format!("tag {IMAGE}:v1 {moving}"));
    project.start("plan compose.yaml").finish().ok().did("ComposeService/web", "updated");
    project.0.write("Dockerfile", &format!("FROM {IMAGE}:v1\nENV A=2"));
    project.apply(&services, "").ok().did("ComposeService/web", "updated").did("ComposeService/built", "updated");
    let tagged = || project.docker(&format!("image inspect --format {{{{.Id}}}} {moving}"));
    let good = tagged();
    push("foreign");
    project.docker(&format!("tag {} {moving}", good.trim()));
    project.apply(&services, "").fails(1, "wrong-platform");
    assert_eq!(tagged(), good);
    project.0.write("Dockerfile", "FORM nothing");
    project.apply(&services, "").fails(1, "program-failed").points_at("compose.yaml:3");
}

#[test]
#[ignore = "scripts/test --all"]
fn each_failure_is_named_and_the_old_container_keeps_serving() {
    let project = Project::new();
    project.apply(&web("v1", ""), "").ok();
    let hog = "command: [dd, if=/dev/zero, of=/dev/null, bs=90M]; mem_limit: 16m; memswap_limit: 16m";
    for (tag, more, code, line, said) in [
        ("v9", "", "image-not-found", 3, "docker pull"),
        ("v2", "command: [sh, -c, 'echo no table $$((6 * 7)) >&2 && exit 3']", "crash-loop", 5, "log: no table 42"),
        ("v2", "command: [sh, -c, 'sleep 0.3 && exit 3']; restart: always", "crash-loop", 5, "code 3"),
        ("v2", "command: ['true']", "exits-immediately", 5, "--scale=web=2"),
        ("v2", "command: [nothing]", "command-not-found", 5, "nothing"),
        // The dev cluster's engine has no docker-init.
        ("v2", "init: true", "container-config", 5, "lacks docker-init"),
        ("v2", "command: [/tmp]", "command-not-executable", 5, "/tmp"),
        ("v2", "command: [sleep, '99']", "readiness-probe", 4, "Connection refused"),
        ("v2", hog, "out-of-memory", 6, "16Mi"),
    ] {
        project.apply(&web(tag, more), "").fails(1, code).says(said).points_at(&format!("compose.yaml:{line}"));
        assert_eq!(project.states("web"), ["v1:running"], "{code}");
    }
    project.apply("  web: {image: 'registry.lab:5001/app:v1'}", "").fails(1, "image-auth");
    project.apply("  web: {image: '$APP:v2', command: [sh, -c, 'sleep 1; exit 1']}", "").fails(1, "crash-loop");
    project.apply(&web("v1", ""), "").ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_crash_is_named_though_the_container_runs_again() {
    let project = Project::new();
    let crashes_once = "command: [sh, -c, 'test -e /tmp/ran && exec sleep 99 || touch /tmp/ran && sleep 1 && exit 3']";
    let services = web("v1", &format!("{crashes_once}; restart: always")).replace("period: 2s", "period: 60s");
    project.apply(&services, "").fails(1, "crash-loop").says("web exited with code 3");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_failed_one_shot_stops_the_deploy_before_any_server_changes() {
    let project = Project::new();
    let services = |tag, exit| {
        format!(
            "{}  zz: {{image: '$APP:{tag}', command: [sh, -c, 'echo step $$((1 + 1)); exit {exit}'], x-ashore: {{run: before}}}}",
            web(tag, "")
        )
    };
    project.apply(&services("v1", 0), "").ok();
    project.apply(&services("v1", 0), "").ok().changed(false);
    project
        .apply(&services("v2", 4), "")
        .fails(1, "job-failed")
        .says("log: step 2")
        .did("ComposeService/web", "skipped");
    assert_eq!(project.states("web"), ["v1:running"]);
    project.apply(&web("v1", ""), "").ok().changed(false);
    project.apply(&services("v2", 0), "").ok();
    project.apply(&web("v2", ""), "").ok().did("ComposeService/zz", "deleted");
}

#[test]
fn a_failed_stop_first_gets_its_old_version_back_with_its_data() {
    let (project, port) = (Project::new(), free_port());
    let services = |tag, more: &str| {
        let fields = format!(
            "container_name: $NS; ports: ['{port}:8080']; volumes: [/anonymous, 'data:/named']; networks: [a, b]; configs: [note, {{source: note, target: /new/deep/note}}]{more}"
        );
        web(tag, &fields) + "volumes: {data: {}}\nnetworks: {a: {}, b: {}}\nconfigs: {note: {content: hello}}"
    };
    let (address, files) =
        (format!("10.213.0.2:{port}"), "exec $NS cat /anonymous/kept /named/kept /note /new/deep/note");
    project.apply(&services("v1", ""), "").ok();
    project.docker("exec $NS touch /anonymous/kept /named/kept");
    for (tag, more, code, said) in [
        ("foreign", "", "wrong-platform", "are still serving"),
        ("v2", "; command: [nothing]", "command-not-found", "are still serving"),
        ("v2", "; command: ['false']", "crash-loop", "has its old version back"),
    ] {
        project.apply(&services(tag, more), "").fails(1, code).says(said);
        assert_eq!(
            (traffic::Site::at(&address).get("/"), project.docker(files)),
            (Ok("v1".into()), "hellohello".into())
        );
    }
    project.apply(&services("v1", ""), "").ok().changed(false);
    project.apply(&services("v2", ""), "").ok();
    assert_eq!((traffic::Site::at(&address).get("/"), project.docker(files)), (Ok("v2".into()), "hellohello".into()));
    Project::new()
        .apply(&web("v1", &format!("ports: ['{port}:8080']")), "")
        .fails(1, "host-port-conflict")
        .points_at("compose.yaml:5");

    project.start("delete compose.yaml").finish().fails(2, "not-confirmed");
    project
        .start("delete compose.yaml --yes")
        .finish()
        .ok()
        .did(&format!("ComposeVolume/{}_data", project.0.namespace), "kept");
    project.start("delete compose.yaml --yes --delete-data").finish().ok().changed(true);
    project.start("delete compose.yaml --delete-data").finish().ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_service_that_joins_another_follows_it() {
    let project = Project::new();
    let services = |tag| {
        web(tag, "")
            + "  side: {image: '$APP:v1', command: [sleep, '999'], stop_signal: SIGKILL, network_mode: 'service:web'}"
    };
    project.apply(&services("v1"), "").ok();
    project.apply(&services("v1"), "").ok().changed(false);
    project.apply(&services("v2"), "").ok().did("ComposeService/side", "updated");
    let reaches_it = || assert_eq!(project.docker("exec $NS-side-1 wget -qO- http://127.0.0.1:8080/"), "v2\n");
    reaches_it();
    let on_a_changed_network = services("v2") + "\nnetworks: {default: {internal: true}}";
    project.apply(&on_a_changed_network, "").ok().has("/objects/1/strategy", "restart");
    reaches_it();
    project.docker("restart $NS-web-1");
    project.apply(&on_a_changed_network, "").ok().has("/objects/1/strategy", "restart");
    reaches_it();
}

#[test]
#[ignore = "scripts/test --all"]
fn ctrl_c_cleans_up_a_kill_is_repaired_and_runs_do_not_interleave() {
    let project = Project::new();
    project.apply(&web("v1", "scale: 2"), "").ok();
    let slow = "  web: {image: '$APP:v2', scale: 2}";
    project.write(slow);
    let mut first = project.start("apply compose.yaml --settle 1h");
    first.until("0/2 ready");
    project.start("apply compose.yaml --timeout 1s").finish().fails(1, "locked");
    first.signal("INT").finish().exits(130);
    assert_eq!(project.states("web"), ["v1:running"; 2]);
    for (killed, next, tag) in [("v2", slow.into(), "v2"), ("v1", web("v3", "scale: 2"), "v3")] {
        project.write(&slow.replace("v2", killed));
        project.start("apply compose.yaml --settle 1h").until("0/2 ready").kill();
        assert_eq!(project.states("web").len(), 4);
        project.apply(&next, "").ok();
        assert_eq!(project.states("web"), vec![format!("{tag}:running"); 2]);
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_clean_up_that_fails_names_what_is_left() {
    let mut project = Project::new();
    // No real engine can be made to refuse only this.
    project.wrap("docker", "[ \"$1\" != rm ] || { echo device busy >&2; exit 1; }\nreal \"$@\"");
    let run =
        project.apply(&web("v1", "command: [sleep, '99']"), "").exits(1).has("/findings/0/code", "readiness-probe");
    run.has("/findings/1/code", "clean-up-failed").says("-web-1").says("docker rm --force ").says("device busy");
}

#[test]
#[ignore = "scripts/test --all"]
fn files_profiles_and_env_files_work_as_in_compose_and_secrets_are_masked() {
    let project = Project::new();
    project.write("  web: {image: '$APP:${TAG}', env_file: own.env, command: [sh, -c, 'echo $$OWN ${SHARED}; exit 1']}\n  extra: {image: '$APP:v1', profiles: [more]}");
    project.0.write("own.env", "OWN=marker-own-1f3a");
    project.0.write("prod.env", "TAG=v2\r\nSHARED='marker-shared-77'\r\n");
    let ashore = |line: &str| project.start(&format!("{line} --env-file prod.env -v")).finish().never_says("marker-");
    ashore("apply compose.yaml").fails(1, "crash-loop").says("log: *** ***");
    project.0.write("compose.override.yaml", "services: {web: {command: [serve]}}");
    ashore("plan compose.yaml").ok().says("compose.override.yaml is not read");
    ashore("apply . --profile more --settle 1s").ok().did("ComposeService/extra", "created");
    ashore("apply compose.yaml compose.override.yaml").ok().changed(false);
    assert_eq!(
        (project.states("web"), project.states("extra")),
        (vec!["v2:running".into()], vec!["v1:running".into()])
    );
    ashore("status .").ok().has("/objects/0/health", "healthy");
    project.docker("kill $NS-web-1");
    ashore("why .").fails(1, "crash-loop").says("code 137");
    ashore("apply . --image app:v1").fails(2, "usage").says("never reads");
    ashore("apply . --image wbe=app:v1").fails(2, "usage").says("no service wbe");
    ashore("apply . --set a=b").fails(2, "usage").says("--set does not apply to a Compose file");
    project.write("  web: {image: a, prots: []}");
    ashore("apply compose.yaml").fails(2, "program-failed").says("prots");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_stack_of_compose_steps_needs_no_cluster_and_a_silent_engine_is_exit_3() {
    let mut project = Project::new();
    project.write(&web("v1", ""));
    project.0.write(
        "ashore.yaml",
        &format!(
            "name: $NS\nsteps:\n- compose: {{files: [compose.yaml], project: $NS, images: ['web={IMAGE}:{{{{tag}}}}']}}"
        ),
    );
    project.start("apply --var tag=v2").finish().ok().changed(true);
    project.start("plan --var tag=v2 --exit-code").finish().ok();
    assert_eq!(project.states("web"), ["v2:running"]);
    project.start("delete . --var tag=v2 --yes").finish().ok().did("ComposeService/web", "deleted");
    let _silent = std::os::unix::net::UnixListener::bind(project.0.path("silent.sock")).unwrap();
    project.0.environment.push(("DOCKER_HOST", format!("unix://{}", project.0.path("silent.sock").display()).into()));
    assert_eq!(
        project.start("apply compose.yaml").finish().fails(3, "unreachable").json["changed"],
        Value::Bool(false)
    );
    project.0.environment.pop();
}

#[test]
#[ignore = "scripts/test --all"]
fn the_drain_counts_from_when_the_old_container_is_unhealthy() {
    let project = Project::new();
    let check = "healthcheck: {test: 'test ! -e /tmp/drain', interval: 500ms, retries: 20}";
    project
        .write(&format!("  web: {{image: '${{IMAGE:-$APP:v1}}', {check}, x-ashore: {{pre_stop: touch /tmp/drain}}}}"));
    project.start("apply compose.yaml").finish().ok();
    let (old, since) = (project.docker("compose -p $NS ps --quiet"), project.docker("info --format {{.SystemTime}}"));
    let mut events = project.0.program("docker", &format!("events --filter container={old} --since {since}"));
    events.args(["--filter=event=health_status", "--filter=event=kill", "--format={{.Action}}"]);
    let events = Running::start(&mut events, b"");
    project.start(&format!("apply compose.yaml --drain 5s --image {IMAGE}:v2")).finish().ok();
    assert_eq!(events.first_output(), "health_status: unhealthy");
}

#[test]
fn delete_leaves_the_services_of_other_files_in_the_project() {
    let project = Project::new();
    project.apply(&web("v1", "stop_grace_period: 1s"), "").ok();
    project.0.write("other/compose.yaml", &project.0.read("compose.yaml").replace("web:", "other:"));
    project.start("apply other/compose.yaml").finish().ok();
    project.start("delete compose.yaml --yes").finish().ok().says("started from other files");
    assert_eq!((project.states("web").len(), project.states("other").len()), (0, 1));
}

#[test]
#[ignore = "scripts/test --all"]
fn an_image_that_only_the_engine_has_is_used_when_no_registry_does() {
    let project = Project::new();
    project.docker(&format!("pull {IMAGE}:v2"));
    // Under a second name, a pulled image has a digest, as a local build has in containerd's image store.
    project.docker(&format!("tag {IMAGE}:v2 $NS:latest"));
    project.apply("  web: {image: '$NS:latest'}", "").ok().says("so the engine's own copy is used");
    project.apply("  web: {image: '$NS:latest', pull_policy: always}", "").exits(1).never_says("own copy");
    project.docker("rmi --force $NS:latest");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_folder_is_deployed_from_the_files_that_its_env_file_chooses() {
    let project = Project::new();
    project.write(&web("v1", ""));
    project.0.write("compose.override.yaml", &format!("services: {{web: {{image: '{IMAGE}:v2'}}}}"));
    project.0.write("prod.yaml", &format!("services: {{web: {{image: '{IMAGE}:v3'}}}}"));
    project.0.write("grafana/sources.yml", "apiVersion: 1\ndatasources: [{name: a}]");
    project.0.write(".env", "COMPOSE_FILE=compose.yaml:prod.yaml");
    project.docker("compose -p $NS up --detach --wait");
    project.ashore("apply .").ok().changed(false);
    assert_eq!(project.states("web"), ["v3:running"]);
    project.ashore("plan compose.yaml").ok().says("prod.yaml is not read");
}

#[test]
#[ignore = "scripts/test --all"]
fn an_image_is_built_after_the_one_that_it_begins_from() {
    let project = Project::new();
    let services = format!("  app: {{build: app, depends_on: [base], {CHECK}}}\n  base: {{build: base, scale: 0}}");
    project.0.write("app/Dockerfile", "FROM $NS-base\nENV ROLE=app");
    for word in ["one", "two"] {
        project.0.write("base/Dockerfile", &format!("FROM {IMAGE}:v1\nRUN sleep 2\nENV WORD={word}"));
        project.apply(&services, "").ok();
        assert!(project.docker("compose -p $NS exec app env").contains(&format!("WORD={word}")));
    }
}

#[test]
fn a_provider_is_refused_and_never_run() {
    let mut project = Project::new();
    project.wrap("maker", "touch ran");
    project.write("  db: {provider: {type: maker}}");
    for verb in ["plan", "apply"] {
        let run = project.ashore(&format!("{verb} compose.yaml"));
        // Compose 2.33 has no providers, and refuses the file itself.
        if run.stdout.contains("Additional property provider") {
            run.fails(2, "program-failed");
        } else {
            run.fails(1, "invalid-manifest").says("made by a provider");
        }
    }
    assert!(!project.0.path("ran").exists());
}
