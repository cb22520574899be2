//! GWAS inputs as people have them: the same result as from clean ones, or an error that names the cause.

use tessera::genome::{Calls, bits};
use tessera::simulate::admixed::table;

use crate::admixed::{BINARY, INPUTS, QUANTITATIVE, SMALL, Study, assert_same};

/// A row per variant of `chromosome`, with people in reverse and the codes of ancestries 0 and 2 exchanged.
fn by_position(
    study: &Study,
    chromosome: usize,
    start: impl Fn(usize) -> String,
    cell: impl Fn([u8; 2]) -> String,
) -> String {
    let variants =
        (0..study.cohort.calls.len()).filter(|&variant| study.cohort.locus(variant).0 == chromosome);
    let row = |variant: usize| {
        let cells: String =
            study.cohort.ancestry[variant].iter().rev().map(|pair| cell(pair.map(|code| 2 - code))).collect();
        format!("chr{chromosome}\t{}{cells}\n", start(study.cohort.locus(variant).1))
    };
    variants.map(row).collect()
}

#[test]
fn msp_and_flare_files_equal_the_lanc_and_bring_their_names() {
    let study = Study::new(SMALL);
    let expected = study.results("--ancestries EUR,AMR,AFR");
    let names = |name: fn(usize) -> String| (0..SMALL.people).rev().map(name).collect::<String>();
    let mut flare = format!(
        "##fileformat=VCFv4.2\n##ANCESTRY=<AFR=0,AMR=1,EUR=2>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT{}\n",
        names(|p| format!("\tp{p}"))
    );
    for chromosome in [1, 2] {
        let header =
            "#Subpopulation order/codes: AFR=0\tAMR=1\tEUR=2\n#chm\tspos\tepos\tsgpos\tegpos\tn snps";
        let rows = by_position(
            &study,
            chromosome,
            |at| format!("{}\t{}\t0\t0\t1", at - 5, at + 5),
            |[a, b]| format!("\t{a}\t{b}"),
        );
        study.folder.write(
            &format!("{chromosome}.msp"),
            format!("{header}{}\n{rows}", names(|p| format!("\tp{p}.0\tp{p}.1"))),
        );
        flare += &by_position(
            &study,
            chromosome,
            |at| format!("{}\t.\tA\tG\t.\t.\t.\tGT:AN1:AN2", at + 7),
            |[a, b]| format!("\t0|0:{a}:{b}"),
        );
    }
    study.folder.write("flare.vcf", &flare);
    assert_same(&study.results("--lanc 2.msp --lanc 1.msp"), &expected, "LOG10P", 1e-5);
    assert_eq!(study.results("--lanc flare.vcf --ancestries EUR,AMR,AFR"), expected);
    assert!(study.folder.read("out/_report/report.html").contains("up to 7 bases away: 2"));

    study.step2("--lanc 1.msp").fails(1, "1.msp: has no ancestry for chromosome 2");
    let log = study.folder.tessera(&format!("all-steps {INPUTS} {QUANTITATIVE} --lanc 1.msp --outdir late"));
    assert!(!log.stderr.contains("Step 1") && log.stderr.contains("no ancestry for chromosome 2"));
    study.folder.write("flare.vcf", flare.replace("\tp17\t", "\tother\t"));
    study.step2("--lanc flare.vcf").fails(1, "flare.vcf: has no ancestry for \"p17\"");
}

#[test]
fn a_file_per_chromosome_equals_one_file() {
    let mut study = Study::new(SMALL);
    let expected = study.results("");
    study.cohort.write(&study.folder.path("all")).unwrap();
    let (calls, ancestry) = (study.cohort.calls.split_off(20), study.cohort.ancestry.split_off(20));
    study.cohort.write(&study.folder.path("first")).unwrap();
    (study.cohort.calls, study.cohort.ancestry) = (calls, ancestry);
    study.cohort.write(&study.folder.path("second")).unwrap();
    study.folder.plink2("--pfile all --chr 2 --make-pgen vzs --out second");
    std::fs::remove_file(study.folder.path("second.pvar")).unwrap();
    study.folder.write("plinks.txt", "first\r\nsecond\r\n\r\n");
    study.folder.write("lancs.txt", "first.lanc\nsecond.lanc");
    assert_eq!(study.results("--plink-list plinks.txt --lanc-list lancs.txt"), expected);
    study.step2("--plink-list plinks.txt").fails(1, "2 genotype files need as many ancestry files");
}

