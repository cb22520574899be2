//! Step 2's files: their formats, their folder, and runs that are sharded or killed.

use std::fs::File;
use std::process::{Command, Stdio};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use tessera::simulate::admixed::Design;

use crate::admixed::{BINARY, INPUTS, QUANTITATIVE, SMALL, Study, assert_close, assert_same, number};
use crate::support::Row;

fn read_parquet(study: &Study, name: &str) -> (Vec<String>, Vec<Row>) {
    let reader = SerializedFileReader::new(File::open(study.folder.path(name)).unwrap()).unwrap();
    let columns = reader
        .metadata()
        .file_metadata()
        .schema_descr()
        .columns()
        .iter()
        .map(|column| column.name().to_owned())
        .collect();
    let text = |field: &Field| match field {
        Field::Str(text) if text.is_empty() => "NA".into(),
        Field::Str(text) => text.clone(),
        Field::Double(value) => value.to_string(),
        other => other.to_string().to_uppercase(),
    };
    let row = |row: parquet::record::Row| {
        row.get_column_iter().map(|(name, field)| (name.clone(), text(field))).collect()
    };
    (columns, reader.into_iter().map(|found| row(found.unwrap())).collect())
}

#[test]
fn parquet_has_agricolas_columns_first_and_the_same_rows_as_text() {
    let study = Study::new(SMALL);
    let expected = study.results("--ancestries A,B,C");
    study.step2("--ancestries A,B,C --format parquet").succeeds();
    let parts = ["whole/part-000000", "whole/part-000001", "half/part-000000", "half/part-000001"];
    let parts = parts.map(|part| read_parquet(&study, &format!("out/{part}.parquet")));
    assert!(parts[0].0.join(" ").starts_with(
        "CHR BP REF ALT ID N AF_A AF_B AF_C LA_PROP_A LA_PROP_B LA_PROP_C BETA_A BETA_B BETA_C BETA_HOM LOG10P_HET LOG10P_HOM \
         LOG10P_CCT LOG10P_A LOG10P_B LOG10P_C LOG10P_HET_VS_HOM LOG10P_LRT CONVERGED SE_A"
    ));
    assert_same(&parts.clone().map(|part| part.1).concat(), &expected, "", 1e-6);

    study.step2("--ancestries A,B,C --format parquet --no-partition-phenotypes").succeeds();
    let (_, rows) = read_parquet(&study, "out/part-000001.parquet");
    let of_half: Vec<Row> = rows.into_iter().filter(|row| row["phenotype"] == "half").collect();
    assert_same(&of_half, &parts[3].1, "", 0.0);
    assert!(!study.folder.path("out/whole").exists());
}

#[test]
fn gwas_ssf_has_its_eight_columns_and_its_metadata() {
    let study = Study::new(SMALL);
    study.edit("c.pvar", |text| text.replace("v0\tA\tG", "rs12\ta\tg").replace("v2\tA\tG", "v2\tA\t<DEL>"));
    let expected = study.results(BINARY);
    let log = study.step2(&format!("{BINARY} --format ssf --genome-build GRCh38")).succeeds().stderr;
    assert!(log.contains("rows of whole that GWAS-SSF cannot hold"), "{log}");
    let text = study.folder.read("out/whole/ssf.tsv");
    assert!(text.starts_with(
        "chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\teffect_allele_frequency\tneg_log_10_p_value\t"
    ));
    assert!(
        !text.contains("<DEL>")
            && text.lines().all(|line| line.split('\t').take(8).all(|cell| cell != "#NA"))
    );
    let row = &study.folder.table("out/whole/ssf.tsv")[0];
    assert_eq!(
        [&row["effect_allele"], &row["other_allele"], &row["rsid"], &row["beta"]],
        ["G", "A", "rs12", &expected[0]["BETA_HOM"]]
    );
    assert_close(number(row, "neg_log_10_p_value"), -number(&expected[0], "LOG10P_HOM"), 0.0, "p");

    let metadata: serde_json::Value =
        serde_yaml::from_str(&study.folder.read("out/whole/ssf.tsv-meta.yaml")).unwrap();
    let md5sum = Command::new("md5sum").arg(study.folder.path("out/whole/ssf.tsv")).output().unwrap().stdout;
    assert_eq!(metadata["data_file_md5sum"].as_str().unwrap().as_bytes(), &md5sum[..32]);
    assert_eq!([&metadata["genome_assembly"], &metadata["coordinate_system"]], ["GRCh38", "1-based"]);
    assert_eq!([&metadata["samples"][0]["case_count"], &metadata["samples"][0]["control_count"]], [175, 325]);
}

