//! Joins the finished parts of a [`Step2`] into its results.

use std::fs;
use std::path::{Path, PathBuf};

use super::tally::{Hit, Tally};
use super::{REPORT_PATH, Step2, TALLY_FILE, loci};
use crate::formats::checkpoint::Checkpoint;
use crate::formats::results::{self, Format, Study};
use crate::gwas::{Notes, Trait, TraitKind};
use crate::{Error, Result};

/// About the length of a tract after twenty generations of admixture.
const TRACT_BASES: u32 = 5_000_000;

impl Step2<'_> {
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
            people: each.people(),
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
        for (&file, beyond) in tally.uncovered.iter().filter(|(_, beyond)| beyond.variants > 0) {
            let (path, variants, bases) = (
                self.genotypes.files[file].fileset.paths.variants.display(),
                beyond.variants,
                beyond.farthest_bases,
            );
            let note = format!(
                "Variants of {path} that lie outside the ancestry's windows and take the nearest, up to {bases} bases away: {variants}"
            );
            match bases > TRACT_BASES {
                true => notes.warn(note + ". That is too far to trust; is the ancestry file whole?"),
                false => notes.inform(note),
            }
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
}
