//! Step 2: each variant's tests, with the ancestry of every haplotype known.
//!
//! For each chromosome, `null` fits the covariates and lays out a row of numbers per person.
//! `carrier_sums` adds up the rows of a variant's `carriers`, `moments` makes cross-products of those sums
//! and of the running ones in `ancestry`, and `effects` solves them. `dense`, `binary` and
//! `correction` do the few fits that need all people again. A run is cut into parts, which are the units of
//! sharding and resuming.

mod ancestry;
mod binary;
mod carrier_sums;
mod carriers;
mod correction;
mod dense;
mod effects;
mod gather;
mod moments;
mod null;
mod parts;
mod report;
mod scan;
mod tally;

use std::ops::Range;
use std::path::PathBuf;

pub use self::ancestry::LocalAncestry;
use self::tally::GenomeMap;
pub use self::tally::Hit;
use super::genotypes::Stretch;
use super::{Cohort, Genotypes, Notes, Trait, TraitKind, VariantFilter};
use crate::formats::checkpoint::Fingerprint;
use crate::formats::loco::Predictions;
use crate::formats::results::{Columns, Estimate, Format, Layout, Row};
use crate::formats::text::quoted;
use crate::genome::Chromosome;
use crate::simd::Simd;
use crate::{Error, Result};

/// Where the report goes in the output folder. Readers of Parquet pass over a folder that starts with `_`,
/// so they can still be given the output folder as a whole.
pub const REPORT_PATH: &str = "_report/report.html";
const TALLY_FILE: &str = "tally.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestKind {
    Score,
    Wald,
}

/// What is done for binary traits where p is below 0.05.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correction {
    None,
    Saddlepoint,
    /// Saddlepoint p-values, with Firth's effects and standard errors.
    Firth,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub test: TestKind,
    pub adjusts_for_ancestry: bool,
    /// Gives a missing quantitative trait its mean.
    pub imputes: bool,
    pub correction: Correction,
    /// The least minor allele count at which an ancestry is tested, and at which all together are.
    pub min_ancestry_count: u32,
    pub min_total_count: u32,
    /// The difference between ancestries is reported where the heterogeneous p-value is at most this.
    pub het_threshold: f64,
    /// Variants that a thread takes at a time, and the most in a part.
    pub chunk_size: usize,
    pub part_size: usize,
    pub format: Format,
    pub is_partitioned: bool,
    pub genome_build: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            test: TestKind::Score,
            adjusts_for_ancestry: true,
            imputes: false,
            correction: Correction::Saddlepoint,
            min_ancestry_count: 50,
            min_total_count: 50,
            het_threshold: 1.0,
            chunk_size: 128,
            part_size: 50_000,
            format: Format::Parquet,
            is_partitioned: true,
            genome_build: None,
        }
    }
}

struct Part {
    stretch: usize,
    sites: Range<usize>,
}

pub struct Step2<'a> {
    cohort: &'a Cohort,
    genotypes: &'a Genotypes,
    ancestry: &'a LocalAncestry,
    options: &'a Options,
    /// For each trait, or empty without step 1.
    predictions: Vec<Predictions>,
    stretches: Vec<Stretch>,
    parts: Vec<Part>,
    layout: Layout,
    map: GenomeMap,
}

impl<'a> Step2<'a> {
    pub fn new(
        cohort: &'a Cohort,
        genotypes: &'a Genotypes,
        ancestry: &'a LocalAncestry,
        filter: VariantFilter,
        options: &'a Options,
        notes: &mut Notes,
    ) -> Result<Self> {
        let is_binary = cohort.kind == TraitKind::Binary;
        if options.imputes && is_binary {
            return Err(Error::analysis("--impute is for quantitative traits only"));
        }
        if options.format == Format::Ssf && !options.is_partitioned {
            return Err(Error::analysis(
                "GWAS-SSF holds one trait per file, so it does not go with --no-partition-phenotypes",
            ));
        }
        for each in cohort.traits.iter().filter(|each| options.imputes && each.people() < cohort.people.len())
        {
            notes.inform(format!(
                "Trait {}: missing values given its mean: {}",
                each.name,
                cohort.people.len() - each.people()
            ));
        }
        let stretches = genotypes.choose(filter, "step 2", notes)?;
        let mut parts = Vec::new();
        for (stretch, length) in stretches.iter().map(|stretch| stretch.sites.len()).enumerate() {
            let size = length.div_ceil(length.div_ceil(options.part_size));
            parts.extend(
                (0..length)
                    .step_by(size)
                    .map(|start| Part { stretch, sites: start..length.min(start + size) }),
            );
        }
        let layout = Layout {
            format: options.format,
            columns: Columns::new(&ancestry.names, is_binary, !options.is_partitioned)?,
            traits: cohort.traits.iter().map(|each| each.name.clone()).collect(),
            is_partitioned: options.is_partitioned,
        };
        let map = GenomeMap::new(loci(genotypes, &stretches));
        Ok(Self {
            cohort,
            genotypes,
            ancestry,
            options,
            predictions: Vec::new(),
            stretches,
            parts,
            layout,
            map,
        })
    }

