//! The `tessera` program: flags and files in, files and an exit code out.

mod commands;
mod input;
mod interrupt;
mod output;
mod results_folder;
mod server;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

const BAD_INPUT: u8 = 1;
const NO_CONTROLS: u8 = 3;

/// Ancestry-matched controls without sharing genotypes, and GWAS in admixed people.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 bad input or failure, 2 bad usage, 3 no acceptable controls."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    runtime: terminal::RuntimeArgs,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let Err(error) = cli.runtime.start().and_then(|runtime| cli.command.run(&runtime)) else {
        return ExitCode::SUCCESS;
    };
    if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    // With standard error closed there is nowhere left to complain, and the exit code still tells.
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    match error.downcast_ref() {
        Some(tessera::Error::NoControls(_)) => ExitCode::from(NO_CONTROLS),
        _ => ExitCode::from(BAD_INPUT),
    }
}
