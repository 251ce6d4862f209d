//! Where Helm keeps the revisions of its releases.

use ashore_cluster::Resource;
use ashore_report::Failure;

/// The labels of the revisions that are not yet history, of which each release has at least one.
pub const CURRENT_REVISIONS: &str = "owner=helm,status!=superseded";

pub fn storage_resource() -> Result<Resource, Failure> {
    match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
        "" | "secret" | "secrets" => Ok(Resource::secrets()),
        "configmap" | "configmaps" => Ok(Resource::new("v1", "ConfigMap", "configmaps", true)),
        other => Err(Failure::usage(
            format!("HELM_DRIVER is {other}, and Ashore keeps releases in Secrets or ConfigMaps only"),
            "unset it, or run Helm itself and then: ashore why",
        )),
    }
}
