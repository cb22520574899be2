//! An admixed cohort with phased genotypes, true local ancestry and traits.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use rand::distr::weighted::WeightedIndex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Exp1, StandardNormal};

use crate::formats::ancestry::Pair;
use crate::formats::pgen;
use crate::genome::{Calls, bits};

/// Switches of ancestry per haplotype and chromosome: six generations on a morgan.
const SWITCHES: f64 = 6.0;
/// How far the ancestries' frequencies have drifted apart.
const FST: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub people: usize,
    pub chromosomes: usize,
    pub variants_per_chromosome: usize,
    pub ancestries: usize,
    pub seed: u64,
}

/// An effect per ALT allele, on haplotypes of one ancestry or of all.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub variant: usize,
    pub ancestry: Option<u8>,
    pub size: f64,
}

pub struct Cohort {
    pub design: Design,
    /// For each variant.
    pub calls: Vec<Calls>,
    pub ancestry: Vec<Vec<Pair>>,
    /// For each person: age, sex and the expected share of the first ancestry.
    pub covariates: Vec<[f64; 3]>,
    rng: Xoshiro256PlusPlus,
}

impl Cohort {
    pub fn new(design: Design) -> Self {
        let Design { people, chromosomes, variants_per_chromosome, ancestries, seed } = design;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut share = |_| rng.sample::<f64, _>(Exp1) + rng.sample::<f64, _>(Exp1);
        let shares: Vec<Vec<f64>> = (0..people).map(|_| (0..ancestries).map(&mut share).collect()).collect();
        let mixes: Vec<_> =
            shares.iter().map(|shares| WeightedIndex::new(shares).expect("shares are positive")).collect();
        let (mut calls, mut ancestry, mut pairs) = (Vec::new(), Vec::new(), vec![[0; 2]; people]);
        for variant in 0..chromosomes * variants_per_chromosome {
            let rate = if variant % variants_per_chromosome == 0 {
                1.0
            } else {
                (SWITCHES / variants_per_chromosome as f64).min(1.0)
            };
            let (common, drift) = (rng.random_range(0.05..0.95), (1.0 - FST) / FST);
            let spread = Beta::new(common * drift, (1.0 - common) * drift).expect("both shapes are positive");
            let frequencies: Vec<f64> = (0..ancestries).map(|_| rng.sample(spread)).collect();
            let mut new = Calls::new(people);
            for (person, pair) in pairs.iter_mut().enumerate() {
                for (code, plane) in pair.iter_mut().zip([&mut new.first, &mut new.second]) {
                    if rng.random_bool(rate) {
                        *code = rng.sample(&mixes[person]) as u8;
                    }
                    bits::set(plane, person, rng.random_bool(frequencies[usize::from(*code)]));
                }
            }
            calls.push(new);
            ancestry.push(pairs.clone());
        }
        let covariates = |shares: &Vec<f64>| {
            [
                f64::from(rng.random_range(30..75)),
                f64::from(rng.random_range(0..2)),
                shares[0] / shares.iter().sum::<f64>(),
            ]
        };
        Self { design, calls, ancestry, covariates: shares.iter().map(covariates).collect(), rng }
    }

    /// ALT alleles on a person's haplotypes of one ancestry, or of all.
    pub fn dosage(&self, variant: usize, person: usize, ancestry: Option<u8>) -> f64 {
        let haplotypes = [&self.calls[variant].first, &self.calls[variant].second]
            .into_iter()
            .zip(self.ancestry[variant][person]);
        haplotypes
            .filter(|(plane, code)| bits::get(plane, person) && ancestry.is_none_or(|wanted| wanted == *code))
            .count() as f64
    }

    /// A trait of these effects, the covariates and standard normal noise.
    pub fn draw_trait(&mut self, effects: &[Effect]) -> Vec<f64> {
        let value = |person: usize| {
            let genetic: f64 = effects
                .iter()
                .map(|effect| effect.size * self.dosage(effect.variant, person, effect.ancestry))
                .sum();
            let [age, sex, share] = self.covariates[person];
            genetic + 0.02 * age + 0.3 * sex + 0.8 * share
        };
        let expected: Vec<f64> = (0..self.design.people).map(value).collect();
        expected.into_iter().map(|value| value + self.rng.sample::<f64, _>(StandardNormal)).collect()
    }

