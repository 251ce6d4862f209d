//! Whether a pod can look a name up at all.

use ashore_health::model::{Json, kind};
use ashore_report::{Code, FieldPath, Finding, text};
use ashore_syntax::log::CallFailure;

use super::{CallSymptom, Reach, backends, firewall, name::Name};
use crate::{
    calls::Call,
    peers::{Peer, World},
};

const SYSTEM: &str = "kube-system";

pub(super) fn check<'a>(world: &World<'a>, caller: &Peer<'a>, call: &Call, name: &Name<'a>) -> Option<Reach<'a>> {
    let is_named = call.address.ip().is_none() && !matches!(name, Name::Local | Name::Unknown);
    let failed = matches!(call.failure(), Some(CallFailure::Lookup | CallFailure::Resolver));
    let service = if let Name::Service { service, .. } = name { Some(*service) } else { None };
    let (spec, host) = (&caller.spec, &call.address.host);
    let alias = spec.host_aliases.iter().find(|alias| alias["hostnames"].items().iter().any(|known| known == host));
    let own = |field: &str, why: String, fix: &str| {
        let cause = format!("{} cannot find {host}: {why}", caller.key);
        Some(Reach::mistake(caller.finding(Code::NameResolution, &FieldPath::parse(field), cause, fix)))
    };
    if let Some(alias) = alias {
        let is_stale = service.is_some_and(|service| service["spec"]["clusterIP"] != alias["ip"]);
        if !is_stale || !(call.heard.is_some() || call.is_asked) {
            return Some(Reach::Unknown);
        }
        return own(
            "hostAliases",
            format!("hostAliases pins it to {}, which is not its Service", alias["ip"].text()),
            "remove that alias",
        );
    }
    // A refusal comes from an address, so the name was found.
    if !is_named || call.failure() == Some(CallFailure::Refused) || (service.is_none() && !failed) {
        return None;
    }
    let is_in_doubt = failed || call.is_asked;
    let resolver = || world.view.object(&kind::core("Service").named(SYSTEM, "kube-dns")).found();
    let of_the_node =
        spec.dns_policy == "Default" || (spec.host_network && matches!(spec.dns_policy.as_str(), "" | "ClusterFirst"));
    match spec.dns_policy.as_str() {
        _ if of_the_node && service.is_none() => return None,
        "Default" => {
            return own(
                "dnsPolicy",
                "dnsPolicy Default asks the node's name server, which knows no Services".into(),
                "set dnsPolicy: ClusterFirst",
            );
        }
        _ if of_the_node => {
            let why = "with hostNetwork it asks the node's name server, which knows no Services";
            return own("hostNetwork", why.into(), "set dnsPolicy: ClusterFirstWithHostNet");
        }
        "None" if is_in_doubt => {
            let [servers, searches] = ["nameservers", "searches"].map(|list| spec.dns_config[list].items());
            let is_the_clusters = resolver().is_some_and(|resolver| servers.contains(&resolver["spec"]["clusterIP"]));
            let lacks_a_search =
                !host.contains(".svc.") && !searches.iter().any(|domain| domain.text().contains("svc."));
            if service.is_some() && (lacks_a_search || (failed && !is_the_clusters)) {
                let (servers, searches) =
                    (text::list(servers.iter().map(Json::text)), text::list(searches.iter().map(Json::text)));
                let why =
                    format!("dnsPolicy None gives it the name servers {servers}, and the search domains {searches}");
                return own(
                    "dnsConfig",
                    why,
                    "set dnsPolicy: ClusterFirst, or give dnsConfig the cluster's server and domains",
                );
            }
        }
        "None" => return None,
        _ => {}
    }
    // A name server that says "no such host" has been reached.
    if (service.is_some() || call.failure() == Some(CallFailure::Resolver) || matches!(name, Name::Outside))
        && let Some(blocked) = firewall::to_the_resolver(world, caller, failed)
    {
        return Some(Reach::mistake(blocked));
    }
    if !is_in_doubt || (service.is_none() && call.failure() != Some(CallFailure::Resolver)) {
        return None;
    }
    let options = spec.dns_config["options"].items();
    if host.contains('.')
        && !host.contains(".svc.")
        && let Some(ndots) = options.iter().find(|option| option["name"] == "ndots")
        && service.is_some()
        && ndots["value"].text().parse().is_ok_and(|dots: usize| host.matches('.').count() >= dots)
        && failed
    {
        let why =
            format!("with ndots {}, some resolvers do not search the cluster's domains for it", ndots["value"].text());
        return own("dnsConfig", why, "write the whole name, with .svc.cluster.local, or raise ndots");
    }
    if let Some(down @ (Reach::Down(..) | Reach::Broken(..))) =
        resolver().map(|resolver| backends::reach(world, resolver, &[], CallSymptom::None))
    {
        return Some(down);
    }
    service
        .filter(|_| failed)
        .and_then(|service| overridden(world, service.name(), service["metadata"]["namespace"].text()))
}

/// A rule in CoreDNS's configuration that answers for the Service in place of the cluster.
fn overridden<'a>(world: &World<'a>, name: &str, namespace: &str) -> Option<Reach<'a>> {
    let key = kind::core("ConfigMap").named(SYSTEM, "coredns");
    let corefile = world.view.object(&key).found()?["data"]["Corefile"].text();
    let lines = corefile.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let is_about_it = |line: &&str| {
        let line = line.replace('\\', "");
        line.contains(&format!("{name}.{namespace}."))
            || (line.starts_with("template") && line.contains(" svc.cluster.local"))
    };
    let rule = lines.into_iter().find(is_about_it)?;
    let cause = format!("CoreDNS is set to answer for {name}.{namespace} by a rule of its own");
    let finding = Finding::new(Code::NameResolution, cause, "take that rule out of the Corefile").on(&key);
    Some(Reach::mistake(finding.at(FieldPath::parse("data.Corefile")).quoting([rule]).likely()))
}
