//! The lines of one container's log.

use bollard::{container::LogOutput, query_parameters::LogsOptions};
use futures::{Stream, StreamExt, TryStreamExt, future::ready};
use jiff::Timestamp;

use crate::docker::{
    client::{Docker, EVIDENCE_TIMEOUT, within},
    error::EngineError,
};

pub(crate) type Line = (Timestamp, String);

#[derive(Clone, Copy, Default)]
pub(crate) struct LogRange {
    pub since: Option<Timestamp>,
    /// Only this many, from the end.
    pub tail: Option<usize>,
    pub follow: bool,
}

impl Docker {
    /// It has no deadline, since whoever reads may pause.
    pub async fn log_stream(
        &self,
        container: &str,
        LogRange { since, tail, follow }: LogRange,
    ) -> Result<impl Stream<Item = Result<Line, EngineError>> + use<>, EngineError> {
        let options = LogsOptions {
            stdout: true,
            stderr: true,
            timestamps: true,
            follow,
            since: since.and_then(|since| since.as_second().max(0).try_into().ok()).unwrap_or_default(),
            tail: tail.map_or("all".into(), |lines| lines.to_string()),
            ..Default::default()
        };
        let line = move |output: LogOutput| {
            let output = output.to_string();
            let output = output.trim_end_matches(['\r', '\n']);
            let (time, text) = output.split_once(' ').unwrap_or((output, ""));
            // The engine was asked for whole seconds.
            let time = time.parse().ok().filter(|time| Some(*time) >= since);
            ready(Ok(time.map(|time| (time, text.to_owned()))))
        };
        Ok(self.api().await?.logs(container, Some(options)).map_err(EngineError::from).try_filter_map(line))
    }

    /// The first `most` lines of `range`, by their times. A container that is gone, or on its way out, has none.
    pub async fn read_log(&self, container: &str, range: LogRange, most: usize) -> Result<Vec<Line>, EngineError> {
        let lines = self.log_stream(container, range).await?.take(most).try_collect::<Vec<_>>();
        let mut lines = match within(EVIDENCE_TIMEOUT, lines).await {
            Err(EngineError::Refused { status: 404 | 409, .. }) => Vec::new(),
            other => other?,
        };
        // Its two streams come by two pipes.
        lines.sort_by_key(|(time, _)| *time);
        Ok(lines)
    }
}
