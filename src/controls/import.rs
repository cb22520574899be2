//! A [`Source`] from joint-called VCFs, which are read once into a temporary file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::source::{Entry, Source, Store};
use crate::formats::genotypes::Genotypes;
use crate::formats::summary::{Filters, Tier};
use crate::formats::vcf::{CallTally, Observation, Reader};
use crate::genome::{Alignment, Dosages};
use crate::{Error, Result};

impl Source {
    /// The files hold the same people. `spool` is an empty file, and `tiers` is not empty.
    pub fn from_vcfs<'a>(
        files: impl Iterator<Item = Result<Reader<'a>>>,
        tiers: Vec<Tier>,
        spool: File,
    ) -> Result<Self> {
        let unwritable = |cause: io::Error| {
            Error::analysis(format!("a temporary file beside the pool cannot be written: {cause}"))
        };
        let (mut out, mut offset) = (BufWriter::with_capacity(1 << 20, spool), 0);
        let (mut first, mut people, mut build, mut is_annotated) = (String::new(), Vec::new(), None, true);
        let (mut entries, mut unfit, mut tally) = (Vec::new(), Vec::new(), CallTally::default());
        let (mut calls, mut observations, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
        for vcf in files {
            let mut vcf = vcf?;
            if first.is_empty() {
                (first, people) = (vcf.file().to_owned(), vcf.samples.clone());
                // The temporary file and the pool each take up to two bits for a call at each tier.
                let megabytes = 2 * tiers.len() * people.len().div_ceil(4) + 100;
                tracing::info!(
                    "The build needs up to {megabytes} MB of disk beside the pool's folder for a million variants, and far less if most are rare"
                );
            }
            let own: HashMap<&String, usize> = vcf.samples.iter().zip(0..).collect();
            let columns: Option<Vec<usize>> = people.iter().map(|person| own.get(person).copied()).collect();
            let columns = columns.filter(|columns| columns.len() == own.len());
            let columns = columns
                .ok_or_else(|| Error::in_file(vcf.file(), format!("holds other people than {first}")))?;
            if let Some((own, other)) = vcf.build.zip(build).filter(|(own, other)| own != other) {
                return Err(Error::in_file(
                    vcf.file(),
                    format!("its genome build is {own}, but another file's is {other}"),
                ));
            }
            (build, is_annotated) = (build.or(vcf.build), is_annotated && vcf.scheme.is_complete());

            while let Some(record) = vcf.next_record()? {
                if record.is_reference_block() {
                    return Err(record.error("this is a gVCF; a pool needs joint calls"));
                }
                let id: Box<str> = String::from_utf8_lossy(record.id).into();
                calls.clear();
                for (number, allele) in (1..).zip(record.alternate_alleles()) {
                    let Some(variant) = record.variant(allele) else {
                        unfit.push(id.clone());
                        continue;
                    };
                    if calls.is_empty() {
                        record.read_calls(&mut calls)?;
                        calls.iter().for_each(|&call| tally.add(call));
                    }
                    let observe = |&column: &usize| {
                        Observation::of(calls[column], Alignment::Same(number), None, false)
                    };
                    observations.clear();
                    observations.extend(columns.iter().map(observe));
                    bytes.clear();
                    for &Tier { min_dp, min_gq } in &tiers {
                        let filters = Filters { min_dp, min_gq, ..Filters::DEFAULT };
                        Genotypes::write(
                            &mut bytes,
                            &Dosages::from_codes(observations.iter().map(|call| call.filtered(filters))),
                        );
                    }
                    out.write_all(&bytes).map_err(unwritable)?;
                    let (annotation, is_sound) = (record.annotation(number), record.passes_filter());
                    entries.push(Entry { variant, id: id.clone(), annotation, is_sound, place: (offset, 0) });
                    offset += bytes.len() as u64;
                }
            }
        }
        tally.check_genotyped().map_err(|cause| Error::in_file(&first, cause))?;
        if tally.check_joint().is_err() {
            return Err(Error::in_file(
                first,
                "has ./. in place of 0/0, as when single-sample VCFs are merged; a pool needs joint calls",
            ));
        }
        let store = Store::Spool(out.into_inner().map_err(|failed| unwritable(failed.into_error()))?);
        let tiers = if tally.has_depth_or_quality() { tiers } else { Vec::new() };
        let (files, repeats) = ([first.clone(), first], HashMap::new());
        Self { files, people, entries, unfit, repeats, build, tiers, is_annotated, store }.sorted()
    }
}
