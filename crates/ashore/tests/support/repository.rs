//! A git repository for Argo CD or Flux, in a lab's folder.

use super::lab::{Lab, config};

pub const URL: &str = "https://git.example/team/fleet";

impl Lab {
    pub fn git(&self, line: &str) -> String {
        let mut git = self.program("git", &format!("-c user.name=test -c user.email=test@example.org {line}"));
        let output = git.output().unwrap();
        assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Commits every file, and returns the commit.
    pub fn commit(&self) -> String {
        if !self.path(".git").exists() {
            self.git("init --quiet --initial-branch main");
            self.git("remote add origin git@git.example:team/fleet.git");
            // A fetch finds nothing, and asks no server.
            self.git("config url./nowhere/.insteadOf git@git.example:");
            self.write(".gitignore", ".home\n");
        }
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message next");
        self.git("rev-parse HEAD")
    }

    /// `charts/site`, whose ConfigMap has the value `colour`.
    pub fn site_chart(&self) {
        self.write("charts/site/Chart.yaml", "{apiVersion: v2, name: site, version: 1.2.0}");
        self.write("charts/site/values.yaml", "colour: grey\nsize: small\n");
        let data = "colour: '{{.Values.colour}}', size: '{{.Values.size}}'";
        self.write("charts/site/templates/site.yaml", &config("'{{.Release.Name}}'", data));
    }
}

fn object(api_version: &str, kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}, namespace: $NS}}\nspec:\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

/// With the GitRepository `fleet` for its source.
pub fn kustomization(name: &str, spec: &str) -> String {
    let spec = format!("sourceRef: {{kind: GitRepository, name: fleet}}\n{spec}");
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, &spec)
}

pub fn source(kind: &str, name: &str, spec: &str) -> String {
    object("source.toolkit.fluxcd.io/v1", kind, name, spec)
}

pub fn fleet_source() -> String {
    source("GitRepository", "fleet", &format!("url: {URL}\nref: {{branch: main}}"))
}

pub fn helm_release(name: &str, spec: &str) -> String {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec)
}

pub fn application(name: &str, spec: &str) -> String {
    object(
        "argoproj.io/v1alpha1",
        "Application",
        name,
        &format!("destination: {{name: in-cluster, namespace: $NS}}\n{spec}"),
    )
}

pub fn application_set(name: &str, spec: &str) -> String {
    object("argoproj.io/v1alpha1", "ApplicationSet", name, spec)
}
