//! A run goes where it is meant to go, with the variables that are meant, or it says so.

use crate::support::{Run, lab::*, run};

/// A stack with these environments, in the test's namespace.
fn stack(lab: &Lab, environments: &str) {
    let settings =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {env: '{{stack.env}}', tag: '{{tag}}'}}";
    lab.write(
        "ashore.yaml",
        &format!("name: shop\nnamespace: $NS\nvars: {{tag: v1}}\nenvironments: {{{environments}}}\nsteps:\n- {{name: settings, manifest: {settings}}}"),
    );
}

fn bare(lab: &Lab, line: &str) -> Run {
    run(&mut lab.bare(&format!("{line} --json")))
}

fn deployed_env(lab: &Lab) -> serde_json::Value {
    lab.get("configmap/settings")["data"]["env"].clone()
}

#[test]
fn a_record_knows_its_environment_and_refuses_another() {
    let lab = Lab::new();
    stack(&lab, "dev: {}, prod: {}");
    bare(&lab, "apply --env prod").ok();
    for line in ["apply", "plan", "delete --yes", "rollback", "status", "history"] {
        bare(&lab, &format!("{line} --env dev")).fails(2, "wrong-environment").says("is environment prod here");
    }
    assert_eq!(deployed_env(&lab), "prod");
    lab.ashore("status --app shop").ok();

    stack(&lab, "dev: {}, production: {}");
    bare(&lab, "apply --env production").fails(2, "wrong-environment");
    bare(&lab, "plan --env production --claim-env --out plan.json").ok();
    bare(&lab, "apply --plan plan.json").ok();
    bare(&lab, "apply --env production").ok().changed(false);
}

#[test]
fn a_release_that_two_environments_name_is_changed_only_by_its_own() {
    let (lab, dev) = (Lab::new(), Lab::new());
    lab.chart(&config("settings", "env: '{{ .Values.env }}' "));
    let environments = format!("{{prod: {{namespace: $NS}}, dev: {{namespace: {}}}}}", dev.namespace);
    let step = "{helm: {chart: ./c, release: web, namespace: $NS, set: {env: '{{default env stack.env}}'}}}";
    lab.write("ashore.yaml", &format!("name: shop\nenvironments: {environments}\nsteps: [{step}]"));
    bare(&lab, "apply --env prod").ok();
    for verb in ["plan", "apply"] {
        bare(&lab, &format!("{verb} --env dev")).fails(2, "wrong-environment").says("belongs to environment prod");
    }
    // They may share one for as long as they agree on it.
    bare(&lab, "apply --env dev --var env=prod").ok();
    dev.ashore("delete --app shop --yes --json").ok().did("HelmRelease/web", "kept");
    bare(&lab, "delete --env dev --yes");
    assert_eq!(deployed_env(&lab), "prod");
    bare(&lab, "apply --env dev --claim-env").ok();
    bare(&lab, "apply --env prod").fails(2, "wrong-environment");
}

fn helmfile(lab: &Lab) {
    lab.chart(&config("settings", "env: '{{ .Values.env }}' "));
    let release = "{name: web, chart: ./c, values: [{env: '{{ .Environment.Name }}'}]}";
    lab.write(
        "helmfile.yaml.gotmpl",
        &format!("environments: {{default: {{}}, dev: {{}}, prod: {{}} }}\n---\nreleases: [{release}]"),
    );
}

#[test]
fn a_helmfile_does_not_overwrite_the_release_of_another_environment() {
    let lab = Lab::new();
    helmfile(&lab);
    lab.helm("install web c --set env=prod");
    let with = |verb: &str, flags: &str| lab.ashore(&format!("{verb} helmfile.yaml.gotmpl --json {flags}"));
    with("apply", "--env prod").ok();
    with("apply", "").fails(2, "wrong-environment");
    with("delete", "--env dev --yes").fails(2, "wrong-environment");
    assert_eq!(deployed_env(&lab), "prod");
    with("apply", "--env dev --claim-env").ok();
    assert_eq!(deployed_env(&lab), "dev");
}

