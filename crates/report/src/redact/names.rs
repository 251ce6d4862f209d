//! Which settings hold a secret, by their names.

use std::borrow::Cow;

use super::values::{is_a_name, is_a_reference, is_an_object_name, is_an_option};

/// A word that ends in one of these is a password, even with no break before it, as in `PGPASSWORD`.
const PASSWORD_WORDS: [&str; 7] = ["password", "passwords", "passwd", "passphrase", "pass", "pwd", "pw"];
const NOT_PASSWORDS: [&str; 6] = ["askpass", "bypass", "compass", "multipass", "overpass", "surpass"];
const OTHER_SECRET_ENDINGS: [&str; 7] =
    ["masterauth", "token", "apikey", "apikeys", "authorization", "connectionstring", "dsn"];
/// These hold a secret, or name an object that does: `clientSecret`, but `tlsSecret`.
const OBJECT_WORDS: [&str; 5] = ["secret", "secrets", "credential", "credentials", "creds"];
/// These hold a secret, or any other word: `apiKey`, but `topologyKey`.
const AMBIGUOUS_WORDS: [&str; 3] = ["key", "auth", "salt"];
/// Before one of those, these make it a secret.
#[rustfmt::skip]
const SECRET_QUALIFIERS: [&str; 20] = [
    "access", "account", "admin", "api", "app", "client", "consumer", "cookie", "encryption", "hmac", "jwt", "license",
    "licence", "master", "private", "secret", "session", "shared", "signing", "webhook",
];
/// These make it the name of something.
#[rustfmt::skip]
const NAMING_QUALIFIERS: [&str; 11] = [
    "annotation", "cache", "checksum", "external", "foreign", "idempotency", "label", "partition", "public", "pull",
    "topology",
];
/// These do so before `secret` alone: `tlsKey` is a key.
const OBJECT_QUALIFIERS: [&str; 6] = ["ca", "cert", "certificate", "password", "ssl", "tls"];
/// With these the value decides, even in the name of a variable.
const DOUBTFUL_QUALIFIERS: [&str; 6] = ["password", "primary", "routing", "sort", "user", "username"];
/// After a secret's name, these leave it as it is: `SECRET_KEY_BASE`, `passwordHash`, `token.txt`.
#[rustfmt::skip]
const NEUTRAL_ENDINGS: [&str; 13] = [
    "b64", "base", "base64", "dev", "hash", "new", "old", "previous", "prod", "production", "staging", "txt", "value",
];
/// After a secret's name, these say something about the secret: `PASSWORD_FILE`, `tokenTtl`.
#[rustfmt::skip]
const DESCRIBING_WORDS: [&str; 57] = [
    "alg", "algorithm", "annotations", "arn", "audience", "auth", "authentication", "backend", "class", "command",
    "create", "dir", "directory", "enabled", "encoder", "encryption", "endpoint", "env", "expiration", "expiry", "field",
    "file", "format", "from", "header", "host", "id", "issuer", "kind", "label", "labels", "length", "method", "mode",
    "name", "names", "namespace", "path", "pattern", "policy", "prefix", "provider", "ref", "regex", "reset", "scope",
    "service", "source", "store", "target", "template", "ttl", "type", "uri", "url", "user", "version",
];
/// A name that begins with one of these is a switch or a limit: `ALLOW_EMPTY_PASSWORD`, `maxTokens`.
const SWITCH_WORDS: [&str; 9] = ["allow", "disable", "enable", "existing", "has", "max", "min", "skip", "use"];
/// The shell's own variables, and nginx's directives that pass a request on.
const LOOKALIKES: [&str; 8] =
    ["PWD", "OLDPWD", "proxy_pass", "fastcgi_pass", "grpc_pass", "memcached_pass", "scgi_pass", "uwsgi_pass"];
/// The `key` of one of these is that of a label, a taint or a Secret.
const LISTS_OF_KEYS: [&str; 5] = ["items", "matchExpressions", "matchFields", "taints", "tolerations"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holds {
    Secret,
    /// Unless it is a small number, a duration or a URL.
    SecretOrOption,
    /// Unless it is that, or plain words.
    SecretOrWord,
    SecretOrObjectName,
    Other,
}

/// Whether a setting of this name, such as `db.rootPassword`, may hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    classify(name) != Holds::Other
}

/// Whether a setting of this name is for nothing but a secret.
pub(super) fn is_only_for_a_secret(name: &str) -> bool {
    classify(name) == Holds::Secret
}

/// Whether `value` is a secret under this name, and not the name of an object, a file or a variable that holds one.
pub fn is_secret_setting(name: &str, value: &str) -> bool {
    let is_harmless = match classify(name) {
        Holds::Other => return false,
        Holds::Secret => false,
        Holds::SecretOrOption => is_an_option(value),
        Holds::SecretOrWord => is_an_option(value) || is_a_name(value) || names_a_secret(value),
        Holds::SecretOrObjectName => is_an_object_name(value),
    };
    !is_harmless && !is_a_reference(value)
}

