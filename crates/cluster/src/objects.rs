use std::time::Duration;

use ashore_report::{ObjectKey, text};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{Cluster, Error, Request, Resource, Selection};

const PAGE_SIZE: &str = "2000";
/// The server counts from the first line, so a limit that bites loses the last. A kubelet keeps 10 MiB in one file.
const LARGEST_LOG: usize = 32 << 20;
const LONGEST_LOG_LINE: usize = 16 << 10;
const LOG_PATIENCE: Duration = Duration::from_secs(5);

/// An object as the server wrote it. Text takes a tenth of the memory of a parsed value.
pub type RawObject = Box<RawValue>;

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

impl Cluster {
    /// The object, or `None` if the server says that there is none.
    pub async fn get<T: DeserializeOwned>(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<T>, Error> {
        match self.send(&Request::get(resource.path(key))).await {
            Ok(reply) => reply.json().map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Hands each page of `list` to `take`, and returns the version to watch from.
    pub async fn each_page<T: DeserializeOwned>(
        &self,
        list: Request,
        mut take: impl FnMut(Vec<T>),
    ) -> Result<String, Error> {
        let list = list.query("limit", PAGE_SIZE);
        let mut token = String::new();
        loop {
            let page: Page<T> = self.send(&list.clone().query("continue", &token)).await?.json()?;
            take(page.items.unwrap_or_default());
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            if std::mem::replace(&mut token, page.metadata.r#continue) == token {
                return Err(Error::Garbled("the server keeps sending more pages of a list".into()));
            }
        }
    }

    /// Every selected object, with the kind that a list leaves off its items.
    pub async fn list(&self, resource: &Resource, selection: &Selection) -> Result<Vec<Value>, Error> {
        let mut objects = Vec::new();
        self.each_page(Request::list(resource, selection), |page: Vec<Value>| objects.extend(page)).await?;
        objects.iter_mut().for_each(|object| resource.stamp(object));
        Ok(objects)
    }

    /// The last lines that a container printed, in this run or the one before.
    pub async fn log_tail(
        &self,
        pod: &ObjectKey,
        container: &str,
        previous: bool,
        lines: usize,
        with_times: bool,
    ) -> Result<String, Error> {
        let request = log_request(pod, container)
            .query("timestamps", &with_times.to_string())
            .query("previous", &previous.to_string())
            .query("tailLines", &lines.to_string())
            .query("limitBytes", &LARGEST_LOG.to_string())
            .within(LOG_PATIENCE);
        let body = self.send(&request).await?.body;
        Ok(String::from_utf8_lossy(&body).lines().map(|line| text::shorten(line, LONGEST_LOG_LINE) + "\n").collect())
    }
}

pub(crate) fn log_request(pod: &ObjectKey, container: &str) -> Request {
    Request::get(Resource::pods().path(pod) + "/log").query("container", container)
}

impl Resource {
    /// Gives an item of a list its apiVersion and kind.
    pub fn stamp(&self, object: &mut Value) {
        if let Value::Object(fields) = object {
            fields.insert("apiVersion".into(), self.api_version.as_str().into());
            fields.insert("kind".into(), self.kind.kind.as_str().into());
        }
    }

    pub fn parse(&self, raw: &RawValue) -> Result<Value, Error> {
        let mut object: Value = serde_json::from_str(raw.get())?;
        self.stamp(&mut object);
        Ok(object)
    }
}
