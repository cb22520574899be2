//! What the page's worker calls: files in, text out, and no science.

mod file;

use std::io::BufReader;

use js_sys::Function;
use wasm_bindgen::prelude::*;
use web_sys::File;

use self::file::FileStream;
use crate::cases::{self, Cohort, Coverage, Files, Named, Sharing, Thresholds};
use crate::formats::basis::Basis;
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::formats::text::Lines;
use crate::formats::vcf;
use crate::simd::Simd;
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
    let cohort =
        Cohort::read(cases_in(vcf, progress)?, basis, Coverage { regions: None, missing_as_reference })?;
    let prepared = cohort.prepare(&cohort.review(Thresholds::DEFAULT, Simd::best())?, Sharing::default())?;
    Ok(Prepared { summary: prepared.yaml, local: prepared.local.to_json(), notes: prepared.local.notes })
}

#[wasm_bindgen]
pub fn associate(vcf: File, local: File, controls: File, progress: Function) -> Result<Associated, JsError> {
    let (local_name, controls_name) = (local.name(), controls.name());
    let local = LocalRecord::read(&local_name, open(local, None)?)?;
    let controls = Controls::read(&controls_name, open(controls, None)?)?;
    let association = cases::associate(
        cases_in(vcf, progress)?,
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

fn cases_in(vcf: File, progress: Function) -> crate::Result<Files<'static>> {
    Files::new(1, move |_, _| vcf::Reader::new(vcf.name(), open(vcf.clone(), Some(progress.clone()))?))
}

fn open(file: File, progress: Option<Function>) -> crate::Result<BufReader<FileStream>> {
    let name = file.name();
    // Each read is a round trip to the browser's process, so reads are large.
    Ok(BufReader::with_capacity(
        4 << 20,
        FileStream::new(file, progress).map_err(|cause| crate::Error::in_file(name, cause))?,
    ))
}
