//! Deleting what an app no longer declares.

mod fate;
mod leftovers;
mod removal;

pub(crate) use fate::{Candidate, Fate, Surroundings, judge, look_up_all, may_hold_data};
pub(crate) use removal::{Propagation, delete_if_same, delete_request};
