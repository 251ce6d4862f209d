//! The commands that are about this machine.

use std::{ffi::OsString, path::Path};

use ashore_kubectl::Cache;
use ashore_report::{Exit, Failure, text};
use ashore_system::Program;
use clap::CommandFactory;

use super::{Done, Invocation, cannot_start, finish};
use crate::{
    args::{Cli, Format, Global, completion_script},
    output::{Output, Shown},
};

pub fn kubectl(arguments: &[OsString]) -> Exit {
    let (output, reporter) = Output::start("kubectl", &Global::default());
    let run = || {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| cannot_start(&error))?;
        let path = runtime.block_on(ashore_kubectl::resolve(arguments, &reporter, &output.download_progress()))?;
        runtime.shutdown_background();
        let code = Program::new(path).args(arguments).take_over().map_err(|error| error.failure("run kubectl"))?;
        Ok(Done { exit: Exit::Child(code), shown: Shown::Data(Vec::new()) })
    };
    let result = run();
    finish(output, &reporter, result)
}

impl Invocation<'_> {
    pub fn paths(&self) -> Result<Done, Failure> {
        let cache = Cache::locate()?;
        let kubeconfigs =
            self.global.kubeconfig.clone().map_or_else(ashore_cluster::kubeconfig_paths, |path| vec![path]);
        let paths = [
            ("program", "ASHORE_PROGRAM", std::env::current_exe().unwrap_or_default()),
            ("kubeconfig", "KUBECONFIG", std::env::join_paths(kubeconfigs).unwrap_or_default().into()),
            ("cache", "ASHORE_CACHE_DIR", cache.root.clone()),
            ("kubectls", "ASHORE_KUBECTLS", cache.folder()),
            ("versions", "ASHORE_VERSIONS", cache.versions_file()),
            ("locks", "ASHORE_LOCKS", std::env::temp_dir()),
        ];
        let paths = paths.map(|(name, variable, path)| (name, variable, path.display().to_string()));
        if self.global.format() == Format::Shell {
            let lines = paths.map(|(_, variable, path)| format!("{variable}={}\n", text::shell_word(&path)));
            return Ok(Shown::Data(lines.concat().into()).into());
        }
        self.reporter
            .detail(|details| details.paths = Some(paths.into_iter().map(|(name, _, path)| (name, path)).collect()));
        Ok(Shown::Report.into())
    }
}

pub fn completions(shell: clap_complete::Shell) -> Done {
    Shown::Data(completion_script(shell)).into()
}

pub fn man(folder: &Path) -> Result<Done, Failure> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| {
        Failure::usage(format!("{} cannot be written: {error}", folder.display()), "choose another folder")
    })?;
    Ok(Shown::Data(Vec::new()).into())
}
