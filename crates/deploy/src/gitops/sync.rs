//! Argo CD's phases and waves, as an object's annotations give them: Argo CD's own, or else Helm's.

use crate::hooks::model::CleanUp;

pub(crate) const HOOK: &str = "argocd.argoproj.io/hook";
pub(crate) const WAVE: &str = "argocd.argoproj.io/sync-wave";
pub(crate) const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
pub(crate) const HELM_HOOK: &str = "helm.sh/hook";
pub(crate) const HELM_WEIGHT: &str = "helm.sh/hook-weight";
pub(crate) const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Before,
    #[default]
    During,
    After,
}

/// Each is written once all the lower ones are healthy.
pub(crate) type Rank = (Phase, i64);

/// When a deploy that goes well writes an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    In(Phase),
    /// It is no part of the deploy.
    Skipped,
    /// It is for a failure, or for the app's deletion.
    Dormant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    pub turn: Turn,
    pub runs_on_failure: bool,
    pub runs_on_deletion: bool,
    pub clean_up: CleanUp,
}

impl Hook {
    const UNUSED: Self = Self {
        turn: Turn::Skipped,
        runs_on_failure: false,
        runs_on_deletion: false,
        clean_up: CleanUp { on_success: false, on_failure: false },
    };

    /// An object is written once, so of several phases it has the first.
    pub fn parse(phases: &str) -> Result<Self, String> {
        let mut hook = Self::UNUSED;
        let (mut during, mut is_skipped) = (Vec::new(), false);
        for phase in phases.split(',').map(str::trim) {
            match phase {
                "PreSync" => during.push(Phase::Before),
                "Sync" => during.push(Phase::During),
                "PostSync" => during.push(Phase::After),
                "SyncFail" => hook.runs_on_failure = true,
                "PreDelete" | "PostDelete" => hook.runs_on_deletion = true,
                "Skip" => is_skipped = true,
                _ => return Err("write PreSync, Sync, PostSync, SyncFail, PreDelete, PostDelete or Skip".into()),
            }
        }
        let otherwise = if is_skipped { Turn::Skipped } else { Turn::Dormant };
        Ok(Self { turn: during.into_iter().min().map_or(otherwise, Turn::In), ..hook })
    }

    /// Argo CD cannot tell an install from an upgrade, and runs no tests or rollback hooks. Helm 2's `crd-install` is no hook.
    pub fn from_helm(events: &str) -> Option<Self> {
        let events = events.to_lowercase();
        let has = |wanted: &[&str]| events.split(',').any(|event| wanted.contains(&event.trim()));
        let runs_on_deletion = has(&["pre-delete", "post-delete"]);
        let turn = if has(&["pre-install", "pre-upgrade"]) {
            Turn::In(Phase::Before)
        } else if has(&["post-install", "post-upgrade"]) {
            Turn::In(Phase::After)
        } else if has(&["crd-install"]) {
            return None;
        } else if runs_on_deletion {
            Turn::Dormant
        } else {
            Turn::Skipped
        };
        Some(Self { turn, runs_on_deletion, ..Self::UNUSED })
    }

    pub fn is_for_a_deploy(self) -> bool {
        matches!(self.turn, Turn::In(_))
    }

    pub fn with_helm_policy(mut self, policies: &str) -> Self {
        for policy in policies.split(',').map(str::trim) {
            self.clean_up.on_success |= policy.eq_ignore_ascii_case("hook-succeeded");
            self.clean_up.on_failure |= policy.eq_ignore_ascii_case("hook-failed");
        }
        self
    }

    pub fn with_policy(mut self, policies: &str) -> Result<Self, String> {
        for policy in policies.split(',').map(str::trim) {
            match policy {
                "HookSucceeded" => self.clean_up.on_success = true,
                "HookFailed" => self.clean_up.on_failure = true,
                "BeforeHookCreation" => {}
                _ => return Err("write HookSucceeded, HookFailed or BeforeHookCreation".into()),
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_of_several_phases_has_its_turn_in_the_first() {
        for (phases, turn, runs_on_failure) in [
            ("PostSync, PreSync", Turn::In(Phase::Before), false),
            ("PostSync,SyncFail", Turn::In(Phase::After), true),
            ("SyncFail", Turn::Dormant, true),
            ("PostDelete", Turn::Dormant, false),
            ("Skip", Turn::Skipped, false),
        ] {
            let hook = Hook::parse(phases).unwrap();
            assert_eq!((hook.turn, hook.runs_on_failure), (turn, runs_on_failure), "{phases}");
        }
        assert!(Hook::parse("presync").is_err());
    }

    #[test]
    fn helms_events_map_to_phases() {
        for (events, turn) in [
            ("pre-install", Some(Turn::In(Phase::Before))),
            ("post-install, pre-upgrade", Some(Turn::In(Phase::Before))),
            ("post-upgrade,post-rollback", Some(Turn::In(Phase::After))),
            ("post-delete", Some(Turn::Dormant)),
            ("test-success", Some(Turn::Skipped)),
            ("crd-install", None),
        ] {
            assert_eq!(Hook::from_helm(events).map(|hook| hook.turn), turn, "{events}");
        }
    }
}
