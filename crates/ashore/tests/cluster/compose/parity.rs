//! After the same edit, Ashore and `docker compose up -d` leave the same containers, or Ashore says why not.

use std::{collections::BTreeMap, thread};

use serde_json::{Value, json};

use super::{Project, free_port};
use crate::support::{lab::IMAGE, run};

/// Each container's ID and when it started, by service.
type Lives = BTreeMap<String, Vec<(Value, Value)>>;

/// One project, with the containers that it had after the last edit.
struct Side {
    project: Project,
    port: u16,
    lives: Lives,
}

/// The same files twice: for Ashore, and for Compose.
struct Pair {
    sides: [Side; 2],
    file: Value,
}

impl Side {
    fn new() -> Self {
        Self { project: Project::new(), port: free_port(), lives: Lives::new() }
    }

    /// When a network is made anew, Compose may stop its containers and then fail to start them on the one that is gone.
    fn up(&self) {
        let up = "compose -p $NS up --detach --remove-orphans";
        let first = run(&mut self.project.0.program("docker", up));
        let stopped = || self.project.docker("compose -p $NS ps --all --services --status exited");
        if first.stderr.contains("could not find a network matching network mode") {
            // It has a new name.
            self.project.docker(&format!("{up} --force-recreate {}", stopped()));
        } else if first.stderr.contains("failed to set up container networking") {
            // It has new settings. Later versions than 2.33 connect the containers again by themselves.
            for id in self.project.docker("compose -p $NS ps --all --quiet --status exited --status created").lines() {
                let network = self.project.docker(&format!("inspect --format {{{{.HostConfig.NetworkMode}}}} {id}"));
                self.project.docker(&format!("network disconnect --force {network} {id}"));
                self.project.docker(&format!("network connect {network} {id}"));
            }
            self.project.docker(up);
        } else {
            first.ok();
        }
    }

    /// By service: what its containers are, and whether they are new, restarted or as they were.
    fn look(&mut self) -> BTreeMap<String, Value> {
        let Self { project, port, lives } = self;
        let ids = project.docker("ps --all --quiet --filter label=com.docker.compose.project=$NS");
        let inspected = project.docker(&format!("inspect {ids}")).replace(&project.0.namespace, "NAME");
        let inspected = inspected.replace(project.0.folder().to_str().unwrap(), "FOLDER");
        let all: Vec<Value> = serde_json::from_str(&inspected.replace(&format!("\"{port}\""), "\"PORT\"")).unwrap();
        let before = std::mem::take(lives);
        let mut services = BTreeMap::<_, Vec<_>>::new();
        for container in &all {
            let service = service_of(container);
            let (id, started) = (container["Id"].clone(), container["State"]["StartedAt"].clone());
            let fate = match before.get(&service).into_iter().flatten().find(|(known, _)| *known == id) {
                None => "new",
                Some((_, then)) if *then == started => "as it was",
                Some(_) => "restarted",
            };
            lives.entry(service.clone()).or_default().push((id, started));
            services.entry(service).or_default().push(json!({"fate": fate, "is": essence(container, &all)}));
        }
        services.values_mut().for_each(|containers| containers.sort_by_key(Value::to_string));
        services.into_iter().map(|(name, containers)| (name, containers.into())).collect()
    }
}

fn service_of(container: &Value) -> String {
    container["Config"]["Labels"]["com.docker.compose.service"].as_str().unwrap().into()
}

