//! Runs a login plugin. kube's runner has no deadline, and its error quotes the plugin's output, token and all.

use std::{
    io::{ErrorKind, IsTerminal},
    process::Stdio,
    time::Duration,
};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::{process::Command, sync::Mutex, time::timeout};

/// Long enough to log in through a browser.
const LOGIN_PATIENCE: Duration = Duration::from_secs(300);

/// There is one terminal, so plugins that may ask at it take turns.
static TERMINAL: Mutex<()> = Mutex::const_new(());

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Credentials {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Answer {
    status: Credentials,
}

/// Runs an exec plugin. Its standard error is the user's; its standard output is never shown.
pub(super) async fn run(plugin: &ExecConfig) -> Result<Credentials, String> {
    let program = plugin.command.as_deref().ok_or("the kubeconfig's exec entry has no command")?;
    let interactive = std::io::stdin().is_terminal() && plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    if !interactive && plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(format!("the login plugin {program} needs a terminal"));
    }
    let _turn = if interactive { Some(TERMINAL.lock().await) } else { None };
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let child = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| Some((entry.get("name")?, entry.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| match (error.kind(), &plugin.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => {
                format!("the login plugin {program} is not installed. {}", hint.replace('\n', " "))
            }
            (ErrorKind::NotFound, None) => format!("the login plugin {program} is not installed"),
            _ => format!("the login plugin {program} cannot be run: {error}"),
        })?;
    let output = timeout(LOGIN_PATIENCE, child.wait_with_output())
        .await
        .map_err(|_| format!("the login plugin {program} did not finish in {} seconds", LOGIN_PATIENCE.as_secs()))?
        .map_err(|error| format!("the login plugin {program} failed: {error}"))?;
    if !output.status.success() {
        return Err(format!("the login plugin {program} failed ({})", output.status));
    }
    let mut given = serde_json::from_slice::<Answer>(&output.stdout).map(|answer| answer.status).unwrap_or_default();
    for field in [&mut given.token, &mut given.client_certificate_data, &mut given.client_key_data] {
        field.take_if(|text| text.is_empty());
    }
    if given.token.is_none() && given.client_key_data.is_none() {
        return Err(format!(
            "the login plugin {program} did not print an ExecCredential with a token or a certificate"
        ));
    }
    Ok(given)
}
