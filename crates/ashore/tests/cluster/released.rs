//! What earlier releases stored still opens and works. `tests/released` has the fixtures.
//!
//! Only the fixtures are read by their format. Whatever is written afterwards is seen through the command line.

mod second;

use std::{
    fs::File,
    io::{Read, Write},
    ops::Deref,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use crate::{
    relay::server,
    support::{Run, lab::*, released},
};

const HEAD: &str = "ashore.shop";

/// A fixture on the cluster.
struct Restored {
    lab: Lab,
    name: &'static str,
    /// Each object as the release left it, and as it is here.
    objects: Vec<(Value, Value)>,
    /// A fixture has one namespace, so its tests take turns.
    _turn: File,
}

impl Deref for Restored {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

fn stored(fixture: &str) -> Vec<Value> {
    released(&format!("{fixture}/objects.jsonl")).lines().map(|line| line.parse().unwrap()).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn data(secret: &Value) -> Vec<u8> {
    STANDARD.decode(text(&secret["data"]["data"])).unwrap()
}

fn unzip(packed: &[u8]) -> String {
    let mut json = String::new();
    GzDecoder::new(packed).read_to_string(&mut json).unwrap();
    json
}

fn zip(json: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

impl Restored {
    fn new(name: &'static str) -> Self {
        Self::with_head_in(name, 1)
    }

    /// The namespace of the fixture, and the sources beside it.
    fn empty(name: &'static str) -> Self {
        let namespace = format!("released-{}", name.replace('/', "-"));
        let turn = File::create(std::env::temp_dir().join(format!("ashore-{namespace}.lock"))).unwrap();
        turn.lock().unwrap();
        let sources = std::path::Path::new("tests/released").join(name).with_file_name("sources");
        let mut lab = Lab::without_namespace().with_files_of(sources.to_str().unwrap());
        lab.namespace = namespace;
        lab.kubectl("delete namespace $NS --ignore-not-found");
        lab.kubectl("create namespace $NS");
        Self { lab, name, objects: Vec::new(), _turn: turn }
    }

    /// A head that overflows by itself takes some ten thousand objects, so a small one is cut into `pieces`.
    fn with_head_in(name: &'static str, pieces: usize) -> Self {
        let mut restored = Self::empty(name);
        let is_head = |object: &Value| object["metadata"]["labels"]["ashore.dev/record"] == "head";
        let (mut heads, others): (Vec<_>, Vec<_>) = stored(name).into_iter().partition(is_head);
        restored.objects = others.into_iter().map(|object| (object.clone(), restored.create(object))).collect();

        // A lone release has no record.
        let Some(mut head) = heads.pop() else { return restored };
        let packed = zip(&restored.with_new_uids(unzip(&data(&head))));
        let mut pieces = packed.chunks(packed.len().div_ceil(pieces)).map(|piece| STANDARD.encode(piece));
        head["data"]["data"] = pieces.next().into();
        let overflow = pieces.enumerate().map(|(index, piece)| {
            let (mut chunk, name) = (head.clone(), format!("{HEAD}.{index:012x}"));
            chunk["metadata"]["name"] = name.clone().into();
            chunk["metadata"]["labels"]["ashore.dev/record"] = "chunk".into();
            chunk["data"] = json!({"version": head["data"]["version"], "data": piece});
            chunk["immutable"] = true.into();
            restored.create(chunk);
            name
        });
        head["data"]["chunks"] = STANDARD.encode(overflow.collect::<Vec<_>>().join(" ")).into();
        restored.create(head);
        restored
    }

    fn create(&self, mut object: Value) -> Value {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| !["uid", "resourceVersion"].contains(&field.as_str()));
        let owners = json!({"metadata": {"managedFields": metadata.remove("managedFields")}});
        if object["kind"] == "Lease" {
            // Long past, whatever this machine's clock says.
            object["spec"]["renewTime"] = "2020-01-01T00:00:00.000000Z".into();
        }
        self.write("object.json", &object.to_string());
        self.write("owners.json", &owners.to_string());
        self.kubectl("create -f object.json");
        // Creating makes kubectl the owner of every field.
        self.kubectl("patch -f object.json --type merge --patch-file owners.json -o json").parse().unwrap()
    }

    fn with_new_uids(&self, json: String) -> String {
        let uid = |object: &Value| text(&object["metadata"]["uid"]).to_owned();
        self.objects.iter().fold(json, |json, (then, now)| json.replace(&uid(then), &uid(now)))
    }

    fn shop(&self, verb: &str, edition: u32, tag: &str, more: &str) -> Run {
        self.ashore(&format!("{verb} --app shop --json --var edition={edition} --var tag={tag} shop.yaml.hb {more}"))
    }

    /// The history is that which the release showed, and then `added` healthy revisions.
    #[track_caller]
    fn has_its_history_and(&self, added: usize) {
        let facts = |revision: &Value| {
            ["revision", "outcome", "time", "by", "error", "rollbackTo"].map(|field| revision[field].clone())
        };
        let then: Vec<Value> = serde_json::from_str(&released(&format!("{}/history.json", self.name))).unwrap();
        let run = self.ashore("history --app shop --json").ok();
        let now = run.json["revisions"].as_array().unwrap();
        assert_eq!(now.len(), then.len() + added, "{run}");
        let (old, new) = now.split_at(then.len());
        assert_eq!(old.iter().map(facts).collect::<Vec<_>>(), then.iter().map(facts).collect::<Vec<_>>());
        for (revision, number) in new.iter().zip(then.len() + 1..) {
            assert!(revision["revision"] == number && revision["outcome"] == "healthy", "{run}");
        }
    }

    /// Every command that only reads shows the app, and leaves the record as it is. `plan` is one more of them.
    fn is_shown_and_not_written(&self, revision: u32, objects: usize, members: &[&str], plan: impl FnOnce()) {
        let versions = || self.kubectl("get secrets -o jsonpath={..metadata.resourceVersion}");
        let before = versions();
        self.has_its_history_and(0);
        let apps = self.ashore("apps --json").ok();
        let app = apps.json["apps"].as_array().unwrap().iter().find(|app| app["name"] == "shop").unwrap();
        assert!(app["revision"] == revision && app["objects"] == objects, "{apps}");
        for command in ["status", "why"] {
            let run = self.ashore(&format!("{command} --app shop --json")).has("/revision", revision);
            assert!(run.code < Some(2) && members.iter().all(|member| run.object(member).is_object()), "{run}");
        }
        self.ashore("images").ok();
        plan();
        assert_eq!(versions(), before);
    }

    /// The objects of `shop.yaml.hb` are those of `edition`, and the app's only other ConfigMaps are `more`.
    #[track_caller]
    fn runs(&self, edition: u32, tag: &str, more: &[&str]) {
        assert_eq!(self.get("configmap/settings")["data"]["edition"], edition.to_string());
        assert_eq!(self.get("secret/login")["data"]["password"], STANDARD.encode(format!("password-of-{edition}")));
        let container = &self.get("deployment/web")["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["image"], format!("{IMAGE}:{tag}"));
        let own = format!("only-{edition}");
        let names = more.iter().copied().chain([&own, "settings"]).map(|name| format!("configmap/{name}"));
        assert_eq!(self.names("configmaps"), names.collect::<Vec<_>>());
    }

    fn editions(&self) -> String {
        self.kubectl("get configmaps a b -o jsonpath={..data.edition}")
    }

    fn has_its_release(&self) {
        assert_eq!(self.get("configmap/cache")["data"]["size"], "small");
        assert_eq!(self.helm("history cache -o json").parse::<Value>().unwrap().as_array().unwrap().len(), 1);
    }
}

/// The ConfigMap that makes revision 4 too long for one chunk.
fn large() -> Value {
    let objects = stored("history");
    let named = |name: &str| objects.iter().find(|object| object["metadata"]["name"] == name).unwrap();
    let head: Value = unzip(&data(named(HEAD))).parse().unwrap();
    let chunks = head["revisions"][3]["content"]["chunks"].as_array().unwrap();
    assert_eq!(chunks.len(), 2);
    let packed: Vec<_> = chunks.iter().flat_map(|name| data(named(text(name)))).collect();
    let sent: Vec<Value> = serde_json::from_str(&unzip(&packed)).unwrap();
    sent.into_iter().find(|object| object["metadata"]["name"] == "large").unwrap()
}

const SHOP: [&str; 3] = ["ConfigMap/settings", "Secret/login", "Deployment/web"];

#[test]
fn a_record_is_shown_whole_and_an_old_revision_is_restored_from_its_chunks() {
    let app = Restored::new("history");
    app.is_shown_and_not_written(5, 4, &[&SHOP[..], &["ConfigMap/only-5"]].concat(), || {
        app.shop("plan", 5, "v3", "").ok().changed(false).warns(&[]);
    });
    app.ashore("images").ok().says("app:v1").says("app:v2").says("app:v3");

    app.ashore("rollback 4 --app shop --json --restore-secrets").ok().did("ConfigMap/only-5", "deleted");
    app.runs(4, "v2", &["large"]);
    assert!(app.get("configmap/large")["binaryData"] == large()["binaryData"]);
    app.has_its_history_and(1);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_record_whose_head_overflows_keeps_its_history_through_a_deploy() {
    let app = Restored::with_head_in("history", 3);
    app.is_shown_and_not_written(5, 4, &SHOP, || drop(app.shop("plan", 6, "v3", "").ok().changed(true)));
    app.shop("apply", 5, "v3", "").ok().changed(false).has("/revision", 5);

    app.shop("apply", 6, "v3", "")
        .ok()
        .warns(&[])
        .did("Deployment/web", "unchanged")
        .did("ConfigMap/only-5", "deleted");
    app.runs(6, "v3", &[]);
    app.has_its_history_and(1);
    app.ashore("rollback 1 --app shop --restore-secrets").ok();
    app.runs(1, "v1", &[]);
}

#[test]
#[ignore = "scripts/test --all"]
fn the_record_of_a_stack_is_shown_whole_and_rolled_back() {
    let app = Restored::new("stack");
    let members = ["ConfigMap/a", "ConfigMap/b", "ConfigMap/edge-eu", "ConfigMap/edge-us", "ConfigMap/edge-asia"];
    app.is_shown_and_not_written(3, 5, &members, || {
        app.ashore("plan stack --var a=second --var b=second --json").ok().changed(false).warns(&[]);
    });
    assert_eq!(app.editions(), "second second");

    app.ashore("rollback 1 --app shop").ok();
    assert_eq!(app.editions(), "first first");
    assert_eq!(app.names("configmaps").iter().filter(|name| name.contains("edge-")).count(), 3);
    app.has_its_release();
    app.has_its_history_and(1);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_stack_prunes_what_its_old_record_holds_and_spares_a_step_left_out() {
    let app = Restored::new("stack");
    app.edit("stack/ashore.yaml", "[eu, us, asia]", "[eu, us]");
    app.ashore("apply stack --var a=third --only a --json").ok().did("ConfigMap/a", "updated");
    assert_eq!(app.editions(), "third second");
    assert!(app.get("configmap/edge-asia").is_object());

    let run = app.ashore("apply stack --var a=third --var b=second --json").ok().warns(&[]);
    run.did("ConfigMap/b", "unchanged").did("ConfigMap/edge-eu", "unchanged").did("ConfigMap/edge-asia", "deleted");
    assert_eq!(app.get("configmap/edge-asia"), Value::Null);
    app.has_its_release();
    app.has_its_history_and(2);
    app.ashore("rollback 1 --app shop").ok();
    assert!(app.editions() == "first first" && app.get("configmap/edge-asia").is_object());
}

#[test]
#[ignore = "scripts/test --all"]
fn what_a_killed_run_wrote_is_shown_and_then_pruned() {
    let app = Restored::new("killed");
    app.is_shown_and_not_written(2, 6, &SHOP, || drop(app.shop("plan", 3, "v2", "").ok().changed(true)));
    app.shop("apply", 3, "v2", "").ok().did("ConfigMap/only-1", "deleted").did("ConfigMap/only-2", "deleted");
    app.runs(3, "v2", &[]);
    app.has_its_history_and(1);
    app.ashore("apps --json").ok().has("/apps/0/objects", 4);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_killed_run_is_rolled_back() {
    let app = Restored::new("killed");
    app.ashore("rollback --app shop --json").ok().did("ConfigMap/only-2", "deleted");
    app.runs(1, "v1", &[]);
    app.has_its_history_and(1);
}

#[test]
#[ignore = "scripts/test --all"]
fn a_saved_plan_is_carried_out_unless_what_it_touches_has_moved() {
    let app = Restored::new("plan");
    // The basis of a Secret is its UID and its resourceVersion.
    let (then, now) = app.objects.iter().find(|(then, _)| then["metadata"]["name"] == "login").unwrap();
    let basis = |secret: &Value| ["uid", "resourceVersion"].map(|field| text(&secret["metadata"][field])).join("/");
    let mut plan: Value =
        app.with_new_uids(released("plan/plan.json").replace(&basis(then), &basis(now))).parse().unwrap();
    plan["server"] = format!("https://{}", server(&app)).into();
    app.write("plan.json", &plan.to_string());

    app.kubectl("label configmap settings moved=yes");
    app.ashore("apply --plan plan.json --json").fails(1, "plan-stale").changed(false);
    app.kubectl("label configmap settings moved-");
    app.ashore("apply --plan plan.json --json").ok().did("ConfigMap/only-1", "deleted");
    app.runs(2, "v2", &[]);
    app.has_its_history_and(1);
}
