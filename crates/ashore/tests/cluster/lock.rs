use crate::support::{Running, lab::*};

/// A deploy that holds the lock and will not end by itself.
fn holder(lab: &Lab, more: &str) -> Running {
    lab.write("stuck.yaml", &(job("gate", "until [ -e /tmp/go ]; do sleep 1; done", "") + more));
    let mut holder = lab.start("apply stuck.yaml --app shop --json");
    holder.until("created Job/gate");
    holder
}

#[test]
fn a_second_deploy_is_told_who_holds_the_lock_and_waits() {
    let lab = Lab::new();
    let mut first = holder(&lab, "");
    let name = lab.get("lease/ashore.shop")["spec"]["holderIdentity"].as_str().unwrap().to_owned();
    lab.apply(&config("a", ""), "--timeout 1s").fails(1, "locked").says(&name);
    let mut second = lab.start("apply app.yaml --app shop --json --no-prune");
    second.until("warning[locked]");
    assert!(lab.get("configmap/a").is_null());
    first.signal("TERM").finish().exits(143);
    assert_eq!(second.finish().ok().json["revision"], 2);
}

#[test]
fn a_killed_runs_lock_runs_out() {
    let lab = Lab::new();
    holder(&lab, "").kill();
    assert!(lab.get("lease/ashore.shop")["spec"]["leaseDurationSeconds"].as_u64().unwrap() < 30);
    lab.apply(&config("a", ""), "--no-prune").ok().says("warning[locked]");
}

#[test]
fn a_run_that_loses_its_lock_stops_writing() {
    let lab = Lab::new();
    let mut first = holder(&lab, &annotated(&config("later", ""), "ashore.dev/after: Job/gate"));
    lab.kubectl(r#"patch lease ashore.shop -p {"spec":{"holderIdentity":"a-thief"}}"#);
    first.finish().fails(1, "lock-lost");
    assert!(lab.get("configmap/later").is_null());
    assert_eq!(lab.get("lease/ashore.shop")["spec"]["holderIdentity"], "a-thief");
}
