//! Reads what is on the cluster: one list for each kind and namespace.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ashore_cluster::{CONCURRENCY, Cluster, Error, RawObject, Request, Resource, Selection};
use ashore_health::{WorkloadKind, model::Json};
use ashore_report::{Failure, GroupKind, ObjectKey};
use futures::{StreamExt, future::join_all, stream};
use serde::Deserialize;
use serde_json::Value;

use super::{Live, Step};

/// Fills in each step's live object, and whether an autoscaler controls it.
pub async fn read_live(cluster: &Cluster, steps: &mut [Step]) -> Result<(), Failure> {
    let autoscaled = autoscaled(cluster, steps.iter().map(|step| (step.key().clone(), step.object.body())));
    let own = steps.iter().find_map(|step| step.object.owner.selector());
    let mut groups: BTreeMap<(&Resource, &str), Vec<&ObjectKey>> = BTreeMap::new();
    for step in steps.iter() {
        groups.entry((&step.object.resource, &step.key().namespace)).or_default().push(step.key());
    }
    let served: HashSet<&Resource> =
        steps.iter().filter(|step| step.object.is_served).map(|step| &step.object.resource).collect();
    let reads = groups.iter().map(async |((resource, namespace), keys)| {
        // An object of a version that this deploy adds to its CRD may exist at an older one.
        let older = if served.contains(resource) {
            Some((*resource).clone())
        } else {
            cluster.find_kind(&resource.kind).await?
        };
        match older {
            Some(resource) if resource.kind == Resource::secrets().kind => {
                read_secrets(cluster, namespace, keys, own.as_deref()).await
            }
            Some(resource) => read_group(cluster, &resource, namespace, keys).await,
            None => Ok(Vec::new()),
        }
    });
    let (groups, autoscaled) =
        tokio::join!(stream::iter(reads).buffer_unordered(CONCURRENCY).collect::<Vec<_>>(), autoscaled);
    let groups: Result<Vec<_>, Error> = groups.into_iter().collect();
    let mut found: HashMap<_, _> =
        groups.map_err(|error| error.failure("read what is on the cluster"))?.into_iter().flatten().collect();
    for step in steps {
        step.live = found.remove(step.key()).unwrap_or(Live::Absent);
        step.autoscaled = match &autoscaled {
            Some(targets) => targets.contains(step.key()),
            None => {
                is_scalable(step.key(), step.object.body())
                    && step.live().is_some_and(|live| was_scaled_by_the_controller(&live))
            }
        };
    }
    Ok(())
}

async fn read_group(
    cluster: &Cluster,
    resource: &Resource,
    namespace: &str,
    keys: &[&ObjectKey],
) -> Result<Vec<(ObjectKey, Live)>, Error> {
    // A list is no help for one object, and a cluster's other CRDs run to tens of megabytes.
    if keys.len() > 1 && resource.kind.kind != "CustomResourceDefinition" {
        match list(cluster, Request::list(resource, &Selection::namespace(namespace)), keys).await {
            Err(error) if error.has_code(403) || error.has_code(405) => {}
            listed => return listed,
        }
    }
    read_each(cluster, resource, keys).await
}

/// A namespace's other Secrets may be large, and are not for this run to see. Of those, only names are read.
async fn read_secrets(
    cluster: &Cluster,
    namespace: &str,
    keys: &[&ObjectKey],
    own: Option<&str>,
) -> Result<Vec<(ObjectKey, Live)>, Error> {
    let (secrets, all) = (Resource::secrets(), Selection::namespace(namespace));
    let if_allowed = |listed: Result<_, Error>| match listed {
        Err(error) if error.has_code(403) => Ok(None),
        listed => listed.map(Some),
    };
    let mut found = Vec::new();
    if let Some(own) = own.filter(|_| keys.len() > 1) {
        found = if_allowed(list(cluster, Request::list(&secrets, &all.clone().labelled(own)), keys).await)?
            .unwrap_or_default();
    }
    let known: HashSet<_> = found.iter().map(|(key, _)| key).collect();
    let mut rest: Vec<_> = keys.iter().copied().filter(|key| !known.contains(key)).collect();
    if rest.len() > CONCURRENCY
        && let Some(present) = if_allowed(list(cluster, Request::list(&secrets, &all).metadata_only(), &rest).await)?
    {
        let present: HashSet<_> = present.into_iter().map(|(key, _)| key).collect();
        rest.retain(|key| present.contains(*key));
    }
    found.extend(read_each(cluster, &secrets, &rest).await?);
    Ok(found)
}

