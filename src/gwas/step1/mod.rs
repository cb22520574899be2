//! Step 1: two levels of ridge regression, as in regenie.
//!
//! `level0` turns each block of variants into a few predictors per trait, one for each penalty.
//! `level1` weighs those against each other. Each level predicts a person from the other folds, and a
//! chromosome is left out by dropping its predictors.

mod block;
mod folds;
mod level0;
mod level1;
mod ridge;
mod store;

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use faer::Mat;
use rayon::prelude::*;

use self::folds::{FOLDS, Folds};
use self::level0::Level0;
use self::store::Store;
use super::genotypes::Stretch;
use super::{Cohort, Genotypes, Notes, Trait, TraitKind, VariantFilter};
use crate::formats::checkpoint::{Fingerprint, Shard};
use crate::formats::loco::Predictions;
use crate::formats::results::Site;
use crate::genome::Chromosome;
use crate::progress::Progress;
use crate::simd::Simd;
use crate::{Error, Result};

/// A larger level 0 goes to disk even if it would fit: the system's cache is as fast, and gives way to others.
const MAX_HELD_BYTES: usize = 1 << 30;

#[derive(Clone, Debug)]
pub struct Options {
    /// The heritabilities that the penalties stand for, each between 0 and 1.
    pub heritabilities: Vec<f64>,
    pub block_size: usize,
    pub seed: u64,
    /// Level 1 leaves one person out at a time, in place of a fold.
    pub leaves_one_out: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            heritabilities: vec![0.01, 0.255, 0.5, 0.745, 0.99],
            block_size: 1000,
            seed: 100,
            leaves_one_out: false,
        }
    }
}

/// Where the work is done, none of which changes the predictions.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub simd: Simd,
    pub progress: &'a dyn Progress,
    pub memory_bytes: u64,
    /// Keeps level 0 here, for shards and for a run that is started again.
    pub level0_folder: Option<&'a Path>,
    /// Otherwise level 0 goes here for the length of the run, if it does not fit in memory.
    pub scratch_folder: &'a Path,
}

struct BlockPlan<'a> {
    file: usize,
    chromosome: Chromosome,
    sites: &'a [Site],
}

pub struct Step1<'a> {
    cohort: &'a Cohort,
    genotypes: &'a Genotypes,
    options: &'a Options,
    resources: Resources<'a>,
    stretches: Vec<Stretch>,
    chromosomes: Vec<Chromosome>,
    folds: Folds,
}

/// How many threads each level can have, and whether level 0 stays in memory.
struct Budget {
    level0_threads: usize,
    level1_threads: usize,
    is_in_memory: bool,
}

impl<'a> Step1<'a> {
    pub fn new(
        cohort: &'a Cohort,
        genotypes: &'a Genotypes,
        filter: VariantFilter,
        options: &'a Options,
        resources: Resources<'a>,
        notes: &mut Notes,
    ) -> Result<Self> {
        let stretches = genotypes.choose(filter, "step 1", notes)?;
        let mut chromosomes: Vec<Chromosome> = stretches.iter().map(|stretch| stretch.chromosome).collect();
        chromosomes.sort_unstable();
        chromosomes.dedup();
        if chromosomes.len() < 2 {
            return Err(Error::analysis(
                "step 1 leaves one chromosome out at a time, so it needs two or more; \
                 to test one chromosome without it, run step2 without --step1-prefix",
            ));
        }
        Ok(Self {
            cohort,
            genotypes,
            options,
            resources,
            stretches,
            chromosomes,
            folds: Folds::new(cohort, options.seed),
        })
    }

