//! A program that runs on, and keeps failing at something that its own pod's settings forbid.

use ashore_health::{
    Lookup, User, references,
    rules::{ContainerCase, complaint, quote},
};
use ashore_report::{Certainty, Code, Finding};
use ashore_syntax::log::{Remark, Topic};

use super::{
    Case, calls,
    graph::Link,
    peers::{Peer, World},
};

pub(super) fn check<'a>(case: &mut Case<'a>, peer: &Peer<'a>) {
    let found = peer.each_container(case.world.view, |container| {
        // A crash has the same advice in its own finding.
        if container.bad_exit().is_some() {
            return None;
        }
        let lasts = |topic| {
            !container.status.ready || (container.log().dwells_on(topic) && container.log().keeps_erring().is_some())
        };
        [Topic::ReadOnly, Topic::NoFile, Topic::NoToken].into_iter().find_map(|topic| {
            let remark = calls::complaint(&container, topic).filter(|_| lasts(topic))?;
            let what = confirmed(&case.world, peer, &container, &remark)?;
            let (fix, keys) = complaint::about(&container, &remark)?;
            let field = container.spec.path(container.role).keys(keys);
            let cause = format!("{} of {} runs, and {what}", container.title(), peer.key);
            let finding = peer.finding(Code::BlockedBySetting, &field, cause, fix).quoting([quote(remark.line)]);
            Some(Finding { container: Some(container.spec.name.clone()), ..finding })
        })
    });
    for finding in found.into_iter().flatten() {
        let container = finding.container.clone();
        let link = Link::new(&peer.key, "is blocked by a setting of its pod", case.report(finding, &[&peer.key]));
        case.graph.link(Link { container, certainty: Certainty::Likely, ..link });
    }
}

/// What it cannot do, if the pod shows that too.
fn confirmed(world: &World, peer: &Peer, container: &ContainerCase, remark: &Remark) -> Option<String> {
    if remark.topic == Topic::NoToken {
        let has_a_token =
            container.spec.volume_mounts.iter().any(|mount| mount.mount_path.ends_with("/serviceaccount"));
        return (!has_a_token && !world.view.is_of_compose()).then(|| "has no token for the API server".into());
    }
    let (path, sources) = (remark.path()?, references(&peer.spec));
    let mount = container.spec.mount_of(path);
    let source = mount.and_then(|mount| sources.iter().find(|source| source.user == User::Volume(&mount.name)));
    if remark.topic == Topic::ReadOnly {
        let root = container.spec.security_context.read_only_root_filesystem;
        return mount.map_or(root, |mount| mount.read_only || source.is_some()).then(|| format!("cannot write {path}"));
    }
    let key = mount.map(|mount| &*mount.sub_path).filter(|key| !key.is_empty()).or(path.rsplit('/').next())?;
    let holder = source.filter(|source| source.keys.is_empty())?.key(peer.namespace());
    let lacks_it = match world.view.object(&holder) {
        Lookup::Found(object) => object["data"][key].is_null() && object["binaryData"][key].is_null(),
        other => other == Lookup::Absent,
    };
    lacks_it.then(|| format!("does not find {path}"))
}
