//! Arguments in; text, JSON and an exit code out.

mod args;
mod commands;
mod output;

use std::process::ExitCode;

fn main() -> ExitCode {
    ashore_system::install_tls();
    let exit = match args::parse() {
        Ok(cli) => commands::run(cli),
        Err(refused) => output::refuse_usage(&refused),
    };
    exit.code().into()
}
