//! The ways in which one secret value may be written.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::syntax::{self, Text};

/// Longer values are keys and files, which nobody puts in a URL or on a command line.
pub(super) const LONGEST_PASSWORD: usize = 256;
const IN_A_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `value`, its lines, and the passwords within it, each plain, quoted and encoded.
pub(super) fn of(value: &str) -> Vec<String> {
    // Logs and diffs break a value into lines.
    let lines = || value.lines().map(str::trim);
    let mut forms = vec![value.to_owned(), STANDARD.encode(value), STANDARD_NO_PAD.encode(value)];
    forms.extend(lines().flat_map(|line| [line.to_owned(), in_json(line)]));
    let passwords = lines().flat_map(passwords_in).chain([value.trim()]);
    for password in passwords.filter(|password| password.len() <= LONGEST_PASSWORD) {
        forms.extend([
            password.to_owned(),
            in_json(password),
            // Go's JSON, and so Helm's and kustomize's.
            in_json(password).replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e"),
            password.replace('\'', r"'\''"),
            password.replace('\'', "''"),
            utf8_percent_encode(password, IN_A_URL).to_string(),
        ]);
        forms.extend((0..3).filter_map(|offset| within_base64(password, offset)));
    }
    forms.extend(as_a_float(value));
    forms
}

/// Helm reads a number in a values file as a float, and prints 12345678 as `1.2345678e+07`.
fn as_a_float(value: &str) -> Option<String> {
    let scientific = format!("{:e}", value.parse::<u64>().ok().filter(|number| *number >= 1_000_000)?);
    let (digits, exponent) = scientific.split_once('e')?;
    Some(format!("{digits}e+{exponent:0>2}"))
}

fn in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The characters that `text` alone decides where it is encoded as a part of something longer, such as `user:password`.
fn within_base64(text: &str, offset: usize) -> Option<String> {
    let rest = text.as_bytes().get(offset..)?;
    Some(STANDARD.encode(&rest[..rest.len() - rest.len() % 3]))
}

/// The password of a URL, and the values of settings with a secret's name, which a program may print by themselves.
pub(crate) fn passwords_in(text: &str) -> impl Iterator<Item = &str> {
    syntax::find(text, Text::Field).into_iter().map(|range| &text[range])
}
