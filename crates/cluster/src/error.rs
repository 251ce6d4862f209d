use ashore_report::{Code, Failure, Finding};
use serde::Deserialize;

/// The API server's own account of a refusal.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub kind: String,
    pub name: String,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub field: String,
}

impl Status {
    /// A proxy or load balancer may answer in its own words, so the body need not be a Status.
    pub(crate) fn from_reply(code: http::StatusCode, body: &[u8]) -> Self {
        let parsed = serde_json::from_slice::<Self>(body).ok().filter(|status| !status.message.is_empty());
        let in_own_words = || {
            let text = ashore_report::text::shorten(String::from_utf8_lossy(body).trim(), 300);
            Self { message: format!("{code} {text}").trim().into(), ..Self::default() }
        };
        Self { code: code.as_u16(), ..parsed.unwrap_or_else(in_own_words) }
    }

    /// Whether RBAC refused the caller. Quota, Pod Security and webhooks answer 403 too.
    pub fn is_permission(&self) -> bool {
        let wordings = [" cannot ", "attempting to grant RBAC permissions"];
        self.code == 403 && self.message.contains("ser \"") && wordings.iter().any(|words| self.message.contains(words))
    }

    pub fn is_webhook_failure(&self) -> bool {
        self.message.contains("failed calling webhook") || self.message.contains("conversion webhook for")
    }

    /// Whether the namespace is being deleted, and so takes nothing new from anyone.
    pub fn is_namespace_terminating(&self) -> bool {
        self.code == 403 && self.message.contains("because it is being terminated")
    }

    pub fn is_over_quota(&self) -> bool {
        self.code == 403 && ["exceeded quota", "failed quota"].iter().any(|words| self.message.contains(words))
    }

    /// Whether a value fits the schema and not the server's own type, as `64MB` does not fit a quantity.
    pub fn is_unconvertible(&self) -> bool {
        self.message.contains("failed to convert new object") && !self.is_webhook_failure()
    }

    /// etcd has a lower limit than the API server, whose error for that is a 500.
    pub fn is_too_large(&self) -> bool {
        self.code == 413 || ["request is too large", "larger than max"].iter().any(|words| self.message.contains(words))
    }

    /// Whether the same request may succeed in a moment. A manifest that does not fit its schema is a 500 too.
    pub(crate) fn is_transient(&self) -> bool {
        let about_the_object = [
            "failed to create typed",
            "failed to create manager",
            "denied the request",
            "field not declared in schema",
            "request to convert CR to an invalid group/version",
        ];
        match self.code {
            429 | 502..=504 => true,
            // Writes that count against one quota race to update its status.
            409 => {
                self.reason == "Conflict"
                    && self.details.kind.ends_with("resourcequotas")
                    && self.details.causes.is_empty()
                    && self.message.contains("has been modified")
            }
            500 if self.is_webhook_failure() || self.is_unconvertible() || self.is_too_large() => false,
            500 => !about_the_object.iter().any(|words| self.message.contains(words)),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No answer came.
    #[error("cannot reach {place}: {cause}")]
    Unreachable { place: String, cause: String },
    /// There are no credentials to be had, or the server does not accept them.
    #[error("cannot log in to {place}: {cause}")]
    Login { place: String, cause: String },
    /// The server answered, and said no.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// The answer is not what an API server sends.
    #[error("the server's answer cannot be read: {0}")]
    Garbled(String),
}

impl Error {
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            _ => None,
        }
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    /// Only an API server's own 404 means absence: a proxy's does not.
    pub fn is_not_found(&self) -> bool {
        self.status().is_some_and(|status| status.reason == "NotFound")
    }

    /// Whether the connection is at fault, and not this one request.
    pub fn is_connection(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Login { .. })
    }

    /// The finding for a request that was meant to do `what`, such as "read Secret/db".
    pub fn finding(&self, what: &str) -> Finding {
        let (code, fix) = match self {
            Self::Unreachable { .. } => {
                (Code::Unreachable, "check the context, the network or VPN, and that the cluster is running")
            }
            Self::Login { .. } => (Code::Unauthorized, "log in again, or check this context's user in the kubeconfig"),
            Self::Refused(status) if status.is_namespace_terminating() => {
                (Code::StuckTerminating, "wait until the namespace is gone, and create it again")
            }
            Self::Refused(status) if status.is_over_quota() => (Code::QuotaExceeded, "raise the quota named above"),
            Self::Refused(status) if status.code == 403 => {
                (Code::Forbidden, "ask for the permission named above; docs/permissions.md lists what Ashore needs")
            }
            Self::Refused(status) if status.code == 400 => (Code::Usage, "correct what the server objects to"),
            _ => (Code::ServerError, "try again; if it lasts, look at the API server's health and logs"),
        };
        if self.is_connection() {
            Finding::new(code, self.to_string(), fix)
        } else {
            Finding::new(code, format!("could not {what}"), fix).quoting([self.to_string()])
        }
    }

    pub fn failure(&self, what: &str) -> Failure {
        self.finding(what).into()
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
