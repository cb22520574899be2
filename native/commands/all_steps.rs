use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use tessera::gwas::step1::Step1;
use tessera::gwas::step2::Hit;
use tessera::gwas::{Notes, VariantFilter};

use super::gwas_inputs::{Inputs, read_optional_list};
use super::step1::{ModelArgs, block_sizes};
use super::step2::{self, TestArgs};
use crate::output::Staging;
use crate::terminal::Runtime;

/// GWAS steps 1 and 2 in one run
#[derive(clap::Args)]
#[command(after_help = "Example: tessera all-steps --plink cohort --lanc cohort.lanc --ancestries EUR,AFR \
                        --pheno-file traits.tsv --covar-file covariates.tsv --outdir results")]
pub struct Args {
    /// IDs of the variants to use in step 1, one per line [default: all]
    #[arg(long, value_name = "FILE")]
    variant_file1: Option<PathBuf>,
    /// IDs of the variants to test in step 2, one per line [default: all]
    #[arg(long, value_name = "FILE")]
    variant_file2: Option<PathBuf>,
    /// Variants per ridge regression of level 0
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = block_sizes())]
    block_size1: u16,
    /// The most variants that a thread takes at a time in step 2
    #[arg(long, value_name = "N")]
    block_size2: Option<NonZeroUsize>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    tests: TestArgs,
}

impl Args {
    /// Returns each trait's top hits.
    pub fn run(self, runtime: &Runtime) -> Result<Vec<Vec<Hit>>> {
        let mut notes = Notes::default();
        let (cohort, genotypes) = self.inputs.load(self.tests.impute, runtime.simd, &mut notes)?;
        // Step 2 is planned first, so that what is wrong with its inputs shows before step 1's long work.
        let plan = self.tests.plan(self.block_size2, self.variant_file2.as_deref(), &cohort, &genotypes)?;
        let mut step2 = plan.step2(&cohort, &genotypes, &mut notes)?;
        step2.check_ancestry()?;
        let folder = self.tests.results_folder(&step2, &self.inputs)?;

        let predictions = {
            let (ids, scratch) =
                (read_optional_list(self.variant_file1.as_deref())?, Staging::for_folder(folder.path())?);
            let (filter, options) = (
                VariantFilter { ids: ids.as_deref(), chromosome: None },
                self.model.options(self.block_size1),
            );
            let resources = self.model.resources(&self.inputs, scratch.path(), runtime);
            Step1::new(&cohort, &genotypes, filter, &options, resources, &mut notes)?.run(&mut notes)?
        };
        step2.condition_on(predictions, "step 1", runtime.simd)?;
        step2::test(&step2, &folder, None, runtime, &mut notes)
    }
}
