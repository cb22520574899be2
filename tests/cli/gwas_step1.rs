//! Step 1's predictions, and what step 2 does with them and with regenie's.

use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tessera::formats::loco::{self, Predictions};
use tessera::formats::psam::Person;
use tessera::genome::{Calls, Chromosome};
use tessera::simulate::admixed::{Cohort, Design, Effect, cases_among, table};

use crate::admixed::{BINARY, INPUTS, QUANTITATIVE, SMALL, Study, assert_close, assert_same, number};

const HERITABLE: Design = Design { people: 2000, chromosomes: 3, variants_per_chromosome: 60, ..SMALL };

/// Returns each person's genetic value from each chromosome.
fn make_heritable(study: &mut Study) -> Vec<Vec<f64>> {
    let effects = study.cohort.draw_background(1, 1.5);
    let values = study.cohort.draw_trait(&effects);
    let halved =
        |values: &[f64]| values.iter().zip(&study.binary[1]).map(|(value, old)| value + 0.0 * old).collect();
    let statuses = cases_among(&values, 0.3);
    (study.quantitative, study.binary) =
        ([values.clone(), halved(&values)], [statuses.clone(), halved(&statuses)]);
    study.save();
    let share = |effects: &[Effect]| {
        (0..values.len())
            .map(|person| effects.iter().map(|e| e.size * study.cohort.dosage(e.variant, person, None)).sum())
            .collect()
    };
    effects.chunks(study.cohort.design.variants_per_chromosome).map(share).collect()
}

fn step1(study: &Study, flags: &str) -> Vec<Predictions> {
    let inputs = if flags.contains("--plink") { "--covar-file c.covariates.tsv" } else { INPUTS };
    study
        .folder
        .tessera(&format!("step1 {inputs} {QUANTITATIVE} --block-size 25 --output fit {flags}"))
        .succeeds();
    let people: Vec<Person> =
        (0..study.cohort.design.people).map(|i| Person::new("0", &Cohort::person_id(i))).collect();
    let kind = if flags.contains("bt") { "bt" } else { "qt" };
    loco::read(&study.folder.path("fit.loco.parquet"), &people, &["whole", "half"], kind).unwrap()
}

#[test]
fn predictions_follow_the_other_chromosomes_in_the_traits_units_and_not_the_one_left_out() {
    let mut study = Study::new(HERITABLE);
    let shares = make_heritable(&mut study);
    let covariates =
        |person: usize, column: usize| study.cohort.covariates[person].get(column).copied().unwrap_or(1.0);
    let design =
        DMatrix::from_fn(
            2000,
            7,
            |i, column| if column < 3 { shares[column][i] } else { covariates(i, column - 3) },
        );
    for flags in ["", "--loocv", BINARY, &format!("{BINARY} --loocv")] {
        for (predictions, least) in step1(&study, flags).iter().zip([0.6, 0.35]) {
            let offsets = DVector::from_vec(predictions.offsets(Chromosome::Autosome(2)));
            let slopes = design.clone().svd(true, true).solve(&offsets, 0.0).unwrap();
            let are_right = [slopes[0], slopes[2]].iter().all(|slope| (least..1.7).contains(slope))
                && slopes[1].abs() < 0.1;
            assert!(are_right, "{flags} {}: {:?}", predictions.name, &slopes.as_slice()[..3]);
        }
    }
}

#[test]
fn predictions_of_pure_noise_do_not_follow_it() {
    let mut study = Study::new(Design { variants_per_chromosome: 2500, ..SMALL });
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut noise = |known: &Vec<f64>| {
        Vec::from_iter(known.iter().map(|old| f64::from(rng.random_bool(0.5)) + 0.0 * old))
    };
    study.quantitative = study.quantitative.each_ref().map(&mut noise);
    study.save();
    for flags in ["", "--loocv", "--trait-type bt", "--trait-type bt --loocv"] {
        for (found, values) in step1(&study, flags).iter().zip(&study.quantitative) {
            // A log odds is four times a difference in risk.
            let (predictions, limit) = (found.whole_genome(), if flags.contains("bt") { 0.12 } else { 0.03 });
            let mean = |status: f64| {
                let own = Vec::from_iter((0..values.len()).filter(|&person| values[person] == status));
                own.iter().map(|&person| predictions[person]).sum::<f64>() / own.len() as f64
            };
            assert!((mean(1.0) - mean(0.0)).abs() < limit, "{flags}: {} {}", mean(1.0), mean(0.0));
        }
    }
}

