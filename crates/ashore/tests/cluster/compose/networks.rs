//! A container that runs is of no use unless it is on its network.

use super::Project;

const FETCH: &str = "compose -p $NS exec -T web wget -qO-";

#[test]
fn services_find_each_other_after_their_network_has_changed() {
    let project = Project::new();
    let services = |label: &str| {
        format!(
            "  web: {{image: '$APP:v1'}}\n  db: {{image: '$APP:v2', networks: {{default: {{aliases: [store]}}}}}}\n\
             networks: {{default: {{labels: {{price: '{label}'}}}}}}"
        )
    };
    project.apply(&services("$$1 & <more>"), "").ok();
    project.apply(&services("$$1 & <more>"), "").ok().changed(false);
    project.apply(&services("2"), "").ok().did("ComposeService/db", "updated");
    for name in ["db", "store"] {
        assert_eq!(project.docker(&format!("{FETCH} http://{name}:8080/")).trim(), "v2");
    }
    project.ashore("status --docker").ok();

    project.docker("network disconnect $NS_default $NS-db-1");
    project.ashore("status --docker").fails(1, "network-detached").says("db is on no network");
    project.docker("network connect $NS_default $NS-db-1");
    project.ashore("why --docker").fails(1, "network-detached").says("db cannot be found by its name");
    project.apply(&services("2"), "").ok().did("ComposeService/db", "updated");
    assert_eq!(project.docker(&format!("{FETCH} http://db:8080/")).trim(), "v2");
}

#[test]
fn a_service_that_shares_the_network_of_a_restored_one_is_on_it_again() {
    let project = Project::new();
    let services = |vpn: &str| {
        format!(
            "  vpn: {{image: '$APP:v2', command: {vpn}, x-ashore: {{rehearse: false}}}}\n  \
             web: {{image: '$APP:v1', command: [sleep, '3600'], stop_grace_period: 0s, network_mode: 'service:vpn'}}"
        )
    };
    project.apply(&services("[serve]"), "").ok();
    project.apply(&services("['false']"), "").fails(1, "crash-loop").says("vpn has its old version back");
    assert_eq!(project.docker(&format!("{FETCH} http://127.0.0.1:8080/")).trim(), "v2");
    project.ashore("status --docker").ok();

    project.docker("restart $NS-vpn-1");
    project.ashore("status --docker").fails(1, "network-detached").says("web has no network");
}
