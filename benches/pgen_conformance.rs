//! Checks that every hard call and phase in a folder of `.pgen` files reads as plink2 exports it.
//!
//! `cargo bench --bench pgen_conformance -- FOLDER`

#[path = "../tests/cli/pgen_export.rs"]
mod pgen_export;

use std::process::Command;

use tessera::formats::plink::Paths;

fn main() {
    let folder =
        std::env::args().nth(1).filter(|word| word != "--bench").expect("give the folder of .pgen files");
    let scratch = tempfile::tempdir().unwrap();
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "pgen"));
    files.sort();
    assert!(!files.is_empty(), "the folder has no .pgen");
    for prefix in files.iter().map(|path| path.with_extension("")) {
        let paths = Paths::find(&prefix).unwrap();
        let mut plink2 = Command::new("plink2");
        plink2
            .arg("--pgen")
            .arg(paths.genotypes)
            .arg("--pvar")
            .arg(paths.variants)
            .arg("--psam")
            .arg(paths.people);
        let exported =
            plink2.args(["--export", "vcf", "--out"]).arg(scratch.path().join("out")).output().unwrap();
        assert!(exported.status.success(), "{}", String::from_utf8_lossy(&exported.stderr));
        let calls =
            pgen_export::compare(&prefix, &std::fs::read_to_string(scratch.path().join("out.vcf")).unwrap());
        println!("{}: all {calls} calls agree", prefix.display());
    }
}
