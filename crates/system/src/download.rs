use std::time::Duration;

use reqwest::redirect::Policy;

const CONNECT: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(30);

/// Chooses the cryptography of every TLS connection. To be called before the first.
pub fn install_tls() {
    #[expect(deprecated, reason = "the provider that is not deprecated needs CMake or NASM to build on some platforms")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// One file from the web.
pub struct Download<'a> {
    pub url: &'a str,
    pub most_mib: u64,
    pub patience: Duration,
}

impl Download<'_> {
    /// `progress` is told the bytes so far, and the total if that is known. The error says what went wrong.
    pub async fn fetch(&self, progress: impl Fn(u64, Option<u64>)) -> Result<Vec<u8>, String> {
        let response = self.send(&[]).await?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()));
        }
        self.read(response, progress).await
    }

    /// For an API, whose refusals are worth reading too. Returns the status and the body.
    pub async fn ask(&self, headers: &[(String, String)]) -> Result<(u16, Vec<u8>), String> {
        let response = self.send(headers).await?;
        Ok((response.status().as_u16(), self.read(response, |_, _| {}).await?))
    }

    async fn send(&self, headers: &[(String, String)]) -> Result<reqwest::Response, String> {
        // A header may be a login, which is not for whichever host a redirect names.
        let redirects = if headers.is_empty() { Policy::default() } else { Policy::none() };
        let client = reqwest::Client::builder()
            .user_agent(concat!("ashore/", env!("CARGO_PKG_VERSION")))
            .https_only(self.url.starts_with("https:"))
            .redirect(redirects)
            .connect_timeout(CONNECT)
            .read_timeout(SILENCE)
            .timeout(self.patience);
        let request = client.build().map_err(cause)?.get(self.url);
        headers.iter().fold(request, |request, (name, value)| request.header(name, value)).send().await.map_err(cause)
    }

    async fn read(
        &self,
        mut response: reqwest::Response,
        progress: impl Fn(u64, Option<u64>),
    ) -> Result<Vec<u8>, String> {
        let (total, mut bytes) = (response.content_length(), Vec::new());
        while total.unwrap_or_default().max(bytes.len() as u64) <= self.most_mib << 20 {
            let Some(chunk) = response.chunk().await.map_err(cause)? else { return Ok(bytes) };
            bytes.extend_from_slice(&chunk);
            progress(bytes.len() as u64, total);
        }
        Err(format!("it is larger than the limit of {} MiB", self.most_mib))
    }

    /// The URL without its login and its query, either of which may hold a token.
    pub fn shown(&self) -> String {
        crate::sources::without_login(self.url.split('#').next().unwrap_or_default())
    }
}

fn cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_login_or_a_query_is_shown() {
        for url in ["https://me:p@ss@host/a.yaml", "https://host/a.yaml?token=1", "https://t@host/a.yaml#part"] {
            assert_eq!(Download { url, most_mib: 1, patience: Duration::ZERO }.shown(), "https://host/a.yaml");
        }
    }
}
