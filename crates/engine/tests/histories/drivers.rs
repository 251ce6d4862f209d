//! Drivers that decide nothing: they write what they are told to, and say what that would destroy.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use ashore_engine::*;
use ashore_report::{Action, Code, Failure, Finding, ObjectKey};
use async_trait::async_trait;
use serde_json::{Value, json, value::RawValue};

use crate::world::{BROKEN, World, has_data, is_release, key};

pub type Things = BTreeMap<String, u64>;

pub struct FakeUnit {
    world: Rc<World>,
    /// Objects, or a release and its members.
    wanted: Things,
    /// What is to be written, with what it was.
    due: BTreeMap<String, Option<u64>>,
    /// It runs by being made, and is deleted once that has been recorded.
    hook: Option<String>,
    is_hook_complete: bool,
    has_written: bool,
}

pub fn unit(world: &Rc<World>, wanted: Things, hook: Option<String>) -> Box<dyn Unit> {
    Box::new(FakeUnit {
        world: world.clone(),
        wanted,
        due: BTreeMap::new(),
        hook,
        is_hook_complete: false,
        has_written: false,
    })
}

async fn restart(world: &World, context: &Context<'_>, pending: &[PendingRestart]) -> Result<(), Failure> {
    for PendingRestart { workload, template, .. } in pending.iter().filter(|own| own.restart && !context.is_preview) {
        world.operation().await?;
        let live = world.things.borrow().get(&workload.name).copied();
        if let Some(live) = live.filter(|live| live.rolls.to_string() == *template) {
            world.write(&workload.name, live.value);
        }
    }
    Ok(())
}

impl FakeUnit {
    fn release(&self) -> Option<&String> {
        self.wanted.keys().find(|name| is_release(name))
    }

    fn hook_entry(&self) -> Option<(ObjectKey, Entry)> {
        Some((key(self.hook.as_ref()?), Entry { complete: self.is_hook_complete, ..Entry::default() }))
    }
}

#[async_trait(?Send)]
impl Unit for FakeUnit {
    fn kind(&self) -> Kind {
        if self.key().is_some() { Kind::Release } else { Kind::Objects }
    }

    fn key(&self) -> Option<ObjectKey> {
        self.release().map(|name| key(name))
    }

    fn announces(&self) -> Vec<ObjectKey> {
        self.key().map_or_else(|| self.wanted.keys().map(|name| key(name)).collect(), |release| vec![release])
    }

    async fn plan(&mut self, context: &Context<'_>) -> Result<Option<Plan>, Failure> {
        self.world.operation().await?;
        context.read_record().await?;
        let is_due = |name: &String, value: u64| {
            self.world.value(name) != Some(value)
                || (!is_release(name) && self.world.owner(name).as_ref() != self.release())
        };
        let differing = self.wanted.iter().filter(|(name, value)| is_due(name, **value));
        self.due = differing.map(|(name, _)| (name.clone(), self.world.value(name))).collect();
        let operation = |name: &String| {
            let is_replaced = name.starts_with('s') && self.due.get(name).is_some_and(Option::is_some);
            let losses = vec![Loss::of(name)];
            let data_loss = DataLoss { doing: "it".into(), losses, instead: "", place: None, refusal: Refusal::Fails };
            Operation {
                data_loss: is_replaced.then_some(data_loss),
                ..Operation::new(key(name), self.due.contains_key(name))
            }
        };
        let mut operations: Vec<_> = self.wanted.keys().map(operation).collect();
        if let Some(hook) = &self.hook {
            self.is_hook_complete = context.recorded(&key(hook)).is_some_and(|entry| entry.complete);
            operations.push(Operation::new(key(hook), !self.is_hook_complete));
        }
        let history = self.release().map(|release| {
            let listed = self.world.members.borrow().get(release).cloned().unwrap_or_default();
            let named =
                |name: &String| Named { key: key(name), entry: Entry { kind: Kind::Release, ..Entry::default() } };
            let former = listed.iter().filter(|name| !self.wanted.contains_key(*name)).map(named).collect();
            MemberHistory { former, baseline: listed.iter().map(|name| key(name)).collect(), empty_file: None }
        });
        Ok(Some(Plan { operations, history, ..Plan::default() }))
    }

