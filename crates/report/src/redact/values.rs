//! Values that are no secret, though they stand under a name that secrets go by.

/// One of these is in most names of Secrets.
#[rustfmt::skip]
const WORDS_OF_OBJECT_NAMES: [&str; 22] = [
    "auth", "ca", "cert", "certificate", "certs", "config", "credentials", "creds", "db", "env", "key", "keys", "login",
    "password", "pull", "regcred", "registry", "secret", "secrets", "ssl", "tls", "token",
];
const WAYS_TO_LOG_IN: [&str; 5] = ["md5", "oauth2", "pbkdf2", "scram-sha-256", "x509"];
/// A longer number may be a PIN.
const MOST_DIGITS: usize = 5;

/// Nothing, a switch, a placeholder, a variable or a path.
pub(super) fn is_a_reference(value: &str) -> bool {
    let value = value.trim();
    let is_enclosed = |(open, close): &(&str, &str)| value.starts_with(open) && value.ends_with(close);
    let is_a_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(char::is_uppercase) && name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
    });
    ["", "VALUE", "...", "…", "{}", "[]", super::MASK].contains(&value)
        || ["true", "false", "yes", "no", "on", "off", "null"].iter().any(|word| value.eq_ignore_ascii_case(word))
        || [("$(", ")"), ("${", "}"), ("{{", "}}"), ("<", ">")].iter().any(is_enclosed)
        || is_a_variable
        || is_a_path(value)
}

/// Base64 may begin with a slash too, but it has no dot, and no plain words.
fn is_a_path(value: &str) -> bool {
    let Some(rest) = ["/", "./", "../", "~/"].iter().find_map(|start| value.strip_prefix(start)) else { return false };
    let is_an_extension =
        |last: &str| (2..=6).contains(&last.len()) && last.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let has_an_extension = rest.rsplit_once('.').is_some_and(|(_, last)| is_an_extension(last));
    !value.contains(char::is_whitespace) && (has_an_extension || (rest.contains('/') && is_a_name(rest)))
}

/// A small number, a duration, a URL, or a whole file or sentence. The last two are searched by themselves.
pub(super) fn is_an_option(value: &str) -> bool {
    let number = ["ms", "s", "m", "h", "d"].iter().find_map(|unit| value.strip_suffix(unit)).unwrap_or(value);
    (number.len() <= MOST_DIGITS && number.parse::<u32>().is_ok())
        || value.contains("://")
        || value.trim().contains(char::is_whitespace)
}

/// Words as people name objects and keys: `web-tls`, `db-login-v2`, `kubernetes.io/hostname`.
pub(super) fn is_a_name(value: &str) -> bool {
    let parts: Vec<_> = value.split(['-', '.', '/', '_']).collect();
    let is_a_word = |part: &str| part.len() <= 20 && part.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_a_version = |part: &str| {
        let is_short = part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        is_short || (part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    // Kubernetes and kustomize end a generated name in characters that can spell no word.
    let is_a_hash =
        |part: &str| part.len() <= 10 && part.bytes().all(|byte| b"bcdfghjklmnpqrstvwxz2456789".contains(&byte));
    WAYS_TO_LOG_IN.contains(&value)
        || parts.iter().all(|part| is_a_word(part) || (parts.len() > 1 && (is_a_version(part) || is_a_hash(part))))
}

/// `db-credentials` or `shop/web`, but not `horse-battery-staple` or `top-secret`.
pub(super) fn is_an_object_name(value: &str) -> bool {
    let parts = || value.split(['-', '.', '_']);
    let is_a_boast = parts().any(|part| ["super", "top", "very"].contains(&part));
    is_a_name(value)
        && !is_a_boast
        && (value.contains('/') || parts().any(|part| WORDS_OF_OBJECT_NAMES.contains(&part)))
}
