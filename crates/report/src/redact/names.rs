//! Which settings hold a secret, by their names.

/// A name that ends in one of these holds a secret, even with no break before it, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 12] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "requirepass",
    "masterauth",
    "token",
    "apikey",
    "apikeys",
    "authorization",
    "connectionstring",
    "dsn",
];
/// These count only as words of their own, or `bypass` would.
const SECRET_WORDS: [&str; 3] = ["pass", "pwd", "pw"];
/// These hold a secret, or name an object that does: `clientSecret`, but `tlsSecret`.
const AMBIGUOUS_WORDS: [&str; 6] = ["secret", "key", "auth", "credential", "credentials", "salt"];
/// Before an ambiguous word, these make it a secret.
const SECRET_QUALIFIERS: [&str; 18] = [
    "access",
    "account",
    "api",
    "app",
    "client",
    "consumer",
    "cookie",
    "encryption",
    "hmac",
    "jwt",
    "license",
    "licence",
    "master",
    "private",
    "secret",
    "session",
    "shared",
    "signing",
];
/// Before an ambiguous word, these make it the name of something.
const NAMING_QUALIFIERS: [&str; 16] = [
    "annotation",
    "cache",
    "checksum",
    "foreign",
    "idempotency",
    "label",
    "partition",
    "password",
    "primary",
    "public",
    "pull",
    "routing",
    "sort",
    "topology",
    "user",
    "username",
];
/// These leave a name as it is without them: `SECRET_KEY_BASE`, `passwordHash`.
const NEUTRAL_ENDINGS: [&str; 12] =
    ["b64", "base", "base64", "dev", "hash", "new", "old", "previous", "prod", "production", "staging", "value"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holds {
    Secret,
    /// The value decides.
    SecretOrName,
    Other,
}

/// Whether a setting of this name, such as `db.rootPassword`, may hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    classify(name) != Holds::Other
}

/// Whether `value` is a secret under this name, and not the name of an object, a file or a variable that holds one.
pub fn is_secret_setting(name: &str, value: &str) -> bool {
    match classify(name) {
        Holds::Secret => !is_a_reference(value),
        Holds::SecretOrName => !is_a_reference(value) && !is_a_name(value),
        Holds::Other => false,
    }
}

fn classify(name: &str) -> Holds {
    if !has_a_secret_stem(name) {
        return Holds::Other;
    }
    let setting = name.rsplit('.').next().unwrap_or(name);
    let mut words = words(name);
    let is_neutral = |word: &mut String| word.is_empty() || NEUTRAL_ENDINGS.contains(&word.as_str());
    while words.pop_if(is_neutral).is_some() {}
    let Some((last, before)) = words.split_last() else { return Holds::Other };
    let (joined, qualifier) = (words.concat(), before.last().map_or("", String::as_str));
    if setting.to_lowercase().starts_with("existing") || ["PWD", "OLDPWD"].contains(&name) {
        return Holds::Other;
    }
    if SECRET_ENDINGS.iter().any(|ending| joined.ends_with(ending)) || SECRET_WORDS.contains(&last.as_str()) {
        return Holds::Secret;
    }
    let Some(attached) = AMBIGUOUS_WORDS.iter().find_map(|word| last.strip_suffix(word)) else { return Holds::Other };
    let is_a_variable = !name.contains(char::is_lowercase);
    match if attached.is_empty() { qualifier } else { attached } {
        qualifier if SECRET_QUALIFIERS.contains(&qualifier) => Holds::Secret,
        qualifier if NAMING_QUALIFIERS.contains(&qualifier) => Holds::Other,
        // `monkey`, `oauth`.
        _ if !attached.is_empty() => Holds::Other,
        _ if is_a_variable && last != "auth" => Holds::Secret,
        _ => Holds::SecretOrName,
    }
}

/// Rules out most names without allocating, since every key of every object is asked about.
fn has_a_secret_stem(name: &str) -> bool {
    const STEMS: [&str; 10] = ["pas", "pw", "key", "tok", "secr", "auth", "cred", "dsn", "salt", "conn"];
    let has = |stem: &&str| name.as_bytes().windows(stem.len()).any(|part| part.eq_ignore_ascii_case(stem.as_bytes()));
    STEMS.iter().any(has)
}

