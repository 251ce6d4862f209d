//! From a release to its next revision.

use std::{collections::HashSet, path::Path, sync::Arc};

use ashore_cluster::{Cluster, Request};
use ashore_manifest::{ChartSources, Manifests, Provenance, SourceFile};
use ashore_report::{Code, Failure, FieldPath, Finding, Reporter, provenance::ChartVersion};
use ashore_syntax::Json;
use ashore_system::{Program, ProgramError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use crate::{
    Recipe, Release, Reuse, Revision, Surroundings,
    api_proxy::ApiProxy,
    entry::HelmfileChart,
    fingerprint::Fingerprint,
    helm_error,
    helmfile_files::HelmfileFiles,
    image,
    loaded::LoadedChart,
    lost_values::{self, GivenValues},
    pins::{self, HelmfilePin},
    scratch,
    template_usage::TemplateUsage,
    unused, values,
    version::Version,
};

/// Each is a Helm process of some 50 MiB, however many releases roll out at once.
static RENDERS: Semaphore = Semaphore::const_new(12);

/// A revision that Helm has rendered, and not stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rendered {
    pub revision: Revision,
    /// What is in `crds/`.
    pub definitions: String,
    pub sources: Arc<ChartSources>,
    /// The command by which Helm would deploy the same.
    pub command: Option<String>,
    /// Those that the user has named.
    #[serde(default)]
    pub values_files: Vec<String>,
    #[serde(default)]
    pub chart: Option<ChartVersion>,
    #[serde(skip)]
    pub warnings: Vec<Finding>,
}

/// Renders one release, perhaps more than once. Its chart is fetched, and its values are read, only the first time.
pub struct Renderer {
    release: Release,
    version: Version,
    loaded: LoadedChart,
    /// The flags that stand in for a cluster.
    offline_flags: Vec<String>,
    helmfile: Option<HelmfileFiles>,
    patch_inputs: Option<Fingerprint>,
}

impl Renderer {
    pub async fn new(release: &Release, reporter: &Reporter) -> Result<Self, Failure> {
        Self::load(release, release.pins.is_some(), reporter).await
    }

    /// With `compares`, its [`Self::fingerprint`] also holds for a chart that helmfile patches.
    pub(crate) async fn load(release: &Release, compares: bool, reporter: &Reporter) -> Result<Self, Failure> {
        let (version, pins) = (Version::ask().await?, release.pins.as_ref());
        let of_chart = async |chart, pins| {
            let loaded = LoadedChart::new(release, chart, pins, version, reporter).await?;
            let (offline_flags, helmfile, patch_inputs) = Default::default();
            Ok::<_, Failure>(Self { release: release.clone(), version, loaded, offline_flags, helmfile, patch_inputs })
        };
        let entry = match &release.recipe {
            Recipe::Chart(chart) => return of_chart((**chart).clone(), pins).await,
            Recipe::Helmfile(entry) => entry,
            Recipe::Stored => {
                return Err(Failure::usage(format!("{release} has no chart"), "give its chart as the source"));
            }
        };
        let key = entry.key(&release.namespace);
        let checked = match pins.and_then(|pins| pins.helmfile_release(&key)) {
            Some(HelmfilePin::Chart(chart, offline_flags)) => {
                return Ok(Self { offline_flags, ..of_chart(*chart, pins).await? });
            }
            Some(HelmfilePin::Patched(inputs)) => Some(inputs),
            None => None,
        };
        let shared = if let Some(run) = &release.shared_run { run.take(entry, reporter).await } else { None };
        let HelmfileChart { chart, offline_flags, files, patch_inputs } = match shared {
            Some(chart) => chart,
            None => entry.chart(&release.name, &release.namespace, compares, reporter).await?,
        };
        if checked.is_some() && checked != patch_inputs {
            // Its cleanup hooks are still due, and the refusal matters more than how they end.
            let _ = files.close().await;
            return Err(pins::changed(pins::SOURCES, &release.name));
        }
        let renderer = of_chart(chart, pins.filter(|_| patch_inputs.is_none())).await?;
        if let Some(pins) = pins {
            let whole = || HelmfilePin::Chart(renderer.loaded.chart.clone().into(), offline_flags.clone());
            pins.add_helmfile_release(key, patch_inputs.clone().map_or_else(whole, HelmfilePin::Patched));
        }
        Ok(Self { offline_flags, helmfile: Some(files), patch_inputs, ..renderer })
    }

