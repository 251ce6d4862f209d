//! What earlier revisions have, and the next one does not. The engine decides what becomes of it.

use std::collections::{BTreeMap, HashSet};

use ashore_engine::{Entry, Kind, Named};
use ashore_report::{Failure, ObjectKey};

use crate::{
    store::{Recent, UNPRUNED},
    target::ReleaseTarget,
};
use ashore_deploy::directives::keep_annotation;

/// The way out where a release would delete data.
pub(crate) const KEEP_IT: &str = "mark it with the annotation helm.sh/resource-policy: keep";

#[derive(Default)]
pub(crate) struct Leftovers(BTreeMap<ObjectKey, Leftover>);

struct Leftover {
    entry: Entry,
    /// Its manifest, where a revision still has that.
    document: Option<String>,
}

impl Leftovers {
    /// Of `recent`, given the next revision's manifest and the objects in it.
    pub async fn find(
        target: &ReleaseTarget,
        recent: &Recent,
        manifest: &str,
        staying: &[ObjectKey],
    ) -> Result<Self, Failure> {
        let (staying, mut all): (HashSet<_>, _) = (staying.iter().collect(), BTreeMap::new());
        let kept = recent.in_effect().iter().filter_map(|stored| stored.marks.as_ref()).flat_map(|marks| &marks.kept);
        all.extend(kept.map(|Named { key, entry }| (key.clone(), Leftover { entry: entry.clone(), document: None })));
        let same: HashSet<_> = manifest.split("\n---\n").map(str::trim).collect();
        for stored in recent.in_effect() {
            let whole = stored.whole_manifest();
            let others: Vec<_> = whole.split("\n---\n").filter(|text| !same.contains(text.trim())).collect();
            for (key, manifest) in target.objects_in(others.join("\n---\n")).await? {
                // The manifest's own mark holds, whatever has become of the live object's.
                let kept_by = keep_annotation(&manifest.body).map(str::to_owned);
                let entry = Entry { api_version: manifest.api_version().into(), kept_by, ..Entry::default() };
                all.insert(key, Leftover { entry, document: Some(manifest.body.to_string()) });
            }
        }
        all.retain(|key, _| !staying.contains(key));
        Ok(Self(all))
    }

    pub fn has(&self, key: &ObjectKey) -> bool {
        self.0.contains_key(key)
    }

    pub fn named(&self) -> Vec<Named> {
        let named = |(key, Leftover { entry, .. }): (&ObjectKey, &Leftover)| Named {
            key: key.clone(),
            entry: Entry { kind: Kind::Release, ..entry.clone() },
        };
        self.0.iter().map(named).collect()
    }

    /// The documents of those that are `going`, to be stored until they have gone.
    pub fn documents(&self, going: &[ObjectKey]) -> String {
        going
            .iter()
            .filter_map(|key| self.0.get(key)?.document.as_ref())
            .map(|body| format!("{UNPRUNED}{body}\n"))
            .collect()
    }
}

impl ReleaseTarget {
    async fn objects_in(&self, text: String) -> Result<Vec<(ObjectKey, ashore_manifest::Manifest)>, Failure> {
        let resolved = self.resolve(self.read(text, &Default::default())).await?;
        let mut all: Vec<_> =
            resolved.objects.into_iter().map(|object| (object.key().clone(), object.manifest)).collect();
        for manifest in resolved.unknown {
            // Its version may no longer be served, while its kind is.
            let is_placeless = manifest.key.namespace.is_empty();
            let resource = self.destination.session.cluster.find_kind(&manifest.key.kind).await.ok().flatten();
            let placed =
                resource.filter(|_| is_placeless).map(|own| own.key(&self.release.namespace, &manifest.key.name));
            all.push((placed.unwrap_or_else(|| manifest.key.clone()), manifest));
        }
        Ok(all)
    }

    /// The objects of the last good revision whose pruning is through. A wrong chart that was deployed, and whose
    /// pruning was then refused, must not make the loss look small to the next run.
    pub async fn baseline(&self, recent: &Recent) -> Result<HashSet<ObjectKey>, Failure> {
        let Some(good) = recent.last_good() else { return Ok(HashSet::new()) };
        let mut manifest = good.revision.manifest.clone();
        if !good.unpruned.is_empty() {
            let all = self.store()?.all().await?;
            let mut installed = all.iter().rev().take_while(|stored| stored.status().is_installed());
            let pruned = installed.find(|stored| stored.status().is_good() && stored.unpruned.is_empty());
            manifest = pruned.map_or_else(|| good.whole_manifest(), |stored| stored.revision.manifest.clone());
        }
        Ok(self.objects_in(manifest).await?.into_iter().map(|(key, _)| key).collect())
    }
}
