//! Three targets: `canary` and `eu` on the dev cluster, and `us` on a second.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::{Run, Running, lab::*, promise::run_as_planned, run, second::Second};

pub const TARGETS: [&str; 3] = ["canary", "eu", "us"];

pub struct Fleet {
    pub lab: Lab,
    pub second: Arc<Second>,
}

/// Its pods serve their tag, and then do `{{then}}`.
const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{replicas}}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: registry.lab:5000/app:{{tag}}
          command: [sh, -c, 'trap exit TERM; echo $TAG >/www/index.html; httpd -p 8080 -h /www; ({{then}}) & wait $!']
          resources:
            limits: {memory: 32Mi}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
";

impl Fleet {
    pub fn new(waves: &str) -> Self {
        Self::beside(Second::shared(), waves)
    }

    pub fn beside(second: Arc<Second>, waves: &str) -> Self {
        let fleet = Self { lab: Lab::new(), second };
        let view = |path: &str| {
            run(&mut fleet.lab.program("kubectl", &format!("--kubeconfig {path} config view --flatten -o json")))
                .ok()
                .json
        };
        let views = [("near", view("kubeconfig")), ("far", view(&fleet.second.kubeconfig))];
        let each = |list: &str, key: &str| -> Value {
            views.iter().map(|(name, view)| json!({"name": name, key: view[list][0][key]})).collect()
        };
        let contexts = ["near", "far"].map(|name| json!({"name": name, "context": {"cluster": name, "user": name}}));
        let (clusters, users) = (each("clusters", "cluster"), each("users", "user"));
        let kubeconfig = json!({"clusters": clusters, "users": users, "contexts": contexts, "current-context": "near"});
        fleet.lab.write("kubeconfig", &kubeconfig.to_string());
        fleet.kubectl("eu", "create namespace $NS-eu");
        fleet.kubectl("us", "create namespace $NS");
        fleet.lab.write("web.yaml.hb", WEB);
        fleet.lab.write(
            "ashore.yaml",
            &format!(
                "name: shop\nnamespace: $NS\nvars: {{tag: v1, replicas: 1, then: sleep 9999}}\nenvironments:\n  prod:\n    \
                 context: near\n    targets:\n      canary: {{}}\n      eu: {{namespace: $NS-eu}}\n      us: {{context: far}}\n    \
                 waves: {waves}\nsteps:\n  - {{name: web, manifest: web.yaml.hb}}\n"
            ),
        );
        fleet
    }

    /// Healthy at `v1` everywhere, with no bake, before `waves` come into force.
    pub fn deployed(waves: &str) -> Self {
        Self::new(AT_ONCE).then(waves)
    }

    pub fn then(self, waves: &str) -> Self {
        self.ashore("apply").ok();
        self.lab.edit("ashore.yaml", AT_ONCE, waves);
        self
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line), b"")
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        let environment = if line.contains("--plan") { "" } else { "--env prod" };
        self.lab.bare(&format!("{line} {environment}"))
    }

    pub fn text(&self, line: &str) -> Run {
        self.start(line).finish()
    }

    pub fn ashore(&self, line: &str) -> Run {
        run_as_planned(&format!("{line} --json"), |line| self.command(line))
    }

    /// From now on, what the pods do once they serve.
    pub fn pods_then(&self, script: &str) {
        self.lab.edit("ashore.yaml", "then: sleep 9999", &format!("then: '{script}'"));
    }

    #[track_caller]
    pub fn kubectl(&self, target: &str, line: &str) -> String {
        let place = match target {
            "canary" => "--context near -n $NS",
            "eu" => "--context near -n $NS-eu",
            _ => "--context far -n $NS",
        };
        run(&mut self.lab.program("kubectl", &format!("--kubeconfig kubeconfig {place} {line}"))).ok().stdout
    }

    /// Empty where it is not deployed.
    pub fn tag(&self, target: &str) -> String {
        let image = self.kubectl(target, "get deployment/web --ignore-not-found -o jsonpath={..image}");
        image.rsplit(':').next().unwrap().into()
    }

    pub fn tags(&self) -> [String; 3] {
        TARGETS.map(|target| self.tag(target))
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for place in ["--context near delete namespace $NS-eu", "--context far delete namespace $NS"] {
            let line = format!("--kubeconfig kubeconfig --request-timeout 3s {place} --wait=false --ignore-not-found");
            let _ = self.lab.program("kubectl", &line).output();
        }
    }
}

pub const AT_ONCE: &str = "[{targets: [canary, eu, us]}]";

pub trait OfAFleet {
    fn ends(self, outcomes: [&str; 3]) -> Self;
}

impl OfAFleet for Run {
    #[track_caller]
    fn ends(self, outcomes: [&str; 3]) -> Self {
        let own = TARGETS.map(|name| {
            let mut targets = self.json["targets"].as_array().into_iter().flatten();
            targets
                .find(|target| target["name"] == name)
                .and_then(|target| target["outcome"].as_str())
                .unwrap_or_default()
        });
        assert_eq!(own, outcomes, "{self}");
        self
    }
}
