//! GWAS-SSF 1.1, the GWAS Catalog's format. Its standard columns hold the homogeneous test.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use md5::{Digest, Md5};
use serde_json::json;

use super::columns::Entry;
use super::text::Cells;
use super::{Row, Status};
use crate::formats::pvar::Record;

pub(super) const COLUMNS: [&str; 10] = [
    "chromosome",
    "base_pair_location",
    "effect_allele",
    "other_allele",
    "beta",
    "standard_error",
    "effect_allele_frequency",
    "neg_log_10_p_value",
    "rsid",
    "n",
];

/// Our columns that the standard ones stand for.
pub(super) const REPLACED: [&str; 9] =
    ["CHR", "BP", "ALT", "REF", "BETA_HOM", "SE_HOM", "AF", "LOG10P_HOM", "N"];

impl Row {
    /// The standard columns may hold no missing value, and alleles only the four bases.
    pub fn fits_ssf(&self, record: Record) -> bool {
        let is_bases = |allele: &str| allele.bytes().all(|base| b"ACGTacgt".contains(&base));
        self.homogeneous.status == Status::Tested
            && self.homogeneous.log10_p.is_finite()
            && record.position > 0
            && is_bases(record.reference)
            && record.alternate_alleles().nth(self.site.alternate as usize).is_some_and(is_bases)
    }
}

/// Returns false, having written nothing, for a row that the format cannot hold.
pub(super) fn write_standard_cells(entry: &Entry, cells: &mut Cells) -> bool {
    let (Entry { record, row, .. }, effect) = (entry, entry.row.homogeneous);
    let Some(chromosome) = record.chromosome.autosome().filter(|_| row.fits_ssf(*record)) else {
        return false;
    };
    cells.integer(chromosome.into());
    cells.integer(record.position);
    cells.text(&entry.alternate().to_ascii_uppercase());
    cells.text(&record.reference.to_ascii_uppercase());
    for number in [effect.beta, effect.standard_error, effect.frequency, effect.log10_p.abs()] {
        cells.number(number);
    }
    let is_rsid = record.id.strip_prefix("rs").is_some_and(|digits| digits.parse::<u64>().is_ok());
    cells.text(if is_rsid { record.id } else { "#NA" });
    cells.integer(row.people);
    true
}

/// What the metadata file says of one trait's analysis.
pub struct Study {
    pub trait_name: String,
    pub people: usize,
    pub cases: Option<usize>,
    pub covariates: Vec<String>,
    pub genome_build: Option<String>,
    pub is_sorted: bool,
}

impl Study {
    pub(super) fn write_beside(&self, data: &Path) -> io::Result<()> {
        /// The Catalog's word for what was not reported: the submitter knows these, and we do not.
        const UNKNOWN: &str = "NR";
        let mut sample = json!({ "sample_size": self.people, "sample_ancestry_category": [UNKNOWN] });
        if let Some(cases) = self.cases {
            sample["case_control_study"] = true.into();
            sample["case_count"] = cases.into();
            sample["control_count"] = (self.people - cases).into();
        }
        let name = data.file_name().unwrap_or_default().to_string_lossy();
        let metadata = json!({
            "file_type": "GWAS-SSF v1.1",
            "data_file_name": name,
            "data_file_md5sum": md5_of(data)?,
            "trait_description": [self.trait_name],
            "genome_assembly": self.genome_build.as_deref().unwrap_or(UNKNOWN),
            "coordinate_system": "1-based",
            "genotyping_technology": [UNKNOWN],
            "samples": [sample],
            "adjusted_covariates": self.covariates,
            "analysis_software": concat!("tessera ", env!("CARGO_PKG_VERSION")),
            "is_harmonised": false,
            "is_sorted": self.is_sorted,
        });
        fs::write(
            data.with_file_name(format!("{name}-meta.yaml")),
            serde_yaml::to_string(&metadata).map_err(io::Error::other)?,
        )
    }
}

fn md5_of(path: &Path) -> io::Result<String> {
    let (mut reader, mut digest) = (BufReader::with_capacity(1 << 20, File::open(path)?), Md5::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        digest.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
