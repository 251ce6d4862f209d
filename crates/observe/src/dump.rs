//! Snapshots in files. `docs/formats.md` describes the format.

use std::{collections::BTreeMap, sync::Arc};

use ashore_cluster::Resource;
use ashore_health::{Access, LogText, Scope, Snapshot, WorkloadKind, model::Json};
use ashore_manifest::{Document, Source, SourceFile, read_documents};
use ashore_report::{Code, Failure, Finding, GroupKind, ObjectKey, Reporter};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Observer, Query, Selected, is_called};

const VERSION: u64 = 1;
const API_VERSION: &str = "ashore.dev/v1";
const KIND: &str = "Evidence";

/// The kinds that people dump whole, so that what a dump lacks of them does not exist.
const DUMPED_WHOLE: [&str; 5] = ["Pod", "ReplicaSet", "Job", "Event", "Node"];

/// The same for a dump that has ReplicaSets, as one of `kubectl get all` does and one of a few named objects does not.
fn is_dumped_with_all(kind: &GroupKind) -> bool {
    matches!(kind.kind.as_str(), "Service" | "NetworkPolicy")
        || WorkloadKind::built_in(kind).is_some_and(|workload| workload.rolls_pods)
}

/// What `why --save` knows beyond the objects. It is the last item of the dump's List.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    api_version: String,
    kind: String,
    version: u64,
    captured_at: Timestamp,
    /// What was read whole, so that whatever is not in the dump was absent.
    read: Vec<Scope>,
    logs: BTreeMap<String, BTreeMap<String, LogText>>,
    /// Names that were listed without their objects, to suggest the nearest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<(Scope, Vec<String>)>,
}

#[derive(Default)]
pub struct Dump {
    pub snapshot: Snapshot,
    pub captured_at: Option<Timestamp>,
    /// The apiVersion of each kind in it.
    kinds: BTreeMap<GroupKind, String>,
}

impl Dump {
    pub fn load(sources: &[Source], reporter: &Reporter) -> Result<Self, Failure> {
        let mut dump = Self::default();
        (dump.snapshot.keeps_authors, dump.snapshot.is_final) = (true, true);

        for file in sources.iter().flat_map(Source::files) {
            dump.add_file(&file?, reporter)?;
        }
        let is_by_kubectl = dump.captured_at.is_none();
        let read = dump.snapshot.access.keys().filter(|scope| is_by_kubectl && scope.kind.kind == "ReplicaSet");
        let kinds = || dump.kinds.keys().filter(|kind| is_dumped_with_all(kind));
        let whole: Vec<_> =
            read.flat_map(|scope| kinds().map(|kind| Scope::all(kind.clone(), &scope.namespace))).collect();
        dump.snapshot.access.extend(whole.into_iter().map(|scope| (scope, Access::Read)));
        Ok(dump)
    }

    /// Adds to it the items of a later dump.
    pub(crate) fn add_items(&mut self, items: Vec<Value>, reporter: &Reporter) -> Result<(), Failure> {
        let file = SourceFile::new("dump", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
        self.add_file(&file, reporter)
    }

    fn add_file(&mut self, file: &Arc<SourceFile>, reporter: &Reporter) -> Result<(), Failure> {
        for document in read_documents(file, &mut Vec::new()) {
            for object in document?.into_objects() {
                self.add(object, reporter)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, Document { value, origin }: Document, reporter: &Reporter) -> Result<(), Box<Finding>> {
        let unreadable = |problem: String, fix: &str| {
            let location = origin.locate(&Default::default());
            Box::new(
                Finding::new(Code::UnreadableSource, format!("{} {problem}", location.file), fix).located(location),
            )
        };
        if value["apiVersion"] == API_VERSION && value["kind"] == KIND {
            if value["version"].count() > VERSION {
                return Err(unreadable(
                    format!("is a dump of version {}", value["version"]),
                    "open it with a newer Ashore",
                ));
            }
            let evidence = Evidence::deserialize(value)
                .map_err(|error| unreadable(format!("is damaged: {error}"), "save it again"))?;
            self.captured_at = self.captured_at.max(Some(evidence.captured_at));
            self.snapshot.access.extend(evidence.read.into_iter().map(|scope| (scope, Access::Read)));
            self.snapshot.logs.extend(evidence.logs);
            self.snapshot.names.extend(evidence.names);
            return Ok(());
        }
        let not_an_object = || {
            unreadable(
                "holds something that is not a Kubernetes object".into(),
                "make it with kubectl get -o yaml, or why --save",
            )
        };
        let key = ObjectKey::of(&value).ok_or_else(not_an_object)?;
        if DUMPED_WHOLE.contains(&key.kind.kind.as_str()) {
            self.snapshot.access.insert(Scope::all(key.kind.clone(), &key.namespace), Access::Read);
        }
        self.kinds.insert(key.kind, value["apiVersion"].text().into());
        reporter.register_secrets_of(&value);
        self.snapshot.insert(value);
        Ok(())
    }

    pub(crate) fn resolve(&self, query: &Query) -> Result<Vec<Selected>, Failure> {
        let resolve = |(written, name): (&str, Option<&str>)| {
            let (kind, api_version) =
                self.kinds.iter().find(|(kind, _)| is_called(&kind.kind, written)).ok_or_else(|| {
                    let held = ashore_report::text::list(self.kinds.keys().map(|kind| &kind.kind));
                    Failure::new(
                        Code::NotFound,
                        format!("the dump holds no {written}"),
                        format!("its kinds are {held}"),
                    )
                })?;
            let everywhere = Scope::all(kind.clone(), "");
            let in_scope = |key: &&ObjectKey| {
                query.namespace.is_empty() || key.namespace.is_empty() || key.namespace == query.namespace
            };
            let found =
                self.snapshot.keys(&everywhere).filter(in_scope).find(|key| name.is_none_or(|name| key.name == name));
            let found = found.ok_or_else(|| {
                Failure::new(Code::NotFound, format!("the dump holds no {query}"), "check the name and -n")
            })?;
            let resource = Resource::new(api_version, &kind.kind, written, !found.namespace.is_empty());
            Ok(Selected::new(resource, if name.is_some() { &found.namespace } else { &query.namespace }, name))
        };
        query.parts()?.into_iter().map(resolve).collect()
    }
}

/// Everything that `observer` read, as one List.
pub(crate) fn document(observer: &mut Observer, captured_at: Timestamp) -> Value {
    let read =
        observer.snapshot.access.iter().filter(|(_, access)| **access == Access::Read).map(|(scope, _)| scope.clone());
    let (api_version, kind, logs) = (API_VERSION.into(), KIND.into(), observer.snapshot.logs.clone());
    let mut names = Vec::from_iter(observer.snapshot.names.clone());
    names.sort();
    let evidence = Evidence { api_version, kind, version: VERSION, captured_at, read: read.collect(), logs, names };
    let objects = observer.kept.take().unwrap_or_default().into_values().map(|mut object| {
        // Who wrote what is evidence, except on what controllers alone write.
        if matches!(object["kind"].text(), "Pod" | "Event" | "ReplicaSet" | "Node" | "APIService" | "EndpointSlice")
            && let Some(metadata) = object["metadata"].as_object_mut()
        {
            metadata.remove("managedFields");
        }
        object
    });
    json!({"apiVersion": "v1", "kind": "List", "items": objects.chain([json!(evidence)]).collect::<Value>()})
}
