//! Lets a probe's pod stand where a workload's pods stand.

use ashore_cluster::{Resource, Selection};
use ashore_health::model::{Json, Meta, Pod};
use ashore_observe::{Query, Session};
use ashore_report::{Code, Failure};
use serde_json::{Value, json};

use crate::backends::Backends;

/// What decides how a pod finds names, and which nodes it may run on.
const COPIED: [&str; 7] =
    ["dnsPolicy", "dnsConfig", "hostAliases", "hostNetwork", "nodeSelector", "tolerations", "imagePullSecrets"];

/// A pod of the workload.
#[derive(Clone)]
pub(crate) struct Caller(Value);

impl Caller {
    pub async fn find(session: &Session, query: &Query) -> Result<Self, Failure> {
        let target = match query.parts()?.as_slice() {
            [(kind, Some(name))] if !query.namespace.is_empty() => format!("{kind}/{name}"),
            _ => {
                return Err(Failure::usage(
                    "--probe needs one workload or pod",
                    "write, for example: why deploy/api --to db:5432 --probe",
                ));
            }
        };
        let backends = Backends::find(session, &query.namespace, &target).await?;
        let selection = match backends.key.is("", "Pod") {
            true => Selection::one(&backends.key),
            false => Selection::namespace(&query.namespace).labelled(&backends.selector),
        };
        let pods =
            session.cluster.list(&Resource::pods(), &selection).await.map_err(|error| error.failure("list pods"))?;
        let pod = pods.into_iter().find(|pod| pod.typed::<Pod>().is_active());
        pod.map(Self).ok_or_else(|| {
            Failure::new(
                Code::NotFound,
                format!("{} has no active pod whose labels the probe could use", backends.key),
                "leave out --probe",
            )
        })
    }

    /// With its labels, policies treat the probe as they do the workload.
    pub fn disguise(&self, probe: &mut Value) {
        let Self(pod) = self;
        for (key, value) in pod["metadata"].typed::<Meta>().labels {
            probe["metadata"]["labels"][key] = value.into();
        }
        // A pod that has a controller is adopted by no other, and one that is never ready gets no traffic.
        let owner =
            json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid(), "controller": true});
        probe["metadata"]["ownerReferences"] = json!([owner]);
        probe["spec"]["readinessGates"] = json!([{"conditionType": "ashore.dev/never"}]);
        for field in COPIED.into_iter().filter(|field| !pod["spec"][field].is_null()) {
            probe["spec"][field] = pod["spec"][field].clone();
        }
    }
}