#[test]
fn a_helmfile_in_a_stack_has_the_environment_of_the_stack() {
    let lab = Lab::new();
    helmfile(&lab);
    lab.write("ashore.yaml", "name: shop\nenvironments: {prod: {}, qa: {}}\nsteps: [{helmfile: helmfile.yaml.gotmpl}]");
    run(lab.bare("render --env prod").env("HELMFILE_ENVIRONMENT", "dev")).ok().says("env: prod");
    run(&mut lab.bare("render --env qa")).ok().says("env: default").says("has no environment qa");
}

#[test]
fn a_forgotten_values_file_draws_a_warning() {
    let lab = Lab::new();
    lab.chart(&config("settings", "env: '{{ .Values.env }}', tag: '{{ .Values.tag }}' "));
    lab.write("base.yaml", "tag: v1");
    lab.write("prod.yaml", "env: prod");
    lab.release("apply", "-f base.yaml -f prod.yaml").ok();
    for flags in ["--set tag=v2", "-f base.yaml"] {
        lab.release("plan", flags).ok().warns(&["values-lost"]).says("revision 1 set env").says("prod.yaml");
    }
    for flags in ["--set tag=v2 --reset-values", "--set tag=v2 --reset-then-reuse-values"] {
        lab.release("plan", flags).ok().warns(&[]);
    }
}

#[test]
fn an_environment_with_no_context_stays_out_of_the_place_of_one_that_has() {
    let lab = Lab::new();
    stack(&lab, "dev: {}, prod: {context: lab}");
    bare(&lab, "apply --env dev").fails(2, "wrong-environment").says("dev names no context");
    bare(&lab, "apply --env prod").ok();
    bare(&lab, "delete --env dev --yes").fails(2, "wrong-environment");
    assert_eq!(deployed_env(&lab), "prod");
}

#[test]
fn a_run_step_has_the_context_of_its_environment_as_the_current_one() {
    let (lab, prod) = (Lab::new(), Lab::new());
    lab.add_prod_context(&prod);
    let steps = "- {name: settings, manifest: settings.yaml}\n- {name: mark, run: [kubectl, create, configmap, mark]}";
    lab.write("settings.yaml", &config("settings", ""));
    lab.write("ashore.yaml", &format!("name: shop\nenvironments: {{prod: {{context: prod}}}}\nsteps:\n{steps}"));
    bare(&lab, "apply --env prod").ok();
    assert!(!prod.get("configmap/mark").is_null() && lab.get("configmap/mark").is_null());
}

#[test]
fn a_namespace_that_contradicts_the_environment_is_refused() {
    let lab = Lab::new();
    stack(&lab, "prod: {namespace: shop-prod}, preview: {}, fleet: {targets: {eu: {namespace: shop-eu}}}");
    lab.ashore("apply --env prod --json").fails(2, "usage").says("environment prod says shop-prod");
    lab.ashore("apply --env fleet --json").fails(2, "usage").says("target eu of environment fleet says shop-eu");
    lab.edit("ashore.yaml", &format!("namespace: {}\n", lab.namespace), "namespace: shop\n");
    lab.ashore("apply --env preview").ok().says("takes the place of the stack's namespace shop");
}

#[test]
fn two_environments_do_not_share_a_compose_project() {
    let project = crate::compose::Project::in_lab(Lab::offline());
    let lab = &project.0;
    project.write("  web: {image: '$APP:v1', stop_grace_period: 1s}");
    let step = "{name: web, compose: {files: [compose.yaml], project: $NS}}";
    lab.write("ashore.yaml", &format!("name: $NS\nenvironments: {{dev: {{}}, prod: {{}}}}\nsteps: [{step}]"));
    bare(lab, "apply --env prod --settle 1s").ok();
    for line in ["apply", "delete --yes"] {
        bare(lab, &format!("{line} --env dev")).fails(2, "wrong-environment").says("is environment prod");
    }
    bare(lab, "delete --env prod --yes").ok();
}

