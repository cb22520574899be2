//! A file per command.

mod cases_associate;
mod cases_prepare;
mod demo;
mod match_controls;
mod page;
mod pool_build;

use crate::terminal::Runtime;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    /// For the pool holder: turn control genotypes into a pool
    #[command(subcommand)]
    Pool(Pool),
    /// For the clinic: summarise cases, and test them against matched controls
    #[command(subcommand)]
    Cases(Cases),
    Match(match_controls::Args),
    Page(page::Args),
}

#[derive(clap::Subcommand)]
pub enum Pool {
    Build(pool_build::Args),
}

#[derive(clap::Subcommand)]
pub enum Cases {
    Prepare(cases_prepare::Args),
    Associate(cases_associate::Args),
}

impl Command {
    pub fn run(self, runtime: &Runtime) -> anyhow::Result<()> {
        match self {
            Self::Demo(args) => args.run(runtime),
            Self::Pool(Pool::Build(args)) => args.run(runtime),
            Self::Cases(Cases::Prepare(args)) => args.run(runtime),
            Self::Cases(Cases::Associate(args)) => args.run(runtime).map(drop),
            Self::Match(args) => args.run(runtime),
            Self::Page(args) => args.run(),
        }
    }
}
