//! What the command of a probe or a healthcheck asks for.

use serde_json::Value;

use crate::Json;

/// The port, if it names one, and the path of each URL in `command`, which is a list of words or of shell lines.
pub fn urls_in_command(command: &Value) -> Vec<(Option<u16>, &str)> {
    let words = command.items().iter().flat_map(|part| part.text().split([' ', '"', '\'', '(', ')', ';', '|']));
    let urls = words.filter_map(|word| match word.split_once("://") {
        Some((_, rest)) => Some(rest),
        None => (word.starts_with("localhost") || word.starts_with("127.0.0.1")).then_some(word),
    });
    let parts = urls.map(|url| url.find('/').map_or((url, "/"), |start| url.split_at(start)));
    parts.map(|(host, path)| (host.rsplit_once(':').and_then(|(_, port)| port.parse().ok()), path)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_url_is_found_with_or_without_its_scheme_and_its_port() {
        let command = json!(["CMD-SHELL", "wget -qO- 'localhost:8000/up'|| curl -f http://[::1]; pg_isready"]);
        assert_eq!(urls_in_command(&command), [(Some(8000), "/up"), (None, "/")]);
    }
}
