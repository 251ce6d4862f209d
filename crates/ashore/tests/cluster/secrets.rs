use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::{Run, lab::*, run};

const OLD: &str = "marker-old-5c1e77";
const NEW: &str = "marker-new-9b02ad";

fn hides(run: Run) -> Run {
    [OLD, NEW]
        .iter()
        .fold(run, |run, marker| run.never_says(marker).never_says(STANDARD.encode(marker).trim_end_matches('=')))
}

#[test]
fn no_masked_command_prints_a_secret() {
    let lab = Lab::new();
    lab.kubectl_apply(&secret("s", &format!("key: {OLD}, dropped: {OLD}")), "");
    let leaky =
        "envFrom: [{secretRef: {name: s}}], command: [sh, -c, 'echo leaked $key; echo -n $key | base64; exit 1']";
    lab.write("app.yaml", &(secret("s", &format!("key: {NEW}")) + &workload("Deployment", "web", "v1", "", leaky)));
    for format in ["text", "json"] {
        for line in ["get secret/s", "get secrets", "plan app.yaml --app shop", "plan app.yaml"] {
            hides(lab.ashore(&format!("{line} -vv -o {format}")).ok());
        }
    }
    hides(lab.ashore("plan app.yaml -o markdown")).says("data.key: *** (changed)");
    let failed = run(lab
        .command("apply app.yaml --app shop -vv --grace 1s")
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md"));
    hides(failed.exits(1)).says("leaked ***");
    for line in [
        "why --save dump.yaml",
        "why --json",
        "status",
        "history --app shop --json",
        "wait deploy/web --grace 1s",
        "get secrets -A",
    ] {
        hides(lab.ashore(&format!("{line} -vv")));
    }
    for file in ["summary.md", "dump.yaml"] {
        assert!(
            lab.read(file).contains("leaked ***")
                && !lab.read(file).contains(NEW)
                && !lab.read(file).contains(&STANDARD.encode(NEW))
        );
    }
    lab.ashore("get secret/s --show-secrets").says(&STANDARD.encode(NEW));
    lab.ashore("render app.yaml").says(NEW);
    hides(lab.ashore("delete app.yaml --app shop --yes -vv").ok());
}

#[test]
fn an_invalid_secret_is_not_echoed() {
    let lab = Lab::new();
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
    let last_applied = format!(
        r#"kubectl.kubernetes.io/last-applied-configuration: '{{"kind":"Secret","apiVersion":"v1","stringData":{{"k":"{OLD}"}}}}'"#
    );
    for manifest in [
        format!("{head}data: {{k: {NEW}}}"),
        format!("{head}stringData: {{k: [{NEW}]}}"),
        format!("{head}stringData: {{'bad key': {NEW}}}"),
        format!("{head}stringDta: {{k: {NEW}}}"),
        format!("{head}type: kubernetes.io/dockerconfigjson\nstringData: {{.dockerconfigjson: {NEW}}}"),
        format!("{head}immutable: maybe\nstringData: {{k: {NEW}}}"),
        format!("{head}stringData: {{k: \"{NEW}}}"),
        annotated(&format!("{head}type: kubernetes.io/tls\nstringData: {{k: {NEW}}}"), &last_applied),
    ] {
        lab.write("app.yaml", &manifest);
        for line in ["apply app.yaml -vv", "plan app.yaml --json"] {
            assert!(hides(lab.ashore(line)).says("invalid-manifest").code > Some(0));
        }
    }
}

#[test]
fn text_from_the_cluster_stays_text() {
    let lab = Lab::new();
    lab.write(
        "app.yaml",
        &job("j", r###"printf "\033[2Jwiped\n::add-mask::x\nsee ##[error]y\n\140\140\140\n"; exit 1"###, ""),
    );
    let failed = run(lab
        .command("apply app.yaml --logs")
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md"));
    let failed = failed.exits(1).says(r"\u{1b}[2Jwiped").never_says("\x1b").never_says("##[");
    let commands: Vec<_> =
        failed.stderr.lines().chain(failed.stdout.lines()).filter(|line| line.trim_start().starts_with("::")).collect();
    assert!(
        matches!(commands[..], [only] if only.starts_with("::error file=app.yaml,line=5,title=job-failed::")),
        "{failed}"
    );
    assert!(lab.read("summary.md").contains("````text"));
}

#[test]
fn what_get_prints_is_text_to_a_terminal_and_to_a_ci_runner() {
    let lab = Lab::new();
    lab.kubectl_apply(&config("c", r#"a: "\e[2J \u009b2J \u202e ##[error]x""#), "");
    for format in ["text", "json"] {
        let run = lab.ashore(&format!("get configmap/c -o {format}")).ok();
        let run = ["\x1b", "\u{9b}", "\u{202e}", "##["].iter().fold(run, |run, raw| run.never_says(raw));
        let object = if format == "json" { &run.json["items"][0] } else { &run.json };
        assert_eq!(object["data"]["a"], "\x1b[2J \u{9b}2J \u{202e} ##[error]x");
    }
}
