//! How well each shared file shows who is in it, on simulated people: `cargo bench --bench matching_disclosure`.
//!
//! The tester has a person's genotypes and a large sample of their population, and scores members and as many
//! strangers by likelihood ratio. Fails if the default summary gives an AUC of 0.75 or more.

mod matching_support;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use matching_support::tessera;
use tessera::formats::basis::Basis;
use tessera::formats::controls::Controls;
use tessera::formats::plink::Fileset;
use tessera::formats::summary::Summary;
use tessera::formats::text::Lines;
use tessera::genome::Variant;
use tessera::linalg::{Point, Square, moments, pseudo_inverse};
use tessera::simd::Simd;
use tessera::simulate::study::{Cohort, Study};

const VARIANTS: usize = 4_000;
const POOL: usize = 2_000;
const REFERENCE: usize = 4_000;
/// Cases in a cohort, and cohorts.
const SIZES: [(usize, u64); 3] = [(20, 50), (100, 16), (500, 4)];

/// Dosages by person and site of the basis.
type People = Vec<Vec<u8>>;
/// The members' scores, then the strangers'.
type Scores = [Vec<f64>; 2];

struct World {
    study: Study,
    basis: Basis,
    sites: HashMap<Variant, usize>,
}

impl World {
    /// Also returns their VCF.
    fn draw(&self, people: usize, population: usize, seed: u64) -> Result<(People, Vec<u8>)> {
        let (mut vcf, mut dosages) = (Vec::new(), vec![vec![0; self.sites.len()]; people]);
        self.study.write_cases(&mut vcf, Cohort { people, population, seed })?;
        for line in std::str::from_utf8(&vcf)?.lines().filter(|line| !line.starts_with('#')) {
            let fields: Vec<&str> = line.split('\t').collect();
            let Some(&site) =
                self.sites.get(&Variant::from_fields([0, 1, 3, 4].map(|column| fields[column]))?)
            else {
                continue;
            };
            for (person, call) in dosages.iter_mut().zip(&fields[9..]) {
                person[site] = call.bytes().take(3).filter(|&allele| allele == b'1').count() as u8;
            }
        }
        Ok((dosages, vcf))
    }

    fn place(&self, people: &People, listed: &[usize]) -> Result<Vec<Point>> {
        let rows: Vec<Point> = listed.iter().map(|&site| self.basis.sites[site].loadings).collect();
        let weights = pseudo_inverse(&rows).context("too few sites")?;
        let place = |person: &Vec<u8>| {
            listed
                .iter()
                .zip(&weights)
                .map(|(&site, weight)| weight * (f64::from(person[site]) - self.basis.sites[site].mean))
                .sum()
        };
        Ok(people.iter().map(place).collect())
    }
}

fn frequencies(people: &People) -> Vec<f64> {
    let copies = |site: usize| people.iter().map(|person| f64::from(person[site])).sum::<f64>();
    (0..people[0].len()).map(|site| (copies(site) + 0.5) / (2.0 * people.len() as f64 + 1.0)).collect()
}

/// Homer's test as a likelihood ratio, between published frequencies and the population's.
fn frequency_score(person: &[u8], published: &[(usize, f64)], population: &[f64]) -> f64 {
    let term = |&(site, own): &(usize, f64)| {
        let (own, copies) = (own.clamp(1e-4, 1.0 - 1e-4), f64::from(person[site]));
        copies * (own / population[site]).ln()
            + (2.0 - copies) * ((1.0 - own) / (1.0 - population[site])).ln()
    };
    published.iter().map(term).sum()
}

fn auc([members, strangers]: &Scores) -> f64 {
    let wins = |own: &f64| {
        strangers.iter().map(|other| f64::from(own > other) + f64::from(own == other) / 2.0).sum::<f64>()
    };
    members.iter().map(wins).sum::<f64>() / (members.len() * strangers.len()) as f64
}

