//! One SSH connection for all the commands of a run. By itself, docker makes one or more for each.

use std::{path::PathBuf, time::Duration};

use ashore_system::{Pipes, Program, ProgramError, socket::ServedSocket};
use hyper::Uri;
use tempfile::TempDir;
use tokio::task::JoinSet;

/// An sshd allows ten sessions on a connection, unless it is told otherwise. One more than these only keeps it open.
const SESSIONS: usize = 8;
/// Of those that last. One more is for events, and one for all else.
pub(crate) const MOST_STREAMS: usize = SESSIONS - 2;
/// Long enough to type a passphrase.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(120);
/// Each command has a deadline of its own, and its session ends with it.
const SESSION_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

pub(crate) struct SharedSsh {
    /// A socket on this machine that leads to the engine.
    pub socket: PathBuf,
    close_command: Program,
    _idle: JoinSet<()>,
    _served: ServedSocket,
    _folder: TempDir,
}

impl SharedSsh {
    /// `None` leaves it to docker: `endpoint` is not of SSH, or this machine has no local sockets.
    pub async fn open(endpoint: &str) -> Result<Option<Self>, ProgramError> {
        let url = endpoint.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("ssh"));
        let Some((url, folder)) = url.zip(tempfile::tempdir().ok()) else { return Ok(None) };
        let user = url.authority().and_then(|authority| authority.as_str().rsplit_once('@')).map(|(user, _)| user);
        let ssh = Program::new("ssh")
            .args([
                "-T",
                "-oControlMaster=auto",
                "-oControlPersist=20",
                "-oConnectTimeout=15",
                "-oServerAliveInterval=5",
                "-S",
            ])
            .args([folder.path().join("ssh")])
            .args(user.map(|user| format!("-l{user}")))
            .args(url.port_u16().map(|port| format!("-p{port}")));
        let host = ["--", url.host().unwrap_or_default().trim_matches(['[', ']'])];
        let own_socket = Some(url.path()).filter(|path| path.len() > 1).map(|path| format!("--host=unix://{path}"));
        let dial =
            ssh.clone().args(host).args(["docker"]).args(own_socket.as_deref().map(ashore_report::text::shell_word));
        let dial = dial.args(["system", "dial-stdio"]).within(SESSION_TIMEOUT).detached();
        let path = folder.path().join("docker.sock");
        let Ok(socket) = ServedSocket::at(&path, dial.clone(), SESSIONS) else { return Ok(None) };
        // This one has the terminal, and leaves the connection behind for the others.
        ssh.clone().args(host).args(["true"]).within(LOGIN_TIMEOUT).output().await?;
        // The connection ends soon after its last session, and a run may leave a host alone for a whole bake.
        let hold = |mut pipes: Pipes| async move { tokio::io::copy(&mut pipes, &mut tokio::io::sink()).await };
        let idle = JoinSet::from_iter([async move { drop(dial.converse(hold).await) }]);
        let close_command = ssh.args(["-Oexit"]).args(host);
        Ok(Some(Self { socket: path, close_command, _idle: idle, _served: socket, _folder: folder }))
    }
}

impl Drop for SharedSsh {
    fn drop(&mut self) {
        self.close_command.run_now();
    }
}
