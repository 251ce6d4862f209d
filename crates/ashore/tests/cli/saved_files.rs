//! Files as people save them give the same result as clean ones, or a message that names the cause.

use crate::support::lab::*;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

/// `command` reads `name`, which is saved in each way.
#[track_caller]
fn reads_alike(lab: &Lab, name: &str, command: &str) {
    let (clean, text) = (lab.ashore(command), lab.read(name));
    assert!(clean.code < Some(2), "{clean}");
    let crlf = text.replace('\n', "\r\n");
    for (way, bytes) in [
        ("a byte-order mark", format!("\u{feff}{text}").into_bytes()),
        ("CRLF", crlf.clone().into_bytes()),
        ("PowerShell", utf16(&crlf, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&text, u16::to_be_bytes)),
        ("blank lines at the end", format!("{text}\n\n").into_bytes()),
    ] {
        std::fs::write(lab.path(name), bytes).unwrap();
        let run = lab.ashore(command);
        assert_eq!((run.code, &run.stdout), (clean.code, &clean.stdout), "{name} with {way}: {run}");
    }
    std::fs::write(lab.path(name), [b"# caf\xe9\n", text.as_bytes()].concat()).unwrap();
    lab.ashore(command).exits(2).says("is not UTF-8 text");
    std::fs::write(lab.path(name), text).unwrap();
}

#[test]
fn manifests_templates_and_variables() {
    let lab = Lab::offline();
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name:";
    lab.write("größe/app.yaml", &format!("{head} a\ndata:\n  script: |\n    echo größe 日本\n    exit\n"));
    lab.write("größe/b.yaml.hb", &format!("{head} b\ndata:\n  text: {{{{quote text}}}}\n"));
    lab.write("werte.yaml", "text: |\n  grüß\n  dich\n");
    let command = "render größe --var-file werte.yaml --json";
    lab.ashore(command)
        .has("/items/0/data/script", "echo größe 日本\nexit\n")
        .has("/items/1/data/text", "grüß\ndich\n");
    for name in ["größe/app.yaml", "größe/b.yaml.hb", "werte.yaml"] {
        reads_alike(&lab, name, command);
    }
}

#[test]
fn a_dump_and_a_stack() {
    let lab = Lab::offline().with_examples();
    reads_alike(&lab, "dump/shop.yaml", "why -n shop --dump dump/shop.yaml --json");
    let step = "manifest: |\n      apiVersion: v1\n      kind: ConfigMap\n      metadata: {name: a}\n      data: {k: '{{word}}'}";
    lab.write("ashore.yaml", &format!("name: shop\nvars: {{word: süß}}\nsteps:\n  - {step}\n"));
    lab.ashore("render --json").ok().has("/items/0/data/k", "süß");
    reads_alike(&lab, "ashore.yaml", "render --json");
    std::fs::rename(lab.path("ashore.yaml"), lab.path("PROD.YML")).unwrap();
    reads_alike(&lab, "PROD.YML", "render PROD.YML --json");
}

#[test]
fn upper_case_extensions_are_read_and_stray_files_are_not() {
    let lab = Lab::offline();
    lab.write("deploy/A.YAML", &config("a", ""));
    lab.write("deploy/empty.yaml", "# nothing yet\n");
    for stray in [".DS_Store", "._A.YAML", "README.md", "A.YAML~", "A.YAML.bak", "Thumbs.db", ".git/x.json"] {
        lab.write(&format!("deploy/{stray}"), "\0: [");
    }
    let run = lab.ashore("render deploy --json").ok().has("/items/0/metadata/name", "a");
    assert_eq!(run.json["items"].as_array().unwrap().len(), 1);
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    let lab = Lab::offline();
    for (text, said) in
        [("```yaml\nkind: Pod\n```\n", "Markdown"), ("apiVersion:\u{a0}v1\nkind: Pod\n", "no-break space")]
    {
        lab.write("pasted.yaml", text);
        lab.ashore("render pasted.yaml --json").fails(2, "invalid-manifest").says(said);
    }
}

#[test]
fn an_object_appended_with_no_separator_is_refused() {
    let lab = Lab::offline();
    let joined = config("first", "") + &config("second", "").replace("---\n", "");
    lab.write("app.yaml", &joined);
    lab.write("app.yaml.hb", &joined);
    lab.write("k/app.yaml", &joined);
    lab.write("k/kustomization.yaml", "resources: [app.yaml]");
    lab.write("ashore.yaml", &format!("name: shop\nsteps:\n- manifest: |\n    {}", joined.replace('\n', "\n    ")));
    for (source, place) in
        [("app.yaml", "app.yaml:6"), ("app.yaml.hb", "app.yaml.hb:6"), ("k", "k/app.yaml:6"), ("", "ashore.yaml:9")]
    {
        let run = lab.ashore(&format!("render {source} --json")).fails(2, "duplicate-key");
        run.points_at(place).says("ConfigMap/first").says("---");
    }
}

#[test]
fn a_merge_key_as_yq_writes_it_is_merged() {
    let lab = Lab::offline();
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: &labels {tier: '{{web.tier}}'}\n";
    lab.write("app.yaml.hb", &format!("{head}data:\n  !!merge <<: *labels\n"));
    lab.write("vars.yaml", "base: &base {tier: front}\nweb:\n  !!merge <<: *base\n");
    lab.ashore("render app.yaml.hb --var-file vars.yaml --json").ok().has("/items/0/data/tier", "front");
    lab.write(
        "ashore.yaml",
        &format!(
            "name: shop\nsteps: [{{manifest: app.yaml.hb}}]\nvars:\n  {}",
            lab.read("vars.yaml").replace('\n', "\n  ")
        ),
    );
    lab.ashore("render --json").ok().has("/items/0/data/tier", "front");
}
