//! Getting started: `init`, and completions.

use crate::support::{lab::*, run};

#[test]
fn the_stack_that_init_writes_deploys_each_environment_with_its_own_files() {
    let lab = Lab::new();
    let overlay = |value: &str| {
        format!(
            "resources: [../../base]\nconfigMapGenerator: [{{name: site, literals: [a={value}]}}]\ngeneratorOptions: {{disableNameSuffixHash: true}}"
        )
    };
    for (name, text) in [
        ("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0"),
        ("charts/db/values.yaml", "size: small"),
        ("charts/db/values-prod.yaml", "size: large"),
        ("charts/db/templates/db.yaml", &config("db", "size: '{{.Values.size}}'")),
        ("charts/common/Chart.yaml", "apiVersion: v2\nname: common\nversion: 1.0.0\ntype: library"),
        ("apps/web/base/kustomization.yaml", "resources: [web.yaml]"),
        ("apps/web/base/web.yaml", &config("web", "a: b")),
        ("apps/web/overlays/prod/kustomization.yaml", &overlay("prod")),
        ("apps/web/overlays/review/kustomization.yaml", &overlay("review")),
        ("k8s/shared/limits.yaml", &config("limits", "a: b")),
        (
            "k8s/shared/list.yaml",
            "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}]",
        ),
        ("k8s/staging/only.yaml", &config("never", "a: b")),
        ("tests/broken.yaml", &config("never", "a: b")),
        (".github/workflows/ci.yml", "on: push"),
        ("compose.yaml", "services: {web: {image: web}}"),
    ] {
        lab.write(name, text);
    }
    run(&mut lab.bare("init --app shop")).ok().says("ashore plan ./ashore.yaml --env prod");
    assert!(lab.read("ashore.yaml").contains("# Left out compose.yaml"));
    for (environment, size) in [("review", "small"), ("prod", "large")] {
        // Both go to one namespace here.
        lab.ashore(&format!("apply --env {environment} --claim-env")).ok();
        assert_eq!(
            (&lab.get("configmap/db")["data"]["size"], &lab.get("configmap/site")["data"]["a"]),
            (&size.into(), &environment.into())
        );
    }
    let names = lab.names("configmaps").concat();
    assert!(names.contains("limits") && names.contains("listed") && !names.contains("never"), "{names}");
    run(&mut lab.bare("init")).exits(2).says("exists already");
    run(&mut lab.bare("init .github")).exits(1).says("has no chart");
}

#[test]
fn the_stack_that_init_writes_reads_the_files_that_a_plain_compose_up_reads() {
    let port = |number: u16| format!("services: {{web: {{ports: ['{number}:80']}}}}");
    for (main, over, more) in [
        ("docker-compose.yml", "docker-compose.override.yml", None),
        ("compose.yaml", "compose.override.yml", None),
        ("compose.yaml", "docker-compose.override.yaml", None),
        ("compose.yaml", "extra.yaml", Some((".env", "COMPOSE_FILE=compose.yaml:extra.yaml".into()))),
        ("compose.yaml", "compose.override.yaml", Some(("compose.prod.yaml", port(8002)))),
    ] {
        let lab = Lab::offline();
        lab.write(main, &format!("name: $NS\nservices: {{web: {{image: '{IMAGE}:v1'}}}}"));
        lab.write(over, &port(8001));
        if let Some((name, text)) = &more {
            lab.write(name, text);
        }
        run(&mut lab.bare("init --app $NS")).ok();
        if lab.read("ashore.yaml").contains("environments") {
            run(&mut lab.bare("plan --env default")).ok().says("host port 8001");
            run(&mut lab.bare("plan --env prod")).ok().says("host port 8002");
        } else {
            run(&mut lab.bare("plan")).ok().says("host port 8001");
        }
    }
}

#[test]
fn completions_offer_what_the_kubeconfig_the_cluster_and_the_stack_have() {
    let lab = Lab::new();
    lab.apply(&config("a", "a: b"), "").ok();
    let environments = "{prod: {targets: {eu: {}, us: {}}}, qa: {targets: {only: {}}}}";
    lab.write(
        "ashore.yaml",
        &format!("name: a\nenvironments: {environments}\nsteps: [{{name: web}}, {{name: '$(id)'}}]"),
    );
    let offers = |line: &str| {
        let words: Vec<_> = line.replace("$NS", &lab.namespace).split(' ').map(str::to_owned).collect();
        let folder = std::path::Path::new(env!("CARGO_BIN_EXE_ashore")).parent().unwrap().display().to_string();
        let script = r#"source <(ashore completions bash); COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_TYPE=9
            "$(complete -p ashore | awk '{print $(NF-1)}')" ashore "${!#}" 2>/dev/null; echo "${COMPREPLY[*]}""#;
        let mut bash = lab.program("bash", "-c");
        bash.args([script, "bash"]).args(words).env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        run(&mut bash).ok().stdout.trim().to_owned()
    };
    assert_eq!(offers("ashore appl"), "apply");
    assert_eq!(offers("ashore apply --rollb"), "--rollback-on-failure");
    assert_eq!(offers("ashore status --context la"), "lab");
    assert_eq!(offers("ashore status -n $NS"), lab.namespace);
    assert_eq!(offers("ashore history -n $NS --app "), "shop");
    assert_eq!(offers("ashore apply --env "), "prod qa");
    assert_eq!(offers("ashore apply -e prod --target "), "eu us");
    assert_eq!(offers("ashore apply --only "), "web");
}
