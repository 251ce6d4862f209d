//! Where the manual can be read.

/// A release build is given the address of its own commit's files. Any other names them as the repository does.
const REPOSITORY: Option<&str> = option_env!("DOCS_REPOSITORY");

/// `page` may have an anchor, as `findings.md#crash-loop`.
pub fn manual_page(page: &str) -> String {
    page_in(REPOSITORY, page)
}

fn page_in(repository: Option<&str>, page: &str) -> String {
    match repository.filter(|address| !address.is_empty()) {
        Some(address) => format!("{}/docs/{page}", address.trim_end_matches('/')),
        None => format!("docs/{page}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_a_url_only_where_the_build_knows_the_repository() {
        for (repository, expected) in [
            (None, "docs/findings.md#timeout"),
            (Some(""), "docs/findings.md#timeout"),
            (Some("https://git.example/a/b/blob/v1/"), "https://git.example/a/b/blob/v1/docs/findings.md#timeout"),
        ] {
            assert_eq!(page_in(repository, "findings.md#timeout"), expected);
        }
    }
}