    /// Does one shard's share of level 0, into the level 0 folder.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        let blocks = self.blocks();
        self.run_level0(&blocks, &self.budget(blocks.len())?, Some(shard)).map(drop)
    }

    /// The predictions of each trait, in its units or in log odds.
    pub fn run(&self, notes: &mut Notes) -> Result<Vec<Predictions>> {
        let blocks = self.blocks();
        let budget = self.budget(blocks.len())?;
        let store = self.run_level0(&blocks, &budget, None)?;
        notes.skipped(
            (0..blocks.len()).map(|block| store.unused(block)).sum::<Result<_>>()?,
            "variants in step 1 that do not vary, or that the covariates explain",
        );

        let (traits, penalties) = (&self.cohort.traits, self.options.heritabilities.len());
        self.resources.progress.begin("Step 1, level 1", traits.len() as u64);
        let group = |block: &BlockPlan| self.chromosomes.partition_point(|&other| other < block.chromosome);
        let groups: Vec<usize> = blocks.iter().flat_map(|block| vec![group(block); penalties]).collect();
        let new_predictors = || Mat::zeros(self.cohort.people.len(), groups.len());
        let fits = in_turn(budget.level1_threads, traits.len(), new_predictors, |predictors, index| {
            store.load(index, penalties, predictors)?;
            let fit = self.fit_level1(&traits[index], predictors, &groups);
            self.resources.progress.advance(1);
            Ok(fit)
        })?;
        let predictions = |(fit, each): (Option<Predictions>, &Trait)| {
            fit.unwrap_or_else(|| {
                notes.warn(format!(
                    "Trait {}: its whole-genome model does not converge, so its predictions are 0",
                    each.name
                ));
                self.predictions(each, &Mat::zeros(self.cohort.people.len(), self.chromosomes.len()))
            })
        };
        Ok(fits.into_iter().zip(traits).map(predictions).collect())
    }

    /// Blocks of nearly equal size, since a short last block would be a weak and noisy predictor.
    fn blocks(&self) -> Vec<BlockPlan<'_>> {
        let mut blocks = Vec::new();
        for &Stretch { file, chromosome, ref sites } in &self.stretches {
            let size = sites.len().div_ceil(sites.len().div_ceil(self.options.block_size));
            blocks.extend(sites.chunks(size).map(|sites| BlockPlan { file, chromosome, sites }));
        }
        blocks
    }

    fn budget(&self, blocks: usize) -> Result<Budget> {
        let [people, traits, covariates] =
            [self.cohort.people.len(), self.cohort.traits.len(), self.cohort.covariates().len()];
        let (penalties, threads) = (self.options.heritabilities.len(), rayon::current_num_threads());
        let size = self
            .stretches
            .iter()
            .map(|stretch| stretch.sites.len())
            .max()
            .unwrap_or(0)
            .min(self.options.block_size);
        let predictors = blocks * penalties;
        let variants: usize = self.genotypes.files.iter().map(|file| file.fileset.variants.len()).sum();
        let fixed = (40 << 20)
            + 64 * variants
            + people * (300 + 24 * (traits + covariates) + 4 * traits * self.chromosomes.len());
        let per_block = 4 * (FOLDS + 3) * size * size + people * (size / 2 + 8 * traits * penalties);
        let per_trait = 4 * (2 * FOLDS + 1) * predictors * predictors
            + people * (4 * predictors + 200 + 8 * self.chromosomes.len());
        let stored = 4 * people * traits * predictors;

        let megabytes = |bytes: usize| bytes.div_ceil(1_000_000);
        let available = usize::try_from(self.resources.memory_bytes).unwrap_or(usize::MAX);
        let least = fixed + per_block.max(per_trait);
        if least > available {
            let change = if per_block > per_trait {
                "a smaller block size"
            } else {
                "a larger block size or fewer variants"
            };
            return Err(Error::analysis(format!(
                "step 1 needs {} MB and may use {} MB; raise --memory, or use {change}",
                megabytes(least),
                megabytes(available)
            )));
        }
        let level0_threads = ((available - fixed) / per_block).min(threads);
        let level1_threads = ((available - fixed) / per_trait).min(threads).min(traits);
        let working = fixed + (level0_threads * per_block).max(level1_threads * per_trait);
        let is_in_memory = self.resources.level0_folder.is_none()
            && working + stored <= available
            && stored <= MAX_HELD_BYTES;
        let (memory, disk) = if is_in_memory { (working + stored, 0) } else { (working, stored) };
        tracing::info!(
            "Step 1 needs about {} MB of memory and {} MB of disk for {blocks} blocks",
            megabytes(memory),
            megabytes(disk)
        );
        Ok(Budget { level0_threads, level1_threads, is_in_memory })
    }

    fn run_level0(&self, blocks: &[BlockPlan], budget: &Budget, shard: Option<Shard>) -> Result<Store> {
        let store = match self.resources.level0_folder {
            Some(folder) => Store::kept(folder.join(format!("level0-{}", self.fingerprint()?)))?,
            None if budget.is_in_memory => Store::in_memory(blocks.len()),
            None => Store::temporary(self.resources.scratch_folder)?,
        };
        let remaining = store.remaining(blocks.len(), shard)?;
        if shard.is_none() && remaining.len() < blocks.len() {
            tracing::info!(
                "Level 0 has {} of {} blocks from earlier runs",
                blocks.len() - remaining.len(),
                blocks.len()
            );
        }
        let variants = blocks.iter().map(|block| block.sites.len()).sum();
        let level0 = Level0::new(
            self.cohort,
            self.genotypes,
            &self.folds,
            &penalties(self.options, variants),
            self.resources.simd,
        );
        self.resources.progress.begin("Step 1, level 0", remaining.len() as u64);
        in_turn(budget.level0_threads, remaining.len(), Default::default, |scratch, index| {
            let block = &blocks[remaining[index]];
            let (predictors, unused) = level0.fit(block.file, block.sites, scratch)?;
            store.save(remaining[index], predictors, unused)?;
            self.resources.progress.advance(1);
            Ok(())
        })?;
        Ok(store)
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let mut fingerprint = Fingerprint::default();
        fingerprint.add_settings((&self.options.heritabilities, self.options.block_size, self.options.seed));
        self.cohort.add_to(&mut fingerprint);
        self.genotypes.add_to(&mut fingerprint, &self.stretches)?;
        Ok(fingerprint)
    }

    fn fit_level1(&self, each: &Trait, predictors: &Mat<f32>, groups: &[usize]) -> Option<Predictions> {
        let baseline = each.baseline(&self.cohort.covariates());
        let standardized = |values: &[f64]| {
            self.folds.order.iter().map(|&person| values[person] / each.deviation).collect::<Vec<_>>()
        };
        let problem = level1::Problem {
            simd: self.resources.simd,
            is_binary: self.cohort.kind == TraitKind::Binary,
            predictors: predictors.as_ref(),
            groups,
            outcome: &standardized(&each.values),
            offset: &standardized(&baseline),
            covariate_share: self.cohort.covariates().len() as f32 / each.people() as f32,
            folds: (!self.options.leaves_one_out).then_some(&self.folds.ranges),
        };
        problem.fit(&penalties(self.options, groups.len())).map(|shares| self.predictions(each, &shares))
    }

    /// From each chromosome's share of the standardised predictions, with people sorted by fold.
    fn predictions(&self, each: &Trait, shares: &Mat<f32>) -> Predictions {
        let totals: Vec<f32> = (0..shares.nrows()).map(|row| shares.row(row).sum()).collect();
        let without = self.chromosomes.iter().enumerate().map(|(group, &chromosome)| {
            let mut values = vec![0.0; totals.len()];
            for ((&person, total), share) in
                self.folds.order.iter().zip(&totals).zip(shares.col_as_slice(group))
            {
                values[person] = (f64::from(total - share) * each.deviation) as f32;
            }
            (chromosome, values)
        });
        Predictions { name: each.name.clone(), without: without.collect() }
    }
}

