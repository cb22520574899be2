//! Rare variants that the two sides' files hold in different ways, in a gene with no true effect.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::exome::{BUILD, PREPARE, number, run_all, with_exomes};
use crate::one_sided::assert_no_false_hit;
use crate::support::{Folder, Row};

const CASES: usize = 200;
const CONTROLS: usize = 600;

/// Exomes with more records, in the first exon of GENE1.
struct Study {
    folder: Folder,
    pool: String,
    cases: String,
    chromosome: String,
    start: usize,
}

/// An offset in the exon; REF, ALT, QUAL, FILTER and INFO; and the carriers.
type Record = (usize, String, Range<usize>);

fn record(offset: usize, fields: &str, carriers: Range<usize>) -> Record {
    (offset, fields.replace(' ', "\t"), carriers)
}

/// A private variant in each of so many people.
fn private(people: usize, fields: &str) -> Vec<Record> {
    Vec::from_iter((0..people).map(|person| record(person, fields, person..person + 1)))
}

impl Study {
    fn new() -> Self {
        let folder = with_exomes(CASES, 0);
        let (pool, cases) = (folder.read("pool.vcf"), folder.read("cases.vcf"));
        let first = Vec::from_iter(pool.lines().find(|line| line.contains("|GENE1|")).unwrap().split('\t'));
        let (chromosome, start) = (first[0].to_owned(), first[1].parse::<usize>().unwrap() + 1);
        Self { folder, pool, cases, chromosome, start }
    }

    /// Returns the log of `cases associate`.
    fn run(&self, pool: &[Record], cases: &[Record]) -> String {
        for (name, text, records, people) in
            [("pool.vcf", &self.pool, pool, CONTROLS), ("cases.vcf", &self.cases, cases, CASES)]
        {
            let line = |(offset, fields, carriers): &Record| {
                let calls = (0..people).map(|own| if carriers.contains(&own) { "\t0/1" } else { "\t0/0" });
                format!(
                    "{}\t{}\t.\t{fields}\tGT{}\n",
                    self.chromosome,
                    self.start + offset,
                    String::from_iter(calls)
                )
            };
            self.folder.write(name, text.clone() + &String::from_iter(records.iter().map(line)));
        }
        self.folder.tessera(BUILD).succeeds();
        run_all(&self.folder, PREPARE)
    }

    fn rows(&self, class: &str) -> Vec<Row> {
        let mut rows = self.folder.table("results/genes.tsv");
        rows.retain(|row| row["GENE"] == "GENE1" && row["CLASS"] == class);
        rows
    }
}

#[test]
fn a_shifted_indel_is_no_hit_even_if_it_is_rare() {
    let study = Study::new();
    let pool = [record(5, "CA C . . CSQ=-|frameshift_variant|GENE1|0.02", 0..24)];
    let log = study.run(&pool, &[record(8, "AA A . . CSQ=-|frameshift_variant|GENE1|", 0..14)]);
    assert_no_false_hit(&study.folder);
    assert!(log.contains("perhaps spelled differently"), "{log}");
    study.run(&pool, &[record(8, "AG A . . CSQ=-|frameshift_variant|GENE1|", 0..14)]);
    assert!(number(&study.rows("truncating")[0], "P") < 1e-5);
    let rarer = [record(5, "CA C . . CSQ=-|frameshift_variant|GENE1|0.02", 0..9)];
    study.run(&rarer, &[record(8, "AA A . . CSQ=-|frameshift_variant|GENE1|", 0..20)]);
    assert!(number(&study.rows("truncating")[0], "P") < 1e-5);
}

#[test]
fn indels_count_on_both_sides_or_on_neither() {
    let study = Study::new();
    let frameshifts = private(30, "CA C . . CSQ=-|frameshift_variant|GENE1|");
    let log = study.run(&[], &frameshifts);
    assert_no_false_hit(&study.folder);
    assert!(log.contains("all that the pool has, skipped: 30"), "{log}");
    let log = study.run(&[record(5, "CA C . . CSQ=-|frameshift_variant|GENE1|", 0..24)], &[]);
    assert!(log.contains("no gene tests: the cases' files have no indels"), "{log}");
}

#[test]
fn an_exon_that_one_sides_filter_has_thinned_is_not_compared() {
    let study = Study::new();
    let variants =
        |people, filter: &str| private(people, &format!("A T . {filter} CSQ=T|missense_variant|GENE1|"));
    for (pool, cases) in [("VQSR", "PASS"), ("PASS", "VQSR")] {
        study.run(&variants(90, pool), &variants(30, cases));
        assert_no_false_hit(&study.folder);
    }
}

#[test]
fn a_gene_of_another_name_is_the_same_gene() {
    let mut study = Study::new();
    study.run(&[], &[]);
    let expected = study.folder.read("results/genes.tsv");
    study.cases = study.cases.replace("|GENE1|", "|NEW1|");
    assert!(study.run(&[], &[]).contains("NEW1 as GENE1"));
    assert!(study.folder.read("results/genes.tsv") == expected);

    let log = study.run(&[], &private(30, "A T . . CSQ=T|missense_variant|NEW2|"));
    assert!(
        log.contains("skipped: 3, such as GENE1, NEW1, NEW2") && study.rows("missense").is_empty(),
        "{log}"
    );
}

