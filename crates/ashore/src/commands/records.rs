use ashore_deploy::AppId;
use ashore_observe::Session;
use ashore_report::Failure;

use super::{Done, Invocation};
use crate::{args::AppName, output::Shown};

impl Invocation<'_> {
    pub async fn history(&self, app: &AppName) -> Result<Done, Failure> {
        let session = self.connect().await?;
        session.stop.or(ashore_deploy::history(&session, &self.app_id(&session, app)?)).await?;
        Ok(Shown::Report.into())
    }

    pub async fn apps(&self, all_namespaces: bool) -> Result<Done, Failure> {
        let session = self.connect().await?;
        session.stop.or(ashore_deploy::apps(&session, &self.scope(&session, all_namespaces, None))).await?;
        Ok(Shown::Report.into())
    }

    pub fn app_id(&self, session: &Session, app: &AppName) -> Result<AppId, Failure> {
        let name =
            app.app.clone().ok_or_else(|| Failure::usage("no app is given", "pass --app; `ashore apps` lists them"))?;
        Ok(AppId { namespace: self.scope(session, false, Some(&name)), name })
    }
}
