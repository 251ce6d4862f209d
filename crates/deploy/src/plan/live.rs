use ashore_cluster::{Cluster, Error, RawObject, Resource};
use ashore_health::model::Json;
use ashore_report::ObjectKey;
use serde_json::Value;

#[derive(Debug)]
pub enum Live {
    Absent,
    Present(RawObject),
    /// It was forbidden to look, which is never taken for absence.
    Unreadable(Error),
}

impl Live {
    pub async fn read(cluster: &Cluster, resource: &Resource, key: &ObjectKey) -> Result<Self, Error> {
        match cluster.get(resource, key).await {
            Ok(found) => Ok(found.map_or(Self::Absent, Self::Present)),
            Err(error) if error.has_code(403) => Ok(Self::Unreadable(error)),
            Err(error) => Err(error),
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn parse(&self, resource: &Resource) -> Option<Value> {
        match self {
            Self::Present(raw) => resource.parse(raw).ok(),
            _ => None,
        }
    }

    /// Its UID, if it is being deleted.
    pub fn terminating(&self, resource: &Resource) -> Option<String> {
        let may_be = matches!(self, Self::Present(raw) if raw.get().contains("\"deletionTimestamp\""));
        let object = may_be.then(|| self.parse(resource))??;
        object["metadata"]["deletionTimestamp"].is_string().then(|| object.uid().into())
    }
}