    fn entries(&self) -> Vec<(ObjectKey, Entry)> {
        self.announces().into_iter().map(|key| (key, Entry::default())).chain(self.hook_entry()).collect()
    }

    async fn show(&self, _: &Context<'_>, _: &Leaving) -> Result<Vec<Finding>, Failure> {
        Ok(Vec::new())
    }

    async fn apply(&mut self, context: &Context<'_>, _: &Leaving) -> Result<(), Failure> {
        if let Some(hook) = self.hook.as_ref().filter(|_| !self.is_hook_complete) {
            self.world.operation().await?;
            if self.world.hooks.borrow_mut().insert(hook.clone()) {
                self.world.hook_runs.borrow_mut().push(hook.clone());
            }
            (self.is_hook_complete, self.has_written) = (true, true);
        }
        let release = self.release().cloned();
        let (own, members): (Vec<_>, Vec<_>) = self.due.keys().partition(|name| is_release(name));
        for name in own.into_iter().chain(members) {
            self.world.operation().await?;
            context.may_write()?;
            self.world.write(name, self.wanted[name]);
            self.world.set_owner(name, release.as_ref().filter(|_| !is_release(name)));
            self.has_written = true;
        }
        Ok(())
    }

    async fn pending_restarts(&self, _: &Context<'_>) -> Vec<PendingRestart> {
        let changed: Vec<_> = self
            .due
            .iter()
            .filter(|(name, was)| name.starts_with('c') && was.is_some())
            .map(|(name, _)| key(name))
            .collect();
        let things = self.world.things.borrow();
        let readers = things
            .iter()
            .filter(|(name, _)| name.starts_with('w') && !changed.is_empty() && !self.due.contains_key(*name));
        let reads: Vec<_> = things.keys().filter(|name| name.starts_with('c')).map(|name| key(name)).collect();
        let pending = |(name, thing): (&String, &crate::world::Thing)| PendingRestart {
            workload: key(name),
            release: None,
            changed: changed.clone(),
            reads: reads.clone(),
            template: thing.rolls.to_string(),
            restart: false,
        };
        readers.map(pending).collect()
    }

    async fn restart(&mut self, context: &Context<'_>, pending: &[PendingRestart]) -> Result<(), Failure> {
        restart(&self.world, context, pending).await
    }

    async fn verify(&mut self, context: &Context<'_>) -> Result<(), Failure> {
        self.world.operation().await?;
        context.stop.check()?;
        if self.wanted.values().any(|value| *value == BROKEN) {
            Err(Failure::new(Code::CrashLoop, "it is broken", ""))
        } else {
            Ok(())
        }
    }

    async fn finish(&mut self, context: &Context<'_>, result: &mut Result<(), Failure>) -> Effect {
        if let Some(hook) = self.hook.as_ref().filter(|_| self.has_written && result.is_ok()) {
            *result = context.record_completed(self.hook_entry().into_iter().collect()).await;
            if result.is_ok() {
                self.world.hooks.borrow_mut().remove(hook);
            }
        }
        Effect { changed: self.has_written || (context.is_preview && !self.due.is_empty()), ..Effect::default() }
    }

    fn content(&self) -> Option<Content> {
        Some(Content { digest: format!("{:?}", self.wanted), ..Content::default() })
    }

