//! Case VCFs and bases as people really have them.

use std::io::Write;

use flate2::write::GzEncoder;
use flate2::{Compression, GzBuilder};
use tessera::simulate::study::Cohort;

use crate::study::{ASSOCIATE, CASES, is_record};
use crate::support::Folder;

const END_MARKER_BYTES: usize = 28;

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// With blocks small enough that the file takes several batches.
fn bgzip(text: &[u8]) -> Vec<u8> {
    let block = |part: &[u8]| {
        let mut encoder = GzBuilder::new().extra(*b"BC\x02\0\0\0").write(Vec::new(), Compression::fast());
        encoder.write_all(part).unwrap();
        let mut block = encoder.finish().unwrap();
        let length = (block.len() - 1) as u16;
        block[16..18].copy_from_slice(&length.to_le_bytes());
        block
    };
    text.chunks(9_000).chain([&[][..]]).flat_map(block).collect()
}

fn swap_alleles(columns: &mut [String]) {
    columns.swap(3, 4);
    for call in &mut columns[9..] {
        let genotype = match &call[..3] {
            "0/0" => "1|1",
            "1/1" => "0|0",
            _ => "1|0",
        };
        call.replace_range(..3, genotype);
    }
}

#[test]
fn every_spelling_of_the_same_cases_gives_the_same_summary() {
    let folder = Folder::with_study(CASES);
    folder.prepare("cases.vcf").succeeds();
    let (expected, text) = (folder.read("cases.yaml"), folder.read("cases.vcf"));
    let check = |vcf: &str, what: &str| {
        folder.prepare(vcf).succeeds();
        assert!(folder.read("cases.yaml") == expected, "{what}");
    };

    let (header, records): (Vec<&str>, Vec<&str>) =
        text.split_inclusive('\n').partition(|line| line.starts_with('#'));
    let (start, end) = text.as_bytes().split_at(text.len() / 2);
    for (what, content) in [
        ("gzip", [gzip(start), gzip(end)].concat()),
        ("bgzip", [bgzip(start), bgzip(end)].concat()),
        ("Windows", format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into_bytes()),
        ("unsorted", header.iter().chain(records.iter().rev()).flat_map(|line| line.bytes()).collect()),
    ] {
        folder.write("other", content);
        check("other", what);
    }

    folder.edit_cases(|columns| {
        columns[9..].reverse();
        if is_record(columns) {
            columns[0].insert_str(0, "chr");
            columns[3].push_str("TT");
            columns[4] = format!("{}TT,*", columns[4].to_lowercase());
        }
    });
    check("edited.vcf", "reordered people, chr names and padded alleles");

    let basis = folder.read("pool/basis.tsv");
    folder.write(
        "pool/basis.tsv",
        basis.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\r\n"),
    );
    check("cases.vcf", "a bare basis");
    folder.write("pool/basis.tsv", basis.replace("chrom\t", "\"chrom\"\t").replace("\tA\t", "\t\"A\"\t"));
    check("cases.vcf", "a basis with quotes");
}

#[test]
fn swapped_alleles_are_flipped_and_counted() {
    let folder = Folder::with_controls();
    folder.tessera(ASSOCIATE).succeeds();
    let expected = folder.read("results/variants.tsv");
    folder.edit_cases(|columns| {
        if columns[0] == "2" {
            swap_alleles(columns);
        }
    });
    let log = folder.tessera(&ASSOCIATE.replace("cases.vcf", "edited.vcf")).succeeds().stderr;
    assert!(log.contains("with REF and ALT swapped, flipped: 1"), "{log}");
    assert!(folder.read("results/variants.tsv") == expected);
}

#[test]
fn a_vcf_that_cannot_be_trusted_is_refused_and_leaves_nothing() {
    let folder = Folder::with_study(CASES);
    let text = folder.read("cases.vcf");
    let (packed, zipped) = (bgzip(text.as_bytes()), gzip(text.as_bytes()));
    let mut damaged = packed.clone();
    damaged[packed.len() / 2] ^= 1;
    folder.write_cases("bad", Cohort { people: 19, ..CASES });
    let before = folder.entries();
    for (content, cause) in [
        (folder.bytes("bad"), "a summary needs 20 people"),
        (packed[..packed.len() - END_MARKER_BYTES].to_vec(), "bad: the file is truncated"),
        (packed[..packed.len() / 2].to_vec(), "bad: the file is truncated"),
        (zipped[..zipped.len() / 2].to_vec(), "bad: the file is truncated"),
        (text[..text.len() - 2].into(), "the file is truncated"),
        (damaged, "a bgzip block is damaged"),
        (bgzip(b"BCF\x02\x02"), "the file is truncated"),
        (folder.bytes("biobank.pgen"), "this is not a VCF"),
        (
            text.replace("248956422", "249250621").into(),
            "its genome build is GRCh37, but the basis is GRCh38",
        ),
        (text.replace("PASS", "q10").into(), "0 pass FILTER"),
        (text.replace("\tcase7\t", "\tcase8\t").into(), "the person \"case8\" is listed twice"),
        (text.replace("0/0:", "./.:").into(), "single-sample VCFs are merged"),
        (
            ["0/0:", "0/1:", "1/1:"]
                .iter()
                .fold(text.clone(), |text, call| text.replace(call, "./.:"))
                .into(),
            "genotype them first",
        ),
    ] {
        folder.write("bad", content);
        folder.prepare("bad").fails(1, cause);
        assert_eq!(folder.entries(), before);
    }
}

#[test]
fn merged_single_samples_are_read_as_reference_on_request() {
    let folder = Folder::with_controls();
    let expected = folder.read("cases.yaml");
    folder.write("cases.vcf", folder.read("cases.vcf").replace("0/0:", "./.:"));
    folder.prepare("cases.vcf --missing-as-reference").succeeds();
    assert!(folder.read("cases.yaml") == expected);
    folder.tessera(ASSOCIATE).succeeds();
}

#[test]
fn a_failed_sample_is_dropped_from_both_steps_and_missing_filters_are_told() {
    let folder = Folder::with_study(CASES);
    folder.edit_cases(|columns| {
        if is_record(columns) {
            columns[8..].iter_mut().for_each(|column| column.truncate(column.find(':').unwrap()));
            columns[9] = "./.".to_owned();
        }
    });
    let log = folder.prepare("edited.vcf").succeeds().stderr;
    assert!(
        log.contains("Cases used: 119 of 120") && log.contains("the depth filter could not apply"),
        "{log}"
    );
    folder.tessera(crate::study::MATCH).succeeds();
    folder.tessera(&ASSOCIATE.replace("cases.vcf", "edited.vcf")).succeeds();
    assert!(folder.table("results/variants.tsv").iter().all(|row| row["N_CASES"] == "119"));
}

#[test]
fn a_damaged_basis_is_refused() {
    let folder = Folder::with_study(CASES);
    let basis = folder.read("pool/basis.tsv");
    let lines: Vec<&str> = basis.split_inclusive('\n').collect();
    for (content, cause) in [
        (lines[..500].concat(), "basis.tsv: is truncated or was edited"),
        (basis.clone() + lines[5], "is also on line 6"),
        (
            lines[..5].concat() + "1\t5\tA\tG\tnan\t0\t0\t0\t0\t0\t0\t0\t0\t0\t0\n",
            "line 6: \"nan\" is not a number",
        ),
        (folder.read("biobank.pvar"), "line 3: this is not a basis"),
    ] {
        folder.write("pool/basis.tsv", content);
        folder.prepare("cases.vcf").fails(1, cause);
    }
}
