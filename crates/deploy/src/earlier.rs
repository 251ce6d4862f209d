//! In a preview, what the units before this one would have done.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use ashore_health::{Missing, Producers};
use ashore_report::{Action, Code, Finding, GroupKind, ObjectKey};
use serde_json::Value;

use crate::plan::{Plan, has_pods_that_need};

#[derive(Clone, Default)]
pub struct Earlier {
    plans: Rc<RefCell<Vec<Rc<Plan>>>>,
    /// The objects of hooks and of deferred units. One of an unknown kind has only its key.
    other_objects: Rc<RefCell<Vec<(ObjectKey, Value)>>>,
    has_unplanned: Rc<Cell<bool>>,
}

impl Earlier {
    pub fn plans(&self) -> Vec<Rc<Plan>> {
        self.plans.borrow().clone()
    }

    pub fn push(&self, plan: Plan) {
        self.plans.borrow_mut().push(plan.into());
    }

    /// Whether `plan`, which knew only of the first `count` plans, might be another with the rest in mind.
    pub fn bear_on(&self, plan: &Plan, count: usize) -> bool {
        let bears_on_it = |earlier: &Rc<Plan>| {
            let is_used = |namespace: &String| {
                plan.new_namespaces().any(|own| own == namespace)
                    || plan.steps.iter().any(|step| step.key().namespace == *namespace)
            };
            let is_needed = |key: &ObjectKey| {
                key.kind.group == "apiextensions.k8s.io" || plan.steps.iter().any(|step| has_pods_that_need(step, key))
            };
            let mut due = earlier.steps.iter().filter(|step| step.is_to_be_written());
            earlier.new_namespaces().any(is_used) || due.any(|step| is_needed(step.key()))
        };
        self.plans.borrow().iter().skip(count).any(bears_on_it)
    }

    /// Notes objects that may bring a CRD, though later plans cannot count on them to be there.
    pub fn push_objects(&self, plan: &Plan) {
        let objects = plan.steps.iter().map(|step| (step.key().clone(), step.object.body().clone()));
        self.other_objects.borrow_mut().extend(objects);
    }

    /// Notes a command, or a step whose objects are not known yet, which may write anything.
    pub fn push_unplanned(&self) {
        self.has_unplanned.set(true);
    }

    /// Whether to defer a unit that has these `faults`, since earlier steps bring every kind that it lacks.
    /// If they bring only some, the faults about those are dropped. A chart that cannot be rendered has no `plan`.
    pub fn defers(&self, faults: &mut Vec<Finding>, plan: Option<&Plan>) -> bool {
        let is_of_a_kind = |fault: &Finding| fault.code == Code::UnknownKind;
        let is_cured = |fault: &Finding| {
            is_of_a_kind(fault) && fault.object.as_ref().is_some_and(|key| self.will_define(&key.kind))
        };
        if !faults.iter().any(is_cured) || faults.iter().any(|fault| is_of_a_kind(fault) && !is_cured(fault)) {
            faults.retain(|fault| !is_cured(fault));
            return false;
        }
        match plan {
            Some(plan) => {
                self.push_objects(plan);
                let unknown = faults.iter().filter_map(|fault| Some((fault.object.clone()?, Value::Null)));
                self.other_objects.borrow_mut().extend(unknown);
            }
            None => self.push_unplanned(),
        }
        true
    }

    /// Whether the cluster may have `kind` by the time that this unit runs.
    fn will_define(&self, kind: &GroupKind) -> bool {
        if self.has_unplanned.get() && ashore_health::is_custom(kind) {
            return true;
        }
        let (plans, others) = (self.plans.borrow(), self.other_objects.borrow());
        let steps = plans.iter().filter(|plan| plan.has_changes()).flat_map(|plan| &plan.steps);
        let meant = steps.filter(|step| step.action() != Some(Action::Skipped));
        let objects = meant.map(|step| (step.key(), step.object.body()));
        Producers::among(objects.chain(others.iter().map(|(key, object)| (key, object))))
            .will_create(Missing::Kind(kind))
    }
}
