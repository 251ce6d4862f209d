//! The arguments of `logs`.

use std::time::Duration;

use ashore_observe::{Extent, LogChoice};
use ashore_report::text::parse_duration;
use clap::Args;

use super::{AppName, ComposeFlags, StackFlags};

#[derive(Args)]
pub struct Logs {
    /// A workload, a Service or a pod: deploy/web, cronjob/report, web-0. Or a stack, or a Compose file and then its services
    #[arg(value_name = "TARGET")]
    pub words: Vec<String>,
    /// A label selector; with no target, it selects pods
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    pub selector: String,
    /// In every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub app: AppName,
    /// Only this container [default: all, init containers too]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    container: Vec<String>,
    /// Keep printing, through restarts and rollouts
    #[arg(short, long)]
    follow: bool,
    /// Print each container's log from before its last restart
    #[arg(short, long, conflicts_with = "follow")]
    previous: bool,
    /// Only lines this recent, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Only the last lines of each container
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Only the lines that state an error
    #[arg(long)]
    pub errors: bool,
    /// Begin each line with its time
    #[arg(long)]
    pub timestamps: bool,
    #[command(flatten)]
    pub stack: StackFlags,
    #[command(flatten)]
    pub compose: ComposeFlags,
}

impl Logs {
    pub fn choice(&self) -> LogChoice {
        let extent = match self {
            Self { follow: true, .. } => Extent::Follow,
            Self { previous: true, .. } => Extent::Previous,
            _ => Extent::SoFar,
        };
        LogChoice { extent, containers: self.container.clone(), since: self.since, tail: self.tail }
    }
}
