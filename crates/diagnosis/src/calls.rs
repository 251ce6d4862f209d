//! Who a workload calls, as its settings and its logs tell.

use std::time::Duration;

use ashore_health::{
    User,
    model::{Container, Json, Role, kind},
    references,
    rules::ContainerCase,
};
use ashore_report::{FieldPath, ObjectKey};
use ashore_syntax::{
    Address,
    log::{CallFailure, FailedCall, Remark, Topic, is_tolerated},
    settings,
};

use super::{
    path::name::{self, Name},
    peers::{Peer, World},
};

/// A larger file is data, such as a dashboard, and not settings.
const LARGEST_FILE: usize = 64 << 10;
/// What a Ready container complained of longer ago than this is over.
const RECENT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub address: Address,
    pub container: Option<String>,
    pub setting: Option<Setting>,
    pub heard: Option<Heard>,
    /// The user has named it, and so takes it to be made.
    pub is_asked: bool,
}

/// Where an address is written.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    /// `env DB_HOST`, `ConfigMap app, key url`.
    pub place: String,
    /// In the pod spec.
    pub field: FieldPath,
    pub config_map: Option<ObjectKey>,
}

/// A line of the caller's log about a failed call.
#[derive(Clone, Debug)]
pub(crate) struct Heard {
    pub line: String,
    pub failure: CallFailure,
}

impl Call {
    pub fn to(address: Address) -> Self {
        Self { address, container: None, setting: None, heard: None, is_asked: false }
    }

    pub fn asked(address: Address) -> Self {
        Self { is_asked: true, ..Self::to(address) }
    }

    pub fn failure(&self) -> Option<CallFailure> {
        self.heard.as_ref().map(|heard| heard.failure)
    }

    pub fn field(&self) -> FieldPath {
        let of_container = self.container.iter().map(|name| FieldPath::default().key("containers").named(name)).next();
        self.setting.as_ref().map(|setting| setting.field.clone()).or(of_container).unwrap_or_default()
    }
}

/// The addresses in the variables, arguments and mounted ConfigMaps of `peer`.
pub(crate) fn configured(world: &World, peer: &Peer) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    for (container, role) in peer.spec.all_containers() {
        let mut found = of_container(world, peer, container, role);
        found.sort_by_key(|(address, _)| address.port.is_none());
        for (address, setting) in found {
            let container = Some(container.name.clone());
            let covers = |known: &Call| {
                (&known.container, &known.address.host) == (&container, &address.host)
                    && (address.port.is_none() || known.address.port == address.port)
            };
            if !calls.iter().any(covers) {
                calls.push(Call { address, container, setting: Some(setting), heard: None, is_asked: false });
            }
        }
    }
    calls
}

fn of_container(world: &World, peer: &Peer, container: &Container, role: Role) -> Vec<(Address, Setting)> {
    let path = container.path(role);
    let variables = variables(world, peer, container, &path);
    let pairs: Vec<_> = variables.iter().map(|(name, value, _)| (name.as_str(), value.as_str())).collect();
    let expand =
        |text: &str| settings::expand(text, |name| pairs.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1));
    let mut found: Vec<_> = settings::addresses_of(&pairs)
        .into_iter()
        .map(|(index, address)| (address, variables[index].2.clone()))
        .collect();
    let field = path.clone().key(if container.args.is_empty() { "command" } else { "args" });
    let mut texts =
        vec![(container.command_line(), Setting { place: "its command line".into(), field, config_map: None })];
    let mounted = |user: User| container.volume_mounts.iter().any(|mount| user == User::Volume(&mount.name));
    for source in references(&peer.spec).iter().filter(|source| source.kind == "ConfigMap" && mounted(source.user)) {
        let key = source.key(peer.namespace());
        for (name, text) in data(world, &key)
            .filter(|(name, text)| source.reads(name) && text.len() <= LARGEST_FILE && !is_for_elsewhere(name))
        {
            texts.push((text.into(), in_config_map(world, &key, name, &source.name_field)));
        }
    }
    for (text, setting) in texts {
        for address in settings::addresses_in(&expand(&text)) {
            // A host that came in by a variable is corrected there.
            let variable =
                variables.iter().find(|(name, value, _)| *value == address.host && text.contains(name.as_str()));
            found.push((address, variable.map_or(&setting, |(.., own)| own).clone()));
        }
    }
    found.retain(|(address, _)| !is_a_members_name(world, peer, address, &pairs));
    found
}

