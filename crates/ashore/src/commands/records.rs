use ashore_deploy::{AppId, Options, Recipe, Release};
use ashore_observe::Session;
use ashore_report::Failure;

use super::{Done, Invocation};
use crate::{args::AppName, output::Shown};

impl Invocation<'_> {
    pub async fn history(&self, app: &AppName) -> Result<Done, Failure> {
        let session = self.connect().await?;
        match self.release_called(&session, app).await {
            Some(release) => release.on(&session, &Options::new(app.app.clone(), None)).alone().history().await?,
            None => session.stop.or(ashore_deploy::history(&session, &self.app_id(&session, app)?)).await?,
        }
        Ok(Shown::Report.into())
    }

    pub async fn apps(&self, all_namespaces: bool) -> Result<Done, Failure> {
        let session = self.connect().await?;
        session.stop.or(ashore_deploy::apps(&session, &self.scope(&session, all_namespaces, None))).await?;
        Ok(Shown::Report.into())
    }

    /// The Helm release that `--app` means, where Ashore has no record of that name.
    pub async fn release_called(&self, session: &Session, app: &AppName) -> Option<Release> {
        let namespace = self.global.namespace.as_deref().unwrap_or(session.cluster.default_namespace());
        let release = Release { name: app.app.clone()?, namespace: namespace.into(), recipe: Recipe::Stored };
        release.is_meant(session).await.then_some(release)
    }

    pub fn app_id(&self, session: &Session, app: &AppName) -> Result<AppId, Failure> {
        let name =
            app.app.clone().ok_or_else(|| Failure::usage("no app is given", "pass --app; `ashore apps` lists them"))?;
        Ok(AppId { namespace: self.scope(session, false, Some(&name)), name })
    }
}
