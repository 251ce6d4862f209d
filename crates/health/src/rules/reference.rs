//! The Secrets and ConfigMaps that a pod reads.

use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};

use super::{ContainerCase, PodCase, Workload, says};
use crate::{
    Lookup,
    model::{KeyRef, PodSpec, kind},
};

/// One use of a Secret or ConfigMap, or of one key of it.
#[derive(Debug)]
pub struct Reference<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    optional: bool,
    name_field: FieldPath,
    /// The keys that must be there, and where each is named.
    keys: Vec<(&'a str, FieldPath)>,
    user: User<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum User<'a> {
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

/// Whether the kubelet's message is that an object or a key is missing.
pub(super) fn is_about_a_reference(message: &str) -> bool {
    says(message, &["couldn't find key", "references non-existent"])
        || (says(message, &["secret \"", "secrets \"", "configmap \"", "configmaps \""])
            && message.contains("\" not found"))
}

pub(super) fn variable_source_missing(container: &ContainerCase) -> Option<Finding> {
    let said = container.waiting(&["CreateContainerConfigError"]).filter(|said| is_about_a_reference(said))?;
    let all = references(&container.case.pod.spec);
    let mut own = all.iter().filter(|reference| reference.user == User::Container(&container.spec.name));
    Some(own.find_map(|reference| check(container.case.workload, reference, said))?.quoting([said]))
}

pub(super) fn volume_source_missing(case: &PodCase) -> Option<Finding> {
    if !case.is_being_set_up() {
        return None;
    }
    let all = references(&case.pod.spec);
    let mut complaints =
        case.events().filter(|event| event.reason == "FailedMount" && is_about_a_reference(&event.message));
    let mounted = || all.iter().filter(|reference| matches!(reference.user, User::Volume(_)));
    let by_event = complaints.find_map(|event| {
        let named = |reference: &&Reference| matches!(reference.user, User::Volume(name) if event.message.contains(&format!("volume \"{name}\"")));
        Some(mounted().filter(named).find_map(|reference| check(case.workload, reference, &event.message))?.quoting([event.to_string()]))
    });
    // Events expire, or may not be readable. The objects themselves tell as much.
    by_event.or_else(|| {
        (case.age().as_secs() >= 5).then(|| mounted().find_map(|reference| check(case.workload, reference, "")))?
    })
}

/// What is missing for `reference`. The cluster decides where it can be read, so a cure is seen at once; else the kubelet's word.
pub(crate) fn check(workload: &Workload, reference: &Reference, kubelet_said: &str) -> Option<Finding> {
    if reference.optional {
        return None;
    }
    let (Reference { kind, name, .. }, namespace) = (reference, &workload.key.namespace);
    let missing_key = |(key, field): &(&str, FieldPath), fix: String| {
        (Finding::new(Code::MissingKey, format!("{kind} {name} has no key \"{key}\""), fix), field.clone())
    };
    let (finding, field) = match workload.view.object(&reference.key(namespace)) {
        Lookup::Found(object) => {
            let maps = ["data", "binaryData", "stringData"].map(|map| object[map].as_object());
            let present: Vec<_> = maps.into_iter().flatten().flat_map(|map| map.keys()).map(String::as_str).collect();
            let missing = reference.keys.iter().find(|(key, _)| !present.contains(key))?;
            let guess = text::did_you_mean(missing.0, present.iter().copied());
            missing_key(
                missing,
                format!("add the key, or use one that the {kind} has: {}{guess}", text::list(&present)),
            )
        }
        Lookup::Unknown if !says(kubelet_said, &[&format!("{} \"{name}\" not found", kind.to_lowercase())]) => {
            let named = |key| {
                kubelet_said.contains(&format!("key {key} in {kind} {namespace}/{name}"))
                    || kubelet_said.trim_end_matches(']').ends_with(&format!("key: {key}"))
            };
            missing_key(
                reference.keys.iter().find(|(key, _)| named(key))?,
                format!("add the key to the {kind}, or correct its name"),
            )
        }
        Lookup::Absent | Lookup::Unknown => {
            let code = if *kind == "Secret" { Code::MissingSecret } else { Code::MissingConfigMap };
            let guess = text::did_you_mean(name, workload.view.names(kind::core(kind), namespace));
            let cause = format!("{kind} {name} does not exist in namespace {namespace}");
            (
                Finding::new(code, cause, format!("create it, add it to the deploy, or correct the name{guess}")),
                reference.name_field.clone(),
            )
        }
    };
    let container = if let User::Container(name) = reference.user { Some(name.to_owned()) } else { None };
    Some(Finding { container, ..finding.at(workload.field(&field)) })
}
