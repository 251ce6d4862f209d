//! `--source`: a folder or another URL in the place of a source.

use std::{path::PathBuf, str::FromStr};

#[derive(Clone, Debug)]
pub struct Mirror {
    /// As [`normalised`] gives it.
    from: String,
    to: Mirrored,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mirrored {
    Folder(PathBuf),
    Url(String),
}

impl FromStr for Mirror {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty());
        let (from, to) = parts.ok_or("write it as URL=FOLDER or URL=URL")?;
        let to = to.trim_start_matches("file://");
        let to = match to.contains("://") {
            true => Mirrored::Url(to.trim_end_matches('/').into()),
            false if PathBuf::from(to).exists() => Mirrored::Folder(to.into()),
            false => return Err(format!("{to} does not exist")),
        };
        Ok(Self { from: normalised(from), to })
    }
}

/// The same for each way to write one repository: with any scheme or login, and with or without `.git`.
pub(crate) fn normalised(url: &str) -> String {
    let (has_a_scheme, rest) = url.split_once("://").map_or((false, url), |(_, rest)| (true, rest));
    let rest = if has_a_scheme { rest.to_owned() } else { rest.replacen(':', "/", 1) };
    let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next().unwrap_or(authority).trim_end_matches(":22").trim_end_matches(":443");
    let whole = format!("{host}/{}", path.trim_start_matches('/'));
    whole.trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

/// By the longest mirror that `url` begins with. The rest of its path is kept.
pub(crate) fn find(mirrors: &[Mirror], url: &str) -> Option<Mirrored> {
    let url = normalised(url);
    let rest_of =
        |mirror: &Mirror| url.strip_prefix(&mirror.from).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let fitting = mirrors.iter().filter_map(|mirror| Some((mirror, rest_of(mirror)?)));
    let (mirror, rest) = fitting.min_by_key(|(_, rest)| rest.len())?;
    Some(match &mirror.to {
        Mirrored::Folder(folder) if rest.is_empty() => Mirrored::Folder(folder.clone()),
        Mirrored::Folder(folder) => Mirrored::Folder(folder.join(&rest[1..])),
        Mirrored::Url(other) => Mirrored::Url(format!("{other}{rest}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_the_same_however_it_is_written() {
        for url in [
            "https://git.example/Team/Fleet.git",
            "https://user:token@git.example/team/fleet/",
            "ssh://git@git.example:22/team/fleet",
            "git@git.example:team/fleet.git",
        ] {
            assert_eq!(normalised(url), "git.example/team/fleet", "{url}");
        }
    }

    #[test]
    fn the_longest_mirror_wins_and_only_at_a_slash() {
        let mirrors = ["oci://r.example=http://one", "r.example/charts=http://two/"].map(|text| text.parse().unwrap());
        let url = |text: &str| Some(Mirrored::Url(text.into()));
        assert_eq!(find(&mirrors, "oci://r.example/charts/web"), url("http://two/web"));
        assert_eq!(find(&mirrors, "oci://r.example/charts-2/web"), url("http://one/charts-2/web"));
        assert_eq!(find(&mirrors, "oci://r.example.org/web"), None);
    }
}
