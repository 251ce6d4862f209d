//! What is done, and what is not, before a rollout begins.

use std::{io::ErrorKind, net::TcpListener};

use super::Project;

#[test]
#[ignore = "scripts/test --all"]
fn an_alias_bomb_never_reaches_compose() {
    let mut project = Project::new();
    project.wrap("docker", "touch called; exit 1");
    let level = |number: u32| format!("x-{number}: &a{number} [{}]\n", format!("*a{}, ", number - 1).repeat(9));
    let bomb = format!("x-0: &a0 [a]\n{}services: {{web: {{image: web}}}}", (1..12).map(level).collect::<String>());
    project.0.write("parts/bomb.yaml", &bomb);
    project.0.write("parts/between.yaml", "include: [{path: [bomb.yaml]}]");
    for (main, over) in [
        (&*bomb, ""),
        ("services: {}", &*bomb),
        ("include: [parts/between.yaml]", ""),
        ("services: {web: {extends: {file: '${PARTS:-parts}/bomb.yaml', service: web}}}", ""),
    ] {
        project.0.write("site/compose.yaml", &main.replace("parts", "../parts"));
        project.0.write("site/compose.override.yaml", over);
        project.ashore("plan site").fails(2, "invalid-manifest").says("aliases expand");
        assert!(!project.0.path("called").exists());
    }
}

#[test]
fn a_plan_asks_no_registry_when_the_check_is_off() {
    let (mut project, registry) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    project.0.environment.push((crate::support::NO_REGISTRY_CHECK, "false".into()));
    project.write(&format!("  web: {{image: '{}/app:v1'}}", registry.local_addr().unwrap()));
    project.ashore("plan compose.yaml --no-registry-check").ok().says("its registry was not asked");
    registry.set_nonblocking(true).unwrap();
    assert_eq!(registry.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
