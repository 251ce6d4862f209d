//! The registries of one run, and what has been learnt of each.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use oci_client::{Client, secrets::RegistryAuth};
use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::OnceCell, task::spawn_blocking};

use crate::{Answer, Doubt, Lack, Login, Name, challenge::Challenge, repository::Repository, route::Route};

/// It holds no client until it is first asked. Clones share it.
#[derive(Clone)]
pub struct Registries {
    plain: Arc<[String]>,
    hosts: Arc<Mutex<HashMap<String, Arc<Host>>>>,
}

#[derive(Default)]
struct Host {
    /// Set once it has failed to answer at all, so that a later step does not wait for it again.
    lost: OnceLock<Doubt>,
    route: OnceLock<Route>,
    /// Since when it has been asked with no outcome, good or bad.
    awaited: Mutex<Option<Instant>>,
    challenge: OnceCell<Result<Challenge, Doubt>>,
    docker_login: OnceCell<Result<Option<Login>, Doubt>>,
    /// The library keeps one login for a host, so each has a client of its own.
    clients: tokio::sync::Mutex<HashMap<(Route, Option<Login>), Client>>,
}

impl Registries {
    /// `plain` are the hosts that speak plain HTTP, and may be sent a login all the same.
    pub fn new(plain: &[String]) -> Self {
        Self { plain: plain.iter().map(|host| host.to_lowercase()).collect(), hosts: Arc::default() }
    }

    fn host(&self, image: &Name) -> Arc<Host> {
        self.hosts.lock().entry(image.host.clone()).or_default().clone()
    }

    /// Asks with no login, which also finds out how the registry is spoken to.
    pub async fn ask(&self, image: &Name) -> Result<Answer, Doubt> {
        let host = self.host(image);
        if let Some(doubt) = host.lost.get() {
            return Err(doubt.clone());
        }
        host.awaited().get_or_insert_with(Instant::now);
        let known = host.route.get().copied().or(self.plain.contains(&image.host).then_some(Route::Plain));
        let mut route = known.unwrap_or(Route::Tls);
        let mut answer = host.ask(image, route, None).await;
        // One that has shown a certificate, even a bad one, does speak TLS.
        if known.is_none()
            && matches!(&answer, Err(Doubt::Unreachable(cause)) if !cause.contains("certificate"))
            && let Some(plain) = Route::without_tls(&image.host).await
        {
            (route, answer) = (plain, host.ask(image, plain, None).await);
        }
        host.awaited().take();
        if !matches!(answer, Err(Doubt::Unreachable(_) | Doubt::Silent)) {
            host.route.get_or_init(|| route);
        }
        match answer? {
            // Some deny that a repository exists to those who may not see it.
            Answer::Lacks(Lack::Repository | Lack::Unclear)
                if host.challenge(image, route).await? != Challenge::Open =>
            {
                Err(Doubt::WantsLogin)
            }
            answer => Ok(answer),
        }
    }

    /// Whether a login may be sent, after [`Self::ask`]. There is no call to look for one otherwise.
    pub async fn takes_a_login(&self, image: &Name) -> Result<(), Doubt> {
        self.host(image).route_for_a_login(image).await.map(drop)
    }

    pub async fn ask_as(&self, image: &Name, login: &Login) -> Result<Answer, Doubt> {
        let host = self.host(image);
        let answer = host.ask(image, host.route_for_a_login(image).await?, Some(login)).await;
        answer.map_err(|doubt| if doubt == Doubt::WantsLogin { Doubt::RefusedLogin } else { doubt })
    }

    /// The user's own login for the registry of `image`. A credential helper is run once for a host.
    pub async fn docker_login(&self, image: &Name) -> Result<Option<Login>, Doubt> {
        self.host(image).docker_login.get_or_init(|| Login::of_docker(&image.host)).await.clone()
    }

    /// Whether an earlier question has been left open for this long.
    pub fn is_overdue(&self, image: &Name, patience: Duration) -> bool {
        self.host(image).awaited().is_some_and(|since| since.elapsed() >= patience)
    }

    /// Tells that the caller's deadline has passed. A registry that has never answered is not asked again.
    pub fn give_up_on(&self, image: &Name) {
        let host = self.host(image);
        if host.route.get().is_none() {
            host.lost.get_or_init(|| Doubt::Silent);
        }
    }
}

impl Host {
    fn awaited(&self) -> MutexGuard<'_, Option<Instant>> {
        self.awaited.lock()
    }

    async fn ask(&self, image: &Name, route: Route, login: Option<&Login>) -> Result<Answer, Doubt> {
        let auth =
            login.cloned().map_or(RegistryAuth::Anonymous, |login| RegistryAuth::Basic(login.user, login.password));
        Repository { client: self.client(route, login).await?, image: image.reference(), auth }.ask().await
    }

    async fn client(&self, route: Route, login: Option<&Login>) -> Result<Client, Doubt> {
        let (mut clients, key) = (self.clients.lock().await, (route, login.cloned()));
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        // It reads the system's certificates.
        let client = spawn_blocking(move || Client::try_from(route.config())).await.or(Err(Doubt::Garbled))??;
        Ok(clients.entry(key).or_insert(client).clone())
    }

    async fn challenge(&self, image: &Name, route: Route) -> Result<Challenge, Doubt> {
        let reference = image.reference();
        self.challenge.get_or_init(|| Challenge::of(reference.resolve_registry(), route)).await.clone()
    }

    async fn route_for_a_login(&self, image: &Name) -> Result<Route, Doubt> {
        match self.route.get().copied().unwrap_or(Route::Tls) {
            Route::Anonymous => Err(Doubt::LoginInTheClear),
            route if self.challenge(image, route).await? == Challenge::Elsewhere => Err(Doubt::LoginElsewhere),
            route => Ok(route),
        }
    }
}
