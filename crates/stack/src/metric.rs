//! A `metric` step, read and checked.

use ashore_deploy::AppId;
use ashore_health::Expression;
use ashore_reach::{Metric, MetricSource};
use ashore_report::{FieldPath, Finding, SecretOrigin, is_secret_name, text};

use crate::{Stack, file, known::Known};

impl Stack {
    /// `namespace` is the step's.
    pub(crate) fn metric(
        &self,
        metric: &file::Metric,
        namespace: String,
        place: &FieldPath,
        known: Known,
    ) -> Result<Metric, Box<Finding>> {
        let refuse = |key: &str, cause: &str, fix: &str| self.fault(&place.clone().key(key), cause, fix);
        let source = match (&metric.url, &metric.service) {
            (Some(_), None) if metric.path.is_some() => {
                return Err(refuse("path", "the path of a metric is for a service", "make it part of the url"));
            }
            (None, Some(_)) if !metric.headers.is_empty() => {
                return Err(refuse("headers", "the headers of a metric are for a url", "leave them out, or use a url"));
            }
            (Some(url), None) if url.starts_with("http://") || url.starts_with("https://") => {
                self.reporter.register_url_password(url);
                let headers =
                    Vec::from_iter(metric.headers.iter().map(|(name, value)| (name.clone(), value.to_string())));
                let logins = headers
                    .iter()
                    .filter(|(name, _)| is_secret_name(name) || name.eq_ignore_ascii_case("authorization"));
                logins.for_each(|(_, value)| {
                    self.reporter.register_secret(value.rsplit(' ').next().unwrap_or(value), SecretOrigin::Found)
                });
                MetricSource::Url { url: url.clone(), headers }
            }
            (Some(_), None) => {
                return Err(refuse("url", "the url of a metric has no scheme", "start it with https://"));
            }
            (None, Some(service)) => of_a_service(service, namespace, metric.path.as_deref()).ok_or_else(|| {
                let fix =
                    "write [NAMESPACE/]NAME:PORT, such as monitoring/prometheus:9090, and a path such as /prometheus";
                refuse("service", "the service or the path of a metric cannot be used", fix)
            })?,
            _ => return Err(refuse("", "a metric needs either a url or a service", "give it one of the two")),
        };
        let condition = Expression::from(metric.condition.clone());
        condition.check().map_err(|problem| refuse("condition", &problem, "write CEL, such as value < 0.01"))?;
        let read = condition.variables();
        if !read.iter().any(|name| name == "value") {
            let guess = read.iter().find(|name| text::nearest(name, ["value"]).is_some() || *name == "result");
            let fix = guess
                .map_or("write, for example: value < 0.01".into(), |name| format!("write value instead of {name}"));
            return Err(refuse("condition", "the condition of a metric does not read its value", &fix));
        }
        let variables = known.variables.context_for(Some(&condition.source));
        Ok(Metric { source, query: metric.query.clone(), condition, variables })
    }
}

/// Each part goes into a path on the API server, so none may be more than a name.
fn of_a_service(written: &str, namespace: String, path: Option<&str>) -> Option<MetricSource> {
    let (namespace, service) = written.split_once('/').map_or((namespace, written), |(own, rest)| (own.into(), rest));
    let is_a_name = |name: &str| AppId::check_name(name).is_ok();
    let (name, port) = service.strip_prefix("https:").unwrap_or(service).split_once(':')?;
    let parts: Vec<_> = path.unwrap_or_default().split('/').filter(|part| !part.is_empty()).collect();
    let is_plain = |part: &&str| *part != ".." && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
    let is_sound = (namespace.is_empty() || is_a_name(&namespace)) && is_a_name(name) && is_a_name(port);
    (is_sound && parts.iter().all(is_plain)).then(|| MetricSource::Service {
        namespace,
        service: service.into(),
        path: parts.iter().flat_map(|part| ["/", part]).collect(),
    })
}