/// Whether a setting of this name may refer to an object, as `DB_SECRET` does.
pub(super) fn may_name_an_object(name: &str) -> bool {
    words(name).last().is_some_and(|last| OBJECT_WORDS.contains(&last.as_str()))
}

/// The name by which the field `key` of `parent` is judged: `admin_password` for `passwords.admin`.
pub(crate) fn name_within<'a>(parent: &str, key: &'a str) -> Cow<'a, str> {
    if key == "key" && (parent.ends_with("Ref") || LISTS_OF_KEYS.contains(&parent)) {
        return "".into();
    }
    if !parent.ends_with(['s', 'S']) || !is_secret_name(parent) || is_secret_name(key) {
        return key.into();
    }
    let collection = words(parent).concat();
    let singular = ["secret", "password", "token", "apikey"]
        .into_iter()
        .find(|word| collection.strip_suffix('s').is_some_and(|singular| singular.ends_with(word)));
    match singular.filter(|_| !words(key).iter().any(|word| DESCRIBING_WORDS.contains(&word.as_str()))) {
        Some(singular) => format!("{key}_{singular}").into(),
        None => key.into(),
    }
}

fn classify(name: &str) -> Holds {
    if !has_a_secret_stem(name) || LOOKALIKES.contains(&name) {
        return Holds::Other;
    }
    let setting = words(name.rsplit('.').next().unwrap_or(name));
    if setting.len() > 1 && SWITCH_WORDS.contains(&setting[0].as_str()) {
        return Holds::Other;
    }
    // A count of tests that pass has this name too.
    if name == "pass" {
        return Holds::SecretOrOption;
    }
    let all = words(name);
    // What comes before a slash is the domain of an annotation.
    let first = all.len() - words(name.rsplit('/').next().unwrap_or(name)).len();
    let is_a_variable = !name.contains(char::is_lowercase);
    let mut has_other_ending = false;
    for (index, word) in all.iter().enumerate().skip(first).rev() {
        let is_a_password = is_a_password_word(word);
        match classify_last(&all[..=index], is_a_variable && !has_other_ending) {
            Some(holds) if !has_other_ending => return holds,
            Some(Holds::Secret) if is_a_password => return Holds::SecretOrOption,
            Some(Holds::Secret | Holds::SecretOrOption | Holds::SecretOrObjectName) => return Holds::SecretOrWord,
            Some(Holds::SecretOrWord | Holds::Other) => return Holds::Other,
            None if DESCRIBING_WORDS.contains(&word.as_str()) => return Holds::Other,
            None => has_other_ending |= !NEUTRAL_ENDINGS.contains(&word.as_str()),
        }
    }
    Holds::Other
}

pub(super) fn names_a_password(name: &str) -> bool {
    words(name).iter().any(|word| is_a_password_word(word))
}

fn is_a_password_word(word: &str) -> bool {
    PASSWORD_WORDS.iter().any(|ending| word.ends_with(ending)) && !NOT_PASSWORDS.contains(&word)
}

/// What the last of `words` says, if it is one that secrets go by.
fn classify_last(words: &[String], is_a_variable: bool) -> Option<Holds> {
    let (last, before) = words.split_last()?;
    let previous = before.last().map_or("", String::as_str);
    let last_two = format!("{previous}{last}");
    if is_a_password_word(last) || last == "pat" || OTHER_SECRET_ENDINGS.iter().any(|end| last_two.ends_with(end)) {
        return Some(Holds::Secret);
    }
    if last.ends_with("tokens") {
        return Some(Holds::SecretOrOption);
    }
    let mut endings = OBJECT_WORDS.into_iter().chain(AMBIGUOUS_WORDS);
    let (word, attached) = endings.find_map(|word| Some((word, last.strip_suffix(word)?)))?;
    let is_an_object = OBJECT_WORDS.contains(&word);
    let unless_a_name = if is_an_object { Holds::SecretOrObjectName } else { Holds::SecretOrWord };
    Some(match if attached.is_empty() { previous } else { attached } {
        qualifier if SECRET_QUALIFIERS.contains(&qualifier) => Holds::Secret,
        "auth" if word == "key" => Holds::Secret,
        qualifier if NAMING_QUALIFIERS.contains(&qualifier) => Holds::Other,
        qualifier if is_an_object && OBJECT_QUALIFIERS.contains(&qualifier) => Holds::Other,
        qualifier if DOUBTFUL_QUALIFIERS.contains(&qualifier) => unless_a_name,
        // `monkey`, `oauth`.
        _ if !attached.is_empty() && !is_an_object => return None,
        _ if is_a_variable && word != "auth" => Holds::Secret,
        _ => unless_a_name,
    })
}

