use std::time::Duration;

use ashore_health::{
    Lookup, View,
    model::{kind, since},
};
use ashore_report::{Code, Finding, ObjectKey, Severity, text};
use ashore_syntax::Certificate;
use serde::Deserialize;

/// The last tenth of a certificate's life is worth a warning, but no more than this.
const NOTICE: Duration = Duration::from_secs(7 * 24 * 3600);

/// What is wrong with the certificate in `secret`, which `user` serves for `hosts`.
pub(crate) fn check(view: &View, user: &ObjectKey, secret: &ObjectKey, hosts: &[&str]) -> Option<Finding> {
    let broken = |cause: String, fix: String| {
        Some(Finding::new(Code::BadCertificate, cause, fix).on(user).with_severity(Severity::Error))
    };
    let object = match view.object(secret) {
        Lookup::Found(object) => object,
        Lookup::Unknown => return None,
        Lookup::Absent => {
            let guess = text::did_you_mean(&secret.name, view.names(kind::core("Secret"), &secret.namespace));
            let cause = format!("{user} takes its certificate from {secret}, which does not exist");
            return broken(cause, format!("create it, or correct the name{guess}"));
        }
    };
    if let Some(key) = ["tls.crt", "tls.key"]
        .into_iter()
        .find(|key| object["data"][key].is_null() && object["stringData"][key].is_null())
    {
        return broken(
            format!("{secret}, the certificate of {user}, has no key {key}"),
            "make it with kubectl create secret tls".into(),
        );
    }
    let certificate = Certificate::deserialize(&object["certificate"]).ok()?;
    let Certificate { names, not_before, not_after } = &certificate;
    let (title, renew) = (format!("the certificate of {user}, in {secret},"), "renew it".to_owned());
    let uncovered: Vec<_> = hosts.iter().filter(|host| !certificate.covers(host)).collect();
    let left = since(Some(view.now), *not_after);
    if *not_after < view.now {
        broken(format!("{title} expired at {not_after}"), renew)
    } else if *not_before > view.now {
        broken(format!("{title} is not valid until {not_before}"), "check the clock of what issued it".into())
    } else if !uncovered.is_empty() {
        let cause = format!("{title} is for {}, and not for {}", text::list(names), text::list(uncovered));
        broken(cause, "issue it for that host too, or name another Secret".into())
    } else if left < NOTICE.min(since(Some(*not_before), *not_after) / 10) {
        Some(Finding::new(Code::BadCertificate, format!("{title} expires in {}", text::duration(left)), renew).on(user))
    } else {
        None
    }
}