/// All of its settings but those that differ between any two containers.
fn essence(container: &Value, all: &[Value]) -> Value {
    let (mut config, mut host) = (container["Config"].clone(), container["HostConfig"].to_string());
    config["Labels"].as_object_mut().unwrap().retain(|name, _| !name.starts_with("com.docker.compose."));
    config["Env"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    for other in all {
        let id = other["Id"].as_str().unwrap();
        host = host.replace(id, &service_of(other));
        if config["Hostname"] == id[..12] {
            config["Hostname"] = service_of(other).into();
        }
    }
    let mut host: Value = serde_json::from_str(&host).unwrap();
    // Compose lists these in any order, and they are among its mounts.
    host.as_object_mut().unwrap().retain(|key, _| key != "Binds" && key != "Mounts");
    let mount = |mount: &Value| {
        let name = mount["Name"].as_str().filter(|name| name.starts_with("NAME"));
        (mount["Destination"].to_string(), json!([mount["Type"], name, mount["RW"]]))
    };
    let mounts: BTreeMap<_, _> = container["Mounts"].as_array().unwrap().iter().map(mount).collect();
    let networks: Vec<_> = container["NetworkSettings"]["Networks"].as_object().unwrap().keys().collect();
    json!({"state": container["State"]["Status"], "config": config, "host": host, "mounts": mounts, "networks": networks})
}

/// As in a JSON merge patch, null removes a key.
fn merge(into: &mut Value, patch: Value) {
    match (into.as_object_mut(), patch) {
        (Some(own), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(own.remove(&key)),
                    value => merge(own.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (_, patch) => *into = patch,
    }
}

fn app(more: Value) -> Value {
    let mut service = json!({"image": format!("{IMAGE}:v1"), "stop_grace_period": "1s"});
    merge(&mut service, more);
    service
}

impl Pair {
    fn new() -> Self {
        Self { sides: [Side::new(), Side::new()], file: json!({}) }
    }

    fn compose_is_at_least(&self, wanted: [u32; 2]) -> bool {
        let version = self.sides[0].project.docker("compose version --short");
        // The dev cluster's build of Compose 5 calls itself "dev".
        let parts = version.trim_start_matches('v').split('.').map(|part| part.trim().parse().unwrap_or(u32::MAX));
        parts.ge(wanted)
    }

    fn write(&mut self, name: &str, text: &str) -> &mut Self {
        self.sides.iter().for_each(|side| side.project.0.write(name, text));
        self
    }

    fn both(&mut self, line: &str) -> &mut Self {
        self.sides.iter().for_each(|side| drop(side.project.docker(line)));
        self
    }

    /// Returns Ashore's report, and the services in which the two differ, with what each side has.
    fn deploy(&mut self, patch: Value) -> (String, BTreeMap<String, [Option<Value>; 2]>) {
        merge(&mut self.file, patch);
        for side in &self.sides {
            let text = serde_json::to_string_pretty(&self.file).unwrap();
            side.project.0.write("compose.yaml", &text.replace("$PORT", &side.port.to_string()));
        }
        let [ours, theirs] = &mut self.sides;
        let (said, ours, theirs) = thread::scope(|scope| {
            let theirs = scope.spawn(|| {
                theirs.up();
                theirs.look()
            });
            let said = ours.project.ashore("apply compose.yaml --drain 0 --settle 200ms").ok().to_string();
            (said, ours.look(), theirs.join().unwrap())
        });
        let both = |name: &String| (name.clone(), [&ours, &theirs].map(|side| side.get(name).cloned()));
        (said, ours.keys().chain(theirs.keys()).map(both).filter(|(_, [ours, theirs])| ours != theirs).collect())
    }

    #[track_caller]
    fn same(&mut self, patch: Value) -> &mut Self {
        let (said, differences) = self.deploy(patch.clone());
        assert!(differences.is_empty(), "after {patch}: {}\n{said}", json!(differences));
        self
    }

    #[track_caller]
    fn web(&mut self, patch: Value) -> &mut Self {
        self.same(json!({"services": {"web": patch}}))
    }

    /// Ashore says `reason`, and does with `service` what `fate` says. All else is the same.
    #[track_caller]
    fn says(&mut self, patch: Value, service: &str, fate: &str, reason: &str) -> &mut Self {
        let before = self.sides[0].lives[service].clone();
        let (said, differences) = self.deploy(patch.clone());
        let is_only_the_fate = |[ours, theirs]: &[Option<Value>; 2]| {
            ours.as_ref().zip(theirs.as_ref()).is_some_and(|(ours, theirs)| ours[0]["is"] == theirs[0]["is"])
        };
        let is_explained = differences.iter().all(|(name, both)| name == service && is_only_the_fate(both));
        assert!(is_explained && said.contains(reason), "after {patch}: {}\n{said}", json!(differences));
        assert_eq!(self.sides[0].lives[service] == before, fate == "as it was", "after {patch}: {said}");
        self
    }

    fn reads(&mut self, path: &str, text: &str) -> &mut Self {
        assert_eq!(self.sides[0].project.docker(&format!("compose -p $NS exec web cat {path}")), text);
        self
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn what_a_container_runs() {
    Pair::new()
        .web(app(json!({})))
        .same(json!({}))
        .web(json!({"image": format!("{IMAGE}:v2")}))
        .web(json!({"environment": {"A": "1", "PRICE": "$$5"}}))
        .write("a.env", "B=1")
        .web(json!({"env_file": "a.env"}))
        .write("a.env", "B=2")
        .same(json!({}))
        .write(".env", "C=3")
        .web(json!({"environment": {"A": null, "C": "${C}"}}))
        .says(json!({"services": {"web": {"environment": {"D": "${NOT_SET}"}}}}), "web", "new", "unset-variable")
        .web(json!({"entrypoint": ["sh", "-c"], "command": ["exec serve"], "user": "1000", "working_dir": "/www"}))
        .web(json!({"labels": {"team": "shop"}, "hostname": "front", "extra_hosts": ["old:10.0.0.1"]}))
        .web(json!({"mem_limit": "64m", "cap_drop": ["NET_RAW"], "restart": "unless-stopped", "tmpfs": ["/scratch"]}))
        .web(json!({"x-note": "no part of the container"}));
}

/// What they are set to matters little: each must survive Ashore's reading, and be part of what it compares.
#[test]
#[ignore = "scripts/test --all"]
fn the_keys_that_are_only_handed_on() {
    let check =
        json!({"test": ["CMD", "true"], "interval": "300ms", "timeout": "1m30s", "retries": 2, "start_period": "1s"});
    let limits = json!({"limits": {"cpus": "0.5", "memory": "96M", "pids": 50}, "reservations": {"memory": "32M"}});
    Pair::new()
        .web(app(json!({"environment": {"A": "yes", "B": "010", "C": "1e3", "D": "a: b\n#c", "E": "", "F": "null", "G": "é"}})))
        .web(json!({"healthcheck": check, "expose": ["9000", "9001/udp"], "stop_signal": "SIGINT", "init": false}))
        .web(json!({"dns": ["10.0.0.53"], "dns_search": ["a.example"], "dns_opt": ["ndots:1"], "domainname": "example"}))
        .web(json!({"deploy": {"resources": limits}, "shm_size": "1gb", "oom_score_adj": 10, "cpu_shares": 512}))
        .web(json!({"ulimits": {"nofile": {"soft": 512, "hard": 1024}}, "sysctls": {"net.core.somaxconn": 256}}))
        .web(json!({"cap_add": ["SYS_PTRACE"], "security_opt": ["no-new-privileges:true"], "group_add": ["5"], "tty": true}))
        .web(json!({"logging": {"driver": "json-file", "options": {"max-size": "1m"}}, "stdin_open": true, "ipc": "private"}))
        .web(json!({"volumes": [{"type": "tmpfs", "target": "/t", "tmpfs": {"size": "1m", "mode": 1023}}]}))
        .same(json!({
            "services": {"web": {"configs": [{"source": "note", "target": "/etc/note", "mode": "0440", "uid": "5"}]}},
            "configs": {"note": {"content": "costs $$5\n"}},
        }))
        .same(json!({}));
}

#[test]
#[ignore = "scripts/test --all"]
fn how_many_there_are_and_where() {
    Pair::new()
        .web(app(json!({})))
        .web(json!({"scale": 3}))
        .both("compose -p $NS stop")
        .same(json!({}))
        .web(json!({"scale": 1}))
        .same(json!({"services": {"api": app(json!({}))}}))
        .same(json!({"services": {"api": null, "extra": app(json!({"profiles": ["more"]}))}}))
        .web(json!({"ports": ["$PORT:8080"]}))
        .web(json!({"container_name": "$NS"}))
        .both("compose -p $NS stop")
        .same(json!({}))
        .same(json!({"services": {"web": {"networks": ["front"]}}, "networks": {"front": {}}}))
        .same(json!({"services": {"web": {"volumes": ["data:/data", "/cache"]}}, "volumes": {"data": {}}}))
        .both("compose -p $NS exec web touch /data/kept /cache/kept")
        .web(json!({"image": format!("{IMAGE}:v2")}))
        .reads("/data/kept /cache/kept", "");
}

#[test]
#[ignore = "scripts/test --all"]
fn networks_and_volumes_that_change() {
    let on = |more: Value| {
        let mut service = app(json!({"networks": {"back": {"aliases": ["both"]}}}));
        merge(&mut service, more);
        service
    };
    let services = json!({"web": on(json!({})), "db": on(json!({"volumes": ["data:/data"]})), "apart": app(json!({}))});
    let v2 = json!({"image": format!("{IMAGE}:v2")});
    Pair::new()
        .same(json!({"services": services, "networks": {"back": {}}, "volumes": {"data": {}}}))
        .same(json!({"networks": {"back": {"internal": true}}}))
        .same(json!({}))
        .same(json!({"networks": {"back": {"labels": {"a": "b"}}}, "services": {"web": v2}}))
        .same(json!({"networks": {"back": {"name": "$NS-renamed"}}}))
        .same(json!({}))
        .same(json!({"services": {"db": v2}}))
        .says(json!({"volumes": {"data": {"labels": {"a": "b"}}}}), "db", "as it was", "settings of volume")
        .same(json!({"volumes": {"data": {"name": "$NS-other"}}}));
}

#[test]
#[ignore = "scripts/test --all"]
fn a_port_that_passes_to_another_service() {
    let public = json!({"ports": ["$PORT:8080"]});
    Pair::new()
        .web(app(public.clone()))
        .same(json!({"services": {"web": null, "shop": app(public)}}))
        .same(json!({"services": {"shop": {"ports": null}, "proxy": app(json!({"ports": ["$PORT:8080"]}))}}))
        .same(json!({}));
}

#[test]
#[ignore = "scripts/test --all"]
fn what_up_adds_by_itself() {
    let optional = json!({"debug": {"condition": "service_started", "required": false}});
    let mut pair = Pair::new();
    let socket = if pair.compose_is_at_least([2, 37]) { json!({"use_api_socket": true}) } else { json!({}) };
    pair.same(json!({"services": {"web": app(socket), "api": app(json!({"links": ["web"]}))}}))
        .same(json!({}))
        .same(json!({"services": {"debug": app(json!({"profiles": ["debug"]})), "api": {"depends_on": optional}}}))
        .write("labels", "team=shop")
        .web(json!({"label_file": ["labels"]}))
        .write("base.yaml", "services: {base: {environment: {A: '1'}}}")
        .web(json!({"extends": {"file": "base.yaml", "service": "base"}}))
        .write("more.yaml", &json!({"services": {"included": app(json!({}))}}).to_string())
        .same(json!({"include": ["more.yaml"]}))
        .same(json!({}));
}

#[test]
#[ignore = "scripts/test --all"]
fn services_that_hang_on_another() {
    let idle = |more: Value| {
        let mut service = app(json!({"command": ["sleep", "999"], "stop_signal": "SIGKILL"}));
        merge(&mut service, more);
        service
    };
    let db = |tag: &str| json!({"services": {"db": {"image": format!("{IMAGE}:{tag}")}}});
    let needs = |restart: bool| json!({"depends_on": {"db": {"condition": "service_started", "restart": restart}}});
    let mut pair = Pair::new();
    pair.same(json!({"services": {"db": app(json!({"volumes": ["/data"]})), "web": app(needs(false))}}));
    if pair.compose_is_at_least([2, 40]) {
        pair.same(db("v2"));
    } else {
        // An older `up` restarts `web` though the file says `restart: false`. Ashore goes by the file.
        pair.says(db("v2"), "web", "as it was", "the same configuration and the same image");
    }
    pair.says(json!({"services": {"web": needs(true)}}), "web", "restarted", "depends on db, which is new")
        .same(db("v3"))
        .same(json!({}))
        .same(json!({"services": {"web": null, "side": idle(json!({"network_mode": "service:db"}))}}))
        .same(json!({}))
        .same(db("v1"))
        .same(json!({"services": {"side": null, "backup": idle(json!({"volumes_from": ["db:ro"]}))}}))
        .same(json!({}))
        .same(db("v2"))
        .same(json!({}));
}

#[test]
#[ignore = "scripts/test --all"]
fn what_a_container_reads() {
    let uses = json!({"configs": ["inline", "file"], "secrets": ["key"], "volumes": ["./app.conf:/app.conf:ro"]});
    let configs = json!({"inline": {"content": "one"}, "file": {"file": "settings"}});
    Pair::new()
        .write("settings", "one")
        .write("key", "marker-one")
        .write("app.conf", "one")
        .same(json!({"services": {"web": app(uses)}, "configs": configs, "secrets": {"key": {"file": "key"}}}))
        .write("settings", "one")
        .same(json!({}))
        .says(json!({"configs": {"inline": {"content": "two"}}}), "web", "new", "config inline")
        .reads("/inline", "two")
        .write("settings", "two")
        .says(json!({}), "web", "new", "config file")
        .write("key", "marker-two")
        .says(json!({}), "web", "new", "secret key")
        .write("app.conf", "two")
        .says(json!({}), "web", "as it was", "pass --restart");
}

#[test]
#[ignore = "scripts/test --all"]
fn hooks_and_builds() {
    let mut pair = Pair::new();
    let hook = |word: &str| json!([{"command": ["sh", "-c", format!("echo {word} >>/data/log")]}]);
    let mut hooks = json!({"volumes": ["data:/data"], "post_start": hook("after")});
    let mut logged = "after\n";
    if pair.compose_is_at_least([5, 0]) {
        (hooks["pre_start"], logged) = (hook("before"), "before\nafter\n");
    }
    pair.same(json!({"services": {"web": app(hooks)}, "volumes": {"data": {}}}))
        .web(json!({"image": format!("{IMAGE}:v2")}))
        .reads("/data/log", &logged.repeat(2));
    // A build that was run would fail.
    pair.write("Dockerfile", "FORM nothing").web(json!({"image": format!("{IMAGE}:1234567"), "build": "."}));
}
