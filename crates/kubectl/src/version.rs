use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// Reads the leading `vX.Y.Z`. A vendor adds such things as `-eks-5e0fdde` or `+k3s1`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers =
            text.strip_prefix('v')?.split(['-', '+']).next()?.split('.').map(|number| number.parse().ok());
        Some(Self { major: numbers.next()??, minor: numbers.next()??, patch: numbers.next()?? })
            .filter(|version| version.major > 0)
    }

    /// In minor versions. There is none between two major versions.
    pub fn distance(self, other: Self) -> Option<u32> {
        (self.major == other.major).then(|| self.minor.abs_diff(other.minor))
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "v{}.{}.{}", self.major, self.minor, self.patch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_suffixes_are_left_off() {
        for text in ["v1.31.4", "v1.31.4-eks-5e0fdde", "v1.31.4-gke.2100", "v1.31.4+k3s1"] {
            assert_eq!(Version::parse(text).unwrap().to_string(), "v1.31.4");
        }
        for text in ["", "v1.31", "1.31.4", "v0.0.0-master+$Format:%H$", "v1.31.4/../x", "v1.99999999999.0"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}
