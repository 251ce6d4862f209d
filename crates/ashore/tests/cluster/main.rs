//! The real binary against the dev cluster.
#![cfg(test)]

mod adoption;
mod apply;
mod connection;
mod custom_resources;
mod history;
mod inspect;
mod jobs;
mod kills;
mod lock;
mod plan;
mod prune;
mod relay;
mod secrets;
#[path = "../support/mod.rs"]
mod support;
