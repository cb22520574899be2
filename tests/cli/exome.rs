//! Pools from VCF, gene tests, platforms, and cases as BCF and gVCF.

use std::collections::HashMap;
use std::fs::File;
use std::process::Command;

use tessera::formats::controls::Controls;
use tessera::simulate::exome::{Exome, People};

use crate::study::{ASSOCIATE, MATCH, is_record};
use crate::support::{Folder, Row};

pub const BUILD: &str = "pool build --vcf pool.vcf --regions pool.bed --out pool";
pub const PREPARE: &str = "cases.vcf --regions cases.bed";
pub const TWO_TIERS: &str = "pool build --vcf pool.vcf --regions pool.bed --tiers 10:20,20:30 --out pool";

pub fn with_exomes(people: usize, kit: usize) -> Folder {
    let (folder, exome) = (Folder::new(), Exome::new(130, 3));
    exome.write(File::create(folder.path("pool.vcf")).unwrap(), People::Controls(600)).unwrap();
    exome.write(File::create(folder.path("cases.vcf")).unwrap(), People::Cases { people, kit }).unwrap();
    folder.write("pool.bed", exome.regions(&[0, 1]));
    folder.write("cases.bed", exome.regions(&[kit]));
    folder.tessera(BUILD).succeeds();
    folder
}

