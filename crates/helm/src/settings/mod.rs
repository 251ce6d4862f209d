//! What a helmfile says of how and where one release is deployed. Each setting is honoured, refused or warned of.

mod keys;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use ashore_report::{Code, Failure, Finding, Location, text};
use ashore_syntax::Json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Reuse,
    flags::{Flag, Purpose},
};

/// One file of a helmfile, as `helmfile build` prints it.
pub(crate) struct HelmfileState {
    pub file: String,
    pub environment: String,
    pub value: Value,
}

impl HelmfileState {
    /// The context of its releases that name none.
    pub fn context(&self) -> Option<&str> {
        let places = [&self.value, &self.value["environments"][&self.environment], &self.value["helmDefaults"]];
        places.into_iter().map(|place| place["kubeContext"].text()).find(|name| !name.is_empty())
    }

    /// helmfile joins the items of such a list, and splits them at spaces.
    fn flags(&self, key: &str) -> Vec<Flag> {
        Flag::parse(self.value["helmDefaults"][key].items().iter().flat_map(|item| item.text().split_whitespace()))
    }

    fn refusal(&self, cause: String, fix: impl Into<String>) -> Failure {
        let place = Location { file: self.file.clone(), line: None, text: None };
        Failure::bad_input(vec![Finding::new(Code::Usage, cause, fix).located(place)])
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub context: Option<String>,
    /// As the file has it.
    pub(crate) namespace: Option<String>,
    pub creates_namespace: bool,
    pub history_max: Option<usize>,
    pub skips_hooks: bool,
    pub skips_definitions: bool,
    pub adopts: bool,
    pub forces_conflicts: bool,
    pub description: Option<String>,
    /// `cascade: orphan`.
    pub(crate) orphans_dependents: bool,
    reuses_values: bool,
    reuses_values_over_new_defaults: bool,
    /// Whether Ashore must check the chart's signature.
    pub(crate) verifies: bool,
    pub(crate) keyring: Option<String>,
    /// `syncArgs`, which helmfile leaves out of a render.
    pub(crate) sync_flags: Vec<Flag>,
    /// The values files that flags name, which helmfile passes on as they are.
    pub(crate) values_by_flag: Vec<String>,
    #[serde(skip)]
    timeout: Option<(Duration, Finding)>,
    #[serde(skip)]
    ignored: Vec<Finding>,
}

/// The value that counts for a key.
struct Written {
    value: Value,
    /// How the user would find it, such as `helmDefaults.force`.
    name: String,
}

impl Settings {
    pub(crate) fn read(state: &HelmfileState, release: &Value) -> Result<Self, Failure> {
        let mut reader = Reader::new(state, release);
        for key in ["syncArgs", "args"] {
            for flag in state.flags(key) {
                reader.add_flag(key, &flag)?;
            }
        }
        for key in ["diffArgs", "templateArgs"] {
            for flag in state.flags(key) {
                reader.check_preview_flag(key, &flag)?;
            }
        }
        reader.warn_of_ignored_keys();
        Ok(reader.into_settings())
    }

    pub(crate) fn reuse(&self) -> Reuse {
        if self.reuses_values {
            Reuse::Whole
        } else if self.reuses_values_over_new_defaults {
            Reuse::OverNewDefaults
        } else {
            Reuse::Never
        }
    }

    /// One for each setting that has no effect on a deploy which waits for `timeout`.
    pub fn warnings(&self, timeout: Duration) -> Vec<Finding> {
        let other_timeout = self.timeout.iter().filter(|(own, _)| *own != timeout).map(|(_, warning)| warning);
        self.ignored.iter().chain(other_timeout).cloned().collect()
    }
}

struct Reader<'a> {
    state: &'a HelmfileState,
    release: &'a Value,
    written: BTreeMap<String, Written>,
    ignored: Vec<Finding>,
}

