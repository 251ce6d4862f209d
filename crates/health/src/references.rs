//! The Secrets and ConfigMaps that a pod reads.

use ashore_report::{FieldPath, ObjectKey};

use crate::model::{KeyRef, PodSpec, kind};

/// One use of a Secret or ConfigMap, or of one key of it.
#[derive(Debug)]
pub struct Reference<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub optional: bool,
    pub name_field: FieldPath,
    /// The keys that must be there, and where each is named.
    pub keys: Vec<(&'a str, FieldPath)>,
    pub user: User<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User<'a> {
    Container(&'a str),
    Volume(&'a str),
}

impl<'a> Reference<'a> {
    pub fn key(&self, namespace: &str) -> ObjectKey {
        kind::core(self.kind).named(namespace, self.name)
    }

    /// The keys that it reads. With none named, it reads them all.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.keys.iter().map(|(key, _)| *key)
    }

    pub fn reads(&self, key: &str) -> bool {
        self.keys.is_empty() || self.keys().any(|listed| listed == key)
    }

    fn new(kind: &'static str, source: &'a KeyRef, path: FieldPath, name_field: &str, user: User<'a>) -> Self {
        let items = source.items.iter().enumerate().map(|(index, item)| (item, path.clone().key("items").index(index)));
        let holders = [(source, path.clone())].into_iter().chain(items);
        let keys = holders.filter_map(|(holder, path)| Some((holder.key.as_deref()?, path.key("key")))).collect();
        Self { kind, name: &source.name, optional: source.optional, name_field: path.key(name_field), keys, user }
    }
}

/// Every way that `spec` names one: env, envFrom, volumes and projected volumes.
pub fn references(spec: &PodSpec) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    let mut add = |kind, source, path, name_field, user| {
        found.extend(Option::map(source, |source| Reference::new(kind, source, path, name_field, user)));
    };
    for (container, role) in spec.all_containers() {
        let (path, user) = (container.path(role), User::Container(&container.name));
        for (index, source) in container.env_from.iter().enumerate() {
            let path = path.clone().key("envFrom").index(index);
            add("Secret", source.secret.as_ref(), path.clone().key("secretRef"), "name", user);
            add("ConfigMap", source.config_map.as_ref(), path.key("configMapRef"), "name", user);
        }
        for (variable, source) in
            container.env.iter().filter_map(|variable| Some((variable, variable.value_from.as_ref()?)))
        {
            let path = path.clone().key("env").named(&variable.name).key("valueFrom");
            add("Secret", source.secret.as_ref(), path.clone().key("secretKeyRef"), "name", user);
            add("ConfigMap", source.config_map.as_ref(), path.key("configMapKeyRef"), "name", user);
        }
    }
    // The kubelet does not set up a volume that nothing mounts.
    let mounted = |name: &str| {
        spec.all_containers().any(|(container, _)| container.volume_mounts.iter().any(|mount| mount.name == name))
    };
    for volume in spec.volumes.iter().filter(|volume| mounted(&volume.name)) {
        let (path, user) = (FieldPath::default().key("volumes").named(&volume.name), User::Volume(&volume.name));
        add("Secret", volume.secret.as_deref(), path.clone().key("secret"), "secretName", user);
        add("ConfigMap", volume.config_map.as_deref(), path.clone().key("configMap"), "name", user);
        for (index, source) in volume.projected.sources.iter().flatten().enumerate() {
            let path = path.clone().keys(&["projected", "sources"]).index(index);
            add("Secret", source.secret.as_deref(), path.clone().key("secret"), "name", user);
            add("ConfigMap", source.config_map.as_deref(), path.key("configMap"), "name", user);
        }
    }
    found
}
