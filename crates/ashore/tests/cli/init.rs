//! What `init` makes of a repository's files.

use serde_json::Value;

use crate::support::{lab::*, run};

/// Each file is a path and its text, or one of the short forms in `repository`.
type Files<'a> = &'a [(&'a str, &'a str)];

const HELMFILE: &str = "releases:\n- name: web\n  chart: ./charts/web";
const FLUX: &str = "kustomize.toolkit.fluxcd.io/v1 Kustomization";

fn object(kind: &str, name: &str, spec: &str) -> String {
    let (version, kind) = kind.split_once(' ').unwrap();
    format!("apiVersion: {version}\nkind: {kind}\nmetadata:\n  name: {name}\nspec: {spec}\n")
}

fn deployment(name: &str, image: &str) -> String {
    object(
        "apps/v1 Deployment",
        name,
        &format!("{{template: {{spec: {{containers: [{{name: a, image: '{image}'}}]}}}}}}"),
    )
}

fn repository(files: Files) -> Lab {
    let lab = Lab::offline();
    for (path, text) in files {
        match text.split_once('=') {
            Some(("deployment", name)) => lab.write(path, &deployment(name, "web:1")),
            Some(("config", name)) => lab.write(path, &config(name, "a: b")),
            Some(("resources", list)) => {
                lab.write(&format!("{path}/kustomization.yaml"), &format!("resources: [{list}]"))
            }
            Some(("chart", name)) => {
                lab.write(&format!("{path}/Chart.yaml"), &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0"));
                lab.write(&format!("{path}/templates/web.yaml"), &deployment(name, "web:1"));
            }
            _ => lab.write(path, text),
        }
    }
    lab
}

/// The environments, then each step's path and values.
fn summary(lab: &Lab) -> String {
    let stack = ashore_manifest::glance_at(&lab.path("ashore.yaml"));
    let environments = stack["environments"].as_object().into_iter().flatten().map(|(name, _)| format!("[{name}]"));
    let steps = stack["steps"].as_array().unwrap().iter().flat_map(|step| {
        let (helm, helmfile) = (&step["helm"], &step["helmfile"]);
        [&step["manifest"], &step["compose"], helmfile, &helmfile["environment"], &helm["chart"], &helm["values"][0]]
    });
    environments.chain(steps.filter_map(Value::as_str).map(str::to_owned)).collect::<Vec<_>>().join(" ")
}

/// The commands that `init` lists, having written nothing.
fn offered(lab: &Lab, line: &str) -> Vec<String> {
    let run = run(&mut lab.bare(&format!("{line} --json"))).fails(2, "usage");
    assert!(!lab.path("ashore.yaml").exists());
    let lines = run.findings()[0]["evidence"].as_array().unwrap().iter().filter_map(Value::as_str);
    lines.filter_map(|line| Some(line.strip_prefix("ashore ")?.split("  #").next()?.to_owned())).collect()
}

#[test]
fn what_only_looks_like_a_manifest_gets_no_step() {
    for (path, text) in [
        ("skaffold.yaml", object("skaffold/v4beta6 Config", "web", "{}")),
        ("kind.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nmetadata: {name: a}".into()),
        ("cluster.yaml", object("eksctl.io/v1alpha5 ClusterConfig", "a", "{}")),
        ("catalog-info.yaml", object("backstage.io/v1alpha1 Component", "a", "{}")),
        ("ansible/templates/map.yaml", config("a", "a: '{{ value }}'")),
        ("ansible/files/web.yaml", deployment("{{ name }}", "web:1")),
        ("ci/job.yaml", deployment("other", "${IMAGE}")),
        ("roles/web/files/map.yaml", config("a", "a: b")),
        ("examples/web.yaml", deployment("web", "web:1")),
        ("widget.yaml", object("example.com/v1 Widget", "a", "{}")),
        ("changelog.yaml", "releases:\n  1.0.0: {}".into()),
        ("patches/kustomization.yaml", "commonLabels: {a: b}".into()),
    ] {
        let lab = repository(&[("k8s/web.yaml", "deployment=web"), ("roles/web/tasks/main.yml", "[]"), (path, &text)]);
        run(&mut lab.bare("init")).ok();
        assert_eq!(summary(&lab), "k8s", "{path}");
        run(&mut lab.bare("render")).ok();
    }
}

#[test]
fn one_install_becomes_a_stack() {
    let with_environments = format!("environments:\n  prod:\n    values: []\n  qa: {{}}\n---\n{HELMFILE}");
    let cases: &[(Files, &str)] = &[
        (&[("a/k8s/a.yaml", "deployment=a"), ("b/k8s/b.yaml", "deployment=b")], "a/k8s b/k8s"),
        (&[("a.yaml", "deployment=a"), ("z.yaml", &object("v1 Namespace", "a", "{}"))], "z.yaml a.yaml"),
        (&[("k8s/a.yaml", "deployment=a"), ("k8s/dashboard.json", "{}")], "k8s/a.yaml"),
        (&[("k8s/a.yaml", "deployment=a"), ("compose.yaml", "services: {}")], "k8s"),
        (&[(".k8s/a.yaml", "deployment=a")], ".k8s"),
        (&[("docker-compose.prod.yml", "services: {}")], "docker-compose.prod.yml"),
        (&[("apps.yaml", HELMFILE), ("charts/web", "chart=web")], "apps.yaml"),
        (&[("all.yaml.gotmpl", "helmfiles:\n- path: parts/*.yaml"), ("parts/a.yaml", HELMFILE)], "all.yaml.gotmpl"),
        (&[("helmfile.yaml", &with_environments)], "[prod] [qa] helmfile.yaml"),
        (
            &[("k8s/dev/web/a.yaml", "deployment=a"), ("k8s/prod/web/a.yaml", "deployment=a")],
            "[dev] [prod] k8s/{{stack.env}}/web",
        ),
        (
            &[("web", "chart=web"), ("web/values-prod.yaml", "a: b"), ("k8s/production/a.yaml", "config=a")],
            "[production] k8s/{{stack.env}} web web/values-prod.yaml",
        ),
        (
            &[("apps.yaml", &with_environments), ("k8s/production/a.yaml", "config=a")],
            "[production] [qa] k8s/{{stack.env}} prod qa",
        ),
        (
            &[("envs/prod/a.yaml", "config=a"), ("envs/production/a.yaml", "config=a")],
            "[prod] [production] envs/{{stack.env}}",
        ),
        (
            &[
                ("config/manager/a.yaml", "deployment=a"),
                ("config/manager", "resources=a.yaml"),
                ("config/default", "resources=../manager"),
                ("config/bundle", "resources=../default"),
            ],
            "config/default",
        ),
    ];
    for (files, expected) in cases {
        let lab = repository(files);
        run(&mut lab.bare("init")).ok();
        assert_eq!(summary(&lab), *expected);
    }
}

#[test]
fn alternatives_are_listed_and_each_command_writes_a_stack() {
    let cases: &[(Files, &[&str])] = &[
        (&[("chart", "chart=shop"), ("k8s/a.yaml", "deployment=web")], &["chart", "k8s"]),
        (&[("k8s/aws/a.yaml", "deployment=a"), ("k8s/gcp/a.yaml", "deployment=a")], &["k8s/aws", "k8s/gcp"]),
        (&[("k8s/a.yaml", "deployment=a"), ("load/b.yaml", "deployment=b")], &[".", "k8s", "load"]),
        (&[("charts/a", "chart=a"), ("charts/b", "chart=b")], &["charts", "charts/a", "charts/b"]),
        (
            &[("a.yaml", "config=a"), ("ha.yaml", "deployment=a"), ("single.yaml", "deployment=a")],
            &["a.yaml --from ha.yaml", "a.yaml --from single.yaml"],
        ),
        (&[("k8s/a.yaml", "config=a"), ("k8s/b.yaml", &deployment("b", "$IMAGE"))], &["k8s/a.yaml"]),
        (&[("k8s/a/a.yaml", "config=a"), ("k8s/b", "resources=absent.yaml")], &["k8s/a"]),
        (&[("examples/a.yaml", "deployment=a")], &["examples"]),
        (
            &[
                ("plain/a.yaml", "deployment=a"),
                ("plain", "resources=a.yaml"),
                ("ha", "resources=../plain"),
                ("traced", "resources=../plain"),
                ("old/kustomization.yaml", "resources: [../plain]\npatches: [a.yaml]"),
            ],
            &["plain", "ha", "traced"],
        ),
    ];
    for (files, expected) in cases {
        let lab = repository(files);
        let commands = offered(&lab, "init --app shop");
        assert_eq!(commands, expected.iter().map(|from| format!("init --app shop --from {from}")).collect::<Vec<_>>());
        for command in commands {
            run(&mut lab.bare(&command)).ok();
            std::fs::remove_file(lab.path("ashore.yaml")).unwrap();
        }
    }
}

#[test]
fn from_takes_one_overlay_and_refuses_a_path_that_is_unclear() {
    let lab = repository(&[
        ("k8s/base/a.yaml", "deployment=a"),
        ("k8s/base", "resources=a.yaml"),
        ("k8s/overlays/prod", "resources=../../base"),
        ("k8s/all.yaml", "deployment=a"),
        ("notes.yaml", "a: b"),
    ]);
    assert_eq!(offered(&lab, "init --from k8s"), ["init --from k8s/all.yaml", "init --from k8s/overlays"]);
    for (path, exit) in [("absent", 2), ("..", 2), ("notes.yaml", 1)] {
        run(&mut lab.bare(&format!("init --from {path}"))).exits(exit).says(path);
    }
    run(&mut lab.bare("init --from ./k8s/overlays/prod/")).ok();
    assert_eq!(summary(&lab), "k8s/overlays/prod");
}

#[test]
fn a_gitops_repository_is_pointed_at_its_entry_points() {
    let flux = |path: &str| object(FLUX, "a", &format!("{{path: {path}}}"));
    let argo = |path: &str| object("argoproj.io/v1alpha1 Application", "a", &format!("{{source: {{path: {path}}}}}"));
    let release = object("helm.toolkit.fluxcd.io/v2 HelmRelease", "a", "{}");
    let cases: &[(Files, &[&str])] = &[
        (
            &[
                ("clusters/eu/flux-system/sync.yaml", &flux("./clusters/eu")),
                ("clusters/eu/apps.yaml", &flux("./apps")),
                ("clusters/us/apps.yaml", &flux("./apps")),
                ("apps/a.yaml", &release),
            ],
            &["plan clusters/eu --gitops", "plan clusters/us --gitops"],
        ),
        (
            &[("root.yaml", &argo("apps")), ("apps/web.yaml", &argo("web")), ("web/a.yaml", "deployment=a")],
            &["plan root.yaml --gitops"],
        ),
        (&[("releases/a.yaml", &release)], &["plan releases --gitops"]),
        (
            &[("chart", "chart=a"), ("flux/a.yaml", &release)],
            &["init --from chart", "init --from flux", "plan flux --gitops"],
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(offered(&repository(files), "init"), *expected);
    }
    let lab = repository(&[("repo/releases/a.yaml", &release)]);
    assert_eq!(offered(&lab, "init repo"), ["plan repo/releases --gitops"]);
}

#[cfg(target_os = "linux")]
#[test]
fn at_a_terminal_it_asks() {
    use crate::terminal::at_a_terminal;
    let lab = repository(&[("chart", "chart=a"), ("k8s/a.yaml", "deployment=a")]);
    for answer in ["", "0", "3"] {
        at_a_terminal(&lab, "init", || answer).fails(2, "usage");
    }
    at_a_terminal(&lab, "init", || "2").ok();
    assert_eq!(summary(&lab), "k8s");
}
