//! `init`: writes a first stack file, or says why it wrote none and what to run.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use ashore_report::{Code, Failure, Finding, text::shell_word};
use ashore_stack::{Choice, GeneratedStack, InitRequest, Proposal};

use super::{Done, Invocation};
use crate::output::Shown;

impl Invocation<'_> {
    pub fn init(&self, folder: &Path, from: &[PathBuf], app: Option<&str>) -> Result<Done, Failure> {
        let request = InitRequest { folder, from, app, namespace: self.global.namespace.as_deref() };
        match request.propose()? {
            Proposal::Stack(stack) => self.write_stack(stack),
            Proposal::GitOps(paths) => {
                let cause = "Flux or Argo CD deploys this repository, so it needs no stack file, and none was written";
                let fix = "preview it with a command above; to write a stack for a part of it, pass --from PATH";
                let commands = paths.iter().map(|path| gitops_command(folder, path));
                Err(Finding::new(Code::Usage, cause, fix).quoting(commands).into())
            }
            Proposal::Ask { choices, gitops, left_out } => {
                let commands: Vec<_> = choices.iter().map(|choice| init_command(&request, choice)).collect();
                let gitops = gitops.iter().map(|path| gitops_command(folder, path) + "  # as Flux or Argo CD would");
                let remarks: Vec<_> = gitops.chain(left_out.iter().map(|left| format!("left out {left}"))).collect();
                if let Some(choice) = self.output.choose(&remarks, &commands).and_then(|index| choices.get(index)) {
                    return self.init(folder, &choice.from.iter().map(PathBuf::from).collect::<Vec<_>>(), app);
                }
                let cause = "it is not clear which sources make up the app, so no stack file was written";
                let fix = "run one of the commands above, or repeat --from to join several";
                Err(Finding::new(Code::Usage, cause, fix).quoting(commands).quoting(remarks).into())
            }
        }
    }

    fn write_stack(&self, GeneratedStack { path, text, environment }: GeneratedStack) -> Result<Done, Failure> {
        let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        let name = shell_word(&path.to_string_lossy());
        written
            .map_err(|error| Failure::usage(format!("{name} cannot be written: {error}"), "choose another folder"))?;
        self.reporter.set_changed(true);
        let flag = environment.map(|name| format!(" --env {name}")).unwrap_or_default();
        self.reporter.note(format!("wrote {name}; read it, and then try: ashore plan {name}{flag}"));
        Ok(Shown::Report.into())
    }
}

fn init_command(request: &InitRequest, choice: &Choice) -> String {
    let mut command = "ashore init".to_owned();
    if request.folder != Path::new(".") {
        command += &format!(" {}", shell_word(&request.folder.to_string_lossy()));
    }
    let flags = [("--app", request.app), ("-n", request.namespace)].into_iter();
    for (flag, value) in flags.chain(choice.from.iter().map(|path| ("--from", Some(path.as_str())))) {
        command.extend(value.map(|value| format!(" {flag} {}", shell_word(value))));
    }
    format!("{command}  # {}", choice.summary)
}

fn gitops_command(folder: &Path, path: &str) -> String {
    let path = if folder == Path::new(".") { path.into() } else { folder.join(path) };
    format!("ashore plan {} --gitops", shell_word(&path.to_string_lossy()))
}