#[test]
fn a_multiallelic_record_is_split_and_what_cannot_be_tested_is_counted() {
    let mut study = Study::new(SMALL);
    study.cohort.calls[1] = Calls::new(SMALL.people);
    study.save();
    let expected = study.results("");
    study.folder.plink2("--pfile c --export vcf --out c");
    study.edit("c.vcf", |text| {
        let edit = |line: &str| match line.split('\t').nth(2) {
            Some("v2") => {
                line.replace("\tG\t", "\tT,G\t").replace("1|", "2|").replace("|1", "|2").replace("1/1", "2/2")
            }
            Some("v39") => line.replacen('2', "X", 1),
            _ => line.to_owned(),
        };
        text.lines().map(|line| edit(line) + "\n").collect()
    });
    study.folder.plink2("--vcf c.vcf --make-pgen --out c");
    let expected: Vec<_> = expected.into_iter().filter(|row| row["ID"] != "v39").collect();
    assert_eq!(study.results(""), expected);
    let report = study.folder.read("out/_report/report.html");
    for note in [
        "not on an autosome: 1<",
        "that do not vary: 2<",
        "split into their ALT alleles: 1<",
        "Skipped unphased heterozygous calls",
    ] {
        assert!(report.contains(note), "{note}");
    }
}

#[test]
fn codings_of_cases_agree_and_an_ambiguous_one_is_refused() {
    let study = Study::new(SMALL);
    let expected = study.results(BINARY);
    let one_two = study.folder.read("bt.tsv").replace("\t1", "\t2").replace("\t0", "\t1");
    study.folder.write("bt.tsv", one_two.replace("NA", "-9").replace('\n', "\r\n"));
    assert_eq!(study.results(BINARY), expected);
    assert!(
        study.step2(BINARY).stderr.contains("Trait whole: 175 cases, coded 2, and 325 controls, coded 1")
    );
    study.folder.write("bt.tsv", one_two.replace("NA", "0"));
    study.step2(BINARY).fails(1, "holds both 0 and 2");
    assert_eq!(study.results(&format!("{BINARY} --case-coding 12")), expected);

    let expected = study.results("");
    study.edit("qt.tsv", |text| text.replace("NA", "-9"));
    study.step2("").fails(1, "column \"half\": -9 may mean missing");
    assert_eq!(study.results("--minus-nine missing"), expected);
}

#[test]
fn categories_and_redundant_covariates_equal_the_indicators_that_they_stand_for() {
    let study = Study::new(SMALL);
    let column = |value: &dyn Fn(usize) -> f64| (0..SMALL.people).map(value).collect::<Vec<_>>();
    let (age, site) = (column(&|i| study.cohort.covariates[i][0]), column(&|i| (700 + i % 3) as f64));
    let [north, south] = [0, 1].map(|level| column(&|i| f64::from(i % 3 == level)));
    study
        .folder
        .write("c.covariates.tsv", table(500, &[("age", &age), ("north", &north), ("south", &south)]));
    let expected = study.results("");

    let coded = table(
        500,
        &[("age", &age), ("age2", &column(&|i| 2.0 * age[i])), ("sex", &[0.1; 500]), ("site", &site)],
    );
    study.folder.write("c.covariates.tsv", &coded);
    assert_same(&study.results("--catcovar site"), &expected, "", 1e-5);
    study.folder.write(
        "c.covariates.tsv",
        coded.replace("\t700", "\tnorth").replace("\t701", "\tsouth").replace("\t702", "\teast"),
    );
    assert_same(&study.results(""), &expected, "", 1e-5);
    let log = study.step2("").stderr;
    assert!(
        ["Dropped covariate age2", "Dropped covariate sex", "levels east, north, south"]
            .iter()
            .all(|note| log.contains(note)),
        "{log}"
    );

    study.folder.write("c.covariates.tsv", coded.replacen("\t701", "\tsouth", 1));
    study.step2("").fails(1, "c.covariates.tsv, line 3: column \"site\": \"south\" is not a number");
}

#[test]
fn a_level_of_controls_alone_and_a_trait_of_four_cases_stop_nothing_else() {
    let mut study = Study::new(SMALL);
    let controls: Vec<usize> = (0..500).filter(|&person| study.binary[0][person] == 0.0).take(3).collect();
    study.binary[1] = (0..500).map(|person| f64::from(person < 4)).collect();
    study.save();
    let rest: String =
        (0..500).filter(|person| !controls.contains(person)).map(|person| format!("p{person}\n")).collect();
    study.folder.write("rest.txt", rest);
    study.step2(&format!("{BINARY} --samples-file rest.txt --min-ac 1")).succeeds();
    let expected = study.folder.table("out/whole/results.tsv");

    add_covariate(&study, "clinic", |person| {
        if controls.contains(&person) { "tiny" } else { "main" }.to_owned()
    });
    let log = study.step2(&format!("{BINARY} --min-ac 1")).succeeds().stderr;
    assert!(
        log.contains("all 3 people with clinic = tiny are controls")
            && log.contains("Skipped trait half: it has 4 cases"),
        "{log}"
    );
    assert_same(&study.folder.table("out/whole/results.tsv"), &expected, "LOG10P_HOM", 1e-3);
    assert!(!study.folder.path("out/half").exists());
}

