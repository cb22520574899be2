//! Quality control of people, and cohorts of several ancestries.

use tessera::formats::local::LocalRecord;
use tessera::simulate::study::Cohort;

use crate::study::{ASSOCIATE, CASES, MATCH, is_record};
use crate::support::Folder;

const ALL: &str = "a.vcf b.vcf c.vcf --regions all.bed";

/// Files `a.vcf`, `b.vcf`, ... of these sizes and populations, whose people are `a0`, `a1`, ...
fn with_batches(batches: &[(usize, usize)]) -> Folder {
    let folder = Folder::with_study(CASES);
    for (seed, (letter, &(people, population))) in (1..).zip(('a'..).zip(batches)) {
        let name = format!("{letter}.vcf");
        folder.write_cases(&name, Cohort { people, population, seed });
        folder.write(&name, folder.read(&name).replace("\tcase", &format!("\t{letter}")));
    }
    folder.write("all.bed", (1..=22).map(|name| format!("chr{name}\t0\t50000000\n")).collect::<String>());
    folder
}

fn local(folder: &Folder) -> LocalRecord {
    LocalRecord::read("", &folder.bytes("local.json")[..]).unwrap()
}

fn sizes(folder: &Folder) -> Vec<usize> {
    local(folder).clusters.iter().map(|cluster| cluster.members.len()).collect()
}

#[test]
fn ancestries_become_clusters_and_a_few_strangers_outliers() {
    let folder = with_batches(&[(70, 0), (50, 1), (4, 2)]);
    folder.prepare(&format!("{ALL} --report qc.html --name 2=<b>")).succeeds();
    assert_eq!(sizes(&folder), [70, 50]);
    assert!(local(&folder).dropped.iter().map(|dropped| &dropped.person).eq(["c0", "c1", "c2", "c3"]));
    let report = folder.read("qc.html");
    assert!(report.contains("c3") && report.contains("&lt;b&gt;") && !report.contains("<b>"));
    assert!(!folder.read("cases.yaml").contains("<b>"));
    folder.tessera(MATCH).succeeds();
    folder.tessera(&(ASSOCIATE.replace("cases.vcf", "c.vcf b.vcf a.vcf") + " --soft-lambda 1.2")).succeeds();
    assert!(folder.read("results/result.json").contains("\"controls\": 450"));

    for (flags, expected) in [("--merge 1 2", vec![120]), ("--exclude 1", vec![50])] {
        folder.prepare(&format!("{ALL} {flags}")).succeeds();
        assert_eq!(sizes(&folder), expected);
    }
    folder.prepare(&format!("{ALL} --split 1 --exclude 2")).succeeds();
    assert!(sizes(&folder).len() == 2 && sizes(&folder).iter().sum::<usize>() == 70);
    folder.prepare(&format!("{ALL} --exclude 1 --exclude 2")).fails(1, "every cluster is excluded");
    folder.prepare(&format!("{ALL} --merge 1 5")).fails(1, "there is no cluster 5");
    folder.prepare("a.vcf b.vcf").fails(1, "0/0 cannot be told from not sequenced");
}

#[test]
fn one_of_two_copies_is_dropped_on_either_side() {
    let folder = Folder::with_study(CASES);
    folder.edit_cases(|columns| {
        columns.push(if is_record(columns) { columns[12].clone() } else { "twin".to_owned() })
    });
    folder.prepare("edited.vcf").succeeds();
    let dropped = local(&folder).dropped;
    assert!(dropped.len() == 1 && dropped[0].reason.starts_with("duplicate or twin of case3"), "{dropped:?}");
    folder.prepare("edited.vcf --max-kinship 0.5").succeeds();
    assert_eq!(sizes(&folder), [121]);

    folder.plink2("--vcf edited.vcf --make-pgen --out twins");
    let log = folder.tessera("pool build --plink twins --out other").succeeds().stderr;
    assert!(log.contains("People: 120") && log.contains("close relatives, skipped: 1"), "{log}");
}
