//! What becomes of each key of a helmfile. One that is in no list draws a warning, so a new one is never dropped unsaid.

use serde_json::Value;

/// Those of the file itself. helmfile applies them, or they are read with each release.
const OF_THE_FILE: &[&str] = &[
    "apiVersions",
    "bases",
    "chart",
    "commonLabels",
    "defaultInherit",
    "environments",
    "filepath",
    "helmDefaults",
    "helmfiles",
    "hooks",
    "kubeContext",
    "kubeVersion",
    "kustomizeBinary",
    "llm",
    "lockFilePath",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "namespace",
    "releases",
    "renderedvalues",
    "repositories",
    "templates",
    "values",
];

/// helmfile has applied them by the time that it hands over the chart and its values.
const BY_HELMFILE: &[&str] = &[
    "apiVersions",
    "chart",
    "chartPath",
    "condition",
    "conditionTemplate",
    "dependencies",
    "devel",
    "directory",
    "enableDNS",
    "env",
    "forceGoGetter",
    "forceNamespace",
    "inherit",
    "insecureSkipTLSVerify",
    "installedTemplate",
    "jsonPatches",
    "kubeVersion",
    "labels",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "plainHttp",
    "postRenderer",
    "postRendererArgs",
    "secrets",
    "set",
    "setString",
    "setTemplate",
    "skipDeps",
    "skipRefresh",
    "skipSchemaValidation",
    "strategicMergePatches",
    "transformers",
    "values",
    "valuesPathPrefix",
    "valuesTemplate",
    "verifyTemplate",
    "version",
    "waitTemplate",
];

const BY_ASHORE: &[&str] = &[
    "args",
    "createNamespace",
    "description",
    "diffArgs",
    "forceConflicts",
    "historyMax",
    "hooks",
    "installed",
    "keyring",
    "kubeContext",
    "name",
    "namespace",
    "needs",
    "noHooks",
    "resetThenReuseValues",
    "resetValues",
    "reuseValues",
    "skipCRDs",
    "syncArgs",
    "takeOwnership",
    "timeout",
    "verify",
];

/// Ashore waits for what it writes and deletes, and has the server check it. The rest tunes tools that it does not run.
const MET_ANYWAY: &[&str] = &[
    "deleteWait",
    "disableAutoDetectedKubeVersionForDiff",
    "disableOpenAPIValidation",
    "disableValidation",
    "disableValidationOnInstall",
    "helmStuckGrace",
    "kubedogBurst",
    "kubedogQPS",
    "trackFailOnError",
    "trackFailedLogs",
    "trackMode",
    "unitTests",
    "wait",
    "waitForJobs",
    "waitRetries",
];

/// The flags of helm-diff that ask for what a plan does anyway.
pub(super) const MET_BY_A_PLAN: &[&str] = &[
    "--color",
    "--context",
    "--detailed-exitcode",
    "--disable-openapi-validation",
    "--disable-validation",
    "--dry-run",
    "--no-color",
    "--normalize-manifests",
    "--strip-trailing-cr",
    "--suppress-secrets",
    "--three-way-merge",
];

/// What happens instead of a setting, and the fix.
pub(super) type Instead = (&'static str, &'static str);

pub(super) const UNKNOWN: Instead =
    ("Ashore does not know it", "check that the deploy is right without it, or remove it");
pub(super) const WHOLE_DIFF: Instead = (
    "a plan shows every change, with secrets masked",
    "keep secret values in Secrets or in encrypted files, and remove it",
);

/// `None` where the key of a release, or of `helmDefaults`, has its effect.
pub(super) fn instead_of(key: &str, value: &Value) -> Option<Instead> {
    if [BY_HELMFILE, BY_ASHORE, MET_ANYWAY].iter().any(|keys| keys.contains(&key)) {
        return None;
    }
    Some(match key {
        "cascade" if value != "orphan" => return None,
        "serverSide" if value != "false" => return None,
        "cascade" => {
            ("Ashore would delete what the objects own, so it refuses to remove the release", "remove it with helmfile")
        }
        "serverSide" => ("Ashore always applies server-side", "remove it"),
        "atomic" | "rollbackOnFailure" | "cleanupOnFail" => {
            ("only --rollback-on-failure undoes a failed deploy", "pass --rollback-on-failure in its place")
        }
        "force" | "updateStrategy" => (
            "a change that the server refuses fails the deploy",
            "pass --replace KIND/NAME when an object must be made again",
        ),
        "recreatePods" => ("pods restart only when their template changes", "pass --restart in its place"),
        "deleteTimeout" | "trackTimeout" => ("Ashore waits as long as --timeout says", "pass --timeout in its place"),
        "trackKinds" | "skipKinds" | "trackResources" => ("Ashore waits for every object", "remove it"),
        "trackLogs" => ("logs are shown only with --logs", "pass --logs in its place"),
        "suppressDiff" | "suppressOutputLineRegex" => WHOLE_DIFF,
        "syncReleaseLabels" => {
            ("the release keeps the labels that it has", "remove it, or deploy the release with helmfile")
        }
        "adopt" => ("no object is taken over", "set takeOwnership: true in its place"),
        _ => UNKNOWN,
    })
}

/// The same for a key at the top of the file.
pub(super) fn instead_of_file_key(key: &str, value: &Value) -> Option<Instead> {
    match key {
        "helmBinary" if value == "helm" => None,
        "helmBinary" => {
            Some(("Ashore runs the helm that is on the PATH", "put that program first on the PATH, as helm"))
        }
        _ if OF_THE_FILE.contains(&key) => None,
        _ => Some(UNKNOWN),
    }
}
