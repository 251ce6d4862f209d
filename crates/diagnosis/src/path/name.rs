//! What a host means to the cluster's DNS.

use std::rc::Rc;

use ashore_health::{
    Lookup,
    model::{Json, kind},
};
use ashore_report::ObjectKey;
use ashore_syntax::Address;
use serde_json::Value;

use crate::peers::{Peer, World};

const DOMAIN: &str = "cluster.local";
/// Endings of public names that nobody gives to a namespace. The others cost a look-up.
const PUBLIC: [&str; 14] =
    ["com", "net", "org", "io", "gov", "edu", "co", "uk", "de", "eu", "cn", "internal", "local", "invalid"];

pub(crate) enum Name<'a> {
    /// A Service, or by its host name one pod of it.
    Service {
        service: &'a Value,
        pod: Option<String>,
    },
    /// The name of a Service that does not exist.
    Missing(ObjectKey),
    /// An ExternalName for one that does not.
    Dangling {
        alias: &'a Value,
        missing: ObjectKey,
    },
    /// The address of a pod.
    Pod(Rc<Peer<'a>>),
    Local,
    Outside,
    Unknown,
}

pub(crate) fn service_at<'a>(world: &World<'a>, namespace: &str, address: &Address) -> Option<&'a Value> {
    if let Name::Service { service, .. } = resolve(world, namespace, address) { Some(service) } else { None }
}

/// What `address` is to a pod in `namespace`. An ExternalName is followed once.
pub(crate) fn resolve<'a>(world: &World<'a>, namespace: &str, address: &Address) -> Name<'a> {
    let alias = |name: &Name<'a>| match name {
        Name::Service { service, .. } => service["spec"]["externalName"].as_str(),
        _ => None,
    };
    let first = resolve_once(world, namespace, address);
    let Some(host) = alias(&first) else { return first };
    // An alias is not searched for, so only a whole name stays in the cluster.
    let whole = Some(Address::new(host, address.port)).filter(|target| target.host.ends_with(DOMAIN));
    let second = whole.map(|target| resolve_once(world, namespace, &target));
    match (first, second.filter(|second| alias(second).is_none())) {
        (Name::Service { service, .. }, Some(Name::Missing(missing))) => Name::Dangling { alias: service, missing },
        (_, second) => second.unwrap_or(Name::Outside),
    }
}

fn resolve_once<'a>(world: &World<'a>, namespace: &str, address: &Address) -> Name<'a> {
    let host = address.host.as_str();
    if address.is_loopback() || host == "0.0.0.0" {
        return Name::Local;
    }
    if address.ip().is_some() {
        let mut services = world.view.held(kind::core("Service"), namespace).into_iter();
        let service = services.find(|(_, service)| service["spec"]["clusterIP"] == host);
        let peers = world.peers(namespace);
        let has_it = |peer: &&Rc<Peer>| !peer.spec.host_network && peer.active().any(|pod| *pod.status.pod_ip == *host);
        let pod = || peers.iter().find(has_it).cloned().map_or(Name::Outside, Name::Pod);
        return service.map_or_else(pod, |(_, service)| Name::Service { service, pod: None });
    }
    let find = |pod: Option<&str>, name: &str, home: &str| {
        if home == namespace && world.view.awaits(&ashore_health::Scope::all(kind::core("Service"), home)) {
            return Name::Unknown;
        }
        let key = kind::core("Service").named(home, name);
        match world.view.object(&key) {
            Lookup::Found(service) => Name::Service { service, pod: pod.map(str::to_owned) },
            Lookup::Absent => Name::Missing(key),
            Lookup::Unknown => Name::Unknown,
        }
    };
    let labels: Vec<_> = host.split('.').collect();
    if let Some(position) = labels.iter().position(|label| *label == "svc") {
        let domain = labels[position + 1..].join(".");
        let found = match labels[..position] {
            [name, home] => find(None, name, home),
            [pod, name, home] => find(Some(pod), name, home),
            [name] if domain == DOMAIN => Name::Missing(kind::core("Service").named(namespace, name)),
            _ => Name::Outside,
        };
        // Another domain may be this cluster's own, or another cluster's.
        let is_foreign = !domain.is_empty() && domain != DOMAIN && matches!(found, Name::Missing(_));
        return if is_foreign { Name::Outside } else { found };
    }
    let in_a_namespace = |pod, name, home: &str| match world.view.object(&kind::core("Namespace").named("", home)) {
        _ if home == namespace => find(pod, name, home),
        Lookup::Found(_) => find(pod, name, home),
        Lookup::Absent => Name::Outside,
        Lookup::Unknown => {
            Some(find(pod, name, home)).filter(|found| matches!(found, Name::Service { .. })).unwrap_or(Name::Unknown)
        }
    };
    match labels[..] {
        ["kubernetes", "default"] => Name::Outside,
        [name] => find(None, name, namespace),
        [name, home, "cluster", "local"] => Name::Missing(kind::core("Service").named(home, name)),
        [.., ending] if PUBLIC.contains(&ending) => Name::Outside,
        [first, second] => match find(Some(first), second, namespace) {
            Name::Service { service, pod } if service["spec"]["clusterIP"] == "None" => Name::Service { service, pod },
            own => match (in_a_namespace(None, first, second), own) {
                (Name::Outside, own @ Name::Service { .. }) => own,
                (Name::Outside, own @ Name::Missing(_)) if is_of_a_set(world, namespace, first, second) => own,
                (other, _) => other,
            },
        },
        [pod, name, home] if home == namespace || pod.ends_with(|letter: char| letter.is_ascii_digit()) => {
            in_a_namespace(Some(pod), name, home)
        }
        _ => Name::Outside,
    }
}

/// Whether either half of `pod.service` belongs to a StatefulSet.
fn is_of_a_set(world: &World, namespace: &str, pod: &str, service: &str) -> bool {
    let stem = pod.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map(|(stem, _)| stem);
    let sets = world.peers(namespace);
    let mut sets = sets.iter().filter(|peer| peer.key.is("apps", "StatefulSet"));
    sets.any(|set| set.object["spec"]["serviceName"].text() == service || Some(set.key.name.as_str()) == stem)
}
