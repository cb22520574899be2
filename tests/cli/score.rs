//! SCoRe's own summaries and published bases.

use crate::study::{ASSOCIATE, CASES, MATCH};
use crate::support::Folder;

#[test]
fn a_summary_with_counts_has_scores_keys_and_is_checked_against_the_basis() {
    let folder = Folder::with_study(CASES);
    folder.prepare("cases.vcf --with-counts --split 1").succeeds();
    let yaml: serde_yaml::Value = serde_yaml::from_str(&folder.read("cases.yaml")).unwrap();
    let keys: Vec<&str> = yaml.as_mapping().unwrap().keys().map(|key| key.as_str().unwrap()).collect();
    assert_eq!(keys, ["title", "version", "salt", "hierarchy", "variants", "population"]);
    assert!(
        yaml["hierarchy"]["split"]["id"] == 3 && yaml["hierarchy"]["split"]["right"]["cluster"]["id"] == 2
    );
    let count = |node: usize| yaml["population"][node]["counts"][0][1].as_u64().unwrap();
    assert_eq!(count(0) + count(1), count(2));

    folder.prepare("cases.vcf --with-counts").succeeds();
    folder.tessera(MATCH).succeeds();
    folder.tessera(ASSOCIATE).succeeds();

    // The same sites with the first component's sign turned.
    let turned = |line: &str| {
        let mut fields: Vec<String> = line.split('\t').map(str::to_owned).collect();
        fields[5] = fields[5].parse::<f64>().map_or(fields[5].clone(), |loading| (-loading).to_string());
        fields.join("\t") + "\n"
    };
    folder.write(
        "turned.tsv",
        folder
            .read("pool/basis.tsv")
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(turned)
            .collect::<String>(),
    );
    folder.tessera("cases prepare --vcf cases.vcf --basis turned.tsv --with-counts --out cases.yaml --local local.json").succeeds();
    folder.tessera(MATCH).fails(1, "is not that of its counts, so it belongs to another basis");
}

#[test]
fn a_pool_adopts_a_published_basis_whose_sites_it_partly_lacks_or_swaps() {
    let folder = Folder::with_study(CASES);
    let basis = folder.read("pool/basis.tsv");
    folder.write(
        "published.tsv",
        basis.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n"),
    );
    folder.plink2("--pfile biobank --not-chr 22 --make-bed --out part");
    folder.plink2("--bfile part --maj-ref --make-pgen --out part");
    folder.tessera("pool build --plink part --basis published.tsv --out pool").succeeds();
    assert!(folder.table("pool/basis.tsv").len() < folder.table("published.tsv").len());
    for basis in ["published.tsv", "pool/basis.tsv"] {
        folder
            .tessera(&format!(
                "cases prepare --vcf cases.vcf --basis {basis} --out cases.yaml --local local.json"
            ))
            .succeeds();
        folder.tessera(MATCH).succeeds();
        folder.tessera(&format!("{ASSOCIATE} --soft-lambda 1.15")).succeeds();
        let result: serde_json::Value = serde_json::from_str(&folder.read("results/result.json")).unwrap();
        // The pool has 300 people of the cases' population.
        assert!((270..=300).contains(&result["controls"].as_u64().unwrap()), "{result}");
    }

    folder.plink2("--pfile biobank --chr 1-11 --make-pgen --out half");
    folder.tessera("pool build --plink half --basis published.tsv --out pool").succeeds();
    folder
        .tessera("cases prepare --vcf cases.vcf --basis published.tsv --out cases.yaml --local local.json")
        .succeeds();
    folder.tessera(MATCH).fails(1, "run `cases prepare` with the pool's basis.tsv");
}
