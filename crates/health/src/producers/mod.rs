//! Whether something that is absent will be created, and by what. Plan warnings, waiting, diagnosis and deferral all ask here.
//!
//! They differ only in the [`Evidence`] that they need.

mod crds;
mod evidence;
mod jobs;
mod operators;
mod rbac;

use ashore_report::{Code, Finding, GroupKind, ObjectKey};
use serde_json::Value;

pub use self::evidence::Evidence;
use crate::{
    Scope, View,
    model::{Labels, kind},
};

#[derive(Clone, Copy, Debug)]
pub enum Missing<'a> {
    /// A Secret, a ConfigMap or a Service.
    Object(&'a ObjectKey),
    /// A key of a Secret or ConfigMap, or one whose name is not known.
    Configuration,
    Pods {
        namespace: &'a str,
        selector: &'a Labels,
    },
    /// The CRD of a kind.
    Kind(&'a GroupKind),
}

#[derive(Clone, Copy, Debug)]
pub struct Producer<'a> {
    pub key: &'a ObjectKey,
    pub evidence: Evidence,
}

/// The objects that might create others, with the roles and bindings that say what they may do.
pub struct Producers<'a> {
    objects: Vec<(&'a ObjectKey, &'a Value)>,
}

impl<'a> Producers<'a> {
    pub fn among(objects: impl IntoIterator<Item = (&'a ObjectKey, &'a Value)>) -> Self {
        Self { objects: objects.into_iter().collect() }
    }

    /// Among what the view holds already. It asks for nothing more.
    pub fn in_view(view: &View<'a>) -> Self {
        Self::among(view.snapshot.objects.iter())
    }

    /// Also asks for the kinds that declare a Secret, since outside a deploy nothing else has read them.
    pub fn with_secret_operators(view: &View<'a>, namespace: &str) -> Self {
        for (group, kind, _) in operators::SECRET_FIELDS {
            view.covers(Scope::all(GroupKind::new(group, kind), namespace));
        }
        Self::in_view(view)
    }

    /// What may create it. Where an object declares it, there are no guesses.
    pub fn of(&self, missing: Missing) -> Vec<Producer<'a>> {
        let producer = |&(key, object): &(&'a ObjectKey, &'a Value)| {
            Some(Producer { key, evidence: self.evidence(key, object, missing)? })
        };
        let mut found: Vec<_> = self.objects.iter().filter_map(producer).collect();
        if found.iter().any(|producer| producer.evidence == Evidence::Declared) {
            found.retain(|producer| producer.evidence == Evidence::Declared);
        }
        found
    }

    pub fn will_create(&self, missing: Missing) -> bool {
        self.of(missing).iter().any(|producer| producer.evidence >= Evidence::Likely)
    }

    pub fn may_cure(finding: &Finding) -> bool {
        matches!(finding.code, Code::MissingSecret | Code::MissingConfigMap | Code::MissingKey)
    }

    /// What may create the Secret, ConfigMap or key that `finding` says is missing. Nothing, for any other finding.
    pub fn for_finding(&self, finding: &Finding, user: &ObjectKey, object: &Value) -> Vec<Producer<'a>> {
        let kind = match finding.code {
            Code::MissingSecret => "Secret",
            Code::MissingConfigMap => "ConfigMap",
            Code::MissingKey => return self.of(Missing::Configuration),
            _ => return Vec::new(),
        };
        match finding.field.get(object).and_then(Value::as_str) {
            Some(name) => self.of(Missing::Object(&kind::core(kind).named(&user.namespace, name))),
            None => self.of(Missing::Configuration),
        }
    }

    fn evidence(&self, key: &ObjectKey, object: &Value, missing: Missing) -> Option<Evidence> {
        match missing {
            Missing::Object(wanted) if wanted.is("", "Service") => operators::creates_service(key, wanted),
            Missing::Object(wanted) if key.is("batch", "Job") => jobs::creates(&self.objects, key, object, wanted),
            Missing::Object(wanted) => operators::creates_configuration(key, object, wanted),
            Missing::Configuration => operators::may_create_configuration(key).then_some(Evidence::Possible),
            Missing::Pods { namespace, selector } => operators::creates_pods(&self.objects, key, namespace, selector),
            Missing::Kind(kind) => crds::creates(&self.objects, key, object, kind),
        }
    }
}