/// The AUCs of the mean with the covariance, of the site list, of the best sum of the two, and of counts.
fn test_summaries(
    world: &World,
    folder: &Path,
    reference: &People,
    (size, cohorts): (usize, u64),
) -> Result<[f64; 4]> {
    let (population, mut runs) = (frequencies(reference), Vec::new());
    let mut by_counts = Scores::default();
    for seed in (0..cohorts).map(|cohort| 2 * (1_000 * size as u64 + cohort)) {
        let ((members, vcf), (strangers, _)) = (world.draw(size, 0, seed)?, world.draw(size, 0, seed + 1)?);
        fs::write(folder.join("cases.vcf"), vcf)?;
        let summary = |flags: &str| -> Result<(Summary, Vec<usize>)> {
            tessera(
                folder,
                &format!(
                    "cases prepare --vcf cases.vcf --basis pool/basis.tsv --out cases.yaml --local local.json {flags}"
                ),
            )?;
            let summary = Summary::read("cases.yaml", File::open(folder.join("cases.yaml"))?)?;
            let listed = summary.variants.iter().map(|variant| world.sites[variant]).collect();
            Ok((summary, listed))
        };
        let (with_counts, listed) = summary("--with-counts")?;
        let published: Vec<_> = listed
            .into_iter()
            .zip(with_counts.clusters[0].counts.iter().map(|counts| counts.frequency()))
            .collect();
        for (scores, people) in by_counts.iter_mut().zip([&members, &strangers]) {
            scores.extend(people.iter().map(|person| frequency_score(person, &published, &population)));
        }
        runs.push((summary("")?, [members, strangers]));
    }

    // The tester also knows what summaries of this population usually look like, and looks at the departure.
    let usual: Square =
        runs.iter().map(|run| run.0.0.clusters[0].covariance()).sum::<Square>() / cohorts as f64;
    let mut times_listed = vec![0.0; population.len()];
    runs.iter().flat_map(|run| &run.0.1).for_each(|&site| times_listed[site] += 1.0);
    let [mut plain, mut departure, mut by_list]: [Scores; 3] = Default::default();
    for ((summary, listed), sides) in &runs {
        let (mean, covariance) = moments(&world.place(reference, listed)?);
        let (own_mean, own_covariance) = (summary.clusters[0].mean(), summary.clusters[0].covariance());
        let [precision, own_precision] =
            [covariance, own_covariance].map(|square| square.try_inverse().unwrap_or_default());
        let change = precision * (own_covariance - usual) * precision;
        for (side, people) in sides.iter().enumerate() {
            for (person, point) in people.iter().zip(world.place(people, listed)?) {
                let (from_all, from_own) = (point - mean, point - own_mean);
                let ratio = (covariance.determinant() / own_covariance.determinant()).ln();
                plain[side].push(
                    (from_all.dot(&(precision * from_all)) - from_own.dot(&(own_precision * from_own))
                        + ratio)
                        / 2.0,
                );
                let by_covariance = from_all.dot(&(change * from_all)) - (change * covariance).trace();
                departure[side].push(from_all.dot(&(precision * (own_mean - mean))) + by_covariance / 2.0);
                // Were listing to follow the genotypes, a member's alleles would be listed more often than usual.
                let surprise = |site: usize| {
                    f64::from(listed.binary_search(&site).is_ok()) - times_listed[site] / cohorts as f64
                };
                by_list[side].push(
                    (0..person.len())
                        .map(|site| surprise(site) * (f64::from(person[site]) - 2.0 * population[site]))
                        .sum(),
                );
            }
        }
    }
    let summed = |scores: &Scores, weight: f64| -> Scores {
        [0, 1].map(|side| {
            scores[side].iter().zip(&by_list[side]).map(|(own, list)| own + weight * list).collect()
        })
    };
    let weights = [0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0];
    let best = weights
        .iter()
        .flat_map(|&weight| [&plain, &departure].map(|scores| auc(&summed(scores, weight))))
        .fold(0.0, f64::max);
    Ok([auc(&plain).max(auc(&departure)), auc(&by_list), best, auc(&by_counts)])
}

