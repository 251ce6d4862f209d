//! The registry of a dev cluster, which is on its node's own loopback.

use std::process::Command;

use serde_json::Value;

use super::{Run, lab::Lab, repository, run};

const ROOT: &str = "http://registry.lab:5000/v2";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Registry<'a> {
    pub lab: &'a Lab,
    /// The name of a further cluster. Empty for the usual one.
    pub cluster: &'a str,
}

impl Lab {
    pub fn registry(&self) -> Registry<'_> {
        Registry { lab: self, cluster: "" }
    }
}

impl Registry<'_> {
    /// `line` in the lab's folder, where the registry can be reached.
    pub fn beside(&self, line: &str) -> Command {
        let own = self.lab.environment.iter().map(|(name, value)| format!("{name}={}", value.display()));
        let mut command = self.lab.program(repository().join("scripts/dev-cluster").to_str().unwrap(), "exec env");
        if !self.cluster.is_empty() {
            command.env("LAB_NAME", self.cluster);
        }
        command.arg("-C").arg(self.lab.folder()).arg(format!("PATH={}", std::env::var("PATH").unwrap())).args(own);
        command.args(line.replace("$NS", &self.lab.namespace).split(' '));
        command
    }

    #[track_caller]
    fn curl(&self, line: &str) -> Run {
        run(&mut self.beside(&format!("curl -fsS {line}"))).ok()
    }

    /// Leaves it in the lab's `.home`, and returns its digest.
    fn fetch_manifest(&self, repository: &str, tag: &str) -> String {
        let flags = format!("--create-dirs -o .home/manifest -H Accept:{MANIFEST} -w %header{{docker-content-digest}}");
        self.curl(&format!("{flags} {ROOT}/{repository}/manifests/{tag}")).stdout
    }

    fn push_manifest(&self, repository: &str, tag: &str) {
        self.curl(&format!("-T .home/manifest -H Content-Type:{MANIFEST} {ROOT}/{repository}/manifests/{tag}"));
    }

    /// Pushes the image that has `tag` as `new_tag` too, and returns its digest.
    pub fn tag(&self, repository: &str, tag: &str, new_tag: &str) -> String {
        let digest = self.fetch_manifest(repository, tag);
        self.push_manifest(repository, new_tag);
        digest
    }

    pub fn copy_to(&self, other: &Self, repository: &str, tag: &str) {
        self.fetch_manifest(repository, tag);
        let manifest: Value = self.lab.read(".home/manifest").parse().unwrap();
        for blob in manifest["layers"].as_array().unwrap().iter().chain([&manifest["config"]]) {
            let digest = blob["digest"].as_str().unwrap();
            self.curl(&format!("-o .home/blob {ROOT}/{repository}/blobs/{digest}"));
            let place =
                other.curl(&format!("-X POST -w %header{{location}} {ROOT}/{repository}/blobs/uploads/")).stdout;
            other.curl(&format!("-T .home/blob {place}&digest={digest}"));
        }
        other.push_manifest(repository, tag);
    }
}
