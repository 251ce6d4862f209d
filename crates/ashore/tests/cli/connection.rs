use std::net::TcpListener;

use crate::support::{lab::*, run};

fn lab_with_server(server: &str) -> Lab {
    let lab = Lab::offline();
    let context = "contexts: [{name: far, context: {cluster: far}}]\ncurrent-context: far";
    lab.write("kubeconfig", &format!("clusters: [{{name: far, cluster: {{server: '{server}'}}}}]\n{context}"));
    lab.write("app.yaml", &config("a", ""));
    lab
}

#[test]
fn a_closed_port_and_a_silent_server_are_exit_3_for_every_command() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let commands = [
        "apply app.yaml --app shop",
        "plan app.yaml",
        "delete --app shop --yes",
        "status",
        "why",
        "wait deploy/web",
        "get service/web",
        "history --app shop",
        "rollback --app shop",
        "apps",
        "forward service/web 80",
        "secret a b",
        "probe http://web",
        "images",
    ];
    for address in [closed, silent.local_addr().unwrap()] {
        let lab = lab_with_server(&format!("https://{address}"));
        for mut running in commands.map(|command| lab.start(&format!("{command} --json"))) {
            running.finish().fails(3, "unreachable").says(&format!("context far at https://{address}")).changed(false);
        }
    }
}

#[test]
fn a_kubeconfig_that_cannot_be_used_is_named() {
    let lab = lab_with_server("https://127.0.0.1:1");
    lab.ashore("status --context fra").exits(2).says("fra").says("far");
    lab.write("kubeconfig", "users: [{name: me, user: {token: the-private-token}\n");
    lab.ashore("status").exits(2).says("kubeconfig").never_says("the-private-token");
    run(lab.command("status").env("KUBECONFIG", "absent")).says("absent");
}

#[test]
fn a_stack_that_needs_no_cluster_gets_only_a_note_from_one_that_is_down() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let lab = lab_with_server(&format!("https://{closed}"));
    for (environments, flags) in [("{}", ""), ("{prod: {targets: {eu: {}, us: {}}}}", "-e prod")] {
        lab.write("ashore.yaml", &format!("name: shop\nenvironments: {environments}\nsteps: [{{run: ['true']}}]"));
        lab.ashore(&format!("apply --json {flags}")).ok().warns(&[]).changed(true).says("may have left there");
    }
    std::fs::remove_file(lab.path("kubeconfig")).unwrap();
    lab.ashore("apply --json -e prod").ok().warns(&[]).never_says("cluster");
}
