//! The resolver, against a mirror on loopback that serves two real kubectls.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::support::{Run, Running, lab::*, run};

type Asked = Arc<Mutex<Vec<String>>>;

/// Answers each request by its path, or with 404. Returns its URL, and the paths that it is asked for.
fn serve(answer: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> (String, Asked) {
    let (listener, asked) = (TcpListener::bind("127.0.0.1:0").unwrap(), Asked::default());
    let (url, log) = (format!("http://{}", listener.local_addr().unwrap()), asked.clone());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
            log.lock().unwrap().push(path.into());
            let (status, body) = answer(path).map_or((404, Vec::new()), |body| (200, body));
            let _ =
                write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                    .and_then(|()| stream.write_all(&body));
        }
    });
    (url, asked)
}

/// A real kubectl and its version.
#[derive(Clone)]
struct Real(PathBuf, String);

fn client_version(run: Run) -> String {
    run.json["clientVersion"]["gitVersion"]
        .as_str()
        .unwrap_or_else(|| panic!("{run}"))
        .split(['-', '+'])
        .next()
        .unwrap()
        .into()
}

struct Setup {
    lab: Lab,
    new: Real,
    old: Real,
    downloads: Asked,
}

impl Setup {
    /// Its PATH has no kubectl. The mirror has a wrong checksum for v1.20.0, and nothing else but the two real ones.
    fn new() -> Self {
        let real = |path: PathBuf| {
            Real(path.clone(), client_version(run(Command::new(path).args(["version", "--client", "-o", "json"]))))
        };
        let new = real(run(Command::new("sh").args(["-c", "command -v kubectl"])).stdout.trim().into());
        let old = real(Path::new(&std::env::var("LAB_OLDER").unwrap()).join("kubectl"));
        let served = [new.clone(), old.clone(), Real(old.0.clone(), "v1.20.0".into())];
        let (mirror, downloads) = serve(move |path| {
            let Real(program, version) =
                served.iter().find(|real| path.starts_with(&format!("/release/{}/bin/linux/", real.1)))?;
            let summed = if version == "v1.20.0" { &served[0].0 } else { program };
            Some(if path.ends_with(".sha512") {
                run(Command::new("sha512sum").arg(summed)).stdout.into()
            } else {
                std::fs::read(program).unwrap()
            })
        });
        let mut lab = Lab::offline();
        lab.write("kubeconfig", &std::fs::read_to_string(kubeconfig()).unwrap());
        std::fs::create_dir(lab.path("bin")).unwrap();
        lab.environment.extend([
            ("PATH", lab.path("bin").into()),
            ("ASHORE_KUBECTL_MIRROR", mirror.into()),
            ("HOME", lab.folder().into()),
        ]);
        Self { lab, new, old, downloads }
    }

    fn kubectl(&self, line: &str) -> Run {
        run(&mut self.lab.bare(&format!("kubectl {line}")))
    }

    fn chosen(&self, flags: &str) -> String {
        client_version(self.kubectl(&format!("version -o json {flags}")))
    }

    fn downloaded(&self) -> usize {
        self.downloads.lock().unwrap().iter().filter(|path| path.ends_with("/kubectl")).count()
    }