impl<'a> Reader<'a> {
    /// With the keys of the release, over those that it inherits.
    fn new(state: &'a HelmfileState, release: &'a Value) -> Self {
        let mut reader = Self { state, release, written: BTreeMap::new(), ignored: Vec::new() };
        for (key, value) in fields(&state.value["helmDefaults"]) {
            reader.set(key, value.clone(), format!("helmDefaults.{key}"));
        }
        if let Some(context) = state.context() {
            reader.set("kubeContext", context.into(), "kubeContext".into());
        }
        for key in ["verify", "keyring"] {
            let value = &reader.repository()[key];
            if is_set(value) {
                reader.set(key, value.clone(), format!("{key} of its repository"));
            }
        }
        for (key, value) in fields(release) {
            reader.set(key, value.clone(), format!("{key} of release {}", release["name"].text()));
        }
        reader
    }

    fn set(&mut self, key: &str, value: Value, name: String) {
        self.written.insert(key.into(), Written { value, name });
    }

    fn get(&self, key: &str) -> &Value {
        self.written.get(key).map_or(&Value::Null, |written| &written.value)
    }

    fn text(&self, key: &str) -> Option<String> {
        self.get(key).as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// Null unless the chart is in one of the file's repositories.
    fn repository(&self) -> &'a Value {
        let name = self.release["chart"].text().split_once('/').map(|(name, _)| name);
        let mut all = self.state.value["repositories"].items().iter();
        all.find(|repository| name.is_some() && repository["name"].as_str() == name).unwrap_or(&Value::Null)
    }

    fn add_flag(&mut self, list: &str, flag: &Flag) -> Result<(), Failure> {
        let name = format!("{} in helmDefaults.{list}", flag.name);
        match flag.purpose() {
            Purpose::Connection => return Err(self.other_connection(&name)),
            Purpose::DryRun if flag.is_on() => {
                let cause = format!("{name} says that nothing is to be deployed");
                return Err(self.state.refusal(cause, "remove it, and use ashore plan for a dry run"));
            }
            Purpose::Setting(key) => {
                if ["kubeContext", "namespace"].contains(&key) && is_set(self.get(key)) {
                    self.check_destination(key, &name, flag)?;
                }
                self.set(key, flag.setting_value(), name);
            }
            Purpose::Unknown => self.warn(&name, ("only Helm's render is given it", keys::UNKNOWN.1)),
            _ => {}
        }
        Ok(())
    }

    /// Such a flag does not move a deploy, so it must agree with what does.
    fn check_preview_flag(&mut self, list: &str, flag: &Flag) -> Result<(), Failure> {
        let name = format!("{} in helmDefaults.{list}", flag.name);
        match flag.purpose() {
            Purpose::Connection => return Err(self.other_connection(&name)),
            Purpose::Setting(key @ ("kubeContext" | "namespace")) => self.check_destination(key, &name, flag)?,
            _ if list == "diffArgs" && !keys::MET_BY_A_PLAN.contains(&flag.name.as_str()) => {
                self.warn(&name, ("a plan does not use helm-diff", "remove it, unless you also run helmfile diff"));
            }
            _ => {}
        }
        Ok(())
    }

    fn check_destination(&self, key: &str, name: &str, flag: &Flag) -> Result<(), Failure> {
        if self.get(key) == flag.text() {
            return Ok(());
        }
        let other = match self.written.get(key) {
            Some(Written { value, name }) => format!("{name} says {}", value.text()),
            None => format!("release {} has no {key}", self.release["name"].text()),
        };
        let cause = format!("{name} says {}, and {other}", flag.text());
        Err(self.state.refusal(cause, format!("take the flag out, and say where to deploy with {key} alone")))
    }

    fn other_connection(&self, name: &str) -> Failure {
        let cause =
            format!("{name} changes which cluster Helm reaches, or as whom, and Ashore goes by its own context");
        self.state
            .refusal(cause, "take the flag out, and use kubeContext, or Ashore's --kubeconfig, --context and --as")
    }