    /// Whether a later renderer of the release gets the same chart and values, whatever is on disk by then.
    pub(crate) fn is_pinned(&self) -> bool {
        self.release.pins.is_some() && self.patch_inputs.is_none()
    }

    /// That of its chart and its values.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.patch_inputs.clone().unwrap_or_else(|| {
            let mut fingerprint = Fingerprint::default();
            self.loaded.contents().add_to(&mut fingerprint);
            for layer in &self.loaded.given.layers {
                fingerprint.add(&layer.text);
            }
            fingerprint
        })
    }

    pub(crate) fn post_renderer(&self) -> Option<&Path> {
        self.loaded.chart.post_renderer.as_deref().map(Path::new)
    }

    /// Lets a helmfile clean up.
    pub async fn close(self) -> Result<(), Failure> {
        if let Some(files) = self.helmfile { files.close().await } else { Ok(()) }
    }

    /// What `helm upgrade --install` would store. `values` are those of the revision that it follows.
    pub async fn on(
        &self,
        cluster: &Cluster,
        mut surroundings: Surroundings,
        values: Option<&Map<String, Value>>,
        reporter: &Reporter,
    ) -> Result<Rendered, Failure> {
        let _turn = RENDERS.acquire().await;
        let Self { release, loaded, .. } = self;
        let (sources, mut definitions) = (Arc::new(loaded.sources()), String::new());
        let sets_only_the_image = loaded.chart.sets_only_the_image();
        let mut kept = values.filter(|_| self.reuses_values()).cloned();
        if sets_only_the_image && let Some(kept) = &mut kept {
            image::remove_from(kept);
        }
        let kept = kept.as_ref();
        if let Some(values) = values {
            values::register_stored_values(values, kept.is_some(), reporter);
        }
        if loaded.contents().has_definitions() && !surroundings.skips_definitions {
            let version = cluster.send(&Request::get("/version")).await.and_then(|reply| reply.json::<Value>());
            let version = version.map_err(|error| error.failure("ask the cluster for its version"))?;
            let kept = kept.map(|values| loaded.keep(values)).transpose()?;
            definitions = loaded.definitions(release, version["gitVersion"].text(), kept.as_deref()).await?;
            let (read, _) = release.read(definitions.clone(), &sources, reporter);
            surroundings.definitions.extend(read.objects.into_iter().map(|object| object.body));
        }
        let upgrade = |verb: &[&str]| loaded.command(verb, release).args(loaded.chart.reuse.flag());
        let command = upgrade(&["upgrade", "--install"]).flag_if(surroundings.adopts, "--take-ownership");
        let command =
            Some(command.flag_if(sets_only_the_image && kept.is_some(), "--reset-then-reuse-values").to_string());
        let helm = match kept.filter(|_| sets_only_the_image || surroundings.revisions.is_empty()) {
            // Helm would drop them beside the image's, and for an install that is made again it has no revision to take them from.
            Some(kept) => upgrade(&["upgrade", "--install", "--values", &loaded.keep(kept)?.to_string_lossy()]),
            None => upgrade(&["upgrade", "--install"]),
        };
        let usage = TemplateUsage::of(loaded.contents());
        let inherits = self.reuses_values()
            && values.is_some_and(|values| !values.is_empty() || loaded.chart.reuse == Reuse::Whole);
        // Helm 3 asks the cluster even so.
        let is_as_offline = !usage.needs_cluster && !inherits && self.version >= Version(4, 0);
        let printed = match is_as_offline {
            true => loaded.command(&["install"], release).args(["--dry-run=client", "--output=json"]).output().await,
            false => self.through_api_proxy(helm, cluster, &surroundings, usage, reporter).await?,
        };
        let printed = printed.map_err(|error| loaded.explain(error, release, &sources))?;
        let json = printed.iter().position(|byte| *byte == b'{').and_then(|start| printed.get(start..));
        let mut revision: Revision = json.and_then(|json| serde_json::from_slice(json).ok()).ok_or_else(|| {
            Failure::new(Code::ProgramFailed, "Helm's dry run printed no release", "use Helm 3.13 or later")
        })?;
        revision.manifest = loaded.kustomized(std::mem::take(&mut revision.manifest), reporter).await?;
        if is_as_offline && values.is_some() && !surroundings.is_server_side {
            revision.set_field("apply_method", &"csa");
        }
        let mut warnings = unused::warnings(loaded.contents(), &loaded.given.layers);
        if let Some(ran) = &release.promoted {
            warnings.extend(revision.pin_images(ran));
        }
        let (values_files, chart) = (loaded.chart.values_files(), Some(loaded.chart_version.clone()));
        Ok(Rendered { revision, definitions, sources, command, values_files, chart, warnings })
    }

    /// The inner error is Helm's own.
    async fn through_api_proxy(
        &self,
        helm: Program,
        cluster: &Cluster,
        surroundings: &Surroundings,
        usage: TemplateUsage,
        reporter: &Reporter,
    ) -> Result<Result<Vec<u8>, ProgramError>, Failure> {
        // Ashore checks whose each object is, and the server checks each, which is more than Helm's validation would.
        let helm = helm.flag_if(surroundings.adopts || self.version >= Version(3, 17), "--take-ownership");
        let helm = helm.args(["--dry-run=server", "--output=json", "--disable-openapi-validation"]);
        let mut kinds = (!usage.served_kinds).then_some(usage.kinds);
        loop {
            let was_narrowed = kinds.is_some();
            let folder = scratch::folder()?;
            let proxy = ApiProxy::open(cluster, surroundings, kinds.take(), folder.path()).await?;
            let printed = proxy.point(helm.clone()).output().await;
            proxy.close(reporter)?;
            if !was_narrowed || !printed.as_ref().is_err_and(|error| error.said().contains(helm_error::UNKNOWN_KIND)) {
                return Ok(printed);
            }
        }
    }

    /// Whether an install may differ from an upgrade by more than its revision's number.
    pub fn tells_an_install(&self) -> bool {
        let (contents, given) = (self.loaded.contents(), &self.loaded.given);
        let is_asked = |word| contents.mentions(word) || given.layers.iter().any(|layer| layer.text.contains(word));
        ["IsInstall", "IsUpgrade"].into_iter().any(is_asked)
    }

    fn reuses_values(&self) -> bool {
        match self.loaded.chart.reuse {
            Reuse::IfNoneAreGiven => self.loaded.given.is_empty() || self.loaded.chart.sets_only_the_image(),
            reuse => reuse != Reuse::Never,
        }
    }

    /// A warning if `next` lacks an object of `last` because a template, or every values file, has been emptied.
    pub fn emptied_file(&self, last: &Revision, next: &Rendered, reporter: &Reporter) -> Option<Finding> {
        // One in an archive is no file here, and is as its chart's author meant it.
        let templates = next.sources.templates.iter().filter(|(_, file)| file.is_blank());
        let templates: Vec<_> =
            templates.map(|(_, file)| file).filter(|file| Path::new(&file.name).is_file()).collect();
        let values = self.emptied_values(last, &next.revision);
        if templates.is_empty() && values.is_none() {
            return None;
        }
        let objects =
            |revision: &Revision| self.release.read(revision.manifest.clone(), &next.sources, reporter).0.objects;
        let staying: HashSet<_> = objects(&next.revision).into_iter().map(|object| object.key).collect();
        for lost in objects(last).into_iter().filter(|object| !staying.contains(&object.key)) {
            let source = lost.origin.map(|origin| origin.locate(&FieldPath::default()).file).unwrap_or_default();
            if let Some(file) = templates.iter().copied().find(|file| file.name == source).or(values) {
                let cause = format!("{} is empty, so {} would lose {}", file.name, self.release, lost.key);
                return Some(Finding { cause, ..file.blank_finding() });
            }
        }
        None
    }

    /// A warning if the command line leaves out values that `last` had, some of them from `files`.
    pub fn lost_values(&self, last: &Revision, files: &[String], next: &Rendered) -> Option<Finding> {
        // A stack or a helmfile lists all that a release is to have.
        if self.release.entry().is_some() || self.loaded.chart.reuse != Reuse::IfNoneAreGiven || self.reuses_values() {
            return None;
        }
        let (then, now) = (
            GivenValues { values: &last.config, files },
            GivenValues { values: &next.revision.config, files: &next.values_files },
        );
        lost_values::warning(last.version, &then, &now, &self.loaded.contents().defaults())
    }

    /// A values file, if all of them are blank and `next` lacks a value that `last` had.
    fn emptied_values(&self, last: &Revision, next: &Revision) -> Option<&Arc<SourceFile>> {
        let files: Vec<_> = self.loaded.given.layers.iter().filter(|layer| layer.provenance.is_none()).collect();
        let loses_a_value = last.config.keys().any(|key| !next.config.contains_key(key));
        if loses_a_value && files.iter().all(|file| file.is_blank()) { files.first().copied() } else { None }
    }

    /// Fails if `--image` has gone nowhere.
    pub fn check_image<'a>(&self, objects: impl Iterator<Item = &'a ashore_manifest::Manifest>) -> Result<(), Failure> {
        // A promotion has added a digest to it, and the first environment has passed this check.
        if self.release.promoted.is_some() { Ok(()) } else { self.loaded.chart.check_image_is_used(objects) }
    }
}

