//! Every parser, on input that libFuzzer makes. The variable PARSER names a group, and `fuzz/run` runs them all.
#![no_main]

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tessera::formats::pgen::{Allele, Pgen, Shape};
use tessera::formats::pool::{BASIS_FILE, PRIVATE_FILE, Pool};
use tessera::formats::psam::Person;
use tessera::formats::text::Lines;
use tessera::formats::{ancestry, basis, bed, controls, local, psam, pvar, regenie, summary, table, vcf};
use tessera::genome::Chromosome;
use tessera::simd::Simd;
use tessera::{Error, Result};

type Parser = fn(&[u8]) -> Result<()>;

/// Divides one input into several files.
const NEXT_FILE: &[u8] = b"\n=====\n";
const IDS: [&str; 2] = ["p1", "p0"];

static GROUP: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("set PARSER"));
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let parsers: &[Parser] = match GROUP.as_str() {
        "vcf" | "bcf" => &[read_vcf],
        "pgen" => &[read_pgen],
        "ancestry" => &[read_ancestry],
        "table" => &[read_table],
        "lists" => &[
            |data| psam::read(lines(data)).map(drop),
            |data| pvar::Variants::read(lines(data)).map(|variants| variants.iter().for_each(drop)),
            |data| bed::read(lines(data)).map(|regions| drop(regions.in_pieces(1 << 28))),
            |data| basis::Basis::read(lines(data)).map(drop),
            read_regenie,
        ],
        "summary" => &[
            |data| summary::Summary::read("", data).map(drop),
            |data| local::LocalRecord::read("", data).map(drop),
        ],
        "archives" => &[read_controls, read_pool],
        other => panic!("there is no group {other}"),
    };
    parsers.iter().for_each(|parse| drop(parse(data)));
});

fn lines(data: &[u8]) -> Lines<'_> {
    Lines::new("", data)
}

fn file(name: &str, data: &[u8]) -> PathBuf {
    std::fs::write(FOLDER.join(name), data).unwrap();
    FOLDER.join(name)
}

fn people() -> [Person; 2] {
    IDS.map(|id| Person::new("0", id))
}

fn split_file(data: &[u8]) -> (&[u8], &[u8]) {
    let end = data.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE);
    end.map_or((data, &[]), |end| (&data[..end], &data[end + NEXT_FILE.len()..]))
}

/// With right checksums, so that the fuzzer reaches what lies behind them.
fn zipped(names: [&str; 4], mut data: &[u8]) -> Cursor<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options.compression_method(zip::CompressionMethod::Stored)).unwrap();
        let (content, rest) = split_file(data);
        zip.write_all(content).unwrap();
        data = rest;
    }
    zip.finish().unwrap()
}

fn read_vcf(data: &[u8]) -> Result<()> {
    let (mut reader, mut calls) = (vcf::Reader::new("", data)?, Vec::new());
    let people = reader.samples.len();
    while let Some(record) = reader.next_record()? {
        for (number, allele) in (1..).zip(record.alternate_alleles()) {
            drop((record.variant(allele), record.annotation(number)));
        }
        record.last_position()?;
        record.read_calls(&mut calls)?;
        let last = record.alternate_alleles().count() as u32;
        assert!(
            calls.len() == people
                && calls.iter().flat_map(|call| call.alleles).flatten().all(|own| own <= last)
        );
    }
    Ok(())
}

/// Four bytes stand for the `.psam` and `.pvar`: the people in two, the variants, and their ALT alleles.
fn read_pgen(data: &[u8]) -> Result<()> {
    let [low, high, variants, alternates, ref bytes @ ..] = *data else { return Ok(()) };
    let [people, variants, alternates] =
        [u16::from_le_bytes([low, high]), variants.into(), alternates.into()]
            .map(|count| usize::from(count.max(1)));
    let pgen = Pgen::open("", bytes.to_vec(), Shape { people, variants }, || Ok(bytes.to_vec()))?;
    let mut reader = pgen.reader(Simd::best());
    for record in (0..variants).rev() {
        [0, alternates - 1]
            .into_iter()
            .for_each(|alternate| drop(reader.read(record, Allele { alternate, alternates })));
    }
    Ok(())
}

fn read_ancestry(data: &[u8]) -> Result<()> {
    let variants = pvar::Variants::read(lines(b"1 a 10 A C\n1 b 20 A C\n1 c 30 A C\n2 d 10 A C\n"))?;
    let target = ancestry::Target { variants: &variants, people_in_file: 2, indices: &[1, 0], ids: &IDS };
    let (path, names) = (file("ancestry", data), ["A".into(), "B".into()]);
    ancestry::AncestryFile::open(&path)?.first_phases(target, &names)?;
    let tracts = ancestry::read(&[path], target, &names, &[Chromosome::Autosome(1)])?;
    assert!(
        tracts
            .changes
            .iter()
            .all(|change| change.variant() < 4 && change.pair().iter().all(|&code| code < 2))
    );
    Ok(())
}

fn read_table(data: &[u8]) -> Result<()> {
    let table = table::Table::read(lines(data))?;
    table.data_columns().for_each(|column| drop((table.has_numbers(column), table.numbers(column))));
    let rows = table.rows().map(|row| (row, table.family(row), table.id(row)));
    psam::Roster::new(&people()).join(rows).map(drop).map_err(Error::analysis)
}

fn read_controls(data: &[u8]) -> Result<()> {
    controls::Controls::read("", zipped(["manifest.json", "counts.tsv", "intervals.tsv", "burden.tsv"], data))
        .map(drop)
}

fn read_pool(data: &[u8]) -> Result<()> {
    let (basis, rest) = split_file(data);
    file(BASIS_FILE, basis);
    file(PRIVATE_FILE, zipped(["manifest.json", "variants.bin", "sites.bin", "folds.bin"], rest).get_ref());
    let pool = Pool::open(Path::new(&*FOLDER))?;
    pool.for_each_variant(0, |stored| {
        drop(stored.genotypes.to_dosages(pool.manifest.people));
        Ok(())
    })
}

fn read_regenie(data: &[u8]) -> Result<()> {
    let list = format!("y {}\n", file("y.loco", data).display());
    regenie::read(&file("pred.list", list.as_bytes()), &people(), &["y"]).map(drop)
}
