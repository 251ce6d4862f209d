//! The files in `crds/`, of a chart and of the subcharts that its values switch on.

use std::path::Path;

use ashore_report::Failure;
use ashore_system::{Program, write_within};

use crate::{Release, contents::Contents, loaded::LoadedChart};

const DECIDING_FILES: [&str; 4] = ["Chart.yaml", "requirements.yaml", "values.yaml", ".helmignore"];

impl LoadedChart {
    /// Helm chooses them, from a copy with no templates: those may need the kinds that these define.
    /// `kept` is the file of the values that an upgrade takes over.
    pub async fn definitions(&self, release: &Release, version: &str, kept: Option<&Path>) -> Result<String, Failure> {
        let folder = self.folder.path().join("bare");
        copy_bare(self.contents(), &folder)?;
        let helm = Program::new("helm").args(["template", &release.name]).args([folder]).args(["--include-crds"]);
        let helm = helm.each("--kube-version", [version]).each("--values", kept);
        self.given.add_to(helm).text().await.map_err(|error| self.explain(error, release, &self.sources()))
    }
}

fn copy_bare(contents: &Contents, folder: &Path) -> Result<(), Failure> {
    let is_needed = |path: &str| DECIDING_FILES.contains(&path) || path.starts_with("crds/");
    for (path, file) in contents.files.iter().filter(|(path, _)| is_needed(path)) {
        write_within(folder, path, file.text.as_bytes())?;
    }
    let mut subcharts = contents.subcharts.iter().enumerate();
    subcharts.try_for_each(|(index, subchart)| copy_bare(subchart, &folder.join("charts").join(index.to_string())))
}
