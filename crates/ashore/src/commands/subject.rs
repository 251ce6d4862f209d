//! From the sources on the command line to the one thing that is deployed.

use std::path::{Path, PathBuf};

use ashore_compose::{Project, Settings};
use ashore_helm::{Chart, Helmfile, Recipe, Release};
use ashore_manifest::{Loader, SourceKind, VariableFlags, Variables};
use ashore_report::{Code, Failure, text};
use ashore_stack::{Choices, HelmTarget, Source, Subject};

use super::Invocation;
use crate::args::{AppName, ComposeFlags, Sources, StackFlags, Targets};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Manifests,
    Chart,
    Helmfile,
    Compose,
    Stack,
    Repository,
}

/// The flags that only some kinds of source take.
const FLAGS: [(&[&str], &[Kind]); 19] = {
    use Kind::*;
    [
        (&["dump", "all-namespaces"], &[Manifests]),
        (&["watch", "save", "var", "var-file"], &[Manifests, Stack]),
        (&["enable-helm"], &[Manifests, Repository]),
        (&["out", "confirm"], &[Manifests, Chart, Helmfile, Compose, Stack]),
        (
            &[
                "values",
                "set",
                "set-string",
                "set-file",
                "set-json",
                "set-literal",
                "version",
                "reuse-values",
                "reset-values",
                "reset-then-reuse-values",
                "repo",
                "plain-http",
                "username",
                "ca-file",
                "verify",
                "skip-schema-validation",
                "dependency-update",
                "post-renderer",
            ],
            &[Chart],
        ),
        (&["skip-crds", "no-hooks", "take-over", "history-max", "description"], &[Chart, Helmfile, Stack]),
        (&["selector"], &[Helmfile]),
        (&["env", "claim-env"], &[Helmfile, Stack]),
        (&["only"], &[Compose, Stack, Repository]),
        (&["argocd"], &[Manifests, Stack]),
        (&["docker"], &[Compose]),
        (&["target", "skip-target", "until-wave"], &[Stack]),
        (&["env-file", "profile"], &[Compose]),
        (&["drain"], &[Compose, Stack]),
        (&["image"], &[Manifests, Chart, Compose, Stack]),
        (&["app"], &[Manifests, Chart, Compose, Stack, Repository]),
        (&["create-namespace"], &[Manifests, Chart, Stack, Repository]),
        (
            &[
                "kubeconfig",
                "context",
                "namespace",
                "impersonate",
                "adopt",
                "force-conflicts",
                "grow-claims",
                "full",
                "replace",
                "allow-delete",
                "no-preflight",
                "plain-http-registry",
                "logs",
            ],
            &[Manifests, Chart, Helmfile, Stack, Repository],
        ),
        (&["grace", "no-wait"], &[Manifests, Chart, Helmfile, Stack, Repository]),
    ]
};

impl Kind {
    fn of(source: &SourceKind) -> Self {
        match source {
            SourceKind::Manifests(_) => Self::Manifests,
            SourceKind::Chart(_) => Self::Chart,
            SourceKind::Helmfile(_) => Self::Helmfile,
            SourceKind::Compose(_) => Self::Compose,
            SourceKind::Stack(_) => Self::Stack,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Manifests => "manifests",
            Self::Chart => "a Helm chart",
            Self::Helmfile => "a helmfile",
            Self::Compose => "a Compose file",
            Self::Stack => "a stack",
            Self::Repository => "a repository with --gitops",
        }
    }
}

