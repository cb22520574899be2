use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tessera::formats::checkpoint::Shard;
use tessera::formats::loco;
use tessera::gwas::step1::{Options, Resources, Step1};
use tessera::gwas::{Notes, VariantFilter};

use super::gwas_inputs::{Inputs, read_optional_list};
use crate::output::{Staging, ensure_not_input, unwritable};
use crate::terminal::Runtime;

pub const EXTENSION: &str = "loco.parquet";

/// GWAS step 1: predict each trait from the whole genome, leaving out one chromosome at a time
#[derive(clap::Args)]
#[command(
    after_help = "Example: tessera step1 --plink array --pheno-file traits.tsv --covar-file covariates.tsv --output fit"
)]
pub struct Args {
    /// Writes the predictions to PREFIX.loco.parquet
    #[arg(long, value_name = "PREFIX")]
    output: PathBuf,
    /// IDs of the variants to use, one per line [default: all]
    #[arg(long, value_name = "FILE")]
    variant_file: Option<PathBuf>,
    /// Variants per ridge regression of level 0
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = block_sizes())]
    block_size: u16,
    /// Do only this share of level 0. When all are done, run the command once more without this flag
    #[arg(long, value_name = "I/N", requires = "level0_dir")]
    shard: Option<Shard>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn block_sizes() -> impl clap::builder::TypedValueParser<Value = u16> {
    clap::value_parser!(u16).range(1..=20_000)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Step 1")]
pub struct ModelArgs {
    /// The heritabilities that the ridge penalties stand for
    #[arg(long, value_name = "H2,...", default_value = "0.01,0.255,0.5,0.745,0.99", value_parser = parse_heritabilities)]
    h2_prior: std::vec::Vec<f64>,
    /// Decides who is in which fold
    #[arg(long, default_value_t = 100)]
    seed: u64,
    /// At level 1, leave out one person at a time in place of one of five folds
    #[arg(long, overrides_with = "no_loocv")]
    loocv: bool,
    #[arg(long, hide = true)]
    no_loocv: bool,
    /// Keep level 0 here, so that a run can be sharded or go on after a kill
    #[arg(long, value_name = "DIR")]
    level0_dir: Option<PathBuf>,
}

fn parse_heritabilities(text: &str) -> Result<Vec<f64>, &'static str> {
    let parse = |value: &str| value.trim().parse().ok().filter(|&value: &f64| 0.0 < value && value < 1.0);
    let values: Option<Vec<f64>> = text.split(',').map(parse).collect();
    values
        .filter(|values| values.len() <= 100)
        .ok_or("expected up to 100 numbers between 0 and 1, with commas between them")
}

impl ModelArgs {
    pub fn options(&self, block_size: u16) -> Options {
        Options {
            heritabilities: self.h2_prior.clone(),
            block_size: block_size.into(),
            seed: self.seed,
            leaves_one_out: self.loocv,
        }
    }

    pub fn resources<'a>(
        &'a self,
        inputs: &Inputs,
        scratch_folder: &'a Path,
        runtime: &'a Runtime,
    ) -> Resources<'a> {
        Resources {
            simd: runtime.simd,
            progress: &runtime.progress,
            memory_bytes: inputs.memory_bytes(),
            level0_folder: self.level0_dir.as_deref(),
            scratch_folder,
        }
    }
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let destination = self.output.with_added_extension(EXTENSION);
        ensure_not_input(&destination, self.inputs.tables())?;
        let (staging, path) = Staging::for_file(&destination)?;
        let mut notes = Notes::default();
        let (cohort, genotypes) = self.inputs.load(false, runtime.simd, &mut notes)?;
        let ids = read_optional_list(self.variant_file.as_deref())?;
        let (filter, options) =
            (VariantFilter { ids: ids.as_deref(), chromosome: None }, self.model.options(self.block_size));
        let resources = self.model.resources(&self.inputs, staging.path(), runtime);
        let step1 = Step1::new(&cohort, &genotypes, filter, &options, resources, &mut notes)?;
        if let Some(shard) = self.shard {
            return Ok(step1.run_shard(shard)?);
        }
        let predictions = step1.run(&mut notes)?;
        let file = File::create(path).with_context(|| unwritable(&destination))?;
        loco::write(file, &cohort.people, &predictions, cohort.kind.code())
            .with_context(|| unwritable(&destination))?;
        staging.publish()?;
        tracing::info!("Wrote {}", destination.display());
        Ok(())
    }
}
