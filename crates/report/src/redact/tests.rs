use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{secret::LAST_APPLIED, *};

fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": STANDARD.encode(value)}})
}

fn masked(values: &[&str], text: &str) -> String {
    let mut redactor = Redactor::default();
    values.iter().for_each(|value| redactor.learn_secret(&secret(value)));
    redactor.mask(text)
}

#[test]
fn short_values_are_left_in_free_text_but_not_in_an_answer_about_their_secret() {
    assert_eq!(masked(&["admin"], "admin logged in"), "admin logged in");
    assert_eq!(Redactor::scrub(&secret("admin"), "bad value admin"), "bad value ***");
}

#[test]
fn overlapping_values_leave_nothing() {
    assert_eq!(masked(&["aaaa-bbbb", "bbbb-cccc"], "<aaaa-bbbb-cccc>"), "<***>");
}

#[test]
fn each_line_of_a_value_is_masked() {
    assert_eq!(masked(&["first line\nsecond line\n"], "read second line"), "read ***");
}

#[test]
fn the_last_applied_annotation_is_masked_and_learnt() {
    let mut live = secret("the new value");
    live["metadata"] = json!({"annotations": {LAST_APPLIED: secret("the old value").to_string()}});
    let mut redactor = Redactor::default();
    redactor.learn_secret(&live);
    redactor.document(&mut live);
    assert_eq!(live["metadata"]["annotations"][LAST_APPLIED], MASK);
    assert_eq!(live["data"], json!({"key": MASK}));
    assert_eq!(redactor.mask("was the old value"), "was ***");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_form_of_a_value_survives(value in "[a-z][^*\n\r]{6,40}[a-z]", before in ".{0,20}", after in ".{0,20}") {
        for form in [value.clone(), STANDARD.encode(&value), json!(value).to_string().trim_matches('"').to_owned()] {
            let text = masked(&[&value], &format!("{before}{form}{after}"));
            prop_assert!(!text.contains(&form), "{text}");
        }
    }
}

#[test]
fn base64_in_wrapped_lines_is_decoded_as_the_server_does() {
    let mut redactor = Redactor::default();
    redactor.learn_secret(&json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "Y29ycmVj\ndC1ob3JzZQ==\n"}}));
    assert!(!redactor.mask("it is correct-horse").contains("correct-horse"));
}

#[test]
fn a_password_is_masked_however_it_is_quoted_or_encoded() {
    let password = "it's <a> p@ss&word";
    for form in [text::shell_word(password), "'it''s <a> p@ss&word'".into(), "it%27s%20%3Ca%3E%20p%40ss%26word".into()]
    {
        assert_eq!(masked(&[password], &form).trim_matches('\''), MASK, "{form}");
    }
    for user in ["a:", "ab:", "abc:"] {
        let header = masked(&[password], &STANDARD.encode(format!("{user}{password}")));
        assert!(header.contains(MASK) && header.len() <= 15, "{header}");
    }
}

#[test]
fn a_password_within_a_value_is_masked_by_itself() {
    for value in
        ["postgres://app:tr0ub4dor-3@db/shop", "host=db\npassword = tr0ub4dor-3", r#"{"a": 1, "token": "tr0ub4dor-3"}"#]
    {
        assert_eq!(masked(&[value], "login tr0ub4dor-3 refused by db"), "login *** refused by db", "{value}");
    }
}

#[test]
fn a_program_does_not_echo_what_it_was_given() {
    for (value, said, shown) in [
        ("*anchored", "unknown anchor 'anchored' referenced", "unknown anchor '***' referenced"),
        ("truncated-by-go", "cannot unmarshal !!str `truncat...` into map", "cannot unmarshal !!str `***` into map"),
        ("abc", "bad value abc.", "bad value ***."),
        ("web", "in templates/web.yaml: no webhook", "in templates/web.yaml: no webhook"),
        ("true", "must be true", "must be true"),
    ] {
        let mut redactor = Redactor::default();
        redactor.learn_argument(value);
        assert_eq!(redactor.echo(said), shown);
    }
}

#[test]
fn a_field_that_gets_a_confided_value_hides_its_old_one() {
    let change = |unknown, before: Option<Value>, after: Option<Value>| {
        let mut redactor = Redactor { unknown, ..Redactor::default() };
        ["new", "4711"].iter().for_each(|value| redactor.learn_marked(value));
        let mut change = FieldChange { path: "data.k".into(), before, after, drifted_by: None };
        redactor.change(&mut change, false);
        json!([change.before, change.after])
    };
    for (unknown, pair, shown) in [
        (Unknown::Nowhere, json!(["old", "new"]), json!([MASK, MASK])),
        (Unknown::Nowhere, json!([1234, 4711]), json!([MASK, MASK])),
        (Unknown::Nowhere, json!(["a=1\nb=old\n", "a=1\nb=new\n"]), json!(["a=1\n***\n", "a=1\nb=***\n"])),
        (Unknown::InRemovals, json!(["v1", "newer"]), json!(["v1", "newer"])),
        (Unknown::Nowhere, json!(["gone", null]), json!(["gone", null])),
        (
            Unknown::InRemovals,
            json!([{"name": "PW", "value": "old"}, null]),
            json!([{"name": "PW", "value": MASK}, null]),
        ),
        (Unknown::InChanges, json!(["one", "other"]), json!([MASK, MASK])),
    ] {
        let side = |index: usize| Some(pair[index].clone()).filter(|value| !value.is_null());
        assert_eq!(change(unknown, side(0), side(1)), shown, "{pair}");
    }
}

#[test]
fn one_release_that_lists_its_secrets_does_not_vouch_for_another() {
    for (has_unlisted_revision, is_masked) in [(false, false), (true, true)] {
        let redactor =
            Redactor { has_decrypted: true, knows_last_revision: true, has_unlisted_revision, ..Redactor::default() };
        assert_eq!(redactor.may_have_been_secret(&"old".into(), None), is_masked);
    }
}
