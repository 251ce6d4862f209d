//! Image references, by the grammar of the distribution specification.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

pub const DOCKER_HUB: &str = "docker.io";

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    pattern(&format!(r"^(?:(?:{label}(?:\.{label})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?/)?{part}(?:/{part})*$"))
});

#[derive(Debug, PartialEq, Eq)]
pub struct Image<'a> {
    /// The registry and path, as written.
    pub repository: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    /// The parts of `reference`, which need not be valid.
    pub fn split(reference: &'a str) -> Self {
        let (rest, digest) = reference.split_once('@').map_or((reference, None), |(rest, digest)| (rest, Some(digest)));
        let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.map_or((rest, None), |(repository, tag)| (repository, Some(tag)));
        Self { repository, tag, digest }
    }

    /// The same, or what is wrong with it.
    pub fn parse(reference: &'a str) -> Result<Self, &'static str> {
        let Self { repository, tag, digest } = Self::split(reference);
        match () {
            () if reference.contains(['$', '{']) => Err("it holds a placeholder that was never filled in"),
            () if reference.contains("://") => Err("it is a URL; leave out the scheme"),
            () if tag == Some("") => Err("its tag is empty"),
            () if !tag.is_none_or(is_tag) => Err("a tag may hold only letters, digits, _ . and -, 128 at most"),
            () if !digest.is_none_or(is_digest) => Err("its digest is not an algorithm and a whole hex value"),
            () if NAME.is_match(repository) => Ok(Self { repository, tag, digest }),
            () if NAME.is_match(&repository.to_lowercase()) => Err("its path must be lower case"),
            () => Err("it is not of the form [registry/]path[:tag][@digest]"),
        }
    }

    pub fn registry(&self) -> Option<&'a str> {
        let (first, _) = self.repository.split_once('/')?;
        (first.contains(['.', ':']) || first == "localhost" || first != first.to_lowercase()).then_some(first)
    }

    /// Its registry and its path there, with Docker Hub's defaults filled in.
    pub fn host_and_path(&self) -> (String, String) {
        let named = self.registry().zip(self.repository.split_once('/'));
        let (host, path) =
            named.map_or((DOCKER_HUB.into(), self.repository), |(host, (_, path))| (canonical_host(host), path));
        let path = if host == DOCKER_HUB && !path.contains('/') { format!("library/{path}") } else { path.into() };
        (host, path)
    }

    /// The reference that a node pulls, with its defaults filled in.
    pub fn resolved(&self) -> String {
        let (host, path) = self.host_and_path();
        let tag = self.tag.or(self.digest.is_none().then_some("latest")).map(|tag| format!(":{tag}"));
        let digest = self.digest.map(|digest| format!("@{digest}"));
        format!("{host}/{path}{}{}", tag.unwrap_or_default(), digest.unwrap_or_default())
    }
}

/// Docker Hub goes by three names.
pub fn canonical_host(host: &str) -> String {
    match host.to_lowercase() {
        host if matches!(host.as_str(), "index.docker.io" | "registry-1.docker.io") => DOCKER_HUB.into(),
        host => host,
    }
}

fn is_tag(tag: &str) -> bool {
    tag.len() <= 128
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn is_digest(digest: &str) -> bool {
    let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
    matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
        && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_as_a_node_does() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (written, resolved) in [
            ("web", "docker.io/library/web:latest"),
            ("docker.io/web", "docker.io/library/web:latest"),
            ("index.docker.io/team/web:1", "docker.io/team/web:1"),
            ("team/web:1", "docker.io/team/web:1"),
            ("host:5000/a__b/c-d", "host:5000/a__b/c-d:latest"),
            ("[::1]:5000/web:V1", "[::1]:5000/web:V1"),
            (&format!("localhost/web@{digest}"), &format!("localhost/web@{digest}")),
        ] {
            assert_eq!(Image::parse(written).unwrap().resolved(), resolved);
        }
    }

    #[test]
    fn refuses_what_a_node_refuses() {
        for bad in [
            "",
            "App",
            "host.io/App:1",
            "app:",
            "app:-1",
            "app,x=true:1",
            "a//b",
            "app@sha256:abc",
            "app:${TAG}",
            "app :1",
        ] {
            assert!(Image::parse(bad).is_err(), "{bad}");
        }
    }
}
