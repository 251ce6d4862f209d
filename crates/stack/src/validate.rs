//! Everything that can be known to be wrong before the first step.

use std::collections::BTreeMap;

use ashore_manifest::{Manifests, duplicates, set_images};
use ashore_report::{Failure, FieldPath, Finding, text};
use serde_json::Value;

use crate::{
    Source, Stack,
    expand::Task,
    file::{EXPRESSIONS, SOURCES, State},
    known::{ExpandError, Known, is_inline},
    stack::Entry,
    step_action::StepAction,
};

const RESERVED: [&str; 4] = ["vars", "item", "stack", "result"];

/// The tasks of each step, or the saved result that they depend on.
pub(crate) type Prepared = Vec<Result<Vec<Task>, String>>;

impl Stack {
    /// Checks every step, and reads the sources of those that depend on no result.
    pub(crate) async fn prepare(&self) -> Result<Prepared, Failure> {
        let (mut faults, mut saved, mut prepared) = (self.unknown_in_only(), Vec::new(), Vec::new());
        if self.entries.is_empty() {
            faults.push(*self.fault(
                &FieldPath::parse("steps"),
                "the stack has no steps",
                "add one; to remove the app, use ashore delete",
            ));
        }
        for (index, entry) in self.entries.iter().enumerate() {
            let known = Known { variables: &self.variables, unknown: &saved };
            let expanded = match self.check(entry, &self.entries[..index], &saved) {
                Err(fault) => Err(fault.into()),
                Ok(()) if !self.is_chosen(entry) => Ok(Vec::new()),
                Ok(()) => self.expand(entry, known).await,
            };
            match expanded {
                Ok(tasks) => prepared.push(Ok(tasks)),
                Err(ExpandError::Fault(failure)) => faults.extend(failure.findings),
                Err(ExpandError::Needs(name)) if self.is_left_out(&name) => {
                    faults.push(*self.needs_what_is_left_out(entry, &name))
                }
                Err(ExpandError::Needs(name)) => {
                    faults.extend(self.check_deferred(entry, known).await);
                    prepared.push(Err(name));
                }
            }
            saved.extend(entry.step.save.clone());
        }
        if faults.is_empty() {
            faults = self.check_objects(&prepared);
        }
        if !faults.is_empty() {
            return Err(Failure::bad_input(faults));
        }
        self.warn_of_unused_variables(&prepared);
        Ok(prepared)
    }

    /// With `--only`, a fetch still runs, since it writes nothing and the chosen step may read its result.
    pub(crate) fn is_chosen(&self, entry: &Entry) -> bool {
        let mut from_here = self.entries.iter().skip_while(|other| other.place != entry.place);
        let feeds = entry.step.state == State::Fetched
            && entry.step.save.is_some()
            && from_here.any(|later| self.only.contains(&later.name));
        self.only.is_empty() || self.only.contains(&entry.name) || feeds
    }

    /// Whether `--only` leaves out the step that saves this result.
    pub(crate) fn is_left_out(&self, result: &str) -> bool {
        self.entries.iter().any(|entry| entry.step.save.as_deref() == Some(result) && !self.is_chosen(entry))
    }

    pub(crate) fn needs_what_is_left_out(&self, entry: &Entry, result: &str) -> Box<Finding> {
        let cause = format!("step {} reads {result}, and --only leaves out the step that saves it", entry.name);
        self.fault(&entry.place, cause, "name that step with --only too")
    }

    fn unknown_in_only(&self) -> Vec<Finding> {
        let names = || self.entries.iter().map(|entry| entry.name.as_str());
        let unknown = |name: &String| {
            let fix = format!("its steps are {}{}", text::list(names()), text::did_you_mean(name, names()));
            Failure::usage(format!("the stack has no step {name}"), fix).findings
        };
        self.only.iter().filter(|name| !names().any(|known| known == *name)).flat_map(unknown).collect()
    }

