use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tessera::formats::pool::Pool;

/// Say what a pool holds and which tests it allows
#[derive(clap::Args)]
#[command(after_help = "Example: tessera pool info --pool pool")]
pub struct Args {
    /// The folder from `pool build`
    #[arg(long)]
    pool: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let pool = Pool::open(&self.pool)?;
        Ok(writeln!(std::io::stdout(), "{}", pool.manifest.describe(&pool.basis).join("\n"))?)
    }
}
