//! Who is deploying, and from what.

use std::{env, path::Path};

use ashore_report::provenance::{Checkout, Inputs, Stamp};

use crate::sources;

/// `user@host`, or the account that started the CI job.
pub fn who() -> String {
    let first = |names: &[&str]| names.iter().filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty());
    let user = first(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "LOGNAME", "USERNAME"])
        .unwrap_or_else(|| "someone".into());
    match first(&["HOSTNAME", "COMPUTERNAME"]).or_else(|| std::fs::read_to_string("/etc/hostname").ok()) {
        Some(host) if !host.trim().is_empty() => format!("{user}@{}", host.trim()),
        _ => user,
    }
}

/// That of a run whose sources are in `folder`, as far as this machine can tell it.
pub async fn stamp(time: jiff::Timestamp, folder: &Path) -> Stamp {
    let Checkout { commit, uncommitted } = sources::checkout(folder).await;
    let ci_run = ci_run(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    Stamp {
        time,
        by: who(),
        commit,
        inputs: Inputs { uncommitted, ci_run, downloads: sources::downloads(), ..Inputs::default() },
    }
}

/// The page of the CI run.
fn ci_run(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let github = || {
        let [server, repository, run] = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(&variable);
        Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
    };
    let azure = || {
        let [server, project, run] = ["SYSTEM_COLLECTIONURI", "SYSTEM_TEAMPROJECTID", "BUILD_BUILDID"].map(&variable);
        Some(format!("{}{}/_build/results?buildId={}", server?, project?, run?))
    };
    // GitLab, CircleCI, Buildkite and Jenkins.
    let others = ["CI_JOB_URL", "CIRCLE_BUILD_URL", "BUILDKITE_BUILD_URL", "BUILD_URL"];
    github().or_else(azure).or_else(|| others.into_iter().find_map(&variable))
}