/// The AUCs of the basis and of the last cohort's largest set, for the pool's people of the cases' population.
fn test_pool(world: &World, folder: &Path, reference: &People) -> Result<[f64; 2]> {
    let fileset = Fileset::open(&folder.join("biobank"))?;
    let (mut reader, mut members) =
        (fileset.reader(Simd::best()), vec![vec![0; world.sites.len()]; POOL / 2]);
    for (index, record) in fileset.variants.iter().enumerate() {
        if let Some(&site) = world.sites.get(&Variant::new(
            record.chromosome,
            record.position,
            record.reference,
            record.alternates,
        )?) {
            let calls = reader.read(index, 0)?;
            members
                .iter_mut()
                .enumerate()
                .for_each(|(half, person)| person[site] = calls.dosage(2 * half).unwrap_or(0));
        }
    }
    let own = frequencies(reference);
    let others = [frequencies(&world.draw(REFERENCE, 1, 2)?.0), frequencies(&world.draw(REFERENCE, 2, 3)?.0)];
    let mixed: Vec<f64> =
        (0..own.len()).map(|site| own[site] / 2.0 + (others[0][site] + others[1][site]) / 4.0).collect();
    tessera(folder, "match --pool pool --summary cases.yaml --out controls.zip")?;
    let controls = Controls::read("controls.zip", File::open(folder.join("controls.zip"))?)?;
    let largest =
        |(index, variant)| Some((*world.sites.get(variant)?, controls.counts(index).last()?.frequency()));
    let in_set: Vec<_> = controls.variants.iter().enumerate().filter_map(largest).collect();
    let in_basis: Vec<_> = world.basis.sites.iter().map(|site| site.mean / 2.0).enumerate().collect();
    let sides = [members, world.draw(POOL / 2, 0, 4)?.0];
    // The planted variants are commoner in anyone drawn as a case, which is no sign of membership.
    let is_fair = |(site, _): &(usize, f64)| {
        world.study.planted().all(|planted| world.sites.get(planted) != Some(site))
    };
    Ok([(in_basis, mixed), (in_set, own)].map(|(mut published, population)| {
        published.retain(is_fair);
        auc(&sides.each_ref().map(|people| {
            people.iter().map(|person| frequency_score(person, &published, &population)).collect()
        }))
    }))
}

fn main() -> Result<()> {
    let (scratch, study) = (tempfile::tempdir()?, Study::new(VARIANTS, 5));
    let folder = scratch.path();
    study.write_pool(&folder.join("biobank"), POOL)?;
    // Rare sites too, since they are the ones that a site list could give away.
    fs::write(
        folder.join("all.txt"),
        (0..VARIANTS).map(|index| format!("snp{index}\n")).collect::<String>(),
    )?;
    tessera(folder, "pool build --plink biobank --sites all.txt --out pool")?;
    let basis = Basis::read(Lines::open(&folder.join("pool/basis.tsv"))?)?;
    let world =
        World { study, sites: basis.sites.iter().map(|site| site.variant.clone()).zip(0..).collect(), basis };
    let reference = world.draw(REFERENCE, 0, 1)?.0;

    println!(
        "| Cases | Mean and covariance | Site list | Whole summary | With counts |\n|---|---|---|---|---|"
    );
    let mut worst = 0.0f64;
    for size in SIZES {
        let [gaussian, list, whole, counts] = test_summaries(&world, folder, &reference, size)?;
        println!("| {} | {gaussian:.3} | {list:.3} | {whole:.3} | {counts:.3} |", size.0);
        worst = worst.max(whole);
    }
    let [basis, controls] = test_pool(&world, folder, &reference)?;
    println!(
        "\nOf {POOL} people at {} sites. The basis: {basis:.3}. The controls file: {controls:.3}.",
        world.sites.len()
    );
    ensure!(worst < 0.75, "the default summary tells too much");
    Ok(())
}
