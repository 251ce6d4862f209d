//! What the records of a namespace say.

use std::collections::BTreeSet;

use ashore_observe::Session;
use ashore_report::{
    Failure,
    details::{AppReport, Outcome, RevisionReport},
};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use crate::{
    AppId,
    lock::{Lock, Locked},
    record::Secrets,
};

pub async fn has_a_record(session: &Session, app: &AppId) -> Result<bool, Failure> {
    Ok(Secrets { cluster: session.cluster.clone(), app: app.clone() }.head().await?.is_some())
}

/// Those of a namespace, or of all of them.
pub async fn apps(session: &Session, namespace: &str) -> Result<Vec<AppReport>, Failure> {
    let Session { cluster, reporter, .. } = session;
    let summarise = async |(secrets, head): &(Secrets, Value)| {
        let mut summary = AppReport {
            name: secrets.app.name.clone(),
            namespace: secrets.app.namespace.clone(),
            objects: None,
            expires: None,
            last: None,
        };
        match secrets.open(head).await {
            Ok((record, ..)) => {
                let is_pending = record.revisions.last().is_some_and(|last| last.outcome == Outcome::Pending);
                let last =
                    record.describe(is_pending && Lock::is_taken(cluster, &Locked::app(&secrets.app)).await).pop();
                summary.last = last.map(RevisionReport::in_brief);
                summary.expires = record.preview_expires;
                summary.objects = Some(record.count_objects());
            }
            Err(failure) => failure.findings.into_iter().for_each(|finding| reporter.note(finding.cause)),
        }
        summary
    };
    Ok(join_all(Secrets::heads(cluster, namespace).await?.iter().map(summarise)).await)
}

/// The images of every revision that an app in `namespace` can go back to. Anything unreadable fails it.
pub async fn recorded_images(session: &Session, namespace: &str) -> Result<Vec<String>, Failure> {
    let (heads, mut images) = (Secrets::heads(&session.cluster, namespace).await?, Vec::new());
    for (secrets, head) in heads {
        let (record, ..) = secrets.open(&head).await?;
        let lists: BTreeSet<_> =
            record.contents().map(|content| &content.chunks).filter(|chunks| !chunks.is_empty()).collect();
        let read = async |chunks: &Vec<String>| {
            secrets.unpack(Vec::new(), chunks).await.map(|list| ashore_manifest::images_in(&list))
        };
        images.extend(try_join_all(lists.into_iter().map(read)).await?.concat());
    }
    Ok(images)
}
