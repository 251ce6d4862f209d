use ashore_health::Policy;
use ashore_observe::Session;

use crate::{AppId, Options, context::Context, images::ran::SeenDigests, proof::Proofs};

/// Where a run deploys to.
#[derive(Clone)]
pub struct Destination {
    pub session: Session,
    pub options: Options,
    /// The app's namespace, or where there is no app, the default one.
    pub home: String,
    pub app: Option<AppId>,
    pub proofs: Proofs,
    pub digests: SeenDigests,
}

impl Destination {
    pub fn new(session: Session, options: Options, home: String, app: Option<AppId>) -> Self {
        Self { session, options, home, app, proofs: Proofs::default(), digests: SeenDigests::default() }
    }

    pub fn context<'a>(&self, engine: &'a ashore_engine::Context<'a>) -> Context<'a> {
        let Self { session, options, home, app, digests, .. } = self.clone();
        let options = Options { policy: Policy { timeout: engine.timeout, ..options.policy }, ..options };
        Context {
            session: Session { reporter: engine.reporter.clone(), ..session },
            options,
            home,
            app,
            digests,
            engine,
        }
    }
}
