//! An error that a database sent is a fact about that service, and about whoever uses it up.

use ashore_report::{Finding, Severity};
use ashore_syntax::log::{Log, quote};

use crate::{
    health::calls::{addresses, answers_to, ports},
    project::{Project, service::Service},
};

/// The position of the server that the error in the log of `client` is about, its finding, and that line.
pub(crate) fn blame<'a>(project: &Project, client: &Service, log: &'a Log) -> Option<(usize, Finding, &'a str)> {
    let (line, error) = log.server_error()?;
    let is_meant = |server: &Service| match &error.address {
        Some(address) => answers_to(&server.name, &server.config, &address.host),
        None => error.usual_port.is_some_and(|port| ports(project, server).contains(&port.into())),
    };
    let calls = |caller: &Service, server: &Service| {
        addresses(caller).iter().any(|address| answers_to(&server.name, &server.config, &address.host))
            || caller.depends_on().any(|name| *name == server.name)
    };
    let servers =
        project.services.iter().enumerate().filter(|(_, server)| server.name != client.name && is_meant(server));
    let (position, server) = servers.min_by_key(|(_, server)| !calls(client, server))?;
    let others = project.services.iter().filter(|other| other.name != client.name && other.one_shot.is_none());
    let holders: Vec<_> = others.filter(|other| calls(other, server)).map(|other| other.name.clone()).collect();
    let finding = error.finding(&server.name, &holders)?.with_severity(Severity::Error);
    Some((
        position,
        project.locate(finding.quoting([format!("{} {}", client.name, quote(line))]), &server.name, &[]),
        line,
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_server_is_found_by_its_name_or_by_its_kind() {
        let uses_both = json!({"environment": {"DB_URL": "postgres://db/a", "CACHE_URL": "redis://cache"}});
        let services = [
            ("web", uses_both),
            ("db", json!({})),
            ("cache", json!({})),
            ("reports", json!({"depends_on": {"db": {}}})),
        ];
        let project =
            Project { services: services.map(|(name, config)| Service::of(name, config)).into(), ..Project::default() };
        let cause = |line| Some(blame(&project, &project.services[0], &Log::read(line))?.1.cause);
        assert_eq!(
            cause("a.b.OperationalError: connection to server at \"db\", port 5432 failed: FATAL:  sorry, too many clients already").unwrap(),
            "db has no connections left; they are likely held by reports"
        );
        assert_eq!(
            cause("redis.exceptions.ResponseError: OOM command not allowed when used memory > 'maxmemory'.").unwrap(),
            "cache is at its maxmemory, and refuses writes"
        );
        assert_eq!(cause("psycopg2.errors.UndefinedTable: relation \"a\" does not exist"), None);
    }
}
