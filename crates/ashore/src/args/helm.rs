//! Helm's own flags.

use std::path::{Path, PathBuf};

use ashore_deploy::ReleaseOptions;
use ashore_helm::{Chart, Login, Reuse, SetFlag, Values};
use ashore_manifest::SourceFile;
use ashore_report::Failure;
use clap::Args;

/// Those that say what a chart renders. A saved plan has the result.
#[derive(Args)]
#[command(next_help_heading = "Helm")]
#[group(id = "chart", multiple = true)]
pub struct ChartFlags {
    /// A values file (plain or SOPS-encrypted), an https URL, or - for standard input; with a chart, -f means the same
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Set a chart value, as in Helm
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set a chart value as a string, as in Helm
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// Set a chart value to the contents of a file, as in Helm
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Set a chart value from JSON, as in Helm
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Set a chart value to a literal string, as in Helm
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
    /// The user of the chart's repository or registry
    #[arg(long, value_name = "NAME", requires = "password_stdin")]
    username: Option<String>,
    /// Read that user's password from standard input
    #[arg(long, requires = "username")]
    password_stdin: bool,
    /// The CA bundle to verify the chart repository's certificate with
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Refuse a chart that no key of the keyring has signed
    #[arg(long)]
    verify: bool,
    /// The public keys for --verify [default: Helm's]
    #[arg(long, value_name = "FILE", requires = "verify")]
    keyring: Option<PathBuf>,
    /// Do not check the values against the chart's schema
    #[arg(long)]
    skip_schema_validation: bool,
    /// Fetch the dependencies that the chart lacks, at the versions in its Chart.lock
    #[arg(long)]
    dependency_update: bool,
    /// A program, or a plugin of Helm 4, that rewrites what the chart renders
    #[arg(long, value_name = "PROGRAM")]
    post_renderer: Option<String>,
    /// An argument for the post-renderer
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
            render_flags: (self.post_renderer_args.iter().map(|word| format!("--post-renderer-args={word}")))
                .chain(self.skip_schema_validation.then(|| "--skip-schema-validation".into()))
                .collect(),
            fetch_flags: self.ca_file.iter().map(|path| format!("--ca-file={}", path.display())).collect(),
            verifies: self.verify,
            keyring: self.keyring.clone(),
            ..Chart::default()
        }
    }

    /// It reads standard input, if there is a user.
    pub fn login(&self, chart: &Chart) -> Result<Option<Login>, Failure> {
        let Some(username) = self.username.clone() else { return Ok(None) };
        if chart.values.iter().any(|values| matches!(values, Values::File(path) if path.as_os_str() == "-")) {
            return Err(Failure::usage(
                "the password and values cannot both come from standard input",
                "put the values in a file",
            ));
        }
        let typed = SourceFile::read("<stdin>", std::io::stdin().lock())?;
        match typed.text.trim_end_matches(['\r', '\n']) {
            "" => Err(Failure::usage(
                "--password-stdin found no password",
                "pipe it in, as with: printenv PASSWORD | ashore …",
            )),
            password => Ok(Some(Login { username, password: password.into() })),
        }
    }

    pub fn has_values_files(&self) -> bool {
        !self.values.is_empty()
    }
}

/// Those that say how a revision is made.
#[derive(Args)]
pub struct RevisionFlags {
    /// Mark a revision that Helm left pending as failed, and deploy; use only if no other deploy is running
    #[arg(long, help_heading = "Helm")]
    take_over: bool,
    /// How many revisions a release keeps; 0 keeps all [default: 10]
    #[arg(long, value_name = "COUNT", env = "HELM_MAX_HISTORY", help_heading = "Helm")]
    history_max: Option<usize>,
    /// A description of this revision, for the release's history
    #[arg(long, value_name = "TEXT", help_heading = "Helm")]
    description: Option<String>,
}

impl RevisionFlags {
    pub fn options(&self) -> ReleaseOptions {
        let (history_max, description) = (self.history_max, self.description.clone());
        ReleaseOptions { takes_over: self.take_over, history_max, description, ..ReleaseOptions::default() }
    }
}
