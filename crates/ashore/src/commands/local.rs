//! The commands that are about this machine.

use std::{ffi::OsString, io::Write, path::Path};

use ashore_kubectl::Cache;
use ashore_report::{Exit, Failure, text};
use ashore_stack::GeneratedStack;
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
    pub fn init(&self, folder: &Path, app: Option<&str>) -> Result<Done, Failure> {
        let GeneratedStack { path, text, environment } =
            GeneratedStack::of(folder, app, self.global.namespace.as_deref())?;
        let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        let name = text::shell_word(&path.to_string_lossy());
        written
            .map_err(|error| Failure::usage(format!("{name} cannot be written: {error}"), "choose another folder"))?;
        self.reporter.set_changed(true);
        let flag = environment.map(|name| format!(" --env {name}")).unwrap_or_default();
        self.reporter.note(format!("wrote {name}; read it, and then try: ashore plan {name}{flag}"));
        Ok(Shown::Report.into())
    }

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
