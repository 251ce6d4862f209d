//! Turns the annotations of Argo CD, and those of Helm that it reads, into directives.

use ashore_manifest::Manifest;
use ashore_report::{Code, Failure, FieldPath, Finding, text};

use super::{
    marks,
    sync::{DELETE_POLICY, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, HOOK, Hook, Phase, Turn, WAVE},
    write_policy::WritePolicy,
};
use crate::{
    desired::Desired,
    directives::read,
    fields,
    hooks::model::{STAMP, runs},
};

/// It goes with the objects into the record and into a saved plan, so that those keep their order with no flag.
const HONOURED: &str = "ashore.dev/argocd";

pub(crate) fn apply_annotations(objects: &mut [Desired], is_asked: bool) -> Result<(), Failure> {
    warn_of_deletion_hooks(objects);
    if !is_asked && objects.iter().all(|object| object.manifest.annotation(HONOURED) != Some("true")) {
        warn_of_order(objects);
        return Ok(());
    }
    let faults = objects.iter_mut().filter_map(|object| direct(object).err()).map(|fault| *fault);
    Failure::unless_empty(faults.collect()).map_err(Failure::into_bad_input)?;
    stamp(objects);
    Ok(())
}

fn helm_hook(manifest: &Manifest) -> Option<Hook> {
    Hook::from_helm(manifest.annotation(HELM_HOOK)?)
}

fn direct(object: &mut Desired) -> Result<(), Box<Finding>> {
    let Desired { manifest, directives, .. } = object;
    let wave = read(manifest, WAVE, |wave| wave.trim().parse().or(Err("write a whole number, in quotes".into())))?;
    let wave = wave.or_else(|| manifest.annotation(HELM_WEIGHT)?.trim().parse().ok());
    let mut hook = read(manifest, HOOK, Hook::parse)?.or_else(|| helm_hook(manifest));
    if let Some(own) = hook {
        let own = own.with_helm_policy(manifest.annotation(HELM_DELETE_POLICY).unwrap_or_default());
        hook = read(manifest, DELETE_POLICY, |policies| own.with_policy(policies))?.or(Some(own));
    }
    directives.write = WritePolicy::of_manifest(&manifest.body, true);
    let phase = if let Some(Hook { turn: Turn::In(phase), .. }) = hook { phase } else { Phase::During };
    let is_replaced = marks::asks_to_replace(&manifest.body);
    (directives.rank, directives.hook) = ((phase, wave.unwrap_or_default()), hook);
    directives.replace |= is_replaced || (hook.is_some() && runs(&manifest.key));
    directives.must_end = hook.is_some() && manifest.key.is("", "Pod");
    if wave.is_some() || hook.is_some() || is_replaced {
        manifest.body["metadata"]["annotations"][HONOURED] = "true".into();
    }
    Ok(())
}

/// The values of Secrets are left out, since whoever may read a hook could test guesses against the digest.
fn stamp(objects: &mut [Desired]) {
    let in_template = FieldPath::parse("spec.template.metadata.annotations").key(STAMP);
    let hash = |object: &Desired| {
        let mut body = object.body().clone();
        annotation(STAMP).remove(&mut body);
        in_template.remove(&mut body);
        // A stamp that has been taken off again must leave no trace.
        for map in ["spec.template.metadata.annotations", "spec.template.metadata"].map(FieldPath::parse) {
            if map.get(&body).is_some_and(|own| own.is_null() || *own == serde_json::json!({})) {
                map.remove(&mut body);
            }
        }
        if object.key().is("", "Secret") { String::new() } else { fields::sent(&body, false) }
    };
    let is_stamped = |object: &Desired| {
        object
            .directives
            .hook
            .is_some_and(|hook| runs(object.key()) || hook.clean_up.on_success || hook.clean_up.on_failure)
    };
    if !objects.iter().any(is_stamped) {
        return;
    }
    // The name of a chart's test may be random.
    let counts = |object: &&Desired| object.directives.hook.is_none_or(|hook| hook.turn != Turn::Skipped);
    let digest = fields::digest(objects.iter().filter(counts).map(|object| (object.key(), hash(object))).collect());
    for object in objects.iter_mut().filter(|object| is_stamped(object)) {
        let (is_a_job, body) = (object.key().is("batch", "Job"), &mut object.manifest.body);
        object.directives.is_stamped = true;
        body["metadata"]["annotations"][STAMP] = digest.as_str().into();
        // A Job that is still running for earlier objects must be followed by another, and not be relabelled.
        let metadata = &body["spec"]["template"]["metadata"];
        let are_maps = [metadata, &metadata["annotations"]].iter().all(|map| map.is_null() || map.is_object());
        if is_a_job && body["spec"]["template"].is_object() && are_maps {
            body["spec"]["template"]["metadata"]["annotations"][STAMP] = digest.as_str().into();
        }
    }
}

/// Only for those that do the work, and not for their accounts and roles.
fn warn_of_deletion_hooks(objects: &mut [Desired]) {
    let source = |object: &Desired| {
        let (name, hook) = match object.manifest.annotation(HOOK) {
            Some(phases) => (HOOK, Hook::parse(phases).ok()?),
            None => (HELM_HOOK, helm_hook(&object.manifest)?),
        };
        (hook.runs_on_deletion && runs(object.key())).then_some(name)
    };
    for object in objects {
        if let Some(name) = source(object) {
            let cause = format!("{} is a hook for the app's deletion, and ashore delete runs none", object.key());
            let finding = Finding::new(Code::SyncIgnored, cause, "run it yourself when you delete the app");
            object.warnings.push(finding.at(annotation(name)));
        }
    }
}

/// Once, and only where honouring them would change something.
fn warn_of_order(objects: &mut [Desired]) {
    let wave =
        |object: &Desired| object.manifest.annotation(WAVE).and_then(|wave| wave.trim().parse().ok()).unwrap_or(0);
    let hook_annotation = |object: &Desired| match object.manifest.annotation(HOOK) {
        Some(_) => Some(HOOK),
        None => helm_hook(&object.manifest).map(|_| HELM_HOOK),
    };
    let mut written: Vec<_> = objects.iter_mut().filter(|object| !object.directives.write.is_never()).collect();
    let has_waves = written.windows(2).any(|pair| wave(pair[0]) != wave(pair[1]));
    written.retain(|object| hook_annotation(object).is_some() || (has_waves && wave(object) != 0_i64));
    let names = text::list_at_most(3, written.iter().map(|object| object.key().to_string()));
    if let Some(first) = written.iter_mut().min_by_key(|object| hook_annotation(object).is_none()) {
        let cause = format!("hooks and sync waves are ignored, so {names} will be written with the rest");
        let fix = "pass --argocd, or write argocd: true in the stack file";
        let field = annotation(hook_annotation(first).unwrap_or(WAVE));
        first.warnings.push(Finding::new(Code::SyncIgnored, cause, fix).at(field));
    }
}

fn annotation(name: &str) -> FieldPath {
    FieldPath::default().keys(&["metadata", "annotations", name])
}