#[test]
fn bad_input_names_its_cause_and_leaves_nothing_behind() {
    let study = Study::new(SMALL);
    study.folder.plink2("--pfile c --make-pgen erase-phase --out unphased");
    study.folder.write("short.lanc", study.folder.read("c.lanc").replace(" 40:", " 39:"));
    study.folder.write("strangers.tsv", study.folder.read("qt.tsv").replace("\np", "\nq"));
    study.folder.write("twice.tsv", study.folder.read("qt.tsv") + "p3\t1\t1\n");
    let before = study.folder.entries();
    for (flags, cause) in [
        ("--plink unphased", "unphased.pgen: has no phase"),
        ("--plink absent", "absent: found no .pgen or .bed"),
        ("--lanc short.lanc --ancestries A,B,C", "short.lanc, line 2: the last run stops at 39, not at 40"),
        ("--ancestries A,B", "has a code past the 2 named in --ancestries"),
        ("--ancestries A,B,HOM", "two columns \"BETA_HOM\""),
        (
            "--pheno-file strangers.tsv",
            "none of its IIDs, such as [\"q0\", \"q1\", \"q2\"], is among the genotyped people's, such as [\"p0\"",
        ),
        ("--pheno-file twice.tsv", "twice.tsv, line 502: \"p3\" is listed twice"),
        ("--pheno weight", "has no column \"weight\"; it has whole, half"),
        ("--chrom 9", "no autosomal variant is left"),
        ("--memory 1", "raise --memory"),
    ] {
        study.step2(flags).fails(1, cause);
        assert_eq!(study.folder.entries(), before, "{flags}");
    }
    study.step2("--test-type lrt").fails(2, "possible values: score, wald");
}

#[test]
fn a_column_of_remarks_among_the_traits_is_skipped_and_an_empty_covariate_is_named() {
    let study = Study::new(SMALL);
    let expected = study.results("");
    study.edit("qt.tsv", |text| text.replace('\n', "\tchecked\r"));
    assert_eq!(study.results(""), expected);
    study.step2("--pheno checked").fails(1, "qt.tsv, line 2: column \"checked\"");
    study.edit("c.covariates.tsv", |text| text.replace('\n', "\tNA\n").replacen("NA", "smoker", 1));
    study.step2("").fails(1, "no one is left after skipping the people who lack the covariate smoker");
}

#[test]
fn agricolas_other_flags_are_accepted() {
    let study = Study::new(SMALL);
    let flags = "--backend cpu --memory-mode low --no-double-precision --adjust-lanc --no-impute --partition-phenotypes --verbose --log run.log";
    assert_eq!(study.results(flags), study.results(""));
    assert!(
        study
            .folder
            .read("run.log")
            .contains("needs no such tuning: --backend, --memory-mode, --double-precision")
    );
}

#[test]
fn flare_output_for_other_haplotypes_is_refused() {
    let study = Study::new(SMALL);
    let write = |is_turned: fn(usize) -> bool| {
        let people: String = (0..SMALL.people).map(|person| format!("\tp{person}")).collect();
        let mut text = format!(
            "##fileformat=VCFv4.2\n##ANCESTRY=<0=0,1=1,2=2>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT{people}\n"
        );
        for (variant, (calls, pairs)) in study.cohort.calls.iter().zip(&study.cohort.ancestry).enumerate() {
            let call = |person: usize| {
                let [a, b] = if is_turned(person) { [1, 0] } else { [0, 1] };
                let alleles = [&calls.first, &calls.second].map(|plane| u8::from(bits::get(plane, person)));
                format!("\t{}|{}:{}:{}", alleles[a], alleles[b], pairs[person][a], pairs[person][b])
            };
            let ((chromosome, position), calls) = (study.cohort.locus(variant), (0..SMALL.people).map(call));
            text += &format!(
                "{chromosome}\t{position}\t.\tA\tG\t.\t.\t.\tGT:AN1:AN2{}\n",
                String::from_iter(calls)
            );
        }
        study.folder.write("flare.vcf", text);
    };
    write(|_| false);
    assert_eq!(study.results("--lanc flare.vcf"), study.results(""));
    write(|person| person % 4 == 0);
    study.step2("--lanc flare.vcf").fails(1, "are phased the other way round in c.pgen");
}