    fn check(&self, entry: &Entry, earlier: &[Entry], saved: &[String]) -> Result<(), Box<Finding>> {
        let Entry { name, place, raw, step } = entry;
        let refuse = |key: &str, problem: &str, fix: &str| {
            Err(self.fault(&place.clone().key(key), format!("step {name} {problem}"), fix))
        };
        let sources: Vec<_> = SOURCES.into_iter().filter(|key| !raw[key].is_null()).collect();
        let is_a_name = |word: &str| {
            word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let is_taken =
            |word: &String| RESERVED.contains(&word.as_str()) || self.variables.has(word) || saved.contains(word);
        match (sources.as_slice(), step.state) {
            ([], _) if step.wait_for.is_none() => {
                refuse("", "has no source", &format!("give it one of {}", text::list(SOURCES)))
            }
            ([first, second, ..], _) => refuse(second, &format!("has both {first} and {second}"), "make it two steps"),
            _ if step.name.is_some() && earlier.iter().any(|other| other.name == *name) => {
                refuse("name", "has the same name as an earlier step", "rename one")
            }
            _ if name.contains('[') => refuse("name", "has a [ in its name", "rename it"),
            ([source], State::Fetched) if !matches!(*source, "manifest" | "kustomize" | "resource") => {
                refuse("state", &format!("cannot fetch from {source}"), "fetch a resource")
            }
            ([source @ ("probe" | "metric" | "run")], State::Absent) => {
                refuse("state", &format!("is a {source}, which cannot be absent"), "remove the state")
            }
            _ if step.run.as_ref().is_some_and(Vec::is_empty) => {
                refuse("run", "has no program to run", "write run: [PROGRAM, ARGUMENT]")
            }
            (sources, _) if sources != ["resource"] && step.selector.is_some() => {
                refuse("selector", "has a selector and no resource", "add a resource")
            }
            (sources, state) if step.labels.is_some() && (sources != ["resource"] || state != State::Present) => {
                refuse(
                    "labels",
                    "has labels, which are set on an existing resource",
                    "give it a resource, and the state present",
                )
            }
            _ if step.save.as_ref().is_some_and(|save| !is_a_name(save) || is_taken(save)) => refuse(
                "save",
                "cannot save under this name",
                "use letters, digits and _, and a name that no variable or other step has",
            ),
            _ if !matches!(raw["items"], Value::Null | Value::String(_) | Value::Array(_)) => {
                refuse("items", "has items that are not a list", "write a list, or CEL that gives one")
            }
            _ => Ok(()),
        }?;
        self.timeout(entry)?;
        EXPRESSIONS.iter().try_for_each(|key| self.check_expression(entry, key, saved))?;
        entry.templates().iter().try_for_each(|(path, text)| self.template(entry, path, text).check())
    }

    fn check_expression(&self, entry: &Entry, key: &str, saved: &[String]) -> Result<(), Box<Finding>> {
        let Some(expression) = entry.expression(key) else { return Ok(()) };
        let field = entry.place.clone().key(key);
        expression.check().map_err(|problem| self.fault(&field, problem, "write CEL, with no {{ }} around it"))?;
        let context = self.variables.context();
        let mut known: Vec<&str> =
            context.as_object().into_iter().flat_map(|all| all.keys()).chain(saved).map(String::as_str).collect();
        known.extend((entry.step.items.is_some() && key != "items").then_some("item"));
        if key.ends_with("_when") {
            known.extend(entry.step.save.as_deref().into_iter().chain(["result"]));
        }
        let squeezed = expression.source.replace(char::is_whitespace, "");
        let is_of_a_loop = |name: &str| name.starts_with(['@', '_']) || squeezed.contains(&format!("({name},"));
        let Some(unknown) =
            expression.variables().into_iter().find(|name| !known.contains(&name.as_str()) && !is_of_a_loop(name))
        else {
            return Ok(());
        };
        let fix = format!("it can read {}{}", text::list(&known), text::did_you_mean(&unknown, known.iter().copied()));
        Err(self.fault(&field, format!("{key} of step {} reads {unknown}, which is not known there", entry.name), fix))
    }

    /// Reads the source of a step that only its condition holds back, and looks for the files of any other.
    async fn check_deferred(&self, entry: &Entry, known: Known<'_>) -> Vec<Finding> {
        let mut raw = entry.raw.clone();
        FieldPath::parse("when").remove(&mut raw);
        let unconditional =
            Entry { name: entry.name.clone(), place: entry.place.clone(), raw, step: entry.step.clone() };
        if let Err(ExpandError::Fault(failure)) = self.expand(&unconditional, known).await {
            return failure.findings;
        }
        if self.reviewed.contains(&entry.name) {
            return Vec::new();
        }
        let values = entry
            .step
            .helm
            .iter()
            .flat_map(|helm| helm.values.items())
            .filter_map(|values| Some(("helm", values.path()?)));
        let paths = ["manifest", "kustomize", "helmfile", "compose"]
            .into_iter()
            .filter_map(|key| Some((key, entry.raw[key].as_str()?)));
        let fixed = paths.chain(values).filter(|(_, path)| !path.contains("{{") && !is_inline(path));
        fixed.filter_map(|(key, path)| Some(*self.find(path, &entry.place.clone().key(key)).err()?)).collect()
    }

    /// No object is declared twice, and each `--image` matches something.
    fn check_objects(&self, prepared: &Prepared) -> Vec<Finding> {
        let mut declared = Vec::new();
        for task in prepared.iter().flatten().flatten().filter(|task| task.step.state == State::Present) {
            let Some(StepAction::Source(Source::Manifests(Manifests { objects, .. }))) = &task.action else { continue };
            let default = self.namespace_of(&task.step);
            declared.extend(objects.iter().map(|object| {
                let own = Some(&object.key.namespace).filter(|own| !own.is_empty());
                (object.key.kind.named(own.unwrap_or(&default), &object.key.name), object)
            }));
        }
        let mut faults = duplicates(declared.iter().cloned());
        if !self.images.is_empty() && self.reviewed.is_empty() && prepared.iter().all(Result::is_ok) {
            let objects: BTreeMap<_, _> = declared.into_iter().collect();
            faults.extend(set_images(&mut objects.into_values().cloned().collect::<Vec<_>>(), &self.images));
        }
        faults
    }

    /// The objects of every step that is to be present.
    pub async fn render(&self, skips_definitions: bool) -> Result<Manifests, Failure> {
        let mut all = Manifests::default();
        for (entry, tasks) in
            self.entries.iter().zip(self.prepare().await?).filter(|(entry, _)| entry.step.state == State::Present)
        {
            let needs = |name| {
                let cause = format!("step {} needs {name}, which only a cluster can give", entry.name);
                self.fault(&entry.place, cause, "use ashore plan, or render other steps with --only")
            };
            for task in tasks.map_err(needs)? {
                let Some(StepAction::Source(mut source)) = task.action else { continue };
                if let Source::Manifests(manifests) = &mut source {
                    set_images(&mut manifests.objects, &self.images);
                }
                source.render_step(&mut all, task.step.namespace.as_deref(), skips_definitions, &self.reporter).await?;
            }
        }
        Ok(all)
    }
}