impl Invocation<'_> {
    pub async fn subject(&self, sources: &Sources, app: &AppName) -> Result<Subject, Failure> {
        if sources.gitops.gitops {
            return Err(Failure::usage(
                "--gitops is for render, plan and apply",
                "to delete what apply has deployed with --app, pass only --app",
            ));
        }
        let list = if sources.is_empty() { vec![SourceKind::Stack(nearest_stack()?)] } else { sources.list() };
        if let Some(SourceKind::Chart(location)) = list.iter().find(|source| Kind::of(source) == Kind::Chart)
            && sources.chart.repo.is_none()
        {
            check_chart_exists(location).await?;
        }
        self.check_kinds(&list).map_err(|failure| missing_file(&list).unwrap_or(failure))?;
        let source = match list.as_slice() {
            [SourceKind::Chart(location)] => Source::Chart(self.chart(location, sources, app)?),
            [SourceKind::Helmfile(path)] => {
                self.helmfile(Helmfile::new(path.into(), sources.stack.env.clone(), sources.selector.clone())).await?
            }
            [SourceKind::Compose(_), ..] => self.project(list, app, &sources.compose, Some(sources)).await?,
            [SourceKind::Stack(path)] => {
                let choices = Choices {
                    only: sources.only.clone(),
                    images: sources.image.clone(),
                    ..self.choices(app, &sources.stack).await?
                };
                return self.stack(path, choices).await;
            }
            _ => {
                let (flags, mut variables) = (self.variables(&sources.stack).await?, Variables::new(self.reporter));
                variables.add_flags(&flags);
                let plain = list
                    .into_iter()
                    .filter_map(|source| if let SourceKind::Manifests(plain) = source { Some(plain) } else { None });
                let loader =
                    Loader { reporter: self.reporter, variables: &variables, enables_helm: sources.enable_helm };
                let mut manifests = loader.load(&plain.collect::<Vec<_>>(), &sources.image).await?;
                self.reporter.found(std::mem::take(&mut manifests.warnings));
                self.reporter.found(variables.unread(&flags));
                Source::Manifests(manifests)
            }
        };
        Ok(Subject::Source(source))
    }

    /// The app that `history`, `diff` or `rollback` is about, and up to `most` revisions. `words` are those, and a stack.
    pub async fn recorded(
        &self,
        words: &[String],
        most: usize,
        app: &AppName,
        flags: &StackFlags,
    ) -> Result<(Subject, Vec<u64>), Failure> {
        let revisions: Vec<_> = words.iter().filter_map(|word| word.parse().ok()).collect();
        let paths: Vec<_> = words.iter().filter(|word| word.parse::<u64>().is_err()).collect();
        if revisions.len() > most || paths.len() > 1 {
            return Err(Failure::usage(format!("too many arguments: {}", words.join(" ")), "see --help"));
        }
        let path = match paths.first().map(|word| (word, SourceKind::of(word.as_ref()))) {
            Some((_, SourceKind::Stack(path))) => path,
            Some((_, file @ SourceKind::Compose(_))) => {
                self.check_kinds(std::slice::from_ref(&file))?;
                let project = self.project(vec![file], app, &ComposeFlags::default(), None).await?;
                return Ok((Subject::Source(project), revisions));
            }
            Some((word, _)) => {
                return Err(Failure::usage(
                    format!("{word} is not a revision, a stack or a Compose file"),
                    "name any other app with --app",
                ));
            }
            None if app.app.is_some() && flags.is_empty() => return Ok((app.subject(), revisions)),
            None => nearest_stack().map_err(|_| {
                Failure::usage("no app is given", "pass --app, or name a stack; `ashore apps` lists the apps")
            })?,
        };
        Ok((self.stack(&path, self.choices(app, flags).await?).await?, revisions))
    }

    /// The app, stack, helmfile or project that `status` or `why` is about. `None` where the targets are objects.
    pub async fn inspected(
        &self,
        targets: &Targets,
        app: &AppName,
        stack: &StackFlags,
        compose: &ComposeFlags,
    ) -> Result<Option<Subject>, Failure> {
        // A folder called deploy may well hold a stack, and the word has always meant Deployments.
        let is_meant = |word: &String, source: &SourceKind| match source {
            SourceKind::Stack(_) | SourceKind::Helmfile(_) => {
                !stack.is_empty() || !ashore_observe::is_a_common_kind(word)
            }
            source => matches!(source, SourceKind::Compose(_)),
        };
        let mut list: Vec<_> = targets.words.iter().map(|word| SourceKind::of(word.as_ref())).collect();
        let is_bare = self.is_unscoped(targets, app) && self.global.namespace.is_none();
        if list.is_empty() && (!stack.is_empty() || (is_bare && nearest_stack().is_ok())) {
            list.push(SourceKind::Stack(nearest_stack()?));
        } else if !targets.words.iter().zip(&list).any(|(word, source)| is_meant(word, source)) {
            return match app.app {
                _ if !compose.env_file.is_empty() || !compose.profile.is_empty() => Err(Failure::usage(
                    "--env-file and --profile are for a Compose file",
                    "name one, or leave them out",
                )),
                _ if !stack.is_empty() => Err(Failure::usage(
                    "--env, --target, --var and --var-file are for a stack",
                    "name one, or leave them out",
                )),
                _ => app.alone(targets),
            };
        }
        self.check_kinds(&list)?;
        match list.as_slice() {
            [SourceKind::Stack(path)] => self.stack(path, self.choices(app, stack).await?).await.map(Some),
            [SourceKind::Helmfile(path)] => {
                let selectors = Some(targets.selector.clone()).filter(|own| !own.is_empty()).into_iter().collect();
                let helmfile = Helmfile::new(path.into(), stack.env.clone(), selectors);
                self.helmfile(helmfile).await.map(|source| Some(Subject::Source(source)))
            }
            _ => self.project(list, app, compose, None).await.map(|source| Some(Subject::Source(source))),
        }
    }

    /// Whether nothing is named to look at, but perhaps a namespace.
    pub fn is_unscoped(&self, targets: &Targets, app: &AppName) -> bool {
        let Targets { words, selector, all_namespaces } = targets;
        let has_a_dump = self.given.iter().any(|flag| flag == "dump");
        words.is_empty() && selector.is_empty() && !all_namespaces && app.app.is_none() && !has_a_dump
    }

    async fn project(
        &self,
        list: Vec<SourceKind>,
        app: &AppName,
        flags: &ComposeFlags,
        to_deploy: Option<&Sources>,
    ) -> Result<Source, Failure> {
        let settings = Settings {
            sources: list
                .into_iter()
                .filter_map(|source| if let SourceKind::Compose(path) = source { Some(path) } else { None })
                .collect(),
            name: app.app.clone(),
            env_files: flags.env_file.clone(),
            profiles: flags.profile.clone(),
            images: to_deploy.map(|sources| sources.image.clone()).unwrap_or_default(),
            only: to_deploy.map(|sources| sources.only.clone()).unwrap_or_default(),
            is_only_looked_at: to_deploy.is_none(),
        };
        Ok(Source::Compose(Project::load(settings, self.reporter).await?.into()))
    }

    fn check_kinds(&self, list: &[SourceKind]) -> Result<(), Failure> {
        let kinds: Vec<_> = list.iter().map(Kind::of).collect();
        let kind = match kinds.as_slice() {
            [first @ (Kind::Manifests | Kind::Compose), rest @ ..] if rest.iter().all(|other| other == first) => *first,
            [only] => *only,
            _ => {
                let cause =
                    format!("{} cannot be deployed as one source", text::list(kinds.iter().map(|kind| kind.name())));
                return Err(Failure::usage(cause, "deploy each by itself, or make them the steps of a stack file"));
            }
        };
        self.check_flags(kind)
    }

    pub fn check_gitops_flags(&self) -> Result<(), Failure> {
        self.check_flags(Kind::Repository)
    }

    pub fn check_stack_flags(&self) -> Result<(), Failure> {
        self.check_flags(Kind::Stack)
    }

    fn check_flags(&self, kind: Kind) -> Result<(), Failure> {
        for (flags, takers) in FLAGS.iter().filter(|(_, takers)| !takers.contains(&kind)) {
            if let Some(flag) = flags.iter().find(|flag| self.given.iter().any(|given| given == *flag)) {
                let flag = if *flag == "impersonate" { "as" } else { flag };
                let fix = format!("leave it out; it is for {}", text::list(takers.iter().map(|taker| taker.name())));
                return Err(Failure::usage(format!("--{flag} does not apply to {}", kind.name()), fix));
            }
        }
        Ok(())
    }

    fn chart(&self, location: &Path, sources: &Sources, app: &AppName) -> Result<Release, Failure> {
        let name = app
            .app
            .clone()
            .ok_or_else(|| Failure::usage("a chart needs the name of its release", "pass --app NAME"))?;
        let files = sources.named();
        if let Some(file) = files.iter().find(|file| SourceKind::holds_manifests(file)) {
            let fix = "beside a chart, -f is --values; deploy manifests by themselves, or as a step of a stack";
            return Err(Failure::usage(format!("{} holds manifests, and not values", file.display()), fix));
        }
        if !files.is_empty() && sources.chart.has_values_files() {
            return Err(Failure::usage(
                "values files are given with both -f and --values",
                "give all with --values, so that their order is clear",
            ));
        }
        let chart = Chart {
            version: sources.version.clone(),
            images: sources.image.clone(),
            ..sources.chart.chart(location, &files)
        };
        let chart = Chart { login: sources.chart.login(&chart)?, ..chart };
        let namespace = HelmTarget::with_flags(&None, &self.global.namespace)?.namespace.unwrap_or_default();
        Ok(Release::new(name, namespace, Recipe::Chart(chart.into())))
    }

    async fn helmfile(&self, helmfile: Helmfile) -> Result<Source, Failure> {
        let pinned = std::env::var("HELMFILE_NAMESPACE").ok().filter(|pinned| !pinned.is_empty());
        if let Some((pinned, given)) =
            pinned.zip(self.global.namespace.clone()).filter(|(pinned, given)| pinned != given)
        {
            return Err(Failure::usage(
                format!("-n says {given}, and HELMFILE_NAMESPACE says {pinned}"),
                "leave out one of the two",
            ));
        }
        match (helmfile.releases(None, self.reporter).await?, self.global.context.clone()) {
            ((_, Some(pinned)), Some(given)) if pinned != given => Err(Failure::usage(
                format!("--context says {given}, and the helmfile says {pinned}"),
                "leave out --context",
            )),
            ((releases, None), Some(given))
                if releases.iter().filter_map(Release::entry).all(|entry| entry.settings.context.is_some()) =>
            {
                Err(Failure::usage(
                    format!("--context says {given}, and the helmfile names a context for each release"),
                    "leave out --context; to choose releases, pass --selector",
                ))
            }
            ((releases, pinned), given) => {
                let namespace = HelmTarget::with_flags(&None, &self.global.namespace)?.namespace.unwrap_or_default();
                let releases = releases.into_iter().map(|release| release.placed(&namespace)).collect();
                Ok(Source::Helmfile(releases, pinned.or(given)))
            }
        }
    }

    async fn variables(&self, flags: &StackFlags) -> Result<VariableFlags, Failure> {
        let read = VariableFlags::read(&flags.var_file, &flags.var, self.reporter).await?;
        Ok(self.variables.get_or_init(|| read).clone())
    }

    pub(super) async fn choices(&self, app: &AppName, flags: &StackFlags) -> Result<Choices, Failure> {
        Ok(Choices {
            environment: flags.env.clone(),
            target: flags.target.clone(),
            skipped: flags.skip_target.clone(),
            context: self.global.context.clone(),
            namespace: self.global.namespace.clone(),
            app: app.app.clone(),
            variables: self.variables(flags).await?,
            needs_only_the_record: self.given.iter().any(|flag| flag == "drift"),
            ..Choices::default()
        })
    }

    async fn stack(&self, path: &Path, choices: Choices) -> Result<Subject, Failure> {
        Subject::of_stack(path, choices, self.reporter).await
    }
}

