//! A helmfile, taken one release at a time.

use std::collections::BTreeSet;

use ashore_manifest::{SourceFile, read_documents};
use ashore_report::{Code, Failure, text};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{Entry, Helmfile, Recipe, Release};

impl Helmfile {
    /// The selected releases, each after those that it needs, and the context that the file pins them to.
    pub async fn releases(
        &self,
        _reporter: &ashore_report::Reporter,
    ) -> Result<(Vec<Release>, Option<String>), Failure> {
        ashore_manifest::fence::forbid("a helmfile can run any program")?;
        let list = self.program().each("--selector", &self.selectors).args(["list", "--output=json", "--skip-charts"]);
        let build = self.program().args(["build"]);
        let (listed, built) = tokio::try_join!(list.output(), build.text()).map_err(|error| match error {
            ashore_system::ProgramError::Failed { code: Some(3), .. } => self.selects_nothing(),
            error => error.failure(&format!("read {}", self.path.display())).into_bad_input(),
        })?;
        let listed: Vec<Value> = serde_json::from_slice(&listed).unwrap_or_default();
        let states = read_documents(&SourceFile::new("helmfile", built), &mut Vec::new());
        let all: Vec<_> = states.iter().flatten().flat_map(|state| state.value["releases"].items()).collect();
        let is_same = |one: &Value, other: &Value| {
            one["name"] == other["name"] && one["namespace"].text() == other["namespace"].text()
        };
        let listing = |release: &Value| listed.iter().find(|row| row["enabled"] == true && is_same(row, release));
        let environment = self.environment.as_deref().unwrap_or("default");
        let (mut selected, mut contexts) = (Vec::new(), BTreeSet::new());
        for state in states.iter().flatten().map(|state| &state.value) {
            for release in state["releases"].items().iter().filter(|release| listing(release).is_some()) {
                let places = [release, &state["environments"][environment], &state["helmDefaults"]];
                let pinned = places.iter().map(|place| place["kubeContext"].text()).find(|name| !name.is_empty());
                contexts.insert(pinned);
                selected.push((release, &state["helmDefaults"]));
            }
        }
        if contexts.len() > 1 {
            let cause = format!("the releases of {} are for different contexts", self.path.display());
            return Err(Failure::usage(cause, "deploy those of one context at a time, with --selector"));
        }
        let context = contexts.first().ok_or_else(|| self.selects_nothing())?;
        let release = |(release, defaults): Listed| {
            let is_installed = listing(release).is_some_and(|row| row["installed"] == true);
            let entry = Entry::new(self, selector_of(release, &all), is_installed, release, defaults).into();
            Release {
                name: release["name"].text().into(),
                namespace: release["namespace"].text().into(),
                recipe: Recipe::Helmfile(entry),
            }
        };
        Ok((in_order(selected)?.into_iter().map(release).collect(), context.map(str::to_owned)))
    }

    fn selects_nothing(&self) -> Failure {
        let cause = format!("no release of {} is selected", self.path.display());
        Failure::new(Code::UnreadableSource, cause, "check the environment and the selectors")
    }
}

/// A selector cannot ask for an empty namespace, but it can leave out the others.
fn selector_of(release: &Value, all: &[&Value]) -> String {
    let namesakes =
        all.iter().filter(|other| other["name"] == release["name"]).filter_map(|other| other["namespace"].as_str());
    let place: String = match release["namespace"].as_str() {
        Some(own) => format!(",namespace={own}"),
        None => namesakes.map(|other| format!(",namespace!={other}")).collect(),
    };
    format!("name={}{place}", release["name"].text())
}

/// A release, and the defaults of its file.
type Listed<'a> = (&'a Value, &'a Value);

fn in_order(mut waiting: Vec<Listed>) -> Result<Vec<Listed>, Failure> {
    let needs = |(release, _): &Listed, (other, _): &Listed| {
        let names_it = |need: &Value| {
            let mut parts = need.text().rsplit('/');
            parts.next() == other["name"].as_str() && parts.next().unwrap_or_default() == other["namespace"].text()
        };
        release["needs"].items().iter().any(names_it)
    };
    let mut ordered = Vec::new();
    while let Some(free) = waiting.iter().position(|release| !waiting.iter().any(|other| needs(release, other))) {
        ordered.push(waiting.remove(free));
    }
    if waiting.is_empty() {
        return Ok(ordered);
    }
    let names = text::list(waiting.iter().map(|(release, _)| release["name"].text()));
    Err(Failure::new(
        Code::UnreadableSource,
        format!("the releases {names} need one another"),
        "break the cycle in their needs",
    ))
}
