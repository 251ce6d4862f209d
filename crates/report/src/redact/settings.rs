//! Secrets that are known by where they stand: under a secret's name, or as the password of a URL.

use std::ops::Range;

use serde_json::Value;

use super::{
    MASK,
    names::{is_a_reference, is_secret_name, is_secret_setting},
    needles::masked,
};
use crate::{FieldPath, Segment};

/// A user name with no password is a token if it is this long.
const SHORTEST_TOKEN: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Text {
    /// The value of a field, which may be a whole file of settings.
    Field,
    /// A log or a message, where `token: has expired` is a sentence.
    Prose,
}

/// The name that the value at `path` goes by: `password` for `data.password` and for `env[name=password].value`.
pub(super) fn name_at(path: &FieldPath) -> &str {
    match path.0.as_slice() {
        [.., Segment::Match(fields), Segment::Key(last)] if last == "value" => {
            fields.first().map_or("", |(_, name)| name)
        }
        [.., Segment::Key(name), Segment::Key(last)] if last == "value" => name,
        [.., Segment::Key(name)] => name,
        _ => "",
    }
}

/// Masks each such secret within `value`, which goes by `name`.
pub(super) fn mask(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_secret_setting(name, text) => *value = MASK.into(),
        Value::Number(number) if is_secret_setting(name, &number.to_string()) => *value = MASK.into(),
        Value::String(text) => mask_within(text),
        Value::Array(items) => {
            let mut flag = String::new();
            for item in items {
                let is_a_flag = |word: &&str| word.starts_with("--") && !word.contains(['=', ' ']);
                let next_flag = item.as_str().filter(is_a_flag).unwrap_or_default().to_owned();
                mask(if flag.is_empty() || !next_flag.is_empty() { name } else { &flag }, item);
                flag = next_flag;
            }
        }
        Value::Object(fields) => {
            let own_name = fields.get("name").and_then(Value::as_str).unwrap_or(name).to_owned();
            for (key, field) in fields {
                mask(if key == "value" { &own_name } else { key }, field);
            }
        }
        _ => {}
    }
}

/// JSON in a string, such as kubectl's copy of the last manifest, is read as JSON, since its names and values lie apart.
fn mask_within(text: &mut String) {
    if text.starts_with(['{', '['])
        && text.contains("\"value\"")
        && let Ok(plain) = text.parse::<Value>()
    {
        let mut hidden = plain.clone();
        mask("", &mut hidden);
        if hidden != plain {
            *text = hidden.to_string();
        }
        return;
    }
    let found = find(text, Text::Field);
    if !found.is_empty() {
        *text = masked(text, found);
    }
}

/// Where such secrets are in `text`.
pub(super) fn find(text: &str, kind: Text) -> Vec<Range<usize>> {
    let (mut found, mut offset) = (Vec::new(), 0);
    for line in text.split('\n') {
        let logins = line.match_indices("://").filter_map(|(at, _)| url_password(line, at + "://".len()));
        let of_mysql = line.match_indices("@tcp(").filter_map(|(at, _)| mysql_password(line, at));
        let settings = line.match_indices(['=', ':', ' ']).filter_map(|(at, _)| setting_at(line, at, kind));
        found.extend(logins.chain(of_mysql).chain(settings).map(|range| offset + range.start..offset + range.end));
        offset += line.len() + 1;
    }
    found
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "\"'`".contains(character)
}

/// `start` is just after the scheme. People leave `@` and `/` in a password unescaped.
fn url_password(line: &str, start: usize) -> Option<Range<usize>> {
    let url = line[start..].split(|character: char| character.is_whitespace() || character == '"').next()?;
    let url = url.split("://").next()?;
    let first = url.find('@')?;
    let host_end = url[first..].find('/').map_or(url.len(), |slash| first + slash);
    let login = &url[..url[..host_end].rfind('@')?];
    let Some((user, password)) = login.split_once(':') else {
        return (login.len() >= SHORTEST_TOKEN && !login.contains('/')).then(|| start..start + login.len());
    };
    let is_a_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!user.contains('/') && !is_a_port && !is_a_reference(password))
        .then(|| start + user.len() + 1..start + login.len())
}

