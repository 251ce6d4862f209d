//! Encrypted files, and what is masked.

use super::Project;
use crate::{sources::encrypt, support::run};

const DOTENV: &str = "--input-type dotenv --output-type dotenv";

#[test]
fn encrypted_env_files_and_secrets_are_decrypted_and_stay_masked_without_the_files() {
    let mut project = Project::new();
    for (name, text) in [
        ("compose.yaml", "include: [parts/side.yaml]"),
        ("parts/side.yaml", "services: {side: {image: '$APP:v1', env_file: ../whole.enc}}"),
        (".env", "FROM_DOTENV=marker-1\nCOPIED=marker-2\n"),
        ("web.env", "QUOTED='marker-3 $x'\nPIN=mark-4\nLATER=lost\n"),
        ("plain.env", "LATER=wins\n"),
        ("whole.enc", "WHOLE=marker-5\n"),
        ("map.yaml", "LITERAL: marker-6 $y \"z\"\n"),
        ("key.pem", "marker-7"),
        ("tmp/.keep", ""),
    ] {
        project.0.write(name, &text.replace("$APP", crate::support::lab::IMAGE));
    }
    let files = [(".env", DOTENV), ("web.env", ""), ("whole.enc", ""), ("map.yaml", ""), ("key.pem", "")];
    encrypt(&mut project.0, &files);
    project.0.environment.push(("TMPDIR", project.0.path("tmp").into()));
    let services = |tag: &str| {
        format!(
            "  web:\n    image: $APP:{tag}\n    command: [sh, -c, 'env; cat /run/secrets/*; echo; exec serve']\n    \
             env_file: [web.env, plain.env, whole.enc, map.yaml]\n    environment: {{GIVEN: '${{FROM_DOTENV}}'}}\n    \
             secrets: [copied, key]\nsecrets: {{copied: {{environment: COPIED}}, key: {{file: key.pem}}}}\n\
             include: [parts/side.yaml]"
        )
    };
    let has_the_plain_values = |project: &Project| {
        let log = project.docker("compose -p $NS logs --no-log-prefix web");
        let variables = ["GIVEN=marker-1", "QUOTED=marker-3 $x", "LATER=wins", "LITERAL=marker-6 $y \"z\""];
        for line in variables.into_iter().chain(["WHOLE=marker-5", "marker-2marker-7"]) {
            assert!(log.lines().any(|own| own == line), "{line} is not in {log}");
        }
        assert!(!log.contains("ENC[") && !log.contains("sops_"), "{log}");
    };
    project.apply(&services("v1"), "-v").ok().never_says("marker-");
    has_the_plain_values(&project);
    assert!(project.docker("exec $NS-side-1 env").contains("WHOLE=marker-5"));
    project.apply(&services("v1"), "").ok().changed(false);
    project.apply(&services("v2").replace("GIVEN", "RENAMED").replace("[web.env, ", "["), "").ok();
    project.ashore("diff --docker").ok().says(":v2").never_says("mark");
    project.ashore("rollback --docker --dry-run").ok().says(":v1").never_says("mark");
    project.ashore("rollback --docker --drain 0 --settle 1s").ok().never_says("mark");
    has_the_plain_values(&project);
    run(&mut project.0.program("grep", "-r marker- .")).exits(1);

    std::fs::remove_file(project.0.path("key.txt")).unwrap();
    run(&mut project.0.bare("logs --docker --app $NS")).ok().says("PIN=***").never_says("mark");
    project.ashore("plan compose.yaml").fails(1, "program-failed").says("could not decrypt");
}

#[test]
fn ciphertext_that_cannot_be_decrypted_is_refused() {
    let project = Project::new();
    project.0.write("own.env", "TOKEN=ENC[AES256_GCM,data:pw==,iv:AA==,tag:AA==,type:str]\n");
    project.apply("  web: {image: '$APP:v1', env_file: own.env}", "").fails(2, "invalid-manifest").says("ciphertext");
}

#[test]
fn the_rest_of_a_password_with_a_dollar_is_not_named_as_a_variable() {
    let project = Project::new();
    project.0.write(".env", "A=1\nSMTP_PASSWORD=x7$Rest1\nSITE=http://${HOST_NAME}/\n");
    project.0.write("own.env", "DATABASE_URL=postgres://app:x7$Rest2@db\n");
    project
        .write("  web: {image: '$APP:v1', env_file: own.env, environment: {P: '${SMTP_PASSWORD}', TOKEN: x7$Rest3}}");
    let plan = project.ashore("plan compose.yaml").ok().warns(&["unset-variable"]).never_says("Rest");
    plan.says("the value of SMTP_PASSWORD").says("the value of DATABASE_URL").says("HOST_NAME is not set");
    project.write("  web: {image: '$APP:v1', env_file: own.env, misspelt: 1}");
    project.ashore("plan compose.yaml").exits(2).says("misspelt").never_says("Rest");
}

#[test]
#[ignore = "scripts/test --all"]
fn what_a_container_was_given_stays_masked_after_a_failed_deploy_and_with_no_file() {
    let project = Project::new();
    let services = |script: &str| {
        format!(
            "  web: {{image: '$APP:v1', command: [sh, -c, '{script}', '${{DB_PASSWORD}}'], secrets: [key]}}\n\
             secrets: {{key: {{file: key.txt}}}}"
        )
    };
    project.0.write("key.txt", "marker-key");
    project.0.write(".env", "DB_PASSWORD='mark$1'\n");
    project.apply(&services("echo ERROR $$0 $$(cat /run/secrets/key); exec serve"), "").ok();
    project.0.write(".env", "DB_PASSWORD=mark-2\n");
    project.apply(&services("echo ERROR $$0; exit 1"), "").exits(1).never_says("mark");
    project.ashore("diff --docker").ok().never_says("mark");
    std::fs::remove_file(project.0.path(".env")).unwrap();
    let logs = run(&mut project.0.bare("logs --docker --app $NS"));
    logs.ok().says("ERROR *** ***").never_says("mark");
}

#[test]
fn a_tag_and_a_version_from_an_env_file_stay_readable() {
    let project = Project::new();
    let web = "  web: {image: '$APP:${TAG}', env_file: .env}";
    for variables in [
        "TAG=1234567\nVERSION=1.1.0-rc.1\nGIT_COMMIT=9f3c2ab11\nSITE=mark1",
        "TAG=v2\nVERSION=1.5.0\nGIT_COMMIT=0a1b2c3d4\nSITE=mark2",
    ] {
        project.0.write(".env", variables);
        project.apply(web, "").ok();
    }
    for line in ["diff --docker", "rollback --docker --dry-run"] {
        let run = project.ashore(line).ok().says("SITE").never_says("mark");
        run.says(":1234567").says("1.1.0-rc.1").says("1.5.0").says("9f3c2ab11");
    }
}