#[test]
fn names_stay_text_in_paths_tables_and_the_report() {
    let study = Study::new(SMALL);
    study.edit("qt.tsv", |text| text.replace("whole", "../<script>é").replace("half", "_report"));
    study.edit("c.pvar", |text| text.replace("\tv4\t", "\t=<img>\t"));
    study.step2("--ancestries <i>,B,C").succeeds();
    assert!(study.folder.read("out/%2E.%2F%3Cscript%3Eé/results.tsv").contains("\t'=<img>\t"));
    assert!(study.folder.path("out/%5Freport/results.tsv").exists());
    let report = study.folder.read("out/_report/report.html");
    assert!(["<script", "<img", "<i>"].iter().all(|markup| !report.contains(markup)));
    assert!(report.contains("=&lt;img&gt; at 1:") && report.matches("<svg").count() > 2 * 2 * 7);
}

#[test]
fn overwrite_replaces_only_our_files_and_a_failed_run_none() {
    let study = Study::new(SMALL);
    study.step2("").succeeds();
    study.step2("--no-overwrite").fails(1, "add --overwrite");
    let before = study.folder.read("out/whole/results.tsv");
    study.folder.write("cut.lanc", &study.folder.read("c.lanc")[..5000]);
    study.step2("--lanc cut.lanc --ancestries A,B,C").fails(1, "cut.lanc");
    assert_eq!(study.folder.read("out/whole/results.tsv"), before);

    study.folder.write("out/half/notes.txt", "mine");
    study.step2("--pheno whole").succeeds();
    assert!(!study.folder.path("out/half/results.tsv").exists());
    assert_eq!(study.folder.read("out/half/notes.txt"), "mine");
    study.folder.write("out/whole/part-0_000000.parquet", "another program's");
    study.step2("").fails(1, "tessera did not write this");
}

#[test]
fn shards_add_up_to_the_single_run_and_a_missing_one_is_an_error() {
    let study = Study::new(SMALL);
    study.step2("--max-rows 7 --outdir single").succeeds();
    for shard in ["3/3", "1/3"] {
        study.step2(&format!("--max-rows 7 --shard {shard}")).succeeds();
    }
    study.step2("--max-rows 7 --shard 2/3 --min-ac 16").succeeds();
    study.step2("--max-rows 7").fails(1, "shard 2/3 has not finished");
    assert!(!study.folder.path("out/whole").exists());
    study.step2("--max-rows 7 --shard 2/3").succeeds();
    assert!(study.step2("--max-rows 7").succeeds().stderr.contains("has 6 of 6 parts"));
    for file in ["whole/results.tsv", "half/results.tsv", "_report/report.html"] {
        assert_eq!(study.folder.read(&format!("out/{file}")), study.folder.read(&format!("single/{file}")));
    }
    // The other run's shard still waits for the rest of its own.
    assert_eq!(std::fs::read_dir(study.folder.path("out")).unwrap().count(), 5);
    for shard in ["1/3", "3/3"] {
        study.step2(&format!("--max-rows 7 --shard {shard} --min-ac 16")).succeeds();
    }
    study.step2("--max-rows 7 --min-ac 16").succeeds();
    assert_eq!(std::fs::read_dir(study.folder.path("out")).unwrap().count(), 4);
}

#[test]
fn of_two_runs_into_one_folder_only_one_succeeds() {
    let study = Study::new(Design { people: 300, variants_per_chromosome: 300, ..SMALL });
    let run = |chromosome: usize| {
        let flags = format!("--lanc c.lanc --format tsv --max-rows 2 --outdir out --chrom {chromosome}");
        study.folder.tessera(&format!("step2 {INPUTS} {QUANTITATIVE} {flags}"))
    };
    let mut runs = std::thread::scope(|scope| {
        [1, 2].map(|own| scope.spawn(move || (own, run(own)))).map(|run| run.join().unwrap())
    });
    runs.sort_by_key(|(_, run)| run.code);
    let [(chromosome, first), (_, second)] = runs;
    first.succeeds();
    second.fails(1, "give each run its own --outdir");
    assert_eq!(study.folder.table("out/whole/results.tsv")[0]["CHR"], chromosome.to_string());
}

#[test]
fn a_killed_run_goes_on_from_its_finished_parts() {
    let study = Study::new(Design { people: 300, variants_per_chromosome: 1000, ..SMALL });
    let command = format!("step2 {INPUTS} {QUANTITATIVE} --lanc c.lanc --format tsv --max-rows 2 --outdir");
    study.folder.tessera(&format!("{command} single")).succeeds();

    let mut child = Command::new(env!("CARGO_BIN_EXE_tessera"));
    let mut child = child
        .args(command.split(' '))
        .arg("out")
        .current_dir(study.folder.path(""))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let has_parts = || {
        std::fs::read_dir(study.folder.path("out"))
            .into_iter()
            .flatten()
            .any(|entry| entry.unwrap().path().join("000003").exists())
    };
    while !has_parts() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before it could be killed");
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!study.folder.path("out/whole").exists());
    assert!(
        study
            .folder
            .tessera(&format!("{command} out"))
            .succeeds()
            .stderr
            .contains("of 1000 parts from earlier runs")
    );
    assert_eq!(study.folder.read("out/half/results.tsv"), study.folder.read("single/half/results.tsv"));
}
