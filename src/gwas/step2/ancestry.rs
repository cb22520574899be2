//! Local ancestry while walking along a chromosome: it changes only where someone's tract ends.

use std::path::{Path, PathBuf};

use super::carrier_sums::PersonRows;
use crate::formats::ancestry::{
    self, AncestryFile, Change, MAX_ANCESTRIES, Pair, PhasedMarker, Target, Tracts,
};
use crate::genome::{Chromosome, bits};
use crate::gwas::genotypes::GenotypeFile;
use crate::gwas::{Cohort, Genotypes};
use crate::simd::Simd;
use crate::{Error, Result};

/// The ancestry files of a run, checked against its genotypes.
pub struct LocalAncestry {
    pub names: Vec<String>,
    /// For each genotype file.
    pub(super) paths: Vec<Vec<PathBuf>>,
}

impl LocalAncestry {
    /// There is a path per genotype file, or any number for a single one. Without `names`, the first file's
    /// are taken; those of a `.lanc` are its codes.
    pub fn new(
        paths: Vec<PathBuf>,
        names: Option<Vec<String>>,
        cohort: &Cohort,
        genotypes: &Genotypes,
    ) -> Result<Self> {
        let paths = match genotypes.files.len() {
            1 if !paths.is_empty() => vec![paths],
            files if files == paths.len() => paths.into_iter().map(|path| vec![path]).collect(),
            files => {
                return Err(Error::analysis(format!(
                    "{files} genotype files need as many ancestry files, not {}",
                    paths.len()
                )));
            }
        };
        let mut this = Self { names: (0..MAX_ANCESTRIES).map(|code| code.to_string()).collect(), paths };
        match names.or(AncestryFile::open(&this.paths[0][0])?.names().map(<[String]>::to_vec)) {
            Some(names) => this.names = names,
            None => {
                let mut highest = 0;
                for file in 0..genotypes.files.len() {
                    let changes = this.read(file, &[], cohort, genotypes)?.changes;
                    highest = changes.iter().flat_map(|change| change.pair()).fold(highest, u8::max);
                }
                this.names.truncate(usize::from(highest) + 1);
            }
        }
        if !(1..=MAX_ANCESTRIES).contains(&this.names.len()) || this.names.iter().any(String::is_empty) {
            return Err(Error::analysis(format!(
                "--ancestries takes 1 to {MAX_ANCESTRIES} names, with commas between them"
            )));
        }
        for (file, paths) in this.paths.iter().enumerate() {
            let fileset = &genotypes.files[file].fileset;
            if this.names.len() > 1 && !fileset.has_phase() {
                let cause = "has no phase, so its alleles cannot be given an ancestry; use the phased genotypes that the ancestry was inferred from";
                return Err(Error::in_file(fileset.paths.genotypes.display(), cause));
            }
            for path in paths {
                with_target(file, cohort, genotypes, |target| {
                    let ancestry = AncestryFile::open(path)?;
                    ancestry.check(target, &this.names)?;
                    check_phase(&ancestry.first_phases(target, &this.names)?, &genotypes.files[file], path)
                })?;
            }
        }
        Ok(this)
    }

    pub(super) fn read(
        &self,
        file: usize,
        needed: &[Chromosome],
        cohort: &Cohort,
        genotypes: &Genotypes,
    ) -> Result<Tracts> {
        with_target(file, cohort, genotypes, |target| {
            ancestry::read(&self.paths[file], target, &self.names, needed)
        })
    }
}

/// Refuses ancestries that were inferred for other haplotypes than these genotypes have.
fn check_phase(markers: &[PhasedMarker], file: &GenotypeFile, path: &Path) -> Result<()> {
    /// Of the heterozygotes. Phasing again turns about half of them round.
    const MAX_SHARE: f64 = 0.05;
    const MIN_TURNED: usize = 10;
    let (mut reader, mut compared, mut turned) = (file.fileset.reader(Simd::PORTABLE), 0, 0);
    for marker in markers {
        let calls = reader.read(marker.record, 0)?;
        for (&person, stated) in file.cohort.members().iter().zip(&marker.first_is_alternate) {
            if let Some(stated) = *stated
                && calls.dosage(person) == Some(1)
                && !bits::get(&calls.unphased, person)
            {
                compared += 1;
                turned += usize::from(stated != bits::get(&calls.first, person));
            }
        }
    }
    if turned < MIN_TURNED || turned as f64 <= MAX_SHARE * f64::from(compared) {
        return Ok(());
    }
    let cause = format!(
        "{turned} of its first {compared} heterozygotes are phased the other way round in {}; use the haplotypes \
         that the ancestry was inferred from",
        file.fileset.paths.genotypes.display()
    );
    Err(Error::in_file(path.display(), cause))
}

