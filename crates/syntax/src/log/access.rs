//! The requests that a program says it has answered.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde::Deserialize;

use super::patterns::Pattern;
use crate::pattern;

/// A test checks that the file is read.
static FORMATS: LazyLock<Option<Formats>> = LazyLock::new(|| {
    let source = include_str!("access.yaml")
        .replace("{method}", "(?<method>GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)")
        .replace("{path}", r#"(?<path>/[^ \t"\\]*)"#)
        .replace("{status}", r"(?<status>[1-5]\d\d)");
    serde_saphyr::from_str(&source).ok()
});
static COLOURS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));

#[derive(Deserialize)]
struct Formats {
    lines: Vec<Pattern>,
    started: Pattern,
    completed: Pattern,
    status: Pattern,
    path: Pattern,
    method: Pattern,
    monitors: Pattern,
    unhandled: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Empty where the log does not say.
    pub method: String,
    /// With its query. Empty where the log does not say.
    pub path: String,
    pub status: u16,
    /// Whether its user agent is a probe, a load balancer's health check or a scraper.
    pub is_from_a_monitor: bool,
}

/// Reads a log line by line, since a program may tell of a request in two.
#[derive(Default)]
pub struct AccessLog {
    /// The method and the path of the last one that has begun.
    started: Option<(String, String)>,
}

impl AccessLog {
    /// The request that `line` says has been answered.
    pub fn read(&mut self, line: &str) -> Option<Request> {
        let formats = FORMATS.as_ref()?;
        if let Some(found) = formats.started.0.captures(line) {
            self.started = Some((part(&found, "method"), part(&found, "path")));
            return None;
        }
        let Some(found) = self.started.as_ref().and_then(|_| formats.completed.0.captures(line)) else {
            return Request::logged(line);
        };
        let (method, path) = self.started.clone()?;
        Some(Request { method, path, status: part(&found, "status").parse().ok()?, is_from_a_monitor: false })
    }
}

impl Request {
    /// The request that `line` of an access log is about.
    pub fn logged(line: &str) -> Option<Self> {
        let (formats, line) = (FORMATS.as_ref()?, without_colours(line));
        let is_from_a_monitor = || formats.monitors.0.is_match(&line);
        if let Some(found) = formats.lines.iter().find_map(|format| format.0.captures(&line)) {
            let (method, path, status) = (part(&found, "method"), part(&found, "path"), part(&found, "status"));
            return Some(Self { method, path, status: status.parse().ok()?, is_from_a_monitor: is_from_a_monitor() });
        }
        let field = |format: &Pattern, name| Some(part(&format.0.captures(&line)?, name));
        Some(Self {
            status: field(&formats.status, "status")?.parse().ok()?,
            path: field(&formats.path, "path")?.trim_end_matches([',', '}']).into(),
            method: field(&formats.method, "method").unwrap_or_default(),
            is_from_a_monitor: is_from_a_monitor(),
        })
    }

    /// The request that has ended in an exception, by a framework's own line about that.
    pub fn unhandled(line: &str) -> Option<Self> {
        let line = without_colours(line);
        let found = FORMATS.as_ref()?.unhandled.iter().find_map(|format| format.0.captures(&line))?;
        Some(Self { method: part(&found, "method"), path: part(&found, "path"), status: 500, is_from_a_monitor: false })
    }

    /// The request that a worker had when it died, as `line` says it has.
    pub fn lost(line: &str) -> Option<Self> {
        let is_lost = super::symptom::worker_loss(line).is_some();
        is_lost.then(|| Self { method: String::new(), path: String::new(), status: 502, is_from_a_monitor: false })
    }

    /// A 4xx is the caller's fault, and 501 and 505 are how some servers answer a scanner.
    pub fn has_failed(&self) -> bool {
        self.status >= 500 && !matches!(self.status, 501 | 505)
    }

    pub fn path_without_query(&self) -> &str {
        self.path.split(['?', '#']).next().unwrap_or_default()
    }

    /// `GET /orders/*`: the same for requests that differ only in a query or an identifier.
    pub fn route(&self) -> String {
        let is_an_identifier = |part: &str| {
            let is_a_version = part.strip_prefix('v').is_some_and(|rest| rest.len() <= 2);
            part.len() > 24 || (part.contains(|letter: char| letter.is_ascii_digit()) && !is_a_version)
        };
        let parts = self.path_without_query().split('/').map(|part| if is_an_identifier(part) { "*" } else { part });
        format!("{} {}", self.method, parts.collect::<Vec<_>>().join("/")).trim().into()
    }
}

