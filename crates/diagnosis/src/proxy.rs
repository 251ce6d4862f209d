//! A call within the cluster that a proxy variable sends out of it.

use ashore_health::rules::{ContainerCase, quote};
use ashore_report::{Certainty, Code, Finding, Severity};
use ashore_syntax::{Address, says, settings};

use super::{
    Case,
    calls::{self, Call, mentions},
    graph::Link,
    path,
    peers::{Peer, World},
};

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>, calls: &[Call]) {
    let found = peer.each_container(case.world.view, |container| {
        let own = calls.iter().filter(|call| call.container.as_ref() == Some(&container.spec.name));
        let variables = calls::variables(&case.world, peer, container.spec, &container.spec.path(container.role));
        own.filter_map(|call| Some((call, diverted(&case.world, peer, &container, &variables, call)?)))
            .min_by_key(|(_, finding)| finding.severity)
    });
    for (call, finding) in found.into_iter().flatten() {
        let link = Link::new(&peer.key, format!("calls {}", call.address), case.report(finding, &[&peer.key]));
        let certainty = if call.heard.is_some() { Certainty::Certain } else { Certainty::Likely };
        case.graph.link(Link { container: call.container.clone(), certainty, ..link });
    }
}

/// Not every program heeds these variables, so it takes a failed call too.
fn diverted<'a>(
    world: &World<'a>,
    peer: &Peer<'a>,
    container: &ContainerCase,
    variables: &[(String, String, calls::Setting)],
    call: &Call,
) -> Option<Finding> {
    let named =
        |wanted: &str| variables.iter().find(|(name, value, _)| name.eq_ignore_ascii_case(wanted) && !value.is_empty());
    let (host, heard) = (&call.address.host, call.heard.as_ref().map(|heard| heard.line.as_str()));
    let (name, value, setting) = ["http", "https"].into_iter().find_map(|scheme| {
        let proxy = named(&format!("{scheme}_proxy")).or(named("all_proxy"))?;
        let url = format!("{scheme}://{host}");
        let is_a_url =
            variables.iter().map(|(_, value, _)| value.as_str()).chain(heard).any(|text| says(text, &[&url]));
        (is_a_url || heard.is_some_and(|line| says(line, &["proxy"]))).then_some(proxy)
    })?;
    let proxy = value.parse::<Address>().ok().filter(|proxy| proxy.host != *host)?;
    let lists = || variables.iter().filter(|(name, ..)| name.eq_ignore_ascii_case("no_proxy"));
    let declared = container.spec.env.iter().filter(|variable| variable.name.eq_ignore_ascii_case("no_proxy"));
    let is_exempt = lists().any(|(_, list, _)| settings::exempts(list, &call.address));
    if is_exempt || declared.count() > lists().count() || path::callees(world, peer, call).is_empty() {
        return None;
    }
    let blames_it =
        |line: &&str| (says(line, &["proxy"]) || mentions(line, &proxy.host)) && calls::is_current(container, line);
    let failed = container.log().failed_calls();
    let line = heard.or(failed.iter().map(|failed| failed.line).find(blames_it))?;
    let cause = format!(
        "{} calls {} through a proxy: {name} is set, and NO_PROXY does not cover {host}",
        peer.key, call.address
    );
    let domains = if world.view.is_of_compose() { "" } else { ", .svc and .cluster.local" };
    let fix = format!("add {host}{domains} to NO_PROXY");
    let finding = peer.finding(Code::ThroughProxy, &setting.field, cause, fix);
    let finding = Finding { container: call.container.clone(), ..finding }
        .quoting([format!("{name} comes from {}", setting.place), quote(line)]);
    Some(if heard.is_some() && blames_it(&line) { finding.with_severity(Severity::Error) } else { finding.likely() })
}
