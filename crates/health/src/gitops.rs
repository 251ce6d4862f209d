//! The objects by which Argo CD and Flux deploy, and what their status says that they have deployed.

use ashore_report::{GroupKind, ObjectKey};
use serde_json::Value;

use crate::{Target, View, WorkloadKind, model::Json};

pub const ARGO_HOME: &str = "argocd";
pub const FLUX_HOME: &str = "flux-system";
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";
pub const IN_CLUSTER_NAME: &str = "in-cluster";

/// An app of apps is rarely a third as deep.
const DEEPEST: usize = 12;

/// When it runs, if it is a hook of Argo CD or Helm.
pub fn hook_events(object: &Value) -> Option<&str> {
    let annotations = &object["metadata"]["annotations"];
    ["argocd.argoproj.io/hook", "helm.sh/hook"].iter().find_map(|name| annotations[name].as_str())
}

/// What a plan says of a hook that a controller would run.
pub fn describe_hook(object: &Value) -> Option<String> {
    hook_events(object).filter(|events| *events != "Skip").map(|events| format!("it is a {events} hook"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppKind {
    Kustomization,
    HelmRelease,
    Application,
    ApplicationSet,
}

impl AppKind {
    pub fn of(key: &ObjectKey) -> Option<Self> {
        let all = [Self::Kustomization, Self::HelmRelease, Self::Application, Self::ApplicationSet];
        all.into_iter().find(|own| own.parts() == key.kind.parts())
    }

    fn parts(self) -> (&'static str, &'static str) {
        match self {
            Self::Kustomization => ("kustomize.toolkit.fluxcd.io", "Kustomization"),
            Self::HelmRelease => ("helm.toolkit.fluxcd.io", "HelmRelease"),
            Self::Application => ("argoproj.io", "Application"),
            Self::ApplicationSet => ("argoproj.io", "ApplicationSet"),
        }
    }

    pub fn named(self, namespace: &str, name: &str) -> ObjectKey {
        let (group, kind) = self.parts();
        GroupKind::new(group, kind).named(namespace, name)
    }

    pub fn is_of_argo(self) -> bool {
        matches!(self, Self::Application | Self::ApplicationSet)
    }

    pub fn tool(self) -> &'static str {
        if self.is_of_argo() { "Argo CD" } else { "Flux" }
    }
}

/// Whether only Argo CD or Flux gives it a meaning.
pub fn is_for_a_controller(key: &ObjectKey) -> bool {
    AppKind::of(key).is_some() || key.is("argoproj.io", "AppProject") || key.kind.group.ends_with(".fluxcd.io")
}

/// The Application, Kustomization or HelmRelease that `live` names as its own.
pub fn keeper(key: &ObjectKey, live: &Value) -> Option<ObjectKey> {
    let (labels, annotations) = (&live["metadata"]["labels"], &live["metadata"]["annotations"]);
    let of_flux = [AppKind::Kustomization, AppKind::HelmRelease].into_iter().find_map(|kind| {
        let label = |name: &str| labels[format!("{}/{name}", kind.parts().0)].as_str();
        Some(kind.named(label("namespace")?, label("name")?))
    });
    // A copy of an object carries the original's annotation, and Argo CD does not take that for its own.
    let tracked =
        annotations["argocd.argoproj.io/tracking-id"].as_str().filter(|id| id.ends_with(&format!("/{}", key.name)));
    let is_synced = live["metadata"]["managedFields"].items().iter().any(|own| own["manager"] == "argocd-controller");
    let by_label = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"].map(|label| labels[label].as_str());
    let app = tracked.and_then(|id| id.split(':').next()).or(by_label.into_iter().flatten().find(|_| is_synced));
    let of_argo = app.map(|app| app.split_once('_').unwrap_or((ARGO_HOME, app)));
    of_flux.or(of_argo.map(|(namespace, name)| AppKind::Application.named(namespace, name)))
}

/// The cluster that an app deploys to, if that is not its controller's own. Flux knows it by a kubeconfig, as `NAMESPACE/NAME`.
pub fn other_cluster(app: &Value) -> Option<String> {
    let (destination, kubeconfig) = (&app["spec"]["destination"], &app["spec"]["kubeConfig"]);
    if let Some(name) = kubeconfig["secretRef"]["name"].as_str().or(kubeconfig["configMapRef"]["name"].as_str()) {
        return Some(format!("{}/{name}", app["metadata"]["namespace"].text()));
    }
    let mut names =
        [&destination["name"], &destination["server"]].into_iter().map(|name| name.text().trim_end_matches('/'));
    let name = names.find(|name| !name.is_empty())?;
    (name != IN_CLUSTER_NAME && !name.starts_with(IN_CLUSTER_SERVER)).then(|| name.into())
}

/// Where a HelmRelease puts its objects.
pub fn release_namespace<'a>(key: &'a ObjectKey, app: &'a Value) -> &'a str {
    app["spec"]["targetNamespace"].as_str().filter(|name| !name.is_empty()).unwrap_or(&key.namespace)
}

/// What an app's status lists as its own. An older HelmRelease has no such list.
pub fn inventory(key: &ObjectKey, app: &Value) -> Vec<Target> {
    let target = |namespace: &str, name: &str, group: &str, kind: &str, version: &str| {
        let api_version = if group.is_empty() { version.into() } else { format!("{group}/{version}") };
        Target::new(GroupKind::new(group, kind).named(namespace, name), &api_version)
    };
    let of_flux = app["status"]["inventory"]["entries"].items().iter().filter_map(|entry| {
        let (namespace, rest) = entry["id"].text().split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        // The colon in the name of a role is written as two underscores.
        Some(target(namespace, &name.replace("__", ":"), group, kind, entry["v"].text()))
    });
    let of_argo = app["status"]["resources"].items().iter().map(|own| match AppKind::of(key) {
        Some(AppKind::ApplicationSet) => {
            target(&key.namespace, own["name"].text(), "argoproj.io", "Application", "v1alpha1")
        }
        _ => target(
            own["namespace"].text(),
            own["name"].text(),
            own["group"].text(),
            own["kind"].text(),
            own["version"].text(),
        ),
    });
    of_flux.chain(of_argo).collect()
}

/// What an app has deployed to this cluster itself. Empty for any other object.
pub fn members(view: &View, key: &ObjectKey) -> Vec<Target> {
    let Some(kind) = AppKind::of(key) else { return Vec::new() };
    let Some(app) = view.object(key).found().filter(|app| other_cluster(app).is_none()) else { return Vec::new() };
    let mut members = inventory(key, app);
    // Helm's own list is in a Secret, and that of a failed install is in no status.
    if kind == AppKind::HelmRelease {
        let namespace = release_namespace(key, app);
        for workload in WorkloadKind::all().filter(|own| own.is_built_in() && own.is_listed()) {
            for object in view.all(workload.group_kind(), namespace).unwrap_or_default() {
                let own = workload.group_kind().named(namespace, object.name());
                let is_top = object["metadata"]["ownerReferences"].items().is_empty();
                if is_top && keeper(&own, object).as_ref() == Some(key) && members.iter().all(|known| known.key != own)
                {
                    members.push(Target::new(own, object["apiVersion"].text()));
                }
            }
        }
    }
    members
}

/// The apps and the workloads below an app, each with the app that has deployed it.
pub fn descendants(view: &View, key: &ObjectKey) -> Vec<(ObjectKey, Target)> {
    let (mut found, mut level) = (Vec::new(), vec![key.clone()]);
    let mut seen = std::collections::HashSet::from([key.clone()]);
    for _ in 0..DEEPEST {
        for app in std::mem::take(&mut level) {
            for member in members(view, &app) {
                let is_an_app = AppKind::of(&member.key).is_some();
                if (is_an_app || WorkloadKind::of(&member.key.kind).is_some()) && seen.insert(member.key.clone()) {
                    level.extend(is_an_app.then(|| member.key.clone()));
                    found.push((app.clone(), member));
                }
            }
        }
    }
    found
}

/// The commit in `main@sha1:4f2a…`, in `main/4f2a…` or by itself.
pub fn commit_in(revision: &str) -> Option<&str> {
    let last = revision.rsplit([':', '/', '@']).next()?;
    (last.len() >= 40 && !revision.contains("sha256:") && last.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(last)
}

/// Those of one part of a status, which may be of several sources.
fn commits(part: &Value) -> impl Iterator<Item = &str> {
    let all = [&part["revision"], &part["metadata"]["originRevision"], &part["metadata"]["revision"]];
    all.into_iter().chain(part["revisions"].items()).filter_map(|revision| commit_in(revision.text()))
}

/// The commits of a Kustomization or an Application, as its status has them.
#[derive(Debug, Default, PartialEq)]
pub struct Commits<'a> {
    /// What it is syncing, or last tried to.
    pub attempted: Vec<&'a str>,
    /// What the cluster is known to have.
    pub applied: Vec<&'a str>,
    /// Those that it has synced, the latest first.
    pub history: Vec<&'a str>,
}

impl<'a> Commits<'a> {
    pub fn of(app: &'a Value) -> Self {
        let status = &app["status"];
        let of_flux =
            |names: &[&str]| names.iter().filter_map(|name| commit_in(status[name].text())).collect::<Vec<_>>();
        let history = status["history"].items().iter();
        if app["kind"] == "Application" {
            let is_synced = status["sync"]["status"] == "Synced";
            let operation = &status["operationState"];
            return Self {
                attempted: commits(&operation["syncResult"]).chain(commits(&operation["operation"]["sync"])).collect(),
                applied: commits(&status["sync"]).filter(|_| is_synced).collect(),
                history: history.rev().flat_map(commits).collect(),
            };
        }
        let applied = of_flux(&["lastAppliedRevision", "lastAppliedOriginRevision"]);
        let succeeded = history.clone().filter(|entry| entry["lastReconciledStatus"] == "ReconciliationSucceeded");
        Self {
            attempted: of_flux(&["lastAttemptedRevision"])
                .into_iter()
                .chain(history.take(1).flat_map(commits))
                .collect(),
            history: applied.iter().copied().chain(succeeded.flat_map(commits)).collect(),
            applied,
        }
    }

    /// The commit that the cluster has now, in whole or in part, and the one that was synced before it.
    pub fn latest_and_previous(&self) -> Option<(&'a str, Option<&'a str>)> {
        let latest = *self.attempted.first().or(self.applied.first())?;
        Some((
            latest,
            self.history.iter().copied().find(|commit| *commit != latest && !self.attempted.contains(commit)),
        ))
    }
}

/// For an app, or an object that one keeps: the commit that it has, the one before, and how to go back for good.
pub fn revert_advice(view: &View, key: &ObjectKey) -> Option<String> {
    let above = |key: &ObjectKey| keeper(key, view.object(key).found()?);
    let has_commits = |key: &ObjectKey| matches!(AppKind::of(key), Some(AppKind::Kustomization | AppKind::Application));
    let key = std::iter::successors(Some(key.clone()), above).take(DEEPEST).find(has_commits)?;
    let app = view.object(&key).found()?;
    let (latest, previous) = Commits::of(app).latest_and_previous()?;
    let (before, range) = match previous {
        Some(previous) => (format!(", after {previous:.7}"), format!("{previous:.7}..{latest:.7}")),
        None => (String::new(), format!("{latest:.7}")),
    };
    let is_undone = if app["kind"] == "Application" { is_automated(app) } else { app["spec"]["suspend"] != true };
    let why = if is_undone { ", since the next sync undoes a rollback on the cluster" } else { "" };
    Some(format!(
        "{key} has synced commit {latest:.7}{before}; if this began there, push a revert{why}: git revert {range}"
    ))
}

/// Whether Argo CD syncs an Application with nobody asking.
pub fn is_automated(application: &Value) -> bool {
    let automated = &application["spec"]["syncPolicy"]["automated"];
    automated.is_object() && automated["enabled"] != false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_inventory_of_flux_gives_keys_and_versions() {
        let entries =
            ["shop_web_apps_Deployment", "shop_web__Service", "_system__view_rbac.authorization.k8s.io_ClusterRole"];
        let app = json!({"status": {"inventory": {"entries": entries.map(|id| json!({"id": id, "v": "v1"}))}}});
        let found = inventory(&AppKind::Kustomization.named("flux-system", "apps"), &app);
        let found: Vec<_> =
            found.iter().map(|own| format!("{} {} {}", own.api_version, own.key.namespace, own.key)).collect();
        assert_eq!(
            found,
            [
                "apps/v1 shop Deployment/web",
                "v1 shop Service/web",
                "rbac.authorization.k8s.io/v1  ClusterRole/system:view"
            ]
        );
    }

    #[test]
    fn two_kubeconfigs_of_one_name_are_two_clusters() {
        let of_flux = |namespace: &str| json!({"metadata": {"namespace": namespace}, "spec": {"kubeConfig": {"secretRef": {"name": "spoke"}}}});
        let of_argo = |server: &str| json!({"spec": {"destination": {"server": server}}});
        let apps = [of_flux("test"), of_flux("prod"), of_argo("https://10.0.0.1/"), of_argo(IN_CLUSTER_SERVER)];
        assert_eq!(
            apps.map(|app| other_cluster(&app).unwrap_or_default()),
            ["test/spoke", "prod/spoke", "https://10.0.0.1", ""]
        );
    }

    #[test]
    fn the_previous_commit_is_the_latest_other_one_that_was_synced() {
        let [a, b, c] = ["a", "b", "c"].map(|letter| letter.repeat(40));
        let of_argo = json!({"kind": "Application", "status": {
            "history": [{"revision": a}, {"revision": b}, {"revision": c}],
            "operationState": {"syncResult": {"revision": c}},
        }});
        let of_flux = json!({"status": {"lastAppliedRevision": format!("main@sha1:{b}"), "lastAttemptedRevision": format!("main/{c}")}});
        for app in [of_argo, of_flux] {
            assert_eq!(Commits::of(&app).latest_and_previous(), Some((&*c, Some(&*b))));
        }
        assert_eq!(commit_in(&format!("latest@sha256:{}", "d".repeat(64))), None);
    }
}
