//! Logins, from a pull Secret or from Docker's configuration.

use std::time::Duration;

use ashore_syntax::Json;
use ashore_syntax::{DOCKER_HUB, canonical_host};
use base64::{Engine, engine::general_purpose::STANDARD};
use docker_credential::{CredentialRetrievalError as Error, DockerCredential};
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::timeout};

use crate::{Doubt, Name};

/// A helper may be waiting for someone to unlock a keychain.
const HELPER_PATIENCE: Duration = Duration::from_millis(2500);

/// It has no `Debug`, so that it cannot be printed by a slip.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub(crate) user: String,
    pub password: String,
}

impl Login {
    /// Those in a pull Secret that the kubelet would try for `image`.
    pub fn in_secret(secret: &Value, image: &Name) -> Vec<Self> {
        let file = |key: &str| -> Option<Value> {
            let written = secret["stringData"][key].as_str().map(|text| text.as_bytes().to_vec());
            let encoded = secret["data"][key].text().replace(['\r', '\n'], "");
            serde_json::from_slice(&written.or_else(|| STANDARD.decode(encoded).ok())?).ok()
        };
        let entries = file(".dockerconfigjson").map(|file| file["auths"].clone()).or_else(|| file(".dockercfg"));
        let entries = entries.iter().filter_map(Value::as_object).flatten().filter(|(key, _)| covers(key, image));
        // The library is given the one entry. It would run any helper that the rest of the file names.
        let read = |(_, entry): (_, &Value)| {
            let alone = json!({"auths": {"it": entry}}).to_string();
            Self::of(docker_credential::get_credential_from_reader(alone.as_bytes(), "it").ok()?)
        };
        entries.filter_map(read).collect()
    }

    /// What `docker login` has stored for `host`.
    pub(crate) async fn of_docker(host: &str) -> Result<Option<Self>, Doubt> {
        let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host }.to_owned();
        match timeout(HELPER_PATIENCE, spawn_blocking(move || docker_credential::get_credential(&server))).await {
            Ok(Ok(Ok(credential))) => Ok(Self::of(credential)),
            Ok(Ok(Err(Error::HelperFailure { stdout, .. }))) if stdout.contains("credentials not found") => Ok(None),
            Ok(Ok(Err(Error::HelperFailure { .. } | Error::MalformedHelperResponse))) => Err(Doubt::Helper("failed")),
            Ok(Ok(Err(Error::HelperCommunicationError))) => Err(Doubt::Helper("cannot be run")),
            Ok(_) => Ok(None),
            Err(_) => Err(Doubt::Helper("did not answer")),
        }
    }

    /// An identity token takes an exchange that the client does not know.
    fn of(credential: DockerCredential) -> Option<Self> {
        let DockerCredential::UsernamePassword(user, password) = credential else { return None };
        (!password.is_empty()).then_some(Self { user, password })
    }
}

/// As the kubelet matches: the same port, the same host but for `*` in a label, and a start of the path.
fn covers(key: &str, image: &Name) -> bool {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = ["v1/", "v2/"].iter().find_map(|api| path.strip_prefix(api)).unwrap_or(path);
    let fits = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
        Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == label,
    };
    let host = canonical_host(host);
    let [(patterns, port), (labels, own_port)] = [&host, &image.host].map(|host| {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
        (name.split('.').collect::<Vec<_>>(), port)
    });
    port == own_port
        && patterns.len() == labels.len()
        && patterns.into_iter().zip(labels).all(fits)
        && image.path.starts_with(path.trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_for_its_own_registry_alone() {
        for (key, image, is_covered) in [
            ("r.io", "r.io/a:1", true),
            ("https://r.io/v2/", "r.io/a:1", true),
            ("https://index.docker.io/v1/", "nginx", true),
            ("*.r.io", "eu.r.io/a", true),
            ("r.io/team", "r.io/team/a", true),
            ("r.io/team", "r.io/other/a", false),
            ("r.io", "r.io:5000/a", false),
            ("r.io", "r.io.example/a", false),
            ("r.io", "eu.r.io/a", false),
            ("*.r.io", "r.io/a", false),
            ("r.io", "nginx", false),
        ] {
            assert_eq!(covers(key, &Name::parse(image).unwrap()), is_covered, "{key} {image}");
        }
    }

    #[test]
    fn both_formats_are_read_and_no_helper_is_run() {
        let logins = |secret| Login::in_secret(&secret, &Name::parse("r.io/a").unwrap());
        let old = STANDARD.encode(json!({"r.io": {"auth": STANDARD.encode("me:a:b")}}).to_string());
        assert_eq!(logins(json!({"data": {".dockercfg": old}}))[0].password, "a:b");
        let new = json!({"auths": {"r.io": {"username": "me", "password": "p"}}, "credHelpers": {"r.io": "absent"}});
        assert_eq!(logins(json!({"stringData": {".dockerconfigjson": new.to_string()}}))[0].password, "p");
        assert!(logins(json!({"data": {".dockerconfigjson": "not base64"}})).is_empty());
    }
}
