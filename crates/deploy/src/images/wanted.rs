//! Which images are new, and where each is used.

use std::collections::{BTreeMap, HashSet};

use ashore_health::{model::Json, pods_wanted, template_path};
use ashore_manifest::Manifest;
use ashore_registry::{Name, Platform};
use ashore_report::{Action, FieldPath, ObjectKey};
use serde_json::Value;

use crate::plan::{Live, Plan, Step};

/// An image, and who would pull it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Question {
    pub image: Name,
    pub namespace: String,
    pub puller: Puller,
    /// What the nodes are taken to be until they have been read.
    pub likely: Option<Platform>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Puller {
    Secrets(Vec<String>),
    /// A pod gets its account's pull Secrets only if it names none itself.
    Account(String),
}

/// One container with a new image.
pub(super) struct Use {
    pub question: usize,
    pub object: ObjectKey,
    pub container: String,
    pub field: FieldPath,
    pub written: String,
    holder: Holder,
}

#[derive(Clone, Copy)]
enum Holder {
    Step(usize),
    Hook(usize),
}

/// The hooks that a release is about to run. They are no steps of its plan.
#[derive(Default)]
pub struct Hooks {
    pub namespace: String,
    pub now: Vec<Manifest>,
    /// Those of the last good revision, whose images are not new.
    pub before: Vec<Manifest>,
}

#[derive(Default)]
pub(super) struct Wanted {
    pub questions: Vec<Question>,
    pub uses: Vec<Use>,
    places: BTreeMap<Question, usize>,
}

impl Hooks {
    pub(super) fn keyed(&self) -> impl Iterator<Item = (ObjectKey, &Manifest)> {
        self.now.iter().map(|hook| {
            let namespace = if hook.key.namespace.is_empty() { &self.namespace } else { &hook.key.namespace };
            (hook.key.kind.named(namespace, &hook.key.name), hook)
        })
    }
}

impl Wanted {
    pub fn of(plan: &Plan, hooks: &Hooks) -> Self {
        let mut wanted = Self::default();
        for (index, step) in plan.steps.iter().enumerate().filter(|(_, step)| !step.object.directives.write.is_never())
        {
            wanted.add(Holder::Step(index), step.key(), step.object.body(), |image, field| is_new(step, image, field));
        }
        let earlier = hooks.before.iter().filter_map(|hook| pod_spec(&hook.key, &hook.body));
        let earlier: HashSet<_> =
            earlier.flat_map(containers).map(|(_, container)| container["image"].text()).collect();
        for (index, (key, hook)) in hooks.keyed().enumerate() {
            wanted.add(Holder::Hook(index), &key, &hook.body, |image, _| !earlier.contains(image));
        }
        wanted
    }

    fn add(&mut self, holder: Holder, key: &ObjectKey, body: &Value, is_new: impl Fn(&str, &FieldPath) -> bool) {
        let Some((spec, path)) = pod_spec(key, body).zip(template_path(&key.kind)) else { return };
        let is_pulled = |container: &Value| pods_wanted(key, body) > 0 && container["imagePullPolicy"] != "Never";
        for (list, container) in containers(spec).filter(|(_, container)| is_pulled(container)) {
            let (name, written) = (container["name"].text(), container["image"].text());
            let field = path.clone().keys(&["spec", list]).named(name).key("image");
            let Some(image) = is_new(written, &field).then(|| Name::parse(written)).flatten() else { continue };
            let asked =
                Question { image, namespace: key.namespace.clone(), puller: puller(spec), likely: likely(spec) };
            let question = *self.places.entry(asked).or_insert_with_key(|asked| {
                self.questions.push(asked.clone());
                self.questions.len() - 1
            });
            let (object, container, written) = (key.clone(), name.into(), written.into());
            self.uses.push(Use { question, object, container, field, written, holder });
        }
    }
}

impl Use {
    /// False where the dry run has shown that its object stays as it is.
    pub fn is_due(&self, plan: &Plan) -> bool {
        let Holder::Step(index) = self.holder else { return true };
        plan.steps.get(index).is_some_and(|step| !matches!(step.action(), Some(Action::Unchanged | Action::Skipped)))
    }

    pub fn manifest<'a>(&self, plan: &'a Plan, hooks: &'a Hooks) -> Option<&'a Manifest> {
        match self.holder {
            Holder::Step(index) => plan.steps.get(index).map(|step| &step.object.manifest),
            Holder::Hook(index) => hooks.now.get(index),
        }
    }
}

fn is_new(step: &Step, image: &str, field: &FieldPath) -> bool {
    let as_sent = || step.recorded.as_ref().filter(|entry| entry.sent == Some(step.hash()));
    let body = step.object.body();
    let is_ignored = || step.object.directives.ignored.iter().any(|left| left.fields(body, body).contains(field));
    match &step.live {
        // In the text, since a run that changes nothing should parse nothing. A webhook may have rewritten the image.
        Live::Present(raw) => {
            !raw.get().contains(&format!(r#""image":"{image}""#)) && as_sent().is_none() && !is_ignored()
        }
        // A Job that is complete is not run again, even once it has been removed.
        Live::Absent => !as_sent().is_some_and(|entry| entry.complete),
        Live::Unreadable(_) => false,
    }
}

fn pod_spec<'a>(key: &ObjectKey, body: &'a Value) -> Option<&'a Value> {
    template_path(&key.kind)?.key("spec").get(body)
}

fn containers(spec: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let lists = ["initContainers", "containers"].into_iter();
    lists.flat_map(|list| spec[list].items().iter().map(move |container| (list, container)))
}

pub(super) fn pull_secrets(holder: &Value) -> Vec<String> {
    let names = holder["imagePullSecrets"].items().iter().map(|secret| secret["name"].text());
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn puller(spec: &Value) -> Puller {
    let account = [&spec["serviceAccountName"], &spec["serviceAccount"]].map(Json::text);
    match pull_secrets(spec) {
        none if none.is_empty() => {
            Puller::Account(account.into_iter().find(|name| !name.is_empty()).unwrap_or("default").into())
        }
        secrets => Puller::Secrets(secrets),
    }
}

fn likely(spec: &Value) -> Option<Platform> {
    let selected = |label: &str, usual| spec["nodeSelector"][label].as_str().unwrap_or(usual);
    Platform::new(selected("kubernetes.io/os", "linux"), selected("kubernetes.io/arch", "amd64"))
}
