//! The namespace that is made for a preview, and goes with it.

use ashore_cluster::{Resource, Selection};
use ashore_engine::{Entry, Named};
use ashore_health::model::Json;
use ashore_observe::Session;
use ashore_report::Failure;
use jiff::Timestamp;
use serde_json::Value;

use crate::app::{AppId, EXPIRES_ANNOTATION, PREVIEW_LABEL};

pub struct PreviewNamespace {
    pub app: AppId,
    /// As of its first deploy. It counts only where a kill has left no record.
    pub expires: Option<Timestamp>,
    uid: String,
}

impl PreviewNamespace {
    /// `None` unless the app's namespace was made for it as a preview.
    pub async fn of(session: &Session, app: &AppId) -> Result<Option<Self>, Failure> {
        let resource = Resource::namespaces();
        match session.cluster.get::<Value>(&resource, &resource.key("", &app.namespace)).await {
            // An account that may not read it has not made it.
            Err(error) if error.has_code(403) => Ok(None),
            Err(error) => Err(error.failure(&format!("read namespace {}", app.namespace))),
            Ok(live) => Ok(live.as_ref().and_then(Self::read).filter(|own| own.app == *app)),
        }
    }

    pub async fn all(session: &Session) -> Result<Vec<Self>, Failure> {
        let selection = Selection::namespace("").labelled(PREVIEW_LABEL);
        match session.cluster.list(&Resource::namespaces(), &selection).await {
            Err(error) if error.has_code(403) => Ok(Vec::new()),
            listed => {
                Ok(listed.map_err(|error| error.failure("list namespaces"))?.iter().filter_map(Self::read).collect())
            }
        }
    }

    /// Its labels name itself, so a copy of its manifest under another name is no preview.
    fn read(live: &Value) -> Option<Self> {
        let metadata = &live["metadata"];
        let app = AppId::of(live)
            .filter(|app| app.namespace == live.name() && metadata["labels"][PREVIEW_LABEL] == "true")?;
        Some(Self {
            app,
            expires: metadata["annotations"][EXPIRES_ANNOTATION].text().parse().ok(),
            uid: live.uid().into(),
        })
    }

    pub async fn has_pods_or_claims(&self, session: &Session) -> Result<bool, Failure> {
        let selection = Selection::namespace(&self.app.namespace);
        let (pods, claims) = (Resource::pods(), Resource::claims());
        let listed =
            tokio::try_join!(session.cluster.list(&pods, &selection), session.cluster.list(&claims, &selection));
        let (pods, claims) =
            listed.map_err(|error| error.failure(&format!("look into namespace {}", self.app.namespace)))?;
        Ok(!pods.is_empty() || !claims.is_empty())
    }

    pub fn named(&self) -> Named {
        let entry = Entry { api_version: "v1".into(), uid: Some(self.uid.clone()), ..Entry::default() };
        Named { key: Resource::namespaces().key("", &self.app.namespace), entry }
    }
}
