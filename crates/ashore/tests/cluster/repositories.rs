//! `render --gitops` and `plan --gitops --base`, with the real git, Helm and kustomize.

use serde_json::Value;

use crate::support::{Run, lab::*, repository::*, run};

fn plan(lab: &Lab, flags: &str) -> Run {
    run(&mut lab.bare(&format!("plan cluster --gitops --base main -o json {flags}")))
}

fn rendered(lab: &Lab, flags: &str) -> Vec<Value> {
    let output = lab.bare(&format!("render cluster --gitops -o json {flags}")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["items"].as_array().unwrap().clone()
}

fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind}/{name} in {objects:#?}"))
}

fn flux() -> Lab {
    let lab = Lab::offline();
    lab.site_chart();
    let apps = "path: ./apps\nprune: true\ntargetNamespace: $NS\ncomponents: [../extra]\nimages: [{name: web, newTag: '2'}]\n\
        patches: [{target: {name: plain}, patch: '- {op: add, path: /data/patched, value: done}'}]\n\
        postBuild: {substitute: {count: '3'}, substituteFrom: [{kind: ConfigMap, name: variables}]}";
    lab.write(
        "cluster/all.yaml",
        &(fleet_source()
            + &kustomization("apps", apps)
            + &kustomization("settings", "path: settings\ntargetNamespace: $NS")),
    );
    lab.write(
        "settings/all.yaml",
        &(config("variables", "colour: red, count: '1'")
            + &config("sizes", "values.yaml: '{size: large, colour: white}'")),
    );
    lab.write(
        "extra/kustomization.yaml",
        "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [extra.yaml]}",
    );
    lab.write("extra/extra.yaml", &config("extra", "script: 'echo $${HOME}'"));
    lab.write("apps/plain.yaml", &(config("plain", "a: b") + &claim("data", "ReadWriteOnce", "1Gi")));
    lab.write(
        "apps/web/web.yaml",
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: ${count}\n  selector: {matchLabels: {app: web}}\n  \
         template:\n    spec:\n      containers: [{name: web, image: web, envFrom: [{configMapRef: {name: plain}}]}]\n",
    );
    let release = "chart: {spec: {chart: charts/site, sourceRef: {kind: GitRepository, name: fleet}}}\n\
        valuesFrom: [{kind: ConfigMap, name: sizes}]\nvalues:\n  colour: ${colour}\ncommonMetadata: {labels: {team: shop}}\n\
        postRenderers: [{kustomize: {patches: [{target: {name: site}, patch: '- {op: add, path: /data/late, value: done}'}]}}]";
    lab.write("apps/site.yaml", &helm_release("site", release));
    lab.commit();
    lab
}

#[test]
fn a_flux_repository_is_built_with_every_edit_of_its_kustomizations_and_releases() {
    let lab = flux();
    let objects = rendered(&lab, "");
    let (web, site) = (named(&objects, "Deployment", "web"), named(&objects, "ConfigMap", "site"));
    assert_eq!(web["metadata"]["namespace"], *lab.namespace);
    assert_eq!(web["spec"]["replicas"], 3);
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["image"], "web:2");
    assert_eq!(named(&objects, "ConfigMap", "plain")["data"]["patched"], "done");
    assert_eq!(named(&objects, "ConfigMap", "extra")["data"]["script"], "echo ${HOME}");
    assert_eq!(site["data"], serde_json::json!({"colour": "red", "size": "large", "late": "done"}));
    assert_eq!(site["metadata"]["labels"]["team"], "shop");
    assert_eq!(lab.git("status --porcelain"), "");
}

#[test]
fn two_commits_are_compared_through_their_variables_and_what_is_pruned_is_named() {
    let lab = flux();
    plan(&lab, "--strict").ok().changed(false);
    lab.edit("settings/all.yaml", "colour: red", "colour: blue");
    plan(&lab, "--exit-code").exits(4).did("ConfigMap/site", "updated").did("Deployment/web", "unchanged");
    std::fs::remove_file(lab.path("apps/plain.yaml")).unwrap();
    let run = plan(&lab, "")
        .ok()
        .did("PersistentVolumeClaim/data", "deleted")
        .warns(&["controller-prunes", "missing-configmap"]);
    run.says("apps/web/web.yaml");
    let markdown = crate::support::run(&mut lab.bare("plan cluster --gitops --base main -o markdown")).ok();
    markdown.says("<details open><summary><code>Kustomization/").says("<details><summary><code>HelmRelease/");
    lab.edit("cluster/all.yaml", "prune: true", "prune: false");
    plan(&lab, "").ok().did("PersistentVolumeClaim/data", "kept").warns(&[]);
}

