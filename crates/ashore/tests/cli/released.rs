//! Nothing of the first release's interface goes missing. `tests/released` has the lists; more may be added.

use std::{collections::BTreeSet, fs::read_to_string};

use ashore_report::Code;
use serde_json::Value;

use crate::support::{lab::*, released, repository, run};

/// The rest of each line of the snapshot that begins with `kind`.
fn listed(kind: &str) -> Vec<String> {
    let snapshot = released("interface.txt");
    let lines: Vec<_> = snapshot.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' ')).collect();
    assert!(!lines.is_empty(), "{kind}");
    lines.into_iter().map(str::to_owned).collect()
}

/// The text of all files below `folder`, but for tests.
fn text_of(folder: &str) -> String {
    let entries = walkdir::WalkDir::new(repository().join(folder)).into_iter();
    let files = entries.filter_entry(|entry| entry.file_name() != "tests").map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.is_file()).map(|path| read_to_string(path).unwrap()).collect()
}

/// `--help` comes last, so all before it is parsed and nothing is run.
#[test]
fn every_command_flag_and_value_is_still_taken() {
    let lab = Lab::offline();
    let parsed = |line: &str| run(&mut lab.bare(&format!("{line} --help")));
    for wrong in ["aply", "apply --no-such-flag", "apply --color sometimes", "completions dos"] {
        parsed(wrong).exits(2);
    }
    for command in listed("command") {
        lab.ashore(&format!("help {command}")).ok();
    }
    for line in listed("switch").into_iter().chain(listed("value")) {
        parsed(&line).ok();
    }
    for line in listed("option") {
        parsed(&line).exits(2).says("a value is required");
    }
    for line in listed("short") {
        let (command, pair) = line.split_once(' ').unwrap();
        parsed(command).ok().says(&pair.replace(' ', ", "));
    }
}

#[test]
fn every_finding_code_is_still_known() {
    for code in listed("code") {
        assert_eq!(code.parse::<Code>().ok().map(|known| known.to_string()), Some(code));
    }
}

#[test]
fn every_annotation_and_variable_is_still_in_the_manual_and_the_code() {
    let has = |text: &str, name: &str| {
        text.split(|letter: char| !letter.is_alphanumeric() && !"_-./".contains(letter)).any(|word| word == name)
    };
    let (manual, code) = (text_of("docs"), text_of("crates"));
    for name in ["annotation", "label", "variable"].into_iter().flat_map(listed) {
        assert!(has(&manual, &name) && has(&code, &name), "{name}");
    }
    for name in listed("library-variable") {
        assert!(has(&manual, &name), "{name}");
    }
    let paths = Lab::offline().ashore("paths -o shell").ok().stdout;
    for name in listed("shell-variable") {
        assert!(paths.lines().any(|line| line.starts_with(&format!("{name}="))), "{name}");
    }
}

/// Adds each field below `schema` by its path, with each of its types and values. How definitions are named or split
/// does not count.
fn add_fields(root: &Value, schema: &Value, path: &str, within: &[&str], found: &mut BTreeSet<String>) {
    let each = |keyword: &str| match &schema[keyword] {
        Value::Null => &[],
        Value::Array(several) => several.as_slice(),
        one => std::slice::from_ref(one),
    };
    found.insert(path.to_owned());
    found.extend(each("type").iter().map(|name| format!("{path}: {name}")));
    found.extend(each("enum").iter().chain(each("const")).map(|value| format!("{path} = {value}")));
    if let Some(name) = schema["$ref"].as_str().filter(|name| !within.contains(name)) {
        add_fields(root, root.pointer(&name[1..]).unwrap(), path, &[within, &[name]].concat(), found);
    }
    for (keyword, step) in
        [("anyOf", ""), ("oneOf", ""), ("allOf", ""), ("items", "[]"), ("additionalProperties", ".*")]
    {
        for part in each(keyword).iter().filter(|part| **part != false) {
            add_fields(root, part, &format!("{path}{step}"), within, found);
        }
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        add_fields(root, field, &format!("{path}.{name}"), within, found);
    }
}

#[test]
fn every_field_and_value_of_the_schemas_is_still_there() {
    let fields = |text: String| {
        let (schema, mut found) = (text.parse().unwrap(), BTreeSet::new());
        add_fields(&schema, &schema, "", &[], &mut found);
        found
    };
    for (name, sample) in
        [("report.schema.json", r#".objects[].action = "kept""#), ("stack.schema.json", r#".steps[].state = "absent""#)]
    {
        let (then, now) =
            (fields(released(name)), fields(read_to_string(repository().join("docs").join(name)).unwrap()));
        assert!(then.contains(sample), "{then:?}");
        assert_eq!(then.difference(&now).collect::<Vec<_>>(), [""; 0], "{name}");
    }
}

#[test]
fn a_dump_is_judged_as_it_was() {
    let verdict = |report: &Value| {
        let facts = |list: &str, fields: [&str; 4]| -> BTreeSet<_> {
            report[list].as_array().unwrap().iter().map(|item| fields.map(|field| item[field].to_string())).collect()
        };
        (
            facts("objects", ["kind", "name", "health", "reason"]),
            facts("findings", ["code", "severity", "object", "container"]),
        )
    };
    let lab = Lab::offline();
    for (folder, namespace) in [("dump", "released-dump"), ("7c9017e/dump", "released-7c9017e-dump")] {
        lab.write("dump.yaml", &released(&format!("{folder}/dump.yaml")));
        let run = run(&mut lab.bare(&format!("why -n {namespace} --dump dump.yaml --json")));
        assert_eq!(verdict(&run.json), verdict(&released(&format!("{folder}/why.json")).parse().unwrap()));
        run.exits(1).says("no database");
    }
}
