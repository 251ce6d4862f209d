//! Whose an object is: which marks it bears, and under which name its fields are written.

use ashore_health::{gitops::AppKind, model::Json};
use ashore_helm::release_key;
use ashore_report::{Code, FieldPath, Finding, ObjectKey};
use serde_json::Value;

use crate::{
    AppId,
    app::{NAME_LABEL, NAMESPACE_LABEL},
    fields::Manager,
};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Owner {
    /// A deploy with no app.
    #[default]
    Nobody,
    App(AppId),
    Release(ObjectKey),
    /// A chart has it beside this release, with no marks: a hook, or a file of `crds/`.
    Chart(ObjectKey),
    /// In a plan of what Argo CD or Flux would do, the app that has it.
    Controller(SyncedApp),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SyncedApp {
    pub kind: AppKind,
    /// As the report names it.
    pub title: String,
}

impl From<Option<AppId>> for Owner {
    fn from(app: Option<AppId>) -> Self {
        app.map_or(Self::Nobody, Self::App)
    }
}

impl Owner {
    /// A release's fields are Helm's by name, so that Helm can change and remove them on its turn.
    pub fn manager(&self) -> Manager {
        match self {
            Self::Nobody | Self::App(_) => Manager::Ashore,
            Self::Release(_) | Self::Chart(_) => Manager::Helm,
            Self::Controller(app) => match app.kind {
                AppKind::Kustomization => Manager::KustomizeController,
                AppKind::HelmRelease => Manager::HelmController,
                AppKind::Application | AppKind::ApplicationSet => Manager::ArgoCd,
            },
        }
    }

    pub fn synced_by(&self) -> Option<String> {
        if let Self::Controller(app) = self { Some(app.title.clone()) } else { None }
    }

    pub fn is_a_chart(&self) -> bool {
        matches!(self, Self::Chart(_))
    }

    fn app(&self) -> Option<&AppId> {
        if let Self::App(app) = self { Some(app) } else { None }
    }

    fn release(&self) -> Option<&ObjectKey> {
        if let Self::Release(release) | Self::Chart(release) = self { Some(release) } else { None }
    }

    pub fn mark(&self, metadata: &mut Value) {
        for label in [NAME_LABEL, NAMESPACE_LABEL] {
            FieldPath::default().keys(&["labels", label]).remove(metadata);
        }
        let marks = match self {
            Self::App(app) => vec![("labels", NAME_LABEL, &*app.name), ("labels", NAMESPACE_LABEL, &app.namespace)],
            Self::Release(release) => vec![
                ("labels", "app.kubernetes.io/managed-by", "Helm"),
                ("annotations", RELEASE_NAME, &release.name),
                ("annotations", RELEASE_NAMESPACE, &release.namespace),
            ],
            Self::Nobody | Self::Chart(_) | Self::Controller(_) => Vec::new(),
        };
        for (map, name, value) in marks {
            metadata[map][name] = value.into();
        }
    }

    pub fn has_marked(&self, live: &Value) -> bool {
        AppId::of(live).as_ref() == self.app()
            && match self {
                Self::Release(release) => release_of(live).as_ref() == Some(release),
                _ => true,
            }
    }

    /// Selects its objects, and for a release those of the others too.
    pub fn selector(&self) -> Option<String> {
        match self {
            Self::App(app) => Some(app.selector()),
            Self::Release(_) => Some("app.kubernetes.io/managed-by=Helm".into()),
            Self::Nobody | Self::Chart(_) | Self::Controller(_) => None,
        }
    }

    /// A finding if `live` belongs to another app or release.
    pub fn is_anothers(&self, key: &ObjectKey, live: &Value) -> Option<Finding> {
        if self.manager().is_a_controller() {
            return None;
        }
        let is_unadopted = Manager::Ashore.fields(live).is_null() || self.manager() == Manager::Helm;
        let (cause, fix) = match (AppId::of(live), taken_by_helm(live)) {
            (Some(owner), _) if Some(&owner) == self.app() => return None,
            (Some(owner), _) if self.app().is_some_and(|app| app.name == owner.name) => (
                format!(
                    "app {} already has its record in namespace {}, and this run would start a second one",
                    owner.name, owner.namespace
                ),
                format!(
                    "pass -n {}; to move the app, pass --adopt; for a second environment, give the object another name or namespace",
                    owner.namespace
                ),
            ),
            (Some(owner), _) => (
                format!("{key} belongs to {owner}"),
                format!("deploy it with --app {}, or pass --adopt to take it", owner.name),
            ),
            (None, Some(_)) if self.release() == release_of(live).as_ref() => return None,
            (None, Some(release)) if is_unadopted => (
                format!("{key} belongs to the Helm release {release}"),
                "deploy it through its chart, or pass --adopt to take it".into(),
            ),
            (None, _) => return None,
        };
        Some(Finding::new(Code::OwnedElsewhere, cause, fix).at(FieldPath::parse("metadata.name")))
    }
}

/// The Helm release that `object` belongs to. Adoption removes the annotation, unless the manifest itself has it.
pub(crate) fn taken_by_helm(object: &Value) -> Option<&str> {
    let is_declared =
        Manager::Ashore.fields(object)["f:metadata"]["f:annotations"][format!("f:{RELEASE_NAME}")].is_object();
    object["metadata"]["annotations"][RELEASE_NAME].as_str().filter(|_| !is_declared)
}

pub(crate) fn release_of(live: &Value) -> Option<ObjectKey> {
    let annotations = &live["metadata"]["annotations"];
    Some(release_key(annotations[RELEASE_NAMESPACE].text(), annotations[RELEASE_NAME].as_str()?))
}
