//! What the page's worker calls: files in, text out, and no science.

mod file;

use std::io::BufReader;

use js_sys::Function;
use wasm_bindgen::prelude::*;
use web_sys::File;

use self::file::FileStream;
use crate::cases::{self, Named, Settings};
use crate::formats::basis::Basis;
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::formats::summary::Filters;
use crate::formats::text::Lines;
use crate::formats::vcf;
use crate::stats::inflation::Limits;

#[wasm_bindgen(getter_with_clone)]
pub struct Prepared {
    pub summary: String,
    pub local: String,
    pub notes: Vec<String>,
}

#[wasm_bindgen(getter_with_clone)]
pub struct Associated {
    pub result: String,
    pub variants: String,
    pub report: String,
    pub verdict: String,
}

/// `progress` is called with the share of the VCF that has been read.
#[wasm_bindgen]
pub fn prepare(
    vcf: File,
    basis: File,
    missing_as_reference: bool,
    progress: Function,
) -> Result<Prepared, JsError> {
    let basis = Basis::read(Lines::new(basis.name(), open(basis, None)?))?;
    let vcf = vcf::Reader::new(vcf.name(), open(vcf, Some(progress))?)?;
    let prepared = cases::prepare(vcf, &basis, Settings { filters: Filters::DEFAULT, missing_as_reference })?;
    Ok(Prepared {
        summary: prepared.summary.to_yaml(),
        local: prepared.local.to_json(),
        notes: prepared.local.notes,
    })
}

#[wasm_bindgen]
pub fn associate(vcf: File, local: File, controls: File, progress: Function) -> Result<Associated, JsError> {
    let (local_name, controls_name) = (local.name(), controls.name());
    let local = LocalRecord::read(&local_name, open(local, None)?)?;
    let controls = Controls::read(&controls_name, open(controls, None)?)?;
    let association = cases::associate(
        vcf::Reader::new(vcf.name(), open(vcf, Some(progress))?)?,
        Named { file: &local_name, content: &local },
        Named { file: &controls_name, content: &controls },
        Limits::DEFAULT,
    )?;
    let mut variants = Vec::new();
    association.write_variants(&mut variants)?;
    Ok(Associated {
        result: association.result_json(),
        variants: String::from_utf8(variants)?,
        report: association.report_html(),
        verdict: association.explanation(),
    })
}

fn open(file: File, progress: Option<Function>) -> Result<BufReader<FileStream>, JsError> {
    // Each read is a round trip to the browser's process, so reads are large.
    Ok(BufReader::with_capacity(4 << 20, FileStream::new(file, progress)?))
}