/// The words of `dbPassword2`, `DB_PASSWORD` or `db-password`, in lower case and with no trailing number.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut word, mut follows_lower_case) = (Vec::new(), String::new(), false);
    for character in name.chars() {
        if !character.is_alphanumeric() || (character.is_uppercase() && follows_lower_case) {
            words.push(std::mem::take(&mut word));
        }
        if character.is_alphanumeric() {
            word.extend(character.to_lowercase());
        }
        follows_lower_case = character.is_lowercase();
    }
    if !NEUTRAL_ENDINGS.contains(&word.as_str()) {
        word.truncate(word.trim_end_matches(|character: char| character.is_ascii_digit()).len());
    }
    words.push(word);
    words
}

/// Nothing, a switch, a placeholder, a variable or a path.
pub(super) fn is_a_reference(value: &str) -> bool {
    let value = value.trim();
    let is_enclosed = |(open, close): &(&str, &str)| value.starts_with(open) && value.ends_with(close);
    let is_a_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(char::is_uppercase) && name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
    });
    ["", "true", "false", "null", "VALUE", "...", "…", super::MASK].contains(&value)
        || [("$(", ")"), ("${", "}"), ("{{", "}}"), ("<", ">")].iter().any(is_enclosed)
        || is_a_variable
        || (value.starts_with('/') && value[1..].contains('/') && is_a_name(&value[1..]))
}

/// Words as people name objects and keys: `web-tls`, `db-login-v2`, `kubernetes.io/hostname`.
fn is_a_name(value: &str) -> bool {
    let parts: Vec<_> = value.split(['-', '.', '/', '_']).collect();
    let is_a_word = |part: &str| part.len() <= 20 && part.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_a_version = |part: &str| {
        let is_short = part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        is_short || (part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    parts.iter().all(|part| is_a_word(part) || (parts.len() > 1 && is_a_version(part))) || is_secret_key_name(value)
}

/// `DB_PASSWORD`, as the key of a Secret that is referred to.
fn is_secret_key_name(value: &str) -> bool {
    value.contains('_') && value.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_from_the_name_of_one() {
        for (name, value) in [
            ("password", "changeme"),
            ("db.rootPassword", "x"),
            ("PGPASSWORD", "x"),
            ("DB_PASS", "x"),
            ("password2", "x"),
            ("apiKey", "abcdef"),
            ("APIKey", "abcdef"),
            ("api_key", "abcdef"),
            ("clientSecret", "my-client-secret"),
            ("oidc.client-secret", "abc"),
            ("AWS_SECRET_ACCESS_KEY", "abc"),
            ("SECRET_KEY_BASE", "abc"),
            ("STRIPE_KEY", "abc"),
            ("secretkey", "abc"),
            ("webhookSecret", "hunter2"),
            ("key", "Zq7xAb"),
            ("Authorization", "Bearer x"),
            ("token", "/9jAq+w/Zx"),
        ] {
            assert!(is_secret_setting(name, value), "{name}: {value}");
        }
        for (name, value) in [
            ("existingSecret", "Odd1"),
            ("auth.existingSecretPasswordKey", "pw"),
            ("tlsSecret", "web-tls-2024"),
            ("secretName", "Odd1"),
            ("imagePullSecret", "regcred1"),
            ("topologyKey", "kubernetes.io/hostname"),
            ("key", "password"),
            ("key", "DB_PASSWORD"),
            ("nginx.ingress.kubernetes.io/auth-secret", "basic-auth"),
            ("checksum/secret", "0a1b2c3d4e"),
            ("PUBLIC_KEY", "Zq7x"),
            ("AUTH", "ldap"),
            ("bypass", "Zq7x"),
            ("monkey", "Zq7x"),
            ("PWD", "/srv"),
            ("PASSWORD_FILE", "Zq7x"),
            ("TOKEN_TTL", "3600"),
            ("MAX_TOKENS", "4096"),
            ("VERSION", "1.2.3"),
            ("password", "$(DB_PASSWORD)"),
            ("token", "/run/secrets/token"),
            ("automountServiceAccountToken", "false"),
        ] {
            assert!(!is_secret_setting(name, value), "{name}: {value}");
        }
    }
}
