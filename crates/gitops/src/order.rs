//! The order in which a cluster with no controller gets the apps.
//!
//! A controller tries each app again until what it needs is there. Here each waits for the apps that bring that.

use std::collections::{BTreeSet, HashMap};

use ashore_health::{gitops::AppKind, pod_spec, references};
use ashore_manifest::Manifest;
use ashore_report::{GroupKind, ObjectKey};
use ashore_syntax::Json;

use crate::{app::App, flux};

/// For each app, the positions of those that it waits for. It never has a cycle.
struct Needs(Vec<BTreeSet<usize>>);

impl Needs {
    fn waits_for(&self, app: usize, other: usize) -> bool {
        let (mut open, mut seen) = (vec![app], BTreeSet::new());
        while let Some(next) = open.pop() {
            if next == other {
                return true;
            }
            open.extend(self.0[next].iter().filter(|own| seen.insert(**own)));
        }
        false
    }

    /// A need that would close a cycle is left out, so the more certain ones are added first.
    fn add(&mut self, app: usize, other: usize) {
        if !self.0[app].contains(&other) && !self.waits_for(other, app) {
            self.0[app].insert(other);
        }
    }
}

/// The positions of `apps`, each after those that it needs, and with the positions of those.
pub fn in_order(apps: &[App]) -> Vec<(usize, Vec<usize>)> {
    let mut needs = Needs(vec![BTreeSet::new(); apps.len()]);
    let mut families: Vec<_> = (0..apps.len()).map(|index| vec![index]).collect();
    for (index, app) in apps.iter().enumerate().rev() {
        if let Some(parent) = app.parent {
            let own = families[index].clone();
            families[parent].extend(own);
            needs.add(index, parent);
        }
    }
    for (index, earlier) in declared_order(apps) {
        families[earlier].iter().for_each(|other| needs.add(index, *other));
    }
    let made = apps.iter().enumerate().rev().filter(|(_, app)| app.is_chosen);
    let mut providers: HashMap<_, _> =
        made.filter_map(|(index, app)| Some((app.new_namespace()?.key, index))).collect();
    for (index, app) in apps.iter().enumerate().rev() {
        providers.extend(app.objects().iter().map(|object| (provided(object), index)));
    }
    for (index, app) in apps.iter().enumerate() {
        let made = app.new_namespace();
        let wanted = app.objects().iter().flat_map(wanted).chain(made.map(|own| own.key));
        wanted.filter_map(|key| providers.get(&key)).for_each(|provider| needs.add(index, *provider));
    }
    let (mut order, mut is_placed) = (Vec::new(), vec![false; apps.len()]);
    while order.len() < apps.len() {
        for (index, own) in needs.0.iter().enumerate() {
            if !is_placed[index] && own.iter().all(|other| is_placed[*other]) {
                is_placed[index] = true;
                order.push((index, own.iter().copied().collect()));
            }
        }
    }
    order
}

/// Each app with one that it follows, by `dependsOn` or by the waves of an app of apps.
fn declared_order(apps: &[App]) -> Vec<(usize, usize)> {
    let positions: HashMap<_, _> = apps.iter().zip(0..).filter_map(|(app, index)| Some((app.key()?, index))).collect();
    let wave = |app: &App| {
        let definition = app.definition.as_ref().filter(|_| app.kind.is_of_argo())?;
        Some(
            definition
                .annotation("argocd.argoproj.io/sync-wave")
                .and_then(|own| own.trim().parse().ok())
                .unwrap_or(0_i64),
        )
    };
    let mut pairs = Vec::new();
    for (index, app) in apps.iter().enumerate() {
        let named = app.definition.iter().flat_map(|own| flux::dependencies(&own.key, &own.body));
        pairs.extend(named.filter_map(|key| Some((index, *positions.get(&key)?))));
        let is_earlier = |other: &App| {
            other.parent == app.parent && wave(other).zip(wave(app)).is_some_and(|(theirs, own)| theirs < own)
        };
        pairs.extend(
            apps.iter()
                .zip(0..)
                .filter(|(other, _)| app.kind != AppKind::HelmRelease && is_earlier(other))
                .map(|(_, other)| (index, other)),
        );
    }
    pairs
}

/// A CRD provides its kind, which is a key with no name.
fn provided(object: &Manifest) -> ObjectKey {
    let spec = &object.body["spec"];
    match object.key.is("apiextensions.k8s.io", "CustomResourceDefinition") {
        true => GroupKind::new(spec["group"].text(), spec["names"]["kind"].text()).named("", ""),
        false => object.key.clone(),
    }
}

fn wanted(Manifest { key, body, .. }: &Manifest) -> Vec<ObjectKey> {
    let spec = pod_spec(key, body).unwrap_or_default();
    let read = references(&spec).into_iter().map(|reference| reference.key(&key.namespace));
    [key.kind.named("", ""), GroupKind::new("", "Namespace").named("", &key.namespace)]
        .into_iter()
        .chain(read)
        .collect()
}
