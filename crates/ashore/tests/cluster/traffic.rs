//! A steady stream of requests.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

/// The body of a success, or else what went wrong.
type Answer = Result<String, String>;

pub struct Site {
    address: String,
    host: String,
}

impl Site {
    pub fn at(address: &str) -> Self {
        Self { address: address.into(), host: "test".into() }
    }

    pub fn named(self, host: &str) -> Self {
        Self { host: host.into(), ..self }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask("GET", path)
    }

    pub fn post(&self, path: &str) -> Answer {
        self.ask("POST", path)
    }

    fn ask(&self, method: &str, path: &str) -> Answer {
        let exchange = || {
            let mut stream = TcpStream::connect(&self.address)?;
            stream.set_read_timeout(Some(Duration::from_secs(20)))?;
            stream.write_all(format!("{method} {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.host).as_bytes())?;
            let mut reply = String::new();
            stream.read_to_string(&mut reply).map(|_| reply)
        };
        let reply = exchange().map_err(|error: std::io::Error| error.to_string())?;
        match reply.split_once("\r\n\r\n") {
            Some((head, body)) if head.get(9..10) == Some("2") => Ok(body.trim().into()),
            _ => Err(reply.lines().next().unwrap_or("no answer").into()),
        }
    }

    /// How often each answer came while `work` ran.
    pub fn during(&self, work: impl FnOnce()) -> BTreeMap<Answer, usize> {
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let requests = scope.spawn(|| {
                let mut answers = BTreeMap::new();
                while !is_over.load(SeqCst) {
                    *answers.entry(self.get("/")).or_default() += 1;
                    thread::sleep(Duration::from_millis(50));
                }
                answers
            });
            let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            is_over.store(true, SeqCst);
            worked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            requests.join().unwrap()
        })
    }
}
