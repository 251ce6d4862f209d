//! A chart that has been fetched, with its values read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ashore_manifest::ChartSources;
use ashore_manifest::fence;
use ashore_report::{Code, Failure, Reporter, text};
use ashore_system::{Program, write_within};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{Chart, Release, contents::Contents, dependencies, scratch, values::ChartValues, version::Version};

pub(crate) struct LoadedChart {
    pub chart: Chart,
    /// Where it is on this machine.
    path: PathBuf,
    pub contents: Contents,
    pub given: ChartValues,
    pub folder: TempDir,
    /// What makes Helm run the post-renderer: its flag's value, and perhaps a folder of plugins.
    post_renderer: Option<(String, Option<PathBuf>)>,
}

impl LoadedChart {
    pub async fn new(name: &str, chart: Chart, version: Version, reporter: &Reporter) -> Result<Self, Failure> {
        let (written, folder) = (chart.location.to_string_lossy(), scratch::folder()?);
        chart
            .repository
            .iter()
            .map(String::as_str)
            .chain([&*written])
            .filter(|url| url.contains("://"))
            .for_each(|url| reporter.hide_login(url));
        let is_local = chart.repository.is_none() && chart.location.exists();
        if is_local { fence::check_tree(&chart.location) } else { fence::forbid("the chart would be downloaded") }?;
        let mut path = if is_local { as_argument(&chart.location) } else { pull(&chart, folder.path()).await? };
        if is_local && chart.verifies {
            verify(&chart, &path, name).await?;
        }
        let read = |path: &Path| {
            Contents::read(path).map_err(|error| {
                let cause = format!("the chart {written} cannot be read: {error}");
                Failure::new(Code::UnreadableSource, cause, "make the archive again with: helm package")
            })
        };
        let mut contents = read(&path)?;
        if dependencies::are_needed(&chart, &contents) {
            path = dependencies::build(&chart, &contents, folder.path()).await?;
            // Only the archives are new. Findings are to point at the user's own files, and not at their copies.
            contents.subcharts.retain(|subchart| subchart.is_a_folder);
            contents.subcharts.extend(read(&path)?.subcharts.into_iter().filter(|subchart| !subchart.is_a_folder));
        }
        let given = ChartValues::read(&chart, &contents.defaults(), reporter).await?;
        let post_renderer =
            chart.post_renderer.as_ref().map(|name| post_renderer(name, version, folder.path())).transpose()?;
        Ok(Self { chart, path, contents, given, folder, post_renderer })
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
        let mut helm = Program::new("helm").args(verb).args([&release.name]).private_arg(&self.path, shown.join(" "));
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
        self.contents.templates(self.contents.name(), &mut templates);
        let defaults = self.contents.files.get("values.yaml").filter(|_| self.contents.is_a_folder);
        ChartSources { templates, values: defaults.into_iter().chain(&self.given.layers).cloned().collect() }
    }
}

fn as_argument(location: &Path) -> PathBuf {
    if location.to_string_lossy().starts_with('-') { Path::new(".").join(location) } else { location.into() }
}

async fn pull(chart: &Chart, folder: &Path) -> Result<PathBuf, Failure> {
    let helm =
        Program::new("helm").args(["pull"]).args([as_argument(&chart.location)]).each("--repo", &chart.repository);
    let helm = helm
        .each("--version", &chart.version)
        .flag_if(chart.plain_http, "--plain-http")
        .flag_if(chart.verifies, "--verify")
        .each("--keyring", &chart.keyring)
        .private_args(&chart.fetch_flags);
    let verb = if chart.verifies { "fetch and verify" } else { "fetch" };
    let what = format!("{verb} the chart {}", chart.location.display());
    helm.each("--destination", [folder]).output().await.map_err(|error| error.failure(&what).into_bad_input())?;
    let found = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    found.into_iter().find(|path| path.extension().is_none_or(|extension| extension != "prov")).ok_or_else(|| {
        Failure::new(Code::ProgramFailed, format!("could not {what}: Helm left no archive"), "try it with: helm pull")
    })
}

async fn verify(chart: &Chart, path: &Path, release: &str) -> Result<(), Failure> {
    if path.is_dir() {
        return Err(Failure::usage(
            format!("release {release} has verify: true, and a chart that is a folder or is patched has no signature"),
            "use a signed archive with no patches, or set verify: false for that release",
        ));
    }
    let helm = Program::new("helm").args(["verify"]).args([path]).each("--keyring", &chart.keyring);
    let what = format!("verify the chart {}", chart.location.display());
    helm.output().await.map(drop).map_err(|error| error.failure(&what).into_bad_input())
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
