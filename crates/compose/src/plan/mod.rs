//! Deciding what a deploy does with each service. Nothing here changes the engine.

pub(crate) mod commands;
pub(crate) mod handover;
pub(crate) mod inputs;
pub(crate) mod planner;
pub(crate) mod step;
mod storage;
pub(crate) mod strategy;
pub(crate) mod writers;
