//! Reads real and conformance VCFs beside bcftools: `cargo bench --bench vcf_conformance -- DATA`.
//!
//! DATA has callers' files in `vcf/`, and the test files of samtools/hts-specs in `conformance/vcf/`. A valid
//! file must be read. Wherever both programs read a file, genotypes, depths and consequence classes must agree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tessera::formats::vcf::Reader;
use tessera::genome::Class;

/// Each call's alleles and depth.
type Calls = Vec<(Option<[u32; 2]>, Option<u32>)>;

#[derive(Debug, PartialEq)]
struct Record {
    position: u32,
    calls: Calls,
    /// Each gene's classes, of the record's alleles taken together.
    worst: BTreeSet<(String, Class)>,
}

fn ours(path: &Path) -> Result<Vec<Record>> {
    let mut reader = Reader::new(path.display(), File::open(path)?)?;
    let (mut records, mut calls) = (Vec::new(), Vec::new());
    while let Some(record) = reader.next_record()? {
        record.read_calls(&mut calls)?;
        record.last_position()?;
        let genes = (1..=record.alternate_alleles().count() as u32).flat_map(|n| record.annotation(n).genes);
        records.push(Record {
            position: record.position,
            calls: calls.iter().map(|call| (call.alleles, call.alleles.and(call.depth))).collect(),
            worst: most_severe(genes.map(|(gene, class)| (gene.into(), class))),
        });
    }
    Ok(records)
}

fn most_severe(all: impl Iterator<Item = (String, Class)>) -> BTreeSet<(String, Class)> {
    let mut all = Vec::from_iter(BTreeSet::from_iter(all));
    all.dedup_by(|next, kept| next.0 == kept.0);
    all.into_iter().collect()
}

fn bcftools(words: &[&str], path: &Path) -> Result<String> {
    let output = Command::new("bcftools").args(words).arg(path).output()?;
    ensure!(output.status.success(), "bcftools: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn theirs(path: &Path) -> Result<Vec<Record>> {
    let shown = bcftools(&["view"], path)?;
    let has_vep = shown.contains("##INFO=<ID=CSQ") && shown.contains("|Consequence|");
    let vep = has_vep.then(|| bcftools(&["+split-vep", "-f", "%Consequence\t%SYMBOL\t%Gene\n"], path));
    let vep = vep.transpose()?.unwrap_or_default();
    let mut vep = vep.lines();
    let record = |line: &str| {
        let columns: Vec<&str> = line.split('\t').collect();
        let mut entries: Vec<[&str; 3]> = Vec::new();
        if let Some(line) = columns[7].contains("CSQ=").then(|| vep.next()).flatten() {
            let fields: Vec<Vec<&str>> = line.split('\t').map(|list| list.split(',').collect()).collect();
            entries.extend((0..fields[0].len()).map(|entry| [0, 1, 2].map(|field| fields[field][entry])));
        } else if let Some(list) = columns[7].split(';').find_map(|entry| entry.strip_prefix("ANN=")) {
            entries.extend(
                list.split(',').map(|entry| [1, 3, 4].map(|n| entry.split('|').nth(n).unwrap_or(""))),
            );
        }
        let classes = entries.iter().flat_map(|[terms, symbol, id]| {
            let gene = if ["", "."].contains(symbol) { id } else { symbol };
            terms.split('&').filter_map(|term| Some((gene.to_string(), Class::of_term(term.as_bytes())?)))
        });
        let calls = columns.iter().skip(9).map(|column| call(columns[8], column));
        // A call of the ALT "." names no allele.
        let calls = calls
            .map(|call| if columns[4] == "." && call.0 > Some([0, 0]) { (None, None) } else { call })
            .collect();
        Ok(Record { position: columns[1].parse()?, calls, worst: most_severe(classes) })
    };
    shown.lines().filter(|line| !line.starts_with('#')).map(record).collect()
}

fn call(format: &str, column: &str) -> (Option<[u32; 2]>, Option<u32>) {
    let field =
        |wanted| format.split(':').zip(column.split(':')).find(|(key, _)| *key == wanted).map(|pair| pair.1);
    let alleles = field("GT").and_then(|text| {
        text.split(['/', '|'])
            .map(|allele| allele.parse().ok())
            .collect::<Option<Vec<u32>>>()?
            .try_into()
            .ok()
    });
    let sum = |key| field(key)?.split(',').filter_map(|text| text.parse::<u32>().ok()).reduce(|a, b| a + b);
    (alleles, alleles.and(sum("MIN_DP").or(sum("DP")).or(sum("AD"))))
}

fn agree(path: &Path, ours: &[Record], theirs: &[Record]) -> Result<()> {
    let different = ours.iter().zip(theirs).find(|(ours, theirs)| ours != theirs);
    ensure!(ours.len() == theirs.len() && different.is_none(), "{}: {different:?}", path.display());
    Ok(())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    BTreeSet::from_iter(all).into_iter().collect()
}

fn main() -> Result<()> {
    let data = PathBuf::from(std::env::args().nth(1).context("give the data folder")?);
    let (real, versions) = (entries(&data.join("vcf")), entries(&data.join("conformance/vcf")));
    ensure!(!real.is_empty() && !versions.is_empty(), "the folder lacks vcf/ or conformance/vcf/");
    let mut faults = Vec::new();
    for path in real {
        let records = ours(&path)?;
        faults.extend(agree(&path, &records, &theirs(&path)?).err());
        let calls: usize = records.iter().map(|record| record.calls.len()).sum();
        let genes: usize = records.iter().map(|record| record.worst.len()).sum();
        println!("{}: {calls} calls, {genes} classes", path.display());
    }
    for kind in ["passed", "failed"] {
        let (mut refused, mut compared, mut alone) = (0, 0, 0);
        for path in versions.iter().flat_map(|version| entries(&version.join(kind))) {
            match (ours(&path), theirs(&path)) {
                (Err(error), _) => {
                    refused += 1;
                    faults.extend((kind == "passed").then_some(error));
                }
                (Ok(ours), Ok(theirs)) => {
                    compared += 1;
                    faults.extend(agree(&path, &ours, &theirs).err());
                }
                (Ok(_), Err(_)) => {
                    alone += 1;
                    println!("Only tessera reads {}", path.display());
                }
            }
        }
        println!("{kind}: {refused} refused, {compared} compared with bcftools, {alone} that it refuses");
    }
    faults.iter().for_each(|fault| println!("{fault}"));
    ensure!(faults.is_empty(), "{} files are misread", faults.len());
    Ok(())
}
