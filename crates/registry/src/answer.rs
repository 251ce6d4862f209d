use oci_client::errors::{OciDistributionError as Error, OciErrorCode};

use crate::Platform;

/// What a registry says of an image.
#[derive(Clone, Debug)]
pub enum Answer {
    /// With no platforms where it does not tell them all.
    Has(Vec<Platform>),
    Lacks(Lack),
}

#[derive(Clone, Debug)]
pub enum Lack {
    /// The repository is there, with these tags.
    Version(Vec<String>),
    Repository,
    /// The tags could not be listed, so it may be either.
    Unclear,
}

/// Why a registry has proved nothing. None quotes it, since it could echo a login.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("cannot be reached from here ({0})")]
    Unreachable(String),
    #[error("did not answer in time")]
    Silent,
    #[error("wants a login")]
    WantsLogin,
    #[error("wants a login, and the cluster has not sent the pod's pull secrets in time")]
    LoginUnread,
    #[error("refused the login")]
    RefusedLogin,
    #[error("wants a login, and Docker's credential helper {0}")]
    Helper(&'static str),
    #[error("wants a login over plain HTTP, which --plain-http-registry allows")]
    LoginInTheClear,
    #[error("wants the login sent to another host, or over plain HTTP")]
    LoginElsewhere,
    #[error("is limiting requests")]
    Busy,
    #[error("answered with status {0}")]
    Status(u16),
    #[error("gave an answer that cannot be read")]
    Garbled,
}

impl Doubt {
    /// Whether another login may get further.
    pub fn is_about_the_login(&self) -> bool {
        matches!(self, Self::WantsLogin | Self::RefusedLogin | Self::Helper(_))
    }
}

impl From<Error> for Doubt {
    fn from(error: Error) -> Self {
        match error {
            Error::RequestError(error) => error.into(),
            Error::UnauthorizedError { .. } | Error::AuthenticationFailure(_) => Self::WantsLogin,
            Error::ServerError { code: 403, .. } => Self::WantsLogin,
            Error::ServerError { code: 429, .. } => Self::Busy,
            Error::ServerError { code, .. } => Self::Status(code),
            Error::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
                Some(OciErrorCode::Unauthorized | OciErrorCode::Denied) => Self::WantsLogin,
                Some(OciErrorCode::Toomanyrequests) => Self::Busy,
                _ => Self::Garbled,
            },
            _ => Self::Garbled,
        }
    }
}

impl From<reqwest::Error> for Doubt {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::Silent;
        }
        // A redirect's URL may be signed.
        let error: &dyn std::error::Error = &error.without_url();
        let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
        Self::Unreachable(cause.split(" (os error").next().unwrap_or_default().into())
    }
}
