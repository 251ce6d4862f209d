//! A steady stream of requests.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

/// The body of a 200, or else what went wrong.
pub fn get(address: &str) -> Result<String, String> {
    let exchange = || {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(Duration::from_secs(20)))?;
        stream.write_all(b"GET / HTTP/1.0\r\nHost: test\r\n\r\n")?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).map(|_| reply)
    };
    let reply = exchange().map_err(|error: std::io::Error| error.to_string())?;
    match reply.split_once("\r\n\r\n") {
        Some((head, body)) if head.contains(" 200 ") => Ok(body.trim().into()),
        _ => Err(reply.lines().next().unwrap_or("no answer").into()),
    }
}

/// How often each answer came while `work` ran.
pub fn during(address: &str, work: impl FnOnce()) -> BTreeMap<Result<String, String>, usize> {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let requests = scope.spawn(|| {
            let mut answers = BTreeMap::new();
            while !is_over.load(SeqCst) {
                *answers.entry(get(address)).or_default() += 1;
                thread::sleep(Duration::from_millis(25));
            }
            answers
        });
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_over.store(true, SeqCst);
        worked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        requests.join().unwrap()
    })
}
