//! What the machine, or a file that lies about its size, can do to a run.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use zip::write::SimpleFileOptions;

use crate::admixed::{INPUTS, QUANTITATIVE, SMALL, Study};
use crate::server_support::eventually;
use crate::study::{ASSOCIATE, MATCH};
use crate::support::{Folder, Run};

const PREPARE: &str =
    "cases prepare --vcf cases.vcf --basis pool/basis.tsv --out cases.yaml --local local.json";
/// Writes fail past 1 KiB, as on a full disk.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1";
const LITTLE_MEMORY: &str = "ulimit -d 200000";

impl Folder {
    fn tessera_under(&self, limit: &str, words: &str) -> Run {
        let script = tempfile::NamedTempFile::new().unwrap();
        fs::write(&script, format!("{limit}\nexec '{}' {words} --threads 2", env!("CARGO_BIN_EXE_tessera")))
            .unwrap();
        self.run("bash", script.path().to_str().unwrap())
    }
}

/// Every file and folder below, hidden ones too, with its content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(contents(&path));
        }
        all.insert(path.clone(), fs::read(path).unwrap_or_default());
    }
    all
}

#[test]
fn a_full_disk_leaves_earlier_results_whole() {
    let (matching, gwas) = (Folder::with_controls(), Study::new(SMALL).folder);
    let step2 = format!("{INPUTS} {QUANTITATIVE} --lanc c.lanc --min-ac 15 --outdir out --overwrite");
    for (folder, words) in [
        (&matching, "pool build --plink biobank --out pool".to_owned()),
        (&matching, PREPARE.to_owned()),
        (&matching, MATCH.to_owned()),
        (&matching, ASSOCIATE.to_owned()),
        (&matching, "page --out site".to_owned()),
        (&gwas, format!("step1 {INPUTS} {QUANTITATIVE} --output fit")),
        (&gwas, format!("step2 {step2}")),
        (&gwas, format!("all-steps {step2} --format tsv")),
    ] {
        folder.tessera(&words).succeeds();
        let before = contents(&folder.path(""));
        folder.tessera_under(FULL_DISK, &words).fails(1, "File too large");
        assert!(contents(&folder.path("")) == before, "{words}");
    }
}

#[test]
fn ctrl_c_leaves_earlier_results_and_nothing_else() {
    let folder = Folder::with_controls();
    let (before, pipe) = (contents(&folder.path("")), folder.path("pipe"));
    for (signal, words) in [("INT", PREPARE), ("TERM", "pool build --vcf cases.vcf --out pool")] {
        folder.run("mkfifo", "pipe").succeeds();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tessera"));
        command.args(words.replace("cases.vcf", "pipe").split(' ')).current_dir(folder.path(""));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        // Opening waits for the reader, which has made its hidden folders by then.
        let _writer = File::options().write(true).open(&pipe).unwrap();
        fs::remove_file(&pipe).unwrap();
        assert!(contents(&folder.path("")).len() > before.len());
        Command::new("bash").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(eventually(|| child.try_wait().unwrap()).code(), Some(130));
        assert!(contents(&folder.path("")) == before);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::with_controls();
    for words in ["pool info --pool pool", "completions bash", "--help", ASSOCIATE] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tessera"));
        command.args(words.split(' ')).current_dir(folder.path(""));
        assert!(
            command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success(),
            "{words}"
        );
    }
    assert!(folder.read("results/result.json").contains("verdict"));
}

#[test]
fn the_log_is_never_added_to_an_input() {
    let study = Study::new(SMALL);
    let before = study.folder.read("qt.tsv");
    study.step2("--log=./qt.tsv").fails(1, "choose another name for --log");
    assert_eq!(study.folder.read("qt.tsv"), before);
}

#[test]
fn a_header_that_claims_billions_is_refused_in_little_memory() {
    let folder = Study::new(SMALL).folder;
    let step2 = format!("step2 {INPUTS} {QUANTITATIVE} --lanc c.lanc --outdir out");
    folder.tessera_under(LITTLE_MEMORY, &format!("{step2}-sound")).succeeds();
    folder.write("c.lanc", "4000000000 4000000000\n40:00\n");
    folder.tessera_under(LITTLE_MEMORY, &step2).fails(1, "c.lanc, line 1: describes 4000000000 variants");
    let mut pgen = folder.bytes("c.pgen");
    pgen[3..11].fill(0xee);
    folder.write("c.pgen", pgen);
    folder.tessera_under(LITTLE_MEMORY, &step2).fails(1, "c.pgen: holds 4008636142 people");
}

#[test]
fn files_that_expand_are_refused_in_little_memory() {
    let folder = Folder::with_controls();
    let mut sound = zip::ZipArchive::new(Cursor::new(folder.bytes("controls.zip"))).unwrap();
    let mut bomb = zip::ZipWriter::new(File::create(folder.path("controls.zip")).unwrap());
    bomb.raw_copy_file(sound.by_name("manifest.json").unwrap()).unwrap();
    bomb.start_file("counts.tsv", SimpleFileOptions::default()).unwrap();
    (0..300).for_each(|_| bomb.write_all(&vec![b'0'; 1 << 20]).unwrap());
    bomb.finish().unwrap();
    folder.tessera_under(LITTLE_MEMORY, ASSOCIATE).fails(1, "expands more than 100 times");

    let levels = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    folder.write("cases.yaml", levels.fold("a0: &a0 x\n".to_owned(), |text, level| text + &level));
    folder.tessera_under(LITTLE_MEMORY, MATCH).fails(1, "no YAML anchors");

    folder.write("cases.vcf", b"BCF\x02\x02\xff\xff\xff\xff");
    folder.tessera_under(LITTLE_MEMORY, PREPARE).fails(1, "over the limit of 256 MiB");
}

#[test]
fn damaged_predictions_never_cause_a_panic() {
    let study = Study::new(SMALL);
    study.folder.tessera(&format!("step1 {INPUTS} {QUANTITATIVE} --output fit")).succeeds();
    let mut damaged = study.folder.bytes("fit.loco.parquet");
    // The page of IDs then ends where one more should start.
    let last = damaged.windows(4).position(|window| window == b"p498").unwrap();

    damaged[last - 4] = 11;
    study.folder.write("fit.loco.parquet", damaged);
    let run = study.step2("--step1-prefix fit");
    assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
    run.fails(1, "fit.loco.parquet: is damaged");
}