    fn warning(&self, name: &str, (instead, fix): (&str, &str)) -> Finding {
        let place = Location { file: self.state.file.clone(), line: None, text: None };
        Finding::new(Code::IgnoredSetting, format!("{name} is not carried out: {instead}"), fix).located(place)
    }

    fn warn(&mut self, name: &str, instead: keys::Instead) {
        self.ignored.push(self.warning(name, instead));
    }

    /// helmfile prints most keys of `helmDefaults` even where nobody wrote them, as false or 0.
    fn warn_of_ignored_keys(&mut self) {
        let mut ignored = Vec::new();
        for (key, value) in fields(&self.state.value).filter(|(_, value)| is_set(value)) {
            ignored.extend(keys::instead_of_file_key(key, value).map(|instead| self.warning(key, instead)));
        }
        for (key, Written { value, name }) in &self.written {
            if let Some(instead) = keys::instead_of(key, value) {
                // For a key that is new, false may well be the value that changes something.
                let is_new_and_written = instead == keys::UNKNOWN && !self.release[key].is_null();
                if is_set(value) || is_new_and_written {
                    ignored.push(self.warning(name, instead));
                }
            }
        }
        self.ignored.extend(ignored);
        let mut events = self.release["hooks"].items().iter().flat_map(|hook| hook["events"].items());
        if events.any(|event| event == "preapply") {
            let name = format!("the preapply hook of release {}", self.release["name"].text());
            self.warn(&name, ("Ashore runs the hooks of helmfile sync", "give the hook the event presync"));
        }
    }

    fn timeout(&self) -> Option<(Duration, Finding)> {
        let Written { value, name } = self.written.get("timeout").filter(|written| is_set(&written.value))?;
        let given = value.as_u64().map(Duration::from_secs).or_else(|| text::parse_duration(value.text()).ok());
        let fix = given.map_or("pass --timeout".into(), |given| format!("pass --timeout {}s", given.as_secs()));
        Some((given.unwrap_or_default(), self.warning(name, ("Ashore waits as long as --timeout says", &fix))))
    }

    fn into_settings(self) -> Settings {
        let is_on = |key: &str| *self.get(key) == true;
        let sync_flags = self.state.flags("syncArgs");
        let flags = [self.state.flags("args"), sync_flags.clone()].concat();
        let values_files = flags.iter().filter(|flag| flag.purpose() == Purpose::Values);
        // helmfile checks a chart of a registry itself as it pulls it, unless only a flag asks for that.
        let is_oci = self.release["chart"].text().starts_with("oci://") || self.repository()["oci"] == true;
        let is_verified = is_oci && !flags.iter().any(|flag| flag.name == "--verify");
        let history_max = self.get("historyMax").as_u64().or_else(|| self.text("historyMax")?.parse().ok());
        Settings {
            context: self.text("kubeContext"),
            namespace: self.text("namespace"),
            creates_namespace: *self.get("createNamespace") != false,
            history_max: history_max.and_then(|most| most.try_into().ok()),
            skips_hooks: is_on("noHooks"),
            skips_definitions: is_on("skipCRDs"),
            adopts: is_on("takeOwnership"),
            forces_conflicts: is_on("forceConflicts"),
            description: self.text("description"),
            orphans_dependents: self.get("cascade") == "orphan",
            reuses_values: is_on("reuseValues") && !is_on("resetValues"),
            reuses_values_over_new_defaults: is_on("resetThenReuseValues") && !is_on("resetValues"),
            verifies: is_on("verify") && !is_verified,
            keyring: self.text("keyring"),
            values_by_flag: values_files.map(|flag| flag.text().to_owned()).collect(),
            sync_flags,
            timeout: self.timeout(),
            ignored: self.ignored,
        }
    }
}

fn fields(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_on) => *is_on,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
