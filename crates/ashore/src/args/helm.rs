//! Helm's own flags.

use std::path::{Path, PathBuf};

use ashore_deploy::ReleaseOptions;
use ashore_helm::{Chart, Reuse, SetFlag, Values};
use clap::Args;

/// Those that say what a chart renders. A saved plan has the result.
#[derive(Args)]
#[command(next_help_heading = "Helm")]
#[group(id = "chart", multiple = true)]
pub struct ChartFlags {
    /// A values file, perhaps encrypted with SOPS, or - for standard input; beside a chart, -f means this too
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// As in Helm
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// As in Helm
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// As in Helm
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// As in Helm
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// As in Helm
    #[arg(long, value_name = "KEY=VALUE")]
    set_literal: Vec<String>,
    /// Start from the last revision's values, and its chart's defaults
    #[arg(long)]
    reuse_values: bool,
    /// Start from this chart's defaults
    #[arg(long)]
    reset_values: bool,
    /// Start from the last revision's values, and this chart's defaults
    #[arg(long)]
    reset_then_reuse_values: bool,
    /// The repository that has the chart
    #[arg(long, value_name = "URL")]
    pub repo: Option<String>,
    /// Reach an oci:// registry without TLS
    #[arg(long)]
    plain_http: bool,
    /// Fetch the dependencies that the chart lacks, at the versions in its Chart.lock
    #[arg(long)]
    dependency_update: bool,
    /// A program, or a plugin of Helm 4, that rewrites what the chart renders
    #[arg(long, value_name = "PROGRAM")]
    post_renderer: Option<String>,
    /// An argument for it
    #[arg(long, value_name = "WORD", requires = "post_renderer", allow_hyphen_values = true)]
    post_renderer_args: Vec<String>,
    /// Leave out the chart's crds/
    #[arg(long)]
    pub skip_crds: bool,
}

impl ChartFlags {
    /// `files` are further values files, which come first.
    pub fn chart(&self, location: &Path, files: &[PathBuf]) -> Chart {
        let flags = [
            (SetFlag::Typed, &self.set),
            (SetFlag::Text, &self.set_string),
            (SetFlag::File, &self.set_file),
            (SetFlag::Json, &self.set_json),
            (SetFlag::Literal, &self.set_literal),
        ];
        let split = |path: &PathBuf| match path.to_str() {
            Some(list) if !path.exists() => list.split(',').map(PathBuf::from).collect(),
            _ => vec![path.clone()],
        };
        Chart {
            location: location.into(),
            repository: self.repo.clone(),
            plain_http: self.plain_http,
            updates_dependencies: self.dependency_update,
            values: files.iter().cloned().chain(self.values.iter().flat_map(split)).map(Values::File).collect(),
            set: flags.into_iter().flat_map(|(flag, texts)| texts.iter().map(move |text| flag.with(text))).collect(),
            // In Helm's order of precedence.
            reuse: match self {
                Self { reset_values: true, .. } => Reuse::Never,
                Self { reuse_values: true, .. } => Reuse::Whole,
                Self { reset_then_reuse_values: true, .. } => Reuse::OverNewDefaults,
                _ => Reuse::IfNoneAreGiven,
            },
            post_renderer: self.post_renderer.clone(),
            render_flags: self.post_renderer_args.iter().map(|word| format!("--post-renderer-args={word}")).collect(),
            ..Chart::default()
        }
    }

    pub fn has_values_files(&self) -> bool {
        !self.values.is_empty()
    }
}

/// Those that say how a revision is made.
#[derive(Args)]
pub struct RevisionFlags {
    /// Give up for dead a revision that Helm has left pending
    #[arg(long, help_heading = "Helm")]
    take_over: bool,
    /// How many revisions a release keeps; 0 keeps all [default: 10]
    #[arg(long, value_name = "COUNT", env = "HELM_MAX_HISTORY", help_heading = "Helm")]
    history_max: Option<usize>,
    /// For the release's history
    #[arg(long, value_name = "TEXT", help_heading = "Helm")]
    description: Option<String>,
}

impl RevisionFlags {
    pub fn options(&self) -> ReleaseOptions {
        let (history_max, description) = (self.history_max, self.description.clone());
        ReleaseOptions { takes_over: self.take_over, history_max, description, ..ReleaseOptions::default() }
    }
}
