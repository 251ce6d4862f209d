//! Where a revision came from, and how it gets from one environment to the next.

use serde_json::{Value, json};

use crate::{
    confirm::terminal::{at_a_terminal, questions},
    sources::encrypt,
    support::{Run, lab::*, run},
};

/// Staging is the first lab's namespace, and production the second's.
struct Environments {
    lab: Lab,
    prod: Lab,
}

impl Environments {
    fn new(steps: &str) -> Self {
        let (lab, prod) = (Lab::new(), Lab::new());
        lab.write(
            "ashore.yaml",
            &format!(
                "name: shop\nvars: {{tag: v1, size: small, colour: grey}}\nenvironments:\n  staging: {{namespace: $NS}}\n  \
                 prod: {{namespace: {}, vars: {{size: large}}}}\nsteps: {steps}\n",
                prod.namespace
            ),
        );
        lab.write("settings.yaml.hb", &config("settings", "size: {{size}}, colour: {{colour}}, edition: first"));
        lab.commit();
        Self { lab, prod }
    }

    fn ashore(&self, line: &str) -> Run {
        run(&mut self.lab.bare(&format!("{line} --json")))
    }

    fn promote(&self, flags: &str) -> Run {
        self.ashore(&format!("promote --from staging --to prod --yes {flags}"))
    }

    fn settings_of_prod(&self) -> Value {
        self.prod.get("configmap/settings")["data"].clone()
    }
}

const SETTINGS: &str = "[{name: settings, manifest: settings.yaml.hb}]";

#[test]
fn a_revision_says_where_it_came_from() {
    let mut lab = Lab::new();
    let of_github =
        [("GITHUB_SERVER_URL", "https://git.example"), ("GITHUB_REPOSITORY", "team/shop"), ("GITHUB_RUN_ID", "7")];
    lab.environment.extend(of_github.map(|(name, value)| (name, value.into())));
    lab.write("deploy/web.yaml.hb", &(web("{{tag}}") + &secret("login", "word: {{word}} ")));
    let (commit, digest) = (lab.commit(), lab.registry().tag("app", "v2", "v2"));
    lab.write("README.md", "No source.");
    lab.ashore("apply deploy --app shop --var tag=v2 --var word=Zq9-in-a-secret --json").ok();
    let inputs = json!({"uncommitted": [], "ciRun": "https://git.example/team/shop/actions/runs/7", "vars": {"tag": "v2", "word": null}});
    let first = lab.ashore("history 1 --app shop --json --show-secrets").ok().never_says("Zq9");
    let first = first.has("/revisions/0/commit", &*commit).has("/revisions/0/inputs", inputs);
    first.has("/revisions/0/imageDigests", json!({format!("{IMAGE}:v2"): [digest]}));

    lab.write("deploy/new.yaml", &config("new", ""));
    lab.ashore("apply deploy --app shop --var tag=foreign --var word=Zq9-in-a-secret --json")
        .fails(1, "wrong-platform");
    lab.ashore("history --app shop").ok().says("+dirty").says("with tag=foreign and word=").never_says("Zq9");
    let second = lab.ashore("history 2 --app shop").ok().says("not committed: deploy/new.yaml");
    second.says("error[wrong-platform]").says("deploy/web.yaml.hb:");
    lab.ashore("rollback --app shop").ok();
    lab.ashore("history 3 --app shop").ok().says("--var tag=v2").never_says("not committed").says(&digest);
    lab.ashore("history 9 --app shop --json").fails(1, "not-found");
}

#[test]
fn so_does_that_of_a_lone_chart_and_of_a_saved_plan() {
    let mut lab = Lab::new();
    lab.environment.push(("USER", "deployer".into()));
    lab.chart(&web("v1"));
    let commit = lab.commit();
    lab.release("plan", "--out plan.json").ok();
    lab.chart(&web("v2")).commit();
    lab.ashore("apply --plan plan.json").ok();
    lab.ashore("history --app web").ok().says("deployer").says(&commit[..10]);
    lab.ashore("history 1 --app web").ok().says("c 1.0.0 sha256:").says(&lab.registry().tag("app", "v1", "v1"));
    lab.chart(&web("foreign")).release("apply", "--rollback-on-failure").fails(1, "wrong-platform");
    lab.ashore("history 2 --app web").ok().says("not committed: c/templates/all.yaml").says("error[wrong-platform]");
    lab.ashore("history 3 --app web --json").ok().has("/revisions/0/commit", commit);
}

