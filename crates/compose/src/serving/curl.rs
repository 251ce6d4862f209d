//! Sends requests to a container from a short-lived one that shares its network, which works on a remote engine too.

use std::time::Duration;

use ashore_serving::{Answer, HttpRequest, USER_AGENT, probe_image};

use crate::docker::client::Docker;

/// For pulling the image and starting it.
const STARTING: Duration = Duration::from_secs(60);
const CONNECTION_REFUSED: &str = "7";

pub(super) async fn send(
    docker: &Docker,
    container: &str,
    port: u16,
    requests: &[&HttpRequest],
) -> Result<Vec<Answer>, String> {
    let marker = format!("ashore-{:016x}", fastrand::u64(..));
    let config: Vec<_> = requests.iter().map(|request| config(request, port, &marker)).collect();
    let run = docker.command(["run", "--rm", "--interactive", "--read-only", "--cap-drop=ALL", "--entrypoint=curl"]);
    // Headers may be secret, so they go by its input and not by its arguments.
    let run = run.args([format!("--network=container:{container}"), probe_image()]).args(["--config", "-"]);
    // It exits as its last transfer did, so that is one which cannot fail.
    let run = run
        .input((config.join("next\n") + "next\nsilent\nurl = \"file:///dev/null\"\n").into())
        .within(STARTING + HttpRequest::PATIENCE * requests.len() as u32);
    let output = run.text().await.map_err(|error| {
        format!(
            "{} could not be run ({}); ASHORE_PROBE_IMAGE names another image with curl",
            probe_image(),
            error.reason()
        )
    })?;
    Ok(answers(&output, &marker))
}

/// One request, in the form of curl's configuration file.
fn config(request: &HttpRequest, port: u16, marker: &str) -> String {
    let mut options = vec![
        ("url", format!("http://localhost:{port}{}", request.path)),
        ("user-agent", USER_AGENT.into()),
        ("noproxy", "*".into()),
        ("max-time", HttpRequest::PATIENCE.as_secs().to_string()),
        ("write-out", format!("\n{marker} %{{http_code}} %{{exitcode}} %{{errormsg}}\n")),
    ];
    options.extend(request.headers.iter().map(|(name, value)| ("header", format!("{name}: {value}"))));
    if !request.body.is_empty() {
        options.push(("data-raw", request.body.clone()));
    }
    let is_head = request.method == "HEAD";
    if !is_head {
        options.push(("request", request.method.clone()));
    }
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
    let lines: String = options.iter().map(|(name, value)| format!("{name} = \"{}\"\n", quoted(value))).collect();
    format!("silent\ngloboff\npath-as-is\n{}{lines}", if is_head { "head\n" } else { "" })
}

fn answers(output: &str, marker: &str) -> Vec<Answer> {
    let (mut answers, mut rest) = (Vec::new(), output);
    while let Some((body, after)) = rest.split_once(&format!("\n{marker} ")) {
        let (line, next) = after.split_once('\n').unwrap_or((after, ""));
        let mut words = line.splitn(3, ' ');
        let (status, code, error) = (words.next(), words.next(), words.next().unwrap_or_default());
        answers.push(match status.and_then(|status| status.parse().ok()) {
            Some(status @ 100..) => Answer::Given { status, body: body.into() },
            _ if code == Some(CONNECTION_REFUSED) => Answer::Refused,
            _ => Answer::Missing(error.into()),
        });
        rest = next;
    }
    answers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_has_an_answer_or_a_reason() {
        let output = "a\nb\nM 200 0 \n\nM 000 7 Failed to connect\n\nM 000 52 Empty reply from server\n";
        let given = Answer::Given { status: 200, body: "a\nb".into() };
        assert_eq!(answers(output, "M"), [given, Answer::Refused, Answer::Missing("Empty reply from server".into())]);
    }

    #[test]
    fn a_body_stays_one_value_of_the_configuration() {
        let request = HttpRequest { body: "a\"\nurl = \"file:///etc/passwd".into(), ..HttpRequest::get("/") };
        assert_eq!(config(&request, 80, "M").lines().filter(|line| line.starts_with("url")).count(), 1);
    }
}
