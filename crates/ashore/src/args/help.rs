//! The first page of the help, with the commands in groups.

use clap::{Arg, Args, Command};

pub const GROUPS: [(&str, &[&str]); 5] = [
    ("Every day", &["plan", "apply", "status", "why", "rollback"]),
    ("Apps", &["init", "promote", "history", "diff", "apps", "test", "delete", "render"]),
    ("Looking closer", &["logs", "explain", "wait", "get", "images"]),
    ("Reaching in", &["forward", "probe", "secret", "kubectl"]),
    ("This machine", &["mcp", "completions", "paths"]),
];

pub fn grouped(command: Command) -> Command {
    let (heading, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let line = |name: &&str| {
        let about = command.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
        format!("  {literal}{name:11}{literal:#}  {}\n", about.unwrap_or_default())
    };
    let group = |(title, names): (&str, &[&str])| {
        format!("{heading}{title}:{heading:#}\n{}\n", names.iter().map(line).collect::<String>())
    };
    let groups = GROUPS.map(group).concat();
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{options}{{after-help}}"))
}

/// `promote` has the flags of `apply`, and its source is always a stack.
pub fn hide_unless_for_a_stack(argument: Arg) -> Arg {
    let name = argument.get_id().as_str();
    let is_for_another_source = matches!(argument.get_help_heading(), Some("Helm" | "Compose" | "Argo CD and Flux"))
        && !["no_hooks", "take_over", "history_max", "description", "skip_crds", "argocd", "drain"].contains(&name);
    if name == "paths" {
        argument.value_name("STACK").help("The stack [default: ashore.yaml]")
    } else if is_for_another_source
        || ["filename", "recursive", "kustomize", "enable_helm", "env", "plan", "confirm"].contains(&name)
    {
        argument.hide(true)
    } else {
        argument
    }
}

// clap keeps a heading for all the flags that follow, even past the end of the struct that set it.
#[derive(Args)]
#[command(next_help_heading = None::<&str>)]
#[group(skip)]
pub struct EndOfHeading {}
