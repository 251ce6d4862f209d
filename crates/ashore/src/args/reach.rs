//! The arguments of the commands that reach into a cluster.

use std::{ffi::OsString, path::PathBuf};

use ashore_reach::PortChoice;
use clap::Args;

use super::Patience;

#[derive(Args)]
pub struct Forward {
    /// A Service, a workload or a pod: service/web, deploy/web
    pub target: String,
    /// A port number or name, forwarded from a free local port unless LOCAL is given [default: the target's only port]
    #[arg(value_name = "[LOCAL:]PORT")]
    pub ports: Vec<PortChoice>,
    /// Set an environment variable for the command from one key of a Secret
    #[arg(long, value_name = "VARIABLE=SECRET/KEY", requires = "command", value_parser = secret_variable)]
    pub secret_env: Vec<[String; 3]>,
    /// A command to run with ASHORE_URL set; Ashore exits with its exit code
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

fn secret_variable(text: &str) -> Result<[String; 3], &'static str> {
    let parts =
        text.split_once('=').and_then(|(variable, rest)| rest.split_once('/').map(|(name, key)| [variable, name, key]));
    parts
        .filter(|parts| !parts.contains(&""))
        .map(|parts| parts.map(str::to_owned))
        .ok_or("write it as TOKEN=api-login/token")
}

#[derive(Args)]
pub struct Probe {
    /// The URL to test for DNS, TCP, TLS and HTTP
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    pub url: Option<String>,
    /// Trust this certificate authority; a command finds it at /ashore/ca.crt
    #[arg(long, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    #[arg(long, value_name = "REF", help = format!("The probe's image [default: $ASHORE_PROBE_IMAGE, else {}]", ashore_serving::PROBE_IMAGE))]
    pub image: Option<String>,
    /// A command to run in the probe's pod instead of curl
    #[arg(last = true)]
    pub command: Vec<String>,
    #[command(flatten)]
    pub patience: Patience,
}

#[derive(Args)]
pub struct Images {
    /// In every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub all_namespaces: bool,
    /// In the namespaces with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with_all = ["namespace", "all_namespaces"])]
    pub namespace_selector: Option<String>,
    /// Also look in the objects of this kind
    #[arg(long, value_delimiter = ',')]
    pub kind: Vec<String>,
    /// Also list the digest that each container runs, in case its tag has moved
    #[arg(long)]
    pub digests: bool,
}
