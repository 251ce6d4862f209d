//! Against the dev cluster's Docker engine.

mod builds;
mod causes;
mod files;
mod handovers;
mod looking;
mod networks;
mod parity;
mod promotion;
mod reading;
mod rehearsals;
mod remote;
mod revisions;
mod rollouts;
mod secrets;
mod serving;
mod shop;
mod side_by_side;
mod volumes;

use std::{
    os::unix::fs::PermissionsExt,
    sync::{Arc, LazyLock},
    thread,
    time::Duration,
};

use crate::support::{Run, Running, lab::*, promise::run_as_planned, run};

const CHECK: &str = "healthcheck: {test: 'wget -qO- http://127.0.0.1:8080/', interval: 2s, retries: 2, start_period: 2s, start_interval: 500ms}";

/// Each project holds a clone, so that they can be counted.
static ENGINE: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// A Compose project that is removed with the test.
pub struct Project(pub Lab, Arc<()>);

impl Project {
    fn new() -> Self {
        Self::in_lab(Lab::offline())
    }

    pub fn in_lab(lab: Lab) -> Self {
        assert!(std::env::var("DOCKER_HOST").unwrap().ends_with("lab/docker.sock"), "run it with scripts/test");
        Self(lab, ENGINE.clone())
    }

    /// Every other test has a deadline, so this ends.
    fn outwait_the_others(&self) {
        loop {
            thread::sleep(Duration::from_secs(2));
            // One is `ENGINE` itself.
            if Arc::strong_count(&self.1) == 2 {
                return;
            }
        }
    }

    fn start(&self, line: &str) -> Running {
        Running::start(&mut self.0.bare(&format!("{line} --app $NS --json")), b"")
    }

    /// `$APP` in `services` stands for the test image's repository.
    pub fn write(&self, services: &str) {
        self.0.write("compose.yaml", &format!("services:\n{services}\n").replace("$APP", IMAGE));
    }

    fn ashore(&self, line: &str) -> Run {
        run_as_planned(&format!("{line} --app $NS --json"), |line| self.0.bare(line))
    }

    fn apply(&self, services: &str, flags: &str) -> Run {
        self.write(services);
        self.ashore(&format!("apply compose.yaml --drain 0 --settle 2s {flags}"))
    }

    /// Puts a script ahead of the program of this name, which it can call as `real`.
    fn wrap(&mut self, program: &str, script: &str) {
        let (path, file) = (std::env::var("PATH").unwrap(), format!("bin/{program}"));
        self.0.write(&file, &format!("#!/bin/sh\nreal() {{ PATH='{path}' exec {program} \"$@\"; }}\n{script}\n"));
        std::fs::set_permissions(self.0.path(&file), PermissionsExt::from_mode(0o755)).unwrap();
        self.0.environment.push(("PATH", format!("{}:{path}", self.0.path("bin").display()).into()));
    }

    /// The volumes of its record and its lock.
    fn records(&self) -> String {
        self.docker("volume ls --quiet --filter name=^ashore.*$NS")
    }

    pub fn docker(&self, line: &str) -> String {
        run(&mut self.0.program("docker", line)).ok().stdout
    }

    /// The tag and the state of each container of a service.
    pub fn states(&self, service: &str) -> Vec<String> {
        let filters = format!(
            "--filter label=com.docker.compose.project=$NS --filter label=com.docker.compose.service={service}"
        );
        let mut all: Vec<_> = self
            .docker(&format!("ps -a {filters} --format {{{{.Image}}}}:{{{{.State}}}}"))
            .lines()
            .map(|line| line.replace(&format!("{IMAGE}:"), ""))
            .collect();
        all.sort();
        all
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = self.0.program("docker", "compose -p $NS down --volumes --timeout 0").output();
        let records = self.0.program("docker", "volume ls --quiet --filter name=^ashore.*$NS").output();
        let records = records.map(|listed| String::from_utf8_lossy(&listed.stdout).into_owned()).unwrap_or_default();
        let _ = self.0.program("docker", &format!("volume rm {records}")).output();
    }
}

pub fn web(tag: &str, more: &str) -> String {
    format!("  web:\n    image: $APP:{tag}\n    {CHECK}\n    {}\n", more.replace("; ", "\n    "))
}

pub fn free_port() -> u16 {
    fastrand::u16(20000..30000)
}
