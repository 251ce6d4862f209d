//! Whether a revision is fit to be promoted.

use ashore_report::{
    Code, Failure, Finding,
    details::{Bake, Outcome, RevisionReport},
    provenance::Inputs,
    text,
};

use super::deployed::DeployedEnvironment;

/// The commit and the inputs that give a revision.
type Source<'a> = (Option<&'a str>, Option<&'a Inputs>);

/// What the user lets a promoted revision be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    Failed,
    Unverified,
    Uncommitted,
}

impl Exception {
    fn refusal(self, cause: String, first: &str) -> Finding {
        let name = format!("{self:?}").to_lowercase();
        Finding::new(Code::NotPromotable, cause, format!("{first}; to promote it as it is, pass --allow {name}"))
    }
}

/// Each reason against `revision`: the exception that overrules it, what is wrong, and what to do.
fn objections(revision: &RevisionReport, (commit, inputs): Source) -> Vec<(Exception, String, &'static str)> {
    let mut found = Vec::new();
    let outcomes = || revision.steps.iter().map(|step| step.outcome).chain([revision.outcome]);
    if outcomes().any(|outcome| outcome == Outcome::Failed) {
        let error = revision.error.as_ref().map(|code| format!(" with {code}")).unwrap_or_default();
        found.push((
            Exception::Failed,
            format!("has failed{error}"),
            "fix and deploy the --from environment, or name another revision with --revision",
        ));
    } else if revision.rolled_back {
        found.push((Exception::Failed, "has been rolled back".into(), "name another revision with --revision"));
    } else if outcomes().any(|outcome| outcome != Outcome::Healthy) {
        found.push((
            Exception::Unverified,
            "was never seen healthy".into(),
            "deploy the --from environment again, without --no-wait",
        ));
    } else if revision.bake == Some(Bake::Due) {
        found.push((
            Exception::Unverified,
            "has not finished its bake".into(),
            "deploy the --from environment again, and let its bake finish",
        ));
    }
    let problem = match (commit, inputs) {
        (None, _) => "was not deployed from a git commit".into(),
        (_, None) => "was made by an earlier version of Ashore, which recorded too little".into(),
        (_, Some(own)) if !own.uncommitted.is_empty() => {
            format!("was made from uncommitted sources: {}", text::list_at_most(3, &own.uncommitted))
        }
        (_, Some(own)) if !own.only.is_empty() => format!("has its commit only in {}", text::list(&own.only)),
        _ => return found,
    };
    found.push((Exception::Uncommitted, problem, "deploy the whole stack to the --from environment from a commit"));
    found
}

/// The current revision of `first`, or the one with this `number`, unless something stands against it.
pub(super) async fn fit_revision(
    first: &mut DeployedEnvironment,
    number: Option<u64>,
    exceptions: &[Exception],
) -> Result<RevisionReport, Failure> {
    let (revision, current) = tokio::try_join!(first.engine().revision(number), first.engine().revision(None))?;
    let subject = format!("revision {} of {}", revision.revision, first.name);
    let (commit, inputs) = first.engine().source_of(revision.revision);
    let standing = objections(&revision, (commit.as_deref(), inputs.as_ref()));
    let standing = standing.into_iter().filter(|(exception, ..)| !exceptions.contains(exception));
    Failure::unless_empty(
        standing.map(|(exception, what, fix)| exception.refusal(format!("{subject} {what}"), fix)).collect(),
    )?;
    // It may have broken down since it was deployed.
    if revision.revision == current.revision && !exceptions.contains(&Exception::Failed) {
        let troubles = first.troubles(exceptions.contains(&Exception::Unverified)).await?;
        if !troubles.is_empty() {
            let finding =
                Exception::Failed.refusal(format!("{subject} is not healthy now"), "ashore why says what is wrong");
            return Err(finding.quoting(troubles).into());
        }
    }
    Ok(revision)
}
