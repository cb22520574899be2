//! Step 2: each variant's tests, with the ancestry of every haplotype known.
//!
//! For each chromosome, [`null`] fits the covariates and lays out a row of numbers per person.
//! [`carrier_sums`] adds up the rows of a variant's [`carriers`], [`moments`] makes cross-products of those sums
//! and of the running ones in [`ancestry`], and [`effects`] solves them. [`dense`], [`binary`] and
//! [`correction`] do the few fits that need all people again. A run is cut into parts, which are the units of
//! sharding and resuming.

mod ancestry;
mod binary;
mod carrier_sums;
mod carriers;
mod correction;
mod dense;
mod effects;
mod moments;
mod null;
mod report;
mod scan;
mod tally;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;

pub use self::ancestry::LocalAncestry;
use self::ancestry::{PairSums, Walker};
use self::null::NullModels;
use self::scan::{Chunk, Context, Scanned, Scanner};
pub use self::tally::Hit;
use self::tally::{GenomeMap, Tally, TraitTally};
use super::genotypes::Stretch;
use super::{Cohort, Genotypes, Notes, Trait, TraitKind, VariantFilter};
use crate::formats::ancestry::Tracts;
use crate::formats::checkpoint::{Checkpoint, Fingerprint, Shard};
use crate::formats::loco::Predictions;
use crate::formats::results::{self, Columns, Estimate, Format, Layout, PartWriter, Row, Rows, Study};
use crate::formats::text::quoted;
use crate::genome::Chromosome;
use crate::progress::Progress;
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