/// The ridge penalties under which so many standardised predictors have each heritability, strongest first.
fn penalties(options: &Options, predictors: usize) -> Vec<f32> {
    let penalty =
        |heritability: &f64| (predictors as f64 * (1.0 - heritability) / heritability).min(1e30) as f32;
    let mut penalties: Vec<f32> = options.heritabilities.iter().map(penalty).collect();
    penalties.sort_by(|a, b| b.total_cmp(a));
    penalties
}

/// Runs `jobs` on at most `threads` threads, each of which keeps one scratch, and stops at the first error.
fn in_turn<S, T: Send>(
    threads: usize,
    jobs: usize,
    new_scratch: impl Fn() -> S + Sync,
    run: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    (0..threads.min(jobs)).into_par_iter().with_max_len(1).try_for_each(|_| {
        let mut scratch = new_scratch();
        while let job = next.fetch_add(1, Ordering::Relaxed)
            && job < jobs
        {
            let result = run(&mut scratch, job).inspect_err(|_| next.store(jobs, Ordering::Relaxed))?;
            done.lock().expect("no thread panics while it holds the lock").push((job, result));
        }
        Ok(())
    })?;
    let mut done = done.into_inner().expect("no thread panics while it holds the lock");
    done.sort_unstable_by_key(|(job, _)| *job);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
