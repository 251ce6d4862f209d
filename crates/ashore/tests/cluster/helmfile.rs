use crate::{
    sources::{encrypt, repository},
    support::{lab::*, run},
};

#[test]
fn the_example_deploys_in_order_by_environment_and_selector() {
    for lab in [Lab::new().with_examples(), Lab::new().with_examples().with_older_tools()] {
        lab.ashore("plan helmfile --json").ok().did("Deployment/db", "created").did("Deployment/web", "created");
        lab.ashore("apply helmfile --json").ok().has("/releases/0/release", "db").has("/releases/1/status", "deployed");
        lab.ashore("apply helmfile --json").ok().changed(false).has("/releases/1/revision", 1);
        let run = lab.ashore("apply helmfile --json --env prod -l tier=front").ok().has("/releases/0/revision", 2);
        assert_eq!(
            (run.json["releases"].as_array().unwrap().len(), &lab.get("deployment/web")["spec"]["replicas"]),
            (1, &2.into())
        );
        lab.ashore("apply helmfile --json").fails(2, "wrong-environment");
        lab.ashore("apply helmfile --json -l tier=none").fails(2, "unreadable-source");
        lab.ashore("delete helmfile --json --yes --env prod").ok().has("/releases/0/release", "web");
        assert_eq!(lab.helm("list -q"), "");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn each_release_is_diagnosed_in_its_own_namespace() {
    let (lab, other) = (Lab::new().with_examples(), Lab::new());
    let helmfile = |tag: &str, more: &str| {
        let second = format!(
            "{{name: web, namespace: {}, chart: ./chart, set: [{{name: image.tag, value: {tag}}}]}}",
            other.namespace
        );
        lab.write("releases.yaml", &format!("releases:\n- {{name: web, namespace: $NS, chart: ./chart{more}}}\n- {second}\n- {{name: last, chart: ./chart}}"));
        lab.ashore("apply releases.yaml --json --concurrency 1")
    };
    let run = helmfile("foreign", "").fails(1, "wrong-platform").has("/findings/0/namespace", other.namespace.as_str());
    run.has("/releases/0/status", "deployed").has("/releases/1/status", "failed").says("not reached: release last");
    helmfile("v1", ", installed: false")
        .ok()
        .has("/releases/0/status", "uninstalled")
        .has("/releases/1/status", "deployed");
    assert_eq!(lab.helm("list -q"), "last\n");
}

#[test]
fn a_pinned_context_is_never_overruled() {
    let lab = Lab::new().with_examples();
    lab.write("helmfile.yaml", "helmDefaults: {kubeContext: prod}\nreleases: [{name: web, chart: ./chart}]");
    lab.ashore("apply helmfile.yaml --json --context lab").fails(2, "usage").says("the helmfile says prod");
    lab.ashore("apply helmfile.yaml --json").fails(2, "usage").says("no context prod");
    lab.write(
        "helmfile.yaml",
        "environments: {live: {kubeContext: prod}}\n---\nreleases: [{name: web, chart: ./chart}]",
    );
    lab.ashore("apply helmfile.yaml --json --env live --context lab").fails(2, "usage").says("the helmfile says prod");
    for name in ["HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "HELM_KUBEASUSER", "HELM_KUBEASGROUPS"] {
        run(lab.command("apply chart --app web --json").env(name, "https://127.0.0.1:1")).fails(2, "usage").says(name);
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_release_sees_the_cluster_and_its_helmfile_runs_its_own_hooks() {
    for lab in [Lab::new(), Lab::new().with_older_tools()] {
        let seen = "version: '{{ .Capabilities.KubeVersion.Minor }}', revision: '{{ .Release.Revision }}', a: '{{ .Values.a }}' ";
        lab.chart(&config("seen", seen));
        let hook = "{events: [presync, postsync, preuninstall], command: sh, args: [-c, 'kubectl get cm -n $NS seen -o name >> log || echo none >> log']}";
        lab.write("values.yaml", "a: 1\nwrod: 2");
        lab.write("helmfile.yaml", &format!("helmDefaults: {{historyMax: 1}}\nreleases: [{{name: web, chart: ./c, values: [values.yaml], hooks: [{hook}]}}]"));
        lab.ashore("plan helmfile.yaml --json").ok().warns(&["unused-value"]).points_at("values.yaml:2");
        lab.ashore("apply helmfile.yaml --json").ok();
        assert_eq!(lab.read("log"), "none\nconfigmap/seen\n");
        lab.ashore("apply helmfile.yaml --json").ok();
        let version: serde_json::Value = lab.kubectl("get --raw /version").parse().unwrap();
        let data = &lab.get("configmap/seen")["data"];
        assert_eq!((&data["version"], &data["revision"], lab.statuses().len()), (&version["minor"], &"2".into(), 1));
        lab.ashore("delete helmfile.yaml --yes").ok();
        assert_eq!(lab.read("log").lines().count(), 5);
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_selector_reaches_nested_helmfiles_and_brings_no_other_release() {
    let lab = Lab::new();
    lab.chart(&config("'{{ .Release.Name }}'", ""));
    let patch =
        "strategicMergePatches: [{apiVersion: v1, kind: ConfigMap, metadata: {name: top}, data: {patched: 'yes'}}]";
    let nested = "[inner/a.yaml, {path: inner/b.yaml, selectors: [name=fixed]}]";
    lab.write("helmfile.yaml", &format!("helmfiles: {nested}\nreleases: [{{name: top, chart: ./c, {patch}}}]"));
    lab.write(
        "inner/a.yaml",
        "releases: [{name: front, chart: ../c, labels: {tier: front}}, {name: back, chart: ../c}]",
    );
    lab.write("inner/b.yaml", "releases: [{name: fixed, chart: ../c}, {name: never, chart: ../c}]");
    lab.ashore("apply helmfile.yaml -l tier=front").ok();
    assert_eq!(lab.helm("list -q"), "fixed\nfront\n");
    assert!(!lab.helm("get manifest front").contains("fixed"));
    lab.ashore("apply helmfile.yaml").ok();
    assert_eq!(
        (lab.helm("list -q"), &lab.get("configmap/top")["data"]["patched"]),
        ("back\nfixed\nfront\ntop\n".into(), &"yes".into())
    );
    lab.ashore("apply helmfile.yaml --json").ok().changed(false);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_release_and_its_hooks_go_where_the_helmfile_or_a_variable_says() {
    let (lab, prod) = (Lab::new(), Lab::new());
    lab.add_prod_context(&prod);
    lab.chart(&config("'{{ .Release.Name }}'", ""));
    let environments = "environments: {default: {}, live: {kubeContext: prod}}\n---";
    let hook = "hooks: [{events: [presync], command: kubectl, args: [create, configmap, 'hook-{{.Release.Name}}']}]";
    for (name, head, variable) in [
        ("by-environment", environments, ("HELMFILE_ENVIRONMENT", "live")),
        ("by-variable", "", ("HELMFILE_KUBE_CONTEXT", "prod")),
        ("by-args", "helmDefaults: {args: [--kube-context, prod]}", ("HELMFILE_ENVIRONMENT", "")),
    ] {
        lab.write("helmfile.yaml", &format!("{head}\nreleases: [{{name: {name}, chart: ./c, {hook}}}]"));
        run(lab.bare("apply helmfile.yaml --json").env(variable.0, variable.1)).ok().has("/context", "prod");
        assert!(!prod.get(&format!("configmap/{name}")).is_null(), "{name}");
        assert!(!prod.get(&format!("configmap/hook-{name}")).is_null(), "{name}");
    }
    let with_args = |args: &str| {
        lab.write("helmfile.yaml", &format!("helmDefaults: {{args: [{args}]}}\nreleases: [{{name: web, chart: ./c}}]"));
        lab.ashore("apply helmfile.yaml --json")
    };
    with_args("--kubeconfig=kubeconfig").fails(2, "usage").says("--kubeconfig in helmDefaults.args");
    with_args(&format!("--namespace, {}", prod.namespace)).ok().has("/releases/0/namespace", prod.namespace.as_str());
    assert_eq!(lab.helm("list -q"), "");
}

#[test]
fn the_current_context_is_refused_where_the_helmfile_means_another() {
    let (lab, prod) = (Lab::new(), Lab::new());
    lab.add_prod_context(&prod);
    let releases = "releases: [{name: web, chart: ./c}]";
    lab.chart(&config("a", "")).write("inner.yaml", releases);
    lab.write("outer.yaml", "helmDefaults: {kubeContext: prod}\nhelmfiles: [inner.yaml]\nreleases: []");
    lab.ashore("apply outer.yaml --json").fails(2, "usage").says("nested helmfiles name none");
    lab.ashore("plan outer.yaml --json --context prod").ok();

    run(&mut lab.program("kubectl", "--kubeconfig kubeconfig config use-context prod")).ok();
    lab.write("helmfile.yaml", &format!("environments: {{dev: {{}}, live: {{kubeContext: prod}}}}\n---\n{releases}"));
    for verb in ["apply", "delete --yes"] {
        lab.ashore(&format!("{verb} helmfile.yaml --json --env dev")).fails(2, "usage").says("environment live");
    }
    lab.ashore("plan helmfile.yaml --json --env dev --context prod").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn an_unsigned_chart_is_not_deployed_where_verify_is_set() {
    let lab = Lab::new();
    lab.chart(&config("unsigned", "")).helm("package c -d repository");
    let url = repository(&lab);
    for (repository, release, code, said) in [
        ("", "chart: ours/c, verify: true", "program-failed", "provenance"),
        ("verify: true", "chart: ours/c", "program-failed", "provenance"),
        ("", "chart: ./repository/c-1.0.0.tgz, verify: true", "program-failed", "provenance"),
        ("", "chart: ./c, verify: true", "usage", "has no signature"),
    ] {
        let repositories = format!("repositories: [{{name: ours, url: '{url}', {repository}}}]");
        lab.write("helmfile.yaml", &format!("{repositories}\nreleases: [{{name: web, {release}}}]"));
        lab.ashore("apply helmfile.yaml --json").fails(2, code).says(said);
    }
    assert_eq!(lab.helm("list -q"), "");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_patched_release_keeps_its_crds_and_sees_the_cluster() {
    for lab in [Lab::new(), Lab::new().with_older_tools()] {
        let kept = r#"{{ dig "data" "word" (randAlpha 20) (lookup "v1" "ConfigMap" .Release.Namespace "kept") }}"#;
        lab.chart(&(config("kept", &format!("word: '{kept}'")) + &widget("one")));
        lab.write("c/crds/widget.yaml", &definition().replace("subresources: {status: {}}, ", ""));
        let patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {patched: 'yes'}}";
        lab.write("helmfile.yaml", &format!("releases: [{{name: web, chart: ./c, strategicMergePatches: [{patch}]}}]"));
        lab.ashore("render helmfile.yaml").ok().says("kind: CustomResourceDefinition");
        lab.ashore("apply helmfile.yaml --json").ok().did("Widget/one", "created");
        assert_eq!(lab.get("configmap/kept")["data"]["patched"], "yes");
        lab.ashore("apply helmfile.yaml --json").ok().changed(false);
        lab.kubectl("delete crd widgets.$NS.example --wait=false");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn each_key_of_a_release_is_honoured_or_warned_of() {
    let lab = Lab::new();
    lab.chart(&config("taken", "a: '{{ .Values.a }}'")).kubectl_apply(&config("taken", ""), "");
    let hook = "hooks: [{events: [preuninstall], command: touch, args: [saved]}]";
    let apply = |keys: &str| {
        let defaults = "helmDefaults: {wait: true, syncArgs: [--set, a=synced]}";
        lab.write("helmfile.yaml", &format!("{defaults}\nreleases: [{{name: web, chart: ./c, {keys}}}]"));
        lab.ashore("apply helmfile.yaml --json")
    };
    apply("takeOwnership: true, description: ours").ok().never_says("ignored-setting");
    assert_eq!(lab.get("configmap/taken")["data"]["a"], "synced");
    assert!(lab.helm("history web").contains("ours"));
    apply("force: true").ok().warns(&["ignored-setting"]).says("force of release web").points_at("helmfile.yaml");
    apply("installed: false, cascade: orphan").fails(1, "usage").says("cascade: orphan");
    apply(&format!("installedTemplate: 'false', {hook}")).ok().has("/releases/0/status", "uninstalled");
    assert!(lab.path("saved").exists());
}

#[test]
#[ignore = "scripts/test --all"]
fn render_gives_each_object_the_namespace_of_its_release() {
    let lab = Lab::offline();
    let role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: all}\n";
    lab.chart(&[&config("plain", ""), &config("placed, namespace: own", ""), role, &widget("one")].concat());
    lab.write("c/crds/widget.yaml", &definition().replace("Namespaced", "Cluster"));
    lab.write(
        "helmfile.yaml",
        "releases: [{name: a, namespace: one, chart: ./c}, {name: b, namespace: two, chart: ./c}]",
    );
    let rendered = lab.ashore("render helmfile.yaml --json").ok().json;
    let placed = rendered["items"].as_array().unwrap().iter().filter_map(|object| {
        Some(format!("{}/{}", object["metadata"]["namespace"].as_str()?, object["metadata"]["name"].as_str()?))
    });
    assert_eq!(placed.collect::<Vec<_>>(), ["one/plain", "own/placed", "two/plain", "own/placed"]);

    lab.chart(&config("plain", "")).write("helmfile.yaml", "releases: [{name: a, chart: ./c}]");
    lab.write("ashore.yaml", "name: shop\nsteps: [{helm: {chart: c, release: a, namespace: own}}]");
    let render = |source: &str| lab.ashore(&format!("render {source} --json --skip-crds")).ok();
    render("helmfile.yaml").has("/items/0/metadata/namespace", lab.namespace.as_str());
    render("ashore.yaml").has("/items/0/metadata/namespace", "own");
}

#[test]
fn a_plan_names_the_hooks_that_it_runs_and_runs_none_of_another_release() {
    let lab = Lab::new();
    lab.chart(&config("'{{ .Release.Name }}'", ""));
    let release = |name: &str| {
        format!("{{name: {name}, chart: ./c, hooks: [{{events: [prepare], command: touch, args: [ran-{name}]}}]}}")
    };
    lab.write("helmfile.yaml", &format!("releases: [{}, {}]", release("web"), release("db")));
    lab.ashore("plan helmfile.yaml -l name=web").ok().says("prepare hook of release web").never_says("release db");
    assert!(lab.path("ran-web").exists() && !lab.path("ran-db").exists());
}

#[test]
#[ignore = "scripts/test --all"]
fn a_kustomization_as_a_chart_keeps_what_its_own_charts_render() {
    let lab = Lab::offline();
    lab.write("k/charts/inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}");
    lab.write("k/charts/inner/values.yaml", "{}");
    lab.write("k/charts/inner/templates/all.yaml", &config("inner", ""));
    lab.write("k/own.yaml", &config("own", ""));
    lab.write("k/kustomization.yaml", "resources: [own.yaml]\nhelmCharts: [{name: inner, releaseName: inner}]");
    lab.write("helmfile.yaml", "releases: [{name: web, chart: ./k}]");
    lab.ashore("render helmfile.yaml").ok().says("name: inner").says("name: own");
}

#[test]
fn a_selector_tells_a_release_from_its_namesake_in_another_context() {
    let lab = Lab::offline();
    lab.chart(&config("'{{ .Values.place }}'", ""));
    let release = |place: &str| {
        format!(
            "- {{name: web, chart: ./c, kubeContext: {place}, labels: {{in: {place}}}, values: [{{place: {place}}}]}}\n"
        )
    };
    lab.write("helmfile.yaml", &format!("releases:\n{}{}", release("east"), release("west")));
    lab.ashore("render helmfile.yaml --json")
        .ok()
        .has("/items/0/metadata/name", "east")
        .has("/items/1/metadata/name", "west");
    lab.ashore("render helmfile.yaml --json -l in=west").ok().has("/items/0/metadata/name", "west");
}

#[test]
fn releases_in_several_contexts_go_each_to_its_own_in_the_order_of_their_needs() {
    let (lab, other) = (Lab::new(), Lab::new());
    lab.add_prod_context(&other);
    lab.chart(&config("'{{ .Release.Name }}'", "place: {{ .Values.place }} "));
    let releases = [
        "{name: last, chart: ./c, kubeContext: lab, namespace: $NS, needs: [prod/$FAR/web], values: [{place: last}]}",
        "{name: web, chart: ./c, kubeContext: prod, namespace: $FAR, needs: [lab/$NS/web], values: [{place: far}]}",
        "{name: web, chart: ./c, kubeContext: lab, namespace: $NS, values: [{place: near}]}",
    ];
    lab.write("helmfile.yaml", &format!("releases: [{}]", releases.join(", ").replace("$FAR", &other.namespace)));
    let ashore = |line: &str| run(&mut lab.bare(&format!("{line} helmfile.yaml --json")));
    ashore("plan --exit-code").exits(4).has("/targets/0/name", "lab").has("/targets/1/name", "prod");
    ashore("plan --out plan").fails(2, "usage").says("several contexts");
    ashore("apply --context prod").fails(2, "usage");
    ashore("apply").ok().has("/targets/0/report/releases/1/release", "last");
    let places = [&lab, &other].map(|lab| lab.get("configmap/web")["data"]["place"].clone());
    assert_eq!(places, ["near", "far"]);
    ashore("apply").ok().changed(false);
    ashore("delete --yes").ok();
    assert_eq!((lab.helm("list -q"), other.helm("list -q")), Default::default());
}

#[test]
fn secrets_need_sops_and_no_plugin() {
    for mut lab in [Lab::new(), Lab::new().with_older_tools()] {
        lab.chart(&config("a", "own: {{ .Values.own }}, shared: {{ .Values.shared }} "));
        lab.write("own.yaml", "own: Zq9-of-the-release");
        lab.write("shared.yaml", "shared: Zq9-of-the-environment");
        encrypt(&mut lab, &[("own.yaml", ""), ("shared.yaml", "")]);
        let release =
            "releases: [{name: web, chart: ./c, secrets: [own.yaml], values: [{shared: '{{ .Values.shared }}'}]}]";
        lab.write(
            "helmfile.yaml.gotmpl",
            &format!("environments: {{default: {{secrets: [shared.yaml]}}}}\n---\n{release}"),
        );
        lab.ashore("plan helmfile.yaml.gotmpl").ok().says("ConfigMap/a").never_says("Zq9");
        lab.ashore("apply helmfile.yaml.gotmpl --json").ok().never_says("Zq9");
        let data = lab.get("configmap/a")["data"].clone();
        assert_eq!([&data["own"], &data["shared"]], ["Zq9-of-the-release", "Zq9-of-the-environment"]);
    }
}
