//! Whether two copies of a service can run at once.

use ashore_syntax::Json;
use serde_json::Value;

use crate::{docker::container::Container, project::service::Service};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strategy {
    Unchanged,
    /// The same containers, started again.
    Restart,
    /// The same containers, of which some were stopped.
    Start,
    /// The same containers, on a network that has been made anew.
    Reconnect,
    OneShot,
    StartFirst,
    StopFirst,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Restart => "restart",
            Self::Start => "start",
            Self::Reconnect => "reconnect",
            Self::OneShot => "one-shot",
            Self::StartFirst => "start-first",
            Self::StopFirst => "stop-first",
        }
    }
}

/// The strategy for a service that has changed, and the reason. `image` is null where it is not known yet.
pub(crate) fn choose(service: &Service, others: &[Service], old: &[Container], image: &Value) -> (Strategy, String) {
    let order = service.config["deploy"]["update_config"]["order"].text();
    if let Some((_, reason)) = &service.one_shot {
        return (Strategy::OneShot, reason.clone());
    }
    let in_use = old.iter().flat_map(Container::anonymous_volumes).map(|mount| mount["Destination"].text());
    let anonymous =
        service.anonymous_targets(image).chain(in_use.filter(|own| !service.mounts_something_at(own))).next();
    match (
        fixed_name_or_port(service).or_else(|| cannot_coexist(service, others)),
        writable_volume(service, old, image),
        order,
    ) {
        (Some(reason), ..) => (Strategy::StopFirst, reason),
        (_, _, "stop-first") => (Strategy::StopFirst, "its update_config.order says so".into()),
        (.., "start-first") if anonymous.is_some() => {
            let target = anonymous.unwrap_or_default();
            (
                Strategy::StopFirst,
                format!("its anonymous volume at {target} can be passed on only if the old container stops first"),
            )
        }
        (_, Some(_), "start-first") => {
            (Strategy::StartFirst, "its update_config.order says that two copies may share its volume".into())
        }
        (_, Some(target), _) => (Strategy::StopFirst, format!("it has a writable volume at {target}")),
        _ => (Strategy::StartFirst, "two copies can run side by side".into()),
    }
}

/// Why the new version of a stop-first service is not run beside the old one first, if it is not.
pub(crate) fn why_not_rehearse(
    service: &Service,
    others: &[Service],
    old: &[Container],
    image: &Value,
) -> Option<String> {
    let in_use = old.iter().flat_map(Container::writable_mounts).map(|mount| mount["Destination"].text());
    let volume = writable_volume(service, old, image).into_iter().chain(in_use).next();
    let reasons = [
        (!service.may_rehearse).then(|| "its x-ashore says so".into()),
        (service.config["deploy"]["update_config"]["order"] == "stop-first").then(|| "stop-first is asked for".into()),
        volume.map(|target| format!("it has a writable volume at {target}")),
        (!service.config["devices"].items().is_empty()).then(|| "it has devices".into()),
        cannot_coexist(service, others),
    ];
    reasons.into_iter().flatten().next()
}

/// A second copy can do without these.
fn fixed_name_or_port(service: &Service) -> Option<String> {
    let config = &service.config;
    let is_fixed = |published: &&str| {
        let size = published
            .split_once('-')
            .and_then(|(low, high)| high.parse::<usize>().ok()?.checked_sub(low.parse().ok()?));
        !matches!(*published, "" | "0") && size.is_none_or(|size| size + 1 < service.replicas() * 2)
    };
    let port = config["ports"].items().iter().map(|port| port["published"].text()).find(is_fixed);
    let name = config["container_name"].as_str().map(|name| format!("it has the container_name {name}"));
    port.map(|port| format!("it has the fixed host port {port}")).or(name)
}

