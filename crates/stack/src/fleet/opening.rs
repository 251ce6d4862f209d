//! From the stacks of a fleet to targets that are connected, and logged in.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use ashore_engine::{Member, Prompt};
use ashore_observe::Session;
use ashore_report::Failure;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::{Fleet, target::Target};
use crate::{FleetStacks, Setting, Stack};

/// Each may be a program that asks an identity provider.
const LOGINS_AT_ONCE: usize = 8;
/// Each may wait for a Docker engine or a cluster that is down.
const LOOKUPS_AT_ONCE: usize = 32;

impl Fleet {
    pub async fn open(
        stacks: FleetStacks,
        setting: Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
    ) -> Result<Self, Failure> {
        Self::open_with(stacks, setting, connect, |_| Ok(())).await
    }

    /// `adjust` has the last word on each target.
    pub(super) async fn open_with(
        FleetStacks { base, layout, stacks }: FleetStacks,
        setting: Setting,
        connect: impl AsyncFn(Option<String>) -> Result<Session, Failure>,
        mut adjust: impl FnMut(&mut Target) -> Result<(), Failure>,
    ) -> Result<Self, Failure> {
        // Targets with one context share its connection.
        let contexts = stacks.iter().flatten().map(|stack| (stack.context.clone(), OnceCell::new()));
        let sessions: HashMap<_, _> = contexts.collect();
        let connect = async |context: Option<String>| match sessions.get(&context) {
            Some(shared) => shared.get_or_init(|| connect(context.clone())).await.clone(),
            None => connect(context).await,
        };
        let lookups = stream::iter(stacks.iter().flatten()).map(|stack| stack.is_on_a_cluster(&setting, &connect));
        let are_on_a_cluster: Vec<_> = lookups.buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        let (mut are_on_a_cluster, mut targets) = (are_on_a_cluster.into_iter(), Vec::new());
        for (placed, stack) in layout.targets.iter().zip(stacks) {
            let Some((stack, wave)) = stack.zip(layout.waves.get(placed.wave)) else { continue };
            let gate = (!wave.gate.is_empty()).then(|| stack.with_steps(wave.gate.clone())).transpose()?;
            let needs_a_cluster =
                are_on_a_cluster.next() == Some(true) || gate.as_ref().is_some_and(Stack::needs_a_cluster);
            let session = if needs_a_cluster { connect(stack.context.clone()).await.map(Some) } else { Ok(None) };
            let mut own = Setting { reporter: stack.reporter.clone(), ..setting.clone() };
            own.engine.prompt = own.engine.prompt.map(|prompt| prefixed_with_target(placed.name.clone(), prompt));
            let mut target = Target::new(placed, wave.clone(), stack, gate.map(Rc::new), own, session);
            adjust(&mut target)?;
            targets.push(target);
        }
        check_distinct_namespaces(&targets)?;
        // Before anything is drawn, since a plugin may need the terminal. A failure is met again by its targets.
        let in_use: HashMap<_, _> =
            targets.iter().filter_map(|target| Some((&target.stack.context, target.connected()?))).collect();
        let logins = stream::iter(in_use.into_values()).map(|session| session.cluster.log_in());
        setting.stop.or(async { Ok(logins.buffer_unordered(LOGINS_AT_ONCE).count().await) }).await?;
        let waves = layout.waves.iter().map(|wave| wave.order.clone()).collect();
        let engine = ashore_engine::Fleet::new(&setting.reporter, &setting.stop, setting.engine, waves, targets);
        Ok(Self { engine, reporter: setting.reporter, base, layout, rollout: None })
    }
}

fn prefixed_with_target(target: String, prompt: Prompt) -> Prompt {
    Arc::new(move |question| prompt(&format!("Target {target}: {question}")))
}

fn check_distinct_namespaces(targets: &[Target]) -> Result<(), Failure> {
    let mut homes = HashMap::new();
    for target in targets {
        let Some((server, namespace)) = target.server().zip(target.namespace()) else { continue };
        if let Some(first) = homes.insert((server, namespace.clone()), target.name()) {
            let cause = format!("targets {first} and {} are both namespace {namespace} of {server}", target.name());
            return Err(Failure::usage(cause, "give each its own context or namespace, and leave out -n"));
        }
    }
    Ok(())
}
