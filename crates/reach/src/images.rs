//! A keep list for a registry's clean-up. A short list deletes live images, so every failed read fails it.

use std::collections::BTreeSet;

use ashore_cluster::{RawObject, Request, Resource, Selection};
use ashore_health::WorkloadKind;
use ashore_manifest::images_in;
use ashore_observe::Session;
use ashore_report::{Code, Failure};
use ashore_syntax::{Image, Json};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::Value;

const NAMESPACES_AT_ONCE: usize = 6;

/// Every supported cluster has these. A ControllerRevision is an old template of a StatefulSet or a DaemonSet.
fn resources_with_images() -> Vec<Resource> {
    let workloads = WorkloadKind::all().filter(|workload| workload.is_built_in());
    let templates = [
        Resource::new("v1", "PodTemplate", "podtemplates", true),
        Resource::new("apps/v1", "ControllerRevision", "controllerrevisions", true),
    ];
    workloads
        .map(|workload| Resource::new(&workload.api_version(), workload.kind, workload.plural, true))
        .chain(templates)
        .collect()
}

pub struct ImageQuery<'a> {
    /// Empty for all of them.
    pub namespace: &'a str,
    pub namespace_selector: Option<&'a str>,
    /// Further kinds, written as for kubectl.
    pub kinds: &'a [String],
    /// Whether to add the digest that each container really runs.
    pub digests: bool,
}

/// `recorded` gives the images of a namespace that a rollback may bring back.
pub async fn images(
    session: &Session,
    query: &ImageQuery<'_>,
    recorded: impl AsyncFn(&str) -> Result<Vec<String>, Failure>,
) -> Result<BTreeSet<String>, Failure> {
    let mut resources = resources_with_images();
    for kind in query.kinds {
        match session
            .cluster
            .find_named(kind)
            .await
            .map_err(|error| error.failure(&format!("find out what \"{kind}\" is")))?
        {
            Some(resource) => resources.push(resource),
            None => session.reporter.note(format!("the cluster has no kind called \"{kind}\"")),
        }
    }
    let in_namespace = async |namespace: String| {
        let live =
            try_join_all(resources.iter().map(|resource| in_objects(session, resource, &namespace, query.digests)));
        let (live, recorded) = tokio::try_join!(live, recorded(&namespace))?;
        Ok::<_, Failure>(live.into_iter().flatten().chain(recorded).collect::<Vec<_>>())
    };
    // An empty answer may be taken for leave to delete every image.
    ashore_observe::namespace::must_exist(session, query.namespace).await?;
    let found = stream::iter(namespaces(session, query).await?).map(in_namespace).buffer_unordered(NAMESPACES_AT_ONCE);
    Ok(found.try_concat().await?.into_iter().filter(|image| Image::parse(image).is_ok()).collect())
}

/// A mistyped name or selector would give an empty list, so it is an error.
async fn namespaces(session: &Session, query: &ImageQuery<'_>) -> Result<Vec<String>, Failure> {
    let (cluster, resource) = (&session.cluster, Resource::new("v1", "Namespace", "namespaces", false));
    let none =
        |cause: String| Err(Failure::new(Code::NotFound, cause, "check it: kubectl get namespaces --show-labels"));
    match query.namespace_selector {
        Some(selector) => match cluster.list(&resource, &Selection::default().labelled(selector)).await {
            Ok(found) if found.is_empty() => none(format!("no namespace matches {selector}")),
            Ok(found) => Ok(found.iter().map(|namespace| namespace.name().into()).collect()),
            Err(error) => Err(error.failure("list namespaces")),
        },
        None if query.namespace.is_empty() => Ok(vec![String::new()]),
        None => match cluster.get::<Value>(&resource, &resource.key("", query.namespace)).await {
            Ok(None) => none(format!("there is no namespace {}", query.namespace)),
            // An account that may not read it has its permissions in it.
            Err(error) if !error.has_code(403) => Err(error.failure("read the namespace")),
            _ => Ok(vec![query.namespace.into()]),
        },
    }
}

async fn in_objects(
    session: &Session,
    resource: &Resource,
    namespace: &str,
    digests: bool,
) -> Result<BTreeSet<String>, Failure> {
    let (mut images, mut garbled) = (BTreeSet::new(), None);
    let take = |page: Vec<RawObject>| {
        for raw in page {
            let Ok(mut object) = resource.parse(&raw).map_err(|error| garbled = Some(error)) else { continue };
            // A pod's status gives the node's own name for an image, which may be another tag.
            if let Some(status) = object.get_mut("status").filter(|_| resource.plural == "pods").map(Value::take) {
                let statuses = status.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(Json::items);
                let running = statuses.filter_map(|container| container["imageID"].text().rsplit("://").next());
                images.extend(running.filter(|image| digests && image.contains('@')).map(str::to_owned));
            }
            images.extend(images_in(&object));
        }
    };
    let listed = session.cluster.each_page(Request::list(resource, &Selection::namespace(namespace)), take).await;
    listed.err().or(garbled).map_or(Ok(images), |error| Err(error.failure(&format!("list {}", resource.plural))))
}
