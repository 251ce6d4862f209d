use std::time::Duration;

use ashore_health::{HealthRules, READY_ANNOTATION, WAIT_ANNOTATION, template_path};
use ashore_manifest::Manifest;
use ashore_report::{Code, FieldPath, Finding, text};
use ashore_serving::{CHECK_ANNOTATION, Checks};
use serde_json::Value;

use crate::{
    ObjectName,
    gitops::{
        marks,
        sync::{Hook, Rank},
        write_policy::WritePolicy,
    },
    ignored_fields::Pattern,
};

pub(crate) const AFTER: &str = "ashore.dev/after";
const TIMEOUT: &str = "ashore.dev/timeout";
const REPLACE: &str = "ashore.dev/replace";
const IGNORE: &str = "ashore.dev/ignore";
const RESTART: &str = "ashore.dev/restart";
const KEEP: &str = "ashore.dev/keep";
const HELM_POLICY: &str = "helm.sh/resource-policy";

/// What an object's annotations ask of Ashore.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub after: Vec<ObjectName>,
    pub exempt_from_waiting: bool,
    pub timeout: Option<Duration>,
    pub replace: bool,
    pub ignored: Vec<Pattern>,
    /// It is a pod that has passed only once it has ended, as a hook has.
    pub must_end: bool,
    /// Its place in Argo CD's order, and whether it is a hook of that, where those are heeded.
    pub rank: Rank,
    pub hook: Option<Hook>,
    /// It is a hook that is made anew for each change of the deploy.
    pub is_stamped: bool,
    pub write: WritePolicy,
    pub checks: Checks,
}

impl Directives {
    pub fn of(manifest: &Manifest) -> Result<Self, Box<Finding>> {
        let flag = |text: &str| text.parse::<bool>().or(Err("write \"true\" or \"false\"".to_owned()));
        let names = |text: &str| text.split(',').map(|name| name.parse().map_err(str::to_owned)).collect();
        HealthRules::check_annotations(&manifest.body)
            .map_err(|problem| invalid(manifest, READY_ANNOTATION, problem))?;
        read(manifest, RESTART, flag)?;
        let is_on_its_pods = template_path(&manifest.key.kind).filter(|path| !path.0.is_empty()).is_some_and(|path| {
            path.keys(&["metadata", "annotations", CHECK_ANNOTATION]).get(&manifest.body).is_some()
        });
        let is_misplaced = match manifest.annotation(CHECK_ANNOTATION) {
            Some(_) => !ashore_observe::serves(&manifest.key),
            None => is_on_its_pods,
        };
        if is_misplaced {
            let fix = "put it in the metadata of the Deployment, StatefulSet, DaemonSet or Pod itself";
            return Err(invalid(manifest, CHECK_ANNOTATION, fix.into()));
        }
        Ok(Self {
            after: read(manifest, AFTER, names)?.unwrap_or_default(),
            exempt_from_waiting: read(manifest, WAIT_ANNOTATION, flag)? == Some(false),
            timeout: read(manifest, TIMEOUT, text::parse_duration)?,
            replace: read(manifest, REPLACE, flag)? == Some(true) || marks::allows_replacing(&manifest.body),
            ignored: read(manifest, IGNORE, Pattern::list)?.unwrap_or_default(),
            write: WritePolicy::of_manifest(&manifest.body, false),
            checks: read(manifest, CHECK_ANNOTATION, Checks::parse)?.unwrap_or_default(),
            ..Self::default()
        })
    }
}

pub(crate) fn read<T>(
    manifest: &Manifest,
    name: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, Box<Finding>> {
    manifest.annotation(name).map(parse).transpose().map_err(|fix| invalid(manifest, name, fix))
}

pub(crate) fn invalid(manifest: &Manifest, annotation: &str, fix: String) -> Box<Finding> {
    let finding = Finding::new(
        Code::InvalidManifest,
        format!("the annotation {annotation} of {} cannot be used", manifest.key),
        fix,
    );
    Box::new(manifest.locate(finding.at(FieldPath::default().keys(&["metadata", "annotations", annotation]))))
}

/// The annotation that protects `object` from deletion. Any value but "false" does, since a slip must not lose data.
pub fn keep_annotation(object: &Value) -> Option<&'static str> {
    if object["metadata"]["annotations"][KEEP].as_str().is_some_and(|value| value != "false") {
        return Some(KEEP);
    }
    has_helm_keep(object).then_some(HELM_POLICY)
}

/// Whether `--restart` is to pass over this workload.
pub(crate) fn is_exempt_from_restarts(workload: &Value) -> bool {
    workload["metadata"]["annotations"][RESTART] == "false"
}

fn has_helm_keep(object: &Value) -> bool {
    object["metadata"]["annotations"][HELM_POLICY]
        .as_str()
        .is_some_and(|value| value.trim().eq_ignore_ascii_case("keep"))
}