    /// Takes step 1's predictions as offsets. `source` names them in errors.
    pub fn condition_on(
        &mut self,
        mut predictions: Vec<Predictions>,
        source: &str,
        simd: Simd,
    ) -> Result<()> {
        for each @ Trait { name, values, .. } in &self.cohort.traits {
            let Some(index) = predictions.iter().position(|found| found.name == *name) else {
                return Err(Error::in_file(
                    source,
                    format!("has no predictions of {}; choose traits with --pheno", quoted(name)),
                ));
            };
            let found = predictions.swap_remove(index);
            let lacks = |person: usize| {
                !values[person].is_nan() && found.without.iter().any(|(_, all)| !all[person].is_finite())
            };
            if let Some(person) = (0..values.len()).find(|&person| lacks(person)) {
                let (name, id) = (quoted(name), quoted(&self.cohort.people[person].id));
                return Err(Error::in_file(
                    source,
                    format!("has no prediction of {name} for {id}; give both steps the same people"),
                ));
            }
            let offsets = found.whole_genome();
            if let Some(fault) = each.misfit(&offsets, self.cohort.kind, &self.cohort.covariates(), simd) {
                let cause = format!(
                    "its predictions of {} {fault}, so they would do harm; run step 1 with the scale, coding, \
                     people and covariates of step 2, or leave the trait out",
                    quoted(name)
                );
                return Err(Error::in_file(source, cause));
            }
            self.predictions.push(found);
        }
        Ok(())
    }

    /// The folders that results will be in, relative to the output folder.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.layout.folders()
    }

    /// Equal for two runs only if they would give the same parts.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let mut fingerprint = Fingerprint::default();
        fingerprint.add_settings((self.options, &self.ancestry.names));
        self.cohort.add_to(&mut fingerprint);
        self.genotypes.add_to(&mut fingerprint, &self.stretches)?;
        self.ancestry.paths.iter().flatten().try_for_each(|path| fingerprint.add_file(path))?;
        for (chromosome, values) in self.predictions.iter().flat_map(|predictions| &predictions.without) {
            fingerprint.add_settings(chromosome);
            fingerprint.add(bytemuck::cast_slice(values));
        }
        Ok(fingerprint)
    }

    /// Refuses a run that would not fit in `available` bytes.
    pub fn check_memory(&self, available: u64) -> Result<()> {
        let [people, traits, covariates] =
            [self.cohort.people.len(), self.cohort.traits.len(), self.cohort.covariates().len()];
        let (groups, threads, ancestries) = (
            null::group_traits(self.cohort, self.options.imputes).len(),
            rayon::current_num_threads(),
            self.ancestry.names.len(),
        );
        let offsets: usize = self.predictions.iter().map(|predictions| 4 * predictions.without.len()).sum();
        let per_person = 300
            + 8 * covariates
            + 56 * traits
            + 4 * groups * (covariates + 2)
            + offsets
            + threads * (130 + 16 * ancestries);
        let variants: usize = self.genotypes.files.iter().map(|file| file.fileset.variants.len()).sum();
        let rows = self.wave_size() * traits * (size_of::<Row>() + ancestries * size_of::<Estimate>());
        let needed = ((40 << 20) + people * per_person + 64 * variants + rows) as u64;
        let megabytes = |bytes: u64| bytes.div_ceil(1_000_000);
        if needed > available {
            let cause =
                format!("step 2 needs {} MB and may use {} MB", megabytes(needed), megabytes(available));
            return Err(Error::analysis(
                cause + "; raise --memory, or test fewer traits at a time with --pheno-list",
            ));
        }
        tracing::info!(
            "Step 2 needs about {} MB of memory, and 8 bytes for each tract of one ancestry file",
            megabytes(needed)
        );
        Ok(())
    }

    fn sites(&self) -> usize {
        self.stretches.iter().map(|stretch| stretch.sites.len()).sum()
    }
}

fn loci<'a>(
    genotypes: &'a Genotypes,
    stretches: &'a [Stretch],
) -> impl Iterator<Item = (Chromosome, u32)> + 'a {
    stretches.iter().flat_map(|stretch| {
        let variants = &genotypes.files[stretch.file].fileset.variants;
        stretch.sites.iter().map(|site| (stretch.chromosome, variants.position(site.record as usize)))
    })
}
