//! The cluster as Helm sees it during a render: a port on loopback that only reads.
//!
//! Helm asks for one thing at a time, and for much of it again and again. Through Ashore's connection those reads are
//! remembered and batched, need no second login, and include the kinds that the deploy is about to define.

mod discovery;
mod reads;

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use ashore_cluster::{Cluster, Error, Status};
use ashore_report::{Failure, Reporter};
use ashore_system::{Program, write_private};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reads::{Answer, Reads};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::scratch;

const CONTEXT: &str = "ashore";

/// What a render takes the cluster to hold, beside what it does.
#[derive(Default)]
pub struct Surroundings {
    /// The Secrets or ConfigMaps of the revisions that Helm is to go by.
    pub revisions: Vec<Value>,
    /// The CRDs that will be there by the time of the write.
    pub definitions: Vec<Value>,
    /// By their paths, the objects that an unfinished install was to write. Each stands in for one that is absent.
    pub meant: HashMap<String, Value>,
    /// Whether `crds/` is left out.
    pub skips_definitions: bool,
    /// Whether objects of others may be taken.
    pub adopts: bool,
    /// Whether the last revision was applied server-side, which an upgrade keeps to.
    pub is_server_side: bool,
}

pub(crate) struct ApiProxy {
    server: Arc<Server>,
    folder: PathBuf,
    _serving: JoinSet<()>,
}

struct Server {
    /// Every path must start with it.
    secret: String,
    revisions: Vec<Value>,
    definitions: Vec<Value>,
    meant: HashMap<String, Value>,
    /// If present, discovery lists only these. Helm reads all of it again for each object of the chart.
    kinds: Option<HashSet<String>>,
    reads: Reads,
    /// Why the cluster could not be asked, which Helm may well have passed over.
    outage: OnceLock<Error>,
    /// The answers that hold Secrets, whose values a template may copy to anywhere.
    secrets_read: Mutex<Vec<Answer>>,
}

impl ApiProxy {
    /// `folder` must be private.
    pub async fn open(
        cluster: &Cluster,
        surroundings: &Surroundings,
        kinds: Option<HashSet<String>>,
        folder: &Path,
    ) -> Result<Self, Failure> {
        let (listener, address, secret) = scratch::listen().await?;
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": {"server": format!("http://{address}/{secret}")}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT}}],
        });
        write_private(&folder.join("kubeconfig"), kubeconfig.to_string().as_bytes())?;
        let (revisions, definitions) =
            (surroundings.revisions.clone(), surroundings.definitions.iter().filter_map(discovery::outline).collect());
        let server = Arc::new(Server {
            secret,
            revisions,
            definitions,
            meant: surroundings.meant.clone(),
            kinds,
            reads: Reads::new(cluster),
            outage: OnceLock::new(),
            secrets_read: Mutex::default(),
        });
        let (mut serving, shared) = (JoinSet::new(), server.clone());
        serving.spawn(async move {
            let mut connections = JoinSet::new();
            let early = shared.clone();
            connections.spawn(async move { drop(early.reads.get("/version", "").await) });
            while let Ok((stream, _)) = listener.accept().await {
                let (server, _) = (shared.clone(), stream.set_nodelay(true));
                let service = service_fn(move |request| server.clone().respond(request));
                connections
                    .spawn(async { drop(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await) });
            }
        });
        Ok(Self { server, folder: folder.into(), _serving: serving })
    }

    pub fn point(&self, helm: Program) -> Program {
        // The user's own cache would fill up with ports that are never used again.
        let [kubeconfig, cache] = ["kubeconfig", "cache"].map(|name| self.folder.join(name).display().to_string());
        let settings = [
            ("KUBECONFIG", &*kubeconfig),
            ("KUBECACHEDIR", &cache),
            ("HELM_KUBECONTEXT", CONTEXT),
            ("HELM_QPS", "100000"),
            // The proxy has asked as that user already.
            ("HELM_KUBEASUSER", ""),
            ("HELM_KUBEASGROUPS", ""),
        ];
        settings.into_iter().fold(helm, |helm, (name, value)| helm.secret_env(name, value.into()))
    }

    /// The Secrets that Helm has read are masked from now on.
    pub fn close(self, reporter: &Reporter) -> Result<(), Failure> {
        let answers = self.server.secrets_read.lock();
        for read in answers.iter().filter_map(|answer| answer.parse().ok()) {
            let secrets = read["items"].as_array().map_or(std::slice::from_ref(&read), Vec::as_slice);
            for secret in secrets.iter().filter(|secret| secret["type"] != "helm.sh/release.v1") {
                // The items of a list have no kind.
                reporter.register_secrets_of(&json!({"apiVersion": "v1", "kind": "Secret", "data": secret["data"]}));
            }
        }
        self.server.outage.get().map_or(Ok(()), |error| Err(error.failure("read the cluster for Helm")))
    }
}