#[test]
fn a_variant_that_was_also_split_from_an_mnp_has_all_its_carriers() {
    let study = Study::new();
    let (own, atom) = ("A T . . CSQ=T|stop_gained|GENE1|", "A T . . CSQ=TG|stop_gained|GENE1|");
    study.run(&[record(5, own, 0..12)], &[record(5, own, 0..30)]);
    let results = || ["results/variants.tsv", "results/genes.tsv"].map(|name| study.folder.read(name));
    let expected = results();
    assert!(number(&study.rows("truncating")[0], "CARRIERS_CASES") >= 30.0);
    study.run(
        &[record(5, atom, 0..1), record(5, own, 1..12)],
        &[record(5, atom, 0..1), record(5, own, 1..30)],
    );
    assert!(results() == expected);
    study.folder.tessera(&BUILD.replace("pool.vcf", "pool.vcf pool.vcf")).fails(1, "was a file given twice?");
}

#[test]
fn a_one_sided_variant_costs_only_the_tiers_that_hold_it() {
    let study = Study::new();
    let run = |frequency: &str| {
        let other = |filter: &str| {
            record(40, &format!("A T . {filter} CSQ=T|missense_variant|GENE1|{frequency}"), 0..12)
        };
        let cases = [private(30, "A T . . CSQ=T|missense_variant|GENE1|"), vec![other("VQSR")]].concat();
        study.run(&[other("PASS")], &cases)
    };
    run("0.008");
    let rows = study.rows("missense");
    assert!(number(&rows[1], "P") < 1e-8 && rows[2]["NOTE"] == "partial", "{rows:?}");
    assert!(run("").contains("rare missense alleles of the cases in GENE1,"));
}

#[test]
fn a_filter_that_takes_its_share_everywhere_costs_few_intervals() {
    let mut study = Study::new();
    let tested = |study: &Study| {
        study.run(&[], &[]);
        study.folder.table("results/variants.tsv").iter().filter(|row| row["NOTE"] == "bound").count() as f64
    };
    let before = tested(&study);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut fail = |line: &str| {
        if rng.random_bool(0.2) { line.replace("\tPASS\t", "\tVQSR\t") } else { line.to_owned() }
    };
    study.pool = study.pool.split_inclusive('\n').map(&mut fail).collect();
    let after = tested(&study);
    assert!(after > 0.95 * before && study.pool.contains("VQSR"), "{before} {after}");
}

#[test]
fn someone_with_variants_in_two_exons_is_one_carrier_in_a_gene_that_is_tested_in_part() {
    let study = Study::new();
    let exons = study.folder.read("pool.bed");
    let starts = exons.lines().filter_map(|line| line.strip_prefix(&format!("{}\t", study.chromosome)));
    let starts = starts.map(|rest| rest.split('\t').next().unwrap().parse::<usize>().unwrap());
    let later =
        Vec::from_iter(starts.filter(|&start| start > study.start).map(|start| start + 20 - study.start));
    let stop = |offset, filter: &str, carriers| {
        record(offset, &format!("A T . {filter} CSQ=T|stop_gained|GENE1|"), carriers)
    };
    let carriers = |cases: &[Record]| {
        study.run(&[stop(later[1], "PASS", 0..30)], &[cases, &[stop(later[1], "VQSR", 0..10)]].concat());
        let row = study.rows("truncating").swap_remove(0);
        assert_eq!(row["NOTE"], "partial");
        ["CARRIERS_CASES", "ALLELES_CASES"].map(|column| number(&row, column))
    };
    let [people, alleles] = carriers(&[stop(5, "PASS", 0..20)]);
    assert_eq!(carriers(&[stop(5, "PASS", 0..20), stop(later[0], "PASS", 0..20)]), [people, alleles + 20.0]);
}

#[test]
fn an_allele_that_normalising_parted_from_its_consequence_is_named() {
    let study = Study::new();
    let fields = "C CA . . CSQ=-|frameshift_variant|GENE1|,AA|frameshift_variant|GENE1|";
    let log = study.run(&[record(30, fields, 0..1)], &[record(5, fields, 0..10)]);
    assert!(
        log.contains("annotate after normalising: 1, such as") && log.contains("C>CA (10 copies)"),
        "{log}"
    );
    assert!(study.folder.tessera(BUILD).succeeds().stderr.contains("annotate after normalising: 1"));
}

#[test]
fn a_panel_with_too_few_sites_is_not_blamed_on_the_build() {
    let folder = with_exomes(20, 0);
    folder.write("cases.bed", String::from_iter(folder.read("cases.bed").split_inclusive('\n').take(20)));
    folder.prepare(PREPARE).fails(1, "a basis with more sites in this panel");
}
