//! Asking curl for a URL, and telling from its answer which stage failed.

use ashore_report::details::{Passage, RequestReport};
use ashore_report::{Code, Finding};

pub(crate) const CA_FOLDER: &str = "/ashore";
const SUMMARY: &str = "ashore-probe";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Dns,
    Tcp,
    Tls,
    Http,
}

pub(crate) fn command(url: &str, has_ca: bool) -> Vec<String> {
    let summary = format!(
        "--write-out\n\\n{SUMMARY} %{{time_connect}} %{{time_appconnect}} %{{response_code}} %{{time_total}} %{{remote_ip}}\\n"
    );
    let fixed = "curl --silent --show-error --fail --globoff --proto =http,https --connect-timeout 10 --max-time 30 --output /dev/null";
    let ca = has_ca.then(|| ["--cacert".into(), format!("{CA_FOLDER}/ca.crt")]);
    fixed
        .split(' ')
        .chain(summary.lines())
        .chain(["--url", url])
        .map(str::to_owned)
        .chain(ca.into_iter().flatten())
        .collect()
}

/// The same for a URL whose port need not speak HTTP: the connection is all that counts.
pub(crate) fn connect_command(url: &str) -> Vec<String> {
    [command(url, false), ["--connect-timeout", "5", "--max-time", "6"].map(str::to_owned).into()].concat()
}

/// What curl found.
pub(crate) struct Answer {
    /// Its own words.
    pub said: String,
    pub report: RequestReport,
    failed: Option<Stage>,
    code: i64,
}

impl Answer {
    pub fn read(url: &str, code: i64, output: &str) -> Self {
        let (summary, said): (Vec<_>, Vec<_>) =
            output.lines().filter(|line| !line.is_empty()).partition(|line| line.starts_with(SUMMARY));
        let words: Vec<_> = summary.concat().split(' ').map(str::to_owned).collect();
        let number =
            |position: usize| words.get(position).and_then(|word| word.parse::<f64>().ok()).unwrap_or_default();
        let (said, is_https) = (said.join("\n"), url.to_lowercase().starts_with("https:"));
        let failed = match code {
            0 => None,
            5 | 6 => Some(Stage::Dns),
            28 if said.contains("Resolving") => Some(Stage::Dns),
            35 | 51 | 58..=60 | 77 | 83 => Some(Stage::Tls),
            7 => Some(Stage::Tcp),
            28 if number(1) == 0.0 && !said.contains("SSL") => Some(Stage::Tcp),
            28 if is_https && number(2) == 0.0 => Some(Stage::Tls),
            _ => Some(Stage::Http),
        };
        let outcome = |stage: Stage| match failed {
            Some(failed) if failed == stage => Passage::Failed,
            _ if failed.is_some_and(|failed| failed < stage) || (stage == Stage::Tls && !is_https) => Passage::Skipped,
            _ => Passage::Ok,
        };
        let [dns, tcp, tls, http] = [Stage::Dns, Stage::Tcp, Stage::Tls, Stage::Http].map(outcome);
        let (status, address) = (
            Some(number(3) as u64).filter(|status| *status > 0),
            words.get(5).filter(|address| !address.is_empty()).cloned(),
        );
        let report = RequestReport { url: url.into(), dns, tcp, tls, http, status, seconds: number(4), address };
        Self { said, report, failed, code }
    }

    /// Forgets whatever went wrong once the connection stood.
    pub fn up_to_the_connection(self) -> Self {
        let failed = self.failed.filter(|stage| *stage <= Stage::Tcp);
        let said = if failed.is_some() { self.said } else { String::new() };
        Self { failed, said, report: RequestReport { http: Passage::Skipped, status: None, ..self.report }, ..self }
    }

    pub fn finding(&self, url: &str) -> Option<Finding> {
        let (problem, fix) = match self.failed? {
            Stage::Dns => (
                "DNS failed: its name does not resolve".into(),
                "check the name and its namespace, the cluster's DNS, and that a NetworkPolicy allows port 53",
            ),
            Stage::Tcp if self.code == 7 => (
                "TCP failed: the connection is refused, or has no route".into(),
                "check the port, and that the Service has ready pods: ashore why service/NAME",
            ),
            Stage::Tcp => {
                ("TCP failed: nothing answers".into(), "look for a NetworkPolicy or a firewall that drops the packets")
            }
            Stage::Tls if self.code == 60 => (
                "TLS failed: its certificate is not trusted for this name".into(),
                "check the name in the certificate; for a private CA, pass --ca FILE",
            ),
            Stage::Tls => (
                "TLS failed: there is no handshake".into(),
                "check that this port speaks TLS, and the file given to --ca",
            ),
            Stage::Http => match self.report.status.filter(|_| self.code == 22) {
                Some(status) => (format!("HTTP failed: it answers {status}"), "check the path, and the server's log"),
                None => (
                    "HTTP failed: there is no complete response".into(),
                    "check that this port speaks HTTP, and the server's log",
                ),
            },
        };
        Some(Finding::new(Code::ProbeFailed, format!("{url}: {problem}"), fix).quoting([&self.said]))
    }
}
