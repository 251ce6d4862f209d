//! Helm's flags, as a helmfile lists them in `args` and as helmfile passes them on.

use serde::{Deserialize, Serialize};

use crate::SetFlag;

/// What a flag is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It says the same as this key of a release.
    Setting(&'static str),
    /// It picks a cluster or a login by other means than a context.
    Connection,
    DryRun,
    Values,
    Set(SetFlag),
    Version,
    Repository,
    PlainHttp,
    PostRenderer,
    Fetch,
    /// For the fetch too, and its value is a path.
    FetchPath,
    Render,
    /// It stands in for a cluster.
    Offline,
    /// Ashore does what it asks anyway, or it is about Helm's own output.
    Needless,
    Unknown,
}

const WITH_A_VALUE: &[(&str, Purpose)] = &[
    ("--adopt", Purpose::Setting("adopt")),
    ("--cascade", Purpose::Setting("cascade")),
    ("--description", Purpose::Setting("description")),
    ("--history-max", Purpose::Setting("historyMax")),
    ("--keyring", Purpose::Setting("keyring")),
    ("--kube-context", Purpose::Setting("kubeContext")),
    ("--labels", Purpose::Setting("syncReleaseLabels")),
    ("--namespace", Purpose::Setting("namespace")),
    ("--server-side", Purpose::Setting("serverSide")),
    ("--timeout", Purpose::Setting("timeout")),
    ("--kubeconfig", Purpose::Connection),
    ("--values", Purpose::Values),
    ("--version", Purpose::Version),
    ("--repo", Purpose::Repository),
    ("--post-renderer", Purpose::PostRenderer),
    ("--post-renderer-args", Purpose::Render),
    ("--username", Purpose::Fetch),
    ("--password", Purpose::Fetch),
    ("--ca-file", Purpose::FetchPath),
    ("--cert-file", Purpose::FetchPath),
    ("--key-file", Purpose::FetchPath),
    ("--registry-config", Purpose::FetchPath),
    ("--repository-cache", Purpose::FetchPath),
    ("--repository-config", Purpose::FetchPath),
    ("--api-versions", Purpose::Offline),
    ("--kube-version", Purpose::Offline),
    ("--burst-limit", Purpose::Needless),
    ("--color", Purpose::Needless),
    ("--output", Purpose::Needless),
    ("--qps", Purpose::Needless),
];

const SWITCHES: &[(&str, Purpose)] = &[
    ("--atomic", Purpose::Setting("atomic")),
    ("--cleanup-on-fail", Purpose::Setting("cleanupOnFail")),
    ("--create-namespace", Purpose::Setting("createNamespace")),
    ("--force", Purpose::Setting("force")),
    ("--force-conflicts", Purpose::Setting("forceConflicts")),
    ("--force-replace", Purpose::Setting("force")),
    ("--no-hooks", Purpose::Setting("noHooks")),
    ("--recreate-pods", Purpose::Setting("recreatePods")),
    ("--reset-then-reuse-values", Purpose::Setting("resetThenReuseValues")),
    ("--reset-values", Purpose::Setting("resetValues")),
    ("--reuse-values", Purpose::Setting("reuseValues")),
    ("--rollback-on-failure", Purpose::Setting("rollbackOnFailure")),
    ("--skip-crds", Purpose::Setting("skipCRDs")),
    ("--take-ownership", Purpose::Setting("takeOwnership")),
    ("--verify", Purpose::Setting("verify")),
    ("--dry-run", Purpose::DryRun),
    ("--plain-http", Purpose::PlainHttp),
    ("--devel", Purpose::Fetch),
    ("--insecure-skip-tls-verify", Purpose::Fetch),
    ("--pass-credentials", Purpose::Fetch),
    ("--enable-dns", Purpose::Render),
    ("--render-subchart-notes", Purpose::Render),
    ("--skip-schema-validation", Purpose::Render),
    ("--debug", Purpose::Needless),
    ("--dependency-update", Purpose::Needless),
    ("--disable-openapi-validation", Purpose::Needless),
    ("--hide-secret", Purpose::Needless),
    ("--include-crds", Purpose::Needless),
    ("--install", Purpose::Needless),
    ("--skip-tests", Purpose::Needless),
    ("--validate", Purpose::Needless),
    ("--wait", Purpose::Needless),
    ("--wait-for-jobs", Purpose::Needless),
];

const SHORT_NAMES: [(&str, &str); 5] =
    [("-f", "--values"), ("-i", "--install"), ("-l", "--labels"), ("-n", "--namespace"), ("-o", "--output")];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Flag {
    /// The long one, with its dashes.
    pub name: String,
    pub value: Option<String>,
}

impl Flag {
    /// A word that belongs to no flag is passed over, as helmfile does.
    pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let (mut words, mut flags) = (words.into_iter().peekable(), Vec::new());
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                continue;
            }
            let mut flag = Self::of_one_word(word);
            if flag.value.is_none() && find(SWITCHES, &flag.name).is_none() {
                let takes_a_value = find(WITH_A_VALUE, &flag.name).is_some();
                flag.value = words.next_if(|next| takes_a_value || !next.starts_with('-')).map(str::to_owned);
            }
            flags.push(flag);
        }
        flags
    }

    fn of_one_word(word: &str) -> Self {
        for (short, long) in SHORT_NAMES {
            if let Some(rest) = word.strip_prefix(short) {
                let value = Some(rest.strip_prefix('=').unwrap_or(rest)).filter(|value| !value.is_empty());
                return Self { name: long.into(), value: value.map(str::to_owned) };
            }
        }
        match word.split_once('=') {
            Some((name, value)) => Self { name: name.into(), value: Some(value.into()) },
            None => Self { name: word.into(), value: None },
        }
    }

    pub fn purpose(&self) -> Purpose {
        if let Some(set) = SetFlag::ALL.into_iter().find(|set| set.name() == self.name) {
            return Purpose::Set(set);
        }
        // Helm names all of its other flags for the connection this way.
        let other = if self.name.starts_with("--kube-") { Purpose::Connection } else { Purpose::Unknown };
        find(WITH_A_VALUE, &self.name).or(find(SWITCHES, &self.name)).unwrap_or(other)
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    /// As the key of a release would have it.
    pub fn setting_value(&self) -> serde_json::Value {
        if find(SWITCHES, &self.name).is_some() { self.is_on().into() } else { self.text().into() }
    }

    pub fn is_on(&self) -> bool {
        !matches!(self.text().to_lowercase().as_str(), "false" | "f" | "0" | "none")
    }

    /// As one argument.
    pub fn word(&self) -> String {
        match &self.value {
            Some(value) => format!("{}={value}", self.name),
            None => self.name.clone(),
        }
    }
}

fn find(table: &[(&str, Purpose)], name: &str) -> Option<Purpose> {
    table.iter().find(|(known, _)| *known == name).map(|(_, purpose)| *purpose)
}
