//! A Job or a hook is seen in the plan, and runs once however the run ends.

use crate::support::lab::*;

/// Each run of a Job has a pod of its own, whose event outlasts it.
fn runs(lab: &Lab) -> usize {
    lab.kubectl("get events --field-selector reason=SuccessfulCreate,involvedObject.kind=Job -o name").lines().count()
}

/// Its pod is not ready until there is a ConfigMap `gate`.
fn gated() -> String {
    workload("Deployment", "web", "v1", "", "envFrom: [{configMapRef: {name: gate}}]")
}

fn free_the_lock(lab: &Lab) {
    lab.kubectl("delete leases --all");
}

#[test]
fn a_changed_hook_is_in_the_plan_and_in_the_diff() {
    let lab = Lab::new();
    let chart =
        |script| config("a", "") + &annotated(&job("migrate", script, ""), "helm.sh/hook: 'pre-install,pre-upgrade'");
    lab.chart(&chart("echo add column")).release("apply", "").ok().did("Job/migrate", "created");
    lab.release("plan", "--exit-code").ok();
    let plan =
        lab.chart(&chart("echo drop column")).release("plan", "--exit-code").exits(4).did("Job/migrate", "replaced");
    assert_eq!(plan.object("Job/migrate")["hook"], "pre-upgrade");
    lab.ashore("plan c --app web").ok().says("add column").says("drop column").says("it runs as a pre-upgrade hook");
    lab.release("apply", "").ok();
    lab.ashore("diff --app web").ok().says("Job/migrate").says("drop column");
}

#[test]
fn a_job_with_a_ttl_that_ends_after_a_kill_does_not_run_again_and_still_expires() {
    for source in ["app.yaml", "c"] {
        let (lab, text) = (Lab::new(), job("migrate", "true", "ttlSecondsAfterFinished: 0") + &gated());
        lab.chart(&text).write("app.yaml", &text);
        let line = format!("apply {source} --app web --grace 1h");
        let mut killed = lab.start(&line);
        eventually("the Job exists", || lab.get("job/migrate").is_object());
        killed.kill();
        eventually("it has ended", || lab.get("job/migrate")["status"]["completionTime"].is_string());
        free_the_lock(&lab);
        lab.kubectl_apply(&config("gate", ""), "");
        lab.ashore(&line).ok();
        eventually("it has expired", || lab.get("job/migrate").is_null());
        lab.ashore(&format!("{line} --json")).ok().changed(false);
        assert_eq!(runs(&lab), 1, "{source}");
    }
}

/// Kills a deploy once it has sent a request that `matches`, and deploys again.
fn runs_once_after_a_kill_at(text: &str, line: &str, matches: fn(&str) -> bool) {
    let lab = Lab::new();
    lab.chart(text).write("app.yaml", text);
    let mut killed = lab.start(&format!("{line} -v"));
    assert!(std::iter::from_fn(|| killed.next_line()).any(|said| said.contains("/jobs/migrate") && matches(&said)));
    killed.kill();
    killed.finish();
    free_the_lock(&lab);
    lab.ashore(line).ok();
    assert_eq!(runs(&lab), 1, "{line}");
}

#[test]
fn a_hook_runs_once_whether_the_kill_comes_at_its_start_or_at_its_deletion() {
    let hook = |annotations: &str| config("a", "") + &annotated(&job("migrate", "sleep 1", ""), annotations);
    let of_helm = |events| format!("helm.sh/hook: '{events}', helm.sh/hook-delete-policy: hook-succeeded");
    let cases = [
        (hook(&of_helm("post-install,post-upgrade")), "apply c --app web"),
        (hook(&of_helm("pre-install")), "apply c --app web"),
        (
            hook("argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"),
            "apply app.yaml --app web --argocd",
        ),
    ];
    let moments: [fn(&str) -> bool; 2] =
        [|said| said.contains("] PATCH ") && !said.contains("dryRun"), |said| said.contains("] DELETE ")];
    std::thread::scope(|scope| {
        for (text, line) in &cases {
            for moment in moments {
                scope.spawn(move || runs_once_after_a_kill_at(text, line, moment));
            }
        }
    });
}
