//! From manifests to the objects that are sent.

use std::collections::{BTreeMap, BTreeSet};

use ashore_cluster::{Cluster, Error, Resource};
use ashore_health::{gitops::AppKind, model::Json};
use ashore_manifest::{Manifest, duplicates};
use ashore_report::{Code, Failure, FieldPath, Finding, ObjectKey, text};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::join_all;
use serde_json::Value;

use crate::{
    ObjectName,
    directives::Directives,
    fields::Manager,
    gitops::{marks, sync::HOOK, write_policy::WritePolicy},
    owner::Owner,
    repeats,
};

/// What the server sets. A manifest that was exported from a cluster still has them.
pub(crate) const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// An object as it is to be, with its namespace and its app's labels.
#[derive(Debug)]
pub struct Desired {
    pub manifest: Manifest,
    pub resource: Resource,
    pub directives: Directives,
    pub owner: Owner,
    /// Whether a field that its kind does not have is dropped with a warning, as in a release that Helm patches.
    pub is_lenient: bool,
    /// False while its kind is known only from a CRD in this deploy.
    pub is_served: bool,
    /// Nothing defines its kind yet, so `resource` is a guess, and it is taken to be in a namespace.
    pub awaits_kind: bool,
    /// What had to be put right in the manifest, not yet located.
    pub warnings: Vec<Finding>,
}

impl Desired {
    fn new(mut manifest: Manifest, resource: Resource, default_namespace: &str) -> Result<Self, Box<Finding>> {
        normalise(&mut manifest, &resource, default_namespace);
        let warnings = repeats::merge(&manifest.key, &mut manifest.body);
        let directives = Directives::of(&manifest)?;
        let owner = Owner::Nobody;
        Ok(Self {
            manifest,
            resource,
            directives,
            owner,
            is_lenient: false,
            is_served: false,
            awaits_kind: false,
            warnings,
        })
    }

    /// Takes the resource that the cluster has come to serve in the place of the guess.
    pub fn bind(&mut self, resource: Resource) {
        normalise(&mut self.manifest, &resource, "");
        (self.resource, self.awaits_kind) = (resource, false);
    }

    /// An object may be planned more than once.
    pub fn warn_once(&mut self, warning: Finding) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn is_a_crd(&self) -> bool {
        self.key().is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn key(&self) -> &ObjectKey {
        &self.manifest.key
    }

    pub fn body(&self) -> &Value {
        &self.manifest.body
    }

    /// An object with a `generateName` goes by that too.
    pub fn is_called(&self, name: &ObjectName) -> bool {
        let prefix = self.body()["metadata"]["generateName"].as_str();
        name.names(self.key()) || prefix.is_some_and(|prefix| name.names(&self.key().kind.named("", prefix)))
    }

    pub fn manager(&self) -> Manager {
        self.owner.manager()
    }

    pub fn path(&self) -> String {
        self.resource.path(self.key())
    }
}

/// Manifests whose kinds and namespaces are known.
pub struct Resolved {
    pub objects: Vec<Desired>,
    /// Objects of kinds that the cluster does not have.
    pub unknown: Vec<Manifest>,
    /// The app's namespace.
    pub namespace: String,
    /// That of the objects that name none.
    default_namespace: String,
}

impl Resolved {
    /// Resolves a source that is the whole of the run, and so tells where the app is. `flag` is that of `-n`.
    pub async fn whole(
        session: &ashore_observe::Session,
        flag: Option<&str>,
        has_app: bool,
        manifests: Vec<Manifest>,
    ) -> Result<Self, Failure> {
        if manifests.is_empty() {
            let fix = "check it; to remove an app, use ashore delete";
            return Err(Failure::new(Code::UnreadableSource, "the source holds no objects", fix));
        }
        manifests.iter().for_each(|manifest| session.reporter.register_secrets_of(&manifest.body));
        session.reporter.stage(ashore_report::Stage::Connecting);
        session.stop.or(Self::checked(&session.cluster, flag, flag.filter(|_| !has_app), manifests)).await
    }

    pub async fn new(cluster: &Cluster, namespace: &str, manifests: Vec<Manifest>) -> Result<Self, Failure> {
        Self::checked(cluster, Some(namespace), None, manifests).await
    }

