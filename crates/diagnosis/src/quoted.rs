//! The settings that an error speaks of: by a variable's name or value, by a flag, or by a mounted file's name or words.

use ashore_health::{User, model::Container, references, rules::ContainerCase};
use ashore_report::text;
use ashore_syntax::log::rejects_configuration;

use super::{
    calls::{self, mentions},
    peers::{Peer, World},
};

/// A shorter value stands in a line by chance.
const SHORTEST_VALUE: usize = 3;
const MOST_NAMED: usize = 3;

/// Where the settings are that `error`, a line of the container's log, speaks of.
pub(super) fn settings(world: &World, peer: &Peer, container: &ContainerCase, error: &str) -> Option<String> {
    let files = files(world, peer, container.spec, error);
    // A flag that the error names beside a file only says where that file is.
    let flags = if files.is_empty() { flags(container, error) } else { Vec::new() };
    let places = [variables(world, peer, container, error), flags, files].concat();
    (!places.is_empty()).then(|| text::list_at_most(MOST_NAMED, places))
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

pub(super) fn files(world: &World, peer: &Peer, container: &Container, error: &str) -> Vec<String> {
    let words = error.replace('/', " ");
    // A word of a file is in many an error by chance, unless that error is about configuration.
    let names = if rejects_configuration(error) { quoted_names(error) } else { Vec::new() };
    let is_named = |key: &str, text: &str| {
        ((key.contains('.') || error.contains(&format!("/{key}"))) && mentions(&words, key))
            || names.iter().any(|name| mentions(text, name))
    };
    let mut places = Vec::new();
    for source in references(&peer.spec) {
        let mounts_it = container.volume_mounts.iter().any(|mount| source.user == User::Volume(&mount.name));
        if mounts_it {
            let named = calls::data(world, &source.key(peer.namespace())).filter(|(key, text)| is_named(key, text));
            places.extend(named.map(|(key, _)| world.view.orchestrator().key_of(source.kind, source.name, key)));
        }
    }
    places
}

/// The single words that stand in quotes, without a qualifier such as `@file`.
fn quoted_names(error: &str) -> Vec<&str> {
    let parts = error.split(['"', '\'', '`']).skip(1).filter_map(|part| part.trim_end_matches('\\').split('@').next());
    parts.filter(|part| part.len() >= SHORTEST_VALUE && !part.contains([' ', '='])).collect()
}
