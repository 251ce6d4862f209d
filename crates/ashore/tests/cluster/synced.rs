//! `--gitops` and `wait --revision` on a cluster. The test writes what Argo CD and Flux would, under their names.

use std::sync::Once;

use serde_json::{Value, json};

use crate::support::{lab::*, repository::*};

const KINDS: [(&str, &str, &str, &str); 6] = [
    ("source.toolkit.fluxcd.io", "v1", "OCIRepository", "ocirepositories"),
    ("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations"),
    ("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases"),
    ("source.toolkit.fluxcd.io", "v1", "GitRepository", "gitrepositories"),
    ("argoproj.io", "v1alpha1", "Application", "applications"),
    ("argoproj.io", "v1alpha1", "ApplicationSet", "applicationsets"),
];

/// The kinds stay on the cluster, since tests run side by side.
fn lab_with_the_kinds() -> Lab {
    static INSTALLED: Once = Once::new();
    let lab = Lab::new();
    INSTALLED.call_once(|| {
        let of_kind = |(group, version, kind, plural): (&str, &str, &str, &str)| {
            let text = definition().replace("$NS.example", group).replace("Widget", kind).replace("widgets", plural);
            text.replace("name: v1,", &format!("name: {version},"))
        };
        lab.kubectl_apply(&KINDS.map(of_kind).concat(), "--server-side");
        for (group, _, _, plural) in KINDS {
            lab.kubectl(&format!("wait --for condition=Established crd/{plural}.{group}"));
        }
    });
    lab
}

fn set_status(lab: &Lab, object: &str, status: &Value) {
    lab.write("status.json", &json!({"status": status}).to_string());
    lab.kubectl(&format!("patch {object} --subresource status --type merge --patch-file status.json"));
}

fn inventory(lab: &Lab, ids: &[&str]) -> Value {
    json!({"entries": ids.iter().map(|id| json!({"id": format!("{}_{id}", lab.namespace), "v": "v1"})).collect::<Vec<_>>()})
}

fn labelled(document: &str, group: &str, app: &str) -> String {
    let labels = format!("labels: {{{group}.toolkit.fluxcd.io/name: {app}, {group}.toolkit.fluxcd.io/namespace: $NS}}");
    document.replacen("metadata: {name:", &format!("metadata: {{{labels}, name:"), 1)
}

const AS_FLUX: &str = "--server-side --force-conflicts --field-manager kustomize-controller";
const SITE: &str = "chart: {spec: {chart: charts/site, sourceRef: {kind: GitRepository, name: fleet}}}";

#[test]
fn a_plan_is_the_dry_run_of_flux_and_shows_the_data_that_it_would_prune() {
    let lab = lab_with_the_kinds();
    let cluster = fleet_source() + &kustomization("apps", "path: apps\nprune: true\ntargetNamespace: $NS");
    let (settings, data) = (config("settings", "a: b, old: c"), claim("data", "ReadWriteOnce", "1Mi"));
    lab.write("cluster/all.yaml", &cluster);
    lab.write("apps/settings.yaml", &settings);
    lab.write("apps/data.yaml", &data);
    lab.commit();
    lab.kubectl_apply(&(cluster + &[settings, data].map(|own| labelled(&own, "kustomize", "apps")).concat()), AS_FLUX);
    set_status(
        &lab,
        "kustomization/apps",
        &json!({"inventory": inventory(&lab, &["settings__ConfigMap", "data__PersistentVolumeClaim"])}),
    );
    lab.ashore("plan cluster --gitops --strict -o json").ok().changed(false);

    lab.write("apps/settings.yaml", &config("settings", "a: b"));
    std::fs::remove_file(lab.path("apps/data.yaml")).unwrap();
    let run = lab
        .ashore("plan cluster --gitops -o json")
        .ok()
        .did("PersistentVolumeClaim/data", "deleted")
        .warns(&["controller-prunes"]);
    assert_eq!(run.object("ConfigMap/settings")["changes"], json!([{"path": "data.old", "before": "c"}]));
    lab.kubectl("annotate pvc/data kustomize.toolkit.fluxcd.io/prune=disabled");
    lab.ashore("plan cluster --gitops -o json").ok().did("PersistentVolumeClaim/data", "kept").warns(&[]);

    lab.write("apps/settings.yaml", &config("settings", "a: b").replace("\ndata:", "\ndate:"));
    lab.ashore("plan cluster --gitops -o json").exits(1).says("apps/settings.yaml");
    assert_eq!(lab.get("configmap/settings")["data"]["old"], "c");
}