impl Release {
    /// Its objects as `helm template` gives them. It needs no cluster, so `lookup` finds nothing.
    pub async fn render(&self, skips_definitions: bool, reporter: &Reporter) -> Result<Manifests, Failure> {
        let surroundings = Surroundings { skips_definitions, ..Default::default() };
        let mut manifests = self.render_for(None, surroundings, &[], reporter).await?;
        reporter.found(manifests.warnings.extract_if(.., |warning| warning.code == Code::UnusedValue));
        Ok(manifests)
    }

    /// Whether the two have the same chart and the same values, wherever those lie.
    pub async fn has_the_inputs_of(&self, other: &Self, reporter: &Reporter) -> bool {
        let both = tokio::try_join!(Renderer::new(self, reporter), Renderer::new(other, reporter));
        both.is_ok_and(|(own, theirs)| own.fingerprint() == theirs.fingerprint())
    }

    /// The same, but a chart that looks objects up, or asks whether it is being installed, does so on `cluster`.
    /// `capabilities` are the flags that tell any other chart of that cluster.
    pub async fn render_for(
        &self,
        cluster: Option<&Cluster>,
        surroundings: Surroundings,
        capabilities: &[String],
        reporter: &Reporter,
    ) -> Result<Manifests, Failure> {
        if self.is_unwanted() {
            return Ok(Manifests::default());
        }
        let renderer = Renderer::new(self, reporter).await?;
        let (loaded, sources) = (&renderer.loaded, Arc::new(renderer.loaded.sources()));
        let text = match cluster.filter(|_| loaded.contents().mentions("lookup") || renderer.tells_an_install()) {
            Some(cluster) => {
                let rendered = renderer.on(cluster, surroundings, Some(&Map::new()), reporter).await?;
                format!("{}\n---\n{}", rendered.definitions, rendered.revision.documents())
            }
            None => {
                // They come first, so that a flag of the chart's own overrides them.
                let verb: Vec<_> = ["template"].into_iter().chain(capabilities.iter().map(String::as_str)).collect();
                let helm = loaded.command(&verb, self).args(&renderer.offline_flags).args(["--skip-tests"]);
                let text = helm.flag_if(!surroundings.skips_definitions, "--include-crds").text().await;
                let text = text.map_err(|error| loaded.explain(error, self, &sources).into_bad_input())?;
                loaded.kustomized(text, reporter).await?
            }
        };
        let (mut manifests, faults) = self.read(text, &sources, reporter);
        Failure::unless_empty(faults).map_err(Failure::into_bad_input)?;
        renderer.check_image(manifests.objects.iter())?;
        manifests.warnings.extend(unused::warnings(loaded.contents(), &loaded.given.layers));
        renderer.close().await.map(|()| manifests)
    }

    /// Reads what Helm has rendered, and returns the faults of what it cannot. Its Secrets are masked from now on.
    pub fn read(&self, text: String, sources: &Arc<ChartSources>, reporter: &Reporter) -> (Manifests, Vec<Finding>) {
        let mut manifests = Manifests::default();
        let faults = manifests.read(&SourceFile::generated(self.to_string(), text, Provenance::Chart(sources.clone())));
        manifests.objects.iter().for_each(|object| reporter.register_secrets_of(&object.body));
        (manifests, faults)
    }
}
