//! A chart that has been fetched, with its values read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::ChartSources;
use ashore_report::{Failure, Reporter, SecretOrigin, provenance::ChartVersion, text};
use ashore_system::{
    Program, ProgramError,
    sources::{self, Read},
    write_within,
};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{
    Chart, Pins, Release, contents::Contents, fetch::FetchedChart, helm_error, scratch, values::ChartValues,
    version::Version,
};

pub(crate) struct LoadedChart {
    pub chart: Chart,
    pub chart_version: ChartVersion,
    fetched: Arc<FetchedChart>,
    pub given: ChartValues,
    pub folder: TempDir,
    /// What makes Helm run the post-renderer: its flag's value, and perhaps a folder of plugins.
    post_renderer: Option<(String, Option<PathBuf>)>,
}

impl LoadedChart {
    pub async fn new(
        release: &Release,
        mut chart: Chart,
        pins: Option<&Pins>,
        version: Version,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        let (written, folder) = (chart.location.to_string_lossy(), scratch::folder()?);
        for url in chart.repository.iter().map(String::as_str).chain([&*written]).filter(|url| url.contains("://")) {
            reporter.register_url_password(url);
        }
        chart.login.iter().for_each(|login| reporter.register_secret(&login.password, SecretOrigin::ProgramInput));
        let source = release.source_of(&chart);
        let promoted = source.as_ref().and_then(|source| release.promoted_chart(source));
        match promoted {
            Some(promoted) => chart.pin_to(promoted),
            // helmfile keeps what it downloads in a cache of its own.
            None if release.entry().is_some() => sources::note(&chart.location, Read::MayBeLocal),
            None if source.is_none() => sources::note(&chart.location, Read::Whole),
            None => {}
        }
        let fetched: Arc<FetchedChart> = match pins {
            Some(pins) => pins.chart(&release.name, &chart, release.entry().map(|entry| &*entry.file.path)).await?,
            None => FetchedChart::new(&release.name, &chart, false).await?.into(),
        };
        let contents = &fetched.contents;
        let chart_version = ChartVersion {
            name: contents.name().into(),
            version: contents.version(),
            digest: fetched.digest(),
            dependencies: contents.subcharts.iter().map(|own| format!("{} {}", own.name(), own.version())).collect(),
            source,
        };
        reporter.found(release.check_promoted_chart(&chart_version)?);
        let pinned = pins.map(|pins| (&pins.files, folder.path()));
        let given = ChartValues::read(&chart, &fetched.contents.defaults(), pinned, reporter).await?;
        let post_renderer =
            chart.post_renderer.as_ref().map(|name| post_renderer(name, version, folder.path())).transpose()?;
        Ok(Self { chart, chart_version, fetched, given, folder, post_renderer })
    }

    pub fn contents(&self) -> &Contents {
        &self.fetched.contents
    }

    /// Why Helm failed, with the user's own files in the place of the copies that it was given.
    pub fn explain(&self, mut error: ProgramError, release: &Release, sources: &ChartSources) -> Failure {
        if let ProgramError::Failed { stderr, .. } = &mut error {
            let chart = self.fetched.folder.as_ref().map(|_| (&self.fetched.path, &self.chart.location));
            for (copy, original) in self.given.copies.iter().chain(chart) {
                *stderr = stderr.replace(&*copy.to_string_lossy(), &original.to_string_lossy());
            }
        }
        helm_error::explain(&error, release, sources)
    }

    /// `helm VERB NAME CHART`, with the values. It is shown with the chart as the user named it.
    pub fn command(&self, verb: &[&str], release: &Release) -> Program {
        let Chart { location, version, repository, render_flags, .. } = &self.chart;
        let named = [("repo", repository), ("version", version)].into_iter();
        let named = named.filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
        let shown: Vec<_> = [location.to_string_lossy().into_owned()]
            .into_iter()
            .chain(named)
            .map(|word| text::shell_word(&word))
            .collect();
        let mut helm =
            Program::new("helm").args(verb).args([&release.name]).private_arg(&self.fetched.path, shown.join(" "));
        helm = helm.each("--namespace", Some(&release.namespace).filter(|namespace| !namespace.is_empty()));
        if let Some((name, plugins)) = &self.post_renderer {
            helm =
                plugins.iter().fold(helm, |helm, folder| helm.secret_env("HELM_PLUGINS", folder.display().to_string()));
            helm = helm.each("--post-renderer", [name]);
        }
        self.given.add_to(helm).args(render_flags)
    }

    /// Puts the values of an earlier revision in a file.
    pub fn keep(&self, values: &Map<String, Value>) -> Result<PathBuf, Failure> {
        write_within(self.folder.path(), "kept.yaml", json!(values).to_string().as_bytes())?;
        Ok(self.folder.path().join("kept.yaml"))
    }

    pub fn sources(&self) -> ChartSources {
        let mut templates = BTreeMap::new();
        self.contents().templates(self.contents().name(), &mut templates);
        let defaults = self.contents().files.get("values.yaml").filter(|_| self.contents().is_a_folder);
        ChartSources {
            templates,
            values: defaults.into_iter().chain(&self.given.layers).cloned().collect(),
            asked_for_by: self.chart.asked_for_by.as_ref().filter(|_| !self.contents().is_a_folder).map(Into::into),
        }
    }

    /// Rendered objects, after the chart's kustomizations.
    pub async fn kustomized(&self, mut text: String, reporter: &Reporter) -> Result<String, Failure> {
        for kustomization in &self.chart.kustomizations {
            text = ashore_manifest::controller::kustomized(&text, kustomization, reporter).await?;
        }
        Ok(text)
    }
}

/// Helm 3 takes a program, and Helm 4 only a plugin. So for Helm 4, a program is made into one.
fn post_renderer(name: &str, version: Version, folder: &Path) -> Result<(String, Option<PathBuf>), Failure> {
    const PLUGIN: &str = "post-renderer";
    let Some(program) = std::path::absolute(name).ok().filter(|path| path.is_file()) else {
        return Ok((name.into(), None));
    };
    if version < Version(4, 0) {
        return Ok((program.display().to_string(), None));
    }
    let plugin = json!({
        "apiVersion": "v1", "name": PLUGIN, "version": "1.0.0", "type": "postrenderer/v1", "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": program}]},
    });
    let plugins = folder.join("plugins");
    write_within(&plugins, &format!("{PLUGIN}/plugin.yaml"), plugin.to_string().as_bytes())?;
    Ok((PLUGIN.into(), Some(plugins)))
}
