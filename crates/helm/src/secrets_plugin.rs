//! helmfile decrypts `secrets:` by `helm secrets decrypt FILE`. Where the user has no such plugin, sops is made into one.

use ashore_report::Failure;
use ashore_system::{Program, cache_folder, write_within};
use serde_json::json;

/// What helmfile says where it finds none.
pub(crate) const MISSING: &str = "plugin secrets not installed";

/// The value for `HELM_PLUGINS` that adds it to the user's own. `None` if those have one.
pub(crate) async fn stand_in() -> Result<Option<String>, Failure> {
    let helm = |words: [&str; 2]| Program::new("helm").args(words);
    let (list, env) = (helm(["plugin", "list"]), helm(["env", "HELM_PLUGINS"]));
    let asked = tokio::try_join!(list.text(), env.text());
    let (installed, own) = asked.map_err(|error| error.failure("ask Helm for its plugins"))?;
    if installed.lines().any(|line| line.split_whitespace().next() == Some("secrets")) {
        return Ok(None);
    }
    // helmfile goes by the version to choose the verb, and sops has `decrypt` too.
    let plugin = json!({"name": "secrets", "version": "4.0.0", "platformCommand": [{"command": "sops"}]});
    let folder = cache_folder()?.join("helm-plugins");
    write_within(&folder, "secrets/plugin.yaml", plugin.to_string().as_bytes())?;
    let all = std::env::join_paths(std::env::split_paths(own.trim()).chain([folder]));
    Ok(all.ok().map(|all| all.to_string_lossy().into_owned()))
}
