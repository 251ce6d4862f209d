//! What the apps and the Helm releases of a namespace say, all together.

use std::collections::BTreeSet;

use ashore_observe::Session;
use ashore_release::HelmHistory;
use ashore_report::{Failure, details::AppReport};
use futures::{FutureExt, future::join_all};

/// Reports those of a namespace, or of all of them.
pub async fn apps(session: &Session, namespace: &str) -> Result<(), Failure> {
    let apps = all_apps(session, namespace).await?;
    session.reporter.detail(|details| details.apps = Some(apps));
    Ok(())
}

pub(crate) async fn all_apps(session: &Session, namespace: &str) -> Result<Vec<AppReport>, Failure> {
    let (apps, releases) =
        tokio::try_join!(ashore_deploy::apps(session, namespace), ashore_release::summaries(session, namespace))?;
    Ok([apps, releases].concat())
}

/// The images of every revision that can be gone back to. Anything unreadable fails it.
pub async fn recorded_images(session: &Session, namespace: &str) -> Result<Vec<String>, Failure> {
    let (of_apps, of_releases) = tokio::try_join!(
        ashore_deploy::recorded_images(session, namespace),
        ashore_release::images(session, namespace)
    )?;
    Ok([of_releases, of_apps].concat())
}

/// Has the reporter mask the secrets of whatever has objects in `namespaces`. An empty one stands for all.
/// An account that may not read the records goes without.
pub async fn register_stored_secrets(session: &Session, namespaces: BTreeSet<&str>) -> Result<(), Failure> {
    let register = async |namespace| {
        tokio::join!(
            ashore_deploy::register_stored_secrets(session, namespace),
            HelmHistory::register_secrets(session, namespace)
        )
    };
    session.stop.or(join_all(namespaces.into_iter().map(register)).map(|_| Ok(()))).await
}
