//! Variants that one side's files lack, filter or spell otherwise. None may pass for a finding.

use std::collections::HashMap;

use tessera::simulate::exome::Exome;

use crate::exome::{BUILD, PREPARE, number, run_all, with_exomes};
use crate::study::{ASSOCIATE, is_record};
use crate::support::{Folder, Row};

fn edit(folder: &Folder, name: &str, mut edit: impl FnMut(&mut Vec<String>)) {
    folder.edit_vcf(name, name, |columns| {
        if is_record(columns) {
            edit(columns);
        }
    });
}

fn set_calls(columns: &mut [String], genotype: &str) {
    columns[9..].iter_mut().for_each(|call| call.replace_range(..3, genotype));
}

/// Makes a variant missense, with this frequency in gnomAD.
fn annotate(columns: &mut [String], frequency: &str) {
    let gene = columns[7].split('|').nth(2).unwrap();
    columns[7] = format!("CSQ={}|missense_variant|{gene}|{frequency}", &columns[4]);
}

fn by_position(folder: &Folder) -> HashMap<String, Row> {
    folder.table("results/variants.tsv").into_iter().map(|row| (row["BP"].clone(), row)).collect()
}

/// The positions of tested variants that are common, far enough apart to be in different genes.
fn common(folder: &Folder) -> Vec<String> {
    let rows = folder.table("results/variants.tsv").into_iter();
    let rows = rows.filter(|row| (0.25..0.6).contains(&number(row, "AF_CONTROLS")));
    rows.skip(10).step_by(10).map(|row| row["BP"].clone()).collect()
}

#[track_caller]
pub fn assert_no_false_hit(folder: &Folder) {
    let planted = |row: &Row| number(row, "BP") < 1_004_000.0;
    let (variants, genes) = (folder.table("results/variants.tsv"), folder.table("results/genes.tsv"));
    assert!(variants.len() > 500 && genes.len() > 200);
    let variants = variants.iter().filter(|row| !planted(row));
    let genes = genes.iter().filter(|row| row["GENE"] != Exome::PLANTED_GENE);
    assert_eq!(variants.chain(genes).find(|row| number(row, "P") < 1e-5), None);
}

#[test]
fn filters_spellings_and_annotations_of_one_side_give_no_hit() {
    let folder = with_exomes(200, 0);
    run_all(&folder, PREPARE);
    let (before, common) = (by_position(&folder), common(&folder));
    let rank = |columns: &[String]| common.iter().position(|position| *position == columns[1]);
    let all_alternate = |columns: &mut [String]| {
        set_calls(columns, "1/1");
        annotate(columns, "");
    };
    edit(&folder, "cases.vcf", |columns| match rank(columns) {
        Some(0) => {
            set_calls(columns, "0/0");
            (columns[4], columns[9]) = ("T".into(), "0/1:50:99".into());
        }
        Some(1) => {
            columns[1] = (columns[1].parse::<u32>().unwrap() - 1).to_string();
            (columns[3], columns[4]) = ("CA".into(), "CG,C".into());
        }
        Some(2) => {
            (columns[3], columns[4]) = ("AA".into(), "GC".into());
            annotate(columns, "");
        }
        Some(3) => columns[6] = "VQSR".into(),
        Some(4 | 6) => annotate(columns, ""),
        Some(7) => all_alternate(columns),
        _ => {}
    });
    edit(&folder, "pool.vcf", |columns| match rank(columns) {
        _ if columns[0] == "22" => columns.clear(),
        Some(3) => annotate(columns, "0.009"),
        Some(5) => columns.clear(),
        Some(6) => {
            columns[6] = "VQSR".into();
            set_calls(columns, "./.");
        }
        Some(7) => all_alternate(columns),
        _ => {}
    });
    let log = folder.tessera(BUILD).succeeds().stderr;
    assert!(log.contains("without a variant, such as 22:") && log.contains("fail FILTER"), "{log}");
    run_all(&folder, PREPARE);
    assert_no_false_hit(&folder);
    let after = by_position(&folder);
    for rank in [1, 4] {
        assert_eq!(after[&common[rank]]["AF_CASES"], before[&common[rank]]["AF_CASES"]);
    }
    folder.write("pool.bed", "1\t5\t500\n");
    folder.tessera(BUILD).fails(1, "has no variant in the regions");
}

/// Writes the people of `cases.vcf` into files of so many each, without the records that `lacks` or they lack.
fn divide(folder: &Folder, people: usize, each: usize, lacks: impl Fn(usize, &[String]) -> bool) -> String {
    let write = |file: usize| {
        let name = format!("part{file}.vcf");
        folder.edit_vcf("cases.vcf", &name, |columns| {
            *columns = [&columns[..9], &columns[9 + file * each..][..each]].concat();
            let is_invariant = columns[9..].iter().all(|call| call.starts_with("0/0"));
            if is_record(columns) && (is_invariant || lacks(file, columns)) {
                columns.clear();
            }
        });
        name
    };
    (0..people / each).map(write).collect::<Vec<_>>().join(" ")
}

