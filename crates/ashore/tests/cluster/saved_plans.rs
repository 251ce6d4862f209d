//! `plan --out` for the sources beyond manifests.

use std::fs::{remove_dir_all, remove_file};

use crate::{
    compose::{Project, web as service},
    support::{lab::*, run},
};

#[test]
fn a_chart_is_saved_whole_and_refused_once_its_release_has_moved() {
    for lab in [Lab::new().with_examples(), Lab::new().with_examples().with_older_tools()] {
        lab.write("few.yaml", "replicas: 0");
        let plan = |tag: &str| {
            lab.ashore(&format!("plan chart --app web --values few.yaml --set image.tag={tag} --out {tag}.json")).ok()
        };
        plan("v1");
        lab.ashore("apply --plan v1.json --json").ok().has("/status", "deployed").did("Deployment/web", "created");
        plan("v2");
        plan("v3");
        remove_dir_all(lab.path("chart")).and(remove_file(lab.path("few.yaml"))).unwrap();
        lab.ashore("apply --plan v2.json --json").ok().has("/revision", 2);
        assert_eq!(lab.kubectl("get deploy web -o jsonpath={.spec.replicas}{..image}"), format!("0{IMAGE}:v2"));
        lab.ashore("apply --plan v3.json --json").fails(1, "plan-stale").changed(false);
    }
}

#[test]
fn a_helmfile_is_saved_as_it_rendered() {
    let lab = Lab::new().with_examples();
    lab.ashore("plan helmfile --out saved").ok();
    lab.edit("chart/templates/service.yaml", "port: 80,", "port: 81,");
    lab.ashore("apply --plan saved --json").ok().has("/releases/1/status", "deployed");
    assert_eq!(lab.get("service/web")["spec"]["ports"][0]["port"], 80);
    lab.ashore("apply --plan saved --json").fails(1, "plan-stale").changed(false);
}

#[test]
fn a_project_is_saved_whole_and_refused_once_its_containers_have_moved() {
    let project = Project::in_lab(Lab::offline());
    let ashore = |line: &str| run(&mut project.0.bare(&format!("{line} --app $NS --json --drain 0")));
    for tag in ["v1", "v2"] {
        project.write(&service(tag, "environment: {PRICE: 5$$}"));
        ashore(&format!("plan compose.yaml --out {tag}.json")).ok();
    }
    ashore("apply --plan v1.json").ok().did("ComposeService/web", "created");
    ashore("apply --plan v2.json").fails(1, "plan-stale");
    project.write(&service("v1", "environment: {PRICE: 5$$}"));
    ashore("apply compose.yaml").ok().changed(false);
    project.write(&service("v1", "").replace("web", "other"));
    ashore("apply compose.yaml --prune-all").ok().did("ComposeService/web", "deleted");
}

#[test]
fn a_stack_says_what_is_deferred_and_checks_every_step_before_the_first_write() {
    let lab = Lab::new().with_examples();
    let plan = |flags: &str| lab.ashore(&format!("plan stack --env dev --out saved --json {flags}")).ok();
    lab.kubectl_apply(&idle("worker", ""), "");
    plan("").says("each is planned just before it runs: migrate");
    lab.kubectl("annotate deployment worker edited=yes");
    lab.ashore("apply --plan saved --json").fails(1, "plan-stale").says("Deployment/worker").changed(false);
    plan(&format!("--image {IMAGE}:v3"));
    lab.write("stack/ashore.yaml", "this is no longer what was reviewed");
    remove_dir_all(lab.path("chart")).unwrap();
    lab.ashore("apply --plan saved --json").ok().did("Job/migrate", "created").did("Deployment/worker", "deleted");
    assert_eq!(lab.kubectl("get deploy web -o jsonpath={..image}"), format!("{IMAGE}:v3"));
    lab.ashore("history --app store --json").ok().has("/revisions/0/outcome", "healthy");
}