async fn read_each(
    cluster: &Cluster,
    resource: &Resource,
    keys: &[&ObjectKey],
) -> Result<Vec<(ObjectKey, Live)>, Error> {
    let reads = keys.iter().map(async |key| Ok(((*key).clone(), Live::read(cluster, resource, key).await?)));
    stream::iter(reads).buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
}

/// Those of `keys` that `request` lists.
async fn list(cluster: &Cluster, request: Request, keys: &[&ObjectKey]) -> Result<Vec<(ObjectKey, Live)>, Error> {
    #[derive(Deserialize)]
    struct Named {
        metadata: Name,
    }
    #[derive(Deserialize)]
    struct Name {
        name: String,
    }
    let wanted: HashMap<&str, &ObjectKey> = keys.iter().map(|key| (key.name.as_str(), *key)).collect();
    let ours = |raw: RawObject| {
        let key = *wanted.get(serde_json::from_str::<Named>(raw.get()).ok()?.metadata.name.as_str())?;
        Some((key.clone(), Live::Present(raw)))
    };
    let mut found = Vec::new();
    cluster.each_page(request, |page| found.extend(page.into_iter().filter_map(ours))).await?;
    Ok(found)
}

fn is_scalable(key: &ObjectKey, body: &Value) -> bool {
    WorkloadKind::of(&key.kind).is_some_and(|workload| workload.has_replicas) || body["spec"]["replicas"].is_number()
}

/// What the autoscalers of the deploy and of the cluster control, or `None` if the cluster's cannot be read.
fn autoscaled<'a, 'b, I: Iterator<Item = (ObjectKey, &'b Value)>>(
    cluster: &'a Cluster,
    objects: I,
) -> impl Future<Output = Option<HashSet<ObjectKey>>> + use<'a, I> {
    let (mut namespaces, mut targets) = (BTreeSet::new(), HashSet::new());
    for (key, body) in objects {
        if key.is("autoscaling", "HorizontalPodAutoscaler") || key.is("keda.sh", "ScaledObject") {
            targets.insert(scale_target(&key.namespace, body));
        } else if is_scalable(&key, body) && !key.namespace.is_empty() {
            namespaces.insert(key.namespace);
        }
    }
    async move {
        let resource = Resource::built_in(&GroupKind::new("autoscaling", "HorizontalPodAutoscaler"))?;
        let lists = join_all(
            namespaces.iter().map(async |namespace| cluster.list(&resource, &Selection::namespace(namespace)).await),
        )
        .await;
        for (namespace, list) in namespaces.iter().zip(lists) {
            targets.extend(list.ok()?.iter().map(|autoscaler| scale_target(namespace, autoscaler)));
        }
        Some(targets)
    }
}

fn scale_target(namespace: &str, autoscaler: &Value) -> ObjectKey {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    let kind = GroupKind::from_api_version(
        target["apiVersion"].as_str().unwrap_or("apps/v1"),
        target["kind"].as_str().unwrap_or("Deployment"),
    );
    kind.named(namespace, target["name"].text())
}

fn was_scaled_by_the_controller(live: &Value) -> bool {
    crate::fields::entries(live)
        .iter()
        .any(|entry| entry["manager"] == "kube-controller-manager" && entry["subresource"] == "scale")
}
