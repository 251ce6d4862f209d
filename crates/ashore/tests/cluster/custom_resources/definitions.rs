//! Changes to a CRD, and to the version at which its objects are written.

use serde_json::json;

use crate::support::lab::*;

/// Each version is its name and the string fields of its spec. The first is the one that is stored.
fn crd(versions: &[(&str, &[&str])]) -> String {
    let version = |(index, (name, fields)): (usize, &(&str, &[&str]))| {
        let fields: Vec<_> = fields.iter().map(|field| format!("{field}: {{type: string}}")).collect();
        let spec = format!("{{type: object, properties: {{{}}}}}", fields.join(", "));
        let schema = format!("{{openAPIV3Schema: {{type: object, properties: {{spec: {spec}}}}}}}");
        format!("  - {{name: {name}, served: true, storage: {}, schema: {schema}}}\n", index == 0)
    };
    let definition = definition();
    let (head, _) = definition.split_once("  - {name: v1").unwrap();
    head.to_owned() + &versions.iter().enumerate().map(version).collect::<String>()
}

fn with(fields: &[&str]) -> String {
    crd(&[("v1", fields)])
}

fn object(version: &str, spec: &str) -> String {
    widget("w").replace("/v1", &format!("/{version}")).replace("size: 1", spec)
}

/// A lab that takes its CRD with it.
struct Site(Lab);

impl Site {
    fn crd(&self) -> String {
        format!("CustomResourceDefinition/widgets.{}.example", self.0.namespace)
    }

    /// The server takes a moment to learn of a schema.
    fn store(&self, object: &str) {
        self.0.write("stored.yaml", object);
        let apply = || self.0.program("kubectl", "apply -n $NS -f stored.yaml").output().unwrap().status.success();
        eventually("the object is stored", apply);
    }

    fn has_field(&self, name: &str) -> bool {
        self.0.get("crd/widgets.$NS.example")["spec"].to_string().contains(name)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.0.program("kubectl", "delete crd widgets.$NS.example --wait=false").output();
    }
}

#[test]
fn a_manifest_or_a_rollback_takes_no_field_from_stored_objects() {
    let site = Site(Lab::new());
    let (lab, name) = (&site.0, site.crd());
    lab.apply(&(with(&["size"]) + &config("a", "k: one")), "").ok();
    lab.apply(&(with(&["size", "colour", "unused"]) + &config("a", "k: two")), "").ok();
    site.store(&object("v1", "colour: red"));
    let moved = crd(&[("v2", &["size"]), ("v1", &["size", "colour"])]);
    for (next, flags) in [(with(&["size"]), ""), (with(&["size"]), "--no-preflight"), (moved, "")] {
        let refused = lab.apply(&(next + &config("a", "k: three")), &format!("-v {flags}"));
        assert_eq!(refused.fails(1, "would-strand").says("spec.colour, which w would lose").writes(), [""; 0]);
    }
    lab.ashore("rollback 1 --app shop --json").ok().warns(&["would-strand"]).did(&name, "skipped");
    assert_eq!(lab.get("configmap/a")["data"]["k"], "one");
    lab.apply(&(with(&["size", "colour"]) + &config("a", "")), "").ok().warns(&[]).did(&name, "updated");
    assert_eq!(lab.get("widgets.$NS.example/w")["spec"], json!({"colour": "red"}));
    lab.apply(&(with(&["size"]) + &config("a", "")), "--delete-data").ok().did(&name, "updated");
}

#[test]
fn a_template_a_hook_or_a_releases_rollback_takes_no_field_from_stored_objects() {
    let site = Site(Lab::new());
    let lab = &site.0;
    lab.chart(&with(&["size"])).release("apply", "").ok();
    lab.chart(&with(&["size", "colour"])).release("apply", "").ok();
    site.store(&object("v1", "colour: red"));
    lab.chart(&with(&["size"])).release("apply", "").fails(1, "would-strand");
    let hook = annotated(&with(&["size"]), "helm.sh/hook: pre-upgrade") + &config("a", "");
    lab.chart(&hook).release("apply", "").fails(1, "would-strand");
    lab.ashore("rollback 1 --app web --json").ok().warns(&["would-strand"]);
    assert!(site.has_field("colour"));
}

