//! One command in a pod of its own, which is always removed.

use ashore_syntax::{Address, Image};
use std::{path::Path, time::Duration};

use ashore_cluster::{Request, Resource, Selection};
use ashore_health::{
    Depth, Policy, Target, assess,
    model::{Exit, Json, since},
};
use ashore_manifest::SourceFile;
use ashore_observe::{Query, Session, Wait};
use ashore_report::{Code, Event, Failure, Finding, Health, ObjectKey, ObjectReport, SecretOrigin, Severity, text};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{caller::Caller, curl};

const LABEL: &str = "ashore.dev/probe";
const CONTAINER: &str = "probe";
/// The pod outlives the wait for it by this much, so that Ashore's own verdict comes first.
const SPARE: Duration = Duration::from_secs(15);
const BRIEF: Duration = Duration::from_secs(5);
const LINES_KEPT: usize = 2000;
/// The certificates travel in an annotation, and a pod's annotations hold 256 KiB.
const LARGEST_CA: usize = 240 << 10;

#[derive(Clone)]
pub enum Test {
    Url(String),
    Command(Vec<String>),
}

#[derive(Clone)]
pub struct Probe {
    test: Test,
    image: String,
    certificates: Option<String>,
    /// Given if only a connection is to be tried, as this pod would make it.
    caller: Option<Caller>,
}

impl Probe {
    pub fn new(test: Test, image: Option<&str>, ca: Option<&Path>) -> Result<Self, Failure> {
        let image = image.map_or_else(ashore_serving::probe_image, str::to_owned);
        Image::parse(&image).map_err(|problem| {
            Failure::usage(format!("\"{image}\" is not a valid image name"), format!("correct it: {problem}"))
        })?;
        let is_a_url = |url: &str| {
            let (scheme, rest) = url.split_once("://").unwrap_or_default();
            matches!(scheme.to_lowercase().as_str(), "http" | "https")
                && !rest.is_empty()
                && !rest.starts_with('/')
                && !url.contains(char::is_whitespace)
        };
        match &test {
            Test::Url(url) if !is_a_url(url) => {
                Err(Failure::usage("that is not an http or https URL", "write one such as http://web:80/healthz"))
            }
            Test::Command(words) if words.is_empty() => {
                Err(Failure::usage("there is nothing to probe", "give a URL, or -- and a command"))
            }
            _ => Ok(Self { certificates: ca.map(certificates_in).transpose()?, test, image, caller: None }),
        }
    }

    /// One that connects to `address` as the workload that `query` names would.
    pub async fn of_a_call(session: &Session, query: &Query, address: &Address) -> Result<Self, Failure> {
        if address.port.is_none() {
            return Err(Failure::usage("--probe needs a port", format!("write --to {address}:PORT")));
        }
        let probe = Self::new(Test::Url(format!("http://{address}")), None, None)?;
        Ok(Self { caller: Some(Caller::find(session, query).await?), ..probe })
    }

    /// Runs it in `namespace`, and adds what it found to the report's `probes`.
    pub async fn run(&self, session: &Session, namespace: &str, policy: &Policy) -> Result<(), Failure> {
        let key = Resource::pods().key(namespace, &format!("ashore-probe-{:08x}", fastrand::u32(..)));
        if let Test::Url(url) = &self.test
            && let Some(login) = login_in(url)
        {
            session.reporter.register_secret(login, SecretOrigin::Found);
        }
        session.reporter.stage(ashore_report::Stage::Connecting);
        session.stop.or(sweep(session, namespace)).await?;
        let mut pod = self.pod(&key, policy.timeout + SPARE);
        if let Some(caller) = &self.caller {
            caller.disguise(&mut pod);
        }
        let create = Request::post(Resource::pods().collection_path(namespace), &pod);
        let _removing = session.stop.cleaning_up(format!("removing {key}"));
        // Not cut short by Ctrl-C, or the pod could appear after it has been removed.
        let result = match session.cluster.send(&create.within(2 * BRIEF)).await {
            Err(error) if error.is_connection() => Err(refused(&error)),
            Err(error) if !error.has_code(409) => return Err(refused(&error)),
            _ => session.stop.or(self.judge(session, &key, policy)).await,
        };
        if !remove(session, &key).await {
            session
                .reporter
                .note(format!("{key} could not be removed; it stops by itself, and the next probe removes it"));
        }
        result
    }

