use std::{fmt, rc::Rc, time::Duration};

use ashore_engine::{Amendment, Lock, Record, Store};
use ashore_report::Failure;
use ashore_report::provenance::Stamp;
use async_trait::async_trait;
use serde_json::{Value, value::RawValue};

use crate::world::World;

pub struct InMemory(pub Rc<World>);

impl fmt::Display for InMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the app")
    }
}

#[async_trait(?Send)]
impl Lock for InMemory {
    fn check(&self) -> Result<(), Failure> {
        Ok(())
    }

    async fn release(self: Box<Self>) {
        self.0.is_locked.set(false);
    }
}

impl InMemory {
    async fn writing(&self) -> Result<(), Failure> {
        self.0.operation().await?;
        assert!(self.0.is_locked.get(), "the record is written with no lock");
        self.0.saves.set(self.0.saves.get() + 1);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Store for InMemory {
    async fn load(&self) -> Result<Option<Record>, Failure> {
        self.0.operation().await.map(|()| self.0.record())
    }

    async fn is_locked(&self) -> bool {
        self.0.is_locked.get()
    }

    async fn lock(&self, _: Duration) -> Result<Option<Box<dyn Lock>>, Failure> {
        self.0.operation().await?;
        assert!(!self.0.is_locked.replace(true), "the lock is taken twice");
        Ok(Some(Box::new(Self(self.0.clone()))))
    }

    async fn has_moved(&self) -> Result<bool, Failure> {
        Ok(false)
    }

    async fn stamp(&self) -> Stamp {
        Stamp::default()
    }

    async fn save(&self, record: &Record) -> Result<(), Failure> {
        self.writing().await.map(|()| _ = self.0.head.replace(Some((record.clone(), Vec::new()))))
    }

    async fn amend(&self, _: &Record, amendment: &Amendment) -> Result<(), Failure> {
        self.writing().await.map(|()| self.0.head.borrow_mut().as_mut().unwrap().1.push(amendment.clone()))
    }

    async fn write(&self, documents: &[Box<RawValue>]) -> Result<Vec<String>, Failure> {
        self.writing().await?;
        let (name, list) =
            (fastrand::u64(..).to_string(), documents.iter().map(|raw| raw.get().parse().unwrap()).collect());
        self.0.chunks.borrow_mut().insert(name.clone(), list);
        Ok(vec![name])
    }

    async fn read(&self, chunks: &[String]) -> Result<Vec<Value>, Failure> {
        self.0.operation().await.map(|()| self.0.chunks.borrow()[&chunks[0]].clone())
    }

    async fn sweep(&self, record: &Record) {
        if self.0.operation().await.is_ok() {
            self.0.chunks.borrow_mut().retain(|name, _| record.contents().any(|content| content.chunks.contains(name)));
        }
    }

    async fn erase(&self) -> Result<(), Failure> {
        self.writing().await?;
        self.0.head.take();
        self.0.chunks.take();
        Ok(())
    }
}
