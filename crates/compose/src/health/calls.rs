//! Whom a service calls, and whether Docker's DNS can lead it there.

use ashore_report::{Code, Finding, text};
use ashore_syntax::{
    Address, Json,
    log::{CallFailure, Log},
    settings::addresses_of,
};
use serde_json::Value;

use crate::project::{Project, service::Service};

/// Whether the cause may lie outside the service's own container.
pub(crate) fn may_be_an_effect(finding: &Finding) -> bool {
    matches!(
        finding.code,
        Code::CrashLoop | Code::ReadinessProbe | Code::JobFailed | Code::NotFound | Code::Timeout | Code::RequestsFail
    )
}

pub(crate) fn answers_to(service: &str, config: &Value, host: &str) -> bool {
    let networks = config["networks"].as_object().into_iter().flat_map(|all| all.values());
    let aliases = networks.flat_map(|network| network["aliases"].items());
    let names = aliases.chain([&config["container_name"], &config["hostname"]]).map(Json::text);
    names.chain([service]).any(|name| name.eq_ignore_ascii_case(host))
}

/// Those in its variables and its command.
pub(crate) fn addresses(service: &Service) -> Vec<Address> {
    let variables = service.config["environment"].as_object().into_iter().flatten();
    let words = service.config["command"].items().iter().map(|word| ("", word.text()));
    let settings: Vec<_> = variables.map(|(name, value)| (name.as_str(), value.text())).chain(words).collect();
    addresses_of(&settings).into_iter().map(|(_, address)| address).collect()
}

/// The ports that it exposes or publishes, or that others give with its name.
pub(crate) fn ports(project: &Project, service: &Service) -> Vec<u64> {
    let published = service.config["ports"].items().iter().map(|port| port["target"].count());
    let exposed = service.config["expose"].items().iter().filter_map(|port| port.text().parse().ok());
    let called = project.services.iter().flat_map(addresses);
    let called = called.filter(|address| answers_to(&service.name, &service.config, &address.host));
    published.chain(exposed).chain(called.filter_map(|address| address.port.map(u64::from))).collect()
}

/// One with a `network_mode` has no list, and may be on any.
fn share_a_network(one: &Value, other: &Value) -> bool {
    let both = one["networks"].as_object().zip(other["networks"].as_object());
    both.is_none_or(|(own, others)| own.keys().any(|name| others.contains_key(name)))
}

/// What to say in place of `symptom`, where the log tells of a name that cannot be looked up: one that is nearly
/// a service's, or that of a service on other networks.
pub(crate) fn unknown_host(project: &Project, service: &Service, log: &Log, symptom: &Finding) -> Option<Finding> {
    let all = project.config["services"].as_object().filter(|_| may_be_an_effect(symptom) && !log.blames_itself())?;
    let calls = log.failed_calls();
    let name = &service.name;
    let mut hosts = calls.iter().filter(|call| call.failure == CallFailure::Lookup).flat_map(|call| &call.addresses);
    let (cause, fix, keys) = hosts.find_map(|Address { host, .. }| {
        match all.iter().find(|(other, config)| answers_to(other, config, host)) {
            Some((_, config)) if share_a_network(&service.config, config) => None,
            Some((other, _)) => {
                let cause = format!("{name} calls {host}, and is on no network that {other} is on");
                Some((cause, "put both on one network".to_owned(), ["networks", "environment"]))
            }
            None => {
                let near = text::nearest(host, all.keys().map(String::as_str).filter(|other| other != name))?;
                let cause = format!("{name} calls {host}, which is no service of the project");
                Some((cause, format!("correct the name; did you mean \"{near}\"?"), ["environment", "command"]))
            }
        }
    })?;
    let finding = Finding::new(Code::UnknownHost, cause, fix).with_severity(symptom.severity);
    Some(project.locate(finding.quoting(&symptom.evidence), name, &keys))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failed_look_up_is_blamed_on_the_name_only_where_the_file_shows_why() {
        let services = json!({
            "web": {"networks": {"front": null}},
            "cache": {"networks": {"front": {"aliases": ["redis"]}}},
            "postgres": {"networks": {"back": null}, "container_name": "db-main"},
        });
        let web = Service::of("web", services["web"].clone());
        let project = Project { config: json!({"services": services}), ..Project::default() };
        let cause = |host: &str, code| {
            let log = Log::read(&format!("dial tcp: lookup {host} on 127.0.0.11:53: no such host"));
            unknown_host(&project, &web, &log, &Finding::new(code, "", "")).map(|finding| finding.cause)
        };
        for (host, said) in [
            ("postgers", Some("web calls postgers, which is no service of the project")),
            ("postgres", Some("web calls postgres, and is on no network that postgres is on")),
            ("db-main", Some("web calls db-main, and is on no network that postgres is on")),
            ("cache", None),
            ("redis", None),
            ("api.example.com", None),
        ] {
            assert_eq!(cause(host, Code::CrashLoop).as_deref(), said);
            assert_eq!(cause(host, Code::OutOfMemory), None);
        }
    }
}
