//! The four commands together.

use tessera::formats::summary::Summary;
use tessera::simulate::study::Cohort;

use crate::study::{ASSOCIATE, CASES, MATCH, is_record};
use crate::support::{Folder, Row};

fn result(folder: &Folder) -> serde_json::Value {
    serde_json::from_str(&folder.read("results/result.json")).unwrap()
}

#[test]
fn the_cases_population_is_chosen_and_tests_equal_plink2s_on_its_genotypes() {
    let folder = Folder::with_controls();
    folder.tessera(&format!("{ASSOCIATE} --soft-lambda 1.15")).succeeds();
    let result = result(&folder);
    assert_eq!((&result["cases"], &result["controls"]), (&120.into(), &300.into()));
    assert_eq!(result["verdict"], "calibrated");

    // The even-numbered controls are the cases' population.
    folder.write("own.txt", (0..300).map(|half| format!("control{}\n", 2 * half)).collect::<String>());
    folder.plink2("--pfile biobank --keep own.txt --export vcf --out own");
    let controls = folder.read("own.vcf");
    let calls =
        |prefix: &str| controls.lines().find(|line| line.starts_with(prefix)).unwrap().split('\t').skip(9);
    folder.edit_cases(|columns| {
        columns.extend(calls(&format!("{}\t{}\t", columns[0], columns[1])).map(str::to_owned))
    });
    let people = (0..120)
        .map(|case| format!("case{case} 2\n"))
        .chain((0..300).map(|half| format!("control{} 1\n", 2 * half)));
    folder.write("status.txt", "#IID status\n".to_owned() + &people.collect::<String>());
    folder.plink2(
        "--vcf edited.vcf --vcf-min-dp 10 --vcf-min-gq 20 --pheno status.txt --maf 0.05 \
         --glm allow-no-covars omit-ref no-firth cols=chrom,pos,beta,se,nobs --out peer",
    );

    let (ours, mut compared, mut complete) = (folder.table("results/variants.tsv"), 0, 0);
    let number = |row: &Row, column: &str| row[column].parse::<f64>().unwrap();
    for peer in folder.table("peer.status.glm.logistic").iter().filter(|peer| peer["BETA"] != "NA") {
        let Some(row) = ours.iter().find(|row| row["BP"] == peer["POS"] && row["CHR"] == peer["#CHROM"])
        else {
            continue;
        };
        assert_eq!(number(row, "N_CASES") + number(row, "N_CONTROLS"), number(peer, "OBS_CT"));
        assert!((number(row, "BETA") - number(peer, "BETA")).abs() < 1e-3, "{row:?} {peer:?}");
        // Debian's plink2 gives too small a standard error at some variants with missing calls.
        if peer["OBS_CT"] == "420" {
            assert!((number(row, "SE") / number(peer, "SE") - 1.0).abs() < 1e-3, "{row:?} {peer:?}");
            complete += 1;
        }
        compared += 1;
    }
    assert!(compared > 2_000 && complete > 500, "{compared} {complete}");
}

#[test]
fn an_ancestry_that_the_pool_lacks_gets_exit_code_3_and_no_file() {
    let folder = Folder::with_study(Cohort { population: 3, ..CASES });
    folder.prepare("cases.vcf").succeeds();
    let before = folder.entries();
    folder.tessera(MATCH).fails(3, "no acceptable controls: fewer than 100");
    assert_eq!(folder.entries(), before);
}

#[test]
fn a_bias_outside_the_matching_sites_gets_exit_code_3_and_keeps_earlier_results() {
    let folder = Folder::with_controls();
    folder.tessera(ASSOCIATE).succeeds();
    let (before, summary) = (folder.read("results/result.json"), folder.read("cases.yaml"));
    folder.edit_cases(|columns| {
        if is_record(columns) && !summary.contains(&format!("chr{}:{}\\t", columns[0], columns[1])) {
            columns[9..29].fill("0/0:30:90".to_owned());
        }
    });
    let biased = ASSOCIATE.replace("cases.vcf", "edited.vcf");
    folder.tessera(&biased).fails(3, "not safely under the limit of 1.3");
    assert_eq!(folder.read("results/result.json"), before);
    folder.tessera(&format!("{biased} --hard-lambda 20")).succeeds();
    assert_eq!(result(&folder)["verdict"], "inflated");
}

#[test]
fn without_other_variants_calibration_is_unverified() {
    let folder = Folder::with_controls();
    let summary = folder.read("cases.yaml");
    folder.edit_cases(|columns| {
        if is_record(columns) && !summary.contains(&format!("chr{}:{}\\t", columns[0], columns[1])) {
            columns.clear();
        }
    });
    folder.tessera(&(ASSOCIATE.replace("cases.vcf", "edited.vcf") + " --soft-lambda 1.15")).succeeds();
    assert_eq!(result(&folder)["verdict"], "unverified");
}

