//! Previews, promotion and drift, for a stack that has only a Compose step.

use super::{Project, web};
use crate::support::{lab::IMAGE, run};

#[test]
fn a_project_goes_from_a_preview_to_production_by_its_digest() {
    let (prod, preview) = (Project::new(), Project::new());
    let (lab, pr) = (&prod.0, &preview.0.namespace);
    let ashore = |line: &str| run(&mut lab.bare(&format!("{line} --json")));
    let environments = "{preview: {namespace: '{{pr}}', preview: {lifetime: 0s}}, prod: {namespace: $NS}}";
    let step = "{name: web, compose: {files: [compose.yaml], project: '{{stack.namespace}}'}}";
    lab.write("ashore.yaml", &format!("name: $NS\nenvironments: {environments}\nsteps: [{step}]"));
    let service =
        format!("{{image: '{IMAGE}:$NS', volumes: ['data:/data'], stop_grace_period: 1s, pull_policy: always}}");
    lab.write("compose.yaml", &format!("services: {{web: {service}}}\nvolumes: {{data: {{}}}}"));
    lab.commit();
    lab.registry().tag("app", "v2", &lab.namespace);
    ashore(&format!("apply --env preview --var pr={pr}")).ok();

    lab.registry().tag("app", "v3", &lab.namespace);
    lab.write("compose.yaml", "no: longer");
    let promote = format!("promote --from preview --var pr={pr} --to prod --yes");
    ashore(&promote).ok().warns(&[]);
    assert!(prod.docker("inspect $NS-web-1").contains("TAG=v2"));
    ashore(&promote).ok().changed(false);
    ashore("status --drift --env prod").ok();
    prod.docker("stop $NS-web-1");
    ashore("status --drift --env prod").exits(4).has("/drift/0/objects/0", "ComposeService/web");

    ashore("delete --expired --docker --app $NS --yes").ok().changed(true);
    let volumes = |project: &Project| project.docker("volume ls --quiet --filter name=^$NS_data");
    assert_eq!((volumes(&preview).is_empty(), volumes(&prod).is_empty()), (true, false));

    lab.write("compose.yaml", &format!("services: {{web: {}}}", service.replace("data:", "./files:")));
    lab.commit();
    ashore(&format!("apply --env preview --var pr={pr}")).ok();
    lab.commit();
    ashore(&promote).fails(2, "not-promotable").says("mounts ./files");
    ashore(&format!("delete --env preview --var pr={pr} --yes")).ok();
    ashore("delete --env prod --yes --delete-data").ok();
}

#[test]
fn deleting_data_spares_a_volume_that_another_project_has_made() {
    let project = Project::new();
    project.docker("volume create --label com.docker.compose.project=$NS-other $NS-uploads");
    let volumes = "volumes: {own: {}, shared: {name: $NS-uploads}}";
    project.apply(&(web("v1", "volumes: ['own:/own', 'shared:/shared', /anonymous]") + volumes), "").ok();
    let mounts: serde_json::Value = project.docker("inspect $NS-web-1").parse().unwrap();
    let mounted: Vec<_> =
        mounts[0]["Mounts"].as_array().unwrap().iter().filter_map(|own| own["Name"].as_str()).collect();
    project.start("delete compose.yaml --yes --delete-data").finish().ok();
    let all = project.docker("volume ls -q");
    let left: Vec<_> = mounted.iter().filter(|name| all.contains(**name)).collect();
    assert!(mounted.len() == 3 && matches!(left[..], [own] if own.ends_with("-uploads")), "{left:?}");
    project.docker("volume rm $NS-uploads");
}