fn part(found: &Captures, name: &str) -> String {
    found.name(name).map_or("", |part| part.as_str()).into()
}

pub(super) fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') { COLOURS.replace_all(line, "") } else { line.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<String> {
        Request::logged(line).map(|request| format!("{} {} {}", request.method, request.path, request.status))
    }

    #[test]
    fn a_request_may_be_told_in_two_lines() {
        let mut log = AccessLog::default();
        let lines =
            ["Completed 200 OK in 1ms", r#"[4f1] Started GET "/a?b=1" for 10.0.0.1"#, "Completed 404 Not Found in 2ms"];
        let [first, second, third] = lines.map(|line| log.read(line).map(|request| (request.path, request.status)));
        assert_eq!((first, second, third), (None, None, Some(("/a?b=1".into(), 404))));
    }

    #[test]
    fn each_format_gives_the_method_the_path_and_the_status() {
        for line in [
            r#"10.0.0.1 - - [02/Jan/2027:05:00:00 +0000] "GET /a?b=1 HTTP/1.1" 500 265 "-" "curl/8""#,
            r#"INFO:     10.0.0.1:4000 - "GET /a?b=1 HTTP/1.1" 500 Internal Server Error"#,
            "10.0.0.1 - - [02/Jan/2027 05:00:00] \"\x1b[35m\x1b[1mGET /a?b=1 HTTP/1.1\x1b[0m\" 500 -",
            r#"{"log":"10.0.0.1 \"GET /a?b=1 HTTP/1.1\" 500 12"}"#,
            r#""GET http://shop:80/a?b=1 HTTP/1.1" from 10.0.0.1:4000 - 500 12B in 1ms"#,
            r#"10.0.0.1:4000 [02/Jan/2027:05:00:00.1] in app/one 0/0/1/2/3 500 120 - - ---- 1/1/0/0/0 0/0 "GET /a?b=1 HTTP/1.1""#,
            r#"[GIN] 2027/01/02 - 05:00:00 | 500 |      1.2ms |  10.0.0.1 | GET      "/a?b=1""#,
            "Request finished HTTP/1.1 GET http://shop/a?b=1 - 500 0 - 3.1ms",
            "[pid: 7|app: 0|req: 1/1] 10.0.0.1 () {} [Sat] GET /a?b=1 => generated 5 bytes in 1 msecs (HTTP/1.1 500) 2 headers",
            "ERROR:tornado.access:[E] 500 GET /a?b=1 (10.0.0.1) 1.20ms",
            "\x1b[0mGET /a?b=1 \x1b[31m500\x1b[0m 1.2 ms - 12\x1b[0m",
            "[05:00:00 ERR] HTTP GET /a?b=1 responded 500 in 1.2 ms",
            r#"{"level":30,"req":{"method":"GET","url":"/a?b=1"},"res":{"statusCode":500},"msg":"request errored"}"#,
            r#"{"DownstreamStatus":500,"OriginStatus":502,"RequestMethod":"GET","RequestPath":"/a?b=1"}"#,
            r#"{"request": "GET /a?b=1 HTTP/1.1", "upstream_status": "200", "status": "500"}"#,
            "level=info msg=served method=GET path=/a?b=1 status=500 took=1ms",
        ] {
            assert_eq!(read(line).as_deref(), Some("GET /a?b=1 500"), "{line}");
        }
    }

    #[test]
    fn a_call_that_it_makes_and_a_line_with_numbers_are_no_requests() {
        for line in [
            r#"HTTP Request: GET http://db/a "HTTP/1.1 500 Internal Server Error""#,
            r#"{"msg":"call failed","url":"http://prices/a","status":503}"#,
            r#"[error] 7#7: *1 connect() failed, request: "GET /a HTTP/1.1", upstream: "http://10.0.0.2:500/a""#,
            "Listening at: http://0.0.0.0:8000 (200)",
            "level=info msg=compacted status=ok blocks=500",
        ] {
            assert_eq!(read(line), None, "{line}");
        }
    }

    #[test]
    fn a_route_leaves_out_the_query_and_the_identifiers() {
        let request = Request::logged("GET /v2/orders/1234/items?token=x 200 1 ms").unwrap();
        assert_eq!(request.route(), "GET /v2/orders/*/items");
    }

    #[test]
    fn an_exception_in_a_handler_is_a_failed_request() {
        let request = Request::unhandled("[2027-01-02 05:00:00,000] ERROR in app: Exception on /orders [GET]").unwrap();
        assert_eq!((request.route().as_str(), request.has_failed()), ("GET /orders", true));
    }
}
