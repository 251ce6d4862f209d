//! A TCP relay on loopback in front of the dev cluster, for the faults of a link.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use crate::support::lab::Lab;

#[derive(Clone, Default)]
pub struct Relay {
    pub port: u16,
    links: Arc<Mutex<Vec<TcpStream>>>,
    /// The links before this one swallow whatever they get.
    silent_before: Arc<AtomicUsize>,
}

pub fn server(lab: &Lab) -> String {
    lab.read("kubeconfig").split("https://").nth(1).unwrap().split('"').next().unwrap().into()
}

impl Relay {
    /// Points the lab's kubeconfig at a new relay.
    pub fn before(lab: &Lab) -> Self {
        let relay = Self::start(server(lab), |_| {});
        lab.write("kubeconfig", &lab.read("kubeconfig").replace(&server(lab), &format!("127.0.0.1:{}", relay.port)));
        relay
    }

    /// `greet` may first talk to each client, as a proxy does.
    pub fn start(target: String, greet: impl Fn(&mut TcpStream) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), ..Self::default() };
        let shared = relay.clone();
        thread::spawn(move || {
            for (number, mut client) in listener.incoming().map(Result::unwrap).enumerate() {
                greet(&mut client);
                let Ok(server) = TcpStream::connect(&target) else { continue };
                shared.links.lock().unwrap().push(client.try_clone().unwrap());
                shared.pipe(number, client.try_clone().unwrap(), server.try_clone().unwrap());
                shared.pipe(number, server, client);
            }
        });
        relay
    }

    fn pipe(&self, number: usize, mut from: TcpStream, mut to: TcpStream) {
        let silent_before = self.silent_before.clone();
        let is_silent = move || number < silent_before.load(SeqCst);
        thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if !is_silent() && to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            if !is_silent() {
                let _ = to.shutdown(Shutdown::Both);
            }
        });
    }

    pub fn links(&self) -> usize {
        self.links.lock().unwrap().len()
    }

    pub fn cut(&self) {
        self.links.lock().unwrap().iter().for_each(|link| drop(link.shutdown(Shutdown::Both)));
    }

    /// The open connections stay open and carry nothing. New ones work.
    pub fn silence_open_links(&self) {
        self.silent_before.store(self.links(), SeqCst);
    }

    pub fn silence_everything(&self) {
        self.silent_before.store(usize::MAX, SeqCst);
    }
}
