use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::text;

/// When a finding ends a deploy, soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ends {
    /// Waiting cannot help.
    AtOnce,
    /// Someone may be about to cure it.
    AfterGrace,
    /// It often clears by itself.
    AtTimeout,
    /// It is advice.
    Never,
}

macro_rules! codes {
    ($($ends:ident { $($variant:ident = $name:literal,)* })*) => {
        /// The stable name of a cause. `docs/findings.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Code {
            $($(#[serde(rename = $name)] $variant,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)*)*
                }
            }

            /// The usual timing. A rule that knows more may choose another.
            pub fn ends(self) -> Ends {
                match self {
                    $($(Self::$variant => Ends::$ends,)*)*
                }
            }
        }
    };
}

codes! {
    AtOnce {
        Usage = "usage",
        UnreadableSource = "unreadable-source",
        MissingProgram = "missing-program",
        ProgramFailed = "program-failed",
        Unreachable = "unreachable",
        Unauthorized = "unauthorized",
        Interrupted = "interrupted",
        ServerError = "server-error",
        NotFound = "not-found",
        InvalidManifest = "invalid-manifest",
        UnknownKind = "unknown-kind",
        MissingNamespace = "missing-namespace",
        ImmutableField = "immutable-field",
        FieldConflict = "field-conflict",
        Forbidden = "forbidden",
        AdmissionDenied = "admission-denied",
        OwnedElsewhere = "owned-elsewhere",
        NotConfirmed = "not-confirmed",
        PlanStale = "plan-stale",
        LockLost = "lock-lost",
        RecordUnreadable = "record-unreadable",
        ReleasePending = "release-pending",
        ReleaseFailed = "release-failed",
        WouldStrand = "would-strand",
        StepFailed = "step-failed",
        ProbeFailed = "probe-failed",
        MetricFailed = "metric-failed",
        NoMetricData = "no-metric-data",
        DownloadFailed = "download-failed",
        CleanUpFailed = "clean-up-failed",
        ImageNameInvalid = "image-name-invalid",
        ImageNeverPull = "image-never-pull",
        WrongPlatform = "wrong-platform",
        RunsAsRoot = "runs-as-root",
        CommandNotFound = "command-not-found",
        CommandNotExecutable = "command-not-executable",
        JobFailed = "job-failed",
        PodFailed = "pod-failed",
        ProgressDeadline = "progress-deadline",
        Superseded = "superseded",
        WrongEnvironment = "wrong-environment",
        NotPromotable = "not-promotable",
        DeployIncomplete = "deploy-incomplete",
        RequestsFail = "requests-fail",
        CheckFailed = "check-failed",
        InvalidConfiguration = "invalid-configuration",
        NotProven = "not-proven",
        SyncStopped = "sync-stopped",
    }
    AfterGrace {
        ImageNotFound = "image-not-found",
        ImageAuth = "image-auth",
        MissingSecret = "missing-secret",
        MissingConfigMap = "missing-configmap",
        MissingKey = "missing-key",
        MissingServiceAccount = "missing-service-account",
        CrashLoop = "crash-loop",
        ExitsImmediately = "exits-immediately",
        OutOfMemory = "out-of-memory",
        LivenessProbe = "liveness-probe",
        StartupProbe = "startup-probe",
        LifecycleHook = "lifecycle-hook",
        ContainerConfig = "container-config",
        QuotaExceeded = "quota-exceeded",
        Evicted = "evicted",
        PodRejected = "pod-rejected",
        StatefulSetStuck = "statefulset-stuck",
        WebhookUnavailable = "webhook-unavailable",
        ResourceStalled = "resource-stalled",
        PortConflict = "port-conflict",
    }
    AtTimeout {
        ReadinessProbe = "readiness-probe",
        ReadinessGate = "readiness-gate",
        RegistryUnreachable = "registry-unreachable",
        ImagePull = "image-pull",
        InsufficientResources = "insufficient-resources",
        NoMatchingNode = "no-matching-node",
        HostPortConflict = "host-port-conflict",
        SchedulingGated = "scheduling-gated",
        NodeLost = "node-lost",
        SandboxFailed = "sandbox-failed",
        RuntimeSlow = "runtime-slow",
        VolumeUnbound = "volume-unbound",
        VolumeMount = "volume-mount",
        PodNotCreated = "pod-not-created",
        StuckTerminating = "stuck-terminating",
        LoadBalancerPending = "load-balancer-pending",
        ResourceNotReady = "resource-not-ready",
        Locked = "locked",
        Timeout = "timeout",
    }
    Never {
        StaleConfig = "stale-config",
        StartsEmpty = "starts-empty",
        HealthUnknown = "health-unknown",
        DuplicateKey = "duplicate-key",
        EmptyFile = "empty-file",
        IgnoredSetting = "ignored-setting",
        KeptResource = "kept-resource",
        AddressLost = "address-lost",
        ServerWarning = "server-warning",
        Drift = "drift",
        GitOpsConflict = "gitops-conflict",
        SyncIgnored = "sync-ignored",
        NotExpanded = "not-expanded",
        ControllerPrunes = "controller-prunes",
        Orphaned = "orphaned",
        StillInUse = "still-in-use",
        Downtime = "downtime",
        DroppedRequests = "dropped-requests",
        NewErrors = "new-errors",
        RotatedSecret = "rotated-secret",
        UnusedValue = "unused-value",
        UnsetVariable = "unset-variable",
        ValuesLost = "values-lost",
        NotPinned = "not-pinned",
        SelectorMatchesNothing = "selector-matches-nothing",
        WrongPort = "wrong-port",
        MissingService = "missing-service",
        PreStopTooLong = "prestop-too-long",
        UnknownHost = "unknown-host",
        NameResolution = "name-resolution",
        NetworkPolicy = "network-policy",
        NetworkDetached = "network-detached",
        NoEndpoints = "no-endpoints",
        ScaledToZero = "scaled-to-zero",
        WrongPods = "wrong-pods",
        NotListening = "not-listening",
        MissingPermission = "missing-permission",
        LoginRefused = "login-refused",
        IngressClass = "ingress-class",
        BadCertificate = "bad-certificate",
        RouteNotAccepted = "route-not-accepted",
        AutoscalerStuck = "autoscaler-stuck",
        EvictionBlocked = "eviction-blocked",
        JobHeldOpen = "job-held-open",
        ScheduleBlocked = "schedule-blocked",
        ApiUnavailable = "api-unavailable",
        NodeTrouble = "node-trouble",
        Exhausted = "exhausted",
        ErrorsSinceChange = "errors-since-change",
        AnswersWithErrors = "answers-with-errors",
        BlockedBySetting = "blocked-by-setting",
        ThroughProxy = "through-proxy",
        StrayWhitespace = "stray-whitespace",
        VolumeShared = "volume-shared",
        ResizeStuck = "resize-stuck",
        RouteConflict = "route-conflict",
        Preempted = "preempted",
    }
}

impl Code {
    /// Whether its cause names the one thing that is wrong, so that the same words on two objects are one trouble.
    /// Two containers that both "exited with code 1" may have nothing in common.
    pub fn names_its_culprit(self) -> bool {
        use Code::*;
        matches!(
            self,
            ImageNameInvalid
                | ImageNeverPull
                | ImageNotFound
                | ImageAuth
                | ImagePull
                | RegistryUnreachable
                | WrongPlatform
                | MissingSecret
                | MissingConfigMap
                | MissingKey
                | MissingServiceAccount
                | InsufficientResources
                | NoMatchingNode
                | NodeLost
                | VolumeUnbound
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|code| code.name() == name).ok_or_else(|| {
            let guess = text::did_you_mean(name, Self::ALL.iter().map(|code| code.name()));
            format!("no finding has this code (`ashore explain` lists them){guess}")
        })
    }
}
