//! Every command line that the help and the docs show must be one that the parser takes.

use clap::{CommandFactory, Parser};

use super::Cli;

/// The command at the start of `text`, up to where the shell or the prose goes on.
fn parse(text: &str) -> Cli {
    let command =
        text.split([')', '`', '|', '>']).next().unwrap().trim_end_matches('"').replace("${{ github.sha }}", "x");
    Cli::try_parse_from(shlex::split(&command).unwrap()).unwrap_or_else(|error| panic!("{command}\n{error}"))
}

#[test]
fn every_command_has_an_example() {
    Cli::command().debug_assert();
    for command in Cli::command().get_subcommands() {
        let help = command.get_after_help().unwrap().to_string();
        assert_eq!(parse(&help[help.find("ashore ").unwrap()..]).command.name(), command.get_name());
    }
}

#[test]
fn the_commands_in_the_docs_parse() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages =
        root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let text: String = pages
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .map(|page| std::fs::read_to_string(page).unwrap())
        .collect();
    let starts = ["\nashore ", "`ashore ", "run: ashore "].into_iter().flat_map(|start| text.match_indices(start));
    let lines = starts.map(|(at, start)| text[at + start.len() - "ashore ".len()..].lines().next().unwrap());
    // One word in backticks is a command's name, and no whole command.
    let whole = lines.filter(|line| line.split('`').next().unwrap().split(' ').count() > 2);
    assert!(whole.map(parse).count() > 50);
}

#[test]
fn every_command_is_in_one_group_of_the_help() {
    let (command, mut grouped) = (Cli::command(), super::help::GROUPS.map(|(_, names)| names).concat());
    let mut shown: Vec<_> =
        command.get_subcommands().filter(|own| !own.is_hide_set()).map(|own| own.get_name()).collect();
    grouped.sort_unstable();
    shown.sort_unstable();
    assert_eq!(grouped, shown);
}
