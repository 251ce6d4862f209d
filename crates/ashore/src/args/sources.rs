//! The flags that name a source, and those that belong to one kind of source.

use std::path::PathBuf;

use ashore_manifest::{Depth, ImageChoice, Source, SourceKind};
use clap::Args;

use super::{gitops::GitOpsFlags, helm::ChartFlags, help::EndOfHeading};

#[derive(Args)]
pub struct Sources {
    /// A file, template, folder, https URL or -; a kustomization, chart, helmfile, Compose file or stack [default: ashore.yaml]
    #[arg(value_name = "SOURCE")]
    paths: Vec<PathBuf>,
    /// As in kubectl: a file, a URL, or a folder without its subfolders
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Read the subfolders of -f too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// As in kubectl: a kustomization
    #[arg(short, long, value_name = "FOLDER", conflicts_with_all = ["filename", "recursive"])]
    kustomize: Option<PathBuf>,
    /// Set the image of a container, a repository or a Compose service; for a chart, only REF
    #[arg(long, value_name = "[NAME=]REF")]
    pub image: Vec<ImageChoice>,
    #[command(flatten)]
    pub stack: StackFlags,
    /// Run only this step of a stack, this service of a Compose file, or this app with --gitops
    #[arg(long, value_name = "NAME", help_heading = "Templates and stacks")]
    pub only: Vec<String>,
    /// Let a kustomization render Helm charts, as with kustomize --enable-helm
    #[arg(long)]
    pub enable_helm: bool,
    /// The version of the chart
    #[arg(long, value_name = "VERSION", help_heading = "Helm")]
    pub version: Option<String>,
    /// Only these releases of a helmfile
    #[arg(short = 'l', long, value_name = "LABEL=VALUE", help_heading = "Helm")]
    pub selector: Vec<String>,
    #[command(flatten)]
    pub compose: ComposeFlags,
    #[command(flatten)]
    pub chart: ChartFlags,
    #[command(flatten)]
    pub gitops: GitOpsFlags,
    #[command(flatten)]
    _end: EndOfHeading,
}

#[derive(Args)]
pub struct StackFlags {
    /// A variable for templates and stacks
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Templates and stacks")]
    pub var: Vec<String>,
    /// A YAML or JSON file of variables, plain or SOPS-encrypted
    #[arg(long, value_name = "FILE", help_heading = "Templates and stacks")]
    pub var_file: Vec<PathBuf>,
    /// The environment of a stack or a helmfile
    #[arg(short, long, alias = "environment", value_name = "NAME", help_heading = "Templates and stacks")]
    pub env: Option<String>,
    /// Only this target of the environment, with no waves, bakes or gates
    #[arg(long, value_name = "NAME", help_heading = "Fleets")]
    pub target: Option<String>,
    /// Leave out this target, such as one that cannot be reached
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "target", help_heading = "Fleets")]
    pub skip_target: Vec<String>,
}

impl StackFlags {
    pub fn is_empty(&self) -> bool {
        let Self { var, var_file, env, target, skip_target } = self;
        var.is_empty() && var_file.is_empty() && env.is_none() && target.is_none() && skip_target.is_empty()
    }
}

#[derive(Args, Default)]
pub struct ComposeFlags {
    /// A file of variables for the Compose file, as in docker compose
    #[arg(long, value_name = "FILE", help_heading = "Compose")]
    pub env_file: Vec<PathBuf>,
    /// A profile to enable, as in docker compose
    #[arg(long, value_name = "NAME", help_heading = "Compose")]
    pub profile: Vec<String>,
}

impl Sources {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.filename.is_empty() && self.kustomize.is_none()
    }

    /// The chart, if that is the one source but for `-f`.
    fn lone_chart(&self) -> Option<SourceKind> {
        let ([path], None) = (self.paths.as_slice(), &self.kustomize) else { return None };
        let kind = if self.chart.repo.is_some() { SourceKind::Chart(path.clone()) } else { SourceKind::of(path) };
        matches!(kind, SourceKind::Chart(_)).then_some(kind)
    }

    /// The files of `-f`.
    pub fn named(&self) -> Vec<PathBuf> {
        let split = |path: &PathBuf| match path.to_str() {
            Some(list) if !path.exists() => list.split(',').map(PathBuf::from).collect(),
            _ => vec![path.clone()],
        };
        self.filename.iter().flat_map(split).collect()
    }

    pub fn list(&self) -> Vec<SourceKind> {
        let depth = if self.recursive { Depth::Recursive } else { Depth::TopLevel };
        if let Some(chart) = self.lone_chart() {
            return vec![chart];
        }
        let as_in_kubectl = self
            .named()
            .into_iter()
            .map(|path| Source::recognise(path, depth))
            .chain(self.kustomize.clone().map(Source::Kustomization));
        self.paths.iter().map(|path| SourceKind::of(path)).chain(as_in_kubectl.map(SourceKind::Manifests)).collect()
    }

    /// The source, if one alone is given.
    pub fn only_path(&self) -> Option<&PathBuf> {
        let mut all = self.paths.iter().chain(&self.filename).chain(&self.kustomize);
        all.next().filter(|_| all.next().is_none())
    }

    /// The folder of the first source.
    pub fn folder(&self) -> PathBuf {
        let first = self.paths.iter().chain(&self.filename).chain(&self.kustomize).next();
        first.and_then(|path| path.ancestors().find(|folder| folder.is_dir())).map_or_else(|| ".".into(), PathBuf::from)
    }
}
