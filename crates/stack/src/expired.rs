//! The previews whose lifetime is over.

use std::collections::BTreeMap;

use ashore_compose::VolumeStore;
use ashore_deploy::{AppId, preview::PreviewNamespace};
use ashore_engine::{Deletion, Store};
use ashore_observe::Session;
use ashore_report::Failure;
use jiff::Timestamp;

use crate::{Deployment, Setting, Subject, deployment::Place};

pub struct ExpiredPreview {
    app: String,
    /// Its namespace, or on Docker its environment.
    place: String,
    session: Option<Session>,
}

impl ExpiredPreview {
    /// Those in the setting's namespace and of its app, or else all.
    pub async fn on_cluster(session: &Session, setting: &Setting) -> Result<Vec<Self>, Failure> {
        let namespace = setting.namespace.as_deref().unwrap_or_default();
        let (namespaces, apps) =
            tokio::try_join!(PreviewNamespace::all(session), ashore_deploy::apps(session, namespace))?;
        let id = |AppId { name, namespace }| (namespace, name);
        let mut expiry: BTreeMap<_, _> = namespaces.into_iter().map(|own| (id(own.app), own.expires)).collect();
        // Where there is a record, it alone decides.
        expiry.extend(apps.into_iter().map(|app| ((app.namespace, app.name), app.expires)));
        let expired = |((place, app), expires): ((String, String), Option<Timestamp>)| {
            let is_chosen =
                (namespace.is_empty() || namespace == place) && setting.app.as_ref().is_none_or(|own| *own == app);
            let has_expired = expires.is_some_and(|expires| expires <= session.cluster.now());
            (is_chosen && has_expired).then(|| Self { app, place, session: Some(session.clone()) })
        };
        Ok(expiry.into_iter().filter_map(expired).collect())
    }

    /// Those of the setting's app.
    pub async fn on_docker(setting: &Setting) -> Result<Vec<Self>, Failure> {
        setting.host.reach(&setting.stop).await?;
        let (app, mut found) = (setting.app.clone().unwrap_or_default(), Vec::new());
        for place in VolumeStore::environments_of(&app, &setting.host).await? {
            let expires = volume_store(&app, &place, setting).load().await?.and_then(|record| record.preview_expires);
            if expires.is_some_and(|expires| expires <= Timestamp::now()) {
                found.push(Self { app: app.clone(), place, session: None });
            }
        }
        Ok(found)
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.place, self.app)
    }

    /// It asks nobody.
    pub async fn delete(&self, setting: Setting, is_preview: bool) -> Result<(), Failure> {
        let mut setting = Setting { app: Some(self.app.clone()), stop: setting.stop.of_a_part(), ..setting };
        setting.engine.yes = true;
        let (place, now) = match &self.session {
            Some(shared) => {
                let session = shared.for_another(&setting.reporter, &setting.stop);
                (Place::on_cluster(session, Some(&self.place)).with_record(&setting), shared.cluster.now())
            }
            None => {
                let store = Box::new(volume_store(&self.app, &self.place, &setting));
                (Place { store: Some(store), ..Place::on_docker() }, Timestamp::now())
            }
        };
        let mut deployment = Deployment::at(place, Subject::App, setting, self.session.is_none()).await?;
        deployment.delete(Deletion { is_preview, forgets: false, if_expired_by: Some(now) }).await
    }
}

fn volume_store(app: &str, environment: &str, setting: &Setting) -> VolumeStore {
    VolumeStore::of_stack(
        app,
        Some(environment),
        setting.host.clone(),
        setting.cluster.folder.clone(),
        &setting.reporter,
    )
}
