use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tessera::controls;
use tessera::formats::pool::{BASIS_FILE, PRIVATE_FILE, Pool};
use tessera::formats::summary::Summary;
use tessera::formats::text::open_file;

use crate::output::{Staging, ensure_not_input, unwritable};
use crate::terminal::Runtime;

/// For the pool holder: select controls for a clinic's summary, and write their counts
#[derive(clap::Args)]
#[command(after_help = "Example: tessera match --pool pool --summary cases.yaml --out controls.zip\n\n\
    Exits with code 3 if too few controls are near the cases.")]
pub struct Args {
    /// The folder from `pool build`
    #[arg(long)]
    pool: PathBuf,
    /// The clinic's cases.yaml
    #[arg(long, value_name = "FILE")]
    summary: PathBuf,
    /// The counts to send back
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        ensure_not_input(
            &self.out,
            [&*self.summary, &self.pool.join(BASIS_FILE), &self.pool.join(PRIVATE_FILE)],
        )?;
        let (staging, path) = Staging::for_file(&self.out)?;
        let [summary_name, out_name] = [&self.summary, &self.out].map(|path| path.display().to_string());
        let summary = Summary::read(&summary_name, open_file(&self.summary)?)?;
        let pool = Pool::open(&self.pool)?;
        let selection = controls::select(&pool, &summary, &summary_name)?;
        let out = BufWriter::new(File::create(path).with_context(|| unwritable(&self.out))?);
        let variants = controls::release(&pool, &selection, &out_name, out, runtime.simd)?;
        staging.publish()?;
        for cluster in selection.clusters() {
            match &cluster.sets[..] {
                [] => tracing::warn!("Cluster {}: too few controls are near it", cluster.id),
                sets => tracing::info!("Cluster {}: nested sets of {sets:?} controls", cluster.id),
            }
        }
        tracing::info!("Send {out_name}, with counts at {variants} variants, to the clinic");
        Ok(())
    }
}