#[test]
fn the_commit_the_variables_and_the_digests_travel_whatever_has_moved() {
    let steps = "[{name: settings, manifest: settings.yaml.hb}, {name: web, manifest: web.yaml.hb}, \
                 {name: side, helm: {release: side, chart: c, set: {tag: '{{tag}}'}}}]";
    let both @ Environments { lab, prod } = &Environments::new(steps);
    lab.write("web.yaml.hb", &web("{{tag}}"));
    lab.chart(&workload("Deployment", "side", "{{ .Values.tag }}", "", ""));
    let (commit, digest) = (lab.commit(), lab.registry().tag("app", "v2", &lab.namespace));
    both.ashore("apply --env staging --var tag=$NS --var size=tiny --var colour=red").ok();

    lab.registry().tag("app", "v3", &lab.namespace);
    lab.edit("settings.yaml.hb", "first", "second");
    lab.commit();
    lab.edit("settings.yaml.hb", "second", "third");
    both.promote("--dry-run").ok().did("Deployment/web", "created").says(&digest);
    both.ashore("promote --from staging --to prod").fails(2, "not-confirmed");
    let refused = at_a_terminal(lab, "promote --from staging --to prod", || "n").fails(1, "not-confirmed");
    assert_eq!((questions(&refused), prod.names("deployments")), (1, vec![]));
    at_a_terminal(lab, "promote --from staging --to prod", || "y").ok().warns(&[]);

    assert_eq!(both.settings_of_prod(), json!({"size": "large", "colour": "red", "edition": "first"}));
    for name in ["web", "side"] {
        assert!(prod.kubectl(&format!("get pods -l app={name} -o jsonpath={{..imageID}}")).ends_with(&digest));
    }
    assert!(prod.helm("get manifest side").contains(&digest) && lab.read("settings.yaml.hb").contains("third"));
    let history = both.ashore("history 1 --env prod").ok().has("/revisions/0/commit", commit);
    let history = history.has("/revisions/0/inputs/vars", json!({"tag": lab.namespace, "colour": "red"}));
    history.has("/revisions/0/inputs/promotedFrom", json!({"environment": "staging", "revision": 1}));
    both.promote("").ok().changed(false);
    both.ashore("status --drift --env prod").ok();

    let diff = both.ashore("diff --from staging --to prod").ok().did("ConfigMap/settings", "updated");
    let rows = diff.json["versions"]["rows"].as_array().unwrap();
    let differing: Vec<_> = rows.iter().filter(|row| row["from"] != row["to"]).map(|row| &row["what"]).collect();
    assert_eq!(differing, ["variable size"], "{diff}");
    diff.did("Deployment/web", "unchanged").did("Deployment/side", "unchanged");
}

#[test]
fn only_what_is_proven_and_committed_is_promoted_unless_that_is_allowed() {
    let both @ Environments { lab, .. } =
        &Environments::new("[{name: settings, manifest: settings.yaml.hb}, {name: web, manifest: web.yaml.hb}]");
    lab.write("web.yaml.hb", &web("{{tag}}"));
    both.promote("").fails(1, "not-found").says("staging is not deployed");
    both.ashore("apply --env staging").ok();
    both.promote("").fails(1, "not-promotable").says("uncommitted sources: web.yaml.hb");
    lab.commit();
    both.ashore("apply --env staging").ok().changed(false);
    both.promote("--dry-run").ok();

    both.ashore("apply --env staging --var colour=red --only settings").ok();
    both.promote("").fails(1, "not-promotable").says("only in settings");
    both.ashore("apply --env staging --var colour=blue --no-wait").ok();
    both.promote("").fails(1, "not-promotable").says("--allow unverified");
    both.promote("--allow unverified --dry-run").ok().says("blue");
    both.ashore("apply --env staging --var tag=foreign").exits(1);
    both.promote("--allow unverified,uncommitted").fails(1, "not-promotable").says("has failed with wrong-platform");
    both.promote("--revision 1").ok();
    assert_eq!(both.settings_of_prod()["colour"], "grey");

    both.ashore("apply --env staging").ok();
    lab.kubectl("delete deployment/web");
    both.promote("").fails(1, "not-promotable").says("is not healthy now");
}

#[test]
fn a_commit_that_changes_only_the_second_environment_gets_there() {
    let both @ Environments { lab, .. } = &Environments::new(SETTINGS);
    both.ashore("apply --env staging").ok();
    lab.edit("ashore.yaml", "size: large", "size: huge");
    let commit = lab.commit();
    both.ashore("apply --env staging").ok().changed(false).has("/revision", 1);
    both.promote("").ok().says(&commit[..10]);
    assert_eq!(both.settings_of_prod()["size"], "huge");
}