impl AppName {
    /// The app, if one is named. It takes no targets beside it.
    pub(super) fn alone(&self, targets: &Targets) -> Result<Option<Subject>, Failure> {
        if self.app.is_some() && (!targets.words.is_empty() || targets.all_namespaces || !targets.selector.is_empty()) {
            return Err(Failure::usage("--app cannot be combined with a target, -l or -A", "give one or the other"));
        }
        Ok(self.app.as_ref().map(|_| self.subject()))
    }

    /// Where nothing else is named.
    pub fn subject(&self) -> Subject {
        if self.docker { Subject::Project } else { Subject::App }
    }
}

/// A file that does not exist is taken for manifests, which must not be blamed on the flags.
fn missing_file(list: &[SourceKind]) -> Option<Failure> {
    list.iter().find_map(|source| match source {
        SourceKind::Manifests(ashore_manifest::Source::File(path)) if !path.exists() => {
            Some(Failure::bad_input(vec![*ashore_manifest::SourceFile::open(path).err()?]))
        }
        _ => None,
    })
}

pub fn nearest_stack() -> Result<PathBuf, Failure> {
    let here = std::env::current_dir().unwrap_or_default();
    let found = SourceKind::nearest_stack(&here).ok_or_else(|| {
        let cause = "no source is given, and there is no ashore.yaml here or above, up to the repository's root";
        Failure::usage(cause, "name a file or a folder, or - for standard input")
    })?;
    Ok(found.strip_prefix(&here).unwrap_or(&found).into())
}

async fn check_chart_exists(location: &Path) -> Result<(), Failure> {
    let written = location.to_string_lossy();
    if location.exists() || written.contains("://") || Chart::is_in_a_repository(&written).await {
        return Ok(());
    }
    let fix = "check the path, and the folder you are in; for a chart of a repository, first run: helm repo add";
    Err(Failure::new(Code::UnreadableSource, format!("{written} does not exist"), fix))
}
