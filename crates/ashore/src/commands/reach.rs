use ashore_reach::{ImageQuery, Test};
use ashore_report::{
    Code, Event, Exit, Failure, SecretOrigin,
    details::{Forwarded, SecretValue},
};
use ashore_system::Program;
use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Done, Invocation};
use crate::{
    args::{Format, Forward, Images, Probe},
    output::Shown,
};

impl Invocation<'_> {
    pub async fn forward(&self, Forward { target, ports, secret_env, command }: &Forward) -> Result<Done, Failure> {
        let session = self.connect().await?;
        let (namespace, is_json) = (self.scope(&session, false), self.global.format() == Format::Json);
        let mut variables = Vec::new();
        for [variable, name, key] in secret_env {
            let bytes = session.stop.or(ashore_reach::secret(&session, &namespace, name, key)).await?;
            let value = String::from_utf8(bytes).ok().filter(|value| !value.contains('\0')).ok_or_else(|| {
                Failure::new(
                    Code::Usage,
                    format!("key {key} of Secret {name} is not text"),
                    "write it to a file with ashore secret",
                )
            })?;
            self.reporter.register_secret(&value, SecretOrigin::Found);
            variables.push((variable.as_str(), value));
        }
        let mut forward = session.stop.or(ashore_reach::Forward::open(&session, &namespace, target, ports)).await?;
        let url = forward.urls.first().cloned().unwrap_or_default();
        let forwarded = Forwarded { url: url.clone(), urls: forward.urls.clone(), exit_code: None };
        self.reporter.detail(|details| details.forwarded = Some(forwarded.clone()));
        let Some((name, arguments)) = command.split_first() else {
            self.output.show_update(&self.reporter.report(true));
            let failure = session.stop.or(async { Err::<(), _>(forward.broken().await) }).await.err();
            // Ctrl-C is how it is meant to end, and the one JSON document has been printed.
            let exit = failure.as_ref().map_or(Exit::Done, |failure| failure.exit);
            self.reporter.found(
                failure
                    .into_iter()
                    .flat_map(|failure| failure.findings)
                    .filter(|found| found.code != Code::Interrupted),
            );
            return Ok(Done { exit, shown: Shown::Data(Vec::new()) });
        };
        self.reporter.emit(Event::Trace(format!("forwarding {url}")));
        let program = Program::new(name).private_args(arguments).env("ASHORE_URL", &url);
        let with_secrets =
            variables.into_iter().fold(program, |program, (variable, value)| program.secret_env(variable, value));
        let code =
            with_secrets.attend(&session.stop, is_json).await.map_err(|error| error.failure("run the command"))?;
        self.reporter.detail(|details| details.forwarded = Some(Forwarded { exit_code: Some(code), ..forwarded }));
        Ok(Done {
            exit: if code == 0 { Exit::Done } else { Exit::Child(code) },
            shown: if is_json { Shown::Report } else { Shown::Data(Vec::new()) },
        })
    }

    pub async fn secret(&self, name: &str, key: &str) -> Result<Done, Failure> {
        let session = self.connect().await?;
        let bytes = session.stop.or(ashore_reach::secret(&session, &self.scope(&session, false), name, key)).await?;
        if self.global.format() != Format::Json {
            return Ok(Shown::Data(bytes).into());
        }
        let secret = SecretValue { base64: STANDARD.encode(&bytes), value: String::from_utf8(bytes).ok() };
        self.reporter.detail(|details| details.secret = Some(secret));
        Ok(Shown::Report.into())
    }

    pub async fn probe(&self, Probe { url, ca, image, command, patience }: &Probe) -> Result<Done, Failure> {
        let test = url.clone().map_or_else(|| Test::Command(command.clone()), Test::Url);
        let (probe, session) =
            (ashore_reach::Probe::new(test, image.as_deref(), ca.as_deref())?, self.connect().await?);
        probe.run(&session, &self.scope(&session, false), &patience.policy()).await?;
        Ok(Shown::Report.into())
    }

    pub async fn images(
        &self,
        Images { all_namespaces, namespace_selector, kind, digests }: &Images,
    ) -> Result<Done, Failure> {
        let session = self.connect().await?;
        let namespace = &self.scope(&session, *all_namespaces);
        let query =
            ImageQuery { namespace, namespace_selector: namespace_selector.as_deref(), kinds: kind, digests: *digests };
        let images = session
            .stop
            .or(ashore_reach::images(&session, &query, async |namespace| {
                ashore_stack::recorded_images(&session, namespace).await
            }))
            .await?;
        if self.global.format() != Format::Json {
            return Ok(Shown::Data(images.into_iter().map(|image| image + "\n").collect::<String>().into()).into());
        }
        self.reporter.detail(|details| details.images = Some(images.into_iter().collect()));
        Ok(Shown::Report.into())
    }
}