#[test]
fn whoever_has_no_record_has_the_files_own_reference_allele() {
    let folder = with_exomes(60, 0);
    run_all(&folder, PREPARE);
    let (before, common) = (by_position(&folder), common(&folder));
    edit(&folder, "pool.vcf", |columns| {
        if common.contains(&columns[1]) {
            columns.swap(3, 4);
            let other = |call: &str| {
                [("0/0", "1/1"), ("1/1", "0/0")].into_iter().find(|pair| call.starts_with(pair.0))
            };
            for call in &mut columns[9..] {
                other(call).inspect(|(_, other)| call.replace_range(..3, other));
            }
        }
    });
    folder.tessera(BUILD).succeeds();
    // As in a gene panel, most people have no variant on chromosome 22. Chromosome 21 is cut off in most files.
    let files = divide(&folder, 60, 1, |person, columns| match &*columns[0] {
        "21" => person > 0,
        name => name == "22" && columns[7].ends_with("e-1"),
    });
    run_all(&folder, &format!("{files} --regions cases.bed"));
    let after = by_position(&folder);
    assert_eq!(["21", "22"].map(|name| after.values().any(|row| row["CHR"] == name)), [false, true]);
    let sums = Vec::from_iter(common.iter().filter_map(|position| {
        Some(number(after.get(position)?, "AF_CASES") + number(&before[position], "AF_CASES"))
    }));
    assert!(sums.len() > 20 && sums.iter().all(|sum| (sum - 1.0).abs() < 0.03), "{sums:?}");
}

#[test]
fn a_batch_that_lacks_a_common_variant_or_a_chromosome_is_not_read_as_reference() {
    let folder = with_exomes(200, 0);
    run_all(&folder, PREPARE);
    let lost = common(&folder).swap_remove(0);
    let files =
        divide(&folder, 200, 100, |file, columns| file == 1 && (columns[1] == lost || columns[0] == "21"));
    let log = run_all(&folder, &format!("{files} --regions cases.bed"));
    assert_no_false_hit(&folder);
    let after = by_position(&folder);
    assert!(!after.contains_key(&lost) && after.values().all(|row| row["CHR"] != "21"), "{log}");
    assert!(folder.read("results/report.html").contains("have no record, skipped: 21"));

    run_all(&folder, PREPARE);
    edit(&folder, "cases.vcf", |columns| {
        if columns[0] == "7" {
            columns.clear();
        }
    });
    folder.tessera(ASSOCIATE).fails(1, "lacks chromosomes that local.json was made from: 7.");
    folder.prepare("cases.vcf cases.vcf").fails(1, "was a file given twice?");
}

#[test]
fn stray_blocks_do_not_make_joint_calls_list_the_sites_that_they_carry() {
    let folder = with_exomes(20, 0);
    folder.prepare("cases.vcf").succeeds();
    let (expected, text) = (folder.read("cases.yaml"), folder.read("cases.vcf"));
    let block = |chromosome: &str, position: &str| {
        format!("{chromosome}\t{position}\t.\tA\t<NON_REF>\t.\t.\t.\tGT{}\n", "\t0/0".repeat(20))
    };
    let records =
        text.lines().filter(|line| !line.starts_with('#')).map(|line| Vec::from_iter(line.split('\t')));
    let after_splitting: String = records.map(|columns| block(columns[0], columns[1])).collect();
    for blocks in [block("22", "7"), after_splitting] {
        folder.write("cases.vcf", text.clone() + &blocks);
        folder.prepare("cases.vcf").succeeds();
        assert!(folder.read("cases.yaml") == expected);
    }
}

#[test]
fn several_small_batches_that_lack_a_variant_count_together() {
    let folder = with_exomes(200, 0);
    run_all(&folder, PREPARE);
    let rows = folder.table("results/variants.tsv");
    let lost = &rows.iter().find(|row| (0.15..0.22).contains(&number(row, "AF_CONTROLS"))).unwrap()["BP"];
    let files = divide(&folder, 200, 20, |file, columns| file > 0 && columns[1] == *lost);
    run_all(&folder, &format!("{files} --regions cases.bed"));
    assert!(!by_position(&folder).contains_key(lost));
    assert_no_false_hit(&folder);

    let files = divide(&folder, 200, 100, |file, columns| file == 1 && columns[0] == "21");
    run_all(&folder, &format!("{files} --missing-as-reference"));
    assert!(by_position(&folder).values().all(|row| row["CHR"] != "21"));
}

