use crate::support::{Running, lab::*, run};

#[test]
fn bad_usage_is_exit_2_and_one_document() {
    let lab = Lab::offline();
    lab.write("app.yaml", &config("a", ""));
    for (line, said) in [
        ("apply app.yaml --no-such-flag", "--no-such-flag"),
        ("apply app.yaml --timeout soon", "soon"),
        ("apply app.yaml --tolerate crash-lop", "crash-loop"),
        ("apply app.yaml --app Shop", "lower-case"),
        ("apply app.yaml --set a=b", "a Helm chart"),
        ("apply app.yaml --drain 5s", "a Compose file"),
        ("apply app.yaml --image web=nginx", "no container or image is called web"),
        ("apply app.yaml --rollback-on-failure", "--app"),
        ("apply", "no ashore.yaml"),
    ] {
        lab.ashore(&format!("{line} --json")).fails(2, "usage").says(said).has("/command", "apply");
    }
}

#[test]
fn render_prints_what_it_can_read_again() {
    let lab = Lab::offline().with_examples();
    let (yaml, json) = (lab.ashore("render shop/deploy").ok(), lab.ashore("render shop/deploy --json").ok());
    assert!(json.json["items"].as_array().unwrap().len() > 5);
    for text in [&yaml.stdout, &json.stdout] {
        assert_eq!(Running::start(&mut lab.command("render - --json"), text.as_bytes()).finish().ok().json, json.json);
    }
}

#[test]
fn a_source_that_cannot_be_read_is_named_with_its_line() {
    let lab = Lab::offline();
    lab.ashore("render absent.yaml --json").fails(2, "unreadable-source").points_at("absent.yaml");
    lab.write("deploy/a.yaml", &config("a", ""));
    lab.write("deploy/b.yaml", &config("a", ""));
    lab.ashore("render deploy --json").fails(2, "invalid-manifest").says("a.yaml:4").says("b.yaml:4");
    lab.write("deploy/b.yaml", "replicas: 2\n");
    lab.ashore("render deploy --json").fails(2, "invalid-manifest").says("b.yaml is not a Kubernetes manifest");
}

#[test]
fn a_missing_file_is_not_blamed_on_its_flags() {
    let lab = Lab::offline();
    lab.write("helmfile.yaml.gotmpl", "releases: []");
    let run = lab.ashore("apply helmfile.yaml --selector tier=front --json").fails(2, "unreadable-source");
    run.says("did you mean").says("helmfile.yaml.gotmpl");
}

#[test]
fn the_example_dump_is_explained_with_no_cluster() {
    let lab = Lab::offline().with_examples();
    let why = lab.ashore("why -n shop --dump dump/shop.yaml --json").exits(1);
    assert_eq!(why.codes("error"), ["crash-loop", "missing-key"]);
    why.says("did you mean").says("connection refused");
    lab.ashore("status -n shop --dump dump/shop.yaml").exits(1).says("CreateContainerConfigError");
    lab.ashore("why -n other --dump dump/shop.yaml --json").fails(1, "not-found");
    lab.edit("dump/shop.yaml", "version: 1\n", "version: 2\n");
    lab.ashore("why -n shop --dump dump/shop.yaml --json").fails(2, "unreadable-source").says("newer Ashore");
}

#[test]
fn colour_is_only_for_those_who_ask() {
    let lab = Lab::offline().with_examples();
    lab.ashore("why -n shop --dump dump/shop.yaml").never_says("\x1b");
    run(lab.command("why -n shop --dump dump/shop.yaml --color always").env("NO_COLOR", "1")).says("\x1b[");
}

#[test]
fn paths_completions_and_manual_pages_are_printed() {
    let lab = Lab::offline();
    lab.ashore("paths --json").ok().has("/paths/cache", lab.path(".home").to_str().unwrap());
    lab.ashore("paths -o shell").ok().says("\nASHORE_CACHE_DIR=");
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        lab.ashore(&format!("completions {shell}")).ok().says("ASHORE_COMPLETE");
    }
    lab.ashore("man pages").ok();
    assert!(lab.read("pages/ashore-apply.1").contains("preflight"));
}

#[test]
fn status_lists_a_healthy_custom_resource_outside_namespaces() {
    let lab = Lab::offline();
    let issuer = "apiVersion: example.com/v1\nkind: Issuer\nmetadata: {name: public}\n";
    lab.write("dump.yaml", &format!("{issuer}status: {{conditions: [{{type: Ready, status: 'True'}}]}}\n"));
    lab.ashore("status -A --dump dump.yaml --json").ok().has("/objects/0/name", "public");
}