#[test]
fn a_chart_version_that_does_not_exist_is_an_error_at_its_line() {
    let lab = Lab::offline();
    lab.site_chart();
    assert!(lab.program("helm", "package charts/site --destination mirror").output().unwrap().status.success());
    let release =
        "chart:\n  spec:\n    chart: site\n    version: 1.x\n    sourceRef: {kind: HelmRepository, name: public}";
    lab.write(
        "cluster/all.yaml",
        &(helm_release("site", release) + &source("HelmRepository", "public", "url: https://charts.example")),
    );
    lab.commit();
    plan(&lab, "--source https://charts.example=mirror --strict").ok();
    lab.edit("cluster/all.yaml", "1.x", "99.0.0");
    plan(&lab, "--source https://charts.example=mirror").fails(2, "unreadable-source").points_at("cluster/all.yaml:9");
}

#[test]
fn an_application_set_makes_the_same_apps_in_either_dialect_and_one_that_drops_some_fails_a_strict_plan() {
    let set = |go: bool, name: &str, path: &str, colour: &str| {
        let generators = format!(
            "generators:\n- matrix:\n    generators:\n    - git: {{repoURL: '{URL}', revision: HEAD, directories: [{{path: 'charts/*'}}]}}\n    \
             - merge:\n        mergeKeys: [stage]\n        generators:\n        - list: {{elements: [{{stage: test, colour: red}}, {{stage: prod, colour: red}}]}}\n        \
             - git: {{repoURL: '{URL}', revision: HEAD, pathParamPrefix: own, files: [{{path: 'stages/*.json'}}]}}"
        );
        let source = format!(
            "{{repoURL: '{URL}', path: '{path}', helm: {{parameters: [{{name: colour, value: '{colour}'}}]}}}}"
        );
        let template = format!(
            "template:\n  metadata: {{name: '{name}'}}\n  spec: {{destination: {{namespace: shop}}, source: {source}}}"
        );
        application_set("sites", &format!("goTemplate: {go}\n{generators}\n{template}"))
    };
    for text in [
        set(false, "{{path.basename}}-{{ stage }}", "{{path}}", "{{colour}}"),
        set(true, "{{ .path.basename | upper | normalize }}-{{ .stage }}", "{{ .path.path }}", "{{ .colour }}"),
    ] {
        let lab = Lab::offline();
        lab.site_chart();
        lab.write("stages/prod.json", r#"{"stage": "prod", "colour": "green,ish"}"#);
        lab.write("cluster/set.yaml", &text);
        lab.commit();
        let objects = rendered(&lab, "");
        let colours = ["site-test", "site-prod"].map(|name| &named(&objects, "ConfigMap", name)["data"]["colour"]);
        assert_eq!(colours, ["red", "green,ish"]);
        lab.edit("cluster/set.yaml", ", {stage: prod, colour: red}", "");
        let run = plan(&lab, "--strict")
            .exits(1)
            .did("Application/site-prod", "deleted")
            .did("ConfigMap/site-prod", "deleted");
        run.warns(&["controller-prunes"]).says("and with it 1 object");
    }
}

#[test]
fn a_pinned_source_is_read_at_its_tag_and_another_repository_is_fetched() {
    let (mut lab, other) = (Lab::offline(), Lab::offline());
    other.write("values.yaml", "size: fetched");
    other.commit();
    other.git("tag v1.4.0");
    other.write("values.yaml", "size: unreleased");
    other.commit();
    let alias = format!("url.{}.insteadOf", other.folder().display());
    let settings =
        [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", &alias), ("GIT_CONFIG_VALUE_0", "https://git.example/other")];
    lab.environment.extend(settings.map(|(name, value)| (name, value.into())));
    lab.site_chart();
    lab.commit();
    lab.git("tag released");
    lab.edit("charts/site/values.yaml", "grey", "black");
    let sources = format!(
        "sources:\n- {{repoURL: '{URL}', targetRevision: released, path: charts/site, helm: {{valueFiles: [$values/values.yaml]}}}}\n\
         - {{repoURL: 'https://git.example/other', targetRevision: 1.x, ref: values}}"
    );
    let latest =
        application("latest", &format!("source: {{repoURL: '{URL}.git', targetRevision: main, path: charts/site}}"));
    lab.write("cluster/apps.yaml", &(application("pinned", &sources) + &latest));
    let objects = rendered(&lab, "");
    assert_eq!(
        named(&objects, "ConfigMap", "pinned")["data"],
        serde_json::json!({"colour": "grey", "size": "fetched"})
    );
    assert_eq!(named(&objects, "ConfigMap", "latest")["data"]["colour"], "black");
}

#[test]
fn what_cannot_be_expanded_is_never_a_silent_pass() {
    let lab = Lab::offline();
    lab.site_chart();
    lab.write("lib/main.jsonnet", "{}");
    let of = |source: &str| application("app", &format!("source: {{repoURL: '{URL}', {source}}}"));
    let outside = format!("path: charts/site, helm: {{valueFiles: ['{}etc/hosts']}}", "../".repeat(12));
    for (text, exit, said) in [
        (of("path: lib"), 1, "main.jsonnet is jsonnet"),
        (of("path: lib, plugin: {name: tanka}"), 1, "a plugin makes its objects"),
        (application_set("set", "generators: [{pullRequest: {}}]"), 1, "its generator pullRequest"),
        (kustomization("app", "path: ./lib"), 1, "GitRepository/fleet of namespace"),
        (
            fleet_source()
                + &kustomization("app", "path: lib\ndependsOn: [{name: bases}]")
                + &kustomization("base", "path: lib"),
            1,
            "would never sync",
        ),
        (fleet_source() + &kustomization("app", "path: lib").replace("name: fleet", "name: fleat"), 2, "did you mean"),
        (
            application_set(
                "set",
                "generators: [{list: {elements: [{a: b}]}}]\ntemplate: {metadata: {name: x}, spec: {source: {path: '{{c}}'}}}",
            ),
            2,
            "no generator gives",
        ),
        (of("path: libs"), 2, "did you mean"),
        (of(&outside), 2, "lies outside its repository"),
        (config("plain", "a: b"), 2, "has no Application"),
    ] {
        lab.write("cluster/app.yaml", &text);
        lab.commit();
        plan(&lab, "--strict").exits(exit).says(said);
    }
}

#[test]
fn a_secret_with_no_key_is_compared_by_its_ciphertext_and_a_random_value_is_no_change() {
    let lab = Lab::offline();
    lab.site_chart();
    lab.write("charts/site/templates/token.yaml", &secret("token", "token: '{{ randAlphaNum 16 }}'"));
    let encrypted = secret("login", "password: 'ENC[AES256_GCM,data:one,iv:a,tag:b,type:str]'")
        + "sops: {mac: 'ENC[AES256_GCM,data:m,iv:a,tag:b,type:str]'}\n";
    lab.write("apps/login.yaml", &encrypted);
    lab.write(
        "apps/site.yaml",
        &helm_release("site", "chart: {spec: {chart: charts/site, sourceRef: {kind: GitRepository, name: fleet}}}"),
    );
    lab.write("cluster/all.yaml", &(fleet_source() + &kustomization("apps", "path: apps")));
    lab.commit();
    plan(&lab, "").ok().changed(false).warns(&["not-expanded"]).says("sops cannot decrypt Secret/login");
    lab.edit("apps/login.yaml", "data:one", "data:two");
    plan(&lab, "").ok().did("Secret/login", "updated").did("Secret/token", "unchanged");
    assert!(rendered(&lab, "").iter().all(|object| object["metadata"]["name"] != "login"));
}

#[test]
fn a_hook_is_planned_as_one() {
    let lab = flux();
    lab.write("apps/hook.yaml", &annotated(&config("hook", "k: v"), "argocd.argoproj.io/hook: PreSync"));
    plan(&lab, "").ok().says("it is a PreSync hook");
}
