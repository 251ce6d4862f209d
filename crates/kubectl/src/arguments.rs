//! The little that must be understood of kubectl's arguments.

use std::ffi::OsString;

use ashore_cluster::Connection;

/// kubectl's own flags that take a value, which could otherwise be mistaken for the command.
const WITH_A_VALUE: [&str; 23] = [
    "--as",
    "--as-group",
    "--as-uid",
    "--cache-dir",
    "--certificate-authority",
    "--client-certificate",
    "--client-key",
    "--cluster",
    "--context",
    "--kubeconfig",
    "--kuberc",
    "--namespace",
    "--password",
    "--request-timeout",
    "--server",
    "--tls-server-name",
    "--token",
    "--user",
    "--username",
    "--v",
    "-n",
    "-s",
    "-v",
];
const WITHOUT_A_SERVER: [&str; 6] = ["completion", "config", "help", "kustomize", "options", "plugin"];

pub(crate) struct Arguments {
    pub connection: Connection,
    pub needs_a_server: bool,
}

impl Arguments {
    pub fn read(arguments: &[OsString]) -> Self {
        let mut words =
            arguments.iter().map(|word| word.to_string_lossy().into_owned()).take_while(|word| word != "--");
        let (mut connection, mut command, mut is_help, mut is_client) = (Connection::default(), None, false, false);
        while let Some(word) = words.next() {
            let (flag, value) = match word.split_once('=').filter(|_| word.starts_with('-')) {
                Some((flag, value)) if flag.starts_with("--") || flag.len() == 2 => (flag, Some(value.to_owned())),
                _ if WITH_A_VALUE.contains(&word.as_str()) => (word.as_str(), words.next()),
                _ => word.strip_prefix("-s").map_or((word.as_str(), None), |server| ("-s", Some(server.into()))),
            };
            let value = value.filter(|value| !value.is_empty());
            match flag {
                "--kubeconfig" => connection.kubeconfig = value.map(Into::into),
                "--context" => connection.context = value,
                "--cluster" => connection.cluster = value,
                "--user" => connection.user = value,
                "--server" | "-s" => connection.server = value,
                "--help" | "-h" => is_help = true,
                "--client" => is_client = value.is_none_or(|value| value != "false"),
                _ if !flag.starts_with('-') && command.is_none() => command = Some(word),
                _ => {}
            }
        }
        let is_local =
            |command: String| WITHOUT_A_SERVER.contains(&command.as_str()) || (command == "version" && is_client);
        Self { connection, needs_a_server: !(is_help || command.is_none_or(is_local)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Arguments {
        Arguments::read(&line.split_whitespace().map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn both_spellings_are_read_the_last_wins_and_reading_stops_at_two_dashes() {
        let Connection { kubeconfig, context, cluster, server, .. } = read(
            "--context a exec --context=b --kubeconfig=x=y --cluster c --server d -shttps://e pod -- sh --context z",
        )
        .connection;
        assert_eq!(kubeconfig, Some("x=y".into()));
        assert_eq!([context, cluster, server], ["b", "c", "https://e"].map(|value| Some(value.into())));
    }

    #[test]
    fn only_some_commands_need_a_server() {
        for line in [
            "get pods",
            "version",
            "-n config get pods",
            "version --client=false",
            "exec pod -- sh --help",
            "get config",
        ] {
            assert!(read(line).needs_a_server, "{line}");
        }
        for line in ["", "config view", "--context get config view", "version --client", "get --help", "kustomize ."] {
            assert!(!read(line).needs_a_server, "{line}");
        }
    }
}