#[test]
fn a_plan_for_argo_cd_removes_what_its_client_side_apply_wrote_and_keeps_its_marks() {
    let lab = lab_with_the_kinds();
    let app = application(
        "shop",
        &format!("source: {{repoURL: '{URL}', path: shop}}\nsyncPolicy: {{automated: {{prune: true}}}}"),
    );
    lab.write("cluster/shop.yaml", &app);
    lab.write(
        "shop/all.yaml",
        &(config("settings", "a: b, old: c")
            + &annotated(&job("migrate", "true", ""), "argocd.argoproj.io/hook: PreSync")),
    );
    lab.commit();
    let tracked = annotated(
        &config("settings", "a: b, old: c"),
        "argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:$NS/settings'",
    );
    lab.kubectl_apply(&(app + &tracked), "--field-manager argocd-controller");
    lab.ashore("plan cluster --gitops --strict -o json").ok().changed(false);
    lab.edit("shop/all.yaml", ", old: c", "");
    let run = lab.ashore("plan cluster --gitops --strict -o json").ok().did("Job/migrate", "created");
    assert_eq!(run.object("ConfigMap/settings")["changes"], json!([{"path": "data.old", "before": "c"}]));
}

#[test]
fn a_repository_is_deployed_with_no_controller_but_not_what_is_meant_for_another_cluster() {
    let lab = Lab::new();
    lab.site_chart();
    let apps = kustomization("apps", "path: apps\ntargetNamespace: $NS") + &kustomization("kinds", "path: kinds");
    lab.write("cluster/all.yaml", &(fleet_source() + &apps));
    lab.write("kinds/widget.yaml", &definition().replace("subresources: {status: {}}, ", ""));
    lab.write("apps/all.yaml", &(widget("first") + &helm_release("site", &format!("{SITE}\nvalues: {{colour: red}}"))));
    let far =
        application("far", &format!("source: {{repoURL: '{URL}', path: charts/site}}")).replace("in-cluster", "europe");
    lab.write("cluster/far.yaml", &far);
    lab.commit();
    lab.ashore("apply cluster --gitops -o json").fails(2, "not-expanded").says("cluster europe is the destination of");
    assert!(!lab.names("configmaps").concat().contains("site"));

    let apply = || lab.ashore("apply cluster --gitops --destination in-cluster --app fleet -o json");
    apply().ok().did("Widget/first", "created");
    assert_eq!(lab.get("configmap/site")["data"]["colour"], "red");
    assert!(lab.helm("list --short").contains("site") && !lab.names("configmaps").concat().contains("far"));
    apply().ok().changed(false);
    lab.edit("apps/all.yaml", "colour: red", "colour: blue");
    apply().ok();
    lab.ashore("status --app fleet").ok();
    lab.ashore("rollback --app fleet").ok();
    assert_eq!(lab.get("configmap/site")["data"]["colour"], "red");
    lab.ashore("delete --app fleet --yes --delete-data").ok();
}

