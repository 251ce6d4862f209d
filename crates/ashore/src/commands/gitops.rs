//! `render`, `plan` and `apply` with `--gitops`.

use ashore_gitops::Request;
use ashore_manifest::Manifest;
use ashore_report::Failure;
use ashore_stack::{Deployment, Setting};

use super::Invocation;
use crate::args::{Review, Sources};

impl Invocation<'_> {
    /// `None` without `--gitops`.
    pub fn gitops_request(&self, sources: &Sources) -> Result<Option<Request>, Failure> {
        if !sources.gitops.gitops {
            return Ok(None);
        }
        self.check_gitops_flags()?;
        let path = sources.only_path().ok_or_else(|| {
            Failure::usage(
                "--gitops takes one path",
                "name the folder or the file that the cluster starts from, such as clusters/prod",
            )
        })?;
        Ok(Some(Request {
            path: path.clone(),
            mirrors: sources.gitops.source.clone(),
            only: sources.only.clone(),
            destination: sources.gitops.destination.clone(),
            enables_helm: sources.enable_helm,
        }))
    }

    pub async fn render_repository(&self, request: &Request) -> Result<Vec<Manifest>, Failure> {
        let mut repository = self.stop().or(request.expand(None, self.reporter)).await?;
        if request.destination.is_some() {
            repository.choose_cluster(request.destination.as_deref(), "")?;
        }
        Failure::unless_empty(repository.report_findings(&[], self.reporter)).map_err(Failure::into_bad_input)?;
        let objects = repository.objects(self.reporter).into_iter().map(|(_, object)| object);
        Ok(objects.filter(|object| !object.is_still_encrypted()).cloned().collect())
    }

    pub async fn plan_repository(&self, request: &Request, setting: Setting, review: &Review) -> Result<(), Failure> {
        match &review.base {
            Some(base) => {
                self.stop()
                    .or(ashore_gitops::compare(request, base, &setting.cluster.policy.tolerate, self.reporter))
                    .await
            }
            None => Deployment::plan_repository(request, setting, self.connect().await?).await,
        }
    }
}
