//! A namespace of the dev cluster and a folder, for one test. kubectl is the witness.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{HANG, Run, Running};

pub const IMAGE: &str = "registry.lab:5000/app";

pub struct Lab {
    pub namespace: String,
    folder: TempDir,
    is_on_the_cluster: bool,
    /// Variables for Ashore and for the programs beside it.
    pub environment: Vec<(&'static str, OsString)>,
}

/// Named on purpose by scripts/test, so that no test ever meets the user's own context.
pub fn kubeconfig() -> PathBuf {
    std::env::var_os("ASHORE_TEST_KUBECONFIG").expect("run the cluster tests with scripts/test").into()
}

impl Lab {
    pub fn new() -> Self {
        let lab = Self::without_namespace();
        lab.kubectl(&format!("create namespace {}", lab.namespace));
        lab
    }

    /// Its namespace has a name, and does not exist yet.
    pub fn without_namespace() -> Self {
        let mut lab = Self::offline();
        lab.is_on_the_cluster = true;
        std::fs::copy(kubeconfig(), lab.path("kubeconfig")).unwrap();
        lab
    }

    /// Only a folder, with no kubeconfig in it.
    pub fn offline() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let homes = ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELMFILE_CACHE_HOME", "ASHORE_CACHE_DIR"];
        let mut environment = Vec::from(homes.map(|name| (name, folder.path().join(".home").into())));
        environment.push((super::NO_REGISTRY_CHECK, "1".into()));
        Self { namespace: format!("test-{:08x}", fastrand::u32(..)), folder, environment, is_on_the_cluster: false }
    }

    /// With Helm 3, and a kubectl that is several versions behind the server.
    pub fn with_older_tools(mut self) -> Self {
        let path = format!("{}:{}", std::env::var("LAB_OLDER").unwrap(), std::env::var("PATH").unwrap());
        self.environment.push(("PATH", path.into()));
        self
    }

    pub fn with_examples(self) -> Self {
        self.with_files_of("examples")
    }

    pub fn with_files_of(self, folder: &str) -> Self {
        self.copy_files_of(folder);
        self
    }

    /// Copies a folder of the repository into its own.
    pub fn copy_files_of(&self, folder: &str) {
        let folder = super::repository().join(folder);
        let files = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
        for file in files.filter(|path| path.is_file()) {
            let name = file.strip_prefix(&folder).unwrap().to_str().unwrap();
            self.write(name, &std::fs::read_to_string(&file).unwrap());
        }
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old}");
        self.write(name, &self.read(name).replace(old, new));
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// `$NS` in `text` stands for the namespace.
    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text.replace("$NS", &self.namespace)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// With no `-n`.
    pub fn bare(&self, line: &str) -> Command {
        let mut command = super::ashore(self.folder(), &line.replace("$NS", &self.namespace));
        command.envs(self.environment.clone());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.bare(&format!("-n $NS {line}"))
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line), b"")
    }

    /// For a run that is sent SIGHUP, which it would inherit as ignored if the tests ran under `nohup`.
    pub fn start_for_signals(&self, line: &str) -> Running {
        let ashore = self.command(line);
        let mut command = Command::new("env");
        command.arg("--default-signal").arg(ashore.get_program()).args(ashore.get_args()).current_dir(self.folder());
        for (name, value) in ashore.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Running::start(&mut command, b"")
    }

    #[track_caller]
    pub fn ashore(&self, line: &str) -> Run {
        super::promise::run_as_planned(line, |line| self.command(line))
    }

    /// Runs `verb` on `manifest` as the app `shop`.
    pub fn run(&self, verb: &str, manifest: &str, flags: &str) -> Run {
        self.write("app.yaml", manifest);
        self.ashore(&format!("{verb} app.yaml --app shop --json {flags}"))
    }

    pub fn apply(&self, manifest: &str, flags: &str) -> Run {
        self.run("apply", manifest, flags)
    }

    pub fn plan(&self, manifest: &str, flags: &str) -> Run {
        self.run("plan", manifest, flags)
    }

    pub fn program(&self, name: &str, line: &str) -> Command {
        let mut command = Command::new(name);
        command.env("KUBECONFIG", kubeconfig()).envs(self.environment.clone()).current_dir(self.folder());
        command.args(line.replace("$NS", &self.namespace).split_whitespace());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        super::run(&mut self.program("kubectl", &format!("-n $NS {line}"))).ok().stdout
    }

    /// Adds a second context, `prod`. It differs from the current one by its namespace, that of `other`.
    pub fn add_prod_context(&self, other: &Lab) {
        let current: Value = self.kubectl("config view --minify -o json").parse().unwrap();
        let [cluster, user] = ["cluster", "user"].map(|key| current["contexts"][0]["context"][key].as_str().unwrap());
        let line = format!("--cluster {cluster} --user {user} --namespace {}", other.namespace);
        super::run(&mut self.program("kubectl", &format!("--kubeconfig kubeconfig config set-context prod {line}")))
            .ok();
        super::run(
            &mut self.program("kubectl", "--kubeconfig kubeconfig config set-context --current --namespace $NS"),
        )
        .ok();
    }

    #[track_caller]
    pub fn helm(&self, line: &str) -> String {
        super::run(&mut self.program("helm", &format!("-n $NS {line}"))).ok().stdout
    }

    /// A chart `c`, with these objects and nothing else.
    pub fn chart(&self, template: &str) -> &Self {
        self.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
        self.write("c/templates/all.yaml", template);
        self
    }

    /// Runs `verb` on that chart, as the release `web`.
    pub fn release(&self, verb: &str, flags: &str) -> Run {
        self.ashore(&format!("{verb} c --app web --json {flags}"))
    }

    /// Of each revision of the release `web`, as Helm tells them.
    pub fn statuses(&self) -> Vec<String> {
        let history: Vec<Value> = serde_json::from_str(&self.helm("history web -o json")).unwrap();
        history.iter().map(|revision| revision["status"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn kubectl_apply(&self, manifest: &str, flags: &str) {
        let name = format!("kubectl-{}.yaml", fastrand::u32(..));
        // An older kubectl takes a file that begins with a brace for JSON.
        self.write(&name, &format!("---\n{manifest}"));
        self.kubectl(&format!("apply -f {name} {flags}"));
    }

    /// Null if it is absent.
    pub fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {object} --ignore-not-found --show-managed-fields -o json")))
            .unwrap_or_default()
    }

    /// The app's objects of these kinds, as `kind/name`.
    pub fn names(&self, kinds: &str) -> Vec<String> {
        let mut names: Vec<_> =
            self.kubectl(&format!("get {kinds} -l ashore.dev/app -o name")).lines().map(str::to_owned).collect();
        names.sort();
        names
    }

    /// Gives a new user a Role with these rules, and returns the flag to act as that user.
    pub fn account(&self, rules: &str) -> String {
        let name = format!("user-{}", fastrand::u32(..));
        let head = |kind| format!("apiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata: {{name: {name}}}");
        let binding = format!(
            "subjects: [{{kind: User, name: {name}}}]\nroleRef: {{kind: Role, name: {name}, apiGroup: rbac.authorization.k8s.io}}"
        );
        self.kubectl_apply(&format!("{}\nrules: {rules}\n---\n{}\n{binding}", head("Role"), head("RoleBinding")), "");
        format!("--as {name}")
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if self.is_on_the_cluster {
            let _ = self.program("kubectl", "delete namespace $NS --wait=false --ignore-not-found").output();
        }
    }
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + HANG / 2;
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(500));
    }
}

