//! A service that is about to find nothing where its data was.

use std::path::Path;

use ashore_report::{Code, Finding};
use ashore_syntax::Json;

use crate::{
    client::ProjectClient,
    docker::container::Container,
    project::service::{Service, unescaped},
};

/// `before` is a container that `service` replaces. Paths are looked at only if the engine `is_local`.
pub(crate) async fn warnings(
    client: ProjectClient<'_>,
    service: &Service,
    before: &Container,
    is_local: bool,
) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for mount in service.config["volumes"].items() {
        let target = mount["target"].text();
        let Some(old) = before.mount_at(target).filter(|old| old["RW"] == true) else { continue };
        let is_empty =
            |path: &str| Path::new(path).read_dir().map_or(!Path::new(path).exists(), |mut all| all.next().is_none());
        let had = match old["Name"].as_str() {
            Some(volume) => format!("volume {volume}"),
            None if old["Type"] == "bind" && !(is_local && is_empty(old["Source"].text())) => {
                old["Source"].text().into()
            }
            None => continue,
        };
        let source = unescaped(mount["source"].text());
        let definition = &client.project.config["volumes"][&source];
        let new = match (mount["type"].text(), definition["name"].as_str()) {
            // One with options may be a new name for the same folder or export.
            ("volume", Some(name))
                if definition["driver_opts"].is_null() && matches!(client.docker.volume(name).await, Ok(None)) =>
            {
                format!("the new volume {name}")
            }
            ("bind", _) if is_local && is_empty(&source) => format!("the empty folder {source}"),
            _ => continue,
        };
        let cause = format!("{} starts with {new} at {target}, and its data stays in {had}", service.name);
        let fix = match old["Name"].as_str() {
            Some(volume) => {
                format!("to keep that data, mount a volume with name: {volume} there, or copy the data over first")
            }
            None => "to keep that data, copy it over first".into(),
        };
        warnings.push(client.project.locate(Finding::new(Code::StartsEmpty, cause, fix), &service.name, &["volumes"]));
    }
    warnings
}
