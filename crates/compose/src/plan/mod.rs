//! Deciding what a deploy does with each service. Nothing here changes the engine.

pub(crate) mod commands;
mod empty_volumes;
pub(crate) mod handover;
pub(crate) mod inheritance;
pub(crate) mod inputs;
pub(crate) mod mount_warnings;
pub(crate) mod planner;
pub(crate) mod progress;
pub(crate) mod step;
mod storage;
pub(crate) mod strategy;
pub(crate) mod writers;
