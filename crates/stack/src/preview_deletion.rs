//! What a delete may take because the app is a preview.

use ashore_deploy::{Destination, preview::PreviewNamespace};
use ashore_engine::{Engine, Kind, Named, RecordedEnvironment};
use ashore_report::{Failure, text};

/// The kinds that hold data, or whose deletion takes some.
const HOLDERS: [&str; 3] = ["PersistentVolumeClaim", "PersistentVolume", "StatefulSet"];

/// The app goes with its data.
pub(crate) struct PreviewDeletion {
    /// The one that was made for it, unless others have moved in.
    pub namespace: Option<Named>,
}

impl PreviewDeletion {
    /// `None` where the usual guards hold.
    pub async fn of(engine: &Engine, destination: Option<&Destination>) -> Result<Option<Self>, Failure> {
        let recorded = engine.items_of_a_preview().await?;
        if recorded.is_none() && engine.recorded_environment().await? != RecordedEnvironment::NoRecord {
            return Ok(None);
        }
        let namespace = match destination {
            Some(destination) => own_namespace(destination, recorded.as_deref()).await?,
            None => None,
        };
        let deletion = Self { namespace };
        let Some(recorded) = recorded else { return Ok(Some(deletion).filter(|own| own.namespace.is_some())) };
        let is_not_its_data = |item: &&Named| {
            // An adopted release stays in any case.
            let may_hold_data = item.entry.kind == Kind::Project || HOLDERS.contains(&item.key.kind.kind.as_str());
            item.entry.adopted && may_hold_data && !deletion.namespace_holds(item)
        };
        let older: Vec<_> = recorded.iter().filter(is_not_its_data).map(|item| &item.key).collect();
        if older.is_empty() || engine.may_delete_data() {
            return Ok(Some(deletion));
        }
        let older = text::list_at_most(3, older);
        engine
            .reporter
            .note(format!("the preview has adopted {older}, so its data is deleted only with --delete-data"));
        Ok(None)
    }

    pub fn namespace_holds(&self, item: &Named) -> bool {
        self.namespace.as_ref().is_some_and(|own| own.key.name == item.key.namespace)
    }
}

/// The app's own, if Ashore or the preview's manifests have made it.
/// With no record, it is taken only for what a kill has left: a namespace in which nothing runs.
async fn own_namespace(destination: &Destination, recorded: Option<&[Named]>) -> Result<Option<Named>, Failure> {
    let Destination { session, app: Some(app), .. } = destination else { return Ok(None) };
    let made = PreviewNamespace::of(session, app).await?;
    let is_declared =
        |item: &&Named| item.key.is("", "Namespace") && item.key.name == app.namespace && !item.entry.adopted;
    let declared = recorded.into_iter().flatten().find(is_declared).cloned();
    let Some(namespace) = made.as_ref().map(PreviewNamespace::named).or(declared) else { return Ok(None) };
    let apps = ashore_deploy::apps(session, &app.namespace).await?.into_iter().map(|other| other.name);
    let mut others: Vec<_> = apps.filter(|name| *name != app.name).collect();
    if let Some(made) = made.filter(|_| recorded.is_none())
        && made.has_pods_or_claims(session).await?
    {
        others.push("pods or claims that no record lists".into());
    }
    if others.is_empty() {
        return Ok(Some(namespace));
    }
    session.reporter.note(format!("namespace {} stays, since it also has {}", app.namespace, text::list(others)));
    Ok(None)
}
