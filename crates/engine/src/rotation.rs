//! Credentials that a healthy revision has replaced. The old ones are dead, so a rollback does not bring them back.

use std::collections::HashMap;

use ashore_report::{Code, Finding, ObjectKey, changes_a_password, is_secret_setting, text};
use serde_json::Value;

/// The objects of up to two healthy revisions after the one that is restored, the newest first.
#[derive(Default)]
pub struct Rotations(pub(crate) Vec<HashMap<ObjectKey, Value>>);

impl Rotations {
    /// Gives the credentials in `values`, which is the map `field` of the object `key`, their current values.
    /// `decode` turns a value into its text. Returns a warning if there were any.
    ///
    /// A new password has been set on a server too. A token or a key may just be wrong, so it counts as rotated only
    /// once it has lasted for more than one revision.
    pub fn keep(
        &self,
        key: &ObjectKey,
        field: &str,
        values: &mut Value,
        decode: impl Fn(&str) -> String,
    ) -> Option<Finding> {
        let at = |age: usize, name: &str| self.0.get(age)?.get(key)?[field][name].as_str();
        let mut kept = Vec::new();
        for (name, value) in values.as_object_mut()? {
            let Some((old, new)) = value.as_str().zip(at(0, name)).filter(|(old, new)| old != new) else { continue };
            let has_lasted = at(1, name) == Some(new);
            if changes_a_password(name, &decode(old), &decode(new))
                || (has_lasted && is_secret_setting(name, &decode(new)))
            {
                *value = new.into();
                kept.push(name.clone());
            }
        }
        let cause = format!("{key} keeps its {}, which a healthy revision has rotated since", text::list(&kept));
        let fix = "if the old value is the right one, roll back to the same revision with --restore-secrets";
        (!kept.is_empty()).then(|| Finding::new(Code::RotatedSecret, cause, fix).on(key))
    }
}

#[cfg(test)]
mod tests {
    use ashore_report::GroupKind;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_password_stays_rotated_and_a_token_once_it_has_lasted() {
        let key = GroupKind::new("", "Secret").named("shop", "db");
        for (name, old, later, restored) in [
            ("DB_PASSWORD", "one", &["two"][..], "two"),
            ("DB_PASSWORD", "one", &[], "one"),
            ("DATABASE_URL", "postgres://app:one@db/a", &["postgres://app:two@db/a"], "postgres://app:two@db/a"),
            ("DATABASE_URL", "postgres://app:one@db/a", &["postgres://app:one@typo/a"], "postgres://app:one@db/a"),
            ("API_TOKEN", "t0ken-1", &["t0ken-2"], "t0ken-1"),
            ("API_TOKEN", "t0ken-1", &["t0ken-2", "t0ken-2"], "t0ken-2"),
            ("MODE", "fast", &["slow", "slow"], "fast"),
            ("PASSWORD_FILE", "/a", &["/b"], "/a"),
        ] {
            let revision = |value: &&str| HashMap::from([(key.clone(), json!({"data": {name: value}}))]);
            let mut values = json!({name: old});
            let warning =
                Rotations(later.iter().map(revision).collect()).keep(&key, "data", &mut values, str::to_owned);
            assert_eq!((&values[name], warning.is_some()), (&json!(restored), restored != old), "{name} {later:?}");
        }
    }
}
