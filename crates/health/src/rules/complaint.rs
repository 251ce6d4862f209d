//! Ties what a program says as it stops to the part of its pod that is behind it.

use ashore_report::text;
use ashore_syntax::log::{Remark, Topic};

use super::ContainerCase;
use crate::{
    Orchestrator, Terms,
    model::{Mount, Role, Volume, kind},
    references::{User, references},
};

/// A fix, and the field of the container that it is about.
pub type Advice = (String, &'static [&'static str]);

/// For `error`, a line of the container's log.
pub fn advice(container: &ContainerCase, error: Option<&str>) -> Option<Advice> {
    let error = error?;
    if let Some(link) = service_link(container, error) {
        return Some((link, &["env"]));
    }
    let is_unexpanded = |name: &&str| !container.case.view.is_of_compose() && error.contains(&format!("$({name})"));
    if let Some(name) = container.spec.env.iter().map(|variable| variable.name.as_str()).find(is_unexpanded) {
        return Some((format!("$({name}) is filled in only after {name}; move {name} up in env"), &["env"]));
    }
    about(container, &Remark::of(error)?)
}

pub fn about(container: &ContainerCase, remark: &Remark) -> Option<Advice> {
    // A database names its files by relative paths.
    let of_its_data = || container.case.pod.spec.data_mount(container.spec).filter(|_| remark.topic == Topic::DiskFull);
    let mount = remark.path().map_or_else(of_its_data, |path| container.spec.mount_of(path));
    let volume =
        mount.and_then(|mount| container.case.pod.spec.volumes.iter().find(|volume| volume.name == mount.name));
    let place = remark.path().unwrap_or("the path above");
    let view = container.case.view;
    let Terms { scratch_volume, read_only_mount, read_only_root, user, volume_owner_advice, .. } = view.terms();
    let title = |mount| title(view.orchestrator(), mount, volume);
    Some(match (remark.topic, mount) {
        (Topic::Variable, _) => (variable(container, remark.part("name")), &["env"]),
        (Topic::NoFile, _) => (missing_file(container, remark, mount)?, &["volumeMounts"]),
        (Topic::ReadOnly, Some(mount)) => {
            let why =
                if mount.read_only { format!("is mounted {read_only_mount}") } else { "cannot be written".into() };
            (
                format!(
                    "{place} is in {}, which {why}; write elsewhere, or mount {scratch_volume} there",
                    title(mount)
                ),
                &["volumeMounts"],
            )
        }
        (Topic::ReadOnly, None) if container.spec.security_context.read_only_root_filesystem => (
            format!("{read_only_root} is set; mount {scratch_volume} where it writes {place}"),
            &["securityContext", "readOnlyRootFilesystem"],
        ),
        (Topic::DiskFull, Some(mount)) => {
            (format!("{} is full; make it larger, or free some room", title(mount)), &["volumeMounts"])
        }
        (Topic::Permission, Some(mount)) => {
            let volume = title(mount);
            (format!("its user may not use {place} in {volume}; {volume_owner_advice}"), &["volumeMounts"])
        }
        (Topic::Permission, None) if remark.line.contains("bind") || remark.line.contains("listen") => {
            ("its user may not listen below port 1024; use a higher port".into(), &["securityContext"])
        }
        (Topic::Permission, None) if remark.path().is_some() => (
            format!("its user may not use {place}; check {user}, or mount {scratch_volume} there"),
            &["securityContext"],
        ),
        (Topic::NoToken, _) if !view.is_of_compose() => {
            ("it needs the API server; set automountServiceAccountToken: true, on the pod or its account".into(), &[])
        }
        (Topic::Heap, _) => {
            let limit = container.spec.resources.limits.get("memory");
            let limit = limit.map(|limit| format!(", within the memory limit of {}", limit.0)).unwrap_or_default();
            (format!("the runtime's own heap is full; raise its size{limit}, or look for a leak"), &["resources"])
        }
        _ => return None,
    })
}

