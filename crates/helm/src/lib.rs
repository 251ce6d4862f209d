//! Has Helm render a chart or a helmfile, exactly as it would for a deploy of its own.
//!
//! Internal to Ashore. Helm is the only thing that evaluates a chart. Nothing here writes to a cluster.

mod api_proxy;
mod assignment;
mod chart;
mod contents;
mod copy;
mod definitions;
mod dependencies;
mod entry;
mod fetch;
mod fingerprint;
mod flags;
mod helm_error;
mod helmfile;
mod helmfile_files;
mod image;
mod loaded;
mod login;
mod lost_values;
mod namespaces;
mod patching;
mod pinned_files;
mod pins;
mod promoted;
mod release;
mod render;
mod revision;
mod scratch;
mod secret_refs;
mod secrets_plugin;
mod settings;
mod shared_run;
mod shim;
mod storage;
mod template_usage;
mod unpinned;
mod unused;
mod values;
mod version;

pub use api_proxy::Surroundings;
pub use assignment::value_path;
pub use chart::{Assignment, Chart, Login, Place, Reuse, SetFlag, Values};
pub use contents::{file_of_chart, lacking_dependencies};
pub use entry::{Entry, Helmfile};
pub use fetch::pull;
pub use namespaces::set_default_namespace;
pub use pins::Pins;
pub use release::{Recipe, Release, release_key};
pub use render::{Rendered, Renderer};
pub use revision::{DeletePolicy, Event, Hook, HookPhase, Info, LastRun, Revision, Status};
pub use settings::Settings;
pub use shim::{Paused, run_as_helm_shim};
pub use storage::{CURRENT_REVISIONS, storage_resource};
pub use unpinned::UnpinnedInput;
