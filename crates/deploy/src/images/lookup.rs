//! Puts the questions, with each login in turn. The cluster is read only once a registry has given a reason.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use ashore_observe::Session;
use ashore_registry::{Answer, Doubt, Lack, Platform, Registries};
use ashore_report::SecretOrigin;
use serde_json::Value;
use tokio::{
    sync::{OnceCell, Semaphore, watch},
    task::JoinSet,
    time::{Instant, timeout, timeout_at},
};

use super::{
    logins::{Logins, Reach},
    nodes,
    wanted::Question,
};

/// For each registry, so that a silent one keeps no other waiting.
const AT_ONCE: usize = 8;
/// For each read of pull secrets or nodes. That time is not the registry's.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Thoroughness {
    /// Someone is waiting for the answer: a plan, or `--fail-on`.
    Full,
    /// An ordinary apply, which spares the cluster every request that it can.
    Sparing,
}

/// What is known so far.
#[derive(Default)]
pub(super) struct Heard {
    /// By the number of the question.
    pub answers: BTreeMap<usize, Result<Answer, Doubt>>,
    pub nodes: Vec<Value>,
    /// Of all the nodes. An image that has them all needs no closer look.
    pub platforms: BTreeSet<Platform>,
}

pub(super) struct Asking {
    pub session: Session,
    pub registries: Registries,
    pub logins: Logins,
    pub thoroughness: Thoroughness,
    pub deadline: Instant,
}

#[derive(Clone, Copy)]
enum Keeper {
    Pod(Reach),
    Docker,
}

/// One question's share of its registry.
struct Turn<'a> {
    turns: &'a Semaphore,
    tell: &'a watch::Sender<Heard>,
    number: usize,
    deadline: Instant,
}

impl Turn<'_> {
    async fn of_registry<T>(&self, request: impl Future<Output = Result<T, Doubt>>) -> Result<T, Doubt> {
        let in_turn = async {
            let _turn = self.turns.acquire().await;
            request.await
        };
        timeout_at(self.deadline, in_turn).await.unwrap_or(Err(Doubt::Silent))
    }

    /// A run that ends meanwhile does not blame the registry.
    async fn of_cluster<T>(&mut self, read: impl Future<Output = T>) -> Result<T, Doubt> {
        let began = Instant::now();
        self.tell.send_modify(|heard| _ = heard.answers.insert(self.number, Err(Doubt::LoginUnread)));
        let found = timeout(CLUSTER_PATIENCE, read).await.map_err(|_| Doubt::LoginUnread)?;
        self.tell.send_modify(|heard| _ = heard.answers.remove(&self.number));
        self.deadline += began.elapsed();
        Ok(found)
    }
}

impl Asking {
    /// Drops `tell` when there is no more to come.
    pub async fn run(self, questions: Vec<Question>, tell: watch::Sender<Heard>) {
        let (shared, mut tasks) = (Arc::new((self, tell, OnceCell::new())), JoinSet::new());
        let mut turns = BTreeMap::new();
        for (number, question) in questions.into_iter().enumerate() {
            let turns = turns.entry(question.image.host.clone()).or_insert_with(|| Arc::new(Semaphore::new(AT_ONCE)));
            let (shared, turns) = (shared.clone(), turns.clone());
            tasks.spawn(async move {
                let (lookup, tell, nodes) = &*shared;
                let turn = Turn { turns: &turns, tell, number, deadline: lookup.deadline };
                // Boxed, so that a question takes little room until it is asked.
                let answer = Box::pin(lookup.ask(&question, turn)).await;
                if matches!(answer, Err(Doubt::Silent)) {
                    lookup.registries.give_up_on(&question.image);
                }
                let needs_nodes = lookup.needs_nodes(&question, &answer);
                tell.send_modify(|heard| _ = heard.answers.insert(number, answer));
                if needs_nodes {
                    let read = async || {
                        let nodes = Box::pin(nodes::read(&lookup.session)).await;
                        let platforms = nodes.iter().filter_map(nodes::platform).collect();
                        tell.send_modify(|heard| (heard.nodes, heard.platforms) = (nodes, platforms));
                    };
                    let _ = timeout(CLUSTER_PATIENCE, nodes.get_or_init(read)).await;
                }
            });
        }
        while tasks.join_next().await.is_some() {}
    }

    fn needs_nodes(&self, question: &Question, answer: &Result<Answer, Doubt>) -> bool {
        let Ok(Answer::Has(built)) = answer else { return false };
        let is_usual = question.likely.as_ref().is_some_and(|likely| likely.runs(built));
        !built.is_empty() && (self.thoroughness == Thoroughness::Full || !is_usual)
    }

    async fn ask(&self, question: &Question, mut turn: Turn<'_>) -> Result<Answer, Doubt> {
        let image = &question.image;
        let mut doubt = match turn.of_registry(self.registries.ask(image)).await {
            Err(doubt) if doubt.is_about_the_login() => doubt,
            answer => return answer,
        };
        turn.of_registry(self.registries.takes_a_login(image)).await?;
        let keepers = match self.thoroughness {
            Thoroughness::Full => &[Keeper::Pod(Reach::Cluster), Keeper::Docker][..],
            Thoroughness::Sparing => &[Keeper::Pod(Reach::Deploy), Keeper::Docker, Keeper::Pod(Reach::Cluster)],
        };
        let (mut tried, mut lack, mut is_partial) = (Vec::new(), None, false);
        for keeper in keepers {
            let logins = match keeper {
                Keeper::Pod(reach) => {
                    let found = turn.of_cluster(self.logins.of(question, *reach)).await?;
                    is_partial = found.is_partial;
                    found.logins
                }
                Keeper::Docker => match turn.of_registry(self.registries.docker_login(image)).await {
                    Ok(login) => Vec::from_iter(login),
                    Err(failed) => {
                        doubt = failed;
                        Vec::new()
                    }
                },
            };
            for login in logins {
                if tried.contains(&login) {
                    continue;
                }
                self.session.reporter.register_secret(&login.password, SecretOrigin::Found);
                match turn.of_registry(self.registries.ask_as(image, &login)).await {
                    // Another login may see a repository that this one is not shown.
                    Ok(Answer::Lacks(unseen @ (Lack::Repository | Lack::Unclear))) => lack = Some(unseen),
                    Err(refused) if refused.is_about_the_login() => doubt = refused,
                    answer => return answer,
                }
                tried.push(login);
            }
        }
        lack.filter(|_| !is_partial).map(Answer::Lacks).ok_or(doubt)
    }
}
