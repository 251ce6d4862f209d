use ashore_health::{HealthRules, Snapshot};
use serde_json::json;

use super::*;

fn outcome(objects: Vec<Value>) -> String {
    let mut snapshot = Snapshot::default();
    let (key, rules) = (ObjectKey::of(&objects[0]).unwrap(), HealthRules::default());
    objects.into_iter().for_each(|object| snapshot.insert(object));
    let view = View::new(&snapshot, &rules, Timestamp::now());
    let counts = |commit: &str| commit.starts_with('b');
    let state =
        SyncJudge { view: &view, counts: &counts, began: Timestamp::now(), state: SyncState::default() }.judge(&key);
    state.faults.first().map(|fault| fault.cause.clone()).or(state.awaited).unwrap_or("done".into())
}

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "shop", "namespace": "n"}, "spec": spec, "status": status})
}

#[test]
fn a_kustomization_is_judged_only_by_what_it_says_of_the_wanted_commit() {
    let [old, new] = ["a", "b"].map(|letter| format!("main@sha1:{}", letter.repeat(40)));
    let failed = |reason: &str| json!([{"type": "Ready", "status": "False", "reason": reason}]);
    let state = |attempted: &str, applied: &str, conditions: Value| json!({"lastAttemptedRevision": attempted, "lastAppliedRevision": applied, "conditions": conditions});
    let unfetched = json!({"conditions": failed("GitOperationFailed")});
    for (is_suspended, status, of_source, expected) in [
        (false, state(&new, &new, json!([])), json!({}), "done"),
        (true, state(&new, &new, json!([])), unfetched.clone(), "done"),
        (
            false,
            state(&old, &old, failed("BuildFailed")),
            json!({}),
            "Kustomization/shop has yet to see the commit, and has aaaaaaa",
        ),
        (false, state(&new, &old, failed("BuildFailed")), json!({}), "Kustomization/shop cannot be built"),
        (
            false,
            state(&old, &old, failed("ArtifactFailed")),
            json!({"artifact": {"revision": new}}),
            "Kustomization/shop cannot be built",
        ),
        (true, state(&old, &old, json!([])), json!({}), "Kustomization/shop is suspended"),
        (false, state(&old, &old, json!([])), unfetched, "GitRepository/shop cannot be fetched"),
    ] {
        let spec = json!({"suspend": is_suspended, "sourceRef": {"kind": "GitRepository", "name": "shop"}});
        let app = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec, status);
        assert_eq!(
            outcome(vec![app, object("source.toolkit.fluxcd.io/v1", "GitRepository", json!({}), of_source)]),
            expected
        );
    }
}

#[test]
fn an_app_of_apps_waits_for_a_child_whose_chart_the_commit_has_changed() {
    let resources =
        json!([{"group": "argoproj.io", "version": "v1alpha1", "kind": "Application", "namespace": "n", "name": "db"}]);
    let status = json!({"sync": {"status": "Synced", "revision": "b".repeat(40)}, "resources": resources});
    let parent =
        object("argoproj.io/v1alpha1", "Application", json!({"source": {"repoURL": "https://git.example/a"}}), status);
    for (compared, expected) in [("1.0.0", "Application/db has yet to sync"), ("2.0.0", "done")] {
        let spec =
            json!({"source": {"chart": "db", "targetRevision": "2.0.0", "helm": {}}, "syncPolicy": {"automated": {}}});
        let sync = json!({"status": "Synced", "comparedTo": {"source": {"chart": "db", "targetRevision": compared}}});
        let mut child = object("argoproj.io/v1alpha1", "Application", spec, json!({"sync": sync}));
        child["metadata"]["name"] = "db".into();
        assert_eq!(outcome(vec![parent.clone(), child]), expected);
    }
}

#[test]
fn so_is_an_application() {
    let [old, new] = ["a", "b"].map(|letter| letter.repeat(40));
    let operation = |phase: &str, commit: &str| json!({"phase": phase, "syncResult": {"revision": commit}});
    let error = |message: &str| json!([{"type": "ComparisonError", "message": message}]);
    for (status, expected) in [
        (
            json!({"sync": {"status": "Synced", "revision": new}, "operationState": operation("Succeeded", &old)}),
            "done",
        ),
        (
            json!({"sync": {"status": "Synced", "revision": new}, "operationState": operation("Running", &new)}),
            "is syncing the commit",
        ),
        (
            json!({"sync": {"status": "OutOfSync", "revision": new}, "operationState": operation("Failed", &old)}),
            "has yet to see the commit",
        ),
        (json!({"operationState": operation("Failed", &new)}), "has failed to sync"),
        (
            json!({"sync": {"status": "Synced", "revision": new}, "operationState": operation("Failed", &new)}),
            "has failed to sync",
        ),
        (
            json!({"sync": {"status": "Synced", "revision": new, "comparedTo": {"source": {"path": "earlier"}}}}),
            "has yet to see the commit, and has bbbbbbb",
        ),
        (json!({"sync": {"status": "Synced", "revision": new}, "health": {"status": "Degraded"}}), "is degraded"),
        (json!({"conditions": error("kustomize build failed")}), "has yet to see the commit"),
        (json!({"conditions": error("kustomize build failed"), "sync": {"revision": new}}), "cannot be rendered"),
        (json!({"conditions": error("rpc error: Authentication required")}), "cannot fetch its source"),
    ] {
        let app = object("argoproj.io/v1alpha1", "Application", json!({"syncPolicy": {"automated": {}}}), status);
        assert_eq!(outcome(vec![app]).trim_start_matches("Application/shop "), expected);
    }
}
