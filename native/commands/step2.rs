use std::num::NonZeroUsize;
use std::panic;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tessera::formats::checkpoint::Shard;
use tessera::formats::loco::{self, Predictions};
use tessera::formats::regenie;
use tessera::formats::results::Format;
use tessera::genome::Chromosome;
use tessera::gwas::step2::{Correction, Hit, LocalAncestry, Options, REPORT_PATH, Step2, TestKind};
use tessera::gwas::{Cohort, Genotypes, Notes, VariantFilter};

use super::gwas_inputs::{Inputs, given_or_listed, read_optional_list};
use crate::results_folder::ResultsFolder;
use crate::terminal::{Runtime, one_of, parse_probability};

/// GWAS step 2: test each variant, with the local ancestry of each haplotype
#[derive(clap::Args)]
#[command(after_help = "Example: tessera step2 --plink chr1 --lanc chr1.lanc --ancestries EUR,AFR \
                        --pheno-file traits.tsv --covar-file covariates.tsv --step1-prefix fit --outdir results")]
pub struct Args {
    /// The --output of step 1, or the --out of regenie's [default: no whole-genome adjustment]
    #[arg(long, value_name = "PREFIX")]
    step1_prefix: Option<PathBuf>,
    /// IDs of the variants to test, one per line [default: all]
    #[arg(long, value_name = "FILE")]
    variant_file: Option<PathBuf>,
    /// The most variants that a thread takes at a time
    #[arg(long, value_name = "N")]
    block_size: Option<NonZeroUsize>,
    /// Test only this share of the variants. When all are done, run the command once more without this flag
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    tests: TestArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Step 2")]
pub struct TestArgs {
    /// Local ancestry as .lanc, RFMix or gnomix .msp, or FLARE .anc.vcf.gz. Repeat for each --plink or chromosome
    #[arg(long, value_name = "FILE", required_unless_present = "lanc_list")]
    lanc: Vec<PathBuf>,
    /// A file of such paths, one per line
    #[arg(long, value_name = "FILE", conflicts_with = "lanc")]
    lanc_list: Option<PathBuf>,
    /// The ancestries' names, in the order of a .lanc's codes [default: the file's names, or its codes]
    #[arg(long, value_name = "NAME,...")]
    ancestries: Option<String>,
    /// Test only this chromosome
    #[arg(long, value_parser = parse_autosome)]
    chrom: Option<Chromosome>,
    /// The least minor allele count for a test
    #[arg(long, value_name = "N", default_value_t = 50)]
    min_ac: u32,
    /// The same within one ancestry [default: --min-ac]
    #[arg(long, value_name = "N")]
    min_ac_g: Option<u32>,
    /// The same for the homogeneous test [default: --min-ac]
    #[arg(long, value_name = "N")]
    min_ac_h: Option<u32>,
    #[arg(long, default_value = "score", value_parser = one_of([("score", TestKind::Score), ("wald", TestKind::Wald)]))]
    test_type: TestKind,
    /// For binary traits, where p < 0.05: saddlepoint p-values, those with Firth's effects, or neither
    #[arg(long, default_value = "spa")]
    #[arg(value_parser = one_of([("spa", Correction::Saddlepoint), ("firth", Correction::Firth), ("none", Correction::None)]))]
    correction: Correction,
    /// Leave local ancestry out of the null model
    #[arg(long, overrides_with = "adjust_lanc")]
    no_adjust_lanc: bool,
    #[arg(long, hide = true)]
    adjust_lanc: bool,
    /// Give missing quantitative traits their mean, in place of leaving those people out
    #[arg(long, overrides_with = "no_impute")]
    pub impute: bool,
    #[arg(long, hide = true)]
    no_impute: bool,
    /// Report HET_VS_HOM only where the heterogeneous p-value is at most this
    #[arg(long, value_name = "P", default_value_t = 1.0, value_parser = parse_probability)]
    p_het_threshold: f64,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
struct OutputArgs {
    /// The folder for the results and the report
    #[arg(long, value_name = "DIR")]
    outdir: PathBuf,
    /// Replace the files that an earlier run wrote there. Others stay
    #[arg(long, overrides_with = "no_overwrite")]
    overwrite: bool,
    #[arg(long, hide = true)]
    no_overwrite: bool,
    /// Parquet, tab-separated text, or the GWAS Catalog's GWAS-SSF
    #[arg(long, default_value = "parquet")]
    #[arg(value_parser = one_of([("parquet", Format::Parquet), ("tsv", Format::Tsv), ("ssf", Format::Ssf)]))]
    format: Format,
    /// The assembly to name in GWAS-SSF's metadata, such as GRCh38
    #[arg(long, value_name = "NAME")]
    genome_build: Option<String>,
    /// Put all traits in the same files, with a column "phenotype", in place of a folder each
    #[arg(long, overrides_with = "partition_phenotypes")]
    no_partition_phenotypes: bool,
    #[arg(long, hide = true)]
    partition_phenotypes: bool,
    /// The most variants in a part, which is a Parquet file and the unit of sharding [default: 50000]
    #[arg(long, value_name = "N")]
    max_rows: Option<NonZeroUsize>,
}

fn parse_autosome(name: &str) -> Result<Chromosome, &'static str> {
    Some(Chromosome::from_name(name))
        .filter(|found| found.autosome().is_some())
        .ok_or("only autosomes, 1 to 22, are tested")
}

impl TestArgs {
    fn options(&self, block_size: Option<NonZeroUsize>) -> Options {
        let defaults = Options::default();
        Options {
            test: self.test_type,
            adjusts_for_ancestry: !self.no_adjust_lanc,
            imputes: self.impute,
            correction: self.correction,
            min_ancestry_count: self.min_ac_g.unwrap_or(self.min_ac),
            min_total_count: self.min_ac_h.unwrap_or(self.min_ac),
            het_threshold: self.p_het_threshold,
            chunk_size: block_size.map_or(defaults.chunk_size, |size| size.get().min(defaults.chunk_size)),
            part_size: self.output.max_rows.map_or(defaults.part_size, NonZeroUsize::get),
            format: self.output.format,
            is_partitioned: !self.output.no_partition_phenotypes,
            genome_build: self.output.genome_build.clone(),
        }
    }

