//! A small simulated study for the tests of matching.

use std::fs::File;

use tessera::simulate::study::{Cohort, Study};

use crate::support::{Folder, Run};

pub const CASES: Cohort = Cohort { people: 120, population: 0, seed: 1 };
pub const MATCH: &str = "match --pool pool --summary cases.yaml --out controls.zip";
pub const ASSOCIATE: &str =
    "cases associate --vcf cases.vcf --local local.json --controls controls.zip --out results";

pub fn study() -> Study {
    Study::new(3_000, 7)
}

impl Folder {
    /// With the fileset `biobank` of 600 people, its `pool`, and `cases.vcf`.
    pub fn with_study(cohort: Cohort) -> Self {
        let folder = Self::new();
        study().write_pool(&folder.path("biobank"), 600).unwrap();
        folder.write_cases("cases.vcf", cohort);
        folder.tessera("pool build --plink biobank --out pool").succeeds();
        folder
    }

    /// As [`Folder::with_study`], with `cases.yaml`, `local.json` and `controls.zip`.
    pub fn with_controls() -> Self {
        let folder = Self::with_study(CASES);
        folder.prepare("cases.vcf").succeeds();
        folder.tessera(MATCH).succeeds();
        folder
    }

    pub fn write_cases(&self, name: &str, cohort: Cohort) {
        study().write_cases(File::create(self.path(name)).unwrap(), cohort).unwrap();
    }

    /// `vcf` may be followed by flags.
    pub fn prepare(&self, vcf: &str) -> Run {
        self.tessera(&format!(
            "cases prepare --basis pool/basis.tsv --out cases.yaml --local local.json --vcf {vcf}"
        ))
    }

    /// Writes `cases.vcf` again as `edited.vcf`, with the columns of `#CHROM` and of each record changed.
    /// A record whose columns are cleared is dropped.
    pub fn edit_cases(&self, edit: impl FnMut(&mut Vec<String>)) {
        self.edit_vcf("cases.vcf", "edited.vcf", edit);
    }

    pub fn edit_vcf(&self, from: &str, to: &str, mut edit: impl FnMut(&mut Vec<String>)) {
        let mut text = String::new();
        for line in self.read(from).lines() {
            let mut columns = line.split('\t').map(str::to_owned).collect();
            if !line.starts_with("##") {
                edit(&mut columns);
            }
            text.extend((!columns.is_empty()).then(|| columns.join("\t") + "\n"));
        }
        self.write(to, text);
    }
}

pub fn is_record(columns: &[String]) -> bool {
    columns[0] != "#CHROM"
}