#[test]
fn a_cluster_without_controls_does_not_stop_the_others() {
    let folder = Folder::with_study(CASES);
    let mut clusters = Vec::new();
    let mut summary = None;
    for population in [3, 1, 0] {
        folder.write_cases("cases.vcf", Cohort { population, ..CASES });
        folder.prepare("cases.vcf").succeeds();
        let own = summary.insert(Summary::read("", &folder.bytes("cases.yaml")[..]).unwrap());
        clusters
            .push(tessera::formats::summary::Cluster { id: population as u32, ..own.clusters[0].clone() });
    }
    folder.write("cases.yaml", Summary { clusters, ..summary.unwrap() }.to_yaml());
    let log = folder.tessera(MATCH).succeeds().stderr;
    assert!(
        log.contains("Cluster 3: too few")
            && log.contains("Cluster 1: nested")
            && log.contains("Cluster 0: nested"),
        "{log}"
    );
}

#[test]
fn files_of_another_basis_cohort_or_run_are_refused_by_name() {
    let folder = Folder::with_controls();
    folder.write_cases("other.vcf", Cohort { seed: 2, ..CASES });
    folder.write_cases("fewer.vcf", Cohort { people: 100, ..CASES });
    for vcf in ["other.vcf", "fewer.vcf"] {
        let message = format!("{vcf}: belongs to another cohort than local.json");
        folder.tessera(&ASSOCIATE.replace("cases.vcf", vcf)).fails(1, &message);
    }
    folder
        .tessera(&ASSOCIATE.replace("local.json", "cases.yaml"))
        .fails(1, "cases.yaml: this is not a local record");
    folder
        .tessera(&ASSOCIATE.replace("controls.zip", "pool/pool.private"))
        .fails(1, "pool.private: this is not a controls file");
    folder.tessera(&MATCH.replace("cases.yaml", "local.json")).fails(1, "local.json: this is not a summary");

    folder.prepare("cases.vcf --min-dp 11").succeeds();
    folder
        .tessera(ASSOCIATE)
        .fails(1, "controls.zip: belongs to another run of `cases prepare` than local.json");

    let first_basis = folder.bytes("pool/basis.tsv");
    folder.write("ids.txt", (0..900).map(|index| format!("snp{index}\n")).collect::<String>());
    folder.tessera("pool build --plink biobank --sites ids.txt --out pool").succeeds();
    folder.tessera(MATCH).fails(1, "cases.yaml: belongs to another basis");
    folder.prepare("cases.vcf").succeeds();
    folder.tessera(ASSOCIATE).fails(1, "controls.zip: belongs to another basis than local.json");
    folder.write("pool/basis.tsv", first_basis);
    folder.tessera(MATCH).fails(1, "basis.tsv: belongs to another pool");
}

#[test]
fn damaged_summaries_and_controls_are_refused() {
    let folder = Folder::with_controls();
    let text = folder.read("cases.yaml");
    let edited = |edit: fn(&mut Summary)| {
        let mut summary = Summary::read("", text.as_bytes()).unwrap();
        edit(&mut summary);
        summary.to_yaml()
    };
    for (content, cause) in [
        (text[..text.rfind("- ").unwrap()].to_owned(), "the file is truncated"),
        (text.replace("version: 1", "version: 2"), "its format version is 2"),
        (text.replace("variants:", "variants: &all"), "a summary holds no YAML anchors"),
        (edited(|summary| summary.clusters[0].mean[0] = f64::NAN), "cluster 1 has a number that is not"),
        (
            edited(|summary| summary.clusters[0].factor[9] = [0.0; 10]),
            "cluster 1 has a covariance too narrow",
        ),
        (edited(|summary| summary.variants.truncate(99)), "matching needs 100 sites"),
    ] {
        folder.write("cases.yaml", content);
        folder.tessera(MATCH).fails(1, &format!("cases.yaml: {cause}"));
    }
    let mut zip = folder.bytes("controls.zip");
    folder.write("controls.zip", &zip[..zip.len() / 2]);
    folder.tessera(ASSOCIATE).fails(1, "truncated");
    let middle = zip.len() / 2;
    zip[middle] ^= 4;
    folder.write("controls.zip", zip);
    folder.tessera(ASSOCIATE).fails(1, "controls.zip, counts.tsv");
}

#[test]
fn no_result_replaces_an_input_or_another_result() {
    let folder = Folder::with_controls();
    let prepare = "cases prepare --vcf cases.vcf --basis pool/basis.tsv";
    folder.tessera(&format!("{prepare} --out a.yaml --local ./cases.vcf")).fails(1, "is an input");
    folder.tessera(&format!("{prepare} --out both --local pool/../both")).fails(1, "must be two files");
    folder.tessera(&MATCH.replace("controls.zip", "pool/pool.private")).fails(1, "is an input");
}
