//! A file per command.

use crate::terminal::Runtime;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _runtime: &Runtime) -> anyhow::Result<()> {
        match self {}
    }
}
