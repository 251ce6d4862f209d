//! No input keeps Ashore busy without end, or deaf to a signal.

use std::{os::unix::fs::PermissionsExt, process::Command};

use crate::support::{Running, lab::*, run};

fn install(lab: &mut Lab, program: &str, script: &str) {
    lab.write(&format!("bin/{program}"), &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(lab.path(&format!("bin/{program}")), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    lab.environment.push(("PATH", path.into()));
}

#[test]
fn endless_work_is_refused_with_its_limit() {
    let lab = Lab::offline();
    lab.write("vars.yaml", "list: [1, 2, 3, 4, 5, 6, 7, 8, 9]");
    lab.write("a.yaml.hb", &("{{#each @root.list}}".repeat(30) + &"{{/each}}".repeat(30)));
    lab.ashore("render a.yaml.hb --var-file vars.yaml --json")
        .fails(2, "invalid-manifest")
        .says("limit of 500000 turns");
    let endless = "[1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(20) + "true" + &")".repeat(20);
    lab.write("a.yaml", &config("a", ""));
    lab.write("ashore.yaml", &format!("name: a\nsteps:\n- {{name: a, manifest: a.yaml, when: '{endless}'}}"));
    lab.ashore("render --json").exits(2).says("limit of 200000 steps");
}

#[test]
fn a_run_that_is_blocked_still_ends_on_a_signal_with_its_report() {
    let lab = Lab::offline();
    run(Command::new("mkfifo").arg(lab.path("silent"))).ok();
    lab.write("a.yaml.hb", "{{file \"silent\"}}");
    lab.write("ashore.yaml", "name: a\nsteps:\n- {name: a, manifest: a.yaml.hb}");
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let mut blocked = lab.start_for_signals("plan --json");
        // Opening the pipe returns once Ashore has opened it too.
        let _writer = std::fs::OpenOptions::new().write(true).open(lab.path("silent")).unwrap();
        blocked.signal(signal).finish().fails(code, "interrupted");
    }
}

#[test]
fn a_low_limit_on_open_files_is_raised() {
    let mut lab = Lab::offline();
    install(&mut lab, "kustomize", "echo \"{apiVersion: v1, kind: Limit, metadata: {name: n$(ulimit -Sn)}}\"");
    lab.write("k/kustomization.yaml", "resources: []");
    let mut shell = Command::new("sh");
    shell.current_dir(lab.folder()).envs(lab.environment.clone()).arg("-c");
    shell.args(["ulimit -Sn 100 && ulimit -Hn 900 && exec \"$0\" render k", env!("CARGO_BIN_EXE_ashore")]);
    Running::start(&mut shell, b"").finish().ok().says("name: n900");
}
