//! Arguments in; text, JSON and an exit code out.

mod args;
mod commands;
mod output;

use std::process::ExitCode;

fn main() -> ExitCode {
    let exit = match args::parse() {
        Ok(cli) => commands::run(cli),
        Err(refused) => output::refuse_usage(&refused),
    };
    exit.code().into()
}