    pub fn plan(
        &self,
        block_size: Option<NonZeroUsize>,
        variant_file: Option<&Path>,
        cohort: &Cohort,
        genotypes: &Genotypes,
    ) -> Result<Plan> {
        let names = self
            .ancestries
            .as_ref()
            .map(|names| names.split(',').map(|name| name.trim().to_owned()).collect());
        let paths = given_or_listed(&self.lanc, self.lanc_list.as_deref())?;
        Ok(Plan {
            ancestry: LocalAncestry::new(paths, names, cohort, genotypes)?,
            options: self.options(block_size),
            ids: read_optional_list(variant_file)?,
            chromosome: self.chrom,
        })
    }

    /// Checks, before any long work, that the results will have a place and the run its memory.
    pub fn results_folder(&self, step2: &Step2, inputs: &Inputs) -> Result<ResultsFolder<'_>> {
        step2.check_memory(inputs.memory_bytes())?;
        ResultsFolder::check(&self.output.outdir, self.output.overwrite, &step2.folders(), inputs.tables())
    }
}

/// What a [`Step2`] borrows, besides the cohort and its genotypes.
pub struct Plan {
    ancestry: LocalAncestry,
    options: Options,
    ids: Option<Vec<String>>,
    chromosome: Option<Chromosome>,
}

impl Plan {
    pub fn step2<'a>(
        &'a self,
        cohort: &'a Cohort,
        genotypes: &'a Genotypes,
        notes: &mut Notes,
    ) -> Result<Step2<'a>> {
        let filter = VariantFilter { ids: self.ids.as_deref(), chromosome: self.chromosome };
        Ok(Step2::new(cohort, genotypes, &self.ancestry, filter, &self.options, notes)?)
    }
}

/// Tests `shard`, or all that is left and then publishes the results. Returns each trait's top hits.
pub fn test(
    step2: &Step2,
    folder: &ResultsFolder,
    shard: Option<Shard>,
    runtime: &Runtime,
    notes: &mut Notes,
) -> Result<Vec<Vec<Hit>>> {
    folder.with_checkpoint(&step2.fingerprint()?, |checkpoint| {
        step2.run(checkpoint, shard, runtime.simd, &runtime.progress)?;
        if shard.is_some() {
            tracing::info!("This shard is done. When all are, run the same command without --shard");
            return Ok(Vec::new());
        }
        let hits = folder.publish(checkpoint, |staged| Ok(step2.gather(checkpoint, staged, notes)?))?;
        tracing::info!(
            "Wrote the results to {}, and {}",
            folder.path().display(),
            folder.path().join(REPORT_PATH).display()
        );
        Ok(hits)
    })
}

/// Ours or regenie's, by their prefix or their whole path. Returns the file's name with them.
fn read_predictions(prefix: &Path, cohort: &Cohort) -> Result<(Vec<Predictions>, String)> {
    let names: Vec<&str> = cohort.traits.iter().map(|each| &*each.name).collect();
    let with_ending = |ending: &str| {
        let mut path = prefix.as_os_str().to_owned();
        path.push(if prefix.to_string_lossy().ends_with(ending) { "" } else { ending });
        PathBuf::from(path)
    };
    let (ours, theirs) = (with_ending(&format!(".{}", super::step1::EXTENSION)), with_ending("_pred.list"));
    if ours.exists() {
        let read = without_panic(|| loco::read(&ours, &cohort.people, &names, cohort.kind.code()));
        let read =
            read.with_context(|| format!("{}: is damaged; run tessera step1 again", ours.display()))?;
        Ok((read?, ours.display().to_string()))
    } else if theirs.exists() {
        let mut predictions = regenie::read(&theirs, &cohort.people, &names)?;
        cohort.scale_to_units(&mut predictions);
        Ok((predictions, theirs.display().to_string()))
    } else {
        bail!("{}: no such file, nor regenie's {}; run tessera step1 first", ours.display(), theirs.display())
    }
}

/// The Parquet library asserts on some damaged pages.
fn without_panic<T>(read: impl FnOnce() -> T + panic::UnwindSafe) -> Option<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(read).ok();
    panic::set_hook(hook);
    outcome
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let mut notes = Notes::default();
        let (cohort, genotypes) = self.inputs.load(self.tests.impute, runtime.simd, &mut notes)?;
        let plan = self.tests.plan(self.block_size, self.variant_file.as_deref(), &cohort, &genotypes)?;
        let mut step2 = plan.step2(&cohort, &genotypes, &mut notes)?;
        if let Some(prefix) = &self.step1_prefix {
            let (predictions, source) = read_predictions(prefix, &cohort)?;
            step2.condition_on(predictions, &source, runtime.simd)?;
        }
        let folder = self.tests.results_folder(&step2, &self.inputs)?;
        test(&step2, &folder, self.shard, runtime, &mut notes).map(drop)
    }
}
