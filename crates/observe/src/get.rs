use ashore_cluster::Selection;
use ashore_report::{Action, Event, Failure, ObjectKey, ObjectReport};
use futures::future::try_join_all;
use serde_json::Value;

use crate::{Query, Selected, Session};

/// The objects that `query` selects, without their managed fields. A named one that is absent is reported as such.
pub async fn get(session: &Session, query: &Query) -> Result<Vec<Value>, Failure> {
    let Session { cluster, reporter, .. } = session;
    let read = async |Selected { resource, scope }: &Selected| {
        let found = match &scope.name {
            Some(name) => cluster.get(resource, &resource.key(&scope.namespace, name)).await.map(Vec::from_iter),
            None => cluster.list(resource, &Selection::namespace(&scope.namespace).labelled(&query.labels)).await,
        };
        found.map_err(|error| error.failure(&format!("read {}", resource.plural)))
    };
    let selected = query.resolve(cluster).await?;
    let mut objects = Vec::new();
    for (Selected { resource, scope }, found) in selected.iter().zip(try_join_all(selected.iter().map(read)).await?) {
        if let Some(name) = scope.name.as_ref().filter(|_| found.is_empty()) {
            let absent = ObjectReport::new(&resource.key(&scope.namespace, name), &resource.api_version);
            reporter.emit(Event::Acted(ObjectReport { action: Some(Action::Absent), ..absent }));
        }
        for mut object in found {
            let Some(key) = ObjectKey::of(&object) else { continue };
            reporter.emit(Event::Observed(ObjectReport::new(&key, &resource.api_version)));
            object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
            objects.push(object);
        }
    }
    Ok(objects)
}
