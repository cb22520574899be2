//! Runs the shell commands that the manual shows, on simulated files of the same names.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use tessera::simulate::exome::{Exome, People};

use crate::admixed::{SMALL, Study};
use crate::support::Folder;

/// Blocks with these need root, a scheduler or the build itself.
const NOT_RUN: [&str; 3] = ["sudo ", "--profile workflow/profiles/slurm", "cargo "];

/// Stand-ins for the other party: the pool's holder, a server on a free port, and the 1000 Genomes' site.
const PRELUDE: &str = r#"
set -euo pipefail
tessera() {
    if [[ $1 == serve ]]; then
        "$TESSERA" "$@" --listen 127.0.0.1:0 2>serve.log &
        trap "kill $!" EXIT
        until URL=$(grep -o 'http://127.*' serve.log); do kill -0 $!; sleep 0.1; done
        return
    fi
    if [[ $1-${2:-} == cases-associate ]]; then "$TESSERA" match --pool pool --summary cases.yaml --out controls.zip; fi
    "$TESSERA" "$@"
}
curl() { if [[ $* == *1000genomes* ]]; then sed "/^#/!{/^$n\t/!d}; s/248956422/249250621/" controls.vcf; else command curl "$@"; fi; }
"#;

fn pages() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        paths.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|end| end == "md"));
    paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect()
}

fn inputs() -> Folder {
    let (study, exome) = (Study::new(SMALL), Exome::new(130, 3));
    let folder = study.folder;
    ["array", "imputed"].iter().for_each(|prefix| study.cohort.write(&folder.path(prefix)).unwrap());
    exome.write(File::create(folder.path("controls.vcf")).unwrap(), People::Controls(600)).unwrap();
    exome
        .write(File::create(folder.path("cases.vcf.gz")).unwrap(), People::Cases { people: 100, kit: 0 })
        .unwrap();
    folder.write("exons.bed", exome.regions(&[0, 1]));
    folder.write("capture.bed", exome.regions(&[0]));
    folder.plink2("--vcf controls.vcf --make-pgen --out biobank");
    folder.tessera("pool build --vcf controls.vcf --regions exons.bed --out pool").succeeds();
    // Readers go by content, not by name.
    for (from, to) in [
        ("qt.tsv", "traits.tsv"),
        ("c.covariates.tsv", "covariates.tsv"),
        ("imputed.lanc", "imputed.anc.vcf.gz"),
        ("controls.vcf", "controls.chr1.vcf.gz"),
        ("pool/basis.tsv", "basis.tsv"),
    ] {
        folder.write(to, folder.bytes(from));
    }
    folder.prepare("cases.vcf.gz --regions capture.bed").succeeds();
    folder
}

#[test]
fn every_command_of_the_manual_runs() {
    let (inputs, mut blocks_run) = (inputs(), 0);
    for (page, text) in pages() {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        let blocks: Vec<&str> =
            blocks.filter(|block| !NOT_RUN.iter().any(|word| block.contains(word))).collect();
        if blocks.is_empty() {
            continue;
        }
        let folder = Folder::new();
        folder.run("cp", &format!("-r {}/. .", inputs.path("").display())).succeeds();
        let script = PRELUDE.to_owned() + &blocks.concat().replace("http://127.0.0.1:8470", "$URL");
        let mut bash = Command::new("bash");
        bash.args(["-c", &script]).env("TESSERA", env!("CARGO_BIN_EXE_tessera")).env("HOME", folder.path(""));
        let output = bash.current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{page}: {}", String::from_utf8_lossy(&output.stderr));
        blocks_run += blocks.len();
    }
    assert!(blocks_run >= 7);
}

#[test]
fn every_link_of_the_manual_leads_to_a_file() {
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(Path::new(&page).with_file_name(target).exists(), "{page}: {target}");
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let folder = Folder::new();
    let script = folder.tessera("completions bash").succeeds().stdout
        + "COMP_WORDS=(tessera cases prepare --bas); COMP_CWORD=3; _tessera tessera --bas prepare; echo $COMPREPLY";
    folder.write("complete.sh", script);
    assert_eq!(folder.run("bash", "complete.sh").succeeds().stdout, "--basis\n");
}
