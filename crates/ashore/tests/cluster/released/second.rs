//! What 7c9017e stored: record 2 on a cluster and on Docker, saved plans 2 and 3, and a release's own field.

use serde_json::Value;

use super::{Restored, text};
use crate::{
    relay::server,
    support::{Run, lab::*, released, run},
};

impl Restored {
    fn stack(&self, line: &str, edition: u32) -> Run {
        self.ashore(&format!("{line} --json --var edition={edition} --var db_password=password-of-{edition}"))
    }

    fn has_edition(&self, edition: u32) {
        assert_eq!(self.get("configmap/cache")["data"]["edition"], edition.to_string());
    }

    /// With what another cluster cannot share.
    fn write_plan(&self) {
        let plan = self.with_new_uids(released(&format!("{}/plan.json", self.name)));
        let (_, rest) = plan.split_once(r#""server":"https://"#).unwrap();
        self.write("plan.json", &plan.replace(rest.split('"').next().unwrap(), &server(self)));
    }
}

#[test]
#[ignore = "scripts/test --all"]
fn a_record_that_names_no_environment_is_not_claimed_by_the_wrong_one() {
    let app = Restored::new("7c9017e/stack");
    app.has_its_history_and(0);
    app.ashore("status --env dev").ok();
    for line in ["apply --env dev", "delete --env dev --yes", "rollback --env dev"] {
        app.stack(line, 3).fails(2, "wrong-environment").says("has the values of environment prod");
    }
    app.has_edition(2);
    app.stack("apply --env prod", 3).ok().warns(&[]);
    app.has_edition(3);
    app.has_its_history_and(1);
    app.ashore("status --env dev --json").fails(2, "wrong-environment");
}

#[test]
fn a_record_that_lists_no_secrets_is_rolled_back_with_none_shown() {
    let app = Restored::new("7c9017e/stack");
    for line in ["diff", "rollback --dry-run", "rollback -v --json"] {
        app.ashore(&format!("{line} --app shop")).ok().says("data.login").never_says("password-of");
    }
    app.has_edition(1);
    app.has_its_history_and(1);
}

#[test]
#[ignore = "scripts/test --all"]
fn the_saved_plans_of_a_stack_and_of_a_fleet_are_carried_out() {
    let app = Restored::new("7c9017e/stack");
    app.write_plan();
    app.ashore("apply --plan plan.json --json").ok().never_says("password-of");
    app.has_edition(3);
    app.has_its_history_and(1);

    let fleet = Restored::empty("7c9017e/fleet");
    fleet.write_plan();
    run(&mut fleet.bare("apply --plan plan.json")).ok();
    assert_eq!(fleet.get("configmap/settings")["data"]["target"], "only");
}

#[test]
fn a_release_is_unchanged_and_is_rolled_back_with_its_password_masked() {
    let app = Restored::new("7c9017e/release");
    app.has_its_history_and(0);
    app.ashore("apply chart --app shop --set edition=2,password=password-of-2 --json").ok().changed(false);
    for line in ["diff", "rollback --dry-run", "rollback --json"] {
        app.ashore(&format!("{line} --app shop")).ok().says("data.login").never_says("password-of");
    }
    app.has_edition(1);
}

#[test]
fn a_record_on_a_docker_engine_is_shown_whole_and_rolled_back() {
    let mut lab = Lab::offline();
    lab.namespace = "released-7c9017e".into();
    let project = crate::compose::Project::in_lab(lab);
    let docker = |line: &str| run(&mut project.0.program("docker", line)).ok().stdout.trim().to_owned();
    let ashore = |line: &str| run(&mut project.0.bare(&format!("{line} --docker --app $NS --json")));
    docker(&format!("pull {IMAGE}:v1"));
    let (engine, image) =
        (docker("info --format {{.ID}}"), docker(&format!("inspect --format {{{{.Id}}}} {IMAGE}:v1")));
    let stored = released("7c9017e/docker/volumes.jsonl");
    let volumes = |text: &str| text.lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>();
    let documents = volumes(&stored)
        .iter()
        .find_map(|volume| text(&volume["labels"]["ashore.dev/data"]).parse::<Value>().unwrap().as_array().cloned());
    let then = &documents.unwrap()[0];
    for volume in
        volumes(&stored.replace(text(&then["engine"]), &engine).replace(text(&then["images"]["web"]["id"]), &image))
    {
        let labels = volume["labels"].as_object().unwrap().iter();
        let labels = labels.map(|(name, value)| format!("--label={name}={}", text(value)));
        run(project.0.program("docker", "volume create").args(labels).arg(text(&volume["name"]))).ok();
    }

    let history: Value = released("7c9017e/docker/history.json").parse().unwrap();
    assert_eq!(ashore("history").ok().json["revisions"], history);
    ashore("diff").ok().says("environment.EDITION");
    ashore("rollback --settle 1s").ok();
    assert!(docker("inspect --format {{.Config.Env}} $NS-web-1").contains("EDITION=1"));
    ashore("delete --yes").ok();
}
