//! A host that the cluster's DNS does not know.

use ashore_health::model::{Json, kind};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use serde_json::Value;

use super::{BreakKind, Reach};
use crate::{
    calls::Call,
    peers::{Peer, World},
};

pub(super) fn service<'a>(
    world: &World<'a>,
    caller: &Peer,
    call: &Call,
    key: &ObjectKey,
    is_suspect: bool,
) -> Reach<'a> {
    let (name, namespace) = (key.name.as_str(), key.namespace.as_str());
    let peers = world.peers(namespace);
    if let Some(set) = peers.iter().find(|peer| peer.object["spec"]["serviceName"] == name) {
        let cause =
            format!("{} has the serviceName {name}, and there is no such Service, so its pods have no names", set.key);
        let fix = format!("create Service {name} with clusterIP: None and the selector of {}", set.key);
        let finding = Finding::new(Code::MissingService, cause, fix).on(&set.key);
        return Reach::mistake(finding.at(FieldPath::parse("spec.serviceName")));
    }
    let services = world.view.held(kind::core("Service"), namespace);
    let is_callers_own = |service: &Value| world.behind(service).iter().any(|peer| peer.key == caller.key);
    let others: Vec<_> = services.iter().filter(|(_, service)| !is_callers_own(service)).collect();
    let names = || others.iter().map(|(key, _)| key.name.as_str());
    let slip = text::nearest(name, names()).filter(|near| is_a_slip(name, near));
    let shares_a_word =
        names().find(|other| other.split('-').any(|word| word == name) || name.split('-').any(|word| word == *other));
    let has_the_port = |service: &Value| {
        let is_telling = |port: &u16| ![80, 443, 8080].contains(port);
        call.address
            .port
            .filter(is_telling)
            .is_some_and(|port| service["spec"]["ports"].items().iter().any(|own| own["port"] == port))
    };
    let same_port = others.iter().find(|(_, service)| has_the_port(service)).map(|(key, _)| key.name.as_str());
    let mut homes: Vec<_> =
        if is_suspect { world.view.namespaces_with(kind::core("Service"), name).iter().collect() } else { Vec::new() };
    let at_home = world.view.object(&kind::core("Service").named(caller.namespace(), name)).found();
    homes.extend(at_home.map(|_| &caller.key.namespace).filter(|own| !homes.contains(own)));
    homes.sort_by_key(|home| strsim::levenshtein(home, namespace));
    let unserved = peers.iter().find(|peer| peer.key.name == name && !peer.is_batch() && peer.key != caller.key);

    let instead = |near: &str| call.address.host.replacen(name, near, 1);
    let (fix, is_a_mistake) =
        match (slip, unserved, text::nearest(name, names()).or(shares_a_word).or(same_port), homes.first()) {
            _ if names().any(|other| other == name) => (format!("write {name}.{namespace}.svc.cluster.local"), true),
            _ if at_home.is_some() => {
                (format!("the caller's own namespace has a Service of that name; did you mean \"{name}\"?"), true)
            }
            (Some(near), ..) => (format!("correct the host; did you mean \"{}\"?", instead(near)), true),
            (_, Some(peer), None, _) => (format!("create Service {name} for {}, which has none", peer.key), true),
            (_, _, Some(near), _) => {
                (format!("create it, or correct the host; did you mean \"{}\"?", instead(near)), is_suspect)
            }
            (_, _, _, Some(home)) => (
                format!("a short name is looked up only in the pod's own namespace; did you mean \"{name}.{home}\"?"),
                true,
            ),
            _ if others.is_empty() => ("create it, or correct the host".into(), false),
            _ => (format!("create it, or correct the host; the Services there are {}", text::list(names())), false),
        };
    let cause = match names().any(|other| other == name) {
        true => format!("{} calls {}, which is not a name that Service {name} has", caller.key, call.address),
        false => {
            format!("{} calls {}, and there is no Service {name} in namespace {namespace}", caller.key, call.address)
        }
    };
    let elsewhere =
        (!homes.is_empty()).then(|| format!("a Service {name} is in namespace {}", text::list_at_most(3, &homes)));
    let finding = caller.finding(Code::UnknownHost, &call.field(), cause, fix).quoting(elsewhere);

    let break_kind = if is_a_mistake { BreakKind::Mistake } else { BreakKind::Absent };
    Reach::Broken(break_kind, Box::new(Finding { container: call.container.clone(), ..finding }))
}

