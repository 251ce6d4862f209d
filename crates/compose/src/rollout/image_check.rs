//! Checking the new image of a stop-first service that cannot be rehearsed.

use ashore_report::{Code, Failure, Finding, text};
use ashore_syntax::Json;
use serde_json::{Value, json};

use crate::{
    client::ProjectClient,
    images::platform_of,
    plan::step::Step,
    project::{grants, service::word},
};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What can be told of the new version without running it. What cannot be told is let pass.
pub(crate) async fn check(client: ProjectClient<'_>, step: &Step) -> Result<(), Failure> {
    let found = match foreign_platform(client, step).await {
        None => missing_command(client, step).await,
        found => found,
    };
    Failure::unless_empty(found.into_iter().collect())
}

/// An engine may emulate another processor, so one that the old version ran on, or that the file names, is no fault.
async fn foreign_platform(client: ProjectClient<'_>, Step { service, old, image, .. }: &Step) -> Option<Finding> {
    let own = platform_of(&image.local);
    let engine = client.docker.platform().await.ok()?;
    let before = platform_of(&client.docker.image(old.first()?.image_id()).await.ok()??);
    let is_32_bit_variant =
        matches!((engine.as_str(), own.as_str()), ("linux/amd64", "linux/386") | ("linux/arm64", "linux/arm"));
    if own == engine || own == before || is_32_bit_variant || service.config["platform"].is_string() {
        return None;
    }
    let cause = format!("image {} is built for {own}, and the engine is {engine}", service.image);
    let fix =
        format!("rebuild it with --platform {engine}; if the engine emulates {own}, give the service that platform");
    Some(client.project.locate(Finding::new(Code::WrongPlatform, cause, fix), &service.name, &["image", "build"]))
}

/// It looks into a container of the image that is never started.
async fn missing_command(client: ProjectClient<'_>, step: &Step) -> Option<Finding> {
    let config = &step.service.config;
    let image = &step.image.local["Config"];
    let (entrypoint, command) = match &config["entrypoint"] {
        Value::Null => {
            (&image["Entrypoint"], config.get("command").filter(|own| !own.is_null()).unwrap_or(&image["Cmd"]))
        }
        own => (own, &config["command"]),
    };
    let program = entrypoint.items().iter().chain(command.items()).map(word).find(|first| !first.is_empty())?;
    let of_the_image = image["Env"].items().iter().find_map(|variable| variable.text().strip_prefix("PATH="));
    let search = config["environment"]["PATH"].as_str().or(of_the_image).unwrap_or(DEFAULT_PATH);
    let paths: Vec<_> = if program.contains('/') {
        vec![program.clone()]
    } else {
        search.split(':').map(|folder| format!("{folder}/{program}")).collect()
    };
    let mounts = config["volumes"].items().iter().map(|mount| mount["target"].text().to_owned());
    let mounts: Vec<_> =
        mounts.chain(grants::of_service(client.project, &step.service).map(|grant| grant.target)).collect();
    let may_be_mounted = |path: &String| !path.starts_with('/') || mounts.iter().any(|mount| path.starts_with(mount));
    if paths.iter().any(may_be_mounted) || !config["volumes_from"].items().is_empty() {
        return None;
    }
    let labels = client.rehearsal_labels();
    let made = client.docker.create_inert_container(step.image.local["Id"].text(), labels, json!([])).await.ok()?;
    let mut is_absent = true;
    for path in &paths {
        is_absent &= matches!(client.docker.kind_of_file(&made, path).await, Ok(None));
    }
    drop(client.docker.remove_inert_container(&made).await);
    let cause = format!("the command of {} is not in its image", step.service.name);
    let finding = Finding::new(Code::CommandNotFound, cause, "correct the command, or add it to the image");
    let finding = finding.quoting([format!("looked for {}", text::list(&paths))]);
    is_absent.then(|| client.project.locate(finding, &step.service.name, &["entrypoint", "command", "image", "build"]))
}
