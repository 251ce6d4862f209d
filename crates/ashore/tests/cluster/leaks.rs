//! One marker, by every way in, through every output. Each case also shows that the line which would have held it is printed.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use crate::{
    sources::encrypt,
    support::{lab::*, run},
};

/// Every secret below has one of these in it, and nothing else does.
const MARKERS: [&str; 2] = ["zq7x", "90817"];

/// Runs `line` in each output format that it has, as GitHub Actions would. `shown` must be in each, and no marker in any.
#[track_caller]
fn masks(lab: &Lab, line: &str, shown: &str, secret: &str) {
    let formats: &[_] = if line.starts_with("plan") { &["text", "json", "markdown"] } else { &["text", "json"] };
    for format in formats {
        let (verb, rest) = line.split_once(' ').unwrap();
        let mut command = lab.bare(&format!("{verb} -vv -o {format} {rest}"));
        lab.write("summary.md", "");
        let ran = run(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md"));
        // Each format spaces and quotes a change in its own way.
        let all = format!("{ran}{}", lab.read("summary.md"));
        let words = all.replace(['"', '\\', ','], "").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(shown.split(" | ").any(|shown| words.contains(shown)), "{line} -o {format} lacks {shown:?}: {all}");
        for form in MARKERS.map(str::to_owned).into_iter().chain([STANDARD_NO_PAD.encode(secret)]) {
            // The random names of namespaces and the like may hold the digits.
            let holds = |word: &&str| {
                word.contains(&form)
                    && !word.chars().all(|c| c.is_ascii_hexdigit() && word.len() >= 8 && *word != secret)
            };
            assert_eq!(all.split(|c: char| !c.is_alphanumeric()).find(holds), None, "{line} -o {format}: {all}");
        }
    }
}

fn chart(template: &str) -> Lab {
    let lab = Lab::new();
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    lab.write("chart/templates/a.yaml", template);
    lab
}

#[test]
#[ignore = "scripts/test --all"]
fn values_on_the_command_line() {
    for secret in ["zq7x", "it's-zq7x-long", "a,zq7x", r"a\,zq7x", "{a,zq7x}"] {
        let lab = chart(&config("a", "k: {{ required \"other is needed\" .Values.other }} "));
        for flag in ["--set", "--set-string"] {
            masks(&lab, &format!("plan chart --app a -n $NS {flag} x={secret}"), &format!("{flag}=x=***"), secret);
        }
        masks(&lab, &format!("render chart --app a --set x={secret}"), "--set=x=***", secret);
    }
    let secret = "it's-zq7x";
    let lab = chart("{{ fail (printf \"bad %s and %q\" .Values.x .Values.x) }}");
    masks(&lab, &format!("apply chart --app a -n $NS --set x={secret}"), "bad *** and ***", secret);
    lab.write("ashore.yaml", "name: a\nsteps:\n- {name: a, helm: {chart: ./chart, release: a, set: {x: '{{x}}'}}}");
    masks(&lab, &format!("plan -n $NS --var x={secret}"), "bad *** and ***", secret);

    let lab = chart(&config("a", "k: {{ .Values.db.pw | quote }} "));
    masks(&lab, "plan chart --app a -n $NS --set db.pw=zq7x", "k: ***", "zq7x");
    masks(&lab, "plan chart --app a -n $NS --set db.pw=zq7x", "--set=db.pw=***", "zq7x");
    lab.write("a.yaml.hb", &config("a", "k: {{quote token}} "));
    masks(&lab, "plan a.yaml.hb -n $NS --var token=zq7x", "k: ***", "zq7x");
}

#[test]
#[ignore = "scripts/test --all"]
fn values_in_sops_files() {
    let mut lab =
        chart(&config("c", "text: '{{ .Values.text }}', pin: '{{ .Values.pin }}', url: 'db://a:{{ .Values.text }}@b'"));
    lab.write("t.yaml.hb", &config("t", "text: '{{text}}', pin: '{{pin}}', {{#if more}}more: '{{more}}'{{/if}} "));
    lab.write("old.yaml", "{text: old-zq7x, pin: 190817, more: gone-zq7x}");
    lab.write("new.yaml", "{text: zq7x, pin: 908172}");
    lab.write("anchor.yaml", "{text: '*zq7x'}");
    lab.write(
        "m-old.yaml",
        &(config("m", "text: old-zq7x, more: gone-zq7x")
            + &idle("m", "").replace("replicas: 0", "replicas: 0, revisionHistoryLimit: 190817")),
    );
    lab.write(
        "m-new.yaml",
        &lab.read("m-old.yaml").replace("old-zq7x, more: gone-zq7x", "zq7x").replace("190817", "908172"),
    );
    let partly = "--encrypted-regex ^(data|revisionHistoryLimit)$";
    encrypt(
        &mut lab,
        &[("old.yaml", ""), ("new.yaml", ""), ("anchor.yaml", ""), ("m-old.yaml", partly), ("m-new.yaml", partly)],
    );

    let changed = |path: &str| format!("{path}: *** (changed) | path: {path} before: *** after: ***");
    for (source, fields) in [
        ("t.yaml.hb --app t --var-file AGE.yaml", ["data.text", "data.pin"]),
        ("chart --app c --values AGE.yaml", ["data.text", "data.pin"]),
        ("m-AGE.yaml --app m", ["data.text", "spec.revisionHistoryLimit"]),
    ] {
        lab.ashore(&format!("apply {}", source.replace("AGE", "old"))).ok();
        fields.iter().for_each(|field| {
            masks(&lab, &format!("plan -n $NS {}", source.replace("AGE", "new")), &changed(field), "zq7x")
        });
    }
    lab.ashore("plan t.yaml.hb --app t --var-file new.yaml --out plan.json").ok().says("- data.more: ***");
    for line in ["apply --plan plan.json", "rollback --app t"] {
        let run = lab.ashore(&format!("{line} --json")).ok().never_says("zq7x").never_says("908172");
        assert_eq!(
            run.object("ConfigMap/t")["changes"][1],
            serde_json::json!({"path": "data.pin", "before": "***", "after": "***"})
        );
    }
    lab.write(
        "chart/templates/a.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  k: {{ .Values.text }}",
    );
    masks(&lab, "plan chart --app c -n $NS --values anchor.yaml", "unknown anchor '***'", "*zq7x");
}

#[test]
fn values_in_a_kustomization() {
    let lab = Lab::new();
    lab.write("top/kustomization.yaml", "resources: [../k]");
    for (generator, shown) in [
        ("literals: [a=zq7x, no-equals-zq7x]", "invalid literal source ***"),
        ("literals: [a=long-zq7x-value, a=other-zq7x]", "illegally repeats the key"),
        ("literals: [=zq7x]", "invalid literal source =***"),
    ] {
        lab.write("k/kustomization.yaml", &format!("secretGenerator:\n- {{name: s, {generator}}}"));
        masks(&lab, "plan top -n $NS", shown, "zq7x");
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn the_secrets_of_a_compose_project() {
    let mut lab = Lab::offline();
    lab.write("password.txt", "file-zq7x\n");
    lab.environment.push(("FROM_OUTSIDE", "env-zq7x".into()));
    let service = format!(
        "{{image: '{IMAGE}:v1', secrets: [a, b], command: [sh, -c, 'echo got $$(cat /run/secrets/a) and $$(cat /run/secrets/b); exit 1']}}"
    );
    lab.write(
        "compose.yaml",
        &format!(
            "services: {{app: {service}}}\nsecrets: {{a: {{file: password.txt}}, b: {{environment: FROM_OUTSIDE}}}}"
        ),
    );
    masks(&lab, "apply compose.yaml --app $NS", "log: got *** and ***", "file-zq7x");
    lab.write("broken.env", "A=\"unclosed-zq7x\n");
    lab.write("compose.yaml", &format!("services: {{app: {{image: '{IMAGE}:v1', env_file: broken.env}}}}"));
    masks(&lab, "plan compose.yaml --app $NS", "unterminated quoted value ***", "unclosed-zq7x");
    run(&mut lab.program("docker", "compose -p $NS down")).ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_secret_that_a_job_reads_from_the_cluster() {
    let lab = Lab::new();
    let phrase = "a phrase with zq7x in it";
    lab.kubectl_apply(&secret("theirs", &format!("url: 'db://app:pass-zq7x@db/shop', phrase: {phrase}")), "");
    let padding = "x".repeat(380);
    let script = format!("echo $url | cut -d: -f3 | cut -d@ -f1 | sed s/^/refused:/; echo {padding} $phrase; exit 1");
    lab.write(
        "app.yaml",
        &job("j", &script, "").replace("command:", "envFrom: [{secretRef: {name: theirs}}], command:"),
    );
    masks(&lab, "apply app.yaml -n $NS --logs", "refused:***", phrase);
    masks(&lab, "why job/j -n $NS", "xxx ***…", phrase);
}

/// A Job that prints a variable and fails, a Deployment and a ConfigMap. `value` is in each under a harmless name.
fn talkative(value: &str, version: &str) -> String {
    let variables = format!("env: [{{name: GREETING, value: '{value}'}}, {{name: VERSION, value: '{version}'}}]");
    let talker = job("talk", "echo said $GREETING; exit 1", "").replace("command:", &format!("{variables}, command:"));
    talker + &idle("web", &variables) + &config("c", &format!("text: '{value}', VERSION: '{version}'"))
}

/// `deploy` is given 1 and then 2, and deploys the app `a` with a secret of that edition.
#[track_caller]
fn stays_secret(lab: &Lab, deploy: impl Fn(u8) -> String) {
    for edition in [1, 2] {
        lab.ashore(&format!("apply {} --no-wait", deploy(edition))).ok();
    }
    for line in ["diff --app a", "rollback 1 --app a --dry-run"] {
        masks(
            lab,
            &format!("{line} -n $NS"),
            "data.text: *** (changed) | path: data.text before: *** after: ***",
            "zq7x",
        );
        lab.ashore(line).says("1.0").says("2.0");
    }
    eventually("it has failed", || lab.ashore("why job/talk").stdout.contains("said"));
    for line in ["why --app a", "why job/talk", "why namespace/$NS", "logs --app a", "logs job/talk"] {
        masks(lab, &format!("{line} -n $NS"), "said ***", "zq7x");
    }
    masks(lab, "get configmap/c -n $NS", "text: ***", "zq7x");
    lab.ashore("why namespace/$NS --save dump.yaml");
    assert!(lab.read("dump.yaml").contains("GREETING") && !lab.read("dump.yaml").contains("zq7x"));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_sops_value_stays_secret_for_later_commands() {
    let mut lab = Lab::new();
    lab.write("t.yaml.hb", &talkative("{{text}}", "{{version}}"));
    lab.write("1.yaml", "text: one-zq7x");
    lab.write("2.yaml", "text: two-zq7x");
    encrypt(&mut lab, &[("1.yaml", ""), ("2.yaml", "")]);
    stays_secret(&lab, |edition| format!("t.yaml.hb --app a --var-file {edition}.yaml --var version={edition}.0"));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_value_of_a_chart_stays_secret_for_later_commands_and_after_helm() {
    let mut lab = chart(&talkative("{{ .Values.text }}", "{{ .Values.version }}"));
    lab.write("1.yaml", "text: one-zq7x");
    lab.write("2.yaml", "text: two-zq7x");
    encrypt(&mut lab, &[("1.yaml", ""), ("2.yaml", "")]);
    stays_secret(&lab, |edition| format!("chart --app a --values {edition}.yaml --set version={edition}.0"));
    lab.kubectl("delete job talk");
    lab.helm("upgrade a chart --set text=plain,version=3.0");
    masks(&lab, "diff --app a -n $NS 2 3", "plain", "zq7x");
}

#[test]
fn a_password_that_was_set_stays_secret_for_later_commands() {
    let lab = chart(&talkative("{{ .Values.db.password }}", "{{ .Values.version }}"));
    stays_secret(&lab, |edition| format!("chart --app a --set db.password=pw{edition}-zq7x,version={edition}.0"));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_fetched_secret_stays_secret_for_later_commands() {
    let lab = Lab::new();
    for edition in [1, 2] {
        lab.kubectl_apply(&secret(&format!("s{edition}"), &format!("a: from{edition}-zq7x, unused: other-zq7x")), "");
    }
    lab.write("t.yaml.hb", &talkative("{{base64decode login.object.data.a}}", "{{edition}}.0"));
    let fetch = "{state: fetched, resource: 'secret/s{{edition}}', save: login}";
    lab.write("stack/ashore.yaml", &format!("name: a\nsteps: [{fetch}, {{manifest: ../t.yaml.hb}}]"));
    stays_secret(&lab, |edition| format!("stack --var edition={edition}"));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_value_is_masked_by_where_it_stands_whatever_its_source() {
    let mut lab = chart(&config(
        "c",
        "a: '{{ .Values.apiKey }}', b: '{{ .Values.oidc.clientSecret }}', c: '{{ .Values.existingSecret }}'",
    ));
    lab.write("values.yaml", "{apiKey: a-zq7x, oidc: {clientSecret: b-zq7x}, existingSecret: db-login}");
    masks(&lab, "plan chart --app a -n $NS --values values.yaml", "c: db-login", "zq7x");

    lab.environment.push(("DB_PASSWORD", "zq7x".into()));
    lab.write("t.yaml.hb", &config("t", "a: '{{env \"DB_PASSWORD\"}}'"));
    masks(&lab, "plan t.yaml.hb -n $NS", "a: ***", "zq7x");

    let literal = |secret: &str| {
        let variables =
            format!("env: [{{name: DB_PASSWORD, value: {secret}}}, {{name: URL, value: 'db://app:{secret}@db/shop'}}]");
        idle("web", &format!("{variables}, args: [--token={secret}]"))
    };
    lab.kubectl_apply(&literal("zq7x"), "");
    lab.write("app.yaml", &literal("zq7xb"));
    for line in ["plan app.yaml", "get deployment/web"] {
        masks(&lab, &format!("{line} -n $NS"), "db://app:***@db/shop", "zq7x");
    }
    lab.ashore("why deployment/web --save dump.yaml");
    assert!(lab.read("dump.yaml").contains("DB_PASSWORD") && !lab.read("dump.yaml").contains("zq7x"));
}

#[test]
fn a_password_stays_secret_after_its_secret_has_changed() {
    let lab = Lab::new();
    let talker = job("talk", "echo said $login", "").replace("command:", "envFrom: [{secretRef: {name: s}}], command:");
    for edition in ["old", "new"] {
        lab.apply(&(secret("s", &format!("login: {edition}-zq7x-value")) + &talker), "").ok();
    }
    masks(&lab, "logs job/talk -n $NS", "said ***", "old-zq7x-value");
}

#[test]
#[ignore = "scripts/test --all"]
fn what_helmfile_fetches_or_takes_from_a_secret_variable() {
    let mut lab = chart(&config(
        "c",
        "a: '{{ .Values.a }}', b: '{{ .Values.b }}', c: '{{ .Values.c }}', tag: {{ .Values.tag }} ",
    ));
    lab.write("store.yaml", "{one: a-zq7x, two: b-zq7x}");
    encrypt(&mut lab, &[("store.yaml", "")]);
    lab.environment.push(("DB_PASSWORD", "zq7x".into()));
    lab.write("values.yaml.gotmpl", "c: {{ requiredEnv \"DB_PASSWORD\" }}\ntag: {{ \"v7\" }}");
    lab.write(
        "helmfile.yaml",
        "releases:\n- name: a\n  chart: ./chart\n  values: [values.yaml.gotmpl, {a: 'ref+sops://store.yaml#/one'}]\n  \
         set: [{name: b, value: 'ref+sops://store.yaml#/two'}]",
    );
    masks(&lab, "plan helmfile.yaml -n $NS", "tag: v7", "zq7x");
}

#[test]
fn an_error_does_not_quote_the_password_that_it_stumbled_on() {
    let lab = Lab::new();
    let head =
        "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: a\n    image: a:1\n    env:\n";
    for (value, shown) in [("*zq7x", "anchor"), ("@zq7x", "app.yaml"), ("190817", "value")] {
        lab.write("app.yaml", &format!("{head}    - name: DB_PASSWORD\n      value: {value}\n"));
        masks(&lab, "plan app.yaml -n $NS", shown, value);
    }
    lab.write("app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  password: *zq7x\n");
    masks(&lab, "plan app.yaml -n $NS", "anchor", "*zq7x");
}

#[test]
fn the_name_of_a_secret_stays_readable_under_any_name() {
    let variables = "env: [{name: DB_SECRET, value: '{{ .Values.db.secret }}'}], envFrom: [{secretRef: {name: '{{ .Values.db.secret }}'}}]";
    let lab = chart(&workload("Deployment", "web", "v1", "replicas: 1", variables));
    let flags = "chart --app a --set db.secret=shop-postgres";
    lab.ashore(&format!("plan {flags}")).says("Secret shop-postgres").never_says("value: ***");
    lab.ashore(&format!("apply {flags} --no-wait --no-preflight")).ok();
    eventually("the Secret is missed", || lab.ashore("why --app a").stdout.contains("shop-postgres"));
}
