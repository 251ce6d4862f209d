//! The manual stays in step with the program.

use std::{collections::BTreeSet, fs::read_to_string, path::PathBuf};

use ashore_report::{Code, Ends};

use crate::support::repository;

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = walkdir::WalkDir::new(repository().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let pages = docs
        .chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)))
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), read_to_string(path).unwrap()))
}

#[test]
fn each_code_is_explained_under_its_timing_with_a_fix() {
    let text = read_to_string(repository().join("docs/findings.md")).unwrap();
    let timings = [Ends::AtOnce, Ends::AfterGrace, Ends::AtTimeout, Ends::Never];
    let mut explained = BTreeSet::new();
    for (section, ends) in text.split("\n## ").skip(1).zip(timings) {
        for entry in section.split("\n### ").skip(1) {
            let code: Code = entry.lines().next().unwrap().parse().unwrap();
            assert!(code.ends() == ends && entry.contains("\nFix: ") && explained.insert(code), "{code}");
        }
    }
    assert_eq!(explained, Code::ALL.iter().copied().collect());
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                || read_to_string(&target).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{link} in {}", page.display());
        }
    }
}

#[test]
fn every_variable_is_on_the_one_page() {
    let read = |page: &str| read_to_string(repository().join(page)).unwrap();
    let (for_users, for_tests) = (read("docs/environment.md"), read("docs/development.md"));
    let files = walkdir::WalkDir::new(repository().join("crates")).into_iter().map(|entry| entry.unwrap().into_path());
    let sources = files.filter(|path| path.is_file() && path.iter().all(|part| part != "tests"));
    let code: String = sources.map(|path| read_to_string(path).unwrap()).collect();
    let names: Vec<_> = code
        .replace("\\\"", "")
        .split("\"ASHORE_")
        .skip(1)
        .map(|rest| rest.split(['"', ' ', '=']).next().unwrap().to_owned())
        .collect();
    assert!(!names.is_empty());
    for name in names {
        let page = if name.starts_with("TEST_") { &for_tests } else { &for_users };
        assert!(page.contains(&format!("`ASHORE_{name}`")), "ASHORE_{name}");
    }
}
