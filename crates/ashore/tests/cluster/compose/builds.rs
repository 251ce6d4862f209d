//! Images that are built on the engine, which containerd's image store treats in its own way.

use super::{Project, free_port};
use crate::support::lab::IMAGE;

impl Project {
    /// An image that has `edition` in the file /edition.
    fn source(&self, edition: &str, command: &str) {
        self.0.write("app/edition", edition);
        self.0.write("app/Dockerfile", &format!("FROM {IMAGE}:v1\nCOPY edition /\nCMD [\"{command}\"]"));
    }

    fn edition(&self) -> String {
        self.docker("compose -p $NS exec -T web cat /edition")
    }

    fn kept_images(&self) -> usize {
        self.docker("image ls --format {{.Tag}} ashore-kept")
            .lines()
            .filter(|tag| tag.contains(&self.0.namespace))
            .count()
    }
}

#[test]
fn a_build_is_a_no_op_when_unchanged_is_undone_when_broken_and_can_be_rolled_back() {
    let project = Project::new();
    let services = format!("  web: {{build: app, ports: ['{}:8080'], x-ashore: {{rehearse: false}}}}", free_port());
    project.source("one", "serve");
    project.apply(&services, "").ok();
    project.apply(&services, "").ok().changed(false);

    project.source("broken", "false");
    project.apply(&services, "").fails(1, "crash-loop").says("has its old version back");
    assert_eq!(project.edition(), "one");

    project.source("two", "serve");
    project.apply(&services, "").ok();
    project.ashore("rollback 1 --docker --settle 1s").ok();
    assert_eq!(project.edition(), "one");
    project.ashore("delete --docker --yes").ok();
    assert_eq!(project.kept_images(), 0);
}

#[test]
#[ignore = "scripts/test --all"]
fn only_the_images_of_recorded_revisions_are_kept() {
    let project = Project::new();
    for edition in ["one", "two"] {
        project.source(edition, "serve");
        project.apply("  web: {build: app}", "").ok();
        // As that of a revision which has left the record.
        project.docker("tag $NS-web ashore-kept:$NS.000000000000");
    }
    project.source("three", "serve");
    project.apply("  web: {build: app}", "").ok();
    assert_eq!(project.kept_images(), 3);
    project.ashore("delete --docker --yes").ok();
}

#[test]
#[ignore = "scripts/test --all"]
fn a_build_by_hand_is_not_replaced_by_the_registrys_older_image() {
    let project = Project::new();
    let services = "  web: {build: app, image: 'registry.lab:5000/$NS:latest'}";
    project.write(services);
    project.source("pushed", "serve");
    project.docker("compose -p $NS build --push");
    project.docker("image rm registry.lab:5000/$NS:latest");
    project.apply(services, "").ok().says("runs the registry's image");

    project.source("by hand", "serve");
    project.docker("compose -p $NS build");
    project.apply(services, "").ok();
    assert_eq!(project.edition(), "by hand");
}
