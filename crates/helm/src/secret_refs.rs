//! The values that helmfile fetches from a store of secrets, or from a secret variable, and hands over as plain ones.

use std::path::PathBuf;

use ashore_manifest::SourceFile;
use ashore_report::{Reporter, SecretOrigin, is_secret_setting};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{
    Chart, Values,
    assignment::nested,
    values::{content, each_leaf},
};

/// A reference such as `ref+vault://…`, and the template functions that resolve one.
const MARKS: [&str; 3] = ["ref+", "fetchSecretValue", "expandSecretRefs"];

/// The keys with a reference among the inline values and the `set` of `release`, which is as `helmfile build` prints it.
pub(crate) fn keys_of_release(release: &Value) -> Vec<String> {
    let assignments = release["set"].items().iter().chain(release["setString"].items());
    let assigned =
        assignments.map(|own| nested(own["name"].text(), [own["value"].clone(), own["values"].clone()].into()));
    let mut keys = Vec::new();
    for values in assigned.chain([release["values"].clone()]) {
        each_leaf("", &values, &mut |key, value| keys.extend(is_fetched(value).then(|| key.to_owned())));
    }
    keys
}

/// A values file may be a template, so it is read by lines.
fn keys_of_file(text: &str) -> impl Iterator<Item = String> {
    let keys = text.lines().filter(|line| is_fetched(line)).filter_map(|line| Some(line.split_once(':')?.0));
    keys.map(|key| key.trim_matches([' ', '-', '"', '\'']).to_owned())
}

fn is_fetched(text: &str) -> bool {
    MARKS.iter().any(|mark| text.contains(mark))
}

/// `chart` has the values that helmfile made of `files` and of the release's own.
pub(crate) fn register_secrets(
    chart: &Chart,
    own_keys: &[String],
    files: impl Iterator<Item = PathBuf>,
    reporter: &Reporter,
) {
    let mut keys = own_keys.to_vec();
    for file in files.filter_map(|path| SourceFile::open(&path).ok()) {
        keys.extend(keys_of_file(&file.text));
    }
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let variables: Vec<_> =
        variables.filter(|(name, value)| is_secret_setting(name, value)).map(|(_, value)| value).collect();
    let generated = chart.values.iter().filter_map(|values| match values {
        Values::Generated { path, .. } => Some(content(&SourceFile::open(path).ok()?).into()),
        Values::File(_) | Values::Inline(..) | Values::Read(_) => None,
    });
    let assigned = chart.set.iter().flat_map(|assignment| assignment.pairs()).map(|(name, value)| nested(&name, value));
    for values in generated.chain(assigned) {
        each_leaf("", &values, &mut |key, value| {
            if keys.iter().any(|own| own == key) || variables.iter().any(|own| own == value) {
                reporter.register_secret(value, SecretOrigin::Marked);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_keys_with_a_reference_are_taken() {
        let release = json!({
            "values": ["values.yaml", {"db": {"login": "ref+vault://db#login", "host": "db"}}],
            "set": [{"name": "smtp.relay", "value": "ref+sops://a.yaml#relay"}, {"name": "tag", "value": "v1"}],
        });
        assert_eq!(keys_of_release(&release), ["relay", "login"]);
        let file = "tag: {{ .Values.tag }}\ndb:\n  login: {{ .Values.login | fetchSecretValue }}\n";
        assert_eq!(keys_of_file(file).collect::<Vec<_>>(), ["login"]);
    }
}
