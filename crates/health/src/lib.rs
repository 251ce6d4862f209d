//! A snapshot and a time to health, findings and a verdict.
//!
//! Internal to Ashore. It does no I/O and reads no clock. Three questions stay apart:
//! how healthy is it ([`classify`], [`assess`]), why (`rules`), and should the deploy stop ([`Judge`]).
//! `kinds` and `rules` are public for the few checks that `ashore-diagnosis` shares.

mod assessment;
mod custom;
mod expression;
pub mod gitops;
mod judge;
pub mod kinds;
pub mod model;
mod orchestrator;
mod plan_warnings;
mod pod_health;
mod policy;
mod producers;
mod references;
pub mod rules;
mod snapshot;
mod target;
mod template;
mod timeline;
mod view;
mod workload;

pub use assessment::{Assessment, Depth, Stage};
pub use custom::{HealthRules, READY_ANNOTATION, is_custom};
pub use expression::Expression;
pub use judge::{DeployJudge, Judge, Verdict, bake::BakeJudge};
pub use kinds::{JobOutcome, along_route, assess, is_passive, job_outcome, top_level};
pub use orchestrator::{Orchestrator, Terms, compose_service};
pub use plan_warnings::{Resize, invalid_images, plan_warnings, quota_warnings, unread_fields};
pub use pod_health::{PodHealth, classify};
pub use policy::Policy;
pub use producers::{Evidence, Missing, Producer, Producers};
pub use references::{Reference, User, references};
pub use rules::{creation::refusal, scheduling::suitable as suitable_nodes, terminating::finding as stuck_terminating};
pub use snapshot::{Access, LogRequest, LogText, Scope, Snapshot, Want, annotate_secret};
pub use target::{Intent, Target, WAIT_ANNOTATION, Written};
pub use template::template_changes;
pub use timeline::timeline;
pub use view::{Lookup, View};
pub use workload::{PodOwnership, Restart, WORKLOADS, WorkloadKind, pod_spec, pods_wanted, template_path};
