//! The `.pgen` reader, on files that plink2 writes.

use std::collections::BTreeSet;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tessera::formats::plink::Fileset;
use tessera::simd::Simd;

use crate::pgen_export::compare;
use crate::support::Folder;

/// Records of every shape that makes plink2 choose another way to store them.
fn varied_vcf(people: usize, records: usize, has_multiallelic: bool) -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(people as u64);
    let names: String = (0..people).map(|person| format!("\tp{person}")).collect();
    let mut text =
        format!("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT{names}\n");
    let mut calls = vec![None::<[usize; 2]>; people];
    for record in 0..records {
        let (frequency, missing) =
            [(0.5, 0.1), (0.004, 0.0), (0.995, 0.002), (0.1, 0.0), (0.3, 0.99), (0.9, 0.01)][record / 3 % 6];
        let alternates = if has_multiallelic { [1, 2, 3, 4, 6, 18, 1][record / 18 % 7] } else { 1 };
        let later_allele = [0.5, 0.02][record / 3 % 2];
        for call in &mut calls {
            if record % 3 == 0 || rng.random_bool(0.01) {
                let later = |rng: &mut Xoshiro256PlusPlus| {
                    if rng.random_bool(later_allele) { rng.random_range(1..=alternates) } else { 1 }
                };
                let pair = [(); 2].map(|()| if rng.random_bool(frequency) { later(&mut rng) } else { 0 });
                *call = rng.random_bool(1.0 - missing).then_some(pair);
            } else if record % 3 == 2 {
                *call = call.map(|pair| pair.map(|allele| usize::from(allele == 0)));
            }
        }
        let alleles: Vec<String> = (1..=alternates).map(|length| "C".repeat(length)).collect();
        text += &format!("1\t{}\t.\tA\t{}\t.\t.\t.\tGT", record + 1, alleles.join(","));
        for call in &calls {
            let bar = if rng.random_bool([1.0, 0.7, 0.0, 1.0][record % 4]) { '|' } else { '/' };
            text += &call.map_or("\t./.".into(), |[first, second]| format!("\t{first}{bar}{second}"));
        }
        text.push('\n');
    }
    text
}

#[test]
fn every_record_type_reads_as_the_vcf_that_plink2_made_it_from() {
    let mut types = BTreeSet::new();
    // At 256 and 65,536 people a difflist's IDs are a byte wider than the specification says.
    for (people, records) in [(3, 20), (255, 126), (256, 126), (2500, 126), (65_536, 6)] {
        let folder = Folder::new();
        folder.write("x.vcf", varied_vcf(people, records, true));
        folder.plink2("--vcf x.vcf --make-pgen --out x");
        // Not plink2's export: 2.00a3.5 gives an unphased multiallelic record the phase of the one before.
        assert_eq!(compare(&folder.path("x"), &folder.read("x.vcf")), people * records);
        types.extend(folder.bytes("x.pgen")[20..20 + records].iter().map(|kind| kind & 7));
    }
    assert!(types.is_superset(&[0, 1, 2, 3, 4, 6, 7].into()), "{types:?}");
}

#[test]
fn fixed_width_files_and_files_of_several_blocks_read_too() {
    for (people, records, command, option) in [
        (70, 30, "--make-bed", "bfile"),
        (70, 30, "--make-pgen format=2 erase-phase", "pfile"),
        (5, 66_000, "--make-pgen", "pfile"),
    ] {
        let folder = Folder::new();
        folder.write("x.vcf", varied_vcf(people, records, false));
        folder.plink2(&format!("--vcf x.vcf {command} --out x"));
        folder.plink2(&format!("--{option} x --export vcf --out exported"));
        assert_eq!(compare(&folder.path("x"), &folder.read("exported.vcf")), people * records);
    }
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_panic() {
    let folder = Folder::new();
    folder.write("x.vcf", varied_vcf(300, 72, true));
    folder.plink2("--vcf x.vcf --make-pgen --out x");
    let read_all = |bytes: &[u8]| {
        folder.write("x.pgen", bytes);
        let fileset = Fileset::open(&folder.path("x"))?;
        let mut reader = fileset.reader(Simd::best());
        (0..72).try_for_each(|record| reader.read(record, 0).map(drop))
    };
    let (whole, mut rng) = (folder.bytes("x.pgen"), Xoshiro256PlusPlus::seed_from_u64(1));
    for length in [0, 2, 11, 100, whole.len() - 1] {
        assert!(read_all(&whole[..length]).unwrap_err().to_string().contains("truncated"));
    }
    let damage = |_: &usize| {
        let mut bytes = whole.clone();
        bytes[rng.random_range(0..whole.len())] = rng.random();
        read_all(&bytes).is_err()
    };
    assert!((0..1500).filter(damage).count() > 20);

    let mut billions = whole.clone();
    billions[7..11].fill(0xff);
    assert!(read_all(&billions).unwrap_err().to_string().contains("holds 4294967295 people"));
}