    fn script(&self, name: &str, text: &str) {
        self.lab.write(name, &format!("#!/bin/sh\n{text}\n"));
        std::fs::set_permissions(self.lab.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

/// Only the version matters here, and the dev cluster has but one.
fn server(version: &str) -> (String, Asked) {
    let body = json!({"gitVersion": version}).to_string();
    serve(move |_| Some(body.clone().into()))
}

#[test]
fn it_downloads_the_servers_version_once_and_passes_everything_through() {
    let setup = Setup::new();
    let both: Vec<_> =
        (0..2).map(|_| Running::start(&mut setup.lab.bare("kubectl get namespace default -o name"), b"")).collect();
    both.into_iter().for_each(|mut one| assert_eq!(one.finish().ok().stdout, "namespace/default\n"));
    let downloaded = setup.downloaded();
    assert_eq!(setup.chosen(""), setup.new.1);
    setup.kubectl("get namespace nothing").exits(1).says("NotFound");
    setup.kubectl("--help").ok().says("kubectl controls");
    Running::start(&mut setup.lab.bare("kubectl create --dry-run=client -f -"), config("piped", "").as_bytes())
        .finish()
        .ok()
        .says("piped");
    let mut watching = Running::start(&mut setup.lab.bare("kubectl get namespace default --watch"), b"");
    watching.first_output();
    assert_eq!((watching.signal("KILL").finish().code, setup.downloaded()), (None, downloaded));
}

#[test]
fn each_server_gets_a_kubectl_that_suits_it_and_is_asked_once() {
    let setup = Setup::new();
    symlink(&setup.new.0, setup.lab.path("bin/kubectl")).unwrap();
    let minor: u32 = setup.new.1.split('.').nth(1).unwrap().parse().unwrap();
    let (older, asked) = server(&format!("{}-eks-5e0fdde", setup.old.1));
    let (near, _) = server(&format!("v1.{}.1+k3s1", minor + 1));
    assert_eq!(
        (setup.chosen(&format!("--server {older} --server={near}")), setup.downloaded()),
        (setup.new.1.clone(), 0)
    );
    for _ in 0..2 {
        assert_eq!((setup.chosen(&format!("-s {older}")), setup.downloaded()), (setup.old.1.clone(), 1));
    }
    assert_eq!(setup.chosen(&format!("--client --server {}", server("v1.1.1").0)), setup.new.1);
    assert_eq!(asked.lock().unwrap().iter().filter(|path| *path == "/version").count(), 1);
    let other = setup
        .lab
        .read("kubeconfig")
        .replace("clusters: [", &format!("clusters: [{{name: old, cluster: {{server: '{older}'}}}}, "));
    setup.lab.write("other", &other.replace("contexts: [", "contexts: [{name: old, context: {cluster: old}}, "));
    for flags in ["--kubeconfig other --context=old", "--kubeconfig=other --cluster old"] {
        assert_eq!(setup.chosen(flags), setup.old.1);
    }
}

#[test]
fn with_no_server_to_ask_the_newest_local_one_runs() {
    let setup = Setup::new();
    symlink(&setup.old.0, setup.lab.path("bin/kubectl")).unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for flags in [format!("--server http://{closed}"), format!("--server {}", server("banana").0)] {
        assert_eq!(setup.chosen(&flags), setup.old.1);
    }
    setup.lab.write("kubeconfig", "{{{");
    setup.kubectl("get pods").exits(1).says("error loading config file");
    std::fs::remove_file(setup.lab.path("kubeconfig")).unwrap();
    setup.kubectl("config view").ok().says("kind: Config");
    assert_eq!(setup.downloaded(), 0);
    std::fs::remove_file(setup.lab.path("bin/kubectl")).unwrap();
    setup.kubectl("version --client").says("v1.34.3");
}

#[test]
#[ignore = "scripts/test --all"]
fn a_download_that_fails_never_runs_a_mismatched_kubectl_and_the_cache_is_bounded() {
    let mut setup = Setup::new();
    assert_eq!(setup.chosen(""), setup.new.1);
    let older = format!("--server {}", server(&setup.old.1).0);
    for (version, said) in [("v1.20.0", "SHA-512"), ("v1.10.0", "404")] {
        assert_eq!(setup.kubectl(&format!("version --server {}", server(version).0)).exits(1).says(said).stdout, "");
    }
    setup.lab.environment.push(("ASHORE_OFFLINE", "1".into()));
    setup.kubectl(&format!("version {older}")).exits(1).says("ASHORE_OFFLINE");
    *setup.lab.environment.last_mut().unwrap() = ("ASHORE_CACHE_MIB", "1".into());
    assert_eq!(setup.chosen(&older), setup.old.1);
    let paths: Value = run(&mut setup.lab.bare("paths --json")).ok().json;
    let cached = |real: &Real| Path::new(paths["paths"]["kubectls"].as_str().unwrap()).join(&real.1).exists();
    assert_eq!([cached(&setup.old), cached(&setup.new)], [true, false]);
}

#[test]
fn it_never_calls_itself_in_a_loop() {
    let mut setup = Setup::new();
    let ashore = env!("CARGO_BIN_EXE_ashore");
    symlink(ashore, setup.lab.path("bin/kubectl")).unwrap();
    setup.script("wrapped/kubectl", &format!("exec {ashore} kubectl \"$@\""));
    let path = [setup.lab.path("bin"), setup.lab.path("wrapped"), setup.new.0.parent().unwrap().into()];
    setup.lab.environment.push(("PATH", std::env::join_paths(path).unwrap()));
    // A server that refuses to tell its version makes Ashore log in, and the login calls kubectl again.
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), setup.lab.path("logins"));
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut stream| {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).count();
            let _ = stream.write_all(b"HTTP/1.1 401 -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        })
    });
    setup.script("login", &format!("echo >>{}; kubectl version >/dev/null 2>&1; exit 1", log.display()));
    let user = format!(
        "{{exec: {{apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: {}}}}}",
        setup.lab.path("login").display()
    );
    setup.lab.write("kubeconfig", &format!("current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\nclusters: [{{name: c, cluster: {{server: '{url}'}}}}]\nusers: [{{name: u, user: {user}}}]"));
    let mut linked = setup.lab.program(&setup.lab.path("bin/kubectl").display().to_string(), "version -o json");
    assert_eq!(client_version(run(linked.env("KUBECONFIG", setup.lab.path("kubeconfig")))), setup.new.1);
    assert_eq!((setup.lab.read("logins").len(), setup.downloaded()), (1, 0));
}

#[test]
fn having_no_home_folder_is_an_ordinary_error() {
    let mut nobody = Command::new("unshare");
    nobody.args(["--map-user=54321", env!("CARGO_BIN_EXE_ashore"), "paths", "--json"]);
    run(nobody.env_remove("HOME").env_remove("XDG_CACHE_HOME").env_remove("ASHORE_CACHE_DIR"))
        .fails(2, "usage")
        .says("no home folder");
}