pub fn run_all(folder: &Folder, prepare: &str) -> String {
    folder.prepare(prepare).succeeds();
    folder.tessera(MATCH).succeeds();
    folder.tessera(&ASSOCIATE.replace("cases.vcf", prepare.split(" --").next().unwrap())).succeeds().stderr
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn controls(folder: &Folder) -> Controls {
    Controls::read("", File::open(folder.path("controls.zip")).unwrap()).unwrap()
}

#[test]
fn the_planted_gene_comes_first_and_the_check_notices_lost_variants() {
    let folder = with_exomes(200, 2);
    let log = run_all(&folder, PREPARE);
    assert!(log.contains("Gene tests are calibrated"), "{log}");
    let genes = folder.table("results/genes.tsv");
    let first = genes.iter().min_by(|a, b| number(a, "P").total_cmp(&number(b, "P"))).unwrap();
    assert_eq!([&first["GENE"], &first["CLASS"]], [Exome::PLANTED_GENE, "truncating"]);
    assert!(genes.iter().any(|row| row["NOTE"] == "partial"));
    let variants = folder.table("results/variants.tsv");
    let bounds: Vec<&Row> = variants.iter().filter(|row| row["NOTE"] == "bound").collect();
    assert!(
        bounds.len() > 20
            && bounds
                .iter()
                .all(|row| (number(row, "AF_CONTROLS") * number(row, "N_CONTROLS") - 1.0).abs() < 0.01)
    );

    let mut carriers = std::collections::HashSet::new();
    folder.edit_cases(|columns| {
        if columns[7].contains("stop_gained|GENE0|1.000e-4") {
            let is_deep = |call: &str| call.split(':').nth(1).unwrap().parse::<u32>().unwrap() >= 10;
            carriers.extend(
                (9..columns.len()).filter(|&i| !columns[i].starts_with("0/0") && is_deep(&columns[i])),
            );
        }
        if columns[7].contains("synonymous") && columns[7].contains("e-4") {
            columns.clear();
        }
    });
    let planted = genes.iter().find(|row| row["GENE"] == "GENE0" && row["CLASS"] == "truncating").unwrap();
    assert_eq!((number(planted, "MAX_AF"), number(planted, "CARRIERS_CASES")), (1e-4, carriers.len() as f64));
    let edited = ASSOCIATE.replace("cases.vcf", "edited.vcf");
    assert!(folder.tessera(&edited).succeeds().stderr.contains("Gene tests cannot be trusted"));

    let text = folder.read("cases.vcf");
    for (from, to, cause) in
        [("|GENE1", "|OTHER", "agree with the pool's at only"), ("|gnomADe_AF", "", "lack consequences or")]
    {
        folder.write("edited.vcf", text.replace(from, to));
        let log = folder.tessera(&edited).succeeds().stderr;
        assert!(log.contains(cause) && folder.table("results/genes.tsv").is_empty(), "{log}");
    }
}

#[test]
fn platform_matching_returns_the_cases_kit_at_the_cases_tier() {
    let folder = with_exomes(100, 1);
    folder.prepare("cases.vcf --min-dp 20 --min-gq 30").fails(1, "the pool has 10:20, not 20:30");
    folder.tessera(TWO_TIERS).succeeds();
    let info = folder.tessera("pool info --pool pool").succeeds().stdout;
    assert!(info.contains("People by platform: [") && info.contains("Gene tests: yes"), "{info}");
    let share_of_kit = |flags: &str| {
        folder.prepare(&format!("{PREPARE} {flags}")).succeeds();
        folder.tessera(MATCH).succeeds();
        let controls = controls(&folder);
        2.0 * controls.counts(controls.variants.len() - 1).last().unwrap().frequency()
    };
    assert!(share_of_kit("") < 0.6);
    assert_eq!(share_of_kit("--platform"), 1.0);
    let call_rate = |controls: Controls| {
        let calls: u32 =
            (0..controls.variants.len()).map(|variant| controls.counts(variant)[0].people()).sum();
        f64::from(calls) / f64::from(controls.manifest.clusters[0].sets[0]) / controls.variants.len() as f64
    };
    let at_first_tier = call_rate(controls(&folder));
    share_of_kit("--platform --min-dp 20 --min-gq 30 --min-call-rate 0.9");
    let at_second_tier = call_rate(controls(&folder));
    assert!(at_second_tier < at_first_tier - 0.005, "{at_first_tier} {at_second_tier}");
    folder.prepare("cases.vcf --min-dp 11").fails(1, "the pool has 10:20 20:30, not 11:20");
}

#[test]
fn bcf_and_files_by_chromosome_give_the_results_of_one_vcf() {
    let folder = with_exomes(100, 0);
    run_all(&folder, PREPARE);
    let results =
        || ["cases.yaml", "results/variants.tsv", "results/genes.tsv"].map(|name| folder.read(name));
    let expected = results();
    let bcftools = |words: &str| {
        assert!(
            Command::new("bcftools")
                .args(words.split(' '))
                .current_dir(folder.path(""))
                .status()
                .unwrap()
                .success()
        );
    };
    bcftools("view -t 1,2,3 -Ob -o first.bcf cases.vcf");
    bcftools("view -t ^1,2,3 -Ou -o rest.bcf cases.vcf");
    bcftools("view -Ob -o pool.bcf pool.vcf");
    folder.tessera("pool build --vcf pool.bcf --regions pool.bed --out pool").succeeds();
    run_all(&folder, "rest.bcf first.bcf --regions cases.bed");
    assert!(results() == expected);

    let bytes = folder.bytes("rest.bcf");
    folder.write("cut.bcf", &bytes[..bytes.len() - 5]);
    folder.prepare("cut.bcf").fails(1, "cut.bcf: the file is truncated");
}

#[test]
fn a_gvcf_for_each_person_gives_the_calls_of_the_joint_vcf() {
    let folder = with_exomes(30, 0);
    run_all(&folder, PREPARE);
    let frequencies = || -> HashMap<String, String> {
        folder
            .table("results/variants.tsv")
            .iter()
            .map(|row| (row["BP"].clone(), row["AF_CASES"].clone()))
            .collect()
    };
    let carriers = || -> HashMap<String, String> {
        let rows = folder.table("results/genes.tsv").into_iter().filter(|row| row["ALLELES_CASES"] != "0");
        rows.map(|row| {
            ([&*row["GENE"], &row["CLASS"], &row["MAX_AF"]].join(" "), row["ALLELES_CASES"].clone())
        })
        .collect()
    };
    let expected = [frequencies(), carriers()];

    let (text, mut records) = (folder.read("cases.vcf"), Vec::new());
    folder.edit_cases(|columns| records.extend(is_record(columns).then(|| columns.clone())));
    let header = &text[..text.find("\tcase0").unwrap()];
    for person in 0..30 {
        let mut gvcf = format!("{header}\tcase{person}\n");
        for exon in folder.read("cases.bed").lines() {
            let [name, start, end] = exon.split('\t').collect::<Vec<_>>()[..] else { panic!() };
            let (mut next, end) = (start.parse::<u32>().unwrap() + 1, end.parse::<u32>().unwrap());
            let inside: Vec<_> =
                records.iter().filter(|r| (next..=end).contains(&r[1].parse().unwrap())).collect();
            let call = inside
                .first()
                .map_or("0/0:50:99".to_owned(), |record| format!("0/0{}", &record[9 + person][3..]));
            let block = |from: u32, to: u32| {
                format!("{name}\t{from}\t.\tA\t<NON_REF>\t.\t.\tEND={to}\tGT:MIN_DP:GQ\t{call}\n")
            };
            for record in inside.iter().filter(|record| !record[9 + person].starts_with("0/0")) {
                let position: u32 = record[1].parse().unwrap();
                gvcf.extend((position > next).then(|| block(next, position - 1)));
                gvcf += &format!(
                    "{}\tG,<NON_REF>\t{}\t{}\n",
                    record[..4].join("\t"),
                    record[5..9].join("\t"),
                    record[9 + person]
                );
                next = position + 1;
            }
            gvcf += &block(next, end);
        }
        folder.write(&format!("{person}.g.vcf"), gvcf);
    }
    run_all(&folder, &(0..30).map(|person| format!("{person}.g.vcf")).collect::<Vec<_>>().join(" "));
    // The sets of controls may differ by a cell, and with them a few of the rows.
    for (found, expected) in [frequencies(), carriers()].iter().zip(&expected) {
        let shared: Vec<_> = expected.iter().filter(|(key, _)| found.contains_key(*key)).collect();
        let same = shared.iter().filter(|(key, value)| found[*key] == **value).count();
        assert!(
            10 * same > 9 * expected.len() && 50 * same > 49 * shared.len(),
            "{same} {} {}",
            shared.len(),
            expected.len()
        );
    }
}

#[test]
fn a_variant_that_fails_in_the_pool_is_not_taken_for_absent() {
    let folder = with_exomes(100, 0);
    let pool = folder.read("pool.vcf");
    folder.write("pool.vcf", pool.replacen("PASS", "VQSR", 1));
    folder.plink2("--vcf pool.vcf --vcf-min-dp 10 --make-pgen --out pool");
    for input in ["--vcf pool.vcf", "--plink pool"] {
        folder.tessera(&format!("pool build {input} --regions pool.bed --out pool")).succeeds();
        assert!(run_all(&folder, PREPARE).contains("Gene tests are"));
        assert_eq!(folder.table("results/variants.tsv")[0]["BP"], "1000013");
    }
}