#[test]
fn helms_variables_say_where_a_release_goes() {
    let lab = Lab::new();
    lab.chart(&config("settings", "env: chart"));
    let with = |context: &str, line: &str| {
        let mut command = lab.bare(&format!("{line} --json"));
        run(command.env("HELM_NAMESPACE", &lab.namespace).env("HELM_KUBECONTEXT", context))
    };
    with("elsewhere", "apply c --app web").says("elsewhere").changed(false).exits(2);
    with("elsewhere", "apply c --app web --context lab").ok();
    assert_eq!(deployed_env(&lab), "chart");
    with("lab", "status --app web").ok();
    lab.write("ashore.yaml", "name: shop\nsteps: [{helm: {chart: ./c, release: other}}]");
    with("elsewhere", "plan -n $NS").fails(2, "usage").says("HELM_KUBECONTEXT says elsewhere");
    with("lab", "plan").fails(2, "usage").says("HELM_NAMESPACE says");
    with("lab", "delete --app web --yes").ok();
    assert!(deployed_env(&lab).is_null());
}

#[test]
fn a_variable_that_nothing_reads_and_a_forgotten_file_of_them_draw_warnings() {
    let lab = Lab::new();
    lab.write("app.yaml.hb", &config("settings", "tag: '{{default tag \"v1\"}}'"));
    lab.write("prod.yaml", "{tag: v2, shared_with_another_app: 1}");
    lab.write("typo.yaml", "tga: v2");
    lab.write("late.yaml.hb", &config("late", "size: '{{default size 1}}'"));
    lab.write(
        "ashore.yaml",
        "name: shop\nsteps:\n- {name: a, manifest: app.yaml.hb}\n- {name: b, manifest: late.yaml.hb}",
    );
    for source in ["app.yaml.hb --app shop", "--only a"] {
        let plan = |flags: &str| lab.ashore(&format!("plan {source} --json {flags}")).ok();
        plan("--var tga=v4").warns(&["unused-value"]).says("reads --var tga").says(r#"did you mean \"tag\""#);
        plan("--var-file typo.yaml").warns(&["unused-value"]);
        plan("--var tag=v4 --var-file prod.yaml").warns(&[]);
    }
    lab.ashore("plan --only a --var size=2 --json").ok().warns(&[]);

    lab.ashore("apply --var-file prod.yaml --json").ok().warns(&[]);
    for verb in ["plan", "apply"] {
        lab.ashore(&format!("{verb} --json")).ok().warns(&["values-lost"]).says("revision 1 had --var-file prod.yaml");
    }
    lab.ashore("apply --var tag=v3 --json").ok().warns(&[]);
    lab.ashore("plan --json").ok().warns(&["values-lost"]).says("had --var for tag");
}

#[test]
fn status_and_why_find_the_stack_and_fail_while_its_last_deploy_is_unfinished() {
    let lab = Lab::new();
    lab.write("a.yaml", &config("a", ""));
    lab.write("b.yaml", &config("b", ""));
    let steps = "- manifest: a.yaml\n- {name: migrate, run: [test, -e, ready]}\n- manifest: b.yaml";
    lab.write("ashore.yaml", &format!("name: shop\nnamespace: $NS\nsteps:\n{steps}"));
    bare(&lab, "apply").fails(1, "step-failed");
    let lines = ["why", "status", "status ashore.yaml", "why -n $NS", "status --app shop -n $NS"];
    for line in lines {
        bare(&lab, line).fails(1, "deploy-incomplete").says("step migrate failed with step-failed");
    }
    lab.write("ready", "");
    bare(&lab, "apply").ok();
    for line in lines {
        bare(&lab, line).ok();
    }
    bare(&lab, "status").has("/app", "shop");

    // With nothing written before the check, there is no new revision.
    std::fs::remove_file(lab.path("ready")).unwrap();
    bare(&lab, "apply").fails(1, "step-failed");
    bare(&lab, "status").fails(1, "deploy-incomplete").has("/revision", 2);
    lab.write("ready", "");
    bare(&lab, "apply").ok().has("/revision", 2);
    bare(&lab, "status").ok();
}
