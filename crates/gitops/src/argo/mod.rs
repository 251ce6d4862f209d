//! Argo CD's Applications and ApplicationSets.

pub(crate) mod application;
pub(crate) mod application_set;
mod generators;
mod helm;
mod template;

/// With it, an Application that is deleted takes its objects along.
pub(crate) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
