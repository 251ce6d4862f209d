//! The flags for a repository of Argo CD or Flux.

use ashore_gitops::Mirror;
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Argo CD and Flux")]
pub struct GitOpsFlags {
    /// Expand the Applications, ApplicationSets, Kustomizations and HelmReleases, as their controllers would
    #[arg(long)]
    pub gitops: bool,
    /// Read a git or chart repository from a folder, or from another URL
    #[arg(long, value_name = "URL=PLACE", requires = "gitops")]
    pub source: Vec<Mirror>,
    /// Only the apps whose destination is this cluster name or server URL
    #[arg(long, value_name = "CLUSTER", requires = "gitops")]
    pub destination: Option<String>,
}
