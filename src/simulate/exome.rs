//! Annotated exomes from two populations and three capture kits, with a gene planted in the cases.

use std::io::{self, Write};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::genome::{Chromosome, Interval};

const EXONS_PER_GENE: usize = 4;
const EXON_BASES: u32 = 150;
/// The first two of an exon are common.
const SITES_PER_EXON: u32 = 12;
/// Each kit's mean depth, and the share of exons that it misses and that it covers thinly.
const KITS: [(f64, f64, f64); 3] = [(60.0, 0.08, 0.04), (35.0, 0.08, 0.04), (28.0, 0.12, 0.08)];
const THIN_DEPTH: f64 = 11.0;
/// Of each of the planted gene's eight truncating variants, in cases.
const PLANTED_FREQUENCY: f64 = 0.008;

pub struct Exome {
    seed: u64,
    exons: Vec<Exon>,
}

struct Exon {
    gene: usize,
    interval: Interval,
    /// By kit; zero where it captures nothing.
    depths: [f64; 3],
    sites: Vec<Site>,
}

struct Site {
    position: u32,
    consequence: &'static str,
    gnomad: f64,
    /// By population.
    frequencies: [f64; 2],
    is_planted: bool,
}

/// Who is sequenced.
#[derive(Clone, Copy)]
pub enum People {
    /// Number `i` was sequenced with kit `i % 2`, and every third is from the second population.
    Controls(usize),
    /// All from the first population.
    Cases { people: usize, kit: usize },
}

impl Exome {
    pub const PLANTED_GENE: &str = "GENE0";
    /// On chromosome 22, outside every exon. Just the controls of kit 1 carry it, so it counts them in a set.
    pub const TRACER_POSITION: u32 = 50_000_000;

    pub fn new(genes: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let exon = |index: usize| {
            let gene = index / EXONS_PER_GENE;
            let first = 1_000_001 + 1_000 * index as u32;
            let chromosome = Chromosome::Autosome(1 + (gene * 22 / genes) as u8);
            let depths = KITS.map(|(depth, missed, thin)| match rng.random::<f64>() {
                draw if gene == 0 || draw >= missed + thin => depth,
                draw if draw < missed => 0.0,
                _ => THIN_DEPTH,
            });
            let site = |slot: u32| {
                let is_planted = gene == 0 && slot >= SITES_PER_EXON - 2;
                let gnomad = match slot {
                    0 | 1 => rng.random_range(0.1..0.6),
                    _ if is_planted => 1e-4,
                    _ => 10f64.powf(rng.random_range(-4.5..-2.7)),
                };
                let consequence = match rng.random::<f64>() {
                    draw if is_planted || draw < 0.1 && slot > 1 => "stop_gained",
                    draw if draw < 0.6 => "missense_variant",
                    _ => "synonymous_variant",
                };
                let odds = [(); 2]
                    .map(|()| gnomad / (1.0 - gnomad) * (0.5 * rng.sample::<f64, _>(StandardNormal)).exp());
                Site {
                    position: first + 12 * slot,
                    consequence,
                    gnomad,
                    frequencies: odds.map(|odds| odds / (1.0 + odds)),
                    is_planted,
                }
            };
            let sites = (0..SITES_PER_EXON).map(site).collect();
            Exon {
                gene,
                interval: Interval { chromosome, first, last: first + EXON_BASES - 1 },
                depths,
                sites,
            }
        };
        Self { seed, exons: (0..genes * EXONS_PER_GENE).map(exon).collect() }
    }

    /// The exons that any of `kits` captures, as BED.
    pub fn regions(&self, kits: &[usize]) -> String {
        let captured = self.exons.iter().filter(|exon| kits.iter().any(|&kit| exon.depths[kit] > 0.0));
        captured
            .map(|Exon { interval, .. }| {
                format!("{}\t{}\t{}\n", interval.chromosome, interval.first - 1, interval.last)
            })
            .collect()
    }

    /// Writes a joint-called VCF with VEP's annotations. A heterozygote whose reads all show REF is called `0/0`.
    pub fn write(&self, mut out: impl Write, people: People) -> io::Result<()> {
        let (name, count, case_kit) = match people {
            People::Controls(count) => ("control", count, None),
            People::Cases { people, kit } => ("case", people, Some(kit)),
        };
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(
            self.seed.rotate_left(32) + case_kit.map_or(9, |kit| kit as u64 + 1),
        );
        super::study::write_vcf_header(&mut out, &[CSQ], name, count)?;
        let calls: Vec<[String; 3]> = (0..128)
            .map(|depth| ["0/0", "0/1", "1/1"].map(|call| format!("\t{call}:{depth}:{}", 99.min(3 * depth))))
            .collect();
        let mut columns = String::new();
        for exon in &self.exons {
            let depth = |person: usize| {
                let mean = exon.depths[case_kit.unwrap_or(person % 2)];
                (mean + 1.3 * mean.sqrt() * rng.sample::<f64, _>(StandardNormal)).clamp(0.0, 127.0) as usize
            };
            let depths: Vec<usize> = (0..count).map(depth).collect();
            for site in &exon.sites {
                columns.clear();
                let mut has_alternate = false;
                for (person, &depth) in depths.iter().enumerate() {
                    let frequency = match case_kit {
                        Some(_) if site.is_planted => PLANTED_FREQUENCY,
                        _ => site.frequencies[usize::from(case_kit.is_none() && person % 3 == 2)],
                    };
                    let copies = (0..2).filter(|_| rng.random::<f64>() < frequency).count();
                    let is_missed =
                        copies == 1 && rng.random_bool((1.0 + depth as f64) / 2f64.powi(depth as i32));
                    let copies = if is_missed { 0 } else { copies };
                    columns += if depth == 0 { "\t./.:0:0" } else { &calls[depth][copies] };
                    has_alternate |= depth > 0 && copies > 0;
                }
                if has_alternate {
                    let (Site { position, consequence, gnomad, .. }, chromosome) =
                        (site, exon.interval.chromosome);
                    let info = format!("CSQ=G|{consequence}|GENE{}|{gnomad:.3e}", exon.gene);
                    writeln!(out, "{chromosome}\t{position}\t.\tA\tG\t.\tPASS\t{info}\tGT:DP:GQ{columns}")?;
                }
            }
        }
        if case_kit.is_none() {
            let columns: String = (0..count).map(|person| &*calls[40][person % 2]).collect();
            writeln!(out, "22\t{}\t.\tA\tT\t.\tPASS\t.\tGT:DP:GQ{columns}", Self::TRACER_POSITION)?;
        }
        out.flush()
    }
}

const CSQ: &str =
    "##INFO=<ID=CSQ,Number=.,Type=String,Description=\"Format: Allele|Consequence|SYMBOL|gnomADe_AF\">";
