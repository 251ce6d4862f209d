//! An app's record in Secrets. `docs/formats.md` describes the format.

mod legacy;
mod secrets;
mod store;
mod stored_secrets;

pub(crate) use secrets::Secrets;
pub use store::SecretStore;
pub use stored_secrets::register_stored_secrets;
