//! Where the files of an app come from: this checkout, another repository, a chart repository or a mirror.

mod chart;
pub(crate) mod checkout;
pub(crate) mod folder;
pub(crate) mod git;
pub(crate) mod mirror;
mod version_range;

use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use ashore_helm::lacking_dependencies;
use ashore_report::{Failure, Reporter};
use ashore_syntax::Json;
pub(crate) use chart::RemoteChart;
use checkout::Checkout;
use futures::future::try_join_all;
use git::Revision;
use mirror::{Mirror, Mirrored};
use tokio::sync::OnceCell;

type Fetch = Rc<OnceCell<Result<PathBuf, Failure>>>;

pub(crate) struct Sources<'a> {
    pub checkout: &'a Checkout,
    mirrors: &'a [Mirror],
    reporter: &'a Reporter,
    /// Many apps share a source, which is fetched once.
    fetches: RefCell<HashMap<String, Fetch>>,
}

impl<'a> Sources<'a> {
    pub fn new(checkout: &'a Checkout, mirrors: &'a [Mirror], reporter: &'a Reporter) -> Self {
        Self { checkout, mirrors, reporter, fetches: RefCell::default() }
    }

    async fn once(
        &self,
        what: String,
        fetch: impl AsyncFnOnce() -> Result<PathBuf, Failure>,
    ) -> Result<PathBuf, Failure> {
        let cell = self.fetches.borrow_mut().entry(what).or_default().clone();
        cell.get_or_init(|| fetch()).await.clone()
    }

    /// The folder that `--source` gives for a URL or an object.
    pub fn mapped(&self, name: &str) -> Option<PathBuf> {
        match mirror::find(self.mirrors, name)? {
            Mirrored::Folder(folder) => Some(self.checkout.counterpart_of(&folder)),
            Mirrored::Url(_) => None,
        }
    }

    /// The root of a git repository's files.
    pub async fn git(&self, url: &str, revision: &Revision) -> Result<PathBuf, Failure> {
        self.reporter.register_url_password(url);
        let from = match mirror::find(self.mirrors, url) {
            Some(Mirrored::Folder(folder)) => return Ok(self.checkout.counterpart_of(&folder)),
            Some(Mirrored::Url(other)) => other,
            None => url.to_owned(),
        };
        let is_this_one = self.checkout.has_remote(url);
        if is_this_one && self.checkout.stands_for(revision) {
            return Ok(self.checkout.root.clone());
        }
        let fetch = async || {
            let why = if is_this_one { "it is pinned to that" } else { "it is no remote of this checkout" };
            self.reporter.note(format!("{url} is read at {revision} and not from the working tree, since {why}"));
            match self.checkout.commit_of(revision).await.filter(|_| is_this_one) {
                Some(commit) => git::cached_files(&self.checkout.repository, &commit).await,
                None => git::fetch(&from, revision).await,
            }
        };
        self.once(format!("{url} {revision}"), fetch).await
    }

    /// Its archive or its folder.
    pub async fn chart(&self, chart: RemoteChart) -> Result<PathBuf, Failure> {
        self.reporter.register_url_password(&chart.repository);
        let written = chart.url();
        let chart = match mirror::find(self.mirrors, &written) {
            Some(Mirrored::Folder(place)) => return chart.in_folder(&place),
            Some(Mirrored::Url(url)) => chart.at(&url),
            None => chart,
        };
        self.once(format!("{} {}", chart.url(), chart.version), async || chart.fetch(&written).await).await
    }

    /// Those that a chart's folder does not hold, which both controllers fetch.
    pub async fn dependencies_of(&self, chart: &Path) -> Result<Vec<PathBuf>, Failure> {
        let lacking = if chart.is_dir() { lacking_dependencies(chart) } else { Vec::new() };
        let fetch = async |dependency: &serde_json::Value| {
            let repository = dependency["repository"].text();
            match repository.strip_prefix("file://") {
                Some(path) => Ok(chart.join(path)),
                None => {
                    self.chart(RemoteChart::new(repository, dependency["name"].text(), &dependency["version"])).await
                }
            }
        };
        try_join_all(lacking.iter().map(fetch)).await
    }
}