fn cannot_coexist(service: &Service, others: &[Service]) -> Option<String> {
    let config = &service.config;
    let endpoints = config["networks"].as_object().into_iter().flat_map(|networks| networks.values()).chain([config]);
    let address = endpoints
        .flat_map(|endpoint| ["ipv4_address", "ipv6_address", "mac_address"].map(|key| endpoint[key].as_str()))
        .flatten()
        .next();
    let joiner = others.iter().find(|other| other.joins().contains(&service.name.as_str()));
    let reasons = [
        (config["network_mode"] == "host").then(|| "it uses host networking".into()),
        address.map(|address| format!("it has the fixed address {address}")),
        config["network_mode"].text().split_once(':').map(|(_, other)| format!("it uses the network of {other}")),
        joiner.map(|other| format!("{} joins its container", other.name)),
        (!config["pre_start"].items().is_empty()).then(|| "Compose runs its pre_start only while no copy runs".into()),
    ];
    reasons.into_iter().flatten().next()
}

/// An image's own volume counts too: only Compose's own replacement hands its data on to the new container.
fn writable_volume<'a>(service: &'a Service, old: &'a [Container], image: &'a Value) -> Option<&'a str> {
    let volumes = service.config["volumes"].items();
    let is_writable =
        |volume: &&Value| matches!(volume["type"].text(), "volume" | "bind") && volume["read_only"] != true;
    let of_the_image =
        image["Config"]["Volumes"].as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str);
    let in_use = old.iter().flat_map(Container::writable_mounts).map(|mount| mount["Destination"].text());
    let borrowed = service.config["volumes_from"].items().iter().map(Json::text).filter(|from| !from.ends_with(":ro"));
    let declared = volumes.iter().filter(is_writable).map(|volume| volume["target"].text());
    declared
        .chain(of_the_image.chain(in_use).filter(|target| !service.mounts_something_at(target)))
        .chain(borrowed)
        .next()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_port_or_a_name_is_an_obstacle_that_a_rehearsal_gets_around() {
        let data =
            |is_read_only| json!([{"type": "volume", "source": "data", "target": "/d", "read_only": is_read_only}]);
        let writer = Container(json!({"Mounts": [{"Type": "volume", "RW": true, "Destination": "/d"}]}));
        let with_a_volume = json!({"Config": {"Volumes": {"/d": {}}}});
        let none = Value::Null;
        for (more, old, image, obstacle) in [
            (json!({}), None, &none, None),
            (json!({"container_name": "web"}), None, &none, None),
            (json!({"volumes": data(true)}), None, &none, None),
            (json!({"tmpfs": ["/d:size=1m"]}), None, &with_a_volume, None),
            (json!({"volumes": data(false)}), None, &none, Some("volume at /d")),
            (json!({"volumes": data(true)}), Some(&writer), &none, Some("volume at /d")),
            (json!({}), Some(&writer), &none, Some("volume at /d")),
            (json!({}), None, &with_a_volume, Some("volume at /d")),
            (json!({"volumes_from": ["db"]}), None, &none, Some("volume at db")),
            (json!({"devices": [{"source": "/dev/ttyUSB0"}]}), None, &none, Some("devices")),
            (json!({"network_mode": "host"}), None, &none, Some("host networking")),
            (json!({"networks": {"a": {"ipv4_address": "10.0.0.9"}}}), None, &none, Some("10.0.0.9")),
            (json!({"deploy": {"update_config": {"order": "stop-first"}}}), None, &none, Some("asked for")),
        ] {
            let mut web = Service::of("web", more.clone());
            web.config["ports"] = json!([{"published": "80"}]);
            let old = Vec::from_iter(old.cloned());
            assert_eq!(choose(&web, &[], &old, image).0, Strategy::StopFirst, "{more}");
            let found = why_not_rehearse(&web, &[], &old, image);
            assert_eq!(found.is_some(), obstacle.is_some(), "{more}: {found:?}");
            assert!(found.unwrap_or_default().contains(obstacle.unwrap_or_default()), "{more}");
        }
    }
}