#[test]
fn a_wait_ends_on_a_later_commit_and_judges_no_workload_that_the_commit_has_yet_to_mend() {
    let lab = lab_with_the_kinds();
    let [old, wanted, later] = [(); 3].map(|()| format!("main@sha1:{}", lab.commit()));
    lab.kubectl_apply(&(fleet_source() + &kustomization("apps", "path: apps") + &web("v1:v1")), AS_FLUX);
    let at = |commit: &str| json!({"observedGeneration": 1, "lastAppliedRevision": commit, "lastAttemptedRevision": commit, "inventory": inventory(&lab, &["web_apps_Deployment"])});
    set_status(&lab, "kustomization/apps", &at(&old));
    let line = format!("wait kustomization/apps --revision {} --settle 1s", &wanted[10..20]);
    let mut waiting = lab.start(&line);
    waiting.until("has yet to see the commit");
    lab.kubectl_apply(&web("v1"), AS_FLUX);
    lab.kubectl("rollout status deploy/web");
    set_status(&lab, "kustomization/apps", &at(&later));
    waiting.finish().ok().says("is live");

    lab.commit();
    lab.kubectl(r#"patch kustomization/apps --type merge --patch {"spec":{"suspend":true}}"#);
    lab.ashore("wait kustomization/apps --revision HEAD -o json").fails(1, "sync-stopped").says("is suspended");
}

#[test]
fn the_cause_behind_a_release_that_has_timed_out_is_named_with_the_commit_to_revert() {
    let lab = lab_with_the_kinds();
    let [good, bad] = [(); 2].map(|()| lab.commit());
    let release = labelled(&helm_release("site", SITE), "kustomize", "apps");
    lab.kubectl_apply(&(fleet_source() + &kustomization("apps", "path: apps") + &release), AS_FLUX);
    let workloads = [
        workload("Deployment", "web", "v1", "", "envFrom: [{secretRef: {name: login}}]"),
        workload("Deployment", "worker", "v1", "", ""),
    ];
    lab.kubectl_apply(&workloads.map(|own| labelled(&own, "helm", "site")).concat(), "--field-manager helm-controller");
    let history = [&bad, &good]
        .map(|own| json!({"lastReconciledStatus": "ReconciliationSucceeded", "metadata": {"revision": own}}));
    let members = inventory(&lab, &["site_helm.toolkit.fluxcd.io_HelmRelease"]).to_string().replace("\"v1\"", "\"v2\"");
    let status = json!({"observedGeneration": 1, "lastAppliedRevision": bad, "lastAttemptedRevision": bad, "history": history, "inventory": members.parse::<Value>().unwrap()});
    set_status(&lab, "kustomization/apps", &status);
    let timed_out =
        json!({"type": "Ready", "status": "False", "reason": "InstallFailed", "message": "context deadline exceeded"});
    set_status(&lab, "helmrelease/site", &json!({"observedGeneration": 1, "conditions": [timed_out]}));

    let revert = format!("git revert {good:.7}..{bad:.7}");
    for app in ["helmrelease/site", "kustomization/apps"] {
        lab.ashore(&format!("wait {app} --revision HEAD --grace 5s -o json")).fails(1, "missing-secret").says(&revert);
        lab.ashore(&format!("why {app} -o json")).exits(1).has("/findings/0/code", "missing-secret").says(&revert);
    }
    lab.kubectl("rollout status deploy/worker");
    lab.ashore("logs kustomization/apps").ok().says("web-");
}

#[test]
fn a_release_as_flux_has_installed_it_shows_no_change_and_loses_what_its_chart_drops() {
    let lab = lab_with_the_kinds();
    lab.site_chart();
    let kept = r#"{{ dig "data" "token" (randAlphaNum 16) (lookup "v1" "ConfigMap" .Release.Namespace "token") }}"#;
    let token = config("token", &format!("token: '{kept}', chart: '{{{{ .Chart.Version }}}}'"));
    lab.write("charts/site/templates/token.yaml", &token);
    lab.write(
        "charts/site/templates/extra.yaml",
        &format!("{{{{ if not .Values.lean }}}}\n{}{{{{ end }}}}", config("extra", "a: b")),
    );
    lab.helm("package charts/site --destination mirror");
    // Flux adds the digest of an OCI chart to its version.
    lab.helm("package charts/site --version 1.2.0+0123456789ab");
    lab.helm("install site site-1.2.0+0123456789ab.tgz");
    let release = helm_release("site", "chartRef: {kind: OCIRepository, name: site}\nvalues: {lean: false}");
    lab.write(
        "cluster/site.yaml",
        &(release + &source("OCIRepository", "site", "url: oci://charts.example/site\nref: {tag: 1.2.0}")),
    );
    lab.kubectl_apply(&lab.read("cluster/site.yaml"), AS_FLUX);
    let plan = || lab.ashore("plan cluster --gitops --source oci://charts.example=mirror -o json").ok();
    plan().changed(false);
    lab.edit("cluster/site.yaml", "lean: false", "lean: true");
    plan().did("ConfigMap/extra", "deleted").did("ConfigMap/token", "unchanged");
}