/// Clustered programs name their members after their pods, as in a list of the first masters, and do not dial these
/// names. The sign is a bare pod name with no port, in a container that also has the StatefulSet's Service.
fn is_a_members_name(world: &World, peer: &Peer, address: &Address, variables: &[(&str, &str)]) -> bool {
    let Some((stem, ordinal)) = address.host.rsplit_once('-') else { return false };
    if address.port.is_some() || ordinal.parse::<u32>().is_err() {
        return false;
    }
    let peers = world.peers(peer.namespace());
    let Some(set) = peers.iter().find(|set| set.key.is("apps", "StatefulSet") && set.key.name == stem) else {
        return false;
    };
    let service = set.object["spec"]["serviceName"].text();
    let names_the_service = |value: &str| value.split(['.', ',', ':', '/', ' ']).any(|label| label == service);
    set.key == peer.key || (!service.is_empty() && variables.iter().any(|(_, value)| names_the_service(value)))
}

/// A file such as `application-dev.yml` is shipped beside the one that is used.
fn is_for_elsewhere(file: &str) -> bool {
    file.split(['.', '-', '_']).any(|word| ["dev", "development", "test", "local", "example", "sample"].contains(&word))
}

/// Each variable whose value can be known, as the kubelet would give it.
pub(super) fn variables(
    world: &World,
    peer: &Peer,
    container: &Container,
    path: &FieldPath,
) -> Vec<(String, String, Setting)> {
    let config_map = |name: &str| kind::core("ConfigMap").named(peer.namespace(), name);
    let mut all: Vec<(String, String, Setting)> = Vec::new();
    for (index, source) in container.env_from.iter().enumerate() {
        let Some(key) = source.config_map.as_ref().map(|from| config_map(&from.name)) else { continue };
        let field = path.clone().key("envFrom").index(index);
        for (name, value) in data(world, &key) {
            all.push((format!("{}{name}", source.prefix), value.into(), in_config_map(world, &key, name, &field)));
        }
    }
    for variable in &container.env {
        let field = path.clone().key("env").named(&variable.name);
        let known = match variable.value_from.as_deref() {
            None => {
                let earlier = |name: &str| all.iter().rfind(|known| known.0 == name).map(|known| known.1.as_str());
                let hidden = all
                    .iter()
                    .rfind(|known| known.0 == variable.name)
                    .map(|known| format!(", which hides {}", known.2.place));
                let setting = Setting {
                    place: format!("{} {}{}", world.view.terms().variable, variable.name, hidden.unwrap_or_default()),
                    field: field.key("value"),
                    config_map: None,
                };
                Some((settings::expand(&variable.value, earlier), setting))
            }
            Some(from) => from.config_map.as_ref().and_then(|from| {
                let key = config_map(&from.name);
                let (name, value) = data(world, &key).find(|(name, _)| Some(*name) == from.key.as_deref())?;
                Some((value.into(), in_config_map(world, &key, name, &field)))
            }),
        };
        all.retain(|(name, ..)| *name != variable.name);
        all.extend(known.map(|(value, setting)| (variable.name.clone(), value, setting)));
    }
    all
}

pub(super) fn data<'a>(world: &World<'a>, key: &ObjectKey) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let data = world.view.object(key).found().and_then(|object| object["data"].as_object());
    data.into_iter().flatten().map(|(name, value)| (name.as_str(), value.text()))
}

fn in_config_map(world: &World, key: &ObjectKey, name: &str, field: &FieldPath) -> Setting {
    Setting {
        place: world.view.orchestrator().key_of("ConfigMap", &key.name, name),
        field: field.clone(),
        config_map: Some(key.clone()),
    }
}

/// Whether a complaint in the container's log is about now.
pub(crate) fn is_current(container: &ContainerCase, line: &str) -> bool {
    let since = container.case.view.now.saturating_sub(RECENT).unwrap_or_default();
    match container.bad_exit() {
        Some(_) => true,
        None if container.status.ready => container.log().still_says(line, since) && !is_tolerated(line),
        None => container.log().still_says(line, Default::default()),
    }
}

