//! Waiting for a release whose last hooks and whose pods may each need the other.
//!
//! The hooks start once the pods are healthy. If the pods are held up by something that a hook could be meant to give
//! them, the hooks start at once, and one that then fails gets a second run when the pods are healthy after all.

use std::time::Duration;

use ashore_report::{Code, Exit, Failure, Finding};
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use crate::{hooks::Hooks, target::ReleaseTarget};
use ashore_deploy::{context::Context, objects::ObjectsUnit};

/// How long pods that show no fault are waited for, before the hooks are tried.
const HEAD_START: Duration = Duration::from_secs(30);
/// How long the kubelet may take to try a pod again, once a hook has made what it lacked.
const CATCHING_UP: Duration = Duration::from_secs(15);

/// Whether the fault is that something is missing, or may be.
fn calls_for_a_hook(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        MissingSecret
            | MissingConfigMap
            | MissingKey
            | MissingServiceAccount
            | ImageAuth
            | CrashLoop
            | ExitsImmediately
            | LivenessProbe
            | StartupProbe
            | LifecycleHook
            | VolumeMount
            | VolumeUnbound
            | PodNotCreated
            | ResourceStalled
    )
}

fn a_hook_may_cure(failure: &Failure) -> bool {
    let is_only_late =
        |code| matches!(code, Code::ReadinessProbe | Code::ReadinessGate | Code::ResourceNotReady | Code::Timeout);
    let mut errors = failure.findings.iter().filter(|finding| finding.is_error());
    failure.exit == Exit::Failed && errors.all(|finding| calls_for_a_hook(finding.code) || is_only_late(finding.code))
}

pub(crate) async fn verify(
    target: &ReleaseTarget,
    context: &Context<'_>,
    objects: &mut ObjectsUnit,
    hooks: &mut Hooks,
) -> Result<(), Failure> {
    let (all, restarted): (Vec<_>, _) =
        ((0..objects.plan.steps.len()).collect(), std::mem::take(&mut objects.restarted));
    let (begin, give_up) = (Notify::new(), Notify::new());
    let pods = async {
        let hear = |finding: &Finding| _ = calls_for_a_hook(finding.code).then(|| begin.notify_one());
        let verdict = context.verify_hearing(&mut objects.plan, &all, restarted.clone(), &hear).await;
        if verdict.as_ref().is_err_and(|failure| !a_hook_may_cure(failure)) { &give_up } else { &begin }.notify_one();
        (verdict, Instant::now())
    };
    let run = async {
        drop(timeout(HEAD_START.min(context.engine.timeout / 3), begin.notified()).await);
        let began = Instant::now();
        (hooks.run(target, context).await, began, Instant::now())
    };
    let unless_lost = async {
        tokio::select! {
            biased;
            () = give_up.notified() => None,
            ran = run => Some(ran),
        }
    };
    let ((verdict, judged), ran) = tokio::join!(pods, unless_lost);
    match (verdict, ran) {
        (verdict, None) => verdict,
        (Ok(()), Some((Err(Failure { exit: Exit::Failed, .. }), began, _))) if began < judged => {
            context
                .session
                .reporter
                .note("a hook that was started before the pods were ready has failed, so it runs again");
            hooks.run(target, context).await
        }
        (Ok(()), Some((ran, ..))) => ran,
        (Err(failure), Some((Ok(()), _, ended))) if a_hook_may_cure(&failure) && judged < ended + CATCHING_UP => {
            objects.plan.steps.iter_mut().for_each(|step| step.has_new_config = true);
            context.verify(&mut objects.plan, &all, restarted).await
        }
        (Err(mut failure), Some((ran, ..))) => {
            failure
                .findings
                .extend(ran.err().filter(|own| own.exit == Exit::Failed).into_iter().flat_map(|own| own.findings));
            Err(failure)
        }
    }
}
