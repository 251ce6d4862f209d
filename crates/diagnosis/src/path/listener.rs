//! Whether Ready pods listen where their Service sends.

use std::rc::Rc;

use ashore_health::{
    kinds::service,
    model::{Container, Json, Role, kind},
    rules::quote,
};
use ashore_report::{Code, FieldPath, Finding, ObjectKey, text};
use ashore_syntax::{Address, settings};
use serde_json::Value;

use super::{CallSymptom, target_of};
use crate::peers::{Peer, World};

pub(super) fn check<'a>(
    world: &World<'a>,
    key: &ObjectKey,
    service: &Value,
    port: &Value,
    behind: &[Rc<Peer<'a>>],
    symptom: CallSymptom,
) -> Option<Finding> {
    let position = service["spec"]["ports"].items().iter().position(|own| own == port)?;
    let field = FieldPath::parse("spec.ports").index(position);
    let specs: Vec<_> = behind.iter().map(|peer| &peer.spec).collect();
    let mut wrong = service::wrong_ports(key, service, &specs, true).into_iter().map(|finding| finding.on(key));
    let undeclared = wrong.find(|finding| finding.field.0.starts_with(&field.0));
    let Some((peer, number)) = behind.iter().find_map(|peer| Some((peer, peer.spec.port_number(target_of(port))?)))
    else {
        return undeclared;
    };
    let servers = || behind.iter().flat_map(|peer| peer.spec.servers());
    let is_udp = port["protocol"] == "UDP";
    if symptom > CallSymptom::None
        && is_udp
        && servers().flat_map(|server| &server.ports).all(|own| &*own.protocol != "UDP")
    {
        let cause = format!("{key} offers port {} over UDP, and its pods declare only TCP", port["port"]);
        return Some(
            Finding::new(Code::WrongPort, cause, "set protocol: TCP").on(key).at(field.key("protocol")).likely(),
        );
    }
    // The kubelet dials a Ready pod at its own address.
    if servers().any(|server| server.probed_ports().any(|probed| probed == number)) {
        return None;
    }
    if symptom == CallSymptom::None
        && undeclared.is_none()
        && !peer.spec.servers().any(|server| binds_loopback(server, number))
    {
        return None;
    }
    let said = announced(world, peer);
    let on_the_port: Vec<_> = said.iter().filter(|(address, _)| address.port.map(u64::from) == Some(number)).collect();
    if on_the_port.iter().any(|(address, _)| !address.is_loopback()) {
        return None;
    }
    let by_setting = peer.spec.servers().find(|server| binds_loopback(server, number));
    // A proxy in the pod may be what listens for the others.
    let has_a_proxy = peer.spec.servers().count() > 1 && symptom < CallSymptom::Refused;
    if !has_a_proxy && (by_setting.is_some() || (symptom == CallSymptom::Refused && !on_the_port.is_empty())) {
        let cause = format!("{} listens on port {number} of localhost only, where {key} cannot reach it", peer.key);
        let container = by_setting.or(peer.spec.servers().next())?;
        let finding = peer.finding(
            Code::NotListening,
            &container.path(Role::Regular),
            cause,
            "make it listen on 0.0.0.0, and not on 127.0.0.1",
        );
        return Some(finding.quoting(on_the_port.iter().map(|(_, line)| line)));
    }
    let lines = said.iter().map(|(_, line)| line).take(3);
    match undeclared {
        _ if !on_the_port.is_empty() => None,
        Some(finding) if symptom == CallSymptom::Refused => {
            Some(if said.is_empty() { finding.likely() } else { finding.quoting(lines) })
        }
        Some(finding) => is_plainly_wrong(world, key, behind, number).then(|| finding.quoting(lines).likely()),
        None if symptom == CallSymptom::Refused && !said.is_empty() => {
            let ports = text::list(said.iter().filter_map(|(address, _)| address.port));
            let cause = format!("{key} sends to port {number}, and {} says that it listens on {ports}", peer.key);
            let finding = Finding::new(
                Code::NotListening,
                cause,
                "set targetPort to that port, or make the program listen on this one",
            );
            Some(finding.on(key).at(field.key("targetPort")).quoting(lines))
        }
        None => None,
    }
}

/// Where its log says that it listens, each with the line that says so.
pub(super) fn announced<'a>(world: &World<'a>, peer: &Peer<'a>) -> Vec<(Address, String)> {
    let said = peer.each_container(world.view, |container| {
        let listeners = container.log().listeners().into_iter();
        listeners.map(|found| (Address::new(found.part("host"), found.port()), quote(found.line))).collect::<Vec<_>>()
    });
    said.concat()
}

pub(super) fn binds_loopback(container: &Container, port: u64) -> bool {
    let line = settings::without_what_is_not_run(&container.command_line());
    let is_a_flag = |flag: &str| {
        ["host", "bind", "listen", "address"].iter().any(|word| flag.trim_start_matches('-').starts_with(word))
    };
    let words: Vec<_> = line.split([' ', '=', '"', '\'', ';', '\n']).filter(|word| !word.is_empty()).collect();
    let flags = words.windows(2).map(|pair| (pair[0].to_owned(), pair[1]));
    let variables = container.env.iter().map(|variable| (variable.name.to_lowercase(), &*variable.value));
    flags.chain(variables).any(|(name, value)| {
        let is_about_serving = is_a_flag(&name)
            || name.contains("bind")
            || name.contains("listen")
            || matches!(name.as_str(), "-p" | "-b");
        let is_the_port =
            |address: Address| address.port.map_or(container.declares(port), |own| u64::from(own) == port);
        is_about_serving && value.parse().is_ok_and(|address: Address| address.is_loopback() && is_the_port(address))
    })
}

/// A port need not be declared. But where the pods declare one for their work, to which no Service sends, that was meant.
fn is_plainly_wrong(world: &World, key: &ObjectKey, behind: &[Rc<Peer>], number: u64) -> bool {
    let servers = || behind.iter().flat_map(|peer| peer.spec.servers());
    let is_set = |server: &Container| {
        let mut values = server.env.iter().map(|variable| variable.value.to_string()).chain([server.command_line()]);
        values.any(|value| value.split(|letter: char| !letter.is_ascii_digit()).any(|word| word == number.to_string()))
    };
    let services = world.view.held(kind::core("Service"), &key.namespace);
    let sharing =
        services.iter().filter(|(_, service)| world.behind(service).iter().any(|peer| peer.key == behind[0].key));
    let targets: Vec<_> = sharing.flat_map(|(_, service)| service["spec"]["ports"].items()).map(target_of).collect();
    let is_aside =
        |name: &str| ["metric", "health", "admin", "debug", "prom", "manage"].iter().any(|word| name.contains(word));
    let mut unserved = servers().flat_map(|server| &server.ports).filter(|port| !is_aside(&port.name));
    !servers().any(is_set)
        && unserved.any(|port| !targets.iter().any(|target| **target == port.container_port || **target == port.name))
}