#[test]
fn a_charts_crds_leave_a_newer_one_alone() {
    let site = Site(Lab::new());
    let (lab, name) = (&site.0, site.crd());
    let deploy = |release: &str, fields: &[&str]| {
        lab.chart(&config("'{{ .Release.Name }}'", "")).write("c/crds/widgets.yaml", &with(fields));
        lab.ashore(&format!("apply c --app {release} --json")).ok()
    };
    lab.kubectl_apply(&with(&["size", "colour"]), "");
    deploy("web", &["size"]).warns(&[]).did(&name, "skipped").says("the cluster has a newer one");
    deploy("web", &["size"]).changed(false);
    deploy("web", &["size", "shape"]).warns(&["ignored-setting"]).did(&name, "skipped");
    assert!(site.has_field("colour"));

    deploy("web", &["size", "colour", "shape"]).did(&name, "updated");
    deploy("other", &["size", "colour", "shape", "weight"]).did(&name, "updated");
    deploy("web", &["size", "colour", "shape"]).did(&name, "skipped");
    deploy("third", &["size", "colour", "shape", "weight"]).did(&name, "unchanged");
    deploy("third", &["size"]).did(&name, "skipped");
    assert!(site.has_field("weight"));
    deploy("other", &["size", "colour", "shape"]).did(&name, "updated");
}

#[test]
fn a_namespaced_account_upgrades_a_chart_that_has_crds() {
    let site = Site(Lab::new());
    let (lab, name) = (&site.0, site.crd());
    let chart = |size: &str, fields: &[&str]| {
        lab.chart(&object("v1", &format!("size: {size}"))).write("c/crds/widgets.yaml", &with(fields));
    };
    let account = lab.account("[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    chart("a", &["size"]);
    lab.release("apply", &account).fails(1, "forbidden");
    lab.release("apply", "").ok();
    chart("b", &["size"]);
    lab.release("plan", &account).ok();
    lab.release("apply", &account).ok().warns(&[]).did(&name, "skipped").did("Widget/w", "updated");

    let user = account.trim_start_matches("--as ");
    lab.kubectl("create clusterrole $NS --verb get --resource customresourcedefinitions");
    lab.kubectl(&format!("create clusterrolebinding $NS --clusterrole $NS --user {user}"));
    eventually("it may read", || {
        lab.program("kubectl", &format!("get {name} {account}")).output().unwrap().status.success()
    });
    chart("c", &["size"]);
    let same = lab.release("apply", &account);
    chart("d", &["size", "colour"]);
    let grown = lab.release("apply", &account);
    lab.kubectl("delete clusterrole,clusterrolebinding $NS");
    same.ok().warns(&[]).did("Widget/w", "updated");
    grown.ok().warns(&["forbidden"]).did("Widget/w", "updated");
}

#[test]
fn an_object_moves_to_a_version_with_a_new_defaulted_field() {
    for (start, flags) in [("ashore", ""), ("ashore", "--no-preflight"), ("before v2", ""), ("kubectl", "")] {
        let site = Site(Lab::new());
        let lab = &site.0;
        let old = crd(&[("v1", &["size", "gone"])]);
        let new = crd(&[("v2", &["size", "gone", "mode"]), ("v1", &["size", "gone"])])
            .replace("mode: {type: string", "mode: {default: fast, type: string");
        let first = object("v1", "size: a, gone: x");
        if start == "kubectl" {
            lab.kubectl_apply(&old, "");
            site.store(&first);
            lab.kubectl_apply(&new, "");
            site.store(&object("v2", "mode: slow").replace("name: w", "name: probe"));
        } else {
            lab.apply(&format!("{}{first}", if start == "before v2" { &old } else { &new }), "").ok();
        }
        let moved = new + &object("v2", "size: b");
        lab.apply(&moved, flags).ok().did("Widget/w", "updated");
        assert_eq!(lab.get("widgets.v2.$NS.example/w")["spec"], json!({"size": "b", "mode": "fast"}), "{start}");
        lab.apply(&moved, "--full").ok().changed(false);
    }
}

#[test]
fn an_object_may_wait_for_a_crd_that_something_else_installs() {
    for scope in ["Namespaced", "Cluster"] {
        let site = Site(Lab::new());
        let lab = &site.0;
        let marked =
            annotated(&object("v1", "size: a"), "argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true");
        let source = config("operator", "") + &marked;
        lab.plan(&object("v1", "size: a"), "").fails(1, "unknown-kind");
        lab.plan(&source, "").ok().did("Widget/w", "created").says("does not serve its kind yet");
        lab.apply(&source, "--timeout 1s").fails(1, "unknown-kind").did("ConfigMap/operator", "created");
        let mut deploy = lab.start("apply app.yaml --app shop --json");
        deploy.until("waiting for the cluster to serve Widget");
        lab.kubectl_apply(&with(&["size"]).replace("Namespaced", scope), "");
        deploy.finish().ok().did("Widget/w", "created");
        lab.apply(&source, "").ok().changed(false);
        lab.ashore("delete --app shop --yes --json").ok().did("Widget/w", "deleted");
    }
}
