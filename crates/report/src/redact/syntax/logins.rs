//! The password in a URL or another address.

use std::ops::Range;

use super::ends_a_word;
use crate::redact::values::is_a_reference;

/// A user name with no password is a token if it is this long.
const SHORTEST_TOKEN: usize = 20;

pub(super) fn find(line: &str) -> impl Iterator<Item = Range<usize>> {
    let in_urls = line.match_indices("://").filter_map(|(at, _)| url_password(line, at + "://".len()));
    in_urls.chain(line.match_indices('@').filter_map(|(at, _)| address_password(line, at)))
}

/// `start` is just after the scheme. People leave `@` and `/` in a password unescaped.
fn url_password(line: &str, start: usize) -> Option<Range<usize>> {
    let url = line[start..].split(|character: char| character.is_whitespace() || character == '"').next()?;
    let url = url.split("://").next()?;
    // The host follows the last `@` that is not in the query, and does not begin a digest or a part of the path.
    let first = url.find('@')?;
    let query = url[first..].find('?').map_or(url.len(), |at| first + at);
    let is_before_a_host =
        |at: &usize| !url[at + 1..].starts_with("sha256:") && (*at == first || !url[..*at].ends_with('/'));
    let login = &url[..url[..query].rmatch_indices('@').map(|(at, _)| at).find(is_before_a_host)?];
    let Some((user, password)) = login.split_once(':') else {
        return (login.len() >= SHORTEST_TOKEN && !login.contains('/')).then(|| start..start + login.len());
    };
    let is_a_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!user.contains('/') && !is_a_port && !is_a_reference(password))
        .then(|| start + user.len() + 1..start + login.len())
}

/// With no scheme: `user:password@host:5432`, `user:password@tcp(host)`, or Oracle's `thin:user/password@host`.
fn address_password(line: &str, at: usize) -> Option<Range<usize>> {
    let login = line[..at].rsplit(ends_a_word).next().filter(|login| !login.contains("://"))?;
    let address = line[at + 1..].split(ends_a_word).next()?;
    let has_a_port = address.split_once(':').is_some_and(|(host, rest)| {
        host != "sha256" && rest.split(['/', '?', ',']).next().is_some_and(|port| port.parse::<u16>().is_ok())
    });
    let (_, password) = match login.split_once(":thin:") {
        Some((_, login)) => login.split_once('/')?,
        None if has_a_port || address.starts_with("tcp(") => login.split_once(':')?,
        None => return None,
    };
    (!is_a_reference(password)).then(|| at - password.len()..at)
}
