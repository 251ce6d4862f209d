//! What a chart renders, and how its values are given. Helm itself is the witness.

use serde_json::{Value, json};

use crate::support::{Running, lab::*, run};

crate::on_both_helms! {
    #[ignore = "scripts/test --all"]
    the_render_is_helms_own,
    #[ignore = "scripts/test --all"]
    many_passwords_are_kept_by_few_requests,
    #[ignore = "scripts/test --all"]
    what_the_server_refuses_is_never_written,
    values_are_given_and_kept_as_with_helm,
    #[ignore = "scripts/test --all"]
    a_finding_points_at_what_gave_the_value,
    crds_are_updated_and_never_pruned,
    only_the_crds_of_enabled_subcharts_are_installed,
    a_post_renderer_rewrites_the_objects,
    a_chart_comes_from_a_registry,
    a_crd_may_move_out_of_the_templates,
    helms_errors_echo_no_password,
}

fn values(lab: &Lab) -> Value {
    lab.helm("get values web -o json").parse().unwrap()
}

fn the_render_is_helms_own(lab: &Lab) {
    let facts = [
        ".Release.Revision",
        ".Release.IsUpgrade",
        ".Release.IsInstall",
        ".Release.Service",
        ".Capabilities.KubeVersion",
        ".Capabilities.HelmVersion.Version",
        r#".Capabilities.APIVersions.Has "policy/v1beta1""#,
        r#".Capabilities.APIVersions.Has "apps/v1/Deployment""#,
        r#"dig "data" "a" "none" (lookup "v1" "ConfigMap" .Release.Namespace "given")"#,
        r#"len (lookup "v1" "ServiceAccount" "kube-public" "").items"#,
        r#"lookup "v1" "Secret" .Release.Namespace "absent""#,
        "tpl .Values.hidden .",
    ];
    let data: String =
        facts.iter().enumerate().map(|(index, fact)| format!("f{index}: {{{{ {fact} | quote }}}}, ")).collect();
    lab.chart(&config("'{{ .Release.Name }}'", &data)).write("c/values.yaml", "hidden: '{{ .Release.Revision }}'");
    lab.kubectl_apply(&config("given", "a: b"), "");
    for revision in ["1", "2", "3"] {
        lab.release("apply", "").ok();
        lab.helm("upgrade --install own c");
        let (ours, helms) = (lab.get("configmap/web"), lab.get("configmap/own"));
        assert_eq!(
            (&ours["data"], &ours["data"]["f11"], &ours["data"]["f8"]),
            (&helms["data"], &revision.into(), &"b".into())
        );
    }
}

fn many_passwords_are_kept_by_few_requests(lab: &Lab) {
    let kept =
        r#"{{ dig "data" "p" (randAlphaNum 24 | b64enc) (lookup "v1" "Secret" $.Release.Namespace (print "s" .)) }}"#;
    lab.chart(&format!("{{{{ range until 40 }}}}\n---\napiVersion: v1\nkind: Secret\nmetadata: {{name: s{{{{ . }}}} }}\ndata: {{p: {kept} }}\n{{{{ end }}}}"));
    // This one is nobody's yet, and so is in no list of a release's Secrets.
    lab.kubectl_apply(&secret("s30", "p: from-before"), "");
    lab.release("apply", "").fails(1, "owned-elsewhere").says("--adopt");
    lab.release("apply", "--adopt").ok();
    let passwords = || lab.kubectl("get secrets -l app.kubernetes.io/managed-by=Helm -o jsonpath={.items[*].data.p}");
    let first = passwords();
    let again = lab.release("apply", "-v").ok().changed(false);
    assert!(again.stderr.matches("/secrets").count() < 12 && again.writes().is_empty(), "{again}");
    lab.release("apply", "--set other=1").ok().has("/revision", 2);
    assert!(passwords() == first && first.contains("ZnJvbS1iZWZvcmU="));
}

