//! `pool build`.

use crate::study::{CASES, MATCH};
use crate::support::Folder;

#[test]
fn the_format_and_the_number_of_threads_change_nothing() {
    let folder = Folder::with_study(CASES);
    folder.plink2("--pfile biobank --make-bed --out old");
    folder.tessera("pool build --plink old --build hg38 --threads 3 --out again").succeeds();
    for file in ["basis.tsv", "pool.private"] {
        assert!(folder.bytes(&format!("pool/{file}")) == folder.bytes(&format!("again/{file}")), "{file}");
    }
}

#[test]
fn chosen_sites_are_common_unlinked_and_leave_others_to_check_with() {
    let folder = Folder::with_study(CASES);
    folder.plink2("--pfile biobank --export vcf --out all");
    let twice = |line: &str| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
        [chromosome, position, rest] if !line.starts_with('#') => {
            format!("{line}\n{chromosome}\t{}\t{rest}\n", position.parse::<u32>().unwrap() + 1)
        }
        _ => format!("{line}\n"),
    };
    folder.write("twice.vcf", folder.read("all.vcf").lines().map(twice).collect::<String>());
    folder.plink2("--vcf twice.vcf --make-pgen --out twice");
    folder.tessera("pool build --plink twice --out linked").succeeds();

    let positions: std::collections::HashSet<_> =
        folder.table("biobank.pvar").into_iter().map(|row| row["POS"].clone()).collect();
    let sites = folder.table("linked/basis.tsv");
    assert!(sites.len() > 1_500 && sites.iter().all(|site| positions.contains(&site["pos"])));
    assert!(sites.iter().all(|site| (0.1..=1.9).contains(&site["mean"].parse::<f64>().unwrap())));
    assert!((1_000..1_250).contains(&folder.table("pool/basis.tsv").len()));
}

#[test]
fn missing_calls_neither_count_nor_move_controls() {
    let folder = Folder::with_study(CASES);
    folder.plink2("--pfile biobank --export vcf --out all");
    let blanked = |(record, line): (usize, &str)| {
        let is_missing = |column: usize| column == 9 || (column > 9 && (column + record).is_multiple_of(37));
        let columns = line.split('\t').enumerate();
        let columns = columns
            .map(|(column, text)| if is_missing(column) && !line.starts_with('#') { "./." } else { text });
        columns.collect::<Vec<_>>().join("\t") + "\n"
    };
    folder.write("gaps.vcf", folder.read("all.vcf").lines().enumerate().map(blanked).collect::<String>());
    folder.plink2("--vcf gaps.vcf --make-pgen --out gaps");
    let log = folder.tessera("pool build --plink gaps --out pool").succeeds().stderr;
    assert!(log.contains("People: 599"), "{log}");
    folder.prepare("cases.vcf").succeeds();
    let log = folder.tessera(MATCH).succeeds().stderr;
    assert!(log.contains(" 299] controls"), "{log}");
    let controls = tessera::formats::controls::Controls::read(
        "",
        std::fs::File::open(folder.path("controls.zip")).unwrap(),
    )
    .unwrap();
    assert!(
        (0..controls.variants.len())
            .all(|variant| (290..=291).contains(&controls.counts(variant).last().unwrap().people()))
    );
}

#[test]
fn bad_input_is_named_and_leaves_the_earlier_pool_whole() {
    let folder = Folder::with_study(CASES);
    folder.write("ids.txt", "snp1\r\nrs99\r\n");
    folder.write("few.txt", "snp1\nsnp2\n");
    let before = (folder.entries(), folder.bytes("pool/pool.private"));
    for (flags, cause) in [
        ("--sites ids.txt", "ids.txt, line 2: none of the pool's variants has the ID \"rs99\""),
        ("--sites few.txt", "sites, and this has 2"),
        ("--build GRCh37", "biobank.pvar: its header says GRCh38, not GRCh37"),
        ("--cell-size 601", "a pool needs 601 people"),
    ] {
        folder.tessera(&format!("pool build --plink biobank --out pool {flags}")).fails(1, cause);
        assert!((folder.entries(), folder.bytes("pool/pool.private")) == before);
    }
    assert_eq!(std::fs::read_dir(folder.path("pool")).unwrap().count(), 2);

    folder.prepare("cases.vcf").succeeds();
    let mut damaged = before.1;
    damaged[5_000] ^= 1;
    folder.write("pool/pool.private", damaged);
    folder.tessera(MATCH).fails(1, "pool.private: is damaged");
}
