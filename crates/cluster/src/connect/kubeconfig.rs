use std::{
    env,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use ashore_report::{Code, Failure, text};
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Connection, proxy};

pub(super) const IN_CLUSTER: &str = "in-cluster";

pub(super) struct Chosen {
    pub context: String,
    pub user: String,
    pub config: Config,
}

/// `known` keeps the files, so that a fleet reads them once.
pub(super) async fn load(connection: &Connection, known: &OnceLock<Kubeconfig>) -> Result<Chosen, Failure> {
    let paths = match &connection.kubeconfig {
        Some(path) => vec![path.clone()],
        None => kubeconfig_paths().into_iter().filter(|path| path.exists()).collect(),
    };
    // Never after a kubeconfig that is broken: that would deploy to the cluster that this runs in.
    if paths.is_empty() && connection.context.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        return in_cluster();
    }
    if paths.is_empty() {
        let cause = format!(
            "there is no kubeconfig: looked for {}",
            text::list(kubeconfig_paths().iter().map(|p| p.display()))
        );
        return Err(Failure::new(Code::Unreachable, cause, "set KUBECONFIG, or pass --kubeconfig"));
    }
    let whole = match known.get() {
        Some(whole) => whole,
        None => merged(&paths).map(|whole| known.get_or_init(|| whole))?,
    };
    let context = choose_context(whole, connection.context.as_deref())?;
    let kubeconfig = narrowed(whole, &context, connection);
    let user = kubeconfig.auth_infos.first().map(|user| user.name.clone()).unwrap_or_default();
    let config = settings(kubeconfig, &context).await.map_err(|problem| {
        Failure::usage(format!("context {context} cannot be used: {problem}"), "correct it in the kubeconfig")
    })?;
    Ok(Chosen { context, user, config })
}

/// The files that are merged where none is given.
pub fn kubeconfig_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|value| !value.is_empty()) {
        Some(value) => env::split_paths(&value).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

impl Connection {
    /// A `KUBECONFIG` under which a child program has this context as its current one. It may name a file in `folder`.
    pub fn kubeconfig_variable(&self, folder: &Path) -> Result<Option<String>, Failure> {
        let paths = self.kubeconfig.clone().map_or_else(kubeconfig_paths, |path| vec![path]);
        // The program may run in another folder.
        let mut paths: Vec<_> = paths.iter().filter_map(|path| std::path::absolute(path).ok()).collect();
        paths.retain(|path| path.exists());
        if paths.is_empty() {
            return Ok(None);
        }
        if self.context.is_some() && merged(&paths)?.current_context != self.context {
            // Of several kubeconfigs, the first that names a current context decides.
            let first = folder.join("context");
            std::fs::write(&first, json!({"current-context": self.context}).to_string()).map_err(|error| {
                Failure::usage(format!("cannot write {}: {error}", first.display()), "set TMPDIR to a writable folder")
            })?;
            paths.insert(0, first);
        }
        Ok(env::join_paths(&paths).ok().map(|list| list.to_string_lossy().into_owned()))
    }
}

fn merged(paths: &[PathBuf]) -> Result<Kubeconfig, Failure> {
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        let next = Kubeconfig::read_from(path).and_then(|mut next| {
            read_as_kubectl(&mut next);
            merged.merge(next)
        });
        next.map_err(|error| {
            let cause = format!("the kubeconfig {} cannot be read: {}", path.display(), without_excerpt(&error));
            Failure::usage(cause, "correct the file, or choose another with --kubeconfig")
        })
    })
}