/// `DB_PASSWORD` or `adminPassword`, as the key of a Secret that is referred to.
fn names_a_secret(value: &str) -> bool {
    let is_a_variable = value.contains('_') && value.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
    let is_camel_case =
        value.starts_with(char::is_lowercase) && value.chars().all(|letter| letter.is_ascii_alphabetic());
    is_a_variable || (is_camel_case && words(value).len() > 1 && is_secret_name(value))
}

/// Rules out most names without allocating, since every key of every object is asked about.
fn has_a_secret_stem(name: &str) -> bool {
    const STEMS: [&str; 10] = ["pas", "pw", "key", "tok", "secr", "auth", "cred", "dsn", "salt", "conn"];
    let is = |part: &[u8], stem: &str| part.eq_ignore_ascii_case(stem.as_bytes());
    let has = |stem: &&str| name.as_bytes().windows(stem.len()).any(|part| is(part, stem));
    STEMS.iter().any(has) || name.as_bytes().last_chunk::<3>().is_some_and(|last| is(last, "pat"))
}

/// The words of `dbPassword2`, `DB_PASSWORD` or `db-password`, in lower case and with no trailing number.
pub(super) fn words(name: &str) -> Vec<String> {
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
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_is_a_secret_under_these_names() {
        let names = "password db.rootPassword PGPASSWORD DB_PASS password2 apiKey APIKey api_key clientSecret
            oidc.client-secret AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE STRIPE_KEY secretkey webhookSecret Authorization
            DB_PASSWORD_PRIMARY PASSWORD_ADMIN password.txt DB_PASSWORD_PROD_EU API_TOKENS CLIENT_SECRETS SECRETS DBPASS
            rootpw bindpw TS_AUTHKEY WEBHOOKSECRET GITHUB_PAT DB_CREDS adminKey PROXY_PASS secret USER_SECRET";
        for name in names.split_whitespace() {
            for value in ["changeme", "horse-battery-staple", "super-secret", "Zq7x", "20240131", "/9jAq+w/Zx"] {
                assert!(is_secret_setting(name, value), "{name}: {value}");
            }
        }
    }

    #[test]
    fn under_these_names_the_value_decides() {
        for (name, secret, harmless) in [
            ("key", "Zq7xAb", "password"),
            ("key", "Zq7xAb", "DB_PASSWORD"),
            ("passwordKey", "Zq7xAb", "postgresPassword"),
            ("COSMOS_PRIMARY_KEY", "Zq7xAb==", "id"),
            ("routing_key", "R0Zq7xAb", "orders.created"),
            ("GITHUB_TOKEN_RO", "ghp_Zq7xAb", "none"),
            ("API_KEY_BILLING", "Zq7xAb", "30s"),
            ("PASSWORD_ROUNDS", "changeme", "12"),
            ("dbSecret", "hunter2", "db-credentials-8h2k9f7b6d"),
            ("nginx.ingress.kubernetes.io/auth-secret", "hunter2", "basic-auth"),
            ("AUTH", "hunter2", "oauth2"),
            ("pass", "changeme", "3"),
            ("password", "$2b$10$Zq7x", "$(DB_PASSWORD)"),
            ("token", "Zq7x", "/run/secrets/token"),
            ("SSL_KEY", "Zq7x", "/tls.key"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "{}x", "/var/secrets/Key-1234abcd.json"),
            ("automountServiceAccountToken", "Zq7x", "False"),
        ] {
            assert!(is_secret_setting(name, secret), "{name}: {secret}");
            assert!(!is_secret_setting(name, harmless), "{name}: {harmless}");
        }
    }

    #[test]
    fn no_value_is_a_secret_under_these_names() {
        let names = "existingSecret auth.existingSecretPasswordKey tlsSecret TLS_SECRET secretName imagePullSecrets
            topologyKey checksum/secret PUBLIC_KEY bypass monkey PWD PASSWORD_FILE TOKEN_TTL MAX_TOKENS VERSION proxy_pass
            ALLOW_EMPTY_PASSWORD password_encryption secretProviderClass AWS_ACCESS_KEY_ID KEY_SIZE AUTH_HOST compat
            secret.reloader.stakater.com/reload";
        for name in names.split_whitespace() {
            assert!(!is_secret_setting(name, "Zq7xAb"), "{name}");
        }
    }

    #[test]
    fn a_field_is_judged_with_its_parent() {
        for (parent, key, is_secret) in [
            ("secrets", "stripe", true),
            ("adminPasswords", "alice", true),
            ("secrets", "name", false),
            ("credentials", "username", false),
            ("configMapKeyRef", "key", false),
            ("tolerations", "key", false),
            ("stripe", "key", true),
        ] {
            assert_eq!(is_secret_setting(&name_within(parent, key), "Zq7xAb"), is_secret, "{parent}.{key}");
        }
    }
}
