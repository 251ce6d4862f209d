#![cfg(test)]

use ashore_manifest::{Depth, Loader, Manifests, Source, SourceFile, Variables, read_documents, to_yaml};
use ashore_report::{Event, FieldPath, Finding, Printer, Redactor, Reporter};
use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

const HEAD: &str = "apiVersion: t.io/v1\nkind: T\nmetadata:\n  name: a\n";

struct Silent;

impl Printer for Silent {
    fn print(&mut self, _: &Event, _: Option<&str>) {}
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Manifests, Vec<Finding>> {
    let file = SourceFile::read("f.yaml", bytes.as_ref()).map_err(|fault| vec![*fault])?;
    let mut manifests = Manifests::default();
    let faults = manifests.read(&file);
    if faults.is_empty() { Ok(manifests) } else { Err(faults) }
}

fn fault(text: &str) -> Finding {
    read(text).unwrap_err().remove(0)
}

/// Each case holds what kubectl 1.34.3 read from it.
#[test]
fn reads_awkward_yaml_as_kubectl_does() {
    let mut wrong = Vec::new();
    for line in include_str!("kubectl-cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let bytes = match case["text"].as_str() {
            Some(text) => text.as_bytes().to_vec(),
            None => STANDARD.decode(case["base64"].as_str().unwrap()).unwrap(),
        };
        let specs = |read: Manifests| read.objects.iter().map(|object| object.body["spec"].clone()).collect();
        let read: Value = read(bytes).map_or(Value::Null, specs);
        if read != case["specs"] {
            wrong.push(format!("{}: read {read}, kubectl read {}", case["name"], case["specs"]));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_field_knows_its_line() {
    let text = "# note\n---\napiVersion: v1\nkind: List\nitems:\n- apiVersion: t.io/v1\n  kind: T\n  metadata: {name: a}\n  \
                base: &base\n    image: x\n  data:\n    app.conf: y\n  containers:\n  - name: one\n  - name: two\n    <<: *base\n";
    let object = read(text).unwrap().objects.remove(0);
    let line = |path| object.origin.as_ref().unwrap().locate(&FieldPath::parse(path)).line.unwrap();
    assert_eq!(line("kind"), 7);
    assert_eq!(line(".data.app.conf"), 12);
    assert_eq!(line("containers[name=two]"), 15);
    assert_eq!(line("containers[1].image"), 10, "a merged field is where its anchor is");
    assert_eq!(line("containers[0].absent.deeper"), 14, "an absent field is at the nearest one around it");
}

#[test]
fn concatenated_json_keeps_its_lines() {
    let object = |name| format!("{:#}\n", json!({"apiVersion": "v1", "kind": "T", "metadata": {"name": name}}));
    let second = read(object("a") + &object("b")).unwrap().objects.remove(1);
    assert_eq!(second.origin.unwrap().locate(&FieldPath::parse("metadata.name")).line, Some(12));
}

#[test]
fn items_of_a_typed_list_take_its_kind() {
    let read = read("{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}").unwrap();
    assert_eq!(read.objects[0].key.to_string(), "ConfigMap/a");
}

#[test]
fn a_syntax_error_has_the_line_of_the_file() {
    let finding = fault(&format!("{HEAD}spec: 1\n---\n{HEAD}spec:\n  a: 1\n   b: 2\n"));
    assert_eq!(finding.source.unwrap().line, Some(13));
}

#[test]
fn a_repeated_key_is_a_warning_but_overriding_a_merge_is_not() {
    let warnings = read(format!("{HEAD}a: &a {{k: 1}}\nb: {{<<: *a, k: 2}}\nc: 1\nc: 2\n")).unwrap().warnings;
    assert_eq!(warnings.iter().map(|warning| warning.source.as_ref().unwrap().line).collect::<Vec<_>>(), [Some(8)]);
}

#[test]
fn an_object_that_would_replace_the_one_above_it_is_refused() {
    let second = HEAD.replace("name: a", "name: b");
    let list = |name| {
        format!("apiVersion: v1\nkind: List\nitems:\n- {{apiVersion: v1, kind: T, metadata: {{name: {name}}}}}\n")
    };
    let item = |name| format!(" apiVersion: v1\n  kind: T\n  metadata: {{name: {name}}}\n");
    let json = |name| format!("\"apiVersion\": \"v1\", \"kind\": \"T\", \"metadata\": {{\"name\": \"{name}\"}}");
    for (text, line, fix) in [
        (format!("{HEAD}{second}"), 5, "---"),
        (format!("{HEAD}{HEAD}"), 5, "---"),
        (format!("{second}---\n{HEAD}x: 1\nx: 2\n\n# next\n{second}"), 14, "---"),
        (format!("{HEAD}metadata: {{name: b}}\nkind: U\napiVersion: v1\n"), 5, "---"),
        (format!("{HEAD}metadata: {{name: b}}\n"), 5, "---"),
        // `cat` of a file with no last line feed.
        (format!("{HEAD}data: |\n  text{second}"), 7, "---"),
        (format!("{HEAD}data: text---\n{second}"), 6, "---"),
        (list("a") + &list("b"), 5, "---"),
        (format!("apiVersion: v1\nkind: List\nitems:\n-{} {}", item("a"), item("b")), 7, "dash"),
        (format!("{{{},\n\t{}}}", json("a"), json("b")), 2, "{ and }"),
    ] {
        let finding = fault(&text);
        assert!(finding.is_error() && finding.fix.contains(fix), "{finding:?}");
        assert_eq!(finding.source.unwrap().line, Some(line), "{text}");
    }
    assert!(fault(&format!("{HEAD}{second}")).cause.contains("T/a"));
}

#[test]
fn a_repeated_key_that_replaces_no_object_stays_a_warning() {
    for text in [
        format!("{HEAD}kind: T\n"),
        format!("{HEAD}apiVersion: t.io/v1\nkind: T\n"),
        format!("{HEAD}metadata: {{name: a, labels: {{x: z}}}}\n"),
        format!("metadata: {{labels: {{x: z}}}}\n{HEAD}"),
        format!("{HEAD}spec: 1\nspec: 2\n"),
        format!("{HEAD}spec: {{kind: A, metadata: {{name: a}}, kind: B, metadata: {{name: b}}}}\n"),
        r#"{"apiVersion": "v1", "kind": "T", "metadata": {"name": "a"}, "x": "\":", "x": 2}"#.into(),
    ] {
        let read = read(&text).unwrap();
        assert!(read.objects.len() == 1 && !read.warnings.is_empty(), "{text}");
    }
}

/// As kubectl 1.34.3 reads each.
#[test]
fn a_merge_key_may_have_a_tag() {
    let (merged, kept) = (json!({"x": "z"}), json!({"<<": {"x": "z"}}));
    for (key, expected) in [
        ("!!merge <<", &merged),
        ("!!merge '<<'", &merged),
        ("!<tag:yaml.org,2002:merge> <<", &merged),
        ("! <<", &merged),
        ("'<<'", &kept),
        ("!!str <<", &kept),
        ("!!merge other", &json!({"other": {"x": "z"}})),
    ] {
        let read = read(format!("{HEAD}base: &base {{x: z}}\nspec:\n  {key}: *base\n")).unwrap();
        assert_eq!(&read.objects[0].body["spec"], expected, "{key}");
    }
}

#[test]
fn only_a_file_with_nothing_written_in_it_is_empty() {
    let loader = Loader {
        enables_helm: false,
        reporter: &Reporter::new("", Redactor::default(), Box::new(Silent)),
        variables: &Variables::default(),
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (name, bytes, is_empty) in [
        ("a.yaml", &b""[..], true),
        ("a.json", b" \r\n\t\n", true),
        ("a.yaml", b"\xef\xbb\xbf", true),
        ("a.yaml", b"\xff\xfe", true),
        ("a.yaml", b"---\n", true),
        ("a.yaml.hb", b"", true),
        ("a.yaml", b"# nothing yet\n", false),
        ("a.yaml.hb", b"{{#if wanted}}kind: T{{/if}}", false),
    ] {
        let read = runtime.block_on(loader.read(vec![SourceFile::read(name, bytes)])).unwrap();
        assert_eq!((read.empty_files.len(), read.warnings.len()), (usize::from(is_empty), 0), "{name}: {bytes:?}");
    }
}

#[test]
fn what_is_not_a_manifest_is_named_with_the_reason() {
    for (text, reason) in [("replicas: 3", "no apiVersion and no kind"), ("- a", "a list"), ("hello", "plain text")] {
        let cause = fault(text).cause;
        assert!(cause.starts_with("f.yaml is not a Kubernetes manifest") && cause.contains(reason), "{cause}");
    }
}

#[test]
fn limits_are_enforced() {
    let nested = format!("{}1{}", "[".repeat(101), "]".repeat(101));
    assert!(fault(&format!("{HEAD}spec: {nested}")).cause.contains("100 levels"));
    assert!(fault(&format!("{{\"spec\": {nested}}}")).cause.contains("100 levels"));
    let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, vec![format!("*a{n}"); 9].join(","));
    let bomb: String = (0..20).map(level).collect();
    assert!(fault(&format!("{HEAD}a0: &a0 lol\n{bomb}")).cause.contains("aliases expand past"));

    let folder = tempfile::tempdir().unwrap();
    let huge = folder.path().join("huge.yaml");
    std::fs::File::create(&huge).unwrap().set_len(257 << 20).unwrap();
    assert!(SourceFile::open(&huge).unwrap_err().cause.contains("256 MiB"));
}

#[test]
fn no_line_of_a_secret_is_quoted() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
    for tail in ["data: {pin: hunter!}", "stringData: {pin: 1234}", "data: {pin: \"hunter", "data: hunter"] {
        let finding = fault(&format!("{secret}{tail}"));
        assert!(!format!("{finding:?}").contains("hunter") && !finding.cause.contains("1234"), "{finding:?}");
        assert_eq!(finding.source.unwrap().text, None);
    }
}

#[test]
fn a_folder_is_read_in_order_without_its_stray_files() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, text: String| {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    let object = |name| HEAD.replace("name: a", &format!("name: {name}"));
    write("b.YAML", object("b"));
    write("a.yml", object("a"));
    write("süb/c.yaml", object("c"));
    for stray in ["README.md", "._a.yaml", ".git/x.yaml", "a.yml~"] {
        write(stray, "\0".into());
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let loader = Loader {
        enables_helm: false,
        reporter: &Reporter::new("", Redactor::default(), Box::new(Silent)),
        variables: &Variables::default(),
    };
    let load = |depth| runtime.block_on(loader.load(&[Source::recognise(folder.path().into(), depth)], &[]));
    let names = |depth| load(depth).unwrap().objects.into_iter().map(|object| object.key.name).collect::<Vec<_>>();
    assert_eq!(names(Depth::Recursive), ["a", "b", "c"]);
    assert_eq!(names(Depth::TopLevel), ["a", "b"]);

    write("z.yaml", format!("\n{}", object("a")));
    let cause = load(Depth::Recursive).unwrap_err().findings.remove(0).cause;
    assert!(cause.contains("a.yml:4") && cause.contains("z.yaml:5"), "{cause}");

    write("süb/Chart.yaml", String::new());
    assert!(load(Depth::Recursive).unwrap_err().findings[0].cause.contains("süb is a Helm chart"));
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = prop_oneof![
        "[-+.0-9_xoeE]{0,5}",
        "[ynYN~]|on|off|null|<<|---",
        "[ a\n\t#:'\"-]{0,8}",
        "\\PC{0,12}",
        "[a ]{90,120}"
    ];
    let leaf = prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), any::<i64>().prop_map(Value::from)];
    let leaf = prop_oneof![1 => leaf, 4 => text.clone().prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text.clone(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(value in any_value()) {
        let document = json!({"spec": value});
        for text in [to_yaml(&document), document.to_string()] {
            let read = read_documents(&SourceFile::new("f", &text), &mut Vec::new()).remove(0);
            prop_assert_eq!(read.map(|read| read.value), Ok(document.clone()), "{}", text);
        }
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_place(text in "[-a&*<:!|>\\[\\]{},#'\"\n\r\t é]{0,60}") {
        for finding in read(format!("{HEAD}{text}")).err().unwrap_or_default() {
            prop_assert!(finding.source.is_some_and(|source| source.line.is_some()));
        }
    }
}

#[test]
fn any_line_end_gives_the_same_objects_and_lines() {
    let text = "# two\nkind: A\napiVersion: v1\nmetadata: {name: a}\ndata: |\n  x\n  y\n---\nkind: B\napiVersion: v1\nmetadata: {name: b}\n";
    for end in ["\n", "\r\n", "\r"] {
        let objects = read(text.replace('\n', end)).unwrap().objects;
        assert_eq!((objects.len(), &objects[0].body["data"]), (2, &"x\ny\n".into()), "{end:?}");
        assert_eq!(objects[1].origin.as_ref().unwrap().locate(&FieldPath::parse("metadata.name")).line, Some(11));
    }
}
