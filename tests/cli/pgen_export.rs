//! Compares our `.pgen` reader with a VCF of the same calls.

use std::path::Path;

use tessera::formats::plink::Fileset;
use tessera::genome::bits;
use tessera::simd::Simd;

/// Returns how many calls were compared, and panics at the first that differs.
pub fn compare(prefix: &Path, vcf: &str) -> usize {
    let fileset = Fileset::open(prefix).unwrap();
    let records: Vec<&str> = vcf.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(records.len(), fileset.variants.len());
    for (pass, simd) in Simd::supported().enumerate() {
        let mut reader = fileset.reader(simd);
        // Backwards, an LD-compressed record has to find its base afresh.
        for record in
            (0..records.len()).map(|index| if pass % 2 == 0 { index } else { records.len() - 1 - index })
        {
            for alternate in 0..fileset.variants.get(record).alternate_alleles().count() {
                let (calls, code) = (reader.read(record, alternate).unwrap(), (alternate + 1).to_string());
                for (person, call) in records[record].split('\t').skip(9).enumerate() {
                    // A .pgen holds a haploid call as a homozygote.
                    let (first, second) = call.split_once(['|', '/']).unwrap_or((call, call));
                    let is_unphased = call.contains('/') && (first == code) != (second == code);
                    let is_swapped = is_unphased && first.parse::<u8>().ok() > second.parse().ok();
                    let (first, second) = if is_swapped { (second, first) } else { (first, second) };
                    let expected = [first == code, second == code, first == ".", is_unphased];
                    let found = calls.planes().map(|plane| bits::get(plane, person));
                    assert_eq!(
                        found,
                        expected,
                        "{}: record {record}, allele {code}, call {call}",
                        prefix.display()
                    );
                }
            }
        }
    }
    records.len() * fileset.people.len()
}