    fn documents(&self) -> Vec<Box<RawValue>> {
        let document = |(name, value)| {
            format!(r#"{{"apiVersion":"v1","kind":"Thing","metadata":{{"name":"{name}"}},"value":{value}}}"#)
        };
        self.wanted.iter().map(|thing| RawValue::from_string(document(thing)).unwrap()).collect()
    }

    fn preconditions(&self) -> Vec<Reviewed> {
        let reviewed = |name: &String| Reviewed {
            key: key(name),
            action: Some(if self.due.contains_key(name) { Action::Updated } else { Action::Unchanged }),
            basis: self.due.get(name).copied().flatten().map(|was| was.to_string()),
        };
        self.wanted.keys().map(reviewed).collect()
    }

    fn to_saved_plan(&self) -> Value {
        json!([self.wanted, self.hook])
    }
}

pub struct FakeDriver(pub Rc<World>, pub Kind);

impl FakeDriver {
    fn removal(&self, name: &str, release: Option<&String>, staying: &[(ObjectKey, Option<String>)]) -> Removal {
        let live = self.0.value(name);
        let fate = match live {
            None => Fate::Absent,
            Some(_) if self.0.owner(name).as_ref() != release => Fate::Disown("it is another's".into()),
            Some(_) => Fate::Delete,
        };
        let listed = self.0.members.borrow().get(name).cloned().unwrap_or_default();
        let members = listed.iter().filter(|member| staying.iter().all(|(key, _)| key.name != **member));
        Removal {
            basis: format!("{live:?}"),
            members: members.map(|member| self.removal(member, Some(&name.to_owned()), &[])).collect(),
            holds_data: name.starts_with('d'),
            losses: has_data(name).then(|| Loss::of(name)).into_iter().collect(),
            if_guarded: if is_release(name) { IfGuarded::Refuses("") } else { IfGuarded::Stays },
            ..Removal::new(self.1, &key(name), "v1", fate)
        }
    }
}

#[async_trait(?Send)]
impl Driver for FakeDriver {
    fn kind(&self) -> Kind {
        self.1
    }

    async fn unit_of_revision(
        &self,
        context: &Context<'_>,
        _: &Part,
        documents: Vec<Value>,
        _: &Rotations,
        _: &HashSet<ObjectKey>,
    ) -> Result<Box<dyn Unit>, Failure> {
        if let Purpose::Rollback(revision) = context.purpose {
            self.0.aim.set(Some(revision));
        }
        let thing = |document: &Value| {
            (document["metadata"]["name"].as_str().unwrap().into(), document["value"].as_u64().unwrap())
        };
        Ok(unit(&self.0, documents.iter().map(thing).collect(), None))
    }

    async fn unit_of_saved_plan(&self, _: &Context<'_>, saved: Value) -> Result<Box<dyn Unit>, Failure> {
        let (wanted, hook) = serde_json::from_value(saved).unwrap();
        Ok(unit(&self.0, wanted, hook))
    }

    async fn objects(&self, _: &Context<'_>, _: &Part, documents: Vec<Value>) -> Result<Vec<Value>, Failure> {
        Ok(documents)
    }

    async fn removals(&self, _: &Context<'_>, candidates: Candidates<'_>) -> Result<Vec<Removal>, Failure> {
        self.0.operation().await?;
        let (release, staying) = (candidates.unit.map(|release| &release.name), candidates.staying);
        Ok(candidates.items.iter().map(|item| self.removal(&item.key.name, release, staying)).collect())
    }

    async fn remove(
        &self,
        context: &Context<'_>,
        removals: &[&Removal],
        _: DeleteReason,
        gone: &dyn for<'k> Fn(&'k ObjectKey),
    ) -> Result<Vec<Finding>, Failure> {
        for removal in removals.iter().filter(|removal| removal.goes() && !context.is_preview) {
            for own in removal.members.iter().filter(|member| member.goes()).chain([*removal]) {
                self.0.operation().await?;
                context.may_write()?;
                self.0.delete(&own.key.name);
            }
            gone(&removal.key);
        }
        Ok(Vec::new())
    }

    async fn store_former_members(&self, _: &Context<'_>, release: &ObjectKey, _: Vec<Named>) -> Result<(), Failure> {
        self.0.operation().await?;
        let is_its_own = |name: &String| self.0.owner(name).as_ref() == Some(&release.name);
        self.0.members.borrow_mut().entry(release.name.clone()).or_default().retain(is_its_own);
        Ok(())
    }

    async fn restart(&self, context: &Context<'_>, pending: &[PendingRestart]) -> Result<Effect, Failure> {
        restart(&self.0, context, pending).await.map(|()| Effect::default())
    }
}