    fn pod(&self, key: &ObjectKey, deadline: Duration) -> Value {
        let words = match &self.test {
            Test::Url(url) if self.caller.is_some() => curl::connect_command(url),
            Test::Url(url) => curl::command(url, self.certificates.is_some()),
            Test::Command(words) => words.clone(),
        };
        // The kubelet would fill in $(NAME), and turn $$ into $.
        let command: Vec<_> = words.iter().map(|word| word.replace('$', "$$")).collect();
        let from_annotation =
            json!({"path": "ca.crt", "fieldRef": {"fieldPath": "metadata.annotations['ashore.dev/ca']"}});
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": key.name, "labels": {LABEL: "true"}, "annotations": {"ashore.dev/ca": self.certificates.as_deref().unwrap_or_default()}},
            "spec": {
                "restartPolicy": "Never",
                "activeDeadlineSeconds": deadline.as_secs(),
                "terminationGracePeriodSeconds": 0,
                "automountServiceAccountToken": false,
                "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "runAsGroup": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": [{"name": "ca", "downwardAPI": {"items": [from_annotation]}}],
                "containers": [{
                    "name": CONTAINER,
                    "image": self.image,
                    "command": command,
                    "volumeMounts": [{"name": "ca", "mountPath": curl::CA_FOLDER}],
                    "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "500m", "memory": "256Mi"}},
                    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        })
    }

    async fn judge(&self, session: &Session, key: &ObjectKey, policy: &Policy) -> Result<(), Failure> {
        session.reporter.stage(ashore_report::Stage::Waiting);
        let ended = await_exit(session, key, policy).await;
        if ended.is_ok() {
            let (health, message) = (Health::Neutral, Some("has run".into()));
            session.reporter.emit(Event::Observed(ObjectReport { health, message, ..ObjectReport::new(key, "v1") }));
        }
        let output = match session.cluster.log_tail(key, CONTAINER, false, LINES_KEPT, false).await {
            Ok(output) => output,
            Err(error) => {
                if !error.has_code(400) {
                    session.reporter.note(format!("the output of {key} could not be read: {error}"));
                }
                String::new()
            }
        };
        let code = ended.as_ref().ok().map(|exit| exit.code);
        let (output, request, finding) = match (&self.test, code) {
            (Test::Url(url), Some(code)) => {
                let (answer, url) = (
                    curl::Answer::read(url, code, &output),
                    login_in(url).map_or(url.clone(), |login| url.replacen(login, "***", 1)),
                );
                let answer = if self.caller.is_some() { answer.up_to_the_connection() } else { answer };
                let finding = answer.finding(&url);
                (answer.said, Some(ashore_report::details::RequestReport { url, ..answer.report }), finding)
            }
            (_, code) => {
                let failed = |code| {
                    Finding::new(
                        Code::ProbeFailed,
                        format!("the command exited with code {code}"),
                        "correct what its output reports",
                    )
                };
                let lines: Vec<_> = output.lines().collect();
                (
                    output.clone(),
                    None,
                    code.filter(|code| *code != 0)
                        .map(|code| failed(code).quoting(&lines[lines.len().saturating_sub(12)..])),
                )
            }
        };
        session.reporter.detail(|details| {
            details.probes.push(ashore_report::details::ProbeReport { output, exit_code: code, request })
        });
        ended?;
        Failure::unless_empty(finding.into_iter().collect())
    }
}

/// The exit of the command, or why it could not start or did not finish.
async fn await_exit(session: &Session, key: &ObjectKey, policy: &Policy) -> Result<Exit, Failure> {
    let (mut wait, target, deadline) =
        (Wait::new(session, policy), Target::new(key.clone(), "v1"), Instant::now() + policy.timeout);
    wait.add(target.clone(), &Resource::pods());
    let mut lost = None;
    loop {
        let look = |view: &ashore_health::View| {
            let status = view.pod(key).found()?.statuses().find(|status| status.name == CONTAINER)?.clone();
            let causes = status.state.terminated.iter().flat_map(|_| assess(view, &target, Depth::Causes).diagnoses);
            let of_the_pod = causes.map(|found| found.finding).find(|found| {
                matches!(
                    found.code,
                    Code::WrongPlatform | Code::CommandNotFound | Code::CommandNotExecutable | Code::OutOfMemory
                )
            });
            Some((status, of_the_pod))
        };
        let (status, cause) = wait.observer().evaluate(BRIEF, look).await?.unwrap_or_default();
        match (&status.state.terminated, cause, lost.take()) {
            (Some(exit), Some(cause), _) if !matches!(exit.code, 126 | 127) => {
                return Err(cause.with_severity(Severity::Error).into());
            }
            (Some(exit), ..) => return Ok(exit.clone()),
            (None, _, Some(failure)) => return Err(failure),
            _ if !status.is_running() => lost = wait.step(&|finding| finding).await.err(),
            _ if wait.observer().next_update(deadline).await? => {}
            _ => {
                return Err(Failure::new(
                    Code::Timeout,
                    format!("the probe is still running after {}", text::duration(policy.timeout)),
                    "if it is only slow, raise --timeout",
                ));
            }
        }
    }
}

fn refused(error: &ashore_cluster::Error) -> Failure {
    let finding = error.finding("make the probe's pod");
    match error.status() {
        Some(status) if status.code == 404 => {
            Finding { code: Code::MissingNamespace, fix: "check -n".into(), ..finding }
        }
        Some(status) if status.message.contains("quota") => {
            Finding { code: Code::QuotaExceeded, fix: "make room for one small pod".into(), ..finding }
        }
        Some(status) if matches!(status.code, 400 | 403 | 422) && !status.is_permission() => Finding {
            code: Code::AdmissionDenied,
            fix: "pass an --image that the policy allows, or probe from another namespace".into(),
            ..finding
        },
        _ => finding,
    }
    .into()
}

/// False if it may still be there.
async fn remove(session: &Session, key: &ObjectKey) -> bool {
    let request = Request::delete(Resource::pods().path(key), &json!({"gracePeriodSeconds": 0})).within(BRIEF);
    session.cluster.send(&request).await.err().is_none_or(|error| error.is_not_found())
}

/// Removes the pods of runs that were killed, once their deadline has passed.
async fn sweep(session: &Session, namespace: &str) -> Result<(), Failure> {
    let pods = session.cluster.list(&Resource::pods(), &Selection::namespace(namespace).labelled(LABEL)).await;
    for pod in pods.map_err(|error| error.failure("list pods"))? {
        let age = since(pod["metadata"]["creationTimestamp"].time(), session.cluster.now()).as_secs();
        if pod.name().starts_with("ashore-probe-") && age > pod["spec"]["activeDeadlineSeconds"].count() {
            remove(session, &Resource::pods().key(namespace, pod.name())).await;
        }
    }
    Ok(())
}

fn login_in(url: &str) -> Option<&str> {
    Some(url.split('/').nth(2)?.rsplit_once('@')?.0)
}

/// Only the certificates, since the file may hold a private key too.
fn certificates_in(path: &Path) -> Result<String, Failure> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let file = SourceFile::open(path)?;
    let bodies = file.text.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
    let certificates: String = bodies.map(|(body, _)| format!("{BEGIN}{body}{END}\n")).collect();
    let problem = match certificates.len() {
        0 => "holds no certificate in PEM".into(),
        1..=LARGEST_CA => return Ok(certificates),
        _ => format!("holds more than the limit of {} KiB of certificates", LARGEST_CA >> 10),
    };
    Err(Failure::new(
        Code::UnreadableSource,
        format!("{} {problem}", file.name),
        "give the certificate of the CA alone",
    ))
}
