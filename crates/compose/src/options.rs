use std::time::Duration;

/// The choices that are about Compose.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// How long a container with no healthcheck must stay up.
    pub settle: Duration,
    /// Between the old containers' pre-stop command and their stop.
    pub drain: Duration,
    /// Whether a plan leaves the registries alone.
    pub skips_registry_check: bool,
}
