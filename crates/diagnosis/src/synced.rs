//! An Application, a Kustomization or a HelmRelease is unwell because what it has deployed is.

use ashore_health::{
    WorkloadKind,
    gitops::{AppKind, members},
};
use ashore_report::{Code, ObjectKey};

use crate::{Case, graph::Link};

const OF_AN_APP: &[Code] = &[Code::ResourceNotReady, Code::ResourceStalled, Code::Timeout];

pub(super) fn check(case: &mut Case, app: &ObjectKey) {
    for member in members(case.world.view, app).into_iter().map(|member| member.key) {
        let may_be_unwell = WorkloadKind::of(&member.kind).is_some() || member.is("", "PersistentVolumeClaim");
        if may_be_unwell || AppKind::of(&member).is_some() {
            let cause = case.consult(&member);
            case.graph.link(Link { explains: OF_AN_APP, ..Link::new(app, format!("deploys {member}"), cause) });
        }
    }
}