#[test]
fn neither_many_covariates_nor_a_huge_effect_make_predictions_follow_the_trait() {
    let design = Design { people: 1000, chromosomes: 3, variants_per_chromosome: 2500, ..SMALL };
    let (mut study, mut rng) = (Study::new(design), Xoshiro256PlusPlus::seed_from_u64(4));
    let mut column = |size: f64| {
        let value = |person| size * study.cohort.dosage(4, person, None) + rng.random_range(-1.0..1.0);
        Vec::from_iter((0..design.people).map(value))
    };
    let (traits, covariates) = ([0.0, 4.0].map(&mut column), [0.0; 250].map(&mut column));
    study.quantitative = traits;
    study.save();
    let names = Vec::from_iter((0..covariates.len()).map(|number| format!("c{number}")));
    let columns = Vec::from_iter(names.iter().map(String::as_str).zip(covariates.iter().map(Vec::as_slice)));
    for (count, index, size) in [(columns.len(), 0, 25), (columns.len(), 0, 250), (1, 1, 25)] {
        study.folder.write("c.covariates.tsv", table(design.people, &columns[..count]));
        let values = DVector::from_column_slice(&study.quantitative[index]);
        let values = values.add_scalar(-values.mean());
        for flags in ["", "--loocv"].map(|flag| format!("--block-size {size} {flag}")) {
            let offsets = DVector::from_vec(step1(&study, &flags)[index].offsets(Chromosome::Autosome(1)));
            let slope = offsets.dot(&values) / values.norm_squared();
            assert!(slope.abs() < 0.03, "{count} covariates, {flags}: {slope}");
        }
    }
}

#[test]
fn a_resumed_run_counts_the_variants_that_it_skipped_before() {
    let mut study = Study::new(SMALL);
    study.cohort.calls[0] = Calls::new(SMALL.people);
    study.save();
    for _ in 0..2 {
        let run =
            study.folder.tessera(&format!("step1 {INPUTS} {QUANTITATIVE} --output fit --level0-dir kept"));
        assert!(run.succeeds().stderr.contains("that the covariates explain: 1"));
    }
}

#[test]
fn a_namesake_lends_neither_genotypes_nor_predictions() {
    let study = Study::new(SMALL);
    let folder = &study.folder;
    let with_families = |first: &str, second: &str| {
        let others = (2..SMALL.people).map(|person| format!("0 p{person}\n"));
        format!("#FID IID\n{first}\n{second}\n{}", String::from_iter(others))
    };
    folder.write("c.psam", with_families("a kid", "b kid"));
    for family in ["a", "b"] {
        let text = with_families(&format!("{family} kid"), "x y");
        let rows = text.lines().enumerate().map(|(row, line)| format!("{line} {row}\n"));
        folder.write(&format!("{family}.tsv"), String::from_iter(rows));
    }
    folder.tessera("step1 --plink c --pheno-file a.tsv --output fit").succeeds();
    let step2 = "step2 --plink c --lanc c.lanc --pheno-file b.tsv --step1-prefix fit --outdir out";
    folder.tessera(step2).fails(1, "for \"kid\"");
    folder.plink2("--pfile c --make-pgen --out d");
    folder.write("d.psam", with_families("x y", "b kid"));
    folder.tessera("step1 --plink c --plink d --pheno-file a.tsv --output fit").fails(1, "lacks \"kid\"");
}

#[test]
fn predictions_do_not_depend_on_how_the_work_is_done() {
    let mut study = Study::new(HERITABLE);
    make_heritable(&mut study);
    let expected = step1(&study, "--threads 1");
    study.folder.plink2("--pfile c --make-bed --out unphased");
    for chromosome in 1..=3 {
        study.folder.plink2(&format!("--pfile c --chr {chromosome} --make-pgen --out c{chromosome}"));
    }
    for flags in [
        "--threads 3",
        "--simd portable",
        "--plink unphased",
        "--plink c1 --plink c2 --plink c3",
        "--level0-dir kept",
    ] {
        assert_eq!(step1(&study, flags), expected, "{flags}");
    }

    let command = format!("step1 {INPUTS} {QUANTITATIVE} --block-size 25 --output fit --level0-dir sharded");
    study.folder.tessera(&format!("{command} --shard 1/2")).succeeds();
    study.folder.tessera(&command).fails(1, "shard 2/2 has not finished");
    study.folder.tessera(&format!("{command} --shard 2/2")).succeeds();
    assert!(study.folder.tessera(&command).succeeds().stderr.contains("has 9 of 9 blocks"));
    assert_eq!(step1(&study, "--level0-dir sharded"), expected);
    assert_ne!(step1(&study, "--level0-dir sharded --seed 5"), expected);
    study.folder.tessera(&format!("{command} --memory 1MB")).fails(1, "raise --memory");
}

