//! A second API server on the dev cluster's etcd, for a test to kill or to give other flags.

use std::{
    net::TcpListener,
    process::{Child, Stdio},
};

use crate::{
    relay::server,
    support::{lab::*, repository},
};

/// It is killed when its input closes.
pub fn start(lab: &Lab, port: u16, flags: &str) -> Child {
    let script = repository().join("scripts/dev-cluster");
    lab.program(script.to_str().unwrap(), &format!("spare {port} {flags}")).stdin(Stdio::piped()).spawn().unwrap()
}

pub fn is_ready(lab: &Lab) -> bool {
    lab.program("kubectl", "--kubeconfig kubeconfig get --raw /readyz").output().unwrap().status.success()
}

/// Points the lab's kubeconfig at a new one.
pub fn move_to(lab: &Lab, flags: &str) -> (u16, Child) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let spare = start(lab, port, flags);
    lab.edit("kubeconfig", &server(lab), &server(lab).replace(":6443", &format!(":{port}")));
    eventually("the spare server is ready", || is_ready(lab));
    (port, spare)
}
