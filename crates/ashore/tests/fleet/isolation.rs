use serde_json::{Value, json};

use crate::{fixture::*, support::lab::*};

#[test]
#[ignore = "scripts/test --all"]
fn a_targets_variables_and_secrets_reach_no_other() {
    let fleet = Fleet::new(AT_ONCE);
    for target in TARGETS {
        fleet.lab.write(&format!("{target}.yaml"), &format!("{{password: password-of-{target}, only_{target}: here}}"));
    }
    fleet.lab.edit("ashore.yaml", "canary: {}", "canary: {var_files: [canary.yaml]}");
    fleet.lab.edit("ashore.yaml", "eu: {", "eu: {var_files: [eu.yaml], ");
    fleet.lab.edit("ashore.yaml", "us: {", "us: {var_files: [us.yaml], ");
    fleet.lab.write("web.yaml.hb", &secret("login", "password: '{{password}}', of: '{{stack.target}}' "));
    fleet.ashore("plan --out fleet.plan").ok().says("login").never_says("password-of");
    fleet.ashore("apply --plan fleet.plan -v").ok().never_says("password-of");
    for target in TARGETS {
        let stored = fleet.text(&format!("render --target {target}")).ok().stdout;
        let live = fleet.kubectl(target, "get secret/login -o go-template={{.data.password|base64decode}}");
        assert!(live == format!("password-of-{target}") && stored.contains(&live), "{live} and {stored}");
    }
    let saved: Value = serde_json::from_str(&fleet.lab.read("fleet.plan")).unwrap();
    assert!(!saved["targets"]["us"].to_string().contains("password-of-eu"));

    fleet.lab.write("web.yaml.hb", &config("a", "k: '{{only_canary}}' "));
    fleet.ashore("plan").exits(2).ends(["done", "failed", "failed"]).has("/findings/0/targets", json!(["eu", "us"]));
    std::fs::remove_file(fleet.lab.path("us.yaml")).unwrap();
    fleet.ashore("plan").fails(2, "unreadable-source").says("us.yaml");
    fleet.ashore("plan --skip-target eu,us").ok().ends(["done", "skipped", "skipped"]);
    fleet.text("plan --skip-target eu,us").says("Plan for 1 target:");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_login_plugin_runs_once_for_each_user_and_its_token_goes_only_where_that_user_does() {
    let fleet = Fleet::new(AT_ONCE);
    let mut kubeconfig: Value = serde_json::from_str(&fleet.lab.read("kubeconfig")).unwrap();
    for user in kubeconfig["users"].as_array_mut().unwrap() {
        let answer = json!({"kind": "ExecCredential", "status": {"token": user["user"]["token"]}});
        let script = format!("echo {} >>runs; [ ! -e broken ] && echo '{answer}'", user["name"]);
        user["user"] =
            json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}});
    }
    kubeconfig["contexts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "too", "context": {"cluster": "near", "user": "near"}}));
    fleet.lab.write("kubeconfig", &kubeconfig.to_string());
    fleet.lab.edit("ashore.yaml", "eu: {", "eu: {context: too, ");
    let runs = || {
        let mut runs: Vec<_> = fleet.lab.read("runs").lines().map(str::to_owned).collect();
        fleet.lab.write("runs", "");
        runs.sort();
        runs
    };
    // Each cluster refuses the other's token.
    let apply = || crate::support::run(&mut fleet.command("apply --json"));
    apply().ok().ends(["done"; 3]);
    assert_eq!(runs(), ["far", "near"]);
    fleet.lab.write("broken", "");
    apply().fails(3, "unauthorized").ends(["unreachable"; 3]);
    assert_eq!(runs(), ["far", "near"]);
    std::fs::remove_file(fleet.lab.path("broken")).unwrap();
}
