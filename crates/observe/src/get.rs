use ashore_cluster::Selection;
use ashore_report::{Action, Event, Failure, ObjectKey, ObjectReport};
use futures::future::try_join_all;
use serde_json::Value;

use crate::{Query, Selected, Session};

/// The objects that `query` selects, without their managed fields. The values of Secrets are masked from now on.
pub async fn fetch(session: &Session, query: &Query) -> Result<Vec<Value>, Failure> {
    Ok(read(session, query).await?.into_iter().flat_map(|(_, found)| found).collect())
}

/// The same, with each object in the report. A named one that is absent is reported as such, and the flag is then false.
pub async fn get(session: &Session, query: &Query) -> Result<(Vec<Value>, bool), Failure> {
    let (mut objects, mut has_all) = (Vec::new(), true);
    for (Selected { resource, scope }, found) in read(session, query).await? {
        let report = |key: &ObjectKey| ObjectReport::new(key, &resource.api_version);
        if let Some(name) = scope.name.as_ref().filter(|_| found.is_empty()) {
            has_all = false;
            let absent = report(&resource.key(&scope.namespace, name));
            session.reporter.emit(Event::Acted(ObjectReport { action: Some(Action::Absent), ..absent }));
        }
        for key in found.iter().filter_map(ObjectKey::of) {
            session.reporter.emit(Event::Observed(report(&key)));
        }
        objects.extend(found);
    }
    Ok((objects, has_all))
}

async fn read(session: &Session, query: &Query) -> Result<Vec<(Selected, Vec<Value>)>, Failure> {
    let read_one = async |selected: Selected| {
        let (cluster, Selected { resource, scope }) = (&session.cluster, &selected);
        let found = match &scope.name {
            Some(name) => cluster.get(resource, &resource.key(&scope.namespace, name)).await.map(Vec::from_iter),
            None => cluster.list(resource, &Selection::namespace(&scope.namespace).labelled(&query.labels)).await,
        };
        let mut found = found.map_err(|error| error.failure(&format!("read {}", resource.plural)))?;
        for object in &mut found {
            session.reporter.register_secrets_of(object);
            ashore_report::FieldPath::parse("metadata.managedFields").remove(object);
        }
        Ok((selected, found))
    };
    try_join_all(query.resolve(&session.cluster).await?.into_iter().map(read_one)).await
}
