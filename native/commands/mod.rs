//! A file per command.

mod all_steps;
mod cases_associate;
mod cases_prepare;
mod completions;
mod demo;
mod gwas_inputs;
mod match_controls;
mod page;
mod pool_build;
mod pool_info;
mod serve;
mod step1;
mod step2;
mod token;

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
    Serve(serve::Args),
    #[command(subcommand)]
    Token(token::Command),
    Step1(step1::Args),
    Step2(step2::Args),
    AllSteps(all_steps::Args),
    Completions(completions::Args),
}

#[derive(clap::Subcommand)]
pub enum Pool {
    Build(pool_build::Args),
    Info(pool_info::Args),
}

#[derive(clap::Subcommand)]
pub enum Cases {
    Prepare(cases_prepare::Args),
    Associate(cases_associate::Args),
}

impl Command {
    pub fn run(self, runtime: &Runtime) -> anyhow::Result<()> {
        // The server ends its jobs first.
        if !matches!(self, Self::Serve(_)) {
            crate::interrupt::clean_up_on_signal()?;
        }
        match self {
            Self::Completions(args) => args.run(),
            Self::Demo(args) => args.run(runtime),
            Self::Pool(Pool::Build(args)) => args.run(runtime),
            Self::Pool(Pool::Info(args)) => args.run(),
            Self::Cases(Cases::Prepare(args)) => args.run(runtime),
            Self::Cases(Cases::Associate(args)) => args.run(runtime).map(drop),
            Self::Match(args) => args.run(runtime),
            Self::Page(args) => args.run(runtime),
            Self::Serve(args) => args.run(runtime),
            Self::Token(command) => command.run(),
            Self::Step1(args) => args.run(runtime),
            Self::Step2(args) => args.run(runtime),
            Self::AllSteps(args) => args.run(runtime).map(drop),
        }
    }
}
