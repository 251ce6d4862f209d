//! The versions of two environments, side by side.

use std::collections::{BTreeMap, BTreeSet};

use ashore_engine::Engine;
use ashore_report::{
    MASK,
    details::{RevisionReport, VersionRow},
};
use ashore_syntax::Image;

/// What there is a version of, in the order of the rows.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Versioned {
    Commit,
    Variable(String),
    Chart(String),
    Image(String),
}

pub(super) fn rows(environments: [(&Engine, &RevisionReport); 2]) -> Vec<VersionRow> {
    let [from, to] = environments.map(|(engine, revision)| versions(engine, revision));
    let row = |versioned: &Versioned| {
        let what = match versioned {
            Versioned::Commit => "commit".into(),
            Versioned::Variable(name) => format!("variable {name}"),
            Versioned::Chart(name) => format!("chart {name}"),
            Versioned::Image(name) => format!("image {name}"),
        };
        let [from, to] = [&from, &to].map(|all| all.get(versioned).map(|own| own.join(", ")));
        VersionRow { what, from, to }
    };
    from.keys().chain(to.keys()).collect::<BTreeSet<_>>().into_iter().map(row).collect()
}

fn versions(engine: &Engine, revision: &RevisionReport) -> BTreeMap<Versioned, Vec<String>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let mut add = |what, version| all.entry(what).or_default().push(version);
    let (commit, inputs) = engine.source_of(revision.revision);
    let inputs = inputs.unwrap_or_default();
    if let Some(commit) = commit {
        add(
            Versioned::Commit,
            if inputs.uncommitted.is_empty() { commit } else { commit + " (with uncommitted changes)" },
        );
    }
    for (name, value) in inputs.vars {
        add(Versioned::Variable(name), value.unwrap_or_else(|| MASK.into()));
    }
    for chart in &revision.artifacts.charts {
        add(Versioned::Chart(chart.name.clone()), format!("{}@{}", chart.version, chart.digest));
    }
    for (reference, digests) in &revision.artifacts.image_digests {
        let Ok(Image { repository, tag, .. }) = Image::parse(reference) else { continue };
        let digests: String = digests.iter().map(|digest| format!("@{digest}")).collect();
        add(Versioned::Image(repository.into()), format!("{}{digests}", tag.unwrap_or_default()));
    }
    all
}
