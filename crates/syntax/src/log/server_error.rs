//! An error that a database or a broker sent. It is a fact about that server, in whoever's log it stands.

use ashore_report::{Code, Finding, text};

use super::{PATTERNS, Topic, addresses_in, any, remark, without_stamp};
use crate::Address;

const REDIS: u16 = 6379;
const MOST_NAMED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerError {
    pub topic: Topic,
    /// Where the line names the server.
    pub address: Option<Address>,
    /// The port that such a server usually has, which tells it from the others that a client calls.
    pub usual_port: Option<u16>,
}

impl ServerError {
    /// Nothing for a line of the server's own log: there it is about some client.
    pub fn in_clients_line(line: &str) -> Option<Self> {
        Self::in_line(line).filter(|_| !any(&PATTERNS.servers_own, without_stamp(line)))
    }

    pub fn in_line(line: &str) -> Option<Self> {
        let topic = remark(line).filter(|remark| !remark.part("store").is_empty())?.topic;
        let usual_port = PATTERNS.servers.iter().find(|(_, words)| words.0.is_match(line)).map(|(port, _)| *port);
        Some(Self { topic, address: addresses_in(line).into_iter().find(|at| !at.is_loopback()), usual_port })
    }

    /// The server's setting for what it has run out of.
    pub fn limit(&self) -> Option<&'static str> {
        match self.topic {
            Topic::NoMemory => Some("maxmemory"),
            Topic::NoConnections if self.usual_port == Some(REDIS) => Some("maxclients"),
            Topic::NoConnections => Some("max_connections"),
            _ => None,
        }
    }

    /// About the server, or nothing where the fault may as well be the client's. `holders` are its other clients.
    pub fn finding(&self, server: &str, holders: &[String]) -> Option<Finding> {
        let (code, state) = match self.topic {
            Topic::NoConnections => (Code::Exhausted, "has no connections left"),
            Topic::NoMemory => (Code::Exhausted, "is at its maxmemory, and refuses writes"),
            Topic::DiskFull => (Code::Exhausted, "has no space left"),
            Topic::Replica => (Code::AnswersWithErrors, "is read-only, and refuses writes"),
            Topic::NotSaving => (Code::AnswersWithErrors, "cannot save its data, and refuses writes"),
            Topic::NotAdmitted if self.usual_port == Some(REDIS) => {
                (Code::AnswersWithErrors, "is in protected mode, and takes no connections from other hosts")
            }
            _ => return None,
        };
        if self.topic != Topic::NoConnections || holders.is_empty() {
            return Some(Finding::new(code, format!("{server} {state}"), self.fix(server)));
        }
        let (holders, limit) = (text::list_at_most(MOST_NAMED, holders), self.limit()?);
        let fix = format!("look for a leak or too large a pool in {holders}, or raise the {limit} of {server}");
        Some(Finding::new(code, format!("{server} {state}; they are likely held by {holders}"), fix))
    }

    pub fn fix(&self, server: &str) -> String {
        let limit = self.limit().unwrap_or_default();
        match self.topic {
            Topic::NoConnections => {
                format!("make the clients of {server} hold fewer connections, or raise its {limit}")
            }
            Topic::NoMemory => {
                format!("raise the {limit} of {server}, or if it is a cache, set a maxmemory-policy that evicts")
            }
            Topic::DiskFull => format!("make the volume of {server} larger, or free some room"),
            Topic::Replica => format!("send the writes to the primary, or make {server} writable again"),
            Topic::NotSaving => format!("give {server} a writable volume with room, or the replicas that it requires"),
            Topic::NotAdmitted if self.usual_port == Some(REDIS) => {
                format!("give {server} a password, or turn off its protected-mode")
            }
            Topic::NotAdmitted => format!("allow the client's address and user on {server}, as in pg_hba.conf"),
            Topic::Schema => {
                format!("run the migration that creates it in {server}, or go back to the release that fits its schema")
            }
            Topic::NoDatabase => format!("correct that name in the connection settings, or create it in {server}"),
            Topic::NoGrant => format!("grant its user that privilege in {server}"),
            _ => format!("give it the user and the password that {server} expects"),
        }
    }
}