/// `user:password@tcp(host)`, as Go's driver takes it.
fn mysql_password(line: &str, end: usize) -> Option<Range<usize>> {
    let (_, password) = line[..end].rsplit(ends_a_word).next()?.split_once(':')?;
    (!is_a_reference(password) && !password.starts_with("//")).then(|| end - password.len()..end)
}

/// The secret value of the setting whose `=`, `:` or space is at `separator`.
fn setting_at(line: &str, separator: usize, kind: Text) -> Option<Range<usize>> {
    let sign = line.as_bytes()[separator];
    let head = if sign == b' ' { &line[..separator] } else { line[..separator].trim_end() };
    let head = head.trim_end_matches(['"', '\'', '\\']);
    let lead = head.trim_end_matches(|character: char| character.is_ascii_alphanumeric() || "_.-".contains(character));
    let name = &head[lead.len()..];
    if name.is_empty() || (sign == b' ' && kind == Text::Prose && !name.starts_with("--")) || !is_secret_name(name) {
        return None;
    }
    let after = &line[separator + 1..];
    let rest = after.trim_start();
    let (start, is_spaced) = (line.len() - rest.len(), rest.len() < after.len());
    let starts_the_line = matches!(lead.trim(), "" | "-" | "export");
    if sign == b' ' && !name.starts_with("--") && !(starts_the_line && rest.split_whitespace().count() == 1) {
        return None;
    }
    let range = match quoted(rest) {
        Some(range) => range,
        // A port, a tag, a comparison, the next flag, or an empty value.
        None if (sign == b':' && !is_spaced) || rest.starts_with(['=', '|', '>', '{', '[']) => return None,
        None if sign == b' ' && rest.starts_with(['-', ':']) => return None,
        None if sign == b'=' && is_spaced && !line[..separator].ends_with(' ') => return None,
        None => unquoted(rest, name, Setting { sign, starts_the_line, kind })?,
    };
    is_secret_setting(name, &rest[range.clone()]).then(|| start + range.start..start + range.end)
}

/// What is between the quotes that `text` begins with. They are escaped where JSON lies within JSON.
fn quoted(text: &str) -> Option<Range<usize>> {
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote))?;
    let inner = &text[quote.len()..];
    let close = inner.match_indices(quote).find(|(at, _)| !inner[..*at].ends_with('\\'));
    Some(quote.len()..quote.len() + close.map_or(inner.len(), |(at, _)| at))
}

struct Setting {
    sign: u8,
    starts_the_line: bool,
    kind: Text,
}

