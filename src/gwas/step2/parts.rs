//! Runs the parts of a [`Step2`] into a checkpoint, a wave of variants at a time.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::ancestry::{PairSums, Walker};
use super::null::NullModels;
use super::scan::{Chunk, Context, Scanned, Scanner};
use super::tally::{Tally, TraitTally};
use super::{Part, Step2, TALLY_FILE};
use crate::Result;
use crate::formats::ancestry::Tracts;
use crate::formats::checkpoint::{Checkpoint, Shard};
use crate::formats::results::{self, Format, PartWriter, Rows};
use crate::genome::Chromosome;
use crate::gwas::genotypes::Stretch;
use crate::progress::Progress;
use crate::simd::Simd;

/// What is kept from one part for the next.
#[derive(Default)]
struct Loaded {
    tracts: Option<(usize, Tracts, Walker)>,
    null: Option<(Chromosome, NullModels)>,
    scanned: Vec<Scanned>,
}

impl Step2<'_> {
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
    pub(super) fn wave_size(&self) -> usize {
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

        let (ancestries, changes) = (self.ancestry.names.len(), &tracts.changes[..]);
        let context =
            Context { simd, options: self.options, cohort: self.cohort, file, changes, ancestries, null };
        walker.advance(changes, sites[0].record, |_, _, _| {});
        let mut pair_sums = simd.run(
            #[inline(always)]
            || PairSums::new(&null.rows, &walker.pairs[..people], ancestries),
        );
        let mut tally = Tally { uncovered: [(file_index, tracts.uncovered)].into(), ..Tally::default() };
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

    /// Reads all the ancestry, for faults that would otherwise show only after other long work.
    pub fn check_ancestry(&self) -> Result<()> {
        let mut files = self.stretches.chunk_by(|a, b| a.file == b.file);
        files.try_for_each(|stretches| self.read_tracts(stretches[0].file).map(drop))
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
}