/// The kubelet gives every container a variable such as `REDIS_PORT=tcp://10.0.0.5:6379` for each Service.
fn service_link(container: &ContainerCase, error: &str) -> Option<String> {
    if !error.contains("tcp://") && !error.contains("_PORT") {
        return None;
    }
    let services = container.case.view.held(kind::core("Service"), container.case.namespace());
    services.into_iter().find_map(|(key, service)| {
        let (name, address) = (format!("{}_PORT", key.name.to_uppercase().replace('-', "_")), service["spec"]["clusterIP"].as_str()?);
        let is_named = error.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name);
        let is_given = address != "None" && container.spec.env.iter().all(|variable| variable.name != name);
        (is_given && (is_named || error.contains(&format!("tcp://{address}:")))).then(|| {
            format!("the kubelet sets {name} to tcp://{address}:…, because of {key}; set {name} yourself, or enableServiceLinks: false")
        })
    })
}

fn title(orchestrator: Orchestrator, mount: &Mount, volume: Option<&Volume>) -> String {
    if orchestrator == Orchestrator::Compose {
        return mount.name.clone();
    }
    let source = volume.and_then(|volume| {
        let sources =
            [("claim", &volume.persistent_volume_claim), ("ConfigMap", &volume.config_map), ("Secret", &volume.secret)];
        sources.into_iter().find_map(|(noun, source)| Some(format!(" ({noun} {})", source.as_ref()?.name)))
    });
    format!("volume {}{}", mount.name, source.unwrap_or_default())
}

fn keys_of<'a>(container: &ContainerCase<'a>, kind_name: &str, name: &str) -> Vec<&'a str> {
    let object = container.case.view.object(&kind::core(kind_name).named(container.case.namespace(), name)).found();
    let maps = object.into_iter().flat_map(|object| ["data", "binaryData"].map(|map| object[map].as_object()));
    maps.flatten().flat_map(|map| map.keys()).map(String::as_str).collect()
}

fn variable(container: &ContainerCase, name: &str) -> String {
    let Terms { variables, where_variables_go, .. } = container.case.view.terms();
    let mut known: Vec<_> =
        container.spec.env.iter().map(|variable| (variable.name.clone(), (*variables).into())).collect();
    let mut sources = Vec::new();
    for source in &container.spec.env_from {
        for (noun, from) in [("Secret", &source.secret), ("ConfigMap", &source.config_map)] {
            let Some(from) = from else { continue };
            let place = format!("{noun} {}", from.name);
            let keys = keys_of(container, noun, &from.name).into_iter();
            known.extend(keys.map(|key| (format!("{}{key}", source.prefix), place.clone())));
            sources.push(place);
        }
    }
    let declared = container.spec.env.iter().find(|variable| variable.name == name);
    let from = declared.and_then(|variable| variable.value_from.as_deref());
    let optional = from.and_then(|from| from.secret.as_ref().or(from.config_map.as_ref())).filter(|from| from.optional);
    let near = text::nearest(name, known.iter().map(|(known, _)| known.as_str()));
    match (optional, declared, known.iter().find(|(known, _)| Some(known.as_str()) == near)) {
        (Some(from), ..) => {
            let key = from.key.as_deref().unwrap_or_default();
            format!("{name} comes from key {key} of {}, which is optional; check that both exist", from.name)
        }
        (_, Some(_), _) => format!("{name} is declared; check that its value is not empty"),
        (_, _, Some((near, place))) => format!("set {name}; {place} has {near}, which may be a typo of it"),
        _ if sources.is_empty() => format!("set {name} in {where_variables_go}"),
        _ => format!("set {name} in {where_variables_go}, or in {}", text::list(sources)),
    }
}