fn what_the_server_refuses_is_never_written(lab: &Lab) {
    lab.chart(&(config("a", "") + &service("a", "type: Clusterip, ports: [{port: 80}]")));
    lab.release("plan", "").fails(1, "invalid-manifest");
    assert_eq!(lab.release("apply", "-v").fails(1, "invalid-manifest").changed(false).writes(), [""; 0]);
    let hook = annotated(&job("Bad_Name", "true", ""), "helm.sh/hook: post-install");
    assert_eq!(
        lab.chart(&(config("a", "") + &hook)).release("apply", "-v").fails(1, "invalid-manifest").writes(),
        [""; 0]
    );
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(1 << 20).collect();
    lab.chart(&config("a", "")).write("c/noise.txt", &noise);
    lab.release("apply", "").fails(1, "invalid-manifest").says(".helmignore").changed(false);
    std::fs::remove_file(lab.path("c/noise.txt")).unwrap();
    // Helm 3 lets the server drop a field that it does not know, and Helm 4 does not.
    lab.chart(&service("a", "ports: [{port: 80}], colour: red"));
    let helms = run(&mut lab.program("helm", "-n $NS install own c"));
    run(&mut lab.program("helm", "-n $NS uninstall own"));
    let ours = lab.release("apply", "").says("colour");
    assert_eq!(ours.code, helms.code, "{ours}");
}

fn values_are_given_and_kept_as_with_helm(lab: &Lab) {
    lab.chart(&config("all", "all: {{ toJson .Values | quote }} ")).write("c/values.yaml", "d: old");
    lab.write("a.yaml", "a: 1");
    lab.write("note.txt", "one\ntwo");
    let all = r#"-f a.yaml --set-file f=note.txt --set-json j={"k":[1]} --set-literal l=x,y=z --set-string s=1 --description mine"#;
    lab.release("apply", all).ok().warns(&[]);
    assert_eq!(values(lab), json!({"a": 1, "f": "one\ntwo", "j": {"k": [1]}, "l": "x,y=z", "s": "1"}));
    assert!(lab.helm("history web").contains("mine"));
    lab.release("apply", "").ok().changed(false);
    lab.release("apply", "--set a=2").ok();
    lab.write("c/values.yaml", "d: new");
    let rendered = || lab.get("configmap/all")["data"]["all"].as_str().unwrap().parse::<Value>().unwrap();
    lab.release("apply", "--set b=3 --reuse-values").ok();
    assert_eq!(rendered(), json!({"a": 2, "b": 3, "d": "old"}));
    lab.release("apply", "--set c=4 --reset-then-reuse-values").ok();
    assert_eq!(rendered(), json!({"a": 2, "b": 3, "c": 4, "d": "new"}));
    lab.release("apply", "--reset-values --history-max 2").ok().has("/revision", 5);
    assert_eq!((rendered(), lab.statuses()), (json!({"d": "new"}), vec!["superseded".into(), "deployed".into()]));
    lab.write("b.yaml", &config("b", ""));
    lab.release("apply", "-f b.yaml").fails(2, "usage").says("--values");

    lab.ashore("apply chart --app db --set replicas=0,image.digest=old").ok();
    let apply = || lab.ashore(&format!("apply chart --app db --json --image {IMAGE}:v2")).ok().warns(&[]);
    apply().changed(true);
    let values: Value = lab.helm("get values db -o json").parse().unwrap();
    assert_eq!(values, json!({"replicas": 0, "image": {"repository": IMAGE, "tag": "v2"}}));
    apply().changed(false);
}