/// How much of `rest` is the value.
fn unquoted(rest: &str, name: &str, Setting { sign, starts_the_line, kind }: Setting) -> Option<Range<usize>> {
    let whole = rest.trim_end();
    let scheme = ["Bearer ", "Basic "].into_iter().find(|scheme| whole.starts_with(scheme)).map_or(0, str::len);
    let has_more_settings = sign == b'=' && whole.trim_end_matches('=').contains('=');
    if starts_the_line && kind == Text::Field && !has_more_settings && !name.starts_with("--") {
        return Some(scheme..whole.len());
    }
    let word = whole[scheme..].split(ends_a_word).next()?;
    // A password may have these in it, so they end it only before a further setting.
    let next_setting = word.match_indices(['&', ';', ',']).find(|(at, _)| {
        let following = &word[at + 1..];
        following.is_empty() || following.trim_end_matches('=').contains('=')
    });
    let value = &word[..next_setting.map_or(word.len(), |(at, _)| at)];
    let is_a_plain_word = value.trim_end_matches(['.', ':']).chars().all(char::is_alphabetic);
    let is_a_plain_name = name.chars().skip(1).all(char::is_lowercase);
    let is_last = scheme + value.len() == whole.len() || value.len() < word.len();
    let is_a_sentence = match sign {
        b':' => scheme == 0 && is_a_plain_word && (!is_last || (is_a_plain_name && !starts_the_line)),
        b' ' => kind == Text::Prose && is_a_plain_word,
        _ => false,
    };
    (!is_a_sentence).then(|| scheme..scheme + value.len())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn shown(text: &str, kind: Text) -> String {
        masked(text, find(text, kind))
    }

    #[test]
    fn a_secret_in_a_line_is_masked_and_the_rest_is_kept() {
        for line in [
            "postgres://app:%@db:5432/shop",
            "dial redis://:%@cache failed",
            "amqp://a:%@one,amqp://b:%@two",
            "app:%@tcp(db:3306)/shop",
            "jdbc:postgresql://db/shop?password=%&ssl=true",
            "Server=db;Password=%;Database=shop",
            "host=db password=% dbname=shop",
            "DB_PASSWORD=%",
            "export API_KEY='%'",
            "  clientSecret: %",
            r#"{"user": "a", "apiKey": "%", "b": 1}"#,
            r#"body={\"token\":\"%\"}"#,
            "serve --db-password % --port 80",
            "serve --token=% --port 80",
            "Authorization: Bearer %",
            "secret_key = %",
        ] {
            for (secret, kind) in [("Zq7x", Text::Field), ("Zq7x", Text::Prose), ("z@q/7+x", Text::Prose)] {
                // After a bare `@`, a `/` reads as the start of the path.
                let secret = if line.contains("%@") { secret.replace('/', "") } else { secret.into() };
                assert_eq!(shown(&line.replace('%', &secret), kind), line.replace('%', MASK));
            }
        }
        assert_eq!(
            shown("a: 1\npassword: two words\nrequirepass x", Text::Field),
            "a: 1\npassword: ***\nrequirepass ***"
        );
        assert_eq!(shown("  password: changeme", Text::Prose), "  password: ***");
        assert_eq!(shown("db://a:p/w@b", Text::Prose), "db://a:***@b");
    }

    #[test]
    fn what_only_speaks_of_a_secret_is_kept() {
        for line in [
            "password authentication failed for user \"app\"",
            "invalid token: expired",
            "sh: DB_PASSWORD: parameter not set",
            "KeyError: 'DB_PASSWORD'",
            "open /var/run/secrets/token: permission denied",
            "--password is required",
            "dial tcp auth:8080",
            "pull registry/token:v2",
            "oci://registry:5000/app@sha256:0a1b",
            "ssh://deploy@host:22/path",
            "postgres://app:$(DB_PASSWORD)@db",
            "DB_PASSWORD= DB_HOST=db",
            "existingSecret: db-login",
        ] {
            assert_eq!(shown(line, Text::Prose), line);
        }
    }

    #[test]
    fn a_secret_in_an_object_is_masked_and_names_are_kept() {
        let container = |secret: &str| {
            json!({
                "args": ["--password", secret, "--token-file", "token", "--api-key", "--port", "80"],
                "env": [
                    {"name": "DB_PASSWORD", "value": secret},
                    {"name": "VERSION", "value": "1.2"},
                    {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}},
                ],
                "auth": {"username": "app", "password": {"value": secret}, "existingSecret": "login"},
            })
        };
        let object = |secret: &str| json!({"container": container(secret), "copy": container(secret).to_string()});
        let mut masked = object("Zq7x");
        mask("", &mut masked);
        assert_eq!(masked, object(MASK));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_range_can_be_cut_out(text in r#"(password|--token|://|@tcp\(|Bearer |[é=:@/ "'\\;\n1a]){0,16}"#) {
            for range in [Text::Field, Text::Prose].into_iter().flat_map(|kind| find(&text, kind)) {
                prop_assert!(text.get(range).is_some());
            }
        }
    }
}
