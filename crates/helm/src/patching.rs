//! helmfile patches a release by rendering its chart into a folder first. That render must see the cluster, or a
//! password that the chart keeps by `lookup` would be made anew on every deploy.

use ashore_cluster::Cluster;
use ashore_manifest::read_documents;
use ashore_report::{Failure, Reporter};
use ashore_system::Program;
use serde_json::Value;

use crate::{
    SetFlag, Surroundings,
    api_proxy::ApiProxy,
    contents::Contents,
    fingerprint::Fingerprint,
    flags::Purpose,
    helm_error, scratch,
    shim::{Call, HelmfileProcess},
    template_usage::TemplateUsage,
    version::Version,
};

/// Carries out `call`, and returns what Helm printed. `None` if the chart renders the same with no cluster.
pub(crate) async fn render(
    call: &Call,
    namespace: &str,
    cluster: &Cluster,
    reporter: &Reporter,
) -> Result<Option<String>, Failure> {
    let contents = Contents::read(&call.chart()).ok();
    let Some(contents) = contents.filter(|contents| TemplateUsage::of(contents).needs_cluster) else { return Ok(None) };
    let mut surroundings = Surroundings::default();
    add_definitions(&contents, &mut surroundings.definitions);
    // helmfile puts the values of `set` among these.
    let mut helm = Program::new("helm").args(["template"]).private_args(call.arguments()).in_folder(call.folder());
    helm = helm.env("HELM_NAMESPACE", namespace).args(["--dry-run=server"]);
    if Version::ask().await? >= Version(4, 0) {
        helm = helm.args(["--take-ownership", "--disable-openapi-validation"]);
    }
    let folder = scratch::folder()?;
    let proxy = ApiProxy::open(cluster, &surroundings, None, folder.path()).await?;
    let printed = proxy.point(helm).text().await;
    proxy.close(reporter)?;
    let release = format!("release {}", call.name());
    printed.map(Some).map_err(|error| helm_error::explain(&error, &release, &Default::default()))
}

/// That of the chart, the values and the patches of `call`.
pub(crate) fn fingerprint(call: &Call, helmfile: &HelmfileProcess) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    Contents::read(&call.chart()).unwrap_or_default().add_to(&mut fingerprint);
    for file in helmfile.generated_files() {
        fingerprint.add(file);
    }
    for flag in call.flags() {
        let Purpose::Set(kind) = flag.purpose() else { continue };
        fingerprint.add(flag.word());
        if let (SetFlag::File, Some((_, file))) = (kind, flag.text().split_once('=')) {
            fingerprint.add(std::fs::read(call.path(file)).unwrap_or_default());
        }
    }
    fingerprint
}

fn add_definitions(chart: &Contents, definitions: &mut Vec<Value>) {
    for (_, file) in chart.files.iter().filter(|(path, _)| path.starts_with("crds/")) {
        definitions.extend(read_documents(file, &mut Vec::new()).into_iter().flatten().map(|document| document.value));
    }
    for subchart in &chart.subcharts {
        add_definitions(subchart, definitions);
    }
}