pub(super) fn alias<'a>(world: &World<'a>, alias: &Value, missing: &ObjectKey) -> Reach<'a> {
    let Some(key) = ObjectKey::of(alias) else { return Reach::Unknown };
    let cause =
        format!("{key} is an ExternalName for {missing} in namespace {}, which does not exist", missing.namespace);
    let names = world.view.names(kind::core("Service"), &missing.namespace);
    let guess = text::did_you_mean(&missing.name, names.into_iter().filter(|name| *name != key.name));
    let finding =
        Finding::new(Code::UnknownHost, cause, format!("correct its externalName, or create that Service{guess}"));
    Reach::mistake(
        finding.on(&key).at(FieldPath::parse("spec.externalName")).quoting([alias["spec"]["externalName"].text()]),
    )
}

/// An address beside those of the Services, on the port of one of them, is most likely one that this Service once had.
pub(super) fn address(world: &World, caller: &Peer, call: &Call) -> Option<Finding> {
    let (network, port) = (ipnet::IpNet::new(call.address.ip()?, 16).ok()?, call.address.port?);
    let is_meant = |service: &Value| {
        service["spec"]["clusterIP"].text().parse().is_ok_and(|ip: std::net::IpAddr| network.contains(&ip))
            && service["spec"]["ports"].items().iter().any(|own| own["port"] == port)
    };
    let services = world.view.held(kind::core("Service"), caller.namespace());
    let (key, _) = services.into_iter().find(|(_, service)| call.setting.is_some() && is_meant(service))?;
    let cause = format!("{} calls {}, and no Service of its namespace has that address", caller.key, call.address);
    let fix = format!("call it by name, as {}: a Service gets a new address when it is made again", key.name);
    Some(
        Finding { container: call.container.clone(), ..caller.finding(Code::UnknownHost, &call.field(), cause, fix) }
            .likely(),
    )
}

/// A letter or two apart, and not merely the next of a series.
pub(super) fn is_a_slip(name: &str, near: &str) -> bool {
    let letters = |text: &str| text.replace(|letter: char| letter.is_ascii_digit(), "");
    strsim::damerau_levenshtein(name, near) <= (name.len() / 4).clamp(1, 2) && letters(name) != letters(near)
}

/// A pod has a name under a Service only if that is headless, and is the one that its StatefulSet names.
pub(super) fn pod<'a>(world: &World<'a>, caller: &Peer, call: &Call, service: &Value, pod: &str) -> Option<Reach<'a>> {
    let (stem, ordinal) =
        pod.rsplit_once('-').and_then(|(stem, ordinal)| Some((stem, ordinal.parse::<u64>().ok()?)))?;
    let set =
        world.behind(service).into_iter().find(|peer| peer.key.is("apps", "StatefulSet") && peer.key.name == stem)?;
    let (spec, name) = (&set.object["spec"], service.name());
    let (first, replicas) = (spec["ordinals"]["start"].count(), spec["replicas"].as_u64().unwrap_or(1));
    let (why, fix) = if spec["serviceName"] != name {
        let own = spec["serviceName"].text();
        (
            format!("{} has the serviceName \"{own}\"", set.key),
            format!("call {pod}.{own}, or set serviceName to {name}"),
        )
    } else if service["spec"]["clusterIP"] != "None" {
        (
            format!("Service {name} is not headless"),
            format!("call {name}, or recreate that Service with clusterIP: None"),
        )
    } else if replicas > 0 && !(first..first.saturating_add(replicas)).contains(&ordinal) {
        (
            format!("{} has only {}", set.key, text::count(replicas, "replica")),
            "scale it up, or correct the host".into(),
        )
    } else {
        return None;
    };
    let cause = format!("{} calls {}, which does not resolve: {why}", caller.key, call.address);
    let finding =
        Finding { container: call.container.clone(), ..caller.finding(Code::UnknownHost, &call.field(), cause, fix) };
    Some(Reach::Broken(if call.heard.is_some() { BreakKind::Mistake } else { BreakKind::Parked }, Box::new(finding)))
}