#[test]
fn secrets_stay_behind_and_a_stack_may_name_what_travels() {
    let mut both = Environments::new(SETTINGS);
    both.lab.write("settings.yaml.hb", &(both.lab.read("settings.yaml.hb") + &secret("login", "word: {{word}} ")));
    both.lab.write("staging.yaml", "key: Zq9-of-staging");
    both.lab.edit("ashore.yaml", "staging: {", "staging: {var_files: [staging.yaml], ");
    both.lab.edit("ashore.yaml", "vars: {size: large}", "var_files: [local.yaml]");
    encrypt(&mut both.lab, &[("staging.yaml", "")]);
    both.lab.write(".gitignore", ".home\nlocal.yaml\n");
    both.lab.write("local.yaml", "word: Zq9-of-prod");
    both.lab.commit();
    both.ashore("apply --env staging --var word=Zq9-by-hand --var colour=red --var size=tiny").ok();

    // The job that deploys production has no key for staging, and its checkout has moved on.
    both.lab.environment.retain(|(name, _)| *name != "SOPS_AGE_KEY_FILE");
    both.lab.edit("ashore.yaml", "steps:", "promote: {vars: [colour, word]}\nsteps:");
    both.promote("").ok().warns(&["values-lost"]).never_says("Zq9");
    assert_eq!(both.settings_of_prod(), json!({"size": "small", "colour": "red", "edition": "first"}));
    both.prod.ashore("secret login word").ok().says("Zq9-of-prod");
    both.ashore("diff --from staging --to prod").ok().did("Secret/login", "updated").never_says("Zq9");
    both.ashore("status --drift --env staging").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_chart_that_is_pushed_again_is_taken_by_its_digest() {
    let step =
        "[{name: web, helm: {release: web, chart: 'oci://registry.lab:5000/$NS/c', version: ^1, plain_http: true}}]";
    let Environments { lab, prod } = &Environments::new(step);
    let beside = |line: &str| run(&mut lab.registry().beside(line));
    let push = |version: &str, word: &str| {
        lab.chart(&config("a", &format!("word: {word}"))).helm(&format!("package c --version {version} -d .home"));
        beside(&format!("helm push .home/c-{version}.tgz oci://registry.lab:5000/$NS --plain-http")).ok();
    };
    let ashore = format!("{} --kubeconfig kubeconfig", env!("CARGO_BIN_EXE_ashore"));
    push("1.0.0", "tried");
    beside(&format!("{ashore} apply --env staging")).ok();
    push("1.0.0", "again");
    push("1.1.0", "newer");
    beside(&format!("{ashore} promote --from staging --to prod --yes")).ok();
    assert_eq!(prod.get("configmap/a")["data"]["word"], "tried");
}

#[test]
fn a_variable_that_an_unread_step_may_make_secret_is_not_stored() {
    let steps =
        "[{name: web, manifest: web.yaml.hb}, {name: side, helm: {release: side, chart: c, set: {word: '{{word}}'}}}]";
    let both @ Environments { lab, .. } = &Environments::new(steps);
    lab.write("web.yaml.hb", &web("{{tag}}"));
    lab.chart(&secret("login", "word: {{ .Values.word }} "));
    both.ashore("apply --env staging --var tag=foreign --var word=Zq9-for-later").fails(1, "wrong-platform");
    both.ashore("history 1 --env staging")
        .ok()
        .has("/revisions/0/inputs/vars", json!({"tag": "foreign", "word": null}));
}

#[test]
fn a_local_chart_with_other_dependencies_is_refused() {
    let both @ Environments { lab, .. } = &Environments::new("[{name: web, helm: {release: web, chart: c}}]");
    lab.chart(&config("a", "")).write(".gitignore", ".home\nc/charts\n");
    lab.write("c/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    lab.commit();
    both.ashore("apply --env staging").ok();
    lab.edit("c/charts/db/Chart.yaml", "1.0.0", "2.0.0");
    both.promote("").fails(2, "not-promotable").says("with db 1.0.0").says("with db 2.0.0");
}

#[test]
fn an_edit_to_a_chart_that_is_read_after_the_first_write_is_uncommitted_too() {
    let both @ Environments { lab, .. } =
        &Environments::new("[{name: settings, manifest: settings.yaml.hb}, {name: c, helm: {release: c, chart: c}}]");
    lab.chart(&config("own", "a: first"));
    lab.commit();
    lab.chart(&config("own", "a: second"));
    both.ashore("apply --env staging").ok();
    both.promote("").fails(1, "not-promotable").says("uncommitted sources: c/templates");
}
