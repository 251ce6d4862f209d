//! What a run reads, prints and takes after a signal.

use crate::support::lab::*;

#[test]
fn the_secrets_of_others_are_not_read() {
    let lab = Lab::new();
    lab.kubectl_apply(&secret("theirs", "k: v"), "");
    let app: String = (0..70).map(|number| secret(&format!("s{number}"), "k: v")).collect();
    lab.apply(&app, "").ok();
    lab.kubectl("label secret s1 ashore.dev/app-");
    for line in ["status --app shop", "why --app shop", "plan app.yaml --app shop"] {
        let run = lab.ashore(&format!("{line} -v")).ok();
        let reads: Vec<_> =
            run.stderr.lines().filter(|line| line.contains("GET") && line.contains("/secrets")).collect();
        assert!(
            reads.len() < 10 && reads.iter().all(|read| read.contains("/secrets/") || read.contains("labelSelector")),
            "{run}"
        );
    }
    lab.kubectl("delete secret s2");
    lab.ashore("status --app shop --json").fails(1, "not-found").says("Secret/s2");
}

#[test]
fn each_wait_ends_on_each_signal_and_frees_its_lock() {
    let lab = Lab::new();
    lab.write("app.yaml", &job("endless", "sleep 3600", ""));
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        lab.write("more.yaml", &config("more", &format!("k: {signal}")));
        for line in [
            "apply app.yaml more.yaml --app shop",
            "wait job/endless",
            "wait pods -l no=such",
            "wait job/endless --for delete",
        ] {
            let mut waiting = lab.start_for_signals(&format!("{line} --timeout 1h --json -v"));
            waiting.until("watch=true").signal(signal).finish().fails(code, "interrupted");
            assert_eq!(lab.kubectl("get leases -o name"), "");
        }
    }
}

#[test]
fn a_run_that_is_blocked_with_the_lock_frees_it() {
    let lab = Lab::new();
    crate::support::run(&mut lab.program("mkfifo", "silent")).ok();
    lab.write("a.yaml", &config("a", ""));
    lab.write("b.yaml.hb", "{{file \"silent\"}} {{first.changed}}");
    lab.write(
        "ashore.yaml",
        "name: shop\nsteps:\n- {name: a, manifest: a.yaml, save: first}\n- {name: b, manifest: b.yaml.hb}",
    );
    let mut blocked = lab.start("apply --json");
    let _writer = std::fs::OpenOptions::new().write(true).open(lab.path("silent")).unwrap();
    assert_ne!(lab.kubectl("get leases -o name"), "");
    blocked.signal("TERM").finish().fails(143, "interrupted").did("ConfigMap/a", "created");
    assert_eq!(lab.kubectl("get leases -o name"), "");
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let lab = Lab::new();
    let mut nohup =
        lab.program("nohup", &format!("{} -n $NS wait configmap/late --for create", env!("CARGO_BIN_EXE_ashore")));
    let mut waiting = crate::support::Running::start(&mut nohup, b"");
    waiting.until("waiting for").signal("HUP");
    lab.kubectl_apply(&config("late", ""), "");
    waiting.finish().ok();
}

#[test]
fn an_endless_health_rule_is_refused_before_any_write() {
    let lab = Lab::new();
    let endless = "[1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(20) + "true" + &")".repeat(20);
    let run = lab.apply(&annotated(&config("a", ""), &format!("ashore.dev/ready: '{endless}'")), "");
    run.fails(2, "invalid-manifest").says("limit of 200000 steps").changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn markdown_fits_a_comment_and_keeps_every_finding() {
    let lab = Lab::new();
    lab.apply(&(config("gone", "") + &config("stays", "")), "").ok();
    let long = (0..60).map(|line| format!("k{line}: é{}", "x".repeat(100))).collect::<Vec<_>>().join(", ");
    let reader = |number| {
        workload(
            "Deployment",
            &format!("w{number}"),
            "v1",
            "",
            &format!("envFrom: [{{secretRef: {{name: s{number}}}}}]"),
        )
    };
    for (configs, cut) in [(40, "the diff of"), (1500, "whole objects")] {
        let many = (0..configs).map(|number| config(&format!("c{number}"), if number < 40 { &long } else { "" }));
        lab.write("app.yaml", &(many.chain((0..5).map(reader)).collect::<String>() + &config("stays", "")));
        let run = lab
            .ashore("plan app.yaml --app shop -o markdown")
            .ok()
            .says("Cut to fit")
            .says(cut)
            .says("- ConfigMap/gone");
        assert!((40_000..=65_536).contains(&run.stdout.len()), "{}", run.stdout.len());
        assert_eq!(run.stdout.matches("fix: create it").count(), 5);
    }
}
