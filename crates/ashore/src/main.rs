//! Arguments in; text, JSON and an exit code out.

mod args;
mod commands;
mod mcp;
mod output;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(code) = ashore_helm::run_as_helm_shim() {
        return code.into();
    }
    args::complete_if_asked();
    ashore_system::install_tls();
    let exit = match args::for_kubectl() {
        Some(arguments) => commands::kubectl(&arguments),
        None => args::parse().map_or_else(|refused| output::refuse_usage(&refused), commands::run),
    };
    exit.code().into()
}
