//! The settings that an error speaks of: by a variable's name or value, by a flag, or by the name of a mounted file.

use ashore_health::{User, references, rules::ContainerCase};
use ashore_report::{Finding, text};

use super::{
    calls::{self, mentions},
    peers::{Peer, World},
};

/// A shorter value stands in a line by chance.
const SHORTEST_VALUE: usize = 3;
const MOST_NAMED: usize = 3;

/// Evidence for a root cause that only a log explains.
pub(super) fn settings(world: &World, root: &Finding) -> Vec<String> {
    let Some(peer) = root.object.as_ref().and_then(|key| world.peer(key)) else { return Vec::new() };
    if !super::graph::SYMPTOMS.contains(&root.code) {
        return Vec::new();
    }
    let places = peer.each_container(world.view, |container| {
        let error =
            (root.container.as_ref() == Some(&container.spec.name)).then(|| container.log().headline()).flatten()?;
        Some(
            [
                variables(world, &peer, &container, error),
                flags(&container, error),
                files(world, &peer, &container, error),
            ]
            .concat(),
        )
    });
    let places: Vec<_> = places.into_iter().flatten().flatten().collect();
    Vec::from_iter(
        (!places.is_empty()).then(|| format!("the error speaks of {}", text::list_at_most(MOST_NAMED, places))),
    )
}

fn variables(world: &World, peer: &Peer, container: &ContainerCase, error: &str) -> Vec<String> {
    let is_quoted = |value: &str| {
        let in_quotes = ['"', '\'', '`'].iter().any(|mark| error.contains(&format!("{mark}{value}{mark}")));
        let is_common = matches!(value.to_lowercase().as_str(), "true" | "false" | "error" | "info" | "debug" | "warn");
        !value.is_empty() && (in_quotes || (value.len() >= SHORTEST_VALUE && !is_common && mentions(error, value)))
    };
    let known = calls::variables(world, peer, container.spec, &container.spec.path(container.role)).into_iter();
    let is_named = |name: &str| error.contains(name) && mentions(error, name);
    let plain = known.filter(|(name, value, _)| is_named(name) || is_quoted(value)).map(|(.., setting)| setting.place);
    let secret = container.spec.env.iter().filter(|variable| is_named(&variable.name)).filter_map(|variable| {
        let from = variable.value_from.as_ref()?.secret.as_ref()?;
        Some(format!("key {} of Secret {}", from.key.as_ref()?, from.name))
    });
    plain.chain(secret).collect()
}

fn flags(container: &ContainerCase, error: &str) -> Vec<String> {
    let words = container.spec.command.iter().chain(&container.spec.args).filter(|word| word.starts_with('-'));
    let is_named = |flag: &&str| {
        let name = flag.trim_start_matches('-');
        name.len() >= SHORTEST_VALUE && ["-", "--"].iter().any(|dashes| mentions(error, &format!("{dashes}{name}")))
    };
    let flags = words.filter_map(|word| word.split(['=', ' ']).next());
    flags.filter(is_named).map(|flag| format!("its argument {flag}")).collect()
}

fn files(world: &World, peer: &Peer, container: &ContainerCase, error: &str) -> Vec<String> {
    let words = error.replace('/', " ");
    let mut places = Vec::new();
    for source in references(&peer.spec) {
        if container.spec.volume_mounts.iter().any(|mount| source.user == User::Volume(&mount.name)) {
            let keys = calls::data(world, &source.key(peer.namespace())).map(|(key, _)| key);
            let named =
                keys.filter(|key| (key.contains('.') || error.contains(&format!("/{key}"))) && mentions(&words, key));
            places.extend(named.map(|key| format!("key {key} of {} {}", source.kind, source.name)));
        }
    }
    places
}