fn with_target<T>(file: usize, cohort: &Cohort, genotypes: &Genotypes, work: impl FnOnce(Target) -> T) -> T {
    let (file, ids): (_, Vec<&str>) =
        (&genotypes.files[file], cohort.people.iter().map(|person| &*person.id).collect());
    work(Target {
        variants: &file.fileset.variants,
        people_in_file: file.people_in_file,
        indices: file.cohort.members(),
        ids: &ids,
    })
}

/// The ancestries of someone's two haplotypes in a byte.
#[derive(Clone, Copy, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(super) struct PackedPair(u8);

impl PackedPair {
    pub fn new([first, second]: Pair) -> Self {
        Self(first << 4 | second)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline(always)]
    pub fn codes(self) -> Pair {
        [self.0 >> 4, self.0 & 15]
    }

    #[inline(always)]
    pub fn ancestries(self) -> [usize; 2] {
        self.codes().map(usize::from)
    }
}

/// Everyone's ancestry at one place.
#[derive(Clone)]
pub(super) struct Walker {
    /// Padded to whole words.
    pub pairs: Vec<PackedPair>,
    next_change: usize,
}

impl Walker {
    pub fn new(people: usize) -> Self {
        Self { pairs: vec![PackedPair::default(); people.next_multiple_of(64)], next_change: 0 }
    }

    /// Moves on to `record`, telling `moved` of each person who changes, and from what to what.
    #[inline(always)]
    pub fn advance(
        &mut self,
        changes: &[Change],
        record: u32,
        mut moved: impl FnMut(usize, PackedPair, PackedPair),
    ) {
        while let Some(change) =
            changes.get(self.next_change).filter(|change| change.variant() <= record as usize)
        {
            let new = PackedPair::new(change.pair());
            moved(change.person(), std::mem::replace(&mut self.pairs[change.person()], new), new);
            self.next_change += 1;
        }
    }
}

/// The sum of people's rows for each pair of ancestries, in double precision because it is kept running.
#[derive(Clone, Default)]
pub(super) struct PairSums {
    ancestries: usize,
    width: usize,
    values: Vec<f64>,
}

impl PairSums {
    #[inline(always)]
    pub fn new(rows: &PersonRows, pairs: &[PackedPair], ancestries: usize) -> Self {
        let mut sums = Self {
            ancestries,
            width: rows.width(),
            values: vec![0.0; ancestries * ancestries * rows.width()],
        };
        for (person, &pair) in pairs.iter().enumerate() {
            sums.add(rows, person, pair, 1.0);
        }
        sums
    }

    #[inline(always)]
    pub fn add(&mut self, rows: &PersonRows, person: usize, pair: PackedPair, factor: f64) {
        let [first, second] = pair.ancestries();
        rows.add_row(
            person,
            factor,
            &mut self.values[(first * self.ancestries + second) * self.width..][..self.width],
        );
    }

    /// Moves `walker` on to `record`, and these sums with it.
    #[inline(always)]
    pub fn advance(&mut self, rows: &PersonRows, walker: &mut Walker, changes: &[Change], record: u32) {
        walker.advance(
            changes,
            record,
            #[inline(always)]
            |person, old, new| {
                self.add(rows, person, old, -1.0);
                self.add(rows, person, new, 1.0);
            },
        );
    }

    #[inline(always)]
    pub fn get(&self, first: usize, second: usize) -> &[f64] {
        &self.values[(first * self.ancestries + second) * self.width..][..self.width]
    }
}