// Each of these is one document, with its separator, so that they can be joined.

pub fn config(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{{data}}}\n")
}

pub fn secret(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{{data}}}\n")
}

pub fn claim(name: &str, access: &str, size: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}}}\n\
         spec: {{storageClassName: lab, accessModes: [{access}], resources: {{requests: {{storage: {size}}}}}}}\n"
    )
}

pub fn namespace() -> String {
    "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: $NS}\n".into()
}

pub fn service(name: &str, spec: &str) -> String {
    format!("---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

/// `spec` and `container` are further fields, in flow style.
pub fn workload(kind: &str, name: &str, tag: &str, spec: &str, container: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{\n  selector: {{matchLabels: {{app: {name}}}}},\n  \
         template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{terminationGracePeriodSeconds: 1, containers: [{{\n    name: app,\n    \
         image: '{IMAGE}:{tag}',\n    {container}}}]}}}},\n  {spec}}}\n"
    )
}

pub const PROBE: &str = "readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}";

/// One replica with a readiness probe.
pub fn web(tag: &str) -> String {
    workload("Deployment", "web", tag, "replicas: 1", PROBE)
}

/// A Deployment with no pods.
pub fn idle(name: &str, container: &str) -> String {
    workload("Deployment", name, "v1", "replicas: 0", container)
}

pub fn job(name: &str, script: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}}}\nspec: {{backoffLimit: 0, template: {{spec: {{restartPolicy: Never, \
         terminationGracePeriodSeconds: 1, containers: [{{name: app, image: '{IMAGE}:v1', command: [sh, -c, '{script}']}}]}}}}, {spec}}}\n"
    )
}

/// A kind `Widget` in a group of this test's own. It takes any spec and has a status.
pub fn definition() -> String {
    "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.$NS.example}\nspec:\n  \
     group: $NS.example\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n  \
     - {name: v1, served: true, storage: true, subresources: {status: {}}, \
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n"
        .into()
}

pub fn widget(name: &str) -> String {
    format!("---\napiVersion: $NS.example/v1\nkind: Widget\nmetadata: {{name: {name}}}\nspec: {{size: 1}}\n")
}

/// Adds annotations to the first object of `document`.
pub fn annotated(document: &str, annotations: &str) -> String {
    document.replacen("metadata: {name:", &format!("metadata: {{annotations: {{{annotations}}}, name:"), 1)
}
