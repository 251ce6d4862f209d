//! What a delete may take because the app is a preview.

use ashore_deploy::{Destination, preview::PreviewNamespace};
use ashore_engine::{Engine, Kind, Named, Preview, RecordedEnvironment};
use ashore_report::{Failure, text};

/// The kinds that hold data, or whose deletion takes some.
const HOLDERS: [&str; 5] =
    ["PersistentVolumeClaim", "PersistentVolume", "StatefulSet", "Namespace", "CustomResourceDefinition"];

/// The app goes with its data.
pub(crate) struct PreviewDeletion {
    /// The one that was made for it, unless others have moved in.
    pub namespace: Option<Named>,
}

impl PreviewDeletion {
    /// `None` where the usual guards hold.
    pub async fn of(engine: &Engine, destination: Option<&Destination>) -> Result<Option<Self>, Failure> {
        let (preview, has_a_record) =
            (engine.preview().await?, engine.recorded_environment().await? != RecordedEnvironment::NoRecord);
        if has_a_record && preview.is_none() {
            return Ok(None);
        }
        let namespace = match destination {
            Some(destination) => own_namespace(destination, has_a_record).await?,
            None => None,
        };
        let Some(Preview { adopted, .. }) = preview else {
            return Ok(namespace.map(|own| Self { namespace: Some(own) }));
        };
        let is_not_its_data = |Named { key, entry }: &&Named| {
            let may_hold_data = entry.kind != Kind::Objects || HOLDERS.contains(&key.kind.kind.as_str());
            may_hold_data && namespace.as_ref().is_none_or(|own| own.key != *key && own.key.name != key.namespace)
        };
        let older: Vec<_> = adopted.iter().filter(is_not_its_data).map(|named| &named.key).collect();
        if older.is_empty() {
            return Ok(Some(Self { namespace }));
        }
        let older = text::list_at_most(3, older);
        engine
            .reporter
            .note(format!("the preview has adopted {older}, so its data is deleted only with --delete-data"));
        Ok(None)
    }
}

/// Without a record, it is taken only for what a kill has left: a namespace in which nothing runs.
async fn own_namespace(
    Destination { session, app, .. }: &Destination,
    has_a_record: bool,
) -> Result<Option<Named>, Failure> {
    let Some(app) = app else { return Ok(None) };
    let Some(namespace) = PreviewNamespace::of(session, app).await? else { return Ok(None) };
    let mut others: Vec<_> =
        ashore_deploy::apps(session, &app.namespace).await?.into_iter().map(|other| other.name).collect();
    others.retain(|name| *name != app.name);
    if !has_a_record && namespace.has_pods_or_claims(session).await? {
        others.push("pods or claims that no record lists".into());
    }
    if others.is_empty() {
        return Ok(Some(namespace.named()));
    }
    session.reporter.note(format!("namespace {} stays, since it also has {}", app.namespace, text::list(others)));
    Ok(None)
}
