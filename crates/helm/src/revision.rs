//! One revision of a release, as Helm stores it and as `--output json` prints it.

mod secrets;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, ser::SerializeMap};
use serde_json::{Map, Value, json, value::RawValue};

#[derive(Clone, Debug, Default)]
pub struct Revision {
    pub version: u64,
    pub info: Info,
    /// The values that the user gave.
    pub config: Map<String, Value>,
    pub manifest: String,
    pub hooks: Vec<Hook>,
    /// The chart, and whatever else Helm keeps, as it wrote them.
    rest: BTreeMap<String, Box<RawValue>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    pub status: Status,
    pub description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub first_deployed: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_deployed: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub notes: String,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub kind: String,
    pub path: String,
    pub manifest: String,
    pub events: Vec<Event>,
    pub weight: i64,
    pub last_run: LastRun,
    delete_policies: Vec<String>,
    output_log_policies: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LastRun {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub started_at: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub completed_at: String,
    pub phase: HookPhase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookPhase {
    #[default]
    #[serde(rename = "")]
    NotRun,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

impl Status {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback | Self::Uninstalling)
    }

    /// Whether it was deployed with success, now or earlier.
    pub fn is_good(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }

    pub fn is_installed(self) -> bool {
        self != Self::Uninstalled
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Hook {
    pub fn is_deleted(&self, when: DeletePolicy) -> bool {
        let has = |policy: &str| self.delete_policies.iter().any(|own| own == policy);
        match when {
            DeletePolicy::BeforeCreation => self.delete_policies.is_empty() || has("before-hook-creation"),
            DeletePolicy::Succeeded => has("hook-succeeded"),
            DeletePolicy::Failed => has("hook-failed"),
        }
    }

    /// Whether it asks for its log to be shown even when it succeeds.
    pub fn shows_its_log(&self) -> bool {
        self.output_log_policies.iter().any(|policy| policy == "hook-succeeded")
    }

    pub fn document(&self) -> String {
        format!("\n---\n# Source: {}\n{}", self.path, self.manifest)
    }
}

impl Revision {
    /// A field that Helm has and this type does not name, or one that Helm does not know and passes over.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.rest.get(name)?.get()).ok()
    }

    pub fn set_field(&mut self, name: &str, value: &impl Serialize) {
        self.rest.extend(serde_json::value::to_raw_value(value).ok().map(|raw| (name.into(), raw)));
    }

    /// Otherwise Helm patches its objects, and the server drops a field that it does not know.
    pub fn is_applied_server_side(&self) -> bool {
        self.field::<String>("apply_method").is_some_and(|method| method == "ssa")
    }

    /// `shop-1.4.0`.
    pub fn chart(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Value,
        }
        let Head { metadata } = self.field("chart")?;
        Some(format!("{}-{}", metadata["name"].as_str()?, metadata["version"].as_str().unwrap_or_default()))
    }

    /// Its objects and its hooks, as one text.
    pub fn documents(&self) -> String {
        [self.manifest.clone()].into_iter().chain(self.hooks.iter().map(Hook::document)).collect()
    }

    /// The same for two revisions of the same chart, values and objects.
    pub fn identity(&self) -> Value {
        json!([self.chart(), Some(&self.config).filter(|values| !values.is_empty()), self.documents()])
    }

    /// The positions of the hooks of `event`, in the order in which Helm runs them.
    pub fn hooks_of(&self, event: Event) -> Vec<usize> {
        let mut chosen: Vec<_> = self.hooks.iter().zip(0..).filter(|(hook, _)| hook.events.contains(&event)).collect();
        chosen.sort_by_key(|(hook, _)| (hook.weight, &hook.name));
        chosen.into_iter().map(|(_, index)| index).collect()
    }

    /// Whether it has the same chart and values, and gives the same objects. A test's name may be random.
    pub fn is_made_like(&self, other: &Self) -> bool {
        fn lasting(revision: &Revision) -> impl Iterator<Item = &str> {
            revision.hooks.iter().filter(|hook| hook.events != [Event::Test]).map(|hook| hook.manifest.trim())
        }
        fn lines(revision: &Revision) -> impl Iterator<Item = &str> {
            revision.manifest.split("\n---\n").map(str::trim)
        }
        lines(self).eq(lines(other)) && lasting(self).eq(lasting(other)) && self.has_the_sources_of(other)
    }

    /// Whether it has the same chart and values.
    pub fn has_the_sources_of(&self, other: &Self) -> bool {
        #[derive(Deserialize, PartialEq)]
        struct Sources {
            templates: Option<Vec<File>>,
            values: Value,
        }
        #[derive(Deserialize, PartialEq)]
        struct File {
            name: String,
            data: Option<String>,
        }
        (&self.config, self.chart()) == (&other.config, other.chart())
            && self.field::<Sources>("chart") == other.field("chart")
    }
}

impl<'de> Deserialize<'de> for Revision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        type Fields = BTreeMap<String, Box<RawValue>>;
        fn take<T: DeserializeOwned + Default, E: serde::de::Error>(rest: &mut Fields, name: &str) -> Result<T, E> {
            let found = rest.remove(name).map(|raw| serde_json::from_str::<Option<T>>(raw.get())).transpose();
            Ok(found.map_err(E::custom)?.flatten().unwrap_or_default())
        }
        let mut rest = Fields::deserialize(deserializer)?;
        Ok(Self {
            version: take(&mut rest, "version")?,
            info: take(&mut rest, "info")?,
            config: take(&mut rest, "config")?,
            manifest: take(&mut rest, "manifest")?,
            hooks: take(&mut rest, "hooks")?,
            rest,
        })
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("version", &self.version)?;
        map.serialize_entry("info", &self.info)?;
        map.serialize_entry("config", &Some(&self.config).filter(|values| !values.is_empty()))?;
        map.serialize_entry("manifest", &self.manifest)?;
        map.serialize_entry("hooks", &self.hooks)?;
        self.rest.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_it_does_not_know_survives() {
        let hook = json!({"name": "a", "events": ["test"], "later": 1});
        let text =
            json!({"version": 2, "info": {"status": "failed", "later": 2}, "hooks": [hook], "later": [3]}).to_string();
        let again = serde_json::to_value(serde_json::from_str::<Revision>(&text).unwrap()).unwrap();
        assert_eq!(json!([again["hooks"][0]["later"], again["info"]["later"], again["later"]]), json!([1, 2, [3]]));
    }

    #[test]
    fn hooks_go_by_weight_and_then_by_name() {
        let hook =
            |name: &str, weight, event| Hook { name: name.into(), weight, events: vec![event], ..Hook::default() };
        let hooks = vec![
            hook("b", 0, Event::Test),
            hook("z", -5, Event::Test),
            hook("a", 0, Event::Test),
            hook("a", -9, Event::PreDelete),
        ];
        assert_eq!(Revision { hooks, ..Revision::default() }.hooks_of(Event::Test), [1, 2, 0]);
    }
}
