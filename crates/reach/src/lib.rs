//! Talking to what was deployed: `forward`, `secret`, `probe`, `images`, and a stack's metrics.
//!
//! Internal to Ashore.

mod backends;
mod caller;
mod curl;
mod forward;
mod images;
mod metric;
mod probe;
mod ranges;
mod secret;

pub use forward::{Forward, PortChoice};
pub use images::{ImageQuery, images};
pub use metric::{Metric, MetricSource};
pub use probe::{Probe, Test};
pub use secret::secret;