#[test]
fn a_filtered_pool_gives_unannotated_cases_no_bounds_and_the_skipped_are_named() {
    let folder = with_exomes(200, 0);
    run_all(&folder, PREPARE);
    let common = common(&folder);
    edit(&folder, "pool.vcf", |columns| {
        if common.contains(&columns[1]) {
            columns.clear();
        }
    });
    folder.tessera(BUILD).succeeds();
    folder.write("cases.vcf", folder.read("cases.vcf").replace("Consequence", "Other"));
    let log = run_all(&folder, PREPARE);
    assert!(by_position(&folder).values().all(|row| row["NOTE"] != "bound"));
    assert!(log.contains("Not tested in cases who have") && log.contains("could not be tested"), "{log}");
}

#[test]
fn a_true_finding_outlives_a_stray_mnp_and_a_lost_neighbour() {
    let folder = with_exomes(200, 0);
    let planted = "1\t1000050\t.\tA\tG\t.\tPASS\tCSQ=G|stop_gained|GENE0|4.5e-3\tGT";
    let stray = "1\t1000050\t.\tAA\tGC\t.\tPASS\tCSQ=GC|missense_variant|GENE0|\tGT";
    let calls = |carriers: usize| "\t0/1".repeat(carriers) + &"\t0/0".repeat(200 - carriers);
    edit(&folder, "cases.vcf", |columns| {
        if columns[1] == "1000001" {
            columns.clear();
        }
    });
    folder.write(
        "cases.vcf",
        format!("{}{planted}{}\n{stray}{}\n", folder.read("cases.vcf"), calls(40), calls(1)),
    );
    run_all(&folder, PREPARE);
    let rows = folder.table("results/variants.tsv");
    assert!(rows.iter().any(|row| row["BP"] == "1000050" && row["ALT"] == "G" && number(row, "P") < 1e-10));
    let genes = folder.table("results/genes.tsv");
    let is_planted =
        |row: &&Row| [&row["GENE"], &row["CLASS"], &row["MAX_AF"]] == ["GENE0", "truncating", "0.01"];
    assert!(number(genes.iter().find(is_planted).unwrap(), "CARRIERS_CASES") > 40.0);
}

#[test]
fn a_poorly_called_variant_costs_only_its_own_class_and_is_named() {
    let folder = with_exomes(200, 0);
    let record = |position: u32, term: &str, calls: String| {
        format!("1\t{position}\t.\tA\tG\t.\tPASS\tCSQ=G|{term}|GENE0|\tGT{calls}\n")
    };
    let calls = |carriers: usize, missing: usize, people: usize| {
        "\t0/1".repeat(carriers) + &"\t./.".repeat(missing) + &"\t0/0".repeat(people - carriers - missing)
    };
    let (pool, cases) = (folder.read("pool.vcf"), folder.read("cases.vcf"));
    let run = |term: &str| {
        folder.write("pool.vcf", pool.clone() + &record(1_000_050, term, calls(3, 90, 600)));
        folder.write("cases.vcf", cases.clone() + &record(1_000_050, term, calls(30, 0, 200)));
        folder.tessera(BUILD).succeeds();
        let log = run_all(&folder, PREPARE);
        assert!(log.contains("Not tested in cases who have 30 copies: 1:1000050 A>G"), "{log}");
        let genes = folder.table("results/genes.tsv");
        let row = genes.iter().find(|row| row["GENE"] == "GENE0" && row["CLASS"] == "truncating").unwrap();
        (row["NOTE"].clone(), log.contains("rare truncating alleles of the cases in GENE0"))
    };
    assert_eq!(run("synonymous_variant"), (".".to_owned(), false));
    assert_eq!(run("stop_gained"), ("partial".to_owned(), true));
}

#[test]
fn one_persons_file_brings_back_no_lost_variant_and_a_dropped_one_takes_no_chromosome() {
    let folder = with_exomes(60, 0);
    run_all(&folder, PREPARE);
    let lost = common(&folder).swap_remove(0);
    let files = divide(&folder, 60, 1, |person, columns| person > 2 && columns[1] == lost);
    // The same person again, whose file ends early.
    folder.edit_vcf("part0.vcf", "again.vcf", |columns| match is_record(columns) {
        true if columns[0] == "3" => columns.clear(),
        true => columns[9].replace_range(..3, "./."),
        false => columns[9..].fill("again".into()),
    });
    run_all(&folder, &format!("{files} again.vcf --regions cases.bed"));
    let after = by_position(&folder);
    assert!(!after.contains_key(&lost) && after.values().any(|row| row["CHR"] == "3"));
}