fn a_finding_points_at_what_gave_the_value(lab: &Lab) {
    let plan = |flags: &str| lab.ashore(&format!("plan chart --app web --json {flags}"));
    lab.write("prod.yaml", "image:\n  tag: v2\nreplicas: -1\n");
    plan("--values prod.yaml").fails(1, "invalid-manifest").points_at("prod.yaml:3");
    plan("--values prod.yaml --set replicas=-2").fails(1, "invalid-manifest").points_at("--set replicas");
    plan("--set image.tag=a!b").fails(1, "image-name-invalid").points_at("--set image.tag");
    lab.write(
        "ashore.yaml",
        "name: a\nsteps:\n- helm:\n    chart: chart\n    release: web\n    set:\n      replicas: -1",
    );
    lab.ashore("plan --json").fails(1, "invalid-manifest").points_at("ashore.yaml:7");
    lab.write("prod.yaml", "global: {a: b}\nimage:\n  tga: v2\n");
    plan("--values prod.yaml").ok().warns(&["unused-value"]).points_at("prod.yaml:3").says(r#"did you mean \"tag\""#);
    lab.write("prod.yaml", "replicas: 1\nimage:\n\ttag: v2\n");
    plan("--values prod.yaml").fails(2, "program-failed").points_at("prod.yaml:3").says("not tabs");
    lab.edit("chart/values.yaml", "replicas: 1", "replicas: -1");
    plan("").fails(1, "invalid-manifest").points_at("chart/values.yaml:1");
    lab.helm("package chart");
    lab.ashore("plan server-1.0.0.tgz --app web --json").exits(1).points_at("server/templates/deployment.yaml:6");
}

fn schema(spec: &str) -> String {
    let own = format!("properties: {{spec: {{type: object, properties: {{{spec}}}}}}}");
    definition().replace("subresources: {status: {}}, ", "").replace("x-kubernetes-preserve-unknown-fields: true", &own)
}

fn crds_are_updated_and_never_pruned(lab: &Lab) {
    let (size, colour) = ("size: {type: integer}", "colour: {type: string}");
    let name = format!("CustomResourceDefinition/widgets.{}.example", lab.namespace);
    let if_known = |template: &str| {
        format!("{{{{ if .Capabilities.APIVersions.Has \"$NS.example/v1/Widget\" }}}}\n{template}{{{{ end }}}}")
    };
    lab.chart(&if_known(&widget("one"))).write("c/crds/widgets.yaml", &schema(size));
    lab.release("plan", "--skip-crds").ok().has("/objects", json!([]));
    lab.release("apply", "").ok().did(&name, "created").did("Widget/one", "created");
    lab.release("apply", "").ok().changed(false);
    assert_eq!(lab.get("crd/widgets.$NS.example")["metadata"]["annotations"], Value::Null);

    lab.chart(&widget("one").replace("size: 1", "size: 1, colour: red"))
        .write("c/crds/widgets.yaml", &schema(&format!("{size}, {colour}")));
    lab.release("apply", "").ok().did(&name, "updated");
    assert_eq!(lab.get("widgets.$NS.example/one")["spec"]["colour"], "red");
    lab.chart(&widget("one"));
    for (changed, said) in [(schema(size), "spec.colour"), (schema(size).replace("name: v1", "name: v2"), "version v1")]
    {
        lab.write("c/crds/widgets.yaml", &changed);
        let refused = lab.release("apply", "-v").exits(1).says("would-strand").says(said);
        assert_eq!(refused.writes(), [""; 0]);
    }
    lab.release("apply", "--skip-crds").ok().did("Widget/one", "updated");
    std::fs::remove_dir_all(lab.path("c/crds")).unwrap();
    lab.release("apply", "--delete-data").ok();
    lab.ashore("delete --app web --yes --delete-data").ok();
    lab.kubectl("delete --wait=false crd/widgets.$NS.example");
}

fn only_the_crds_of_enabled_subcharts_are_installed(lab: &Lab) {
    lab.chart(&config("a", ""));
    lab.edit(
        "c/Chart.yaml",
        "version: 1.0.0",
        "version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}]",
    );
    lab.write("c/values.yaml", "sub: {enabled: false}");
    lab.write("sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0, kubeVersion: '>=1.29.0-0'}");
    lab.write("sub/crds/widgets.yaml", &schema("size: {type: integer}"));
    lab.write("sub/templates/one.yaml", &widget("one"));
    lab.helm("package sub --destination c/charts");
    lab.release("apply", "").ok();
    assert_eq!(lab.get("crd/widgets.$NS.example"), Value::Null);
    lab.release("apply", "--set sub.enabled=true").ok().warns(&[]).did("Widget/one", "created");
    lab.kubectl("delete crd/widgets.$NS.example");
    lab.release("apply", "").ok().did("Widget/one", "created");
    lab.kubectl("delete --wait=false crd/widgets.$NS.example");
}

fn a_post_renderer_rewrites_the_objects(lab: &Lab) {
    lab.chart(&config("a", "word: before")).write("rewrite", "#!/bin/sh\nsed \"s/before/$1/\"\n");
    std::fs::set_permissions(lab.path("rewrite"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    lab.release("apply", "--post-renderer ./rewrite --post-renderer-args after").ok();
    assert_eq!(lab.get("configmap/a")["data"]["word"], "after");
}

fn a_chart_comes_from_a_registry(lab: &Lab) {
    let on_the_node = |line: &str| run(&mut lab.registry().beside(line));
    lab.chart(&config("a", "")).helm("package c");
    on_the_node("helm push c-1.0.0.tgz oci://registry.lab:5000/$NS --plain-http").ok();
    let apply = format!(
        "{} apply oci://registry.lab:5000/$NS/c --app web -n $NS --kubeconfig kubeconfig",
        env!("CARGO_BIN_EXE_ashore")
    );
    on_the_node(&format!("{apply} --plain-http --version 2.0.0")).exits(2).says("could not fetch the chart");
    on_the_node(&format!("{apply} --plain-http --version 1.0.0")).ok().says("1 created");
    on_the_node(&format!("{apply} --plain-http")).ok().says("1 unchanged");
}

fn a_crd_may_move_out_of_the_templates(lab: &Lab) {
    let name = format!("CustomResourceDefinition/widgets.{}.example", lab.namespace);
    lab.chart(&schema("size: {type: integer}")).release("apply", "").ok();
    lab.chart(&config("a", "")).write("c/crds/widgets.yaml", &schema("size: {type: integer}, colour: {type: string}"));
    lab.ashore("plan c --app other --json").ok().did(&name, "skipped");
    lab.release("apply", "").ok().did(&name, "updated");
    lab.release("apply", "").ok().changed(false);
    lab.ashore("delete --app web --yes --delete-data").ok();
    assert!(lab.kubectl("get crd/widgets.$NS.example -o yaml").contains("colour"));
    lab.kubectl("delete --wait=false crd/widgets.$NS.example");
}

fn helms_errors_echo_no_password(lab: &Lab) {
    lab.chart(&config("a", "")).release("apply", "--set db.password=Zq9-reused,db.url=Zq9-unnamed").ok();
    lab.write("plain.yaml", "db: {password: Zq9-in-a-file}");
    lab.chart("{{ fail (toJson .Values.db) }}").write("c/values.yaml", "db: {token: Zq9-by-default}");
    for flags in ["", "--reset-then-reuse-values", "--values plain.yaml"] {
        lab.release("plan", flags).fails(2, "program-failed").says("password").never_says("Zq9");
    }
    lab.write("plain.yaml", "tlsSecret: only-a-name");
    lab.chart(&config("a", "name: {{ .Values.tlsSecret }} "))
        .release("plan", "--values plain.yaml")
        .ok()
        .says("only-a-name");
}

#[test]
fn values_come_in_a_list_or_on_standard_input() {
    let lab = Lab::offline();
    lab.chart(&config("a", "all: 'is-{{ .Values.a }}{{ .Values.b }}{{ .Values.c }}' "));
    lab.write("a.yaml", "{a: 1, b: 1, c: 1}");
    lab.write("c.yaml", "c: 3");
    for flags in ["--values a.yaml,-,c.yaml", "-f a.yaml -f - -f c.yaml"] {
        let mut command = lab.command(&format!("render c --app web {flags}"));
        Running::start(&mut command, b"{b: 2, c: 2}").finish().ok().says("is-123");
    }
}
