//! The genotype files of a run, the cohort's place in each, and the variants chosen from them.

use std::collections::{HashMap, HashSet};

use super::{Cohort, Notes};
use crate::formats::checkpoint::Fingerprint;
use crate::formats::plink::Fileset;
use crate::formats::psam::Roster;
use crate::formats::results::Site;
use crate::formats::text::quoted;
use crate::genome::{Chromosome, Subset};
use crate::{Error, Result};

pub struct Genotypes {
    pub(super) files: Vec<GenotypeFile>,
}

pub(super) struct GenotypeFile {
    pub fileset: Fileset,
    pub people_in_file: usize,
    pub cohort: Subset,
}

#[derive(Clone, Copy, Default)]
pub struct VariantFilter<'a> {
    pub ids: Option<&'a [String]>,
    pub chromosome: Option<Chromosome>,
}

/// Chosen sites that follow each other in one file and lie on one chromosome.
pub(super) struct Stretch {
    pub file: usize,
    pub chromosome: Chromosome,
    pub sites: Vec<Site>,
}

impl Genotypes {
    /// Each file must have all of the cohort, in any order.
    pub fn new(filesets: impl Iterator<Item = Result<Fileset>>, cohort: &Cohort) -> Result<Self> {
        let (roster, mut files) = (Roster::new(&cohort.people), Vec::<GenotypeFile>::new());
        for fileset in filesets {
            let mut fileset = fileset?;
            if files.iter().any(|file| file.fileset.paths.genotypes == fileset.paths.genotypes) {
                return Err(Error::in_file(fileset.paths.genotypes.display(), "is given twice"));
            }
            // With a file per chromosome, keeping each list would take much of the memory.
            let people = std::mem::take(&mut fileset.people);
            let located = |cause: String| Error::in_file(fileset.paths.people.display(), cause);
            let rows =
                people.iter().enumerate().map(|(row, person)| (row, Some(&*person.family), &*person.id));
            let rows = roster.join(rows).map_err(|ambiguous| located(ambiguous.to_string()))?;
            if let Some(absent) = rows.iter().position(Option::is_none) {
                return Err(located(format!(
                    "lacks {}, who is in the first genotype file",
                    quoted(&cohort.people[absent].id)
                )));
            }
            let members = Subset::new(people.len(), rows.into_iter().flatten().collect());
            files.push(GenotypeFile { fileset, people_in_file: people.len(), cohort: members });
        }
        Ok(Self { files })
    }

    /// The autosomal sites that pass `filter`, with one for each ALT allele of a record.
    pub(super) fn choose(
        &self,
        filter: VariantFilter,
        step: &str,
        notes: &mut Notes,
    ) -> Result<Vec<Stretch>> {
        let ids: Option<HashSet<&str>> = filter.ids.map(|ids| ids.iter().map(String::as_str).collect());
        let (mut stretches, mut found) = (Vec::<Stretch>::new(), HashSet::new());
        let (mut not_autosomal, mut multiallelic) = (0, 0);
        for (file, genotypes) in self.files.iter().enumerate() {
            for (index, record) in genotypes.fileset.variants.iter().enumerate() {
                let chromosome = record.chromosome;
                if let Some(ids) = &ids {
                    let Some(&id) = ids.get(record.id) else { continue };
                    found.insert(id);
                }
                if filter.chromosome.is_some_and(|wanted| wanted != chromosome) {
                    continue;
                }
                if chromosome.autosome().is_none() {
                    not_autosomal += 1;
                    continue;
                }
                let alternates = record.alternate_alleles().count() as u32;
                multiallelic += usize::from(alternates > 1);
                let sites = (0..alternates).map(|alternate| Site { record: index as u32, alternate });
                match stretches.last_mut().filter(|last| (last.file, last.chromosome) == (file, chromosome)) {
                    Some(last) => last.sites.extend(sites),
                    None => stretches.push(Stretch { file, chromosome, sites: sites.collect() }),
                }
            }
        }
        notes.skipped(not_autosomal, &format!("variants in {step} that are not on an autosome"));
        notes.skipped(
            ids.map_or(0, |ids| ids.len() - found.len()),
            &format!("IDs listed for {step} that no genotype file has"),
        );
        if multiallelic > 0 {
            notes.inform(format!("Records in {step} that were split into their ALT alleles: {multiallelic}"));
        }
        if stretches.is_empty() {
            return Err(Error::analysis(format!(
                "no autosomal variant is left for {step}; check the list of variants and --chrom"
            )));
        }
        self.check_distinct(&stretches).map(|()| stretches)
    }

    /// Refuses a variant that two files hold, which would be used twice.
    fn check_distinct(&self, stretches: &[Stretch]) -> Result<()> {
        for chromosome in (1..=22).map(Chromosome::Autosome) {
            let own = || stretches.iter().filter(|stretch| stretch.chromosome == chromosome);
            if own().map(|stretch| stretch.file).collect::<HashSet<_>>().len() < 2 {
                continue;
            }
            let mut files = HashMap::new();
            for (file, site) in
                own().flat_map(|stretch| stretch.sites.iter().map(|site| (stretch.file, site)))
            {
                let record = self.files[file].fileset.variants.get(site.record as usize);
                let first =
                    *files.entry((record.position, record.reference, record.alternates)).or_insert(file);
                if first != file {
                    let [first, second] =
                        [first, file].map(|file| self.files[file].fileset.paths.variants.display());
                    let cause = format!("the variant at {chromosome}:{} is also in {first}", record.position);
                    return Err(Error::in_file(second, cause));
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_to(&self, fingerprint: &mut Fingerprint, stretches: &[Stretch]) -> Result<()> {
        for GenotypeFile { fileset, .. } in &self.files {
            let paths = &fileset.paths;
            [&paths.genotypes, &paths.variants, &paths.people]
                .into_iter()
                .try_for_each(|path| fingerprint.add_file(path))?;
        }
        for stretch in stretches {
            fingerprint.add_settings(stretch.file);
            fingerprint.add(bytemuck::cast_slice(&stretch.sites));
        }
        Ok(())
    }
}
