use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tessera::cases::{self, Prepared, Settings};
use tessera::formats::basis::Basis;
use tessera::formats::summary::Filters;
use tessera::formats::text::Lines;

use crate::input::open_vcf;
use crate::output::{Staging, create_private, ensure_not_input, unwritable};
use crate::terminal::Runtime;

/// Summarise the cases' ancestry for a pool holder, without their genotypes
#[derive(clap::Args)]
#[command(after_help = "Example: tessera cases prepare --vcf cases.vcf.gz --basis basis.tsv \
    --out cases.yaml --local local.json")]
pub struct Args {
    /// The cases' joint-called VCF: plain, gzip or bgzip
    #[arg(long, value_name = "FILE")]
    vcf: PathBuf,
    /// The pool's basis.tsv
    #[arg(long, value_name = "FILE")]
    basis: PathBuf,
    /// The summary to send to the pool holder
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The record that stays with you. It names the cases, and `cases associate` needs it
    #[arg(long, value_name = "FILE")]
    local: PathBuf,
    /// Calls with less depth are missing
    #[arg(long, value_name = "N", default_value_t = Filters::DEFAULT.min_dp)]
    min_dp: u32,
    /// Calls with a lower genotype quality are missing
    #[arg(long, value_name = "N", default_value_t = Filters::DEFAULT.min_gq)]
    min_gq: u32,
    /// Sites and people with a lower call rate are dropped
    #[arg(long, value_name = "RATE", default_value_t = Filters::DEFAULT.min_call_rate, value_parser = rate)]
    min_call_rate: f64,
    /// Read ./. as 0/0. Only for merged single-sample VCFs in which every site was covered in everyone
    #[arg(long)]
    missing_as_reference: bool,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.0..=1.0).contains(rate)).ok_or("expected a number from 0 to 1")
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        for output in [&self.out, &self.local] {
            ensure_not_input(output, [&*self.vcf, &self.basis])?;
        }
        ensure!(
            final_place(&self.out)? != final_place(&self.local)?,
            "{}: --out and --local must be two files, since only one may be shared",
            self.out.display()
        );
        let (summary_staging, summary_path) = Staging::for_file(&self.out)?;
        let (local_staging, local_path) = Staging::for_file(&self.local)?;

        let basis = Basis::read(Lines::open(&self.basis)?)?;
        let filters = Filters { min_dp: self.min_dp, min_gq: self.min_gq, min_call_rate: self.min_call_rate };
        let settings = Settings { filters, missing_as_reference: self.missing_as_reference };
        let Prepared { summary, local } =
            cases::prepare(open_vcf(&self.vcf, &runtime.progress)?, &basis, settings)?;

        std::fs::write(summary_path, summary.to_yaml()).with_context(|| unwritable(&self.out))?;
        create_private(&local_path)
            .and_then(|mut file| file.write_all(local.to_json().as_bytes()))
            .with_context(|| unwritable(&self.local))?;
        local_staging.publish()?;
        summary_staging.publish()?;
        local.notes.iter().for_each(|note| tracing::info!("{note}"));
        tracing::info!("Send {} to the pool holder. Keep {} here", self.out.display(), self.local.display());
        Ok(())
    }
}

/// Where a file that need not exist yet will be, whichever way its folder is spelled.
fn final_place(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    Ok(folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name)))
}
