//! The real binary against a fleet on two dev clusters.
#![cfg(test)]

mod bakes;
mod commands;
mod fixture;
mod interruptions;
mod isolation;
mod metrics;
mod pins;
mod promotion;
#[path = "../support/mod.rs"]
mod support;
#[path = "../cli/terminal.rs"]
mod terminal;
mod waves;