impl Server {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let target = request.uri().path_and_query().map_or("", |target| target.as_str());
        let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let answer = match target.get(1..).and_then(|rest| rest.strip_prefix(&self.secret)) {
            Some(target) if request.method() == Method::GET => self.answer(target, accepted).await,
            _ => Err(reads::refusal(403, "Forbidden", "a render only reads")),
        };
        if let Ok(answer) = &answer
            && is_for_secrets(request.uri().path())
        {
            self.secrets_read.lock().push(answer.clone());
        }
        let (code, Answer { content_type, body }) = match answer {
            Ok(answer) => (200, answer),
            Err(error) => {
                let unanswered = || Status {
                    code: 502,
                    message: self.outage.get_or_init(|| error.clone()).to_string(),
                    ..Status::default()
                };
                let Status { code, reason, message, .. } = error.status().cloned().unwrap_or_else(unanswered);
                let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message});
                (code, Answer::json(&status))
            }
        };
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
        response.headers_mut().extend(content_type.parse().ok().map(|value| (header::CONTENT_TYPE, value)));
        Ok(response)
    }

    async fn answer(&self, target: &str, accepted: &str) -> Result<Answer, Error> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let parameters = || form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != "timeout");
        let selector =
            parameters().find(|(name, _)| name == "labelSelector").map(|(_, value)| value).unwrap_or_default();
        if selector.split(',').any(|term| term == "owner=helm") {
            return Ok(self.revisions(path, &selector));
        }
        let definitions = &self.definitions;
        match path.trim_matches('/').split('/').collect::<Vec<_>>().as_slice() {
            _ if parameters().next().is_some() => self.reads.get(target, "").await,
            ["apis"] if !definitions.is_empty() => {
                Ok(Answer::json(&discovery::groups(self.reads.get(path, "").await?.parse()?, definitions)))
            }
            ["apis", group, version] => {
                discovery::resources(self.reads.get(path, "").await, group, version, definitions)
            }
            // All of discovery in one answer, in the form that this Helm can read.
            ["api" | "apis"] if definitions.is_empty() => {
                let answer = self.reads.get(path, accepted).await?;
                let Some(kinds) = &self.kinds else { return Ok(answer) };
                Ok(Answer { body: discovery::only(answer.parse()?, kinds).to_string().into(), ..answer })
            }
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] if matches!(rest.len(), 2 | 4) => {
                match (self.reads.object(path).await, self.meant.get(path)) {
                    (Err(error), Some(meant)) if error.has_code(404) => Ok(Answer::json(meant)),
                    (answer, _) => answer,
                }
            }
            _ => self.reads.get(path, "").await,
        }
    }

    fn revisions(&self, path: &str, selector: &str) -> Answer {
        let terms = || selector.split(',').filter_map(|term| term.split_once('='));
        let is_selected = |holder: &&Value| terms().all(|(label, value)| holder["metadata"]["labels"][label] == value);
        let items: Vec<_> = self.revisions.iter().filter(is_selected).collect();
        let kind = if path.ends_with("/configmaps") { "ConfigMapList" } else { "SecretList" };
        Answer::json(&json!({"apiVersion": "v1", "kind": kind, "metadata": {}, "items": items}))
    }
}

/// `path` starts with the proxy's secret.
fn is_for_secrets(path: &str) -> bool {
    let parts: Vec<_> = path.split('/').skip(2).collect();
    matches!(parts[..], ["api", "v1", "secrets"] | ["api", "v1", "namespaces", _, "secrets", ..])
}
