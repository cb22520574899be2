//! A small admixed study on disk, for the GWAS tests.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tessera::genome::bits;
use tessera::simulate::admixed::{Cohort, Design, Effect, cases_among, table};

use crate::support::{Folder, Row, Run};

pub const SMALL: Design =
    Design { people: 500, chromosomes: 2, variants_per_chromosome: 20, ancestries: 3, seed: 7 };
pub const INPUTS: &str = "--plink c --covar-file c.covariates.tsv";
pub const QUANTITATIVE: &str = "--pheno-file qt.tsv";
pub const BINARY: &str = "--pheno-file bt.tsv --trait-type bt";

/// The traits are `whole` and `half`, which half of the people lack, in `qt.tsv` and `bt.tsv`.
pub struct Study {
    pub folder: Folder,
    pub cohort: Cohort,
    pub quantitative: [Vec<f64>; 2],
    pub binary: [Vec<f64>; 2],
}

impl Study {
    /// Every other variant has missing calls and unphased heterozygotes.
    pub fn new(design: Design) -> Self {
        let (mut cohort, mut rng) = (Cohort::new(design), Xoshiro256PlusPlus::seed_from_u64(1));
        let effects = [
            Effect { variant: 4, ancestry: Some(0), size: 1.0 },
            Effect { variant: 9, ancestry: None, size: 0.6 },
        ];
        let mut quantitative = [cohort.draw_trait(&effects), cohort.draw_trait(&effects[1..])];
        let mut binary = quantitative.clone().map(|values| cases_among(&values, 0.35));
        for person in (0..design.people).filter(|_| rng.random()) {
            (quantitative[1][person], binary[1][person]) = (f64::NAN, f64::NAN);
        }
        for calls in cohort.calls.iter_mut().skip(1).step_by(2) {
            for person in 0..design.people {
                if rng.random_bool(0.05) {
                    bits::set(&mut calls.first, person, false);
                    bits::set(&mut calls.second, person, false);
                    bits::set(&mut calls.missing, person, true);
                } else if calls.dosage(person) == Some(1) && rng.random_bool(0.1) {
                    bits::set(&mut calls.unphased, person, true);
                }
            }
        }
        let study = Self { folder: Folder::new(), cohort, quantitative, binary };
        study.save();
        study
    }

    pub fn save(&self) {
        self.cohort.write(&self.folder.path("c")).unwrap();
        for (name, [whole, half]) in [("qt.tsv", &self.quantitative), ("bt.tsv", &self.binary)] {
            self.folder.write(name, table(self.cohort.design.people, &[("whole", whole), ("half", half)]));
        }
    }

    /// Runs step 2 into `out`, as text. Later flags win over these, and `--lanc` is added unless given.
    pub fn step2(&self, flags: &str) -> Run {
        let inputs = if flags.contains("--plink") { "--covar-file c.covariates.tsv" } else { INPUTS };
        let lanc = if flags.contains("--lanc") { "" } else { "--lanc c.lanc" };
        self.folder.tessera(&format!(
            "step2 {inputs} {lanc} {QUANTITATIVE} --min-ac 15 --format tsv --outdir out --overwrite {flags}"
        ))
    }

    /// The rows of `whole` and then those of `half`.
    #[track_caller]
    pub fn results(&self, flags: &str) -> Vec<Row> {
        self.step2(flags).succeeds();
        ["whole", "half"].map(|name| self.folder.table(&format!("out/{name}/results.tsv"))).concat()
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(String) -> String) {
        self.folder.write(name, change(self.folder.read(name)));
    }
}

pub fn number(row: &Row, column: &str) -> f64 {
    if row[column] == "NA" { f64::NAN } else { row[column].parse().unwrap() }
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64, what: impl std::fmt::Debug) {
    let agree = (found - expected).abs() <= tolerance * expected.abs().max(1.0)
        || (found.is_nan() && expected.is_nan());
    assert!(agree, "{what:?}: found {found}, expected {expected}");
}

/// Compares the columns whose names start with `prefix`.
#[track_caller]
pub fn assert_same(found: &[Row], expected: &[Row], prefix: &str, tolerance: f64) {
    assert!(
        !expected.is_empty() && found.len() == expected.len(),
        "{} and {} rows",
        found.len(),
        expected.len()
    );
    for (found, expected) in found.iter().zip(expected) {
        for column in
            expected.keys().filter(|column| column.starts_with(prefix) && found[*column] != expected[*column])
        {
            assert_close(
                number(found, column),
                number(expected, column),
                tolerance,
                (&expected["ID"], column),
            );
        }
    }
}
