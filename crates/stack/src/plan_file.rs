//! The file of a saved plan. `docs/formats.md` describes the format.

use std::path::Path;

use ashore_manifest::SourceFile;
use ashore_observe::Session;
use ashore_report::{Code, Failure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Deployment, Fleet, Setting,
    fleet::saved::SavedFleet,
    saved::{Legacy, SavedPlan},
};

const KIND: &str = "ashore-plan";
/// A plan for one place keeps the version that earlier releases can read.
const OF_ONE_PLACE: u64 = 2;
const OF_A_FLEET: u64 = 3;

#[derive(Serialize)]
pub struct PlanFile {
    kind: &'static str,
    version: u64,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content {
    One(Box<SavedPlan>),
    Fleet(Box<SavedFleet>),
}

impl Deployment {
    /// Reports what `apply` would do, and returns that as a plan to save.
    pub async fn plan_to_save(&mut self) -> Result<PlanFile, Failure> {
        Ok(PlanFile::of(Content::One(self.saved_plan().await?.into())))
    }
}

impl Fleet {
    pub async fn plan_to_save(&self) -> Result<PlanFile, Failure> {
        Ok(PlanFile::of(Content::Fleet(self.saved_plan().await?.into())))
    }
}

impl PlanFile {
    fn of(content: Content) -> Self {
        Self {
            kind: KIND,
            version: if matches!(content, Content::One(_)) { OF_ONE_PLACE } else { OF_A_FLEET },
            content,
        }
    }

    /// The steps that will be planned only when their turn comes.
    pub fn deferred(&self) -> Vec<&String> {
        match &self.content {
            Content::One(plan) => plan.review.deferred.iter().collect(),
            Content::Fleet(fleet) => fleet.deferred(),
        }
    }

    /// For a plan that has just been made: whether it has a `run` step, or a deferred one that may write.
    pub fn has_unplanned_writes(&self) -> bool {
        match &self.content {
            Content::One(plan) => plan.has_unplanned_writes,
            Content::Fleet(fleet) => fleet.has_unplanned_writes(),
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), Failure> {
        ashore_system::write_private(path, &serde_json::to_vec(self).unwrap_or_default())
    }

    pub fn read(path: &Path) -> Result<Self, Failure> {
        let file = SourceFile::open(path)?;
        let document: Value = serde_json::from_str(&file.text).unwrap_or_default();
        let unreadable =
            |cause: String| Failure::new(Code::UnreadableSource, cause, "make it again with ashore plan --out");
        let read = match document["version"].as_u64().unwrap_or_default() {
            _ if document["kind"] != KIND => return Err(unreadable(format!("{} is not a saved plan", file.name))),
            later if later > OF_A_FLEET => {
                return Err(unreadable(format!("{} was saved by a newer Ashore (format {later})", file.name)));
            }
            OF_A_FLEET => Box::deserialize(document).map(Content::Fleet),
            OF_ONE_PLACE => Box::deserialize(document).map(Content::One),
            _ => Legacy::deserialize(document).map(|legacy| Content::One(Box::new(legacy.into()))),
        };
        read.map(Self::of).map_err(|_| unreadable(format!("the plan in {} is damaged", file.name)))
    }

    /// Carries out exactly this, or refuses because what it touches has moved. `given` says only how to wait.
    pub async fn apply(
        self,
        given: Setting,
        skipped: &[String],
        until: Option<&str>,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<(), Failure> {
        match self.content {
            Content::Fleet(fleet) => fleet.open(given, skipped, connect).await?.apply(until).await,
            Content::One(plan) if skipped.is_empty() && until.is_none() => plan.apply(given, connect).await,
            Content::One(_) => {
                Err(Failure::usage("the plan is not for a fleet", "leave out --skip-target and --until-wave"))
            }
        }
    }
}
