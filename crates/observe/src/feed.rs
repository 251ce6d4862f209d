//! Fetches one thing that the rules want.

use std::{collections::HashMap, time::Duration};

use ashore_cluster::{Change, Cluster, Error, RawObject, Request, Resource, Selection};
use ashore_health::{
    LogRequest, Scope, Want,
    model::{Amounts, Json, Pod},
};
use ashore_syntax::log::{LONG_TAIL, TAIL, needs_a_longer_tail};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::mpsc::UnboundedSender, time::sleep};

/// For an account that may read an object but not watch it.
const POLL: Duration = Duration::from_secs(2);

pub(crate) enum Update {
    Objects(Resource, Change),
    /// The cluster has no such kind, and so none of its objects.
    NoSuchKind,
    Names(Vec<String>),
    Log(String),
    NodeUsage(HashMap<String, Amounts>),
    Failed(Error),
}

pub(crate) struct Feed {
    pub cluster: Cluster,
    pub want: Want,
    /// The version to read it at, where the caller knows one.
    pub resource: Option<Resource>,
    pub follow: bool,
    pub updates: UnboundedSender<(Want, Update)>,
}

impl Feed {
    pub async fn run(self) {
        let result = match &self.want {
            Want::Objects(scope) => self.objects(scope, "").await,
            Want::Labelled(scope, labels) => self.objects(scope, labels).await,
            Want::Names(scope) | Want::NamespacesWith(scope) => self.names(scope).await,
            Want::Log(request) => self.log(request).await,
            Want::NodeUsage => self.node_usage().await,
        };
        self.send(result.unwrap_or_else(Update::Failed));
    }

    fn send(&self, update: Update) {
        // The observer is gone only when the run is over.
        let _ = self.updates.send((self.want.clone(), update));
    }

    async fn resource(&self, scope: &Scope) -> Result<Option<Resource>, Error> {
        match &self.resource {
            Some(resource) => Ok(Some(resource.clone())),
            None => self.cluster.find_kind(&scope.kind).await,
        }
    }

    async fn objects(&self, scope: &Scope, labels: &str) -> Result<Update, Error> {
        let Some(resource) = self.resource(scope).await? else { return Ok(Update::NoSuchKind) };
        let update = |change| Update::Objects(resource.clone(), change);
        if !self.follow {
            return read(&self.cluster, &resource, scope, labels).await.map(update);
        }
        Err(follow(&self.cluster, &resource, scope, labels, |change| self.send(update(change))).await)
    }

    /// The names in a scope, or for a scope of one name, the namespaces that have it.
    async fn names(&self, scope: &Scope) -> Result<Update, Error> {
        #[derive(Deserialize)]
        struct Named {
            metadata: ashore_health::model::Meta,
        }
        let Some(resource) = self.resource(scope).await? else { return Ok(Update::NoSuchKind) };
        let mut names = Vec::new();
        let list = Request::list(&resource, &selection(scope).labelled("!ashore.dev/record")).metadata_only();
        let name = |Named { metadata }| if scope.name.is_some() { metadata.namespace } else { metadata.name };
        self.cluster.each_page(list, |page: Vec<Named>| names.extend(page.into_iter().map(name))).await?;
        Ok(Update::Names(names))
    }

    /// The container may have restarted since its status was read, so the other run is tried where one has nothing.
    async fn log(&self, request: &LogRequest) -> Result<Update, Error> {
        let tail = async |previous| {
            let read = |lines| self.cluster.log_tail(&request.pod, &request.container, previous, lines, true);
            let mut text = read(TAIL).await?;
            if needs_a_longer_tail(&text) {
                text = read(LONG_TAIL).await.unwrap_or(text);
            }
            // The kubelet answers with its own trouble in place of a log, and with no error.
            let is_an_excuse = ["unable to retrieve container logs", "failed to try resolving symlinks"]
                .iter()
                .any(|excuse| text.starts_with(excuse));
            Ok(if is_an_excuse { String::new() } else { text })
        };
        let first = tail(request.previous).await;
        let has_another = request.previous || request.restarts > 0 || !request.running;
        if has_another
            && first.as_ref().map_or_else(|error: &Error| error.has_code(400), |text| text.trim().is_empty())
            && let Ok(text) = tail(!request.previous).await
        {
            return Ok(Update::Log(text));
        }
        first.map(Update::Log)
    }

    async fn node_usage(&self) -> Result<Update, Error> {
        let fields = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed".into();
        let mut usage = HashMap::<String, Amounts>::new();
        let add = |pods: Vec<RawObject>| {
            for pod in pods.iter().map(typed::<Pod>) {
                let node = usage.entry(pod.spec.node_name.clone()).or_default();
                for (resource, amount) in pod.spec.requests() {
                    *node.entry(resource).or_default() += amount;
                }
            }
        };
        self.cluster
            .each_page(Request::list(&Resource::pods(), &Selection { fields, ..Selection::default() }), add)
            .await?;
        Ok(Update::NodeUsage(usage))
    }
}

/// Straight from the text, which is far cheaper. One odd field costs that field, and not the object.
pub(crate) fn typed<T: DeserializeOwned + Default>(raw: &RawObject) -> T {
    serde_json::from_str(raw.get())
        .unwrap_or_else(|_| raw.get().parse::<serde_json::Value>().unwrap_or_default().typed())
}

fn selection(scope: &Scope) -> Selection {
    match &scope.name {
        Some(name) => Selection::one(&scope.kind.named(&scope.namespace, name)),
        None => Selection::namespace(&scope.namespace),
    }
}

async fn read(cluster: &Cluster, resource: &Resource, scope: &Scope, labels: &str) -> Result<Change, Error> {
    let mut objects = Vec::<RawObject>::new();
    match &scope.name {
        Some(name) => objects.extend(cluster.get(resource, &resource.key(&scope.namespace, name)).await?),
        None => {
            _ = cluster
                .each_page(Request::list(resource, &selection(scope).labelled(labels)), |page| objects.extend(page))
                .await?
        }
    }
    Ok(Change::Listed(objects))
}

/// Watches `scope`, or reads it again and again where watching is forbidden. Returns only when it cannot go on.
pub async fn follow(
    cluster: &Cluster,
    resource: &Resource,
    scope: &Scope,
    labels: &str,
    mut report: impl FnMut(Change),
) -> Error {
    let error = cluster.watch(resource, &selection(scope).labelled(labels), &mut report).await;
    if !error.has_code(403) && !error.has_code(405) {
        return error;
    }
    loop {
        match read(cluster, resource, scope, labels).await {
            Ok(change) => report(change),
            Err(error) => return error,
        }
        sleep(POLL).await;
    }
}
