use ashore_syntax::Image;
use oci_client::Reference;

/// An image as a node would ask for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// With its port.
    pub host: String,
    pub path: String,
    pub version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    Tag(String),
    /// A node takes no notice of a tag beside it.
    Digest(String),
}

impl Name {
    /// `None` for what no node could parse.
    pub fn parse(written: &str) -> Option<Self> {
        let image = Image::parse(written).ok()?;
        let (host, path) = image.host_and_path();
        let version = match image.digest {
            Some(digest) => Version::Digest(digest.into()),
            None => Version::Tag(image.tag.unwrap_or("latest").into()),
        };
        Some(Self { host, path, version })
    }

    /// `None` where a digest decides.
    pub fn tag(&self) -> Option<&str> {
        if let Version::Tag(tag) = &self.version { Some(tag) } else { None }
    }

    pub(crate) fn reference(&self) -> Reference {
        let Self { host, path, version } = self.clone();
        match version {
            Version::Tag(tag) => Reference::with_tag(host, path, tag),
            Version::Digest(digest) => Reference::with_digest(host, path, digest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_those_of_a_node() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (written, whole) in [
            ("web", "docker.io/library/web:latest"),
            ("index.docker.io/web:1", "docker.io/library/web:1"),
            ("Host:5000/a/b:1", "host:5000/a/b:1"),
            (&format!("r.io/web:1@{digest}"), &format!("r.io/web@{digest}")),
        ] {
            assert_eq!(Name::parse(written).unwrap().reference().whole(), whole);
        }
    }
}