fn missing_file(container: &ContainerCase, remark: &Remark, mount: Option<&Mount>) -> Option<String> {
    let path = remark.path()?;
    let file = path.rsplit('/').next()?;
    let all = references(&container.case.pod.spec);
    let contents = |mount: &Mount| {
        let sources = all.iter().filter(|source| source.user == User::Volume(&mount.name));
        sources.map(|source| (source, keys_of(container, source.kind, source.name))).collect::<Vec<_>>()
    };
    let orchestrator = container.case.view.orchestrator();
    if let Some(mount) = mount.filter(|mount| orchestrator == Orchestrator::Compose && mount.mount_path == path) {
        let is_empty = contents(mount).first().is_some_and(|(_, keys)| keys.is_empty());
        return is_empty.then(|| {
            format!("the host has no file {}, so Docker has made a folder of it; put the file there", mount.name)
        });
    }
    if let Some(mount) = mount.filter(|mount| !mount.sub_path.is_empty()) {
        let (source, keys) =
            contents(mount).into_iter().next().filter(|(_, keys)| !keys.contains(&&*mount.sub_path))?;
        let (kind, name, wanted, keys) = (source.kind, source.name, &mount.sub_path, text::list(keys));
        return Some(format!(
            "subPath {wanted} is not a key of {kind} {name}, so {path} is a folder; its keys are {keys}"
        ));
    }
    let elsewhere =
        container.spec.volume_mounts.iter().filter(|other| Some(&other.name) != mount.map(|own| &own.name)).find_map(
            |other| {
                let (source, _) = contents(other).into_iter().find(|(_, keys)| keys.contains(&file))?;
                let (source, at) = (orchestrator.source(source.kind, source.name), &other.mount_path);
                Some(format!("{source} has {file}, and is mounted at {at}; mount it so that the file is at {path}"))
            },
        );
    elsewhere.or_else(|| of_a_sibling(container, path, mount)).or_else(|| {
        let mount = mount?;
        let Some((source, keys)) = contents(mount).into_iter().next() else {
            let (volume, at) = (title(orchestrator, mount, None), &mount.mount_path);
            return Some(format!("{volume} hides what the image has at {at}; check that something puts {file} in it"));
        };
        let source = orchestrator.source(source.kind, source.name);
        let (items, entries) =
            if orchestrator == Orchestrator::Compose { ("", "files") } else { ("the volume's items, and ", "keys") };
        if keys.contains(&file) {
            return Some(format!("{source} has {file}; check {items}the path {path}"));
        }
        let (at, guess) = (&mount.mount_path, text::did_you_mean(file, keys.iter().copied()));
        Some(format!("{at} is {source}, which has no {file}; its {entries} are {}{guess}", text::list(&keys)))
    })
}

/// Another container of the pod may have written the file, to a volume that this one does not have there.
fn of_a_sibling(container: &ContainerCase, path: &str, mount: Option<&Mount>) -> Option<String> {
    let (spec, file) = (&container.case.pod.spec, path.rsplit('/').next()?);
    let is_scratch = |theirs: &&Mount| {
        let volume = spec.volumes.iter().find(|volume| volume.name == theirs.name);
        let is_given = |volume: &Volume| {
            volume.secret.is_some() || volume.config_map.is_some() || volume.projected.sources.is_some()
        };
        !theirs.read_only && !volume.is_none_or(is_given) && mount.is_none_or(|own| own.name != theirs.name)
    };
    let own_place = |theirs: &Mount| container.spec.volume_mounts.iter().find(|own| own.name == theirs.name);
    spec.all_containers().filter(|(other, _)| other.name != container.spec.name).find_map(|(other, role)| {
        let fills = |theirs: &&Mount| other.command_line().contains(file) || (role == Role::Init && own_place(theirs).is_some());
        let theirs = other.mount_of(path).filter(is_scratch).or(other.volume_mounts.iter().filter(is_scratch).find(fills))?;
        let here = match (own_place(theirs), mount) {
            (Some(own), _) => format!("has it at {}", own.mount_path),
            (None, Some(own)) => format!("has volume {} at {}", own.name, own.mount_path),
            (None, None) => "does not mount it".into(),
        };
        let (name, volume, at) = (&other.name, &theirs.name, &theirs.mount_path);
        let noun = if role == Role::Init { "init container" } else { "container" };
        Some(format!("{noun} {name} has volume {volume} at {at}, and this one {here}; mount {volume} so that the file is at {path}"))
    })
}
