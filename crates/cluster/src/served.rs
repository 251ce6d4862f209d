use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::Resource;

pub(crate) type Served = Arc<Vec<Entry>>;

/// The group versions looked up so far. Only those that a run uses are, so a dead one elsewhere does no harm.
#[derive(Default)]
pub(crate) struct Discovered(pub Mutex<HashMap<String, Arc<OnceCell<Served>>>>);

pub(crate) struct Entry {
    pub resource: Resource,
    /// Everything that it may be called on a command line, in lower case.
    pub names: Vec<String>,
}
