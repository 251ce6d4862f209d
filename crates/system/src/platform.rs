//! Everything that differs between Unix and Windows.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// A file with no name, and the path by which this user's other processes can open it while this one has it open.
#[cfg(target_os = "linux")]
pub fn file_in_memory() -> Option<(std::fs::File, std::path::PathBuf)> {
    use std::os::fd::AsRawFd;

    let file = tempfile::tempfile_in("/dev/shm").or_else(|_| tempfile::tempfile()).ok()?;
    let path = std::fs::canonicalize("/proc/self/fd").ok()?.join(file.as_raw_fd().to_string());
    Some((file, path))
}

#[cfg(not(target_os = "linux"))]
pub fn file_in_memory() -> Option<(std::fs::File, std::path::PathBuf)> {
    None
}

#[cfg(unix)]
mod unix {
    use std::{
        fs::{File, Permissions},
        os::unix::{
            fs::PermissionsExt,
            process::{CommandExt, ExitStatusExt},
        },
        process::ExitStatus,
    };

    use ashore_report::Signal;
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, kill_process, kill_process_group, setrlimit};
    use tokio::{
        process::Command,
        signal::unix::{SignalKind, signal},
    };

    /// Enough for a watch on each kind in each of many namespaces, and the most that macOS grants.
    const OPEN_FILES: u64 = 10_240;

    /// macOS starts a shell with 256 open files, and Linux with 1,024.
    pub fn allow_many_connections() {
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
        // Most runs need far fewer.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|own| own.max(wanted)), ..limit });
    }

    pub fn detach(command: &mut Command) {
        command.process_group(0);
    }

    /// Returns only if the program cannot be started.
    pub fn become_program(command: &mut std::process::Command) -> std::io::Result<u8> {
        Err(command.exec())
    }

    pub fn pass_on(id: u32, signal: Signal) {
        let signal = match signal {
            Signal::Interrupt => rustix::process::Signal::INT,
            Signal::Terminate => rustix::process::Signal::TERM,
            Signal::Hangup => rustix::process::Signal::HUP,
        };
        // It may have ended already.
        let _ = i32::try_from(id).ok().and_then(Pid::from_raw).map(|process| kill_process(process, signal));
    }

    /// As a shell gives it.
    pub fn exit_code(status: ExitStatus) -> u8 {
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }

    pub fn make_executable(file: &File) -> std::io::Result<()> {
        file.set_permissions(Permissions::from_mode(0o755))
    }

    pub fn make_private(folder: &std::path::Path) -> std::io::Result<()> {
        std::fs::set_permissions(folder, Permissions::from_mode(0o700))
    }

    pub fn link(target: &std::path::Path, link: &std::path::Path) -> std::io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    /// Signals the group of a detached child. False if that cannot be done.
    pub fn ask_to_stop(id: u32) -> bool {
        let group = i32::try_from(id).ok().and_then(Pid::from_raw);
        group.is_some_and(|group| kill_process_group(group, rustix::process::Signal::TERM).is_ok())
    }

    pub async fn connect(path: &std::path::Path) -> std::io::Result<tokio::net::UnixStream> {
        tokio::net::UnixStream::connect(path).await
    }

    pub struct Listener(tokio::net::UnixListener);

    impl Listener {
        pub fn bind(path: &std::path::Path) -> std::io::Result<Self> {
            tokio::net::UnixListener::bind(path).map(Self)
        }

        pub async fn accept(&self) -> std::io::Result<tokio::net::UnixStream> {
            self.0.accept().await.map(|(stream, _)| stream)
        }
    }

    pub struct Signals {
        interrupt: tokio::signal::unix::Signal,
        terminate: tokio::signal::unix::Signal,
        hangup: Option<tokio::signal::unix::Signal>,
    }

    /// Listening would undo `nohup`. Where there is no telling, the signal keeps the meaning that it came with.
    fn hangup_is_heeded() -> bool {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        ignored.is_some_and(|signals| signals & 1 == 0)
    }

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            Ok(Self {
                interrupt: signal(SignalKind::interrupt())?,
                terminate: signal(SignalKind::terminate())?,
                hangup: hangup_is_heeded().then(|| signal(SignalKind::hangup())).transpose()?,
            })
        }

        pub async fn next(&mut self) -> Signal {
            tokio::select! {
                _ = self.interrupt.recv() => Signal::Interrupt,
                _ = self.terminate.recv() => Signal::Terminate,
                Some(()) = async { self.hangup.as_mut()?.recv().await } => Signal::Hangup,
            }
        }
    }
}

#[cfg(windows)]
mod windows {
    use ashore_report::Signal;
    use tokio::{
        process::Command,
        signal::windows::{CtrlC, ctrl_c},
    };

    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

    pub fn allow_many_connections() {}

    pub fn detach(command: &mut Command) {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }

    pub fn become_program(command: &mut std::process::Command) -> std::io::Result<u8> {
        command.status().map(exit_code)
    }

    /// The console gives Ctrl-C to the child itself.
    pub fn pass_on(_: u32, _: Signal) {}

    pub fn exit_code(status: std::process::ExitStatus) -> u8 {
        status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
    }

    pub fn make_executable(_: &std::fs::File) -> std::io::Result<()> {
        Ok(())
    }

    /// A user's temporary folder is private already.
    pub fn make_private(_: &std::path::Path) -> std::io::Result<()> {
        Ok(())
    }

    /// A link takes a privilege, which a copy does not.
    pub fn link(target: &std::path::Path, link: &std::path::Path) -> std::io::Result<()> {
        if target.is_dir() {
            std::os::windows::fs::symlink_dir(target, link)
        } else {
            std::fs::copy(target, link).map(drop)
        }
    }

    pub fn ask_to_stop(_: u32) -> bool {
        false
    }

    pub enum Listener {}

    pub async fn connect(_: &std::path::Path) -> std::io::Result<tokio::io::DuplexStream> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    impl Listener {
        pub fn bind(_: &std::path::Path) -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        pub async fn accept(&self) -> std::io::Result<tokio::io::DuplexStream> {
            match *self {}
        }
    }

    pub struct Signals(CtrlC);

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            ctrl_c().map(Self)
        }

        pub async fn next(&mut self) -> Signal {
            self.0.recv().await;
            Signal::Interrupt
        }
    }
}
