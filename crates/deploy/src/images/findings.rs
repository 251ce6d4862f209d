//! What the answers mean, in words.

use std::collections::{BTreeMap, BTreeSet};

use ashore_manifest::Manifest;
use ashore_registry::{Answer, Doubt, Lack, Name, Platform, nearest_tags};
use ashore_report::{Code, Finding, text};
use ashore_syntax::Image;

use super::{
    lookup::Heard,
    nodes,
    wanted::{Question, Use},
};

const MOST_NAMED: usize = 3;

pub(super) fn of(used: &Use, question: &Question, manifest: &Manifest, heard: &Heard) -> Option<Finding> {
    let finding = match heard.answers.get(&used.question)?.as_ref().ok()? {
        Answer::Lacks(lack) => missing(&used.written, &question.image, lack),
        Answer::Has(built) if heard.platforms.iter().all(|platform| platform.runs(built)) => return None,
        Answer::Has(built) => foreign(&used.written, built, &nodes::open_to(manifest, &heard.nodes))?,
    };
    Some(Finding { container: Some(used.container.clone()), ..finding }.at(used.field.clone()))
}

fn missing(written: &str, image: &Name, lack: &Lack) -> Finding {
    let Name { host, path, .. } = image;
    let (said, fix) = match (lack, image.tag()) {
        (Lack::Repository, _) => (format!("{host} has no repository {path}"), "correct the name, or push it"),
        (_, Some(tag)) => (format!("{host} has no tag {tag} of {path}"), "correct the tag, or push it"),
        (_, None) => (format!("{host} has no such digest of {path}"), "correct the digest, or push it"),
    };
    let offer = if let Lack::Version(tags) = lack { image.tag().and_then(|tag| offer(tag, tags)) } else { None };
    let is_bare = Image::parse(written).is_ok_and(|image| image.registry().is_none());
    let meaning = is_bare.then(|| format!("{written} names no registry, so it means {host}/{path}"));
    let fix = format!("{fix}; if the nodes get it from elsewhere, pass --no-registry-check");
    Finding::new(Code::ImageNotFound, format!("image {written} is not in its registry"), fix)
        .quoting([Some(said), offer, meaning].into_iter().flatten())
}

fn offer(wanted: &str, tags: &[String]) -> Option<String> {
    let listed = |tags: Vec<&str>| text::list(tags.into_iter().map(|tag| text::shorten(tag, 128)));
    match nearest_tags(wanted, tags) {
        near if !near.is_empty() => Some(format!("nearest tags: {}", listed(near))),
        _ if tags.is_empty() => None,
        _ if tags.len() <= 2 * MOST_NAMED => {
            Some(format!("its tags: {}", listed(tags.iter().map(String::as_str).collect())))
        }
        _ => Some(format!("none of {} is like it", text::count(tags.len(), "tag"))),
    }
}

/// The scheduler takes no notice of images, so one node that cannot run it is enough.
fn foreign(written: &str, built: &[Platform], open: &[(&str, Platform)]) -> Option<Finding> {
    let unfit: Vec<_> = open.iter().filter(|(_, platform)| !platform.runs(built)).collect();
    let lacking: BTreeSet<_> = unfit.iter().map(|(_, platform)| platform.to_string()).collect();
    let all: BTreeSet<_> = open.iter().map(|(_, platform)| platform.to_string()).collect();
    let build = format!("docker buildx build --platform {}", Vec::from_iter(all).join(","));
    let (which, fix) = match unfit.len() {
        0 => return None,
        count if count == open.len() => ("no node".into(), format!("rebuild it for the nodes ({build})")),
        count => (
            format!("only {} of the {} nodes", open.len() - count, open.len()),
            format!("rebuild it for all nodes ({build}), or select by kubernetes.io/arch and kubernetes.io/os"),
        ),
    };
    let names = text::list_at_most(MOST_NAMED, unfit.iter().map(|(name, platform)| format!("{name} is {platform}")));
    let cause = format!("image {written} is not built for {}", text::list(lacking));
    Some(Finding::new(Code::WrongPlatform, cause, fix).quoting([
        format!("the registry has it for {}", text::list(built)),
        format!("{which} that the pod may be put on can run it: {names}"),
    ]))
}

/// One line for all that could not be found out.
pub(super) fn note(questions: &[Question], heard: &Heard) -> Option<String> {
    let mut doubts = BTreeMap::new();
    for (number, question) in questions.iter().enumerate() {
        if let Err(doubt) = heard.answers.get(&number).unwrap_or(&Err(Doubt::Silent)) {
            doubts.entry(&question.image.host).or_insert_with(|| doubt.to_string());
        }
    }
    let each = doubts.iter().map(|(host, doubt)| format!("{host} {doubt}"));
    (!doubts.is_empty()).then(|| format!("new images were not checked: {}", text::list_at_most(MOST_NAMED, each)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixed_cluster_is_told_to_build_for_all_or_to_select() {
        let [amd, arm] = ["amd64", "arm64"].map(|architecture| Platform::new("linux", architecture).unwrap());
        let open = [("a", amd.clone()), ("b", arm.clone())];
        assert_eq!(foreign("web", &[amd.clone(), arm], &open), None);
        let finding = foreign("web", &[amd], &open).unwrap();
        assert_eq!(finding.cause, "image web is not built for linux/arm64");
        assert!(finding.fix.contains("linux/amd64,linux/arm64") && finding.evidence[1].contains("1 of the 2 nodes"));
    }
}
