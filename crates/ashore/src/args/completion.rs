//! Completions, which the shell asks the program for, so that they can name contexts, namespaces, apps, steps and targets.

use std::time::Duration;

use ashore_manifest::{SourceKind, glance_at};
use ashore_syntax::Json;
use ashore_system::Program;
use clap::{Arg, Command};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell, env::Shells};
use serde_json::Value;

const VARIABLE: &str = "ASHORE_COMPLETE";
/// Someone is waiting at a prompt.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn answer(command: fn() -> Command) {
    CompleteEnv::with_factory(|| offering(command()).mut_subcommands(offering)).var(VARIABLE).complete();
}

pub fn completion_script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    let shells = Shells::builtins();
    let written = shells
        .completer(&shell.to_string())
        .map(|own| own.write_registration(VARIABLE, "ashore", "ashore", "ashore", &mut script));
    drop(written);
    if shell == Shell::Zsh {
        // From a file on `fpath`, the script is itself the first completion.
        script.extend(b"[[ $funcstack[1] != _ashore ]] || $_comps[ashore]\n");
    }
    script
}

fn offering(command: Command) -> Command {
    command.mut_args(|argument: Arg| {
        let names: fn() -> Vec<String> = match argument.get_long() {
            Some("context") => contexts,
            Some("namespace") => || names(&ask(&["get", "namespaces"])["objects"]),
            Some("app") => || names(&ask(&["apps"])["apps"]),
            Some("env") => || keys(&stack()["environments"]),
            Some("target" | "skip-target") => targets,
            Some("only") => || [names(&stack()["steps"]), keys(&stack()["services"])].concat(),
            _ => return argument,
        };
        // The shell puts a name on the command line as it is.
        let is_plain = |name: &String| name.chars().all(|own| own.is_alphanumeric() || "-_.:/@".contains(own));
        argument.add(ArgValueCandidates::new(move || {
            names().into_iter().filter(is_plain).map(CompletionCandidate::new).collect()
        }))
    })
}

/// The words of the line after the program's name, the one that is being completed too.
fn typed() -> Vec<String> {
    std::env::args_os().skip_while(|word| word != "--").skip(2).map(|word| word.to_string_lossy().into()).collect()
}

fn given(flags: &[&str]) -> Option<String> {
    let words: Vec<_> = typed()
        .iter()
        .flat_map(|word| word.splitn(2, '='))
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect();
    words.windows(2).rfind(|pair| flags.contains(&pair[0].as_str())).map(|pair| pair[1].clone())
}

fn names(list: &Value) -> Vec<String> {
    list.items().iter().filter_map(|own| own["name"].as_str()).map(str::to_owned).collect()
}

fn keys(map: &Value) -> Vec<String> {
    map.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect()
}

fn contexts() -> Vec<String> {
    context_names(given(&["--kubeconfig"]).map(Into::into))
}

/// Those of `kubeconfig`, or else of the usual files.
pub fn context_names(kubeconfig: Option<std::path::PathBuf>) -> Vec<String> {
    let paths = kubeconfig.map_or_else(ashore_cluster::kubeconfig_paths, |path| vec![path]);
    paths.iter().flat_map(|path| names(&glance_at(path)["contexts"])).collect()
}

/// The stack or the Compose file that has been named, or else the nearest stack.
fn stack() -> Value {
    let named = typed().into_iter().skip(1).find_map(|word| match SourceKind::of(word.as_ref()) {
        SourceKind::Compose(path) if path.is_dir() => SourceKind::compose_files(&path).into_iter().next(),
        SourceKind::Stack(path) | SourceKind::Compose(path) => Some(path),
        _ => None,
    });
    named
        .or_else(|| SourceKind::nearest_stack(&std::env::current_dir().ok()?))
        .map(|path| glance_at(&path))
        .unwrap_or_default()
}

fn targets() -> Vec<String> {
    let (stack, chosen) = (stack(), given(&["-e", "--env", "--environment"]));
    let environments = stack["environments"].as_object().into_iter().flatten();
    let meant = environments.filter(|(name, _)| chosen.as_ref().is_none_or(|chosen| chosen == *name));
    meant.flat_map(|(_, environment)| keys(&environment["targets"])).collect()
}

/// The report of another run, at the place that has been typed. Null if that takes too long.
fn ask(words: &[&str]) -> Value {
    let place = [&["--kubeconfig"][..], &["--context"], &["--namespace", "-n"]];
    let place = place.into_iter().filter(|flags| words != ["get", "namespaces"] || flags[0] != "--namespace");
    let place = place.filter_map(|flags| Some(format!("{}={}", flags[0], given(flags)?)));
    let own = Program::new(std::env::current_exe().unwrap_or_default()).args(words).args(["--json"]).args(place);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let printed = runtime.ok().and_then(|runtime| runtime.block_on(own.within(PATIENCE).output()).ok());
    serde_json::from_slice(&printed.unwrap_or_default()).unwrap_or_default()
}