fn add_covariate(study: &Study, name: &str, value: impl Fn(usize) -> String) {
    study.edit("c.covariates.tsv", |text| {
        let values = [name.to_owned()].into_iter().chain((0..).map(&value));
        text.lines().zip(values).map(|(line, value)| format!("{line}\t{value}\n")).collect()
    });
}

#[test]
fn many_levels_without_a_case_stop_no_fit() {
    let mut study = Study::new(SMALL);
    let level = |person: usize| person % 50;
    study.binary[0]
        .iter_mut()
        .enumerate()
        .filter(|(person, _)| level(*person) % 2 == 0)
        .for_each(|(_, status)| *status = 0.0);
    study.save();
    add_covariate(&study, "site", |person| format!("s{}", level(person)));
    study
        .folder
        .write("rest.txt", (1..500).step_by(2).map(|person| format!("0 p{person}\n")).collect::<String>());
    let run = |flags: &str| {
        study.step2(&format!("{BINARY} --pheno whole --min-ac 1 {flags}")).succeeds();
        study.folder.table("out/whole/results.tsv")
    };
    // With adjustment, one run may take a Newton step where the other refits.
    for (flags, tolerance) in [
        ("", 0.1),
        ("--no-adjust-lanc", 1e-3),
        ("--test-type wald", 1e-3),
        ("--correction firth --no-adjust-lanc", 1e-3),
    ] {
        let (everyone, rest) = (run(flags), run(&format!("{flags} --samples-file rest.txt")));
        for column in ["LOG10P_HOM", "BETA_HOM"] {
            assert_same(&everyone, &rest, column, tolerance);
        }
    }
}

#[test]
fn lists_of_people_are_read_as_they_are_saved_and_no_variant_is_used_twice() {
    let study = Study::new(SMALL);
    let run = |header: &str, row: fn(usize) -> String| {
        study.folder.write("some.txt", header.to_owned() + &String::from_iter((0..300).map(row)));
        study.results("--samples-file some.txt")
    };
    let expected = run("", |person| format!("p{person}\n"));
    assert_eq!(run("FID,IID\n", |person| format!("\"f\",\"p{person}\"\n")), expected);
    assert_eq!(run("#IID\tSEX\n", |person| format!("p{person}\t1\n")), expected);
    let commented =
        String::from_iter((300..400).map(|person| format!("{}f p{person}\n", ["#", "# "][person % 2])));
    assert_eq!(run(&commented, |person| format!("f p{person}\n")), expected);
    let row = |(row, line): (usize, &str)| {
        format!(
            "{}\t{line}\n",
            match row {
                0 => "FID",
                1..=300 => "f",
                _ => "#f",
            }
        )
    };
    study.folder.write("qt.tsv", String::from_iter(study.folder.read("qt.tsv").lines().enumerate().map(row)));
    assert_eq!(study.results(""), expected);
    study.step2("--plink c --plink ./c --lanc c.lanc --lanc c.lanc").fails(1, "is also in c.pvar");
}

#[test]
fn codes_for_missing_are_ambiguous_among_levels_too() {
    let study = Study::new(SMALL);
    add_covariate(&study, "site", |person| ["1", "2", "NA", "1"][person % 4].to_owned());
    let expected = study.results("--catcovar site");
    for code in ["-9", "-999"] {
        study.save();
        add_covariate(&study, "site", |person| ["1", "2", code, "1.0"][person % 4].to_owned());
        study.step2("--catcovar site").fails(1, &format!("{code} may mean missing"));
        assert_eq!(study.results("--catcovar site --minus-nine missing"), expected);
        study.save();
        add_covariate(&study, "site", |person| ["a", "b", code, "a"][person % 4].to_owned());
        assert_eq!(study.results("--minus-nine missing"), expected);
    }
}

#[test]
fn a_hole_in_the_ancestry_is_reported_where_it_is_tested() {
    let study = Study::new(SMALL);
    let header = String::from_iter((0..SMALL.people).map(|person| format!("\tp{person}.0\tp{person}.1")));
    let mut text =
        format!("#Subpopulation order/codes: A=0\n#chm\tspos\tepos\tsgpos\tegpos\tn snps{header}\n");
    for window in ["1\t1\t2", "1\t900000000\t900000001", "2\t1\t900000001"] {
        text += &format!("{window}\t0\t0\t1{}\n", "\t0\t0".repeat(SMALL.people));
    }
    study.folder.write("hole.msp", text);
    let warns = |chromosome: u8| {
        study
            .step2(&format!("--lanc hole.msp --chrom {chromosome}"))
            .succeeds()
            .stderr
            .contains("too far to trust")
    };
    assert_eq!([1, 2].map(warns), [true, false]);
}
