//! A pool of controls from three populations, and a cohort of cases with planted risk alleles.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::formats::pgen;
use crate::genome::{Calls, Chromosome, Variant, bits};

/// Control number `i` belongs to population `POOL_PATTERN[i % 4]`. The fourth population is not in the pool.
const POOL_PATTERN: [usize; 4] = [0, 1, 0, 2];
const POPULATIONS: usize = 4;
/// On the logit scale: between populations, and between the two ends of the cline within each.
const DRIFT: f64 = 0.6;
const CLINE: f64 = 0.12;
const PLANTED: usize = 3;
const PLANTED_ODDS_RATIO: f64 = 2.5;
const SHALLOW_CALLS: f64 = 0.01;

pub struct Study {
    seed: u64,
    sites: Vec<Site>,
}

struct Site {
    variant: Variant,
    /// The frequencies at both ends of each population's cline.
    ends: [[f64; 2]; POPULATIONS],
    is_planted: bool,
}

/// Who the cases are.
#[derive(Clone, Copy)]
pub struct Cohort {
    pub people: usize,
    /// Half of the pool is from population 0, a quarter each from 1 and 2, and nobody from 3.
    pub population: usize,
    pub seed: u64,
}

impl Study {
    /// Positions are unlinked, on GRCh38. One variant in five is rare.
    pub fn new(variants: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let per_chromosome = variants.div_ceil(22);
        let planted = [1, 3, 5].map(|sixths| variants * sixths / (2 * PLANTED));
        let site = |index: usize| {
            let is_planted = planted.contains(&index);
            let ancestral =
                if index % 5 == 4 { rng.random_range(-8.0..-3.0) } else { rng.random_range(-2.0..2.0) };
            let ends = [(); POPULATIONS].map(|()| {
                let mut stray = |from: f64, spread: f64| from + spread * rng.sample::<f64, _>(StandardNormal);
                let centre = if is_planted { -1.0 } else { stray(ancestral, DRIFT) };
                [(); 2].map(|()| 1.0 / (1.0 + f64::exp(-stray(centre, CLINE))))
            });
            let (reference, alternate) = [("A", "G"), ("C", "T"), ("G", "A"), ("T", "C")][index % 4];
            let variant = Variant {
                chromosome: Chromosome::Autosome(1 + (index / per_chromosome) as u8),
                position: (1 + index % per_chromosome) as u32 * (45_000_000 / per_chromosome as u32),
                reference: reference.into(),
                alternate: alternate.into(),
            };
            Site { variant, ends, is_planted }
        };
        Self { seed, sites: (0..variants).map(site).collect() }
    }

    pub fn planted(&self) -> impl Iterator<Item = &Variant> {
        self.sites.iter().filter(|site| site.is_planted).map(|site| &site.variant)
    }

    /// Writes `PREFIX.pgen`, `.pvar` and `.psam`.
    pub fn write_pool(&self, prefix: &Path, people: usize) -> io::Result<()> {
        let create = |extension| File::create(prefix.with_added_extension(extension)).map(BufWriter::new);
        let mut psam = create("psam")?;
        writeln!(psam, "#IID\tSEX")?;
        (0..people).try_for_each(|person| writeln!(psam, "control{person}\tNA"))?;
        psam.flush()?;

        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!self.seed);
        let along: Vec<f64> = (0..people).map(|_| rng.random()).collect();
        let (mut pvar, mut genotypes, mut calls) =
            (create("pvar")?, pgen::Writer::new(people), Calls::new(people));
        writeln!(pvar, "{CONTIG}\n#CHROM\tPOS\tID\tREF\tALT")?;
        for (index, site) in self.sites.iter().enumerate() {
            let Variant { chromosome, position, reference, alternate } = &site.variant;
            writeln!(pvar, "{chromosome}\t{position}\tsnp{index}\t{reference}\t{alternate}")?;
            for (person, &along) in along.iter().enumerate() {
                let frequency = site.frequency(POOL_PATTERN[person % POOL_PATTERN.len()], along);
                bits::set(&mut calls.first, person, rng.random_bool(frequency));
                bits::set(&mut calls.second, person, rng.random_bool(frequency));
            }
            genotypes.push(&calls);
        }
        pvar.flush()?;
        genotypes.finish(create("pgen")?)
    }

    /// Writes a joint-called VCF, which has no record where no case has ALT.
    pub fn write_cases(&self, out: impl Write, cohort: Cohort) -> io::Result<()> {
        self.write_mixed_cases(out, &vec![cohort.population; cohort.people], cohort.seed)
    }

    /// The same for cases who each have a population of their own.
    pub fn write_mixed_cases(&self, mut out: impl Write, populations: &[usize], seed: u64) -> io::Result<()> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed.rotate_left(32) ^ (seed + 1));
        write_vcf_header(&mut out, &[], "case", populations.len())?;
        let along: Vec<f64> = (0..populations.len()).map(|_| rng.random()).collect();
        for site in &self.sites {
            let (mut columns, mut has_alternate) = (Vec::new(), false);
            for (&population, &along) in populations.iter().zip(&along) {
                let frequency = site.frequency(population, along);
                let risk = if site.is_planted { PLANTED_ODDS_RATIO } else { 1.0 } * frequency;
                let copies: usize =
                    (0..2).map(|_| usize::from(rng.random_bool(risk / (risk + (1.0 - frequency))))).sum();
                let depth = if rng.random_bool(SHALLOW_CALLS) {
                    rng.random_range(1..10)
                } else {
                    rng.random_range(10..60)
                };
                write!(columns, "\t{}:{depth}:{}", ["0/0", "0/1", "1/1"][copies], i32::min(3 * depth, 99))?;
                has_alternate |= copies > 0;
            }
            if has_alternate {
                let Variant { chromosome, position, reference, alternate } = &site.variant;
                write!(out, "{chromosome}\t{position}\t.\t{reference}\t{alternate}\t.\tPASS\t.\tGT:DP:GQ")?;
                out.write_all(&columns)?;
                writeln!(out)?;
            }
        }
        out.flush()
    }
}

const CONTIG: &str = "##contig=<ID=1,length=248956422>";

impl Site {
    fn frequency(&self, population: usize, along: f64) -> f64 {
        let [from, to] = self.ends[population];
        from + along * (to - from)
    }
}

/// The people are `name` with a number from 0.
pub(super) fn write_vcf_header(
    out: &mut impl Write,
    lines: &[&str],
    name: &str,
    people: usize,
) -> io::Result<()> {
    writeln!(out, "##fileformat=VCFv4.3\n{CONTIG}")?;
    (2..=22).try_for_each(|chromosome| writeln!(out, "##contig=<ID={chromosome}>"))?;
    for (key, kind) in [("GT", "String"), ("DP", "Integer"), ("GQ", "Integer")] {
        writeln!(out, "##FORMAT=<ID={key},Number=1,Type={kind},Description=\"{key}\">")?;
    }
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    let names: String = (0..people).map(|person| format!("\t{name}{person}")).collect();
    writeln!(out, "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT{names}")
}