/// What is kept from one part for the next.
#[derive(Default)]
struct Loaded {
    tracts: Option<(usize, Tracts, Walker)>,
    null: Option<(Chromosome, NullModels)>,
    scanned: Vec<Scanned>,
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
    pub fn condition_on(&mut self, mut predictions: Vec<Predictions>, source: &str) -> Result<()> {
        for Trait { name, values, .. } in &self.cohort.traits {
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

    /// Tests the parts of `shard`, or of the whole run, that `checkpoint` lacks.
    pub fn run(
        &self,
        checkpoint: &Checkpoint,
        shard: Option<Shard>,
        simd: Simd,
        progress: &dyn Progress,
    ) -> Result<()> {
        let remaining = checkpoint.remaining(self.parts.len(), shard)?;
        if shard.is_none() && remaining.len() < self.parts.len() {
            tracing::info!(
                "Step 2 has {} of {} parts from earlier runs",
                self.parts.len() - remaining.len(),
                self.parts.len()
            );
        }
        progress.begin("Step 2", remaining.iter().map(|&part| self.parts[part].sites.len() as u64).sum());
        let scanners: Vec<Mutex<Scanner>> = (0..rayon::current_num_threads())
            .map(|_| Mutex::new(Scanner::new(simd, self.ancestry.names.len())))
            .collect();
        let mut loaded = Loaded::default();
        for index in remaining {
            checkpoint.make(index, |folder| {
                let tally =
                    self.run_part(&self.parts[index], &mut loaded, &scanners, folder, simd, progress)?;
                let text = serde_json::to_vec(&tally).map_err(|cause| checkpoint.unwritable(cause))?;
                fs::write(folder.join(TALLY_FILE), text).map_err(|cause| checkpoint.unwritable(cause))
            })?;
        }
        Ok(())
    }

    /// Variants whose rows are held and written together, which is a Parquet row group.
    fn wave_size(&self) -> usize {
        let wanted = (100_000 / self.cohort.traits.len()).clamp(1024, 16_384);
        wanted
            .max(4 * rayon::current_num_threads() * self.options.chunk_size)
            .next_multiple_of(self.options.chunk_size)
    }

    fn run_part(
        &self,
        part: &Part,
        loaded: &mut Loaded,
        scanners: &[Mutex<Scanner>],
        folder: &Path,
        simd: Simd,
        progress: &dyn Progress,
    ) -> Result<Tally> {
        let Stretch { file: file_index, chromosome, ref sites } = self.stretches[part.stretch];
        let (sites, file, people) =
            (&sites[part.sites.clone()], &self.genotypes.files[file_index], self.cohort.people.len());
        // Taking each out first frees the old before the new is made.
        let kept_tracts = loaded.tracts.take().filter(|(index, ..)| *index == file_index);
        let kept_null = loaded.null.take().filter(|(fitted, _)| *fitted == chromosome);
        let (tracts, null) = rayon::join(
            || {
                kept_tracts
                    .map_or_else(|| Ok((file_index, self.read_tracts(file_index)?, Walker::new(people))), Ok)
            },
            || kept_null.map_or_else(|| Ok((chromosome, self.fit_null(chromosome, simd)?)), Ok),
        );
        let ((_, tracts, walker), (_, null)) = (loaded.tracts.insert(tracts?), loaded.null.insert(null?));

        let (ancestries, changes, covariates) =
            (self.ancestry.names.len(), &tracts.changes[..], self.cohort.covariates());
        let context = Context {
            simd,
            options: self.options,
            cohort: self.cohort,
            covariates: &covariates,
            file,
            changes,
            ancestries,
            null,
        };
        walker.advance(changes, sites[0].record, |_, _, _| {});
        let mut pair_sums = simd.run(
            #[inline(always)]
            || PairSums::new(&null.rows, &walker.pairs[..people], ancestries),
        );
        let mut tally = Tally { beyond_ends: [(file_index, tracts.beyond_ends)].into(), ..Tally::default() };
        tally.traits.resize_with(self.cohort.traits.len(), TraitTally::default);
        let mut writer = PartWriter::new(&self.layout, folder)?;
        for wave in sites.chunks(self.wave_size()) {
            let chunk = |sites| {
                let start = <[results::Site]>::first(sites).map_or(0, |site| site.record);
                simd.run(
                    #[inline(always)]
                    || pair_sums.advance(&null.rows, walker, changes, start),
                );
                Chunk { sites, walker: walker.clone(), pair_sums: pair_sums.clone() }
            };
            let count = wave.len().div_ceil(self.options.chunk_size);
            loaded.scanned.resize_with(count.max(loaded.scanned.len()), Scanned::default);
            // Each thread takes the next chunk as it is free, and the walk to that chunk is done on the way.
            wave.chunks(self.options.chunk_size)
                .map(chunk)
                .zip(&mut loaded.scanned)
                .par_bridge()
                .try_for_each(|(chunk, scanned)| {
                    let mut scanner = scanners[rayon::current_thread_index().unwrap_or(0)]
                        .lock()
                        .expect("no scanner panics");
                    let length = chunk.sites.len();
                    scanner.scan(context, chunk, scanned).inspect(|()| progress.advance(length as u64))
                })?;

            let scanned = &loaded.scanned[..count];
            scanned.iter().for_each(|scanned| tally.calls.merge(&scanned.calls));
            let (chunks, variants): (Vec<&[Rows]>, _) =
                (scanned.iter().map(|scanned| &scanned.rows[..]).collect(), &file.fileset.variants);
            let add = |(index, tally): (usize, &mut TraitTally)| {
                chunks.iter().for_each(|chunk| {
                    tally.add(&chunk[index], variants, &self.map, self.options.format == Format::Ssf)
                });
            };
            rayon::join(
                || writer.write(variants, &chunks),
                || tally.traits.par_iter_mut().enumerate().for_each(add),
            )
            .0?;
        }
        writer.finish()?;
        Ok(tally)
    }

    fn read_tracts(&self, file: usize) -> Result<Tracts> {
        let needed: Vec<Chromosome> = self
            .stretches
            .iter()
            .filter(|stretch| stretch.file == file)
            .map(|stretch| stretch.chromosome)
            .collect();
        self.ancestry.read(file, &needed, self.cohort, self.genotypes)
    }

    fn fit_null(&self, chromosome: Chromosome, simd: Simd) -> Result<NullModels> {
        let offsets = |index: usize| {
            self.predictions
                .get(index)
                .map_or_else(|| vec![0.0; self.cohort.people.len()], |found| found.offsets(chromosome))
        };
        NullModels::fit(self.cohort, self.options.imputes, &offsets, simd)
    }

    /// Builds the results and the report in `folder` from the finished parts. Returns each trait's top hits.
    pub fn gather(&self, checkpoint: &Checkpoint, folder: &Path, notes: &mut Notes) -> Result<Vec<Vec<Hit>>> {
        let (parts, mut tally): (Vec<PathBuf>, _) =
            ((0..self.parts.len()).map(|index| checkpoint.piece(index)).collect(), Tally::default());
        for path in parts.iter().map(|part| part.join(TALLY_FILE)) {
            let text = fs::read(&path).map_err(|cause| Error::in_file(path.display(), cause))?;
            tally
                .merge(serde_json::from_slice(&text).map_err(|cause| Error::in_file(path.display(), cause))?);
        }
        self.note_counts(&tally, notes);

        let is_sorted = loci(self.genotypes, &self.stretches).is_sorted();
        let study = |each: &Trait| Study {
            trait_name: each.name.clone(),
            people: self.people_with(each),
            cases: (self.cohort.kind == TraitKind::Binary).then(|| each.cases()),
            covariates: self.cohort.covariate_names.clone(),
            genome_build: self.options.genome_build.clone(),
            is_sorted,
        };
        let (studies, report): (Vec<Study>, _) =
            (self.cohort.traits.iter().map(study).collect(), folder.join(REPORT_PATH));
        results::assemble(&self.layout, &parts, &studies, folder)
            .and_then(|()| report.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&report, self.report(&tally, notes)))
            .map_err(|cause| {
                Error::in_file(folder.display(), format!("cannot write the results here: {cause}"))
            })?;
        Ok(tally.traits.into_iter().map(|tally| tally.hits).collect())
    }

    fn note_counts(&self, tally: &Tally, notes: &mut Notes) {
        notes.skipped(tally.calls.monomorphic as usize, "variants in step 2 that do not vary");
        notes.skipped(tally.calls.missing as usize, "missing calls");
        notes.skipped(
            tally.calls.unphased as usize,
            "unphased heterozygous calls on haplotypes of two ancestries",
        );
        for (&file, beyond) in tally.beyond_ends.iter().filter(|(_, beyond)| beyond.variants > 0) {
            let (path, variants, bases) = (
                self.genotypes.files[file].fileset.paths.variants.display(),
                beyond.variants,
                beyond.farthest_bases,
            );
            notes.inform(format!("Variants of {path} that take the ancestry of a chromosome's first or last window, up to {bases} bases away: {variants}"));
        }
        for (Trait { name, .. }, tally) in self.cohort.traits.iter().zip(&tally.traits) {
            notes.skipped(tally.outside_ssf as usize, &format!("rows of {name} that GWAS-SSF cannot hold, for lack of a homogeneous test or of ACGT alleles"));
            if tally.rows == 0 {
                notes.warn(format!("Trait {name}: no variant has enough minor alleles; see --min-ac"));
            } else if tally.not_converged > 0 {
                notes.inform(format!(
                    "Trait {name}: rows with a fit that does not converge: {}",
                    tally.not_converged
                ));
            }
        }
        if self.options.format == Format::Ssf && self.options.genome_build.is_none() {
            notes.warn(
                "The GWAS-SSF metadata gives the genome assembly as NR; name it with --genome-build".into(),
            );
        }
    }

    fn sites(&self) -> usize {
        self.stretches.iter().map(|stretch| stretch.sites.len()).sum()
    }

    fn people_with(&self, each: &Trait) -> usize {
        if self.options.imputes { self.cohort.people.len() } else { each.people() }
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
