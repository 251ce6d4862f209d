//! What `status` has to know beyond the pods, so that it agrees with `why`. It gives no cause, and quotes no log.

use ashore_health::{Assessment, Depth, Target, View, WorkloadKind, assess, model::kind};
use ashore_report::{Health, ObjectKey, Severity};
use ashore_syntax::log::Symptom;

use super::{
    WELL_HEARD,
    peers::{Basis, World},
    recovery,
    symptoms::{self, Replicas},
};

#[derive(Debug, Default)]
pub struct Glance {
    /// The workloads that are Ready and do not work, each with a reason and a message.
    pub failing: Vec<(ObjectKey, &'static str, String)>,
    /// The workloads whose crashes are over.
    pub recovered: Vec<ObjectKey>,
    pub notes: Vec<String>,
}

/// Where all is well, this reads a few logs and nothing else.
pub fn glance<'a>(view: &'a View<'a>, assessed: &[(&Target, Assessment)]) -> Glance {
    let (world, mut glance, mut well) = (World::new(view, Basis::Live), Glance::default(), 0);
    for (target, assessment) in assessed.iter().filter(|(target, _)| WorkloadKind::built_in(&target.key.kind).is_some())
    {
        let key = &target.key;
        if assessment.health.is_bad() {
            if !has_recovered(&world, target, assessment) {
                continue;
            }
            glance.recovered.push(key.clone());
        }
        let pods = assessment
            .ready
            .iter()
            .filter_map(|pod| view.pod(&kind::core("Pod").named(&key.namespace, &pod.name)).found());
        well += usize::from(!assessment.ready.is_empty());
        if well > WELL_HEARD {
            continue;
        }
        let suspects = symptoms::read(view, pods.collect(), well).into_iter();
        let found = suspects.filter(Replicas::are_suspect).find_map(|mut replicas| {
            let peer = world.peer(key)?;
            let symptom =
                symptoms::of(&world, &peer, &mut replicas).into_iter().find(|own| own.severity == Severity::Error)?;
            Some((
                key.clone(),
                Symptom::reason(symptom.code)?,
                format!("container {} {}", replicas.container.name, symptom.summary),
            ))
        });
        glance.failing.extend(found);
    }
    glance.notes.extend((well > WELL_HEARD).then(|| symptoms::unread_note(view, well - WELL_HEARD)));
    glance
}

fn has_recovered<'a>(world: &World<'a>, target: &Target, assessment: &Assessment) -> bool {
    let is_serving = assessment.pods.is_some_and(|pods| pods.restarts > 0 && pods.ready >= pods.desired);
    let Some(peer) = (assessment.health == Health::Degraded && is_serving).then(|| world.peer(&target.key)).flatten()
    else {
        return false;
    };
    let findings = assess(world.view, target, Depth::Everything).into_findings(target, Depth::Everything);
    recovery::of(world, &peer, findings.iter()).is_some()
}