    /// Small effects at every `step`-th variant, with about this variance in all.
    pub fn draw_background(&mut self, step: usize, variance: f64) -> Vec<Effect> {
        /// Of a dosage, on average.
        const VARIANCE: f64 = 0.36;
        let deviation = (variance / VARIANCE / self.calls.len().div_ceil(step) as f64).sqrt();
        let effect = |variant| Effect {
            variant,
            ancestry: None,
            size: deviation * self.rng.sample::<f64, _>(StandardNormal),
        };
        (0..self.calls.len()).step_by(step).map(effect).collect()
    }

    pub fn person_id(person: usize) -> String {
        format!("p{person}")
    }

    pub fn variant_id(variant: usize) -> String {
        format!("v{variant}")
    }

    /// The chromosome and position of a variant.
    pub fn locus(&self, variant: usize) -> (usize, usize) {
        let length = self.design.variants_per_chromosome;
        (1 + variant / length, (1 + variant % length) * (100_000_000 / length))
    }

    /// Writes `PREFIX.{pgen,pvar,psam,lanc,covariates.tsv}`.
    pub fn write(&self, prefix: &Path) -> io::Result<()> {
        let (people, variants) = (self.design.people, self.calls.len());
        let mut writer = pgen::Writer::new(people);
        self.calls.iter().for_each(|calls| writer.push(calls));
        writer.finish(BufWriter::new(File::create(prefix.with_added_extension("pgen"))?))?;

        let record = |variant| {
            let (chromosome, position) = self.locus(variant);
            format!("{chromosome}\t{position}\t{}\tA\tG\n", Self::variant_id(variant))
        };
        let records: String = (0..variants).map(record).collect();
        fs::write(prefix.with_added_extension("pvar"), format!("#CHROM\tPOS\tID\tREF\tALT\n{records}"))?;
        fs::write(prefix.with_added_extension("psam"), table(people, &[]))?;

        let mut runs = vec![String::new(); people];
        for (stop, pairs) in (1..).zip(&self.ancestry) {
            for (person, (runs, [first, second])) in runs.iter_mut().zip(pairs).enumerate() {
                if self.ancestry.get(stop).is_none_or(|next| next[person] != pairs[person]) {
                    write!(runs, "{stop}:{first}{second}{}", if stop < variants { ' ' } else { '\n' })
                        .map_err(io::Error::other)?;
                }
            }
        }
        fs::write(prefix.with_added_extension("lanc"), format!("{variants} {people}\n{}", runs.concat()))?;

        let [age, sex, share] =
            [0, 1, 2].map(|index| self.covariates.iter().map(|row| row[index]).collect::<Vec<_>>());
        fs::write(
            prefix.with_added_extension("covariates.tsv"),
            table(people, &[("age", &age), ("sex", &sex), ("share", &share)]),
        )
    }
}

/// 1 for the `share` of people with the highest values, and 0 for the rest.
pub fn cases_among(values: &[f64], share: f64) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    values.iter().map(|&value| f64::from(value > sorted[(share * values.len() as f64) as usize])).collect()
}

/// A table of the simulated people with these columns.
pub fn table(people: usize, columns: &[(&str, &[f64])]) -> String {
    let header =
        ["#IID"].into_iter().chain(columns.iter().map(|(name, _)| *name)).collect::<Vec<_>>().join("\t");
    let row = |person: usize| {
        let cells = columns.iter().map(|(_, values)| {
            if values[person].is_nan() { "NA".into() } else { values[person].to_string() }
        });
        [Cohort::person_id(person)].into_iter().chain(cells).collect::<Vec<_>>().join("\t") + "\n"
    };
    header + "\n" + &(0..people).map(row).collect::<String>()
}
