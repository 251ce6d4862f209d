//! The requests that a workload declares for each of its new pods.

use std::collections::BTreeMap;

use ashore_report::{Reporter, SecretOrigin};
use http::{HeaderName, HeaderValue, Method, uri::PathAndQuery};
use serde::Deserialize;
use serde_json::Value;

use crate::{Answer, HttpRequest};

pub const CHECK_ANNOTATION: &str = "ashore.dev/check";
const MOST_CHECKS: usize = 20;
const FORM: &str =
    "write a path such as /orders, or {path, method, headers, body, port, status, text}, or a list of those";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub request: HttpRequest,
    pub port: Option<u16>,
    /// Any 2xx or 3xx, if none is given.
    status: Option<u16>,
    text: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    pub all: Vec<Check>,
    /// It has said `none`: it serves no HTTP, so no run can ask it to prove that.
    pub is_exempt: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    path: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Value>,
    #[serde(default)]
    body: String,
    port: Option<std::num::NonZeroU16>,
    status: Option<u16>,
    text: Option<String>,
}

impl Checks {
    /// The text of an annotation. An error says what to write.
    pub fn parse(text: &str) -> Result<Self, String> {
        // A path may hold what YAML would take for a comment or a mapping.
        if text.trim_start().starts_with('/') {
            return Self::read(&text.split_whitespace().collect());
        }
        Self::read(&serde_saphyr::from_str(text).map_err(|_| format!("it is not YAML; {FORM}"))?)
    }

    pub fn read(value: &Value) -> Result<Self, String> {
        let all = match value {
            Value::String(word) if word == "none" => return Ok(Self { all: Vec::new(), is_exempt: true }),
            Value::Array(all) if all.len() > MOST_CHECKS => return Err(format!("the limit is {MOST_CHECKS} checks")),
            Value::Array(all) => all.iter().map(Check::read).collect::<Result<_, _>>()?,
            one => vec![Check::read(one)?],
        };
        Ok(Self { all, is_exempt: false })
    }
}

impl Check {
    fn read(value: &Value) -> Result<Self, String> {
        let whole = match value {
            Value::String(line) => match line.trim().split_once(' ') {
                Some((method, path)) => serde_json::json!({"method": method, "path": path.trim()}),
                None => serde_json::json!({"path": line.trim()}),
            },
            Value::Object(_) => value.clone(),
            _ => return Err(FORM.into()),
        };
        let Written { path, method, headers, body, port, status, text } =
            serde_json::from_value(whole).map_err(|error| format!("{error}; {FORM}"))?;
        if !path.starts_with('/') || path.parse::<PathAndQuery>().is_err() || !path.is_ascii() {
            return Err("begin the path with /, and percent-encode spaces and other special characters in it".into());
        }
        let method = method.unwrap_or_else(|| "GET".into()).to_uppercase();
        if method.parse::<Method>().is_err() || method == "CONNECT" {
            return Err("write a method such as GET or POST".into());
        }
        if status.is_some_and(|status| !(200..600).contains(&status)) {
            return Err("write a status from 200 to 599".into());
        }
        let header = |(name, value): (String, Value)| {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let is_valid = name.parse::<HeaderName>().is_ok() && HeaderValue::from_str(&value).is_ok();
            if is_valid {
                Ok((name, value))
            } else {
                Err(format!("correct the header {name}, which HTTP does not allow"))
            }
        };
        let headers = headers.into_iter().map(header).collect::<Result<_, _>>()?;
        Ok(Self { request: HttpRequest { method, path, headers, body }, port: port.map(Into::into), status, text })
    }

    /// A program may echo a header that it refuses.
    pub(crate) fn register_secrets(&self, reporter: &Reporter) {
        let is_plain =
            |name: &str| ["host", "accept", "content-type", "user-agent"].contains(&name.to_lowercase().as_str());
        for (_, value) in self.request.headers.iter().filter(|(name, _)| !is_plain(name)) {
            // The token may be quoted without the word Bearer before it.
            for part in [value.as_str(), value.rsplit(' ').next().unwrap_or_default()] {
                reporter.register_secret(part, SecretOrigin::Found);
            }
        }
    }

    /// `GET /orders`, without a query, which may hold a token.
    pub(crate) fn title(&self) -> String {
        format!("{} {}", self.request.method, self.request.path.split('?').next().unwrap_or_default())
    }

    /// What is wrong with `answer`, if anything is.
    pub(crate) fn fault(&self, answer: &Answer) -> Option<String> {
        let (status, body) = match answer {
            Answer::Given { status, body } => (*status, body),
            Answer::Refused => return Some("finds nothing listening".into()),
            Answer::Missing(why) => return Some(format!("gets no answer ({why})")),
        };
        match (self.status, &self.text) {
            (Some(expected), _) if status != expected => Some(format!("answers {status}, and not {expected}")),
            (None, _) if !answer.is_success() => Some(format!("answers {status}")),
            (_, Some(text)) if !body.contains(text) => Some(format!("answers {status} without the text {text:?}")),
            _ => None,
        }
    }

    /// Whether sending it again after `answer` cannot do its work twice.
    pub(crate) fn may_repeat(&self, answer: &Answer) -> bool {
        *answer == Answer::Refused || matches!(self.request.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_a_path_a_mapping_or_a_list() {
        for (text, titles) in [
            ("/orders", "GET /orders"),
            (" /a?b=c#d\n/e\n", "GET /a, GET /e"),
            ("post /orders", "POST /orders"),
            ("{path: /a, method: head, headers: {X-Tenant: 7}}", "HEAD /a"),
            ("- /a\n- {path: /b, status: 404}\n", "GET /a, GET /b"),
            ("none", ""),
        ] {
            let all = Checks::parse(text).unwrap().all;
            assert_eq!(all.iter().map(Check::title).collect::<Vec<_>>().join(", "), titles);
        }
    }

    #[test]
    fn a_slip_is_refused_with_what_to_write() {
        for (text, said) in [
            ("orders", "begin the path with /"),
            ("http://shop/orders", "begin the path with /"),
            ("", "write a path"),
            ("{path: /a, expect: 200}", "unknown field `expect`"),
            ("{path: /a, status: 20}", "from 200 to 599"),
            ("{path: /a, port: 0}", "nonzero"),
            ("{path: /a, headers: {X: \"a\\r\\nY: b\"}}", "header X"),
            ("{path: /a", "not YAML"),
        ] {
            let error = Checks::parse(text).unwrap_err();
            assert!(error.contains(said), "{text}: {error}");
        }
    }

    #[test]
    fn an_answer_is_held_to_its_status_and_its_text() {
        let given = |status, body: &str| Answer::Given { status, body: body.into() };
        for (check, answer, fault) in [
            ("/a", given(302, ""), None),
            ("/a", given(404, ""), Some("answers 404")),
            ("{path: /a, status: 404}", given(404, ""), None),
            ("{path: /a, status: 201}", given(200, ""), Some("answers 200, and not 201")),
            ("{path: /a, text: rope}", given(200, "[]"), Some("answers 200 without the text \"rope\"")),
            ("/a", Answer::Refused, Some("finds nothing listening")),
        ] {
            assert_eq!(Checks::parse(check).unwrap().all[0].fault(&answer).as_deref(), fault);
        }
    }
}