/// To kubectl an empty string is a field that is not set, and base64 may be broken into lines. To kube neither is so.
fn read_as_kubectl(kubeconfig: &mut Kubeconfig) {
    let mut texts = vec![&mut kubeconfig.current_context, &mut kubeconfig.kind, &mut kubeconfig.api_version];
    let (mut paths, mut encoded) = (Vec::new(), Vec::new());
    for context in kubeconfig.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
        texts.extend([&mut context.user, &mut context.namespace]);
    }
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        texts.extend([&mut cluster.proxy_url, &mut cluster.tls_server_name]);
        paths.push(&mut cluster.certificate_authority);
        encoded.push(&mut cluster.certificate_authority_data);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        texts.extend([&mut user.username, &mut user.impersonate, &mut user.impersonate_uid]);
        paths.extend([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
        encoded.push(&mut user.client_certificate_data);
        user.client_key_data = user.client_key_data.take().map(|key| in_one_line(key.expose_secret()).into());
        for secret in [&mut user.token, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
    }
    for data in encoded {
        *data = data.as_deref().map(in_one_line);
        texts.push(data);
    }
    for text in texts {
        text.take_if(|text| text.is_empty());
    }
    // kube has joined each path to the file's folder, so of an empty one only that is left.
    for path in paths {
        path.take_if(|path| path.is_empty() || path.ends_with(std::path::is_separator));
    }
}

fn in_one_line(base64: &str) -> String {
    base64.split_whitespace().collect()
}

/// A parse error goes on to quote the file, which holds credentials.
fn without_excerpt(error: &KubeconfigError) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

fn choose_context(kubeconfig: &Kubeconfig, asked: Option<&str>) -> Result<String, Failure> {
    let names = || kubeconfig.contexts.iter().map(|context| context.name.as_str());
    let choices = format!("name one of these, with --context or in the stack: {}", text::list(names()));
    match asked.or(kubeconfig.current_context.as_deref()) {
        Some(name) if names().any(|known| known == name) => Ok(name.into()),
        Some(name) => Err(Failure::usage(
            format!("the kubeconfig has no context {name}"),
            choices + &text::did_you_mean(name, names()),
        )),
        None => Err(Failure::usage("the kubeconfig has no current context", choices)),
    }
}

/// One context with its cluster and its user, each of which `connection` may replace.
fn narrowed(whole: &Kubeconfig, context: &str, Connection { cluster, user, server, .. }: &Connection) -> Kubeconfig {
    let contexts = Vec::from_iter(whole.contexts.iter().find(|named| named.name == context).cloned());
    let mut own = Kubeconfig { contexts, ..Kubeconfig::default() };
    if let Some(chosen) = own.contexts.first_mut().and_then(|named| named.context.as_mut()) {
        cluster.iter().for_each(|cluster| chosen.cluster.clone_from(cluster));
        chosen.user = user.clone().or(chosen.user.take());
        own.clusters.extend(whole.clusters.iter().find(|named| named.name == chosen.cluster).cloned());
        own.auth_infos.extend(whole.auth_infos.iter().find(|named| Some(&named.name) == chosen.user.as_ref()).cloned());
    }
    let clusters = own.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    clusters.for_each(|own| own.server = server.clone().or(own.server.take()));
    own
}

async fn settings(kubeconfig: Kubeconfig, context: &str) -> Result<Config, String> {
    let cluster = kubeconfig.clusters.first();
    let own_proxy = cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.clone());
    let options = KubeConfigOptions { context: Some(context.into()), ..KubeConfigOptions::default() };
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| without_excerpt(&error))?;
    if config.cluster_url.scheme().is_none() {
        config.cluster_url = format!("https://{}", config.cluster_url).parse().or(Err("its server is not a URL"))?;
    }
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".into();
    }
    config.proxy_url = proxy::choose(own_proxy, &config.cluster_url)?;
    Ok(config)
}

fn in_cluster() -> Result<Chosen, Failure> {
    let fail = |problem: String| {
        let cause = format!("there is no kubeconfig, and this pod's service account cannot be used: {problem}");
        Failure::new(
            Code::Unauthorized,
            cause,
            "mount the account's token (automountServiceAccountToken), or set KUBECONFIG",
        )
    };
    let mut config = Config::incluster().map_err(|error| fail(error.to_string()))?;
    config.proxy_url = proxy::choose(None, &config.cluster_url).map_err(fail)?;
    Ok(Chosen { context: IN_CLUSTER.into(), user: String::new(), config })
}