#[test]
fn step2_subtracts_the_predictions_and_all_steps_is_both() {
    let mut study = Study::new(HERITABLE);
    make_heritable(&mut study);
    let predictions = step1(&study, "");
    let adjusted = study.results("--step1-prefix fit --chrom chr3");
    let flags = "--lanc c.lanc --block-size1 25 --min-ac 15 --chrom 3 --format tsv --outdir both";
    study.folder.tessera(&format!("all-steps {INPUTS} {QUANTITATIVE} {flags}")).succeeds();
    assert_eq!(study.folder.read("both/half/results.tsv"), study.folder.read("out/half/results.tsv"));
    study.step2(&format!("--step1-prefix fit {BINARY}")).fails(1, "was made with --trait-type qt");

    for (values, predictions) in study.quantitative.iter_mut().zip(predictions) {
        values
            .iter_mut()
            .zip(predictions.offsets(Chromosome::Autosome(3)))
            .for_each(|(value, offset)| *value -= offset);
    }
    study.save();
    assert_same(&adjusted, &study.results("--chrom 3"), "", 1e-5);
}

#[test]
fn a_traits_units_change_no_p_value_with_our_predictions_or_regenies() {
    let mut study = Study::new(HERITABLE);
    make_heritable(&mut study);
    for (predictions, values) in step1(&study, "").iter().zip(&study.quantitative) {
        let known: Vec<usize> = (0..values.len()).filter(|&person| !values[person].is_nan()).collect();
        let design = DMatrix::from_fn(known.len(), 4, |i, column| {
            study.cohort.covariates[known[i]].get(column).copied().unwrap_or(1.0)
        });
        let outcome = DVector::from_iterator(known.len(), known.iter().map(|&person| values[person]));
        let residuals = &outcome - &design * design.clone().svd(true, true).solve(&outcome, 0.0).unwrap();
        let deviation = residuals.norm() / (known.len() as f64 - 4.0).sqrt();
        let mut text: String =
            known.iter().rev().fold("FID_IID ".into(), |text, person| format!("{text}p{person}_p{person} "));
        for chromosome in 1..=23 {
            let offsets = predictions.offsets(Chromosome::Autosome(chromosome));
            text += &format!("\n{chromosome} ");
            text.extend(known.iter().rev().map(|&person| format!("{} ", offsets[person] / deviation)));
        }
        study.folder.write(&format!("{}.loco", predictions.name), text + "\n");
    }
    study.folder.write("regenie_pred.list", "whole whole.loco\nhalf half.loco\n");
    let expected = study.results("--step1-prefix fit");
    assert_same(&study.results("--step1-prefix regenie"), &expected, "", 1e-4);

    study.quantitative.iter_mut().flatten().for_each(|value| *value = 1000.0 * *value + 1e6);
    study.save();
    step1(&study, "");
    for prefix in ["fit", "regenie_pred.list"] {
        let rows = study.results(&format!("--step1-prefix {prefix}"));
        assert_same(&rows, &expected, "LOG10P", 1e-4);
        assert_close(number(&rows[0], "SE_HOM"), 1000.0 * number(&expected[0], "SE_HOM"), 1e-4, prefix);
    }
}

#[test]
fn what_step1_cannot_serve_is_refused() {
    let study = Study::new(SMALL);
    study.folder.write("first.txt", "v0\nv1\nv2\n");
    let command = format!("step1 {INPUTS} {QUANTITATIVE} --output fit");
    study
        .folder
        .tessera(&format!("{command} --variant-file first.txt"))
        .fails(1, "run step2 without --step1-prefix");
    study.step2("--step1-prefix fit").fails(1, "fit.loco.parquet: no such file");

    study.folder.write("most.txt", (1..500).map(|person| format!("p{person}\n")).collect::<String>());
    study.folder.tessera(&format!("{command} --pheno whole --samples-file most.txt")).succeeds();
    study.step2("--step1-prefix fit --pheno half").fails(1, "has no predictions of \"half\"");
    study.step2("--step1-prefix fit --pheno whole").fails(1, "has no prediction of \"whole\" for \"p0\"");
}

#[test]
fn predictions_on_another_scale_are_refused() {
    let mut study = Study::new(SMALL);
    study.folder.tessera(&format!("step1 {INPUTS} {QUANTITATIVE} --output fit")).succeeds();
    study.quantitative[0].iter_mut().for_each(|value| *value /= 100.0);
    study.save();
    study.step2("--step1-prefix fit").fails(1, "widen its spread");
}

#[test]
fn predictions_for_the_opposite_coding_are_refused() {
    let mut study = Study::new(Design { people: 2000, ..SMALL });
    let effects = [3, 25, 33].map(|variant| Effect { variant, ancestry: None, size: 0.8 });
    study.binary[0] = cases_among(&study.cohort.draw_trait(&effects), 0.4);
    study.save();
    study.folder.tessera(&format!("step1 {INPUTS} {BINARY} --output fit")).succeeds();
    study.step2(&format!("{BINARY} --step1-prefix fit")).succeeds();
    study.binary[0].iter_mut().for_each(|status| *status = 1.0 - *status);
    study.save();
    study.step2(&format!("{BINARY} --step1-prefix fit")).fails(1, "point the opposite way");
}
