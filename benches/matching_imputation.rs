//! The forest's error beside the mean's, on real genotypes with 3% of the calls masked:
//! `cargo bench --bench matching_imputation -- DATA`, where DATA holds `1kg_exome/1kg_exome.pgen`.

mod matching_support;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tessera::cases::impute;
use tessera::formats::basis::Basis;
use tessera::formats::plink::Fileset;
use tessera::formats::text::Lines;
use tessera::genome::{Counts, Dosages};
use tessera::linalg::Point;
use tessera::simd::Simd;

const MASKED: f64 = 0.03;

fn main() -> Result<()> {
    let data = PathBuf::from(std::env::args().nth(1).context("give the data folder")?);
    let (prefix, scratch) = (std::path::absolute(data.join("1kg_exome/1kg_exome"))?, tempfile::tempdir()?);
    matching_support::tessera(
        scratch.path(),
        &format!("pool build --plink {} --out pool", prefix.display()),
    )?;
    let basis = Basis::read(Lines::open(&scratch.path().join("pool/basis.tsv"))?)?;
    let fileset = Fileset::open(&prefix)?;
    let records: std::collections::HashMap<_, _> =
        fileset.variants.iter().map(|record| (record.chromosome, record.position)).zip(0..).collect();
    let psam = std::fs::read_to_string(&fileset.paths.people)?;
    let europeans =
        psam.lines().skip(1).enumerate().filter(|(_, line)| line.contains("EUR")).map(|(person, _)| person);

    println!("| People | Mean squared error of the mean | Of the forest |\n|---|---|---|");
    for (name, people) in [
        ("all ancestries", Vec::from_iter((0..fileset.people.len()).step_by(5))),
        ("Europeans", europeans.collect()),
    ] {
        let (mut rng, mut reader) = (Xoshiro256PlusPlus::seed_from_u64(1), fileset.reader(Simd::best()));
        let (mut truths, mut masked, mut ancestry) =
            (Vec::new(), Vec::new(), vec![Point::zeros(); people.len()]);
        for site in &basis.sites {
            let calls = reader.read(records[&(site.variant.chromosome, site.variant.position)], 0)?;
            let truth: Vec<u8> = people.iter().map(|&person| calls.dosage(person).unwrap_or(0)).collect();
            let codes: Vec<u8> = truth
                .iter()
                .map(|&code| if rng.random_bool(MASKED) { Dosages::MISSING } else { code })
                .collect();
            let mean = 2.0 * Counts::of(codes.iter().copied()).frequency();
            for (point, &code) in ancestry.iter_mut().zip(&codes) {
                *point +=
                    site.loadings * (if code == Dosages::MISSING { mean } else { code.into() } - site.mean);
            }
            truths.push((truth, mean));
            masked.push(Dosages::from_codes(codes));
        }
        let (mut errors, mut calls) = ([0.0; 2], 0.0);
        for (filled, (truth, mean)) in impute(&masked, &ancestry, Simd::best()).iter().zip(&truths) {
            for &(person, dosage) in filled {
                errors = [(errors[0], *mean), (errors[1], dosage)]
                    .map(|(sum, guess)| sum + (guess - f64::from(truth[person])).powi(2));
                calls += 1.0;
            }
        }
        println!("| {} {name} | {:.4} | {:.4} |", people.len(), errors[0] / calls, errors[1] / calls);
        ensure!(errors[1] < 1.01 * errors[0], "the forest is worse than the mean");
    }
    Ok(())
}
