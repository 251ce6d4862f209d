//! `docs/commands.md`, which is made from the help.

use clap::{Arg, Command, CommandFactory};

use super::{Cli, help::GROUPS};

/// Markdown would take some of the help's characters for markup.
fn escaped(text: &str) -> String {
    let escape = |(position, part): (usize, &str)| match position % 2 {
        0 => part.replace('<', "&lt;").replace('[', "\\[").replace('*', "\\*"),
        _ => part.to_owned(),
    };
    text.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`").replace('|', "\\|").replace('\n', " ")
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    let short = short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !values.is_empty() && !argument.is_hide_possible_values_set() {
            help += &format!(" [one of: {}]", values.join(", "));
        }
        if let Some(default) = argument.get_default_values().first().filter(|_| !argument.is_hide_default_value_set()) {
            help += &format!(" [default: {}]", default.display());
        }
    }
    if let Some(variable) = argument.get_env() {
        help += &format!(" [variable: {}]", variable.display());
    }
    format!("| {} | {} |\n", escaped(&format!("`{short}{argument}`")), escaped(&help))
}

/// A table for each heading of the help.
fn tables<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let mut tables: Vec<(&str, String)> = Vec::new();
    for argument in arguments.filter(|argument| !argument.is_hide_set() && argument.get_id() != "help") {
        let heading = argument.get_help_heading().unwrap_or("Argument");
        match tables.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, rows)) => *rows += &row(argument),
            None => tables.push((heading, row(argument))),
        }
    }
    tables.iter().map(|(heading, rows)| format!("\n| {heading} | |\n|---|---|\n{rows}")).collect()
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage();
    let [about, example] = [command.get_about(), command.get_after_help()].map(|text| text.unwrap().to_string());
    let flags = tables(command.get_arguments().filter(|argument| !argument.is_global_set()));
    format!("\n### {}\n\n{}\n\n```text\n{usage}\n\n{example}\n```\n{flags}", command.get_name(), escaped(&about))
}

fn page() -> String {
    let mut root = Cli::command();
    root.build();
    let mut page =
        "# Commands and flags\n\nThis page is made from the program's own help, which `--help` prints.\n".to_owned();
    for (title, names) in GROUPS {
        page += &format!("\n## {title}\n");
        for name in names {
            page += &section(root.find_subcommand_mut(name).unwrap());
        }
    }
    page + "\n## Flags of every command\n" + &tables(root.get_arguments())
}

#[test]
fn the_published_page_is_that_of_the_help() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
    if std::env::var_os("UPDATE_COMMANDS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let published = std::fs::read_to_string(path).unwrap();
    assert!(published == page(), "run: UPDATE_COMMANDS=1 cargo test -p ashore --bin ashore");
}