/// The latest thing that the container's log says on `topic`, if that is about now.
pub(crate) fn complaint<'a>(container: &ContainerCase<'a>, topic: Topic) -> Option<Remark<'a>> {
    container.log().remarks().into_iter().find(|remark| remark.topic == topic && is_current(container, remark.line))
}

/// Marks the calls that the log of `container` says have failed, and adds those that only it names.
/// Returns a complaint that names nobody, if there is one.
pub(crate) fn listen(world: &World, peer: &Peer, container: &ContainerCase, calls: &mut Vec<Call>) -> Option<Heard> {
    let own = Some(container.spec.name.clone());
    let mut unnamed = None;
    let mut failures = container.log().failed_calls();
    failures.sort_by_key(|failed| failed.failure.max(CallFailure::TlsOnly));
    for failed in failures.iter().filter(|failed| is_current(container, failed.line)) {
        let heard = Heard { line: failed.line.into(), failure: failed.failure };
        let named = named_in(world, peer, failed);
        let is_meant = |call: &Call| match named.as_slice() {
            [] => mentions(failed.line, &call.address.host),
            named => named.iter().any(|address| is_same(world, peer, address, &call.address)),
        };
        let mut is_known = false;
        for call in calls.iter_mut().filter(|call| call.container == own && is_meant(call)) {
            call.heard.get_or_insert_with(|| heard.clone());
            is_known = true;
        }
        match named.into_iter().next().or_else(|| service_mentioned(world, peer, failed.line)) {
            _ if is_known || failed.failure == CallFailure::Named || failed.is_in_access_log => {}
            Some(address) => {
                calls.push(Call { address, container: own.clone(), setting: None, heard: Some(heard), is_asked: false })
            }
            None => unnamed = unnamed.or(Some(heard)),
        }
    }
    unnamed
}

/// Without the caller's own Services, which a proxy names in every line.
fn named_in(world: &World, peer: &Peer, failed: &FailedCall) -> Vec<Address> {
    let is_own = |address: &Address| {
        let service = name::service_at(world, peer.namespace(), address);
        service.is_some_and(|service| world.behind(service).iter().any(|behind| behind.key == peer.key))
    };
    let mut named = failed.addresses.clone();
    named.sort_by_key(|address| (is_own(address), address.ip().is_some()));
    named
}

fn is_same(world: &World, peer: &Peer, one: &Address, other: &Address) -> bool {
    let ports_agree = one.port.zip(other.port).is_none_or(|(one, other)| one == other);
    let stands_for_it = || match name::resolve(world, peer.namespace(), one) {
        Name::Service { service, .. } => {
            name::service_at(world, peer.namespace(), other).is_some_and(|own| own.uid() == service.uid())
        }
        // Nothing says whose address it is, so a telling port has to.
        Name::Outside => one.port == other.port && !matches!(one.port, None | Some(80 | 443)),
        _ => false,
    };
    let is_its_alias = |alias: &serde_json::Value| {
        alias["ip"] == one.host && alias["hostnames"].items().iter().any(|host| *host == other.host)
    };
    ports_agree
        && (one.host == other.host
            || peer.spec.host_aliases.iter().any(is_its_alias)
            || (one.ip().is_some() && stands_for_it()))
}

fn service_mentioned(world: &World, peer: &Peer, line: &str) -> Option<Address> {
    let services = world.view.held(kind::core("Service"), peer.namespace()).into_iter();
    let mut mentioned = services.filter(|(key, _)| mentions(line, &key.name));
    let (key, _) = mentioned.find(|(_, service)| world.behind(service).iter().all(|behind| behind.key != peer.key))?;
    Some(Address::new(&key.name, None))
}

/// Whether `name` stands in `line` as a word, and not as a part of a path or of a longer name.
pub(crate) fn mentions(line: &str, name: &str) -> bool {
    let mut words = line.split(|letter: char| !letter.is_alphanumeric() && !"-_./".contains(letter));
    words.any(|word| word.trim_end_matches('.').eq_ignore_ascii_case(name))
}