    /// All that a deploy of it would write, for a delete.
    pub fn named(&self) -> Vec<ashore_engine::Named> {
        let named = |manifest: &Manifest| ashore_engine::Named {
            key: manifest.key.clone(),
            entry: ashore_engine::Entry { api_version: manifest.api_version().into(), ..Default::default() },
        };
        // A hook may have been written by an earlier run, but what is marked to be skipped is another's.
        let is_skipped = |object: &&Desired| {
            object.manifest.annotation(HOOK) == Some("Skip") || marks::forbids_writing(object.body()).is_some()
        };
        self.objects
            .iter()
            .filter(|object| !is_skipped(object))
            .map(|object| &object.manifest)
            .chain(&self.unknown)
            .map(named)
            .collect()
    }

    /// Finds each object's kind and namespace. Only the group versions that are used are looked up.
    async fn checked(
        cluster: &Cluster,
        namespace: Option<&str>,
        required: Option<&str>,
        manifests: Vec<Manifest>,
    ) -> Result<Self, Failure> {
        let versions: BTreeSet<String> = manifests.iter().map(|manifest| manifest.api_version().into()).collect();
        let answers = join_all(versions.iter().map(|version| cluster.resources(version))).await;
        let mut served = Vec::new();
        for (version, answer) in versions.iter().zip(answers) {
            served.extend(answer.map_err(|error: Error| error.failure(&format!("find out what {version} serves")))?);
        }
        let declared: Vec<_> = manifests.iter().flat_map(|manifest| defined_by(&manifest.body)).collect();
        let default = namespace.unwrap_or(cluster.default_namespace());

        let (mut objects, mut unknown, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for manifest in manifests {
            let fits = |resource: &&Resource| {
                resource.kind == manifest.key.kind && resource.api_version == manifest.api_version()
            };
            let is_served = served.iter().any(|resource| fits(&resource));
            let Some(resource) = declared.iter().chain(&served).find(fits).cloned() else {
                unknown.push(manifest);
                continue;
            };
            faults.extend(contradicts_flag(&manifest, &resource, required));
            match Desired::new(manifest, resource, default) {
                Ok(object) => objects.push(Desired { is_served, ..object }),
                Err(fault) => faults.push(*fault),
            }
        }
        faults.extend(duplicates(objects.iter().map(|object| (object.key().clone(), &object.manifest))));
        if !faults.is_empty() {
            return Err(Failure::bad_input(faults));
        }
        let namespace = namespace.or_else(|| named_namespace(&objects)).unwrap_or(default).into();
        Ok(Self { objects, unknown, namespace, default_namespace: default.into() })
    }

    /// Takes in the objects of unknown kinds that are never written, or that may wait for their kind.
    pub(crate) fn admit_missing_kinds(&mut self, may_wait: impl Fn(&Manifest) -> bool) -> Result<(), Failure> {
        for manifest in std::mem::take(&mut self.unknown) {
            let is_unwritten = WritePolicy::of_manifest(&manifest.body, true).is_never();
            if !is_unwritten && !may_wait(&manifest) {
                self.unknown.push(manifest);
                continue;
            }
            let guess = Resource::new(manifest.api_version(), &manifest.key.kind.kind, "", true);
            let object = Desired::new(manifest, guess, &self.default_namespace);
            self.objects
                .push(Desired { awaits_kind: true, ..object.map_err(|fault| Failure::bad_input(vec![*fault]))? });
        }
        let twice =
            duplicates(self.objects.iter().filter(|it| it.awaits_kind).map(|it| (it.key().clone(), &it.manifest)));
        Failure::unless_empty(twice).map_err(Failure::into_bad_input)
    }

    /// Gives each object the marks of its owner.
    pub fn mark(&mut self, owner_of: impl Fn(&ObjectKey) -> Owner) {
        for object in &mut self.objects {
            object.owner = owner_of(object.key());
            object.owner.mark(&mut object.manifest.body["metadata"]);
            match object.owner {
                Owner::Release(_) => object.directives.write = WritePolicy::in_release(object.key(), object.body()),
                Owner::Chart(_) => object.directives.write = WritePolicy::Always,
                Owner::Controller(ref app) => {
                    object.directives.write = WritePolicy::of_manifest(object.body(), app.kind.is_of_argo());
                    // Helm drops a field that a kind does not have, and so does the way in which Argo CD usually applies.
                    object.is_lenient = app.kind != AppKind::Kustomization;
                }
                Owner::Nobody | Owner::App(_) => {}
            }
        }
    }

    /// One finding for each kind that the cluster does not have, with what it has instead.
    pub async fn unknown_kinds(&self, cluster: &Cluster) -> Vec<Finding> {
        let first_of_each: BTreeMap<_, _> =
            self.unknown.iter().rev().map(|found| ((found.api_version(), &found.key.kind), found)).collect();
        join_all(first_of_each.into_values().map(|manifest| unknown_kind(cluster, manifest))).await
    }
}

async fn unknown_kind(cluster: &Cluster, manifest: &Manifest) -> Finding {
    let (version, kind) = (manifest.api_version(), &manifest.key.kind);
    let in_group = cluster.find_kind(kind).await.ok().flatten();
    let siblings = cluster.resources(version).await.unwrap_or_default();
    let near = text::nearest(&kind.kind, siblings.iter().map(|resource| resource.kind.kind.as_str()));
    let elsewhere = match (in_group, near) {
        (Some(found), _) => Some(found),
        (None, None) => cluster.find_named(&kind.kind).await.ok().flatten(),
        (None, Some(_)) => None,
    };
    let (field, fix) = match (elsewhere, near) {
        (Some(found), _) => ("apiVersion", format!("the cluster serves {} as {}", found.kind.kind, found.api_version)),
        (None, Some(near)) => ("kind", format!("did you mean \"{near}\"?")),
        (None, None) if ashore_health::gitops::AppKind::of(&manifest.key).is_some() => {
            ("kind", "pass --gitops to read it as its controller would, or install its CRD first".into())
        }
        (None, None) => ("kind", "install its CRD first, or add the CRD to the deploy".into()),
    };
    let cause = format!("the cluster has no kind {} in {version}", kind.kind);
    manifest.locate(Finding::new(Code::UnknownKind, cause, fix).at(FieldPath::parse(field)))
}

/// The resources that `object` defines, if it is a CRD.
pub(crate) fn defined_by(object: &Value) -> Vec<Resource> {
    let spec = &object["spec"];
    let versions = if object["kind"] == "CustomResourceDefinition" { spec["versions"].items() } else { &[] };
    let resource = |version: &Value| {
        let api_version = format!("{}/{}", spec["group"].text(), version["name"].text());
        let resource = Resource::new(
            &api_version,
            spec["names"]["kind"].text(),
            spec["names"]["plural"].text(),
            spec["scope"] != "Cluster",
        );
        Resource { has_status: version["subresources"]["status"].is_object(), ..resource }
    };
    versions.iter().filter(|version| version["served"] == true).map(resource).collect()
}

/// With an app, `-n` also says where the record goes, so objects may lie elsewhere. Without one it is a slip, as in kubectl.
fn contradicts_flag(manifest: &Manifest, resource: &Resource, flag: Option<&str>) -> Option<Finding> {
    let (own, flag) = (&manifest.key.namespace, flag?);
    (resource.namespaced && !own.is_empty() && own != flag).then(|| {
        let cause = format!("{} is in namespace {own}, but -n says {flag}", manifest.key);
        manifest.locate(
            Finding::new(Code::Usage, cause, "leave out one of the two").at(FieldPath::parse("metadata.namespace")),
        )
    })
}

fn normalise(manifest: &mut Manifest, resource: &Resource, default_namespace: &str) {
    let own = Some(manifest.key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
    manifest.key = resource.key(own.unwrap_or(default_namespace), &manifest.key.name);
    let body = &mut manifest.body;
    if let Value::Object(metadata) = &mut body["metadata"] {
        metadata.retain(|field, value| {
            !SERVER_METADATA.contains(&field.as_str()) && field != "namespace" && !value.is_null()
        });
        if resource.namespaced {
            metadata.insert("namespace".into(), manifest.key.namespace.as_str().into());
        }
    }
    // The server does not track who owns a key of stringData, so one that left the manifest would stay live.
    if manifest.key.is("", "Secret")
        && let Some(Value::Object(plain)) = FieldPath::parse("stringData").remove(body)
    {
        plain.iter().for_each(|(key, value)| body["data"][key] = STANDARD.encode(value.text()).into());
    }
}

/// The one namespace that the source declares, or else the one that it puts everything in.
fn named_namespace(objects: &[Desired]) -> Option<&str> {
    let keys = || objects.iter().map(Desired::key);
    let declared: BTreeSet<_> = keys().filter(|key| key.is("", "Namespace")).map(|key| key.name.as_str()).collect();
    let used: BTreeSet<_> =
        keys().map(|key| key.namespace.as_str()).filter(|namespace| !namespace.is_empty()).collect();
    [declared, used].into_iter().find(|names| names.len() == 1)?.pop_first()
}

pub(crate) fn is_configuration(key: &ObjectKey) -> bool {
    matches!(key.kind.parts(), ("", "ConfigMap" | "Secret"))
}
