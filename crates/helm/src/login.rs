//! Hands Helm a login in private files of its own, so that the password is in no list of processes and is not kept.

use std::path::Path;

use ashore_report::Failure;
use ashore_system::{Program, write_private};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::{Chart, Login};

/// The name under which Helm knows the repository.
const REPOSITORY: &str = "repository";

/// The start of a `helm pull` of `chart`. `folder` must last as long as that runs.
pub(crate) async fn pull_command(
    chart: &Chart,
    Login { username, password }: &Login,
    folder: &Path,
) -> Result<Program, Failure> {
    let (location, file) = (chart.location.to_string_lossy(), folder.join("login.json"));
    let place = file.display().to_string();
    if let Some(host) = location.strip_prefix("oci://").and_then(|rest| rest.split('/').next()) {
        let auth = STANDARD.encode(format!("{username}:{password}"));
        write_private(&file, json!({"auths": {host: {"auth": auth}}}).to_string().as_bytes())?;
        return Ok(Program::new("helm").secret_env("HELM_REGISTRY_CONFIG", place).args(["pull", &location]));
    }
    let Some(url) = &chart.repository else {
        return Err(Failure::usage(
            "--username is for a chart in a repository or a registry",
            "pass --repo URL and the chart's name, or an oci:// URL",
        ));
    };
    let helm = Program::new("helm").secret_env("HELM_REPOSITORY_CONFIG", place);
    let helm = helm.secret_env("HELM_REPOSITORY_CACHE", folder.display().to_string());
    let add =
        helm.clone().args(["repo", "add", "--password-stdin"]).each("--username", [username]).args(&chart.fetch_flags);
    if let Err(error) = add.args(["--", REPOSITORY, url]).input(password.clone().into_bytes()).output().await {
        let mut finding = error.finding(&format!("read the index of {url}"));
        finding.fix = "check the URL, the user and the password".into();
        return Err(Failure::bad_input(vec![finding]));
    }
    Ok(helm.args(["pull", &format!("{REPOSITORY}/{location}")]))
}
