//! The Snakefile, run locally.

use crate::admixed::{QUANTITATIVE, SMALL, Study};

#[test]
fn the_workflow_gives_the_single_runs_results() {
    let study = Study::new(SMALL);
    let inputs = format!("--plink c --covar-file c.covariates.tsv {QUANTITATIVE}");
    let step2 = "--lanc c.lanc --min-ac 15 --max-rows 5 --format tsv";
    study.folder.tessera(&format!("all-steps {inputs} --block-size1 8 {step2} --outdir single")).succeeds();

    let config = serde_json::json!({
        "tessera": env!("CARGO_BIN_EXE_tessera"), "outdir": "a run", "threads": 1,
        "inputs": inputs, "step1": "--block-size 8", "step2": step2, "step1_shards": 2, "step2_shards": 3,
    });
    study.folder.write("config.json", config.to_string());
    study.folder.write("Snakefile", include_str!("../../workflow/Snakefile"));
    study.folder.run("snakemake", "--configfile config.json --cores 2").succeeds();
    for name in ["whole", "half"] {
        assert_eq!(
            study.folder.read(&format!("a run/results/{name}/results.tsv")),
            study.folder.read(&format!("single/{name}/results.tsv"))
        );
    }
    assert!(study.folder.read("a run/logs/step1.log").contains("has 6 of 6 blocks"));
    assert!(study.folder.read("a run/logs/step2.log").contains("has 8 of 8 parts"));

    study.edit("c.pvar", |text| text.replace("\tv4\t", "\trenamed\t"));
    study.folder.run("snakemake", "--configfile config.json --cores 2").succeeds();
    assert!(study.folder.read("a run/results/whole/results.tsv").contains("renamed"));
}
